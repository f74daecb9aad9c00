"""Predicts by fitting extreme value laws to the intervals."""

import dataclasses
import math

import numpy as np

from detour._errors import DetourError
from detour.analysis._bounds import NEGLIGIBLE
from detour.analysis._checks import LEAST_BLOCKS, check_fit
from detour.analysis._gev import GEV, LEAST_MAXIMA, fit_gev
from detour.analysis._maxima import largest_of, mean_of_values, means_of_subsets
from detour.analysis._mean import Mean
from detour.analysis._observed import OTHER_SHAPE, Observed
from detour.analysis._prediction import Prediction
from detour.analysis._samples import SMOOTHING_WINDOW, Floats, smooth
from detour.analysis._structure import is_constant

# The dissertation's threshold, in seconds.
SMOOTH_BELOW = 0.6
# A shape above this, between the largest blocks, means that one or two intervals make the growth.
_NO_MEAN_SHAPE = 0.75
# If the shortest tenth of the intervals spans under this share of the way from the least to the
# mean, they are one quiet length, and the others are that with detours.
_FLAT_FLOOR = 0.05
_MOST_SHARED_VARIANCE = 0.1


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
    doubts = []
    if rows.size < LEAST_BLOCKS:
        doubts.append(f"{rows.size} maxima are too few; it takes {LEAST_BLOCKS} or more")
    elif factor > 1 and fit is not None and fit.shape >= 1 and found.shapes[-1] > _NO_MEAN_SHAPE:
        doubts.append("a few intervals outweigh all others, so their law may have no finite mean")
    high = math.inf if doubts else _with_long_detours(rows, factor, found.high)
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
            f"result: {len(rows)} intervals are too few to extrapolate from. Run at least "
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


def quiet_total(seen: Observed, ranks: int) -> float | None:
    """The baseline on so many ranks."""
    if seen.quiet is None or seen.baseline is None:
        return None
    # The few intervals that write would pass for the tail of a law.
    if seen.study is not None and seen.study.storage is not None:
        return None
    factor, settled = ranks / seen.ranks, not seen.is_random
    try:
        total = sum_of_maxima(seen.quiet, seen.pooled, factor, settled).mean
    except DetourError:
        return None
    found = seen.baseline + total - float(seen.quiet.sum(axis=1).mean()) + seen.growth(ranks)
    return found if math.isfinite(found) else None


def _rise_together(per_rank: Floats) -> bool:
    """Whether the ranks of an iteration share much of their variance, as when they wait."""
    count, ranks = per_rank.shape
    if min(count, ranks) < 2 or (alone := float(per_rank.var(axis=0).mean())) == 0:
        return False
    excess = ranks * float(per_rank.mean(axis=1).var()) / alone - 1
    return bool(excess > max(_MOST_SHARED_VARIANCE * (ranks - 1), 4 * math.sqrt(2 / count)))


def _on_some_ranks(per_rank: Floats, ranks: int) -> Estimate:
    """Each iteration as it would have been on so many of its ranks."""
    each = Mean.of(means_of_subsets(per_rank.T, ranks))
    count = len(per_rank)
    return Estimate(count * each.value, count * each.low, count * each.high)


def _of_intervals(seen: Observed, ranks: int, emma: bool, smooth_below: float) -> Estimate:
    together = seen.per_rank is not None and _rise_together(seen.per_rank)
    if seen.per_rank is not None and ranks < seen.ranks and not together and not emma:
        return _on_some_ranks(seen.per_rank, ranks)
    lengths = (seen.times if seen.quiet is None else seen.quiet).mean(axis=0)
    smoothed = (np.full_like(lengths, lengths.mean()) if seen.pooled else lengths) < smooth_below
    settled = not seen.disturbed and not seen.is_random
    fitted = smoothed if emma or smoothed.any() else None
    found = sum_of_maxima(seen.times, seen.pooled, ranks / seen.ranks, settled, fitted, emma)
    if not (together or seen.has_aligned_loads) or ranks == seen.ranks:
        return found
    # What strikes all ranks at once is the same on any number of them.
    own = sum_of_maxima(seen.times, seen.pooled, 1, settled)
    doubt = "the ranks are slow at the same times, which a fit takes for a matter of their number"
    low, high = min(found.low, own.low), max(found.high, own.high)
    return dataclasses.replace(found, low=low, high=high, doubts=(*found.doubts, doubt))


def extrapolate(
    seen: Observed, ranks: int, reason: str, emma: bool = False, smooth_below: float = 0
) -> Prediction:
    if seen.study is None and np.ptp(seen.times) == 0:
        raise DetourError(
            "result: the intervals are constant, so no extreme value law describes them. Measure "
            "with a finer clock, or give a noise profile."
        )
    total, growth = _of_intervals(seen, ranks, emma, smooth_below), seen.growth(ranks)
    own = float(seen.times.sum(axis=1).mean())
    rest = seen.runtime - own + growth
    runtime, low, high = total.mean + rest, total.low + rest, total.high + rest
    doubts = [*total.doubts, *seen.doubts(ranks), *seen.unseen(ranks, runtime)]
    if not seen.are_maxima:
        low, high = 0, math.inf
        doubts.append(f"{OTHER_SHAPE}, so the extrapolation may be far off")
    elif seen.is_random or seen.disturbed:
        # The slowest rank's messages are under way while it is waited for, which can hide them.
        low, high = low - max(min(growth, total.high - own), 0), high + max(-growth, 0)
        if max(min(growth, total.mean - own), -growth) > NEGLIGIBLE * runtime:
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
        block=total.block and total.block * seen.ranks,
        fit=total.fit,
    )._doubting(*doubts)
