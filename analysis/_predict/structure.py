"""What the shape of an application means for predicting it."""

from collections import Counter

import numpy as np

from detour import _native
from detour._model.apps import App, Motif
from detour._model.distributions import Distribution
from detour._model.experiment import Experiment
from detour.analysis._evt.samples import Floats


def is_one_maximum(app: App) -> bool:
    """Whether an iteration is a computation and then a wait for all ranks, as far as is known."""
    if not (steps := app._steps()):
        return not app._is_irregular
    return steps[-1]._joins_all and not any(step._communicates for step in steps[:-1])


def joins_all(app: App) -> bool:
    """Whether it is known that each rank waits for all others at least once in an iteration."""
    return any(step._joins_all for step in app._steps())


def communicates(app: App) -> bool:
    return not (steps := app._steps()) or any(step._communicates for step in steps)


def laws_of(app: App) -> list[tuple[Distribution, int]]:
    """The laws of a motif's computations, each with how often a rank draws from it in a run."""
    draws: Counter[Distribution] = Counter()
    for step in app._steps():
        if isinstance(law := step._computation, Distribution):
            draws[law] += (step._blocks or 1) * (app._iterations() or 1)
    return list(draws.items())


def fixed_compute(app: App) -> float | None:
    """The computation of an iteration, if it is the same for every rank and iteration."""
    if not (steps := app._steps()):
        return None
    times = [step._computation for step in steps if not step._communicates]
    fixed = [time for time in times if isinstance(time, float)]
    return sum(fixed) if len(fixed) == len(times) else None


def chained_communication(app: App, ranks: int, network: _native.LogGOPS) -> float:
    """The picoseconds that one iteration's messages take without noise; 0 if that is not known."""
    return app._program(ranks).chained_communication(network) if isinstance(app, Motif) else 0


def growth_of_messages(study: Experiment, ranks: int) -> float:
    """How many seconds longer they take on that many ranks than on the study's."""
    if not (network := study.machine.network)._is_embedded:
        return 0
    large, small = (
        chained_communication(study.app, count, network._native_network())
        for count in (ranks, study.machine.ranks)
    )
    return (large - small) / 1e12


def is_constant(intervals: Floats) -> bool:
    """The first may differ, since the ports start out free."""
    return len(intervals) < 2 or bool(np.ptp(intervals[1:]) <= 1e-9 * intervals.mean())
