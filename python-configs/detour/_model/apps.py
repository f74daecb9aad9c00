"""Applications: what the ranks do."""

import dataclasses
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from detour import _native
from detour._base.description import Description
from detour._base.errors import DetourError
from detour._base.fields import Count, absolute_path, whole_number
from detour._base.output_kinds import GOAL, GOAL_SIGNATURE
from detour._base.outputs import writing
from detour._base.stored import opening_stored
from detour._model.collectives import Barrier, Communication, Phase
from detour._model.distributions import Distribution, time_or
from detour._model.machine import Machine
from detour._model.phases import MOST_PHASES, Compute, Output, count_of, lines_of

# The engine that goes rank by rank takes about so many times as long for a phase.
SCRIPT_COST = 10

if TYPE_CHECKING:
    from detour._base.fields import Converts

    Computation = Converts[float | Distribution | Compute, float | str | Distribution | Compute]
else:
    Computation = time_or(Distribution, Compute)


class App(Description, family=True):
    """What the ranks do."""

    # Whether it runs on any number of ranks, for any number of `iterations`.
    _is_scalable: ClassVar[bool] = False
    # Whether a node's cores share their work, and so cannot be looked at one by one.
    _takes_whole_nodes: ClassVar[bool] = False
    # Whether ranks are known to wait for each other in other ways than at an iteration's end.
    _is_irregular: ClassVar[bool] = False
    # Whether it replays recorded steps, each of which is unlike the others.
    _is_replayed: ClassVar[bool] = False
    # Whether its times hold those of its messages, so that the network is to add none.
    _holds_its_transfers: ClassVar[bool] = False

    def to_goal(
        self,
        path: str | os.PathLike[str],
        ranks: int | Machine,
        *,
        seed: int = 0,
        force: bool = False,
    ) -> None:
        """Writes its run on so many ranks as GOAL text, with computation in whole nanoseconds.

        Args:
            ranks: Or a machine, whose network and nodes then choose the algorithms of collectives.
            seed: For computation times that are drawn.
            force: Whether to replace a file that is no earlier export.
        """
        lowering = _native.Lowering()
        if isinstance(ranks, Machine):
            lowering, ranks = ranks._lowering(), ranks.ranks
        ranks, seed = whole_number(ranks, 1, 2**26), whole_number(seed, 0, 2**63 - 1)
        exported = self._exported(ranks, seed, lowering)
        target = absolute_path(path)
        if target.suffix.lower() == ".gz":
            raise DetourError(
                f"{target}: the export is plain text. Leave out .gz, and pack it then."
            )
        with writing(target, GOAL, self._inputs(), force=force) as temporary:
            whole = exported.write_goal(str(temporary))
            # On a full disk this fails too, and names the cause.
            GOAL_SIGNATURE.append_to(temporary)
            if not whole:
                raise OSError("the write failed")

    def _scripts(self, ranks: int, seed: int, lowering: _native.Lowering) -> _native.Scripts:
        raise DetourError(f"app: {type(self).__name__} cannot be exported. Use a motif or a trace.")

    def _exported(
        self, ranks: int, seed: int, lowering: _native.Lowering
    ) -> _native.Scripts | _native.Goal:
        return self._scripts(ranks, seed, lowering)

    def _inputs(self) -> list[Path]:
        """The files that it reads, of which a result keeps only checksums."""
        return []

    def _threads(self, cores: int) -> tuple[str, ...]:
        """The kind of thread on each of a node's cores."""
        return ("application",) * cores

    def _on_ranks(self, ranks: int) -> Self:
        """The same for a machine of that size, if it states its own."""
        return self

    def _writes(self) -> bool:
        """Whether it needs a file system."""
        return False

    def _iterations(self) -> int | None:
        """How many there will be, if that is known."""
        return None

    def _steps(self) -> list[Phase]:
        """The phases of an iteration, or none if it does not consist of phases."""
        return []

    def _cost_of_rank(self) -> float:
        """The time to simulate one rank, counted in iterations of a plain BSP."""
        return math.inf

    def _environment(self) -> dict[str, str]:
        """The variables that SST needs for it."""
        return {}

    def _runs_in_parallel(self) -> bool:
        return True

    def _advice(self) -> str | None:
        """The likely remedy for a failure of SST."""
        return None

    def _warnings(self, machine: Machine) -> list[str]:
        return []


class Motif(App, family=True):
    """One of detour's own applications: the same phases, over and over."""

    _is_scalable = True

    def _phases(self) -> list[str]:
        raise NotImplementedError

    def _cost_of_rank(self) -> float:
        steps = (SCRIPT_COST * step._blocks if step._blocks else 0.5 for step in self._steps())
        return self._iterations() * sum(steps)

    def _iterations(self) -> int:
        count: int = vars(self)["iterations"]
        return count

    def _writes(self) -> bool:
        return any(line.startswith("output ") for line in self._phases())

    def _program(self, ranks: int, lowering: _native.Lowering | None = None) -> _native.Program:
        """Without `lowering`, each rank has its own node on a LogGOPS network."""
        try:
            lowering = lowering or _native.Lowering()
            return _native.parse_program(ranks, self._iterations(), self._phases(), lowering)
        except DetourError as error:
            raise DetourError(f"app: {error}") from None

    def _scripts(self, ranks: int, seed: int, lowering: _native.Lowering) -> _native.Scripts:
        if self._writes():
            raise DetourError("app: GOAL has no file system. Leave the Output out.")
        if any(step._needs_a_node for step in self._steps()):
            raise DetourError(
                "app: GOAL has no threads and no memory. Give each Compute only its time."
            )
        return self._program(ranks, lowering).scripts(seed)


class BSP(Motif):
    """A bulk-synchronous loop: every rank computes, and then all communicate.

    Attributes:
        compute: A time, a distribution that each rank draws from in each iteration, or a `Compute`.
        sync: A collective or a halo.
        output: What follows that, in every or in some iterations.
    """

    compute: Computation
    iterations: Count
    sync: Communication = Barrier()
    output: Output | None = dataclasses.field(default=None, kw_only=True)

    def _steps(self) -> list[Phase]:
        compute = self.compute if isinstance(self.compute, Compute) else Compute(self.compute)
        return [compute, self.sync, *([self.output] if self.output else [])]

    def _phases(self) -> list[str]:
        return lines_of(self._steps())


class Loop(Motif):
    """Any phases, one after another, `iterations` times."""

    phases: Sequence[Phase]
    iterations: Count = 1

    def _require_few(self, count: int) -> None:
        # A result that exists opens, whatever its size.
        if count > MOST_PHASES and not opening_stored():
            problem = f"they make {count:,} phases, which is more than {MOST_PHASES:,}. "
            self._fail(("phases",), problem + "Repeat through the iterations instead.")

    def _validated(self, name: str, value: Any) -> Any:
        if name == "phases" and isinstance(value, list | tuple):
            self._require_few(len(value))
        return super()._validated(name, value)

    def _check(self) -> None:
        self._require_few(count_of(self.phases))
        if not self.phases:
            self._fail(("phases",), "there are none. Give one, such as Compute('1ms').")

    def _phases(self) -> list[str]:
        return lines_of(self.phases)

    def _steps(self) -> list[Phase]:
        return [step for phase in self.phases for step in phase._unrolled()]
