"""A measured sequence of detours."""

import contextlib
from typing import TYPE_CHECKING, Annotated, Any, Self

from detour import _native
from detour._fields import File, read_with, whole_number
from detour._files import read_utf8
from detour._sources import Source
from detour._stored import samples, stored_samples

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from detour._stored import Rows

_LARGEST_FILE = 2**32


class Trace(Source):
    """The detours in a file of Netgauge's noise benchmark, played over and over.

    The file is read at once, and a result keeps a copy of the detours.

    Attributes:
        path: Rows of start and duration.
        run: Which of the file's runs to play, from 1. None plays all, end to end.
        unit: "ps", "ns", "us", "ms" or "s", for a file whose header names no unit.
    """

    path: File
    run: Annotated[int, read_with(lambda value: whole_number(value, 1, 2**30))] | None = None
    unit: str | None = None

    def _check(self) -> None:
        self._set("_held", samples(self._read))
        super()._check()

    def _read(self) -> "Rows":
        text = read_utf8(self.path, _LARGEST_FILE)
        name = str(self.path).encode(errors="replace").decode()
        return _native.parse_trace(text, name, self.run, (self.unit or "").lower())

    @property
    def _rows(self) -> "Rows":
        """Starts and durations in picoseconds."""
        rows: Rows = vars(self)["_held"]
        return rows

    def _native_source(self) -> _native.Source:
        return _native.trace(self._rows)

    def replace(self, /, **changes: Any) -> Self:
        keeps_rows = changes.keys() <= {"skew", "cores"}
        with stored_samples([self._rows]) if keeps_rows else contextlib.nullcontext():
            return super().replace(**changes)

    @property
    def starts(self) -> "NDArray[np.float64]":
        """When each detour starts, in seconds from the first."""
        return self._rows[:, 0] / 1e12

    @property
    def durations(self) -> "NDArray[np.float64]":
        """How long each detour takes, in seconds."""
        return self._rows[:, 1] / 1e12
