"""What jobs achieve on a shared file system."""

import dataclasses
import functools
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from detour._base.errors import DetourError
from detour._base.units import readable_time
from detour._model.storage.file_system import FileSystem
from detour._model.storage.model import Platform, _listed, names_of
from detour._results.shown import ShownInNotebooks

if TYPE_CHECKING:
    from detour._model.storage.schedule import Schedule
    from detour._model.storage.study import Study

Floats = NDArray[np.float64]


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(ShownInNotebooks):
    """The outcome of `simulate`. Times are seconds, and arrays have one value for each job.

    Under a periodic policy the figures are those of one period, which repeats for ever. Only
    `makespan` and `compute_share` follow the jobs through the pattern to their ends.

    Attributes:
        study: What ran, or None for the file system of an experiment, whose first job is the
            application.
        work: How long each job computed.
        ideal: How long it would have taken with the file system to itself.
        volumes: The bytes that it moved.
        grants: Rows of job, start, end and bandwidth, in the order of their starts.
        buffer: Rows of time and the bytes in the burst buffer; straight lines join them.
        recorded_until: When `grants` and `buffer` stop, which is early in a very long run.
        drained: When the last byte reached the file system.
        schedule: The pattern of a periodic policy, or None.
    """

    platform: Platform
    policy: str
    names: tuple[str, ...]
    nodes: NDArray[np.int64]
    releases: Floats
    finish_times: Floats
    work: Floats
    ideal: Floats
    volumes: Floats
    grants: Floats
    buffer: Floats
    recorded_until: float
    drained: float
    study: "Study | None" = None
    schedule: "Schedule | None" = None
    warnings: tuple[str, ...] = ()
    # Until the application's end is known: when it asked for its last write, and how long that
    # would take alone, if it went on meanwhile.
    _overlapping: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @classmethod
    def _of(cls, report: Mapping[str, Any], **more: Any) -> Self:
        """From the C++ side's report."""
        widths = {"jobs": 6, "grants": 4, "buffer": 2}
        jobs, grants, buffer = (
            np.asarray(report[key], np.float64).reshape(-1, width) for key, width in widths.items()
        )
        nodes, releases, finish_times, work, ideal, volumes = jobs.T.copy()
        result = cls(
            nodes=nodes.astype(np.int64),
            releases=releases,
            finish_times=finish_times,
            work=work,
            ideal=ideal,
            volumes=volumes,
            grants=grants[np.lexsort((grants[:, 0], grants[:, 1]))],
            buffer=buffer,
            recorded_until=float(report["recorded_until"]),
            drained=float(report["drained"]),
            **more,
        )
        result._require_room(finish_times)
        return result

    @classmethod
    def _beside_application(cls, system: FileSystem, report: Mapping[str, Any]) -> Self:
        names = ("application", *names_of(system.jobs))
        last = tuple(map(float, report.get("overlapping", ())[1:]))
        return cls._of(
            report, platform=system.platform, policy=system.policy, names=names, _overlapping=last
        )

    def _with_application_until(self, done: float, finish: float) -> Self:
        """The file system learns of an application's work from its requests, so not of the last.

        Args:
            done: When the application had nothing left to do but wait for its last write.
        """
        last = self.finish_times[0]
        rest = work = ideal = max(finish - last, 0)
        if self._overlapping:
            asked, alone = self._overlapping
            delay = last - asked - alone
            work = done - asked
            ideal = work - alone + max(finish - done - delay, 0)
        first = np.arange(len(self.names)) == 0
        whole = dataclasses.replace(
            self,
            finish_times=self.finish_times + first * rest,
            work=self.work + first * work,
            ideal=self.ideal + first * ideal,
            _overlapping=(),
        )
        whole._require_room(whole.finish_times)
        return whole

    def _require_room(self, ends: Floats) -> None:
        """If the jobs hold their nodes until then."""
        times = np.concatenate((ends * (1 - 1e-12), self.releases))
        order = np.argsort(times, kind="stable")
        taken = np.concatenate((-self.nodes, self.nodes))[order].cumsum()
        if (over := taken > self.platform.nodes).any():
            at = int(np.argmax(over))
            name = self.names[order[at] - len(self.names)]
            raise DetourError(
                f"jobs: when {name!r} is released at {readable_time(times[order[at]])}, the jobs "
                f"need {taken[at]:,} nodes at once, and the platform has {self.platform.nodes:,}. "
                "Release it later, or give the platform more."
            )

    @property
    def _lives(self) -> Floats:
        """A short life long after time 0 loses digits, but is never shorter than its ideal."""
        return np.maximum(self.finish_times - self.releases, self.ideal)

    def _weighted(self, lengths: Floats) -> float:
        shares = np.divide(self.work, lengths, out=np.zeros_like(self.work), where=self.work > 0)
        return float(self.nodes @ shares / self.nodes.sum())

    @property
    def efficiency(self) -> float:
        """SysEfficiency: the share of its life that a job computes, averaged over jobs' nodes."""
        return self._weighted(self._lives)

    @property
    def upper_limit(self) -> float:
        """The efficiency if each job had the file system to itself."""
        if self.schedule is not None:
            return self.schedule.upper_limit
        return self._weighted(self.ideal)

    @property
    def slowdowns(self) -> Floats:
        """Each job's time over its ideal time. It is infinite if a schedule leaves the job out."""
        took = self._lives
        none = np.where(took > 0, math.inf, 1)
        return np.asarray(np.divide(took, self.ideal, out=none, where=self.ideal > 0))

    @property
    def dilation(self) -> float:
        """The largest slowdown."""
        return float(self.slowdowns.max())

    @functools.cached_property
    def makespan(self) -> float:
        """From the first release until the last job ends, though a burst buffer may still drain.

        It is infinite if a schedule leaves a job out.
        """
        if self.schedule is not None:
            from detour._model.storage.replay import makespan_of

            return makespan_of(self.schedule)
        return float((self.releases - self.releases.min() + self._lives).max())

    @property
    def compute_share(self) -> float:
        """The share of the platform's nodes that compute, as a mean over the makespan."""
        work = self.work
        if self.schedule is not None:
            work = np.array([job._count * _listed(job.compute)[0] for job in self.schedule.jobs])
        computed = float(self.nodes @ work)
        return computed and computed / (self.platform.nodes * self.makespan)

    def _stored_in(self, files: tuple[Path, ...]) -> None:
        vars(self)["_loaded_from"] = files

    def _input_files(self) -> Iterator[Path]:
        yield from vars(self).get("_loaded_from", ())
        yield from self.study._input_files() if self.study else []

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes an HDF5 file, which `dt.load` reads.

        Args:
            force: Whether to replace a file that is no earlier result of a file system.
        """
        from detour._results.storage_file import save

        save(self, path, force)

    def __repr__(self) -> str:
        figures = (
            f"efficiency {self.efficiency:.4f}, dilation {self.dilation:.4f}, "
            f"makespan {readable_time(self.makespan)}, compute share {self.compute_share:.4f}"
        )
        return f"<storage.Result: {len(self.names):,} jobs under {self.policy}, {figures}>"
