"""An application's files, read once for all the simulations that must agree on them."""

import contextlib
import shutil
import tempfile
import threading
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from detour import _native
from detour._base.checksums import Checksums, are_unchanged, checksum, noting_checksums, opened
from detour._base.errors import DetourError
from detour._base.fields import absolute_path
from detour._base.files import replacing
from detour._base.stored import holder_of
from detour._readers.goal_file import read_schedule
from detour._readers.part_files import by_part

if TYPE_CHECKING:
    from detour._readers.mpi.table import Calls

_Content = TypeVar("_Content")

MADE = "this result was made"


def changed_since(name: object, event: str) -> DetourError:
    return DetourError(
        f"{name}: it has changed since {event}. Restore it, or run the experiment again."
    )


class Reading(Generic[_Content]):
    """Reads at the first use, from any thread, and keeps what it found.

    Attributes:
        holders: The HDF5 files whose copy it reads if the files have changed or are gone.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.holders: tuple[Path, ...] = ()
        self._content: _Content | None = None
        self._checksums: Checksums | None = None
        self._copy: Path | None = None
        self._fixed_when = ""
        self._lock = threading.RLock()

    def _read(self, workers: int) -> tuple[_Content, Checksums]:
        raise NotImplementedError

    def _restored(self, checksums: Checksums) -> Path:
        """The stored copy, in temporary files that last as long as this reading does."""
        from detour._base.copies import restore, top_of

        folder = Path(tempfile.mkdtemp(prefix="detour-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        top = top_of(self.path, checksums)
        target = folder / (top.name or "app")
        if restore(checksums, top, target, self.holders):
            return target / absolute_path(self.path).relative_to(top)
        if self.path.exists():
            raise changed_since(self.path, MADE)
        raise DetourError(
            f"{self.path}: it is not here, and {self.holders[0]} holds no copy of "
            f"{self.path.name}. Ask its author for that, and give its path as the app's."
        )

    def settled(self) -> tuple[str, ...] | None:
        """The checksums that its files have to have, if they are known without reading them."""
        if self._checksums is None and (holder := holder_of(self.path)):
            from detour._base.copies import checksums_at

            self.expect(checksums_at(self.path, holder, by_part), MADE, (holder,))
        return None if self._checksums is None else tuple(self._checksums.values())

    def source(self) -> Path:
        """Where the content lies now."""
        with self._lock:
            if self._copy is None and self.settled() and self.holders:
                checksums = self.checksums()
                if not are_unchanged(checksums):
                    self._copy = self._restored(checksums)
            return self._copy or self.path

    def _require(self, checksums: Checksums) -> None:
        if self._checksums is not None and [*self._checksums.values()] != [*checksums.values()]:
            raise changed_since(self.path, self._fixed_when)

    def content(self, workers: int = 1) -> _Content:
        with self._lock:
            if self._content is None:
                content, checksums = self._read(workers)
                self._require(checksums)
                self._content, self._checksums = content, self._checksums or checksums
            return self._content

    def checksums(self) -> Checksums:
        """Of the files that `content` comes from."""
        if self.settled() is None:
            self.content()
        return dict(self._checksums or {})

    def expect(self, checksums: Checksums, when: str, holders: tuple[Path, ...] = ()) -> None:
        """Refuses from now on any other files than those that had these checksums then."""
        self._fixed_when = when
        self._require(checksums)
        self._checksums = checksums
        self.holders = tuple(dict.fromkeys((*holders, *self.holders)))

    def is_read(self) -> bool:
        return self._content is not None

    def differs_from(self, other: "Reading[Any]") -> bool:
        """For two of one path. One that is yet to read will find the files as they are now."""
        if self._checksums is None:
            return other._checksums is not None and other.differs_from(self)
        if other._checksums is not None:
            return [*self._checksums.values()] != [*other._checksums.values()]
        files = ((Path(name), known) for name, known in self._checksums.items())
        return any(path.is_file() and checksum(path) != known for path, known in files)

    def fix(self, when: str) -> None:
        """Settles the checksums now."""
        self.content()

    def copy_into(self, folder: Path) -> None:
        """Makes sure that a process that gets this pickled no longer needs the user's files."""

    def keep_for(self, owner: object) -> None:
        """Spares later readings of the same files their work, for no longer than `owner` lives."""

    def rest(self) -> None:
        """Frees what is large, once nothing is waiting for it."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None, "_copy": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())


class TraceReading(Reading["Calls"]):
    def _read(self, workers: int) -> tuple["Calls", Checksums]:
        from detour._readers.mpi.read import read_with_checksums

        return read_with_checksums(self.source())


# What was parsed last and its checksum, by its path and the id of what it is kept for.
_parsed: dict[tuple[Path, int], tuple[_native.Goal, str]] = {}


class ScheduleReading(Reading[_native.Goal]):
    """Schedules can be so large that a sweep holds only those that it is simulating."""

    _for_jobs: Path | None = None

    def _read(self, workers: int) -> tuple[_native.Goal, Checksums]:
        goal, found = self._parsed_before() or self._parse(workers)
        return goal, {str(self.path): found}

    def _parsed_before(self) -> tuple[_native.Goal, str] | None:
        kept = next((each for key, each in _parsed.copy().items() if key[0] == self.path), None)
        return kept if kept and are_unchanged({str(self.source()): kept[1]}) else None

    def _parse(self, workers: int) -> tuple[_native.Goal, str]:
        # Otherwise a list of results would hold all their schedules.
        _parsed.clear()
        return read_schedule(self.source(), str(self.path), workers)

    def keep_for(self, owner: object) -> None:
        if (goal := self._content) is not None:
            (known,), key = self.checksums().values(), (self.path, id(owner))
            _parsed[key] = goal, known
            weakref.finalize(owner, _parsed.pop, key, None)

    def fix(self, when: str) -> None:
        if self.settled() is not None:
            return
        found = {}
        # A file that cannot be read fails only the simulations that need it.
        with contextlib.suppress(OSError):
            if self.path.is_file():
                found[str(self.path)] = checksum(self.path)
        self.expect(found, when)

    def copy_into(self, folder: Path) -> None:
        for known in self.checksums().values():
            target = folder / f"{known.partition(':')[2]}.goal"
            if not target.exists():
                source = self.source()
                with replacing(target) as temporary, noting_checksums() as noted:
                    with opened(source) as file, temporary.open("wb") as copy:
                        shutil.copyfileobj(file, copy)
                    self._require(noted)
            self._for_jobs = target

    def rest(self) -> None:
        self._content = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_content": None, "_copy": self._for_jobs}
