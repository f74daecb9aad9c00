"""The bandwidth that a file system grants, over time."""

from typing import Any, cast

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.patches import StepPatch

from detour._base.errors import DetourError, argument
from detour._base.units import LONGEST_SECONDS, parse_time, readable_time
from detour._results.result import Result as RunResult
from detour._results.storage import Result
from detour._results.storage_shown import readable_size
from detour.analysis._evt.samples import Floats
from detour.analysis._plots.axes import axes_for, legend, plain, time_axis

MOST_STEPS = 600
# Grey is kept for the jobs that have no layer of their own.
_COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")


def storage_of(result: object, argument: str) -> Result:
    if isinstance(result, RunResult):
        if result.storage is None:
            raise DetourError(
                f"{argument}: the run has no file system. Give its experiment a storage."
            )
        return result.storage
    if not isinstance(result, Result):
        raise DetourError(
            f"{argument}: {result!r:.60} is no storage.Result. Give one, or a run that has one."
        )
    return result


def last_time(result: Result) -> float:
    """The end of the run, or of the part of it whose grants were kept."""
    return min(max(float(result.finish_times.max()), result.drained), result.recorded_until)


def _moment(given: object) -> float:
    """A study of the file system may outlast the times that other studies can have."""
    if isinstance(given, int | float) and LONGEST_SECONDS < given < 1e300:
        return float(given)
    return parse_time(given)


def _stretch(result: Result, start: object, end: object) -> tuple[float, float]:
    first = 0.0 if start is None else argument("start", _moment, start)
    asked = last_time(result) if end is None else argument("end", _moment, end)
    last = min(asked, result.recorded_until)
    if first >= last:
        cause = "the grants that were kept end" if last < asked else "the plot ends"
        raise DetourError(f"start: {cause} at {readable_time(last)}. Give an earlier time.")
    return first, last


def _mean_rates(grants: Floats, edges: Floats) -> Floats:
    """The bandwidth of all these grants together, as a mean between each two edges."""
    # The edges are among the changes, so that no piece of constant bandwidth crosses one.
    times = np.concatenate((edges, grants[:, 1], grants[:, 2]))
    changes = np.concatenate((np.zeros_like(edges), grants[:, 3], -grants[:, 3]))
    order = np.argsort(times, kind="stable")
    times, rates = times[order], changes[order].cumsum().clip(0)
    moved = rates * np.diff(times, append=times[-1])
    return np.asarray(np.add.reduceat(moved, np.searchsorted(times, edges[:-1])) / np.diff(edges))


def _layers(result: Result, grants: Floats) -> list[tuple[str, str, Floats]]:
    """Name, colour and grants. The jobs that move most have their own, as has an application."""
    jobs, count = grants[:, 0].astype(np.intp), len(result.names)
    moved = np.bincount(jobs, (grants[:, 2] - grants[:, 1]) * grants[:, 3], count).astype(float)
    if result.study is None:
        moved[0] = np.inf
    named = np.sort(np.argsort(-moved, kind="stable")[: len(_COLOURS)])
    layers = [
        (result.names[job], colour, grants[jobs == job])
        for job, colour in zip(named, _COLOURS, strict=False)
    ]
    if len(rest := np.setdiff1d(range(count), named)):
        name = f"{len(rest):,} other jobs" if len(rest) > 1 else result.names[rest[0]]
        layers.append((name, "0.75", grants[np.isin(jobs, rest)]))
    return layers


def _size_axis(axis: Axis, suffix: str = "") -> None:
    axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda size, _: readable_size(size) + suffix if size else "0")


def _draw_buffer(ax: Axes, result: Result, capacity: int, first: float, last: float) -> Line2D:
    times, levels = result.buffer.T if len(result.buffer) else np.zeros((2, 1))
    inside = (times > first) & (times < last)
    x = np.concatenate(([first], times[inside], [last]))
    y = np.interp(x, times, levels)
    if len(x) > MOST_STEPS:
        # Means over steps, since every rise and fall would black out the jobs.
        edges = np.unique(np.linspace(first, last, MOST_STEPS // 4 + 1))
        x = np.union1d(x, edges)
        y = np.interp(x, times, levels)
        areas = np.add.reduceat(np.diff(x) * (y[1:] + y[:-1]) / 2, np.searchsorted(x, edges[:-1]))
        x, y = (edges[1:] + edges[:-1]) / 2, areas / np.diff(edges)
    twin = ax.twinx()
    (line,) = twin.plot(x, y, color="black", lw=1)
    twin.set(ylim=(0, 1.08 * capacity), ylabel=f"In the buffer, of {readable_size(capacity)}")
    twin.grid(False)
    _size_axis(twin.yaxis)
    return line


def plot_bandwidth(
    result: Result | RunResult,
    ax: Axes | None = None,
    *,
    start: float | str | None = None,
    end: float | str | None = None,
) -> Axes:
    """Each job's bandwidth, stacked, with the file system's limit and the burst buffer's level.

    Where the bandwidth changes over 600 times, it shows the means over 600 equal steps.
    """
    shared = storage_of(result, "result")
    first, last = _stretch(shared, start, end)
    grants = shared.grants[(shared.grants[:, 2] > first) & (shared.grants[:, 1] < last)]
    grants[:, 1:3] = grants[:, 1:3].clip(first, last)
    edges = np.unique(np.append(grants[:, 1:3], (first, last)))
    if averaged := len(edges) > MOST_STEPS + 1:
        edges = np.unique(np.linspace(first, last, MOST_STEPS + 1))

    ax = axes_for(ax)
    below = np.zeros(len(edges) - 1)
    for name, colour, own in _layers(shared, grants):
        above = below + _mean_rates(own, edges)
        # Unlike `stairs`, this does not search each step for the axes' limits, which takes long.
        layer = StepPatch(above, edges, baseline=cast(Any, below), fc=colour, lw=0)
        ax.add_artist(layer).set_label(plain(name, 20))
        below = above
    platform = shared.platform
    ax.axhline(platform.bandwidth, color="black", ls="--", lw=1, label="file system's limit")
    ax.set(xlim=(first, last), ylim=(0, 1.08 * max(platform.bandwidth, below.max())))
    said = "Time" if shared.schedule is None else "Time within one period"
    if last == shared.recorded_until < shared.finish_times.max():
        said += f" (the run goes on until {readable_time(shared.finish_times.max(), 4)})"
    mean = f", mean over {readable_time((last - first) / MOST_STEPS, 3)}" if averaged else ""
    ax.set(xlabel=said, ylabel=f"Bandwidth{mean}")
    time_axis(ax.xaxis)
    _size_axis(ax.yaxis, "/s")
    handles, labels = ax.get_legend_handles_labels()
    if platform.burst_buffer is not None:
        handles.append(_draw_buffer(ax, shared, platform.burst_buffer.capacity, first, last))
        labels.append("burst buffer's level")
    above_axes = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
    legend(
        ax, handles=handles, labels=labels, ncols=3, columnspacing=1, handlelength=1.5, **above_axes
    )
    return ax
