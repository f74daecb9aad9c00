"""How long a barrier waits under several periodic sources, quickly enough to search with.

The sources' offsets are independent, so the law of a rank's delay is the convolution of theirs.
Times are seconds.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from detour._readers.traces.ticks import Floats

_GROUPS = 48
_RAMP = (np.arange(6) + 0.5) / 6


class Shape(NamedTuple):
    """`pieces` detours in every period, spread over a share `reach` of its free time."""

    pieces: int
    period: float
    duration: float
    reach: float = 1.0

    @property
    def share(self) -> float:
        return self.pieces * self.duration / self.period

    @property
    def free(self) -> float:
        return self.period * max(1 - self.share, 1e-3)

    @property
    def gap(self) -> float:
        return self.free * self.reach / self.pieces


def _delays(shape: Shape, work: Floats) -> tuple[Floats, Floats]:
    """For each row of `work`, the delays that a random start can meet, and their chances."""
    count, gap = shape.pieces, shape.gap
    cycles, rest = np.divmod(work, shape.free)
    pause = shape.free - (count - 1) * gap

    def slack(k: Floats) -> Floats:
        """By how much the rest outlasts the way from a piece to the kth next, in all."""
        within, across = rest - k * gap, rest - (k - 1) * gap - pause
        return np.asarray(((count - k) * within.clip(0) + k * across.clip(0)) * (k <= count))

    fewest = ((rest - pause) // gap + 1).clip(0)
    most = np.minimum(rest // gap + 1, count)
    # Each number of pieces where they are few, and otherwise groups that are finest at the ends.
    steps = np.linspace(0, 1, min(count + 2, _GROUPS))
    edges = fewest + np.rint((most + 1 - fewest) * steps)
    edges = np.sort(np.hstack((edges, most, (most - 1).clip(fewest), fewest + 1)))
    at_least = np.where(edges > fewest, slack(edges - 1) - slack(edges), shape.free)
    atoms, widths = (edges[:, :-1] + edges[:, 1:] - 1) / 2, -np.diff(at_least).clip(max=0)
    # A start inside a detour waits for the rest of it, and for those that follow.
    left = np.unique(np.rint(np.linspace(0, count - 1, _GROUPS // 4)))
    feet = np.minimum(rest // gap, left) + ((rest - left * gap - pause) // gap + 1).clip(0)
    ramps = (feet[:, :, None] + _RAMP).reshape(len(work), -1)
    chances = np.hstack((widths, np.full(ramps.shape, count * shape.duration / ramps.shape[1])))
    pieces = cycles * count + np.hstack((atoms.clip(fewest, most), ramps))
    return pieces * shape.duration, chances / chances.sum(axis=1, keepdims=True)


class Waits:
    """The waits for some lengths of computation and numbers of ranks.

    `spreads` tells for each length how far the ranks' delays may differ, and `share` is that of
    all sources together.
    """

    def __init__(
        self, lengths: Floats, ranks: Sequence[int], spreads: Floats, share: float, bins: int
    ) -> None:
        self._bins = bins
        self._lengths = lengths[:, None]
        self._ranks = np.array(ranks, float)[:, None, None]
        self._step = spreads[:, None] / self._bins
        self._share = share
        self._law = functools.lru_cache(maxsize=64)(self._transformed)

    def _transformed(self, shape: Shape) -> tuple[Floats, Floats, NDArray[np.complex128]]:
        """The least delay, the wait beyond the bins, and the transform of the law between."""
        # The other sources stretch the time in which this one can hit.
        work = self._lengths * max(1 - shape.share, 1 - self._share) / (1 - self._share)
        delays, chances = _delays(shape, work)
        least = delays.min(axis=1, keepdims=True)
        bins, beyond = np.divmod(((delays - least) / self._step).clip(0, self._bins - 1), 1)
        cells = (bins.astype(np.intp) + 2 * self._bins * np.arange(len(work))[:, None]).ravel()
        size = 2 * self._bins * len(work)
        law = np.bincount(cells, (chances * (1 - beyond)).ravel(), size)
        law += np.bincount(cells + 1, (chances * beyond).ravel(), size)
        # Without this, a search would hide any length of delay in the last bin.
        over = (delays - least - self._step * (self._bins - 1)).clip(0)
        outside = np.minimum(self._ranks[..., 0] * (over * chances).sum(axis=1), over.max(axis=1))
        return least, outside, np.fft.rfft(law.reshape(len(work), 2 * self._bins))

    def of(self, shapes: Sequence[Shape]) -> Floats:
        """The harmonic and the independent bound on the mean wait, by ranks and length."""
        leasts, outsides, transforms = zip(*map(self._law, shapes), strict=True)
        below = np.fft.irfft(math.prod(transforms))[:, : self._bins].cumsum(axis=1).clip(1e-300, 1)
        slowest = np.exp((self._ranks * np.log(below)).clip(-50))
        chances = np.diff(slowest, prepend=0, append=1)
        intervals = self._lengths + sum(leasts) + self._step * np.arange(self._bins + 1)
        bounds = 1 / (chances / intervals).sum(axis=2), (chances * intervals).sum(axis=2)
        return np.asarray(np.array(bounds) - self._lengths.T + sum(outsides))
