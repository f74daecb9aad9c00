"""Runs tasks as Slurm job arrays, through submitit. Each job writes its own outcomes."""

import contextlib
import dataclasses
import itertools
import json
import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import Any

from detour._base.errors import DetourError
from detour._base.files import replacing
from detour._base.progress import Report
from detour._base.resources import usable_cores
from detour._sweep.cluster import GONE, Cluster, Limits, has_ended
from detour._sweep.kinds import Task
from detour._sweep.local import run_here
from detour._sweep.store import FileStore

_SETUP = [
    # From Slurm 22.05 on, srun does not take this over from sbatch.
    '[ -z "$SLURM_CPUS_PER_TASK" ] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK',
]
# A job inherits these from a caller that is in a job itself, and its srun would obey them.
_INHERITED = re.compile(
    r"SLURM_(MEM_PER_|CPU_BIND|NTASKS|NPROCS)|(SLURM|SRUN)_(CPUS|TRES)_PER_TASK"
)
_PYTHON_BYTES = 1e9
# A text of calls takes several times its size while it is parsed.
_BYTES_PER_INPUT_BYTE = 8


@dataclasses.dataclass
class Job:
    """submitit's job, the names of its tasks, and what Slurm last said of it."""

    handle: Any
    names: list[str]
    state: str | None = None

    @property
    def number(self) -> str:
        return str(self.handle.job_id)


class Submitter:
    """Holds the user's parameters for submitit, and adds to them what the tasks need."""

    def __init__(self, parameters: object, store: FileStore) -> None:
        if not isinstance(parameters, Mapping):
            raise DetourError(
                f"slurm: {parameters!r:.60} is no table. Give submitit's parameters, such as "
                '{"timeout_min": 60}.'
            )
        self.store = store
        self._given = {"name": "detour", **parameters}
        self._backend = self._given.pop("cluster", "slurm")
        # The options of sbatch, under their names in submitit.
        self._options = self._executor().parameters
        self._options |= self._options.get("additional_parameters") or {}
        self._options = {key.replace("-", "_"): value for key, value in self._options.items()}
        self.cluster = None
        if self._backend == "slurm":
            named = self._options.get("clusters", os.environ.get("SBATCH_CLUSTERS"))
            self.cluster = Cluster([f"--clusters={named}"] if named else [])
        for key in ("nodes", "ntasks", "ntasks_per_node"):
            if str(self._options.get(key, 1)) not in ("0", "1"):
                raise DetourError(
                    f"slurm: {key} is {self._options[key]}, and each process would run the same "
                    "points. Leave it out, and give cpus_per_task for more cores."
                )

    def _executor(self, **more: Any) -> Any:
        try:
            import submitit
        except ImportError:
            raise DetourError(
                "slurm: it needs submitit. Install it: pip install 'sst-detour[submitit]'"
            ) from None
        if self._backend == "slurm" and not (shutil.which("sbatch") and shutil.which("srun")):
            raise DetourError("slurm: sbatch or srun is not on the PATH. Run this on a login node.")
        try:
            executor = submitit.AutoExecutor(self.store.logs, cluster=self._backend)
            executor.update_parameters(**self._given | more)
        except (NameError, ValueError, TypeError, AssertionError, RuntimeError) as error:
            raise DetourError(f"slurm: submitit refuses the parameters. It says: {error}") from None
        return executor

    def _bytes_for(self, task: Task) -> float:
        kind = self.store.kind
        read = sum(path.stat().st_size for path in kind.inputs(task.study) if path.is_file())
        read += sum(rows.nbytes for _, rows in kind.samples(task.study))
        return 2 * task.memory + _BYTES_PER_INPUT_BYTE * read

    def _megabytes(self, needs: Sequence[float], workers: int | None, limits: Limits) -> int:
        """What to ask for a job whose tasks need so much, the largest first; 0 for nothing."""
        chosen = [*self._options, *(name.lower().removeprefix("sbatch_") for name in os.environ)]
        if not limits.allots_memory or any(re.match("mem$|mem_per_", key) for key in chosen):
            return 0
        cpus = int(self._options.get("cpus_per_task", 1))
        wanted = math.ceil((_PYTHON_BYTES + sum(needs[: workers or cpus])) / 2**20)
        return max(wanted, limits.megabytes_per_cpu * cpus, limits.megabytes_per_node)

    def _array(
        self, shares: Sequence[dict[str, Task]], megabytes: int, workers: int | None
    ) -> list[Job]:
        from submitit.core.utils import FailedJobError, FailedSubmissionError

        setup = [*_SETUP, *(self._options.get("setup") or ())]
        memory = {"slurm_mem": f"{megabytes}M"} if megabytes else {}
        executor = self._executor(slurm_setup=setup, **memory)
        hidden = {name: os.environ.pop(name) for name in list(os.environ) if _INHERITED.match(name)}
        try:
            with executor.batch():
                new = [executor.submit(_job, share, self.store, workers) for share in shares]
        except (FailedJobError, FailedSubmissionError, subprocess.SubprocessError) as error:
            remedy = "Check the parameters."
            if megabytes and "memory" in str(error).lower():
                remedy = (
                    f"They asked for {megabytes:,} MB, as estimated from their points. Choose a "
                    "partition with larger nodes, or give mem_gb."
                )
            raise DetourError(f"slurm: the jobs were refused. {remedy} It said: {error}") from None
        finally:
            os.environ.update(hidden)
        return [Job(handle, list(share)) for handle, share in zip(new, shares, strict=True)]

    def submit(self, tasks: Mapping[str, Task], workers: int | None, jobs: list[Job]) -> None:
        """Adds to `jobs` an array for each class of memory, so that small points ask for little."""
        limits = self.cluster.limits() if self.cluster else Limits(usable_cores(), False, 0, 0)
        needs = {name: self._bytes_for(task) for name, task in tasks.items()}
        ordered = sorted(tasks, key=lambda name: (-needs[name], name))
        count, earlier = min(len(ordered), limits.jobs), len(jobs)
        while True:
            shares = [ordered[first::count] for first in range(count)]
            sized = [(self._megabytes([needs[n] for n in s], workers, limits), s) for s in shares]
            try:
                for _, alike in itertools.groupby(sized, lambda pair: pair[0].bit_length()):
                    sizes, names = zip(*alike, strict=True)
                    array = [{name: tasks[name] for name in share} for share in names]
                    jobs += self._array(array, max(sizes), workers)
                    self.record(jobs)
            except DetourError as error:
                self.cancel(jobs[earlier:])
                del jobs[earlier:]
                # Only sbatch knows how much room an account's or a QOS's limit leaves just now.
                if count == 1 or not re.search("MaxSubmit|GrpSubmit|job submit limit", str(error)):
                    raise
                count //= 2
            else:
                return

    def cancel(self, jobs: Sequence[Job]) -> None:
        if self.cluster:
            self.cluster.cancel([job.number for job in jobs])
        else:
            for job in jobs:
                job.handle.cancel(check=False)

    def record(self, jobs: Sequence[Job]) -> None:
        if self.cluster:
            with replacing(self.store.logs / "jobs.json") as temporary:
                temporary.write_text(json.dumps({job.number: job.names for job in jobs}))

    def still_queued(self) -> list[Job]:
        """The jobs of an earlier call that was killed while they went on."""
        import submitit

        record = self.store.logs / "jobs.json"
        if not (self.cluster and record.exists()):
            return []
        jobs = [
            Job(submitit.SlurmJob(self.store.logs, number), names)
            for number, names in json.loads(record.read_text()).items()
        ]
        jobs = self.unfinished(jobs, ask=True)
        if unknown := [job.number for job in jobs if job.state is None]:
            raise DetourError(
                f"slurm: neither squeue nor sacct tells whether job {unknown[0]} of an earlier "
                f"call is still queued. Try again later, or delete {record} if it is not."
            )
        return jobs

    def unfinished(self, jobs: Sequence[Job], ask: bool) -> list[Job]:
        """Those that may still give a result. Only if `ask` is set does that trouble Slurm."""
        if not self.cluster:
            return [job for job in jobs if not job.handle.done()]
        if ask and jobs:
            states = self.cluster.states([job.number for job in jobs])
            for job in jobs:
                job.state = states.get(job.number)
        for folder in (self.store.folder, self.store.logs):
            # A change makes NFS forget its old listing.
            with contextlib.suppress(OSError):
                os.utime(folder)
        done = self.store.parts()

        def is_over(job: Job) -> bool:
            # A job that is being requeued reports its tasks as failed, and then runs them again.
            final = done.issuperset(job.names) or (ask and job.state is None)
            return has_ended(job.state) or (final and job.handle.paths.result_pickle.exists())

        return [job for job in jobs if not is_over(job)]

    def why_not(self, job: Job) -> dict[str, str]:
        """For each of the tasks of a job that has ended, why it might have no outcome."""
        said = {}
        with contextlib.suppress(Exception):
            if job.handle.paths.result_pickle.exists():
                said = job.handle.results()[0]
        state = job.state if self.cluster else job.handle.state
        if self.cluster and state == GONE:
            state = self.cluster.accounted([job.number]).get(job.number, GONE)
        lost = (
            f"Slurm's job {job.number} ended without it ({state}). See {job.handle.paths.stderr}, "
            "and raise timeout_min or mem_gb if it ran out of either."
        )
        return {name: said.get(name, lost) for name in job.names}


def _job(tasks: dict[str, Task], store: FileStore, workers: int | None) -> dict[str, str]:
    errors: dict[str, str] = {}
    left = {name: task for name, task in tasks.items() if not store.part(name).exists()}
    granted = int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
    run_here(left, store, workers or min(granted, usable_cores()), lambda _: None, errors)
    return errors


def run_on_slurm(
    tasks: Mapping[str, Task],
    submitter: Submitter,
    workers: int | None,
    report: Report,
    errors: dict[str, str],
) -> None:
    store = submitter.store
    jobs = submitter.still_queued()
    taken = store.parts().union(*(job.names for job in jobs))
    unfinished = jobs
    try:
        if left := {name: task for name, task in tasks.items() if name not in taken}:
            submitter.submit(left, workers, jobs)
        # Jobs of a wider grid stay on record, but this call does not wait for them.
        unfinished = [job for job in jobs if not tasks.keys().isdisjoint(job.names)]
        start = next_question = time.monotonic()
        while unfinished:
            # The controller serves all users, so a long sweep asks it once a minute.
            waited = time.monotonic() - start
            if ask := start + waited >= next_question:
                next_question = start + waited + min(1 + waited / 10, 60)
            if unfinished := submitter.unfinished(unfinished, ask):
                report(len(store.parts() & tasks.keys()) / len(tasks))
                time.sleep(min(0.1 + waited / 20, 5))
    except KeyboardInterrupt:
        submitter.cancel(unfinished)
        raise
    missing = tasks.keys() - store.parts()
    for job in jobs:
        if not missing.isdisjoint(job.names):
            errors |= {name: why for name, why in submitter.why_not(job).items() if name in missing}
