"""How often the 95% intervals hold the truth, and how wide they are."""

import statistics
from pathlib import Path

import coverage_cases as cases
import numpy as np
from timing import DATA

import detour as dt
from detour import analysis

STUDIES = 100
# Each study of this family gives four or five answers, and takes long.
ADVISED_STUDIES = 25


def _row(name: str | None, found: list[cases.Answer]) -> None:
    held = sum(answer.holds for answer in found)
    figures = ((answer.width, answer.off, answer.error / answer.truth) for answer in found)
    medians = " | ".join(f"{statistics.median(each):.2%}" for each in zip(*figures, strict=True))
    print(f"| {name} | {held} of {len(found)} | {medians} |", flush=True)


def _pieces_of_real_traces(folder: Path) -> list[cases.Answer]:
    found = []
    for path in sorted(DATA.glob("netgauge-noise/*.out")):
        whole = dt.Trace(path)
        rows = np.column_stack((whole.starts, whole.durations)) * 1e9
        for piece in np.array_split(rows, 4):
            file, header = folder / "piece.csv", "start_ns,duration_ns"
            np.savetxt(file, piece - (piece[0, 0], 0), "%.2f", ",", header=header, comments="")
            for compute, ranks in (("100us", 4096), ("1ms", 512), ("1ms", 16_384)):
                small = dt.Experiment(dt.Machine(64, network=cases.FREE), dt.BSP(compute, 200))
                ahead = analysis.predict(dt.run(small.replace(noise=[dt.Trace(file)])), ranks)
                found.append(cases.beside(ahead, small.replace(noise=[whole]), 6))
    return found


def coverage(folder: Path) -> None:
    """For each family: the answers, how many hold, their width and error, and the truth's error."""
    for family in cases.FAMILIES:
        count = ADVISED_STUDIES if family is cases.advice else STUDIES
        _row(family.__doc__, cases.answers(family, range(1000, 1000 + count)))
    with cases.unwarned():
        if found := _pieces_of_real_traces(folder):
            _row("A quarter of a real trace, where the truth has all of it", found)


BENCHMARKS = (coverage,)
