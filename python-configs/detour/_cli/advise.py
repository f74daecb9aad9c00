"""The command that picks a scheduler."""

from pathlib import Path
from typing import Annotated

import detour as dt
from detour._base.progress import working
from detour._cli.options import AsJson, Workers, file_argument, option
from detour._cli.output import print_json, print_table
from detour._cli.studies import is_hdf5


@working("Working")
def advise(
    study: Annotated[Path, file_argument("An experiment in TOML or JSON, or a result.")],
    tolerance: Annotated[str, option("The tolerated slowdown, such as 5%.")],
    ranks: Annotated[int | None, option("The target scale.", "the study's")] = None,
    shortest_period: Annotated[str, option("The shortest period of a reservation to try.")] = "1ms",
    cores_per_node: Annotated[
        int | None, option("What space sharing divides.", "a node's ranks, or 32")
    ] = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Find the schedulers that keep the slowdown within a tolerance, and what each costs."""
    advice = dt.analysis.advise(
        dt.load(study) if is_hdf5(study) else dt.Experiment.from_file(study),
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
