"""Times like 1-02:00:00 and dates, as tables of jobs hold them."""

import contextlib
import functools
import re
from collections.abc import Callable
from datetime import UTC, datetime

from detour._base.errors import DetourError
from detour._base.units import parse_time
from detour._readers.tables.table import Table

_CLOCK = re.compile(
    r"(?:(?:(\d{1,6})(?:-| days?,? ))?(\d{1,6}):)?([0-5]?\d):([0-5]\d)([.,]\d{1,9})?"
)
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?!\d)|\d{1,2}[ -][A-Za-z]{3}[ -]\d")
# Seconds since 1970 have had ten digits since 2001, and no release can be so late.
_SINCE_1970 = re.compile(r"[1-9]\d{9}(\.\d+)?")
_DAYS: tuple[str, ...] = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d/%m/%y",
    "%m/%d/%y",
)
_DAYS += ("%d %b %Y", "%d-%b-%Y")
_HOURS = (" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_ISO = "Write dates like 2024-03-01T09:30:00."


def clock_seconds(cell: str) -> float:
    """Reads [[days-]hours:]minutes:seconds."""
    if not (found := _CLOCK.fullmatch(cell)):
        raise DetourError(f"{cell!r:.60} is no time. Write it like 02:00:00, 1-02:00:00 or 26h.")
    days, hours, minutes, seconds, fraction = found.groups()
    # Where sacct leaves out the hours, it gives milliseconds.
    if hours is None and fraction is None:
        raise DetourError(f"{cell!r} may start with hours or minutes. Write it like 00:09:30.")
    whole = ((int(days or 0) * 24 + int(hours or 0)) * 60 + int(minutes)) * 60 + int(seconds)
    return parse_time(whole + float((fraction or "0").replace(",", ".")))


def _spelt(day: str, cell: str) -> datetime:
    for hour in _HOURS:
        with contextlib.suppress(ValueError):
            return datetime.strptime(cell, day + hour)
    raise ValueError(cell)


def _leading(cells: list[str], read: Callable[[str], datetime]) -> list[datetime | None]:
    """The dates up to the first cell that is none."""
    dates: list[datetime | None] = []
    with contextlib.suppress(ValueError):
        dates.extend(read(cell) if cell else None for cell in cells)
    return dates


def dates_in(table: Table, column: int, *, may_be_seconds: bool) -> list[datetime | None] | None:
    """A column's dates, with None for an empty cell, or None if it holds no dates."""
    cells = table.text(column)
    given = list(filter(None, cells))
    if may_be_seconds and given and all(map(_SINCE_1970.fullmatch, given)):
        return _leading(cells, lambda cell: datetime.fromtimestamp(float(cell), UTC))
    if not any(map(_DATE.match, given)):
        return None
    readings = [_leading(cells, datetime.fromisoformat)]
    if len(readings[0]) < len(cells):
        readings += [_leading(cells, functools.partial(_spelt, day)) for day in _DAYS]
    dates = max(readings, key=len)
    if (row := len(dates)) < len(cells):
        raise DetourError(
            f"{table.place(row, column)}: {cells[row]!r:.60} is no date, or is not spelt like "
            f"those before it. {_ISO}"
        )
    zoned = next(filter(None, dates)).tzinfo is not None
    whole = [reading for reading in readings if len(reading) == len(cells)]
    for row, date in enumerate(dates):
        if any(reading[row] != date for reading in whole):
            raise DetourError(
                f"{table.place(row, column)}: {cells[row]!r:.60} may start with the day or the "
                f"month. {_ISO}"
            )
        if date and (date.tzinfo is not None) != zoned:
            raise DetourError(
                f"{table.place(row, column)}: only some of the dates have a time zone. Give it "
                "for all, or for none."
            )
    return dates
