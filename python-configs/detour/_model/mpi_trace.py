"""The replay of an MPI trace."""

import dataclasses
import math
from pathlib import Path
from typing import TYPE_CHECKING

from detour import _native
from detour._base.errors import argument
from detour._base.fields import File, default, whole_number
from detour._base.stored import holder_of
from detour._model.collectives import Algorithms
from detour._model.growth.fields import GridWish, Rules
from detour._model.machine import Machine
from detour._model.recorded import ReadOnce
from detour._readers.readings import TraceReading

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from detour._model.growth.info import TraceInfo
    from detour._model.growth.plan import Plan
    from detour._readers.mpi.table import Calls


def _rank_count(value: object) -> int:
    return whole_number(value, 1, 2**26)


class MPITrace(ReadOnce):
    """The replay of a program's MPI calls, with the computation between them.

    On a larger machine the trace grows as the program would with the same work for each rank:
    its process grid, rows and columns get longer. `info` tells how.

    The files are read once, when they are first needed.

    Attributes:
        path: A folder of liballprof's or `detour trace`'s files, one of those, or an .otf2 file.
        point_to_point: Whether to replay those calls. The computation stays either way.
        collectives: The same for collectives.
        algorithms: For operations that are not to use "auto": {"allreduce": "ring"}.
        in_place: Whether the collectives of a Score-P trace have MPI_IN_PLACE, for those whose
            sizes do not tell.
        grid: "auto" finds the process grid. A shape, such as (4, 2), states that of the trace, or
            the one that it is to have on the machine. "copies" runs separate copies of the trace.
        communicators: How some of them grow, by the numbers that `info` lists: "split" into as
            many parts as in the trace, one for each "node", or "copies" of the same size.
    """

    path: File
    _: dataclasses.KW_ONLY
    point_to_point: bool = True
    collectives: bool = True
    algorithms: Algorithms = default(())
    in_place: bool | None = None
    grid: GridWish = default("auto")
    communicators: Rules = default(())

    _is_irregular = True
    _is_replayed = True

    def _cost_of_rank(self) -> float:
        return 2 * len(self._calls.rows) / self.ranks

    def _check(self) -> None:
        self._set("_kept", TraceReading(self.path))

    def __eq__(self, other: object) -> bool:
        return self._is_same_as(other)

    @property
    def _calls(self) -> "Calls":
        calls: Calls = self._reading.content()
        return calls

    @property
    def ranks(self) -> int:
        """The number of ranks that were traced."""
        return len(self._calls.starts) - 1

    @property
    def wall_times(self) -> tuple[float, ...]:
        """Each rank's measured seconds, from the end of MPI_Init to the start of MPI_Finalize."""
        return tuple(map(float, self._calls.wall_times))

    @property
    def counts(self) -> dict[str, int]:
        """The calls of each MPI function, over all ranks."""
        return dict(self._calls.counts)

    @property
    def unmodelled(self) -> dict[str, int]:
        """Those that communicate and are not modelled. Their time counts as computation."""
        return dict(self._calls.unmodelled)

    def info(self, machine: Machine | int | None = None) -> "TraceInfo":
        """What the trace holds, how it grows, and how its replay compares with the measured run.

        Args:
            machine: Or a number of ranks. Left out, it has those of the trace.
        """
        from detour._model.growth.check import STAND_IN
        from detour._model.growth.info import info_of

        if not isinstance(machine, Machine):
            ranks = self.ranks if machine is None else argument("machine", _rank_count, machine)
            machine = Machine(ranks, network=STAND_IN)
        argument("machine", _rank_count, machine.ranks)
        replayed = self._replayed_time(machine)
        warnings = self._warnings(machine, replayed)
        plan = self._plan(machine.ranks, machine.ranks_per_node)
        return info_of(plan, self._calls, machine, replayed, warnings)

    def _replayed_time(self, like: Machine) -> float:
        from detour._model.growth.check import replayed_time

        calls = self._calls
        nodes = [len(calls.communicators[index]) for index in calls.of_nodes]
        per_node = math.gcd(self.ranks, *nodes or [like.ranks_per_node])
        return replayed_time(self._scripts, self.ranks, per_node, like.network)

    def _plan(self, ranks: int, ranks_per_node: int) -> "Plan":
        from detour._model.growth.plan import plan_for
        from detour._model.growth.rehearsal import rehearsed

        found = plan_for(self._calls, self.grid, dict(self.communicators))
        return rehearsed(found, self._calls, ranks, ranks_per_node)

    def _packed(self, ranks: int, ranks_per_node: int) -> "NDArray[np.int64]":
        """Grown to a machine, in the form that both engines take."""
        from detour._model.growth.packing import packed

        self._calls.require_communication()
        plan = self._plan(ranks, ranks_per_node)
        return packed(plan, self._calls, self.in_place, ranks, ranks_per_node)

    def _scripts(self, ranks: int, seed: int, lowering: _native.Lowering) -> _native.Scripts:
        files = list(map(str, self._calls.files))
        switches = (self.point_to_point, self.collectives)
        return _native.replay(
            self._packed(ranks, lowering.ranks_per_node),
            files,
            ranks,
            *switches,
            dict(self.algorithms),
            lowering,
        )

    def _inputs(self) -> list[Path]:
        return [holder] if (holder := holder_of(self.path)) else list(self._calls.inputs)

    def _warnings(self, machine: Machine, replayed: float | None = None) -> list[str]:
        from detour._model.growth.check import replay_doubts
        from detour._model.growth.info import growth_doubts

        named = self._calls.worth_naming().items()
        listed = ", ".join(f"{name} ({count:,})" for name, count in named)
        remark = f"app: these calls are not modelled, and count as computation: {listed}."
        remarks = [remark] * bool(listed) + [f"app: {said}" for said in self._calls.remarks]
        if self.in_place is None and (sizes := self._calls.greatest_doubt()):
            remarks.append(
                f"app: a collective moves {sizes[0]:,} bytes, or {sizes[1]:,} if it has "
                "MPI_IN_PLACE, which Score-P does not record. Give `in_place` as true or false."
            )
        if self.point_to_point:
            plan = self._plan(machine.ranks, machine.ranks_per_node)
            remarks += growth_doubts(plan, self._calls, machine.ranks)
        if self.point_to_point and self.collectives:
            remarks += replay_doubts(self._calls, lambda: replayed or self._replayed_time(machine))
        return remarks
