"""The command that picks a scheduler."""

from pathlib import Path
from typing import Annotated

import detour as dt
from detour._base.progress import working
from detour._cli.options import AsJson, Workers, file_argument, option
from detour._cli.output import print_json, print_table
from detour._cli.studies import experiment_in


@working("Working")
def advise(
    study: Annotated[Path, file_argument("An experiment in TOML or JSON, or a result.")],
    tolerance: Annotated[str, option("The tolerated slowdown, such as 5%.")],
    ranks: Annotated[int | None, option("The target scale.", "the study's")] = None,
    tick: Annotated[str, option("The time between the kernel's ticks; 0 if it is exact.")] = "4ms",
    deploy: Annotated[
        str | None, option("Print a script that applies the advice: chrt, systemd or slurm.")
    ] = None,
    shortest_period: Annotated[str, option("The shortest period of a reservation to try.")] = "1ms",
    cores_per_node: Annotated[
        int | None, option("What space sharing divides.", "a node's threads, or 32")
    ] = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Find the schedulers that keep the slowdown within a tolerance, and what each costs."""
    if deploy is not None:
        from detour.analysis._advice.deploy import checked_form

        checked_form(deploy, "--deploy")
    advice = dt.analysis.advise(
        experiment_in(study),
        tolerance=tolerance,
        ranks=ranks,
        tick=tick,
        shortest_period=shortest_period,
        cores_per_node=cores_per_node,
        workers=workers,
    )
    if as_json:
        print_json(advice._data() | ({"deploy": advice.deploy(deploy)} if deploy else {}))
        return
    if deploy is not None:
        print(advice.deploy(deploy), end="")
        return
    header, rows = advice._table()
    print(advice.answer, end="\n\n")
    print_table(rows, header)
    print("", *advice._notes(), sep="\n")
