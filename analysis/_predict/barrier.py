"""The mean wait at an instant barrier, from the law of one core's detours. docs/models/analysis.md
derives the three figures. Times are picoseconds, and count from the end of the undisturbed
computation.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from detour.analysis._evt.samples import Floats
from detour.analysis._predict.stretch import Stretch

_GRID = 1500
_STATES = 120


@dataclasses.dataclass(frozen=True)
class Wait:
    harmonic: float
    chained: float
    independent: float


def _grid(laws: Sequence[Stretch]) -> Floats:
    """Fine near 0 and near the top, with a point at each of the largest atoms."""
    atoms = np.unique(np.concatenate([law.atoms for law in laws]))[-_GRID:]
    top = max(atoms[-1], *(law.tops.max(initial=0) for law in laws), 1)
    spaced = (np.linspace(0, top, _GRID), np.geomspace(top * 1e-7, top, _GRID))
    return np.unique(np.concatenate((atoms, *spaced)))


def _mean_of_steps(transitions: Floats, means: Floats, first: Floats, steps: int) -> float:
    """The mean over a Markov chain's steps from the law `first`, by doubling."""
    total, law = 0.0, first
    left = steps
    while left:
        if left & 1:
            total, law = total + float(law @ means), law @ transitions
        means, transitions = means + transitions @ means, transitions @ transitions
        transitions /= transitions.sum(axis=1, keepdims=True)
        left >>= 1
    return total / steps


def mean_wait(draws: Sequence[tuple[Stretch, float]], work: int, iterations: int) -> Wait:
    """For so many independent cores of each law."""
    values = _grid([law for law, _ in draws])
    ages = np.concatenate(([0], np.geomspace(values[-1] * 1e-6, values[-1], _STATES)))
    # Between two grid points, the law of the maximum is taken at their middle.
    middles = np.append((values[:-1] + values[1:]) / 2, values[-1])
    with np.errstate(divide="ignore"):
        logs = sum(count * np.log1p(-law.tails(middles, ages)) for law, count in draws)
    masses = np.diff(np.exp(logs), axis=1, prepend=0)
    means = masses @ values
    # A wait between two states is shared between them, which keeps its mean.
    shares = np.array([np.interp(values, ages, row) for row in np.eye(len(ages))])
    at_random = np.eye(len(ages))[-1]
    return Wait(
        harmonic=1 / float(masses[-1] @ (1 / (max(work, 1) + values))) - max(work, 1),
        chained=_mean_of_steps(masses @ shares.T, means, at_random, iterations),
        independent=float(means[-1]),
    )
