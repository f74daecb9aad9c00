"""Grows a trace by making its grid larger."""

import numpy as np

from detour._model.growth.arrays import Flags, Numbers, groups_of, turns_in
from detour._model.growth.families import Seats
from detour._model.growth.grid import EITHER_WAY, Grid
from detour._model.growth.messages import Messages, owners
from detour._model.growth.routes import Routed
from detour._model.growth.shapes import Sides
from detour._model.growth.sweeps import passed_on, relays
from detour._readers.mpi.table import Calls, Column, Kind

_HEADER = 8  # bytes: a message of this size may only announce the next
_RARE = 0.2  # of the messages in one direction


def seats_in(grid: Grid, sides: Sides, per_node: int) -> Seats:
    """A periodic side repeats. An open one keeps its two ends, and repeats what lies between."""
    places = np.stack(np.unravel_index(np.arange(np.prod(sides)), sides, order="F"), axis=1)
    traced = []
    for place, small, side, wraps in zip(places.T, grid.sides, sides, grid.periodic, strict=True):
        if wraps or small == 2:
            traced.append(place % small)
        else:
            inner = np.where(place == side - 1, small - 1, 1 + (place - 1) % (small - 2))
            traced.append(np.where(place == 0, 0, inner))
    return Seats(grid.ranks[np.ravel_multi_index(traced, grid.sides, order="F")], per_node, places)


def _signs(choice: Numbers, among: Flags) -> Numbers:
    """For each row, its `choice`-th way to give the flagged axes a sign. Others get 1."""
    bits = (choice[:, None] >> np.maximum(np.cumsum(among, axis=1) - 1, 0)) & 1
    return np.where(among, 1 - 2 * bits, 1)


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


def _directed(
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


def _mirrored(routed: Routed, axes: Flags) -> tuple[Routed, Numbers]:
    """Repeats each row for both directions along its flagged axes, with the wait for it.

    Also returns where each row's first repetition stands.
    """
    rows = routed.rows
    copies = 1 << axes.sum(axis=1)
    # A wait follows the start that last used its request.
    named = np.flatnonzero(rows[:, Column.REQUEST] >= 0)
    named = named[np.lexsort((rows[named, Column.REQUEST], routed.owners[named]))]
    waits = np.flatnonzero(rows[named, Column.KIND] == Kind.WAIT)
    copies[named[waits]] = copies[named[waits - 1]]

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


def stretched(calls: Calls, rows: Numbers, grid: Grid, regular: Messages, sides: Sides) -> Routed:
    """The other messages go to the player of their peer's role in the same copy."""
    traced = grid.steps(regular)[0]
    way = groups_of(*traced.T)
    turn = turns_in(way, regular.source)
    moves, doubled = _directed(traced, regular, way, turn)

    # A receive takes a neighbour's n-th message in its direction, whoever that neighbour plays.
    rows = rows.copy()
    steps = np.zeros((len(rows), len(sides)), np.int64)
    in_grid, both_ways = np.zeros(len(rows), np.int64), np.zeros(steps.shape, np.bool_)
    for ends, sign in ((regular.send, 1), (regular.receive, -1)):
        rows[ends, Column.COMMUNICATOR] = len(calls.communicators) + way
        rows[ends, Column.TAG] = turn
        steps[ends], in_grid[ends], both_ways[ends] = sign * moves, 1, doubled
    routed = Routed(rows, owners(calls), steps, in_grid, sides, grid.periodic)

    # No traced rank has neighbours on both sides of an open side of 2.
    grows = np.array(sides) > 2
    halves = (np.array(grid.sides) == 2) & ~np.array(grid.periodic) & grows
    sweeps = passed_on(calls, grid, regular, np.flatnonzero(halves).tolist())
    axes = ((steps != 0) & halves) | (both_ways & grows)
    for sweep in sweeps:
        axes[sweep.ends] = False
    mirrored, firsts = _mirrored(routed, axes)
    return relays(mirrored, [sweep.moved(firsts) for sweep in sweeps])
