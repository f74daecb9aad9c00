"""Weighs the schedulers that follow the application.

Each of their cores has to be stepped through, for whole periods of the load. So they run on as many
nodes as that allows, and what they add there multiplies the noise's own slowdown at the target
scale. Neither costs more on a larger machine, once some node has work at every start.
"""

import dataclasses
import math

from detour._engines.run import run_silently
from detour._model.experiment import Experiment
from detour._model.schedulers import AfterCollective, Scheduler, WhileWaiting
from detour._model.sources import Busy
from detour._results.result import Result
from detour.analysis._advice.answer import Option
from detour.analysis._advice.options import Adviser, Searches
from detour.analysis._evt.mean import Mean

# For one run, in iterations of one rank.
_BUDGET, _MOST = 3e5, 3e6
_FEWEST_NODES, _PERIODS, _SEEDS = 16, 10, 3
# Of a period. A start that comes late finds two pieces on some node, and all others wait for that.
_EARLY = 0.9
_HEADROOM = 1.2


def _run(adviser: Adviser, study: Experiment, nodes: int, iterations: int, seed: int = 0) -> Result:
    resized = adviser.trials.resized(study, nodes, iterations, seed)
    return run_silently(resized, adviser.crew.threads, progress=False)


def _cost_of_node(study: Experiment) -> float:
    """In one iteration."""
    return study.machine.ranks_per_node * max(
        study._cost_of_rank() / (study.app._iterations() or 1), 1
    )


def _option(
    adviser: Adviser, scheduler: Scheduler, period: float, name: str, *, quiet: bool
) -> Option | str:
    """`period` is in iterations. A `quiet` run leaves the noise out."""
    study, alone = adviser.study.replace(scheduler=scheduler), adviser.alone
    each, least = _cost_of_node(study), min(_FEWEST_NODES, study.machine.nodes)
    periods = min(
        max(int(_BUDGET / (least * each * period)), 3), max(_PERIODS, math.ceil(200 / period))
    )
    count = math.ceil(periods * period)
    if not adviser.trials.fixed and least * each * count > _MOST:
        return f"{name} is left out, since runs of whole periods of the load would take too long."
    nodes = min(max(int(_BUDGET / (each * count)), least), study.machine.nodes)
    study = study.replace(noise=()) if quiet else study
    runs = [_run(adviser, study, nodes, count, 100 + seed) for seed in range(_SEEDS)]
    if any("ran for" in warning for run in runs for warning in run.warnings):
        return f"{name} cannot keep up with this load."
    without = study._without_enclaves()
    ratios = [
        run.runtime / _run(adviser, without, nodes, count, 100 + seed).runtime
        for seed, run in enumerate(runs)
    ]
    # The run begins with empty queues, so it lacks the work of about one period.
    seen = Mean.of(ratios)
    lacking = max(seen.value - 1, 0) / (periods - 1)
    own = Mean(seen.value + lacking, seen.low, seen.high + 2 * lacking).at_least(1)
    high = own.high * alone.high
    ranks = runs[0].experiment.machine.ranks
    return Option(
        scheduler=scheduler,
        slowdown=own.value * alone.slowdown,
        low=own.low * alone.low,
        high=high,
        suffices=high <= adviser.limit * (1 + 1e-12),
        enclaves=runs[0].enclaves,
        method="scaled",
        evidence=f"{_SEEDS} runs on {ranks:,} ranks, times the noise alone",
    )


def after_collective(adviser: Adviser) -> Option | str:
    name, steps = "A start after collectives", adviser.study.app._steps()
    collectives = sum(step._is_collective for step in steps)
    if adviser.is_hungry or not collectives:
        cause = (
            "the analytics draw on memory" if collectives else "no iteration is known to have one"
        )
        return f"{name} is left out, since {cause}."
    shortest = min(load._period for load in adviser.loads)
    free = shortest * (1 - adviser.load) / adviser.trials.iteration
    every = max(int(_EARLY * free / adviser.noise * collectives), 1)
    # Iterations without the noise are shorter, so it takes more of them to fill the same time.
    same = max(round(every * adviser.noise), 1) if every > 1 else 1
    period = math.ceil(adviser.period / shortest) * max(same / collectives, 1)
    found = _option(adviser, AfterCollective(same), period, name, quiet=every > 1)
    return (
        found
        if isinstance(found, str)
        else dataclasses.replace(found, scheduler=AfterCollective(every))
    )


def while_waiting(adviser: Adviser) -> Option | str:
    name, study = "Running only while the application waits", adviser.study
    if adviser.is_hungry:
        return f"{name} is left out, since the analytics draw on memory."
    # The rank that waits least decides, and a mean over all would hide it.
    nodes = min(max(int(_BUDGET / (30 * _cost_of_node(study))), _FEWEST_NODES), study.machine.nodes)
    filler = adviser.beside[0].replace(work=Busy(), cores=None, memory=None)
    filled = _run(adviser, study.replace(enclaves=[filler], scheduler=WhileWaiting()), nodes, 30)
    plain = _run(adviser, study._without_enclaves(), nodes, 30)
    waits = max(float((filled.stolen_time - plain.stolen_time).min()) / filled.runtime, 0)
    if waits < _HEADROOM * adviser.load:
        return (
            f"{name} cannot keep up with this load: some rank waits for only {waits:.2%} of the "
            "time."
        )
    period = max(adviser.period / (adviser.trials.iteration * adviser.noise), 1)
    return _option(adviser, WhileWaiting(), period, name, quiet=False)


def searches(adviser: Adviser) -> Searches:
    return {
        "after_collective": lambda: after_collective(adviser),
        "while_waiting": lambda: while_waiting(adviser),
    }
