"""The output of the OSU micro-benchmarks, with any other text between its tables."""

import re
from pathlib import Path

from detour._base.errors import DetourError
from detour._readers.benchmarks.marks import (
    COLLECTIVES,
    OPERATIONS,
    Test,
    breaks_off,
    cut_off,
    numbers_in,
    sections,
)

_TITLE = re.compile(r"\bosu +(.{1,100}?) test\b")
_LIBRARY = re.compile(r"^mpi(-\w+)? ")
_VALIDATED = re.compile(r"[\s,;]+pass\W*$", re.IGNORECASE)
_FAILED = re.compile(r"\d+[\s,;]+(?:-?nan|-?inf|-\d)|\d.*[\s,;]fail\W*$", re.IGNORECASE)
_PAIRS = re.compile(r"pairs:\W*(\d{1,9})", re.IGNORECASE)
_OPERATIONS = {
    "latency": "pingpong",
    "bandwidth": "stream",
    "multiple bandwidth / message rate": "stream",
    "bi-directional bandwidth": "bistream",
    "all-to-all personalized exchange latency": "alltoall",
    **{f"{name} latency": name for name in COLLECTIVES if name != "alltoall"},
}


def _microseconds(test: Test, row: list[float]) -> float:
    if test.operation not in ("stream", "bistream"):
        return row[1]
    if test.ranks and len(row) > 2 and row[2]:
        # The messages a second of all pairs have more digits than their MB/s.
        return test.ranks / 2 / row[2] * 1e6
    flows = (test.ranks or 2) / 2 * (2 if test.operation == "bistream" else 1)
    return row[0] * flows / row[1] if row[1] else 0


def _fill(path: Path, test: Test, lines: list[str]) -> str:
    """Reads the lines up to the next title, and returns the last row."""
    last, width = "", 0
    for number, line in enumerate(lines, test.line + 2):
        if not test.times and (pairs := _PAIRS.search(line)):
            test.ranks = 2 * int(pairs[1])
        if test.operation in OPERATIONS and _FAILED.match(line[:1000]):
            raise DetourError(f"{path}:{number}: this measurement failed. Remove the row.")
        line = _VALIDATED.sub("", line[:1000])
        # A barrier has no sizes.
        row = numbers_in(f"0 {line}" if test.operation == "barrier" else line)
        if len(row) < 2 or len(row) != (width or len(row)) or not row[0].is_integer():
            continue
        # What follows the rising sizes is another data type, or a script's own numbers.
        if test.times and row[0] <= max(test.times):
            break
        test.times[int(row[0])] = _microseconds(test, row)
        last, width = line, len(row)
    return last


def tests_in(path: Path, lines: list[str]) -> list[Test]:
    """A test that detour has no use for has its title as its operation."""
    tests = []
    for title, start, body in sections(lines, _TITLE):
        library = _LIBRARY.match(title)
        operation = _OPERATIONS.get(title[library.end() :]) if library else None
        test = Test(operation or f"OSU's {title}", start, on_device=bool(library and library[1]))
        _fill(path, test, body)
        if operation and start + len(body) + 1 == len(lines):
            before = _fill(path, Test(operation, start), body[:-1])
            if not test.times or (before and breaks_off(body[-1], before)):
                raise cut_off(path, len(lines) - 1)
        tests.append(test)
    return tests
