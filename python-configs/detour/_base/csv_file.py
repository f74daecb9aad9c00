"""Writes CSV in which users' text stays text."""

import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from detour._base.files import replacing

Cell = float | int | str | bool | None
Row = dict[str, Cell]


def _inert(value: Cell) -> Cell:
    """Spreadsheets run text that starts like a formula, even in quotes, unless a ' comes first."""
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, str) and (
        value.startswith(("\t", "\r", "\n")) or value.lstrip().startswith(tuple("=+-@＝＋－＠"))
    ):
        return "'" + value
    return value


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        # All text is quoted, since some readers also split at semicolons.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerow(map(_inert, columns))
        writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)
