"""The times that a fabric gives for the rows of benchmarks, in microseconds."""

from collections.abc import Sequence

import numpy as np

from detour import _native
from detour._base.errors import DetourError
from detour._engines.fitting.paths import Floats, pairs_on_node
from detour._model.collectives import known_algorithm
from detour._model.fabric import Fabric
from detour._readers.benchmarks.marks import COLLECTIVES, Mark

_MOST_RANKS = 2**20


class Call:
    """One collective of a benchmark, as the library of a fabric runs it."""

    def __init__(self, mark: Mark, fabric: Fabric) -> None:
        ranks = mark.nodes * mark.ranks_per_node
        if ranks > _MOST_RANKS:
            raise DetourError(
                f"benchmarks: one {mark.operation} has {ranks:,} ranks, and a fit takes up to "
                f"{_MOST_RANKS:,}. Check its nodes and ranks_per_node, or leave it out."
            )
        algorithm = known_algorithm(mark.operation, mark.algorithm or "auto")
        line = f"{mark.operation} size={mark.bytes} algorithm={algorithm}"
        lowering = _native.Lowering(fabric._native_library(), mark.ranks_per_node, True, True)
        self.mark = mark
        self.program = _native.parse_program(ranks, 1, [line], lowering)

    def time(self, network: _native.Network) -> float:
        """The mean over the ranks, or that of the slowest if the row names its algorithm."""
        network.ranks_per_node = self.mark.ranks_per_node
        mean, slowest = _native.quiet_times(self.program, network)
        return (slowest if self.mark.algorithm else mean) / 1e6


def _ring(mark: Mark, fabric: Fabric) -> float:
    """One step of a ring, which is the same on three nodes as on more."""
    few = mark._replace(operation="allgather", algorithm="ring", nodes=min(mark.nodes, 3))
    plain = fabric.replace(extra_between=(), extra_within=())
    return Call(few, plain).time(plain._native_network()) / (few.nodes * few.ranks_per_node - 1)


def modelled(marks: Sequence[Mark], fabric: Fabric) -> Floats:
    network, times = fabric._native_network(), []
    for mark in marks:
        if mark.operation in COLLECTIVES:
            times.append(Call(mark, fabric).time(network))
        elif mark.operation == "sendrecv":
            times.append(_ring(mark, fabric))
        else:
            near = mark.nodes == 1 and bool(fabric.within)
            trip, gap = network.message(mark.bytes, near, pairs_on_node(mark))
            times.append((trip if mark.operation == "pingpong" else gap) / 1e6)
    return np.array(times)
