"""Translates an experiment into the plain parameters that the SST-side script builds from."""

import json
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from detour import _native
from detour._base.errors import DetourError
from detour._base.resources import require_within_time_limit
from detour._base.units import LARGEST_SIZE, in_ps, picoseconds
from detour._engines import embedded
from detour._engines.sst.ember_plan import add_ember
from detour._model.apps import Motif
from detour._model.ember.app import Ember
from detour._model.enclaves import Analytics, Enclave
from detour._model.experiment import Experiment
from detour._model.machine import Machine
from detour._model.merlin import Merlin
from detour._model.mpi_trace import MPITrace
from detour._model.networks import LogGOPS
from detour._model.parts import Part
from detour._model.recorded import Goal
from detour._model.series import Series
from detour._model.sources import Source
from detour._model.tasks.app import Tasks
from detour._model.topologies import Layout
from detour._model.trace import Trace
from detour._model.training_trace import TrainingTrace
from detour._readers.traces.writing import osnoise_lines
from detour._results.result import Times

Plan = dict[str, Any]
_MOST_ENDPOINTS = 2**24


def network_of(experiment: Experiment) -> Merlin:
    network = experiment.machine.network
    if not isinstance(network, Merlin):
        raise DetourError("machine.network: SST needs a Merlin network. Give the machine one.")
    return network


def all_nodes(experiment: Experiment) -> int:
    return experiment.machine.nodes + sum(e._staging_nodes for e in experiment.enclaves)


def layout_of(experiment: Experiment) -> Layout:
    nodes = all_nodes(experiment)
    topology = network_of(experiment).topology
    layout = topology._layout(min(nodes, _MOST_ENDPOINTS))
    if max(nodes, layout.endpoints) > _MOST_ENDPOINTS:
        raise DetourError(
            f"machine.nodes: Merlin is limited to {_MOST_ENDPOINTS:,} endpoints here. Simulate "
            "fewer, or calibrate a LogGOPS network and use that."
        )
    if layout.endpoints < nodes:
        raise DetourError(
            f"machine.network.topology: {topology!r} has room for {layout.endpoints:,} nodes, and "
            f"the run needs {nodes:,}. Enlarge it, or leave its sizes out to have them fitted."
        )
    return layout


def estimated_bytes(experiment: Experiment) -> float:
    """SST's memory, from the measured cost of a rank and of a router."""
    app, nodes, cores = experiment.app, all_nodes(experiment), experiment.machine.ranks_per_node
    routers = layout_of(experiment).routers * 100e3
    if isinstance(app, Tasks):
        return nodes * 25e3 + app._program(nodes, cores).bytes + routers
    return nodes * cores * (150e3 if isinstance(app, Ember) else 25e3) + routers


def _lowered(part: Part) -> Plan:
    return {"type": f"detour.{part._kind}", "parameters": part._parameters()}


def _write_trace(path: Path, rows: Times) -> None:
    if rows.shape[1] == 3:
        path.write_bytes(b"".join(osnoise_lines(rows)))
    else:
        np.savetxt(path, rows, fmt="%d", header="start [ps] duration [ps]")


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


def _network(experiment: Experiment, layout: Layout) -> Plan:
    network = network_of(experiment)
    buffers = dict.fromkeys(("input_buf_size", "output_buf_size"), f"{network.buffer_size}B")
    link = {"link_bw": f"{network.link_bandwidth:.0f}B/s", **buffers}
    latency = picoseconds(network.router_latency)
    router = link | {
        "xbar_bw": f"{network._crossbar_bandwidth:.0f}B/s",
        "flit_size": f"{network.flit_size}B",
        # SST's threads may run ahead by a link's latency and the input latency behind it, but not
        # by the output latency. So all of the router's time goes on its input.
        "input_latency": f"{max(latency - 1, 1)}ps",
        "output_latency": "1ps",
        "xbar_arb": "merlin.xbar_arb_lru",
        "num_vns": 1,
    }
    endpoints = None
    if network.placement == "random":
        # Sorting by random() is the one way to shuffle that Python keeps across its versions.
        draws = random.Random(experiment.seed)
        endpoints = sorted(range(layout.endpoints), key=lambda _: draws.random())
    return {
        "topology": {
            "type": layout.template,
            "routers": layout.routers,
            "nodes_per_router": layout.nodes_per_router,
            "parameters": layout.parameters | {"link_latency": in_ps(network.link_latency)},
        },
        "router": router,
        "link": link,
        "endpoints": endpoints,
        "nic": {
            "packet_size": network.packet_size,
            "memory_latency": in_ps(network.memory_latency),
            "memory_bandwidth": repr(network.memory_bandwidth),
        },
    }


def _dry_run(experiment: Experiment) -> None:
    """Finds and names deadlocks and unmatched messages, in a fraction of SST's time."""
    network, dry = experiment.machine.network, experiment._alone()
    library: dict[str, Any] = {"library": network.library, "node_aware": network.node_aware}
    eager = LogGOPS("1us", "1us", 0, 0, S=LARGEST_SIZE, **library)
    dry = dry.replace(machine=dry.machine.replace(network=eager))
    embedded.simulate(dry, dry._node_model(), 1, lambda _: None)


def _add_tasks(plan: Plan, experiment: Experiment, app: Tasks, folder: Path) -> None:
    # No task waits for a later step's, so tasks that wait for each other do so in the first.
    _dry_run(experiment.replace(app=app.replace(iterations=1)))
    lowered = app._lowered(experiment.machine.nodes, experiment.machine.ranks_per_node)
    plan["files"] = {"tasks_file": "application.tasks"}
    (folder / "application.tasks").write_text(f"{lowered.text}\n")


def _write_recorded(
    app: Goal | MPITrace, machine: Machine, folder: Path, name: str
) -> tuple[Plan, Plan]:
    """The parameter that names the written file, and the others."""
    if isinstance(app, MPITrace):
        app._packed(machine.ranks, machine.ranks_per_node).tofile(folder / f"{name}.calls")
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


def _add_recorded(plan: Plan, experiment: Experiment, app: Goal | MPITrace, folder: Path) -> None:
    _dry_run(experiment)
    plan["files"], switches = _write_recorded(app, experiment.machine, folder, "application")
    plan["core"] |= switches


def _add_series(plan: Plan, experiment: Experiment, app: Series, folder: Path) -> None:
    _dry_run(experiment)
    distinct, order = app._distinct()
    parts = []
    for number, part in enumerate(distinct):
        file, switches = _write_recorded(part, experiment.machine, folder, f"application{number}")
        parts.append(file | {key: value for key, value in switches.items() if value is not None})
    plan["files"] = {"series": "application.series"}
    (folder / "application.series").write_text(json.dumps({"parts": parts, "order": order}))


def write_plan(
    experiment: Experiment,
    model: _native.NodeModel,
    layout: Layout,
    folder: Path,
    name: str,
    recorded: Sequence[int] = (),
) -> Path:
    """Writes `name`.json and the traces it needs. SST will put its records in the folder `name`."""
    network = network_of(experiment)
    overhead = None if network.overhead is None else in_ps(network.overhead)
    plan: Plan = {
        "nodes": experiment.machine.nodes,
        "ranks_per_node": experiment.machine.ranks_per_node,
        "output": name,
        "core": {"seed": str(experiment.seed), "overhead": overhead}
        | {"library": network.library, "node_aware": network.node_aware}
        | experiment.machine._node_parameters(),
        "scheduler": _lowered(experiment.scheduler),
        "noise": [
            _source(experiment, s, folder, f"noise{i}") for i, s in enumerate(experiment.noise)
        ],
        "enclaves": [_enclave(experiment, e, folder, i) for i, e in enumerate(experiment.enclaves)],
        "ember_jobs": [],
        "motif": {},
        "files": {},
        "storage": experiment.storage and experiment.storage._sst_parameters(),
        "recorded": list(recorded),
        **_network(experiment, layout),
    }
    app = experiment.app
    if isinstance(app, Ember):
        add_ember(plan, experiment, app, network)
    elif isinstance(app, Motif):
        compute = app._program(experiment.machine.ranks).typical_compute(
            experiment.machine.threads_per_rank
        )
        require_within_time_limit(model, app._iterations() * compute)
        plan["motif"] = {"phases": "; ".join(app._phases()), "iterations": app._iterations()}
    elif isinstance(app, Goal | MPITrace):
        _add_recorded(plan, experiment, app, folder)
    elif isinstance(app, Series):
        _add_series(plan, experiment, app, folder)
    elif isinstance(app, TrainingTrace):
        _dry_run(experiment)
        plan["files"] = {"training_trace": "application.steps"}
        app._packed(experiment.machine.ranks).tofile(folder / "application.steps")
    elif isinstance(app, Tasks):
        _add_tasks(plan, experiment, app, folder)
    path = folder / f"{name}.json"
    path.write_text(json.dumps(plan))
    return path
