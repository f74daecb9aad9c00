"""Times, sizes, bandwidths and shares: read from what people write, and written back exactly."""

import math
import numbers
import re
from collections.abc import Mapping
from decimal import Decimal

from detour import _native
from detour._base.errors import DetourError

LONGEST_SECONDS = 106 * 86_400
LARGEST_SIZE = 2**60

# The length of a unit of time by each of its names, and the symbols of those up to a second.
PICOSECONDS = {name: length for length, names in _native.TIME_UNITS for name in names}
SYMBOLS = {length: names[0] for length, names in _native.TIME_UNITS if length <= 10**12}

_SECONDS = {name: Decimal(length) / 10**12 for name, length in PICOSECONDS.items()}
_PREFIXES = {"": Decimal(1)}
for _power, _letter in enumerate("kmgtp", 1):
    _PREFIXES |= {_letter: Decimal(1000**_power), _letter + "i": Decimal(1024**_power)}
_SIZE_UNITS = {prefix + "b": factor for prefix, factor in _PREFIXES.items()} | {"": Decimal(1)}
_QUANTITY = re.compile(
    r"\s*([-+]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:[eE][-+]?\d{1,3})?)\s*(\D*?)\s*"
)


def _split(text: str, example: str) -> tuple[Decimal, str]:
    match = _QUANTITY.fullmatch(text) if len(text) < 200 else None
    if match is None:
        remedy = "a decimal point and no thousands separator" if "," in text else "it like"
        raise DetourError(f"{text[:60]!r} is no number with a unit. Write {remedy}: {example}.")
    return Decimal(match[1]), match[2]


def _amount(value: object, units: Mapping[str, Decimal], what: str, example: str) -> Decimal:
    if isinstance(value, str):
        number, unit = _split(value, example)
        if unit == "Ms" or re.fullmatch("[KMGTP]i?b", unit):
            raise DetourError(
                f"the unit of {value!r} can be read in two ways. Write it like {example}."
            )
        if unit.lower() not in units and not (number == 0 and not unit):
            cause = f"has the unknown unit {unit!r}" if unit else "has no unit"
            raise DetourError(f"{value!r} {cause}. Write {what} like {example}.")
        amount = number * units.get(unit.lower(), Decimal(0))
    elif isinstance(value, numbers.Real) and not isinstance(value, bool):
        exact = isinstance(value, numbers.Integral)
        amount = Decimal(str(value) if exact else repr(float(value)))
        if not amount.is_finite():
            raise DetourError(f"{value} is not finite. Give {what} like {example}.")
    else:
        raise DetourError(f"{value!r:.60} is not {what}. Write it like {example}.")
    if amount < 0:
        raise DetourError(f"{value!r} is negative. Give 0 or more.")
    return abs(amount)


def parse_time(value: object) -> float:
    """Seconds, from a number of them or a string with a unit."""
    seconds = _amount(value, _SECONDS, "a time", '"100ms", "2.5us" or a number of seconds')
    if seconds > LONGEST_SECONDS:
        raise DetourError(
            f"{value!r:.60} is over 106 days, the most that 64 bits of picoseconds hold. "
            "Give a shorter time; a bare number counts as seconds."
        )
    return float(seconds)


def parse_size(value: object) -> int:
    """Bytes, from a number of them or a string with a unit."""
    size = _amount(value, _SIZE_UNITS, "a size", '"64KiB" or a number of bytes')
    if size != size.to_integral_value() or size > LARGEST_SIZE:
        raise DetourError(f"{value!r:.60} is no whole number of bytes up to 2^60. Give one.")
    return int(size)


def parse_bandwidth(value: object) -> float:
    """Bytes a second. In a string, B stands for bytes and b or bit for bits."""
    example = '"12.5GB/s", "100Gb/s" or a number of bytes a second'
    if isinstance(value, str) and re.search(r"[kmgt]i?b/s\s*$", value):
        raise DetourError(f"{value!r} may mean bits or bytes. Write it like {example}.")
    per_byte = 8 if isinstance(value, str) and re.search(r"(b|[Bb]it)(/s|ps)\s*$", value) else 1
    units = {
        prefix + suffix: factor / per_byte
        for prefix, factor in _PREFIXES.items()
        for suffix in ("b/s", "bit/s", "bps")
    }
    bandwidth = float(_amount(value, units, "a bandwidth", example))
    if not 0 < bandwidth < 1e24:
        raise DetourError(f"{value!r:.60} is out of range. Give more than 0, like {example}.")
    return bandwidth


def parse_share(value: object) -> float:
    """A fraction of one, from a number or a percentage."""
    share = _amount(value, {"%": Decimal("0.01"), "": Decimal(1)}, "a share", '0.03 or "3%"')
    if share > 1:
        raise DetourError(f'{value!r:.60} is more than the whole. Write 3% as 0.03 or "3%".')
    return float(share)


def exact_picoseconds(seconds: float) -> Decimal:
    return Decimal(repr(float(seconds))).scaleb(12)


def picoseconds(seconds: float) -> int:
    return round(exact_picoseconds(seconds))


def in_ps(seconds: float) -> str:
    """A time as the C++ side reads it."""
    return f"{picoseconds(seconds)}ps"


def _digits(number: Decimal) -> str:
    text = f"{number.normalize():f}"
    return text if len(text) < 30 else f"{number.normalize():e}"


def _time_unit(seconds: float) -> str:
    return next((name for length, name in SYMBOLS.items() if abs(seconds) >= length / 1e12), "ps")


def format_time(seconds: float) -> str:
    """A string that `parse_time` turns into the very same number."""
    unit = _time_unit(seconds) if seconds else "s"
    return _digits(Decimal(repr(seconds)) / _SECONDS[unit]) + unit


def format_size(size: int) -> int | str:
    for unit in ("TiB", "GiB", "MiB", "KiB", "TB", "GB", "MB"):
        factor = int(_SIZE_UNITS[unit.lower()])
        if size > 0 and size % factor == 0 and size // factor < 1024:
            return f"{size // factor}{unit}"
    return size


def format_bandwidth(bandwidth: float) -> str:
    return _digits(Decimal(repr(bandwidth)).scaleb(-9)) + "GB/s"


def readable_time(seconds: float, digits: int = 5) -> str:
    """A rounded time for people."""
    if not math.isfinite(seconds):
        return "-" if math.isnan(seconds) else "infinite"
    unit = _time_unit(float(f"{seconds:.{max(digits, 3)}g}")) if seconds else "s"
    value = seconds / float(_SECONDS[unit])
    text = f"{value:,.0f}" if abs(value) >= 10**digits - 0.5 else f"{value:.{digits}g}"
    return f"{text} {unit.replace('us', 'µs')}"
