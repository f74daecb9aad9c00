"""The command that runs a study over a grid."""

from pathlib import Path
from typing import Annotated, Any

import typer

import detour as dt
from detour._base.fields import absolute_path
from detour._base.output_kinds import TABLE
from detour._base.outputs import checked_output, require_apart
from detour._base.progress import working
from detour._cli.options import AsJson, Baseline, Csv, Force, Study, Workers, option, out_option
from detour._cli.output import present
from detour._cli.studies import read_study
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
    seeds: Annotated[int | None, option("Replicates of each point.", "1")] = None,
    out: Annotated[Path | None, out_option("The file of results.", "STUDY-sweep.h5")] = None,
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
    from detour._sweep.driver import carry_out
    from detour._sweep.grid import plan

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
    planned = plan(experiment, given["vary"], given.get("seeds", 1), baseline)
    if csv is not None:
        checked_output(csv, TABLE, planned.inputs, force=force)
    found, notes = carry_out(planned, out, workers, given.get("slurm"), force=force)
    if csv is not None:
        found.to_csv(csv, force=force)
    warn(notes)
    present(found, as_json, out, csv)
    if found.missing:
        raise typer.Exit(2)
