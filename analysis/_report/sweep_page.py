"""The page of a sweep."""

import functools
import math

import numpy as np

from detour._sweep.outcome import Sweep
from detour.analysis import _plots
from detour.analysis._points import Mean, Points
from detour.analysis._report import tables
from detour.analysis._report.page import Block, Facts, Page, Section, figure
from detour.analysis._report.sweep_table import sweep_table
from detour.analysis._report.tables import counted, excess, time

_MOST_LINES = 10
_MOST_BOXES = 16
_MOST_ROWS = 2000
_MOST_WARNINGS = 20
_MOST_HEAT_MAPS = 3
_LEAST_SEEDS_FOR_A_BOX = 3


def _answer(points: Points, value: str) -> str:
    show = excess if value == "slowdown" else time
    values = points.column(value)
    least, most = int(points.ranks.min()), int(points.ranks.max())
    where = f"On {counted(most, 'rank')} the {value}"
    means = [
        (points.name(points.others, key), Mean.of(values[at_most]))
        for key, rows in points.groups(points.others).items()
        if (at_most := [row for row in rows if points.ranks[row] == most])
    ]
    means.sort(key=lambda named: named[1].value)
    (best_name, best), (worst_name, worst) = means[0], means[-1]
    if len(means) == 1:
        answer = f"{where} is {show(best.value)}" + (f" with {best_name}" if best_name else "")
        if not math.isnan(best.low):
            answer += f" (95% interval: {show(best.low)} to {show(best.high)})"
        if least < most and not points.others:
            small = Mean.of(values[points.ranks == least]).value
            answer += f", against {show(small)} on {least:,}"
        return answer + "."
    if show(best.value) == show(worst.value):
        return f"{where} is {show(best.value)} at every point."
    answer = (
        f"{where} is least with {best_name}, at {show(best.value)}, and largest with "
        f"{worst_name}, at {show(worst.value)}."
    )
    close = [name for name, m in means[1:] if m.low <= best.high or m.value == best.value]
    if close:
        others = close[0] if len(close) == 1 else f"{len(close):,} others"
        answer += f" These runs cannot tell the least from {others}."
    return answer


def _scaling(sweep: Sweep, points: Points, answer: str) -> list[Block]:
    if points.others == points.fields or len(points.groups(points.others)) > _MOST_LINES:
        return []
    replicated = len(points.groups(points.fields)) < len(sweep)
    return [
        figure(
            functools.partial(_plots.plot_scaling, sweep),
            f"Slowdown against ranks. {answer}",
            "Means over the seeds, with their 95% confidence bands."
            if replicated
            else "Each point is one run.",
        )
    ]


def _heat_maps(sweep: Sweep, points: Points, value: str, drawn: bool) -> list[Block]:
    # Beside lines against the scale, a map of the scale would only repeat them.
    fields = points.others if drawn else points.fields
    free: list[str] = []
    for field in fields:
        if len(set(points.labels[field])) > 1 and all(field in points.apart_from(f) for f in free):
            free.append(field)
    pairs = [(x, y) for i, x in enumerate(free) for y in free[i + 1 :]]
    return [
        figure(
            functools.partial(_plots.plot_heat_map, sweep, x, y, value),
            f"A heat map of the {value} over {x} and {y}. The table below has its figures.",
            f"The mean {value} over {x} and {y}.",
            height=3.8,
        )
        for x, y in pairs[:_MOST_HEAT_MAPS]
    ]


def _boxes(sweep: Sweep, points: Points, value: str) -> list[Block]:
    groups = points.groups(points.fields)
    if len(groups) > _MOST_BOXES:
        return []
    replicated = min(map(len, groups.values())) >= _LEAST_SEEDS_FOR_A_BOX
    lines = max(-(-len(points.name(points.fields, key)) // 32) for key in groups)
    return [
        figure(
            functools.partial(_plots.plot_boxes, sweep, value=value),
            f"Box plots of the {value} at each point. The table below has the means.",
            f"The {value} over the seeds: median, quartiles, whiskers and outliers."
            if replicated
            else f"The {value} at each point.",
            height=1 + len(groups) * (0.15 + 0.15 * max(lines, 1)),
        )
    ]


def sweep_page(sweep: Sweep) -> Page:
    points = Points(sweep)
    value = "runtime" if points.table["slowdown"].isna().all() else "slowdown"
    answer = _answer(points, value)
    if sweep.missing:
        answer += f" The sweep lacks {counted(len(sweep.missing), 'run')}."
    doubts = [*sweep.missing, *sweep.warnings]
    if (more := len(doubts) - _MOST_WARNINGS) > 0:
        doubts[_MOST_WARNINGS:] = [f"And {more:,} more, in the sweep's missing and warnings."]
    plots = _scaling(sweep, points, answer) if value == "slowdown" else []
    plots += _heat_maps(sweep, points, value, drawn=bool(plots))
    varied = [(field, "; ".join(dict.fromkeys(points.labels[field]))) for field in points.fields]
    seeds = ", ".join(map(str, np.unique(points.table["seed"])))
    return Page(
        f"detour: a sweep over {', '.join(points.fields) or 'seeds'}",
        answer,
        [
            Section("Warnings", tables.warnings_of(doubts)),
            Section("Plots", plots or _boxes(sweep, points, value)),
            Section("Table", sweep_table(sweep, _MOST_ROWS)),
            tables.experiment_section(
                sweep.experiment, sweep[0].versions, [Facts([*varied, ("seed", seeds)])]
            ),
        ],
    )
