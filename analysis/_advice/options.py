"""Finds each scheduler's loosest setting that suffices, and where space sharing wins."""

import functools
import math
from collections.abc import Callable, Sequence

from detour._base.errors import DetourError, argument
from detour._base.fields import whole_number
from detour._base.progress import progress_bar
from detour._base.units import parse_share, parse_time, picoseconds
from detour._engines.run import checked_workers, require_experiment, warn
from detour._model.enclaves import Enclave
from detour._model.experiment import Experiment
from detour._model.schedulers import EDF, BestEffort, Gang, Reservation, Scheduler, SpaceShared
from detour._model.sources import Busy
from detour._results.inputs import holding_inputs, with_same_inputs
from detour._results.replay import replay_enclaves
from detour._results.result import Result
from detour.analysis._advice.answer import Advice, Option
from detour.analysis._advice.pace import works_of
from detour.analysis._advice.search import ladder, last_within, rounded_up
from detour.analysis._advice.trials import Trials, spread_of
from detour.analysis._predict.simulate import with_ranks
from detour.analysis._predict.trace_sample import left_open

# The dissertation reserves 3% for a load of 2.44%, in periods of 10 ms, on nodes of 32 cores.
_HEADROOM = 1.2
_USUAL_PERIOD = 0.01
_USUAL_CORES = 32
_ATTEMPTS = 5

Family = Callable[[float], Scheduler]


class _Adviser:
    def __init__(self, study: Experiment, tolerance: float, workers: int) -> None:
        self.study = study
        self.limit = 1 + tolerance
        self.trials = Trials(study, self.limit, workers)
        self.doubts: dict[Scheduler, tuple[str, ...]] = {}
        self.loads = works_of(study)
        self.load = self._busiest([load.cpu_share for load in self.loads])
        self.period = max(load._period for load in self.loads)
        quiet = study.replace(enclaves=())
        noise = self.trials.confirmed(quiet, 1)
        self.noise, self.noise_doubts = noise.slowdown, noise.doubts
        self.traces = {trace.name: trace for trace in noise.traces}
        # A setting must leave room for what the noise's traces leave open.
        self.goal = self.limit / (1 + left_open(noise.traces)[1])

    def _busiest(self, shares: Sequence[float]) -> float:
        pairs = list(zip(self.study.enclaves, shares, strict=True))
        cores = {0} | {core for e, _ in pairs for core in self.study._named_cores(e)}
        return max(sum(s for e, s in pairs if core in self.study._cores_of(e)) for core in cores)

    def _rough(self, scheduler: Scheduler, expected: float) -> float:
        return self.trials.rough(self.study.replace(scheduler=scheduler), expected)

    def _keeps_up(self, scheduler: Scheduler) -> bool:
        model = self.study.replace(scheduler=scheduler)._node_model(precompute=False)
        return not any(map(model.overloaded, range(len(self.loads))))

    def option(self, scheduler: Scheduler, expected: float | None = None) -> Option:
        study = self.study.replace(scheduler=scheduler)
        found = self.trials.confirmed(study, self._rough(scheduler, expected or self.limit))
        self.doubts[scheduler] = found.doubts
        self.traces = {t.name: t for t in found.traces if t._matters} | self.traces
        # The enclaves' figures do not depend on the application, and need many whole pieces.
        few = study.replace(machine=study.machine.replace(nodes=min(study.machine.nodes, 16)))
        end = picoseconds(min(1000 * self.period, 90 * 86_400))
        return Option(
            scheduler=scheduler,
            slowdown=found.slowdown,
            low=found.low,
            high=found.high,
            suffices=found.high <= self.limit * (1 + 1e-12),
            enclaves=replay_enclaves(few, few._node_model(), end),
            method=found.method,
            evidence=found.evidence,
        )

    def loosest(self, family: Family, settings: Sequence[float], guess: float) -> Option:
        """The last setting that suffices, or else the first."""
        goal = self.goal

        def holds(setting: float) -> bool:
            return self._rough(family(setting), self.limit) <= goal

        for attempt in range(_ATTEMPTS if self.noise <= self.goal else 0):
            if (index := last_within(settings, guess, holds)) <= 0:
                break
            scheduler = family(settings[index])
            option = self.option(scheduler)
            if option.suffices or option.high == math.inf:
                return option
            # The search was too hopeful by this much.
            goal = self.goal - max(option.low - self._rough(scheduler, self.limit), 0)
            # Each miss doubles the step back, so that a few attempts reach safe ground.
            settings = settings[: max(index + 1 - 2**attempt, 1)]
            guess = settings[-1]
        return self.option(family(settings[0]))

    def _skews(self, most: float) -> list[float]:
        return [0, *ladder(1e-6, min(most, 3600))]

    def _skew_for(self, slowdown: float) -> float:
        """If ranks wait from the first node's burst to the last one's end, in every period."""
        spare = 1 - self.noise / slowdown - self.load
        return self.period * spare / max(spread_of(self.study.machine.nodes), 1)

    def gang(self) -> Option:
        return self.loosest(Gang, self._skews(self.period), self._skew_for(self.limit))

    def _reserving(self, headroom: float) -> Callable[..., EDF] | None:
        """EDF with so many times each enclave's load, if the application still gets to run."""
        digits = 2 if headroom >= 1.1 else 3
        shares = [rounded_up(max(load.cpu_share, 1e-6) * headroom, digits) for load in self.loads]

        def make(period: float, skew: float | None = None) -> EDF:
            pairs = zip(self.study.enclaves, shares, strict=True)
            own = [Reservation(e.name, period, share) for e, share in pairs if len(shares) > 1]
            return EDF(period, max(shares), skew, own)

        try:
            return make if self._keeps_up(make(1)) else None
        except DetourError:
            return None

    def edf(self, shortest: float) -> dict[str, Option]:
        # A random load needs slack to work off its runs of bad luck.
        regular = all(load._is_regular for load in self.loads)
        tightest = 1.01 if regular else 1.1
        room = (1 - self.noise / self.limit) / self.load
        headrooms = (min(max((1 + room) / 2, tightest), _HEADROOM), tightest)
        families = [make for make in map(self._reserving, dict.fromkeys(headrooms)) if make]
        if not families:
            return {}
        periods = ladder(shortest, self.period)
        for headroom, make in zip(headrooms, families, strict=False):
            # An iteration pays its share of slices, and at worst one more.
            guess = self.trials.iteration * (room / headroom - 1)
            if (option := self.loosest(make, periods, guess)).suffices:
                return {"edf": option}
        found = {"edf": option}
        for period in dict.fromkeys((max(_USUAL_PERIOD, shortest), shortest)):
            aligned = functools.partial(families[0], period)
            guess = self._skew_for(self.limit) * period / self.period
            found["aligned_edf"] = self.loosest(aligned, self._skews(period), guess)
            if found["aligned_edf"].suffices or room < 1:
                break
        return found

    def space_shared(self, of: int) -> Option | None:
        for cores in range(max(math.floor(self.load * of), 1), of):
            if self._keeps_up(scheduler := SpaceShared(cores, of)):
                return self.option(scheduler, of / (of - cores))
        return None

    def skew_beaten_by(self, slowdown: float) -> float | None:
        skews = self._skews(self.period)
        index = last_within(
            skews, self._skew_for(slowdown), lambda s: self._rough(Gang(s), slowdown) < slowdown
        )
        return skews[index + 1] if index + 1 < len(skews) else None

    def load_beaten_by(self, space: Option, edf: Option) -> float | None:
        """For a load that fills its reservation, whatever its bursts."""
        cores, reserved = space.scheduler._partition, edf.scheduler._reserved()
        if cores is None or reserved is None:
            return None
        period = reserved[0]
        most = cores.cores / cores.of
        loads = [most * step / 32 for step in range(1, 33)]

        aimed = {core for e in self.study.enclaves for core in self.study._cores_of(e)}
        everywhere = len(aimed) == self.study.machine.ranks_per_node
        busy = Enclave("load", Busy(), None if everywhere else sorted(aimed))

        def cheaper(load: float) -> bool:
            full = self.study.replace(enclaves=[busy], scheduler=EDF(period, load))
            return self.trials.rough(full, space.slowdown) < space.slowdown

        guess = most / (1 + period / self.trials.iteration)
        index = last_within(loads, guess, cheaper)
        return None if index + 1 == len(loads) else loads[index + 1] if index >= 0 else 0.0


def _at_scale(study: Experiment, ranks: int | None) -> Experiment:
    if not study.machine.network._is_embedded:
        raise DetourError(
            "machine.network: advice takes a hundred runs, which only the embedded engine "
            "affords. Give a LogGOPS network, and check the answer on Merlin."
        )
    for enclave in study.enclaves:
        if enclave._load is None:
            raise DetourError(
                f"enclaves: {enclave.name!r} has no fixed load to keep up with. Give it a source "
                "such as Periodic or Trace."
            )
    if not any(load.cpu_share for load in works_of(study)):
        raise DetourError("enclaves: there is no work to schedule. Add the analytics as one.")
    machine = study.machine
    if ranks is not None:
        machine = with_ranks(machine, argument("ranks", whole_number, ranks, 1, 2**40))
    if machine.ranks != study.machine.ranks and not study.app._is_scalable:
        raise DetourError(
            f"ranks: a {type(study.app).__name__} runs at the size of its machine. Leave it out."
        )
    return study.replace(machine=machine, scheduler=BestEffort())


def advise(
    experiment: Experiment | Result,
    *,
    tolerance: float | str,
    ranks: int | None = None,
    shortest_period: float | str = "1ms",
    cores_per_node: int | None = None,
    workers: int | None = None,
) -> Advice:
    """Finds the schedulers that keep the application's slowdown within a tolerance.

    Args:
        experiment: Or a result. Its enclaves are the load; its scheduler plays no part.
        tolerance: The tolerated slowdown, such as "5%" or 0.05, noise included.
        ranks: The target scale; left out, that of the experiment.
        shortest_period: The shortest EDF period to consider, since switching costs nothing here.
        cores_per_node: What space sharing divides. Left out, `ranks_per_node`, or 32 if that is 1.
    """
    if isinstance(experiment, Result):
        experiment = with_same_inputs(experiment).experiment
    require_experiment(experiment)
    share = argument("tolerance", parse_share, tolerance)
    shortest = argument("shortest_period", parse_time, shortest_period)
    if not 1e-5 <= shortest <= 3600:
        raise DetourError("shortest_period: it is out of range. Give 10 µs to an hour.")
    if cores_per_node is None:
        own = experiment.machine.ranks_per_node
        cores_per_node = own if own > 1 else _USUAL_CORES
    of = argument("cores_per_node", whole_number, cores_per_node, 2, 2**16)
    study = _at_scale(holding_inputs(experiment), ranks)
    with progress_bar("Trying schedulers") as report:
        adviser = _Adviser(study, share, checked_workers(workers))
        report(0.1)
        edf = adviser.edf(shortest)
        report(0.4)
        space, best_effort = adviser.space_shared(of), adviser.option(BestEffort())
        report(0.55)
        gang = adviser.gang()
        report(0.8)
        from_skew = adviser.skew_beaten_by(space.slowdown) if space else None
        from_load = adviser.load_beaten_by(space, edf["edf"]) if space and edf else None
    found = {
        "best_effort": best_effort,
        "edf": edf.get("edf"),
        "space_shared": space,
        "gang": gang,
        "aligned_edf": edf.get("aligned_edf"),
    }
    options = {name: option for name, option in found.items() if option is not None}
    doubts = [("the noise alone", doubt) for doubt in adviser.noise_doubts]
    for option in options.values():
        doubts += [(option.scheduler._in_words(), d) for d in adviser.doubts[option.scheduler]]
    advice = Advice(
        ranks=study.machine.ranks,
        tolerance=share,
        load=adviser.load,
        noise_slowdown=adviser.noise,
        options=options,
        space_wins_from_skew=from_skew,
        space_wins_from_load=from_load,
        warnings=(
            *study.app._warnings(study.machine.network),
            *(f"advise: for {what}, {doubt.rstrip('.')}." for what, doubt in doubts),
            *(f"advise: {t._sentence()}." for t in adviser.traces.values() if t._matters),
        ),
    )
    warn(advice.warnings)
    return advice
