"""The network families, and LogGOPS, which runs on the embedded engine."""

import dataclasses
import os
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from detour import _native
from detour._base.description import Description
from detour._base.fields import File, Size, Time, absolute_path, default
from detour._base.stored import same_samples, samples
from detour._base.units import exact_picoseconds, picoseconds

if TYPE_CHECKING:
    from detour._base.stored import Rows

# A size, and L, o, g, G and O in picoseconds.
NativeClass = tuple[int, int, int, int, float, float]


def native_class(size: int, L: float, o: float, g: float, G: float, O: float) -> NativeClass:
    """From seconds. The times for a byte keep their fractions of a picosecond."""
    wire, copy = (float(exact_picoseconds(time)) for time in (G, O))
    return size, picoseconds(L), picoseconds(o), picoseconds(g), wire, copy


class Network(Description, family=True):
    """How messages travel. The network picks the engine.

    Attributes:
        library: The MPI library whose rules the algorithm "auto" follows.
        node_aware: Whether that library first gathers the ranks of each node.
    """

    _: dataclasses.KW_ONLY
    library: Literal["openmpi", "mpich"] = "openmpi"
    node_aware: bool = True

    _is_embedded: ClassVar[bool] = False
    # Whether a collective that names no algorithm takes "auto".
    _chooses_algorithms: ClassVar[bool] = False

    def _native_network(self, ranks_per_node: int = 1, nics: int | None = None) -> _native.Network:
        """Only for a network of the embedded engine."""
        raise NotImplementedError

    def _native_library(self) -> _native.Library:
        return _native.Library(self.library, self.node_aware, 0)

    def _usual_algorithm(self, operation: str) -> str:
        return "auto" if self._chooses_algorithms else _native.algorithms_of(operation)[0]

    def _lowering(self, ranks_per_node: int) -> _native.Lowering:
        knows_nodes = self._knows_nodes and ranks_per_node > 1
        return _native.Lowering(
            self._native_library(), ranks_per_node, self._chooses_algorithms, knows_nodes
        )

    @property
    def _knows_nodes(self) -> bool:
        """Whether the embedded engine tells messages within a node from the others."""
        return False

    def _warnings(self) -> list[str]:
        return []

    def _require_nodes(self, nodes: int) -> None:
        """Refuses a machine that it cannot connect."""

    @property
    def _noise(self) -> "LatencyNoise | None":
        return None

    def _without_noise(self) -> Self:
        return self


class LatencyNoise(Description):
    """Netgauge's latency samples: a random one's excess over the least delays each message.

    The file is read at once, and a result keeps a copy of the samples.
    """

    path: File

    def _check(self) -> None:
        from detour._readers.netgauge import read_latencies

        self._set("_held", samples(self, lambda: read_latencies(self.path), 1))
        if self._rows.max() > 3600 * 10**12:
            self._fail(
                ("path",), "a latency is over an hour. Check that the file is in microseconds."
            )

    def __eq__(self, other: object) -> bool:
        return same_samples(self, other)

    @property
    def _rows(self) -> "Rows":
        rows: Rows = vars(self)["_held"]
        return rows


class Embedded(Network, family=True):
    """A network of the embedded engine. Each has a field `latency_noise`."""

    _is_embedded = True

    @property
    def _noise(self) -> LatencyNoise | None:
        noise: LatencyNoise | None = vars(self)["latency_noise"]
        return noise

    def _without_noise(self) -> Self:
        return self.replace(latency_noise=None)

    def _native_network(self, ranks_per_node: int = 1, nics: int | None = None) -> _native.Network:
        network = _native.Network()
        network.ranks_per_node = ranks_per_node
        if noise := self._noise:
            network.extra_latencies = (noise._rows - noise._rows.min()).tolist()
        return network


class LogGOPS(Embedded):
    """A network without congestion, described by six numbers.

    Attributes:
        L: The latency on the wire.
        o: The CPU time of sending, and of receiving, a message.
        g: The least time between two messages at a port.
        G: The time on the wire for each byte after the first.
        O: The CPU time for each byte after the first.
        S: The largest message that is sent without waiting for its receiver.
        latency_noise: Measured variation of `L`. The baseline leaves it out.
    """

    L: Time
    o: Time
    g: Time
    G: Time
    O: Time = default(0)
    S: Size = default(65535)
    latency_noise: LatencyNoise | None = None

    @classmethod
    def from_netgauge(cls, path: str | os.PathLike[str]) -> Self:
        """The network that the output of Netgauge's LogGP benchmark describes."""
        from detour._readers.netgauge import read_loggp

        file = absolute_path(path)
        return cls.from_dict(read_loggp(file))._read_from(file)

    def _native_network(self, ranks_per_node: int = 1, nics: int | None = None) -> _native.Network:
        network = super()._native_network(ranks_per_node, nics)
        network.set_between([native_class(0, self.L, self.o, self.g, self.G, self.O)])
        network.S = self.S
        return network
