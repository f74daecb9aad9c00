"""The generalised extreme value law."""

import dataclasses
import math
import numbers
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from detour._base.errors import DetourError
from detour._results.shown import ShownInNotebooks
from detour.analysis._evt.likelihood import maximise
from detour.analysis._evt.samples import Floats, checked, masked_like, with_mask

LEAST_MAXIMA = 5
_Z95 = 1.959964


def _growth(shape: float, y: float) -> float:
    """(exp(shape y) - 1) / shape."""
    return y if shape == 0 else math.expm1(min(shape * y, 700)) / shape


def _at_least(value: object, least: float, name: str) -> float:
    if not isinstance(value, numbers.Real) or not least <= float(value) < math.inf:
        raise DetourError(
            f"{name}: {value!r:.60} is out of range. Give a number above {least:.0f}."
        )
    return float(value)


def _numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return with_mask(values)[0]
    except (TypeError, ValueError):
        raise DetourError(f"{name}: {values!r:.60} is no number. Give one, or an array.") from None


@dataclasses.dataclass(frozen=True)
class GEV(ShownInNotebooks):
    """The law P(X <= x) = exp(-(1 + shape (x - location) / scale) ** (-1 / shape)).

    Attributes:
        shape: ξ. Above 0 the tail is heavy, and from 1 on there is no mean. scipy's `c` is -ξ.
        nll: The negative log-likelihood of the maxima that it was fitted to.
        maxima: Those maxima.
        covariance: Of the estimates of shape, location and scale, from the likelihood's curvature.
            None if the likelihood has no regular peak.
    """

    shape: float
    location: float
    scale: float
    _: dataclasses.KW_ONLY
    nll: float = math.nan
    maxima: Floats | None = dataclasses.field(default=None, repr=False, compare=False)
    covariance: Floats | None = dataclasses.field(default=None, repr=False, compare=False)

    def cdf(self, x: ArrayLike) -> Floats:
        """The probability of a value up to `x`."""
        z = (_numbers(x, "x") - self.location) / self.scale
        with np.errstate(divide="ignore", over="ignore"):
            y = z if self.shape == 0 else np.log1p(np.maximum(self.shape * z, -1)) / self.shape
            probability: Floats = np.exp(-np.exp(-y))
        return masked_like(x, probability)

    def quantile(self, probability: ArrayLike) -> Floats:
        """The inverse of `cdf`."""
        p = _numbers(probability, "probability")
        if ((p < 0) | (p > 1)).any():
            raise DetourError("probability: it is out of range. Give 0 to 1.")
        with np.errstate(divide="ignore"):
            y = -np.log(-np.log(p))
        growth: Floats = y if self.shape == 0 else np.expm1(self.shape * y) / self.shape
        return masked_like(probability, self.location + self.scale * growth)

    def expected_max(self, m: float, method: Literal["exact", "emma"] = "exact") -> float:
        """The mean of the largest of `m` values.

        Args:
            method: "exact" is infinite for a shape of 1 or more. "emma" is the approximation of
                Mondragon's dissertation, a quantile that equals the mean only for a shape of 0.
        """
        log_m = math.log(_at_least(m, 1e-300, "m"))
        if method == "emma":
            offset = np.euler_gamma
        elif method != "exact":
            raise DetourError(f'method: there is no {method!r:.60}. Use "exact" or "emma".')
        elif self.shape >= 1:
            return math.inf
        elif abs(self.shape) < 1e-6:
            offset = np.euler_gamma + self.shape * math.pi**2 / 12
        else:
            offset = math.lgamma(1 - self.shape) / self.shape
        return self.location + self.scale * _growth(self.shape, log_m + offset)

    def return_level(self, n: float) -> float:
        """The value that one block's maximum exceeds once in `n` blocks, on average."""
        y = -math.log(-math.log1p(-1 / _at_least(n, 1 + 1e-12, "n")))
        return self.location + self.scale * _growth(self.shape, y)

    def expected_max_interval(
        self, m: float, method: Literal["exact", "emma"] = "exact"
    ) -> tuple[float, float]:
        """A 95% confidence interval of `expected_max`."""
        if method == "exact" and self.shape > 0.99:
            return self.location, math.inf
        return self._interval(lambda law: law.expected_max(m, method))

    def return_level_interval(self, n: float) -> tuple[float, float]:
        """A 95% confidence interval of `return_level`."""
        return self._interval(lambda law: law.return_level(n))

    def _interval(self, figure: Callable[["GEV"], float]) -> tuple[float, float]:
        """By the delta method, on the logarithm of the figure's excess over the location."""
        value = figure(self)
        if self.covariance is None:
            return -math.inf, math.inf
        excess, step = value - self.location, 1e-5
        steeper = figure(dataclasses.replace(self, shape=self.shape + step))
        gradient = np.array([(steeper - value) / step, 1, excess / self.scale])
        error = _Z95 * math.sqrt(gradient @ self.covariance @ gradient)
        if excess <= self.scale:
            return value - error, value + error
        spread = math.exp(min(error / excess, 700))
        return self.location + excess / spread, self.location + excess * spread


def require_fit(fit: object) -> None:
    if not isinstance(fit, GEV):
        raise DetourError(f"fit: {fit!r:.60} is no GEV. Give what fit_gev returns.")


def fit_gev(maxima: ArrayLike) -> GEV:
    """The maximum likelihood fit, in whatever unit the maxima have. Masked ones are left out."""
    values = checked(maxima, "maxima")
    if len(values) < LEAST_MAXIMA:
        raise DetourError(
            f"maxima: {len(values)} are too few for three parameters. Give at least "
            f"{LEAST_MAXIMA}, and for a useful fit 50: smaller blocks give more."
        )
    ordered = np.sort(values)
    if np.count_nonzero(np.diff(ordered)) < 2:
        raise DetourError(
            "maxima: they are constant, or take only two values, so no extreme value law describes "
            "them. Use them as they are, or simulate the larger machine."
        )
    quarter = len(ordered) // 4
    centre = float(ordered[2 * quarter])
    spread = float(ordered[-1 - quarter] - ordered[quarter]) or float(ordered[-1] - ordered[0])
    best = maximise((ordered - centre) / spread)
    shape, location, log_scale = best.parameters.tolist()
    scale = spread * math.exp(log_scale)
    covariance = None
    if best.converged:
        units = np.array([1, spread, scale])
        with np.errstate(over="ignore", under="ignore"):
            covariance = np.linalg.inv(best.hessian) * np.outer(units, units)
    nll = best.nll + len(values) * math.log(spread)
    return GEV(
        shape, centre + spread * location, scale, nll=nll, maxima=values, covariance=covariance
    )
