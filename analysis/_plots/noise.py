"""A source's detours, and what they cost at each length of interval."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.axes import Axes

from detour import _native
from detour._base.errors import DetourError
from detour._model.schedulers import UNCOORDINATED
from detour._model.sources import Source
from detour._results.result import Times
from detour.analysis._plots.axes import (
    axes_for,
    band,
    grid,
    legend,
    marker,
    plain,
    slowdown_axis,
    time_axis,
)
from detour.analysis._predict.profile import NoiseProfile

# Finer than the dots, so that keeping one detour in each cell leaves the picture as it is.
_COLUMNS, _ROWS = 600, 300
_CHUNK = 2**20
_FEW = 2000


def _releases(source: Source) -> Times:
    """Rows of start and duration: all of a trace, and a typical stretch of any other source."""
    if source._samples is not None:
        return source._samples
    if source._children:
        return np.concatenate([_releases(part) for part in source._children])
    source = source._as_pieces(math.inf)
    native = source._native_source()
    periods = 300 if source._is_random else 3 if source._pieces_a_period() > 1 else 20
    scheduler = UNCOORDINATED._native_scheduler()
    model = _native.node_model(
        0, _native.lay_out({}), [(native, None, (), None)], [], scheduler, False
    )
    end = min(periods * native.period, _native.TIME_LIMIT // 2)
    return model.noise_releases(0, 0, 0, end).reshape(-1, 2)


def _visible(rows: Times) -> Times:
    """The detours that a logarithmic axis can show, less those that others would hide."""
    if len(rows) <= _FEW:
        return rows[rows[:, 1] > 0]
    span, longest = int(rows[:, 0].max()) + 1, int(rows[:, 1].max())
    shortest = max(int(rows[:, 1].min()), 1)
    height = np.log(max(longest, 1) / shortest) + 1e-9
    cells = np.full((_COLUMNS + 1, _ROWS + 1), -1)
    for first in range(0, len(rows), _CHUNK):
        places = first + np.flatnonzero(rows[first : first + _CHUNK, 1])
        column = (rows[places, 0] / span * _COLUMNS).astype(np.intp)
        row = (np.log(rows[places, 1] / shortest) / height * _ROWS).astype(np.intp)
        cells[column, row] = places
    kept: Times = rows[np.union1d(cells[cells >= 0], [rows[:, 1].argmax()])]
    return kept[kept[:, 1] > 0]


def plot_detours(source: Source, ax: Axes | None = None) -> Axes:
    """Each detour's duration against its start: a whole trace, or a sample of another source."""
    if not isinstance(source, Source) or source._facts.endless:
        raise DetourError(
            f"source: {source!r:.60} has no detours to show. Give a Trace, or a source such as "
            "Poisson."
        )
    starts, durations = _visible(_releases(source)).T / 1e12
    ax = axes_for(ax)
    many = len(starts) > _FEW
    label = plain(f"{source._label}, {100 * source.cpu_share:.3g}% of a core")
    ax.plot(starts, durations, "o", ms=1.5 if many else 3, mew=0, rasterized=many, label=label)
    if len(starts):
        ax.set_yscale("log")
    time_axis(ax.xaxis)
    time_axis(ax.yaxis)
    ax.set(xlabel="Start", ylabel="Duration of the detour")
    grid(ax)
    legend(ax, loc="lower left", bbox_to_anchor=(0, 1), frameon=False, markerscale=2)
    return ax


def plot_noise_profile(
    profiles: NoiseProfile | Iterable[NoiseProfile] | Mapping[str, NoiseProfile],
    ax: Axes | None = None,
) -> Axes:
    """Slowdown against the length of the interval, with bands. A mapping gives the labels."""
    named: list[tuple[str | None, object]]
    if isinstance(profiles, Mapping):
        named = list(profiles.items())
    else:
        named = [(None, p) for p in (profiles if isinstance(profiles, Iterable) else [profiles])]
    valid = [(name, profile) for name, profile in named if isinstance(profile, NoiseProfile)]
    if not valid or len(valid) < len(named):
        raise DetourError(
            f"profiles: {profiles!r:.60} is no NoiseProfile. Give what noise_profile returns, or "
            "several."
        )
    ax = axes_for(ax)
    for name, profile in valid:
        label = f"{profile.name}, {profile.ranks:,} ranks" if name is None else name
        order = np.argsort(profile.intervals)
        x, y, low, high = (
            np.asarray(values, float)[order]
            for values in (profile.intervals, profile.slowdowns, profile.low, profile.high)
        )
        (line,) = ax.plot(x, y, marker=marker(len(ax.lines)), ms=4, label=plain(label))
        band(ax, x, low, high, color=line.get_color())
    ax.set_xscale("log")
    time_axis(ax.xaxis)
    slowdown_axis(ax)
    ax.set_xlabel("Computation between collectives")
    grid(ax)
    legend(ax)
    return ax
