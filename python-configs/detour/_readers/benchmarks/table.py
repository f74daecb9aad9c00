"""Measured times that are already a table, in a file or in a DataFrame."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from detour._base.description import plain_name
from detour._base.errors import DetourError, argument, suggestion
from detour._base.fields import whole_number
from detour._readers.benchmarks.marks import COLUMNS, LONGEST_MICROSECONDS, OPERATIONS, Job, Mark

if TYPE_CHECKING:
    import pandas as pd

_SYNONYMS = {"bcast": "broadcast"}


def _mark(row: dict[str, Any]) -> Mark:
    name = plain_name(str(row["operation"]))
    if (operation := _SYNONYMS.get(name, name)) not in OPERATIONS:
        raise DetourError(f"there is no operation {name!r:.60}. {suggestion(name, OPERATIONS)}")
    nodes, per_node, size = (
        argument(column, whole_number, row[column], least, most)
        for column, least, most in zip(COLUMNS[2:], (1, 1, 0), (2**26, 2**16, 2**50), strict=False)
    )
    time = row["time_us"]
    if not isinstance(time, int | float) or not 0 <= time <= LONGEST_MICROSECONDS:
        raise DetourError(f"time_us: {time!r:.60} is out of range. Correct it, or remove the row.")
    algorithm = row.get("algorithm")
    named = algorithm if isinstance(algorithm, str) and plain_name(algorithm) != "auto" else ""
    return Mark(operation, named, nodes, per_node, size, time)


def _marks(
    columns: dict[str, list[Any]], job: Job, name: str, place: Callable[[int], str]
) -> list[Mark]:
    given = {key: value for key, value in vars(job).items() if value}
    if missing := [key for key in COLUMNS if key not in {*columns, *given, "algorithm"}]:
        raise DetourError(
            f"{name}: it has no column {missing[0]}. Give the columns {', '.join(COLUMNS)}."
        )
    marks = []
    for index, cells in enumerate(zip(*columns.values(), strict=True)):
        try:
            marks.append(_mark(given | dict(zip(columns, cells, strict=True))))
        except DetourError as error:
            raise DetourError(f"{place(index)}: {error}") from None
    return marks


def marks_in_file(path: Path, job: Job) -> list[Mark]:
    from detour._readers.tables.table import read_table

    table = read_table(path)
    columns: dict[str, list[Any]] = {}
    for name in COLUMNS:
        if (index := table.find(plain_name(name).removesuffix("us"))) is None:
            continue
        if name == "time_us":
            if table.units[index] is None:
                raise DetourError(f"{path}: its column of times has no unit. Call it time_us.")
            columns[name] = [float(f"{time * 1e6:.12g}") for time in table.seconds(index)]
        else:
            columns[name] = (
                table.text(index) if name in COLUMNS[:2] else table.numbers(index).tolist()
            )
    return _marks(columns, job, str(path), table.place)


def marks_in_frame(frame: "pd.DataFrame", job: Job) -> list[Mark]:
    columns = {name: frame[name].tolist() for name in COLUMNS if name in frame}
    return _marks(
        columns, job, "the table", lambda row: f"the table's row {frame.index[row]!r:.60}"
    )
