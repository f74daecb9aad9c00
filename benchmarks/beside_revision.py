"""This checkout beside an earlier revision of it."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import replay
import trace_text
from timing import noise_file

HERE = Path(__file__).resolve().parent
# Release 0.1.0, unless another is asked for.
REVISION = os.environ.get("DETOUR_REVISION", "1f0bd0a")
# For one workload. A ratio near 1 needs many pairs, since single times vary by far more than it.
SECONDS, SECONDS_IF_CLOSE, CLOSE = 3, 20, 0.7
RING, TURNS = 1024, 300


def _installed() -> Path:
    """The Python of an environment that has the revision. It is kept for the next time."""
    asked = ["git", "-C", str(HERE), "rev-parse", "--short", REVISION]
    commit = subprocess.run(asked, check=True, capture_output=True, text=True).stdout.strip()
    folder = HERE.parent / "build/revisions" / commit
    source, python = folder / "source", folder / "venv/bin/python"
    if python.with_name("detour").exists():
        return python
    shutil.rmtree(folder, ignore_errors=True)
    for command in (
        ["git", "clone", "--quiet", "--no-checkout", HERE.parent, source],
        ["git", "-C", source, "checkout", "--quiet", commit],
        [sys.executable, "-m", "venv", folder / "venv"],
        [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", source],
    ):
        subprocess.run([*map(str, command)], check=True)
    shutil.rmtree(source)
    return python


def _write_inputs(folder: Path) -> None:
    random = np.random.default_rng(0)
    starts = np.cumsum(random.exponential(1.9e6, 10**7) + 24e3)
    rows = np.column_stack([starts - starts[0], random.uniform(2e3, 24e3, len(starts))])
    np.savetxt(folder / "long.out", rows, "%.2f", "\t", header="Time [ns]\tduration [ns]")
    (folder / "noise.out").write_bytes(noise_file(folder).read_bytes())
    trace_text.write_trace(folder / "lammps", trace_text.FORMATS["liballprof"], size=20_000_000)
    replay.written(folder / "halo", replay.halo, 200)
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


def _started(python: Path | str, folder: Path) -> "subprocess.Popen[str]":
    command, pipe = [python, HERE / "workloads.py", folder], subprocess.PIPE
    return subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True)


def _answer(side: "subprocess.Popen[str]", name: str | None = None) -> Any:
    assert side.stdin is not None
    assert side.stdout is not None
    if name is not None:
        print(name, file=side.stdin, flush=True)
    return json.loads(side.stdout.readline())


def _ratio(pairs: list[tuple[float, float]]) -> float:
    return statistics.median(ours / theirs for ours, theirs in pairs)


def _is_enough(pairs: list[tuple[float, float]]) -> bool:
    return sum(map(sum, pairs)) >= (SECONDS if _ratio(pairs) < CLOSE else SECONDS_IF_CLOSE)


def beside_revision(folder: Path) -> None:
    """Each workload's time on the revision DETOUR_REVISION and here, and their median ratio."""
    earlier = _installed()
    _write_inputs(folder)
    with _started(sys.executable, folder) as now, _started(earlier, folder) as then:
        names, _ = _answer(now), _answer(then)
        for name in names:
            # A machine's speed drifts, so each pair is timed back to back.
            pairs: list[tuple[float, float]] = []
            while not pairs or not _is_enough(pairs):
                pairs.append((_answer(now, name), _answer(then, name)))
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            print(f"| {name} | {theirs:.2f} s | {ours:.2f} s | {_ratio(pairs):.2f} |", flush=True)


BENCHMARKS = [beside_revision]
