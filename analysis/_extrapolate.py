"""Predicts by fitting extreme value laws to the intervals."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from detour._errors import DetourError
from detour.analysis._bounds import NEGLIGIBLE
from detour.analysis._checks import check_fit
from detour.analysis._gev import GEV, LEAST_MAXIMA, fit_gev
from detour.analysis._observed import OTHER_SHAPE, Observed
from detour.analysis._prediction import Prediction
from detour.analysis._samples import SMOOTHING_WINDOW, Floats, smooth
from detour.analysis._structure import is_constant

# The dissertation's threshold, in seconds.
SMOOTH_BELOW = 0.6


@dataclasses.dataclass(frozen=True)
class Estimate:
    """The mean of an interval, or of a sum of them, on the larger machine."""

    mean: float
    low: float
    high: float
    doubts: tuple[str, ...] = ()
    fit: GEV | None = None


def _one(maxima: Floats, factor: float, emma: bool, smoothed: bool, settled: bool) -> Estimate:
    if settled and is_constant(maxima):
        mean = float(maxima.mean())
        return Estimate(mean, mean, mean)
    if len(maxima) < LEAST_MAXIMA:
        raise DetourError(
            f"result: {len(maxima)} intervals are too few to extrapolate from. Run at least "
            f"{LEAST_MAXIMA} iterations, and for a useful fit 50."
        )
    smoothed = smoothed and len(maxima) >= LEAST_MAXIMA + SMOOTHING_WINDOW
    values = smooth(maxima) if smoothed else maxima
    if is_constant(values) or len(np.unique(values)) < 3:
        doubt = "the maxima are degenerate: they take one or two values, and hide rarer detours"
        return Estimate(float(maxima.max()), float(maxima.mean()), math.inf, (doubt,))
    fit = fit_gev(values)
    doubts = check_fit(fit, smoothed=smoothed).problems
    low, high = fit.expected_max_interval(factor, "emma" if emma else "exact")
    if smoothed:
        doubts = (*doubts, "smoothing thins the tail, so the prediction is likely too low")
    mean = fit.expected_max(factor, "emma" if emma else "exact")
    if factor >= 1:
        low = max(low, min(float(maxima.min()), mean))
    return Estimate(mean, low, math.inf if doubts else high, doubts, fit)


def total_of(parts: Sequence[Estimate]) -> Estimate:
    """The sum of estimates whose errors are independent."""
    mean = sum(part.mean for part in parts)
    doubted = [part for part in parts if part.doubts]
    doubts: tuple[str, ...] = ()
    if doubted:
        first = doubted[0].doubts[0]
        doubts = (f"{len(doubted):,} of {len(parts):,} intervals are doubtful; in one, {first}",)
    if mean == math.inf:
        return Estimate(mean, sum(part.low for part in parts), mean, doubts)
    below = math.hypot(*(part.mean - part.low for part in parts))
    above = math.hypot(*(part.high - part.mean for part in parts))
    return Estimate(mean, mean - below, mean + above, doubts)


def sum_of_maxima(
    runs: Floats, pooled: bool, factor: float, emma: bool, smoothed: Floats, settled: bool
) -> Estimate:
    """Of the intervals of one run, given rows of several.

    Args:
        pooled: Whether all intervals have one law. Otherwise each column has its own.
        smoothed: For each column, whether to smooth it.
        settled: Whether constant intervals stay so at any scale.
    """
    if pooled:
        constant = all(is_constant(row) for row in runs) and is_constant(runs.mean(axis=1))
        maxima = np.full(runs.size, runs.mean()) if constant and runs.shape[1] > 1 else runs.ravel()
        each = _one(maxima, factor, emma, bool(smoothed.all()), settled)
        count = runs.shape[1]
        return dataclasses.replace(
            each, mean=count * each.mean, low=count * each.low, high=count * each.high
        )
    if len(runs) < LEAST_MAXIMA:
        raise DetourError(
            f"result: {len(runs)} runs are too few to fit each interval. Give at least "
            f"{LEAST_MAXIMA}, and for useful fits 50."
        )
    columns = zip(runs.T, smoothed, strict=True)
    return total_of([_one(times, factor, emma, bool(s), settled) for times, s in columns])


def quiet_total(seen: Observed, ranks: int) -> float | None:
    """The baseline on so many ranks."""
    if seen.quiet is None or seen.baseline is None:
        return None
    # The few intervals that write would pass for the tail of a law.
    if seen.study is not None and seen.study.storage is not None:
        return None
    never = np.zeros(seen.quiet.shape[1])
    factor, settled = ranks / seen.ranks, not seen.is_random
    try:
        total = sum_of_maxima(seen.quiet, seen.pooled, factor, False, never, settled).mean
    except DetourError:
        return None
    found = seen.baseline + total - float(seen.quiet.sum(axis=1).mean()) + seen.growth(ranks)
    return found if math.isfinite(found) else None


def _hidden(seen: Observed, total: Estimate, ranks: int) -> float:
    """At most so much of the fitted growth and the messages' growth happens at the same time."""
    return min(seen.growth(ranks), total.mean - float(seen.times.sum(axis=1).mean()))


def extrapolate(
    seen: Observed, ranks: int, reason: str, emma: bool = False, smooth_below: float = 0
) -> Prediction:
    if seen.study is None and np.ptp(seen.times) == 0:
        raise DetourError(
            "result: the intervals are constant, so no extreme value law describes them. Measure "
            "with a finer clock, or give a noise profile."
        )
    lengths = (seen.times if seen.quiet is None else seen.quiet).mean(axis=0)
    smoothed = (np.full_like(lengths, lengths.mean()) if seen.pooled else lengths) < smooth_below
    settled = not seen.disturbed and not seen.is_random
    total = sum_of_maxima(seen.times, seen.pooled, ranks / seen.ranks, emma, smoothed, settled)
    rest = seen.runtime - float(seen.times.sum(axis=1).mean()) + seen.growth(ranks)
    runtime, low, high = total.mean + rest, total.low + rest, total.high + rest
    doubts = [*total.doubts, *seen.doubts(ranks)]
    if not seen.are_maxima:
        low, high = 0, math.inf
        doubts.append(f"{OTHER_SHAPE}, so the extrapolation may be far off")
    elif seen.is_random and (hidden := _hidden(seen, total, ranks)) > 0:
        low -= hidden
        if hidden > NEGLIGIBLE * runtime:
            doubts.append("the messages overlap with the wait for the slowest rank")
    baseline = quiet_total(seen, ranks)
    if baseline is not None and not seen.disturbed:
        baseline = runtime
    return Prediction(
        ranks=ranks,
        runtime=runtime,
        low=max(low, 0),
        high=high,
        baseline=baseline,
        method="emma" if emma else "gev",
        reason=reason,
        fit=total.fit,
    )._doubting(*doubts)
