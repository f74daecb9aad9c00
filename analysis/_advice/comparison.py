"""Designs in the order of their runtimes, and how that reads."""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from detour._base.errors import DetourError, suggestion
from detour._base.units import readable_time
from detour._model.experiment import Experiment
from detour._results.shown import ShownInNotebooks, as_text

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True, kw_only=True)
class Design:
    """One of the designs that were compared. Times are seconds, and intervals hold 95%.

    Attributes:
        runtime: The mean over the seeds; `low` and `high` are its interval.
        slowdown: The runtime over that of the same design with its cores to itself.
        node_hours: The runtime on all its nodes, staging nodes included.
        behind: By what share of the best design's runtime it takes longer. `behind_low` and
            `behind_high` are the interval of that, from the differences seed by seed.
        tied_with: The designs that it cannot be told apart from.
        runtimes: One for each seed.
    """

    name: str
    experiment: Experiment = dataclasses.field(repr=False)
    runtime: float
    low: float
    high: float
    slowdown: float
    node_hours: float
    behind: float
    behind_low: float
    behind_high: float
    tied_with: tuple[str, ...]
    runtimes: tuple[float, ...] = dataclasses.field(repr=False)

    def _figures(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "experiment"}


def _listed(names: tuple[str, ...]) -> str:
    return " and ".join(f"“{name}”" for name in names)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison(ShownInNotebooks):
    """What `compare` found. It prints as a table, and `comparison[name]` is one design.

    Attributes:
        designs: By name, the fastest first.
        seeds: Those that every design ran with.
    """

    designs: Mapping[str, Design]
    seeds: tuple[int, ...]
    warnings: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Design:
        if name not in self.designs:
            raise DetourError(
                f"there is no design {name!r:.60}. {suggestion(str(name), self.designs)}"
            )
        return self.designs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.designs)

    def __len__(self) -> int:
        return len(self.designs)

    @property
    def best(self) -> Design:
        """The one with the least mean runtime. See its `tied_with` before you rely on that."""
        return next(iter(self.designs.values()))

    @property
    def answer(self) -> str:
        """The result in a sentence."""
        best, second, *_ = self.designs.values()
        if best.tied_with:
            return (
                f"“{best.name}” has the least mean runtime, {readable_time(best.runtime, 4)}, but "
                f"it cannot be told apart from {_listed(best.tied_with)}."
            )
        return (
            f"“{best.name}” is fastest, at {readable_time(best.runtime, 4)}. The next, "
            f"“{second.name}”, takes {second.behind:.2%} longer ({second.behind_low:.2%} to "
            f"{second.behind_high:.2%})."
        )

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each design, the fastest first."""
        import pandas as pd

        return pd.DataFrame([design._figures() for design in self.designs.values()]).set_index(
            "name"
        )

    def _table(self) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        header = ("design", "runtime", "95% interval", "behind the best", "slowdown", "node-hours")
        return header, [
            (
                each.name,
                readable_time(each.runtime, 4),
                f"{readable_time(each.low, 4)} to {readable_time(each.high, 4)}",
                f"{each.behind:+.2%} ({each.behind_low:+.2%} to {each.behind_high:+.2%})"
                if place
                else "-",
                f"{each.slowdown - 1:+.2%}",
                f"{each.node_hours:,.0f}" if each.node_hours >= 1000 else f"{each.node_hours:.4g}",
            )
            for place, each in enumerate(self.designs.values())
        ]

    def _notes(self) -> list[str]:
        """The ties that the answer does not name."""
        names = list(self.designs)
        return [
            f"“{name}” cannot be told apart from {_listed(later)}."
            for place, name in enumerate(names[1:], 1)
            if (later := tuple(n for n in self[name].tied_with if names.index(n) > place))
        ]

    def _data(self) -> dict[str, Any]:
        """For JSON."""
        designs = [design._figures() for design in self.designs.values()]
        return {"answer": self.answer, "best": self.best.name} | vars(self) | {"designs": designs}

    def _input_files(self) -> Iterator[Path]:
        for design in self.designs.values():
            yield from design.experiment._input_files()

    def __str__(self) -> str:
        return "\n".join([self.answer, "", as_text(*self._table()), *self._notes()])

    def __repr__(self) -> str:
        return f"<Comparison: {self.answer}>"
