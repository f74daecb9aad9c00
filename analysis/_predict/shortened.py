"""The runtime of a motif, from runs with fewer of its iterations.

What a run pays once, such as the filling of a pipeline, stays as it was. The iterations that were
left out take as long as the run's later ones.
"""

import math
from collections.abc import Sequence

import numpy as np

from detour._model.experiment import Experiment
from detour._model.loads import Load
from detour.analysis._evt.mean import Mean
from detour.analysis._evt.samples import Floats
from detour.analysis._predict.structure import communicates, joins_all

# Where ranks do not all wait for each other, the slowest one's lead grows ever more slowly. It goes
# as the root of the time at most, so its pace falls by this factor when the time doubles.
_SETTLING = 2**-0.5


class Lengthened:
    """Runs of `short`, each as it would be with `whole` iterations."""

    def __init__(self, short: Experiment, whole: int) -> None:
        self._app, self._whole = short.app, whole
        self._ran = short.app._iterations() or whole
        self._late = self._ran // (4 if joins_all(short.app) else 2)
        self.runtimes: list[float] = []
        self._slowings: list[float] = []

    @property
    def scale(self) -> float:
        """How many times a late iteration counts."""
        return 1 + (self._whole - self._ran) / (self._ran - self._late)

    def add(self, runtime: float, intervals: Floats) -> None:
        if self._ran < self._whole:
            pace = float(intervals[self._late :].mean())
            runtime += (self._whole - self._ran) * pace
            if not joins_all(self._app):
                self._slowings.append(float(intervals[self._late // 2 : self._late].mean()) - pace)
        self.runtimes.append(runtime)

    def _saved(self, slowing: float, settling: float) -> float:
        """If the pace goes on falling, by so much less in each doubling than in the one before."""
        starts = self._ran * 2.0 ** np.arange(math.ceil(math.log2(self._whole / self._ran)))
        falls = settling ** np.arange(1, len(starts) + 1)
        return max(slowing, 0) * float(falls @ (self._whole - starts))

    def _unseen(self, load: Load, runtime: float) -> float:
        """What the slowest rank can gain of a load after the runs have ended."""
        if load.skew is not None:
            return 0
        if not communicates(self._app) and load.source._is_regular:
            return load.cost * (runtime // load.period)
        # Its lead grows in steps, and the late iterations may have had one too few.
        return load.cost * (self.scale - 1) * min(load.meetings(runtime / self.scale), 1)

    def mean(self, missable: float = 0, loads: Sequence[Load] = ()) -> Mean:
        """`missable` is that of the short runs."""
        runtimes = self.runtimes * (2 if len(self.runtimes) == 1 else 1)
        found = Mean.of(runtimes, self.scale * missable)
        if not self._slowings:
            return found
        slowing = Mean.of(self._slowings * (2 if len(self._slowings) == 1 else 1))
        # No run gets shorter by going on.
        most = found.value * (1 - 1 / self.scale)
        likely, at_most = self._saved(slowing.low, _SETTLING), self._saved(slowing.high, 1)
        return Mean(
            found.value - min(likely, most),
            found.low - min(at_most, most),
            found.high + sum(self._unseen(load, found.value) for load in loads),
        )
