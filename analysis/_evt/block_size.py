"""The dissertation's test for whether blocks are large enough to extrapolate from."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from detour._base.errors import DetourError
from detour._engines.run import run_silently
from detour._model.experiment import Experiment
from detour._results.result import Result
from detour.analysis._evt.checks import LEAST_BLOCKS
from detour.analysis._evt.gev import fit_gev
from detour.analysis._evt.measured import Intervals
from detour.analysis._evt.samples import Floats, block_maxima, checked, counted

_LEVEL = 0.05
_LARGEST_SIMULATED = 4096


@dataclasses.dataclass(frozen=True)
class BlockSizeTest:
    """Whether predictions from resampled maxima are normal, as they are from an unbiased fit.

    Attributes:
        size: The smallest block size that passes at 5%. None if none does: then smooth the maxima,
            or use a method that needs no fit.
        p_values: Of Shapiro and Wilk's test, for each size tried; 0 where nothing could be fitted.
    """

    size: int | None
    p_values: Mapping[int, float]


def _p_value(maxima: Floats, factor: float, resamples: int, random: np.random.Generator) -> float:
    from scipy.stats import shapiro

    predictions = []
    for sample in (maxima, *(random.choice(maxima, len(maxima)) for _ in range(resamples - 1))):
        try:
            fit = fit_gev(sample)
        except DetourError:
            return 0
        if sample is maxima and fit.covariance is None:
            return 0
        predictions.append(fit.expected_max(factor, "emma"))
    values = np.array(predictions)
    if not 0 < values.std() < np.inf:
        return 0
    return float(shapiro((values - values.mean()) / values.std()).pvalue)


def _simulated(study: Experiment, size: int) -> Floats:
    nodes = size // study.machine.ranks_per_node
    return run_silently(study._on_nodes(nodes), None, baseline=False).intervals


def _blocks(samples: object) -> tuple[Callable[[int], Floats], int, int]:
    """The maxima for each size, the unit of sizes, and the largest size to try unasked."""
    if isinstance(samples, Experiment):
        return partial(_simulated, samples), samples.machine.ranks_per_node, _LARGEST_SIMULATED
    unit = 1
    if isinstance(samples, Result):
        unit, samples = len(samples.finish_times), samples.intervals
    elif isinstance(samples, Intervals) and samples.per_rank is not None:
        samples = samples.per_rank.ravel()
    elif isinstance(samples, Intervals):
        unit, samples = samples.ranks, samples.times.ravel()
    values = checked(samples, "samples")  # type: ignore[arg-type]
    if len(values) < LEAST_BLOCKS:
        raise DetourError(f"samples: {len(values)} are too few. Give {LEAST_BLOCKS} or more.")
    return lambda size: block_maxima(values, size // unit), unit, len(values) // LEAST_BLOCKS * unit


def choose_block_size(
    samples: ArrayLike | Result | Intervals | Experiment,
    ranks: int,
    *,
    sizes: Sequence[int] | None = None,
    resamples: int = 100,
    seed: int = 0,
) -> BlockSizeTest:
    """Tries ever larger blocks, until bootstrapped predictions for `ranks` ranks are normal.

    Args:
        samples: Single ranks' times; a run or measured intervals, whose blocks are joined into
            larger ones; or an experiment, which is run on each size.
        sizes: In ranks. Left out, they double from 16 or the run's ranks.
    """
    ranks, resamples = counted(ranks, "ranks"), counted(resamples, "resamples", 10)
    maxima_of, unit, largest = _blocks(samples)
    if sizes is None:
        fitting = [unit << power for power in range(40) if unit << power <= min(largest, ranks)]
        sizes = [size for size in fitting if size >= 16] or fitting[-1:] or [unit]
    random = np.random.default_rng(counted(seed, "seed", 0))
    p_values = {}
    for size in sorted(counted(size, "sizes") for size in np.ma.compressed(sizes).tolist()):
        if size % unit:
            raise DetourError(f"sizes: {size:,} is no multiple of {unit:,} ranks. Give multiples.")
        p_values[size] = _p_value(maxima_of(size), ranks / size, resamples, random)
        if p_values[size] >= _LEVEL:
            return BlockSizeTest(size, p_values)
    return BlockSizeTest(None, p_values)
