"""A trace's communicators, and the teams that they become on a larger machine."""

import dataclasses
import itertools
from collections.abc import Mapping

import numpy as np

from detour._base.errors import DetourError
from detour._model.growth.arrays import Numbers, groups_of, turns_in
from detour._model.growth.fields import Rule
from detour._model.growth.grid import Grid
from detour._readers.mpi.table import Calls, Column, Kind


@dataclasses.dataclass(frozen=True)
class Family:
    """The communicators that one call made on different ranks, such as all rows of a grid."""

    number: int  # the index of the first in Calls.communicators
    parts: dict[int, list[int]]  # the members of those that have collectives, by that index
    rule: Rule = "copies"
    axes: tuple[int, ...] = ()  # that each spans, under the rule "grid"


def families_of(calls: Calls) -> list[Family]:
    """Those that have collectives. A trace tells only the order in which each rank made them."""
    rows, everyone = calls.rows, calls.communicators
    used = set(np.unique(rows[rows[:, Column.KIND] >= Kind.BARRIER, Column.COMMUNICATOR]).tolist())
    found: list[list[int]] = []
    held: list[int] = []  # each one's ranks, as bits
    passed: dict[int, int] = {}  # by members: how many families are known to have one of them
    offsets = [tuple(member - min(members) for member in members) for members in everyone]
    for index, members in enumerate(everyone):
        bits = sum(1 << member for member in members)
        free = (k for k in range(passed.get(bits, 0), len(found)) if not held[k] & bits)
        passed[bits] = first = next(free, len(found))
        alike = (k for k in itertools.chain([first], free) if k < len(found))
        family = next((k for k in alike if offsets[found[k][0]] == offsets[index]), first)
        if family == len(found):
            found.append([])
            held.append(0)
        found[family].append(index)
        held[family] |= bits
    families = (Family(each[0], {k: everyone[k] for k in each if k in used}) for each in found)
    return [family for family in families if family.parts]


def axes_spanned(family: Family, grid: Grid) -> tuple[int, ...] | None:
    """If each of its parts is a whole row, column or plane of the grid, and all lie alike."""
    spans = set()
    for members in family.parts.values():
        axes = np.flatnonzero(np.ptp(grid.coordinates[members], axis=0)).tolist()
        if np.prod(np.take(grid.sides, axes)) != len(members):
            return None
        spans.add(tuple(axes))
    return (spans.pop() or None) if len(spans) == 1 else None


def _can_mingle(family: Family, calls: Calls) -> bool:
    """Whether any of the traced ranks could form one of its teams."""
    sequences = set()
    for index, members in family.parts.items():
        rows = calls.rows[calls.starts[members[0]] : calls.starts[members[0] + 1]]
        own = (rows[:, Column.KIND] >= Kind.BARRIER) & (rows[:, Column.COMMUNICATOR] == index)
        sequences.add(rows[own][:, [Column.KIND, Column.PEER]].tobytes())
    return len(sequences) == 1


def _leads_nodes(family: Family, calls: Calls) -> bool:
    """Whether it is a communicator of one rank from each node."""
    nodes = {frozenset(calls.communicators[index]) for index in calls.of_nodes}
    parts = list(family.parts.values())
    # On a single node, MPI_COMM_SELF looks the same, but every rank has it.
    if not nodes or len(parts) == len(calls.files):
        return False
    return all(len(node.intersection(part)) == 1 for node in nodes for part in parts)


def ruled(
    families: list[Family], calls: Calls, grid: Grid | None, given: Mapping[int, Rule]
) -> list[Family]:
    """With the rule that the user gave for each, or else the one that its members suggest."""
    if unknown := sorted(given.keys() - {family.number for family in families}):
        known = ", ".join(str(family.number) for family in families)
        raise DetourError(
            f"app.communicators: the trace has no collective on a communicator {unknown[0]}. "
            + (
                f"Give one of {known}, which `detour trace info` lists."
                if known
                else "Leave it out."
            )
        )

    def with_rule(family: Family) -> Family:
        rule = given.get(family.number)
        if rule == "node" and not _can_mingle(family, calls):
            raise DetourError(
                f"app.communicators: the parts of communicator {family.number} make different "
                'calls, so they cannot be nodes. Give it "split" or "copies".'
            )
        if rule is not None:
            return dataclasses.replace(family, rule=rule)
        if calls.of_nodes.issuperset(family.parts) and _can_mingle(family, calls):
            return dataclasses.replace(family, rule="node")
        if len(calls.communicators[family.number]) == len(calls.files):
            return dataclasses.replace(family, rule="split")
        if _leads_nodes(family, calls):
            return dataclasses.replace(family, rule="split")
        if grid and (axes := axes_spanned(family, grid)):
            return dataclasses.replace(family, rule="grid", axes=axes)
        return family

    return list(map(with_rule, families))


@dataclasses.dataclass(frozen=True)
class Seats:
    """Where the ranks of a machine stand."""

    roles: Numbers  # the traced rank that each plays
    per_node: int
    coordinates: Numbers | None = None  # a row for each, if they form a grid


def teams_of(family: Family, seats: Seats) -> tuple[Numbers, Numbers]:
    """Where each team starts among the members, with their end, and the members."""
    part, place = np.full((2, seats.roles.max() + 1), -1)
    for index, members in family.parts.items():
        part[members], place[members] = index, range(len(members))
    ranks = np.flatnonzero(part[seats.roles] >= 0)
    roles = seats.roles[ranks]
    copies = turns_in(roles)
    keys = {"split": [part[roles]], "copies": [part[roles], copies]}.get(family.rule, [])
    if family.rule == "node":
        keys = [ranks // seats.per_node]
    elif family.rule == "grid" and seats.coordinates is not None:
        keys = list(np.delete(seats.coordinates[ranks], family.axes, axis=1).T)
    team = groups_of(*keys or [part[roles]])
    by_copy = seats.coordinates is None and family.rule != "node"
    order = np.lexsort((place[roles], copies, team) if by_copy else (ranks, team))
    return np.concatenate([[0], np.cumsum(np.bincount(team))]), ranks[order]


def team_sizes(family: Family, seats: Seats, teams: tuple[Numbers, Numbers]) -> dict[int, int]:
    """For each of its parts, the ranks of the largest team that it becomes."""
    sizes = np.diff(teams[0])
    largest = np.zeros(seats.roles.max() + 1, np.int64)
    np.maximum.at(largest, seats.roles[teams[1]], np.repeat(sizes, sizes))
    return {index: int(largest[members].max()) for index, members in family.parts.items()}
