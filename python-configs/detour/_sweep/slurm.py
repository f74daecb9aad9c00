"""Runs tasks as a Slurm job array, through submitit. Each job writes its own outcomes."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from typing import Any

from detour._errors import DetourError
from detour._files import replacing
from detour._progress import Report
from detour._resources import usable_cores
from detour._sweep.kinds import Task
from detour._sweep.local import run_here
from detour._sweep.store import FileStore

# Slurm's default MaxArraySize is 1,001. Beyond it, a job takes several tasks.
_MOST_JOBS = 1000
_ALIVE = ("PENDING", "CONFIGURING", "RUNNING", "REQUEUED", "SUSPENDED")

Jobs = list[tuple[Any, list[str]]]  # each with the names of its tasks


def executor_for(parameters: object, store: FileStore) -> Any:
    if not isinstance(parameters, Mapping):
        raise DetourError(
            f"slurm: {parameters!r:.60} is no table. Give submitit's parameters, such as "
            '{"timeout_min": 60}.'
        )
    try:
        import submitit
    except ImportError:
        raise DetourError(
            "slurm: it needs submitit. Install it: pip install 'sst-detour[submitit]'"
        ) from None
    given = {"name": "detour", **parameters}
    cluster = given.pop("cluster", "slurm")
    if cluster == "slurm" and not (shutil.which("sbatch") and shutil.which("srun")):
        raise DetourError("slurm: sbatch or srun is not on the PATH. Run this on a login node.")
    try:
        executor = submitit.AutoExecutor(store.logs, cluster=cluster)
        executor.update_parameters(**given)
    except (NameError, ValueError, TypeError, AssertionError, RuntimeError) as error:
        raise DetourError(f"slurm: submitit refuses the parameters. It says: {error}") from None
    return executor


def _job(tasks: dict[str, Task], store: FileStore, workers: int | None) -> dict[str, str]:
    errors: dict[str, str] = {}
    left = {name: task for name, task in tasks.items() if not store.part(name).exists()}
    granted = int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
    run_here(left, store, workers or min(granted, usable_cores()), lambda _: None, errors)
    return errors


def _still_queued(store: FileStore) -> Jobs:
    """The jobs of an earlier call that was killed while they went on."""
    import submitit

    record = store.logs / "jobs.json"
    if not record.exists():
        return []
    jobs: Jobs = [
        (submitit.SlurmJob(store.logs, number), names)
        for number, names in json.loads(record.read_text()).items()
    ]
    if jobs:
        jobs[0][0].get_info(mode="force")
    return [(job, names) for job, names in jobs if job.state in _ALIVE and not job.done()]


def _why_not(job: Any, name: str) -> str:
    with contextlib.suppress(Exception):
        if job.paths.result_pickle.exists():
            return str(job.results()[0][name])
    return (
        f"Slurm's job {job.job_id} ended without it ({job.state}). See {job.paths.stderr}, and "
        "raise timeout_min or mem_gb if it ran out of either."
    )


def run_on_slurm(
    tasks: Mapping[str, Task],
    store: FileStore,
    executor: Any,
    workers: int | None,
    report: Report,
    errors: dict[str, str],
) -> None:
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    on_slurm = executor.cluster == "slurm"
    jobs = _still_queued(store) if on_slurm else []
    jobs = [(job, wanted) for job, names in jobs if (wanted := [n for n in names if n in tasks])]
    taken = {name for _, names in jobs for name in names}
    left = sorted(tasks.keys() - taken, key=lambda name: (-tasks[name].memory, name))
    shares = [left[first::_MOST_JOBS] for first in range(min(len(left), _MOST_JOBS))]
    if shares:
        try:
            with executor.batch():
                new = [
                    executor.submit(_job, {n: tasks[n] for n in s}, store, workers) for s in shares
                ]
        except (FailedJobError, FailedSubmissionError, subprocess.SubprocessError) as error:
            raise DetourError(
                f"slurm: the jobs were refused. Check the parameters: {error}"
            ) from None
        jobs += zip(new, shares, strict=True)
    try:
        if on_slurm:
            with replacing(store.logs / "jobs.json") as temporary:
                temporary.write_text(json.dumps({job.job_id: names for job, names in jobs}))
        pause = 0.1
        unfinished = jobs
        while unfinished := [(job, names) for job, names in unfinished if not job.done()]:
            report(len(store.parts() & tasks.keys()) / len(tasks))
            time.sleep(pause := min(pause * 1.2, 5))
    except BaseException:
        for job, _ in jobs:
            if not job.done():
                job.cancel(check=False)
        raise
    done = store.parts()
    for job, names in jobs:
        errors |= {name: _why_not(job, name) for name in names if name not in done}
