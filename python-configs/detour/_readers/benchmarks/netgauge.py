"""Netgauge's times by size, its LogGP table, its latency samples, and its times of collectives."""

import re
import statistics
from collections import defaultdict
from pathlib import Path

from detour._base.errors import DetourError
from detour._readers.benchmarks.marks import Test, breaks_off, cut_off, numbers_in, words_of
from detour._readers.netgauge import cells_in, latency_rows, loggp_rows

_PATTERN = re.compile(r"netgauge v.* -x (\w{1,60})")
_BY_SIZE = re.compile(r"(\d{1,18}) bytes +-> +\S+ us +== +(\d{1,20}[.,]?\d{0,20}) mbit/s")
# Only the name of such a file tells what it measured.
_COLLECTIVES = {
    "dissemination": ("allreduce", "dissemination"),
    "binomialtreebcast": ("broadcast", "binomial"),
    "binomialbcast": ("broadcast", "binomial"),
}


def _by_size(path: Path, lines: list[str]) -> list[Test]:
    """A row's microseconds are those of the fastest run, and its Mbit/s those of the median."""
    tests: list[Test] = []
    for index, line in enumerate(map(words_of, lines)):
        if pattern := _PATTERN.search(line):
            name = pattern[1]
            known = "bistream" if "bidirect" in name else "pingpong"
            tests.append(Test(known if name.startswith("one_one") else f"Netgauge's {name}", index))
        elif (row := _BY_SIZE.match(line)) and (speed := float(row[2].replace(",", "."))):
            tests = tests or [Test("pingpong", index)]
            tests[-1].times[int(row[1])] = 8 * int(row[1]) / speed
        elif tests and index == len(lines) - 1 and re.match(r"\d+( |$)", line):
            raise cut_off(path, index)
    return tests


def _loggp(path: Path) -> list[Test]:
    rows = loggp_rows(path)
    return [
        Test(operation, 0, times={int(row[0]): row[column] for row in rows})
        for column, operation in enumerate(("stream", "pingpong", "overhead"), 1)
    ]


def _medians(samples: list[tuple[float, float]]) -> dict[int, float]:
    by_size = defaultdict(list)
    for size, time in samples:
        by_size[int(size)].append(time)
    return {size: statistics.median(times) for size, times in by_size.items()}


def _collective(path: Path, lines: list[str], header: int) -> Test:
    name = re.sub(r"[\W_]", "", path.name.lower())
    found = next((each for word, each in _COLLECTIVES.items() if word in name), None)
    ranks = len(cells_in(lines[header])) - 1
    if found is None:
        return Test(
            "a collective that its file does not name as a dissemination or a binomial bcast",
            header,
        )
    rows = [(i, row) for i in range(header, len(lines)) if (row := numbers_in(lines[i]))]
    if not rows or (len(rows) > 1 and breaks_off(lines[-1], lines[rows[0][0]])):
        raise cut_off(path, len(lines) - 1)
    for index, row in rows:
        if len(row) != ranks + 1:
            raise DetourError(
                f"{path}:{index + 1}: it has {len(row) - 1} times for {ranks} ranks. Remove it."
            )
    slowest = _medians([(row[0], max(row[1:])) for _, row in rows])
    return Test(found[0], header, found[1], ranks, times=slowest)


def tests_in(path: Path, lines: list[str]) -> list[Test]:
    """A test that detour has no use for has a description as its operation."""
    for index, line in enumerate(lines[:100]):
        words = re.findall(r"[a-z][\w()]*", line[:200].lower())
        if words[:3] == ["size", "n", "prtt(1"]:
            return _loggp(path)
        if words == ["size", "rtt"]:
            return [Test("pingpong", index, times=_medians(latency_rows(path)))]
        if words[:2] == ["messagesize", "rank0time(us)"]:
            return [_collective(path, lines, index)]
    return _by_size(path, lines)
