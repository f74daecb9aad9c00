"""What one cell of a text table may hold: a number, a time with its unit, or a column's name."""

import re
import unicodedata
from collections.abc import Iterable

from detour import _native
from detour._base.errors import DetourError
from detour._base.units import PICOSECONDS

# Dividing by an exact power of ten rounds once, where multiplying by 1e-3 would round twice.
# A "d" in a table is more likely a label than a day.
PER_SECOND = {name: 10**12 / length for name, length in PICOSECONDS.items() if name != "d"}

_UNIT = "|".join(PER_SECOND)
_NAMED = re.compile(rf"(.*?)(?:[(\[]\s*(?:in )?({_UNIT})\s*[)\]]|(?:^| in |[\s_/.,-])({_UNIT}))")
_DIGITS = r"\d+\.?|\d*[.,]\d+|\d{1,3}(?:[.,'’\xa0\u202f]\d{3})+(?:[.,]\d+)?"
_NUMBER = re.compile(rf"([-+−]?(?:{_DIGITS})(?:e[-+]?\d+)?)\s*({_UNIT}|%)?", re.IGNORECASE)
_MISSING = re.compile(r"[-+]?(nan|inf(inity)?)|#?n/?a|null|none|#[\w/]+[!?]", re.IGNORECASE)
_PLAIN = str.maketrans("−", "-", "'’\xa0\u202f")
SPACED_UNIT = re.compile(rf"(?<=\d) (?=(?:{_UNIT})(?!\S))", re.IGNORECASE)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


def per_second(unit: object) -> float:
    """How many of a unit of time make a second."""
    if not isinstance(unit, str) or _folded(unit) not in PER_SECOND:
        raise DetourError(f"{unit!r:.60} is no unit of time. Give s, ms, us, ns or ps.")
    return PER_SECOND[_folded(unit)]


def key_and_unit(name: str) -> tuple[str, str | None]:
    """A column's name in lower-case letters and digits, and the unit of time that it ends in."""
    text, unit = _folded(re.sub(r"(?<=[a-z]{2})(?=[MUN]s$)", "_", name[:200])), None
    # In "time_min" and "time_h" the ending is more likely a minimum or a label.
    if (match := _NAMED.fullmatch(text)) and match[3] not in ("min", "h"):
        text, unit = match[1], match[2] or match[3]
    return re.sub(r"[\W_]", "", text), unit


def is_number(cell: str) -> bool:
    """Whether it is a number, or what programs write in place of one."""
    return len(cell) < 100 and bool(_NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first number that can be read in only one way."""
    matches = (_NUMBER.fullmatch(cell) for cell in cells if len(cell) < 100)
    marks = (_native.decimal_mark(match[1].translate(_PLAIN)) for match in matches if match)
    return next(filter(None, marks), None)


def number_and_unit(cell: str, mark: str | None) -> tuple[float, str | None]:
    """Reads a cell of a table whose decimal mark is `mark`, or is not known."""
    if not cell:
        raise DetourError("it is empty. Fill it in, or remove the row.")
    if len(cell) >= 100 or not (match := _NUMBER.fullmatch(cell)):
        raise DetourError(f"{cell!r:.60} is no finite number. Correct it, or remove the row.")
    digits = match[1].translate(_PLAIN)
    if mark is None and "," in digits:
        raise DetourError(
            f"the comma in {cell!r} may mark decimals or thousands. Save the table with decimal "
            "points and no thousands separators."
        )
    mark = mark or "."
    other = "," if mark == "." else "."
    if _native.is_grouped(digits, other):
        digits = digits.replace(other, "")
    try:
        if other in digits:
            raise ValueError(digits)
        return float(digits.replace(",", ".")), match[2] and _folded(match[2])
    except ValueError:
        raise DetourError(
            f"{cell!r} is no number in a table whose decimal mark is {mark!r}. Correct it."
        ) from None
