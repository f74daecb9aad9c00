"""Packs a grown trace into the lists of numbers that both engines take."""

import numpy as np

from detour._model.growth.arrays import Numbers, groups_of, largest_in, turns_in
from detour._model.growth.copies import as_copies
from detour._model.growth.families import Family, team_sizes, teams_of
from detour._model.growth.plan import Plan
from detour._model.growth.routes import Routed
from detour._model.growth.stretching import stretched
from detour._readers.mpi.table import Calls, Column, Kind

# An all-to-all keeps each rank's total, down to so many bytes for each peer.
_FEW_BYTES = 8


def _settle_collectives(
    rows: Numbers, owners: Numbers, families: list[Family], sizes: list[dict[int, int]]
) -> None:
    """Gives them the columns that motifs/mpi/trace.hpp describes.

    `sizes` has, for each family, the ranks in the team that each of its parts becomes.
    """
    chosen = rows[:, Column.KIND] >= Kind.BARRIER
    calls = rows[chosen]
    parts = calls[:, Column.COMMUNICATOR].copy()
    family_of, circle_of = np.zeros((2, parts.max(initial=0) + 1), np.int64)
    shrink = np.ones(len(family_of))
    for number, (family, grown) in enumerate(zip(families, sizes, strict=True)):
        for index, members in family.parts.items():
            family_of[index], shrink[index] = number, len(members) / grown[index]
            circle_of[index] = family.number if family.rule == "node" else index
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
    return stretched(calls, rows, plan.grid, plan.regular, sides)


def packed(plan: Plan, calls: Calls, rows: Numbers, ranks: int, per_node: int) -> Numbers:
    """The lists that `MpiTrace::unpack` takes. `rows` are the calls' own, with final sizes."""
    routed, seats = _routed(plan, calls, rows, ranks, per_node), plan.seats_on(ranks, per_node)
    rows, routes = routed.numbered()
    # A program may duplicate a communicator thousands of times.
    partitions: dict[object, tuple[int, tuple[Numbers, Numbers]]] = {}
    numbers, sizes = [], []
    for family in plan.families:
        key = (family.rule, family.axes, *map(tuple, family.parts.values()))
        if key not in partitions:
            partitions[key] = (len(partitions), teams_of(family, seats))
        numbers.append(partitions[key][0])
        sizes.append(team_sizes(family, seats, partitions[key][1]))
    _settle_collectives(rows, routed.owners, plan.families, sizes)
    starts = np.searchsorted(routed.owners, np.arange(plan.traced + 1))
    lists = [starts, rows, seats.roles, routed.sides, routed.periodic, routes, numbers]
    lists += [each for _, teams in partitions.values() for each in teams]
    flat = [np.asarray(each, dtype=np.int64).ravel() for each in lists]
    return np.concatenate([part for each in flat for part in ([len(each)], each)])
