"""The table of docs/reference/traces.md: `noise.fit` on real traces, against direct simulation."""

import statistics
from collections.abc import Sequence
from typing import Any

from common import Setting, start, table

import detour as dt

FREE = dt.LogGOPS(L=0, o=0, g=0, G=0)
TRACES = ("alps", "aws-c5n-metal", "azure-a", "azure-b", "daint", "deep-est-2runs", "gcp", "oracle")
# Short computations need many iterations to meet a rare detour.
ITERATIONS = {"100us": 1000, "1ms": 200, "10ms": 50, "100ms": 20, "1s": 10, "10s": 5}


def lost(noise: Sequence[Any], ranks: int, length: str) -> float:
    """The extra runtime as a share, over three seeds."""
    app = dt.BSP(length, ITERATIONS[length])
    study = dt.Experiment(dt.Machine(ranks, network=FREE), app, noise=noise)
    runs = (dt.run(study.replace(seed=s), baseline=False, progress=False) for s in range(3))
    assert isinstance(app.compute, float)
    return statistics.fmean(run.intervals.mean() for run in runs) / app.compute - 1


def main(setting: Setting) -> None:
    ranks = 64 if setting.quick else 8192
    rows = []
    for name in TRACES[:1] if setting.quick else TRACES:
        if (trace := setting.trace(name)) is None:
            continue
        found = dt.noise.fit(trace)
        pairs = [(lost(found, ranks, w), lost([trace], ranks, w)) for w in ITERATIONS]
        errors = [f"{round(100 * (fit / real - 1)):+d}" for fit, real in pairs]
        runtime = max(abs((1 + fit) / (1 + real) - 1) for fit, real in pairs)
        claimed = abs(found.errors).max()
        rows.append([f"`{name}`", str(len(found)), *errors, f"{runtime:.1%}", f"{claimed:.0%}"])
    header = ("Trace", "Sources", *ITERATIONS, "Runtime", "Reported")
    table(f"Error of the lost time on {ranks:,} ranks, %", header, rows)


if __name__ == "__main__":
    start(main)
