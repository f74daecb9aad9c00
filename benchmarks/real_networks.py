"""Fabrics beside real machines: public benchmarks, and an MPI program on this machine."""

import io
import math
import shutil
import statistics
import subprocess
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from closed_loop import compiled
from timing import DATA, MPIRUN, noise_file

import detour as dt
from detour._readers.benchmarks.marks import COLLECTIVES

TABLES = DATA / "benchmarks/tables"
MACHINES = (
    *("netgauge-alps", "netgauge-daint", "netgauge-gcp", "lassen", "aws-hpc6a", "archer2"),
    *("archer", "azure", "csd3-ib", "csd3-roce", "alaska-ib", "alaska-roce", "orfeo"),
)
TRIALS = 15


def loggops_of(rows: pd.DataFrame) -> dt.Fabric:
    """One line through the smallest and the largest message, and the textbook's algorithms."""
    rows = rows[rows.nodes == rows.nodes.max()]
    trips = rows[rows.operation == "pingpong"].sort_values("bytes")
    streams = rows[rows.operation == "stream"].sort_values("bytes")
    latency = trips[trips.bytes > 0].time_us.iloc[0] / 1e6
    largest = (trips if streams.empty else streams).iloc[-1]
    gap = latency / 4 if streams.empty else streams.time_us.iloc[0] / 1e6
    o = min(gap, latency / 4)
    line = dt.SizeClass(L=latency - 2 * o, o=o, g=gap, G=largest.time_us / largest.bytes / 1e6)
    return dt.Fabric([line])


def on_loggops(known: pd.DataFrame, unseen: pd.DataFrame) -> pd.Series:
    usual = {name: dt._native.algorithms_of(name)[0] for name in COLLECTIVES}
    named = unseen.assign(
        algorithm=unseen.algorithm.mask(unseen.algorithm == "", unseen.operation.map(usual))
    )
    return loggops_of(known).check(named).error


def guesses(known: pd.DataFrame, unseen: pd.DataFrame) -> tuple[list[float], list[float]]:
    """The errors of the largest known run's time, and of a line in log(nodes)."""
    flat, line = [], []
    for row in unseen.to_dict("records"):
        same = known[(known.operation == row["operation"]) & (known.bytes == row["bytes"])]
        (few, low), (many, high) = sorted(zip(same.nodes, same.time_us, strict=True))
        slope = (high - low) / math.log(many / few)
        flat.append(high / row["time_us"] - 1)
        line.append((high + slope * math.log(row["nodes"] / many)) / row["time_us"] - 1)
    return flat, line


def _median(errors: object) -> str:
    return f"{np.median(np.abs(np.asarray(errors))):.0%}"


def public_networks(_: Path) -> None:
    """The median error of collectives that the fit did not see."""
    if not TABLES.exists():
        print("It needs benchmarks/tables: set DETOUR_DATA.")
        return
    warnings.simplefilter("ignore", dt.DetourWarning)
    netgauge, slowest, later = [], 0.0, []
    print("| Machine | Collectives | Fabric | LogGOPS |")
    for name in MACHINES:
        table = dt.read_benchmarks(TABLES / f"{name}.csv")
        held = {"reduction": 0} if "netgauge" in name else {}
        is_call = table.operation.isin(COLLECTIVES)
        pairs, calls = table[~is_call], table[is_call]
        errors = dt.Fabric.fit(pairs, **held).check(calls).error
        netgauge += list(errors) if held else []
        print(
            f"| {name} | {len(calls)} | {_median(errors)} | {_median(on_loggops(pairs, calls))} |"
        )
        is_small = calls.nodes.isin(sorted(set(calls.nodes))[:2])
        fabric = dt.Fabric.fit(pairs, calls[is_small], **held)
        for operation, unseen in calls[~is_small].groupby("operation", sort=False):
            columns = (
                fabric.check(unseen).error,
                on_loggops(pairs, unseen),
                *guesses(calls[is_small], unseen),
            )
            factor = math.exp(np.log1p(columns[0]).abs().median())
            cells = (name, operation, len(unseen), f"{factor:.2f}", *map(_median, columns))
            later.append(f"| {' | '.join(map(str, cells))} |")
        start = time.perf_counter()
        dt.Fabric.fit(table, **held)
        slowest = max(slowest, time.perf_counter() - start)
    print(f"The three of Netgauge together: {_median(netgauge)}")
    print(
        "| Machine | Operation | Rows | Factor | Fabric | LogGOPS | Largest | Line |",
        *later,
        sep="\n",
    )
    print(f"The slowest fit to a whole table: {slowest:.1f} s")


def _measured(program: Path, width: int, rows: int) -> tuple[pd.DataFrame, float, float]:
    command = [*MPIRUN, "--bind-to", "core", str(program), str(width), str(rows)]
    *table, times = subprocess.check_output(command, text=True).splitlines(keepends=True)
    whole, computing = map(float, times.split())
    return pd.read_csv(io.StringIO("".join(table))), whole, computing


def _trial(program: Path, width: int, rows: int) -> tuple[float, float, float]:
    """The share of communication, and the errors of a fabric and of LogGOPS."""
    table, whole, computing = _measured(program, width, rows)
    steps = [dt.Compute(computing / 1e6), dt.Halo(8 * width, 1), dt.Allreduce(2400), dt.Allreduce()]
    (line,) = loggops_of(table).between
    networks = (dt.Fabric.fit(table), dt.LogGOPS(line.L, line.o, line.g, line.G))
    machines = (dt.Machine(1, ranks_per_node=2, network=network) for network in networks)
    runs = (dt.run(dt.Experiment(machine, dt.Loop(steps, 100))) for machine in machines)
    fabric, loggops = (run.runtime * 1e4 / whole - 1 for run in runs)
    return 1 - computing / whole, fabric, loggops


def closed_network(folder: Path) -> None:
    """A real program that communicates for half its time, from this machine's own benchmarks."""
    program = compiled(folder, "two_ranks")
    print("| Halo | Communicates | Fabric | Its range | LogGOPS |")
    for width in (150, 3000, 50_000):
        rows = 10
        for _ in range(3):
            _, whole, computing = _measured(program, width, rows)
            rows = max(round(rows * math.sqrt((whole - computing) / computing)), 2)
        shares, fabric, loggops = zip(
            *(_trial(program, width, rows) for _ in range(TRIALS)), strict=True
        )
        print(
            f"| {8 * width:,} B | {statistics.median(shares):.0%} | "
            f"{statistics.median(fabric):+.1%} | {min(fabric):+.0%} to {max(fabric):+.0%} | "
            f"{statistics.median(loggops):+.0%} |"
        )


def fabric_cost(folder: Path) -> None:
    """The time of a run on a fabric over that of the same run on LogGOPS, on one core."""
    noise = [dt.Trace(noise_file(folder))]
    halo = dt.Loop([dt.Compute("1ms"), dt.Halo("16KiB")], 30)
    halo.to_goal(folder / "halo.goal", 4096)
    apps = {
        "Allreduce, each network's default": (512, 128, dt.BSP("1ms", 300, dt.Allreduce())),
        "The same on 16 ranks a node": (4096, 16, dt.BSP("1ms", 300, dt.Allreduce())),
        "The same on 4 ranks a node": (16384, 4, dt.BSP("1ms", 300, dt.Allreduce())),
        "Allreduce by dissemination": (
            512,
            128,
            dt.BSP("1ms", 300, dt.Allreduce(8, "dissemination")),
        ),
        "By recursive doubling, on 96 ranks a node": (
            512,
            96,
            dt.BSP("1ms", 200, dt.Allreduce(8, "recursive-doubling")),
        ),
        "Allreduce in rows of 256": (
            512,
            128,
            dt.BSP("1ms", 30, dt.Allreduce(groups=dt.Groups(256))),
        ),
        "Pairwise all-to-all": (32, 128, dt.BSP("1ms", 5, dt.Alltoall(1024, "pairwise"))),
        "Pipelined broadcast": (512, 128, dt.BSP("1ms", 5, dt.Broadcast("1MiB", "pipeline"))),
        "All-to-all of 4 KiB, each network's default": (
            32,
            128,
            dt.BSP("1ms", 5, dt.Alltoall(4096)),
        ),
        "Halo": (512, 128, halo.replace(iterations=300)),
        "Wavefront": (32, 128, dt.Loop([dt.Wavefront("50us", 512, 10)], 2)),
        "GOAL": (32, 128, dt.Goal(folder / "halo.goal")),
        "Tasks": (256, 9, dt.Tasks(dt.tasks.Stencil("10ms", pieces=64), 20)),
    }
    plain = dt.LogGOPS(L="1.8us", o="0.44us", g="0.44us", G="0.083ns")
    warnings.simplefilter("ignore", dt.DetourWarning)

    def seconds(study: dt.Experiment) -> float:
        start = time.process_time()
        dt.run(study, workers=1)
        return time.process_time() - start

    for name, (nodes, per_node, app) in apps.items():
        ours, theirs = (
            dt.Experiment(
                dt.Machine(nodes, ranks_per_node=per_node, network=each), app, noise=noise
            )
            for each in (dt.presets.archer2(), plain)
        )
        ratio = statistics.median(seconds(ours) / seconds(theirs) for _ in range(5))
        print(f"| {name} | {nodes * per_node:,} | {ratio:.2f} |", flush=True)


BENCHMARKS = [public_networks, fabric_cost, *([closed_network] if shutil.which("mpicc") else [])]
