"""The names and values that tables and DOT files give a task's fields."""

import string

from detour._errors import DetourError
from detour._table_cells import number_and_unit
from detour._units import parse_size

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
