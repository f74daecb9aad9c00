"""How far an answer may move because a measured trace is only a sample of its machine's noise.

An iteration waits for the worst of many stretches of the trace, one on each rank. A replay takes
the trace's stretches for all that there are. Here they are a sample, whose largest has an interval.
"""

import dataclasses
import math

import numpy as np

from detour._base.units import readable_time
from detour._model.experiment import Experiment
from detour._model.loads import loads_of
from detour._model.trace import Trace
from detour.analysis._evt.maxima import largest_of, mean_of_values
from detour.analysis._evt.mean import Mean
from detour.analysis._evt.samples import Floats
from detour.analysis._predict.structure import joins_all

_FEWEST_BLOCKS, _MOST_BLOCKS = 32, 2048
_MOST_WINDOWS = 2**21
# Of the runtime: what a longer trace should leave open, and what this one may without a warning.
_WANTED = 0.01
_FEW = 10
_MOST_HIDDEN = 3
_MOST_FEEDBACK = 0.8


def _roughly(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return readable_time(seconds, 2)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TraceSample:
    """What the finite length of one measured trace leaves open. Times are seconds.

    Attributes:
        name: That of its file.
        below: With `above`, how far the real machine's runtime may lie from the replay's, as shares
            of that, with 95% confidence.
        deciding: How many of its stretches, each as long as an iteration, make half of its cost.
        needed: About how long a trace would leave 1% open, if that held no new kind of detour.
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
            few = "moment" if self.deciding == 1 else f"{self.deciding} moments"
            said += f". A few detours decide this: half of the loss comes from its worst {few}"
        return (
            f"{said}. To narrow that to 1%, measure the noise for at least "
            f"{_roughly(self.needed)}, and then ask again"
        )


class _Windows:
    """A trace in stretches of about an iteration, each with the detours that start in it."""

    def __init__(self, trace: Trace, iteration: float) -> None:
        self.count = int(min(max(trace._period / iteration, _FEWEST_BLOCKS), _MOST_WINDOWS))
        self.length = trace._period / self.count
        places = np.minimum(trace.starts / self.length, self.count - 1).astype(np.intp)
        self.stolen = np.bincount(places, trace.durations, self.count)
        self._sorted = np.sort(self.stolen[self.stolen > 0])

    def _chances(self, ranks: float) -> Floats:
        """That each window with detours is the worst on so many ranks."""
        places = np.arange(self.count - len(self._sorted), self.count + 1)
        return np.diff((places / self.count) ** ranks)

    def worst(self, ranks: float) -> float:
        return float(self._chances(ranks) @ self._sorted)

    def deciding(self, ranks: float) -> int:
        """The fewest windows that make half of `worst`."""
        costs = np.cumsum((self._chances(ranks) * self._sorted)[::-1])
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
    # One long detour looks like a tail without a mean, which no machine has.
    replayed, real = mean_of_values(blocks, size), largest_of(blocks, size, tame=True)
    return max(1 - real.low / replayed, 0), max(real.high / replayed - 1, 0)


def _reached(windows: _Windows, ranks: float, lost: float) -> float:
    """Where delays do not reach every rank, fewer of them count: as many as explain the loss."""
    while ranks >= 2 and windows.worst(ranks / 2) > lost * windows.length:
        ranks /= 2
    return ranks


def _sample(trace: Trace, windows: _Windows, ranks: float, lost: float, alone: bool) -> TraceSample:
    """`lost` is the share of the runtime that all loads cost together."""
    worst = windows.worst(ranks) / windows.length
    # Waits hide the first part of every detour, but not its being longer. And a collective can
    # meet a second detour after the computation's.
    cost = max(min(worst, _MOST_HIDDEN * lost), lost if alone else min(lost, 2 * worst))
    # A longer iteration meets more detours, which makes it longer still.
    growth = math.log2(windows.worst(2 * ranks) / windows.worst(ranks))
    cost /= 1 - min(growth * cost, _MOST_FEEDBACK)
    blocks, size = windows.blocks(ranks)
    below, above = _open_shares(blocks, size)
    # Once a trace is as long as all ranks' stretches together, its error falls with the root.
    spread = sum(_open_shares(blocks, min(size, len(blocks)))) / 2 * cost
    longer = max(size / len(blocks), 1) * max((spread / _WANTED) ** 2, 1)
    return TraceSample(
        name=trace._label,
        length=trace._period,
        below=min(below * cost, lost),
        above=above * cost,
        deciding=windows.deciding(ranks),
        needed=trace._period * max(longer, 2 if max(below, above) * cost > _WANTED else 1),
    )


def trace_samples(
    study: Experiment, nodes: int, iteration: float, slowdown: float | None
) -> tuple[TraceSample, ...]:
    """For the study's traces on so many nodes, where an iteration under them is so long."""
    if not (0 < iteration < math.inf and (slowdown is None or 1 < slowdown < math.inf)):
        return ()
    loads = loads_of(study)
    found = []
    for load in loads:
        if isinstance(load.source, Trace):
            # A scheduler that spreads an enclave's work leaves only its mean to matter.
            at_once = load.owner in study.noise or study.scheduler._is_immediate
            hosts = load.hosts * nodes / study.machine.nodes
            ranks = max(hosts, 1) if at_once and load.skew is None else 1
            windows = _Windows(load.source, iteration)
            # Without a baseline, the loss is that of an application that waits for all ranks.
            lost = 1 - 1 / slowdown if slowdown else min(windows.worst(ranks) / windows.length, 1)
            if not joins_all(study.app):
                ranks = _reached(windows, ranks, lost)
            found.append(_sample(load.source, windows, ranks, lost, len(loads) == 1))
    return tuple(found)


def left_open(samples: tuple[TraceSample, ...]) -> tuple[float, float]:
    """The shares of the runtime that they leave open together, below it and above."""
    return math.hypot(*(s.below for s in samples)), math.hypot(*(s.above for s in samples))


def widened_by(samples: tuple[TraceSample, ...], mean: Mean) -> Mean:
    """A runtime or a slowdown, with what they leave open added to its interval."""
    return mean.widened(*(share * mean.value for share in left_open(samples)))
