"""The command that runs a study over a grid."""

from pathlib import Path
from typing import Annotated, Any

import typer

import detour as dt
from detour._base.fields import absolute_path
from detour._base.outputs import require_apart
from detour._base.progress import working
from detour._cli.output import print_json, print_sweep, sweep_data
from detour._cli.studies import AsJson, Baseline, Csv, Force, Study, Workers, read_study
from detour._sweep.text import parse_slurm, parse_vary, read_grid_file


@working("Running")
def sweep(
    study: Study,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH=V1,V2",
            help="A field and its values, such as machine.nodes=64,512. Repeat it for a grid.",
        ),
    ] = None,
    grid: Annotated[
        Path | None, typer.Option(help="A TOML file with vary, seeds and slurm.", readable=False)
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(help="Replicates of each point.", show_default="1")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="The file of results.", show_default="STUDY-sweep.h5"),
    ] = None,
    csv: Csv = None,
    workers: Workers = None,
    baseline: Baseline = True,
    slurm: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Run on Slurm, with a parameter of submitit such as timeout_min=60. Repeat it.",
        ),
    ] = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Simulate a study for every combination of some fields' values. Run it again to resume."""
    from detour._engines.run import warn
    from detour._sweep.driver import sweep_to_files

    experiment = read_study(study)._read_from(*([absolute_path(grid)] if grid else []))
    given: dict[str, Any] = {"vary": {}} if grid is None else read_grid_file(grid)
    given["vary"] |= parse_vary(vary or [])
    if seeds is not None:
        given["seeds"] = seeds
    if slurm:
        given["slurm"] = given.get("slurm", {}) | parse_slurm(slurm)
    if not given["vary"] and "seeds" not in given:
        raise dt.DetourError("there is nothing to sweep. Give --vary, --grid or --seeds.")
    out = out or Path(f"{study.stem}-sweep.h5")
    require_apart(out, csv)
    found, notes = sweep_to_files(
        experiment, out=out, csv=csv, workers=workers, baseline=baseline, force=force, **given
    )
    warn(notes)
    if as_json:
        print_json(sweep_data(found))
    else:
        print_sweep(found)
        print(f"\nWrote {out}" + (f" and {csv}" if csv else ""))
    if found.missing:
        raise typer.Exit(2)
