"""Reads the columns of a training trace from Parquet, or from a text table."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from detour._base.checksums import opened
from detour._base.errors import DetourError
from detour._base.files import cannot_read
from detour._readers.tables.cells import key_and_unit, per_second
from detour._readers.tables.table import Floats, read_table

Wholes = NDArray[np.int64]

_MEANINGS = {
    "step": "the training step",
    "dp_rank": "the worker's replica, from 0",
    "stage": "the worker's pipeline stage, from 0",
    "seq_id": "the operation's number among those of its type in its worker's step",
    "start_ts": "when the operation starts, in seconds",
    "duration": "how long the operation takes, in seconds",
    "optype": "the type of the operation, such as forward-compute",
}
_COUNTED = ("step", "dp_rank", "stage", "seq_id")
_TIMED = ("start_ts", "duration")
_LONGEST = 86_400


@dataclasses.dataclass(frozen=True)
class Rows:
    """The operations in the file's order. Times are seconds.

    Attributes:
        kind: Each one's place in `kinds`, the names of the types.
        place: Names a row at the start of an error message.
    """

    step: Wholes
    replica: Wholes
    stage: Wholes
    number: Wholes
    start: Floats
    duration: Floats
    kind: Wholes
    kinds: tuple[str, ...]
    place: Callable[[int], str]


def _columns(path: Path, names: Sequence[str]) -> dict[str, int]:
    keys, found = [key_and_unit(name)[0] for name in names], {}
    for name, meaning in _MEANINGS.items():
        if (count := keys.count(key := key_and_unit(name)[0])) > 1:
            raise DetourError(f"{path}: it has the column {name!r} twice. Rename or remove one.")
        if count == 0:
            raise DetourError(
                f"{path}: it has no column {name!r}. Add or rename one that holds {meaning}. A "
                f"training trace needs a header with {', '.join(_MEANINGS)}."
            )
        found[name] = keys.index(key)
    return found


def _checked(numbers: dict[str, Floats], types: list[str], place: Callable[[int], str]) -> Rows:
    def refuse(name: str, good: NDArray[np.bool_], remedy: str) -> None:
        if not good.all():
            row = int(np.argmin(good))
            raise DetourError(f"{place(row)}: its {name} is {numbers[name][row]:g}. {remedy}")

    for name in _COUNTED:
        values = numbers[name]
        whole = (values >= 0) & (values < 2**31) & (values == np.floor(values))
        refuse(name, whole, "Give a whole number from 0 to 2^31 - 1.")
    start, duration = (numbers[name] for name in _TIMED)
    refuse("start_ts", np.isfinite(start), "Give a time in seconds.")
    remedy = "Give seconds from 0 to a day, or name the column's unit, as in 'duration (us)'."
    refuse("duration", (duration >= 0) & (duration <= _LONGEST), remedy)
    spelt = {name: "-".join(name.lower().replace("_", " ").split()) for name in set(types)}
    for name in spelt:
        if not spelt[name]:
            raise DetourError(f"{place(types.index(name))}: its optype is empty. Give it one.")
    kinds = tuple(sorted(set(spelt.values())))
    codes = {name: kinds.index(plain) for name, plain in spelt.items()}
    kind = np.array([codes[name] for name in types], np.int64)
    step, replica, stage, number = (numbers[name].astype(np.int64) for name in _COUNTED)
    return Rows(step, replica, stage, number, start, duration, kind, kinds, place)


def _from_text(path: Path) -> Rows:
    table = read_table(path)
    at = _columns(path, table.names)
    numbers = {name: table.numbers(at[name]) for name in _COUNTED}
    numbers |= {name: table.seconds(at[name], table.units[at[name]] or "s") for name in _TIMED}
    return _checked(numbers, table.text(at["optype"]), table.place)


def _from_parquet(path: Path) -> Rows:
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError:
        raise DetourError(
            f"{path}: Parquet needs pyarrow. Run: pip install 'sst-detour[pyarrow]'"
        ) from None
    with opened(path) as file:
        content = file.read()
    try:
        table = parquet.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DetourError(
            f"{path}: its Parquet is damaged ({error!s:.100}). Copy it again."
        ) from None
    if not table.num_rows:
        raise DetourError(f"{path}: it holds no rows. Give a trace with operations.")
    at, numbers = _columns(path, table.column_names), {}
    for name in (*_COUNTED, *_TIMED):
        column = table.column(at[name])
        try:
            values = column.cast(pa.float64(), safe=False).to_numpy()
        except pa.ArrowException:
            raise DetourError(
                f"{path}: the column {name!r} holds {column.type}. Give it plain numbers."
            ) from None
        unit = key_and_unit(table.column_names[at[name]])[1]
        numbers[name] = values / per_second(unit) if unit and name in _TIMED else values
    types = [str(name or "") for name in table.column(at["optype"]).to_pylist()]
    return _checked(numbers, types, lambda row: f"{path}: row {row + 1}")


def read_rows(path: Path) -> Rows:
    try:
        with path.open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        return _from_parquet(path) if is_parquet else _from_text(path)
    except OSError as error:
        raise cannot_read(path, error) from None
