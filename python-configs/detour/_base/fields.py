"""The types of descriptions' fields. Each reads what people write and holds a plain number."""

import numbers
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar

from pydantic import PlainSerializer, PlainValidator

from detour._base import units
from detour._base.errors import DetourError


def read_with(parse: Callable[[Any], Any]) -> PlainValidator:
    return PlainValidator(parse)


def whole_number(value: object, least: int, most: int = 2**62) -> int:
    if isinstance(value, str) and re.fullmatch(r"\s*[-+]?\d{1,20}\s*", value):
        value = int(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise DetourError(f"{value!r:.60} is no whole number. Give one, such as {max(least, 4)}.")
    if int(value) < least:
        raise DetourError(f"{value} is too small. Give {least} or more.")
    if int(value) > most:
        raise DetourError(f"{value!r:.60} is too large. Give at most {most:,}.")
    return int(value)


def positive_number(value: object) -> float:
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise DetourError(f"{value!r:.60} is no number. Give one, without quotes.")
    if not 0 < float(value) < 1e300:
        raise DetourError(f"{value!r:.60} is out of range. Give a finite number above 0.")
    return float(value)


def absolute_path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise DetourError(f"{value!r:.60} is no file name. Give a string or a Path.")
    return Path(os.path.normpath(Path(os.path.expanduser(value)).absolute()))


Pairs = tuple[tuple[str, str], ...]


def pairs_of(value: object) -> Pairs:
    """A table in a form that can be frozen."""
    try:
        table: dict[Any, Any] = dict(value)  # type: ignore[call-overload]
    except (TypeError, ValueError):
        raise DetourError(f"{value!r:.60} is no table. Give a dict of names and values.") from None
    return tuple((str(key), str(item)) for key, item in table.items())


def _skew(value: object) -> float:
    seconds = units.parse_time(value)
    if seconds > 3600:
        raise DetourError(f"{value!r} is over an hour. Give less, or None for no coordination.")
    return seconds


def default(value: object) -> Any:
    """A default for a field whose type converts."""
    return value


if TYPE_CHECKING:
    _Held = TypeVar("_Held")
    _Given = TypeVar("_Given")

    class Converts(Generic[_Held, _Given]):
        """Tells type checkers that a field takes one type and holds another."""

        def __get__(self, instance: object, owner: type) -> _Held: ...
        def __set__(self, instance: object, value: _Given) -> None: ...

    Time = Converts[float, float | str]
    MaybeTime = Converts[float | None, float | str | None]
    Skew = Time
    MaybeSkew = MaybeTime
    Size = Converts[int, int | str]
    MaybeSize = Converts[int | None, int | str | None]
    Bandwidth = Converts[float, float | str]
    MaybeBandwidth = Converts[float | None, float | str | None]
    Share = Converts[float, float | str]
    File = Converts[Path, str | os.PathLike[str]]
else:
    Time = Annotated[float, read_with(units.parse_time), PlainSerializer(units.format_time)]
    MaybeTime = Time | None
    Skew = Annotated[float, read_with(_skew), PlainSerializer(units.format_time)]
    MaybeSkew = Skew | None
    Size = Annotated[int, read_with(units.parse_size), PlainSerializer(units.format_size)]
    Bandwidth = Annotated[
        float, read_with(units.parse_bandwidth), PlainSerializer(units.format_bandwidth)
    ]
    MaybeSize = Size | None
    MaybeBandwidth = Bandwidth | None
    Share = Annotated[float, read_with(units.parse_share)]
    File = Annotated[Path, read_with(absolute_path), PlainSerializer(os.fspath, return_type=str)]

Count = Annotated[int, read_with(lambda value: whole_number(value, 1))]
Index = Annotated[int, read_with(lambda value: whole_number(value, 0))]
Positive = Annotated[float, read_with(positive_number)]
