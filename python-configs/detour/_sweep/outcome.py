"""What a sweep gives."""

import functools
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from detour._base.csv_file import Row, write_csv
from detour._base.document import tables_with_paths
from detour._base.output_kinds import SWEEP, TABLE
from detour._base.outputs import checked_output, not_replaced
from detour._model.experiment import Experiment
from detour._readers.traces.reading import files_of
from detour._results.shown import ShownInNotebooks
from detour._sweep.cells import label
from detour._sweep.grid import Grid
from detour._sweep.store import FileStore, Store, fill_in, read_grid, result_of, write_file

if TYPE_CHECKING:
    import pandas as pd

    from detour._results.result import Result


class Sweep(ShownInNotebooks):
    """The outcome of `sweep` or `load`: a `Result` for each finished point, in the table's order.

    Attributes:
        fields: The paths that were varied.
        missing: The points that failed or have not run, each with its reason.
    """

    def __init__(self, grid: Grid, store: Store, inputs: Collection[Path] = ()) -> None:
        self._grid = grid
        self._inputs = inputs
        self._store = store
        self._points = [point for point in grid.points if point.figures is not None]
        self.fields = tuple(grid.units)
        self.missing = tuple(
            f"{grid.name(point)}: {point.error or 'it has not run yet.'}"
            for point in grid.points
            if point.figures is None
        )
        self._of_points = tuple(
            f"{grid.name(point)}: {message}" for point in self._points for message in point.warnings
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        """What needs a second look, each with its point."""
        return (*self._of_traces, *self._of_points)

    @functools.cached_property
    def _of_traces(self) -> list[str]:
        if self._grid.kind.name != "run" or not any(point.traces for point in self._points):
            return []
        from detour.analysis._predict.replicates import short_traces

        return short_traces(self)

    @functools.cached_property
    def experiment(self) -> Any:
        """The study that the points are changes of."""
        study = self._grid.study(self._grid.experiment, self._grid.traces)
        if not isinstance(study, Experiment):
            return study
        return study._stored_in(self._holders(), self._grid.checksums())

    def _holders(self) -> tuple[Path, ...]:
        return (*self._store.files(), *self._grid.holders)

    def __len__(self) -> int:
        return len(self._points)

    @overload
    def __getitem__(self, index: int) -> "Result": ...
    @overload
    def __getitem__(self, index: slice) -> "list[Result]": ...
    def __getitem__(self, index: int | slice) -> Any:
        chosen = self._points[index]
        points = chosen if isinstance(chosen, list) else [chosen]
        with self._store.reading() as read:
            results = [result_of(self._grid, point, read) for point in points]
        for result in results:
            result._stored_in(self._holders())
        return results if isinstance(chosen, list) else results[0]

    def __iter__(self) -> "Iterator[Result]":
        return (self[index] for index in range(len(self)))

    def _rows(self) -> list[Row]:
        return [point.values | (point.figures or {}) for point in self._points]

    def _columns(self) -> list[str]:
        figures = (column for point in self._points for column in point.figures or ())
        return list(dict.fromkeys([*self.fields, "seed", *figures]))

    def _label(self, field: str, value: object) -> str:
        """A value of a varied field's column, as people read it."""
        return label(value, self._grid.units.get(field, "1"))

    def _notes(self) -> list[str]:
        """What to warn of, kept short however many points there are."""
        notes = []
        if self.missing:
            count = f"{len(self.missing):,} of {len(self._grid.points):,} points"
            notes.append(
                f"the table lacks {count}, which the same sweep tries again. "
                f"The first is {self.missing[0]}"
            )
        if self._of_points:
            count = f"{sum(bool(point.warnings) for point in self._points):,} of {len(self):,}"
            notes.append(f"{count} points need a second look. The first is {self._of_points[0]}")
        return [*notes, *self._of_traces]

    def to_pandas(self) -> "pd.DataFrame":
        """One row for each point and seed. Times are seconds, sizes bytes, and parts text."""
        import pandas as pd

        table = pd.DataFrame(self._rows(), columns=self._columns())
        empty = [name for name in table if name not in self.fields and table[name].isna().all()]
        return table.astype(dict.fromkeys(empty, float))

    def _groups(self) -> dict[tuple[Any, ...], list[int]]:
        """The rows that differ in their seed alone, by the fields' values."""
        groups: dict[tuple[Any, ...], list[int]] = {}
        for row, point in enumerate(self._points):
            groups.setdefault(tuple(point.values[field] for field in self.fields), []).append(row)
        return groups

    def _means(self) -> list[Row]:
        from detour.analysis._predict.replicates import mean_slowdowns

        return mean_slowdowns(self)

    def means(self) -> "pd.DataFrame":
        """One row for each point: its mean `slowdown`, with a 95% interval from `low` to `high`.

        That covers the seeds, work that they may have missed, and the finite length of traces.
        """
        import pandas as pd

        return pd.DataFrame(self._means())

    def _study_files(self) -> set[Path]:
        points = self._grid.points
        studies = [self._grid.experiment, *(point.experiment for point in points)]
        names = {table["path"] for table in tables_with_paths(studies)}
        names.update(name for point in points for name in point.checksums)
        return {*self._inputs, *(file for name in names for file in files_of(Path(name)))}

    def _input_files(self) -> Iterator[Path]:
        yield from self._store.files()
        yield from self._study_files()

    def to_csv(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes that table. Text that a spreadsheet would run as a formula gets a ' in front.

        Args:
            force: Whether to replace a file that is no earlier table.
        """
        write_csv(checked_output(path, TABLE, [self], force=force), self._columns(), self._rows())

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes an HDF5 file, which `load` reads and `sweep` can add to.

        Args:
            force: Whether to replace a sweep with other points, or a file that is no sweep.
        """
        target = checked_output(path, SWEEP, self._study_files(), force=force)
        earlier = FileStore(self._grid.kind, target)
        is_sweep = SWEEP.is_in(target)
        if is_sweep and not force and not earlier.names() <= self._store.names():
            raise not_replaced(target, "it holds points that this sweep lacks.")
        write_file(target, self._grid, self._store, earlier if is_sweep and not force else None)

    def __repr__(self) -> str:
        missing = f", {len(self.missing):,} missing" if self.missing else ""
        return f"<Sweep: {len(self):,} points over {', '.join([*self.fields, 'seed'])}{missing}>"


def load_sweep(path: Path) -> Sweep:
    grid = read_grid(path)
    store = FileStore(grid.kind, path)
    fill_in(grid, store)
    return Sweep(grid, store)
