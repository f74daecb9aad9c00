"""Measures a Merlin network, to find the LogGOPS network that stands in for it."""

from detour._base.errors import DetourError
from detour._base.units import LARGEST_SIZE
from detour._engines.run import run
from detour._model.apps import BSP
from detour._model.collectives import Allreduce, Barrier, Collective
from detour._model.experiment import Experiment
from detour._model.machine import Machine
from detour._model.merlin import Merlin
from detour._model.networks import LogGOPS

_USUAL_NODES = 512
_USUAL_OVERHEAD = 1e-6
_ITERATIONS = 4


def _machine(network: object, nodes: int | None) -> Machine:
    if isinstance(network, Machine) and isinstance(network.network, Merlin):
        return network if nodes is None else network.replace(nodes=nodes)
    if not isinstance(network, Merlin):
        raise DetourError(f"network: {network!r:.60} is no Merlin network. Give one to measure.")
    # A topology whose sizes are all given has the same room however few nodes are asked of it.
    room, least = (network.topology._layout(count).endpoints for count in (2**20, 1))
    return Machine(
        (room if room == least else _USUAL_NODES) if nodes is None else nodes, network=network
    )


def _iteration_time(machine: Machine, sync: Collective, workers: int | None) -> float:
    study = Experiment(machine, BSP(0, _ITERATIONS, sync))
    return run(study, workers=workers, baseline=False).runtime / _ITERATIONS


def calibrate(
    network: Merlin | Machine,
    nodes: int | None = None,
    *,
    sync: Collective | None = None,
    workers: int | None = None,
) -> LogGOPS:
    """Runs small studies on SST, and returns the LogGOPS network that takes the same times.

    Args:
        network: A Merlin network, or a machine that has one.
        nodes: The size to measure at, since routes grow with it. Left out, the machine's nodes, or
            all that the topology has room for, or 512 if it has no fixed size.
        sync: The collective whose mean distance `L` is to match. Left out, dissemination.
    """
    machine = _machine(network, nodes)
    merlin = machine.network
    assert isinstance(merlin, Merlin)
    if machine.nodes < 2:
        raise DetourError("nodes: one node has no network to measure. Give 2 or more.")

    pair = machine.replace(nodes=2, ranks_per_node=1, threads_per_rank=1)
    small, large = 8 * merlin.packet_size, 128 * merlin.packet_size
    times = [_iteration_time(pair, Allreduce(size), workers) for size in (small, large)]
    fitted = LogGOPS(
        L=0,
        o=_USUAL_OVERHEAD if merlin.overhead is None else merlin.overhead,
        g=round(merlin.flit_size / merlin.link_bandwidth, 12),
        G=float(f"{(times[1] - times[0]) / (large - small):.5g}"),
        # On Merlin, detour's own messages never wait for their receiver.
        S=LARGEST_SIZE,
    )

    sync = sync or Barrier()
    target = _iteration_time(machine, sync, workers)
    without, with_all = (
        _iteration_time(machine.replace(network=fitted.replace(L=latency)), sync, workers)
        for latency in (0, target)
    )
    return fitted.replace(L=round(max(target * (target - without) / (with_all - without), 0), 12))
