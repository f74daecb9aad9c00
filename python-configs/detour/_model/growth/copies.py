"""Grows a trace as copies, which are separate or wired into one machine."""

import collections

import numpy as np

from detour._model.growth.arrays import Numbers
from detour._model.growth.messages import owners
from detour._model.growth.routes import Routed
from detour._model.growth.shapes import most_even
from detour._readers.mpi.table import ANY, Calls, Column, Kind

Pair = tuple[int, int]  # two ranks, the lower first
_MOST_AXES = 3
_BUSY = 0.1  # of the messages between the busiest pair


def crossings(calls: Calls) -> dict[Pair, int]:
    """The pairs of peers that lead from one copy to the next, and the axis along which each does.

    The busiest pairs that connect the ranks stay within a copy. Each further pair closes a cycle,
    and taking it to the next copy opens that cycle into a path through all copies.
    """
    rows, count = calls.rows, len(calls.files)
    sends = rows[:, Column.KIND] == Kind.ISEND
    ends = np.sort([owners(calls)[sends], rows[sends, Column.PEER]], axis=0)
    pairs, messages = np.unique(ends[0] * count + ends[1], return_counts=True)
    joined = list(range(count))

    def root(rank: int) -> int:
        while joined[rank] != rank:
            joined[rank] = joined[joined[rank]]
            rank = joined[rank]
        return rank

    closing = []
    for index in np.argsort(-messages, kind="stable"):
        low, high = divmod(int(pairs[index]), count)
        if root(low) != root(high):
            joined[root(low)] = root(high)
        elif low != high:
            closing.append((low, high, messages[index] >= _BUSY * messages.max()))
    busy = collections.Counter(root(low) for low, _, is_busy in closing if is_busy)
    axes = min([_MOST_AXES, *busy.values()]) if busy else 1
    turns: collections.Counter[int] = collections.Counter()
    found = {}
    for low, high, _ in closing:
        found[low, high] = turns[root(low)] % axes
        turns[root(low)] += 1
    return found


def as_copies(calls: Calls, rows: Numbers, copies: int, crossing: dict[Pair, int]) -> Routed:
    axes, count = max(crossing.values(), default=0) + 1, len(calls.files)
    ranks, peers = owners(calls), rows[:, Column.PEER]
    aimed = np.isin(rows[:, Column.KIND], (Kind.ISEND, Kind.IRECV)) & (peers != ANY)
    pairs, pair_of = np.unique((ranks * count + peers)[aimed], return_inverse=True)
    moves = np.zeros((len(pairs), axes), np.int64)
    for index, pair in enumerate(pairs.tolist()):
        own, peer = divmod(pair, count)
        if (axis := crossing.get((min(own, peer), max(own, peer)))) is not None:
            moves[index, axis] = 1 if own < peer else -1
    steps = np.zeros((len(rows), axes), np.int64)
    steps[aimed] = moves[pair_of]
    sides = most_even(copies, (1,) * axes)
    assert sides is not None
    return Routed(rows, ranks, steps, np.zeros_like(ranks), sides, (True,) * axes)
