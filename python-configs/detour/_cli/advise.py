"""The command that picks a scheduler."""

import os
from pathlib import Path
from typing import Annotated

import typer

import detour as dt
from detour._base.progress import working
from detour._cli.output import print_json, print_table
from detour._cli.studies import AsJson, Workers


@working("Working")
def advise(
    study: Annotated[
        Path, typer.Argument(help="An experiment in TOML or JSON, or a result.", readable=False)
    ],
    tolerance: Annotated[str, typer.Option(help="The tolerated slowdown, such as 5%.")],
    ranks: Annotated[
        int | None, typer.Option(help="The target scale.", show_default="the study's")
    ] = None,
    shortest_period: Annotated[
        str, typer.Option(help="The shortest period of a reservation to try.")
    ] = "1ms",
    cores_per_node: Annotated[
        int | None,
        typer.Option(help="What space sharing divides.", show_default="a node's ranks, or 32"),
    ] = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Find the schedulers that keep the slowdown within a tolerance, and what each costs."""
    import h5py

    is_result = study.is_file() and os.access(study, os.R_OK) and h5py.is_hdf5(study)
    advice = dt.analysis.advise(
        dt.load(study) if is_result else dt.Experiment.from_file(study),
        tolerance=tolerance,
        ranks=ranks,
        shortest_period=shortest_period,
        cores_per_node=cores_per_node,
        workers=workers,
    )
    if as_json:
        print_json(advice._data())
        return
    header, rows = advice._table()
    print(advice.answer, end="\n\n")
    print_table(rows, header)
    print("", *advice._notes(), sep="\n")
