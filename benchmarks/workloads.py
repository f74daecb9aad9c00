"""Times one use of each part of detour: workloads.py FOLDER.

It prints the names of its workloads as JSON, and then the seconds of each one that it is sent.

It uses public names alone, so that it runs on an earlier revision too.
"""

import json
import shutil
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import detour as dt
from detour import storage, tasks

NETWORK = dt.LogGOPS(L="2.5us", o="1.5us", g="1us", G="1ns")
TICK = dt.Periodic("1ms", "5us")
ANALYTICS = dt.Enclave("analytics", dt.Periodic("5s", "122ms"))


def _run(nodes: int, app: Any, network: Any = NETWORK, cores: int = 1, **more: Any) -> None:
    machine = dt.Machine(nodes, ranks_per_node=cores, network=network)
    more.setdefault("noise", [TICK])
    dt.run(dt.Experiment(machine, app, **more), workers=1, baseline=False)


def _workloads(folder: Path) -> dict[str, Callable[[], object]]:
    allreduce, edf = dt.BSP("10ms", 200, dt.Allreduce()), dt.EDF("10ms", 0.03)
    mix = storage.Mix(small=60, large=15, duration="1000h")
    found: dict[str, Callable[[], object]] = {
        "Reading 10 million detours": lambda: dt.Trace(folder / "long.out").cpu_share,
        "Allreduce under a trace": lambda: _run(
            2**15, allreduce, noise=[dt.Trace(folder / "short.out")]
        ),
        "Allreduce under EDF": lambda: _run(2**13, allreduce, enclaves=[ANALYTICS], scheduler=edf),
        "Halo with random times": lambda: _run(
            2**14, dt.BSP(dt.Normal("1ms", "50us"), 200, dt.Halo(1024))
        ),
        "Wavefront": lambda: _run(4096, dt.Loop([dt.Wavefront("50us", 512, 10)], 5)),
        "GOAL": lambda: _run(1024, dt.Goal(folder / "ring.goal")),
        "Tasks": lambda: _run(256, dt.Tasks(tasks.Stencil("10ms", pieces=64), 40), cores=9),
        "File system": lambda: storage.run(
            storage.Study(storage.Platform(49_152, "100MB/s", "240GB/s"), mix=mix)
        ),
    }
    if shutil.which("sst-config"):
        halo = dt.Ember("Halo3D iterations=30 nx=20 ny=20 nz=20 computetime=2000000")
        found["Allreduce on SST"] = lambda: _run(256, allreduce, dt.Merlin())
        found["Ember's halo on SST"] = lambda: _run(256, halo, dt.Merlin())
    return found


def main(folder: Path) -> None:
    warnings.simplefilter("ignore", dt.DetourWarning)
    _run(2, dt.BSP("1ms", 1))  # The first run imports the rest.
    workloads = _workloads(folder)
    print(json.dumps(list(workloads)), flush=True)
    for name in sys.stdin:
        start = time.perf_counter()
        workloads[name.strip()]()
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
