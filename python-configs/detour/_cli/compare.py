"""The command that ranks designs."""

from pathlib import Path
from typing import Annotated

import detour as dt
from detour._base.output_kinds import REPORT
from detour._base.outputs import checked_output
from detour._base.progress import working
from detour._cli.options import AsJson, Force, Workers, file_argument, option
from detour._cli.output import print_json, print_table
from detour._cli.studies import experiment_in


@working("Comparing")
def compare(
    studies: Annotated[list[Path], file_argument("Two or more experiments, or their results.")],
    seeds: Annotated[int | None, option("The runs of each.", "5 to 30, by their size")] = None,
    report: Annotated[Path | None, option("Also write an HTML page to this file.")] = None,
    workers: Workers = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Rank designs by their runtime, with the same noise for all. Their files name them."""
    stems = [path.stem for path in studies]
    names = stems if len(set(stems)) == len(stems) else list(map(str, studies))
    if not 2 <= len(set(names)) == len(names):
        raise dt.DetourError("studies: give two or more files, and each only once.")
    designs = dict(zip(names, map(experiment_in, studies), strict=True))
    if report is not None:
        checked_output(report, REPORT, [*studies, *designs.values()], force=force)
    found = dt.compare(designs, seeds=seeds, workers=workers)
    if report is not None:
        dt.analysis.write_report(found, report, force=force)
    if as_json:
        print_json(found._data())
        return
    header, rows = found._table()
    print(found.answer, end="\n\n")
    print_table(rows, header)
    for note in (*found._notes(), *([f"Wrote {report}"] if report else [])):
        print(note)
