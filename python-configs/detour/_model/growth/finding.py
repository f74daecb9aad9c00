"""Finds the process grid of a trace."""

import itertools
from collections.abc import Iterator

import numpy as np

from detour._base.errors import DetourError
from detour._model.growth.arrays import groups_of, turns_in
from detour._model.growth.families import Family, axes_spanned
from detour._model.growth.grid import Grid
from detour._model.growth.messages import Messages
from detour._model.growth.shapes import Sides, factors, written
from detour._readers.mpi.table import Calls, Column, Kind

PEERS = "the peers"
_MOST_AXES = 4
# The share of the messages that a grid must account for, if it is named and if it is guessed.
_ENOUGH, _CONVINCING = 0.5, 0.75
# Diagonal neighbours can explain nearly anything on few ranks, so they count for less.
_DIAGONAL = 0.75


def _in_order(sides: Sides, origin: str) -> Grid:
    return Grid(sides, np.arange(np.prod(sides)), (False,) * len(sides), origin)


def _all_grids(ranks: int, origin: str) -> Iterator[Grid]:
    for count in range(1, _MOST_AXES + 1):
        for rising in factors(ranks, count, 2):
            for sides in sorted(set(itertools.permutations(rising))):
                yield _in_order(sides, origin)


def _declared(calls: Calls, messages: Messages) -> Iterator[Grid]:
    for each in dict.fromkeys(calls.cartesians):
        members = calls.communicators[each.communicator]
        axes = [axis for axis, side in enumerate(each.sides) if side > 1][::-1]
        if len(members) == len(calls.files) and axes:
            periodic = tuple(each.periodic[axis] for axis in axes)
            sides = tuple(each.sides[axis] for axis in axes)
            grid = Grid(sides, np.array(members), periodic, "MPI_Cart_create")
            yield grid.wrapped_as(messages, periodic)


def _fit(grid: Grid, messages: Messages) -> float:
    """How well the grid accounts for the messages, or 0 if it does not for enough of them."""
    regular = grid.regular(messages)
    if not len(messages) or regular.mean() < _ENOUGH:
        return 0
    moves = np.count_nonzero(grid.offsets(messages.source, messages.target), axis=1)
    return float(np.mean(regular * np.where(moves > 1, _DIAGONAL, 1)))


def is_all_to_all(ranks: int, messages: Messages) -> bool:
    """Whether all pairs of ranks exchange about as much. A halo's corners mostly get less."""
    pairs = groups_of(messages.source, messages.target)
    counts, sizes = np.bincount(pairs), np.bincount(pairs, messages.size)
    whole = ranks > 3 and len(counts) == ranks * (ranks - 1)
    return whole and all(each.max() <= 1.5 * each.min() for each in (counts, sizes))


def _move_as_one(grid: Grid, messages: Messages) -> bool:
    """Whether the n-th messages of all ranks take the same steps, as in a halo on sides of 3."""
    steps, turns = grid.steps(messages)[0], turns_in(messages.source)
    return set(grid.sides) == {3} and groups_of(turns, *steps.T).max() == turns.max()


def _convinces(grid: Grid, messages: Messages) -> bool:
    regular = messages.where(grid.regular(messages))
    moves = grid.offsets(regular.source, regular.target) != 0
    return len(regular) >= _CONVINCING * len(messages) and bool(moves.any(axis=0).all())


def _from_peers(ranks: int, messages: Messages) -> Grid | None:
    pairs, counts = np.unique(messages.source * ranks + messages.target, return_counts=True)
    best, found = 0.0, None
    for grid in _all_grids(ranks, PEERS):
        apart = np.abs(grid.offsets(*np.divmod(pairs, ranks)))
        near = ((apart <= 1) | (apart == np.array(grid.sides) - 1)).all(axis=1)
        if counts[near].sum() > max(best, _ENOUGH) * len(messages):
            wrapped = grid.wrapped_as(messages)
            if (fit := _fit(wrapped, messages)) > best and _convinces(wrapped, messages):
                best, found = fit, wrapped
    return found


def _from_teams(calls: Calls, families: list[Family]) -> Grid | None:
    """A grid whose every axis is told from the others by some rows or columns."""
    made = [family for family in families if not calls.of_nodes.issuperset(family.parts)]
    best, found = 1, None
    for grid in _all_grids(len(calls.files), "the communicators"):
        spans = {axes_spanned(family, grid) or () for family in made}
        spans -= {(), tuple(range(len(grid.sides)))}
        marks = {frozenset(s for s in spans if axis in s) for axis in range(len(grid.sides))}
        if len(spans) > best and len(marks) == len(grid.sides):
            best, found = len(spans), grid
    return found


def found_grid(calls: Calls, messages: Messages, families: list[Family]) -> Grid | None:
    messages = messages.where(messages.source != messages.target)
    declared = list(_declared(calls, messages))
    if is_all_to_all(len(calls.files), messages):
        # On short sides all ranks are neighbours.
        halos = [grid for grid in declared if grid.halves.all()]
        grids = [*declared, _from_peers(len(calls.files), messages)]
        halos += [grid for grid in grids if grid and _move_as_one(grid, messages)]
        return halos[0] if halos else _from_teams(calls, families)
    best = max(declared, key=lambda grid: _fit(grid, messages), default=None)
    if best and _fit(best, messages):
        return best
    if by_peers := _from_peers(len(calls.files), messages):
        # A few messages round a ring must not hide the rows and columns that do the work.
        apart = [k for each in families if not axes_spanned(each, by_peers) for k in each.parts]
        meetings = calls.rows[calls.rows[:, Column.KIND] >= Kind.BARRIER, Column.COMMUNICATOR]
        if np.isin(meetings, apart).sum() < len(messages):
            return by_peers
    for grid in declared:
        spans = [axes_spanned(family, grid) or grid.sides for family in families]
        if not len(messages) or any(len(axes) < len(grid.sides) for axes in spans):
            return grid
    return _from_teams(calls, families) or by_peers


def stated_grid(calls: Calls, messages: Messages, sides: Sides) -> Grid:
    """Programs count ranks up along the last axis first, as MPI does, or along the first."""
    messages = messages.where(messages.source != messages.target)
    grids = [grid for grid in _declared(calls, messages) if grid.sides == sides]
    grids += [_in_order(each, "`grid`").wrapped_as(messages) for each in (sides, sides[::-1])]
    best = max(grids, key=lambda grid: _fit(grid, messages))
    if len(messages) and not _fit(best, messages):
        raise DetourError(
            f"app.grid: most of the trace's messages do not go to neighbours in a grid of "
            f'{written(sides)}. Correct the shape, or give "auto".'
        )
    return best
