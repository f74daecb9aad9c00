"""What a sweep needs to know about one kind of study. grid.py lists the kinds."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import h5py

from detour._base.checksums import Checksums
from detour._base.csv_file import Row
from detour._base.description import Description
from detour._base.document import tables_with_paths, with_paths
from detour._base.progress import Report
from detour._readers.readings import Reading
from detour._sweep.named_fields import named_fields

if TYPE_CHECKING:
    from detour._base.stored import Rows


@dataclasses.dataclass(frozen=True)
class Task:
    """One simulation. Points that need the same one share it.

    Attributes:
        setting: Whatever else its outcome depends on. Its repr must tell all of it.
        memory: A guess in bytes. Larger tasks start first, and run together only if they fit.
        readings: Of the files that it needs as it runs, part by part. Other tasks may share them.
        revision: How often its model has been corrected.
        outdates: What earlier releases simulated in its place.
    """

    study: Description
    setting: object = None
    memory: float = 0
    readings: tuple[Reading[Any], ...] = ()
    revision: int = 0
    outdates: tuple["Task", ...] = ()


class Kind(Protocol):
    """A study is a description with a field `seed`. An outcome is what one task finds."""

    name: str
    study_type: type[Description]

    def tasks(self, study: Any, baseline: bool) -> list[Task]:
        """The simulations of one point. It refuses a study that is bound to fail."""

    def samples(self, study: Any) -> list[tuple[Path, "Rows"]]:
        """The files of which it holds a copy, in the order in which `from_dict` asks for them."""
        return []

    def inputs(self, study: Any) -> list[Path]:
        """Its other files."""

    def held(self, study: Any, readings: dict[object, Reading[Any]]) -> tuple[Any, Checksums]:
        """An equal study whose files can no longer change, and the checksums that are kept of them.

        A study that has read all its files already is its own answer.

        Args:
            readings: Those of the sweep's studies so far, to share and to add to.
        """
        return study, {}

    def simulate(self, task: Task, threads: int, report: Report) -> Any:
        """The outcome. It runs in any thread, and must pass on what `report` raises."""

    def write(self, group: h5py.Group, outcome: Any) -> None: ...

    def read(self, group: h5py.Group) -> Any: ...

    def result(self, study: Any, outcomes: Sequence[Any], checksums: Mapping[str, str]) -> Any:
        """What the user gets for a point, from its tasks' outcomes. It has `warnings`."""

    def figures(self, result: Any) -> Row:
        """Its columns of the table."""

    def lacks_figures(self, row: Row) -> bool:
        """Whether an earlier release stored the row, and `figures` now gives more."""

    def headline(self, columns: Sequence[str]) -> dict[str, str]:
        """Those of the columns that a summary shows, with their units."""


class Fingerprints:
    """Names tasks by all that they depend on, wherever their files lie."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.samples: dict[str, Rows] = {}
        self._arrays: dict[int, tuple[Rows, str]] = {}

    def of_samples(self, study: Description) -> list[str]:
        keys = []
        for _, rows in self.kind.samples(study):
            if id(rows) not in self._arrays:
                key = _digest(repr(rows.shape).encode() + rows.tobytes())
                self._arrays[id(rows)] = rows, key
                self.samples.setdefault(key, rows)
            keys.append(self._arrays[id(rows)][1])
        return keys

    def of_task(self, task: Task) -> str:
        inputs = [item for reading in task.readings for item in reading.checksums().items()]
        known = [Path(name) for name in dict(inputs)]
        known += [path for path, _ in self.kind.samples(task.study)]
        data = with_paths(
            named_fields(task.study),
            lambda name: "" if any(path.is_relative_to(name) for path in known) else name,
        )
        for table in tables_with_paths(data):
            # The samples already tell what it left out.
            table.pop("exclude", None)
        contents = [checksum for _, checksum in inputs]
        parts = [data, repr(task.setting), self.of_samples(task.study), contents]
        if task.revision:
            parts.append(task.revision)
        return _digest(json.dumps(parts, sort_keys=True).encode())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
