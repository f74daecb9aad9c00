"""What each policy makes of the trade between a machine's efficiency and its jobs' dilation."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from detour._base.errors import DetourError
from detour._base.units import readable_time
from detour._results.result import Result as RunResult
from detour._results.storage import Result
from detour._sweep.outcome import Sweep
from detour._sweep.storage_studies import FIGURES
from detour.analysis._evt.samples import Floats
from detour.analysis._plots.axes import axes_for, grid, legend, log_axis, marker, plain, share_ticks
from detour.analysis._plots.bandwidth import storage_of
from detour.analysis._plots.points import Points

# Where infinity lies, as a share of the axes' width.
_FAR = 0.95


def policy_field(points: Points) -> str | None:
    return next((f for f in points.fields if f.lower() in ("policy", "storage.policy")), None)


def _figures(results: object) -> dict[str, Floats]:
    """Efficiency, dilation, upper limit, makespan and compute share, by label."""
    if isinstance(results, Sweep):
        points = Points(results)
        if (field := policy_field(points)) is None:
            raise DetourError('results: the sweep does not vary "policy". Give one that does.')
        prefix = field.lower().removesuffix("policy")
        columns = [prefix + name for name in FIGURES]
        table = points.table.reindex(columns=columns).to_numpy(np.float64, na_value=np.nan)
        return {name: table[rows].mean(axis=0) for (name,), rows in points.groups([field]).items()}
    if not isinstance(results, Mapping) or not results:
        raise DetourError(
            f"results: {results!r:.60} holds no policies. Give what storage.compare returns, or "
            'a sweep over "policy".'
        )
    return {
        str(name): np.array([getattr(storage_of(result, "results"), key) for key in FIGURES])
        for name, result in results.items()
    }


def _dilation_axis(ax: Axes, dilations: Floats) -> float:
    """Returns the place that stands for infinity."""
    finite = dilations[np.isfinite(dilations)]
    low, high = (finite.min(), finite.max()) if len(finite) else (1.0, 1.0)
    endless = len(finite) < len(dilations)
    if wide := high > 10 * low:
        ax.set_xscale("log")
        low, high = math.log(low), math.log(high)
    span = max(high - low, 0.01 * high)
    left, right = low - 0.1 * span, high + (0.4 if endless else 0.1) * span
    places = np.array([left, right, high + 0.15 * span, left + _FAR * (right - left)])
    left, right, border, far = np.exp(places) if wide else places
    ax.set_xlim(left, right)
    if wide:
        log_axis(ax.xaxis)
    else:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    if endless:
        ax.set_xticks([*(x for x in ax.get_xticks() if left <= x < border), far])
        ax.set_xticks([], minor=True)
        ax.axvspan(border, right, color="0.93", lw=0, zorder=0)
    ax.xaxis.set_major_formatter(lambda x, _: "∞" if endless and x == far else f"{x:,.6g}")
    return float(far)


def plot_policies(
    results: Mapping[str, Result | RunResult] | Sweep, ax: Axes | None = None
) -> Axes:
    """Efficiency against dilation, below the upper limit. The best place is the top left.

    The legend has each policy's makespan and compute share.

    Args:
        results: What `storage.compare` returns, or any such mapping from labels. A sweep over
            "policy" or "storage.policy" gives means over its seeds and its other fields.
    """
    figures = _figures(results)
    ax = axes_for(ax)
    efficiencies, dilations, limits, _, _ = np.array(list(figures.values())).T
    far = _dilation_axis(ax, dilations)
    one_limit = np.ptp(limits) < 1e-9
    # A Priority variant often lies on its plain policy, so it is a ring around that one's marker.
    families = list(dict.fromkeys(name.removeprefix("priority-") for name in figures))
    for name, (efficiency, dilation, limit, makespan, computing) in figures.items():
        family = families.index(name.removeprefix("priority-"))
        x, colour = dilation if math.isfinite(dilation) else far, f"C{family % 10}"
        size, face = (11, "none") if name.startswith("priority-") else (6, colour)
        label = f"{plain(name, 24)}: {readable_time(makespan, 4)}, {computing:.2%}"
        ax.plot(x, efficiency, marker(family), color=colour, ms=size, mfc=face, label=label)
        if not one_limit:
            ax.plot([x, x], [efficiency, limit], ":_", color=colour, lw=0.7, ms=12, markevery=[1])
    if one_limit:
        ax.axhline(limits[0], color="black", ls="--", lw=1, label="upper limit")
    else:
        ax.plot([], [], "_", color="black", ms=12, label="its upper limit")
    low = efficiencies.min()
    margin = 0.08 * max(limits.max() - low, 0.01)
    ax.set(xlabel="Dilation", ylabel="Efficiency", ylim=(low - margin, limits.max() + margin))
    share_ticks(ax.yaxis)
    grid(ax)
    legend(
        ax,
        title="Makespan, compute share",
        title_fontsize="x-small",
        fontsize="x-small",
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        labelspacing=0.6,
    )
    return ax
