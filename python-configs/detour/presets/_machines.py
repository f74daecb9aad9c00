"""Machines on Merlin networks.

The figures for links, routers and Firefly are those of the platform files in `ember/test` of SST
Elements 16. A router's latency is the sum of their input and output latencies.
"""

from detour._model.machine import Machine
from detour._model.merlin import Merlin
from detour._model.topologies import Dragonfly, FatTree, Torus


def small_cluster(nodes: int = 64, ranks_per_node: int = 1) -> Machine:
    """Ember's default platform (`defaultParams.py`), on a 3D torus. It matches no real machine."""
    network = Merlin(
        Torus(),
        link_bandwidth="4GB/s",
        crossbar_bandwidth="4GB/s",
        link_latency="40ns",
        router_latency="100ns",
        flit_size=8,
        buffer_size="14kB",
    )
    return Machine(nodes, ranks_per_node=ranks_per_node, network=network)


def blue_gene_q(nodes: int = 512, ranks_per_node: int = 1) -> Machine:
    """A Blue Gene/Q (`bgqParams.py`): a 5D torus of 4×4×4×4×2, doubled until the nodes fit.

    With that file's settings a step of Firefly's collectives takes 1.3 ms. A run of Ember's motifs
    warns of it, and names the parameters that make it 1.3 µs.
    """
    shape = [4, 4, 4, 4, 2]
    for doublings in range(max(Machine(nodes, network=Merlin()).nodes - 1, 511).bit_length() - 9):
        shape[doublings % 4] *= 2
    network = Merlin(
        Torus(shape),
        link_bandwidth="1.77GB/s",
        crossbar_bandwidth="1.77GB/s",
        link_latency="40ns",
        router_latency="20ns",
        flit_size=8,
        packet_size=512,
        buffer_size="14kB",
        platform="bgq",
    )
    return Machine(nodes, ranks_per_node=ranks_per_node, network=network)


def chama(nodes: int = 1458, ranks_per_node: int = 1) -> Machine:
    """Sandia's Chama (`chamaPSMParams.py`): an InfiniBand fat tree of routers with 18 ports."""
    network = Merlin(
        FatTree(radix=18),
        link_bandwidth="3.85GB/s",
        link_latency="120ns",
        router_latency="100ns",
        flit_size=8,
        buffer_size="14kB",
        platform="chamaPSM",
    )
    return Machine(nodes, ranks_per_node=ranks_per_node, network=network)


def exascale(nodes: int = 9856, ranks_per_node: int = 1) -> Machine:
    """A balanced dragonfly with Ember's exascale links (`exaParams.py`). It is no real machine.

    The node count is Frontier's, from the Frontier User Guide of the Oak Ridge Leadership Computing
    Facility (docs.olcf.ornl.gov/systems/frontier_user_guide.html).
    """
    network = Merlin(
        Dragonfly(routing="ugal"),
        link_bandwidth="125GB/s",
        link_latency="30ns",
        router_latency="60ns",
        flit_size=64,
        buffer_size="28kB",
        platform="exa",
    )
    return Machine(nodes, ranks_per_node=ranks_per_node, network=network)
