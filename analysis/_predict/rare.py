"""Loads that runs meet too seldom to tell their cost, which then follows from their lengths.

A meeting costs at most the time for which it holds some core. An application that waits for all its
ranks loses all of that, but for what falls into the time that a rank would have waited anyway.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from detour._model.apps import App
from detour._model.experiment import Experiment
from detour._model.loads import Load
from detour.analysis._evt.mean import Mean
from detour.analysis._predict.structure import communicates, fixed_compute, joins_all

# Of the time. Beyond that, meetings overlap too often for their costs to add up.
_MOST_HELD = 0.5


def _held(load: Load) -> float:
    """The share of the time for which it holds some core, if its meetings never overlap."""
    return load.copies * load.cost / load.period


def _is_plain(load: Load, app: App) -> bool:
    """Tasks move away from a core that is held, and work that outlasts its period piles up."""
    if load.source._is_measured or load.is_one_of_several or app._takes_whole_nodes:
        return False
    if not load.holds_rank:
        return False
    return load.span < load.period and (communicates(app) or load.source._spread is None)


def _separable(loads: Sequence[Load], app: App) -> list[Load]:
    """Those of the loads whose cost can be worked out."""
    found: list[Load] = []
    for load in sorted(loads, key=_held):
        if _is_plain(load, app) and sum(map(_held, [*found, load])) < _MOST_HELD:
            found.append(load)
    return found


def _rest(cost: float, most: float) -> float:
    """The mean of what is left of `cost` from a random moment on, if no more than `most` counts."""
    return cost / 2 if most >= cost else most * (1 - most / cost / 2)


def _most_meetings(load: Load, runtime: float) -> float:
    """The mean number of them on the core that has the most."""
    from scipy.special import pdtr

    each = (runtime / (1 - load.source.cpu_share) + load.span) / load.period
    if load.source._is_memoryless:
        counts = np.arange(math.ceil(2 * each + 40))
        return float(np.sum(1 - pdtr(counts, each) ** load.copies))
    whole, part = divmod(each, 1)
    if load.skew is not None:
        return whole + min(part + (load.cost - load.work) / load.period, 1)
    return float(whole + 1 - (1 - part) ** load.hosts)


def worked_out(
    study: Experiment, loads: Sequence[Load], iteration: float, runtime: float, runs: float
) -> list[Load]:
    """Those whose cost follows more precisely from their lengths than from so many runs."""
    found = []
    for load in filter(lambda load: _separable([load], study.app), loads):
        by = RareCost(study, [load], iteration, runtime).factors()
        scatter = 4 * load.cost * math.sqrt(load.meetings(runtime) / runs)
        found += [load] if (by.high - by.low) * runtime < scatter else []
    return _separable(found, study.app)


def worked_out_text(loads: Sequence[Load]) -> str:
    names = " and ".join(load.name.removeprefix("enclaves: ") for load in loads)
    return f"runs seldom meet {names}, whose cost is worked out instead"


def without(study: Experiment, loads: Sequence[Load]) -> Experiment:
    names = {load.name for load in loads}
    owners = [load.owner for load in loads]
    enclaves = [enclave for enclave in study.enclaves if enclave not in owners]
    scheduler = study.scheduler._for_only([enclave.name for enclave in enclaves])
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
        """The least share of a meeting that holds up the application."""
        app = self.study.app
        computes = fixed_compute(self.study)
        if not load.piece or not app._steps():
            return 0
        if joins_all(app):
            slack = self.iteration - (computes or 0)
        elif computes and communicates(app):
            slack = self.iteration - computes
        else:
            # Any rank but the slowest has time to spare, and saves it up over the whole run.
            even = computes is not None and math.isclose(self.iteration, computes)
            slack = 0 if even else self.runtime * (1 - (computes or 0) / self.iteration)
        return min(max(1 - slack / load.piece, 0), 1)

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

    def _at_start(self, load: Load, free: float) -> Mean:
        """What a run that begins within a meeting loses by that, as a share of its length."""
        if self.runtime == math.inf:
            return Mean(0, 0, 0)
        reach = load.reach(self.runtime)
        least = max(_rest(load.work, max(reach - load.piece, 0)), load.piece**2 / load.work / 2)
        most = _rest(load.cost, (reach + load.piece) * load.cost / load.work)
        # A random moment is more likely to lie in a long meeting.
        most += (load.source._spread or 0) ** 2 / load.work / 2
        # The host that has a periodic meeting now has none for the rest of the period.
        own = 0 if load.source._is_memoryless else self.runtime * load.cost / load.period / free
        likely = (least + most) / 2 - min(own, load.cost / 2)
        # The meeting can also run into another.
        ends = (likely, least - min(own, load.cost), most / free**2)
        return Mean(*(end / self.runtime for end in ends))

    def _without_messages(self) -> Mean:
        """Each rank then loses its own meetings, and the run ends with the one that has most."""
        least = max(map(self._least_held, self.loads))
        free = 1 - sum(load.source.cpu_share for load in self.loads)
        if self.runtime == math.inf:
            return Mean(1 / free, 1 / (1 - least), 1 / free)
        likely = most = 0.0
        for load in self.loads:
            reach = load.reach(self.runtime / free)
            longest = min(load.work, reach + load.piece)
            # Only a part of a meeting may fall into the run.
            part = (self.runtime + _rest(load.work, reach)) / (self.runtime + load.span)
            likely += min(part * load.work, longest) * _most_meetings(load, self.runtime)
            most += longest * _most_meetings(load, self.runtime / free)
        low, high = 1 + least, 1 + most / self.runtime
        return Mean(max(1 + likely / self.runtime, low), low, high)

    def factors(self) -> Mean:
        """How many times as long the run is with them."""
        if not communicates(self.study.app):
            return self._without_messages()
        most = [_held(load) for load in self.loads]
        least = [self._least_held(load) for load in self.loads]
        likely = [
            1 - (1 - load.cost_between_waits(self.iteration) / load.period) ** load.copies
            for load in self.loads
        ]
        value, low = (1 / math.prod(1 - share for share in held) for held in (likely, least))
        high = 1 / (free := 1 - sum(most))
        for index, load in enumerate(self.loads):
            start = self._at_start(load, free)
            value += likely[index] * start.value
            low += least[index] * start.low
            high += most[index] * start.high
        return Mean(value, min(low, value), high)

    def added_to(self, rest: Mean) -> Mean:
        by = self.factors()
        return Mean(rest.value * by.value, rest.low * by.low, rest.high * by.high)
