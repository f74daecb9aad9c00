"""Tells the comments of a text table from its rows, whose names may start like a comment."""

import re
from collections.abc import Sequence
from pathlib import Path

from detour._base.errors import DetourError
from detour._readers.tables.cells import key_and_unit
from detour._readers.tables.layout import Layout, cells_of, filled

# A spreadsheet's #N/A or #DIV/0! is a value that went wrong, not a comment.
_NO_ROW = re.compile(r"""[\s,;|"=+:-]*$|\s*"?(?:#(?!N/A|[A-Z/0]+[!?])|//|%)""")
_MAYBE_NAME = re.compile(r'\s*(?:"(?:#|//|%)|(?:#+|//+|%+)[^\s#/%,;|])')
_NUMBERED = re.compile(r"\s*#\d+\s*")
_NUMERIC = re.compile(r"[-+]?[.,]?\d")
_ID = re.compile(r"\d+([_+.]\S+)?")
_NAMING = re.compile(r".*name|(job|task)?id(raw)?|job|task|app|application")
_SAMPLE = 60


def plain_lines(lines: Sequence[str]) -> list[int]:
    """The lines that are not blank and start with no comment's mark."""
    return [i for i, line in enumerate(lines) if line[:1].isalnum() or not _NO_ROW.match(line)]


def marked_lines(lines: Sequence[str]) -> list[int]:
    """Those that start with a mark which may be part of a name."""
    return [i for i, line in enumerate(lines) if not line[:1].isalnum() and _MAYBE_NAME.match(line)]


def _numbers(cells: Sequence[str]) -> int:
    return sum(bool(_NUMERIC.match(cell)) for cell in cells[1:])


def rows_among(path: Path, lines: Sequence[str], plain: list[int], layout: Layout) -> list[int]:
    """The plain lines below the header, and the complete rows with names like #1.

    In a first column of values, a mark can only put the row out of use.
    """
    header = None if layout.header is None else lines[layout.header]
    # Files that were joined end to end repeat their header.
    rows = [i for i in plain if i >= layout.start and lines[i] != header]
    sample = [cells_of(lines[i], layout.separator) for i in rows[:_SAMPLE]]
    numeric = bool(sample) and all(_NUMERIC.match(cells[0]) for cells in sample)
    if numeric and not (layout.names and _NAMING.fullmatch(key_and_unit(layout.names[0])[0])):
        return rows
    numbered = numeric and all(_ID.fullmatch(cells[0]) for cells in sample)
    usual = min(map(_numbers, sample), default=0)
    named = []
    for i in marked_lines(lines):
        cells = cells_of(lines[i], layout.separator)
        complete = filled(cells) <= layout.width <= len(cells) and 2 * _numbers(cells) > usual
        if not complete or lines[i] == header or (header is not None and i < layout.start):
            continue
        is_quoted = lines[i].lstrip().startswith('"')
        if not is_quoted and (numbered or not _NUMBERED.fullmatch(cells[0])):
            raise DetourError(
                f"{path}:{i + 1}: {cells[0]!r:.60} may be a row's name, or start a comment. Put "
                "the name in double quotes to keep the row, or start the line with # and a space."
            )
        named.append(i)
    return sorted({*rows, *named}) if named else rows
