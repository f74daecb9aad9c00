"""The search for a periodic schedule."""

import math
from collections.abc import Sequence

import numpy as np

from detour import _native
from detour._base.description import as_arguments
from detour._base.errors import DetourError, argument
from detour._base.units import parse_share, parse_time, readable_time
from detour._engines.run import warn
from detour._model.storage.model import Job, Platform, names_of
from detour._model.storage.policies import PERIODIC, policy_name
from detour._model.storage.schedule import Schedule, ideal_of, phase_of, require_periodic
from detour._model.storage.study import Study
from detour._results.storage import Result

_STEP = 0.01
_SMALLEST_STEP = 1e-4
_MOST_TRANSFERS = 500_000
# A count of work and no clock, so that every machine finds the same schedule.
_MOST_STEPS = 300_000_000


def _periods(least: float, busy: float, shortest: object, longest: object) -> tuple[float, float]:
    """`busy` is how long the file system needs for one instance of every job."""

    def checked(name: str, value: object, floor: float, what: str) -> float:
        period = argument(name, parse_time, value)
        if period < floor * (1 - 1e-12):
            raise DetourError(
                f"{name}: it is below {what}. Give {floor:.13g} seconds or more, or leave it out."
            )
        return max(period, floor)

    first = least
    if shortest is not None:
        first = checked("shortest_period", shortest, least, "the longest instance of a job")
    if longest is None:
        # PerSched holds every job in any period from busy + least on.
        return first, max(10 * first, 2 * busy)
    return first, checked("longest_period", longest, first, "the shortest period")


def _least_when_full(platform: Platform, jobs: Sequence[Job]) -> float:
    """What a pattern moves at least, at a moment that has no room for one more job."""
    smallest_first = np.cumsum(sorted(platform._cap(job.nodes) for job in jobs))
    return platform._takes(min(int((smallest_first < platform.bandwidth).sum()) + 1, len(jobs)))


def _left_out(schedule: Schedule) -> list[str]:
    pairs = zip(names_of(schedule.jobs), schedule.instances, strict=True)
    if not (names := [name for name, count in pairs if count == 0]):
        return []
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return [
        f"the schedule leaves out {', '.join(map(repr, names[:3]))}{more}, so its dilation is "
        "infinite: no period that was tried holds every job. Try another policy or longer periods."
    ]


def _search(
    study: Study, shortest: object = None, longest: object = None, step: float = _STEP
) -> tuple[Schedule, list[str]]:
    """The schedule, and what to warn of."""
    platform, jobs = study.platform, study._all_jobs()
    require_periodic(platform, jobs)
    if (nodes := sum(job.nodes for job in jobs)) > platform.nodes:
        raise DetourError(
            f"jobs: a periodic schedule runs them all at once, on {nodes:,} nodes, and the "
            f"platform has {platform.nodes:,}. Give those that run together, or use an online "
            "policy."
        )
    ideals = [ideal_of(platform, job) for job in jobs]
    busy = math.fsum(phase_of(job)[1] for job in jobs) / _least_when_full(platform, jobs)
    first, last = _periods(max(ideals), busy, shortest, longest)
    found = _native.search_periods(
        platform._native_platform(),
        [(job.nodes, *phase_of(job)) for job in jobs],
        study.policy,
        first,
        last,
        step,
        _MOST_TRANSFERS,
        _MOST_STEPS,
    )
    if "period" not in found:
        period = found["gave_up_at"]
        count = math.fsum(period // ideal for ideal in ideals)
        raise DetourError(
            f"jobs: even a period of {readable_time(period)} has room for {count:,.0f} instances, "
            f"and its pattern takes over {_MOST_TRANSFERS:,} transfers or too long to find. Give "
            "fewer jobs, join the instances of the shortest ones, or use an online policy."
        )
    rows = found["transfers"]
    schedule = Schedule(
        platform=platform,
        jobs=jobs,
        period=found["period"],
        instances=found["instances"],
        transfers=rows[np.lexsort((rows[:, 0], rows[:, 2]))].tolist(),
    )
    notes = _left_out(schedule)
    if found["gave_up_at"] is not None:
        notes.append(
            f"the search stopped at a period of {readable_time(found['gave_up_at'])}, short of "
            f"{readable_time(last)}, since the patterns grow too large or slow. A longer period "
            "may be better; periodic_schedule gets further with a larger step or shortest_period."
        )
    if len({job.release for job in jobs}) > 1:
        notes.append(
            "the jobs' releases differ, and a periodic schedule ignores them: its figures hold "
            "while all the jobs run. An online policy follows the releases."
        )
    return schedule, notes


def periodic_schedule(
    platform: Platform,
    jobs: Sequence[Job],
    policy: str = "persched",
    *,
    shortest_period: float | str | None = None,
    longest_period: float | str | None = None,
    step: float = _STEP,
) -> Schedule:
    """The most efficient of the policy's patterns that leave out the fewest jobs.

    Among patterns that are all but equally efficient, it is the one with the least dilation.

    Args:
        policy: "persched", "insert-congestion" or "insert-throughput".
        shortest_period: The first to try. Left out, the longest instance of a job that runs alone.
            PerSched shrinks its best period, and so may end a little below this one.
        longest_period: Left out, ten times the shortest, or twice the time that the file system
            needs for one instance of every job if that is more.
        step: The share by which each period is longer than the one before.
    """
    with as_arguments():
        study = Study(platform, jobs, argument("policy", policy_name, policy, PERIODIC))
    if study.policy not in PERIODIC:
        raise DetourError(f"policy: {policy!r} is online. Use one of: {', '.join(PERIODIC)}.")
    share = argument("step", parse_share, step)
    if share < _SMALLEST_STEP:
        raise DetourError(f"step: {step!r} is too small. Give {_SMALLEST_STEP} or more.")
    schedule, notes = _search(study, shortest_period, longest_period, share)
    warn(notes)
    return schedule


def periodic_result(study: Study) -> Result:
    """The figures of one period."""
    schedule, notes = _search(study)
    jobs, period = schedule.jobs, schedule.period
    counts = np.array(schedule.instances, np.float64)
    compute, volume = np.array([phase_of(job) for job in jobs], np.float64).T
    grants = np.array(schedule.transfers, np.float64).reshape(-1, 5)[:, [0, 2, 3, 4]]
    return Result(
        platform=study.platform,
        policy=study.policy,
        names=tuple(names_of(jobs)),
        nodes=np.array([job.nodes for job in jobs], np.int64),
        releases=np.zeros(len(jobs)),
        finish_times=np.full(len(jobs), period),
        work=counts * compute,
        ideal=counts * [ideal_of(study.platform, job) for job in jobs],
        volumes=counts * volume,
        grants=grants[grants[:, 2] > grants[:, 1]],
        buffer=np.empty((0, 2)),
        recorded_until=period,
        drained=period,
        study=study,
        schedule=schedule,
        warnings=tuple(notes),
    )
