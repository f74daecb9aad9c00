"""What the shape of an application means for predicting it."""

from collections import Counter

import numpy as np

from detour import _native
from detour._base.errors import argument
from detour._model.apps import App, Motif
from detour._model.distributions import Distribution
from detour._model.experiment import Experiment
from detour._model.machine import Machine
from detour._model.networks import LogGOPS
from detour.analysis._evt.samples import Floats

# Ranks times overheads in a row. So many take about a second to simulate.
_MOST_TIMED = 2**26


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


def _saturation(machine: Machine, memory: float) -> float:
    """How many times as long work takes in the fullest domain, if each thread draws so much."""
    if not (memory and machine.node and machine.node.memory):
        return 1
    threads = Counter(map(machine._layout().domain_of, machine._thread_cores))
    return max(max(threads.values()) * memory / machine.node.memory.domain, 1)


def fixed_compute(study: Experiment) -> float | None:
    """How long an iteration computes on free cores, if that is the same in every iteration."""
    if not (steps := study.app._steps()):
        return None
    machine, total = study.machine, 0.0
    for step in steps:
        if step._communicates:
            continue
        if not isinstance(time := step._computation, float):
            return None
        part = step._part_of_thread(machine.threads_per_rank)
        total += time * part * _saturation(machine, step._memory)
    return total


def _program(study: Experiment, ranks: int) -> _native.Program | None:
    app, machine = study.app._on_ranks(ranks), study.machine
    argument("machine.network", machine.network._require_nodes, -(-ranks // machine.ranks_per_node))
    return app._program(ranks, machine._lowering()) if isinstance(app, Motif) else None


def _counter() -> _native.Network:
    """Each overhead takes 1 on it, and nothing else takes time."""
    counter = _native.Network()
    counter.set_between([(0, 0, 1, 0, 0, 0)])
    return counter


def _outlined(program: _native.Program, machine: Machine) -> float:
    outline = _native.Outline(program, machine.ranks_per_node)
    return float(_native.estimates([outline], machine._native_network())[0])


def overheads_in_a_row(study: Experiment, ranks: int) -> float:
    """How many follow each other in one iteration's messages; 0 if that is not known."""
    program = _program(study, ranks)
    return _native.chained_communication(program, _counter()) if program else 0


def communication(study: Experiment, ranks: int) -> float:
    """The picoseconds that one iteration's messages take without noise; 0 if that is not known."""
    if (program := _program(study, ranks)) is None:
        return 0
    machine = study.machine
    network = machine._native_network()
    if isinstance(machine.network, LogGOPS):
        return _native.chained_communication(program, network)
    # On a fabric the messages of a round differ too much for that, so they are simulated. Where
    # that takes too long, the study's own machine tells by how much their outline misses.
    for count in (ranks, machine.ranks):
        timed = program if count == ranks else _program(study, count)
        assert timed is not None
        if count * _native.chained_communication(timed, _counter()) <= _MOST_TIMED:
            time = _native.quiet_times(timed, network)[1]
            if count == ranks or not time:
                return time or _outlined(program, machine)
            return time * _outlined(program, machine) / _outlined(timed, machine)
    return _outlined(program, machine)


def growth_of_messages(study: Experiment, ranks: int) -> float:
    """How many seconds longer they take on that many ranks than on the study's."""
    if not study.machine.network._is_embedded:
        return 0
    return (communication(study, ranks) - communication(study, study.machine.ranks)) / 1e12


def is_constant(intervals: Floats) -> bool:
    """The first may differ, since the ports start out free."""
    return len(intervals) < 2 or bool(np.ptp(intervals[1:]) <= 1e-9 * intervals.mean())
