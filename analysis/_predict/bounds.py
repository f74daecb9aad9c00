"""Predicts from the noise itself, with no fit."""

import dataclasses
import math
from collections import Counter

from detour._base.errors import DetourError
from detour._base.units import picoseconds
from detour._model.ember.app import Ember
from detour._model.experiment import Experiment
from detour._model.loads import loads_of
from detour._model.networks import LogGOPS
from detour._results.result import Result
from detour.analysis._predict.barrier import Wait, mean_wait
from detour.analysis._predict.prediction import Prediction
from detour.analysis._predict.stretch import Stretch, sample_stretch
from detour.analysis._predict.structure import (
    communication,
    fixed_compute,
    is_one_maximum,
    overheads_in_a_row,
)

# Of the runtime: what the bounds may leave out without a warning.
NEGLIGIBLE = 0.01
_PARTS = 4
# Of the wait. Ranks keep their offsets through a run, and so pass the bounds by a little.
_MARGIN = 0.01
# So few can fall into step with a period, and pass them by the wait over their number.
_FEW_OFFSETS = 32


def obstacle(study: Experiment) -> str | None:
    """Why the bounds do not hold for a study."""
    if isinstance(study.app, Ember):
        return "detour does not know what Ember's motifs do in an iteration"
    if not study.app._steps() or not is_one_maximum(study.app):
        return "an iteration is not one computation and then a wait for all ranks"
    if fixed_compute(study) is None:
        return "the computation's length is random"
    if not all(enclave._source for enclave in study.enclaves):
        return "an enclave communicates"
    aligned = study.enclaves and study.scheduler._skew is not None
    if aligned or any(source.skew is not None for source in study.noise):
        return "the detours are aligned between nodes"
    if any(source._children or source._facts.steady for source in study.noise):
        return "the noise differs between nodes, or slows the clock"
    if not study.machine._is_plain:
        return "the bounds know nothing of threads or of a node's layout"
    if study.enclaves and study.scheduler._listens:
        return "the scheduler follows the application"
    if study.enclaves and not (study.scheduler._is_immediate or study.scheduler._reserved()):
        return "the scheduler's slices have no known period"
    if any(source.cores is not None for source in study.noise):
        return "noise is aimed at some cores"
    if study.machine.network._noise:
        return "the latency varies"
    if not study.scheduler._partition:
        model = study._node_model()
        if any(model.overloaded(index) for index in range(len(study.enclaves))):
            return "an enclave is overloaded, and so has no steady state"
    return None


@dataclasses.dataclass(frozen=True)
class _Cores:
    """The cores of a node that host the same enclaves."""

    samples: list[Stretch]
    law: Stretch
    count: int
    hosts: bool


class _Barrier:
    """A study's iterations on any number of ranks, if its collective took no time."""

    def __init__(self, study: Experiment) -> None:
        self._study = study
        self._iterations = study.app._iterations() or 1
        self.alone = picoseconds(fixed_compute(study) or 0)
        self.work = study._node_model().stretch(self.alone)
        shared = () if study.scheduler._partition else study.enclaves
        hosted = [
            tuple(e.name for e in shared if core in study._cores_of(e))
            for core in range(study.machine.ranks_per_node)
        ]
        self._cores = []
        for names, count in Counter(hosted).items():
            # Without any work, the detours still hold up the collective.
            samples = sample_stretch(study, hosted.index(names), max(self.work, 1))
            self._cores.append(_Cores(samples, Stretch.joined(samples), count, bool(names)))
        self.longest_detour = max(cores.law.longest_detour for cores in self._cores)

    def _wait(self, draws: list[tuple[Stretch, float]]) -> Wait:
        return mean_wait(draws, self.work, self._iterations)

    def wait(self, ranks: int, judged: bool = True) -> tuple[Wait, float]:
        """The wait, and by how much its sampling or the ties within a node leave it open."""
        if self.work == 0:
            return Wait(0, 0, 0), 0
        filled = ranks / self._study.machine.ranks_per_node
        nodes = math.ceil(filled)
        counts = [filled * c.count if self._study.noise else nodes for c in self._cores]
        many = self._wait([(c.law, count) for c, count in zip(self._cores, counts, strict=True)])
        unseen = self._unseen(counts, many) if judged else 0
        many = dataclasses.replace(many, independent=many.independent + unseen)
        if counts == [nodes] or not any(cores.hosts for cores in self._cores):
            return many, unseen
        # An enclave takes all its cores at once, so they count as fewer than there are.
        few = max((self._wait([(c.law, nodes)]) for c in self._cores), key=lambda w: w.chained)
        between = Wait(few.harmonic, (few.chained + many.chained) / 2, many.independent)
        return between, unseen + abs(many.chained - few.chained) / 2

    def _unseen(self, counts: list[float], whole: Wait) -> float:
        """What longer samples would add, judged by what a quarter of them lacks."""
        if all(len(cores.samples) == 1 for cores in self._cores):
            return 0
        parts = [
            self._wait(
                [
                    (Stretch.joined(cores.samples[part::_PARTS] or cores.samples), count)
                    for cores, count in zip(self._cores, counts, strict=True)
                ]
            ).independent
            for part in range(_PARTS)
        ]
        sampled = (cores.law.weights.sum() for cores in self._cores if len(cores.samples) > 1)
        starts = min(sampled) / (self.work + self.longest_detour)
        further = max(math.log(sum(counts) / starts, _PARTS), 0)
        lack = max(whole.independent - sum(parts) / _PARTS, 0)
        return lack * (1 + further) + (max(parts) - min(parts)) / 2


def _collective(study: Experiment, ranks: int, run: Result | None) -> tuple[float, float]:
    """Its length without noise, and how many overheads in a row a detour can hold up."""
    network = study.machine.network
    free = isinstance(network, LogGOPS) and network.o == network.O == 0
    overheads = 0 if free else overheads_in_a_row(study, ranks)
    if network._is_embedded:
        return communication(study, ranks), overheads
    quiet = None if run is None else run.baseline_intervals
    length = 0 if quiet is None else float(quiet.mean()) - (fixed_compute(study) or 0)
    return max(length, 0) * 1e12, overheads


def _without_overlap(study: Experiment, ranks: int, quiet: float) -> float:
    """The mean iteration if every detour held up all ranks, which is tight for long, rare ones."""
    loads, more = loads_of(study), math.ceil(ranks / study.machine.ranks_per_node)
    shares = [load.hosts * more / study.machine.nodes * load.source.cpu_share for load in loads]
    if (held := sum(shares)) >= 1:
        return math.inf
    # A run can begin within a detour, and end with one that is not its share yet.
    ends = 1e12 * sum(share * load.span for share, load in zip(shares, loads, strict=True))
    return (quiet + ends / (study.app._iterations() or 1)) / (1 - held)


def from_bounds(study: Experiment, ranks: int, run: Result | None, reason: str) -> Prediction:
    """`run`, on another number of ranks, shows what the detours inside the collective cost."""
    if (problem := obstacle(study)) is not None:
        raise DetourError(f'method: "bounds" does not hold, since {problem}. Use "simulate".')
    barrier = _Barrier(study)
    wait, open_by = barrier.wait(ranks)
    quiet, overheads = _collective(study, ranks, run)
    at_worst = overheads * barrier.longest_detour
    inside = 0.0
    if at_worst > 0 and run is not None:
        own_quiet, own_overheads = _collective(study, study.machine.ranks, run)
        own_wait, _ = barrier.wait(study.machine.ranks, judged=False)
        explained = barrier.work + own_quiet + own_wait.chained
        each = (float(run.intervals.mean()) * 1e12 - explained) / max(own_overheads, 1)
        inside = min(max(each * overheads, 0), at_worst)
    interval = barrier.work + quiet + wait.chained + inside
    # The slowest rank's messages are under way while others still compute, which can hide them.
    hidden = min(quiet, wait.chained)
    low = barrier.work + quiet - hidden + min(wait.harmonic, wait.chained) - open_by
    high = barrier.work + quiet + max(wait.independent, wait.chained) + at_worst
    offsets = math.ceil(ranks / study.machine.ranks_per_node) if study.enclaves else ranks
    in_step = wait.chained / offsets if 1 < offsets <= _FEW_OFFSETS else 0
    margin = _MARGIN * wait.chained + in_step
    low, high = low - margin, high + margin
    high = min(high, max(_without_overlap(study, ranks, barrier.work + quiet), interval) + margin)
    doubts = []
    if at_worst + hidden > NEGLIGIBLE * interval:
        doubts.append("detours inside the collective matter, which the bounds only estimate")
    if open_by > NEGLIGIBLE * interval:
        doubts.append("the law of these detours is known only roughly for so many ranks")
    if in_step > NEGLIGIBLE * interval:
        doubts.append("so few ranks can fall into step with the detours")
    if not study.machine.network._is_embedded:
        doubts.append("it leaves out that messages take longer on a larger Merlin network")
    total = (study.app._iterations() or 1) / 1e12
    return Prediction(
        ranks=ranks,
        runtime=total * interval,
        low=total * max(low, barrier.work),
        high=total * high,
        baseline=total * (barrier.alone + quiet),
        method="bounds",
        reason=reason,
        bounds=(
            total * (barrier.work + quiet + wait.harmonic),
            total * (barrier.work + quiet + wait.independent),
        ),
    )._doubting(*doubts)
