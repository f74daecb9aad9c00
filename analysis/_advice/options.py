"""Finds each scheduler's loosest setting that suffices, and where space sharing wins."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence

from detour._base.errors import DetourError
from detour._base.progress import Report
from detour._base.units import picoseconds
from detour._model.enclaves import Enclave
from detour._model.experiment import Experiment
from detour._model.schedulers import (
    EDF,
    UNCOORDINATED,
    Fair,
    Gang,
    Quota,
    Reservation,
    Scheduler,
    SpaceShared,
)
from detour._model.sources import Busy
from detour._results.replay import replay_enclaves
from detour.analysis._advice.answer import Option
from detour.analysis._advice.crew import Crew
from detour.analysis._advice.deploy import (
    DEADLINE_PERIODS,
    LEAST_QUOTA,
    LEAST_RUNTIME,
    LONGEST_QUOTA_PERIOD,
)
from detour.analysis._advice.pace import works_of
from detour.analysis._advice.search import ladder, last_within, rounded_up
from detour.analysis._advice.trials import Estimate, Trials, spread_of
from detour.analysis._predict.trace_sample import left_open

# The dissertation reserves 3% for a load of 2.44%, in periods of 10 ms.
_HEADROOM = 1.2
_USUAL_PERIOD = 0.01
# EEVDF's base slice on a node of 8 or more CPUs.
_BASE_SLICE = 0.0028
_ATTEMPTS = 5
_FEW_THREADS = 2**16

Family = Callable[[float], Scheduler]
Found = dict[str, Option | str | None]
Searches = dict[str, Callable[[], Option | str | None]]


class Adviser:
    """Its searches give an option, or a sentence on why there is none."""

    def __init__(self, study: Experiment, tolerance: float, tick: float, crew: Crew) -> None:
        self.study, self.tick, self.crew = study, tick, crew
        self.slice = round(math.ceil(_BASE_SLICE / tick) * tick, 12) if tick else _BASE_SLICE
        self.limit = 1 + tolerance
        self.trials = Trials(study, self.limit, crew)
        self.estimates: dict[Scheduler, Estimate] = {}
        self.loads = works_of(study)
        self.beside = [enclave for enclave in study.enclaves if study._threads_beside(enclave)]
        node = study.machine.node
        self.is_hungry = bool(node and node.memory) and any(e.memory for e in self.beside)
        self.load = self._busiest([load.cpu_share for load in self.loads])
        self.period = max(load._period for load in self.loads)
        quiet = study.replace(enclaves=())
        noise = self.trials.confirmed(quiet, 1)
        self.alone = noise
        self.noise = noise.slowdown
        # A setting must leave room for what the noise's traces leave open.
        self.goal = self.limit / (1 + left_open(noise.traces)[1])

    def options(
        self, shortest: float, cores: int, others: Searches, report: Report
    ) -> tuple[Found, Option | None]:
        """Each scheduler's option, or why it has none, and then EDF on an exact kernel.

        Those that ask less of the system come first, and the `others` last.
        """
        own: Searches = {
            "best_effort": lambda: self.option(UNCOORDINATED),
            "fair": self.fair,
            "quota": self.quota,
            "edf": lambda: self.edf(shortest, self.tick),
            "space_shared": lambda: self.space_shared(cores),
            "gang": self.gang,
        }
        searches = {"exact": lambda: self.edf(shortest, 0) if self.tick else None} | own | others
        answers = self.crew.answers([*searches.values()], report, together=self._is_small)
        found = dict(zip(searches, answers, strict=True))
        found["aligned_edf"] = self.aligned_edf(shortest, found["edf"])
        exact = found["exact"] if isinstance(found["exact"], Option) else None
        return {name: found[name] for name in (*own, "aligned_edf", *others)}, exact

    def where_space_wins(self, options: Mapping[str, Option], report: Report) -> list[float | None]:
        """From which skew it beats gang scheduling, and from which load EDF."""
        space, edf = options.get("space_shared"), options.get("edf")
        searches = [
            lambda: self._skew_beaten_by(space.slowdown) if space else None,
            lambda: self._load_beaten_by(space, edf) if space and edf else None,
        ]
        return self.crew.answers(searches, report, together=self._is_small)

    @property
    def _is_small(self) -> bool:
        """Whether the memory of one run for each core is of no concern."""
        machine = self.study.machine
        return not self.trials.fixed and machine.nodes * len(machine._thread_cores) <= _FEW_THREADS

    def _busiest(self, shares: Sequence[float]) -> float:
        pairs = list(zip(self.study.enclaves, shares, strict=True))
        used = self.study.machine._thread_cores
        cores = {used[0]} | {core for e, _ in pairs for core in self.study._named_cores(e)} & {
            *used
        }
        return max(sum(s for e, s in pairs if core in self.study._cores_of(e)) for core in cores)

    def _rough(self, scheduler: Scheduler, expected: float) -> float:
        return self.trials.rough(self.study.replace(scheduler=scheduler), expected)

    def _keeps_up(self, scheduler: Scheduler) -> bool:
        try:
            model = self.study.replace(scheduler=scheduler)._node_model(precompute=False)
        except DetourError:
            return False
        return not any(map(model.overloaded, range(len(self.loads))))

    def option(self, scheduler: Scheduler, expected: float | None = None) -> Option:
        study = self.study.replace(scheduler=scheduler)
        found = self.trials.confirmed(study, self._rough(scheduler, expected or self.limit))
        self.estimates[scheduler] = found
        # The enclaves' figures do not depend on the application, and need many whole pieces.
        few = study._on_nodes(min(study.machine.nodes, 16))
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

    def _shares(self, headroom: float) -> list[float]:
        digits = 2 if headroom >= 1.1 else 3
        return [
            rounded_up(max(work.cpu_share, 1e-6) * headroom, digits)
            for e in self.beside
            if (work := e._source)
        ]

    @property
    def _room(self) -> float:
        """How many times the load the tolerance leaves."""
        return (1 - self.noise / self.limit) / self.load

    def _headrooms(self) -> list[float]:
        """A random load needs slack to work off its runs of bad luck."""
        tightest = 1.01 if all(load._is_regular for load in self.loads) else 1.1
        return list(dict.fromkeys((min(max((1 + self._room) / 2, tightest), _HEADROOM), tightest)))

    def fair(self) -> Option | str:
        """The least nice value that suffices, since that delays the analytics least."""
        roomy = max(self._shares(self._headrooms()[-1]))

        def make(setting: float) -> Fair:
            return Fair("idle" if setting == -20 else -int(setting), self.slice)

        def has_room(scheduler: Fair) -> bool:
            period, length = scheduler._slices() or (1, 0)
            return length / period >= roomy and self._keeps_up(scheduler)

        if not (settings := [value for value in range(-20, 1) if has_room(make(value))]):
            return (
                "Linux's default class cannot keep up with this load at any nice value from 0 on."
            )
        # Its share of the core is about all that an iteration may lose.
        return self.loosest(
            make, settings, math.log(self._room * self.load, 1.25) if self._room > 0 else -20
        )

    def quota(self) -> Option | str:
        share = max(self._shares(self._headrooms()[0]))
        shortest = max(
            LEAST_QUOTA / (share * min(map(self.study._threads_beside, self.beside))),
            2.5 * self.slice,
        )
        periods = ladder(0, LONGEST_QUOTA_PERIOD)
        periods = [period for period in periods if period >= shortest]
        if not periods:
            return (
                "This load is too small for a cgroup's quota, which is at least 1 ms in a second."
            )
        if share >= 1 or not self._keeps_up(Quota(periods[0], share, slice=self.slice)):
            return "A cgroup's quota cannot keep up with this load."
        return self.loosest(
            lambda period: Quota(period, share, slice=self.slice), periods, self.trials.iteration
        )

    def _reserving(self, headroom: float, tick: float) -> Callable[..., EDF] | None:
        """EDF with so many times each enclave's load, if the application still gets to run."""
        shares = self._shares(headroom)

        def make(period: float, skew: float | None = None) -> EDF:
            pairs = zip(self.beside, shares, strict=True)
            own = [Reservation(e.name, period, share) for e, share in pairs if len(shares) > 1]
            return EDF(period, max(shares), skew, own, tick=tick)

        return make if max(shares) < 1 and self._keeps_up(make(1)) else None

    def edf(self, shortest: float, tick: float) -> Option | str:
        option: Option | str = "EDF cannot keep up with this load."
        makes = {h: make for h in self._headrooms() if (make := self._reserving(h, tick))}
        # Where the noise leaves no room, the tightest reservation is the answer anyway.
        for headroom, make in [*makes.items()][0 if self.noise <= self.goal else -1 :]:
            # Periods of about a tick only make the overruns follow each other.
            least = max(
                shortest, 2.5 * tick, LEAST_RUNTIME / min(self._shares(headroom)) * bool(tick)
            )
            periods = ladder(
                least if least == shortest else rounded_up(least, 2),
                min(self.period, DEADLINE_PERIODS[1]),
            )
            # An iteration pays its share of slices, and at worst one more.
            guess = self.trials.iteration * (self._room / headroom - 1) - tick / self.load
            if (option := self.loosest(make, periods, guess)).suffices:
                break
        return option

    def aligned_edf(self, shortest: float, unaligned: Option | str | None) -> Option | None:
        """It needs exact budgets: ticks differ between nodes, and would part the slices."""
        if self.tick or not isinstance(unaligned, Option) or unaligned.suffices:
            return None
        make = next(filter(None, (self._reserving(headroom, 0) for headroom in self._headrooms())))
        for period in dict.fromkeys((max(_USUAL_PERIOD, shortest), shortest)):
            guess = self._skew_for(self.limit) * period / self.period
            option = self.loosest(functools.partial(make, period), self._skews(period), guess)
            if option.suffices or self._room < 1:
                break
        return option

    def space_shared(self, of: int) -> Option | str:
        if self.is_hungry:
            return (
                "Space sharing is left out, since it does not say whose memory the analytics use."
            )
        for cores in range(max(math.floor(self.load * of), 1), of):
            if self._keeps_up(scheduler := SpaceShared(cores, of)):
                return self.option(scheduler, of / (of - cores))
        return "Space sharing cannot keep up with this load."

    def _skew_beaten_by(self, slowdown: float) -> float | None:
        skews = self._skews(self.period)
        index = last_within(
            skews, self._skew_for(slowdown), lambda s: self._rough(Gang(s), slowdown) < slowdown
        )
        return skews[index + 1] if index + 1 < len(skews) else None

    def _load_beaten_by(self, space: Option, edf: Option) -> float | None:
        """For a load that fills its reservation, whatever its bursts."""
        cores, setting = space.scheduler._partition, edf.scheduler._on_linux("")
        if cores is None or setting is None or setting.limit is None:
            return None
        period = setting.limit[0]
        most = cores.cores / cores.of
        loads = [most * step / 32 for step in range(1, 33)]

        aimed = {core for e in self.beside for core in self.study._cores_of(e)}
        everywhere = aimed == {*self.study.machine._thread_cores}
        busy = Enclave("load", Busy(), None if everywhere else sorted(aimed))

        def cheaper(load: float) -> bool:
            full = self.study.replace(enclaves=[busy], scheduler=EDF(period, load, tick=self.tick))
            return self.trials.rough(full, space.slowdown) < space.slowdown

        guess = most / (1 + period / self.trials.iteration)
        index = last_within(loads, guess, cheaper)
        return None if index + 1 == len(loads) else loads[index + 1] if index >= 0 else 0.0
