"""The spread of times or slowdowns, side by side."""

from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import cbook
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from detour._base.errors import DetourError, suggestion
from detour._results.result import Result
from detour._sweep.outcome import Sweep
from detour.analysis._evt.samples import Floats, checked
from detour.analysis._plots.axes import (
    axes_for,
    excess_ticks,
    from_both_ends,
    name_ticks,
    plain,
    share_ticks,
    time_axis,
)
from detour.analysis._plots.points import Points, is_share, is_time

_ARRAYS = {
    "intervals": "Length of an iteration",
    "finish_times": "A rank's finish time",
    "stolen_time": "Time stolen from a rank",
}
_MOST_OUTLIERS = 300
_MOST_BOXES = 200


def _of_result(result: Result, value: str) -> Floats:
    if value not in _ARRAYS:
        raise DetourError(f"value: there is no {value!r:.60}. {suggestion(str(value), _ARRAYS)}")
    values: Floats = getattr(result, value)
    if len(values) == 0:
        raise DetourError('value: the run has no intervals. Give value="finish_times".')
    return values


def _of_sweep(sweep: Sweep, value: str) -> list[tuple[str, Floats]]:
    points = Points(sweep)
    if value in _ARRAYS and not points.of_storage:
        each = [_of_result(result, value) for result in sweep]
    else:
        each = list(points.column(value)[:, None])
    samples = [
        (points.name(points.fields, key), np.concatenate([each[row] for row in rows]))
        for key, rows in points.groups(points.fields).items()
    ]
    return [(name, values[np.isfinite(values)]) for name, values in samples]


def _named(data: object) -> list[tuple[str, Any]]:
    if isinstance(data, Mapping):
        return [(str(label), item) for label, item in data.items()]
    items: list[Any] = list(data) if isinstance(data, Iterable) else [data]
    if not all(isinstance(item, Result) for item in items):
        raise DetourError(
            f"data: {data!r:.60} is no Sweep or Result. Give those, or a mapping from labels to "
            "results or arrays."
        )
    return [(f"{len(item._measured.finish_times):,} ranks", item) for item in items]


def _box(values: Floats) -> dict[str, Any]:
    (box,) = cbook.boxplot_stats(values)
    outliers = np.unique(box["fliers"])
    return box | {"fliers": outliers[from_both_ends(len(outliers), _MOST_OUTLIERS)]}


def plot_boxes(
    data: Sweep | Result | Iterable[Result] | Mapping[str, Result | ArrayLike],
    ax: Axes | None = None,
    *,
    value: str = "intervals",
) -> Axes:
    """A box for each run, array, or point of a sweep: median, quartiles, whiskers and outliers.

    Args:
        value: "intervals", "finish_times" or "stolen_time", pooled over a sweep's seeds. For a
            sweep also a column of its table, such as "slowdown", with one value for each seed.
    """
    known = True
    if isinstance(data, Sweep):
        samples = _of_sweep(data, value)
    else:
        named = _named(data)
        known = any(isinstance(item, Result) for _, item in named)
        samples = [
            (name, _of_result(item, value) if isinstance(item, Result) else checked(item, name))
            for name, item in named
        ]
    if not 0 < len(samples) <= _MOST_BOXES:
        raise DetourError(f"data: it makes {len(samples):,} boxes. Give 1 to {_MOST_BOXES}.")
    ax = axes_for(ax)
    modern = mpl.__version_info__ >= (3, 10)
    lying: dict[str, Any] = {"orientation": "horizontal"} if modern else {"vert": False}
    ax.bxp(
        [_box(values) for _, values in samples],
        widths=0.55,
        patch_artist=True,
        boxprops={"facecolor": "#b9cde3"},
        medianprops={"color": "#1f4e79", "linewidth": 2},
        flierprops={"marker": "o", "markersize": 3, "markeredgewidth": 0, "markerfacecolor": "0.3"},
        **lying,
    )
    names = [name for name, _ in samples]
    name_ticks(ax.yaxis, range(1, len(names) + 1), names, 36, fontsize="small")
    ax.set_ylim(len(names) + 0.5, 0.5)
    low, high = ax.dataLim.intervalx
    if value == "slowdown":
        ax.locator_params(axis="x", nbins=5)
        excess_ticks(ax.xaxis)
    elif low > 0 and high > 30 * low:
        ax.set_xscale("log")
    if known:
        if value in _ARRAYS or is_time(value):
            time_axis(ax.xaxis)
        ax.set_xlabel(plain(_ARRAYS.get(value, "Slowdown" if value == "slowdown" else value)))
    if is_share(value):
        share_ticks(ax.xaxis)
    ax.grid(axis="x", alpha=0.25)
    ax.set_axisbelow(True)
    return ax
