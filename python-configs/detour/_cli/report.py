"""The command that writes a page about a run or a sweep."""

from pathlib import Path
from typing import Annotated

import typer

import detour as dt
from detour._base.progress import working
from detour._cli.options import Force, Workers, file_argument, out_option


@working("Working")
def report(
    result: Annotated[Path, file_argument("The file of a run or a sweep.")],
    out: Annotated[Path | None, out_option("The page.", "RESULT.html")] = None,
    ranks: Annotated[
        list[int] | None,
        typer.Option(help="Also predict a run on this many ranks. It may be repeated.", min=1),
    ] = None,
    workers: Workers = None,
    force: Force = False,
) -> None:
    """Write one self-contained HTML page: the answer, the evidence and the experiment."""
    out = out or Path(result.stem + ".html")
    dt.analysis.write_report(dt.load(result), out, ranks=ranks, workers=workers, force=force)
    print(f"Wrote {out}")
