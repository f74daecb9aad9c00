"""A sweep as a table of its points, each a mean over its seeds."""

import functools
from collections.abc import Callable

import numpy as np

from detour._sweep.outcome import Sweep
from detour.analysis._points import Mean, Points
from detour.analysis._report.page import Block, Table, Text
from detour.analysis._report.tables import counted, excess, excess_range, percent, time

# The ends of the names of the enclaves' columns that a page has room for.
_ENCLAVE_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    ".cpu_share": ("CPU share", percent),
    ".delay.mean": ("mean delay", time),
    ".latency.mean": ("mean latency", time),
}


def sweep_table(sweep: Sweep, most_rows: int) -> list[Block]:
    if len(sweep) == 0:
        return []
    points = Points(sweep)
    groups = list(points.groups(points.fields).items())
    seeds = max(len(rows) for _, rows in groups)
    columns: list[tuple[str, str, Callable[[Mean], str]]] = [
        ("Ranks", "ranks", lambda mean: f"{mean.value:,.0f}"),
        ("Slowdown", "slowdown", lambda mean: excess(mean.value)),
        ("95% interval", "slowdown", lambda mean: excess_range(mean.low, mean.high)),
        ("Runtime", "runtime", lambda mean: time(mean.value)),
    ]
    if seeds == 1:
        del columns[2]
    if "machine.nodes" in points.fields and (points.table["machine.nodes"] == points.ranks).all():
        del columns[0]
    for name in map(str, points.table.columns):
        for end, (title, show) in _ENCLAVE_FIGURES.items():
            if name.endswith(end) and name not in points.fields:
                enclave = name.removesuffix(end)
                columns.append((f"{enclave}: {title}", name, functools.partial(_of_mean, show)))
    kept = [
        (title, values, show)
        for title, name, show in columns
        if not np.isnan(values := points.table[name].to_numpy(float, na_value=np.nan)).all()
    ]
    table = Table(
        [*points.fields, *(title for title, _, _ in kept)],
        [
            [*key, *(show(Mean.of(values[rows])) for _, values, show in kept)]
            for key, rows in groups[:most_rows]
        ],
        names=len(points.fields),
    )
    notes = [f"Each row is a mean over {counted(seeds, 'seed')}."] if seeds > 1 else []
    if len(groups) > most_rows:
        notes.append(f"These are the first {most_rows:,} of {len(groups):,}; to_csv writes all.")
    return [table, Text(" ".join(notes))] if notes else [table]


def _of_mean(show: Callable[[float], str], mean: Mean) -> str:
    return show(mean.value)
