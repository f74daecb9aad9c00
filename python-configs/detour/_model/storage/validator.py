"""Checks a periodic schedule against the model's rules, with none of the code that makes one."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction

from detour._base.errors import DetourError
from detour._model.storage.model import Job, names_of
from detour._model.storage.schedule import Schedule, Transfer

# What rounding may account for: a share of the period, and one of a bandwidth or volume.
_TIME_SLACK = 1e-11
_SLACK = 1e-9
_MOST_OF_A_KIND = 10


def _one(amounts: float | tuple[float, ...]) -> float:
    return amounts[0] if isinstance(amounts, tuple) else amounts


def _flaw(schedule: Schedule, row: Transfer) -> str | None:
    """Why a row means nothing in this schedule."""
    if row.job >= len(schedule.jobs):
        return f"there is no job {row.job}"
    if row.instance >= schedule.instances[row.job]:
        return f"job {row.job} has no instance {row.instance}"
    if not 0 <= row.start <= row.end <= schedule.period:
        return (
            f"{row.start:.12g} s to {row.end:.12g} s is no stretch of the period of "
            f"{schedule.period:.12g} s"
        )
    return "its bandwidth is negative" if row.bandwidth < 0 else None


def _excesses(rows: Iterable[Transfer], limit: Callable[[int], float]) -> Iterator[tuple[str, int]]:
    """When the rows together pass the `limit` for so many jobs as they serve, and that number."""
    # Exact sums, since rounding would pile up over a long period.
    changes: dict[float, Fraction] = defaultdict(Fraction)
    comings: dict[float, Counter[int]] = defaultdict(Counter)
    for row in rows:
        bandwidth = Fraction(row.bandwidth)
        changes[row.start] += bandwidth
        changes[row.end] -= bandwidth
        if row.bandwidth > 0:
            comings[row.start][row.job] += 1
            comings[row.end][row.job] -= 1
    total = Fraction()
    served: Counter[int] = Counter()
    for start, end in itertools.pairwise(sorted(changes)):
        total += changes[start]
        for job, change in comings[start].items():
            served[job] += change
            if not served[job]:
                del served[job]
        if float(total) > limit(len(served)) * (1 + _SLACK):
            yield f"{float(total):.12g} B/s from {start:.12g} s to {end:.12g} s", len(served)


def _too_fast(rows: Sequence[Transfer], most: float) -> Iterator[str]:
    for excess, _ in _excesses(rows, lambda _: most):
        yield f"gets {excess}, and its nodes can send {most:.12g} B/s"


def _wrong_volumes(rows: Sequence[Transfer], job: Job, count: int, slack: float) -> Iterator[str]:
    pieces = defaultdict(list)
    for row in rows:
        pieces[row.instance].append(row)
    if len(pieces) < count:
        first = next(number for number in itertools.count() if number not in pieces)
        yield f"has transfers for {len(pieces):,} of {count:,} instances, and none for {first}"
    volume = _one(job.volume)
    for number, own in pieces.items():
        moved = sum((row.end - row.start) * row.bandwidth for row in own)
        if abs(moved - volume) > volume * _SLACK + slack:
            yield f"moves {moved:.12g} bytes in instance {number}, and its volume is {volume:.12g}"


def _short_gaps(rows: Sequence[Transfer], job: Job, period: float) -> Iterator[str]:
    """Around the period, an instance's rows follow each other, and then leave time to compute."""
    ordered = sorted(rows, key=lambda row: (row.start, row.end))
    if not ordered:
        return
    again = ordered[0]._replace(start=ordered[0].start + period)
    gaps, busy_until = [], 0.0
    for before, after in itertools.pairwise([*ordered, again]):
        busy_until = max(busy_until, before.end)
        gaps.append((after.start - busy_until, before.instance, after.instance))
    between = [gap for gap in gaps if gap[1] != gap[2]] or [max(gaps)]
    compute, ended = _one(job.compute), set()
    for length, number, following in between:
        if number in ended:
            yield f"goes back to instance {number} after another has begun"
        elif length < compute - period * _TIME_SLACK:
            yield (
                f"has {length:.12g} s to compute between the transfers of instances {number} and "
                f"{following}, and needs {compute:.12g} s"
            )
        ended.add(number)


def _first_few(problems: Iterable[str]) -> list[str]:
    found = [f"{problem}." for problem in problems]
    if (more := len(found) - _MOST_OF_A_KIND) > 1:
        found[_MOST_OF_A_KIND:] = [f"There are {more:,} more problems of that kind."]
    return found


def validate(schedule: Schedule) -> list[str]:
    """The ways in which a schedule breaks the model's rules. A sound one has none."""
    if not isinstance(schedule, Schedule):
        raise DetourError(
            f"schedule: {schedule!r:.60} is no storage.Schedule. Read one with Schedule.from_file, "
            "or take a result's .schedule."
        )
    platform, period = schedule.platform, schedule.period
    flaws = []
    rows_of: list[list[Transfer]] = [[] for _ in schedule.jobs]
    for index, row in enumerate(schedule.transfers):
        if flaw := _flaw(schedule, row):
            flaws.append(f"transfers[{index}]: {flaw}")
        else:
            rows_of[row.job].append(row)

    crowded = []
    if (nodes := sum(job.nodes for job in schedule.jobs)) > platform.nodes:
        crowded.append(f"the jobs need {nodes:,} nodes, and the platform has {platform.nodes:,}")
    shared = (
        f"the jobs get {excess}, and the file system takes {platform._takes(count):.12g} B/s"
        + (f" from {count:,} jobs at once" if platform.interference and count > 1 else "")
        for excess, count in _excesses(itertools.chain(*rows_of), platform._takes)
    )
    fast: list[str] = []
    volumes: list[str] = []
    gaps: list[str] = []
    for name, job, count, rows in zip(
        names_of(schedule.jobs), schedule.jobs, schedule.instances, rows_of, strict=True
    ):
        most = job.nodes * platform.node_bandwidth
        fast += (f"{name!r} {p}" for p in _too_fast(rows, most))
        slack = period * _TIME_SLACK * min(most, platform.bandwidth)
        volumes += (f"{name!r} {p}" for p in _wrong_volumes(rows, job, count, slack))
        gaps += (f"{name!r} {p}" for p in _short_gaps(rows, job, period))
    kinds = (flaws, crowded, shared, fast, volumes, gaps)
    return [problem for kind in kinds for problem in _first_few(kind)]
