"""Builds a plan's shards, one for each thread of each process, in SST's own Python."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sst

Plan = Mapping[str, Any]


def fill(owner: Any, slot: str, parts: Sequence[Plan], folder: Path) -> None:
    for number, described in enumerate(parts):
        part = owner.setSubComponent(slot, described["type"], number)
        part.addParams(described["parameters"])
        if "path" in described["parameters"]:
            part.addParam("path", str(folder / described["parameters"]["path"]))
        fill(part, "work", [described["work"]] if "work" in described else [], folder)
        fill(part, "sources", described.get("sources", ()), folder)


def build(plan: Plan, folder: Path) -> None:
    threads = sst.getThreadCount()
    count = sst.getMPIRankCount() * threads
    sst.setProgramOption("partitioner", "sst.self")
    files = plan["files"] | {"output": plan["output"]}
    given = plan["core"] | plan["motif"] | {key: str(folder / name) for key, name in files.items()}
    sst.addSharedParams("study", {k: value for k, value in given.items() if value is not None})
    shards = [sst.Component(f"shard{number}", "detour.shard") for number in range(count)]
    for number, shard in enumerate(shards):
        shard.setRank(*divmod(number, threads))
        shard.addSharedParamSet("study")
        shard.addParams({"shard": number, "shards": count})
        fill(shard, "scheduler", [plan["scheduler"]], folder)
        fill(shard, "enclaves", plan["enclaves"], folder)
        fill(shard, "noise", plan["noise"], folder)
    for one, other in itertools.combinations(range(count), 2):
        sst.Link(f"mail{one}_{other}").connect(
            (shards[one], f"shard{other}", "1ns"), (shards[other], f"shard{one}", "1ns")
        )
