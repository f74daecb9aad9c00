"""Translates an experiment on Merlin into plain parameters for the SST-side script."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detour import _native
from detour._base.errors import DetourError
from detour._base.units import LARGEST_SIZE, in_ps, picoseconds
from detour._engines import embedded
from detour._engines.sst.ember_plan import add_ember
from detour._engines.sst.study_plan import Plan, saved, study_plan
from detour._model.apps import Motif
from detour._model.ember.app import Ember
from detour._model.experiment import Experiment
from detour._model.merlin import Merlin
from detour._model.networks import LogGOPS
from detour._model.tasks.app import Tasks
from detour._model.topologies import Layout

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


def write_plan(
    experiment: Experiment,
    model: _native.NodeModel,
    layout: Layout,
    folder: Path,
    name: str,
    recorded: Sequence[int] = (),
) -> Path:
    """Writes `name`.json and the traces it needs. SST will put its records in the folder `name`."""
    network, app = network_of(experiment), experiment.app
    if isinstance(app, Tasks):
        # No task waits for a later step's, so tasks that wait for each other do so in the first.
        _dry_run(experiment.replace(app=app.replace(iterations=1)))
    elif not isinstance(app, Ember | Motif):
        _dry_run(experiment)
    plan: Plan = study_plan(experiment, model, folder, name) | {
        "nodes": experiment.machine.nodes,
        "ranks_per_node": experiment.machine.ranks_per_node,
        "ember_jobs": [],
        "storage": experiment.storage and experiment.storage._sst_parameters(),
        "recorded": list(recorded),
        **_network(experiment, layout),
    }
    overhead = None if network.overhead is None else in_ps(network.overhead)
    plan["core"] |= {
        "overhead": overhead,
        "library": network.library,
        "node_aware": network.node_aware,
    }
    if isinstance(app, Ember):
        add_ember(plan, experiment, app, network)
    return saved(plan, folder)
