"""The intervals that a prediction starts from, whether simulated or measured."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from detour._base.errors import DetourError
from detour._base.units import readable_time
from detour._model.apps import BSP
from detour._model.experiment import Experiment
from detour._model.loads import loads_of
from detour._results.inputs import with_same_inputs
from detour._results.result import Result
from detour.analysis._evt.measured import Intervals
from detour.analysis._evt.samples import Floats
from detour.analysis._predict.bounds import NEGLIGIBLE
from detour.analysis._predict.structure import fixed_compute, growth_of_messages, is_one_maximum

OTHER_SHAPE = "an iteration of this application is not one maximum over all ranks"


@dataclasses.dataclass(frozen=True)
class Observed:
    """One or more runs of one application on one machine. Times are seconds.

    Attributes:
        times: A row of intervals for each run.
        quiet: The same for their baselines.
        pooled: Whether all intervals are taken to have one law.
        result: The first run, if they are simulated.
        per_rank: Iterations by ranks, if each rank's times were measured.
        warnings: Those of the runs that hold for any run of their study.
    """

    ranks: int
    times: Floats
    runtime: float
    pooled: bool
    quiet: Floats | None = None
    baseline: float | None = None
    result: Result | None = None
    per_rank: Floats | None = None
    warnings: tuple[str, ...] = ()

    @property
    def study(self) -> Experiment | None:
        return None if self.result is None else self.result.experiment

    @property
    def disturbed(self) -> bool:
        """Whether there are detours, as there are on any real machine."""
        return self.study is None or self.study != self.study._alone()

    @property
    def is_random(self) -> bool:
        """Whether the computation's length is drawn, so that even quiet intervals grow."""
        study = self.study
        return study is not None and bool(study.app._steps()) and fixed_compute(study) is None

    @property
    def has_aligned_loads(self) -> bool:
        return self.study is not None and any(x.skew is not None for x in loads_of(self.study))

    @property
    def are_maxima(self) -> bool:
        """A trace's intervals end at collectives, but differ, so each needs a law of its own."""
        if self.study is None or is_one_maximum(self.study.app):
            return True
        return self.study.app._is_replayed and not self.pooled

    def growth(self, ranks: int) -> float:
        """How much longer a run's messages take on that many ranks."""
        if self.study is None:
            return 0
        return len(self.times[0]) * growth_of_messages(self.study, ranks)

    def doubts(self, ranks: int) -> list[str]:
        """What holds for any method that starts from these intervals."""
        if self.study is None:
            return []
        if self.study.storage is not None:
            return ["it leaves out that more ranks write more to the same file system"]
        if not self.study.machine.network._is_embedded:
            return ["it leaves out that messages take longer on a larger Merlin network"]
        if self.study.app._is_replayed:
            each = growth_of_messages(self.study.replace(app=BSP(0, 1)), ranks)
            if abs(each) * len(self.times[0]) > NEGLIGIBLE * self.runtime:
                return ["it leaves out how the trace's collectives change with the ranks"]
        return []

    def unseen(self, ranks: int, runtime: float) -> list[str]:
        """What holds for a method that knows of no detours but those in these intervals."""
        measured = self.ranks * self.runtime * len(self.times)
        if self.study is not None or ranks <= self.ranks * len(self.times):
            return []
        if not math.isfinite(spent := ranks * runtime):
            return []
        return [
            f"the intervals cover {readable_time(measured, 2)} of rank-time and the target spends "
            f"{readable_time(spent, 2)}, so they cannot hold its rarest detours, and the interval "
            "leaves those out. Measure the noise for longer, and give it as a profile"
        ]


def _replicates(given: object) -> list[Result]:
    results: list[Any] = list(given) if isinstance(given, Iterable) else [given]
    if not results or not all(isinstance(result, Result) for result in results):
        raise DetourError(
            f"result: {given!r:.60} is no Result. Give what run or load returns, a list of such "
            "runs, or Intervals."
        )
    first = results[0].experiment
    for index, result in enumerate(results):
        if result.experiment.replace(seed=first.seed) != first:
            raise DetourError(
                f"result[{index}]: its experiment differs from the first in more than the seed. "
                "Predict from each on its own."
            )
        if [*result.checksums.values()] != [*results[0].checksums.values()]:
            raise DetourError(
                f"result[{index}]: its schedule or MPI trace differs from the first's, though the "
                "path is the same. Predict from each on its own."
            )
    if len({result.experiment.seed for result in results}) < len(results):
        raise DetourError("result: two runs have one seed, and so are one run. Give each once.")
    return results


def observed(given: object) -> Observed:
    if isinstance(given, Intervals):
        times = np.atleast_2d(given.times)
        runtime = float(times.sum(axis=1).mean())
        return Observed(given.ranks, times, runtime, len(times) == 1, per_rank=given.per_rank)
    results = _replicates(given)
    first = results[0]
    if len(first.intervals) == 0:
        raise DetourError(
            "result: it has no intervals to predict from. Run a motif that repeats a collective."
        )
    first = with_same_inputs(first)
    quiet = [r.baseline_intervals for r in results if r.baseline_intervals is not None]
    baselines = [r.baseline for r in results if r.baseline is not None]
    return Observed(
        ranks=len(first.finish_times),
        times=np.array([result.intervals for result in results]),
        runtime=float(np.mean([result.runtime for result in results])),
        pooled=len(results) == 1 or not first.experiment.app._is_replayed,
        quiet=np.array(quiet) if quiet else None,
        baseline=float(np.mean(baselines)) if baselines else None,
        result=first,
        warnings=tuple(dict.fromkeys(said for r in results for said in r._lasting_warnings)),
    )
