"""The speed and the memory of the task runtime."""

import sys
from pathlib import Path

from timing import NETWORK, best_time, noise_file, usage

import detour as dt
from detour import tasks


def _study(folder: Path, graph: tasks.Stencil | tasks.S3D, nodes: int, steps: int) -> dt.Experiment:
    machine = dt.Machine(nodes, ranks_per_node=18, network=NETWORK)
    app = dt.Tasks(graph, steps, analysis="5us")
    return dt.Experiment(machine, app, noise=[dt.Trace(noise_file(folder))])


def task_rate(folder: Path) -> None:
    """Tasks a second on one core and on two, for nodes of 16 application cores under noise."""
    stencil = tasks.Stencil("10ms", pieces=8)
    drawn = stencil.replace(compute=dt.Exponential("10ms"))
    graphs: dict[str, tuple[tasks.Stencil | tasks.S3D, int]] = {
        "Stencil": (stencil, 40),
        "S3D": (tasks.S3D("1s", pieces=2), 4),
        "Random times": (drawn, 10),
    }
    for name, (graph, steps) in graphs.items():
        for nodes in (64, 4096):
            study = _study(folder, graph, nodes, steps * (8 if nodes == 64 else 1))
            found = dt.run(study, baseline=False).tasks
            assert found is not None
            one, two = (
                found.count / best_time(dt.run, study, baseline=False, workers=workers) / 1e6
                for workers in (1, 2)
            )
            print(f"{name} on {nodes:,} nodes: {one:.1f} million, and {two:.1f} on two cores")


def task_memory(folder: Path) -> None:
    """The whole command on 4,096 nodes, against the window and the length of the run."""
    for window, steps in ((256, 20), (256, 200), (2048, 20)):
        study = _study(folder, tasks.Stencil("10ms", pieces=8), 4096, steps)
        study.replace(app=study.app.replace(window=window)).to_file(folder / "tasks.toml")
        command = (sys.executable, "-m", "detour", "run", "tasks.toml", "--no-baseline")
        used = usage(*command, cwd=folder)
        print(f"window {window}, {steps} steps: {used.megabytes:.0f} MB, {used.seconds:.0f} s")


BENCHMARKS = (task_rate, task_memory)
