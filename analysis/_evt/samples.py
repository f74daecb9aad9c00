"""Checks samples, takes their block maxima, and smooths them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from detour._base.errors import DetourError, argument, suggestion
from detour._base.fields import whole_number

Floats = NDArray[np.float64]
SMOOTHING_WINDOW = 5


def with_mask(values: ArrayLike) -> tuple[Floats, NDArray[np.bool_]]:
    """The numbers, and which of them are masked. Those are 1, whatever lay under the mask."""
    array = np.ma.asarray(values, dtype=np.float64)
    return np.asarray(array.filled(1)), np.ma.getmaskarray(array)


def masked_like(given: ArrayLike, values: Floats) -> Floats:
    """For a function of each of the given values: its answers are masked where those are."""
    if not np.ma.isMaskedArray(given):
        return values
    return np.ma.array(values, mask=np.ma.getmaskarray(given).reshape(values.shape), copy=True)


def checked(samples: ArrayLike, name: str) -> Floats:
    """One row of finite numbers, without the masked ones."""
    try:
        values, masked = with_mask(samples)
    except (TypeError, ValueError):
        raise DetourError(f"{name}: they are not all numbers. Give a list or an array.") from None
    if masked.all():
        cause = "all are masked" if values.size else "there are none"
        raise DetourError(f"{name}: {cause}. Give at least a few dozen values.")
    if values.size != max(values.shape, default=0):
        raise DetourError(f"{name}: their shape is {values.shape}. Give one row of values.")
    values = values.ravel()
    if not np.isfinite(values).all():
        first = int(np.argmin(np.isfinite(values)))
        raise DetourError(f"{name}[{first}]: it is {values[first]}. Remove what is not finite.")
    return values[~masked.ravel()]


def counted(value: object, name: str, least: int = 1) -> int:
    return argument(name, whole_number, value, least)


def one_of(value: object, known: Sequence[str], name: str) -> str:
    if not isinstance(value, str) or value.lower() not in known:
        raise DetourError(f"{name}: there is no {value!r:.60}. {suggestion(str(value), known)}")
    return value.lower()


def smooth(maxima: ArrayLike, window: int = SMOOTHING_WINDOW) -> Floats:
    """The mean of each `window` consecutive maxima."""
    values, window = checked(maxima, "maxima"), counted(window, "window")
    if window > len(values):
        raise DetourError(f"window: {len(values):,} maxima do not fill it. Use a smaller one.")
    return np.convolve(values, np.ones(window), "valid") / window


def block_maxima(samples: ArrayLike, size: int) -> Floats:
    """The largest of each `size` consecutive samples. An incomplete last block is dropped.

    Masked samples are left out first, so that every block has its full size.
    """
    values = checked(samples, "samples")
    size = counted(size, "size")
    if size > len(values):
        raise DetourError(
            f"size: {len(values):,} samples do not fill one block of {size:,}. Use smaller blocks."
        )
    maxima: Floats = values[: len(values) // size * size].reshape(-1, size).max(axis=1)
    return maxima
