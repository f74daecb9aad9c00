"""Builds a plan's machine of Merlin's routers, in SST's own Python."""

# ruff: noqa: E402
from __future__ import annotations

import itertools
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

# Where these are installed, Merlin imports them for topologies that no plan has. That would take
# most of a small run's time. It does without them when they are missing, which None stands for.
sys.modules.update(dict.fromkeys(("networkx", "sympy")))  # type: ignore[arg-type]

import sst
import sst.detour as detour
from sst.ember import EmberMPIJob
from sst.merlin.base import System, hr_router
from sst.merlin.interface import LinkControl, ReorderLinkControl
from sst.merlin.topology import topoDragonFly, topoFatTree, topoHyperX, topoTorus

Plan = Mapping[str, Any]
SHARES_PER_PART = 32
TOPOLOGIES = {t.__name__: t for t in (topoDragonFly, topoFatTree, topoHyperX, topoTorus)}


def configure(template: Any, parameters: Mapping[str, Any]) -> Any:
    for name, value in parameters.items():
        setattr(template, name, value)
    return template


def node_model(plan: Plan, folder: Path) -> Any:
    files = {key: str(folder / name) for key, name in plan["files"].items()}
    loads = detour.planned_loads(plan, folder)
    model = detour.NodeModel(
        loads.scheduler,
        loads.enclaves,
        loads.noise,
        nic=plan["nic"],
        output=str(folder / plan["output"]),
        watchdog=True,
        **plan["core"],
        **files,
    )
    model._recorded = {divmod(rank, plan["ranks_per_node"]) for rank in plan["recorded"]}
    return model


def ember_job(plan: Plan, described: Plan, model: Any) -> Any:
    job = EmberMPIJob(described["id"], len(described["nodes"]), described["cores"])
    link = ReorderLinkControl() if described["reorders"] else LinkControl()
    job.network_interface = configure(link, plan["link"] | described["link"])
    if first := described["traffic_class"]:
        link.vn_remap = list(range(first, first + described["virtual_networks"]))
    for motif in described["motifs"]:
        job.addMotif(motif)
    # Firefly reads more parameters than its Python declares.
    job.nic._getGroupParams("main").update(described["nic"])
    job.os._getGroupParams("main").update(described["os"])
    job.os._getGroupParams("ctrl").update(described["ctrl"])
    job._apis.update(described["engine"])
    attachment = detour._attach(job, model, plan["collectives"])
    attachment.nodes = plan["nodes"]
    attachment.cores = plan["ranks_per_node"]
    attachment.node_numbers = described["nodes"]
    return job


def set_virtual_nics(described: Plan, endpoints: Sequence[int]) -> None:
    """Firefly's Python gives these no parameters."""
    for node, core in itertools.product(described["nodes"], range(described["cores"])):
        name = f"nic{endpoints[node]}core{core}_EmberEP:OS[0]:os[0]:virtNic[0]"
        sst.findComponentByName(name).addParams(described["virtual_nic"])


def jobs(plan: Plan, model: Any, file_system: Any) -> list[tuple[Any, Sequence[int]]]:
    """Each job, with the machine's nodes that it takes."""
    everything = range(plan["nodes"] + model.staging_nodes)
    found: list[tuple[Any, Sequence[int]]] = [
        (ember_job(plan, job, model), job["nodes"]) for job in plan["ember_jobs"]
    ]
    if "tasks_file" in plan["files"]:
        own = detour.TaskJob(0, plan["nodes"], ranks_per_node=plan["ranks_per_node"], model=model)
        found.append((own, everything))
    elif not found:
        own = detour.MotifJob(
            0,
            plan["nodes"],
            model=model,
            ranks_per_node=plan["ranks_per_node"],
            file_system=file_system,
            **plan["motif"],
        )
        found.append((own, everything))
    elif model.staging_nodes:
        own = detour.staging_job(found[0][0], model)
        found.append((own, everything[plan["nodes"] :]))
    else:
        return found
    own.network_interface = configure(LinkControl(), plan["link"])
    return found


def allocate_these(free: list[int], _count: int, chosen: list[int]) -> tuple[list[int], list[int]]:
    return chosen, sorted(set(free) - set(chosen))


def partition(plan: Plan, topology: Any) -> None:
    """Deals out routers, each with its nodes, so that only links between routers are cut.

    At any moment a tree or a wavefront keeps only a stretch of consecutive ranks busy. With one
    block each, as SST would deal them, one thread works while the others wait. So each gets many
    short stretches.
    """
    threads = sst.getThreadCount()
    parts = sst.getMPIRankCount() * threads
    if parts == 1:
        return
    sst.setProgramOption("partitioner", "sst.self")
    layout = plan["topology"]
    run = max(layout["routers"] // (parts * SHARES_PER_PART), 1)
    cores = range(plan["ranks_per_node"])
    for router in range(layout["routers"]):
        place = divmod(router // run % parts, threads)
        topology.findRouterById(router).setRank(*place)
        first = router * layout["nodes_per_router"]
        for e in range(first, min(first + layout["nodes_per_router"], topology.getNumNodes())):
            names = [f"nic{e}", f"loopBack{e}", f"detour_nic{e}", f"empty_node_{e}"]
            names += [f"detour_tasks{e}", *(f"nic{e}core{c}_EmberEP" for c in cores)]
            names += [f"detour_nic{e}core{c}" for c in cores]
            for component in filter(None, map(sst.findComponentByName, names)):
                component.setRank(*place)


def build(plan: Plan, folder: Path) -> None:
    topology = TOPOLOGIES[plan["topology"]["type"]]()
    configure(topology, plan["topology"]["parameters"])
    topology.router = configure(hr_router(), plan["router"])
    system = System()
    system.setTopology(topology)
    system.addAllocationFunction("these", allocate_these)
    file_system = None
    if plan.get("storage"):
        file_system = detour.FileSystem(output=str(folder / plan["output"]), **plan["storage"])
        file_system._component.setRank(0, 0)
    endpoints = plan["endpoints"] or range(topology.getNumNodes())
    for job, nodes in jobs(plan, node_model(plan, folder), file_system):
        system.allocateNodes(job, "these", [endpoints[node] for node in nodes])
    system.build()
    for described in plan["ember_jobs"]:
        if described["virtual_nic"]:
            set_virtual_nics(described, endpoints)
    partition(plan, topology)
