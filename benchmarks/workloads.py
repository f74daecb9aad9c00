"""Times one use of each part of detour: workloads.py FOLDER.

It prints the names of its workloads as JSON, and then the seconds of each one that it is sent.

It uses public names alone, so that it runs on an earlier revision too.
"""

import functools
import json
import os
import shutil
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import load_studies

import detour as dt
from detour import analysis, storage, tasks

NETWORK = dt.LogGOPS(L="2.5us", o="1.5us", g="1us", G="1ns")
TICK = dt.Periodic("1ms", "5us")
ANALYTICS = dt.Enclave("analytics", dt.Periodic("5s", "122ms"))
ON_TWO = " on two cores"


def _run(nodes: int, app: Any, network: Any = NETWORK, cores: int = 1, **more: Any) -> None:
    machine = dt.Machine(nodes, ranks_per_node=cores, network=network)
    more.setdefault("noise", [TICK])
    _simulate(dt.Experiment(machine, app, **more))


def _simulate(study: dt.Experiment) -> None:
    dt.run(study, workers=len(os.sched_getaffinity(0)), baseline=False)


def _workloads(folder: Path) -> dict[str, Callable[[], object]]:
    allreduce, edf = dt.BSP("10ms", 200, dt.Allreduce()), dt.EDF("10ms", 0.03)
    mix = storage.Mix(small=60, large=15, duration="1000h")
    trace = folder / "noise.out"
    noise, wave = [dt.Trace(trace)], dt.Wavefront("50us", 512, 1)
    solver = dt.Repeat([dt.Compute("1ms"), dt.Halo(1024), dt.Allreduce()], 50)
    stencil = dt.Tasks(tasks.Stencil("10ms", pieces=8), 5, analysis="5us")
    found: dict[str, Callable[[], object]] = {
        name: functools.partial(_simulate, study)
        for name, study in load_studies.studies(trace, iterations=300).items()
    }
    found |= {
        "Reading 10 million detours": lambda: dt.Trace(folder / "long.out").cpu_share,
        "Reading 20 MB of liballprof": lambda: dt.MPITrace(folder / "lammps").ranks,
        "Allreduce under a trace": lambda: _run(2**15, allreduce, noise=noise),
        "Allreduce without noise": lambda: _run(2**16, allreduce, noise=[]),
        "Tree": lambda: _run(2**16, dt.BSP(0, 300, dt.Allreduce(8, "binomial")), noise=noise),
        "Halo of large messages": lambda: _run(2**15, dt.BSP("1ms", 200, dt.Halo("100kB"))),
        "Allreduce under EDF": lambda: _run(2**13, allreduce, enclaves=[ANALYTICS], scheduler=edf),
        "Halo with random times": lambda: _run(
            2**14, dt.BSP(dt.Normal("1ms", "50us"), 200, dt.Halo(1024))
        ),
        "Wavefront": lambda: _run(4096, dt.Loop([dt.Wavefront("50us", 512, 10)], 5)),
        "Wavefront among other phases": lambda: _run(4096, dt.Loop([wave, solver], 2)),
        "Halo trace": lambda: _run(4096, dt.MPITrace(folder / "halo"), noise=noise),
        "GOAL": lambda: _run(1024, dt.Goal(folder / "ring.goal")),
        "Tasks": lambda: _run(256, dt.Tasks(tasks.Stencil("10ms", pieces=64), 40), cores=9),
        "Tasks on 4,096 nodes": lambda: _run(4096, stencil, cores=18, noise=noise),
        "File system": lambda: storage.run(
            storage.Study(storage.Platform(49_152, "100MB/s", "240GB/s"), mix=mix)
        ),
    }
    for name in ("Allreduce under a trace", "Allreduce without noise", "Halo trace"):
        found[name + ON_TWO] = found[name]
    readme = load_studies.readme_study(trace)
    found["Advice" + ON_TWO] = lambda: analysis.advise(readme, tolerance="15%")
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
    cores = sorted(os.sched_getaffinity(0))
    for name in map(str.strip, sys.stdin):
        # Cores of a virtual machine differ in speed, so all revisions get the same ones.
        os.sched_setaffinity(0, cores[-2:] if name.endswith(ON_TWO) else cores[-1:])
        start = time.perf_counter()
        workloads[name]()
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
