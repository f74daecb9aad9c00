"""Gives a rank two neighbours along an axis on which the trace has only two ranks."""

import numpy as np

from detour._model.growth.arrays import Flags, Numbers, groups_of, sorting, turns_in
from detour._model.growth.grid import EITHER_WAY
from detour._model.growth.messages import Messages
from detour._model.growth.routes import Routed
from detour._model.growth.sweeps import crosses
from detour._readers.mpi.table import Column, Kind

_HEADER = 8  # bytes: a message of this size may only announce the next
_AT_ONCE = 10**8  # picoseconds of computation between two calls
_RARE = 0.2  # of the messages in one direction


def _signs(choice: Numbers, among: Flags) -> Numbers:
    """For each row, its `choice`-th way to give the flagged axes a sign. Others get 1."""
    signs, rest = np.ones(among.shape, np.int64), choice
    for axis, flagged in enumerate(among.T):
        signs[:, axis] -= 2 * (rest & flagged)
        rest = rest >> flagged
    return signs


def _lone(regular: Messages, way: Numbers, turn: Numbers, kind: Numbers) -> Flags:
    """The messages that have no twin, in a program that mostly sends them in pairs.

    On a periodic side of 2, a program may leave out the second of two equal messages to one rank.
    """
    first = regular.source == regular.source[0]
    own, gaps = way[first], np.diff(regular.work[first], prepend=0)

    def are_odd(begins_run: Flags) -> Flags:
        runs = groups_of(np.cumsum(begins_run), kind[first])
        odd: Flags = (turns_in(runs) + 1 == np.bincount(runs)[runs]) & (turns_in(runs) % 2 == 0)
        return odd

    changes = np.diff(own, prepend=0) != 0
    # The last message of one exchange and the first of the next are no pair.
    singles = np.bincount(own, are_odd(changes | (gaps > np.quantile(gaps, 0.95) / 2)))
    lone = are_odd(changes) & (singles < _RARE * np.bincount(own))[own]
    alike = groups_of(way, turn)
    return np.isin(alike, alike[first][lone])


def directed(
    steps: Numbers, regular: Messages, way: Numbers, turn: Numbers
) -> tuple[Numbers, Flags]:
    """Sends the messages on periodic sides of 2 in each direction in turn, alike on all ranks.

    Also returns the axes along which each goes in both directions.
    """
    either = steps == EITHER_WAY
    if not either.any():
        return steps, either
    _, firsts, alike = np.unique(groups_of(way, turn), return_index=True, return_inverse=True)
    kind = ((regular.size > 0) & (regular.size <= _HEADER)).astype(np.int64)
    lone = _lone(regular, way, turn, kind) & (np.count_nonzero(steps, axis=1) == 1)
    choice = turns_in(way[firsts], np.where(lone, -1, kind)[firsts])[alike]
    return np.where(either, _signs(choice, either), steps), either & lone[:, None]


def _waits(rows: Numbers, owners: Numbers) -> Numbers:
    """For each row that starts a request, the row that waits for it. Others get their own."""
    named = np.flatnonzero(rows[:, Column.REQUEST] >= 0)
    named = named[sorting(groups_of(owners[named], rows[named, Column.REQUEST]))]
    # A wait follows the start that last used its request.
    waiting = np.flatnonzero(rows[named, Column.KIND] == Kind.WAIT)
    found = np.arange(len(rows))
    found[named[waiting - 1]] = named[waiting]
    return found


def mirrored(routed: Routed, axes: Flags) -> tuple[Routed, Numbers]:
    """Repeats each row for both directions along its flagged axes, with the wait for it.

    Also returns where each row's first repetition stands.
    """
    rows = routed.rows
    if not axes.any():
        return routed, np.arange(len(rows))
    copies = 1 << axes.sum(axis=1)
    np.maximum.at(copies, _waits(rows, routed.owners), copies.copy())

    firsts = np.cumsum(copies) - copies
    source = np.repeat(np.arange(len(rows)), copies)
    choice = np.arange(len(source)) - firsts[source]
    more = rows[source]
    more[choice > 0, Column.COMPUTE] = 0
    requests = more[:, Column.REQUEST]
    more[:, Column.REQUEST] = np.where(requests < 0, requests, requests * copies.max() + choice)
    steps = routed.steps[source] * _signs(choice, axes[source])
    rest = (routed.in_grid[source], routed.sides, routed.periodic)
    return Routed(more, routed.owners[source], steps, *rest), firsts


def shifts(routed: Routed, along: Messages) -> Numbers:
    """The rows of messages along an axis that are under way alone, on both their ranks.

    Such is half of an MPI_Sendrecv at the edge. An inner rank has the other half: it passes a
    message on in the same direction, in the same call.
    """
    ends = np.sort(np.concatenate([along.send, along.receive]))
    if not len(ends):
        return ends
    waits = _waits(routed.rows, routed.owners)
    is_apart = np.concatenate([[True], np.maximum.accumulate(waits[ends])[:-1] < ends[1:], [True]])
    alone = ends[is_apart[:-1] & is_apart[1:] & (waits[ends] > ends)]
    # A receive that is posted long before its wait tells nothing of when a send would go.
    work = np.cumsum(routed.rows[:, Column.COMPUTE] > _AT_ONCE)
    blocks = work[waits[along.receive]] == work[along.receive]
    is_shift = np.isin(along.send, alone) & np.isin(along.receive, alone) & blocks & ~crosses(along)
    return np.concatenate([along.send[is_shift], along.receive[is_shift]])
