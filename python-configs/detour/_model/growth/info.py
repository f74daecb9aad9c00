"""Tells the user what was found in a trace, how it grows, and what to doubt."""

import dataclasses
import math

import numpy as np

from detour._base.units import readable_time
from detour._model.growth.families import Family, Teams, teams_of
from detour._model.growth.finding import PEERS
from detour._model.growth.grid import Grid
from detour._model.growth.plan import Plan
from detour._model.growth.shapes import Sides, written
from detour._model.machine import Machine
from detour._readers.mpi.table import Calls

# Above this share, messages outside the grid are worth a warning.
_MOST_STRAYS = 0.1
_SMALL = 256  # bytes


def _listed(numbers: list[str]) -> str:
    return ", ".join(numbers[:4]) + f" and {len(numbers) - 4:,} more" * (len(numbers) > 4)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CommunicatorInfo:
    """The communicators that one call of the program made, such as all rows of its grid.

    Attributes:
        number: Its name in `MPITrace.communicators`. The world has 0.
        parts: How many there are in the trace.
        ranks: The ranks of the largest.
        rule: How it grows: "split", "node", "copies", with the "grid", or as the nodes' "leaders".
        grown: The ranks of the largest on the machine.
    """

    number: int
    parts: int
    ranks: int
    rule: str
    grown: int

    def __str__(self) -> str:
        whole = self.rule == "split" and self.parts == 1
        how = {
            "split": "grows with the machine" if whole else "keeps its number of parts",
            "node": "holds the ranks of a node",
            "leaders": "holds a rank of each node",
            "copies": "keeps its size",
            "grid": "grows with the grid",
        }[self.rule]
        size = f"{self.parts:,} of {self.ranks:,}" if self.parts > 1 else f"{self.ranks:,}"
        size += " rank" + "s" * (self.ranks > 1)
        return f"{size}; {how}" + f", to {self.grown:,}" * (self.grown != self.ranks)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TraceInfo:
    """What an MPI trace holds, and how it grows to a machine. It prints as a table.

    Attributes:
        ranks: The number that were traced.
        grid: The sides of their grid, in MPI's order, or None if they run as copies.
        periodic: For each side, whether it wraps around.
        grown: The sides of the grid on the machine, or None.
        communicators: Those that have collectives.
        measured: The seconds that the traced run took.
        replayed: Those that its replay takes on as many ranks, without noise.
        found: What `grid` rests on, in words.
        growth: What becomes of the trace on the machine, in words.
        warnings: What needs a second look.
    """

    ranks: int
    grid: tuple[int, ...] | None
    periodic: tuple[bool, ...] | None
    grown: tuple[int, ...] | None
    communicators: tuple[CommunicatorInfo, ...]
    measured: float
    replayed: float
    found: str
    growth: str
    warnings: tuple[str, ...]

    def _rows(self) -> list[tuple[str, str]]:
        share = f", {self.replayed / self.measured:.1%} of that" if self.measured > 0 else ""
        alike: dict[str, list[str]] = {}
        for each in self.communicators:
            alike.setdefault(str(each), []).append(str(each.number))
        return [
            ("ranks", f"{self.ranks:,}"),
            ("grid", self.found),
            ("growth", self.growth),
            *((f"communicator {_listed(numbers)}", said) for said, numbers in alike.items()),
            ("measured", readable_time(self.measured, 4)),
            ("replayed", readable_time(self.replayed, 4) + share),
        ]

    def __str__(self) -> str:
        rows = self._rows()
        width = max(len(name) for name, _ in rows)
        return "\n".join(f"{name:{width}}  {text}" for name, text in rows)


def _strays(plan: Plan) -> int:
    regular = plan.regular
    return plan.messages - (0 if regular is None else int((regular.source != regular.target).sum()))


def _found(plan: Plan) -> str:
    if (grid := plan.grid) is None:
        if plan.is_separate:
            return "not looked for"
        if plan.given_up:
            return f"{written(plan.given_up.sides)}, but a larger one would deadlock"
        if not plan.messages:
            return "none, since the trace has no point-to-point messages"
        if not plan.are_paired:
            return "unknown, since the trace does not tell which receive takes which message"
        return "none that accounts for the messages"
    edges = [("periodic" if wraps else "open") for wraps in reversed(grid.periodic)]
    said = f"{written(grid.sides)}, {'/'.join(edges) if len(set(edges)) > 1 else edges[0]}, "
    said += f"from {grid.origin}"
    if plan.sweeps:
        said += ", with a wavefront"
    if plan.messages:
        said += f"; {plan.messages - _strays(plan):,} of {plan.messages:,} messages follow it"
    return said


def _growth(plan: Plan, ranks: int, sides: Sides | None) -> str:
    if ranks == plan.traced:
        return f"none on {ranks:,} ranks"
    if sides is not None:
        return f"a grid of {written(sides)} on {ranks:,} ranks"
    joined = "wired into one machine" if plan.crossing else "which only collectives join"
    return f"{ranks // plan.traced:,} copies on {ranks:,} ranks, {joined}"


def _may_be_reduction(grid: Grid, plan: Plan) -> bool:
    if grid.origin != PEERS or plan.sweeps or len(grid.sides) < 2 or not grid.halves.all():
        return False
    return plan.regular is not None and bool(np.median(plan.regular.size) <= _SMALL)


def growth_doubts(plan: Plan, calls: Calls, ranks: int) -> list[str]:
    if ranks == plan.traced or plan.is_separate:
        return []
    if plan.given_up:
        return [
            f"app: the trace's ranks would deadlock in a larger grid than their "
            f"{written(plan.given_up.sides)}, so it runs as copies, through which a delay may "
            "travel more slowly than in the program. Trace a larger run."
        ]
    if plan.is_all_to_all:
        return [
            "app: the trace's ranks all send to each other. On a larger machine each keeps its "
            "number of peers, so noise costs less than in an all-to-all. If they are neighbours in "
            "a grid, give its shape as `grid`. Otherwise record the program with MPI_Alltoall."
        ]
    if plan.grid is None:
        lone = (
            "app: the trace's peers form no grid and no cycle, so its copies send each other no "
            'messages. Trace a larger run, or give grid="copies" if the program is like that.'
        )
        return [lone] * (plan.messages > 0 and not plan.crossing)
    said = []
    if (strays := _strays(plan)) > _MOST_STRAYS * plan.messages:
        said.append(
            f"app: {strays / plan.messages:.0%} of the trace's messages do not follow its grid of "
            f"{written(plan.grid.sides)}, and stay within groups of {plan.traced:,} ranks. If they "
            "reach further in a larger run, trace one."
        )
    if _may_be_reduction(plan.grid, plan):
        said.append(
            f"app: the trace's small messages look like a halo on {written(plan.grid.sides)} "
            "ranks, and grow so. They could also be a reduction by recursive doubling, which noise "
            "slows far more. Trace 3 ranks along each axis, or confirm the shape as `grid`."
        )
    flat = (each.sides for each in calls.cartesians if math.prod(each.sides) == plan.traced)
    if sides := next((sides for sides in flat if len(sides) > len(plan.grid.sides)), None):
        said.append(
            f"app: the trace's grid is {written(sides[::-1])}, and a side of 1 cannot grow. If it "
            f"does in the program, trace at least {2 ** len(sides)} ranks."
        )
    return said


def _communicator(family: Family, teams: Teams) -> CommunicatorInfo:
    return CommunicatorInfo(
        number=family.number,
        parts=len(family.parts),
        ranks=max(map(len, family.parts.values())),
        rule=family.rule,
        grown=int(teams.largest.max()),
    )


def info_of(
    plan: Plan, calls: Calls, machine: Machine, replayed: float, warnings: list[str]
) -> TraceInfo:
    ranks, per_node = machine.ranks, machine.ranks_per_node
    sides = plan.sides_on(ranks, per_node)
    teams, numbers = teams_of(plan.families, plan.seats_on(ranks, per_node))
    return TraceInfo(
        ranks=plan.traced,
        grid=plan.grid.sides[::-1] if plan.grid else None,
        periodic=plan.grid.periodic[::-1] if plan.grid else None,
        grown=sides and sides[::-1],
        communicators=tuple(map(_communicator, plan.families, (teams[k] for k in numbers))),
        measured=max(calls.wall_times),
        replayed=replayed,
        found=_found(plan),
        growth=_growth(plan, ranks, sides),
        warnings=tuple(warnings),
    )
