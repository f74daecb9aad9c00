"""The output of the Intel MPI Benchmarks, with any other text between its tables."""

import re
import warnings
from pathlib import Path

from detour._base.errors import DetourWarning
from detour._readers.benchmarks.marks import COLLECTIVES, Test, breaks_off, cut_off, numbers_in
from detour._readers.netgauge import cells_in

_TITLE = re.compile(r"^\W*#\s*Benchmarking\s+([\w-]{1,60})", re.IGNORECASE)
_RANKS = re.compile(r"#processes\s*=\s*(\d{1,9})", re.IGNORECASE)
_IDLE = re.compile(r"\(\s*(\d{1,9}) additional process", re.IGNORECASE)
_OPERATIONS = {
    "pingpong": "pingpong",
    "sendrecv": "sendrecv",
    "bcast": "broadcast",
    **{name: name for name in COLLECTIVES},
}
_TIMES = ("t_avg[usec]", "t[usec]")


def _fill(test: Test, lines: list[str]) -> str:
    """Reads the lines up to the next title, and returns the last row."""
    names: list[str] = []
    last = ""
    for line in lines:
        if ranks := _RANKS.search(line):
            test.ranks = int(ranks[1])
        elif idle := _IDLE.search(line):
            test.idle = int(idle[1])
        elif "#repetitions" in line.lower():
            names = cells_in(line.lower())
        elif names and len(numbers := numbers_in(line)) == len(names):
            row = dict(zip(names, numbers, strict=True))
            for column in row.keys() & _TIMES:
                test.times[int(row.get("#bytes", 0))] = row[column]
            last = line
    return last


def tests_in(path: Path, lines: list[str]) -> list[Test]:
    """A test that detour has no use for has its title as its operation."""
    titles = [(i, found[1]) for i, line in enumerate(lines) if (found := _TITLE.search(line))]
    tests = []
    for (start, title), (end, _) in zip(titles, [*titles[1:], (len(lines), "")], strict=False):
        test = Test(_OPERATIONS.get(title.lower(), f"IMB's {title}"), start)
        _fill(test, lines[start + 1 : end])
        if end == len(lines) and not any("mpi_finalize" in line.lower() for line in lines[start:]):
            before = _fill(Test(test.operation, start), lines[start + 1 : -1])
            if not before or breaks_off(lines[-1], before):
                raise cut_off(path, end - 1)
            warnings.warn(
                f"{path}: the benchmark did not end, so its last test may lack the larger sizes.",
                DetourWarning,
                stacklevel=2,
            )
        tests.append(test)
    return tests
