"""Runs several designs with the same seeds, and ranks them."""

import dataclasses
import itertools
import math
import statistics
from collections.abc import Callable, Mapping

from detour._base.errors import DetourError, argument
from detour._base.fields import whole_number
from detour._base.progress import progress_bar
from detour._engines.run import checked_workers, run_silently, warn
from detour._model.apps import Motif
from detour._model.experiment import Experiment
from detour._model.loads import loads_of
from detour._results.inputs import holding_inputs, with_same_inputs
from detour._results.result import Result, ratio
from detour.analysis._advice.comparison import Comparison, Design
from detour.analysis._evt.mean import Mean
from detour.analysis._predict.simulate import kept_open, missable
from detour.analysis._predict.structure import laws_of
from detour.analysis._predict.trace_sample import left_open, trace_samples

# By the cost of one run of the costliest design, in iterations of one rank. The number is fixed
# beforehand, since adding seeds until a difference shows would find some that are not there.
_SEEDS_BY_COST = ((1e5, 30), (2e6, 10), (math.inf, 5))


@dataclasses.dataclass(frozen=True)
class _Runs:
    """One design's runs. Times are seconds.

    Attributes:
        unseen: What rare work can add to the mean without showing in these runs.
        open: How far short traces let the real machine's runtime lie below the mean, and above it.
    """

    study: Experiment
    runtimes: list[float]
    baseline: float
    unseen: float
    open: tuple[float, float]
    warnings: list[str]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.runtimes)

    def interval(self) -> Mean:
        found = Mean.of(self.runtimes, self.unseen)
        found = kept_open(found, self.study, self.mean, len(self.runtimes))
        return found.widened(*self.open).at_least(0)

    def minus(self, other: "_Runs") -> Mean:
        """Seed by seed. A trace that both have errs the same way in both."""
        pairs = zip(self.runtimes, other.runtimes, strict=True)
        unseen = 0 if self.study == other.study else max(self.unseen, other.unseen)
        found = Mean.of([mine - theirs for mine, theirs in pairs], unseen)
        if _traces(self.study) != _traces(other.study):
            return found.widened(*map(math.hypot, self.open, reversed(other.open)))
        lower, higher = other.open[0] - self.open[0], self.open[1] - other.open[1]
        return found.widened(-min(lower, higher, 0), max(lower, higher, 0))


def _traces(study: Experiment) -> set[object]:
    return {part.path for part in study._sampled()}


def _run(given: Experiment, seeds: range, workers: int, step: Callable[[], None]) -> _Runs:
    study = holding_inputs(given)
    is_drawn = (
        bool(laws_of(study.app)) or not study.app._steps() or not study.machine.network._is_embedded
    )
    runtimes: list[float] = []
    baselines: list[float] = []
    for seed in seeds:
        result = run_silently(
            study.replace(seed=seed), workers, baseline=is_drawn or not baselines, progress=False
        )
        runtimes.append(result.runtime)
        baselines += [] if result.baseline is None else [result.baseline]
        step()
    mean, baseline = statistics.fmean(runtimes), statistics.fmean(baselines)
    iteration = mean / max(len(result.intervals), 1)
    traces = trace_samples(study, study.machine.nodes, iteration, ratio(mean, baseline))
    below, above = (share * mean for share in left_open(traces))
    said = [*result.warnings, *(f"{trace._sentence()}." for trace in traces if trace._matters)]
    unseen = missable(study, loads_of(study), min(runtimes), len(seeds)) if mean else 0
    return _Runs(given, runtimes, baseline, unseen, (below, above), said)


def _studies(designs: object) -> dict[str, Experiment]:
    if not isinstance(designs, Mapping) or len(designs) < 2:
        raise DetourError(
            'designs: there are not two to compare. Give them by name: {"a": one, "b": other}.'
        )
    studies = {}
    for name, design in designs.items():
        study = with_same_inputs(design).experiment if isinstance(design, Result) else design
        if not isinstance(study, Experiment):
            raise DetourError(f"designs[{name!r:.60}]: {design!r:.60} is no Experiment. Give one.")
        if str(name) in studies:
            raise DetourError(f"designs: two are named {str(name)!r:.60}. Rename one.")
        studies[str(name)] = study
    return studies


def _unequal_work(studies: Mapping[str, Experiment]) -> list[str]:
    """A design that computes less would win for that reason alone."""
    works, first = {}, next(iter(studies.values()))
    for name, study in studies.items():
        ranks, threads = study.machine.ranks, study.machine.threads_per_rank
        if isinstance(app := study.app, Motif) and isinstance(first.app, Motif):
            each = app._program(ranks).typical_compute(threads)
            works[name] = each * threads * ranks * app._iterations()
        elif (app, ranks) == (first.app, first.machine.ranks):
            # Every thread does the whole of such an application's computation.
            works[name] = threads
    least, most = (pick(works, key=works.__getitem__, default="") for pick in (min, max))
    if not works or works[least] >= 0.99 * works[most]:
        return []
    return [
        f"compare: {least!r} computes only {works[least] / works[most]:.1%} as much in all as "
        f"{most!r}, so their runtimes are not those of one job. Give them the same work; with "
        "Compute(…, divided=True), a rank's work does not depend on its threads."
    ]


def _design(name: str, all_runs: Mapping[str, _Runs], tied: set[frozenset[str]]) -> Design:
    runs, best = all_runs[name], next(iter(all_runs.values()))
    found, behind = runs.interval(), runs.minus(best)
    nodes = runs.study.machine.nodes + sum(e._staging_nodes for e in runs.study.enclaves)
    return Design(
        name=name,
        experiment=runs.study,
        runtime=found.value,
        low=found.low,
        high=found.high,
        slowdown=ratio(found.value, runs.baseline) or 1,
        node_hours=nodes * found.value / 3600,
        behind=behind.value / best.mean,
        behind_low=behind.low / best.mean,
        behind_high=behind.high / best.mean,
        tied_with=tuple(other for other in all_runs if frozenset((name, other)) in tied),
        runtimes=tuple(runs.runtimes),
    )


def compare(
    designs: Mapping[str, Experiment | Result],
    *,
    seeds: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Ranks designs by their runtime, so that cores which a design gives up count as a cost.

    Args:
        designs: Two or more experiments, by name.
        seeds: How many runs each gets. All use the same seeds, from that of the first design on, so
            they meet the same noise. Left out, 5 to 30 by the size of the runs.
        workers: The most threads to use; left out, all cores.
        progress: Whether it shows a bar. Left out, it does on a terminal.
    """
    studies, threads = _studies(designs), checked_workers(workers)
    if seeds is None:
        embedded = all(study.machine.network._is_embedded for study in studies.values())
        cost = (
            max(s.machine.ranks * s._cost_of_rank() for s in studies.values())
            if embedded
            else math.inf
        )
        seeds = next(count for most, count in _SEEDS_BY_COST if cost <= most)
    count = argument("seeds", whole_number, seeds, 2, 10_000)
    first = min(next(iter(studies.values())).seed, 2**63 - 1 - count)
    chosen, done = range(first, first + count), itertools.count(1)
    found = {}
    with progress_bar("Comparing", progress) as report:
        for name, study in studies.items():
            try:
                found[name] = _run(
                    study, chosen, threads, lambda: report(next(done) / (count * len(studies)))
                )
            except DetourError as error:
                raise DetourError(f"designs[{name!r}]: {error}") from None
            if found[name].mean == 0:
                raise DetourError(
                    f"designs[{name!r}]: its application takes no time. Give it some work."
                )
    ranked = dict(sorted(found.items(), key=lambda pair: pair[1].mean))
    pairs = itertools.combinations(ranked, 2)
    tied = {frozenset((a, b)) for a, b in pairs if ranked[b].minus(ranked[a]).low <= 0}
    said = [f"{name}: {warning}" for name, runs in found.items() for warning in runs.warnings]
    comparison = Comparison(
        designs={name: _design(name, ranked, tied) for name in ranked},
        seeds=tuple(chosen),
        warnings=(*_unequal_work(studies), *said),
    )
    warn(comparison.warnings)
    return comparison
