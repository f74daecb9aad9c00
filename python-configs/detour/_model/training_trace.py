"""The replay of a recorded training job."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from detour import _native
from detour._base.errors import DetourError
from detour._base.fields import File, Index
from detour._base.stored import holder_of
from detour._base.units import readable_time
from detour._model.machine import Machine
from detour._model.networks import LogGOPS
from detour._model.recorded import ReadOnce
from detour._readers.training.reading import JobReading

if TYPE_CHECKING:
    from detour._readers.tables.table import Floats
    from detour._readers.training.job import Job
    from detour._readers.training.rows import Wholes

# The shares of a step by which a replay may miss it, and which clocks' errors may add up to.
_MOST_MISSED, _MOST_SKEW = 0.05, 0.01


class TrainingTrace(ReadOnce):
    """The replay of a real training job, with one interval for each step.

    It takes only the lengths of operations from the trace, and simulates all waiting. The worker
    of a `stage` and a `dp_rank` is the rank `stage × data + dp_rank`.

    Attributes:
        path: Parquet or a text table, with a row for each operation of each worker.
        even: Whether each operation takes its type's typical time, which leaves no stragglers.
        keep: With `even`: the ranks that keep their recorded times.
    """

    path: File
    _: dataclasses.KW_ONLY
    even: bool = False
    keep: Sequence[Index] = ()

    _is_irregular = True
    _is_replayed = True
    _holds_its_transfers = True

    def _check(self) -> None:
        if self.keep and not self.even:
            self._fail(("keep",), "all ranks keep their times anyway. Give even=True with it.")
        self._set("_kept", JobReading(self.path))

    def __eq__(self, other: object) -> bool:
        return self._is_same_as(other)

    @property
    def _job(self) -> "Job":
        job: Job = self._reading.content()
        return job

    @property
    def data(self) -> int:
        """The number of replicas."""
        return self._job.replicas

    @property
    def pipeline(self) -> int:
        """The number of stages."""
        return self._job.stages

    @property
    def ranks(self) -> int:
        """The number of workers that were traced."""
        return self.data * self.pipeline

    @property
    def steps(self) -> tuple[int, ...]:
        """The numbers of the steps that were traced."""
        return self._job.steps

    @property
    def step_times(self) -> tuple[float, ...]:
        """Each step's measured seconds, from its first start to its last end."""
        return self._job.step_times

    def _cost_of_rank(self) -> float:
        return 4 * len(self._job.own) / self.ranks

    def _lengths(self) -> "Floats":
        """Of the job's calls, as they are replayed."""
        import numpy as np

        job = self._job
        if max(self.keep, default=0) >= self.ranks:
            raise DetourError(
                f"app.keep: {self.path} has no rank {max(self.keep)}. Choose among 0 to "
                f"{self.ranks - 1}."
            )
        if not self.even:
            return job.own
        return np.where(np.isin(job.worker, self.keep), job.own, job.typical)

    def _packed(self, ranks: int) -> "Wholes":
        if ranks != self.ranks:
            raise DetourError(
                f"machine: it has {ranks:,} ranks, and {self.path} has {self.ranks:,} workers. "
                "Give it that many, which the TrainingTrace's ranks tells. For a job of another "
                "size, use Training."
            )
        return self._job.packed(self._lengths())

    def _scripts(self, ranks: int, seed: int, lowering: _native.Lowering) -> _native.Scripts:
        return _native.replay_training(self._packed(ranks), ranks, str(self.path))

    def _inputs(self) -> list[Path]:
        return [holder_of(self.path) or self.path]

    def _warnings(self, machine: Machine) -> list[str]:
        listed = ", ".join(self._job.unmodelled)
        remark = (
            f"app: it is not known whom these operations join, so nobody waits in them: {listed}."
        )
        return [remark] * bool(listed) + self._doubts()

    def _replayed_step(self) -> float:
        """The mean, with the recorded times and without noise."""
        from detour._model.growth.check import replayed_time

        reading = cast(JobReading, self._reading)
        if reading.replayed_step is None:
            plain = self.replace(even=False, keep=())
            total = replayed_time(plain._scripts, self.ranks, 1, LogGOPS(0, 0, 0, 0))
            reading.replayed_step = total / len(self.steps)
        return reading.replayed_step

    def _doubts(self) -> list[str]:
        """Signs that the replay is not the job that was measured."""
        measured, replayed = sum(self.step_times) / len(self.steps), self._replayed_step()
        doubts = []
        if self._job.skew > _MOST_SKEW * measured:
            doubts.append(
                "app: some operations end before those that they wait for start, by up to "
                f"{readable_time(self._job.skew, 3)} in all for one worker's step. The replay "
                "counts clock errors as work. Shift start_ts so that all workers share a clock."
            )
        if abs(replayed - measured) > _MOST_MISSED * measured:
            causes = (
                "The replay leaves out the gaps between operations, so add rows for any that are "
                "missing, such as loading data."
                if replayed < measured
                else "Operations of one worker may overlap, and the replay runs them in turn."
            )
            doubts.append(
                f"app: a step replays in {readable_time(replayed, 3)}, but was measured at "
                f"{readable_time(measured, 3)}. {causes} Check also that all workers share a "
                "clock, and that start_ts and duration are in seconds or name their unit, as in "
                "'duration (ms)'."
            )
        return doubts
