"""What `predict` gives."""

import dataclasses

from detour._result import ratio
from detour.analysis._gev import GEV


@dataclasses.dataclass(frozen=True, kw_only=True)
class Prediction:
    """The expected run on another number of ranks. Times are seconds.

    Attributes:
        low: With `high`, a 95% confidence interval of the expected runtime.
        baseline: The runtime there with the cores to itself; None if that is not known.
        method: "gev", "emma", "bounds" or "hybrid"; or "simulate" if it ran that many ranks.
        reason: Why it took that method.
        warnings: The assumptions that do not hold.
        fit: The law of the intervals, if one was used for all of them.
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

    def _repr_html_(self) -> str:
        from detour.analysis._notebook import to_html

        return to_html(self)
