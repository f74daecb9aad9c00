"""What all plots share: their axes, the units on them, and names that stay text."""

import math
import textwrap
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from numpy.typing import NDArray

from detour._base.errors import DetourError
from detour._base.units import readable_time
from detour.analysis._evt.samples import Floats

_MARKERS = "osD^vPX"
# From this ratio between the largest and the least excess over 1, a linear axis hides the least.
_WIDE = 50
_LEAST_EXCESS = 1e-5


def axes_for(ax: Axes | None, least_height: float = 0) -> Axes:
    """A new figure is at least so many inches high."""
    if ax is None:
        import matplotlib.pyplot as plt

        width, height = mpl.rcParams["figure.figsize"]
        return plt.subplots(figsize=(width, max(height, least_height)), layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise DetourError(f"ax: {ax!r:.60} is no matplotlib Axes. Give one, or leave it out.")
    return ax


def plain(name: object, width: int = 48) -> str:
    """A label that matplotlib shows as it is written. One of over three lines loses its middle."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    if len(text) > 3 * width:
        text = f"{text[:width]}…{text[1 - 2 * width :]}"
    text = textwrap.fill(text, width, break_on_hyphens=False)
    if mpl.rcParams["text.parse_math"]:
        text = text.replace("$", r"\$")
    # A legend leaves out labels that start with an underscore.
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def legend(ax: Axes, **options: Any) -> None:
    if ax.get_legend_handles_labels()[0]:
        for text in ax.legend(**{"fontsize": "small"} | options).get_texts():
            text.set_usetex(False)


def name_ticks(axis: Axis, places: Any, names: list[str], width: int, **options: Any) -> None:
    axis.set_ticks(places, [plain(name, width) for name in names], usetex=False, **options)


def grid(ax: Axes) -> None:
    ax.grid(alpha=0.25)
    ax.set_axisbelow(True)


def marker(index: int) -> str:
    """Tells lines apart in print, and once the colours repeat."""
    return _MARKERS[index % len(_MARKERS)]


class _Times(ticker.Formatter):
    """Seconds, with as many digits as it takes to tell the ticks apart."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return readable_time(x)

    def format_ticks(self, values: list[float]) -> list[str]:
        rounded = [float(f"{value:.12g}") if abs(value) > 1e-15 else 0 for value in values]
        return [readable_time(value, 12) if value else "0" for value in rounded]


def log_axis(axis: Axis) -> None:
    """Labels whole decades, and also 2 and 5 where there are few of those."""
    low, high = sorted(axis.get_view_interval())
    if high / low < 4:
        axis.set_major_locator(ticker.MaxNLocator(5))
    elif high / low < 200:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axis.set_minor_formatter(ticker.NullFormatter())


def time_axis(axis: Axis) -> None:
    if axis.get_scale() == "log":
        log_axis(axis)
    else:
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(_Times())


def count_axis(axis: Axis) -> None:
    axis.set_major_formatter(lambda count, _: f"{count:,.10g}")


def excess_ticks(axis: Axis) -> None:
    """The data stay ratios, and the ticks say by how much they exceed 1."""
    axis.set_major_formatter(
        lambda ratio, _: f"{round(100 * (ratio - 1), 8):+,.8g}%" if abs(ratio - 1) > 1e-10 else "0"
    )


def share_ticks(axis: Axis) -> None:
    axis.set_major_formatter(lambda share, _: f"{100 * share:.6g}%")


def slowdown_axis(ax: Axes) -> None:
    """Fits the y axis to all lines on it: linear, or logarithmic in the excess over 1."""
    excess = np.concatenate([np.asarray(line.get_ydata(), float) for line in ax.lines]) - 1
    excess = excess[np.isfinite(excess) & (excess > _LEAST_EXCESS)]
    if len(excess) and excess.max() > _WIDE * excess.min():
        least = math.floor(math.log10(excess.min()))
        knee = 10.0**least / 2
        ax.set_yscale(
            "function",
            functions=(lambda y: np.arcsinh((y - 1) / knee), lambda z: 1 + knee * np.sinh(z)),
        )
        steps = (1, 2, 5) if excess.max() < 1000 * excess.min() else (1,)
        ticks = [1 + step * 10.0**power for power in range(least, least + 16) for step in steps]
        ax.yaxis.set_major_locator(ticker.FixedLocator([1, *ticks]))
        ax.autoscale_view(scalex=False)
    excess_ticks(ax.yaxis)
    ax.set_ylabel("Slowdown")


def band(ax: Axes, x: Floats, low: Floats, high: Floats, **style: Any) -> None:
    """Shades from low to high, and marks where there is no upper bound at the top edge."""
    bounded = np.isfinite(low) & np.isfinite(high)
    if bounded.any():
        ax.fill_between(
            x, np.where(bounded, low, np.nan), np.where(bounded, high, np.nan), alpha=0.2, lw=0,
            **style,
        )  # fmt: skip
    if (unbounded := np.isposinf(high)).any():
        known = "no upper bound" in ax.get_legend_handles_labels()[1]
        ax.scatter(
            x[unbounded],
            np.full(unbounded.sum(), 0.97),
            marker="$\N{UPWARDS ARROW}$",
            color=style["color"],
            transform=ax.get_xaxis_transform(),
            label=None if known else "no upper bound",
        )


def from_both_ends(count: int, most: int) -> NDArray[np.intp]:
    """Up to `most` places in a sorted sample, which keep its tails whole."""
    if count <= most:
        return np.arange(count)
    tail = np.geomspace(1, count, most // 3).astype(np.intp) - 1
    even = np.linspace(0, count - 1, most // 3).astype(np.intp)
    return np.unique(np.concatenate((tail, even, count - 1 - tail)))
