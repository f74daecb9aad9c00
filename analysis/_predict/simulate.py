"""Predicts by running the target machine."""

import dataclasses
import math
import statistics
from collections.abc import Sequence

from detour._base.errors import DetourError
from detour._base.progress import progress_bar
from detour._engines.run import run_silently
from detour._model.distributions import Pareto
from detour._model.enclaves import Enclave
from detour._model.experiment import Experiment
from detour._model.loads import MISSABLE, Load, loads_of
from detour._results.result import Result
from detour.analysis._evt.mean import Mean
from detour.analysis._predict.prediction import Prediction
from detour.analysis._predict.rare import RareCost, without, worked_out, worked_out_text
from detour.analysis._predict.shortened import Lengthened
from detour.analysis._predict.structure import is_one_maximum, joins_all, laws_of

# Costs are iterations of one rank. The embedded engine takes about half a minute for the first.
_MOST_COST = 1e9
_QUICK_COST = 2e7
_STEP_COST = 3
_FEWEST_ITERATIONS = 20
_FEWEST_SEEDS, _MOST_SEEDS = 3, 30
PRECISION = 0.02
# A few seeds often agree by chance, so cheap runs get more, and go on to a finer precision.
_LEAST_SEEDS_BY_COST = ((1e6, 10), (_QUICK_COST, 5), (math.inf, _FEWEST_SEEDS))
_MOST_QUICK_SEEDS, _QUICK_PRECISION = 200, 0.005
# A load that one run meets less often than this may be better worked out than simulated.
_SELDOM = 3


def affordable_iterations(study: Experiment, ranks: int) -> float:
    """The share of the study's iterations that can be simulated on so many ranks: 0 to 1."""
    if not study.machine.network._is_embedded:
        return 0
    cost = max(ranks * study._cost_of_rank(), 1)
    share = min(_MOST_COST / cost, 1)
    if not study.app._steps() or study.storage is not None:
        return share if share == 1 else 0
    fewest = min(_FEWEST_ITERATIONS / (study.app._iterations() or 1), 1)
    if is_one_maximum(study.app) and study == study._alone():
        # Its iterations are alike, so more seeds tell as much as longer runs.
        share = min(share, max(_QUICK_COST / cost, fewest))
    return share if share >= fewest else 0


def missable(study: Experiment, loads: Sequence[Load], runtime: float, runs: int) -> float:
    """What the loads, a rare slow node and the far tail of Pareto times can add unseen."""
    total = sum(load.missable(runtime, runs) for load in loads)
    for source in study.noise:
        if (chance := source._chance_on(study.machine.nodes)) < 1:
            total += (
                min(chance, MISSABLE / runs) * runtime * source.cpu_share / (1 - source.cpu_share)
            )
    for law, count in laws_of(study.app):
        if isinstance(law, Pareto) and law.shape > 1:
            draws = max(runs * study.machine.ranks * count / MISSABLE, 1)
            total += MISSABLE / runs * law.scale * draws ** (1 / law.shape) / (law.shape - 1)
    return total


def kept_open(mean: Mean, study: Experiment, runtime: float, runs: int) -> Mean:
    """Seeds agree exactly if each iteration met a detour, but one of another seed may be spared."""
    pieces = [load.piece or load.cost for load in loads_of(study) if load.skew is None]
    if not (pieces and runtime and joins_all(study.app) and math.isclose(mean.low, mean.high)):
        return mean
    share = min(max(pieces) / runtime, 1 / (study.app._iterations() or 1))
    return mean.widened(mean.value * share * min(MISSABLE / runs, 1), 0)


def _cost_of_enclaves(study: Experiment, runtime: float) -> float:
    """Of stepping through their work and their slices on each node, at worst."""
    works = [load.source for load in loads_of(study) if isinstance(load.owner, Enclave)]
    steps = sum(work._pieces_a_period() / work._period for work in works)
    if slices := study.scheduler._slices():
        steps += len(works) / slices[0]
    return _STEP_COST * study.machine.nodes * runtime * steps


class _Seeds:
    """Runs of one study with one seed after another, each lengthened to `whole` iterations."""

    def __init__(self, short: Experiment, whole: int, workers: int | None) -> None:
        self._short, self._workers, self._loads = short, workers, loads_of(short)
        self._runs, self._quiet = Lengthened(short, whole), Lengthened(short, whole)
        self._is_drawn = bool(laws_of(short.app)) or not short.app._steps()
        self.count, self.shortest = 0, math.inf
        self.first = self._run()
        cost = math.inf
        if short.machine.network._is_embedded:
            cost = max(short.machine.ranks * short._cost_of_rank(), 1)
        self._least = next(seeds for most, seeds in _LEAST_SEEDS_BY_COST if cost <= most)
        self._slow = min(_FEWEST_SEEDS * _MOST_COST / cost, _MOST_SEEDS)
        cost += _cost_of_enclaves(short, self.first.runtime)
        self._quick = min(_QUICK_COST / cost, _MOST_QUICK_SEEDS)
        self.most = max(self._least, self._slow, self._quick)

    def _run(self) -> Result:
        study = self._short.replace(seed=(self._short.seed + self.count) % 2**63)
        result = run_silently(study, self._workers, baseline=self._is_drawn or not self.count)
        self._runs.add(result.runtime, result.intervals)
        if result.baseline is not None and result.baseline_intervals is not None:
            self._quiet.add(result.baseline, result.baseline_intervals)
        self.count, self.shortest = self.count + 1, min(self.shortest, result.runtime)
        return result

    def runtime(self) -> Mean:
        unseen = missable(self._short, self._loads, self.shortest, self.count)
        found = self._runs.mean(unseen, self._loads)
        found = kept_open(found, self._short, self.shortest, self.count)
        return found.at_least(self._quiet.mean().low)

    def baseline(self) -> float:
        return self._quiet.mean().value

    def _suffice(self) -> bool:
        if self.count < self._least:
            return False
        found = self.runtime()
        width = (found.high - found.low) / 2
        wanted = ((self._slow, PRECISION), (self._quick, _QUICK_PRECISION))
        return all(self.count >= most or width <= goal * found.value for most, goal in wanted)

    def run_enough(self) -> None:
        with progress_bar("Simulating seeds") as report:
            while not self._suffice():
                report(self.count / self._least if self.count < self._least else None)
                self._run()


def _rare_loads(short: Experiment, seeds: _Seeds) -> list[Load]:
    """The loads whose cost follows more precisely from their lengths than from all the seeds."""
    runtime, intervals = seeds.first.runtime, seeds.first.intervals
    # The median is the same whether or not this run met them.
    iteration = statistics.median(intervals) if len(intervals) else runtime
    seldom = [load for load in loads_of(short) if load.meetings(runtime) < _SELDOM]
    return worked_out(short, seldom, iteration, runtime, seeds.most) if runtime else []


def with_ranks(study: Experiment, ranks: int) -> Experiment:
    machine = study.machine
    nodes, spare = divmod(ranks, machine.ranks_per_node)
    if spare:
        raise DetourError(
            f"ranks: {ranks:,} do not fill nodes of {machine.ranks_per_node}. Give a multiple."
        )
    return study._on_nodes(nodes)


def simulate(
    study: Experiment,
    ranks: int,
    reason: str,
    workers: int | None,
    share: float = 1,
    work_out: bool = True,
) -> Prediction:
    """Takes more seeds until the mean is precise. Runs only that `share` of the iterations.

    Args:
        work_out: Whether the cost of rare loads may be worked out instead of simulated.
    """
    short = with_ranks(study, ranks)
    whole = study.app._iterations() or 1
    if share < 1:
        short = short.replace(app=study.app.replace(iterations=round(share * whole)))
        reason += f"; it ran {round(share * whole):,} of the {whole:,} iterations"
    seeds = _Seeds(short, whole, workers)
    said = seeds.first._lasting_warnings
    if rare := _rare_loads(short, seeds) if work_out else []:
        seeds = _Seeds(without(short, rare), whole, workers)
        reason += f"; {worked_out_text(rare)}"
    seeds.run_enough()
    runtime = seeds.runtime()
    if rare:
        iterations = max(whole, len(seeds.first.intervals))
        cost = RareCost(short, rare, runtime.value / iterations, max(runtime.value, 1e-12))
        runtime = cost.added_to(runtime)
    found = Prediction(
        ranks=ranks,
        runtime=runtime.value,
        low=max(runtime.low, 0),
        high=runtime.high,
        baseline=runtime.value if short == short._alone() else seeds.baseline(),
        method="simulate",
        reason=reason,
        warnings=said,
    )
    if any(isinstance(law, Pareto) and law.shape <= 1 for law, _ in laws_of(study.app)):
        doubt = "the computation's law has no finite mean, so neither has the runtime"
        return dataclasses.replace(found, high=math.inf)._doubting(doubt)
    return found
