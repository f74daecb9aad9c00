"""The network families, and LogGOPS, which runs on the embedded engine."""

import os
from typing import TYPE_CHECKING, ClassVar, Self

from detour import _native
from detour._base.description import Description
from detour._base.fields import File, Size, Time, absolute_path, default
from detour._base.stored import same_samples, samples
from detour._base.units import exact_picoseconds, picoseconds

if TYPE_CHECKING:
    from detour._base.stored import Rows


class Network(Description, family=True):
    """How messages travel. The network picks the engine."""

    _is_embedded: ClassVar[bool] = False

    def _native_network(self) -> _native.LogGOPS:
        """Only for a network of the embedded engine."""
        raise NotImplementedError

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


class LogGOPS(Network):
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

    _is_embedded = True

    @property
    def _noise(self) -> LatencyNoise | None:
        return self.latency_noise

    def _without_noise(self) -> Self:
        return self.replace(latency_noise=None)

    @classmethod
    def from_netgauge(cls, path: str | os.PathLike[str]) -> Self:
        """The network that the output of Netgauge's LogGP benchmark describes."""
        from detour._readers.netgauge import read_loggp

        file = absolute_path(path)
        return cls.from_dict(read_loggp(file))._read_from(file)

    def _native_network(self) -> _native.LogGOPS:
        whole = (picoseconds(self.L), picoseconds(self.o), picoseconds(self.g))
        per_byte = (float(exact_picoseconds(self.G)), float(exact_picoseconds(self.O)))
        noise = self.latency_noise
        extra = [] if noise is None else (noise._rows - noise._rows.min()).tolist()
        return _native.LogGOPS(*whole, *per_byte, self.S, extra)
