"""Measured samples that a description reads from a file, and that a result keeps a copy of."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from detour._description import FieldError
from detour._errors import DetourError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Rows = NDArray[np.int64]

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


def samples(read: Callable[[], "Rows"]) -> "Rows":
    stored = _stored.get()
    try:
        rows = read() if stored is None else next(stored)
    except DetourError as error:
        raise FieldError("", (), str(error)) from None
    rows.flags.writeable = False
    return rows
