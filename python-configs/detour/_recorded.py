"""Applications that come from files: GOAL schedules and MPI traces."""

import contextlib
import dataclasses
import functools
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from detour import _native
from detour._apps import App
from detour._collectives import Algorithms
from detour._errors import DetourError
from detour._fields import File, default
from detour._files import is_plain_text, read_utf8

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from detour._mpi.table import Calls


def _has_no_break_space(path: Path) -> bool:
    """Its last byte is the same in UTF-8 and in Windows-1252."""
    with path.open("rb") as file:
        return any(b"\xa0" in chunk for chunk in iter(lambda: file.read(1 << 24), b""))


class Goal(App):
    """A schedule in LogGOPSim's GOAL language, read from its text when it is run."""

    path: File

    @contextlib.contextmanager
    def _plain_file(self, *, copied: bool = False) -> Iterator[Path]:
        """The file, or a copy as UTF-8 if it is packed or in another encoding."""
        if not copied and is_plain_text(self.path):
            yield self.path
            return
        if self.path.exists() and not self.path.is_file():
            raise DetourError(
                f"{self.path}: it is a pipe or a folder, and a schedule is read more than once. "
                "Give a file."
            )
        with tempfile.NamedTemporaryFile(suffix=".goal") as copy:
            copy.write(read_utf8(self.path, 2**32).replace("\xa0".encode(), b" "))
            copy.flush()
            yield Path(copy.name)

    def _read(self, ranks: int | None = None, workers: int = 1) -> _native.Goal:
        try:
            with self._plain_file() as path:
                goal = _native.read_goal(str(path), str(self.path), workers)
        except DetourError:
            # The reader takes a no-break space for a letter. Looking first would slow every file.
            if not is_plain_text(self.path) or not _has_no_break_space(self.path):
                raise
            with self._plain_file(copied=True) as path:
                goal = _native.read_goal(str(path), str(self.path), workers)
        if ranks not in (None, goal.ranks):
            raise DetourError(
                f"machine: it has {ranks:,} ranks, and {self.path} is for {goal.ranks:,}. Give it "
                "that many, which the Goal's ranks tells."
            )
        return goal

    @functools.cached_property
    def ranks(self) -> int:
        """The number of ranks that the schedule is for."""
        with self._plain_file() as path, path.open("rb") as file:
            opening = re.match(rb"\s*num_ranks[ \t]+([1-9]\d{0,6})\s", file.read(100))
        return int(opening[1]) if opening else self._read().ranks

    def _inputs(self) -> list[Path]:
        return [self.path]


class MPITrace(App):
    """The replay of a program's MPI calls, with the computation between them.

    On a machine with a multiple of its ranks, each copy of the trace keeps its point-to-point
    messages to itself, and collectives on all ranks span the whole machine.

    Attributes:
        path: A folder of liballprof's or `detour trace`'s files, one of those, or an .otf2 file.
        point_to_point: Whether to replay those calls. The computation stays either way.
        collectives: The same for collectives.
        algorithms: For operations that are not to use their default: {"allreduce": "ring"}.
    """

    path: File
    _: dataclasses.KW_ONLY
    point_to_point: bool = True
    collectives: bool = True
    algorithms: Algorithms = default(())

    @functools.cached_property
    def _calls(self) -> "Calls":
        from detour._mpi.read import read_calls

        return read_calls(self.path)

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

    def _packed(self) -> "NDArray[np.int64]":
        import numpy as np

        calls = self._calls
        groups = [[len(members), *members] for members in calls.communicators]
        parts = [[self.ranks, len(groups)], calls.starts, *groups, calls.rows.ravel()]
        return np.concatenate([np.asarray(part, dtype=np.int64) for part in parts])

    def _scripts(self, ranks: int, seed: int) -> _native.Scripts:
        files = list(map(str, self._calls.files))
        switches = (self.point_to_point, self.collectives)
        return _native.replay(self._packed(), files, ranks, *switches, dict(self.algorithms))

    def _inputs(self) -> list[Path]:
        return list(self._calls.inputs)

    def _warnings(self) -> list[str]:
        listed = ", ".join(f"{name} ({count:,})" for name, count in self.unmodelled.items())
        remark = f"app: these calls are not modelled, and count as computation: {listed}."
        return [remark] if listed else []
