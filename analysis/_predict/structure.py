"""What the shape of an application means for predicting it."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from detour import _native
from detour._model.apps import BSP, App, Loop, Motif
from detour._model.collectives import Allgather, Allreduce, Alltoall, Barrier, Phase
from detour._model.distributions import Distribution
from detour._model.experiment import Experiment
from detour._model.networks import LogGOPS
from detour._model.phases import Compute, Repeat, Wavefront
from detour._model.recorded import MPITrace
from detour._model.tasks.app import Tasks
from detour.analysis._evt.samples import Floats

# The engine that goes rank by rank takes about so many times as long for a phase.
_SCRIPT_COST = 10


def _unrolled(phases: Sequence[Phase]) -> Iterator[Phase]:
    for phase in phases:
        if isinstance(phase, Repeat):
            yield from list(_unrolled(phase.phases)) * phase.times
        else:
            yield phase


def _phases(app: BSP | Loop) -> list[Phase]:
    if isinstance(app, Loop):
        return list(_unrolled(app.phases))
    return [Compute(app.compute), app.sync, *([app.output] if app.output else [])]


def _joins_all(phase: Phase) -> bool:
    return isinstance(phase, Barrier | Allreduce | Allgather | Alltoall) and phase.groups is None


def is_one_maximum(app: App) -> bool:
    """Whether an iteration is a computation and then a wait for all ranks, as far as is known."""
    if not isinstance(app, BSP | Loop):
        return not isinstance(app, MPITrace | Tasks)
    *before, last = _phases(app)
    return _joins_all(last) and all(isinstance(phase, Compute) for phase in before)


def joins_all(app: App) -> bool:
    """Whether it is known that each rank waits for all others at least once in an iteration."""
    return isinstance(app, BSP | Loop) and any(map(_joins_all, _phases(app)))


def communicates(app: App) -> bool:
    return not (isinstance(app, Loop) and all(isinstance(p, Compute) for p in _phases(app)))


def laws_of(app: App) -> list[tuple[Distribution, int]]:
    """The laws of a motif's computations, each with how often a rank draws from it in a run."""
    if not isinstance(app, BSP | Loop):
        return []
    draws: Counter[Distribution] = Counter()
    for phase in _phases(app):
        if isinstance(law := getattr(phase, "time", getattr(phase, "compute", 0)), Distribution):
            draws[law] += phase.blocks * phase.octants if isinstance(phase, Wavefront) else 1
    return [(law, count * app.iterations) for law, count in draws.items()]


def cost_of_rank(app: App) -> float:
    """The time to simulate one rank, counted in iterations of a plain BSP."""
    if isinstance(app, MPITrace):
        return 2 * len(app._calls.rows) / app.ranks
    if isinstance(app, Tasks):
        return _SCRIPT_COST * app.iterations * len(app.graph._expand(1).units)
    if not isinstance(app, BSP | Loop):
        return float("inf")
    steps = (
        _SCRIPT_COST * phase.blocks * phase.octants if isinstance(phase, Wavefront) else 0.5
        for phase in _phases(app)
    )
    return app.iterations * sum(steps)


def fixed_compute(app: App) -> float | None:
    """The computation of an iteration, if it is the same for every rank and iteration."""
    if not isinstance(app, BSP | Loop):
        return None
    times = [phase.time for phase in _phases(app) if isinstance(phase, Compute)]
    fixed = [time for time in times if isinstance(time, float)]
    return sum(fixed) if len(fixed) == len(times) else None


def chained_communication(app: App, ranks: int, network: _native.LogGOPS) -> float:
    """The picoseconds that one iteration's messages take without noise; 0 if that is not known."""
    return app._program(ranks).chained_communication(network) if isinstance(app, Motif) else 0


def growth_of_messages(study: Experiment, ranks: int) -> float:
    """How many seconds longer they take on that many ranks than on the study's."""
    if not isinstance(network := study.machine.network, LogGOPS):
        return 0
    large, small = (
        chained_communication(study.app, count, network._native_network())
        for count in (ranks, study.machine.ranks)
    )
    return (large - small) / 1e12


def is_constant(intervals: Floats) -> bool:
    """The first may differ, since the ports start out free."""
    return len(intervals) < 2 or bool(np.ptp(intervals[1:]) <= 1e-9 * intervals.mean())
