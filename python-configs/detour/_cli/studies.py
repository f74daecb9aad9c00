"""The commands that run a study and read its result."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import detour as dt
from detour._cli.output import print_json, print_result, print_sweep, result_data, sweep_data
from detour._files import require_writable

if TYPE_CHECKING:
    from detour._result import Result

Study = Annotated[Path, typer.Argument(help="The experiment, in TOML or JSON.", readable=False)]
Stored = Annotated[Path, typer.Argument(help="A result file.", readable=False)]
Workers = Annotated[int | None, typer.Option(help="Threads to use.", show_default="all cores")]
Baseline = Annotated[
    bool, typer.Option(help="Also run with the cores to itself, for the slowdown.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with times in seconds.")]
Csv = Annotated[Path | None, typer.Option(help="Write a sweep's table to this file.")]


def present(result: "Result", as_json: bool, written: Path | None = None) -> None:
    if as_json:
        print_json(result_data(result))
        return
    print_result(result)
    if written is not None:
        print(f"\nWrote {written}")


def output_for(study: Path, out: Path | None) -> Path:
    out = out or Path(study.stem + ".h5")
    if out.resolve() == study.resolve():
        raise dt.DetourError(f"{out}: that is the study itself. Give --out another name.")
    return out


def require_apart(csv: Path, others: list[Path]) -> None:
    require_writable(csv)
    if csv.resolve() in map(Path.resolve, others):
        raise dt.DetourError(f"{csv}: the sweep needs this file. Give --csv another name.")


def run(
    study: Study,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The result file.", show_default="STUDY.h5")
    ] = None,
    workers: Workers = None,
    baseline: Baseline = True,
    launcher: Annotated[
        str | None, typer.Option(help="For SST: starts its MPI processes, such as 'mpirun -n 8'.")
    ] = None,
    timeline: Annotated[int, typer.Option(help="Keep the work of so many ranks.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Simulate a study, and write the result to an HDF5 file."""
    experiment = dt.Experiment.from_file(study)
    out = output_for(study, out)
    result = dt.run(
        experiment, out, workers=workers, baseline=baseline, launcher=launcher, timeline=timeline
    )
    present(result, as_json, out)


def show(
    result: Stored,
    experiment: Annotated[
        bool, typer.Option("--experiment", help="Print the experiment as TOML instead.")
    ] = False,
    as_json: AsJson = False,
    csv: Csv = None,
) -> None:
    """Print a stored result or sweep."""
    loaded: Result | dt.Sweep = dt.load(result)
    if csv is not None:
        if not isinstance(loaded, dt.Sweep):
            raise dt.DetourError(f"{result}: it is no sweep, and has no table. Leave out --csv.")
        loaded.to_csv(csv)
    if experiment:
        print(loaded.experiment.to_json() if as_json else loaded.experiment.to_toml().rstrip())
        return
    if not isinstance(loaded, dt.Sweep):
        present(loaded, as_json)
    elif as_json:
        print_json(sweep_data(loaded))
    else:
        print_sweep(loaded)
    for message in loaded._notes() if isinstance(loaded, dt.Sweep) else loaded.warnings:
        warnings.warn(message, dt.DetourWarning, stacklevel=1)
