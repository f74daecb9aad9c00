"""The fields of a trace that say how to read its file."""

import re
from collections.abc import Set
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from detour._base.errors import DetourError, suggestion
from detour._base.fields import whole_number

TABLES = ("text", "csv", "netgauge")
_KERNEL = ("ftrace", "trace-cmd", "perf", "timehist", "osnoise")
FORMATS = (*TABLES, "fwq", "ftq", "sysjitter", *_KERNEL)

_HERTZ = {"": 1, "hz": 1, "khz": 10**3, "mhz": 10**6, "ghz": 10**9}


class Request(NamedTuple):
    """The fields of a `Trace`, which says what they mean."""

    path: Path
    run: int | None
    unit: str | None
    format: str | None
    cpu: int | None
    process: str | int | None
    exclude: tuple[str | int, ...] | None
    frequency: int | None


def format_name(value: object, known: tuple[str, ...] = FORMATS) -> str:
    name = str(value).strip().lower().replace("_", "-")
    if name not in known:
        raise DetourError(f"there is no format {value!r:.60}. {suggestion(name, known)}")
    return name


def name_or_pid(value: object) -> str | int:
    if not isinstance(value, str) or re.fullmatch(r"\s*[0-9]+\s*", value):
        return whole_number(value, 0)
    if not value.strip() or not value.isprintable():
        raise DetourError(f"{value!r:.60} names no process. Give a name or a pid.")
    return value.strip()


def names_or_pids(value: object) -> tuple[str | int, ...]:
    """One process, or a list of them. A command line can only give the empty one as text."""
    listed = sorted(value, key=str) if isinstance(value, Set) else value
    if not isinstance(listed, list | tuple):
        listed = [listed]
    if len(listed) > 1000:
        raise DetourError("there are over 1,000 processes. Give their common name instead.")
    return tuple(dict.fromkeys(name_or_pid(item) for item in listed if item != "[]"))


def hertz(value: object) -> int:
    match = re.fullmatch(
        r"([0-9]{1,20}(?:\.[0-9]{0,20})?(?:e\+?[0-9]{1,2})?) *([kmg]?hz|)",
        str(value).strip().lower(),
    )
    rate = round(Decimal(match[1]) * _HERTZ[match[2]]) if match else 0
    # A bare 2100 is more likely meant as MHz than as Hz.
    if not 10**5 <= rate <= 10**12:
        raise DetourError(
            f'{value!r:.60} is no clock rate from 100kHz to 1000GHz. Write it like "2.1GHz".'
        )
    return rate
