"""An extreme value law beside the maxima that it was fitted to."""

import numpy as np
from matplotlib.axes import Axes

from detour._base.errors import DetourError
from detour.analysis._evt.gev import GEV, require_fit
from detour.analysis._evt.samples import Floats
from detour.analysis._plots.axes import axes_for, band, count_axis, from_both_ends, grid, legend

_MOST_POINTS = 1500
_LEAST_PERIOD = 1.1


def _observed(maxima: Floats) -> tuple[Floats, Floats]:
    """Some of the maxima, and their places among all, from 1."""
    kept = from_both_ends(len(maxima), _MOST_POINTS)
    return np.sort(maxima)[kept], (kept + 1).astype(np.float64)


def _limit_view(ax: Axes, seen: Floats) -> None:
    """A heavy tail's band is wider by orders of magnitude than what it surrounds."""
    low, high = float(seen.min()), float(seen.max())
    bottom, top = ax.get_ylim()
    if low > 0 and high > 30 * low:
        ax.set_yscale("log")
        ax.set_ylim(low / 1.5, min(top, high * 10))
    elif high > low:
        ax.set_ylim(max(bottom, low - (high - low) / 10), min(top, high + (high - low) / 2))


def plot_return_levels(fit: GEV, ax: Axes | None = None) -> Axes:
    """The level that is exceeded once in so many blocks: observed, fitted, and its 95% band."""
    require_fit(fit)
    ax = axes_for(ax)
    count = 100 if fit.maxima is None else len(fit.maxima)
    periods = np.geomspace(_LEAST_PERIOD, 10 * count, 40)
    seen = np.array([fit.return_level(period) for period in periods])
    (line,) = ax.plot(periods, seen, label=f"fit, ξ = {fit.shape:.2f}")
    if fit.covariance is not None:
        low, high = np.array([fit.return_level_interval(period) for period in periods]).T
        band(ax, periods, low, high, color=line.get_color(), label="95% interval")
    if fit.maxima is not None:
        values, places = _observed(fit.maxima)
        observed = (count + 1) / (count + 1 - places)
        shown = observed >= _LEAST_PERIOD
        ax.plot(observed[shown], values[shown], "o", ms=3, color="0.2", label="observed")
        seen = np.append(seen, values[shown])
    ax.set_xscale("log")
    count_axis(ax.xaxis)
    _limit_view(ax, seen[np.isfinite(seen)])
    ax.set(xlabel="Return period, in blocks", ylabel="Return level")
    grid(ax)
    legend(ax, loc="upper left")
    return ax


def plot_qq(fit: GEV, ax: Axes | None = None) -> Axes:
    """The maxima against the fitted law's quantiles, with the band that holds 95% of each."""
    from scipy.special import betaincinv

    require_fit(fit)
    if fit.maxima is None:
        raise DetourError("fit: it has no maxima to compare with. Give what fit_gev returns.")
    ax = axes_for(ax)
    count = len(fit.maxima)
    values, places = _observed(fit.maxima)
    expected = fit.quantile(places / (count + 1))
    # The k-th of n uniform values follows a beta law.
    low, high = (fit.quantile(betaincinv(places, count + 1 - places, p)) for p in (0.025, 0.975))
    (line,) = ax.plot(expected, expected, label="perfect fit")
    band(ax, expected, low, high, color=line.get_color(), label="95% of samples")
    ax.plot(expected, values, "o", ms=3, color="0.2", label="observed")
    _limit_view(ax, np.append(expected, values))
    if ax.get_yscale() == "log":
        ax.set_xscale("log")
    ax.set(xlabel="Fitted quantile", ylabel="Observed maximum")
    grid(ax)
    legend(ax, loc="upper left")
    return ax
