"""The mean of the largest of many values, from a sample of them, with an interval.

For a block of j values, the sample gives that mean without bias: it is the mean over all its
subsets of j. The means for blocks of b, 2b and 4b fix an extreme value law, which extends them to
larger blocks. Small blocks are precise, and biased if their maxima are not yet of that law.
docs/models/error-bars.md has the whole method.
"""

import dataclasses
import math

import numpy as np

from detour.analysis._evt.samples import Floats

# The largest block that is tried still fits into the sample so many times.
_FEWEST_BLOCKS = 4
# A block size is biased if a larger one differs from it by so many standard errors.
_MOST_DISAGREEMENT = 1.5
# A bias just under that passes, so the interval also holds that of a block so many doublings up.
_SAFER_BY = 2
# A sample that lacks its tail's rare values looks precise. So the upper end is that of the sample
# with one more value, as large as so many such samples would hold.
_MORE_SAMPLES = 3
# The shape of normal or lognormal maxima still moves by about this beyond the largest block.
_LEAST_DRIFT = 0.02
_BATCHES, _STRETCHES = 30, 10
_DEVIATIONS = 1.96
# How often a steady sample passes for a wandering one. A trace is short, and real noise wanders.
_BY_CHANCE, _TRACE_BY_CHANCE = 0.05, 0.25


@dataclasses.dataclass(frozen=True)
class Largest:
    """The mean of the largest, and its 95% interval.

    Attributes:
        block: How many values make a block whose maximum has an extreme value law.
        shapes: That law's shape for each block size that was tried, from the smallest.
    """

    mean: float
    low: float
    high: float
    block: int = 1
    shapes: tuple[float, ...] = ()


def _chances_below(count: int, block: int) -> Floats:
    """That a subset of so many sorted values lies below each gap between them."""
    places = np.arange(2, count + 1)
    return np.cumprod((np.maximum(places - block, 0) / places)[::-1], dtype=np.float64)[::-1]


def _standard_error(influence: Floats) -> float:
    """From each row's influence. Neighbouring rows may depend on each other."""
    count = len(influence)
    batches = np.add.reduceat(influence, np.arange(0, count, max(count // _BATCHES, 1)))
    variances = (float(part @ part) * len(part) / (len(part) - 1) for part in (influence, batches))
    return math.sqrt(max(variances)) / count


def _wander(influence: Floats, by_chance: float) -> float:
    """The error from a level that wanders, which a longer sample does not average out.

    It shows where stretches of the rows differ by more than chance. The whole sample is then taken
    to lie as far from its machine's usual level as a tenth of it lies from the whole.
    """
    from scipy.special import chdtri

    count, independent, excess = len(influence), float(influence @ influence), 0.0
    for parts in (_STRETCHES, _BATCHES) if count >= 2 * _BATCHES else ():
        sums = np.add.reduceat(influence, np.arange(parts) * count // parts)
        if (squares := float(sums @ sums) * parts) > chdtri(parts - 1, by_chance) * independent:
            excess = max(excess, squares / (parts - 1) - independent)
    return math.sqrt(excess * _STRETCHES) / count


def _rise(shape: float, doublings: float) -> float:
    """Of the mean over so many doublings of the block, in units of its rise over the one before."""
    rate = math.log(2) * (shape or 1e-9)
    return math.expm1(rate * doublings) / -math.expm1(-rate)


class _Sample:
    """Rows of values. Each column has a law of its own, and the columns' means are summed."""

    def __init__(self, rows: Floats) -> None:
        self.rows = rows
        self._order = np.argsort(rows, axis=0)
        ordered = np.take_along_axis(rows, self._order, axis=0)
        self._gaps, self._top = np.diff(ordered, axis=0), float(ordered[-1].sum())
        self._means: dict[int, tuple[float, Floats]] = {}

    def of_block(self, block: int) -> tuple[float, Floats]:
        """The mean of a block's largest, and each row's influence on it."""
        if block not in self._means:
            count = len(self.rows)
            mean = self._top - float((_chances_below(count, block) @ self._gaps).sum())
            others_below = np.append(_chances_below(count - 1, block - 1), 1)
            gains = np.cumsum(others_below[:, None] * self._gaps, axis=0)
            unsorted = np.zeros_like(self.rows)
            np.put_along_axis(unsorted, self._order[1:], gains, axis=0)
            influence = block * unsorted.sum(axis=1)
            self._means[block] = mean, influence - influence.mean()
        return self._means[block]


class _Law:
    """The extreme value law through the means for a block, for twice and for four times that."""

    def __init__(self, sample: _Sample, block: int, tame: bool) -> None:
        self.block, self._count, self._tame = block, len(sample.rows), tame
        (first, of_first), (second, of_second), (self._last, self._of_last) = (
            sample.of_block(block * times) for times in (1, 2, 4)
        )
        self.first, self._step = first, self._last - second
        self.shape, self._of_step = -1.0, self._of_last - of_second
        self.of_shape = np.zeros(self._count)
        # Where the largest values are tied, the means have stopped rising.
        if min(self._step, second - first) > 1e-12 * abs(self._last):
            self.shape = min(math.log2(self._step / (second - first)), 1)
            relative = self._of_step / self._step - (of_second - of_first) / (second - first)
            self.of_shape = relative / math.log(2)

    def _rise(self, size: float, steeper: float = 0) -> float:
        shape, seen = min(self.shape + steeper, 1), min(size, self._count)
        within = math.log2(seen / 4 / self.block)
        beyond = _rise(min(shape, 0.5) if self._tame else shape, math.log2(size / seen))
        return _rise(shape, within) + 2 ** (shape * within) * beyond

    def mean(self, size: float, steeper: float = 0) -> float:
        return self._last + self._step * self._rise(size, steeper)

    def influence(self, size: float) -> Floats:
        by_shape = (self.mean(size) - self.mean(size, -1e-4)) / 1e-4
        return self._of_last + self._of_step * self._rise(size) + by_shape * self.of_shape

    def interval(self, size: float, drift: float) -> tuple[float, float]:
        from scipy.special import stdtrit

        mean = self.mean(size)
        influence = self.influence(size)
        by_chance = _TRACE_BY_CHANCE if self._tame else _BY_CHANCE
        error = math.hypot(_standard_error(influence), _wander(influence, by_chance))
        error *= float(stdtrit(self._count - 1, 0.975))
        if size <= 4 * self.block:
            drift = 0
        error = math.hypot(error, mean - self.mean(size, -drift))
        if (growth := mean - self.first) <= 0 or size < 4:
            return mean - error, mean + error
        # Errors of the shape multiply the growth.
        factor = math.exp(min(error / growth, 5))
        return (
            self.first + growth / factor,
            mean + error if self._tame else self.first + growth * factor,
        )


def _with_one_more(sample: _Sample, law: _Law, columns: float) -> _Sample:
    """The middle value of the column that varies most makes way for a new largest."""
    rows, count = sample.rows.copy(), len(sample.rows)
    widest = rows[:, np.argmax(rows.std(axis=0))]
    steeper = _standard_error(law.of_shape)
    above = law.mean(_MORE_SAMPLES * count * columns, steeper) - law.mean(count, steeper)
    widest[np.argsort(widest)[count // 2]] = widest.max() + above / columns
    return _Sample(rows)


def _least_unbiased(laws: list[_Law], size: float) -> int:
    def agree(small: _Law, large: _Law) -> bool:
        error = _standard_error(small.influence(size) - large.influence(size))
        return abs(small.mean(size) - large.mean(size)) <= _MOST_DISAGREEMENT * error

    return next(i for i, law in enumerate(laws) if all(agree(law, x) for x in laws[i + 1 :]))


def _drift(laws: list[_Law], size: float) -> float:
    """How far the last law's shape may move on the way to `size`, judged by its last step."""
    before, last = laws[max(len(laws) - 2, 0)], laws[-1]
    step = abs(last.shape - before.shape) - _standard_error(last.of_shape - before.of_shape)
    return max(step * math.log2(size / 4 / last.block) / 2, _LEAST_DRIFT)


def mean_of_values(rows: Floats, size: float) -> float:
    """The mean of the largest of `size` draws, if the rows are all the values that there are."""
    ordered = np.sort(rows, axis=0).sum(axis=1)
    return float(ordered[-1] - np.diff(ordered) @ (np.arange(1, len(rows)) / len(rows)) ** size)


def means_of_subsets(rows: Floats, size: int) -> Floats:
    """For each column, the mean of the largest of `size` different values of it."""
    ordered = np.sort(rows, axis=0)
    means: Floats = ordered[-1] - _chances_below(len(rows), size) @ np.diff(ordered, axis=0)
    return means


def _of_less_than_one(sample: _Sample, size: float) -> Largest:
    """The values are maxima themselves, and hide how far below the least of them their parts go."""
    law, count = _Law(sample, 1, False), len(sample.rows)
    ordered = np.sort(sample.rows, axis=0)
    slopes = size * (np.arange(1, count) / count) ** (size - 1)
    influence = np.cumsum(slopes[:, None] * np.diff(ordered, axis=0), axis=0)
    scatter = np.vstack((np.zeros_like(ordered[:1]), influence)).var(axis=0).sum() / count
    error = max(law.interval(1, 0)[1] - law.first, _DEVIATIONS * math.sqrt(scatter))
    at_most = mean_of_values(sample.rows, size)
    at_least = at_most - float(ordered[0].sum()) * (_MORE_SAMPLES / count) ** size
    mean = min(max(law.mean(size), at_least), at_most)
    return Largest(mean, max(at_least - error, 0), at_most + error)


def largest_of(rows: Floats, size: float, tame: bool = False, alike: bool = False) -> Largest:
    """The mean of the largest of `size` values, summed over the columns of at least five rows.

    Args:
        tame: Whether the variance is known to be finite. Then no shape beyond the sample is over a
            half, and errors add to the mean instead of multiplying its growth.
        alike: Whether a row's values move together, so that more columns tell no more than one.
    """
    sample = _Sample(rows)
    if size < 1:
        return _of_less_than_one(sample, size)
    spreads = rows.std(axis=0)
    columns = float(spreads.sum() ** 2 / (spreads @ spreads)) if spreads.any() and not alike else 1
    largest = max(len(rows) * min(columns / _FEWEST_BLOCKS, 0.5) / 4, 1)
    laws = [_Law(sample, 2**power, tame) for power in range(int(math.log2(largest)) + 1)]
    useful = [law for law in laws if law.block == 1 or 2 * law.block < size]
    chosen = _least_unbiased(useful, size)
    # A single long value is too little to reject a small block, but may be the start of a tail.
    ends = [useful[-1].mean(size)]
    for index in {chosen, min(chosen + _SAFER_BY, len(useful) - 1)}:
        law, drift = useful[index], _drift(useful[: index + 1], size)
        ends += law.interval(size, drift)
        fuller = _Law(_with_one_more(sample, law, columns), law.block, tame)
        ends.append(fuller.interval(size, drift)[1])
    best = useful[chosen]
    shapes = tuple(law.shape for law in laws)
    return Largest(best.mean(size), max(min(ends), 0), max(ends), best.block, shapes)
