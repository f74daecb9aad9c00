"""Laws for computation times, drawn anew for each rank and iteration."""

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainSerializer

from detour._base.description import Description, from_data, to_data
from detour._base.fields import Positive, Time, read_with
from detour._base.units import format_time, in_ps, parse_time


class Distribution(Description, family=True):
    """A law for computation times."""

    def _mean_of(self, draws: int) -> float:
        """The mean that so many draws can be expected to have, in seconds."""
        raise NotImplementedError

    def _arguments(self) -> str:
        values = ((f.name, getattr(self, f.name)) for f in dataclasses.fields(self))
        listed = (f"{name}={repr(v) if name == 'shape' else in_ps(v)}" for name, v in values)
        return f"law={type(self).__name__.lower()} {' '.join(listed)}"


class Exponential(Distribution):
    """Exponential times."""

    mean: Time

    def _mean_of(self, draws: int) -> float:
        return self.mean


class Pareto(Distribution):
    """Times that exceed `x >= scale` with probability `(scale / x) ** shape`."""

    shape: Positive
    scale: Time

    def _mean_of(self, draws: int) -> float:
        if self.shape >= 2:
            return self.scale * self.shape / (self.shape - 1)
        # The law's mean rests on times that never come up, so they end at the likely longest.
        reach, rise = math.log(2 * draws) / self.shape, 1 - self.shape
        return self.scale * (1 + (math.expm1(rise * reach) / rise if rise else reach))


class Normal(Distribution):
    """Normal times. A negative draw counts as 0."""

    mean: Time
    sd: Time

    def _mean_of(self, draws: int) -> float:
        if not self.sd:
            return self.mean
        z = self.mean / self.sd / math.sqrt(2)
        return self.mean * math.erfc(-z) / 2 + self.sd * math.exp(-z * z) / math.sqrt(math.tau)


class Uniform(Distribution):
    """Times spread evenly between `low` and `high`."""

    low: Time
    high: Time

    def _check(self) -> None:
        if self.high < self.low:
            self._fail(("high",), "it is below low. Swap the two.")

    def _mean_of(self, draws: int) -> float:
        return (self.low + self.high) / 2


def time_or(*families: type[Description]) -> Any:
    """The type of a field that holds a time, or one of these."""

    def read(value: object) -> object:
        is_time = not isinstance(value, Description | Mapping)
        return parse_time(value) if is_time else from_data(value, *families)

    return Annotated[
        object, read_with(read), PlainSerializer(lambda value: to_data(value, format_time))
    ]


def compute_arguments(compute: float | Distribution) -> str:
    """A computation's time as the C++ side reads it."""
    return compute._arguments() if isinstance(compute, Distribution) else f"time={in_ps(compute)}"


if TYPE_CHECKING:
    from detour._base.fields import Converts

    ComputeTime = Converts[float | Distribution, float | str | Distribution]
else:
    ComputeTime = time_or(Distribution)
