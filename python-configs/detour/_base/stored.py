"""Measured samples that a description reads from a file, and that a result keeps a copy of."""

import contextlib
import contextvars
import dataclasses
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from detour._base.description import Description, FieldError
from detour._base.errors import DetourError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Rows = NDArray[np.int64]

# The fields of a part with samples that do not say how its file is read, and the path.
NOT_FOR_READING = ("path", "skew", "cores", "pinned")

_stored: contextvars.ContextVar[Iterator["Rows"] | None] = contextvars.ContextVar(
    "stored", default=None
)


@contextlib.contextmanager
def stored_samples(rows: Sequence["Rows"]) -> Iterator[None]:
    """Within this, descriptions take these samples in turn instead of reading their files."""
    token = _stored.set(iter(rows))
    try:
        yield
    finally:
        _stored.reset(token)


def opening_stored() -> bool:
    """Whether descriptions are being rebuilt from a stored result."""
    return _stored.get() is not None


def holder_of(path: Path) -> Path | None:
    """The result that a path such as run.h5/0123456789ab/noise.txt leads into."""
    for inner in path.parents:
        file = inner.parent
        if re.fullmatch("[0-9a-f]{12}", inner.name) and os.access(file, os.F_OK) and file.is_file():
            return file
    return None


def _from_result(part: Description, file: Path, dimensions: int) -> "Rows":
    from detour._base.copies import samples_at

    for field in dataclasses.fields(part):
        if field.name not in NOT_FOR_READING and getattr(part, field.name) is not None:
            raise DetourError(
                f"{field.name}: the detours in {file} are chosen and converted already. Remove it."
            )
    return samples_at(vars(part)["path"], file, dimensions)


def samples(part: Description, read: Callable[[], "Rows"], dimensions: int) -> "Rows":
    """The samples of a part with a `path`: those being loaded, those in a result, or `read`'s."""
    try:
        if (stored := _stored.get()) is not None:
            rows = next(stored)
        elif file := holder_of(vars(part)["path"]):
            rows = _from_result(part, file, dimensions)
        else:
            rows = read()
    except DetourError as error:
        raise FieldError("", (), str(error)) from None
    rows.flags.writeable = False
    return rows


def same_samples(part: Description, other: object) -> bool:
    """Equality for such parts. The same path may have held other samples when each was read."""
    if type(other) is not type(part):
        return False
    if any(getattr(part, f.name) != getattr(other, f.name) for f in dataclasses.fields(part)):
        return False
    mine, theirs = vars(part)["_held"], vars(other)["_held"]
    return mine is theirs or (mine.shape == theirs.shape and bool((mine == theirs).all()))
