"""Measures one scheduler's slowdown: roughly for a search, or with seeds at the target scale."""

import dataclasses
import math
import statistics

from detour._base.errors import DetourError
from detour._base.progress import progress_bar
from detour._base.units import readable_time
from detour._engines import embedded
from detour._engines.run import run_silently
from detour._model.experiment import Experiment
from detour._model.loads import Load, loads_of
from detour._model.sources import Periodic
from detour.analysis._advice.crew import Crew
from detour.analysis._advice.pace import LONG, Pace, pace_of, too_rare, works_of
from detour.analysis._evt.mean import Mean
from detour.analysis._predict.choice import choose
from detour.analysis._predict.observed import observed
from detour.analysis._predict.rare import RareCost, without, worked_out_text
from detour.analysis._predict.simulate import kept_open, missable
from detour.analysis._predict.structure import joins_all
from detour.analysis._predict.trace_sample import TraceSample, trace_samples, widened_by

# Budgets for one run, in iterations of one rank of a plain BSP. The engine does 20 to 50 million a
# second. They count work and not time, so that the advice is the same on every computer.
_SEARCH = 1e6
_CONFIRM = 5e6
_CONDENSE = 1e8
_MOST = 1e9
_MOST_RANKS = 2**23
_FEWEST_NODES, _MANY_NODES = 64, 1024


@dataclasses.dataclass(frozen=True)
class Estimate:
    slowdown: float
    low: float
    high: float
    method: str
    evidence: str
    doubts: tuple[str, ...] = ()
    traces: tuple[TraceSample, ...] = ()


def spread_of(nodes: int) -> float:
    """The expected range of so many clock errors, in deviations, by Blom's formula."""
    return 2 * statistics.NormalDist().inv_cdf((nodes - 0.375) / (nodes + 0.25))


def _require_affordable(study: Experiment) -> None:
    if study.machine.ranks * study._cost_of_rank() > _CONDENSE:
        raise DetourError(
            "app: tasks, and an application that writes, are run whole for each of some hundred "
            "trials, and this one is too large for that. Give fewer iterations or ranks."
        )


class Trials:
    """Runs variations of one study, whose machine has the target's size."""

    def __init__(self, study: Experiment, limit: float, crew: Crew) -> None:
        self._limit = limit
        self._crew = crew
        self._runtimes: dict[tuple[object, ...], float] = {}
        # These have a size and a length of their own, and run as they are: a schedule, a trace,
        # tasks, and an application whose output meets other jobs at set times.
        self.fixed = not study.app._steps() or study.storage is not None
        self._repeats = study.app._is_scalable
        self._steady: dict[int, tuple[float, float] | None] = {}
        if self.fixed:
            count = 1
            if self._repeats:
                _require_affordable(study)
                count = study.app._iterations() or 1
            self.iteration = self._runtime(study._alone()) / count
        else:
            nodes = min(study.machine.nodes, max(2**16 // len(study.machine._thread_cores), 1))
            self.iteration = self._runtime(self.resized(study._alone(), nodes, 8)) / 8
        if self.iteration == 0:
            raise DetourError("app: it takes no time, so it has no slowdown. Give it some work.")

    def resized(self, study: Experiment, nodes: int, iterations: int, seed: int = 0) -> Experiment:
        study = study.replace(seed=(study.seed + seed) % 2**63)
        if self.fixed:
            return study
        return study._on_nodes(nodes, stands_in=True, app=study.app.replace(iterations=iterations))

    def _runtime(self, study: Experiment) -> float:
        size = (study.machine.nodes, study.app._iterations(), study.seed)
        parts = (study.scheduler, study.enclaves, study.noise, study.machine.network, study.storage)
        key = (*size, repr(parts))
        if key not in self._runtimes:
            # `run` would also replay the enclaves, which takes longer than most of these runs.
            model = study._node_model()
            setting, _ = embedded._setting(study, model, ())
            with progress_bar("A trial", wanted=False) as report:
                finish, *_ = embedded._run(study, setting, model, self._crew.threads, report)
            self._runtimes[key] = int(finish.max()) / 1e12
        return self._runtimes[key]

    def _baseline(self, study: Experiment) -> float:
        quiet, nodes, count = study._alone(), study.machine.nodes, study.app._iterations()
        if self.fixed or count is None:
            # Times that are drawn must be the same draws as the run's.
            return self._runtime(quiet if self._repeats else quiet.replace(seed=0))
        if nodes not in self._steady:
            first, *rest = run_silently(self.resized(quiet, nodes, 4), self._crew.threads).intervals
            self._steady[nodes] = (first, rest[0]) if min(rest) == max(rest) else None
        if (steady := self._steady[nodes]) is None:
            return self._runtime(quiet)
        return float(steady[0] + (count - 1) * steady[1])

    def _slowdown(self, study: Experiment) -> float:
        if study == study._alone():
            return 1.0
        return self._runtime(study) / self._baseline(study)

    def _with_rare(self, study: Experiment, rare: list[Load], rest: Mean) -> Mean:
        iteration = self.iteration * rest.value
        runtime = iteration * (study.app._iterations() or 1) if self.fixed else math.inf
        return RareCost(study, rare, iteration, runtime).added_to(rest)

    def rough(self, study: Experiment, expected: float) -> float:
        """From one short run, on a smaller machine if need be. It is best near `expected`."""
        if rare := too_rare(study, self.iteration, self.fixed):
            rest = self.rough(without(study, rare), expected)
            return self._with_rare(study, rare, Mean(rest)).value
        pace, target = pace_of(study, self.iteration * expected, self._limit), study.machine.nodes
        if self.fixed:
            return statistics.fmean(self._slowdown(self.resized(study, 0, 0, i)) for i in range(3))
        # One burst costs more than another, so shared periods are worth more than nodes.
        affordable = int(4 * _SEARCH / max(pace.together * _FEWEST_NODES * pace.cost, 1))
        periods = min(max(affordable, 1), 200 if pace.random else 20) if pace.together else 1
        count = pace.length(target, _SEARCH, periods, 16)
        nodes = min(target, max(int(_SEARCH / (count * pace.cost)), _FEWEST_NODES))
        scheduler = study.scheduler
        if nodes < target and scheduler._skew:
            # What counts is the time from the first node's burst to the last one's.
            wider = min(scheduler._skew * spread_of(target) / spread_of(nodes), 3600)
            study = study.replace(scheduler=scheduler.replace(skew=wider))
        return self._slowdown(self.resized(study, nodes, count))

    def confirmed(self, study: Experiment, expected: float) -> Estimate:
        """With seeds that the search has not seen, and all that is known of its error."""
        rare = too_rare(study, self.iteration, self.fixed)
        found = self._measured(without(study, rare), expected)
        mean, evidence = Mean(found.slowdown, found.low, found.high), found.evidence
        if rare:
            mean = self._with_rare(study, rare, mean)
            evidence += f"; {worked_out_text(rare)}"
        traces = trace_samples(study, study.machine.nodes, self.iteration * mean.value, mean.value)
        if traces:
            mean = widened_by(traces, mean).at_least(1)
        figures = (mean.value, mean.low, mean.high)
        return Estimate(*figures, found.method, evidence, found.doubts, traces)

    def _measured(self, study: Experiment, expected: float) -> Estimate:
        pace, nodes = pace_of(study, self.iteration * expected, self._limit), study.machine.nodes
        budget = LONG if pace.random else _CONFIRM
        count = pace.length(nodes, budget, 3, 30)
        if expected > 2 * self._limit - 0.9 and not pace.together:
            # Far past the limit, a shorter run says the same.
            count = pace.length(nodes, budget / 4, 3, 30)
        work = 0 if self.fixed else nodes * count * pace.cost
        if work > _CONDENSE and (condensed := self._condensed(study, expected)):
            return condensed
        if work > _MOST or study.machine.ranks > _MOST_RANKS:
            estimate = self._predicted(study, count, pace)
        else:
            estimate = self._simulated(study, count, pace, work)
        if count < pace.together and not self.fixed:
            doubt = f"{count:,} iterations do not span one period of the load"
            return dataclasses.replace(estimate, low=1, high=math.inf, doubts=(doubt,))
        return estimate

    def _condensed(self, study: Experiment, expected: float) -> Estimate | None:
        """Runs the target scale under aligned, periodic work with a shorter period."""
        scheduler, loads = study.scheduler, works_of(study)
        if len(loads) != 1 or (skew := scheduler._skew) is None:
            return None
        if not (load := loads[0])._is_regular or load._pieces_a_period() > 1:
            return None
        if reserved := scheduler._reserved():
            # The same share of the scheduler's periods holds a slice.
            period = 50 * reserved[0] + round(load._period % reserved[0], 12)
            duration = load.cpu_share * period
        else:
            # A burst costs the same wherever the next one is, as long as the two do not meet.
            duration = load._lengths()[1]
            period = 2 * duration + 12 * skew + 20 * self.iteration
        if 2 * period > load._period:
            return None
        kept = 1 if reserved else period / load._period
        noise = self.rough(study._without_enclaves(), 1)

        def stretched(slowdown: float, factor: float) -> float:
            """If the share of time that the load costs is so many times as large."""
            return noise / max(1 - factor * (1 - noise / slowdown), 0.1)

        enclave = study.enclaves[0].replace(work=Periodic(period, duration))
        other = Trials(study, stretched(self._limit, 1 / kept), self._crew)
        found = other._measured(study.replace(enclaves=[enclave]), stretched(expected, 1 / kept))
        mean, low, high = (stretched(x, kept) for x in (found.slowdown, found.low, found.high))
        evidence = f"{found.evidence}, with the load's period cut to {readable_time(period, 2)}"
        high = high if found.high < math.inf else math.inf
        return Estimate(mean, low, high, found.method, evidence, found.doubts)

    def _simulated(self, study: Experiment, count: int, pace: Pace, work: float) -> Estimate:
        """Adds seeds, as far as they are affordable, while the interval straddles the limit."""
        # On few nodes the phases that a seed draws decide much, and a few seeds agree by chance.
        cheap = 2 * _SEARCH if study.machine.nodes <= _MANY_NODES else _SEARCH / 4
        least = 10 if work <= cheap else 5 if work <= (LONG if pace.together else 4 * cheap) else 3
        most = max(least, min(int(10 * _CONFIRM / max(work, 1)), 20))
        # A run of whole periods meets aligned work as often as it should.
        loads = [load for load in loads_of(study) if self.fixed or load.skew is None]
        slowdowns: list[float] = []
        for seeds in range(1, most + 1):
            each = self.resized(study, study.machine.nodes, count, 100 + seeds)
            slowdowns.append(self._slowdown(each))
            if seeds >= least:
                quiet = self.iteration * (each.app._iterations() or 1)
                unseen = missable(each, loads, quiet * min(slowdowns), seeds) if loads else 0
                mean = Mean.of(slowdowns, unseen / quiet)
                nearest = mean.value + (mean.high - mean.value) * math.sqrt(seeds / most) / 2
                if nearest > self._limit or mean.high <= self._limit:
                    break
        mean = kept_open(mean, each, quiet * mean.value, seeds)
        if not self.fixed and not joins_all(study.app):
            # The slowest rank's lead is paid once, and so fades in a longer run.
            mean = mean.widened(sum(load.cost for load in loads) / quiet, 0)
        evidence = f"{seeds} runs" + ("" if self.fixed else f" of {count:,} iterations")
        return Estimate(mean.value, max(mean.low, 1), mean.high, "simulate", evidence)

    def _predicted(self, study: Experiment, count: int, pace: Pace) -> Estimate:
        if study == study._alone():
            return Estimate(1, 1, 1, "simulate", "nothing slows it")
        nodes = min(max(int(LONG / (count * pace.cost)), _FEWEST_NODES), study.machine.nodes)
        small = run_silently(self.resized(study, nodes, count, 100), self._crew.threads)
        evidence = f"predicted from {small.experiment.machine.ranks:,} ranks"
        try:
            ahead = choose(observed(small), study.machine.ranks, self._crew.threads)
        except DetourError as error:
            seen = f"run on {small.experiment.machine.ranks:,} ranks only"
            return Estimate(small.slowdown or 1, 1, math.inf, "none", seen, (str(error),))
        baseline = ahead.baseline or count * self.iteration
        mean, low, high = (max(x / baseline, 1) for x in (ahead.runtime, ahead.low, ahead.high))
        doubts = tuple(doubt.removeprefix("predict: ") for doubt in ahead.warnings)
        return Estimate(mean, low, high, ahead.method, f"{evidence} ({ahead.method})", doubts)
