"""The fields in which a user says how a trace is to grow."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import PlainSerializer

from detour._base.errors import DetourError, suggestion
from detour._base.fields import pairs_of, read_with, whole_number

Rule = Literal["split", "node", "copies", "grid", "leaders"]
Wish = Literal["auto", "copies"] | tuple[int, ...]
_RULES = ("split", "node", "copies")


def _wish(value: object) -> object:
    if isinstance(value, str):
        if (word := value.strip().lower()) in ("auto", "copies"):
            return word
        if re.fullmatch(r"\d+(\s*[x,]\s*\d+)*", word):
            value = re.split("[x,]", word)
    if not isinstance(value, list | tuple) or not 1 <= len(value) <= 8:
        raise DetourError(
            f'{value!r:.60} is no grid. Give "auto", "copies", or 1 to 8 sides such as [4, 2].'
        )
    sides = tuple(whole_number(side, 1, 2**31) for side in value)
    if max(sides) == 1:
        raise DetourError('a grid of one rank cannot grow. Give a longer side, or "copies".')
    return sides


def _rules(value: object) -> tuple[tuple[int, str], ...]:
    found = {}
    for number, rule in pairs_of(value):
        if rule.lower() not in _RULES:
            raise DetourError(f"there is no rule {rule!r:.60}. {suggestion(rule, _RULES)}")
        found[whole_number(number, 0)] = rule.lower()
    return tuple(sorted(found.items()))


if TYPE_CHECKING:
    from detour._base.fields import Converts

    GridWish = Converts[Wish, str | Sequence[int]]
    Rules = Converts[tuple[tuple[int, Rule], ...], Mapping[int, str]]
else:
    GridWish = Annotated[
        Wish,
        read_with(_wish),
        PlainSerializer(lambda wish: wish if isinstance(wish, str) else list(wish)),
    ]
    Rules = Annotated[
        tuple[tuple[int, Rule], ...],
        read_with(_rules),
        PlainSerializer(lambda pairs: {str(number): rule for number, rule in pairs}),
    ]
