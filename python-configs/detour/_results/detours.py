"""Who held a rank's core at each moment of a run, rebuilt from the node model."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from detour import _native
from detour._base.resources import require_memory
from detour._model.experiment import Experiment
from detour._model.nodes import Sibling
from detour._model.sources import Periodic, Source
from detour._results.result import Seconds, Times

_LONGEST_LOOKBACK = 30 * 86_400 * 10**12
_MOST_PAST_PIECES = 2**22
_BYTES_A_PIECE = 200
_NO_PIECES = np.empty((0, 2), np.int64)


def cause_names(experiment: Experiment) -> list[str]:
    """The noise sources and then the enclaves, which is their order of priority."""
    noise = [f"noise[{i}] {type(source).__name__}" for i, source in enumerate(experiment.noise)]
    return noise + [enclave.name for enclave in experiment.enclaves]


def silent(source: Source) -> Source:
    """A source without work, which leaves the places and the draws of the others as they were."""
    period = _LONGEST_LOOKBACK if source._facts.permanent else source._facts.period
    return Periodic(f"{period}ps", 0, skew=source.skew)


def slow_kinds(study: Experiment) -> Times | None:
    """If ranks differ so: the place in `noise` of what makes each always slow, or -1."""
    if not any(source._singles_out for source in study.noise):
        return None
    return study._without_enclaves()._node_model(precompute=False).slow_kinds(study.machine.ranks)


def _busy(pieces: Times) -> tuple[Times, Times]:
    """When each piece, given by its release and duration, begins and ends in one queue."""
    release, duration = pieces[np.argsort(pieces[:, 0], kind="stable")].T
    done = np.cumsum(duration)
    ends = done + np.maximum.accumulate(release - (done - duration))
    return ends - duration, ends


def covered(starts: Times, ends: Times, times: Times) -> Times:
    """How much of some sorted, disjoint stretches lies before each time."""
    if len(starts) == 0:
        return np.zeros_like(times)
    begun = np.searchsorted(starts, times)
    whole = np.concatenate(([0], np.cumsum(ends - starts)))[begun]
    ahead = np.where(begun > 0, np.maximum(ends[begun - 1] - times, 0), 0)
    return np.asarray(whole - ahead, np.int64)


def _first_free(pieces: Times, begin: int) -> int:
    """The first moment from `begin` on at which nothing is queued."""
    starts, ends = _busy(np.concatenate((pieces[pieces[:, 1] > 0], [[begin, 0]])))
    free = (ends >= begin) & (ends < np.append(starts[1:], _native.TIME_LIMIT + 1))
    return int(ends[free][0])


class Detours:
    """The detours of the cores of an experiment's ranks: those of their first threads.

    Attributes:
        unplaced: The causes whose slices the node model cannot tell. An enclave that communicates
            runs when its messages arrive, and so also moves the slices of the other enclaves. A
            scheduler that listens follows the application, and what slows a core has no slices.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._cores = experiment.machine.ranks_per_node
        self._noise = len(experiment.noise)
        self._causes = self._noise + len(experiment.enclaves)
        enclaves, scheduler = experiment._hosted_enclaves(), experiment.scheduler
        on_cores = [] if scheduler._partition else enclaves
        hosted = [self._noise + experiment.enclaves.index(enclave) for enclave in on_cores]
        known = all(enclave._source for enclave in enclaves) and not scheduler._listens
        system = experiment.machine.system
        moved = system._moves_noise and system._felt > 0
        self._slowing = [i for i, s in enumerate(experiment.noise) if s._facts.steady or moved]
        self._whole = experiment._without_enclaves()._node_model(precompute=False)
        self._placed = hosted if known else []
        self.unplaced = [*self._slowing] if known else [*self._slowing, *hosted]
        noise = [silent(s) if s._facts.steady else s for s in experiment.noise]
        machine = experiment.machine.replace(system=Sibling(1)) if moved else experiment.machine
        experiment = experiment.replace(machine=machine, noise=noise)
        if not self._placed:
            experiment = experiment._without_enclaves()
        self._model = experiment._node_model()

    def slowed(self, rank: int, starts: Times, ends: Times) -> Seconds:
        """For each unplaced cause: the picoseconds that it takes of these, if it slows the core."""
        lost = np.zeros(len(self.unplaced))
        for index, cause in enumerate(self._slowing):
            before, after = (self._whole.slowed_by(cause, rank, t.copy()) for t in (starts, ends))
            lost[index] = (after - before).sum()
        return lost

    def _pieces(self, rank: int, begin: int, end: int) -> list[Times]:
        """For each cause, the release and duration of what it puts in the core's queue."""
        pieces = [_NO_PIECES] * self._causes
        for source in range(self._noise):
            pieces[source] = self._model.noise_releases(source, rank, begin, end).reshape(-1, 2)
        if self._placed:
            slices = self._model.enclave_slices(rank, begin, end).reshape(-1, 3)
            for index, cause in enumerate(self._placed):
                pieces[cause] = slices[slices[:, 0] == index, 1:]
        return pieces

    def _lookback(self, rank: int, begin: int) -> int:
        """A span before `begin` that holds all of the backlog that the core has then."""
        free = _native.Core(self._model, rank).finish(begin, 1) - 1
        lookback = free - begin
        while 0 < lookback < _LONGEST_LOOKBACK:
            pieces = np.concatenate(self._pieces(rank, begin - lookback, free + 1))
            if _first_free(pieces, begin) >= free or len(pieces) > _MOST_PAST_PIECES:
                break
            lookback *= 2
        return lookback

    def count(self, rank: int, end: int, begin: int = 0) -> int:
        """About how many pieces of work the core gets, judged by the first hundredth."""
        return 100 * sum(map(len, self._pieces(rank, begin, begin + (end - begin) // 100)))

    def total(self, ranks: Iterable[int], end: int, begin: int = 0) -> int:
        """The same for these ranks together. Sources can be aimed, so a node's cores differ."""
        cores = Counter(rank % self._cores for rank in ranks)
        return sum(self.count(core, end, begin) * count for core, count in cores.items())

    def of(self, rank: int, end: int, begin: int = 0) -> Times:
        """Sorted, disjoint rows of cause, start and end, from `begin` to `end`.

        A moment goes to the first cause that, with those before it alone, would hold the core then.
        """
        require_memory(self.count(rank, end, begin) * _BYTES_A_PIECE, "Run fewer iterations.")
        pieces = self._pieces(rank, begin - self._lookback(rank, begin), end)
        queues = {
            cause: _busy(np.concatenate(pieces[: cause + 1]))
            for cause in range(self._causes)
            if len(pieces[cause])
        }
        edges = np.concatenate([[begin, end], *(t for busy in queues.values() for t in busy)])
        edges = np.unique(edges.clip(begin, end))
        holder = np.full(len(edges) - 1, -1)
        for cause, (starts, ends) in reversed(queues.items()):
            holder[np.diff(covered(starts, ends, edges)) > 0] = cause
        first = np.flatnonzero(np.diff(holder, prepend=-2))
        rows = np.column_stack((holder[first], edges[first], np.append(edges[first], end)[1:]))
        return np.asarray(rows[rows[:, 0] >= 0], np.int64)
