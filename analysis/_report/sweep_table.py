"""A sweep as a table of its points, each a mean over its seeds."""

import functools
import math
from collections.abc import Callable

import numpy as np

from detour._sweep.outcome import Sweep
from detour.analysis._evt.mean import Mean
from detour.analysis._plots.points import Points
from detour.analysis._report.page import Block, Table, Text
from detour.analysis._report.storage_tables import factor, share
from detour.analysis._report.tables import counted, excess, excess_range, time

# What a scheduler costs an enclave.
_ENCLAVE_FIGURES = ("latency", "delay")
# A title, the sweep's column, and how its mean is shown.
_Column = tuple[str, str, Callable[[Mean], str]]


def _storage_columns(prefix: str, intervals: bool) -> list[_Column]:
    def shown(show: Callable[[float], str]) -> Callable[[Mean], str]:
        def text(mean: Mean) -> str:
            known = intervals and not math.isnan(mean.low)
            return show(mean.value) + (f" ± {show(mean.high - mean.value)}" if known else "")

        return text

    return [
        ("Efficiency", f"{prefix}efficiency", shown(share)),
        ("Dilation", f"{prefix}dilation", shown(factor)),
        ("Upper limit", f"{prefix}upper_limit", lambda mean: share(mean.value)),
        ("Makespan", f"{prefix}makespan", shown(time)),
        ("Compute share", f"{prefix}compute_share", shown(share)),
    ]


def _run_columns(points: Points, seeds: int) -> list[_Column]:
    columns: list[_Column] = [
        ("Ranks", "ranks", lambda mean: f"{mean.value:,.0f}"),
        ("Slowdown", "slowdown", lambda mean: excess(mean.value)),
        ("95% interval", "slowdown", lambda mean: excess_range(mean.low, mean.high)),
        ("Runtime", "runtime", lambda mean: time(mean.value)),
    ]
    if seeds == 1:
        del columns[2]
    nodes = points.table["machine.nodes"] if "machine.nodes" in points.fields else points.ranks[0]
    if np.all(nodes == points.ranks):
        del columns[0]
    for name in map(str, points.table.columns):
        for figure in _ENCLAVE_FIGURES:
            if name.endswith(end := f".{figure}.mean") and name not in points.fields:
                title = f"{name.removesuffix(end)}: mean {figure}"
                columns.append((title, name, lambda mean: time(mean.value)))
    if (busy := "tasks.application.utilization") in points.table:
        columns.append(("Application cores' utilization", busy, lambda mean: share(mean.value)))
    if "storage.efficiency" in points.table:
        columns += _storage_columns("storage.", intervals=False)
    return columns


def sweep_table(sweep: Sweep, most_rows: int) -> list[Block]:
    if len(sweep) == 0:
        return []
    points = Points(sweep)
    groups = list(points.groups(points.fields).items())
    seeds = max(len(rows) for _, rows in groups)
    columns = _storage_columns("", True) if points.of_storage else _run_columns(points, seeds)
    kept = [
        (title, name, show)
        for title, name, show in columns
        if name in points.table and not np.isnan(points.numbers(name)).all()
    ]

    def cells(rows: list[int]) -> list[str]:
        mean = functools.cache(lambda name: points.mean(name, rows))
        return [show(mean(name)) for _, name, show in kept]

    table = Table(
        [*map(points.short, points.fields), *(title for title, _, _ in kept)],
        [[*key, *cells(rows)] for key, rows in groups[:most_rows]],
        names=len(points.fields),
    )
    notes = [f"Each row is a mean over {counted(seeds, 'seed')}."] if seeds > 1 else []
    if seeds > 1 and points.of_storage:
        notes.append("After ± comes half the width of its 95% interval.")
    if len(groups) > most_rows:
        notes.append(f"These are the first {most_rows:,} of {len(groups):,}; to_csv writes all.")
    return [table, Text(" ".join(notes))] if notes else [table]
