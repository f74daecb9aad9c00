"""Runs an experiment on the engine that its network picks."""

import contextvars
import dataclasses
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from detour import _native
from detour._base.errors import DetourError, DetourWarning, argument
from detour._base.fields import whole_number
from detour._base.outputs import checked_output
from detour._base.progress import Report, progress_bar
from detour._base.resources import usable_cores
from detour._engines import embedded
from detour._model.experiment import Experiment
from detour._model.topologies import Layout
from detour._results.culprits import block_of, filled_up, worst
from detour._results.inputs import checksums_of, holding_inputs, keep_inputs
from detour._results.replay import idle_warnings, overload_warnings, starvation_warnings
from detour._results.result import Measured, Result
from detour._version import __version__


def checked_workers(workers: int | None, field: str = "workers") -> int:
    return usable_cores() if workers is None else argument(field, whole_number, workers, 1, 2**20)


def require_experiment(experiment: object) -> None:
    if not isinstance(experiment, Experiment):
        raise DetourError(
            f"experiment: {experiment!r:.60} is no Experiment. Build one, or read one with "
            "Experiment.from_file."
        )


def recorded_ranks(timeline: bool | int | Sequence[int], ranks: int, block: int) -> list[int]:
    """The ranks that `timeline` asks for, widened to whole blocks of that size."""
    try:
        if isinstance(timeline, Iterable):
            blocks = sorted({whole_number(rank, 0, ranks - 1) // block for rank in timeline})
        else:
            asked = ranks * timeline if isinstance(timeline, bool) else whole_number(timeline, 0)
            count = -(-whole_number(min(asked, ranks), 0, 2**20) // block)
            blocks = [i * (ranks // block) // count for i in range(count)]
    except DetourError as error:
        raise DetourError(f"timeline: {error}") from None
    return _ranks_in(blocks, block)


def _ranks_in(blocks: Iterable[int], block: int) -> list[int]:
    return [first * block + core for first in blocks for core in range(block)]


def _with_culprits(measured: Measured, culprits: Sequence[int]) -> Measured:
    timeline = measured.timeline
    timeline = timeline and dataclasses.replace(timeline, culprits=tuple(culprits))
    return dataclasses.replace(measured, timeline=timeline, lags=None)


def _without_timeline(measured: Measured) -> Measured:
    tasks = measured.tasks
    tasks = tasks and dataclasses.replace(tasks, timeline=tasks.timeline[:0])
    return dataclasses.replace(measured, timeline=None, tasks=tasks)


# The filters of `warnings` would not do, since all threads share them.
_silent = contextvars.ContextVar("silent", default=False)


def warn(messages: Sequence[str]) -> None:
    """Warns on behalf of the public function that calls this."""
    for message in () if _silent.get() else messages:
        warnings.warn(message, DetourWarning, stacklevel=3)


def versions_for(experiment: Experiment, launched: bool = False) -> dict[str, str]:
    is_embedded = experiment.machine.network._is_embedded
    if is_embedded and not launched:
        return {"detour": __version__}
    from detour._engines.sst import installation

    need = installation.FOR_SHARDS if is_embedded else installation.FOR_MERLIN
    return {"detour": __version__, "sst": installation.find(need).version}


def layout_for(experiment: Experiment) -> Layout | None:
    """Merlin's routers. The baseline has no staging nodes, but must run on the same network."""
    if experiment.machine.network._is_embedded:
        return None
    from detour._engines.sst import plan

    return plan.layout_of(experiment)


def _to_its_end(found: Measured) -> Measured:
    """The wait for an asynchronous Output at the end of a run counts to its last iteration."""
    if (storage := found.storage) is None:
        return found
    intervals, said = found.intervals.copy(), list(found.warnings)
    done = int(intervals.sum())
    if storage._overlapping:
        intervals[-1] += found.finish_times.max() - done
    if storage.finish_times[0] == 0 and found.runtime() > 0:
        said.append("app: it ends before its first Output. Lower `every`, or run more iterations.")
    whole = storage._with_application_until(done / 1e12, found.runtime())
    return dataclasses.replace(found, intervals=intervals, storage=whole, warnings=tuple(said))


def completed(
    study: Experiment, model: _native.NodeModel, found: Measured, remarks: Sequence[str]
) -> Measured:
    """An engine's findings, checked and with all warnings. `remarks` are the application's own."""
    found = _to_its_end(found)
    overloads = overload_warnings(study, model)
    if not study.scheduler._has_known_capacity:
        overloads += starvation_warnings(study, found.enclaves)
    return dataclasses.replace(
        found, warnings=(*overloads, *idle_warnings(study), *remarks, *found.warnings)
    )


def measure(
    study: Experiment,
    layout: Layout | None,
    threads: int,
    report: Report,
    launcher: str | Sequence[str] | None = None,
    recorded: Sequence[int] = (),
    lags: bool = False,
) -> Measured:
    """One simulation. On Merlin the ranks' lags are kept whether or not they are asked for."""
    model = study._node_model()
    if (network := study.machine.network)._is_embedded and launcher is not None:
        from detour._engines.sst import launch

        found = launch.simulate_shards(study, model, threads, launcher, report, recorded, lags)
    elif network._is_embedded:
        # Threads wait for each other by spinning, so more than there are cores only hurt.
        found = embedded.simulate(
            study, model, min(threads, max(usable_cores(), 2)), report, recorded, lags
        )
    else:
        from detour._engines.sst import launch, stalls

        assert layout is not None
        found = stalls.widening_queues(
            study,
            lambda each, is_last: launch.simulate(
                each, model, layout, threads, launcher, report, recorded, is_last=is_last
            ),
        )
    return completed(
        study, model, found, [*network._warnings(), *study.app._warnings(study.machine)]
    )


def run(
    experiment: Experiment,
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    baseline: bool = True,
    progress: bool | None = None,
    launcher: str | Sequence[str] | None = None,
    timeline: bool | int | Sequence[int] = False,
    force: bool = False,
) -> Result:
    """Simulates an experiment.

    Args:
        out: An HDF5 file for the result. An earlier result is replaced once the run is done.
        workers: The most threads to use; left out, all cores. The result does not depend on it.
        baseline: Whether to simulate the same run with the cores to itself, for the slowdown.
        progress: Whether a long run shows a bar. Left out, it does on a terminal.
        launcher: A command that starts SST's MPI processes, such as "mpirun -n 8" or "srun", which
            then share the run on any network. `workers` is the threads in each, and 1 if left out.
        timeline: The ranks whose every piece of work to keep: all, these, or so many of those that
            hold the others up most, which takes one more simulation to find them. `Tasks` keeps
            whole nodes: as many as hold that count, or those of these ranks.
        force: Whether `out` may replace a file that is no earlier result.
    """
    require_experiment(experiment)
    threads = 1 if launcher is not None and workers is None else checked_workers(workers)
    path = None
    if out is not None:
        from detour._results.run_file import RESULT

        path = checked_output(out, RESULT, [experiment], force=force)
    versions = versions_for(experiment, launcher is not None)
    layout = layout_for(experiment)

    def simulate(
        study: Experiment, label: str, recorded: Sequence[int] = (), lags: bool = False
    ) -> Measured:
        with progress_bar(label, progress) as report:
            return measure(study, layout, threads, report, launcher, recorded, lags)

    machine, block = experiment.machine, block_of(experiment)
    with progress_bar("Reading", progress):
        held = holding_inputs(experiment)
        if launcher is not None and machine.network._is_embedded:
            from detour._engines.sst import shards

            shards.require_cuttable(held)
    recorded, culprits = recorded_ranks(timeline, machine.ranks, block), []
    if not isinstance(timeline, Iterable) and 0 < len(recorded) < machine.ranks:
        excess = simulate(held, "Finding the slowest ranks", lags=True).lags
        assert excess is not None
        count = len(recorded) // block
        culprits = worst(excess, count, block)
        recorded = _ranks_in(filled_up(culprits, range(machine.ranks // block), count), block)
    measured = _with_culprits(simulate(held, "Simulating", recorded), _ranks_in(culprits, block))
    alone = None
    if baseline:
        quiet = held._alone()
        alone = _without_timeline(measured) if quiet == held else simulate(quiet, "Baseline")
    result = Result(experiment, measured, alone, versions, checksums_of(held))
    keep_inputs(held, result)
    if path is not None:
        result.save(path, force=force)
    warn(result.warnings)
    return result


def run_silently(experiment: Experiment, workers: int | None, **options: Any) -> Result:
    """For runs that detour makes on its own. The caller passes on the warnings that matter."""
    context = contextvars.copy_context()
    context.run(_silent.set, True)
    return context.run(run, experiment, workers=workers, **options)
