"""What is particular to the tables that Slurm's sacct prints, which a column JobID gives away."""

import re
import warnings

from detour._base.errors import DetourError, DetourWarning
from detour._readers.tables.table import Table

IDS = ("jobid", "jobidraw")
# A job may be a member of an array (7_3) or a part of a heterogeneous job (7+1).
_STEP = re.compile(r"(\d+(?:[_+]\d+)?)\.\S+")
_NODES = re.compile(r"(\d{1,9}(?:\.\d{1,9})?)(K?)")
_NEVER = ("unknown", "none")


def _id_column(table: Table) -> int | None:
    return next((column for column, key in enumerate(table.keys) if key in IDS), None)


def _own_ids(table: Table) -> list[str]:
    return [] if (column := _id_column(table)) is None else table.text(column)


def job_ids(table: Table) -> list[str]:
    """Of each row's job, which for a step is the one that it belongs to."""
    return [step[1] if (step := _STEP.fullmatch(each)) else each for each in _own_ids(table)]


def jobs_and_steps(table: Table, start: int | None) -> tuple[Table, Table | None]:
    """The jobs that started, and their steps. A step whose job is not listed stands for a job."""
    if (column := _id_column(table)) is None:
        return table, None
    ids = table.text(column)
    listed = set(ids)
    is_step = [job != own and job in listed for job, own in zip(job_ids(table), ids, strict=True)]
    steps = [row for row in range(len(table)) if is_step[row]]
    jobs = [row for row in range(len(table)) if not is_step[row]]
    starts = [""] * len(table) if start is None else table.text(start)
    started = [row for row in jobs if starts[row].lower() not in _NEVER]
    if not started:
        raise DetourError(f"{table.path}: none of its jobs has started. List jobs that have run.")
    if waiting := len(jobs) - len(started):
        said = f"{table.path}: {waiting:,} of its jobs never started, and are left out."
        warnings.warn(said, DetourWarning, stacklevel=3)
    return table.only(started), table.only(steps) if steps else None


def require_true_steps(jobs: Table, steps: Table, volume: int) -> None:
    """People number their jobs 1, 1.1 and 1.2 too, and give each a volume of its own."""
    if not all(own.partition(".")[2].isdigit() for own in _own_ids(steps)):
        return
    with_volume = {job for job, text in zip(job_ids(jobs), jobs.text(volume), strict=True) if text}
    for row, (job, text) in enumerate(zip(job_ids(steps), steps.text(volume), strict=True)):
        if text and job in with_volume:
            raise DetourError(
                f"{steps.place(row, _id_column(steps))}: it may be a step of job {job}, or a job, "
                "since both have a volume. For a job, call this column name. For a step, empty "
                "one of the two volumes."
            )


def sizes_in(table: Table, column: int) -> list[str]:
    """The cells, with sacct's K, M, G, T and P spelt as the powers of 1,024 that they are."""
    cells = table.text(column)
    if _id_column(table) is None:
        return cells
    return [re.sub(r"(?<=\d[KMGTP])$", "iB", cell) for cell in cells]


def nodes_in(cells: list[str]) -> list[float] | None:
    """Counts among which 1,536 is written 1.50K, or None if there are no such."""
    found = [match for cell in cells if (match := _NODES.fullmatch(cell))]
    if len(found) < len(cells) or not any(match[2] for match in found):
        return None
    return [float(match[1]) * (1024 if match[2] else 1) for match in found]
