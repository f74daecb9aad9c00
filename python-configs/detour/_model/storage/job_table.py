"""Reads jobs from a text table, with a row for each job or for each phase of one."""

import difflib
import os
import re
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from detour._base.description import FieldError
from detour._base.errors import DetourError, DetourWarning, argument
from detour._base.fields import absolute_path, whole_number
from detour._base.units import parse_size, parse_time
from detour._model.storage import sacct
from detour._model.storage.job_times import clock_seconds, dates_in
from detour._model.storage.model import MOST_JOBS, Job
from detour._readers.tables.cells import decimal_mark, key_and_unit, number_and_unit, per_second
from detour._readers.tables.table import Table, read_table

_LARGEST_TABLE = 2**26
_MOST_LISTED = 10**7
_SYNONYMS = {
    "name": "name job jobname application app",
    "nodes": "nodes nnodes numnodes numberofnodes nodecount processors beta",
    "compute": "compute computetime computation computationtime work w",
    "volume": "volume iovolume vol volio data bytes",
    "instances": "instances ninstances iterations repeats repetitions count n",
    "release": "release releasetime start starttime arrival arrivaltime",
    "phase": "phase step",
}
_FIELDS = {key: field for field, keys in _SYNONYMS.items() for key in keys.split()}
# These serve only where no other column holds the field.
_SPARES = {"name": ("id", *sacct.IDS), "nodes": ("allocnodes",)}
_EXAMPLES = {"compute": "compute (s)", "volume": "volume (GB)", "release": "release (s)"}
_SIZE = r"[kmgtp]i?b|b|bytes?"
_SIZED_NAME = re.compile(rf"(.*?)[\s_/,(\[-]+(?:in )?({_SIZE})\s*[)\]]?", re.IGNORECASE)
_CELL = re.compile(r"(.*[\d.])\s*([^\W\d]*)")


def _header(name: str) -> tuple[str, str | None]:
    """A column's key, and its unit of time or size."""
    if sized := _SIZED_NAME.fullmatch(unicodedata.normalize("NFKC", name[:200]).strip()):
        return key_and_unit(sized[1])[0], sized[2]
    key, unit = key_and_unit(name)
    return key, "B" if key == "bytes" else unit


def _columns(table: Table) -> dict[str, int]:
    if not table.has_header:
        raise DetourError(
            f"{table.path}: it has no header. Start it with a line like: "
            "name,nodes,compute (s),volume (GB),instances"
        )
    if any(re.fullmatch(r"[(\[]?[KMGTPk]i?B[)\]]?", name) for name in table.names):
        raise DetourError(
            f"{table.path}: its units have a row of their own. Move them into the header, as in "
            "'volume (GB)'."
        )
    columns: dict[str, int] = {}
    keys = [_header(name)[0] for name in table.names]
    for column, key in enumerate(keys):
        if (field := _FIELDS.get(key)) and columns.setdefault(field, column) != column:
            raise DetourError(
                f"{table.path}: the columns {table.names[columns[field]]!r:.60} and "
                f"{table.names[column]!r:.60} both seem to hold the {field}. Rename or remove one."
            )
    for field, spares in _SPARES.items():
        if found := [column for column, key in enumerate(keys) if key in spares]:
            columns.setdefault(field, found[0])
    for field in ("nodes", "compute", "volume", "name" if "phase" in columns else "instances"):
        if field not in columns:
            more = ", or 'phase' if each row is one phase of a job" * (field == "instances")
            if field == "compute" and {"elapsed", "elapsedraw"} & {*keys}:
                more = ". Elapsed will do if the jobs spent little of it in I/O"
            raise DetourError(
                f"{table.path}: it has no column for the {field} among {table.names!r:.200}. "
                f"Name one {_EXAMPLES.get(field, field)!r}{more}."
            )
    unused = [field for field in _SYNONYMS if field not in columns]
    for name, key in zip(table.names, keys, strict=True):
        if key not in _FIELDS and (close := difflib.get_close_matches(key, unused, 1, 0.7)):
            said = f"{table.path}: the column {name!r:.60} is left out. Did you mean {close[0]!r}?"
            warnings.warn(said, DetourWarning, stacklevel=3)
    return columns


@contextmanager
def _at(table: Table, row: int, column: int) -> Iterator[None]:
    try:
        yield
    except DetourError as error:
        raise DetourError(f"{table.place(row, column)}: {error}") from None


def _seconds(count: float, unit: str) -> float:
    return parse_time(count * 86_400 if unit == "d" else count / per_second(unit))


def _bytes(count: float, unit: str) -> float:
    if not re.fullmatch(_SIZE, unit, re.IGNORECASE):
        raise DetourError(f"{unit!r:.60} is no unit of size. Give B, kB, MB, GB, TB or GiB.")
    if re.fullmatch("[KMGTP]i?b", unit):
        raise DetourError(f"{unit!r} may mean bits or bytes. Give bytes, as {unit[:-1]}B.")
    if count < 0:
        raise DetourError("the volume is negative. Give 0 or more.")
    return count * (1 if unit.lower().startswith("b") else parse_size(f"1{unit}"))


def _amounts(table: Table, column: int, field: str, texts: list[str]) -> list[float]:
    """A cell's own unit goes before the header's."""
    named = _header(table.names[column])[1]
    convert = _bytes if field == "volume" else _seconds
    cells = [
        (found[1], found[2]) if len(cell) < 100 and (found := _CELL.fullmatch(cell)) else (cell, "")
        for cell in texts
    ]
    mark = table._layout.mark or decimal_mark(digits for digits, _ in cells)
    amounts = []
    for row, (digits, own) in enumerate(cells):
        with _at(table, row, column):
            if field != "volume" and ":" in digits:
                amounts.append(clock_seconds(texts[row]))
                continue
            count, stray = (
                (0, None) if field == "release" and not digits else number_and_unit(digits, mark)
            )
            if stray:
                raise DetourError(f"{digits!r} is no {field}. Correct it.")
            if count and not (own or named):
                raise DetourError(
                    f"{digits} has no unit. Name one in the header, as in {_EXAMPLES[field]!r}, "
                    "or in each cell."
                )
            amounts.append(convert(count, own or named or "") if count else 0.0)
    return amounts


def _counts(table: Table, column: int, least: int) -> list[int]:
    scaled = table.keys[column] in ("nnodes", "allocnodes") and sacct.nodes_in(table.text(column))
    numbers = enumerate(scaled or table.numbers(column).tolist())
    return [argument(table.place(row, column), whole_number, n, least) for row, n in numbers]


def _volumes(table: Table, column: int, steps: Table | None) -> list[float]:
    """sacct leaves a job's own cell empty, and gives the bytes of each of its steps."""
    texts = sacct.sizes_in(table, column)
    if steps is None:
        return _amounts(table, column, "volume", texts)
    sacct.require_true_steps(table, steps, column)
    parts = _amounts(steps, column, "volume", [t or "0" for t in sacct.sizes_in(steps, column)])
    totals: dict[str, float] = {}
    for job, part in zip(sacct.job_ids(steps), parts, strict=True):
        totals[job] = totals.get(job, 0) + part
    ids = sacct.job_ids(table)
    filled = [text or "0" * (job in totals) for job, text in zip(ids, texts, strict=True)]
    own = _amounts(table, column, "volume", filled)
    return [own[row] if text else totals[ids[row]] for row, text in enumerate(texts)]


def _releases(table: Table, column: int) -> dict[str, list[Any]]:
    unit = _header(table.names[column])[1]
    dates = dates_in(table, column, may_be_seconds=unit is None or unit.startswith("s"))
    if dates is None:
        return {"release": _amounts(table, column, "release", table.text(column))}
    first = min(filter(None, dates))
    return {
        "release": [((date or first) - first).total_seconds() for date in dates],
        "since": [first.isoformat()] * len(dates),
    }


def _values(table: Table, field: str, column: int, steps: Table | None) -> dict[str, list[Any]]:
    if field == "name":
        return {field: [name or None for name in table.text(column)]}
    if field == "release":
        return _releases(table, column)
    if field == "volume":
        return {field: _volumes(table, column, steps)}
    if field == "compute":
        return {field: _amounts(table, column, field, table.text(column))}
    return {field: _counts(table, column, 0 if field == "phase" else 1)}


def _phased(table: Table, columns: dict[str, int], rows: list[dict[str, Any]]) -> dict[int, Any]:
    """The fields of each job, by its first row."""
    if sum(row.get("instances", 1) for row in rows) > _MOST_LISTED:
        raise DetourError(
            f"{table.path}: its phases repeat over {_MOST_LISTED:,} times. Give fewer."
        )
    groups: dict[str, dict[int, int]] = {}
    for index, row in enumerate(rows):
        with _at(table, index, columns["phase"]):
            if row["name"] is None:
                raise DetourError("the phase belongs to no job. Give each row its job's name.")
            if groups.setdefault(row["name"], {}).setdefault(row["phase"], index) != index:
                raise DetourError(f"{row['name']!r:.60} has this phase twice. Renumber one.")
    jobs = {}
    for name, phases in groups.items():
        order = [index for _, index in sorted(phases.items())]
        first = rows[order[0]]
        job = {"name": name, "nodes": first["nodes"], "release": first.get("release", 0)}
        job["since"] = first.get("since")
        for index in order:
            for field in ("nodes", "release"):
                if rows[index].get(field, 0) not in (0, job[field]):
                    raise DetourError(
                        f"{table.place(index, columns[field])}: it differs from the first phase "
                        f"of {name!r:.60}. Give the same, or another name if it is another job."
                    )
        for field in ("compute", "volume"):
            job[field] = [rows[i][field] for i in order for _ in range(rows[i].get("instances", 1))]
        jobs[order[0]] = job
    return jobs


def read_jobs(path: str | os.PathLike[str]) -> list[Job]:
    """The jobs of a table with the columns nodes, compute, volume and instances.

    Name and release are optional. Times and volumes need units, in the header or in the cells.
    With a column `phase`, the rows of one name are the phases of one job. Times, dates, sizes
    and job steps may be as Slurm's sacct prints them.
    """
    table = read_table(absolute_path(path), _LARGEST_TABLE)
    columns = _columns(table)
    table, steps = sacct.jobs_and_steps(table, columns.get("release"))
    most = 10 * MOST_JOBS if "phase" in columns else MOST_JOBS
    if len(table) > most:
        raise DetourError(f"{table.path}: it has {len(table):,} rows. Give at most {most:,}.")
    values: dict[str, list[Any]] = {}
    for field, column in columns.items():
        values |= _values(table, field, column, steps)
    rows = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    described = _phased(table, columns, rows) if "phase" in columns else dict(enumerate(rows))
    jobs = []
    for row, fields in described.items():
        try:
            jobs.append(Job(**fields))
        except FieldError as error:
            _, (wrong, *_), problem = error.parts
            raise DetourError(f"{table.place(row, columns.get(str(wrong)))}: {problem}") from None
    return jobs
