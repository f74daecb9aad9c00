"""The error and the warning that detour raises."""

import difflib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

_T = TypeVar("_T")


class DetourError(Exception):
    """A mistake in the input. The message names the place, the cause and the remedy."""

    __module__ = "detour"


class DetourWarning(UserWarning):
    """A run or a prediction went through, but its result needs a second look."""

    __module__ = "detour"


def argument(name: str, read: Callable[..., _T], *values: Any) -> _T:
    """What `read` makes of the values. Its error gets the argument's name in front."""
    try:
        return read(*values)
    except DetourError as error:
        raise DetourError(f"{name}: {error}") from None


def suggestion(word: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not among the known ones."""
    names = list(known)
    by_lower = {name.lower(): name for name in names}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    if close:
        return f"Did you mean {by_lower[close[0]]!r}?"
    return f"Use one of: {', '.join(names)}." if names else "Remove it."
