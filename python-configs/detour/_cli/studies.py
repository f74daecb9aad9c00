"""The commands that run a study and read its result."""

import json
import os
import shlex
import warnings
from pathlib import Path
from typing import Annotated, Any, cast

import tomli_w
import typer

import detour as dt
from detour._base.document import Document
from detour._base.progress import working
from detour._cli.options import (
    AsJson,
    Baseline,
    Csv,
    Folder,
    Force,
    Stored,
    Workers,
    file_argument,
    option,
    out_option,
)
from detour._cli.output import present


def read_study(path: Path) -> "dt.Experiment | dt.storage.Study":
    """Either kind, told apart by its fields."""

    class Either(Document):
        @classmethod
        def from_dict(cls, data: Any) -> Any:
            keys = {key.lower() for key in data} if isinstance(data, dict) else set()
            is_storage = keys & {"platform", "mix", "policy"} and not keys & {"machine", "app"}
            return (dt.storage.Study if is_storage else dt.Experiment).from_dict(data)

    return cast("dt.Experiment | dt.storage.Study", Either.from_file(path))


def is_hdf5(path: Path) -> bool:
    import h5py

    return os.access(path, os.R_OK) and path.is_file() and bool(h5py.is_hdf5(path))


def experiment_in(path: Path) -> "dt.Experiment | dt.Result":
    """For the commands that take an experiment, or the result of one."""
    return dt.load(path) if is_hdf5(path) else dt.Experiment.from_file(path)


def _study_in(path: Path) -> Document:
    if is_hdf5(path):
        from detour._sharing import runnable_study

        return runnable_study(path)
    return read_study(path)


@working("Running")
def run(
    study: Annotated[Path, file_argument("The study in TOML or JSON, or a result to rerun.")],
    out: Annotated[Path | None, out_option("The result file.", "STUDY.h5")] = None,
    workers: Workers = None,
    baseline: Baseline = True,
    launcher: Annotated[
        str | None,
        option(
            "Starts SST's MPI processes to share the run, such as 'mpirun -n 8'. "
            "Each then has one thread, unless --workers is given."
        ),
    ] = None,
    timeline: Annotated[int, option("Record so many of the slowest ranks, or their nodes.")] = 0,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Simulate a study, and write the result to an HDF5 file."""
    if out is None:
        out = Path(f"{study.stem}-rerun.h5" if study.suffix == ".h5" else f"{study.stem}.h5")
    result: dt.Result | dt.storage.Result
    experiment = _study_in(study)
    if isinstance(experiment, dt.Experiment):
        result = dt.run(
            experiment,
            out,
            workers=workers,
            baseline=baseline,
            launcher=launcher,
            timeline=timeline,
            force=force,
        )
    elif launcher is not None or timeline:
        flag = "--timeline" if timeline else "--launcher"
        raise dt.DetourError(f"{flag}: a study of the file system has no ranks. Remove it.")
    else:
        result = dt.storage.run(cast(dt.storage.Study, experiment), out, force=force)
    present(result, as_json, out)


def show(
    result: Stored,
    experiment: Annotated[
        bool, typer.Option("--experiment", help="Print the experiment as TOML instead.")
    ] = False,
    workers: Workers = None,
    as_json: AsJson = False,
    csv: Csv = None,
    force: Force = False,
) -> None:
    """Print a stored result or sweep."""
    with working("Reading"):
        loaded: dt.Result | dt.storage.Result | dt.Sweep = dt.load(result)
        if csv is not None:
            if not isinstance(loaded, dt.Sweep):
                raise dt.DetourError(
                    f"{result}: it is no sweep, and has no table. Leave out --csv."
                )
            loaded.to_csv(csv, force=force)
        if experiment:
            from detour._sharing import printable_study

            data = printable_study(result)
            print(json.dumps(data, indent=2) if as_json else tomli_w.dumps(data).rstrip())
            return
        present(loaded, as_json)
    for message in loaded._notes() if isinstance(loaded, dt.Sweep) else loaded.warnings:
        warnings.warn(message, dt.DetourWarning, stacklevel=1)


@working("Unpacking")
def unpack(result: Stored, folder: Folder, workers: Workers = None) -> None:
    """Write a stored study, with its traces and other inputs, into a folder."""
    study = folder / dt.unpack(result, folder).name
    words = ["run", study]
    if (grid := folder / "grid.toml").exists():
        words = ["sweep", study, "--grid", grid]
    print(f"Wrote {folder}. Run it with: detour {shlex.join(map(str, words))}")
