"""Measures a Merlin network, to find a network of the embedded engine that stands in for it."""

from typing import Any, overload

from detour._base.errors import DetourError
from detour._base.units import LARGEST_SIZE
from detour._engines.run import run
from detour._model.apps import BSP
from detour._model.collectives import Allreduce, Barrier, Broadcast, Collective
from detour._model.experiment import Experiment
from detour._model.fabric import Fabric, SizeClass
from detour._model.machine import Machine
from detour._model.merlin import Merlin
from detour._model.networks import LogGOPS
from detour._readers.benchmarks.marks import COLUMNS, Mark

_USUAL_NODES = 512
_USUAL_OVERHEAD = 1e-6
_ITERATIONS = 4


def _machine(network: object, nodes: int | None) -> Machine:
    if isinstance(network, Machine) and isinstance(network.network, Merlin):
        return network if nodes is None else network.replace(nodes=nodes)
    if not isinstance(network, Merlin):
        raise DetourError(
            f"network: it is a {type(network).__name__}, not Merlin. Give a Merlin network."
        )
    # A topology whose sizes are all given has the same room however few nodes are asked of it.
    room, least = (network.topology._layout(count).endpoints for count in (2**20, 1))
    return Machine(
        (room if room == least else _USUAL_NODES) if nodes is None else nodes, network=network
    )


def _iteration_time(machine: Machine, sync: Collective, workers: int | None) -> float:
    study = Experiment(machine, BSP(0, _ITERATIONS, sync))
    return run(study, workers=workers, baseline=False).runtime / _ITERATIONS


def _overhead(merlin: Merlin) -> float:
    return _USUAL_OVERHEAD if merlin.overhead is None else merlin.overhead


def _known(merlin: Merlin) -> dict[str, Any]:
    # On Merlin, detour's own messages never wait for their receiver.
    return {"S": LARGEST_SIZE, "library": merlin.library, "node_aware": merlin.node_aware}


def _loggops(machine: Machine, merlin: Merlin, sync: Collective, workers: int | None) -> LogGOPS:
    pair = machine.replace(nodes=2, ranks_per_node=1, threads_per_rank=1)
    small, large = 8 * merlin.packet_size, 128 * merlin.packet_size
    times = [_iteration_time(pair, Allreduce(size), workers) for size in (small, large)]
    fitted = LogGOPS(
        L=0,
        g=round(merlin.flit_size / merlin.link_bandwidth, 12),
        G=float(f"{(times[1] - times[0]) / (large - small):.5g}"),
        o=_overhead(merlin),
        **_known(merlin),
    )
    target = _iteration_time(machine, sync, workers)
    without, with_all = (
        _iteration_time(machine.replace(network=fitted.replace(L=latency)), sync, workers)
        for latency in (0, target)
    )
    return fitted.replace(L=round(max(target * (target - without) / (with_all - without), 0), 12))


def _benchmark(machine: Machine, call: Collective, workers: int | None) -> Mark:
    """One call, timed as `Fabric.fit` takes it."""
    if call.groups or call.radix or call.segment:
        raise DetourError("sync: a Fabric is fitted without groups, radix or segment. Remove that.")
    named = "" if vars(call)["algorithm"] in (None, "auto") else vars(call)["algorithm"]
    study = Experiment(machine, BSP(0, 1, call.replace(algorithm=named or "auto")))
    ends = run(study, workers=workers, baseline=False).finish_times
    time = 1e6 * float(ends.max() if named else ends.mean())
    size = vars(call).get("size", 0)
    return Mark(call._operation, named, machine.nodes, machine.ranks_per_node, size, time)


def _fabric(machine: Machine, merlin: Merlin, sync: Collective, workers: int | None) -> Fabric:
    import pandas as pd

    pair = machine.replace(nodes=2, ranks_per_node=1, threads_per_rank=1)
    packet, o = merlin.packet_size, _overhead(merlin)
    marks = [
        _benchmark(pair, Broadcast(size, "binomial"), workers)._replace(
            operation="pingpong", algorithm=""
        )
        for size in (8, packet, 8 * packet, max(128 * packet, 2**18))
    ]
    marks += [marks[0]._replace(operation="overhead", time_us=max(1e6 * o, 1e-6))]
    marks += [
        _benchmark(machine, call, workers)
        for call in (sync, *(Allreduce(size) for size in (8, packet, 16 * packet)))
    ]
    within = SizeClass(L=merlin.memory_latency, o=o, G=1 / merlin.memory_bandwidth)
    return Fabric.fit(
        pd.DataFrame(marks, columns=list(COLUMNS)),
        # Merlin has one NIC a node, no limit on memory, and no arithmetic.
        within=[within],
        extra_within=(),
        nics=1,
        nic_bandwidth=merlin.link_bandwidth,
        nic_rate=None,
        copy_bandwidth=None,
        reduction=0,
        short_allreduce=0,
        **_known(merlin),
    )


@overload
def calibrate(
    network: Merlin | Machine,
    nodes: int | None = None,
    *,
    sync: Collective | None = None,
    workers: int | None = None,
    to: type[LogGOPS] = LogGOPS,
) -> LogGOPS: ...
@overload
def calibrate(
    network: Merlin | Machine,
    nodes: int | None = None,
    *,
    sync: Collective | None = None,
    workers: int | None = None,
    to: type[Fabric],
) -> Fabric: ...
def calibrate(
    network: Merlin | Machine,
    nodes: int | None = None,
    *,
    sync: Collective | None = None,
    workers: int | None = None,
    to: type[LogGOPS | Fabric] = LogGOPS,
) -> LogGOPS | Fabric:
    """Runs small studies on SST, and returns a network of the embedded engine with the same times.

    Args:
        network: A Merlin network, or a machine that has one.
        nodes: The size to measure at, since routes grow with it. Left out, the machine's nodes, or
            all that the topology has room for, or 512 if it has no fixed size.
        sync: The collective whose mean distance `L` is to match. Left out, it is a barrier.
        to: `LogGOPS`, or `Fabric`, which also has the path within a node and shares its link.
    """
    if to not in (LogGOPS, Fabric):
        raise DetourError(f"to: {to!r:.60} does not fit. Give dt.LogGOPS or dt.Fabric.")
    machine = _machine(network, nodes)
    merlin = machine.network
    assert isinstance(merlin, Merlin)
    if machine.nodes < 2:
        raise DetourError("nodes: one node has no network to measure. Give 2 or more.")
    measure = _fabric if to is Fabric else _loggops
    return measure(machine, merlin, sync or Barrier(), workers)
