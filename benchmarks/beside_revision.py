"""This checkout beside an earlier revision of it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
# Release 0.1.0, unless another is asked for.
REVISION = os.environ.get("DETOUR_REVISION", "1f0bd0a")
ROUNDS = 5
RING, TURNS = 1024, 300


def _installed(folder: Path) -> Path:
    """The Python of a new environment that has the revision."""
    source, python = folder / "source", folder / "venv/bin/python"
    for command in (
        ["git", "clone", "--quiet", "--no-checkout", HERE.parent, source],
        ["git", "-C", source, "checkout", "--quiet", REVISION],
        [sys.executable, "-m", "venv", folder / "venv"],
        [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", source],
    ):
        subprocess.run([*map(str, command)], check=True)
    return python


def _write_inputs(folder: Path) -> None:
    random = np.random.default_rng(0)
    for name, count in (("short.out", 50_000), ("long.out", 10**7)):
        starts = np.cumsum(random.exponential(1.9e6, count) + 24e3)
        rows = np.column_stack([starts - starts[0], random.uniform(2e3, 24e3, count)])
        np.savetxt(folder / name, rows, "%.2f", "\t", header="Time [ns]\tduration [ns]")
    with (folder / "ring.goal").open("w") as file:
        file.write(f"num_ranks {RING}\n")
        for rank in range(RING):
            turns = (
                f"c{i}: calc 100000\ns{i}: send 64b to {(rank + 1) % RING} tag {i}\n"
                f"r{i}: recv 64b from {(rank - 1) % RING} tag {i}\ns{i} requires c{i}\n"
                + (f"c{i} requires r{i - 1}\n" if i else "")
                for i in range(TURNS)
            )
            file.write(f"rank {rank} {{\n{''.join(turns)}}}\n")


def _seconds(python: Path | str, folder: Path) -> dict[str, float]:
    printed = subprocess.check_output([python, HERE / "workloads.py", folder], cwd=folder)
    seconds: dict[str, float] = json.loads(printed)
    return seconds


def beside_revision(folder: Path) -> None:
    """Each workload's time over that of the revision DETOUR_REVISION, at best of five rounds."""
    earlier = _installed(folder)
    _write_inputs(folder)
    rounds = [(_seconds(sys.executable, folder), _seconds(earlier, folder)) for _ in range(ROUNDS)]
    for name in rounds[0][0]:
        now, then = (min(each[name] for each in side) for side in zip(*rounds, strict=True))
        print(f"| {name} | {now:.2f} s | {now / then:.2f} |")


BENCHMARKS = [beside_revision]
