"""The mean of runs that a user has made, with all that is known of its error."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from detour._base.csv_file import Row
from detour._base.errors import DetourError
from detour._model.experiment import Experiment
from detour._model.loads import loads_of
from detour._sweep.outcome import Sweep
from detour.analysis._evt.mean import Mean
from detour.analysis._evt.samples import Floats
from detour.analysis._predict.simulate import kept_open, missable
from detour.analysis._predict.trace_sample import TraceSample, trace_samples, widened_by


def _traces(study: Experiment, runtime: float, baseline: float) -> tuple[TraceSample, ...]:
    slowdown = runtime / baseline if baseline > 0 else None
    iteration = runtime / (study.app._iterations() or 1)
    return trace_samples(study, study.machine.nodes, iteration, slowdown)


def over_seeds(
    study: Experiment, runtimes: Floats, baselines: Floats, name: str, paired: bool = False
) -> Mean:
    """The "runtime" or the "slowdown". Baselines that were skipped are NaN.

    Args:
        paired: Whether it is to be compared with other studies, which share its traces. Then
            a single run has an interval too, from the loads that it may have missed.
    """
    runtime, baseline = float(runtimes.mean()), float(baselines.mean())
    loads = loads_of(study)
    unseen = missable(study, loads, float(runtimes.min()), len(runtimes))
    if name == "runtime":
        found = Mean.of(runtimes, unseen)
    elif not baselines.all():
        return Mean(1 if runtime == 0 else math.inf)
    else:
        # Without loads, a run is its own baseline, whatever it drew.
        found = Mean.of(runtimes / baselines, unseen / baseline if loads else 0).at_least(1)
    if paired and len(runtimes) == 1:
        reach = unseen * found.value / runtime if runtime else 0
        return Mean(found.value, found.value - reach, found.value + reach)
    found = kept_open(found, study, runtime, len(runtimes))
    if paired or math.isnan(found.low):
        return found
    found = widened_by(_traces(study, runtime, baseline), found)
    return found.at_least(1 if name == "slowdown" else 0)


def _runs(sweep: Sweep, rows: Sequence[int]) -> tuple[Experiment, Floats, Floats]:
    """The study, the runtimes and the baselines of rows that differ in their seed alone."""
    points = [sweep._points[row] for row in rows]
    study = cast(Experiment, sweep._grid.study(points[0].experiment, points[0].traces))
    figures = [point.figures or {} for point in points]
    runtimes, baselines = (
        np.array([row[key] for row in figures], np.float64) for key in ("runtime", "baseline")
    )
    return study, runtimes, baselines


def replicated(sweep: Sweep, rows: Sequence[int], name: str, paired: bool = False) -> Mean:
    """`over_seeds` for rows of a sweep's table."""
    return over_seeds(*_runs(sweep, rows), name, paired)


def short_traces(sweep: Sweep) -> list[str]:
    """The warnings for the points with traces that are slowed most and that have most ranks."""
    table = sweep._rows()
    groups = [rows for rows in sweep._groups().values() if sweep._points[rows[0]].traces]
    said: dict[str, str] = {}
    for key in ("slowdown", "ranks"):
        figures = np.array([table[rows[0]].get(key) for rows in groups], np.float64)
        rows = groups[int(np.nan_to_num(figures).argmax())]
        study, runtimes, baselines = _runs(sweep, rows)
        point = sweep._grid.name(sweep._points[rows[0]])
        for trace in _traces(study, float(runtimes.mean()), float(baselines.mean())):
            if trace._matters:
                said.setdefault(trace.name, f"{point}: {trace._sentence()}.")
    return list(said.values())


def mean_slowdowns(sweep: Sweep) -> list[Row]:
    if sweep._grid.kind.name != "run":
        raise DetourError("means: a file system alone has no slowdown. Group to_pandas() instead.")
    means = []
    for values, rows in sweep._groups().items():
        mean = replicated(sweep, rows, "slowdown")
        figures = {"seeds": len(rows), "slowdown": mean.value, "low": mean.low, "high": mean.high}
        means.append(dict(zip(sweep.fields, values, strict=True)) | figures)
    return means
