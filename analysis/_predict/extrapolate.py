"""Predicts by fitting extreme value laws to the intervals."""

import dataclasses
import math

import numpy as np

from detour._base.errors import DetourError
from detour.analysis._evt.gev import LEAST_MAXIMA
from detour.analysis._evt.maxima import largest_of, means_of_subsets
from detour.analysis._evt.mean import Mean
from detour.analysis._evt.samples import Floats
from detour.analysis._predict.bounds import NEGLIGIBLE
from detour.analysis._predict.observed import OTHER_SHAPE, Observed
from detour.analysis._predict.prediction import Prediction
from detour.analysis._predict.sums import Estimate, sum_of_maxima

# The dissertation's threshold, in seconds.
SMOOTH_BELOW = 0.6
# Ranks that share more of their variance than this are not independent.
_MOST_SHARED_VARIANCE = 0.1
_MOST_VALUES = 2**21
# Of the runtime: a wider interval for fewer ranks is worth a word on how to narrow it.
_VAGUE = 0.1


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


def _some_stay_slow(per_rank: Floats) -> bool:
    """Whether the ranks' means differ by far more than their times' scatter explains."""
    count, ranks = per_rank.shape
    if count < 2 or ranks < LEAST_MAXIMA:
        return False
    within = float((per_rank - per_rank.mean(axis=1, keepdims=True)).var(axis=0, ddof=1).mean())
    between = count * float(per_rank.mean(axis=0).var(ddof=1))
    return bool(between > within * (1 + 4 * math.sqrt(2 / (ranks - 1))))


def _of_other_ranks(per_rank: Floats, ranks: int) -> Estimate:
    """The measured ranks are a sample of ranks, and more iterations make it no larger."""
    some = per_rank[:: math.ceil(per_rank.size / _MOST_VALUES)]
    found = largest_of(some.T, ranks, alike=True)
    scale = float(per_rank.max(axis=1).sum() / some.max(axis=1).sum())
    return Estimate(scale * found.mean, scale * found.low, scale * found.high)


def _of_intervals(seen: Observed, ranks: int, emma: bool, smooth_below: float) -> Estimate:
    each = seen.per_rank
    if each is not None and ranks != seen.ranks and not emma and _some_stay_slow(each):
        return _of_other_ranks(each, ranks)
    together = each is not None and _rise_together(each)
    if each is not None and ranks < seen.ranks and not together and not emma:
        return _on_some_ranks(each, ranks)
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
    if seen.study is None and seen.times.size >= LEAST_MAXIMA and np.ptp(seen.times) == 0:
        raise DetourError(
            "result: the intervals are constant, so no extreme value law describes them. Measure "
            "with a finer clock, or give a noise profile."
        )
    total, growth = _of_intervals(seen, ranks, emma, smooth_below), seen.growth(ranks)
    own = float(seen.times.sum(axis=1).mean())
    rest = seen.runtime - own + growth
    runtime, low, high = total.mean + rest, total.low + rest, total.high + rest
    doubts = [*total.doubts, *seen.doubts(ranks), *seen.unseen(ranks, runtime)]
    blind = seen.study is None and seen.per_rank is None and ranks < seen.ranks
    if blind and high - low > _VAGUE * high:
        doubts.append(
            "the slowest rank's times hide how fast the others were, so any figure in the interval "
            "is as likely as the estimate. Give each rank's times"
        )
    if slow := [s.cpu_share for s in (seen.study.noise if seen.study else ()) if s._singles_out]:
        speed = 1 - max(slow)
        low, high = min(low, seen.runtime) * speed, high / speed
        doubts.append("some ranks are always slow, and a fit takes all ranks to be alike")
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
