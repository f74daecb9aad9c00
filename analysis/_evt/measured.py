"""Intervals measured on a real machine, and the tables and HDF5 files that hold them."""

import dataclasses
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from detour._base.errors import DetourError, argument, suggestion
from detour._base.fields import absolute_path
from detour._base.hdf5_checks import require_sound_heaps, verified
from detour._base.units import readable_time
from detour._load import load
from detour._readers.tables.cells import key_and_unit, per_second
from detour.analysis._evt.samples import Floats, counted, with_mask

if TYPE_CHECKING:
    from detour._readers.tables.table import Table

_MOST_VALUES = 2**27
_AXES = {
    "run": ("run", "runid", "trial", "replicate", "seed"),
    "iteration": ("iteration", "iter", "it", "step", "timestep", "index", "sample"),
    "rank": ("rank", "mpirank", "rankid", "process", "proc", "pe", "task"),
}
_RANKS = ("ranks", "nranks", "numranks", "nprocs", "numprocs", "np", "procs", "processes")
_ONE_RANK = re.compile(r"(?:[a-z]*(?:rank|process|proc)|pe|task|r|p)?(\d+)([a-z]*)")
_ONE_RUN = re.compile(r"[a-z]*(?:run|trial|seed)(\d+)([a-z]*)")
_LENGTH = re.compile(r".*(times?|durations?|intervals?|elapsed|length|latency)")
_MOMENT = re.compile(r"(start|begin|end|stop|finish|timestamp|date).*")


def _checked(times: ArrayLike, name: str, dimensions: tuple[int, ...], axis: int) -> Floats:
    """Iterations, which lie along `axis`, are left out if all their times are masked."""
    try:
        values, masked = with_mask(times)
    except (TypeError, ValueError):
        raise DetourError(f"{name}: give numbers of seconds, in rows of equal length.") from None
    if masked.all():
        cause = "all are masked" if values.size else "there are none"
        raise DetourError(f"{name}: {cause}. Give at least a few dozen.")
    if values.ndim not in dimensions:
        wanted = " or ".join(map(str, dimensions))
        raise DetourError(f"{name}: they have {values.ndim} dimensions. Give {wanted}.")
    if (wrong := ~np.isfinite(values) | (values < 0)).any():
        at = np.unravel_index(np.argmax(wrong), values.shape)
        cause = "negative" if np.isfinite(values[at]) else "not finite"
        raise DetourError(
            f"{name}{[*map(int, at)]}: {values[at]} is {cause}. Correct or remove it."
        )
    others = tuple(each for each in range(values.ndim) if each != axis % values.ndim)
    left_out = masked.all(axis=others, keepdims=True)
    if (partly := masked & ~left_out).any():
        at = np.unravel_index(np.argmax(partly), values.shape)
        raise DetourError(
            f"{name}{[*map(int, at)]}: it is masked or a fill value, and other times of its "
            "iteration are not. Mask or remove the whole iteration."
        )
    values = values.compress(~left_out.ravel(), axis)
    values.flags.writeable = False
    return values


@dataclasses.dataclass(frozen=True, eq=False, init=False, repr=False)
class Intervals:
    """How long each iteration of a real run took at its slowest rank, in seconds.

    Attributes:
        times: One for each iteration; or runs by iterations, for the same run made several times.
        ranks: The ranks of the measured run.
        per_rank: Iterations by ranks, where each rank's time is known, and otherwise None. `times`
            holds the largest of each row.
    """

    times: Floats
    ranks: int
    per_rank: Floats | None

    def __init__(self, times: ArrayLike, ranks: int, *, per_rank: ArrayLike | None = None) -> None:
        each = None if per_rank is None else _checked(per_rank, "per_rank", (2,), 0)
        slowest, ranks = _checked(times, "times", (1, 2), -1), counted(ranks, "ranks")
        if each is not None and each.shape[1] != ranks:
            raise DetourError(
                f"ranks: there are times of {each.shape[1]:,} ranks, not of {ranks:,}. Give that "
                "number, with one row for each iteration."
            )
        if each is not None and not np.array_equal(each.max(axis=1), slowest):
            raise DetourError("times: they are not per_rank.max(axis=1). Give that.")
        vars(self).update(times=slowest, ranks=ranks, per_rank=each)

    def __repr__(self) -> str:
        count = " runs of ".join(f"{length:,}" for length in self.times.shape)
        mean = readable_time(float(self.times.mean()))
        return f"<Intervals: {count} on {self.ranks:,} ranks, of {mean} on average>"


def _gathered(path: Path, cube: Floats, has_ranks: bool, ranks: int | None) -> Intervals:
    """From runs by iterations by ranks."""
    if ranks is None and not has_ranks:
        raise DetourError(f"{path}: it does not say how many ranks ran. Give `ranks`.")
    if has_ranks and ranks not in (None, cube.shape[2]):
        raise DetourError(f"{path}: it has {cube.shape[2]:,} ranks, not {ranks:,}. Omit `ranks`.")
    times = cube.max(axis=2)
    if len(cube) > 1:
        return Intervals(times, ranks or cube.shape[2])
    return Intervals(times[0], ranks or cube.shape[2], per_rank=cube[0] if has_ranks else None)


def _numbered(table: "Table", pattern: re.Pattern[str]) -> list[int]:
    """The columns with names like rank0 and rank1, in the order of their numbers."""
    found = [(m, i) for i, key in enumerate(table.keys) if (m := pattern.fullmatch(key))]
    numbers = {int(match[1]): i for match, i in found}
    first = min(numbers, default=0)
    if len(found) > 1 and (first > 1 or max(numbers) - first + 1 != len(found)):
        raise DetourError(
            f"{table.path}: columns such as {table.names[found[0][1]]!r:.60} are numbered with "
            "gaps or repeats. Keep one for each rank or run, or name one column as `column`."
        )
    return [numbers[number] for number in sorted(numbers)] if len(found) > 1 else []


def _time_column(table: "Table", taken: set[int | None]) -> int:
    free = [i for i, key in enumerate(table.keys) if i not in taken and not _MOMENT.fullmatch(key)]
    with_unit = [i for i in free if table.units[i]]
    likely = [i for i in free if table.units[i] or _LENGTH.fullmatch(table.keys[i])]
    for columns in (with_unit, likely, [i for i in free if table.names[i]]):
        if len(columns) == 1:
            return columns[0]
    remedy = "" if table.has_header else ", or give `ranks` if there is a column for each"
    raise DetourError(
        f"{table.path}: it is not clear which column holds the intervals' lengths. Give `column` "
        f"as one of {', '.join(map(repr, table.names[:12])):.300}{remedy}."
    )


def _positions(table: "Table", column: int | None, axis: str) -> NDArray[np.intp]:
    """Each row's place along an axis. Runs and ranks may have names."""
    if column is None:
        return np.zeros(len(table), dtype=np.intp)
    try:
        return np.unique(table.numbers(column), return_inverse=True)[1]
    except DetourError:
        labels = table.text(column)
        if axis == "iteration" or not all(labels) or labels[0][0].isdigit():
            raise
        order = {label: i for i, label in enumerate(dict.fromkeys(labels))}
        return np.array([order[label] for label in labels])


def _arranged(table: "Table", axes: dict[str, int | None], values: Floats) -> Floats:
    """The table's rows of values, as runs by iterations by ranks by values."""
    run, iteration, rank = (_positions(table, column, axis) for axis, column in axes.items())
    if axes["iteration"] is None:
        group = run * (rank.max() + 1) + rank
        order = np.argsort(group, kind="stable")
        iteration[order] = np.arange(len(table)) - np.searchsorted(group[order], group[order])
    shape = [int(places.max()) + 1 for places in (run, iteration, rank)]
    order = np.lexsort((rank, iteration, run))
    same = np.all([np.diff(places[order]) == 0 for places in (run, iteration, rank)], axis=0)
    if same.any():
        first, second = order[np.argmax(same) :][:2]
        raise DetourError(
            f"{table.place(second)}: it repeats the iteration of {table.place(first)}. Remove "
            "one, or tell them apart in a column named rank or run."
        )
    if shape[0] * shape[1] * shape[2] != len(table):
        raise DetourError(
            f"{table.path}: {len(table):,} rows do not fill {shape[0]:,} run(s) of {shape[1]:,} "
            f"iterations on {shape[2]:,} rank(s). Give each run and rank the same iterations."
        )
    return values[order].reshape(*shape, -1)


def _from_table(path: Path, ranks: int | None, unit: str | None, column: str | None) -> Intervals:
    from detour._readers.tables.table import read_table

    table = read_table(path)
    axes = {axis: table.find(*keys) for axis, keys in _AXES.items()}
    if (stated := table.find(*_RANKS)) is not None:
        counts = table.numbers(stated)
        if (other := counts != (ranks or counts[0])).any():
            raise DetourError(
                f"{table.place(int(np.argmax(other)), stated)}: it is not {ranks or counts[0]:g}. "
                "Give a table of runs on one number of ranks."
            )
        ranks = counted(float(counts[0]), table.place(0, stated))
    of_ranks: list[int] = []
    of_runs: list[int] = []
    if column is None and table.has_header:
        of_ranks = _numbered(table, _ONE_RANK) if axes["rank"] is None else []
        of_runs = _numbered(table, _ONE_RUN) if axes["run"] is None and not of_ranks else []
    elif column is None and ranks == len(table.names):
        of_ranks = list(range(len(table.names)))
    columns = of_ranks or of_runs
    if not columns:
        taken = {stated, *axes.values()}
        columns = [_time_column(table, taken) if column is None else table.column(column)]
    cube = _arranged(table, axes, np.column_stack([table.seconds(i, unit) for i in columns]))
    cube = cube[0].transpose(2, 0, 1) if of_runs else cube.reshape(*cube.shape[:2], -1)
    return _gathered(path, cube, bool(of_ranks) or axes["rank"] is not None, ranks)


def _attribute(dataset: h5py.Dataset, *names: str) -> Any:
    for holder in (dataset, dataset.parent, dataset.file):
        for name in holder.attrs:
            if name.lower() in names:
                value = np.asarray(holder.attrs[name]).item()
                return value.decode() if isinstance(value, bytes) else value
    return None


def _dataset(file: h5py.File, name: str | None) -> h5py.Dataset:
    arrays: list[str] = []
    file.visititems(lambda key, item: arrays.append(key) if getattr(item, "ndim", 0) else None)
    if name is None and len(arrays) != 1:
        listed = ", ".join(map(repr, arrays[:12]))
        raise DetourError(f"it holds {len(arrays)} arrays. Name one as `column`: {listed:.300}.")
    name = arrays[0] if name is None else name.lstrip("/")
    if name not in arrays:
        raise DetourError(f"it has no array {name!r:.60}. {suggestion(name, arrays[:20])}")
    dataset = file[name]
    if dataset.dtype.kind not in "iuf" or dataset.ndim > 3 or dataset.size > _MOST_VALUES:
        raise DetourError(
            f"{name!r:.60} has the type {dataset.dtype} and the shape {dataset.shape}. Give up to "
            f"{_MOST_VALUES:,} plain numbers, in up to three dimensions."
        )
    return dataset


def _axes_of(dataset: h5py.Dataset, ranks: int | None) -> list[str]:
    labels = [key_and_unit(axis.label)[0].removesuffix("s") for axis in dataset.dims]
    axes = [axis for label in labels for axis, keys in _AXES.items() if label in keys]
    if len(set(axes)) == dataset.ndim:
        return axes
    if dataset.ndim == 1:
        return ["iteration"]
    if dataset.shape[-1] == ranks and not axes:
        return list(_AXES)[-dataset.ndim :]
    raise DetourError(
        f"the axes of its {' by '.join(map(str, dataset.shape))} array may be runs, iterations or "
        "ranks. Give `ranks` if the last axis has one time for each, or label them all, as in "
        "dataset.dims[0].label = 'run'."
    )


def _read_dataset(
    dataset: h5py.Dataset, ranks: int | None, unit: str | None
) -> tuple[Floats, bool, int | None]:
    named = _attribute(dataset, "units", "unit") or key_and_unit(dataset.name)[1]
    if not (named or unit):
        raise DetourError("it names no unit. Give `unit`, or the dataset an attribute 'units'.")
    if named and unit and per_second(named) != per_second(unit):
        raise DetourError(f"it is in {named}, not in {unit}. Leave out `unit`.")
    if (stated := _attribute(dataset, *_RANKS)) is not None:
        if ranks not in (None, stated := counted(stated, "its attribute 'ranks'")):
            raise DetourError(f"it has {stated:,} ranks, not {ranks:,}. Omit `ranks`.")
        ranks = stated
    axes = _axes_of(dataset, ranks)
    stored = dataset[()]
    # netCDF and HDF5 mark what was never measured so.
    fills = [dataset.attrs[key] for key in ("_FillValue", "missing_value") if key in dataset.attrs]
    if dataset.id.get_create_plist().fill_value_defined() == h5py.h5d.FILL_VALUE_USER_DEFINED:
        fills.append(dataset.fillvalue)
    stored = np.ma.array(stored, mask=np.isin(stored, np.hstack(fills)) if fills else False)
    along = axes.index("iteration") if "iteration" in axes else 0
    times = _checked(stored, dataset.name, (1, 2, 3), along) / per_second(named or unit)
    order = axes + [axis for axis in _AXES if axis not in axes]
    cube = times.reshape(times.shape + (1,) * (3 - times.ndim))
    return cube.transpose([order.index(axis) for axis in _AXES]), "rank" in axes, ranks


def _from_hdf5(path: Path, ranks: int | None, unit: str | None, column: str | None) -> Intervals:
    try:
        with h5py.File(path, "r", locking=False) as file:
            if "format" in file.attrs:
                require_sound_heaps(path)
            is_ours = str(file.attrs.get("format")) == "detour"
            is_result = is_ours and column is None
            if is_ours and not is_result:
                verified(file)
            found = None if is_result else _read_dataset(_dataset(file, column), ranks, unit)
    except DetourError as error:
        raise DetourError(f"{path}: {error}") from None
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise DetourError(f"{path}: it is damaged ({error}). Copy it again.") from None
    if found is not None:
        return _gathered(path, *found)
    result = load(path)
    if ranks not in (None, own := len(result.finish_times)):
        raise DetourError(f"{path}: it has {own:,} ranks, not {ranks:,}. Omit `ranks`.")
    if len(result.intervals) == 0:
        raise DetourError(f"{path}: its application has no iterations. Run a motif.")
    return Intervals(result.intervals, own)


def read_intervals(
    path: str | os.PathLike[str],
    *,
    ranks: int | None = None,
    unit: str | None = None,
    column: str | int | None = None,
) -> Intervals:
    """Reads intervals from a text table, an HDF5 dataset or a result file.

    Args:
        ranks: Those of the measured run, for a file that does not tell.
        unit: "s", "ms", "us", "ns" or "ps", for a file that names none.
        column: The column or the dataset, where several could be meant. Without a header, columns
            count from 1.
    """
    file = absolute_path(path)
    ranks = None if ranks is None else counted(ranks, "ranks")
    if unit is not None:
        argument("unit", per_second, unit)
    is_hdf5 = file.is_file() and os.access(file, os.R_OK) and h5py.is_hdf5(file)
    read = _from_hdf5 if is_hdf5 else _from_table
    return read(file, ranks, unit, None if column is None else str(column))
