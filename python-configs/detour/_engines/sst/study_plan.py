"""The part of a plan that does not depend on the network: the nodes' loads and the application."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detour import _native
from detour._base.errors import DetourError
from detour._base.resources import require_within_time_limit
from detour._base.units import in_ps
from detour._model.apps import Motif
from detour._model.enclaves import Analytics, Enclave
from detour._model.experiment import Experiment
from detour._model.machine import Machine
from detour._model.mpi_trace import MPITrace
from detour._model.parts import Part
from detour._model.recorded import Goal
from detour._model.series import Series
from detour._model.sources import Source
from detour._model.tasks.app import Tasks
from detour._model.trace import Trace
from detour._model.training_trace import TrainingTrace
from detour._readers.traces.writing import osnoise_lines
from detour._results.result import Times

Plan = dict[str, Any]
_ROWS_AT_ONCE = 65_536


def _lowered(part: Part) -> Plan:
    return {"type": f"detour.{part._kind}", "parameters": part._parameters()}


def _write_trace(path: Path, rows: Times) -> None:
    if rows.shape[1] == 3:
        path.write_bytes(b"".join(osnoise_lines(rows)))
        return
    with path.open("w") as file:
        file.write("# start [ps] duration [ps]\n")
        # np.savetxt formats row by row, which takes ten times as long.
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[first : first + _ROWS_AT_ONCE]
            file.write("%d %d\n" * len(some) % tuple(some.ravel().tolist()))


def _source(study: Experiment, source: Source, folder: Path, name: str) -> Plan:
    plan = _lowered(source)
    if isinstance(source, Trace):
        plan["parameters"]["path"] = file = f"{name}.trace"
        _write_trace(folder / file, study._samples_of(source))
    if cores := study._named_cores(source):
        plan["parameters"]["cores"] = cores
    if source.skew is not None:
        plan["parameters"]["skew"] = in_ps(source.skew)
    if source.pinned is not None:
        pinned = source.pinned
        plan["parameters"]["pinned"] = str(pinned) if isinstance(pinned, bool) else in_ps(pinned)
    plan["sources"] = [
        _source(study, s, folder, f"{name}-{i}") for i, s in enumerate(source._children)
    ]
    return plan


def _enclave(study: Experiment, enclave: Enclave, folder: Path, index: int) -> Plan:
    work = enclave.work
    parameters: dict[str, Any] = {"name": enclave.name}
    if cores := study._named_cores(enclave):
        parameters["cores"] = cores
    if enclave.memory:
        parameters["memory"] = repr(enclave.memory)
    plan: Plan = {"type": "detour.enclave", "parameters": parameters}
    if isinstance(work, Source):
        return plan | {"work": _source(study, work, folder, f"enclave{index}")}
    parameters["phases"] = "; ".join(work._phases())
    keys = (
        ("data", "every", "buffers", "staging_nodes")
        if isinstance(work, Analytics)
        else ("iterations",)
    )
    parameters.update({key: getattr(work, key) for key in keys})
    return plan


def _write_names(path: Path, names: Sequence[object]) -> None:
    """Beside a packed file: what errors call the files or the tasks that it was made of."""
    path.with_name(f"{path.name}.names").write_text(json.dumps(list(map(str, names))))


def _write_recorded(
    app: Goal | MPITrace, machine: Machine, folder: Path, name: str
) -> tuple[Plan, Plan]:
    """The parameter that names the written file, and the others."""
    if isinstance(app, MPITrace):
        app._packed(machine.ranks, machine.ranks_per_node).tofile(folder / f"{name}.calls")
        _write_names(folder / f"{name}.calls", app._calls.files)
        return {"trace": f"{name}.calls"}, {
            "trace_point_to_point": app.point_to_point,
            "trace_collectives": app.collectives,
            "collectives": "; ".join(map("=".join, app.algorithms)) or None,
        }
    goal = app._read()
    if goal.cpus > 1:
        raise DetourError(f"{app.path}: on SST a rank has one cpu. Use a LogGOPS network for it.")
    if not goal.write_goal(str(folder / f"{name}.goal")):
        raise DetourError(f"{folder}: the schedule cannot be written there. Make room for it.")
    return {"goal": f"{name}.goal"}, {}


def _write_series(app: Series, machine: Machine, folder: Path) -> Plan:
    distinct, order = app._distinct()
    parts = []
    for number, part in enumerate(distinct):
        file, switches = _write_recorded(part, machine, folder, f"application{number}")
        parts.append(file | {key: value for key, value in switches.items() if value is not None})
    (folder / "application.series").write_text(json.dumps({"parts": parts, "order": order}))
    return {"series": "application.series"}


def _add_application(plan: Plan, study: Experiment, model: _native.NodeModel, folder: Path) -> None:
    app, machine = study.app, study.machine
    if isinstance(app, Motif):
        compute = app._program(machine.ranks).typical_compute(machine.threads_per_rank)
        require_within_time_limit(model, app._iterations() * compute)
        plan["motif"] = {"phases": "; ".join(app._phases()), "iterations": app._iterations()}
    elif isinstance(app, Goal | MPITrace):
        plan["files"], switches = _write_recorded(app, machine, folder, "application")
        plan["core"] |= switches
    elif isinstance(app, Series):
        plan["files"] = _write_series(app, machine, folder)
    elif isinstance(app, TrainingTrace):
        plan["files"] = {"training_trace": "application.steps"}
        app._packed(machine.ranks).tofile(folder / "application.steps")
        _write_names(folder / "application.steps", [app.path])
    elif isinstance(app, Tasks):
        text, names = app._lowered(machine.nodes, machine.ranks_per_node)
        plan["files"] = {"tasks_file": "application.tasks"}
        (folder / "application.tasks").write_text(f"{text}\n")
        _write_names(folder / "application.tasks", names)


def study_plan(study: Experiment, model: _native.NodeModel, folder: Path, name: str) -> Plan:
    """Writes the files that it names. SST will put its records in the folder `name`."""
    plan: Plan = {
        "output": name,
        "core": {"seed": str(study.seed)} | study.machine._node_parameters(),
        "scheduler": _lowered(study.scheduler),
        "noise": [_source(study, s, folder, f"noise{i}") for i, s in enumerate(study.noise)],
        "enclaves": [_enclave(study, e, folder, i) for i, e in enumerate(study.enclaves)],
        "motif": {},
        "files": {},
    }
    _add_application(plan, study, model, folder)
    return plan


def saved(plan: Plan, folder: Path) -> Path:
    path = folder / f"{plan['output']}.json"
    path.write_text(json.dumps(plan))
    return path
