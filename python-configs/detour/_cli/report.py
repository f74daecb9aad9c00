"""The command that writes a page about a run or a sweep."""

from pathlib import Path
from typing import Annotated

import typer

import detour as dt
from detour._base.progress import working
from detour._cli.studies import Force, Workers


@working("Working")
def report(
    result: Annotated[Path, typer.Argument(help="The file of a run or a sweep.", readable=False)],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The page.", show_default="RESULT.html")
    ] = None,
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
