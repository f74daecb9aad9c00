"""How far an answer may move because a measured trace is only a sample of its machine's noise.

An iteration waits for the worst of many stretches of the trace, one on each rank. A replay takes
the trace's stretches for all that there are. Here they are a sample, whose largest has an interval.
"""

import dataclasses
import math

import numpy as np

from detour._experiment import Experiment
from detour._loads import loads_of
from detour._schedulers import BestEffort
from detour._trace import Trace
from detour._units import readable_time
from detour.analysis._maxima import largest_of, mean_of_values
from detour.analysis._samples import Floats

_FEWEST_BLOCKS, _MOST_BLOCKS = 32, 2048
_MOST_WINDOWS = 2**21
# One long detour looks like a tail without a mean. Beyond the trace's length, the variance is taken
# to be finite.
_STEEPEST = 0.5
# Of the runtime: what a longer trace should leave open, and what this one may without a warning.
_WANTED = 0.01
_FEW = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class TraceSample:
    """What the finite length of one measured trace leaves open. Times are seconds.

    Attributes:
        name: That of its file.
        below: With `above`, how far the real machine's runtime may lie from the replay's, as shares
            of that, with 95% confidence.
        deciding: How many of its detours make half of what it costs.
        needed: About how long a trace would leave 1% open.
    """

    name: str
    length: float
    below: float
    above: float
    deciding: int
    needed: float

    @property
    def _matters(self) -> bool:
        return max(self.below, self.above) > _WANTED

    def _sentence(self) -> str:
        said = (
            f"{self.name} holds only {readable_time(self.length, 3)} of noise, so the real runtime "
            f"may be {self.below:.1%} shorter or {self.above:.1%} longer"
        )
        if self.deciding <= _FEW:
            few = "One detour makes" if self.deciding == 1 else f"{self.deciding} detours make"
            said += f". {few} half of its cost"
        return f"{said}. To narrow that to 1%, measure for about {readable_time(self.needed, 2)}"


class _Windows:
    """A trace in stretches of about an iteration, each with the detours that start in it."""

    def __init__(self, trace: Trace, iteration: float) -> None:
        self.count = int(min(max(trace._period / iteration, _FEWEST_BLOCKS), _MOST_WINDOWS))
        self.length = trace._period / self.count
        self._durations = trace.durations
        self._places = np.minimum(trace.starts / self.length, self.count - 1).astype(np.intp)
        self.stolen = np.bincount(self._places, self._durations, self.count)
        self._sorted = np.sort(self.stolen[self.stolen > 0])

    def _chances(self, ranks: float) -> Floats:
        """That each window with detours is the worst on so many ranks."""
        places = np.arange(self.count - len(self._sorted), self.count + 1)
        return np.diff((places / self.count) ** ranks)

    def worst(self, ranks: float) -> float:
        return float(self._chances(ranks) @ self._sorted)

    def deciding(self, ranks: float) -> int:
        """The fewest detours that make half of `worst`."""
        weights = np.zeros(self.count)
        hit = np.flatnonzero(self.stolen > 0)
        weights[hit[np.argsort(self.stolen[hit])]] = self._chances(ranks)
        costs = np.cumsum(np.sort(weights[self._places] * self._durations)[::-1])
        return 1 + int(np.searchsorted(costs, costs[-1] / 2))

    def blocks(self, ranks: float) -> tuple[Floats, float]:
        """Neighbours are joined, which keeps a burst together. With the blocks that ranks fill."""
        size = int(min(-(-self.count // _MOST_BLOCKS), ranks))
        worst = np.maximum.reduceat(self.stolen, np.arange(0, self.count, size))
        if (group := len(worst) // _MOST_BLOCKS) > 1:
            worst = worst[: len(worst) // group * group].reshape(-1, group).mean(axis=1)
        return worst[:, None], ranks / size


def _open_shares(blocks: Floats, size: float) -> tuple[float, float]:
    """How far the mean of the worst block may lie below and above a replay's, as shares of it."""
    replayed, real = mean_of_values(blocks, size), largest_of(blocks, size, _STEEPEST)
    return max(1 - real.low / replayed, 0), max(real.high / replayed - 1, 0)


def _sample(trace: Trace, ranks: float, iteration: float, lost: float, alone: bool) -> TraceSample:
    windows = _Windows(trace, iteration)
    each = iteration / windows.length
    # Where delays do not reach every rank, fewer of them count: as many as explain what is lost.
    while ranks >= 2 and each * windows.worst(ranks / 2) > lost * iteration:
        ranks /= 2
    # A collective can meet a second detour after the computation's.
    cost = lost if alone else min(lost, 2 * windows.worst(ranks) / windows.length)
    blocks, size = windows.blocks(ranks)
    below, above = _open_shares(blocks, size)
    # Once a trace is as long as all ranks' stretches together, its error falls with the root.
    spread = sum(_open_shares(blocks, min(size, len(blocks)))) / 2 * cost
    longer = max(size / len(blocks), 1) * max((spread / _WANTED) ** 2, 1)
    return TraceSample(
        name=trace.path.name,
        length=trace._period,
        below=below * cost,
        above=above * cost,
        deciding=windows.deciding(ranks),
        needed=trace._period * max(longer, 2 if max(below, above) * cost > _WANTED else 1),
    )


def trace_samples(
    study: Experiment, nodes: int, iteration: float, slowdown: float
) -> tuple[TraceSample, ...]:
    """For the study's traces on so many nodes, where an iteration under them is so long."""
    if not (0 < iteration < math.inf and 1 < slowdown < math.inf):
        return ()
    loads = loads_of(study)
    found = []
    for load in loads:
        if isinstance(load.source, Trace):
            # A scheduler that spreads an enclave's work leaves only its mean to matter.
            at_once = load.owner in study.noise or isinstance(study.scheduler, BestEffort)
            hosts = load.hosts * nodes / study.machine.nodes
            ranks = max(hosts, 1) if at_once and load.skew is None else 1
            found.append(_sample(load.source, ranks, iteration, 1 - 1 / slowdown, len(loads) == 1))
    return tuple(found)


def left_open(samples: tuple[TraceSample, ...]) -> tuple[float, float]:
    """The shares of the runtime that they leave open together, below it and above."""
    return math.hypot(*(s.below for s in samples)), math.hypot(*(s.above for s in samples))
