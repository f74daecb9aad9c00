"""What a run gives."""

import dataclasses
import functools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from detour._base.units import readable_time
from detour._model.experiment import Experiment
from detour._model.loads import short_run_warnings
from detour._results.shown import ShownInNotebooks
from detour._results.storage import Result as StorageResult
from detour._results.tasks import TaskResult
from detour._results.timeline import Timeline as Timeline

Times = NDArray[np.int64]  # picoseconds
Seconds = NDArray[np.float64]


def seconds(times: Times) -> Seconds:
    converted = times / 1e12
    converted.flags.writeable = False
    return converted


def ratio(runtime: float, baseline: float | None) -> float | None:
    if baseline is None:
        return None
    return runtime / baseline if baseline > 0 else 1.0 if runtime == 0 else math.inf


@dataclasses.dataclass(frozen=True)
class Summary:
    """The mean and the largest value of a time, in seconds. Both are NaN if there was none."""

    mean: float
    max: float

    @classmethod
    def _of(cls, total: float, weight: float, largest: int) -> Self:
        if weight == 0:
            return cls(math.nan, math.nan)
        return cls(total / weight / 1e12, largest / 1e12)


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnclaveResult:
    """How the scheduler served one enclave, as though there were no noise.

    Attributes:
        cpu_share: The share of its cores' time that it ran for.
        latency: From the release of a piece of work to its first moment on the core.
        delay: From there to the piece's end, less its duration.
        backlog: Work released and not yet run. The mean is over time.
        nodes: The number of nodes that these figures were taken on.
        overloaded: Whether its backlog grows without bound.
        runtime: For an enclave with a motif: when its last rank finished.
        intervals: For such an enclave: from one iteration's end to the next, at the slowest rank.
        application_wait: For `Analytics`: how long an application rank waited for it in all.
    """

    cpu_share: float
    latency: Summary
    delay: Summary
    backlog: Summary
    nodes: int
    overloaded: bool = False
    runtime: float | None = None
    intervals: Seconds | None = dataclasses.field(default=None, repr=False, compare=False)
    application_wait: Summary | None = None

    @classmethod
    def _of(
        cls, ran: float, observed: float, tallies: Sequence[Sequence[Any]], **more: Any
    ) -> Self:
        latency, delay, backlog = (Summary._of(*tally) for tally in tallies)
        share = ran / observed if observed > 0 else math.nan
        return cls(cpu_share=share, latency=latency, delay=delay, backlog=backlog, **more)


@dataclasses.dataclass(frozen=True, kw_only=True)
class JobResult:
    """One of several Ember jobs. `ranks` is its part of the result's arrays."""

    ranks: range
    runtime: float
    baseline: float | None
    intervals: Seconds = dataclasses.field(repr=False, compare=False)

    @property
    def slowdown(self) -> float | None:
        return ratio(self.runtime, self.baseline)


@dataclasses.dataclass(frozen=True)
class Job:
    ranks: range
    intervals: Times


@dataclasses.dataclass(frozen=True)
class Measured:
    """What an engine finds in one simulation."""

    finish_times: Times
    stolen_time: Times
    intervals: Times
    enclaves: Mapping[str, EnclaveResult] = dataclasses.field(default_factory=dict)
    jobs: Mapping[int, Job] = dataclasses.field(default_factory=dict)
    warnings: Sequence[str] = ()
    timeline: Timeline | None = None
    storage: StorageResult | None = None
    tasks: TaskResult | None = None
    # For each of the machine's ranks: its lags beyond the usual, if the engine has kept them.
    lags: Times | None = None
    processes: int = 1

    def runtime(self, ranks: range | None = None) -> float:
        times = self.finish_times if ranks is None else self.finish_times[ranks.start : ranks.stop]
        return int(times.max()) / 1e12


class Result(ShownInNotebooks):
    """The outcome of `run` or `load`. All times are seconds, and all arrays are read-only.

    Attributes:
        experiment: The study, ready to run again.
        versions: The versions of detour, and of SST if it ran the study.
        processes: How many MPI processes shared the run.
        runtime: When the last rank finished.
        baseline: The runtime with the cores to itself, or None if that run was skipped.
        slowdown: `runtime / baseline`, or None.
        enclaves: Each enclave's figures, by name.
        warnings: What needs a second look.
        timeline: The work of the ranks that `run` was asked to record, or None.
        storage: What the file system granted the application and the other jobs, or None.
        tasks: For `Tasks`: each core's utilization and the timeline of tasks. Otherwise None.
        checksums: Of the schedule or the trace files, by name.
    """

    def __init__(
        self,
        experiment: Experiment,
        measured: Measured,
        alone: Measured | None,
        versions: Mapping[str, str],
        checksums: Mapping[str, str] | None = None,
    ) -> None:
        self._measured = measured
        self._alone = alone
        self._loaded_from: tuple[Path, ...] = ()
        self.experiment = experiment
        self.versions = dict(versions)
        self.processes = measured.processes
        self.runtime = measured.runtime()
        self.baseline = None if alone is None else alone.runtime()
        self.slowdown = ratio(self.runtime, self.baseline)
        self.enclaves = dict(measured.enclaves)
        # These hold for other runs of the study too.
        self._lasting_warnings = tuple(
            dict.fromkeys((*measured.warnings, *(alone.warnings if alone else ())))
        )
        self.warnings = (*self._lasting_warnings, *short_run_warnings(experiment, self.runtime))
        self.timeline = measured.timeline
        self.storage = measured.storage
        self.tasks = measured.tasks
        self.checksums = dict(checksums or {})

    @functools.cached_property
    def finish_times(self) -> Seconds:
        """When each rank finished."""
        return seconds(self._measured.finish_times)

    @functools.cached_property
    def stolen_time(self) -> Seconds:
        """The time that detours held each rank's core until then, waits included."""
        return seconds(self._measured.stolen_time)

    @functools.cached_property
    def intervals(self) -> Seconds:
        """Each iteration's length, from the slowest rank's end to the slowest rank's end."""
        return seconds(self._measured.intervals)

    @functools.cached_property
    def baseline_intervals(self) -> Seconds | None:
        """The same for the baseline."""
        return None if self._alone is None else seconds(self._alone.intervals)

    @functools.cached_property
    def jobs(self) -> dict[int, JobResult]:
        """For an Ember application with jobs: each job's times, by its id."""
        return {
            number: JobResult(
                ranks=job.ranks,
                runtime=self._measured.runtime(job.ranks),
                baseline=None if self._alone is None else self._alone.runtime(job.ranks),
                intervals=seconds(job.intervals),
            )
            for number, job in self._measured.jobs.items()
        }

    @property
    def _engine(self) -> str:
        if "sst" not in self.versions:
            return "the embedded engine"
        shared = f" in {self.processes:,} processes" if self.processes > 1 else ""
        return f"SST {self.versions['sst']}{shared}"

    def _stored_in(self, files: tuple[Path, ...]) -> Self:
        """Notes where it was loaded from. Its experiment then keeps to the inputs that it had."""
        self._loaded_from = files
        self.experiment = self.experiment._stored_in(files, self.checksums)
        return self

    def _input_files(self) -> Iterator[Path]:
        yield from self._loaded_from
        yield from map(Path, self.checksums)
        yield from self.experiment._input_files()

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes an HDF5 file. An earlier result of that name is kept until the new one is whole.

        Args:
            force: Whether to replace a file that is no earlier result.
        """
        from detour._results.run_file import save

        save(self, path, force)

    def __repr__(self) -> str:
        shown = f"{len(self._measured.finish_times):,} ranks, runtime {readable_time(self.runtime)}"
        if self.slowdown is not None:
            shown += f", slowdown {self.slowdown:.4f}"
        return f"<Result: {shown}>"
