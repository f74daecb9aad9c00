"""A measured sequence of detours."""

import collections
import contextlib
import copy
import dataclasses
import functools
from typing import TYPE_CHECKING, Annotated, Any, Self

from detour import _native
from detour._base.description import FieldError
from detour._base.fields import File, Index, read_with, whole_number
from detour._base.stored import same_samples, samples, stored_samples
from detour._model.pinning import suggested_for
from detour._model.sources import Source
from detour._readers.traces.options import (
    TABLES,
    Request,
    format_name,
    hertz,
    name_or_pid,
    names_or_pids,
)
from detour._readers.traces.reading import read

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from detour._base.stored import Rows

_Format = Annotated[str, read_with(format_name)]
_Process = Annotated[Any, read_with(name_or_pid)]
_Processes = Annotated[Any, read_with(names_or_pids)]
_Hertz = Annotated[Any, read_with(hertz)]

# Each change to an experiment asks for its sources again, so the engine's tables of the last few
# traces are kept. They take three times the memory of the rows, which rules out long traces.
_BUILT: collections.deque[tuple["Rows", _native.Source]] = collections.deque(maxlen=4)
_MOST_ROWS_KEPT = 500_000


class Trace(Source):
    """The detours in a file, played over and over.

    The file is read at once, and a result keeps a copy of the detours.

    Attributes:
        path: Rows of start and duration, or the output of Netgauge, FWQ, FTQ, sysjitter, ftrace,
            trace-cmd, perf or the osnoise tracer.
        run: Which of the file's runs to play, from 1. None plays all, end to end.
        unit: "ps", "ns", "us", "ms" or "s", for a file that names no unit.
        format: "netgauge", "csv", "text", "fwq", "ftq", "sysjitter", "ftrace", "trace-cmd", "perf",
            "timehist" or "osnoise". None recognises it by the file's content.
        cpu: Which of the file's CPUs to take. `cores` is where the simulation plays it.
        process: The name or pid of the one process whose time on that CPU makes the detours. None
            takes all but the idle task. For FWQ and FTQ, the number of a thread or rank.
        exclude: The name or pid of a process whose time is no detour, or a list of them. It is for
            the application that ran during the recording. An empty list counts every process, even
            one that takes most of the CPU.
        frequency: The rate of the clock, such as "2.1GHz", for a file whose times are cycles.
    """

    path: File
    run: Annotated[int, read_with(lambda value: whole_number(value, 1, 2**30))] | None = None
    unit: str | None = None
    format: _Format | None = dataclasses.field(default=None, kw_only=True)
    cpu: Index | None = dataclasses.field(default=None, kw_only=True)
    process: _Process | None = dataclasses.field(default=None, kw_only=True)
    exclude: _Processes | None = dataclasses.field(default=None, kw_only=True)
    frequency: _Hertz | None = dataclasses.field(default=None, kw_only=True)

    def _check(self) -> None:
        if self.process in (self.exclude or ()):
            self._fail(("exclude",), "it names the one process to take. Remove it from either.")
        rows = samples(self, self._read, 2)
        if rows.shape[1] == 3:
            self._set("_with_interrupts", rows)
            self._set("_found_interrupts", rows[:, 2].copy())
            rows = rows[:, :2].copy()
            rows.flags.writeable = False
        self._set("_held", rows)
        super()._check()

    def __eq__(self, other: object) -> bool:
        return same_samples(self, other)

    def _native_source(self) -> _native.Source:
        for rows, native in tuple(_BUILT):
            if rows is self._rows:
                return native
        native = super()._native_source()
        if len(self._rows) <= _MOST_ROWS_KEPT:
            _BUILT.append((self._rows, native))
        return native

    def _read(self) -> "Rows":
        found, rows = read(Request(*(getattr(self, name) for name in Request._fields)))
        self._set("_found", found)
        return rows

    @property
    def _format(self) -> str | None:
        """The format that the file was read as. A stored trace may no longer know."""
        found: str | None = vars(self).get("_found", self.format)
        return found

    @property
    def _rows(self) -> "Rows":
        """Starts and durations in picoseconds."""
        rows: Rows = vars(self)["_held"]
        return rows

    @property
    def _samples(self) -> "Rows":
        return self._rows

    @property
    def _interrupts(self) -> "Rows | None":
        return vars(self).get("_found_interrupts")

    @functools.cached_property
    def _with_interrupts(self) -> "Rows":
        """The rows, with those as a third column if they are known."""
        return self._rows

    def _require_fit(self, nodes: int, ranks: int, moves: bool) -> None:
        if moves and self.pinned is None and self._interrupts is None:
            raise FieldError(
                "",
                ("pinned",),
                f"{self._label} does not tell which of its detours could run on another core. "
                f"{suggested_for(self._rows)} True keeps all on their core, and False none.",
            )

    def _as_felt(self, pinned: int | None, felt: float) -> Source | None:
        rows = self._rows.copy()
        stays = self._interrupts if pinned is None else rows[:, 1] * (rows[:, 1] <= pinned)
        assert stays is not None
        rows[:, 1] = stays + (rows[:, 1] - stays) * felt
        if not rows[:, 1].any():
            return None
        twin = copy.copy(self)
        twin._set("_held", rows)
        twin._set("_found_facts", self._facts._replace(share=rows[:, 1].sum() / self._facts.period))
        return twin

    def _parameters(self) -> dict[str, str]:
        """Its file has been read, so an engine gets the samples instead."""
        return {"path": ""}

    def _lengths(self) -> tuple[float, float]:
        return (longest := int(self._rows[:, 1].max()) / 1e12), longest

    @property
    def _label(self) -> str:
        return self.path.name

    def replace(self, /, **changes: Any) -> Self:
        keeps_rows = changes.keys() <= {"skew", "cores", "pinned"}
        with stored_samples([self._with_interrupts]) if keeps_rows else contextlib.nullcontext():
            changed = super().replace(**changes)
        if keeps_rows:
            changed._set("_found", self._format)
        return changed

    @property
    def _detours(self) -> "Rows":
        """The rows, without a mark of the end that a reader has added to those of the file."""
        rows = self._rows
        chosen = (self.cpu, self.frequency) != (None, None)
        derived = chosen if self._format is None else self._format not in TABLES
        derived = derived or self.process is not None or bool(self.exclude)
        return rows[:-1] if derived and rows[-1, 1] == 0 else rows

    @property
    def starts(self) -> "NDArray[np.float64]":
        """When each detour starts, in seconds from the first."""
        return self._detours[:, 0] / 1e12

    @property
    def durations(self) -> "NDArray[np.float64]":
        """How long each detour takes, in seconds."""
        return self._detours[:, 1] / 1e12
