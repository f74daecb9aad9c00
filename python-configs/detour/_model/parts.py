"""Turns a scheduler or a source into the form in which both engines get it."""

import dataclasses
import functools
import re
import typing
from collections.abc import Collection, Iterator
from typing import Any, ClassVar

from detour._base.description import Description
from detour._base.fields import Skew, Time
from detour._base.units import in_ps


@functools.cache
def _times_of(cls: Any) -> set[str]:
    hints = typing.get_type_hints(cls, include_extras=True).items()
    return {
        name
        for name, hint in hints
        if any(h in (Time, Skew) for h in (hint, *typing.get_args(hint)))
    }


def _texts(part: Any, kind: Any, skipped: Collection[str] = ()) -> Iterator[tuple[str, str]]:
    """A list of tables is numbered: the period of a scheduler's first reservation is period0."""
    for name in (field.name for field in dataclasses.fields(kind)):
        value = getattr(part, name)
        if name in skipped or value is None or value == ():
            continue
        if name in _times_of(kind):
            yield name, in_ps(value)
        elif not isinstance(value, tuple):
            yield name, str(int(value) if isinstance(value, bool) else value)
        elif not isinstance(value[0], Description):
            yield name, str(list(value))
        elif not isinstance(value[0], Part):
            for number, table in enumerate(value):
                own = _texts(table, type(table))
                yield from ((f"{key}{number}", text) for key, text in own)


class Part(Description, family=True):
    """What a file in C++ implements. That file is named like the class, in snake case, and declares
    a parameter for each of its fields."""

    # Fields that the node model gets beside the part.
    _not_parameters: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def _implemented(cls) -> type["Part"]:
        """A user's subclass of a part is still that part."""
        return [each for each in cls.__mro__ if issubclass(each, Part) and not each._is_family][-1]

    @property
    def _kind(self) -> str:
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", self._implemented().__name__).lower()

    def _parameters(self) -> dict[str, str]:
        return dict(_texts(self, self._implemented(), self._not_parameters))
