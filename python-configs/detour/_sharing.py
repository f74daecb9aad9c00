"""A stored study, made fit to run for someone who has only the HDF5 file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import tomli_w

from detour._base.checksums import Checksums, are_unchanged
from detour._base.copies import address, app_address, restore, stored_inputs, top_of
from detour._base.document import Document, tables_with_paths
from detour._base.errors import DetourError
from detour._base.fields import absolute_path
from detour._base.hdf5 import opening, release_of
from detour._base.outputs import filling
from detour._base.progress import progress_bar
from detour._base.stored import NOT_FOR_READING
from detour._engines.run import warn
from detour._load import load
from detour._model.experiment import Experiment
from detour._readers.part_files import by_part
from detour._readers.traces.writing import osnoise_lines
from detour._sweep.outcome import Sweep
from detour._sweep.paths import located, steps_of
from detour._version import FIRST_RELEASE
from detour.noise._convert import trace_text

if TYPE_CHECKING:
    from detour._base.stored import Rows


def _warn_of_misread_inputs(file: Path) -> None:
    with opening(file) as opened:
        runs = opened["runs"].values() if opened.attrs["kind"] == "sweep" else [opened]
        if any("versions" in run.attrs and release_of(run) == FIRST_RELEASE for run in runs):
            remark = (
                f"{file}: it holds its inputs as release {FIRST_RELEASE} read them. If the "
                "changelog lists one of them as misread, run the study from the original files."
            )
            warn([remark])


class _Stored:
    """A loaded file. Subclasses say where its study is to find its inputs.

    Attributes:
        lacking: The names of schedules and MPI traces that will not be found there.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        self.loaded = loaded = cast(Any, load(file))
        self.lacking: list[str] = []
        study = getattr(loaded, "experiment", None) or loaded.study
        if study is None:
            raise DetourError(f"{file}: it holds a run's file system alone. Show that run.")
        self.study: Document = study
        _warn_of_misread_inputs(file)
        self.checksums: Checksums = (
            loaded._grid.checksums()
            if isinstance(loaded, Sweep)
            else vars(loaded).get("checksums", {})
        )

    def _place_samples(self, name: str, rows: "Rows") -> dict[str, Any]:
        raise NotImplementedError

    def _place_app(self, path: str, checksums: Checksums) -> str:
        raise NotImplementedError

    def data(self, study: Document, checksums: Checksums) -> dict[str, Any]:
        """The study's data with the new paths. The samples are already chosen and converted."""
        data = study.to_dict()
        samples = (
            map(study._samples_of, study._sampled()) if isinstance(study, Experiment) else iter(())
        )
        app = data.get("app", {})
        places = {path: self._place_app(path, own) for path, own in by_part(app, checksums).items()}
        for table in tables_with_paths(app):
            table["path"] = places[table["path"]]
        for table in tables_with_paths({key: data[key] for key in data if key != "app"}):
            for option in table.keys() - {"kind", *NOT_FOR_READING}:
                del table[option]
            table |= self._place_samples(Path(table["path"]).name, next(samples))
        return data


class _Printed(_Stored):
    """Its paths hold wherever it is saved, and lead into the file where that has a copy."""

    def _place_samples(self, name: str, rows: "Rows") -> dict[str, Any]:
        return {"path": str(address(self.file, rows, name))}

    def _place_app(self, path: str, checksums: Checksums) -> str:
        if len(stored_inputs([checksums], [self.file])) < len(set(checksums.values())):
            if are_unchanged(checksums):
                return path
            self.lacking.append(Path(path).name)
        return str(app_address(self.file, path, checksums)) if checksums else path


class _Unpacked(_Stored):
    """Its paths count from a folder, into which it writes the files."""

    def __init__(self, file: Path, folder: Path) -> None:
        super().__init__(file)
        self._folder = folder
        self._placed: dict[object, str] = {}
        self._taken = {"study.toml", "grid.toml"}

    def _new_name(self, name: str) -> str:
        names = (name, *(f"{number}-{name}" for number in range(2, len(self._taken) + 3)))
        self._taken.add(free := next(each for each in names if each not in self._taken))
        return free

    def _place_samples(self, name: str, rows: "Rows") -> dict[str, Any]:
        if (key := address(self.file, rows, name)) not in self._placed:
            self._placed[key] = self._new_name(f"{Path(name).stem}.txt")
            path = self._folder / self._placed[key]
            with progress_bar(f"Writing {path.name}") as report, path.open("wb") as file:
                if rows.shape[1:] == (3,):
                    file.writelines(osnoise_lines(rows))
                elif rows.ndim == 2:
                    file.writelines(trace_text(rows, "text", "ps", report))
                else:
                    file.write(b"# bytes, and the latency in microseconds\n")
                    file.writelines(b"1 %d.%06d\n" % divmod(ps, 10**6) for ps in rows.tolist())
        # Unless it is told otherwise, the reader takes rows without gaps for a mistake.
        is_dense = rows.ndim == 2 and (
            rows.shape[1] == 3 or rows[:, 1].sum() > 0.99 * rows[-1].sum()
        )
        return {"path": self._placed[key]} | ({"exclude": []} if is_dense else {})

    def _place_app(self, path: str, checksums: Checksums) -> str:
        if (key := (path, *checksums.values())) not in self._placed:
            top = top_of(path, checksums)
            new = Path(self._new_name(top.name or "app"))
            self._placed[key] = str(new / absolute_path(path).relative_to(top))
            if not restore(checksums, top, self._folder / new, [self.file]):
                self.lacking.append(str(new))
        return self._placed[key]

    def _values(
        self, study: Document, checksums: Checksums, fields: Sequence[str]
    ) -> dict[str, Any]:
        """A point's varied fields. What chose among a trace's detours now chooses the file."""
        whole, values = self.data(study, checksums), {}
        for field in fields:
            *way, last = located(study, steps_of(field))
            parent: Any = whole
            for key in way:
                parent = parent[key]
            is_samples = isinstance(parent, dict) and "path" in parent and way[:1] != ["app"]
            if is_samples and (last == "path" or last not in NOT_FOR_READING):
                steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in way)
                field, last = "".join(steps).lstrip(".") + ".path", "path"
            values[field] = parent.get(last, "None") if isinstance(parent, dict) else parent[last]
        return values

    def grid(self, sweep: Sweep) -> dict[str, Any]:
        """All fields change together, since a sweep keeps its points and not how they were made."""
        grid = sweep._grid
        seeds = list(dict.fromkeys(point.values["seed"] for point in grid.points))
        rows = [
            self._values(
                cast(Document, grid.study(point.experiment, point.traces)),
                point.checksums,
                sweep.fields,
            )
            for point in grid.points
            if point.values["seed"] == seeds[0]
        ]
        values = [[*row.values()] if len(row) > 1 else next(iter(row.values()), 0) for row in rows]
        return {"seeds": seeds, "vary": {", ".join(rows[0]): values} if sweep.fields else {}}


def _lacks(file: Path, name: str) -> str:
    return f"{file}: it holds no copy of {name}. Ask its author for that."


def printable_study(file: Path) -> dict[str, Any]:
    """The data of a stored study, with paths that lead to its inputs on this computer."""
    stored = _Printed(absolute_path(file))
    data = stored.data(stored.study, stored.checksums)
    warn([f"{_lacks(file, name)} Give its path as the app's." for name in stored.lacking])
    return data


def runnable_study(file: Path) -> Document:
    stored = _Stored(absolute_path(file))
    if isinstance(stored.loaded, Sweep):
        raise DetourError(f"{file}: it holds a sweep. Write its study out with detour unpack.")
    return stored.study._read_from(stored.file)


def unpack(file: str | os.PathLike[str], folder: str | os.PathLike[str]) -> Path:
    """Writes the study of a stored result or sweep, and the files that it reads, into a folder.

    A sweep also gets a grid.toml with its points. The folder must be new or empty.

    Returns:
        The path of the written study.toml.
    """
    target = absolute_path(folder)
    stored = _Unpacked(absolute_path(file), target)
    with filling(target):
        texts = {"study.toml": stored.data(stored.study, stored.checksums)}
        if isinstance(stored.loaded, Sweep):
            texts["grid.toml"] = stored.grid(stored.loaded)
        for name, data in texts.items():
            (target / name).write_text(tomli_w.dumps(data), encoding="utf-8")
    warn([f"{_lacks(stored.file, name)} Put it in {target}." for name in stored.lacking])
    return target / "study.toml"
