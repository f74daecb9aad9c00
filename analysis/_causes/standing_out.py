"""Tells the parts of a job that have more work than their peers from those that had bad luck."""

import dataclasses
import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from detour.analysis._evt.samples import Floats

# By Bernstein's inequality, chance seldom moves a sum, even among thousands, by more than so many
# standard errors and so many of its largest terms. So one or two long pauses prove nothing.
_ERRORS, _OUTLIERS = 4, 2.5
_ROUNDING = 1e-6


@dataclasses.dataclass(frozen=True)
class Loads:
    """For each part of a job, in units of the time that its work takes when it is even.

    Attributes:
        total: The time of its own work.
        variance: That of the total, by the scatter of its operations.
        outlier: The most by which one of those exceeds the part's mean for its kind.
    """

    total: Floats
    variance: Floats
    outlier: Floats

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.total[index], self.variance[index], self.outlier[index])


def usual_one(totals: Floats) -> int:
    """The middle one of those that are not above the mean. It is sound even if most are slow."""
    light = max(int(np.count_nonzero(totals <= totals.mean() * (1 + _ROUNDING))), 1)
    return int(np.argsort(totals, kind="stable")[light // 2])


def standing_out(loads: Loads) -> tuple[int, NDArray[np.bool_]]:
    """The usual part, and whether each has more work than that beyond chance.

    The scatter of the lighter, sound parts says what chance can do. A part's own would hide one
    that is slow only now and then.
    """
    usual = usual_one(loads.total)
    excess = loads.total - loads.total[usual]
    is_light, is_sure = excess <= _ROUNDING, np.zeros(len(excess), bool)
    count, variance = int(is_light.sum()), loads.variance[is_light].sum()
    outlier = loads.outlier[is_light].max()
    for part in np.argsort(excess, kind="stable")[count:]:
        largest = max(outlier, loads.outlier[part])
        error = math.sqrt(variance / count + loads.variance[usual])
        is_sure[part] = excess[part] > _ERRORS * error + _OUTLIERS * largest
        if not is_sure[part]:
            count, variance, outlier = count + 1, variance + loads.variance[part], largest
    return usual, is_sure
