"""Packs a grown trace into the lists of numbers that both engines take."""

import weakref

import numpy as np

from detour._model.growth.arrays import Numbers, groups_of, largest_in, turns_in
from detour._model.growth.copies import as_copies
from detour._model.growth.families import Family, Teams, teams_of
from detour._model.growth.leaders import with_leaders_calls
from detour._model.growth.plan import Plan
from detour._model.growth.routes import Routed
from detour._model.growth.stretching import stretched
from detour._readers.mpi.table import Calls, Column, Kind

# An all-to-all keeps each rank's total, down to so many bytes for each peer.
_FEW_BYTES = 8


def _settle_collectives(
    rows: Numbers, owners: Numbers, families: list[Family], teams: list[Teams]
) -> None:
    """Gives them the columns that motifs/mpi/trace.hpp describes. Each family has its `teams`."""
    chosen = rows[:, Column.KIND] >= Kind.BARRIER
    calls = rows[chosen]
    parts = calls[:, Column.COMMUNICATOR].copy()
    family_of, circle_of = np.zeros((2, parts.max(initial=0) + 1), np.int64)
    shrink = np.ones(len(family_of))
    for number, (family, grown) in enumerate(zip(families, teams, strict=True)):
        for index, members in family.parts.items():
            family_of[index], shrink[index] = number, len(members) / grown.size_for(members)
            circle_of[index] = family.number if family.follows_nodes else index
    size = calls[:, Column.SIZE]
    spread = np.maximum(
        np.rint(size * shrink[parts]).astype(np.int64), np.minimum(size, _FEW_BYTES)
    )
    calls[:, Column.SIZE] = np.where(calls[:, Column.KIND] == Kind.ALLTOALL, spread, size)
    same_call = groups_of(circle_of[parts], turns_in(parts, owners[chosen]))
    calls[:, Column.TAG] = largest_in(same_call, calls[:, Column.SIZE])
    calls[:, Column.MODE] = largest_in(same_call, calls[:, Column.REQUEST]) >= 0
    calls[:, Column.COMMUNICATOR] = family_of[parts]
    rows[chosen] = calls


def _routed(plan: Plan, calls: Calls, rows: Numbers, ranks: int, per_node: int) -> Routed:
    sides = plan.sides_on(ranks, per_node)
    if ranks == plan.traced or sides is None:
        return as_copies(calls, rows, ranks // plan.traced, plan.crossing)
    assert plan.grid is not None
    assert plan.regular is not None
    return stretched(calls, rows, plan.grid, plan.regular, plan.sweeps, sides)


def _packed(plan: Plan, calls: Calls, rows: Numbers, ranks: int, per_node: int) -> Numbers:
    routed, seats = _routed(plan, calls, rows, ranks, per_node), plan.seats_on(ranks, per_node)
    for family in plan.families:
        if family.leads:
            routed = with_leaders_calls(routed, family, plan.families)
    rows, routes = routed.numbered()
    teams, numbers = teams_of(plan.families, seats)
    _settle_collectives(rows, routed.owners, plan.families, [teams[number] for number in numbers])
    starts = np.searchsorted(routed.owners, np.arange(plan.traced + 1))
    lists = [starts, rows, seats.roles, routed.sides, routed.periodic, routes, numbers]
    lists += [numbers for each in teams for numbers in (each.starts, each.members)]
    flat = [np.asarray(each, dtype=np.int64).ravel() for each in lists]
    return np.concatenate([part for each in flat for part in ([len(each)], each)])


_LATEST: weakref.WeakKeyDictionary[Plan, tuple[object, Numbers]] = weakref.WeakKeyDictionary()


def packed(plan: Plan, calls: Calls, in_place: bool | None, ranks: int, per_node: int) -> Numbers:
    """The lists that `MpiTrace::unpack` takes. A plan's latest are kept, for the baseline."""
    key, latest = (in_place, ranks, per_node), _LATEST.get(plan)
    if latest is None or latest[0] != key:
        table = _packed(plan, calls, calls.sized(in_place), ranks, per_node)
        table.flags.writeable = False
        latest = _LATEST[plan] = key, table
    return latest[1]
