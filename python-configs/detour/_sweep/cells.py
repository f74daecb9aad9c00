"""The values in a sweep's table: as numbers or text, as people read them, and in CSV."""

import functools
import math
import numbers
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from detour._base.csv_file import Cell
from detour._base.fields import Bandwidth, MaybeBandwidth, Share, Size, Skew, Time
from detour._base.units import format_size, readable_time
from detour._model.apps import Computation
from detour._model.distributions import ComputeTime
from detour._model.fabric import Fabric
from detour._model.storage.model import Times, Volumes

_UNITS: dict[str, tuple[Any, ...]] = {
    "s": (Time, Skew, ComputeTime, Computation, Times),
    "B": (Size, Volumes),
    "B/s": (Bandwidth, MaybeBandwidth),
    "share": (Share,),
}


@functools.cache
def _hints(owner: Any) -> dict[str, Any]:
    return typing.get_type_hints(owner, include_extras=True)


def unit_of(owner: type, name: str) -> str:
    """The unit of a field's numbers, or of those in its list. Plain numbers have "1"."""
    hint = _hints(owner)[name]
    hints = (hint, *typing.get_args(hint))
    return next((unit for unit, types in _UNITS.items() if any(h in types for h in hints)), "1")


def cell(value: object) -> Cell:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, Fabric):
        return value._label
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, Mapping) and "kind" in value:
        fields = (f"{name}={item!r}" for name, item in value.items() if name != "kind")
        return f"{value['kind']}({', '.join(fields)})"
    return repr(list(value) if isinstance(value, tuple) else value)


def label(value: object, unit: str) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "None"
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return str(value)
    number = float(value)
    if unit == "s":
        return readable_time(number)
    if unit == "share":
        return f"{100 * number:.6g}%"
    if unit == "B/s":
        return f"{number / 1e9:.6g} GB/s"
    if unit == "B" and number.is_integer():
        size = format_size(int(number))
        digits = str(size).rstrip("KMGTiB")
        return f"{size:,} B" if isinstance(size, int) else f"{digits} {size[len(digits) :]}"
    if isinstance(value, numbers.Integral):
        return f"{int(value):,}"
    return f"{number:,.0f}" if number.is_integer() and number < 1e15 else f"{number:.6g}"
