"""Splits a slowdown among its causes."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable
from typing import Literal

from detour._base.errors import DetourError
from detour._base.progress import Report, progress_bar
from detour._base.units import readable_time
from detour._engines.run import checked_workers, warn
from detour._model.experiment import Experiment
from detour._model.schedulers import UNCOORDINATED
from detour._model.series import is_schedule
from detour._model.training_trace import TrainingTrace
from detour._results.detours import cause_names, silent
from detour._results.inputs import with_same_inputs
from detour._results.result import Result
from detour._results.shown import ShownInNotebooks, as_text
from detour.analysis._causes.recording import fair_timeline, rerun
from detour.analysis._causes.stolen import on_the_cores
from detour.analysis._causes.stragglers import Balance, Straggler, balance_of

_MOST_FOR_SHAPLEY = 3
# These causes take no core, so they have no place in the node model.
_LATENCY, _OTHER_JOBS = -1, -2
_OFF_CORE: dict[int, tuple[str, Literal["noise", "storage"]]] = {
    _LATENCY: ("latency noise", "noise"),
    _OTHER_JOBS: ("other jobs' I/O", "storage"),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Cause:
    """One cause of a slowdown. Times are seconds, and all but `reached` are means over ranks.

    Attributes:
        name: An enclave's name, "space sharing", "latency noise", "other jobs' I/O", or such as
            "noise[0] Trace".
        stolen: The time for which it held a rank's core, which is `absorbed + delayed`.
        absorbed: The part that fell into the rank's waits.
        delayed: The part that held the rank's work up.
        reached: Its part of the runtime less the baseline.
    """

    name: str
    kind: Literal["noise", "enclave", "scheduler", "storage"]
    stolen: float
    absorbed: float
    delayed: float
    reached: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Explanation(ShownInNotebooks):
    """Why a run took longer than its baseline. It prints as a table.

    Attributes:
        causes: The noise sources, the enclaves, space sharing, latency noise and other jobs' I/O,
            in that order.
        ranks: The ranks that the means were taken over.
        balance: For a training job: how its work is spread over its stages and workers.
    """

    causes: tuple[Cause, ...]
    runtime: float
    baseline: float
    ranks: tuple[int, ...] = dataclasses.field(repr=False)
    balance: Balance | None = None

    @property
    def stragglers(self) -> tuple[Straggler, ...]:
        """The stages and workers of a training job that are at fault, the costliest first."""
        return self.balance.stragglers if self.balance else ()

    def _table(self) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        columns = ("stolen", "absorbed", "delayed", "reached")
        times = [(c.name, [getattr(c, column) for column in columns]) for c in self.causes]
        times.append(("total", [sum(row[i] for _, row in times) for i in range(len(columns))]))
        rows = [(name, *(readable_time(time, 4) for time in row)) for name, row in times]
        return ("cause", *columns), rows

    def __str__(self) -> str:
        table = as_text(*self._table())
        if self.balance is None:
            return table
        said = "\n".join(self.balance._sentences())
        return f"{said}\n\n{table}" if self.causes else said


def require_result(result: object) -> None:
    if not isinstance(result, Result):
        raise DetourError(f"result: {result!r:.60} is no Result. Give what run or load returns.")


def _with_only(experiment: Experiment, causes: frozenset[int]) -> Experiment:
    noise = [s if i in causes else silent(s) for i, s in enumerate(experiment.noise)]
    enclaves = []
    for i, enclave in enumerate(experiment.enclaves, len(noise)):
        if i in causes:
            enclaves.append(enclave)
        elif enclave._load:
            enclaves.append(enclave.replace(work=silent(enclave._load)))
    scheduler = experiment.scheduler
    if scheduler._partition and len(noise) + len(experiment.enclaves) not in causes:
        scheduler = UNCOORDINATED
        enclaves = [enclave for enclave in enclaves if enclave._staging_nodes]
    scheduler = scheduler._for_only([enclave.name for enclave in enclaves])
    machine = experiment.machine if _LATENCY in causes else experiment._alone().machine
    storage = (experiment if _OTHER_JOBS in causes else experiment._alone()).storage
    return experiment.replace(
        machine=machine, noise=noise, enclaves=enclaves, scheduler=scheduler, storage=storage
    )


def _split(causes: frozenset[int], runtime: Callable[[frozenset[int]], int]) -> dict[int, int]:
    """Whole picoseconds for each cause, which sum to what all of them add to the runtime."""

    def adds(cause: int, others: frozenset[int]) -> int:
        return runtime(others | {cause}) - runtime(others)

    if not causes:
        return {}
    order = sorted(causes)
    if len(causes) <= _MOST_FOR_SHAPLEY:
        weights = [
            sum(adds(c, frozenset(p[: p.index(c)])) for p in itertools.permutations(order))
            / math.factorial(len(order))
            for c in order
        ]
    else:
        weights = [(adds(c, frozenset()) + adds(c, causes - {c})) / 2 for c in order]
    total = runtime(causes) - runtime(frozenset())
    # This is plain scaling if all signs agree, and stays bounded if they cancel.
    sizes = [abs(weight) for weight in weights] if any(weights) else [1.0] * len(order)
    missing = (total - sum(weights)) / sum(sizes)
    parts = [round(weight + missing * size) for weight, size in zip(weights, sizes, strict=True)]
    parts[sizes.index(max(sizes))] += total - sum(parts)
    return dict(zip(order, parts, strict=True))


def explain(result: Result, workers: int | None = None) -> Explanation:
    """Finds how much time each cause stole, where it fell, and how much reached the finish.

    This runs the experiment again with some of its causes switched off, and once more to record
    64 ranks if the result has no timeline, or one that does not stand for all causes. Of a
    training job it also names the stages and workers at fault.

    Args:
        workers: The most threads for those runs; left out, all cores.
    """
    require_result(result)
    notes: list[str] = []
    with progress_bar("Explaining") as report:
        found = _explain(result, workers, report, notes)
    warn(notes)
    return found


def _explain(result: Result, workers: int | None, report: Report, notes: list[str]) -> Explanation:
    threads = checked_workers(workers)
    result = with_same_inputs(result)
    experiment = result.experiment
    if is_schedule(experiment.app) and experiment.app._read(workers=threads).cpus > 1:
        notes.append(
            "a timeline holds a rank's cpu 0 alone, so work on its others counts as waiting."
        )
    if isinstance(experiment.app, TrainingTrace):
        notes += experiment.app._doubts()
    names = cause_names(experiment)
    kinds: list[Literal["noise", "enclave", "scheduler"]] = ["noise"] * len(experiment.noise)
    kinds += ["enclave"] * len(experiment.enclaves)
    acting = frozenset(range(len(names)))
    if experiment.scheduler._partition:
        # On cores of its own, an enclave reaches the application only through messages.
        enclaves = enumerate(experiment.enclaves, len(experiment.noise))
        acting = acting - {i for i, e in enclaves if e._source and not e.memory} | {len(names)}
        names.append("space sharing")
        kinds.append("scheduler")
    if experiment.machine.network._noise:
        acting |= {_LATENCY}
    if experiment.storage is not None and experiment.storage.jobs:
        acting |= {_OTHER_JOBS}

    timeline = fair_timeline(result, workers)
    stolen, delayed, agrees = on_the_cores(result, timeline, len(names))
    if not agrees:
        notes.append(
            "the causes do not add up to the run's stolen time. Has a trace changed since?"
        )

    # The timeline is one step, and each set of causes that has to be run is another.
    sets = 2 ** len(acting) if len(acting) <= _MOST_FOR_SHAPLEY else 2 * len(acting) + 2
    steps, done = max(sets - (result._alone is not None), 1), itertools.count(1)
    report(next(done) / steps)

    @functools.cache
    def runtime(causes: frozenset[int]) -> int:
        measured = result._measured if causes == acting else None if causes else result._alone
        if measured is None:
            study = _with_only(experiment, causes) if causes else experiment._alone()
            measured = rerun(study, workers)._measured
            report(next(done) / steps)
        return int(measured.finish_times.max())

    reached = _split(acting, runtime)
    causes = tuple(
        Cause(
            name=name,
            kind=kinds[i],
            stolen=float(stolen[i]),
            absorbed=float(stolen[i] - delayed[i]),
            delayed=float(delayed[i]),
            reached=reached.get(i, 0) / 1e12,
        )
        for i, name in enumerate(names)
    )
    causes += tuple(
        Cause(
            name=name, kind=kind, stolen=0.0, absorbed=0.0, delayed=0.0, reached=reached[i] / 1e12
        )
        for i, (name, kind) in _OFF_CORE.items()
        if i in reached
    )
    baseline = runtime(frozenset()) / 1e12

    def run_with(cause: int | None) -> Result:
        return rerun(_with_only(experiment, frozenset(() if cause is None else {cause})), workers)

    return Explanation(
        causes=causes,
        runtime=result.runtime,
        baseline=baseline,
        ranks=tuple(timeline.ranks),
        balance=balance_of(experiment, workers, run_with),
    )
