"""Slowdown against the number of ranks."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from detour._base.errors import DetourError
from detour._results.result import Result
from detour._sweep.outcome import Sweep
from detour.analysis._evt.mean import Mean
from detour.analysis._plots.axes import (
    axes_for,
    band,
    count_axis,
    grid,
    legend,
    marker,
    plain,
    slowdown_axis,
)
from detour.analysis._plots.points import Points
from detour.analysis._predict.prediction import Prediction
from detour.analysis._predict.replicates import over_seeds

Series = Sweep | Result | Prediction | Iterable[Result | Prediction]
# Ranks, slowdown, and whether that was extrapolated.
_Point = tuple[int, Mean, bool]
_MOST_TICKS = 6


def _of_sweep(sweep: Sweep) -> list[tuple[str, list[_Point]]]:
    points = Points(sweep)
    points.column("slowdown")
    lines = []
    for key, rows in points.groups(points.others).items():
        line = [
            (int(n), points.mean("slowdown", [r for r in rows if points.ranks[r] == n]), False)
            for n in np.unique(points.ranks[rows])
        ]
        lines.append((points.name(points.others, key), line))
    return lines


def _of_runs(runs: object) -> list[_Point]:
    line: list[_Point] = []
    replicates: dict[int, list[Result]] = {}
    for run in runs if isinstance(runs, Iterable) else [runs]:
        if not isinstance(run, Result | Prediction):
            raise DetourError(
                f"data: {run!r:.60} is no Result or Prediction. Give those, or a Sweep."
            )
        if run.slowdown is None or run.baseline is None:
            raise DetourError("data: a run has no baseline, and so no slowdown. Run it with one.")
        if isinstance(run, Result):
            replicates.setdefault(len(run._measured.finish_times), []).append(run)
        else:
            low, high = (
                t / run.baseline if run.baseline else math.nan for t in (run.low, run.high)
            )
            line.append((run.ranks, Mean(run.slowdown, low, high), run.method != "simulate"))
    for ranks, same in replicates.items():
        runtimes, baselines = np.array([(run.runtime, run.baseline) for run in same], float).T
        line.append((ranks, over_seeds(same[0].experiment, runtimes, baselines, "slowdown"), False))
    if not line:
        raise DetourError("data: there is nothing to plot. Give at least one run.")
    return sorted(line, key=lambda point: point[0])


def _draw(ax: Axes, label: str, points: list[_Point]) -> None:
    x, y, low, high = np.array([(n, m.value, m.low, m.high) for n, m, _ in points]).T
    extrapolated = np.array([point[2] for point in points])
    drawn = sum(line.get_linestyle() != "None" for line in ax.lines)
    (line,) = ax.plot(x, y, marker=marker(drawn), ms=5, label=plain(label))
    colour = line.get_color()
    if extrapolated.any():
        ax.plot(x[extrapolated], y[extrapolated], marker(drawn), ms=5, color=colour, mfc="white")
    # Without a second seed a run has no interval, and the band narrows to it.
    alone = np.isnan(low)
    low[alone] = high[alone] = y[alone]
    band(ax, x, low, high, color=colour)
    bounded = np.isfinite(low) & np.isfinite(high)
    ax.vlines(x[bounded], low[bounded], high[bounded], color=colour, lw=1, alpha=0.6)


def _rank_axis(ax: Axes) -> None:
    ax.set_xscale("log", base=2)
    ranks = np.unique(np.concatenate([np.asarray(line.get_xdata(), float) for line in ax.lines]))
    ranks = ranks[ranks > 0]
    least_gap = math.log(ranks[-1] / ranks[0]) / _MOST_TICKS
    ticks = [ranks[-1]]
    for count in ranks[-2::-1]:
        if math.log(ticks[-1] / count) >= least_gap * 0.999:
            ticks.append(count)
    ax.xaxis.set_major_locator(ticker.FixedLocator(ticks[::-1]))
    ax.xaxis.set_minor_locator(ticker.NullLocator())
    count_axis(ax.xaxis)
    ax.set_xlabel("Ranks")


def plot_scaling(data: Series | Mapping[str, Series], ax: Axes | None = None) -> Axes:
    """Slowdown against ranks, with 95% bands. Open markers are extrapolated.

    Args:
        data: A sweep, which gives a line for each combination of its other fields; results and
            predictions, which make one line; or a mapping from labels to those. Runs of one size
            on one line count as replicates.
    """
    lines = []
    for label, series in data.items() if isinstance(data, Mapping) else [("", data)]:
        parts = _of_sweep(series) if isinstance(series, Sweep) else [("", _of_runs(series))]
        lines += [(": ".join(filter(None, (str(label), name))), line) for name, line in parts]
    if not lines:
        raise DetourError("data: there is nothing to plot. Give at least one run.")
    ax = axes_for(ax)
    for label, line in lines:
        _draw(ax, label, line)
    _rank_axis(ax)
    slowdown_axis(ax)
    grid(ax)
    legend(ax)
    return ax
