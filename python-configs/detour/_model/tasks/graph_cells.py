"""The names and values that tables and DOT files give a task's fields."""

import re
import string
from collections.abc import Callable
from pathlib import Path
from typing import Any

from detour._base.errors import DetourError
from detour._base.fields import positive_number
from detour._base.units import parse_size
from detour._readers.tables.cells import number_and_unit

# What a reader gives: the fields of each task, and what names the line of the nth.
Rows = tuple[list[dict[str, Any]], Callable[[int], str]]

_SYNONYMS = {
    "name": "name task taskname",
    "compute": "time compute computetime duration runtime",
    "after": "after inputs needs dependson depends dependencies deps predecessors parents",
    "node": "node",
    "core": "core",
    "size": "size bytes output outputsize",
    "accelerated": "accelerated accelerator gpu",
}
FIELDS = {key: field for field, keys in _SYNONYMS.items() for key in keys.split()}
_SPEED = re.compile(r"(\d+\.?\d*(?:e[-+]?\d{1,2})?) ?([kmgtp]?)f(?:lops?(?:/s)?)?", re.IGNORECASE)
_TRUTHS = dict.fromkeys(("yes", "y", "true", "1", "x"), True)
_TRUTHS |= dict.fromkeys(("no", "n", "false", "0", ""), False)


def truth(cell: str) -> bool:
    if cell.lower() not in _TRUTHS:
        raise DetourError(f"{cell!r:.60} is neither yes nor no. Give one of them.")
    return _TRUTHS[cell.lower()]


def digits_and_unit(cell: str) -> tuple[str, str]:
    digits = cell.rstrip(string.ascii_letters)
    return digits.strip(), cell[len(digits) :]


def size_in(cell: str, unit: str | None = None, mark: str | None = None) -> int:
    """A cell's own unit goes before its column's. `mark` is the decimal mark, if it is known."""
    digits, own = digits_and_unit(cell)
    count = number_and_unit(digits or cell, mark)[0] if cell else 0
    if count and not (own or unit):
        raise DetourError(f"the size {cell!r:.60} has no unit. Give one, as in '64 kB' or '8 B'.")
    return parse_size(f"{count!r}{own or unit}") if count else 0


def flops_a_second(speed: object) -> float:
    """From a number, or from a string like "10Gflop/s", "2 TFLOPS" or SimGrid's "1Gf"."""
    if isinstance(speed, str):
        if not (found := _SPEED.fullmatch(speed.strip())):
            raise DetourError(f'{speed!r:.60} is no speed. Write it like "10Gflop/s".')
        speed = float(found[1]) * 1000 ** " kmgtp".index(found[2].lower() or " ")
    return positive_number(speed)


def required_speed(path: Path, speed: float | None) -> float:
    if speed is None:
        raise DetourError(
            f"{path}: its tasks have flops in place of times. Give the `speed` of a core, such as "
            '"10Gflop/s".'
        )
    return speed


def refuse_speed(path: Path, speed: float | None) -> None:
    if speed is not None:
        raise DetourError(f"{path}: its tasks have times, not flops. Leave out `speed`.")
