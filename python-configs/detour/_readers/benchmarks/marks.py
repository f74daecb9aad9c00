"""One measured time, and what the readers of benchmarks have in common."""

import dataclasses
import re
import statistics
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from detour._base.errors import DetourError, DetourWarning
from detour._readers.netgauge import cells_in

COLUMNS = ("operation", "algorithm", "nodes", "ranks_per_node", "bytes", "time_us")
# Between two ranks, or between several pairs at once.
PAIRWISE = ("pingpong", "stream", "bistream", "overhead")
COLLECTIVES = (
    *("barrier", "allreduce", "broadcast", "reduce"),
    *("scatter", "gather", "allgather", "alltoall"),
)
OPERATIONS = (*PAIRWISE, "sendrecv", *COLLECTIVES)
LONGEST_MICROSECONDS = 3.6e9

# What srun --label and mpirun --tag-output put before each line.
_LABEL = re.compile(r"^\s*(?:\d+: |\[\d+,\d+\]<std\w+>:)")
_LONGEST_ROW = 2**20
_NUMBER = re.compile(r"\+?(?:\d{1,20}[.,]?\d{0,20}|[.,]\d{1,20})(?:[eE][-+]?\d{1,2})?")


class Mark(NamedTuple):
    """A row of `COLUMNS`. `algorithm` is empty where the library chose."""

    operation: str
    algorithm: str
    nodes: int
    ranks_per_node: int
    bytes: int
    time_us: float


@dataclasses.dataclass(frozen=True)
class Job:
    """What is known of the run that a test was part of."""

    nodes: int | None = None
    ranks_per_node: int | None = None
    ranks: int | None = None

    def or_else(self, other: "Job") -> "Job":
        pairs = zip(dataclasses.astuple(self), dataclasses.astuple(other), strict=True)
        return Job(*(own or fallback for own, fallback in pairs))


@dataclasses.dataclass
class Test:
    """One table of a benchmark's output.

    Attributes:
        line: The index of its first line.
        ranks: Those that took part, if it says so.
        idle: The job's further ranks.
        times: Microseconds, by bytes.
    """

    operation: str
    line: int
    algorithm: str = ""
    ranks: int | None = None
    idle: int = 0
    on_device: bool = False
    times: dict[int, float] = dataclasses.field(default_factory=dict)


def without_label(line: str) -> str:
    return _LABEL.sub("", line.replace("\xa0", " ")).strip()


def words_of(line: str) -> str:
    """In lower case and one space apart, whatever a spreadsheet has put between them."""
    return re.sub(r'[\s;|"]+|,(?!\d)', " ", line[:1000].lower()).strip()


def sections(lines: list[str], title: re.Pattern[str]) -> Iterator[tuple[str, int, list[str]]]:
    """What each title names, the index of its line, and the lines up to the next title."""
    found = [
        (i, match[1]) for i, line in enumerate(lines) if (match := title.search(words_of(line)))
    ]
    ends = [*(start for start, _ in found[1:]), len(lines)]
    for (start, name), end in zip(found, ends, strict=False):
        yield " ".join(name.split()), start, lines[start + 1 : end]


def numbers_in(line: str) -> list[float]:
    """Those of a row. None for a line that holds anything else."""
    cells = [cell for cell in cells_in(line[:_LONGEST_ROW]) if cell]
    if not all(map(_NUMBER.fullmatch, cells)):
        return []
    return [float(cell.replace(",", ".")) for cell in cells]


def cut_off(path: Path, line: int) -> DetourError:
    return DetourError(
        f"{path}:{line + 1}: the file breaks off in the middle of a test. Copy it again, or remove "
        "that test from it."
    )


def breaks_off(line: str, previous: str) -> bool:
    """Whether the last line of a file is only the start of a row like the one before it."""
    cells, whole = cells_in(line), cells_in(previous)
    if not numbers_in(line) or len(cells) != len(whole):
        return bool(numbers_in(line)) and len(cells) < len(whole)
    # The benchmarks print a fixed number of decimals. A spreadsheet does not, but it puts no spaces
    # between its cells either.
    decimals = [len(row[-1].partition(".")[2]) for row in (cells, whole)]
    return " " in line and decimals[0] < decimals[1]


def medians(marks: Iterable[Mark]) -> list[Mark]:
    """One for each kind of measurement, in the order of `OPERATIONS` and then of size."""
    times: dict[Mark, list[float]] = defaultdict(list)
    for mark in marks:
        times[mark._replace(time_us=0)].append(mark.time_us)
    for kind, each in times.items():
        is_latency = kind[:3] == ("pingpong", "", 2) and kind.bytes <= 8
        if is_latency and max(each) > 3 * min(each) > 0:
            warnings.warn(
                f"Small ping-pongs between nodes took from {min(each):g} to {max(each):g} µs, and "
                "count as runs of one test. If some ran within a node, put those into a file "
                "named like latency_1node.out.",
                DetourWarning,
                stacklevel=4,
            )
            break
    kinds = sorted(times, key=lambda mark: (OPERATIONS.index(mark.operation), mark))
    return [kind._replace(time_us=statistics.median(times[kind])) for kind in kinds]
