"""The page of one run."""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from detour._base.errors import DetourError, DetourWarning
from detour._model.mpi_trace import MPITrace
from detour._model.series import is_schedule, recorded_parts
from detour._results.detours import Detours, cause_names
from detour._results.inputs import with_same_inputs
from detour._results.result import Result
from detour._results.task_view import thread_utilization
from detour.analysis import _plots
from detour.analysis._causes.explain import explain
from detour.analysis._causes.stragglers import is_training
from detour.analysis._evt.checks import LEAST_BLOCKS, check_fit
from detour.analysis._evt.gev import fit_gev
from detour.analysis._plots.axes import grid, legend, time_axis
from detour.analysis._plots.timeline import height_for_cores, shown_ranks
from detour.analysis._predict.predict import predict
from detour.analysis._predict.prediction import Prediction
from detour.analysis._predict.structure import is_one_maximum
from detour.analysis._predict.trace_sample import TraceSample, trace_samples
from detour.analysis._report import tables
from detour.analysis._report.design_page import node_blocks
from detour.analysis._report.page import Block, Code, Facts, Page, Table, Text, figure
from detour.analysis._report.storage_page import file_system_blocks
from detour.analysis._report.tables import counted, excess, percent, time

# Each is worth some ten seconds of finding the causes.
_MOST_RANK_ITERATIONS = 2e8
_MOST_GOAL_BYTES = 2e8
_MOST_DETOURS = 2e7
_EXPLAINED_RANKS = 64
_MOST_NOISE_PLOTS = 6
_MOST_STEPS = 1000


def _slower(slowdown: float) -> str:
    if percent(abs(slowdown - 1)) == "0%":
        return "as fast as"
    if slowdown >= 3:
        return f"{slowdown:,.1f} times as slow as"
    return f"{percent(abs(slowdown - 1))} {'slower' if slowdown > 1 else 'faster'} than"


def _answer(result: Result, predictions: Sequence[Prediction]) -> str:
    where = f"On {counted(len(result.finish_times), 'rank')} the application"
    shared = "cores" if result.storage is None else "cores and the file system"
    if result.slowdown is None:
        answer = (
            f"{where} takes {time(result.runtime)}; without a baseline, its slowdown is unknown."
        )
    else:
        answer = f"{where} runs {_slower(result.slowdown)} with the {shared} to itself."
    if result.warnings != result._lasting_warnings:
        answer += " That is a matter of chance, since the run is shorter than a load's period."
    if _short_traces(result):
        answer += " Its traces are too short to say that of the real machine to within 1%."
    if not predictions:
        return answer
    last = predictions[-1]
    there = counted(last.ranks, "rank")
    if not math.isfinite(last.high):
        return f"{answer} The prediction for {there} has no upper bound."
    expected = time(last.runtime) if last.baseline is None else excess(last.slowdown)
    caveat = " It comes with warnings." if last.warnings else ""
    return f"{answer} On {there}, expect {expected} ({tables.prediction_range(last)}).{caveat}"


def _tasks(result: Result) -> list[Block]:
    if result.tasks is None:
        return []
    means = thread_utilization(result).items()
    said = ", ".join(f"{thread} {percent(own['mean'])}" for thread, own in means)
    return [
        *tables.task_tables(result),
        figure(
            functools.partial(_plots.plot_utilization, result),
            f"Each core's utilization: {said}.",
            "A bar is the mean over the nodes, and its whisker reaches from the least to the most.",
        ),
    ]


def _prediction(result: Result, predictions: Sequence[Prediction]) -> list[Block]:
    if not predictions:
        return []
    blocks = tables.prediction_blocks(predictions)
    finite = [p for p in predictions if p.slowdown is not None and math.isfinite(p.slowdown)]
    if finite and result.slowdown is not None:
        runs: list[Result | Prediction] = [result, *finite]
        blocks.append(
            figure(
                lambda ax: _plots.plot_scaling(runs, ax),
                f"Slowdown against ranks: {excess(result.slowdown)} in this run, and "
                f"{excess(finite[-1].slowdown)} on {counted(finite[-1].ranks, 'rank')}.",
                "This run and the predictions, with their band. Open markers are extrapolated.",
            )
        )
    return blocks


def _cause_count(result: Result) -> int:
    study = result.experiment
    late = study.machine.network._noise is not None
    crowded = study.storage is not None and bool(study.storage.jobs)
    return len(cause_names(study)) + bool(study.scheduler._partition) + late + crowded


def _can_afford_causes(result: Result) -> bool:
    study = result.experiment
    if not study.machine.network._is_embedded:
        return False
    causes = _cause_count(result)
    runs = min(2**causes, 2 * causes + 2)
    ranks = len(result.finish_times)
    if is_schedule(study.app):
        size = sum(path.stat().st_size for path in study.app._inputs() if path.is_file())
        cost = size / _MOST_GOAL_BYTES
    else:
        cost = ranks * study._cost_of_rank() / _MOST_RANK_ITERATIONS
    sample = min(ranks, max(_EXPLAINED_RANKS, study.machine.ranks_per_node))
    recorded = (
        result.timeline.ranks if result.timeline and not result.timeline.culprits else range(sample)
    )
    detours = Detours(study).total(recorded, int(result._measured.finish_times.max()))
    return runs * cost <= 1 and detours + 1000 * len(recorded) <= _MOST_DETOURS


def _causes(result: Result, workers: int) -> list[Block]:
    if not _cause_count(result) and not is_training(result.experiment.app):
        return []
    result = with_same_inputs(result)
    if not _can_afford_causes(result):
        return [
            Text("Finding the causes takes further runs, which are long. Use “detour explain”.")
        ]
    found = explain(result, workers=workers)
    blocks = tables.cause_blocks(found)
    largest = max(found.causes, key=lambda cause: cause.reached)
    if len(found.causes) > 1 and (lost := found.runtime - found.baseline) > 0:
        share = f"{time(largest.reached)} of the {time(lost)} that the run lost"
        blocks.insert(0, Text(f"The largest cause is “{largest.name}”, with {share}."))
    return blocks


def _iterations(result: Result) -> list[Block]:
    intervals, quiet = result.intervals, result.baseline_intervals
    if len(intervals) < 2:
        return []
    group = -(-len(intervals) // _MOST_STEPS)

    def draw(ax: Axes) -> None:
        for label, values, colour in (("baseline", quiet, "0.6"), ("this run", intervals, "C0")):
            if values is not None and len(values):
                firsts = np.arange(0, len(values), group)
                longest = np.maximum.reduceat(values, firsts)
                ax.plot(firsts + 1, longest, ".-", ms=3, lw=0.7, color=colour, label=label)
        ax.set(xlabel="Iteration", ylabel="Length")
        ax.locator_params(axis="x", integer=True, nbins=6)
        if intervals.max() > 30 * intervals.min() > 0:
            ax.set_yscale("log")
        time_axis(ax.yaxis)
        grid(ax)
        legend(ax, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)

    caption = "From the slowest rank's end of one iteration to that of the next."
    if group > 1:
        caption += f" Each dot is the longest of {group:,}."
    least, median, most = map(time, np.quantile(intervals, [0, 0.5, 1]))
    alt = f"The length of each iteration: from {least} to {most}, with a median of {median}."
    return [figure(draw, alt, caption)]


def _fit(result: Result) -> list[Block]:
    intervals = result.intervals
    # A law of a few distinct values, as periodic detours give, would be no more than a curve.
    varied = (
        len(np.unique(intervals)) >= LEAST_BLOCKS and np.ptp(intervals) > 1e-9 * intervals.max()
    )
    if not varied or not is_one_maximum(result.experiment.app):
        return []
    fit = fit_gev(intervals)
    check = check_fit(fit)
    verdict = (
        "It fails these checks, so do not extrapolate from it:"
        if check.problems
        else "It passes every check."
    )

    def draw_levels(ax: Axes) -> None:
        time_axis(_plots.plot_return_levels(fit, ax).yaxis)

    def draw_quantiles(ax: Axes) -> None:
        _plots.plot_qq(fit, ax)
        time_axis(ax.yaxis)
        time_axis(ax.xaxis)

    return [
        Text(f"An extreme value law, fitted to the {len(intervals):,} iterations. {verdict}"),
        *tables.warnings_of(check.problems),
        tables.fit_table(fit, seconds=True),
        Facts(
            [
                ("Anderson and Darling's A²", f"{check.anderson_darling:.2f}"),
                ("Correlation of neighbours", f"{check.serial_correlation:.2f}"),
            ]
        ),
        figure(
            draw_levels,
            f"Return levels: one iteration in 100 exceeds {time(fit.return_level(100))}.",
            "The length that is exceeded once in so many iterations.",
        ),
        figure(
            draw_quantiles,
            "The iterations' lengths against the quantiles of the fitted law.",
            "Where the law fits, the dots follow the line and stay in the band.",
        ),
    ]


def _short_traces(result: Result) -> list[TraceSample]:
    study, iteration = result.experiment, result.runtime / max(len(result.intervals), 1)
    traces = trace_samples(study, study.machine.nodes, iteration, result.slowdown or 1)
    return [trace for trace in traces if trace._matters]


def _noise(result: Result) -> list[Block]:
    named = list(zip(cause_names(result.experiment), result.experiment.noise, strict=False))
    if not named:
        return []
    rows = [
        (f"noise[{i}]", s._label if s._is_measured else repr(s), percent(s.cpu_share))
        for i, (_, s) in enumerate(named)
    ]
    blocks: list[Block] = [Table(("Source", "What", "CPU share"), rows, names=2)]
    blocks += [Text(f"{trace._sentence()}.") for trace in _short_traces(result)]
    # The table says all there is to say of a source whose detours are equally long.
    varied = [(name, s) for name, s in named if s._is_measured or s._spread is not None]
    blocks += [
        figure(
            functools.partial(_plots.plot_detours, source),
            f"The detours of {name}, which take {percent(source.cpu_share)} of a core.",
            f"The detours of {name}.",
        )
        for name, source in varied[:_MOST_NOISE_PLOTS]
    ]
    return blocks


def _traces(result: Result) -> list[Block]:
    if not any(isinstance(part, MPITrace) for part in recorded_parts(result.experiment.app)):
        return []
    study = with_same_inputs(result).experiment
    traces = {repr(part): part for part in recorded_parts(study.app) if isinstance(part, MPITrace)}
    return [
        Facts(
            [("Trace", trace.path.name)]
            + [(name.capitalize(), text) for name, text in trace.info(study.machine)._rows()]
        )
        for trace in traces.values()
    ]


def _timeline(result: Result) -> list[Block]:
    if result.timeline is None or not result.timeline.ranks:
        return []
    legend_lines = sum(min(1 + len(name) // 22, 3) for name in cause_names(result.experiment))
    who, what = "rank", "computation"
    height = 1.7 + 0.22 * min(len(result.timeline.ranks), 16)
    if result.tasks is not None:
        who, what, height = "core", "tasks", height_for_cores(result, shown_ranks(result))
    return [
        figure(
            functools.partial(_plots.plot_timeline, result),
            f"A timeline of the recorded {who}s' {what}, messages and detours.",
            f"Each {who}'s work, with its detours below; a gap in the work is a wait. Of a long "
            "run, this shows the iterations around a long one. The shortest stretches are widened "
            "to a hairline. Where they are too many, a strip's height is their share of the time.",
            height=height + 0.1 * legend_lines,
        )
    ]


def _optional(build: Callable[[Result], list[Block]], result: Result) -> list[Block]:
    """The rest of the page still stands when, say, a schedule's file has gone."""
    try:
        return build(result)
    except DetourError as error:
        return [Text(f"This part is left out: {error}")]


def run_page(result: Result, ranks: Sequence[int], workers: int) -> Page:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DetourWarning)
        predictions = [predict(result, count, workers=workers) for count in ranks]
        causes = _optional(functools.partial(_causes, workers=workers), result)
    doubts = [str(w.message) for w in caught if issubclass(w.category, DetourWarning)]
    sums = [f"{checksum}  {Path(name).name}" for name, checksum in result.checksums.items()]
    checksums: list[Block] = [Code("\n".join(sums))] if sums else []
    return Page(
        f"detour: {type(result.experiment.app).__name__} on "
        f"{counted(len(result.finish_times), 'rank')}",
        _answer(result, predictions),
        {
            "Warnings": tables.warnings_of([*result.warnings, *doubts]),
            "Run": [tables.run_facts(result), *tables.job_tables(result)],
            "Node": node_blocks(result.experiment),
            "MPI trace": _optional(_traces, result),
            "Tasks": _tasks(result),
            "Prediction": _prediction(result, predictions),
            "Causes": causes,
            "Enclaves": tables.enclave_tables(result),
            "File system": file_system_blocks(result.storage) if result.storage else [],
            "Iterations": _iterations(result),
            "Fit": _optional(_fit, result),
            "Noise": _optional(_noise, result),
            "Timeline": _optional(_timeline, result),
            "Experiment": tables.experiment_blocks(result.experiment, result.versions) + checksums,
        },
    )
