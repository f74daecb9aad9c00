"""A fabric beside the benchmarks that it was fitted to."""

import pandas as pd
from matplotlib.axes import Axes

from detour._base.errors import DetourError
from detour._model.fabric import Fabric
from detour.analysis._plots.axes import axes_for, grid, legend, marker, plain, time_axis

_BAND = 1.25


def plot_fabric(errors: Fabric | pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each benchmark's modelled time against its measured one.

    Args:
        errors: What `Fabric.fit` or `Fabric.check` returned.
    """
    table = errors.errors if isinstance(errors, Fabric) else errors
    columns = {"operation", "time_us", "modelled_us"}
    if not isinstance(table, pd.DataFrame) or table.empty or not columns <= set(table):
        raise DetourError("errors: it is no table of errors. Give what Fabric.fit returned.")
    ax = axes_for(ax)
    for index, (operation, rows) in enumerate(table.groupby("operation", sort=False)):
        times = rows["time_us"] / 1e6, rows["modelled_us"] / 1e6
        ax.loglog(*times, marker(index), ms=4, mfc="none", label=plain(operation))
    seen = table[["time_us", "modelled_us"]].to_numpy() / 1e6
    ends = [seen[seen > 0].min() / 2, seen.max() * 2]
    ax.plot(ends, ends, color="grey", lw=1)
    low, high = ([end * factor for end in ends] for factor in (1 / _BAND, _BAND))
    ax.fill_between(ends, low, high, color="grey", alpha=0.2, lw=0, label="within 25%")
    ax.set(xlim=ends, ylim=ends, xlabel="Measured", ylabel="Modelled")
    time_axis(ax.xaxis)
    time_axis(ax.yaxis)
    grid(ax)
    legend(ax)
    return ax
