"""Reads a text table as people save it. Every error names the file and the line."""

import math
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from detour import _native
from detour._base.errors import DetourError, suggestion
from detour._base.files import read_text
from detour._readers.tables.cells import (
    SPACED_UNIT,
    decimal_mark,
    key_and_unit,
    number_and_unit,
    per_second,
)
from detour._readers.tables.comments import marked_lines, plain_lines, rows_among
from detour._readers.tables.layout import (
    SPACES,
    Layout,
    cells_of,
    filled,
    find_layout,
    without_ruler,
)

LARGEST_TABLE = 2**28

Floats = NDArray[np.float64]
_QUOTED_LINE = re.compile(r'"[^"]*"')
_SUMMARY = re.compile(r"\W*((grand )?totals?|sum|mean|average|median)\b", re.IGNORECASE)


class Table:
    """Rows under a header. Columns count from 0, and are converted when they are asked for.

    Attributes:
        names: As written; "1", "2" and so on where `has_header` is false.
        keys: The names in lower-case letters and digits alone, without their units of time.
        units: Those units, or None.
    """

    def __init__(self, path: Path, layout: Layout, rows: list[str], lines: list[int]) -> None:
        self.path = path
        self.has_header = layout.names is not None
        self.names = layout.names or [str(i + 1) for i in range(layout.width)]
        self.keys = [key_and_unit(name)[0] for name in self.names]
        self.units = [key_and_unit(name)[1] for name in self.names]
        self._layout = layout
        self._lines = lines
        self._rows = rows
        body = "\n".join(rows)
        self._cells = _native.Cells(body, layout.separator, layout.width)
        for row in self._cells.irregular:
            self._require_complete(row)
        if layout.separator == SPACES and self._cells.irregular:
            # The cells that were too many are units, as in "5 ms".
            self._cells = _native.Cells(SPACED_UNIT.sub("", body), SPACES, layout.width)
        last = cells_of(rows[-1], layout.separator)
        if self._is_total(last):
            raise DetourError(
                f"{self.place(-1)}: the row {last[0]!r} sums up the others. Remove it."
            )

    def __len__(self) -> int:
        return len(self._lines)

    def only(self, rows: list[int]) -> "Table":
        """The table of these rows."""
        lines = [self._lines[row] for row in rows]
        return Table(self.path, self._layout, [self._rows[row] for row in rows], lines)

    def place(self, row: int, column: int | None = None) -> str:
        """The start of an error message about a row or a cell."""
        line = f"{self.path}:{self._lines[row] + 1}"
        return line if column is None else f"{line}: column {self.names[column]!r:.60}"

    def _require_complete(self, row: int) -> None:
        line, separator, width = self._rows[row], self._layout.separator, self._layout.width
        between = r"\s" if separator == SPACES else re.escape(separator)
        if line.count('"') % 2 and re.search(rf'(^|{between})\s*"[^"]*$', line):
            raise DetourError(f"{self.place(row)}: a quote is not closed. Close it on its line.")
        cells = min(cells_of(line, separator), _native.cells_of(line, separator), key=len)
        if len(cells) < width or filled(cells) > width:
            raise DetourError(
                f"{self.place(row)}: {line.strip()!r:.60} has {len(cells)} cells where the "
                f"table has {width}. Correct the row, or start it with # if it is a note."
            )

    def _is_total(self, cells: list[str]) -> bool:
        return bool(_SUMMARY.fullmatch(cells[0].rstrip(":")))

    def find(self, *keys: str) -> int | None:
        """The one column that has any of these keys, or None."""
        found = [i for i, key in enumerate(self.keys) if key in keys]
        if len(found) > 1:
            first, second = (self.names[i] for i in found[:2])
            raise DetourError(
                f"{self.path}: the columns {first!r:.60} and {second!r:.60} seem to hold the same "
                "thing. Rename or remove one."
            )
        return found[0] if found else None

    def column(self, name: str) -> int:
        """The column that a user named, with or without its unit and in any letter case."""
        if self.names.count(name) == 1:
            return self.names.index(name)
        if (found := self.find(key_and_unit(name)[0])) is None:
            remedy = suggestion(name, self.names[:20])
            raise DetourError(f"{self.path}: it has no column {name!r:.60}. {remedy}")
        return found

    def text(self, column: int) -> list[str]:
        """The cells as they were written, so that a name like 007 keeps its zeros."""
        return [cell.strip() for cell in self._cells.text(column)]

    def _read(self, column: int, unit: str | None, *, is_time: bool) -> Floats:
        factor = (per_second(unit) if unit else math.nan) if is_time else None
        values = self._cells.numbers(column, self._layout.mark or ".", factor)
        if np.isfinite(values).all():
            return values
        cells = self.text(column)
        mark = self._layout.mark or decimal_mark(cells)
        for row, cell in enumerate(cells):
            try:
                count, own = number_and_unit(cell, mark)
                if own and not is_time:
                    raise DetourError(f"{cell!r} has a unit. Give a plain number.")
                if is_time and not (own or unit):
                    raise DetourError(
                        "it has no unit. Name one in the header, as in 'time (ms)', or give `unit`."
                    )
                values[row] = value = count / per_second(own or unit) if is_time else count
                if not math.isfinite(value):
                    raise DetourError(f"{value} is not finite. Correct it, or remove the row.")
            except DetourError as error:
                raise DetourError(f"{self.place(row, column)}: {error}") from None
        return values

    def numbers(self, column: int) -> Floats:
        """A column of finite numbers."""
        return self._read(column, None, is_time=False)

    def seconds(self, column: int, unit: str | None = None) -> Floats:
        """A column of times, none negative. `unit` serves where the table names none."""
        named = self.units[column]
        if named and unit and per_second(named) != per_second(unit):
            raise DetourError(
                f"{self.path}: column {self.names[column]!r:.60} is in {named}, not in {unit}. "
                "Leave out `unit`, or correct the header."
            )
        times = self._read(column, named or unit, is_time=True)
        if (times < 0).any():
            place = self.place(int(np.argmax(times < 0)), column)
            raise DetourError(f"{place}: the time is negative. Correct it, or remove the row.")
        return times


def read_table(path: Path, limit: int = LARGEST_TABLE) -> Table:
    """Reads a table with at least one column of numbers, from up to `limit` bytes of text."""
    lines = without_ruler(read_text(path, limit).split("\n"))
    content = plain_lines(lines)
    if content and all(_QUOTED_LINE.fullmatch(lines[i]) for i in content):
        # A spreadsheet that did not know the separator saves each line as one cell.
        lines = [line[1:-1] if line.startswith('"') else line for line in lines]
    try:
        layout = find_layout(path, lines, content)
    except DetourError:
        # The name of every row may start like a comment.
        layout = find_layout(path, lines, sorted({*content, *marked_lines(lines)}))
    content = rows_among(path, lines, content, layout)
    if not content:
        raise DetourError(f"{path}: it holds a header and no rows. Give a table with values.")
    return Table(path, layout, [lines[i] for i in content], content)
