"""The figures of results and analyses as blocks, for pages and notebooks alike."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import tomli_w

from detour._base.document import with_paths
from detour._base.units import readable_time
from detour._model.experiment import Experiment
from detour._results.result import Result, Summary, ratio
from detour._results.task_view import thread_utilization
from detour.analysis._report.page import Block, Code, Facts, Table, Text, Warnings

if TYPE_CHECKING:
    from detour.analysis._advice.answer import Advice
    from detour.analysis._advice.comparison import Comparison
    from detour.analysis._causes.explain import Explanation
    from detour.analysis._evt.gev import GEV
    from detour.analysis._predict.prediction import Prediction


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float, sign: str = "") -> str:
    """Three digits, down to a thousandth of a percent."""
    if not math.isfinite(share):
        return "-" if math.isnan(share) else "infinite"
    value = round(100 * share, 3) + 0.0
    return f"{value:{sign},.0f}%" if abs(value) >= 100 else f"{value:{sign}.3g}%"


def excess(slowdown: float | None) -> str:
    return "-" if slowdown is None else percent(slowdown - 1, "+")


def excess_range(low: float | None, high: float | None) -> str:
    if low is None or high is None or math.isnan(low):
        return "-"
    return "no upper bound" if math.isinf(high) else f"{excess(low)} to {excess(high)}"


def time(seconds: float | None) -> str:
    return "-" if seconds is None else readable_time(seconds, 4)


def warnings_of(messages: Sequence[str]) -> list[Block]:
    return [Warnings(list(dict.fromkeys(messages)))] if messages else []


def run_facts(result: Result) -> Facts:
    rows = [("Runtime", readable_time(result.runtime))]
    if result.baseline is not None:
        rows.insert(0, ("Slowdown", f"{result.slowdown:.4f} ({excess(result.slowdown)})"))
        rows.append(("Baseline", readable_time(result.baseline)))
    rows.append(("Ranks", f"{len(result.finish_times):,}, on {result._engine}"))
    if len(intervals := result.intervals):
        lengths = f"{time(intervals.mean())} on average and {time(intervals.max())} at most"
        rows.append(("Iterations", f"{len(intervals):,}, of {lengths}"))
    rows.append(("Stolen time", f"{time(result.stolen_time.mean())} a rank"))
    rows.append(("Scheduler", repr(result.experiment.scheduler)))
    return Facts(rows)


def _pair(summary: Summary | None) -> str:
    if summary is None or math.isnan(summary.mean):
        return "-"
    return f"{readable_time(summary.mean, 3)} / {readable_time(summary.max, 3)}"


def enclave_tables(result: Result) -> list[Block]:
    enclaves = result.enclaves.items()
    served = [
        (name, percent(e.cpu_share), *map(_pair, (e.latency, e.delay, e.backlog)))
        for name, e in enclaves
    ]
    motifs = [
        (name, time(e.runtime), _pair(e.application_wait))
        for name, e in enclaves
        if e.runtime is not None
    ]
    pairs = [f"{figure} (mean / max)" for figure in ("Latency", "Delay", "Backlog")]
    tables = (
        Table(("Enclave", "CPU share", *pairs), served),
        Table(("Enclave", "Runtime", "The application waited (mean / max)"), motifs),
    )
    return [table for table in tables if table.rows]


def ranking_blocks(found: "Advice | Comparison") -> list[Block]:
    return [Table(*found._table()), *map(Text, found._notes())]


def job_tables(result: Result) -> list[Block]:
    rows = [
        (str(number), f"{len(job.ranks):,}", time(job.runtime), excess(job.slowdown))
        for number, job in result.jobs.items()
    ]
    return [Table(("Job", "Ranks", "Runtime", "Slowdown"), rows)] if rows else []


def task_tables(result: Result) -> list[Block]:
    if result.tasks is None:
        return []
    rows = [
        (thread, f"{own['cores']:,}", *(percent(own[key]) for key in ("mean", "min", "max")))
        for thread, own in thread_utilization(result).items()
    ]
    return [
        Text(
            f"{counted(result.tasks.count, 'task')} ran on "
            f"{counted(len(result.tasks.work), 'node')}. A core's utilization is the share of the "
            "runtime that it worked; detours and waits are the rest."
        ),
        Table(("Thread", "On a node", "Utilization", "Least", "Most"), rows),
    ]


def prediction_range(p: "Prediction") -> str:
    """Of the slowdown, or without a baseline of the runtime."""
    if p.baseline is not None:
        return excess_range(ratio(p.low, p.baseline), ratio(p.high, p.baseline))
    return "no upper bound" if math.isinf(p.high) else f"{time(p.low)} to {time(p.high)}"


def prediction_blocks(predictions: "Sequence[Prediction]") -> list[Block]:
    rows = [
        (f"{p.ranks:,}", excess(p.slowdown), prediction_range(p), time(p.runtime), p.method)
        for p in predictions
    ]
    table = Table(("Ranks", "Slowdown", "Interval", "Runtime", "Method"), rows, names=0)
    reasons = dict.fromkeys((p.method, p.reason.rstrip(".")) for p in predictions if p.reason)
    said = [f"The method is “{method}”: {reason}." for method, reason in reasons]
    bounds = any(p.method == "bounds" for p in predictions)
    said.append(f"An interval has 95% confidence{', or spans the two bounds' if bounds else ''}.")
    return [table, Text(" ".join(said))]


def fit_table(fit: "GEV", *, seconds: bool = False) -> Table:
    rows = []
    estimates = (("Shape ξ", fit.shape), ("Location", fit.location), ("Scale", fit.scale))
    for i, (name, value) in enumerate(estimates):
        variance = math.nan if fit.covariance is None else float(fit.covariance[i, i])
        error = math.sqrt(variance) if variance >= 0 else math.nan
        if seconds and i > 0:
            rows.append((name, readable_time(value), readable_time(error, 2)))
        else:
            rows.append((name, f"{value:.4g}", "-" if math.isnan(error) else f"{error:.2g}"))
    return Table(("Parameter", "Estimate", "Standard error"), rows)


def cause_blocks(found: "Explanation") -> list[Block]:
    header, rows = found._table()
    faults: list[Block] = [Text(" ".join(found.balance._sentences()))] if found.balance else []
    if faults and not found.causes:
        return faults
    return [
        *faults,
        Table([name.capitalize() for name in header], rows),
        Text(
            f"Stolen is the time for which a cause held a rank's core, as a mean over "
            f"{counted(len(found.ranks), 'rank')}. Waits absorbed a part of that, and the rest "
            f"delayed work. Reached is the cause's part of the runtime, {time(found.runtime)}, "
            f"beyond the baseline, {time(found.baseline)}."
        ),
    ]


def experiment_blocks(experiment: Experiment, versions: Mapping[str, str]) -> list[Block]:
    facts = Facts([(f"Version of {name}", version) for name, version in versions.items()])
    # A page is for others, to whom the author's folders mean nothing.
    data = with_paths(experiment.to_dict(), os.path.basename)
    return [Code(tomli_w.dumps(data).rstrip()), facts]
