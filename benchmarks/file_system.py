"""The online I/O policies, beside the tests' plain reference."""

import sys
from pathlib import Path

import numpy as np
from timing import best_time

from detour import storage

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from plain_storage import finish_times  # type: ignore[import-not-found]


def _workload(phases: int, load: float) -> tuple[storage.Platform, list[storage.Job]]:
    """100 jobs that ask for `load` times the file system's bandwidth when nothing delays them."""
    random = np.random.default_rng(0)
    nodes, compute = random.integers(64, 1024, 100), random.uniform(100, 300, 100)
    # Each spends a fifth of its time writing.
    volume = nodes * 1e8 * compute / 4
    platform = storage.Platform(int(nodes.sum()), 1e8, float(nodes.sum()) * 1e8 / 5 / load)
    rows = zip(nodes.tolist(), compute.tolist(), volume.tolist(), strict=True)
    return platform, [storage.Job(*row, phases // 100) for row in rows]


def io_phases(folder: Path) -> None:
    """A million and ten million I/O phases of 100 jobs."""
    for load in (1, 3):
        for policy in ("fair", "round-robin", "min-dilation", "max-sys-eff"):
            one, ten = (
                best_time(storage.simulate, *_workload(count, load), policy)
                for count in (10**6, 10**7)
            )
            plain = 200 * best_time(finish_times, *_workload(5000, load), policy, float)
            print(
                f"load {load}, {policy}: {one:.2f} s, {plain / one:.0f} times the plain reference; "
                f"ten times the phases take {ten / one:.1f} times as long"
            )


BENCHMARKS = (io_phases,)
