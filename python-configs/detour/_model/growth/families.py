"""A trace's communicators, and the teams that they become on a larger machine."""

import dataclasses
from collections.abc import Mapping, Sequence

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

    @property
    def follows_nodes(self) -> bool:
        """Whether its teams go by the machine's nodes, whatever roles their ranks play."""
        return self.rule in ("node", "leaders")

    @property
    def leads(self) -> bool:
        """Whether only the first rank of each node has it."""
        return self.rule == "leaders" and len(self.parts) == 1


def families_of(calls: Calls) -> list[Family]:
    """Those that have collectives. A trace tells only the order in which each rank made them."""
    rows, everyone = calls.rows, calls.communicators
    meetings = rows[rows[:, Column.KIND] >= Kind.BARRIER]
    made = np.zeros((len(everyone), len(Kind)), np.int64)  # calls, by communicator and kind
    np.add.at(made, (meetings[:, Column.COMMUNICATOR], meetings[:, Column.KIND]), 1)
    found: list[list[int]] = []
    held: list[int] = []  # each one's ranks, as bits
    alike: dict[bytes, list[int]] = {}  # families with one layout and calls, one layout, and all
    passed: dict[tuple[int, bytes], int] = {}

    def first_free(among: Sequence[int], name: bytes, bits: int) -> int | None:
        """Families only gain ranks, so the search for the same members need never go back."""
        at = passed.get((bits, name), 0)
        while at < len(among) and held[among[at]] & bits:
            at += 1
        passed[bits, name] = at
        return among[at] if at < len(among) else None

    for index, members in enumerate(everyone):
        bits = sum(1 << member for member in members)
        layout = np.subtract(members, min(members)).tobytes()
        names = (layout + made[index].tobytes(), layout, b"")
        free = (first_free(alike.setdefault(name, []), name, bits) for name in names)
        family = next((each for each in free if each is not None), None)
        if family is None:
            family = len(found)
            for name in names:
                alike[name].append(family)
            found.append([])
            held.append(0)
        found[family].append(index)
        held[family] |= bits
    families = (Family(each[0], {k: everyone[k] for k in each if made[k].any()}) for each in found)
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
    """Whether it is a communicator of one rank from each node, or every rank has such a one."""
    nodes = {frozenset(calls.communicators[index]) for index in calls.of_nodes}
    parts = list(family.parts.values())
    # On a single node, MPI_COMM_SELF looks the same, but every rank has it.
    if not nodes or len(parts) == len(calls.files):
        return False
    is_whole = sum(map(len, parts)) == len(calls.files) and _can_mingle(family, calls)
    across = all(len(node.intersection(part)) == 1 for node in nodes for part in parts)
    return across and (len(parts) == 1 or is_whole)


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
            return dataclasses.replace(family, rule="leaders")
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


@dataclasses.dataclass(frozen=True)
class Teams:
    """What a family becomes on a machine."""

    starts: Numbers  # of each team among the members, and then their end
    members: Numbers
    largest: Numbers  # by role: the ranks of the largest team in which it is played

    def size_for(self, members: list[int]) -> int:
        return int(self.largest[members].max() or self.largest.max())


def _teams_of(family: Family, seats: Seats) -> Teams:
    part, place = np.full((2, seats.roles.max() + 1), -1)
    for index, members in family.parts.items():
        part[members], place[members] = index, range(len(members))
    ranks = np.flatnonzero(part[seats.roles] >= 0)
    if family.leads:
        ranks = np.arange(0, len(seats.roles), seats.per_node)
    roles = seats.roles[ranks]
    copies = turns_in(roles)
    keys = {
        "split": [part[roles]],
        "copies": [part[roles], copies],
        "node": [ranks // seats.per_node],
        "leaders": [ranks % seats.per_node],
    }.get(family.rule, [])
    if family.rule == "grid" and seats.coordinates is not None:
        keys = list(np.delete(seats.coordinates[ranks], family.axes, axis=1).T)
    team = groups_of(*keys or [part[roles]])
    by_copy = seats.coordinates is None and not family.follows_nodes
    order = np.lexsort((place[roles], copies, team) if by_copy else (ranks, team))
    sizes, largest = np.bincount(team), np.zeros_like(part)
    np.maximum.at(largest, roles, sizes[team])
    return Teams(np.concatenate([[0], np.cumsum(sizes)]), ranks[order], largest)


def teams_of(families: list[Family], seats: Seats) -> tuple[list[Teams], list[int]]:
    """The distinct teams, and which of them each family has. Duplicates may be thousands."""
    distinct: list[Teams] = []
    known: dict[object, int] = {}
    numbers = []
    for family in families:
        key = (family.rule, family.axes, *map(tuple, family.parts.values()))
        numbers.append(known.setdefault(key, len(distinct)))
        if numbers[-1] == len(distinct):
            distinct.append(_teams_of(family, seats))
    return distinct, numbers
