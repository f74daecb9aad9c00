"""Several MPI traces or GOAL schedules that run one after another as one application."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeGuard, TypeVar, cast

from pydantic import PlainSerializer

from detour import _native
from detour._base.checksums import Checksums
from detour._base.description import from_data
from detour._base.errors import DetourError
from detour._base.fields import read_with
from detour._base.resources import require_memory, usable_cores
from detour._model.apps import App
from detour._model.machine import Machine
from detour._model.mpi_trace import MPITrace
from detour._model.recorded import Goal, Recorded
from detour._readers.part_files import by_part
from detour._readers.readings import Reading

_App = TypeVar("_App", bound=App)

# Of joined schedules and their run, at the least: where all ranks share one graph.
_OPERATION_BYTES = 8


def _part(value: object) -> Goal | MPITrace:
    others = [kind.__name__ for kind in App._kinds() if kind not in (Goal, MPITrace)]
    if isinstance(value, str | Path):
        raise DetourError(f"{str(value)!r:.60} is only a name. Give an MPITrace or a Goal of it.")
    part = from_data(value, App, unfit=others)
    if isinstance(part, Series):
        raise DetourError("a Series cannot hold another. List that one's parts in its place.")
    if not isinstance(part, Goal | MPITrace):
        remedy = "Write it with to_goal, and give" if part._is_scalable else "Give an MPITrace or"
        raise DetourError(f"{type(part).__name__} cannot be a part. {remedy} a Goal.")
    return part


if TYPE_CHECKING:
    Part = Goal | MPITrace
else:
    Part = Annotated[App, read_with(_part), PlainSerializer(App.to_dict)]


class Series(App):
    """MPI traces, or GOAL schedules, that run one after another.

    A rank begins its next part when it has finished its own share of the one before. There is no
    barrier between parts, and no message of one matches a receive of another.

    Attributes:
        parts: All are an `MPITrace`, or all are a `Goal`. A path that recurs is read once.
    """

    parts: Sequence[Part]

    def _check(self) -> None:
        if not self.parts:
            self._fail(("parts",), "there are none. Give at least one MPITrace or Goal.")
        for index, part in enumerate(self.parts):
            if isinstance(part, Goal) != self._of_schedules:
                self._fail(
                    ("parts", index),
                    "MPI traces and GOAL schedules run by different rules, so a series has only "
                    "one kind. Write each trace with to_goal, and give it as a Goal.",
                )
        if not self._of_schedules:
            self._set("parts", self._sharing(lambda part: part._reading))

    def _sharing(self, reading_of: Callable[[Recorded], Reading[Any]]) -> tuple[Part, ...]:
        """The parts, with one reading for each path."""
        readings: dict[Path, Reading[Any]] = {}
        for index, part in enumerate(self.parts):
            if part.path not in readings:
                readings[part.path] = reading_of(part)
                continue
            own, shared = part._reading, readings[part.path]
            if own is not shared and own.is_read() and own.differs_from(shared):
                problem = f"{part.path} has changed since this part read it. Make the part anew."
                self._fail(("parts", index), problem)
        return tuple(part._with(readings[part.path]) for part in self.parts)

    @property
    def _of_schedules(self) -> bool:
        return isinstance(self.parts[0], Goal)

    @property
    def _is_replayed(self) -> bool:  # type: ignore[override]
        return self.parts[0]._is_replayed

    @property
    def _is_irregular(self) -> bool:  # type: ignore[override]
        return self.parts[0]._is_irregular

    @property
    def ranks(self) -> int:
        """The number of ranks of its schedules, or of its largest trace."""
        return max(part.ranks for part in self._distinct()[0])

    def _distinct(self) -> tuple[list[Part], list[int]]:
        """Each of the parts once, and where among those each of `parts` is."""
        places: dict[str, tuple[int, Part]] = {}
        order = [places.setdefault(repr(part), (len(places), part))[0] for part in self.parts]
        return [part for _, part in places.values()], order

    def _schedules(self, ranks: int | None, workers: int) -> list[_native.Goal]:
        distinct, order = self._distinct()
        goals = [cast(Goal, part)._read(ranks, workers) for part in distinct]
        row = [goals[place] for place in order]
        operations = sum(goal.ops + goal.ranks for goal in row)
        require_memory(_OPERATION_BYTES * operations, "Give fewer.", "app.parts")
        return row

    def _read(self, ranks: int | None = None, workers: int = 1) -> _native.Goal:
        return _native.goals_in_series(self._schedules(ranks, workers))

    def _scripts(self, ranks: int, seed: int, lowering: _native.Lowering) -> _native.Scripts:
        distinct, order = self._distinct()
        scripts = []
        for part in distinct:
            try:
                scripts.append(part._scripts(ranks, seed, lowering))
            except DetourError as error:
                named = str(part.path) in str(error)
                raise DetourError(str(error) if named else f"{part.path}: {error}") from None
        return _native.scripts_in_series([scripts[place] for place in order])

    def _exported(
        self, ranks: int, seed: int, lowering: _native.Lowering
    ) -> _native.Scripts | _native.Goal:
        if self._of_schedules:
            return _native.goals_in_series_for_text(self._schedules(ranks, usable_cores()))
        return super()._exported(ranks, seed, lowering)

    def _cost_of_rank(self) -> float:
        return sum(part._cost_of_rank() for part in self.parts)

    def _inputs(self) -> list[Path]:
        return list(dict.fromkeys(file for part in self._distinct()[0] for file in part._inputs()))

    def _warnings(self, machine: Machine) -> list[str]:
        return list(
            dict.fromkeys(
                f"app: {part.path}: {said.removeprefix('app: ')}"
                for part in self._distinct()[0]
                for said in part._warnings(machine)
            )
        )


def is_schedule(app: App) -> TypeGuard[Goal | Series]:
    """Whether it runs as one GOAL schedule, which its `_read` gives."""
    return isinstance(app, Goal) or (isinstance(app, Series) and app._of_schedules)


def recorded_parts(app: App) -> Sequence[Recorded]:
    """Those of an application that are read from files: itself, its parts, or none."""
    if isinstance(app, Series):
        return app.parts
    return [app] if isinstance(app, Recorded) else []


def with_readings(app: _App, reading_of: Callable[[Recorded], Reading[Any]]) -> _App:
    """An equal application that takes its content from these readings, one for each path."""
    if isinstance(app, Series):
        twin = copy.copy(app)
        twin._set("parts", app._sharing(reading_of))
        return twin
    return app._with(reading_of(app)) if isinstance(app, Recorded) else app


def checksums_read(app: App) -> Checksums:
    """Of the files of all its parts, once it has readings to keep."""
    own = {str(part.path): part._reading.checksums() for part in recorded_parts(app)}
    together = {name: known for each in own.values() for name, known in each.items()}
    if isinstance(app, Series):
        for path, found in by_part(app.to_dict(), together).items():
            if found != own[path]:
                raise DetourError(
                    f"{path}: its files have changed, or cannot be told from another part's. Give "
                    "each part a folder of its own, and name it in one way."
                )
    return together


def stored_in(app: _App, holders: tuple[Path, ...], checksums: Checksums) -> _App:
    """An application that keeps to the content that a stored result was made from."""
    shares = by_part(app.to_dict(), checksums)

    def reading_of(part: Recorded) -> Reading[Any]:
        # A sweep knows nothing of a part that all its points replace.
        own = shares[str(part.path)]
        return (part._stored_in(holders, own) if own else part)._reading

    return with_readings(app, reading_of)
