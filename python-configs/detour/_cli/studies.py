"""The commands that run a study and read its result."""

import importlib
import json
import os
import shlex
import warnings
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import tomli_w
import typer

import detour as dt
from detour._base.document import Document
from detour._base.errors import argument
from detour._base.fields import whole_number
from detour._base.progress import working
from detour._base.resources import MOST_THREADS, limiting_threads
from detour._cli.output import (
    print_json,
    print_result,
    print_storage,
    print_sweep,
    result_data,
    storage_data,
    sweep_data,
)

if TYPE_CHECKING:
    from detour._results.result import Result
    from detour._results.storage import Result as StorageResult


def _limit(workers: int) -> AbstractContextManager[None]:
    return limiting_threads(argument("--workers", whole_number, workers, 1, MOST_THREADS))


def _limit_command(context: typer.Context, workers: int | None) -> int | None:
    if workers is not None:
        context.with_resource(_limit(workers))
    return workers


def _limit_numpy(workers: int | None) -> int | None:
    """The limit lies in the environment, which the user's program must get as it was."""
    if workers is not None:
        with _limit(workers):
            importlib.import_module("numpy")
    return workers


Study = Annotated[Path, typer.Argument(help="The experiment, in TOML or JSON.", readable=False)]
Stored = Annotated[Path, typer.Argument(help="A result file.", readable=False)]
Workers = Annotated[
    int | None,
    typer.Option(
        help="The most threads to use.", show_default="all cores", callback=_limit_command
    ),
]
OwnWorkers = Annotated[
    int | None,
    typer.Option(
        help="The most threads for detour's own work. It limits no probe and no program.",
        show_default="all cores",
        callback=_limit_numpy,
    ),
]
Baseline = Annotated[
    bool, typer.Option(help="Also run with the cores to itself, for the slowdown.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with times in seconds.")]
Csv = Annotated[Path | None, typer.Option(help="Write a sweep's table to this file.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace a file that is no earlier output of this kind.")
]


def read_study(path: Path) -> "dt.Experiment | dt.storage.Study":
    """Either kind, told apart by its fields."""

    class Either(Document):
        @classmethod
        def from_dict(cls, data: Any) -> Any:
            keys = {key.lower() for key in data} if isinstance(data, dict) else set()
            is_storage = keys & {"platform", "mix", "policy"} and not keys & {"machine", "app"}
            return (dt.storage.Study if is_storage else dt.Experiment).from_dict(data)

    return cast("dt.Experiment | dt.storage.Study", Either.from_file(path))


def present(result: "Result | StorageResult", as_json: bool, written: Path | None = None) -> None:
    if as_json:
        print_json(result_data(result) if isinstance(result, dt.Result) else storage_data(result))
        return
    if isinstance(result, dt.Result):
        print_result(result)
    else:
        print_storage(result)
    if written is not None:
        print(f"\nWrote {written}")


def _study_in(path: Path) -> "Document":
    import h5py

    if os.access(path, os.R_OK) and path.is_file() and h5py.is_hdf5(path):
        from detour._sharing import runnable_study

        return runnable_study(path)
    return read_study(path)


@working("Running")
def run(
    study: Annotated[
        Path,
        typer.Argument(help="The study in TOML or JSON, or a result to rerun.", readable=False),
    ],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The result file.", show_default="STUDY.h5")
    ] = None,
    workers: Workers = None,
    baseline: Baseline = True,
    launcher: Annotated[
        str | None, typer.Option(help="For SST: starts its MPI processes, such as 'mpirun -n 8'.")
    ] = None,
    timeline: Annotated[
        int, typer.Option(help="Keep the work of so many ranks; of tasks, whole nodes.")
    ] = 0,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Simulate a study, and write the result to an HDF5 file."""
    if out is None:
        out = Path(f"{study.stem}-rerun.h5" if study.suffix == ".h5" else f"{study.stem}.h5")
    result: Result | StorageResult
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
        option = "--timeline" if timeline else "--launcher"
        raise dt.DetourError(f"{option}: a study of the file system has no ranks. Remove it.")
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
        loaded: Result | StorageResult | dt.Sweep = dt.load(result)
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
        if not isinstance(loaded, dt.Sweep):
            present(loaded, as_json)
        elif as_json:
            print_json(sweep_data(loaded))
        else:
            print_sweep(loaded)
    for message in loaded._notes() if isinstance(loaded, dt.Sweep) else loaded.warnings:
        warnings.warn(message, dt.DetourWarning, stacklevel=1)


@working("Unpacking")
def unpack(
    result: Stored,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    workers: Workers = None,
) -> None:
    """Write a stored study, with its traces and other inputs, into a folder."""
    study = folder / dt.unpack(result, folder).name
    words = ["run", study]
    if (grid := folder / "grid.toml").exists():
        words = ["sweep", study, "--grid", grid]
    print(f"Wrote {folder}. Run it with: detour {shlex.join(map(str, words))}")
