"""A table with a row for each task."""

import difflib
import re
import unicodedata
import warnings
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any, TypeVar

from detour import _native
from detour._base.errors import DetourError, DetourWarning, argument
from detour._base.fields import whole_number
from detour._model.tasks.flat import MOST_TASKS
from detour._model.tasks.graph_cells import FIELDS, Rows, digits_and_unit, size_in, truth
from detour._model.tasks.task import Input
from detour._readers.tables.cells import decimal_mark, key_and_unit
from detour._readers.tables.comments import plain_lines, rows_among
from detour._readers.tables.layout import SPACES, Layout, cells_of, filled
from detour._readers.tables.table import Table

_LONGEST_PREAMBLE = 1000
_SIZED_NAME = re.compile(r"(.*?)[\s_/(\[-]+(?:in )?([kmgt]i?b|b|\w*bytes)\s*[)\]]?", re.IGNORECASE)
_SPELT = {"bytes": "B", "kilobytes": "kB", "megabytes": "MB", "gigabytes": "GB"}
_Value = TypeVar("_Value")


class _TaskTable(Table):
    def _is_total(self, cells: list[str]) -> bool:
        # A last row named "sum" is a task if it has inputs, and else a spreadsheet's total.
        inputs = [c for k, c in zip(self.keys, cells, strict=False) if FIELDS.get(k) == "after"]
        return not all(inputs) and super()._is_total(cells)


def _header(name: str) -> tuple[str, str | None]:
    """A column's key, and its unit of size."""
    sized = _SIZED_NAME.fullmatch(unicodedata.normalize("NFKC", name[:200]))
    key, unit = (key_and_unit(sized[1])[0], sized[2]) if sized else (key_and_unit(name)[0], None)
    return key, _SPELT.get((unit or key).lower(), unit)


def _table(path: Path, text: str) -> Table:
    """The header sets the separator, since lists of inputs would mislead a look at the rows."""
    lines = text.split("\n")
    for header, line in enumerate(lines[:_LONGEST_PREAMBLE]):
        for separator in _native.SEPARATORS:
            spaced = re.sub(r"\s+(?=[(\[])", "", line) if separator == SPACES else line
            names = cells_of(spaced[:10_000].lstrip("#"), separator)
            keys = {_header(name)[0] for name in names}
            found = {FIELDS.get(key) for key in keys}
            if "compute" not in found or not ("name" in found or keys & {"id", "taskid"}):
                continue
            if separator == SPACES and len(keys - {*FIELDS, "id", "taskid"}) > len(keys) // 3:
                continue  # A title that happens to speak of tasks and time.
            names = names[: filled(names)]
            layout = Layout(separator, len(names), names, header, header + 1, None, 1)
            rows = rows_among(path, lines, plain_lines(lines), layout)
            if not 0 < len(rows) <= MOST_TASKS:
                raise DetourError(f"{path}: it has {len(rows):,} rows. Give 1 to {MOST_TASKS:,}.")
            return _TaskTable(path, layout, [lines[i] for i in rows], rows)
    raise DetourError(
        f"{path}: it has no header with a name and a time. Start it with a line like: "
        "name,time (ms),after"
    )


def _columns(table: Table) -> dict[str, int]:
    keys = [_header(name)[0] for name in table.names]
    columns: dict[str, int] = {}
    for column, key in enumerate(keys):
        if (field := FIELDS.get(key)) and columns.setdefault(field, column) != column:
            raise DetourError(
                f"{table.path}: the columns {table.names[columns[field]]!r:.60} and "
                f"{table.names[column]!r:.60} seem to hold the same thing. Rename or remove one."
            )
    if "name" not in columns:
        columns["name"] = next(i for i, key in enumerate(keys) if key in ("id", "taskid"))
    if "after" not in columns:
        raise DetourError(
            f"{table.path}: it has no column for the inputs among {table.names!r:.200}. Name one "
            "'after', and leave it empty for tasks without any."
        )
    unused = [field for field in dict.fromkeys(FIELDS.values()) if field not in columns]
    for name, key in zip(table.names, keys, strict=True):
        if key not in FIELDS and (close := difflib.get_close_matches(key, unused, 1, 0.7)):
            said = f"{table.path}: the column {name!r:.60} is left out. Did you mean {close[0]!r}?"
            warnings.warn(said, DetourWarning, stacklevel=4)
    return columns


def _each(table: Table, column: int, read: Callable[[str], _Value]) -> list[_Value]:
    cells = enumerate(table.text(column))
    return [argument(table.place(row, column), read, cell) for row, cell in cells]


def _place_number(cell: str) -> int | None:
    return whole_number(re.sub(r"[.,]0{1,2}$", "", cell), 0, 2**30 - 1) if cell else None


def _listed(cell: str, names: Container[str]) -> list[str]:
    """Names may hold spaces and commas themselves, so the longest reading that fits is taken."""
    if cell in names:
        return [cell]
    for separator in ";|,":
        if separator in cell:
            return [name for part in cell.split(separator) for name in _listed(part.strip(), names)]
    words = [] if cell == "-" else cell.split()
    return words if len(words) < 2 or any(word in names for word in words) else [cell]


def rows_of_table(path: Path, text: str, unit: str | None) -> Rows:
    table = _table(path, text)
    columns = _columns(table)
    names = table.text(columns["name"])
    sizes = [0] * len(names)
    if "size" in columns:
        named = _header(table.names[columns["size"]])[1]
        mark = decimal_mark(digits_and_unit(cell)[0] for cell in table.text(columns["size"]))
        sizes = _each(table, columns["size"], lambda cell: size_in(cell, named, mark))
    size_of = dict(zip(names, sizes, strict=True))
    after = _each(table, columns["after"], lambda cell: _listed(cell, size_of))
    needed = {name for listed in after for name in listed}
    inputs = {name: Input(name, size_of.get(name, 0)) for name in needed}
    values: dict[str, list[Any]] = {
        "name": names,
        "compute": table.seconds(columns["compute"], unit).tolist(),
        "after": [[inputs[name] for name in listed] for listed in after],
    }
    for field, read in (("node", _place_number), ("core", _place_number), ("accelerated", truth)):
        if field in columns:
            values[field] = _each(table, columns[field], read)
    rows = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    return rows, table.place
