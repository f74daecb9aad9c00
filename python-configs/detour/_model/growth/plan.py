"""What was found in a trace, and which of its ranks those of a machine play."""

import dataclasses
import math
import weakref

import numpy as np

from detour._base.errors import DetourError
from detour._model.growth import shapes
from detour._model.growth.copies import Pair, crossings
from detour._model.growth.families import Family, Seats, families_of, ruled
from detour._model.growth.fields import Rule, Wish
from detour._model.growth.finding import found_grid, is_all_to_all, stated_grid
from detour._model.growth.grid import Grid
from detour._model.growth.messages import Messages, paired
from detour._model.growth.shapes import Sides, written
from detour._model.growth.stretching import seats_in
from detour._model.growth.sweeps import Sweep, passed_on
from detour._readers.mpi.table import Calls, Column, Kind


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    traced: int  # ranks
    families: list[Family]
    messages: int  # between different ranks
    are_paired: bool
    is_separate: bool  # whether the user asked for separate copies
    grid: Grid | None = None
    regular: Messages | None = None  # the messages that follow the grid
    sweeps: list[Sweep] = dataclasses.field(default_factory=list)
    shape: Sides | None = None  # of the machine's grid, if it is not to be the most even one
    crossing: dict[Pair, int] = dataclasses.field(default_factory=dict)  # without a grid
    is_all_to_all: bool = False  # whether it has no grid, and all ranks send to all
    given_up: Grid | None = None  # a grid that would deadlock on the machine

    def sides_on(self, ranks: int, per_node: int) -> Sides | None:
        """The machine's grid, or None if it runs copies."""
        if self.grid is None:
            if ranks % self.traced:
                below = ranks - ranks % self.traced
                near = " or ".join(f"{count:,}" for count in (below, below + self.traced) if count)
                raise DetourError(
                    f"machine: its {ranks:,} ranks are no multiple of the trace's "
                    f"{self.traced:,}, which runs as copies. Give it {near} ranks, or, if the "
                    "trace's ranks form a grid, give its shape as `grid`."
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
    families = ruled(families, calls, grid, rules)
    plan = Plan(traced, families, count, messages is not None, wish == "copies")
    if grid is None or messages is None:
        if plan.is_separate:
            return plan
        others = messages and messages.where(messages.source != messages.target)
        to_all = bool(others and is_all_to_all(traced, others))
        return dataclasses.replace(plan, crossing=crossings(calls), is_all_to_all=to_all)
    regular = messages.where(grid.regular(messages))
    sweeps = passed_on(calls, grid, regular)
    return dataclasses.replace(plan, grid=grid, regular=regular, sweeps=sweeps, shape=shape or None)


_KEPT: weakref.WeakKeyDictionary[Calls, dict[object, Plan]] = weakref.WeakKeyDictionary()


def plan_for(calls: Calls, wish: Wish, rules: dict[int, Rule]) -> Plan:
    kept, key = _KEPT.setdefault(calls, {}), (wish, *sorted(rules.items()))
    if key not in kept:
        kept[key] = _made(calls, wish, rules)
    return kept[key]
