"""A sweep's runs, gathered into points whose seeds are replicates."""

from collections.abc import Sequence

import numpy as np

from detour._base.errors import DetourError, suggestion
from detour._sweep.outcome import Sweep
from detour.analysis._evt.mean import Mean
from detour.analysis._evt.samples import Floats
from detour.analysis._predict.replicates import replicated

Key = tuple[str, ...]
_TIMES = ("runtime", "baseline", "makespan", ".mean", ".max")


def is_time(column: str) -> bool:
    return column.endswith(_TIMES)


def is_share(column: str) -> bool:
    return column.endswith(("efficiency", "upper_limit", "compute_share"))


class Points:
    """The table of a sweep.

    Attributes:
        fields: The varied paths.
        labels: For each field, every run's value as text.
        varying: The fields that have more than one label.
        of_storage: Whether the studies are of the file system alone, and so have no ranks.
        others: The fields less those that set the number of ranks.
    """

    def __init__(self, sweep: Sweep) -> None:
        if not isinstance(sweep, Sweep):
            raise DetourError(f"sweep: {sweep!r:.60} is no Sweep. Give what sweep or load returns.")
        if len(sweep) == 0:
            raise DetourError("sweep: none of its runs has finished. Run it again to resume it.")
        self.sweep = sweep
        self.table = sweep.to_pandas()
        self.fields = list(sweep.fields)
        self.labels = {
            field: [sweep._label(field, value) for value in self.table[field]]
            for field in self.fields
        }
        self.varying = [field for field in self.fields if len(set(self.labels[field])) > 1]
        self.of_storage = sweep._grid.kind.name == "storage"
        self.ranks = np.asarray(
            np.zeros(len(sweep)) if self.of_storage else self.table["ranks"], np.int64
        )
        by_preference = sorted(self.fields, key=lambda field: field != "machine.nodes")
        scale = next(filter(self._sets_scale, by_preference), None)
        self.others = self.fields if scale is None else self.apart_from(scale)

    @property
    def has_replicates(self) -> bool:
        return len(self.groups(self.fields)) < len(self.sweep)

    def _sets_scale(self, field: str) -> bool:
        lines = self.groups(self.apart_from(field)).values()
        return any(len(set(self.ranks[rows])) > 1 for rows in lines)

    def apart_from(self, field: str) -> list[str]:
        """The fields that do not change in step with this one."""
        count = len(set(self.labels[field]))
        return [
            other
            for other in self.fields
            if not count == len(set(self.labels[other])) == len(self.groups([field, other]))
        ]

    def groups(self, fields: Sequence[str]) -> dict[Key, list[int]]:
        """The rows for each combination of those fields' labels, in the sweep's order."""
        found: dict[Key, list[int]] = {}
        for row in range(len(self.table)):
            found.setdefault(tuple(self.labels[field][row] for field in fields), []).append(row)
        return found

    def name(self, fields: Sequence[str], key: Key) -> str:
        """A label like "Barrier()" speaks for itself, and one such as "10 ms" needs its field."""
        return ", ".join(
            label if "(" in label else f"{self.short(field)} = {label}"
            for field, label in zip(fields, key, strict=True)
        )

    def short(self, field: str) -> str:
        """The end of a path, if that tells it from the others."""
        last = field.rsplit(".", 1)[-1]
        return last if sum(other.endswith(last) for other in self.fields) == 1 else field

    def mean(self, name: str, rows: Sequence[int], *, paired: bool = False) -> Mean:
        """Of a column, over the seeds of one point.

        Args:
            paired: Whether it is to be compared with other points, which share its traces.
        """
        if name not in ("slowdown", "runtime") or self.of_storage or (len(rows) < 2 and not paired):
            return Mean.of(self.numbers(name)[rows])
        return replicated(self.sweep, rows, name, paired)

    def numbers(self, name: str) -> Floats:
        return self.table[name].to_numpy(np.float64, na_value=np.nan)

    def column(self, name: str) -> Floats:
        """The same for a name that the user gave."""
        known = [str(column) for column in self.table.columns if column not in self.fields]
        if name not in known:
            raise DetourError(f"value: there is no {name!r:.60}. {suggestion(str(name), known)}")
        try:
            values = self.numbers(name)
        except (TypeError, ValueError):
            raise DetourError(f"value: {name} is no number. Give one such as runtime.") from None
        if np.isnan(values).all():
            remedy = "Sweep with the baseline" if name == "slowdown" else "Choose another"
            raise DetourError(f"value: no run of the sweep has a {name}. {remedy}.")
        return values
