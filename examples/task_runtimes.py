"""Does a task runtime absorb noise? The findings of Shipman and others, from the model.

Run as `python examples/task_runtimes.py`. docs/models/reproduced.md explains the tables.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Final

import detour as dt
from detour import presets, tasks

WORKERS = 16
FREE = dt.LogGOPS(L=0, o=0, g=0, G=0)
XT4 = presets.xt4()
MAPPINGS: Final = ("dynamic", "static", "bulk-synchronous")
# The paper's two signatures at 16 times their frequency, so that each takes 40% of one core.
SHORT = dt.Periodic("625us", "250us", cores=0)
LONG = dt.Periodic("6.25ms", "2.5ms", cores=0)
# The second signature as it is, on every core: as much noise for a node, but spread out.
SPREAD = dt.Periodic("100ms", "2.5ms")

Row = Sequence[str | float]


def run(
    app: dt.Tasks, noise: dt.Periodic | None, nodes: int = 8, network: dt.LogGOPS = XT4
) -> dt.Result:
    cores = WORKERS + 2 + (app.main is not None)
    machine = dt.Machine(nodes, ranks_per_node=cores, network=network)
    return dt.run(dt.Experiment(machine, app, noise=[noise] if noise else []), progress=False)


def slowdown(result: dt.Result) -> float:
    assert result.slowdown is not None
    return result.slowdown


def balancing() -> Iterator[Row]:
    for pieces in (1, 2, 4):
        apps = [dt.Tasks(tasks.S3D("6s", pieces=pieces), 3, mapping=m) for m in MAPPINGS[:2]]
        yield pieces, *(slowdown(run(app, noise)) for app in apps for noise in (SHORT, LONG))


def calibration() -> Iterator[Row]:
    """Two parameters are fitted to Table 1: the main thread's time, and the pieces."""
    graph, main = tasks.ForkJoin("1.92s", pieces=6, phases=16), tasks.MainThread("4.087s")
    apps = [dt.Tasks(graph, 3, mapping=mapping, main=main) for mapping in MAPPINGS[:2]]
    for name, noise, paper in (
        ("none", None, (6.007, 6.01)),
        ("100 Hz, 250 µs", SHORT, (6.373, 7.3)),
        ("10 Hz, 2500 µs", LONG, (6.337, 7.27)),
    ):
        balanced, static = (run(app, noise, 64, FREE).runtime / 3 for app in apps)
        yield name, paper[0], balanced, paper[1], static


def windows() -> Iterator[Row]:
    links = [
        tasks.Task(f"chain {i}", "20ms", tasks.Input(f"chain {i}", steps=1)) for i in range(256)
    ]
    for window in (1024, 128, 32, 24, 16, 8, 2):
        chains = run(dt.Tasks(tasks.Graph(links), 40, window=window), LONG, nodes=1)
        s3d = run(dt.Tasks(tasks.S3D("6s", pieces=4), 3, window=window), LONG)
        quiet = s3d.runtime / slowdown(s3d)
        yield window, slowdown(chains), slowdown(s3d), quiet / 3, s3d.runtime / 3


def runtime_threads() -> Iterator[Row]:
    for step, analysis, per_byte in (
        ("6s", "0.1ms", "0ns"),
        ("6s", "3ms", "0ns"),
        ("6s", "4ms", "0ns"),
        ("6s", "6ms", "0ns"),
        ("0.6s", "0.1ms", "1ns"),
        ("0.3s", "0.1ms", "1ns"),
    ):
        app = dt.Tasks(tasks.S3D(step, pieces=4), 5, analysis=analysis)
        network = XT4.replace(O=per_byte)
        quiet = run(app, None, network=network).tasks
        assert quiet is not None
        busy = (f"{share:.0%}" for share in quiet.utilization[0, WORKERS:])
        noises = (LONG.replace(cores=aim) for aim in (0, "utility", "communication"))
        slowdowns = (slowdown(run(app, noise, network=network)) for noise in noises)
        yield step, analysis, per_byte, *busy, *slowdowns


def scale() -> Iterator[Row]:
    fine, s3d = tasks.Stencil("4ms", "64kB", pieces=4), tasks.S3D("6s", pieces=2)
    for name, graph, steps, noise, sizes in (
        ("Stencil, 4 ms", fine, 20, SPREAD, (1, 8, 64, 512)),
        ("Stencil, 4 ms", fine, 20, SPREAD.replace(cores="application"), (512,)),
        ("S3D, 6 s", s3d, 1, SPREAD, (8, 512)),
        ("S3D, 6 s", s3d, 1, LONG, (8, 512)),
    ):
        apps = [dt.Tasks(graph, steps, mapping=mapping) for mapping in MAPPINGS]
        where = "core 0" if noise is LONG else f"{noise.cores or 'all'} cores"
        for nodes in sizes:
            yield name, where, nodes, *(slowdown(run(app, noise, nodes)) for app in apps)


def print_table(header: str, rows: Iterable[Row]) -> None:
    print(f"| {header} |")
    print("|---" * len(header.split("|")) + "|")
    for row in rows:
        print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in row), "|")
    print()


TABLES = {
    "Pieces | Dynamic, 250 µs | Dynamic, 2500 µs | Static, 250 µs | Static, 2500 µs": balancing,
    "Noise | Paper, balanced | Calibrated | Paper, static | Calibrated": calibration,
    "Window | 256 chains | S3D | S3D's step, quiet (s) | S3D's step, noisy (s)": windows,
    "Step | Analysis | O | Utility is busy | Communication is busy | Noise on core 0 | On utility"
    " | On communication": runtime_threads,
    "Graph | Noise on | Nodes | Dynamic | Static | Bulk-synchronous": scale,
}

if __name__ == "__main__":
    for header, rows in TABLES.items():
        print_table(header, rows())
