"""Finds the ranks that hold the others up.

A rank's *lags* are two times: how long it was busy, in its computations and in the detours that hit
its messages, and the most that detours added to one piece of its work. Neither counts waiting, so a
rank that only passes a delay on has the lags of one that the delay never reached.
"""

from collections.abc import Sequence

import numpy as np

from detour._model.experiment import Experiment
from detour._results.timeline import COMPUTE, Rows, Timeline


def block_of(experiment: Experiment) -> int:
    """How many consecutive ranks are recorded together."""
    return experiment.machine.ranks_per_node if experiment.app._takes_whole_nodes else 1


def beyond_usual(lags: Rows, block: int = 1) -> Rows:
    """Rows of lags, less the median of the ranks that have the same place in their blocks."""
    blocks = lags.reshape(-1, block, 2)
    usual = np.quantile(blocks, 0.5, axis=0, method="lower")
    return np.asarray(blocks - usual, np.int64).reshape(-1, 2)


def lags_within(timeline: Timeline, begin: int, stop: int) -> Rows:
    """Those of the recorded ranks, over a stretch of the run."""
    rows = timeline.rows[(timeline.rows[:, 3] > begin) & (timeline.rows[:, 2] < stop)]
    rank, activity, start, end, work = rows.T
    held, shown = end - start - work, end.clip(None, stop) - start.clip(begin)
    lags, own = np.zeros((len(timeline.ranks), 2), np.int64), np.searchsorted(timeline.ranks, rank)
    np.add.at(lags[:, 0], own, np.where(activity == COMPUTE, shown, np.minimum(held, shown)))
    np.maximum.at(lags[:, 1], own, held)
    return lags


def worst(excess: Rows, count: int, block: int = 1) -> list[int]:
    """Up to `count` blocks of ranks whose lags are beyond the usual, the furthest first."""
    busy, longest = excess.reshape(-1, block, 2).max(axis=1).T
    score = np.maximum(busy, longest)
    order = np.lexsort((-busy, -score))[:count]
    found: list[int] = order[score[order] > 0].tolist()
    # Over a long run, chance makes some ranks busier than any one detour does.
    if count > 1 and longest.max() > longest[found].max(initial=0):
        found[-1] = int(longest.argmax())
    return found


def evenly(items: Sequence[int], most: int) -> list[int]:
    count = min(len(items), most)
    return [items[i * len(items) // count] for i in range(count)]


def filled_up(chosen: Sequence[int], items: Sequence[int], count: int) -> list[int]:
    """Those, and as many evenly spread ones as make up the count, in order."""
    taken = set(chosen)
    others = [item for item in evenly(items, count) if item not in taken]
    return sorted([*taken, *evenly(others, count - len(taken))])
