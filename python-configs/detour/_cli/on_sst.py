"""The commands for running SST by hand or in a batch job."""

from pathlib import Path
from typing import Annotated

import typer

import detour as dt
from detour._base.progress import working
from detour._cli.options import AsJson, Baseline, Folder, Force, Study, Workers, option, out_option
from detour._cli.output import present
from detour._engines.sst import installation


@working("Exporting")
def export(
    study: Study,
    folder: Folder,
    tasks: Annotated[
        int | None, option("MPI processes to ask Slurm for. Left out, the machine's size decides.")
    ] = None,
    threads: Annotated[int, option("Threads in each process.")] = 1,
    launcher: Annotated[str, option("Starts the processes.")] = "srun",
    workers: Workers = None,
    baseline: Baseline = True,
) -> None:
    """Write a self-contained SST configuration and a Slurm script."""
    experiment = dt.Experiment.from_file(study)
    dt.export(
        experiment, folder, tasks=tasks, threads=threads, launcher=launcher, baseline=baseline
    )
    print(
        f"Wrote {folder}. Submit job.sh from there with sbatch, and then run detour collect on it."
    )


@working("Collecting")
def collect(
    folder: Annotated[Path, typer.Argument(help="An exported folder whose job has finished.")],
    out: Annotated[Path | None, out_option("The result file.", "FOLDER/result.h5")] = None,
    workers: Workers = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Turn an exported run's records into a result file."""
    out = out or folder / "result.h5"
    present(dt.collect(folder, out, force=force), as_json, out)


def sst_path(
    include: Annotated[
        bool, typer.Option("--include", help="The headers for a scheduler of your own instead.")
    ] = False,
) -> None:
    """Print the folder of the element library, for SST's --add-lib-path."""
    installation.require_library()
    print(installation.FOLDER / "include" if include else installation.FOLDER)
