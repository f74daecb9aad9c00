"""`sst.detour`: adds noise, enclaves and a node scheduler to a Merlin and Ember configuration.

This runs in SST's own Python, so it uses the standard library alone. python_module.cpp adds a
function for each scheduler and each source, which makes a `Part` of that name. The build puts the
text of detour_parts.py in the place of its import.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import sst
from detour_parts import Loads, Part, _set_numbers, _Shared, planned_loads  # noqa: F401
from sst.merlin.base import Job

# SST ignores a parameter that nothing reads, so a misspelt one must be caught here.
_NODE_PARAMETERS = {
    *("collectives", "core", "cores_per_node", "data_unused", "domain_bandwidth", "domains"),
    *("goal", "iterations", "job", "library", "node", "node_aware", "nodes", "output"),
    *("overhead", "phases", "ranks"),
    *("ranks_per_node", "reserved_cores", "seed", "series", "sibling_speed", "smt", "switch"),
    *("tasks", "tasks_file", "threads_per_rank", "timeline", "timeline_cores", "trace"),
    *("trace_collectives", "trace_point_to_point", "training_trace", "watchdog"),
}


def enclave(name: str, work: Part | None = None, **parameters: Any) -> Part:
    """An enclave with a source of work, or with `phases=` for a motif of its own."""
    return Part("detour.enclave", work, name=name, **parameters)


class NodeModel:
    """What runs beside the application on every node.

    Further keywords are parameters of `detour.node`, `detour.rank` and `detour.task_node`, such as
    `seed`, `output` and `overhead`. `nic` holds parameters of `detour.nic`.
    """

    def __init__(
        self,
        scheduler: Part | None = None,
        enclaves: Sequence[Part] = (),
        noise: Sequence[Part] = (),
        nic: Mapping[str, Any] | None = None,
        **parameters: Any,
    ) -> None:
        if unknown := sorted(parameters.keys() - _NODE_PARAMETERS):
            raise TypeError(
                f"NodeModel has no parameter {unknown[0]!r}. Give some of: "
                f"{', '.join(sorted(_NODE_PARAMETERS))}."
            )
        self._loads = Loads(scheduler, enclaves, noise)
        self._nic = dict(nic or {})
        self._parameters = parameters
        self._recorded: set[tuple[int, int]] = set()

    def _values(self, key: str) -> list[Any]:
        given = (enclave._parameters.values for enclave in self._loads.enclaves)
        return [values[key] for values in given if key in values]

    @property
    def staging_nodes(self) -> int:
        return sum(map(int, self._values("staging_nodes")))

    def _shared(
        self, job: int, nodes: int, cores: int, *, ports: int | None = None, **more: Any
    ) -> tuple[_Shared, _Shared]:
        """The parameters of a job's cores and of its network interfaces."""
        sizes = {"job": job, "nodes": nodes, "ranks_per_node": cores}
        nic = {"job": job, "nodes": nodes + self.staging_nodes, "ranks_per_node": ports or cores}
        return _Shared({**sizes, **more, **self._parameters}), _Shared({**nic, **self._nic})

    def _fill(self, host: Any, node: int, core: int) -> None:
        host.addParams({"node": node, "core": core})
        if (node, core) in self._recorded:
            host.addParam("timeline", True)
        self._loads.build(host)


def _connect(host: Any, nic: Any, name: str, core: int) -> None:
    link = sst.Link(f"{name}_link")
    link.setNoCut()
    host.addLink(link, "nic", "1ps")
    nic.addLink(link, f"core{core}", "1ps")


class FileSystem:
    """A `detour.file_system` for the outputs of the `MotifJob`s that are given it.

    `jobs` are those that it plays itself, `latency` is that of the links to it, and further
    keywords are its parameters.
    """

    def __init__(self, jobs: str = "", latency: str = "1us", **parameters: Any) -> None:
        self._name = f"detour_file_system{next(_set_numbers)}"
        self._played = jobs
        self._latency = latency
        self._clients: list[str] = []
        self._ports = 0
        self._component = sst.Component(self._name, "detour.file_system")
        _Shared(parameters).give(self._component)

    def _admit(self, nodes: int, ranks: int) -> int:
        """Returns the number of the job's first port."""
        self._clients.append(f"job nodes={nodes} ranks={ranks}")
        self._component.addParam("jobs", "; ".join([*self._clients, self._played]))
        self._ports += ranks
        return self._ports - ranks

    def _connect(self, rank: Any, port: int) -> None:
        link = sst.Link(f"{self._name}_link{port}")
        rank.addLink(link, "storage", self._latency)
        self._component.addLink(link, f"rank{port}", self._latency)


class MotifJob(Job):  # type: ignore[misc]
    """A Merlin job of `detour.rank` components, which run one of detour's own motifs.

    It takes `nodes` nodes, and after them the staging nodes of the model's enclaves.
    """

    def __init__(
        self,
        job_id: int,
        nodes: int,
        phases: str | None = None,
        iterations: int = 1,
        ranks_per_node: int = 1,
        model: NodeModel | None = None,
        file_system: FileSystem | None = None,
    ) -> None:
        model = model or NodeModel()
        Job.__init__(self, job_id, nodes + model.staging_nodes)
        self._declareClassVariables(["_model", "_sets", "_cores", "_first_node", "_storage"])
        self._model = model
        self._sets = model._shared(
            job_id, nodes, ranks_per_node, phases=phases, iterations=iterations
        )
        self._cores = ranks_per_node
        self._first_node = 0
        ranks = nodes * ranks_per_node
        self._storage = file_system and (file_system, file_system._admit(nodes, ranks), nodes)

    def getName(self) -> str:
        return "detour"

    def build(self, endpoint: int, _extra: object) -> Any:
        node = self._first_node + self._nid_map[endpoint]
        nic = sst.Component(f"detour_nic{endpoint}", "detour.nic")
        self._sets[1].give(nic)
        nic.addParam("node", node)
        for core in range(self._cores):
            name = f"detour_nic{endpoint}core{core}"
            rank = sst.Component(name, "detour.rank")
            self._applyStatisticsSettings(rank)
            self._sets[0].give(rank)
            self._model._fill(rank, node, core)
            _connect(rank, nic, name, core)
            if self._storage and node < self._storage[2]:
                self._storage[0]._connect(rank, self._storage[1] + node * self._cores + core)
        return self.network_interface.build(nic, "network", 0, self.job_id, self.size, node, False)


class TaskJob(Job):  # type: ignore[misc]
    """A Merlin job of `detour.task_node` components, each the task runtime of one node.

    `tasks` is the text of the runtime and its graph, or `tasks_file` a file with it. The runtime's
    threads must be as many as `ranks_per_node`.
    """

    def __init__(
        self,
        job_id: int,
        nodes: int,
        tasks: str | None = None,
        *,
        tasks_file: str | None = None,
        ranks_per_node: int = 1,
        model: NodeModel | None = None,
    ) -> None:
        Job.__init__(self, job_id, nodes)
        self._declareClassVariables(["_model", "_sets", "_cores"])
        self._model = model or NodeModel()
        self._sets = self._model._shared(
            job_id, nodes, ranks_per_node, ports=1, tasks=tasks, tasks_file=tasks_file
        )
        self._cores = ranks_per_node

    def getName(self) -> str:
        return "detour"

    def build(self, endpoint: int, _extra: object) -> Any:
        node = self._nid_map[endpoint]
        name = f"detour_tasks{endpoint}"
        nic = sst.Component(f"detour_nic{endpoint}", "detour.nic")
        runtime = sst.Component(name, "detour.task_node")
        self._applyStatisticsSettings(runtime)
        for shared, component in ((self._sets[0], runtime), (self._sets[1], nic)):
            shared.give(component)
            component.addParam("node", node)
        if cores := [c for c in range(self._cores) if (node, c) in self._model._recorded]:
            runtime.addParams({"timeline": True, "timeline_cores": cores})
        self._model._loads.build(runtime)
        _connect(runtime, nic, name, 0)
        return self.network_interface.build(nic, "network", 0, self.job_id, self.size, node, False)


class _Delegate:
    """Stands in for one of Merlin's or Firefly's templates, and changes only how it builds."""

    def __init__(self, inner: Any, build: Any) -> None:
        vars(self).update(_inner=inner, build=build)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_inner"], name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(vars(self)["_inner"], name, value)


class _Attachment:
    """Builds an Ember job's cores with detour.node between each engine and Firefly."""

    def __init__(self, job: Any, model: NodeModel, collectives: Mapping[str, str]) -> None:
        self.job = job
        self.model = model
        self.collectives = collectives
        self.hades = job.os
        self.nodes = job.size
        self.cores = job._numCores // job._nicsPerNode
        self.node_numbers: Sequence[int] = range(job.size)
        self.nic: Any = None
        self.host: Any = None

    @functools.cached_property
    def sets(self) -> tuple[_Shared, _Shared]:
        return self.model._shared(
            self.job.job_id,
            self.nodes,
            self.cores,
            ranks=self.job.size * (self.job._numCores // self.job._nicsPerNode),
            collectives="; ".join(map("=".join, self.collectives.items())) or None,
            data_unused="; ".join(self.data_unused()) or None,
        )

    def data_unused(self) -> list[str]:
        """The operations that this job's motifs give real buffers, but never read."""
        motifs = self.job._motifs
        names = [motifs[f"motif{i}.name"] for i in range(self.job._motifNum)]
        readers = ("ember.HotSpotsMotif", "ember.TriCountMotif", "ember.SIRIUSTraceMotif")
        if any(name in readers or not name.startswith("ember.") for name in names):
            return []
        verifies = any(
            str(motifs.get(f"motif{i}.arg.verify")).lower() not in ("0", "false", "no")
            for i, name in enumerate(names)
            if name == "ember.AllgatherMotif"
        )
        return ["allreduce"] if verifies else ["allreduce", "allgather"]

    def setSubComponent(self, _slot: str, kind: str) -> Any:
        """Firefly takes this object for the engine, and so puts its OS inside ours."""
        return self.host.setSubComponent("os", kind)

    def build_os(self, engine: Any, *arguments: Any) -> None:
        *_, endpoint, logical, core = arguments
        self.host = engine.setSubComponent("OS", "detour.node")
        self.sets[0].give(self.host)
        self.model._fill(self.host, self.node_numbers[logical], core)
        if self.nic is not None:
            _connect(self.host, self.nic, f"detour_nic{endpoint}core{core}", core)
        self.hades.build(self, *arguments)

    def relay(self, owner: Any, kind: str) -> None:
        """Puts a subcomponent of ours above the owner's network interface."""
        below = owner.network_interface

        def build(parent: Any, slot: str, number: int, *arguments: Any) -> Any:
            relay = parent.setSubComponent(slot, kind, number)
            if kind == "detour.shared_nic":
                self.nic = relay
                self.sets[1].give(relay)
                relay.addParam("node", arguments[2])
            return below.build(relay, "network", 0, *arguments)

        owner._unlockVariable("network_interface")
        owner.network_interface = _Delegate(below, build)


def attach(
    job: Any, model: NodeModel | None = None, collectives: Mapping[str, str] | None = None
) -> None:
    """Gives the ranks of an `EmberMPIJob` the node model. Set its network interface first.

    `collectives` names the algorithm for each operation that is to be lowered.
    """
    _attach(job, model or NodeModel(), collectives or {})


@functools.cache
def _watch_fireflys_steps() -> None:
    """SST takes a tool's name only once."""
    sst.setProgramOption("enable-profiling", "detour:detour.firefly_steps[event]")


def _attach(job: Any, model: NodeModel, collectives: Mapping[str, str]) -> _Attachment:
    _watch_fireflys_steps()
    attachment = _Attachment(job, model, collectives)
    job._apis["api.0.module"] = "detour.mpi"
    job._unlockVariable("os")
    job.os = _Delegate(attachment.hades, attachment.build_os)
    job._lockVariable("os")
    if model._values("phases"):
        # Below the reordering, which takes every packet for one of its own.
        reorders = type(job.network_interface).__name__ == "ReorderLinkControl"
        attachment.relay(job.network_interface if reorders else job, "detour.shared_nic")
    if model._parameters.get("watchdog"):
        attachment.relay(job, "detour.watched_link")
        job._apis.update({f"motif{i}.primary": 0 for i in range(job._motifNum)})
    return attachment


def staging_job(job: Any, model: NodeModel) -> MotifJob:
    """The staging nodes of an Ember job's enclaves, as a job to allocate beside it."""
    staging = MotifJob(job.job_id, job.size, "", 1, job._numCores // job._nicsPerNode, model)
    staging.size = model.staging_nodes
    staging._first_node = job.size
    return staging
