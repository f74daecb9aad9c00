"""The law of the time that detours add to a computation which starts at a random moment.

A start in free time gives one of a few values, an *atom*. A start inside a detour gives a *ramp*:
what is left of that detour, on top of what a start at its end gives. Times are picoseconds.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from detour._base.errors import DetourError
from detour._base.units import picoseconds
from detour._model.experiment import Experiment
from detour._results.detours import Detours
from detour._results.result import Times
from detour.analysis._evt.samples import Floats

_SAMPLED_DETOURS = 2**20
_MOST_DETOURS = 2**23
_FEWEST_WINDOWS = 4
_MOST_WINDOWS = 256
_LONGEST_WINDOW = 86_400 * 10**12


def _sum_above(values: Floats, weights: Floats, x: Floats, rows: Times, count: int) -> Floats:
    """For each of the sorted `x`, the weight of the values above it, in each of `count` rows."""
    width = len(x) + 1
    cells = np.bincount(rows * width + np.searchsorted(x, values), weights, count * width)
    return np.asarray(cells.reshape(count, width)[:, :0:-1].cumsum(axis=1)[:, ::-1], np.float64)


def _overhang(values: Floats, x: Floats, rows: Times, count: int) -> Floats:
    """The same for how far the values reach above it, in all."""
    number = _sum_above(values, np.ones_like(values), x, rows, count)
    return np.maximum(_sum_above(values, values, x, rows, count) - x * number, 0)


@dataclasses.dataclass(frozen=True)
class Stretch:
    """The atoms and ramps of some time on a core. A weight is a length of that time."""

    atoms: Floats
    weights: Floats
    feet: Floats
    tops: Floats

    @classmethod
    def joined(cls, parts: Sequence["Stretch"]) -> "Stretch":
        names = (field.name for field in dataclasses.fields(cls))
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @property
    def longest_detour(self) -> float:
        return float((self.tops - self.feet).max(initial=0))

    def tails(self, x: Floats, ages: Floats) -> Floats:
        """The chance of more than each `x`; a row for each limit on a detour's age at the start."""
        durations = self.tops - self.feet
        # A detour's row is that of the first limit which lets all of its ramp in.
        rows, count = np.searchsorted(ages, durations), len(ages) + 1
        tops, feet = (_overhang(ends, x, rows, count) for ends in (self.tops, self.feet))
        whole = (tops - feet).cumsum(axis=0)[:-1]
        longer = tops[:0:-1].cumsum(axis=0)[::-1]
        cut = [row - np.interp(x + age, x, row) for age, row in zip(ages, longer, strict=True)]
        atoms = _sum_above(self.atoms, self.weights, x, np.zeros(len(self.atoms), np.int64), 1)
        excluded = _overhang(durations, ages, np.zeros_like(rows), 1)
        span = self.weights.sum() + durations.sum() - excluded.T
        return np.asarray((atoms + whole + np.array(cut)) / span, np.float64).clip(0, 1)


def _in_window(starts: Times, ends: Times, work: int, window: int) -> Stretch | None:
    """For starts within `window` of the first moment that is free; None if the detours run out."""
    begin = int(ends[0]) if starts[0] == 0 else 0
    starts, ends = starts[starts > 0], ends[starts > 0]
    taken = np.concatenate(([0], np.cumsum(ends - starts)))
    levels = starts - taken[:-1]
    inside = int(np.searchsorted(starts, begin + window))
    last = max(begin + window - int(taken[inside]), int(levels[inside - 1]) if inside else 0)
    if len(levels) == 0 or levels[-1] < last + work:
        return None
    edges = np.unique(np.concatenate(([begin, last], levels, levels - work)).clip(begin, last))
    met = np.searchsorted(levels, edges[:-1] + work, "right")
    atoms = taken[met] - taken[np.searchsorted(levels, edges[:-1], "right")]
    feet = taken[np.searchsorted(levels, levels[:inside] + work)] - taken[1 : inside + 1]
    parts = (atoms, np.diff(edges), feet, feet + (ends - starts)[:inside])
    return Stretch(*(part.astype(np.float64) for part in parts))


def _window(detours: Detours, rank: int, work: int, window: int, period: int) -> Stretch:
    ahead = 2 * work + period // 8
    while True:
        end = window + ahead
        _, starts, ends = detours.of(rank, end).T
        # The last detour may be cut short, so an empty one marks the end instead.
        starts, ends = np.append(starts, end), np.append(ends, end)
        first = np.flatnonzero(starts > np.concatenate(([-1], ends[:-1])))
        last = np.append(first[1:], len(starts)) - 1
        if (found := _in_window(starts[first], ends[last], work, window)) is not None:
            return found
        ahead *= 2


def sample_stretch(experiment: Experiment, core: int, work: int) -> list[Stretch]:
    """The exact law on that core of a node, or several samples if its detours do not repeat."""
    scheduler = experiment.scheduler
    hosted = [
        enclave
        for enclave in experiment.enclaves
        if core in experiment._cores_of(enclave) and not scheduler._partition
    ]
    sources = [*experiment.noise, *(e._source for e in hosted if e._source)]
    sources = [source for source in sources if source.cpu_share > 0]
    periods = [s._facts.period for s in sources if not s._facts.endless]
    rate = sum(s._pieces_a_period() / s._facts.period for s in sources)
    reserved = filter(None, (scheduler._reserved(enclave.name) for enclave in hosted))
    slices = [picoseconds(period) for period, _ in reserved]
    periods, rate = periods + slices, rate + sum(1 / period for period in slices)
    if not sources or work == 0:
        return [Stretch(np.zeros(1), np.ones(1), np.zeros(0), np.zeros(0))]
    period = max(periods)
    if rate * (period + 2 * work) > _MOST_DETOURS:
        raise DetourError(
            f"method: one period of these sources holds over {_MOST_DETOURS:,} detours, too many "
            'for "bounds". Use "simulate".'
        )
    detours = Detours(experiment)
    random = any(source._is_random for source in sources)
    if len(sources) == 1 and not random and all(period % other == 0 for other in periods):
        return [_window(detours, core, work, period, period)]
    affordable = _SAMPLED_DETOURS / (rate * (period + 2 * work))
    count = int(min(max(affordable, _FEWEST_WINDOWS), _MOST_WINDOWS))
    window = period * max(int(min(affordable / count, _LONGEST_WINDOW / period)), 1)
    cores = experiment.machine.ranks_per_node
    return [_window(detours, core + node * cores, work, window, period) for node in range(count)]
