"""Where a sweep's outcomes are kept. docs/reference/formats.md describes the file.

HDF5 cannot be added to safely. So each outcome first gets a small file of its own, in a folder
beside the sweep's, and is removed from there only once a new sweep file that holds it is in place.
"""

import contextlib
import fcntl
import functools
import glob
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import h5py

from detour._base.copies import write_inputs
from detour._base.errors import DetourError
from detour._base.files import _cannot_write
from detour._base.hdf5 import UNREADABLE, creating, opening, put, put_text
from detour._base.hdf5_checks import copy_additions, is_sealed, seal, verified
from detour._sweep.grid import KINDS, Grid, Point
from detour._sweep.kinds import Kind

_DIGEST = re.compile(r"[0-9a-f]{32}|[0-9a-f]{64}")
_BY_DIGEST = ("runs", "traces", "inputs")


def _digests(group: Iterable[str]) -> set[str]:
    """The members that detour wrote. A user may have put others beside them."""
    return set(filter(_DIGEST.fullmatch, group))


class Store:
    """Outcomes by their task's name, in memory."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self._held: dict[str, Any] = {}

    def names(self) -> set[str]:
        return set(self._held)

    def add(self, name: str, outcome: Any) -> None:
        self._held[name] = outcome

    @contextlib.contextmanager
    def reading(self) -> Iterator[Callable[[str], Any]]:
        yield self._held.__getitem__

    def files(self) -> tuple[Path, ...]:
        """The sweep's file, if it has one."""
        return ()

    def _write(self, run: h5py.Group, outcome: Any) -> None:
        self.kind.write(run, outcome)
        seal(run)

    def copy_to(self, runs: h5py.Group, stop_if_failed: Callable[[], None]) -> None:
        for name, outcome in self._held.items():
            stop_if_failed()
            self._write(runs.create_group(name), outcome)

    def copy_additions(self, file: h5py.File, *, within_runs: bool) -> None:
        """Hands on what users have added to the sweep's file. A copied run already holds it."""


class FileStore(Store):
    """The same in a sweep's file, and in the folder beside it."""

    def __init__(self, kind: Kind, path: Path) -> None:
        super().__init__(kind)
        self.path = path
        self.folder = Path(f"{os.path.realpath(path)}.parts")
        self.logs = self.folder / "slurm"
        self._checked: tuple[int, ...] = ()
        self._damaged: set[str] = set()
        self._ignores_file = False

    def start_over(self) -> None:
        """Whatever has the file's name counts for nothing, and the next commit replaces it."""
        self._ignores_file = True

    def _has_file(self) -> bool:
        return not self._ignores_file and self.path.exists()

    def files(self) -> tuple[Path, ...]:
        return (self.path,) if self._has_file() else ()

    @contextlib.contextmanager
    def _opening(self) -> Iterator[h5py.File]:
        """Each point is read on its own, so the file as a whole is checked only if it is new."""
        status = self.path.stat() if self.path.exists() else None
        now = (status.st_ino, status.st_size, status.st_mtime_ns) if status else (0,)
        with opening(self.path, checked=now == self._checked) as file:
            self._checked = now
            yield file

    def part(self, name: str) -> Path:
        return self.folder / f"{name}.h5"

    def parts(self) -> set[str]:
        return {path.stem for path in self.folder.glob("?" * 32 + ".h5")}

    def _read_part(self, name: str) -> Any:
        with opening(self.part(name)) as part:
            return self.kind.read(verified(part["run"]))

    def names(self) -> set[str]:
        parts = self.parts()
        if not self._has_file():
            return parts
        with self._opening() as file:
            return parts | _digests(file["runs"]) - self._damaged

    def add(self, name: str, outcome: Any) -> None:
        with creating(self.part(name), "part of a sweep") as file:
            self._write(file.create_group("run"), outcome)
            seal(file, leaving=["run"])

    @contextlib.contextmanager
    def reading(self) -> Iterator[Callable[[str], Any]]:
        def read(name: str) -> Any:
            if name not in self._damaged and name in runs:
                return self.kind.read(verified(runs[name]))
            if not self.part(name).exists():
                raise DetourError("it has been replaced since it was opened. Load it again.")
            return self._read_part(name)

        with contextlib.ExitStack() as stack:
            exists = self._has_file() or not self.folder.exists()
            runs = stack.enter_context(self._opening())["runs"] if exists else {}
            yield read

    def _copy(self, run: h5py.Group, runs: h5py.Group, name: str) -> None:
        if is_sealed(run):
            run.copy(run, runs, name)
            return
        # A plain copy would keep the run's layout, which has no checksums.
        new = runs.create_group(name)
        self.kind.write(new, self.kind.read(run))
        new.attrs["versions"] = run.attrs["versions"]
        seal(new)
        copy_additions(run, new)

    def copy_to(self, runs: h5py.Group, stop_if_failed: Callable[[], None]) -> None:
        if self._has_file():
            with self._opening() as file:
                earlier = file["runs"]
                for name in sorted(_digests(earlier) - self._damaged):
                    stop_if_failed()
                    self._copy(earlier[name], runs, name)
        for name in sorted(self.parts() - set(runs)):
            stop_if_failed()
            with opening(self.part(name)) as part:
                self._copy(part["run"], runs, name)

    def copy_additions(self, file: h5py.File, *, within_runs: bool) -> None:
        if not self._has_file():
            return
        with self._opening() as earlier:
            copy_additions(earlier, file, leaving=_BY_DIGEST)
            for key in filter(earlier.__contains__, _BY_DIGEST):
                left = _digests(earlier[key])
                if within_runs or key != "runs":
                    left -= set(file.get(key, ()))
                copy_additions(earlier[key], file.require_group(key), leaving=left)

    def commit(self, grid: Grid) -> None:
        """Moves the parts into the file."""
        merged = self.parts()
        write_file(self.path, grid, self)
        self._ignores_file, self._damaged = False, set()
        for name in merged:
            self.part(name).unlink(missing_ok=True)

    def drop_damaged_parts(self) -> None:
        """A machine that loses power can leave one, and it only needs to be run again."""
        for name in self.parts():
            try:
                self._read_part(name)
            except DetourError:
                self.part(name).unlink()

    def drop_damaged_runs(self) -> set[str]:
        """The same for those in the file. Returns their names."""
        with self._opening() as file:
            runs = file["runs"]
            for name in _digests(runs):
                try:
                    verified(runs[name])
                except (DetourError, *UNREADABLE):
                    self._damaged.add(name)
        return set(self._damaged)

    @contextlib.contextmanager
    def owning(self) -> Iterator[None]:
        """Keeps a second sweep off the file, and leaves no folder that holds nothing of worth."""
        try:
            self.folder.mkdir(exist_ok=True)
            lock = (self.folder / "lock").open("w")
        except OSError as error:
            raise _cannot_write(self.folder, error) from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise DetourError(
                    f"{self.path}: another sweep is writing it. Wait for it, or give another name."
                ) from None
            except OSError:
                pass  # Some parallel file systems are mounted without locks.
            name = glob.escape(self.folder.name.removesuffix(".parts")[:100])
            for left in self.folder.parent.glob(f".{name}.{'[0-9a-f]' * 8}.part"):
                left.unlink(missing_ok=True)
            try:
                yield
            finally:
                if all(p.name == "lock" or p.suffix == ".part" for p in self.folder.iterdir()):
                    shutil.rmtree(self.folder, ignore_errors=True)


def fill_in(grid: Grid, store: Store) -> None:
    """Gives figures to the points whose tasks are done, and those that earlier releases lacked."""
    names = store.names()
    lacking = [p for p in grid.points if p.figures and grid.kind.lacks_figures(p.figures)]
    ready = [p for p in grid.points if p.figures is None and names.issuperset(p.runs)]
    if not (lacking or ready):
        return
    with store.reading() as read:
        # Neighbours mostly share their baseline.
        recent = functools.lru_cache(maxsize=2)(read)
        for point in lacking:
            # A damaged run is reported when its point is asked for. The table must still open.
            with contextlib.suppress(DetourError, *UNREADABLE):
                figures = grid.kind.figures(result_of(grid, point, recent))
                point.figures = figures | (point.figures or {})
        for point in ready:
            result = result_of(grid, point, recent)
            point.warnings, point.error = list(result.warnings), None
            point.figures = grid.kind.figures(result)


def result_of(grid: Grid, point: Point, read: Callable[[str], Any]) -> Any:
    study = grid.study(point.experiment, point.traces)
    return grid.kind.result(study, [read(name) for name in point.runs], point.checksums)


def write_file(path: Path, grid: Grid, store: Store, earlier: Store | None = None) -> None:
    """The caller has checked the output. `earlier` is the sweep that it replaces."""
    with creating(path, "sweep") as file:
        file.attrs["of"] = grid.kind.name
        put_text(file, "experiment", json.dumps(grid.experiment, indent=2))
        file["experiment"].attrs["traces"] = json.dumps(grid.traces)
        put_text(file, "fields", json.dumps(grid.units))
        put_text(file, "points", [json.dumps(vars(point)) for point in grid.points])
        for name, rows in grid.samples.items():
            put(file, f"traces/{name}", rows, "ps")
        holders = (*store.files(), *grid.holders)
        write_inputs(file, (point.checksums for point in grid.points), holders)
        seal(file)
        store.copy_to(file.create_group("runs"), file.stop_if_failed)
        store.copy_additions(file, within_runs=False)
        if earlier is not None:
            earlier.copy_additions(file, within_runs=True)


def read_grid(path: Path) -> Grid:
    with opening(path) as file:
        if file.attrs["kind"] != "sweep":
            raise DetourError("it holds a single result. Give the sweep another name.")
        kinds = {kind.name: kind for kind in KINDS}
        if (name := file.attrs["of"]) not in kinds:
            raise DetourError(f"it sweeps studies of the unknown kind {name!r}. Upgrade detour.")
        return Grid(
            kinds[name],
            json.loads(file["experiment"][()]),
            json.loads(file["experiment"].attrs["traces"]),
            json.loads(file["fields"][()]),
            [Point(**json.loads(text)) for text in file["points"][()]],
            {key: file["traces"][key][()] for key in sorted(_digests(file.get("traces", ())))},
        )
