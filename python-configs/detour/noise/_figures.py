"""The plots of `detour noise info` and `detour noise fit`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from detour._model.trace import Trace
from detour.analysis._plots.axes import (
    from_both_ends,
    grid,
    legend,
    plain,
    slowdown_axis,
    time_axis,
)
from detour.analysis._plots.files import save
from detour.analysis._plots.noise import plot_detours
from detour.noise._fit import Fit
from detour.noise._info import Info, detours_of

_POINTS = 3000


def draw_info(trace: Trace, found: Info, path: Path, force: bool) -> None:
    """The detours over time, beside how often each duration is reached."""
    figure = Figure(figsize=(10, 4), dpi=110, layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    plot_detours(trace, left)
    durations = np.sort(detours_of(trace)[1])
    if len(durations):
        shown = from_both_ends(len(durations), _POINTS)
        rates = (len(durations) - shown) / found.span
        right.loglog(rates, durations[shown], ".-", ms=3, lw=1, label="all detours")
        for index, part in enumerate(found.periodic, 1):
            rate, label = part.count / found.span, f"periodic, {part.frequency:,.5g} Hz"
            right.plot(rate, part.duration, "D", color=f"C{index}", label=label)
        right.set_ylim(left.get_ylim())
    time_axis(right.yaxis)
    right.set_xlabel("Detours a second that last at least so long")
    grid(right)
    legend(right)
    save(figure, path, [trace.path], force)


def draw_fit(trace: Trace, found: Fit, path: Path, force: bool) -> None:
    """The noise profiles of the trace and of its sources."""
    figure = Figure(figsize=(7, 4.5), dpi=110, layout="constrained")
    ax = figure.subplots()
    for ranks, target, reached in zip(found.ranks, found.target, found.slowdowns, strict=True):
        (line,) = ax.plot(found.intervals, target, label=f"{ranks:,} ranks")
        ax.plot(found.intervals, reached, "o", mfc="none", color=line.get_color())
    ax.set_xscale("log")
    time_axis(ax.xaxis)
    slowdown_axis(ax)
    ax.set_xlabel("Computation between collectives")
    ax.set_title(f"{plain(trace.path.name)} (lines) and its fit (circles)", usetex=False)
    grid(ax)
    legend(ax)
    save(figure, path, [trace.path], force)
