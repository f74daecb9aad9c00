"""Paths such as `enclaves[0].work.duration`, and changing a description along them."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from detour._base.description import Description, FieldError, Location, _adapters, _respelt
from detour._base.errors import DetourError, suggestion

_STEP = re.compile(
    r"""(?:^|\.)(?P<word>[^.\[\]]+)|\[\s*(?:"(?P<a>.*?)"|'(?P<b>.*?)'|(?P<bare>[^\[\]]+?))\s*\]"""
)


@dataclasses.dataclass(frozen=True)
class Change:
    """A new value for a field. `steps` is what remains of its path."""

    field: str
    steps: Location
    value: Any


def steps_of(path: object) -> Location:
    """Names, and numbers for the places in a list. Quotes keep a name whole."""
    text = path.strip() if isinstance(path, str) and len(path) < 1000 else ""
    found = list(_STEP.finditer(text))
    if not found or "".join(match[0] for match in found) != text or not found[0]["word"]:
        raise DetourError(
            f"vary: {path!r:.80} is no path of a field. Write it like machine.nodes or "
            "enclaves[0].work.duration."
        )
    steps: list[str | int] = []
    for match in found:
        word = match[match.lastgroup or 0]
        is_index = match.lastgroup in ("word", "bare") and re.fullmatch(r"-?[0-9]+", word)
        steps.append(int(word) if is_index else word)
    return tuple(steps)


def _is_table(value: object) -> bool:
    """Whether it is a table in frozen form, such as an Ember motif's arguments."""
    return isinstance(value, tuple) and bool(value) and isinstance(value[0], tuple)


def _name_of(item: object) -> object:
    table = item if isinstance(item, Mapping) else getattr(item, "__dict__", {})
    return table.get("name", table.get("enclave"))


def _resolved(node: Any, step: str | int, where: Location) -> str | int:
    """The field or the index that a step means."""
    if isinstance(node, Description):
        fields = _adapters(type(node))
        if (name := next(iter(_respelt({str(step): None}, type(node))))) in fields:
            return name
        problem = f"{type(node).__name__} has no such field. {suggestion(name, fields)}"
    elif isinstance(node, Mapping):
        return str(step)
    elif isinstance(node, list | tuple):
        names = [_name_of(item) for item in node]
        if isinstance(step, int) and -len(node) <= step < len(node):
            return step % len(node)
        if str(step) in names:
            return names.index(str(step))
        known = [name for name in names if isinstance(name, str)]
        if not node:
            problem = "the list is empty. Give the experiment such a part."
        elif known and isinstance(step, str):
            problem = f"nothing has this name. {suggestion(step, known)}"
        else:
            problem = f"there is no such item. Give a number from 0 to {len(node) - 1}."
    else:
        problem = f"{node!r:.60} has no fields. Vary it whole."
    raise FieldError("", (*where, step), problem)


def _opened(parent: Any, key: str | int, value: Any) -> Any:
    """A new value in a form whose fields can change. It may lack some, and be data until then."""
    if isinstance(parent, Description):
        with contextlib.suppress(DetourError):
            return parent._validated(str(key), value)
    return {"kind": value} if isinstance(value, str) else value


def changed(
    node: Any, changes: Sequence[Change], found: dict[str, Location], where: Location = ()
) -> Any:
    """A copy in which each part is rebuilt once, so that only the final combination must be valid.

    Args:
        found: Takes the place that each change's path led to.
    """
    node = dict(node) if _is_table(node) else node
    by_key: dict[Any, list[Change]] = {}
    for change in changes:
        key = _resolved(node, change.steps[0], where)
        by_key.setdefault(key, []).append(dataclasses.replace(change, steps=change.steps[1:]))
    new = {}
    for key, own in by_key.items():
        whole = [change for change in own if not change.steps]
        deeper = [change for change in own if change.steps]
        if len(whole) > 1:
            both = f"{whole[0].field} and {whole[1].field}"
            raise DetourError(f"{both} are the same field. Remove one.")
        if whole:
            found[whole[0].field] = (*where, key)
            value = _opened(node, key, whole[0].value) if deeper else whole[0].value
        else:
            value = _child(node, key)
            if value == () and isinstance(node, Description) and node.to_dict()[key] == {}:
                value = {}
        new[key] = changed(value, deeper, found, (*where, key)) if deeper else value
    if isinstance(node, Mapping):
        return {**node, **new}
    if not isinstance(node, Description):
        return [new.get(index, item) for index, item in enumerate(node)]
    try:
        return node.replace(**new)
    except FieldError as error:
        raise FieldError("", (*where, *error.parts[1]), error.parts[2]) from None


def _child(node: Any, key: Any) -> Any:
    if isinstance(node, Description):
        return getattr(node, key)
    return dict(node).get(key) if isinstance(key, str) else node[key]


def _along(node: Any, steps: Location) -> Iterator[tuple[Any, str | int]]:
    """Each part on the way, with the field or the index that leads on from it."""
    for step in steps:
        node = dict(node) if _is_table(node) else node
        key = _resolved(node, step, ())
        yield node, key
        node = _child(node, key)


def located(study: Description, steps: Location) -> Location:
    """The fields and indices that the steps mean."""
    return tuple(key for _, key in _along(study, steps))


def held_at(study: Description, location: Location) -> tuple[Description, str, Any]:
    """The innermost description on the way, its field, and the value at the way's end."""
    way = list(_along(study, location))
    owner, name = next((node, key) for node, key in way[::-1] if isinstance(node, Description))
    return owner, str(name), _child(*way[-1])
