"""Turns a parameter's value into text that SST reads as it was meant.

Where SST expects a number, it stops at the first letter and takes a leading zero for octal.
"""

import re
from collections.abc import Callable
from decimal import Decimal

from detour._base.errors import DetourError, suggestion
from detour._base.units import exact_picoseconds, in_ps, parse_bandwidth, parse_size, parse_time

Convert = Callable[[str], str]

_NUMBER = re.compile(r"[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][-+]?\d{1,2})?")
_LARGEST = 2**31 - 1


def _whole(number: Decimal, text: str, unit: str = "", least: int = 0) -> str:
    if number != number.to_integral_value() or not least <= number <= _LARGEST:
        raise DetourError(
            f"SST would misread {text!r:.60}. Give a whole number{unit} from {least} to "
            f"{_LARGEST:,}."
        )
    return str(int(number))


def real(text: str) -> str:
    if not _NUMBER.fullmatch(text):
        raise DetourError(f"SST would misread {text!r:.60}. Give a number without a unit.")
    return text


def count(text: str) -> str:
    return _whole(Decimal(real(text)), text)


def mask(text: str) -> str:
    """Bits, or a number for which -1 has a meaning."""
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,8}", text):
        return text
    return _whole(Decimal(real(text)), text, least=-1)


def _ticks(picoseconds: int, unit: str) -> Convert:
    def convert(text: str) -> str:
        if _NUMBER.fullmatch(text):
            return _whole(Decimal(text), text, unit)
        return _whole(exact_picoseconds(parse_time(text)) / picoseconds, text, unit)

    return convert


nanoseconds = _ticks(1000, " of nanoseconds")
picoseconds = _ticks(1, " of picoseconds")


def byte_count(text: str) -> str:
    return _whole(Decimal(parse_size(text)), text, " of bytes")


def _rate(bytes_a_second: float) -> Convert:
    return lambda text: (
        text if _NUMBER.fullmatch(text) else repr(parse_bandwidth(text) / bytes_a_second)
    )


gigabytes_a_second = _rate(1e9)
gigabits_a_second = _rate(1e9 / 8)


def time(text: str) -> str:
    return in_ps(parse_time(text))


def fine_time(text: str) -> str:
    """Where Firefly keeps parts of a picosecond, as in a time for each byte."""
    return f"{exact_picoseconds(parse_time(text)).normalize():f}ps"


def time_in_nanoseconds(text: str) -> str:
    """With its unit, where SST drops what is below a nanosecond."""
    return nanoseconds(time(text)) + "ns"


def size(text: str) -> str:
    """With its unit. As in SST, a lone b stands for bits."""
    if re.search(r"[kKMGT]i?b$", text):
        raise DetourError(f"{text!r:.60} is bits to SST. Give bytes, with a capital B.")
    bits = re.fullmatch(r"(\d{1,12})\s*b", text)
    return f"{bits[1]}b" if bits else f"{parse_size(text)}B"


def bandwidth(text: str) -> str:
    return f"{parse_bandwidth(text):.0f}B/s"


def one_of(*names: str) -> Convert:
    def convert(text: str) -> str:
        for name in names:
            if text.lower() == name.lower():
                return name
        raise DetourError(f"there is no {text!r:.60}. {suggestion(text, names)}")

    return convert


def _switch(off: str, on: str) -> Convert:
    def convert(text: str) -> str:
        chosen = one_of("yes", "true", "on", "1", "no", "false", "off", "0")(text)
        return on if chosen in ("yes", "true", "on", "1") else off

    return convert


flag = _switch("0", "1")
yes_or_no = _switch("no", "yes")


def numbers(text: str) -> str:
    words = re.split(r"[,\s]+", text.strip("[]() "))
    return f"[{','.join(map(mask, words))}]"


def size_range(text: str) -> str:
    """Such as "16-:140ns" or "0-50000:250ps-80ps": a range of sizes, and one time or two."""
    found = re.fullmatch(r"([^-:]+)(?:(-)([^-:]*))?:([^-:]+)(?:-([^-:]+))?", text.replace(" ", ""))
    if found is None:
        raise DetourError(f'{text!r:.60} is no range with a time. Write it like "0-4096:130ns".')
    first, dash, last, *times = found.groups()
    # Firefly ends a lone size's range at 0, so that only the size 0 would ever be in it.
    end = byte_count(last) if last else ("" if dash else byte_count(first))
    exact = (fine_time(one) for one in times if one)
    return f"{byte_count(first)}-{end}:{'-'.join(exact)}"
