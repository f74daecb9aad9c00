"""Tries a grid out on a few ranks, since ranks that never met in the trace may deadlock.

So may two of one colour in a red-black exchange, at the seam of a periodic side of odd length.
"""

import dataclasses
import math
import weakref

import numpy as np

from detour import _native
from detour._base.errors import DetourError
from detour._base.units import LARGEST_SIZE
from detour._model.growth.check import STAND_IN, replayed_time
from detour._model.growth.copies import crossings
from detour._model.growth.grid import Grid
from detour._model.growth.packing import packed
from detour._model.growth.plan import Plan
from detour._model.growth.shapes import Sides, most_even, written
from detour._readers.mpi.table import Calls

_USUAL_S = 65535
_OUTCOMES: weakref.WeakKeyDictionary[Plan, dict[tuple[Sides, int], bool]]
_OUTCOMES = weakref.WeakKeyDictionary()


def _finishes(plan: Plan, calls: Calls, sides: Sides, eager: int) -> bool:
    def scripts(ranks: int, _: int, lowering: _native.Lowering) -> _native.Scripts:
        table = packed(dataclasses.replace(plan, shape=sides), calls, None, ranks, 1)
        return _native.replay(table, [], ranks, True, True, {}, lowering)

    known = _OUTCOMES.setdefault(plan, {})
    if (sides, eager) not in known:
        try:
            replayed_time(scripts, math.prod(sides), 1, STAND_IN.replace(S=eager))
        except DetourError:
            known[sides, eager] = False
        else:
            known[sides, eager] = True
    return known[sides, eager]


def _is_safe(plan: Plan, calls: Calls, grid: Grid, sides: Sides) -> bool:
    small, large = np.array(grid.sides), np.array(sides)
    if not np.where(grid.periodic, large % small, large - small).any():
        return True
    # The least grid with the same seams, in which every role that can is an inner rank.
    unit = np.where(np.array(grid.periodic) | grid.halves, small, small - 2)
    least = small + 1 + grid.halves
    sample = tuple(np.minimum(large, least + (large - least) % unit).tolist())
    if _finishes(plan, calls, sample, _USUAL_S):
        return True
    # What the trace cannot do on its own ranks is no fault of the grid.
    if _finishes(plan, calls, grid.sides, _USUAL_S):
        return False
    return _finishes(plan, calls, sample, LARGEST_SIZE) or not _finishes(
        plan, calls, grid.sides, LARGEST_SIZE
    )


def rehearsed(plan: Plan, calls: Calls, ranks: int, per_node: int) -> Plan:
    """If the most even grid deadlocks: one of whole copies of the trace's, or else no grid."""
    grid, sides = plan.grid, plan.sides_on(ranks, per_node)
    if grid is None or sides is None or plan.shape or _is_safe(plan, calls, grid, sides):
        return plan
    if ranks % plan.traced:
        below = ranks - ranks % plan.traced
        raise DetourError(
            f"machine: the trace's ranks would deadlock in a grid of {written(sides)}. Give it a "
            f"multiple of their number, such as {below:,} or {below + plan.traced:,}."
        )
    copies = most_even(ranks // plan.traced, (1,) * len(sides)) or ()
    tiled = tuple(map(int.__mul__, copies, grid.sides))
    if _is_safe(plan, calls, grid, tiled):
        return dataclasses.replace(plan, shape=tiled)
    families = [
        dataclasses.replace(family, rule="copies") if family.rule == "grid" else family
        for family in plan.families
    ]
    return dataclasses.replace(
        plan, families=families, grid=None, regular=None, crossing=crossings(calls), given_up=grid
    )
