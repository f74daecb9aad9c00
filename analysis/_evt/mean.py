"""The mean of runs that differ in their seed alone."""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np

from detour.analysis._evt.samples import Floats


@dataclasses.dataclass(frozen=True)
class Mean:
    """A mean with its 95% confidence interval, which is NaN for a single value."""

    value: float
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def of(cls, values: Iterable[float] | Floats, missable: float = 0) -> "Mean":
        """By Student's t. As in Wilson's interval of a count, it stays open where all values agree.

        Args:
            missable: What rare events can add to the mean without showing in the values.
        """
        from scipy.special import stdtrit

        known = np.array([value for value in values if not math.isnan(value)])
        if len(known) < 2 or not np.isfinite(known).all():
            return cls(float(known.mean()) if len(known) else math.nan)
        mean = float(known.mean())
        error = float(stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / math.sqrt(len(known)))
        error = missable / 2 + math.hypot(error, missable / 2)
        return cls(mean, mean - error, mean + error)

    def widened(self, below: float, above: float) -> "Mean":
        """By an error that is independent of its own."""
        return Mean(
            self.value,
            self.value - math.hypot(self.value - self.low, below),
            self.value + math.hypot(self.high - self.value, above),
        )

    def at_least(self, floor: float) -> "Mean":
        """With an interval that does not reach below `floor`, unless the mean does."""
        return dataclasses.replace(self, low=max(self.low, min(floor, self.value)))
