"""The output of the OSU micro-benchmarks, with any other text between its tables."""

import re
from pathlib import Path

from detour._readers.benchmarks.marks import Test, breaks_off, cut_off, numbers_in, sections

_TITLE = re.compile(r"\bosu +mpi(?:-\w+)? (.{1,100}?) test\b")
_PAIRS = re.compile(r"pairs:\W*(\d{1,9})", re.IGNORECASE)
_OPERATIONS = {
    "latency": "pingpong",
    "bandwidth": "stream",
    "multiple bandwidth / message rate": "stream",
    "bi-directional bandwidth": "bistream",
    "all-to-all personalized exchange latency": "alltoall",
    **{
        f"{name} latency": name
        for name in (
            "barrier",
            "allreduce",
            "broadcast",
            "reduce",
            "scatter",
            "gather",
            "allgather",
        )
    },
}


def _microseconds(test: Test, row: list[float]) -> float:
    if test.operation not in ("stream", "bistream"):
        return row[1]
    if test.ranks and len(row) > 2 and row[2]:
        # The messages a second of all pairs have more digits than their MB/s.
        return test.ranks / 2 / row[2] * 1e6
    flows = (test.ranks or 2) / 2 * (2 if test.operation == "bistream" else 1)
    return row[0] * flows / row[1] if row[1] else 0


def _fill(test: Test, lines: list[str]) -> str:
    """Reads the lines up to the next title, and returns the last row."""
    last, width = "", 0
    for line in lines:
        if not test.times and (pairs := _PAIRS.search(line)):
            test.ranks = 2 * int(pairs[1])
        # A barrier has no sizes.
        row = numbers_in(f"0 {line}" if test.operation == "barrier" else line)
        if len(row) < 2 or len(row) != (width or len(row)) or not row[0].is_integer():
            continue
        if row[0] in test.times:
            break
        test.times[int(row[0])] = _microseconds(test, row)
        last, width = line, len(row)
    return last


def tests_in(path: Path, lines: list[str]) -> list[Test]:
    """A test that detour has no use for has its title as its operation."""
    tests = []
    for title, start, body in sections(lines, _TITLE):
        test = Test(_OPERATIONS.get(title, f"OSU's {title}"), start)
        _fill(test, body)
        if title in _OPERATIONS and start + len(body) + 1 == len(lines):
            before = _fill(Test(test.operation, start), body[:-1])
            if not test.times or (before and breaks_off(body[-1], before)):
                raise cut_off(path, len(lines) - 1)
        tests.append(test)
    return tests
