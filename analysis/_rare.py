"""Loads that runs meet too seldom to tell their cost, which then follows from their lengths.

A meeting costs at most the time for which it holds some core. An application that waits for all its
ranks loses all of that, but for what falls into the time that a rank would have waited anyway.
"""

import dataclasses
import math
from collections.abc import Sequence

from detour._experiment import Experiment
from detour._loads import Load
from detour._schedulers import EDF
from detour._sources import PerNode
from detour._trace import Trace
from detour.analysis._mean import Mean
from detour.analysis._structure import fixed_compute, joins_all

# Of the time. Beyond that, meetings overlap too often for their costs to add up.
_MOST_HELD = 0.5


def _held(load: Load) -> float:
    """The share of the time for which it holds some core, if its meetings never overlap."""
    return load.copies * load.cost / load.period


def _separable(loads: Sequence[Load]) -> list[Load]:
    """Those of the loads whose cost can be worked out."""
    found: list[Load] = []
    for load in sorted(loads, key=_held):
        plain = not isinstance(load.source, Trace) and not isinstance(load.owner, PerNode)
        if plain and sum(map(_held, [*found, load])) < _MOST_HELD:
            found.append(load)
    return found


def worked_out(
    study: Experiment, loads: Sequence[Load], iteration: float, runtime: float, runs: float
) -> list[Load]:
    """Those whose cost follows more precisely from their lengths than from so many runs."""
    found = []
    for load in filter(lambda load: _separable([load]), loads):
        by = RareCost(study, [load], iteration, runtime).factors()
        scatter = 4 * load.cost * math.sqrt(load.meetings(runtime) / runs)
        found += [load] if (by.high - by.low) * runtime < scatter else []
    return _separable(found)


def worked_out_text(loads: Sequence[Load]) -> str:
    names = " and ".join(load.name.removeprefix("enclaves: ") for load in loads)
    return f"runs seldom meet {names}, whose cost is worked out instead"


def without(study: Experiment, loads: Sequence[Load]) -> Experiment:
    names = {load.name for load in loads}
    owners = [load.owner for load in loads]
    enclaves = [enclave for enclave in study.enclaves if enclave not in owners]
    scheduler = study.scheduler
    if isinstance(scheduler, EDF):
        left = {enclave.name for enclave in enclaves}
        own = [each for each in scheduler.reservations if each.enclave in left]
        scheduler = scheduler.replace(reservations=own)
    noise = [source for i, source in enumerate(study.noise) if f"noise[{i}]" not in names]
    return study.replace(noise=noise, enclaves=enclaves, scheduler=scheduler)


@dataclasses.dataclass(frozen=True)
class RareCost:
    """What some rare loads add to a study's run without them. Times are seconds.

    Attributes:
        iteration: The mean length of an iteration of that run.
        runtime: Its length, or infinity for a run so long that its start does not count.
    """

    study: Experiment
    loads: Sequence[Load]
    iteration: float
    runtime: float

    def _felt(self, load: Load) -> float:
        """The least share of a meeting that holds up its rank."""
        computes = fixed_compute(self.study.app) if joins_all(self.study.app) else None
        slack = max(self.iteration - (computes or 0), 0)
        return max(1 - slack / load.piece, 0) if load.piece else 0

    def _least_held(self, load: Load) -> float:
        if joins_all(self.study.app):
            # Meetings that reach into the same iteration may cost no more than one.
            reach, cost = load.span + self.iteration, load.cost_between_waits(2 * self.iteration)
            anywhere = 1 - (1 - min(reach / load.period, 1)) ** load.copies
            return float(anywhere) * cost / reach * self._felt(load)
        # Delays on different ranks need not add up at all.
        once = -math.expm1(-load.meetings(self.runtime)) / (self.runtime + load.span)
        own = load.source.cpu_share
        return min(max(own, once * load.work), _held(load)) * self._felt(load)

    def _factor(self, held: Sequence[float], free: float) -> float:
        """A run can also begin within a meeting, and then waits for the rest of it."""
        pairs = zip(held, self.loads, strict=True)
        return 1 / free + sum(share * load.piece / 2 for share, load in pairs) / self.runtime

    def factors(self) -> Mean:
        """How many times as long the run is with them."""
        most = [_held(load) for load in self.loads]
        least = [self._least_held(load) for load in self.loads]
        likely = [
            1 - (1 - load.cost_between_waits(self.iteration) / load.period) ** load.copies
            for load in self.loads
        ]
        value, low = (
            self._factor(held, math.prod(1 - share for share in held)) for held in (likely, least)
        )
        # A meeting that is under way at the start can run into the next.
        high = self._factor([share / (1 - sum(most)) for share in most], 1 - sum(most))
        return Mean(value, min(low, value), high)

    def added_to(self, rest: Mean) -> Mean:
        by = self.factors()
        return Mean(rest.value * by.value, rest.low * by.low, rest.high * by.high)
