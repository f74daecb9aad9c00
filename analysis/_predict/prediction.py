"""What `predict` gives."""

import dataclasses

from detour._model.experiment import Experiment
from detour._results.result import ratio
from detour._results.shown import ShownInNotebooks
from detour.analysis._evt.gev import GEV
from detour.analysis._evt.mean import Mean
from detour.analysis._predict.trace_sample import TraceSample, trace_samples, widened_by


@dataclasses.dataclass(frozen=True, kw_only=True)
class Prediction(ShownInNotebooks):
    """The expected run on another number of ranks. Times are seconds.

    Attributes:
        low: With `high`, a 95% confidence interval of the expected runtime.
        baseline: The runtime there with the cores to itself; None if that is not known.
        method: "gev", "emma", "bounds" or "hybrid"; or "simulate" if it ran that many ranks.
        reason: Why it took that method.
        warnings: Those of the runs behind it, and the errors that the interval cannot hold.
        traces: For each measured trace, the part of the interval that its finite length makes.
        fit: The maximum likelihood law of the intervals, if they were fitted as one.
        block: For "gev": the ranks from which on it took a maximum to have an extreme value law.
        bounds: For "bounds": the harmonic and the independent runtime.
        check: The simulation of that many ranks, if one was asked for.
    """

    ranks: int
    runtime: float
    low: float
    high: float
    baseline: float | None
    method: str
    reason: str = ""
    warnings: tuple[str, ...] = ()
    traces: tuple[TraceSample, ...] = dataclasses.field(default=(), repr=False)
    block: int | None = dataclasses.field(default=None, repr=False)
    fit: GEV | None = dataclasses.field(default=None, repr=False)
    bounds: tuple[float, float] | None = dataclasses.field(default=None, repr=False)
    check: "Prediction | None" = dataclasses.field(default=None, repr=False)

    @property
    def slowdown(self) -> float | None:
        return ratio(self.runtime, self.baseline)

    @property
    def error(self) -> float | None:
        """How far the runtime is above that of `check`, as a share of it."""
        relative = None if self.check is None else ratio(self.runtime, self.check.runtime)
        return None if relative is None else relative - 1

    def _doubting(self, *doubts: str) -> "Prediction":
        said = (f"predict: {doubt}." for doubt in doubts)
        return dataclasses.replace(self, warnings=(*self.warnings, *said))

    def _with_traces(self, study: Experiment, iterations: int) -> "Prediction":
        """Widened by what the finite length of the study's traces leaves open."""
        nodes = -(-self.ranks // study.machine.ranks_per_node)
        iteration = self.runtime / iterations
        traces = trace_samples(study, nodes, iteration, self.slowdown)
        if not traces:
            return self
        found = widened_by(traces, Mean(self.runtime, self.low, self.high)).at_least(0)
        widened = dataclasses.replace(self, low=found.low, high=found.high, traces=traces)
        return widened._doubting(*(trace._sentence() for trace in traces if trace._matters))
