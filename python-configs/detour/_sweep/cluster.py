"""What Slurm's own commands say about a cluster and its jobs."""

import dataclasses
import os
import re
import subprocess
from collections.abc import Collection, Sequence

GONE = "no longer in the queue"
# From squeue(1). Every other state, SUSPENDED and REQUEUE_HOLD among them, can still give a result.
_ENDED = (
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
    GONE,
)


def has_ended(state: str | None) -> bool:
    return state is not None and state.startswith(_ENDED)


@dataclasses.dataclass(frozen=True)
class Limits:
    """From slurm.conf(5).

    Attributes:
        jobs: The most that one sweep submits.
        allots_memory: Whether jobs ask for memory. Where not, nodes may be listed with 1 MB.
        megabytes_per_cpu: What a job gets that does not ask, as is `megabytes_per_node`.
    """

    jobs: int
    allots_memory: bool
    megabytes_per_cpu: int
    megabytes_per_node: int


@dataclasses.dataclass(frozen=True)
class Cluster:
    """The options are those that select it among several, if any."""

    options: Sequence[str] = ()

    def _ask(self, program: str, *arguments: str) -> str | None:
        # A user's defaults, such as SQUEUE_PARTITION, would hide jobs.
        plain = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
        command = [program, *self.options, *arguments]
        try:
            return subprocess.run(
                command, env=plain, capture_output=True, errors="replace", timeout=120, check=True
            ).stdout
        except (OSError, subprocess.SubprocessError):
            return None

    def limits(self) -> Limits:
        """Slurm's defaults stand in for whatever the cluster does not tell."""
        config = self._ask("scontrol", "show", "config") or ""

        def number(key: str, default: int) -> int:
            found = re.search(rf"\b{key}\s*=\s*(\d+)", config)
            return int(found[1]) if found else default

        array = number("MaxArraySize", 1001)
        # All users' jobs count towards MaxJobCount, so half of it is left to them.
        jobs = min(array, number("max_array_tasks", array), number("MaxJobCount", 10_000) // 2)
        allotted = re.search(r"SelectTypeParameters\s*=(.*)", config)
        return Limits(
            max(jobs, 1),
            allotted is None or "MEMORY" in allotted[1].upper(),
            number("DefMemPerCPU", 0),
            number("DefMemPerNode", 0),
        )

    def states(self, jobs: Collection[str]) -> dict[str, str]:
        """The states of those jobs that Slurm answers for.

        The queue comes first, since a cluster need not keep accounts, and they lag behind.
        """
        everything = ("--all", "--array", "--states=all", f"--user={os.getuid()}")
        listed = self._ask("squeue", *everything, "--noheader", "--format=%i %T")
        if listed is None:
            return self.accounted(jobs)
        queued = dict(re.findall(r"^\s*(\S+) (\S+)\s*$", listed, re.MULTILINE))
        return {job: queued.get(job, GONE) for job in jobs}

    def accounted(self, jobs: Collection[str]) -> dict[str, str]:
        """The same from the accounts, which outlast the queue's memory of a few minutes."""
        from submitit.slurm.slurm import SlurmInfoWatcher

        arrays = ",".join(sorted({job.partition("_")[0] for job in jobs}))
        table = self._ask("sacct", "--parsable2", "--format=JobID,State", f"--jobs={arrays}")
        rows = SlurmInfoWatcher().read_info(table or "")
        return {job: rows[job]["State"] for job in jobs if job in rows}

    def cancel(self, jobs: Collection[str]) -> None:
        if jobs:
            self._ask("scancel", *jobs)
