"""One figure of a sweep over two of its fields."""

import numpy as np
from matplotlib.axes import Axes

from detour._base.errors import DetourError, suggestion
from detour._base.units import readable_time
from detour._sweep.outcome import Sweep
from detour.analysis._evt.mean import Mean
from detour.analysis._plots.axes import (
    axes_for,
    excess_ticks,
    name_ticks,
    plain,
    share_ticks,
    time_axis,
)
from detour.analysis._plots.points import Points, is_share, is_time

_MOST_WRITTEN_ACROSS, _MOST_WRITTEN_DOWN = 7, 14
_MOST_TICKS = 14


def _cell_text(number: float, value: str) -> str:
    if value == "slowdown":
        percent = 100 * (number - 1)
        return f"{percent:+,.0f}%" if abs(percent) >= 100 else f"{round(percent, 3):+.3g}%"
    if is_share(value):
        return f"{number:.1%}"
    return readable_time(number, 3) if is_time(value) else f"{number:.3g}"


def _in_order(points: Points, field: str) -> list[str]:
    """The field's labels: numbers from the least, and anything else as the sweep has them."""
    groups = points.groups([field])
    keys = list(groups)
    if (column := points.table[field]).dtype.kind in "iuf":
        keys.sort(key=lambda key: column.iloc[groups[key][0]])
    return [label for (label,) in keys]


def plot_heat_map(
    sweep: Sweep, x: str, y: str, value: str = "slowdown", ax: Axes | None = None
) -> Axes:
    """A column of the sweep's table over two of its fields, as a mean over all that is left."""
    points = Points(sweep)
    for argument, field in (("x", x), ("y", y)):
        if field not in points.fields:
            raise DetourError(
                f"{argument}: the sweep does not vary {field!r:.60}. "
                f"{suggestion(str(field), points.fields)}"
            )
    if x == y:
        raise DetourError(f"y: {y!r} is x too. Give two different fields.")
    values = points.column(value)
    across, down = _in_order(points, x), _in_order(points, y)
    cells = np.full((len(down), len(across)), np.nan)
    for (column, row), rows in points.groups([x, y]).items():
        cells[down.index(row), across.index(column)] = Mean.of(values[rows]).value

    ax = axes_for(ax)
    # Red is kept for figures of which more is worse.
    colours = "YlGn" if is_share(value) else "YlOrRd"
    image = ax.imshow(cells, origin="lower", aspect="auto", cmap=colours, interpolation="nearest")
    if len(across) <= _MOST_WRITTEN_ACROSS and len(down) <= _MOST_WRITTEN_DOWN:
        for i, j in np.argwhere(np.isfinite(cells)):
            colour = "white" if np.asarray(image.norm(cells[i, j])) > 0.65 else "black"
            text = _cell_text(cells[i, j], value)
            ax.text(j, i, text, ha="center", va="center", color=colour, fontsize="small")
        for i, j in np.argwhere(np.isposinf(cells)):
            ax.text(j, i, "∞", ha="center", va="center")
    crowded = len(across) * max(map(len, across)) > 44
    slanted = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    for axis, names, style in ((ax.xaxis, across, slanted), (ax.yaxis, down, {})):
        step = -(-len(names) // _MOST_TICKS)
        name_ticks(axis, range(0, len(names), step), names[::step], 20, fontsize="small", **style)
    ax.set(xlabel=plain(x), ylabel=plain(y))
    ax.grid(False)
    title = "Slowdown" if value == "slowdown" else value
    free = {*points.apart_from(x)} & {*points.apart_from(y)}
    if others := [field for field in points.varying if field in free]:
        title += f", mean over {', '.join(others)}"
    bar = ax.figure.colorbar(image, ax=ax, label=plain(title, 36))
    if value == "slowdown":
        excess_ticks(bar.ax.yaxis)
    elif is_share(value):
        share_ticks(bar.ax.yaxis)
    elif is_time(value):
        time_axis(bar.ax.yaxis)
    return ax
