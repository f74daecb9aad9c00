"""The arguments and options that several commands share, and the forms of the others."""

import importlib
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any

import typer

from detour._base.errors import DetourError, argument
from detour._base.fields import whole_number
from detour._base.output_kinds import PLOT
from detour._base.outputs import Inputs, checked_output
from detour._base.resources import MOST_THREADS, limiting_threads

_PLOTS = (".png", ".svg", ".pdf")


def option(text: str, left_out: str | bool = True) -> Any:
    """`left_out` is what the help shows as the default, where the value itself would not tell."""
    return typer.Option(help=text, show_default=left_out)


def out_option(text: str, left_out: str | bool = True) -> Any:
    return typer.Option("--out", "-o", help=text, show_default=left_out)


def file_argument(text: str) -> Any:
    """Typer leaves it unchecked, since detour's own messages name the remedy."""
    return typer.Argument(help=text, readable=False)


def check_plot(plot: Path | None, inputs: Inputs, force: bool) -> None:
    if plot is None:
        return
    if plot.suffix.lower() not in _PLOTS:
        raise DetourError(f"{plot}: that is no kind of plot. End it in {' or '.join(_PLOTS)}.")
    checked_output(plot, PLOT, inputs, force=force)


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


Study = Annotated[Path, file_argument("The experiment, in TOML or JSON.")]
Stored = Annotated[Path, file_argument("A result file.")]
Folder = Annotated[Path, typer.Argument(help="A new or empty folder.")]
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
Baseline = Annotated[bool, option("Also run with the cores to itself, for the slowdown.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with times in seconds.")]
Csv = Annotated[Path | None, option("Write a sweep's table to this file.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace a file that is no earlier output of this kind.")
]
