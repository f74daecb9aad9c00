"""The sum of a run's intervals on a larger machine, where each is a maximum over more ranks."""

import dataclasses
import math

import numpy as np

from detour._base.errors import DetourError
from detour.analysis._evt.checks import LEAST_BLOCKS, MOST_ANDERSON_DARLING, check_fit
from detour.analysis._evt.gev import GEV, LEAST_MAXIMA, fit_gev
from detour.analysis._evt.maxima import largest_of, mean_of_values
from detour.analysis._evt.samples import SMOOTHING_WINDOW, Floats, smooth
from detour.analysis._predict.structure import is_constant

# A shape above this, between the largest blocks, means that one or two intervals make the growth.
_NO_MEAN_SHAPE = 0.75
_NO_VARIANCE_SHAPE = 0.5
# If the shortest tenth of the intervals spans under this share of the way from the least to the
# mean, they are one quiet length, and the others are that with detours.
_FLAT_FLOOR = 0.05


@dataclasses.dataclass(frozen=True)
class Estimate:
    """The mean of an interval, or of a sum of them, on the larger machine.

    Attributes:
        block: How many of the observed intervals made a block.
    """

    mean: float
    low: float
    high: float
    doubts: tuple[str, ...] = ()
    fit: GEV | None = None
    block: int | None = None


def _by_likelihood(maxima: Floats, factor: float, smoothed: bool, emma: bool) -> Estimate:
    """The dissertation's figure for one law, without an interval."""
    smoothed = smoothed and len(maxima) >= LEAST_MAXIMA + SMOOTHING_WINDOW
    values = smooth(maxima) if smoothed else maxima
    if is_constant(values) or len(np.unique(values)) < 3:
        return Estimate(float(maxima.max()), math.nan, math.nan)
    fit = fit_gev(values)
    doubts = check_fit(fit, smoothed=smoothed).problems
    if smoothed:
        doubts = (*doubts, "smoothing thins the tail, so the prediction is likely too low")
    return Estimate(
        fit.expected_max(factor, "emma" if emma else "exact"), math.nan, math.nan, doubts, fit
    )


def _by_dissertation(
    rows: Floats, factor: float, smoothed: Floats, emma: bool, sound: Estimate
) -> Estimate:
    """Its figure is biased, so the interval is the sound one, stretched to reach that figure."""
    parts = [
        _by_likelihood(times, factor, bool(s), emma)
        for times, s in zip(rows.T, smoothed, strict=True)
    ]
    mean, doubts = sum(part.mean for part in parts), parts[0].doubts
    if len(parts) > 1 and (doubted := [part.doubts[0] for part in parts if part.doubts]):
        doubts = (f"{len(doubted):,} of {len(parts):,} fits are doubtful; in one, {doubted[0]}",)
    fit = parts[0].fit if len(parts) == 1 else None
    return Estimate(mean, min(sound.low, mean), max(sound.high, mean), sound.doubts + doubts, fit)


def _with_long_detours(rows: Floats, factor: float, high: float) -> float:
    """An iteration that waits out one detour is longer, and so meets more of them."""
    least, quiet = (float(row.sum()) for row in np.quantile(rows, [0, 0.1], axis=0))
    if factor <= 1 or quiet - least >= _FLAT_FLOOR * (rows.mean(axis=0).sum() - least):
        return high
    exposed = mean_of_values(rows, factor)
    for _ in range(3):
        exposed = mean_of_values(rows, factor * exposed / max(quiet, 1e-12))
    return high + exposed - mean_of_values(rows, factor)


def _extended(rows: Floats, factor: float) -> Estimate:
    if max(len(np.unique(column)) for column in rows.T) < 3:
        doubt = "the maxima are degenerate: they take one or two values, and hide rarer detours"
        low = float(rows.mean(axis=0).sum()) if factor >= 1 else 0
        return Estimate(mean_of_values(rows, factor), low, math.inf, (doubt,))
    found = largest_of(rows, factor)
    fit = fit_gev(rows) if rows.shape[1] == 1 else None
    doubts, high = [], _with_long_detours(rows, factor, found.high)
    if rows.size < LEAST_BLOCKS:
        doubts.append(f"{rows.size} maxima are too few; it takes {LEAST_BLOCKS} or more")
    elif factor > 1 and fit is not None and fit.shape > _NO_VARIANCE_SHAPE:
        # A sample's means say little of so heavy a tail. The likelihood says more, if its law fits.
        fits = check_fit(fit).anderson_darling < MOST_ANDERSON_DARLING
        high = max(high, fit.expected_max_interval(factor)[1]) if fits else high
        if high == math.inf or (fit.shape >= 1 and found.shapes[-1] > _NO_MEAN_SHAPE):
            doubts.append(
                "a few intervals outweigh all others, so their law may have no finite mean"
            )
    high = math.inf if doubts else high
    return Estimate(found.mean, found.low, high, tuple(doubts), fit, found.block)


def sum_of_maxima(
    runs: Floats,
    pooled: bool,
    factor: float,
    settled: bool,
    smoothed: Floats | None = None,
    emma: bool = False,
) -> Estimate:
    """Of the intervals of one run, given rows of several.

    Args:
        pooled: Whether all intervals have one law. Otherwise each column has its own.
        settled: Whether constant intervals stay so at any scale.
        smoothed: For the dissertation's method: whether to smooth each column.
        emma: Whether that takes its approximate mean, too.
    """
    rows, count = runs, 1
    if pooled:
        constant = all(is_constant(row) for row in runs) and is_constant(runs.mean(axis=1))
        maxima = np.full(runs.size, runs.mean()) if constant and runs.shape[1] > 1 else runs.ravel()
        rows, count = maxima[:, None], runs.shape[1]
    if settled and all(map(is_constant, rows.T)):
        total = count * float(rows.mean(axis=0).sum())
        return Estimate(total, total, total)
    if len(rows) < LEAST_MAXIMA:
        raise DetourError(
            f"result: there are too few intervals to extrapolate from ({len(rows)}). Run at least "
            f"{LEAST_MAXIMA} iterations, and for a useful fit 50."
            if pooled
            else f"result: {len(rows)} runs are too few to fit each interval. Give at least "
            f"{LEAST_MAXIMA}, and for useful fits 50."
        )
    each = _extended(rows, factor)
    if smoothed is not None:
        each = _by_dissertation(rows, factor, smoothed[: rows.shape[1]], emma, each)
    return dataclasses.replace(
        each, mean=count * each.mean, low=count * each.low, high=count * each.high
    )
