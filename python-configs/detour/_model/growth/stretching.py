"""Grows a trace by making its grid larger."""

import numpy as np

from detour._model.growth.arrays import Numbers, groups_of, turns_in
from detour._model.growth.families import Seats
from detour._model.growth.grid import Grid
from detour._model.growth.messages import Messages, owners
from detour._model.growth.routes import Routed
from detour._model.growth.shapes import Sides
from detour._model.growth.sides_of_two import directed, mirrored, shifts
from detour._model.growth.sweeps import Sweep, relays
from detour._readers.mpi.table import Calls, Column, Kind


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


def stretched(
    calls: Calls, rows: Numbers, grid: Grid, regular: Messages, sweeps: list[Sweep], sides: Sides
) -> Routed:
    """The other messages go to the player of their peer's role in the same copy."""
    traced = grid.steps(regular)[0]
    way = groups_of(*traced.T)
    turn = turns_in(way, regular.source)
    moves, doubled = directed(traced, regular, way, turn)

    # A receive takes a neighbour's n-th message in its direction, whoever that neighbour plays.
    rows = rows.copy()
    steps = np.zeros((len(rows), len(sides)), np.int64, order="F")
    in_grid, both_ways = np.zeros(len(rows), np.int64), np.zeros_like(steps, np.bool_)
    for ends, sign in ((regular.send, 1), (regular.receive, -1)):
        rows[ends, Column.COMMUNICATOR] = len(calls.communicators) + way
        rows[ends, Column.TAG], rows[ends, Column.SIZE] = turn, regular.size
        steps[ends], in_grid[ends], both_ways[ends] = sign * moves, 1, doubled
    routed = Routed(rows, owners(calls), steps, in_grid, sides, grid.periodic)

    grows = np.array(sides) > 2
    sweeps = [sweep for sweep in sweeps if grows[sweep.axis]]
    axes = (((steps != 0) & grid.halves) | both_ways) & grows
    for sweep in sweeps:
        axes[sweep.ends] = False
    wider, firsts = mirrored(routed, axes)
    for axis in np.flatnonzero(grid.halves & grows).tolist():
        ends = shifts(routed, regular.where(grid.faces(regular, axis)))
        # The twin of such a send is a receive, and the other way round.
        twins = firsts[ends[axes[ends, axis]]] + 1
        wider.rows[twins, Column.KIND] = Kind.ISEND + Kind.IRECV - wider.rows[twins, Column.KIND]
    return relays(wider, [sweep.moved(firsts) for sweep in sweeps])
