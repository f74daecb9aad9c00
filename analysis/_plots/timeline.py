"""What some ranks did over a stretch of a run, and who took their cores."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from detour._base.errors import DetourError, argument
from detour._base.units import parse_time, picoseconds, readable_time
from detour._results.culprits import beyond_usual, filled_up, lags_within, worst
from detour._results.detours import Detours, cause_names, covered
from detour._results.result import Result, Timeline, Times
from detour.analysis._causes.explain import require_result
from detour.analysis._causes.stolen import work_of
from detour.analysis._evt.samples import Floats
from detour.analysis._plots.axes import axes_for, legend, plain, time_axis
from detour.analysis._plots.cores import TaskRows, within

_RANKS, _MOST_RANKS = 16, 256
_CORES, _MOST_LABELS = 32, 72
_ITERATIONS, _STEPS = 5, 2
_DETOURS, _MOST_DETOURS = 10**6, 2 * 10**7
# More stretches than this in one lane would merge into a solid bar, however short they are.
_MOST_BARS = 150
_BINS = 600
_THINNEST = 0.2
_ACTIVITIES = (("compute", "#b9cde3"), ("send", "#1f4e79"), ("receive", "#4a90c4"))
_CAUSE_COLOURS = ("#d55e00", "#009e73", "#8e44ad", "#e69f00", "#cc79a7", "#6b4226", "#444444")
# The top and the height of each lane, within a rank's row of 1.
_WORK_LANE, _DETOUR_LANE = (-0.4, 0.45), (0.07, 0.3)


def _timeline_of(result: Result) -> Timeline:
    if result.timeline is None or not result.timeline.ranks:
        raise DetourError("result: it has no timeline. Record one with run(study, timeline=8).")
    return result.timeline


def _slowest(timeline: Timeline, count: int, block: int, window: tuple[int, int]) -> list[int]:
    """Of more blocks of ranks than that, those that held the others up in the window."""
    blocks = range(len(timeline.ranks) // block)
    if len(blocks) <= count:
        return list(timeline.ranks)
    if timeline.culprits:
        places = np.searchsorted(timeline.ranks, timeline.culprits[::block][:count])
        chosen = (places // block).tolist()
    else:
        chosen = worst(beyond_usual(lags_within(timeline, *window), block), count, block)
    shown = filled_up(chosen, blocks, count)
    return [rank for first in shown for rank in timeline.ranks[first * block : (first + 1) * block]]


def shown_ranks(
    result: Result, ranks: Iterable[int] | None = None, window: tuple[int, int] | None = None
) -> list[int]:
    timeline = _timeline_of(result)
    recorded, window = timeline.ranks, window or _window(result, None, None)
    if ranks is None and result.tasks is not None:
        cores = len(result.tasks.threads)
        # The runtime's own threads are a node's last.
        return _slowest(timeline, max(_CORES // cores, 1), cores, window)[-_MOST_RANKS:]
    if ranks is None:
        return _slowest(timeline, _RANKS, 1, window)
    asked = list(itertools.islice(ranks, _MOST_RANKS + 1)) if isinstance(ranks, Iterable) else []
    if not 0 < len(asked) <= _MOST_RANKS:
        raise DetourError(f"ranks: {ranks!r:.60} does not fit. Give a list of 1 to {_MOST_RANKS}.")
    for rank in asked:
        if rank not in recorded:
            raise DetourError(
                f"ranks: {rank!r:.60} was not recorded. Choose from result.timeline.ranks."
            )
    return [int(rank) for rank in asked]


def _moment(value: float | str, name: str) -> int:
    return picoseconds(argument(name, parse_time, value))


def _focus(timeline: Timeline, intervals: Times) -> int:
    """The longest iteration. Of many long ones, the timeline may have the culprits of only some."""
    _, _, start, end, work = timeline.rows[np.isin(timeline.rows[:, 0], timeline.culprits)].T
    held = np.zeros_like(intervals)
    np.maximum.at(held, np.searchsorted(intervals.cumsum()[:-1], end), end - start - work)
    shown = held >= np.ptp(intervals) / 2
    return int((intervals * shown if shown.any() else intervals).argmax())


def _window(result: Result, start: float | str | None, end: float | str | None) -> tuple[int, int]:
    finish = max(int(result._measured.finish_times.max()), 1)
    intervals = result._measured.intervals
    count = _ITERATIONS if result.tasks is None else _STEPS
    if start is None and end is None and len(intervals) > 2 * count:
        first = np.clip(
            _focus(_timeline_of(result), intervals) - count // 2, 0, len(intervals) - count
        )
        begin, stop = int(intervals[:first].sum()), int(intervals[: first + count].sum())
        return begin, max(stop, begin + 1)
    begin = 0 if start is None else _moment(start, "start")
    stop = finish if end is None else min(_moment(end, "end"), finish)
    if begin >= stop:
        raise DetourError(
            f"start: nothing lies from {readable_time(begin / 1e12)} to "
            f"{readable_time(stop / 1e12)}. Give a start before the end, within the run."
        )
    return begin, stop


def _lane(
    ax: Axes, spans: Times, edges: Times, top: float, height: float, used: Floats, **style: Any
) -> None:
    """Bars, or for very many a strip whose height is their share of the time.

    Strips stack: `used` is the share of the lane that earlier ones take between each two edges.
    """
    starts, ends = spans.clip(edges[0], edges[-1]).T
    if len(starts) <= _MOST_BARS:
        bars = list(zip(starts / 1e12, (ends - starts) / 1e12, strict=True))
        ax.broken_barh(bars, (top, height), lw=0.5, **style)
        return
    ends = np.maximum.accumulate(ends)
    starts = np.maximum(starts, np.append(0, ends)[:-1])
    share = np.diff(covered(starts, ends, edges)) / np.diff(edges)
    share = np.append(np.where(share > 0, np.maximum(share, _THINNEST), 0), 0)
    upper = top + height * np.minimum(used, 1 - share)
    used += share
    lower = upper + height * share
    ax.fill_between(edges / 1e12, upper, lower, step="post", lw=0, rasterized=True, **style)


def _outlined(colour: str) -> dict[str, Any]:
    """A darker edge tells a task from the next of its kind."""
    return {"facecolor": colour, "edgecolor": tuple(0.78 * part for part in to_rgb(colour))}


def _label_cores(ax: Axes, cores: TaskRows) -> None:
    count = len(cores.labels)
    rows = range(0, count, -(-count // _MOST_LABELS))
    ax.set_yticks(rows, [cores.labels[row] for row in rows], fontsize="small")
    for row in np.flatnonzero(np.diff(cores.nodes)):
        ax.axhline(row + 0.5, color="0.4", lw=0.6)


def height_for_cores(result: Result, shown: list[int]) -> float:
    """The inches that a timeline of tasks needs for its labels."""
    nodes = {rank // result.experiment.machine.ranks_per_node for rank in shown}
    return 1.8 + 0.2 * min(len(shown) + len(nodes), _MOST_LABELS)


def plot_timeline(
    result: Result,
    ax: Axes | None = None,
    *,
    ranks: Iterable[int] | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
) -> Axes:
    """Each recorded rank's work, with its detours below. A gap in the work is a wait.

    A run of `Tasks` has a row for each core and accelerator, and a colour for each kind of task.

    Args:
        ranks: Left out, the 16 recorded ones that held the others up most; of tasks, whole nodes of
            up to 32 cores in all.
        start: With `end`, the stretch to show. If both are left out, a run of over ten iterations
            shows five around its longest, or around the longest in which one of the timeline's
            culprits met a long detour. One of over four steps of tasks shows two.
    """
    require_result(result)
    begin, stop = _window(result, start, end)
    shown = shown_ranks(result, ranks, (begin, stop))
    model = Detours(result.experiment)
    count = model.total(shown, stop, begin)
    if start is None and end is None and count > _DETOURS:
        stop = begin + max((stop - begin) * _DETOURS // count, 1)
    elif count > _MOST_DETOURS:
        raise DetourError(
            f"end: that stretch holds about {count:,} detours, and {_MOST_DETOURS:,} can be "
            "drawn. Give a shorter one, or fewer ranks."
        )
    cores = None if result.tasks is None else TaskRows(result, shown, begin, stop)
    ax = axes_for(ax, 0 if cores is None else height_for_cores(result, shown))
    names = cause_names(result.experiment)
    if cores is None:
        kinds = [(name, {"color": colour}, _WORK_LANE) for name, colour in _ACTIVITIES]
        assert result.timeline is not None
        stretches = [within(work_of(result.timeline, rank), begin, stop) for rank in shown]
    else:
        kinds = [(name, _outlined(colour), _WORK_LANE) for name, colour in cores.kinds]
        stretches = cores.work
    first_cause = len(kinds)
    kinds += [
        (name, {"color": _CAUSE_COLOURS[i % len(_CAUSE_COLOURS)]}, _DETOUR_LANE)
        for i, name in enumerate(names)
    ]
    # Each row of the plot has rows of kind, start and end.
    for row, rank in enumerate(shown if cores is None else cores.ranks):
        if rank is not None:
            detours = model.of(rank, stop, begin)
            detours[:, 0] += first_cause
            stretches[row] = np.concatenate((stretches[row], detours))
    edges = np.unique(np.linspace(begin, stop, _BINS + 1).astype(np.int64).clip(begin, stop))
    used = np.zeros((len(stretches), 2, len(edges)))
    for kind, (name, style, (top, height)) in enumerate(kinds):
        label = plain(name, 22)
        for row, rows in enumerate(stretches):
            if len(spans := rows[rows[:, 0] == kind, 1:]):
                taken = used[row, int(kind >= first_cause)]
                _lane(ax, spans, edges, row + top, height, taken, label=label, **style)
                label = ""
    if cores is None:
        step = -(-len(shown) // _RANKS)
        ax.set_yticks(range(0, len(shown), step), [f"{rank:,}" for rank in shown[::step]])
        ax.set_ylabel("Rank")
    else:
        _label_cores(ax, cores)
    ax.set(xlim=(begin / 1e12, stop / 1e12), ylim=(len(stretches) - 0.4, -0.6))
    ax.set_xlabel(f"Time, in a run of {readable_time(result.runtime, 4)}")
    time_axis(ax.xaxis)
    names += [name for name, *_ in kinds]
    columns = 3 if all(len(name) <= (18 if cores is None else 10) for name in names) else 2
    legend(ax, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False)
    return ax
