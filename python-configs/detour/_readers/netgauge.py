"""Reads what Netgauge measures of a network: LogGP parameters, and samples of the latency."""

import os
import re
import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from detour._base.errors import DetourError, DetourWarning
from detour._base.fields import absolute_path
from detour._base.files import read_text

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_ROW = re.compile(r"""["']?\s*[-+]?\.?\d""")
_COMMA_CELL = re.compile(r'(?:^|,)\s*("[^"]*"|[^,]*)')
_LONGEST_MICROSECONDS = 3.6e9
_LARGEST_FILE = 2**30


class _Layout(NamedTuple):
    """A kind of file. A row has `columns` cells, of which the first `used` must be numbers."""

    columns: int
    used: int
    remedy: str


_LOGGP = _Layout(
    11, 8, "Give the output of Netgauge's loggp pattern, whose rows start: size n PRTT(1,0,s)."
)
_LATENCY = _Layout(2, 2, "Give Netgauge's latency samples, in rows of bytes and microseconds.")


def _warn(message: str) -> None:
    warnings.warn(message, DetourWarning, stacklevel=3)


def cells_in(line: str) -> list[str]:
    # A comma separates cells only where nothing else does. Elsewhere it is a decimal comma.
    if ";" in line or "|" in line:
        cells = re.split("[;|]", line)
    elif len(cells := line.split()) == 1 or "," in "".join(cells[:1]):
        cells = _COMMA_CELL.findall(line)
    cells = [cell.strip(" \t\xa0\"'") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _number(cell: str, where: str, layout: _Layout) -> float:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        raise DetourError(f"{where}: {cell!r:.40} is no number. {layout.remedy}") from None
    if not abs(number) <= _LONGEST_MICROSECONDS:
        raise DetourError(f"{where}: {cell!r:.40} is out of range. Remove the row.")
    return number


def _rows(path: Path, layout: _Layout) -> Iterator[tuple[str, list[float]]]:
    """Each row's place and numbers. Text may stand before the rows, and be repeated among them."""
    lines = read_text(path, _LARGEST_FILE).removesuffix("\x1a").split("\n")
    titles: set[str] = set()
    previous: list[str] = []
    for number, raw in enumerate(lines, 1):
        line = raw.partition("#")[0].strip()
        if not line.strip(",;|`\"' \t"):
            continue
        where = f"{path}:{number}"
        if not _ROW.match(line):
            if previous and line not in titles:
                raise DetourError(f"{where}: {line!r:.40} is no row. Remove it, or put # first.")
            titles.add(line)
            continue
        cells = cells_in(line)
        if previous and number == len(lines) and _breaks_off(cells, previous):
            _warn(f"{where}: the last line breaks off, and is left out.")
            return
        if not layout.used <= len(cells) <= layout.columns:
            raise DetourError(
                f"{where}: the row has {len(cells)} columns, not {layout.columns}. {layout.remedy}"
            )
        numbers = [_number(cell, where, layout) for cell in cells[: layout.used]]
        if numbers[0] < 0 or not numbers[0].is_integer():
            raise DetourError(f"{where}: {cells[0]!r:.40} is no size in bytes. {layout.remedy}")
        yield where, numbers
        previous = cells
    if not previous:
        raise DetourError(f"{path}: it has no rows of numbers. {layout.remedy}")


def _breaks_off(cells: list[str], previous: list[str]) -> bool:
    """Netgauge prints six decimals, so a cut inside the last number shows too."""
    if len(cells) != len(previous):
        return len(cells) < len(previous)
    whole = re.compile(r"\d+[.,]\d{6}").fullmatch
    return len(cells) == _LATENCY.columns and bool(whole(previous[-1])) and not whole(cells[-1])


def loggp_rows(file: Path) -> list[tuple[float, float, float, float]]:
    """Each size, with its gap, its half round trip and its mean overhead in microseconds."""
    rows = []
    for where, (size, count, single, train, _, _, send, receive) in _rows(file, _LOGGP):
        if count < 2 or single <= 0 or train <= 0:
            raise DetourError(
                f"{where}: a gap needs n of 2 or more, and round trips above 0. {_LOGGP.remedy}"
            )
        rows.append((size, (train - single) / (count - 1), single / 2, (send + receive) / 2))
    return rows


def latency_rows(file: Path) -> list[tuple[float, float]]:
    """Each sample's size, and its half round trip in microseconds."""
    return [(size, half_trip) for _, (size, half_trip) in _rows(file, _LATENCY)]


def read_loggp(path: str | os.PathLike[str]) -> dict[str, float]:
    """L, o, g and G in seconds, such that the smallest message takes its half round trip."""
    file = absolute_path(path)
    rows = loggp_rows(file)
    sizes, gaps = [row[0] for row in rows], [row[1] for row in rows]
    if len(set(sizes)) < 2:
        raise DetourError(f"{file}: G needs two message sizes or more. Measure a range of sizes.")
    # Netgauge's own G column keeps too few digits, and its g is spoiled by protocol changes.
    per_byte = statistics.linear_regression(sizes, gaps).slope
    smallest = min(sizes)
    gap, half_trip, overhead = (
        statistics.fmean(row[column] for row in rows if row[0] == smallest) for column in (1, 2, 3)
    )
    if smallest > 1:
        # The model adds the bytes' time to L and g, and these rows have it in them already.
        streaming = (smallest - 1) * per_byte
        gap, half_trip = max(gap - streaming, 0), half_trip - streaming
        _warn(
            f"{file}: it has no 1-byte row, so L, o and g come from that of {smallest:,.0f} bytes."
        )
    if 2 * overhead > half_trip:
        _warn(f"{file}: the overheads exceed the half round trip, so o is cut to fit and L is 0.")
        overhead = half_trip / 2
    found = {"L": half_trip - 2 * overhead, "o": overhead, "g": gap, "G": per_byte}
    for name, value in found.items():
        if value < 0:
            raise DetourError(
                f"{file}: {name} comes out below 0. Measure again on an idle network, and over a "
                "wider range of sizes."
            )
    return {name: float(f"{value / 1e6:.9g}") for name, value in found.items()}


def read_latencies(path: str | os.PathLike[str]) -> "NDArray[np.int64]":
    """The half round trips of one message size, in picoseconds and in the file's order."""
    import numpy as np

    samples = []
    first = None
    for where, (size, half_trip) in _rows(absolute_path(path), _LATENCY):
        if first is None:
            first = size
        if size != first:
            raise DetourError(
                f"{where}: this message has {size:,.0f} bytes, and the earlier ones {first:,.0f}. "
                "Keep the rows of one size."
            )
        if half_trip < 0:
            raise DetourError(f"{where}: the time is below 0. Remove the row.")
        samples.append(round(half_trip * 1e6))
    return np.array(samples, dtype=np.int64)
