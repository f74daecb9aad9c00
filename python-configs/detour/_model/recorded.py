"""Applications that come from files, and GOAL schedules among them."""

import copy
import functools
from pathlib import Path
from typing import Any, Self

from detour import _native
from detour._base.checksums import Checksums
from detour._base.errors import DetourError
from detour._base.fields import File
from detour._base.resources import usable_cores
from detour._base.stored import holder_of
from detour._model.apps import App
from detour._readers.goal_file import stated_ranks
from detour._readers.readings import MADE, Reading, ScheduleReading


class Recorded(App, family=True):
    """An application that is read from files. A result keeps their checksums and a copy."""

    path: File

    @property
    def _reading(self) -> Reading[Any]:
        raise NotImplementedError

    def _is_same_as(self, other: object) -> bool:
        if not isinstance(other, Recorded) or self.to_dict() != other.to_dict():
            return False
        return not self._reading.differs_from(other._reading)

    def _stored_in(self, holders: tuple[Path, ...], checksums: Checksums) -> Self:
        """An application that keeps to the content that a stored result was made from."""
        reading = type(self._reading)(self.path)
        reading.expect(checksums, MADE, holders)
        return self._with(reading)

    def _with(self, reading: Reading[Any]) -> Self:
        """An equal application that takes its content from that reading."""
        twin = copy.copy(self)
        twin._set("_kept", reading)
        return twin


class ReadOnce(Recorded, family=True):
    """One whose `_check` makes its reading, which it keeps and shares with its variants."""

    def replace(self, /, **changes: Any) -> Self:
        changed = super().replace(**changes)
        return changed if "path" in changes else changed._with(self._reading)

    @property
    def _reading(self) -> Reading[Any]:
        reading: Reading[Any] = vars(self)["_kept"]
        return reading


class Goal(Recorded):
    """A schedule in LogGOPSim's GOAL language: its text, or the binary that txt2bin makes of it.

    The file is read when it is run. A run, its baseline and `explain` parse it once, since the
    schedule stays in memory until the result is gone or another schedule is parsed.
    """

    path: File

    def _check(self) -> None:
        if holder_of(self.path):
            self._set("_kept", ScheduleReading(self.path))

    def __eq__(self, other: object) -> bool:
        return self._is_same_as(other)

    @property
    def _reading(self) -> ScheduleReading:
        """A new one each time, unless this is a copy that was given one to keep."""
        return vars(self).get("_kept") or ScheduleReading(self.path)

    def _read(self, ranks: int | None = None, workers: int = 1) -> _native.Goal:
        goal = self._reading.content(workers)
        if ranks not in (None, goal.ranks):
            raise DetourError(
                f"machine: it has {ranks:,} ranks, and {self.path} is for {goal.ranks:,}. Give it "
                "that many, which the Goal's ranks tells."
            )
        return goal

    @functools.cached_property
    def ranks(self) -> int:
        """The number of ranks that the schedule is for."""
        reading = self._reading
        if stated := stated_ranks(reading.source()):
            return stated
        ranks = reading.content(usable_cores()).ranks
        reading.keep_for(self)
        return ranks

    def _inputs(self) -> list[Path]:
        return [holder_of(self.path) or self.path]
