"""What was found in a trace, and the trace that it makes for a machine."""

import dataclasses
import math
import weakref

import numpy as np

from detour._base.errors import DetourError
from detour._model.growth import shapes
from detour._model.growth.arrays import Numbers, groups_of, largest_in, turns_in
from detour._model.growth.copies import Pair, as_copies, crossings
from detour._model.growth.families import Family, Seats, families_of, ruled, teams_of
from detour._model.growth.fields import Rule, Wish
from detour._model.growth.finding import found_grid, stated_grid
from detour._model.growth.grid import Grid
from detour._model.growth.messages import Messages, paired
from detour._model.growth.routes import Routed
from detour._model.growth.shapes import Sides, written
from detour._model.growth.stretching import seats_in, stretched
from detour._readers.mpi.table import Calls, Column, Kind

_FEW_BYTES = 8


@dataclasses.dataclass(frozen=True)
class Plan:
    traced: int  # ranks
    families: list[Family]
    messages: int  # between different ranks
    are_paired: bool
    grid: Grid | None = None
    regular: Messages | None = None  # the messages that follow the grid
    shape: Sides | None = None  # of the machine's grid, if the user gave it
    crossing: dict[Pair, int] = dataclasses.field(default_factory=dict)  # without a grid

    def sides_on(self, ranks: int, per_node: int) -> Sides | None:
        """The machine's grid, or None if it runs copies."""
        if self.grid is None:
            if ranks % self.traced:
                below = ranks - ranks % self.traced
                near = " or ".join(f"{count:,}" for count in (below, below + self.traced) if count)
                raise DetourError(
                    f"machine: its {ranks:,} ranks are no multiple of the trace's "
                    f"{self.traced:,}, which runs as copies. Give it {near} ranks."
                )
            return None
        if self.shape is None:
            return shapes.grown(self.grid.sides, ranks, per_node)
        if ranks not in (self.traced, math.prod(self.shape)):
            raise DetourError(
                f"app.grid: {written(self.shape)} has {math.prod(self.shape):,} ranks, but the "
                f"trace has {self.traced:,} and the machine {ranks:,}. Give the shape of one of "
                'those, or "auto".'
            )
        return self.grid.sides if ranks == self.traced else self.shape

    def seats_on(self, ranks: int, per_node: int) -> Seats:
        sides = self.sides_on(ranks, per_node)
        if sides is None or self.grid is None or ranks == self.traced:
            return Seats(np.arange(ranks) % self.traced, per_node)
        return seats_in(self.grid, sides, per_node)


def _require_room(shape: Sides, grid: Grid | None, traced: int) -> None:
    if grid is None:
        raise DetourError(
            f"app.grid: {written(shape)} is not the shape of the trace's {traced:,} ranks, in "
            'which no grid was found. Give their shape, or "auto".'
        )
    if len(shape) != len(grid.sides) or any(map(int.__lt__, shape, grid.sides)):
        raise DetourError(
            f"app.grid: {written(shape)} cannot hold the trace's grid of {written(grid.sides)}. "
            "Give as many sides, and none that is shorter."
        )


def _made(calls: Calls, wish: Wish, rules: dict[int, Rule]) -> Plan:
    traced, families = len(calls.files), families_of(calls)
    messages = paired(calls)
    sends = calls.rows[:, Column.KIND] == Kind.ISEND
    count = int(np.count_nonzero(sends if messages is None else messages.source != messages.target))
    grid = shape = None
    if not isinstance(wish, str):
        shape = tuple(side for side in reversed(wish) if side > 1)
        if messages is None:
            raise DetourError(
                "app.grid: the trace does not tell the source of each message, so no grid can "
                'grow. Record it with `detour trace`, or give "auto".'
            )
    if messages is not None and shape and math.prod(shape) == traced:
        grid, shape = stated_grid(calls, messages, shape), None
    elif messages is not None and wish != "copies":
        grid = found_grid(calls, messages, families)
    if shape:
        _require_room(shape, grid, traced)
    plan = Plan(traced, ruled(families, calls, grid, rules), count, messages is not None)
    if grid is None or messages is None:
        return plan if wish == "copies" else dataclasses.replace(plan, crossing=crossings(calls))
    regular = messages.where(grid.regular(messages))
    return dataclasses.replace(plan, grid=grid, regular=regular, shape=shape or None)


_KEPT: weakref.WeakKeyDictionary[Calls, dict[object, Plan]] = weakref.WeakKeyDictionary()


def plan_for(calls: Calls, wish: Wish, rules: dict[int, Rule]) -> Plan:
    kept, key = _KEPT.setdefault(calls, {}), (wish, *sorted(rules.items()))
    if key not in kept:
        kept[key] = _made(calls, wish, rules)
    return kept[key]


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


def team_sizes(family: Family, seats: Seats, teams: tuple[Numbers, Numbers]) -> dict[int, int]:
    """For each of its parts, the ranks of the largest team that it becomes."""
    sizes = np.diff(teams[0])
    largest = np.zeros(seats.roles.max() + 1, np.int64)
    np.maximum.at(largest, seats.roles[teams[1]], np.repeat(sizes, sizes))
    return {index: int(largest[members].max()) for index, members in family.parts.items()}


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
