"""What one cell of a text table may hold: a number, a time with its unit, or a column's name."""

import re
import unicodedata
from collections.abc import Iterable

from detour._base.errors import DetourError

_SHORT = {"s": 1.0, "ms": 1e3, "us": 1e6, "μs": 1e6, "ns": 1e9, "ps": 1e12}
_LONG = {"": 1.0, "milli": 1e3, "micro": 1e6, "nano": 1e9, "pico": 1e12}
# Dividing by an exact power of ten rounds once, where multiplying by 1e-3 would round twice.
PER_SECOND = {name + end: n for name, n in _SHORT.items() for end in ("", "ec", "ecs")}
PER_SECOND |= {name + end: n for name, n in _LONG.items() for end in ("second", "seconds")}
PER_SECOND |= dict.fromkeys(("min", "minutes"), 1 / 60) | dict.fromkeys(("h", "hours"), 1 / 3600)

_UNIT = "|".join(PER_SECOND)
_NAMED = re.compile(rf"(.*?)(?:[(\[]\s*(?:in )?({_UNIT})\s*[)\]]|(?:^| in |[\s_/.,-])({_UNIT}))")
_DIGITS = r"\d+\.?|\d*[.,]\d+|\d{1,3}(?:[.,'’\xa0\u202f]\d{3})+(?:[.,]\d+)?"
_NUMBER = re.compile(rf"([-+−]?(?:{_DIGITS})(?:e[-+]?\d+)?)\s*({_UNIT}|%)?", re.IGNORECASE)
_MISSING = re.compile(r"[-+]?(nan|inf(inity)?)|#?n/?a|null|none|#[\w/]+[!?]", re.IGNORECASE)
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{other}\d{{3}})+(\{mark}\d*)?")
    for mark, other in (".,", ",.")
}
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
    for cell in cells:
        if len(cell) < 100 and (match := _NUMBER.fullmatch(cell)):
            digits = match[1].translate(_PLAIN)
            for mark, other in (".,", ",."):
                if digits.count(other) > 1 and _GROUPED[mark].fullmatch(digits):
                    return mark
                last = digits.rfind(mark) > digits.rfind(other)
                if last and not _GROUPED[other].fullmatch(digits):
                    return mark
    return None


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
    if _GROUPED[mark].fullmatch(digits):
        digits = digits.replace(other, "")
    try:
        if other in digits:
            raise ValueError(digits)
        return float(digits.replace(",", ".")), match[2] and _folded(match[2])
    except ValueError:
        raise DetourError(
            f"{cell!r} is no number in a table whose decimal mark is {mark!r}. Correct it."
        ) from None
