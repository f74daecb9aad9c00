"""The platform and its jobs, after Gainaru and others (INRIA report 8519, 2014)."""

import dataclasses
import datetime
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainSerializer

from detour import _native
from detour._base.description import Description, FieldError
from detour._base.errors import DetourError
from detour._base.fields import (
    Bandwidth,
    Count,
    MaybeBandwidth,
    Share,
    Size,
    Time,
    default,
    read_with,
)
from detour._base.units import (
    LARGEST_SIZE,
    LONGEST_SECONDS,
    format_size,
    format_time,
    parse_size,
    parse_time,
)

MOST_JOBS = 100_000
_MOST_INSTANCES = 10**9
Amounts = float | tuple[float, ...]


def _volume(value: object) -> float:
    """A number may have a fraction, as one that was worked out often does."""
    if isinstance(value, float) and 0 < value <= LARGEST_SIZE:
        return float(value)
    return float(parse_size(value))


def _amounts(parse: Callable[[object], float]) -> Callable[[object], Amounts]:
    def one(item: object) -> float:
        return item if type(item) is float and 0 <= item <= LONGEST_SECONDS else parse(item)

    def read(value: object) -> Amounts:
        if not isinstance(value, list | tuple):
            return parse(value)
        if not value:
            raise DetourError("the list is empty. Give a value for each instance, or one for all.")
        return tuple(map(one, value))

    return read


def _moment(value: object) -> str:
    try:
        return datetime.datetime.fromisoformat(str(value)).isoformat()
    except ValueError:
        raise DetourError(f"{value!r:.60} is no date. Write it like 2024-03-01T09:30:00.") from None


Moment = Annotated[str, read_with(_moment)]


def _written(show: Callable[[float], object]) -> PlainSerializer:
    return PlainSerializer(lambda value: list(value) if isinstance(value, tuple) else show(value))


if TYPE_CHECKING:
    from detour._base.fields import Converts

    Times = Converts[Amounts, float | str | Sequence[float | str]]
    Volumes = Times
else:
    Times = Annotated[object, read_with(_amounts(parse_time)), _written(format_time)]
    Volumes = Annotated[
        object,
        read_with(_amounts(_volume)),
        _written(lambda size: format_size(int(size)) if size.is_integer() else size),
    ]


class BurstBuffer(Description):
    """Fast storage that all jobs write to until it is full, and that drains to the file system.

    Attributes:
        bandwidth: What it takes in. Left out, as much as the nodes can send.
    """

    capacity: Size
    bandwidth: MaybeBandwidth = default(None)

    def _check(self) -> None:
        if self.capacity == 0:
            self._fail(("capacity",), "it is 0. Give more, or leave the burst buffer out.")


class Platform(Description):
    """Nodes that can each send `node_bandwidth` to a file system that takes `bandwidth` in all.

    Attributes:
        interference: What jobs lose by writing at once. While n of them are granted bandwidth, the
            file system takes only `bandwidth / (1 + interference * (n - 1))`.
    """

    nodes: Count
    node_bandwidth: Bandwidth
    bandwidth: Bandwidth
    burst_buffer: BurstBuffer | None = None
    _: dataclasses.KW_ONLY
    interference: Share = default(0)

    def _check(self) -> None:
        if self._intake < self.bandwidth:
            problem = "it is below the file system's, so the buffer would never fill. Raise it."
            self._fail(("burst_buffer", "bandwidth"), problem)

    @property
    def _intake(self) -> float:
        """The most bandwidth that all jobs together can ever get."""
        if self.burst_buffer is None:
            return self.bandwidth
        return self.burst_buffer.bandwidth or math.inf

    def _takes(self, jobs: int) -> float:
        """The file system's bandwidth while so many jobs share it."""
        return self.bandwidth / (1 + self.interference * max(jobs - 1, 0))

    def _cap(self, nodes: int) -> float:
        """The most bandwidth that one job can ever get."""
        return min(nodes * self.node_bandwidth, self._intake)

    def _native_platform(self) -> _native.IoPlatform:
        capacity = 0 if self.burst_buffer is None else self.burst_buffer.capacity
        return _native.IoPlatform(
            self.node_bandwidth, self.bandwidth, capacity, self._intake, self.interference
        )


def _listed(amounts: Amounts) -> tuple[float, ...]:
    return amounts if isinstance(amounts, tuple) else (amounts,)


class Job(Description):
    """From its release on, computes and then moves a volume of data, `instances` times.

    Attributes:
        compute: A time, or a list with one for each instance.
        volume: The bytes of all its nodes together, or such a list.
        instances: May be left out where a list tells it.
        since: The date from which `release` counts, as a log or a table gives it. A study counts
            from the earliest date among its jobs.
    """

    nodes: Count
    compute: Times
    volume: Volumes
    instances: Count | None = None
    release: Time = default(0)
    name: str | None = dataclasses.field(default=None, kw_only=True)
    since: Moment | None = dataclasses.field(default=None, kw_only=True)

    def _check(self) -> None:
        lists = {
            key: len(v) for key in ("compute", "volume") if type(v := vars(self)[key]) is tuple
        }
        if self.instances is None and not lists:
            self._fail(("instances",), "it is missing. Give how often the job repeats.")
        for key, length in lists.items():
            if length != self._count:
                self._fail(
                    (key,), f"it has {length:,} values. Give one for all, or {self._count:,}."
                )
        if self._count > _MOST_INSTANCES:
            self._fail(("instances",), f"there are too many. Give at most {_MOST_INSTANCES:,}.")
        if not any(_listed(self.compute)) and not any(_listed(self.volume)):
            self._fail(("compute",), "the job neither computes nor writes. Give it work.")
        if self.name is not None and not (0 < len(self.name) <= 200 and self.name.isprintable()):
            self._fail(("name",), "it is empty, too long or not printable. Give 1 to 200 letters.")

    @property
    def _count(self) -> int:
        return self.instances or max(len(_listed(self.compute)), len(_listed(self.volume)))

    def _arguments(self) -> tuple[Any, ...]:
        return self.nodes, _listed(self.compute), _listed(self.volume), self._count, self.release

    def _native_job(self) -> _native.IoJob:
        return _native.IoJob(*self._arguments())


def on_one_clock(owner: str, jobs: Sequence[Job]) -> Sequence[Job]:
    """The jobs without dates, with releases that count from the earliest."""
    dates = {job.since: datetime.datetime.fromisoformat(job.since) for job in jobs if job.since}
    if len({date.tzinfo is None for date in dates.values()}) > 1:
        problem = (
            "some have dates without a time zone, and others, such as those of Darshan logs, have "
            "one. Add the zone, as in 2024-03-01T09:30:00+01:00, or give the logs a `release`."
        )
        raise FieldError(owner, ("jobs",), problem)
    first = min(dates.values(), default=datetime.datetime.min)
    delays = {since: (date - first).total_seconds() for since, date in dates.items()}
    if (span := max(delays.values(), default=0)) > LONGEST_SECONDS:
        problem = (
            f"they started {span / 86_400:,.0f} days apart, and at most 106 can be simulated. To "
            "run logs together, give them a `release`, such as 0."
        )
        raise FieldError(owner, ("jobs",), problem)
    return tuple(
        job.replace(release=job.release + delays[job.since], since=None) if job.since else job
        for job in jobs
    )


def names_of(jobs: Sequence[Job]) -> list[str]:
    return [job.name or f"job {index}" for index, job in enumerate(jobs)]


def crowding(platform: Platform, jobs: Sequence[Job], more: int = 0) -> str | None:
    """Why the jobs, and an application of `more` nodes, do not fit the platform."""
    if len(jobs) > MOST_JOBS:
        return f"there are {len(jobs):,} jobs. Give at most {MOST_JOBS:,}."
    if sum(job._count for job in jobs) > _MOST_INSTANCES:
        return f"the jobs have over {_MOST_INSTANCES:,} instances in all. Give fewer."
    # Jobs that follow each other may share nodes, which only the run can tell.
    first = min((job.release for job in jobs), default=0)
    together = sum(job.nodes for job in jobs if job.release == first) + more * (first == 0)
    needed = max(together, more, *(job.nodes for job in jobs))
    if needed <= platform.nodes:
        return None
    who = "the application and the jobs" if more else "the jobs"
    return (
        f"{who} need {needed:,} nodes at once, and the platform has {platform.nodes:,}. Give it "
        "more, or make them fewer or smaller."
    )
