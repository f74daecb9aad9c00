"""How often a run meets each source of a study, and what one meeting can cost it."""

import dataclasses
import functools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from detour._base.units import readable_time
from detour._model.enclaves import Enclave
from detour._model.experiment import Experiment
from detour._model.sources import Source

# Runs miss altogether, once in fifty, what they are expected to meet so often. It is 1.96 squared.
MISSABLE = 3.84
# From so many meetings on, their number varies as a normal law does.
_OFTEN = 30
# Of the runtime: what one meeting, and what a trace's unmet detours, may cost without a warning.
_HARMLESS_MEETING, _HARMLESS_DETOURS = 0.001, 0.01


def _any_host(length: float, skew: float, hosts: float) -> float:
    """The mean time in which some host is held, if each is for `length` after a normal error."""
    from scipy.special import ndtr

    # The chance of that changes only around the two ends.
    edge = np.linspace(-7 * skew, 7 * skew, 501)
    times = np.unique(np.concatenate((edge, edge + length)))
    anywhere = 1 - (1 - ndtr(times / skew) + ndtr((times - length) / skew)) ** hosts
    return max(float(np.diff(times) @ (anywhere[1:] + anywhere[:-1])) / 2, length)


@dataclasses.dataclass(frozen=True, eq=False)
class Load:
    """A source as the application meets it. Times are seconds.

    Attributes:
        owner: The entry of `noise`, or the enclave, that it belongs to.
        hosts: The cores, or for an enclave the nodes, that have it.
        skew: None if each of those has it at a time of its own.
        span: From the start of one period's work to its end.
        piece: The longest that it holds a core at a time; 0 if that depends on the application.
        holds_rank: Whether a rank stands still for as long as that.
    """

    name: str
    owner: Source | Enclave
    source: Source
    hosts: float
    skew: float | None
    span: float
    piece: float
    holds_rank: bool = True

    @property
    def period(self) -> float:
        return self.source._period

    @property
    def is_one_of_several(self) -> bool:
        """Whether its entry of `noise` gives other nodes other sources."""
        return isinstance(self.owner, Source) and bool(self.owner._children)

    @property
    def copies(self) -> float:
        """How many times the machine meets it in a period."""
        return self.hosts if self.skew is None else 1

    @property
    def work(self) -> float:
        """Of one meeting, on one core. A trace's is its longest detour."""
        return self.piece if self.source._is_measured else self.source.cpu_share * self.period

    @functools.cached_property
    def cost(self) -> float:
        """The time for which one meeting holds some core, which is the most that it can cost."""
        if not self.skew:
            return self.work
        whole = _any_host(self.span, self.skew, self.hosts)
        if not self.piece:
            return whole * self.work / self.span
        return min(_any_host(self.piece, self.skew, self.hosts) * self.work / self.piece, whole)

    def cost_between_waits(self, iteration: float) -> float:
        """Less than `cost`, since hosts that are held within one iteration count as one."""
        if not self.skew:
            return self.work
        reach = self.span + iteration
        return min(_any_host(reach, self.skew, self.hosts) * self.work / reach, self.cost)

    def reach(self, runtime: float) -> float:
        """How long a meeting holds the core while a run gets `runtime` of it, piece by piece."""
        free = self.span - self.work
        return runtime * self.work / free if free > 0 else math.inf

    def meetings(self, runtime: float) -> float:
        """With each of its periods' work, or with one detour of a trace."""
        return self.copies * (runtime + self.span) / self.period

    @functools.cached_property
    def _longest_first(self) -> NDArray[np.float64]:
        assert self.source._samples is not None
        return np.cumsum(np.append(0, np.sort(self.source._samples[:, 1] / 1e12)[::-1]))

    def missable(self, runtime: float, runs: int) -> float:
        """What it can add to the mean of so many runs without showing in their scatter."""
        meetings, unseen = self.meetings(runtime), min(MISSABLE / runs, 1)
        if self.skew is None and runs * meetings > 3 * _OFTEN:
            return 0
        if self.source._is_measured:
            sums = self._longest_first
            return meetings * float(np.interp(unseen / meetings, np.arange(len(sums)), sums))
        within_run = min((self.reach(runtime) + self.piece) / self.work, 1)
        return self.cost * within_run * min(meetings, unseen)


def _holds_ranks(study: Experiment) -> bool:
    return study.machine.threads_per_rank == 1 or not any(
        step._shares_work for step in study.app._steps()
    )


def _of_noise(study: Experiment) -> Iterator[Load]:
    system = study.machine.system
    for index, source in enumerate(study.noise):
        cores = study.machine.nodes * study._threads_beside(source)
        # What is always there, no run can miss.
        parts = source._parts() if cores and not source._facts.permanent else []
        for part, count in parts:
            hosts = cores * count / sum(count for _, count in parts)
            felt = (
                part._as_felt(source._pinned_up_to, system._felt) if system._moves_noise else part
            )
            if felt is not None:
                whole = felt is part and _holds_ranks(study)
                yield Load(
                    f"noise[{index}]", source, felt, hosts, source.skew, *felt._lengths(), whole
                )


def _of_enclaves(study: Experiment) -> Iterator[Load]:
    scheduler, node = study.scheduler, study.machine.node
    for enclave in study.enclaves:
        beside = study._threads_beside(enclave)
        holds = beside and scheduler._holds_up
        if (work := enclave._load) is None or not (
            holds or (enclave.memory and node and node.memory)
        ):
            continue
        span, piece = work._lengths()
        if holds and (slices := scheduler._slices(enclave.name)):
            period, budget = slices
            whole = piece if work._is_measured else work.cpu_share * work._period
            span = max(span, whole + max(math.ceil(whole / budget) - 1, 0) * (period - budget))
            piece = piece if work._is_measured else min(piece, budget)
        elif not (holds and scheduler._is_immediate) and not work._is_measured:
            piece = 0
        everywhere = beside == len(study.machine._thread_cores)
        plain = bool(holds) and (everywhere or _holds_ranks(study)) and not (node and node.switch)
        name = f"enclaves: {enclave.name!r}"
        yield Load(name, enclave, work, study.machine.nodes, scheduler._skew, span, piece, plain)


def loads_of(study: Experiment) -> list[Load]:
    """Those that can hold up the application."""
    return [load for load in (*_of_noise(study), *_of_enclaves(study)) if load.source.cpu_share > 0]


def short_run_warnings(study: Experiment, runtime: float) -> list[str]:
    """For the loads that a run meets by chance, or not at all."""
    said = []
    for load in loads_of(study):
        meetings = load.meetings(runtime)
        if not 0 < runtime < load.period or meetings >= _OFTEN:
            continue
        if load.source._is_measured:
            matters = load.missable(runtime, 1) > _HARMLESS_DETOURS * runtime and meetings < 1
            what = "each of its detours"
        else:
            matters, what = load.cost > _HARMLESS_MEETING * runtime, "its work"
        if matters:
            said.append(
                f"{load.name}: the run is shorter than its period of "
                f"{readable_time(load.period, 3)}, and meets {what} {meetings:.2g} times on "
                "average. So the slowdown is a matter of chance. Run more iterations, or take "
                "the mean of many runs from predict."
            )
    return said
