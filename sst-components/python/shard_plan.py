"""Builds a plan's shards, one for each thread of each process, in SST's own Python."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import sst
from detour_parts import _Shared, planned_loads

Plan = Mapping[str, Any]


def build(plan: Plan, folder: Path) -> None:
    threads = sst.getThreadCount()
    count = sst.getMPIRankCount() * threads
    sst.setProgramOption("partitioner", "sst.self")
    files = plan["files"] | {"output": plan["output"]}
    given = plan["core"] | plan["motif"] | {key: str(folder / name) for key, name in files.items()}
    study, loads = _Shared(given), planned_loads(plan, folder)
    shards = [sst.Component(f"shard{number}", "detour.shard") for number in range(count)]
    for number, shard in enumerate(shards):
        shard.setRank(*divmod(number, threads))
        study.give(shard)
        shard.addParams({"shard": number, "shards": count})
        loads.build(shard)
    for one, other in itertools.combinations(range(count), 2):
        sst.Link(f"mail{one}_{other}").connect(
            (shards[one], f"shard{other}", "1ns"), (shards[other], f"shard{one}", "1ns")
        )
