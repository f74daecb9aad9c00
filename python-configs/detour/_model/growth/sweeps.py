"""Makes the inner ranks of a wavefront from a trace that has only its two ends.

An inner rank receives, computes and sends. The first rank of the trace lacks the receive, and the
last one the send.
"""

import dataclasses
from typing import Self

import numpy as np

from detour._model.growth.arrays import Flags, Numbers
from detour._model.growth.grid import Grid
from detour._model.growth.messages import Messages, owners, so_far
from detour._model.growth.routes import Routed
from detour._readers.mpi.table import NO_REQUEST, Calls, Column, Kind, Mode

# A computation is a block's if it has this share of the usual one between two messages.
_BLOCK = 0.25
# An axis has a wavefront if this share of its messages look like one.
_ENOUGH = 0.25


@dataclasses.dataclass(frozen=True)
class Sweep:
    """The messages of a wavefront along one axis, as rows of the trace."""

    sends: Numbers
    receives: Numbers
    made: Numbers  # for each send, the row after the computation that leads to it
    used: Numbers  # for each receive, the row after the computation that needs it

    @property
    def ends(self) -> Numbers:
        return np.concatenate([self.sends, self.receives])

    def moved(self, rows: Numbers) -> Self:
        return type(self)(*(rows[each] for each in vars(self).values()))


def _crosses(along: Messages) -> Flags:
    """Whether a message is under way together with one in the other direction."""
    # The last message that the receiver sends before its receive, and where that one is taken.
    last = np.maximum(np.searchsorted(along.send, along.receive) - 1, 0)
    is_back = (along.source[last] == along.target) & (along.send[last] < along.receive)
    crossing: Flags = is_back & (along.receive[last] > along.send)
    return crossing


def _sweep_along(calls: Calls, along: Messages) -> Sweep | None:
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
    chosen = is_made & is_used & ~_crosses(along)
    if chosen.mean() < _ENOUGH:
        return None
    return Sweep(along.send[chosen], along.receive[chosen], made[chosen], used[chosen])


def passed_on(calls: Calls, grid: Grid, messages: Messages, axes: list[int]) -> list[Sweep]:
    """The wavefronts along these axes: messages with work before and after, and no answer."""
    found = (_sweep_along(calls, messages.where(grid.faces(messages, axis))) for axis in axes)
    return [sweep for sweep in found if sweep]


def relays(routed: Routed, sweeps: list[Sweep]) -> Routed:
    """Adds a receive before the work of each send, and a send after the work of each receive."""
    if not sweeps:
        return routed
    rows = routed.rows.copy()
    sends, receives, made, used = (
        np.concatenate(each) for each in zip(*(vars(s).values() for s in sweeps), strict=True)
    )
    # Where the wave turns back, the last block of one direction and the first of the other adjoin.
    turns = np.concatenate([np.intersect1d(sweep.made, sweep.used) for sweep in sweeps])
    blocks = np.unique(used)
    work = rows[blocks, Column.COMPUTE] // np.where(np.isin(blocks, turns), 2, 1)
    rows[blocks, Column.COMPUTE] -= work

    # The added rows are twins of these, and stand before those rows in this order.
    takes = np.repeat(sends, 2)
    twins = np.concatenate([takes, blocks, receives])
    before = np.concatenate([np.repeat(made, 2), blocks, used])
    late = np.isin(np.repeat(made, 2), turns)
    stage = np.concatenate([3 * late, np.full(len(blocks), 1), np.full(len(receives), 2)])
    added = rows[twins]
    taking, working, passing = np.split(added, [len(takes), len(takes) + len(blocks)])
    added[:, [Column.COMPUTE, Column.MODE]] = 0, Mode.STANDARD
    added[:, Column.REQUEST] = NO_REQUEST
    taking[:, Column.KIND] = np.tile([Kind.IRECV, Kind.WAIT], len(sends))
    taking[:, Column.REQUEST] = rows[:, Column.REQUEST].max() + 1
    working[:, Column.KIND], working[:, Column.COMPUTE] = Kind.COMPUTE, work
    passing[:, Column.KIND] = Kind.ISEND

    old = np.arange(len(rows))
    order = np.lexsort((np.append(stage, np.full(len(old), 4)), np.append(before, old)))
    source = np.append(twins, old)[order]
    return dataclasses.replace(
        routed,
        rows=np.concatenate([added, rows])[order],
        owners=routed.owners[source],
        steps=np.concatenate([-routed.steps[twins], routed.steps])[order],
        in_grid=routed.in_grid[source],
    )
