"""The page of a sweep."""

import dataclasses
import functools
import itertools
import math

import numpy as np

from detour._sweep.outcome import Sweep
from detour.analysis import _plots
from detour.analysis._evt.mean import Mean
from detour.analysis._plots.points import Points
from detour.analysis._plots.policies import policy_field
from detour.analysis._report import tables
from detour.analysis._report.page import Block, Facts, Page, figure
from detour.analysis._report.storage_page import policies_figure, study_blocks
from detour.analysis._report.storage_tables import factor, share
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
    groups = {
        points.name(points.others, key): at_most
        for key, rows in points.groups(points.others).items()
        if (at_most := [row for row in rows if points.ranks[row] == most])
    }
    means = {name: points.mean(value, rows, paired=True) for name, rows in groups.items()}
    names = sorted(means, key=lambda name: means[name].value)
    best, worst = means[names[0]], means[names[-1]]

    def within(name: str) -> str:
        mean = points.mean(value, groups[name])
        if math.isnan(mean.low):
            return ""
        return f" (95% interval: {show(mean.low)} to {show(mean.high)})"

    if len(names) == 1:
        answer = f"{where} is {show(best.value)}" + (f" with {names[0]}" if names[0] else "")
        answer += within(names[0])
        if least < most and not points.others:
            small = Mean.of(values[points.ranks == least]).value
            answer += f", against {show(small)} on {least:,}"
        return answer + "."
    if len({show(x) for mean in (best, worst) for x in dataclasses.astuple(mean)}) == 1:
        return f"{where} is {show(best.value)} at every point."
    close = [name for name in names[1:] if not means[name].low > best.high]
    if not close:
        return (
            f"{where} is least with {names[0]}, at {show(best.value)}, and largest with "
            f"{names[-1]}, at {show(worst.value)}."
        )
    told = [f"{show(means[name].value)}{within(name)} with {name}" for name in (names[0], close[0])]
    more = f", and {counted(len(close) - 1, 'other point')} may be as low" * (len(close) > 1)
    answer = (
        f"On {counted(most, 'rank')} these runs cannot tell where the {value} is least. It is "
        f"{told[0]} and {told[1]}{more}."
    )
    if names[-1] not in close:
        answer += f" It is largest with {names[-1]}, at {show(worst.value)}."
    return answer


def _storage_answer(points: Points) -> str:
    groups = points.groups(points.varying)
    names = [points.name(points.varying, key) for key in groups]
    parts = []
    for value, show, word, sign in (
        ("efficiency", share, "highest", -1),
        ("dilation", factor, "least", 1),
        ("makespan", time, "shortest", 1),
        ("compute share", share, "highest", -1),
    ):
        if (column := value.replace(" ", "_")) not in points.table:
            continue
        values = points.column(column)
        means = np.array([Mean.of(values[rows]).value for rows in groups.values()])
        best = int(np.nanargmin(sign * means))
        ties = list(map(show, means)).count(shown := show(means[best])) - 1
        if ties == len(means) - 1:
            parts.append(f"The {value} is {shown}{' at every point' if ties else ''}.")
        else:
            others = f" and {counted(ties, 'other point')}" if ties else ""
            parts.append(f"The {value} is {word} with {names[best]}{others}, at {shown}.")
    return " ".join(parts)


def _policies(points: Points) -> list[Block]:
    field = policy_field(points)
    if field is None or (count := len(points.groups([field]))) > _MOST_BOXES:
        return []
    over = [f for f in points.apart_from(field) if f in points.varying]
    over += ["the seeds"] * points.has_replicates
    note = f"Means over {' and '.join(over)}. " if over else ""
    return [policies_figure(points.sweep, note, count)]


def _storage_plots(points: Points) -> list[Block]:
    plots = _policies(points)
    for value in ("efficiency", "dilation"):
        if np.isfinite(points.column(value)).any():
            maps = _heat_maps(points, value, drawn=False)
            said = policy_field(points) and not points.has_replicates
            plots += maps or ([] if said else _boxes(points, value))
    return plots


def _scaling(points: Points, answer: str) -> list[Block]:
    if points.others == points.fields or len(points.groups(points.others)) > _MOST_LINES:
        return []
    return [
        figure(
            functools.partial(_plots.plot_scaling, points.sweep),
            f"Slowdown against ranks. {answer}",
            "Means over the seeds, with their 95% confidence bands."
            if points.has_replicates
            else "Each point is one run.",
        )
    ]


def _heat_maps(points: Points, value: str, drawn: bool) -> list[Block]:
    # Beside lines against the scale, a map of the scale would only repeat them.
    fields = points.others if drawn else points.fields
    free: list[str] = []
    for field in fields:
        if field in points.varying and all(field in points.apart_from(f) for f in free):
            free.append(field)
    pairs = list(itertools.combinations(free, 2))
    return [
        figure(
            functools.partial(_plots.plot_heat_map, points.sweep, x, y, value),
            f"A heat map of the {value} over {x} and {y}. The table below has its figures.",
            f"The mean {value} over {x} and {y}.",
            height=3.8,
        )
        for x, y in pairs[:_MOST_HEAT_MAPS]
    ]


def _boxes(points: Points, value: str) -> list[Block]:
    groups = points.groups(points.fields)
    if len(groups) > _MOST_BOXES:
        return []
    replicated = min(map(len, groups.values())) >= _LEAST_SEEDS_FOR_A_BOX
    lines = max(-(-len(points.name(points.fields, key)) // 32) for key in groups)
    return [
        figure(
            functools.partial(_plots.plot_boxes, points.sweep, value=value),
            f"Box plots of the {value} at each point. The table below has the means.",
            f"The {value} over the seeds: median, quartiles, whiskers and outliers."
            if replicated
            else f"The {value} at each point.",
            height=1 + len(groups) * (0.15 + 0.15 * max(lines, 1)),
        )
    ]


def sweep_page(sweep: Sweep) -> Page:
    points = Points(sweep)
    varied = [(field, "; ".join(dict.fromkeys(points.labels[field]))) for field in points.fields]
    facts = Facts([*varied, ("seed", ", ".join(map(str, np.unique(points.table["seed"]))))])
    if points.of_storage:
        answer, plots = _storage_answer(points), _storage_plots(points)
        heading, study = "Study", study_blocks(sweep.experiment)
    else:
        value = "runtime" if points.table["slowdown"].isna().all() else "slowdown"
        answer = _answer(points, value)
        plots = _scaling(points, answer) if value == "slowdown" else []
        plots += _heat_maps(points, value, drawn=bool(plots))
        plots = (plots or _boxes(points, value)) + _policies(points)
        heading, study = "Experiment", tables.experiment_blocks(sweep.experiment, sweep[0].versions)
    if sweep.missing:
        answer += f" The sweep lacks {counted(len(sweep.missing), 'run')}."
    doubts = [*sweep.missing, *sweep.warnings]
    if (more := len(doubts) - _MOST_WARNINGS) > 0:
        doubts[_MOST_WARNINGS:] = [f"And {more:,} more, in the sweep's missing and warnings."]
    return Page(
        f"detour: a sweep over {', '.join(points.fields) or 'seeds'}",
        answer,
        {
            "Warnings": tables.warnings_of(doubts),
            "Plots": plots,
            "Table": sweep_table(sweep, _MOST_ROWS),
            heading: [facts, *study],
        },
    )
