"""Finds the trains of detours that recur with a fixed period.

A spectrum shows a train at every multiple of its frequency, and smears it when the clock drifts.
So this looks at the times between detours: a train is a chain in which each follows the last by one
period, and which is too long for chance.
"""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

from detour._base.progress import Report, each_of

Floats = NDArray[np.float64]
Places = NDArray[np.intp]

_NEIGHBOURS = 64
_SAMPLE = 2**14
# By how much of the period a detour may miss its moment.
_TOLERANCES = (3e-4, 3e-3, 3e-2)
_CANDIDATES = 4
_SHORTEST_CHAIN = 5
_LEAST_COVER = 0.25
# For one period and tolerance, of which a search tries some hundred thousand.
_FALSE_ALARM = 1e-8
_MOST_TRAINS = 8


@dataclasses.dataclass(frozen=True)
class Train:
    period: float
    tolerance: float
    members: Places


def _nearest(times: Floats, wanted: Floats) -> Places:
    after = np.searchsorted(times, wanted).clip(1, len(times) - 1)
    return np.where(wanted - times[after - 1] < times[after] - wanted, after - 1, after)


def _links(times: Floats, period: float, tolerance: float) -> tuple[Places, Places]:
    """The pairs of detours that are each other's best match one period apart."""
    second = _nearest(times, times + period)
    first = np.flatnonzero(np.abs(times[second] - times - period) <= tolerance)
    first = first[_nearest(times, times[second[first]] - period) == first]
    return first, second[first]


def _train(times: Floats, period: float, tolerance: float) -> Train | None:
    """The chains of about this period, unless chance explains them or they cover little time."""
    count, span = len(times), times[-1] - times[0]
    first, second = _links(times, period, tolerance)
    # Detours that cluster have neighbours at any distance, which nearby periods reveal.
    beside = min(len(_links(times, period + k * tolerance, tolerance)[0]) for k in (-4, 4))
    chance = max(-math.expm1(-2 * tolerance * count / span), beside / count)
    if chance > 0.5 or len(first) < _SHORTEST_CHAIN:
        return None
    shortest = max(_SHORTEST_CHAIN, 1 + math.log(_FALSE_ALARM / count, chance))
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    chain = sparse.csgraph.connected_components(graph, directed=False)[1]
    long = np.bincount(chain)[chain] >= shortest
    kept = long[first]
    # A random part of a train has many links as well, but in short chains.
    if kept.sum() < max(0.5 * (len(first) - chance * (count - long.sum())), 1):
        return None
    begins, ends = times[first[kept]], times[second[kept]]
    if np.minimum(ends - begins, np.diff(begins, append=math.inf)).sum() < _LEAST_COVER * span:
        return None
    return Train(float((ends - begins).mean()), tolerance, np.flatnonzero(long))


def _candidates(times: Floats) -> Iterator[tuple[float, float]]:
    """Periods and tolerances at which more pairs of detours lie apart than at those around."""
    span = times[-1] - times[0]
    lags = np.concatenate([times[k:] - times[:-k] for k in range(1, _NEIGHBOURS + 1)])
    least = _LEAST_COVER * span / len(times)
    logs = np.log(lags[(lags > least) & (lags < span / _SHORTEST_CHAIN)] / least)
    if len(logs) == 0:
        return
    for width in _TOLERANCES:
        pairs = np.convolve(np.bincount((logs / width).astype(np.intp)), [1.0, 1.0])
        periods = least * np.exp(width * np.arange(len(pairs)))
        usual = ndimage.median_filter(pairs, 15, mode="constant")
        excess = pairs - usual
        peaks = np.flatnonzero(
            (pairs == ndimage.maximum_filter1d(pairs, 5))
            & (excess > np.maximum(4 * np.sqrt(usual), _SHORTEST_CHAIN - 1))
            & (excess > _LEAST_COVER * span / periods)
        )
        peaks = peaks[np.diff(peaks, prepend=-9) > 2]
        if len(peaks) == 0:
            continue
        strong = peaks[excess[peaks] > 0.7 * excess[peaks].max()]
        for peak in np.union1d(peaks[:_CANDIDATES], strong[:_CANDIDATES]):
            period = least * math.exp(np.median(logs[np.abs(logs - peak * width) <= width]))
            # Every multiple of a train's period has as many pairs as the period itself.
            parts = np.rint(peak - np.log(np.arange(2, 9)) / width).astype(np.intp)
            if not (excess[parts[parts >= 0]] > 0.8 * excess[peak]).any():
                yield period, width * period


def _strongest(times: Floats) -> Train | None:
    if len(times) <= _SHORTEST_CHAIN:
        return None
    sample = times[max(len(times) - _SAMPLE, 0) // 2 :][:_SAMPLE]
    if sample[-1] == sample[0]:
        return None
    trains = [t for found in _candidates(sample) if (t := _train(sample, *found)) is not None]
    if not trains:
        return None
    most = max(len(train.members) for train in trains)
    shortest = min(t.period for t in trains if len(t.members) > 0.5 * most)
    best = max((t for t in trains if t.period < 1.05 * shortest), key=lambda t: len(t.members))
    return _train(times, best.period, best.tolerance)


def _completed(times: Floats, free: NDArray[np.bool_], members: Places, train: Train) -> Places:
    """Adds the detours in the train's empty slots: of another length, or in a chain too short."""
    pool = np.flatnonzero(free)
    taken = np.isin(pool, members)
    own, fresh = times[pool], times[members]
    first, second = _links(fresh, train.period, train.tolerance)
    misses = np.abs(fresh[second] - fresh[first] - train.period)
    reach = min(2 * np.quantile(misses, 0.99) + 1e-6 * train.period, train.tolerance)
    for _ in range(16):
        before = taken.copy()
        for step in (1, -1, 2, -2, 3, -3):
            slots = fresh + step * train.period
            known = own[taken]
            slots = slots[np.abs(known[_nearest(known, slots)] - slots) > train.tolerance]
            found = _nearest(own, slots)
            taken[found[np.abs(own[found] - slots) <= reach]] = True
        if len(fresh := own[taken & ~before]) == 0:
            break
    return pool[taken]


def _classes(durations: Floats) -> Iterator[tuple[float, float]]:
    """Ranges of duration, in which a train stands out that the others would drown."""
    usual = max(float(np.median(durations)), 1e-9)
    top = math.ceil(math.log2(max(durations.max(), usual) / usual))
    # Long detours come first, since they often ride on a faster tick that would claim them.
    yield from ((usual * 2**k, math.inf) for k in range(top - 1, 1, -1))
    yield 0, math.inf
    yield from ((usual * 2**k, usual * 2 ** (k + 2)) for k in range(top - 1, -9, -1))


def find_trains(starts: Floats, durations: Floats, report: Report) -> list[Train]:
    """No detour is a member of two."""
    free = np.ones(len(starts), bool)
    trains: list[Train] = []
    for low, high in each_of([*_classes(durations)], report):
        while len(trains) < _MOST_TRAINS:
            chosen = np.flatnonzero(free & (durations >= low) & (durations < high))
            if (train := _strongest(starts[chosen])) is None:
                break
            members = _completed(starts, free, chosen[train.members], train)
            free[members] = False
            for index, known in enumerate(trains):
                if abs(known.period - train.period) < min(known.tolerance, train.tolerance):
                    joined = np.union1d(known.members, members)
                    trains[index] = dataclasses.replace(known, members=joined)
                    break
            else:
                trains.append(dataclasses.replace(train, members=members))
    return trains
