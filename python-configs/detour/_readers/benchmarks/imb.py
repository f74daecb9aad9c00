"""The output of the Intel MPI Benchmarks, with any other text between its tables."""

import re
import warnings
from pathlib import Path

from detour._base.errors import DetourWarning
from detour._readers.benchmarks.marks import (
    COLLECTIVES,
    Test,
    breaks_off,
    cut_off,
    numbers_in,
    sections,
    words_of,
)
from detour._readers.netgauge import cells_in

_TITLE = re.compile(r"# *benchmarking +([\w-]{1,60})")
_RANKS = re.compile(r"#processes *= *,?(\d{1,9})")
_IDLE = re.compile(r"\( *,?(\d{1,9}) +additional +process")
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
        if ranks := _RANKS.search(words := words_of(line)):
            test.ranks = int(ranks[1])
        elif idle := _IDLE.search(words):
            test.idle = int(idle[1])
        elif "#repetitions" in words:
            names = cells_in(line.lower())
        elif names and len(numbers := numbers_in(line)) == len(names):
            row = dict(zip(names, numbers, strict=True))
            for column in row.keys() & _TIMES:
                test.times[int(row.get("#bytes", 0))] = row[column]
            last = line
    return last


def tests_in(path: Path, lines: list[str]) -> list[Test]:
    """A test that detour has no use for has its title as its operation."""
    tests = []
    for title, start, body in sections(lines, _TITLE):
        test = Test(_OPERATIONS.get(title, f"IMB's {title}"), start)
        _fill(test, body)
        if start + len(body) + 1 == len(lines) and "mpi_finalize" not in "".join(body).lower():
            before = _fill(Test(test.operation, start), body[:-1])
            if not before or breaks_off(body[-1], before):
                raise cut_off(path, len(lines) - 1)
            warnings.warn(
                f"{path}: the benchmark did not end, so its last test may lack the larger sizes.",
                DetourWarning,
                stacklevel=2,
            )
        tests.append(test)
    return tests
