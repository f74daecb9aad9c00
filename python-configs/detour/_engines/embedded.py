"""Runs an experiment on the embedded engine."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from detour import _native
from detour._base.errors import DetourError
from detour._base.progress import Report
from detour._base.resources import require_memory, require_within_time_limit
from detour._base.units import picoseconds
from detour._model.apps import App, Motif
from detour._model.ember.app import Ember
from detour._model.experiment import Experiment
from detour._model.networks import LogGOPS
from detour._model.series import is_schedule
from detour._model.tasks.app import Tasks
from detour._results.culprits import beyond_usual, block_of
from detour._results.replay import Figures, enclave_results, replay_enclaves
from detour._results.result import Measured, Timeline, Times
from detour._results.storage import Result as StorageResult
from detour._results.tasks import TaskResult

_SMALLER = "Simulate fewer, and predict the larger run from that."
_SCRIPT_BYTES = 2048
_GOAL_BYTES = 200
_GOAL_CPU_BYTES = 8
_LAG_BYTES = 80


# The finish times, the stolen times, the iterations' ends, the timeline's rows, the figures of a
# scheduler that listens, and what tasks did.
Outcome = tuple[Times, Times, Times, Times, Figures, TaskResult | None]


def native_network(experiment: Experiment) -> _native.Network:
    machine = experiment.machine
    if experiment.app._holds_its_transfers:
        # With any overhead at all, a rank in a detour holds its messages up.
        machine = machine.replace(network=LogGOPS(0, "1ps", 0, 0))
    return machine._native_network()


def _setting(
    experiment: Experiment, model: _native.NodeModel, recorded: Sequence[int]
) -> tuple[_native.Setting, _native.FileSystem | None]:
    setting = _native.Setting(native_network(experiment), model, recorded)
    if (storage := experiment.storage) is None:
        return setting, None
    file_system = storage._native_file_system(experiment.machine.nodes)
    setting.write_to(file_system, picoseconds(storage.latency))
    return setting, file_system


def task_result(
    experiment: Experiment, count: int, work: Times, rows: Times, finish_times: Times
) -> TaskResult:
    """From what either engine tallied."""
    app, cores = experiment.app, experiment.machine.ranks_per_node
    assert isinstance(app, Tasks)
    return TaskResult(
        count=count,
        threads=app._threads(cores),
        runtime=int(finish_times.max()) / 1e12,
        work=work,
        names=app._lowered(experiment.machine.nodes, cores).names,
        timeline=rows[np.lexsort((rows[:, 4], rows[:, 1], rows[:, 0]))],
    )


def estimated_bytes(experiment: Experiment) -> float:
    """The engine's memory, without that of a schedule or a trace that it reads."""
    app, machine = experiment.app, experiment.machine
    # Precomputing takes time, but without it enclaves count as stepped, at a kilobyte a rank.
    model = experiment._node_model(precompute=machine.ranks > 2**16)
    if isinstance(app, Motif):
        plain = machine.replace(network=machine.network._without_noise())._native_network()
        return _native.Setting(plain, model, ()).bytes_for(
            app._program(machine.ranks, machine._lowering())
        )
    cores = model.bytes_for(machine.ranks)
    if isinstance(app, Tasks):
        return cores + app._program(machine.nodes, machine.ranks_per_node).bytes
    return cores + (_GOAL_BYTES if is_schedule(app) else _SCRIPT_BYTES) * machine.ranks


def require_room_for_iterations(app: App, shards: int) -> None:
    """Each shard notes when each iteration ends, and the result has a few such arrays."""
    require_memory((24 + 8 * shards) * (app._iterations() or 0), _SMALLER, "app.iterations")


def _run(
    experiment: Experiment,
    setting: _native.Setting,
    model: _native.NodeModel,
    workers: int,
    report: Report,
) -> Outcome:
    app, ranks = experiment.app, experiment.machine.ranks
    threads, lowering = experiment.machine.threads_per_rank, experiment.machine._lowering()
    # The result's arrays, and the baseline's beside them.
    held = 32 * ranks
    require_memory(held, _SMALLER)
    if isinstance(app, Motif):
        require_room_for_iterations(app, workers)
        program = app._program(ranks, lowering)
        require_within_time_limit(model, app._iterations() * program.typical_compute(threads))
        require_memory(held + setting.bytes_for(program), _SMALLER)
        return *setting.run_program(program, workers, report), None
    if is_schedule(app):
        require_memory(_GOAL_BYTES * ranks, _SMALLER)
        goal = app._read(ranks, workers)
        cpus = goal.cpus * ranks
        require_memory(_GOAL_CPU_BYTES * cpus + model.bytes_for(cpus), _SMALLER)
        return *setting.run_goal(goal, report), None
    if isinstance(app, Tasks):
        machine = experiment.machine
        graph = app._program(machine.nodes, machine.ranks_per_node)
        needed = held + model.bytes_for(ranks) + graph.bytes
        require_memory(needed, "Use fewer nodes, or a smaller window.")
        outcome, count, work, rows = setting.run_tasks(graph, workers, report)
        return *outcome, task_result(experiment, count, work, rows, outcome[0])
    require_memory(_SCRIPT_BYTES * ranks + model.bytes_for(ranks), _SMALLER)
    scripts = app._scripts(ranks, experiment.seed, lowering)
    return *setting.run_scripts(scripts, workers, report), None


def require_no_need_of_merlin(experiment: Experiment) -> None:
    for enclave in experiment.enclaves:
        if not enclave._source:
            raise DetourError(
                f"enclaves: {enclave.name!r} communicates, which only SST simulates. Give the "
                "machine a Merlin network, or give the enclave a source such as Periodic."
            )
    if isinstance(experiment.app, Ember):
        raise DetourError("app: Ember runs on SST alone. Give the machine a Merlin network.")


def measured_from(
    experiment: Experiment,
    model: _native.NodeModel,
    outcome: Outcome,
    recorded: Sequence[int],
    grants: Mapping[str, Any] | None,
    lags: Times | None,
) -> Measured:
    finish, stolen, ends, spans, figures, tasks = outcome
    enclaves = enclave_results(experiment, model, experiment.machine.nodes, figures)
    enclaves |= replay_enclaves(experiment, model, int(finish.max()))
    storage = None
    if experiment.storage is not None and grants is not None:
        storage = StorageResult._beside_application(experiment.storage, grants)
    return Measured(
        finish,
        stolen,
        np.diff(ends, prepend=0),
        enclaves,
        timeline=Timeline._of(recorded, spans) if recorded else None,
        storage=storage,
        tasks=tasks,
        lags=None if lags is None else beyond_usual(lags, block_of(experiment)),
    )


def simulate(
    experiment: Experiment,
    model: _native.NodeModel,
    workers: int,
    report: Report,
    recorded: Sequence[int] = (),
    keeps_lags: bool = False,
) -> Measured:
    require_no_need_of_merlin(experiment)
    setting, file_system = _setting(experiment, model, recorded)
    ranks, lags = experiment.machine.ranks, None
    try:
        if keeps_lags:
            require_memory(_LAG_BYTES * ranks, _SMALLER)
            setting.keep(lags := _native.Lags(0, ranks))
        outcome = _run(experiment, setting, model, workers, report)
    except MemoryError:
        raise DetourError(f"machine.nodes: the run ran out of memory. {_SMALLER}") from None
    grants = None if file_system is None else file_system.finish()
    rows = None if lags is None else lags.rows()
    return measured_from(experiment, model, outcome, recorded, grants, rows)
