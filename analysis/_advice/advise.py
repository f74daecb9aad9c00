"""Weighs all schedulers for a study."""

from collections.abc import Iterable

from detour._base.errors import DetourError, argument
from detour._base.fields import whole_number
from detour._base.progress import progress_bar
from detour._base.units import parse_share, parse_time
from detour._engines.run import checked_workers, require_experiment, warn
from detour._model.experiment import Experiment
from detour._model.schedulers import UNCOORDINATED
from detour._results.inputs import holding_inputs, with_same_inputs
from detour._results.replay import idle_warnings
from detour._results.result import Result
from detour.analysis._advice import listening
from detour.analysis._advice.answer import Advice, Option
from detour.analysis._advice.crew import Crew
from detour.analysis._advice.options import Adviser
from detour.analysis._advice.pace import works_of
from detour.analysis._predict.simulate import with_ranks
from detour.analysis._predict.trace_sample import TraceSample

# The dissertation's nodes have so many.
_USUAL_CORES = 32


def _at_scale(study: Experiment, ranks: int | None) -> Experiment:
    if not study.machine.network._is_embedded:
        raise DetourError(
            "machine.network: advice takes a hundred runs, which only the embedded engine "
            "affords. Give a Fabric or LogGOPS, and check the answer on Merlin."
        )
    for enclave in study.enclaves:
        if enclave._load is None:
            raise DetourError(
                f"enclaves: {enclave.name!r} has no fixed load to keep up with. Give it a source "
                "such as Periodic or Trace."
            )
    if not any(load.cpu_share for load in works_of(study)):
        raise DetourError("enclaves: there is no work to schedule. Add the analytics as one.")
    if not any(map(study._threads_beside, study.enclaves)):
        raise DetourError(
            "enclaves: none runs on the application's cores, so no scheduler has a say. Use "
            "compare to set this design beside others."
        )
    ranks = argument(
        "ranks", whole_number, study.machine.ranks if ranks is None else ranks, 1, 2**56
    )
    if ranks != study.machine.ranks and not study.app._is_scalable:
        raise DetourError(
            f"ranks: a {type(study.app).__name__} runs at the size of its machine. Leave it out."
        )
    return with_ranks(study, ranks).replace(scheduler=UNCOORDINATED)


def _doubts(adviser: Adviser, options: Iterable[Option]) -> list[str]:
    schedulers = [option.scheduler for option in options if option.scheduler in adviser.estimates]
    estimates = [("the noise alone", adviser.alone)]
    estimates += [(each._in_words(), adviser.estimates[each]) for each in schedulers]
    doubts, traces = [], dict[str, TraceSample]()
    for what, estimate in estimates:
        doubts += [f"for {what}, {doubt.rstrip('.')}" for doubt in estimate.doubts]
        for trace in estimate.traces:
            if trace._matters:
                traces.setdefault(trace.name, trace)
    return [*doubts, *(trace._sentence() for trace in traces.values())]


def advise(
    experiment: Experiment | Result,
    *,
    tolerance: float | str,
    ranks: int | None = None,
    tick: float | str = "4ms",
    shortest_period: float | str = "1ms",
    cores_per_node: int | None = None,
    workers: int | None = None,
) -> Advice:
    """Finds the schedulers that keep the application's slowdown within a tolerance.

    Args:
        experiment: Or a result. Its enclaves are the load; its scheduler plays no part.
        tolerance: The tolerated slowdown, such as "5%" or 0.05, noise included.
        ranks: The target scale; left out, that of the experiment.
        tick: The time between the kernel's timer ticks, at which it ends turns and checks budgets.
            The default is that of a stock kernel. Give 0 for one that enforces them exactly.
        shortest_period: The shortest period of a reservation to consider.
        cores_per_node: What space sharing divides. Left out, a node's threads, or 32 if that is 1.
    """
    if isinstance(experiment, Result):
        experiment = with_same_inputs(experiment).experiment
    require_experiment(experiment)
    share = argument("tolerance", parse_share, tolerance)
    shortest = argument("shortest_period", parse_time, shortest_period)
    if not 1e-5 <= shortest <= 3600:
        raise DetourError("shortest_period: it is out of range. Give 10 µs to an hour.")
    if (ticks := argument("tick", parse_time, tick)) > 0.1:
        raise DetourError("tick: it is over 100 ms. Give 1 / CONFIG_HZ, such as 4ms, or 0.")
    if cores_per_node is None:
        own = len(experiment.machine._thread_cores)
        cores_per_node = own if own > 1 else _USUAL_CORES
    of = argument("cores_per_node", whole_number, cores_per_node, 2, 2**16)
    study = _at_scale(holding_inputs(experiment), ranks)
    with progress_bar("Trying schedulers") as report:
        adviser = Adviser(study, share, ticks, Crew(checked_workers(workers)))
        found, exact = adviser.options(
            shortest, of, listening.searches(adviser), lambda done: report(0.85 * (done or 0))
        )
        options = {name: each for name, each in found.items() if isinstance(each, Option)}
        from_skew, from_load = adviser.where_space_wins(
            options, lambda done: report(0.85 + 0.15 * (done or 0))
        )
    advice = Advice(
        ranks=study.machine.ranks,
        tolerance=share,
        load=adviser.load,
        noise_slowdown=adviser.noise,
        tick=ticks,
        options=options,
        left_out={name: why for name, why in found.items() if isinstance(why, str)},
        exact=exact,
        space_wins_from_skew=from_skew,
        space_wins_from_load=from_load,
        warnings=(
            *study.machine.network._warnings(),
            *study.app._warnings(study.machine),
            *idle_warnings(study),
            *(f"advise: {doubt}." for doubt in _doubts(adviser, options.values())),
        ),
        _study=study,
    )
    warn(advice.warnings)
    return advice
