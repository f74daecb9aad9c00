"""Whether a fit can be trusted to extrapolate."""

import dataclasses
import math

import numpy as np

from detour.analysis._evt.gev import GEV, require_fit
from detour.analysis._evt.samples import Floats

LEAST_BLOCKS = 30
# With three fitted parameters, a true law passes this about 999 times in 1000.
MOST_ANDERSON_DARLING = 1.4
# Any law fails an exact test on enough data; a gap this small does not move the prediction.
_HARMLESS_GAP = 0.02


def anderson_darling(probabilities: Floats) -> float:
    """The statistic, from the fitted probabilities of sorted values."""
    p = np.clip(probabilities, 1e-300, 1 - 1e-16)
    weights = 2 * np.arange(1, len(p) + 1) - 1
    return float(-len(p) - np.mean(weights * (np.log(p) + np.log1p(-p[::-1]))))


def serial_correlation(values: Floats) -> float:
    """Between the ranks of neighbours."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[inverse] - len(values) / 2
    return float(ranks[1:] @ ranks[:-1] / (ranks @ ranks))


@dataclasses.dataclass(frozen=True)
class FitCheck:
    """How well a fit and its maxima meet the assumptions of extreme value theory.

    Attributes:
        problems: Each assumption that fails, in words.
        anderson_darling: A²; a true law stays below 1.4 in all but one fit of a thousand.
        largest_gap: Between the fitted and the observed distribution function.
        serial_correlation: Between the ranks of neighbouring maxima.
    """

    problems: tuple[str, ...]
    anderson_darling: float = math.nan
    largest_gap: float = math.nan
    serial_correlation: float = math.nan


def check_fit(fit: GEV, *, smoothed: bool = False) -> FitCheck:
    """Tests a fit. Neighbours may correlate if its maxima were `smoothed`."""
    require_fit(fit)
    found = []
    if fit.shape >= 1:
        found.append(f"the fitted shape is {fit.shape:.2f}, so the law has no finite mean")
    if fit.shape <= -0.5:
        found.append(
            f"the fitted shape is {fit.shape:.2f}, and from -0.5 down a fit is not regular"
        )
    if fit.maxima is None:
        return FitCheck(tuple(found))
    count = len(fit.maxima)
    if count < LEAST_BLOCKS:
        found.append(f"{count} maxima are too few; it takes {LEAST_BLOCKS} or more")
    tied = np.unique(fit.maxima, return_counts=True)[1].max()
    if tied > max(count / 4, 3):
        found.append(f"the maxima are degenerate: {tied / count:.0%} of them are one value")
    elif fit.covariance is None:
        found.append("the likelihood has no regular peak")
    correlation = serial_correlation(fit.maxima)
    if not smoothed and abs(correlation) > max(3.5 / math.sqrt(count), 0.1):
        found.append(f"the maxima are dependent: neighbours correlate by {correlation:.2f}")
    probabilities = fit.cdf(np.sort(fit.maxima))
    statistic = anderson_darling(probabilities)
    gap = np.abs(probabilities - (np.arange(count) + 0.5) / count).max()
    if statistic > MOST_ANDERSON_DARLING and gap > _HARMLESS_GAP:
        found.append(
            f"the law does not fit the maxima: Anderson and Darling's A² is {statistic:.1f}"
        )
    return FitCheck(tuple(found), statistic, float(gap), correlation)
