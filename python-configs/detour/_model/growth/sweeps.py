"""Makes the inner ranks of a wavefront from a trace that has only its two ends.

An inner rank receives, computes and sends. The first rank of the trace lacks the receive, and the
last one the send.
"""

import dataclasses
from typing import Self

import numpy as np

from detour._model.growth.arrays import Flags, Numbers, groups_of, largest_in, turns_in
from detour._model.growth.grid import Grid
from detour._model.growth.messages import Messages, owners, so_far
from detour._model.growth.routes import Routed
from detour._readers.mpi.table import Calls, Column, Kind, Mode

# A computation is a block's if it has this share of the usual one between two messages.
_BLOCK = 0.25
# An axis has a wavefront if this share of its messages look like one.
_ENOUGH = 0.25
# A computation holds more than a block if it is so much longer than that on the other rank.
_LONGER = 1.25
# Blocks stream if this share of the messages follow one in the same direction, after a block.
_STREAMING = 0.6


@dataclasses.dataclass(frozen=True)
class Sweep:
    """The messages of a wavefront along one axis, as rows of the trace."""

    axis: int
    sends: Numbers
    receives: Numbers
    made: Numbers  # for each send, the row after the computation that leads to it
    used: Numbers  # for each receive, the row after the computation that needs it

    @property
    def ends(self) -> Numbers:
        return np.concatenate([self.sends, self.receives])

    @property
    def rows(self) -> tuple[Numbers, ...]:
        return self.sends, self.receives, self.made, self.used

    def moved(self, rows: Numbers) -> Self:
        return type(self)(self.axis, *(rows[each] for each in self.rows))


def crosses(along: Messages) -> Flags:
    """Whether a message is under way together with one in the other direction."""
    # The last message that the receiver sends before its receive, and where that one is taken.
    last = np.maximum(np.searchsorted(along.send, along.receive) - 1, 0)
    is_back = (along.source[last] == along.target) & (along.send[last] < along.receive)
    crossing: Flags = is_back & (along.receive[last] > along.send)
    return crossing


def _receivers_lag(calls: Calls, chosen: Messages, least: float) -> bool:
    """Whether a receiver has yet to do the block that its sender has done.

    In a halo exchange both have done it, although the calls may come in the same order. It shows
    in the first and the last message between two collectives, and where the direction changes.
    Block after block in one direction, and then in the other, is a wavefront in any case.
    """
    rows, ranks = calls.rows, owners(calls)
    gaps, meets = rows[:, Column.COMPUTE], rows[:, Column.KIND] >= Kind.BARRIER
    stretch = groups_of(ranks, np.cumsum(meets) - meets)
    work = so_far(calls, gaps)
    since = work + largest_in(stretch, gaps - work)
    until = largest_in(stretch, work) - work

    pair = groups_of(np.minimum(chosen.source, chosen.target), chosen.epoch)
    low_end = np.minimum(chosen.send, chosen.receive)
    first, last = low_end == -largest_in(pair, -low_end), low_end == largest_in(pair, low_end)
    ahead = (since[chosen.send] - since[chosen.receive])[first]
    behind = (until[chosen.receive] - until[chosen.send])[last]

    ends = np.sort(np.concatenate([chosen.send, chosen.receive]))
    sends = rows[ends, Column.KIND] == Kind.ISEND
    within, works = np.diff(stretch[ends]) == 0, np.diff(work[ends]) >= least
    turns = sends[:-1] & ~sends[1:] & within
    if turns.any() and np.mean((works & (sends[:-1] == sends[1:]))[within]) > _STREAMING:
        return True
    works_at_turns = turns.any() and np.mean(works[turns]) > 0.5
    return bool(min(np.median(ahead), np.median(behind)) >= least and not works_at_turns)


def _sweep_along(calls: Calls, along: Messages, axis: int) -> Sweep | None:
    rows, ranks = calls.rows, owners(calls)
    work = so_far(calls, rows[:, Column.COMPUTE])
    ends = np.sort(np.concatenate([along.send, along.receive]))
    between = np.diff(work[ends])[np.diff(ranks[ends]) == 0]
    if not len(between):
        return None
    # At a turn of the wave two messages follow each other at once, but at most every other time.
    least = max(_BLOCK * np.quantile(between, 0.6), 1)
    blocks = np.flatnonzero(rows[:, Column.COMPUTE] >= least)
    if not len(blocks):
        return None
    made = blocks[np.maximum(np.searchsorted(blocks, along.send, "right") - 1, 0)]
    used = blocks[np.minimum(np.searchsorted(blocks, along.receive, "right"), len(blocks) - 1)]
    met = np.cumsum(rows[:, Column.KIND] >= Kind.BARRIER)

    def is_alone(own: Numbers, others: Numbers, first: Numbers, last: Numbers) -> Flags:
        """Whether none of the others, and no collective, lies from the first row to the last."""
        others = np.sort(others)
        clear = np.searchsorted(others, first) == np.searchsorted(others, last)
        same = (ranks[first] == ranks[own]) & (ranks[last] == ranks[own]) & (first <= last)
        alone: Flags = clear & same & (met[np.maximum(last - 1, first)] == met[first])
        return alone

    is_made = is_alone(along.send, along.receive, made, along.send)
    is_made &= rows[made, Column.KIND] < Kind.BARRIER
    is_used = is_alone(along.receive, along.send, along.receive, used)
    chosen = is_made & is_used & ~crosses(along)
    if chosen.mean() < _ENOUGH or not _receivers_lag(calls, along.where(chosen), least):
        return None
    return Sweep(axis, along.send[chosen], along.receive[chosen], made[chosen], used[chosen])


def passed_on(calls: Calls, grid: Grid, messages: Messages) -> list[Sweep]:
    """The wavefronts along open sides of 2: messages with work before and after, and no answer."""
    axes = np.flatnonzero(grid.halves).tolist()
    found = (_sweep_along(calls, messages.where(grid.faces(messages, k)), k) for k in axes)
    return [sweep for sweep in found if sweep]


def _block(own: Numbers, other: Numbers) -> Numbers:
    """The part of a computation that is the block's. At the message's other end it is the same.

    The first block of a wave and the last cannot be told from the work beside them.
    """
    return np.where(own > _LONGER * other, other, own)


def relays(routed: Routed, sweeps: list[Sweep]) -> Routed:
    """Adds a receive before the work of each send, and a send after the work of each receive."""
    if not sweeps:
        return routed
    rows, gaps = routed.rows, routed.rows[:, Column.COMPUTE]
    sends, receives, made, used = (
        np.concatenate(each) for each in zip(*(sweep.rows for sweep in sweeps), strict=True)
    )
    ahead, after = _block(gaps[made], gaps[used]), _block(gaps[used], gaps[made])
    # Where the wave turns back, the last block of one direction and the first of the other adjoin.
    turns = np.concatenate([np.intersect1d(sweep.made, sweep.used) for sweep in sweeps])
    ahead = np.minimum(ahead, gaps[made] // np.where(np.isin(made, turns), 2, 1))
    after = np.minimum(after, gaps[used] // np.where(np.isin(used, turns), 2, 1))

    # Each added send is waited for before the next block, when all else for this one is posted.
    twins = np.repeat(np.concatenate([receives, sends]), 2)
    added = rows[twins]
    passing, taking = np.split(added, [2 * len(receives)])
    passing[:, Column.KIND] = np.tile([Kind.WAIT, Kind.ISEND], len(receives))
    taking[:, Column.KIND] = np.tile([Kind.IRECV, Kind.WAIT], len(sends))
    added[:, Column.MODE], added[:, Column.REQUEST] = (
        Mode.STANDARD,
        rows[:, Column.REQUEST].max() + 1,
    )
    passing[:, Column.REQUEST] += 1 + np.repeat(turns_in(used), 2)

    # Each row stands at a moment within the computation before one of the trace's own.
    own = np.arange(len(rows))
    within = np.concatenate([np.repeat(used, 2), np.repeat(made, 2), own])
    moments = np.concatenate(
        [np.outer(after, [0, 1]).ravel(), np.repeat(gaps[made] - ahead, 2), gaps]
    )
    order = np.lexsort((moments, within))
    within, moments, rows = within[order], moments[order], np.concatenate([added, rows])[order]
    follows = np.diff(within, prepend=-1) == 0
    rows[:, Column.COMPUTE] = np.where(follows, np.diff(moments, prepend=0), moments)
    source = np.append(twins, own)[order]
    return dataclasses.replace(
        routed,
        rows=rows,
        owners=routed.owners[source],
        steps=np.concatenate([-routed.steps[twins], routed.steps])[order],
        in_grid=routed.in_grid[source],
    )
