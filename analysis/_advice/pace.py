"""How long a run must be to meet a study's loads, and which are too rare for any run."""

import dataclasses
import math

from detour._model.experiment import Experiment
from detour._model.loads import Load, loads_of
from detour._model.sources import Source
from detour.analysis._predict.rare import worked_out

# The budget of a long run, in iterations of one rank of a plain BSP.
LONG = 2e7
_MOST_ITERATIONS = 10**6
_MEETINGS = 100
_USUAL_SEEDS = 5


def works_of(study: Experiment) -> list[Source]:
    return [enclave._source for enclave in study.enclaves if enclave._source]


def _comes_and_goes(load: Load) -> bool:
    """Whether the machine is often free of it, so that a short run may be too."""
    at_once = load.copies * load.span / load.period
    return at_once < (3 if load.skew is None else 0.25) and not load.source._is_measured


@dataclasses.dataclass(frozen=True)
class Pace:
    """How a study's run relates to the periods of its sources.

    Attributes:
        iterations: Those in the longest period.
        cost: Of one iteration on one node.
        together: The iterations in the longest period that all nodes share, or 0. Where each node
            has a phase of its own, a large machine holds all phases at once and a short run will
            do. Shared phases have to be sat through.
        random: Whether periods differ, so that it takes many to find the mean.
        rare: The iterations in which the machine meets the rarest load that matters often enough.
    """

    iterations: float
    cost: float
    together: float
    random: bool
    rare: float

    def length(self, nodes: int, budget: float, periods: int, least: int) -> int:
        """Whole periods, since a part of one holds a burst in one run and none in the next."""
        affordable = min(budget / (nodes * self.cost), 20_000)
        if self.together:
            most = 1000 if self.random else 40
            periods = max(periods, min(int(affordable / self.together), most))
            count = max(periods, math.ceil(least / self.together)) * self.together
        else:
            count = max(least, min(affordable / 4, max(20 * self.iterations, 200)))
            if periods * self.iterations * nodes * self.cost <= budget:
                count = max(count, periods * self.iterations)
        count = max(count, min(self.rare, LONG / (nodes * self.cost)))
        return min(math.ceil(count), _MOST_ITERATIONS)


def pace_of(study: Experiment, step: float, limit: float) -> Pace:
    """For iterations of `step` seconds, and a slowdown that is tolerated up to `limit`."""
    scheduler = study.scheduler
    aligned = scheduler._skew is not None
    loads = [] if scheduler._partition else works_of(study)
    shared = [source for source in study.noise if source.skew is not None]
    shared += loads if aligned else []
    cost = study._cost_of_rank() / (study.app._iterations() or 1)
    if (slices := scheduler._slices()) and not aligned:
        # Each core then steps through its own slices.
        stepped = any(load._is_random for load in loads) or (
            len(loads) > 1 and not scheduler._reserved()
        )
        cost += 2 * step / slices[0] * stepped * study.machine.threads_per_rank
    rare = [
        min(_MEETINGS / load.copies, 1) * load.period
        for load in loads_of(study)
        if _comes_and_goes(load) and load.skew is None
        if load.copies * load.source.cpu_share > (limit - 1) / 10
    ]
    return Pace(
        max((load._period for load in loads), default=0) / step,
        max(cost, 1) * study.machine.ranks_per_node,
        max((source._period for source in shared), default=0) / step,
        not all(source._is_regular for source in shared),
        max(rare, default=0) / step,
    )


def too_rare(study: Experiment, iteration: float, fixed: bool) -> list[Load]:
    """The loads whose cost is better worked out than taken from the longest affordable runs."""
    count = study.app._iterations() or 1
    if not fixed:
        each = study.machine.ranks * max(study._cost_of_rank() / count, 1)
        count = min(math.ceil(LONG / each), _MOST_ITERATIONS)
    runtime = count * iteration
    # Aligned work is sat through for whole periods, if the iterations allow three.
    longest = runtime if fixed else _MOST_ITERATIONS * iteration
    seldom = [
        load
        for load in loads_of(study)
        if _comes_and_goes(load)
        if (load.meetings(runtime) < _MEETINGS if load.skew is None else longest < 3 * load.period)
    ]
    return worked_out(study, seldom, iteration, runtime, _USUAL_SEEDS)
