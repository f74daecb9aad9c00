"""Finds the separator, the header and the first row among the lines of a text table."""

import collections
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from detour import _native
from detour._base.errors import DetourError
from detour._readers.tables.cells import (
    PER_SECOND,
    SPACED_UNIT,
    decimal_mark,
    is_number,
    key_and_unit,
)

SPACES = " "
# No text file holds this character, so that it leaves each line whole.
ONE_COLUMN = "\0"
_RULER = re.compile(r" *-+( +-+)+ *")
_SAMPLE = 60
_LONGEST_PREAMBLE = 1000


@dataclasses.dataclass(frozen=True)
class Layout:
    """`header` and `start` are indices into the lines; `fit` is the share of cells with numbers."""

    separator: str
    width: int
    names: list[str] | None
    header: int | None
    start: int
    mark: str | None
    fit: float


def cells_of(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        line = SPACED_UNIT.sub("", line.replace("\t", " ").strip())
        # Otherwise columns that no-break spaces part would pass for one number's thousands.
        line = line if '"' in line else " ".join(line.split())
    return [cell.strip() for cell in _native.cells_of(line, separator)]


def filled(cells: Sequence[str]) -> int:
    """The number of cells, less the empty ones at the end."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def without_ruler(lines: list[str]) -> list[str]:
    """Puts tabs between columns that a line of dashes marks out, if some cells are blank."""
    ruler = next((i for i, line in enumerate(lines[:_SAMPLE]) if _RULER.fullmatch(line)), 0)
    if not ruler:
        return lines
    spans = [dashes.span() for dashes in re.finditer("-+", lines[ruler])]
    parted, any_blank = [], False
    for line in lines[ruler - 1 :]:
        cells = [line[start:end].strip() for start, end in spans]
        if line.startswith("# ") or not line.strip():
            parted.append(line)
        elif " ".join(cells).split() == line.split():
            parted.append("\t".join(cells))
            any_blank |= "" in cells
        else:
            return lines
    return lines[: ruler - 1] + parted if any_blank else lines


def _names_in(line: str, separator: str, least: int, most: int) -> list[str] | None:
    line = line.lstrip(" ").lstrip("#%/") if line.lstrip()[:1] in "#%/" else line
    readings = [cells_of(line, separator)]
    if separator == SPACES:
        readings.insert(0, re.split(r"\s+(?![\s(\[])", line.replace('"', "").strip()))
        readings.append(re.split(r"\s{2,}|\t", line.strip()))
    for cells in readings:
        if least <= len(cells) and 0 < filled(cells) <= most:
            return cells[: max(least, filled(cells))]
    return None


def _counts_up(cells: Sequence[str]) -> bool:
    """Whether it is the header that pandas gives to columns without names."""
    numbered = cells[1:] if not is_number(cells[0]) else cells
    return len(numbered) > 1 and list(numbered) == [str(i) for i in range(len(numbered))]


def _layout(lines: Sequence[str], content: Sequence[int], separator: str) -> Layout | None:
    spread = content[:: max(len(content) // _SAMPLE, 1)]
    sample = [cells_of(lines[i], separator) for i in (*spread, content[-1])]
    sample = [cells for cells in sample if any(map(is_number, cells))]
    if not sample:
        return None
    most = collections.Counter(map(len, sample)).most_common(1)[0][0]
    if most == 1 and separator != ONE_COLUMN:
        return None
    sample = [cells for cells in sample if len(cells) == most]
    width = max(map(filled, sample))
    numeric = [k for k in range(width) if 2 * sum(is_number(c[k]) for c in sample) > len(sample)]

    def numbers_in(cells: Sequence[str]) -> int:
        return sum(k < len(cells) and is_number(cells[k]) for k in numeric)

    head = {i: cells_of(lines[i], separator) for i in content[:2]}
    for start in content[:_LONGEST_PREAMBLE]:
        cells = head[start] = cells_of(lines[start], separator)
        if numeric and len(cells) >= width and numbers_in(cells) == len(numeric):
            break
    else:
        return None
    header, names = None, None
    if _counts_up(cells) and not all(cell.isdigit() for cell in sample[-1]):
        header, names = start, cells
    for i in range(start - 1, max(start - _LONGEST_PREAMBLE, -1), -1) if names is None else ():
        found = _names_in(lines[i], separator, width, most) if lines[i].strip(" \t-=|+:") else None
        if found is None or (numbers_in(found) and not _counts_up(found)):
            continue
        units = [key_and_unit(name) for name in names or found]
        if names is not None and all(not key for key, _ in units) and len(found) == len(names):
            # The line below holds nothing but units.
            names = [f"{a} ({u})" if u else a for a, (_, u) in zip(found, units, strict=True)]
            break
        if names is None or (i in head and not any(unit for _, unit in units)):
            header, names = i, found
        if i in head and any(key_and_unit(name)[0] for name in found):
            break
    if header is not None:
        start = header + 1
    else:
        # A damaged first row is no title.
        start = next(i for i, c in head.items() if len(c) >= width and numbers_in(c))
    mark = decimal_mark(cells[k] for cells in sample for k in numeric)
    fit = len(numeric) / width
    return Layout(separator, len(names) if names else width, names, header, start, mark, fit)


def find_layout(path: Path, lines: Sequence[str], content: Sequence[int]) -> Layout:
    """`content` indexes the lines that are neither blank nor comments."""
    found = []
    for separator in (*_native.SEPARATORS, ONE_COLUMN) if content else ():
        if layout := _layout(lines, content, separator):
            found.append(layout)
    if not found:
        raise DetourError(f"{path}: it holds no rows of numbers. Give a table, such as a CSV file.")

    commas = next((layout for layout in found if layout.separator == ","), None)
    if commas and commas.names and commas.header is not None and found[-1].separator == ONE_COLUMN:
        # A header with commas settles what they mean below, unless it reads "time, ms".
        name, _, unit = lines[commas.header].partition(", ")
        is_unit = "," not in name and unit.strip() in PER_SECOND
        found.remove(commas if is_unit and ", " not in lines[content[-1]] else found[-1])

    def rows_of(layout: Layout) -> int:
        sample = (cells_of(lines[i], layout.separator) for i in content[-_SAMPLE:])
        return sum(len(cells) >= layout.width and any(map(is_number, cells)) for cells in sample)

    def merit(layout: Layout) -> tuple[bool, bool, float, bool, int]:
        usual = 2 * rows_of(layout) > max(map(rows_of, found))
        wide = layout.width if layout.names and layout.separator != ONE_COLUMN else 0
        return usual, layout.separator in "\t;|", layout.fit, layout.names is not None, wide

    best = max(found, key=merit)
    whole = found[-1].separator == ONE_COLUMN and merit(found[-1]) == merit(best)
    if best.separator == "," and best.names is None and best.width > 1 and whole:
        raise DetourError(
            f"{path}:{best.start + 1}: the comma in {lines[best.start].strip()!r:.60} may separate "
            "columns or mark decimals. Add a header line that names the columns."
        )
    return best
