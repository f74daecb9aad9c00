"""The size classes of a path, from what two ranks measured on it. Times are in microseconds."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from detour._base.errors import DetourError
from detour._model.fabric import SizeClass
from detour._readers.benchmarks.marks import Mark

Floats = NDArray[np.float64]

# Up to this size a message takes what an empty one does.
_SMALL = 8
# From this size on its time shows the bandwidth.
LARGE = 2**16
# A class is left out if the line between its neighbours comes this close to it.
_CLOSE = 0.02
_HUGE = 2**34
# In the public runs, a stream's small messages follow each other at about this share of a latency.
_USUAL_GAP = 1 / 6


def rounded(number: float) -> float:
    return float(f"{number:.4g}")


def size_class(size: float, **microseconds: float) -> SizeClass:
    times = {name: rounded(max(time, 0) / 1e6) for name, time in microseconds.items()}
    return SizeClass(int(size), **times)


@dataclasses.dataclass(frozen=True)
class Curve:
    """Times by size, on straight lines. Beyond the largest size the last stretch goes on."""

    sizes: Floats
    times: Floats

    @classmethod
    def of(cls, marks: Sequence[Mark]) -> "Curve":
        """Of all sizes within half a doubling, which noise would set apart, one stands for all."""
        bins: dict[int, list[tuple[float, int]]] = {}
        for mark in marks:
            index = round(2 * math.log2(mark.bytes)) if mark.bytes > _SMALL else -1
            bins.setdefault(index, []).append((mark.time_us, max(mark.bytes, _SMALL)))
        times, sizes = zip(*(sorted(bins[i])[len(bins[i]) // 2] for i in sorted(bins)), strict=True)
        return cls(np.array(sizes, float), np.array(times))

    @property
    def slope(self) -> float:
        """Over the last two doublings or so, and never far below the mean time of a byte."""
        first = max(int(np.searchsorted(self.sizes, self.sizes[-1] / 4, "right")) - 1, 0)
        if first == len(self.sizes) - 1:
            return float(self.times[-1] / self.sizes[-1])
        rise, run = self.times[-1] - self.times[first], self.sizes[-1] - self.sizes[first]
        return float(max(rise / run, (self.times[-1] - self.times.min()) / self.sizes[-1] / 2))

    def at(self, sizes: Floats, slope: float | None = None) -> Floats:
        beyond = np.maximum(sizes - self.sizes[-1], 0)
        times: Floats = np.interp(sizes, self.sizes, self.times) + beyond * (slope or self.slope)
        return times


@dataclasses.dataclass(frozen=True)
class Measured:
    """A path as two ranks found it.

    Attributes:
        trip: Half a round trip.
        stream: From one message of a stream to the next, if that was measured.
        overhead: The CPU time at each end of a small message, if that was.
    """

    trip: Curve
    stream: Curve | None = None
    overhead: float | None = None

    @classmethod
    def of(cls, marks: Sequence[Mark], where: str) -> "Measured | None":
        """From the rows of one path. Of its streams, only that of the fewest ranks counts."""
        trips, streams, overheads = (
            [mark for mark in marks if mark.operation == operation]
            for operation in ("pingpong", "stream", "overhead")
        )
        if not trips:
            return None
        trips, streams = _least_crowded(trips), _least_crowded(streams)
        alone = [mark for mark in streams if pairs_on_node(mark) == 1]
        trip, stream = Curve.of(trips), Curve.of(alone) if alone else None
        if trip.sizes[0] > 1024:
            raise DetourError(
                f"benchmarks: the smallest ping-pong {where} has {trip.sizes[0]:,.0f} bytes, which "
                "does not show the latency. Measure from 8 bytes on."
            )
        if len(trip.sizes) == 1 and stream is not None and stream.sizes[-1] > trip.sizes[0]:
            sizes = stream.sizes[stream.sizes > trip.sizes[0]]
            trip = Curve(
                np.append(trip.sizes, sizes),
                np.append(trip.times, trip.times[0] + sizes * stream.slope),
            )
        if len(trip.sizes) == 1 or trip.slope <= 0:
            lack = "has only one size" if len(trip.sizes) == 1 else "takes no longer as it grows"
            raise DetourError(
                f"benchmarks: the ping-pong {where} {lack}, so it does not show the bandwidth. "
                "Measure from 8 bytes to 1 MiB or more."
            )
        overhead = min(overheads, key=lambda mark: mark.bytes).time_us if overheads else None
        return cls(trip, stream, overhead)

    @property
    def latency(self) -> float:
        return float(self.trip.times[0])

    @property
    def small_gap(self) -> float:
        if self.stream is None or self.stream.sizes[0] > 1024:
            return _USUAL_GAP * self.latency
        return float(self.stream.times[0])

    @property
    def o(self) -> float:
        """No overhead is longer than a stream's gap, and the two ends leave time for a wire."""
        if self.overhead is not None:
            return min(self.overhead, self.latency / 2)
        return min(self.small_gap, self.latency / 4)

    @property
    def L(self) -> float:
        """Of a small message. Overheads that were measured apart can seem to leave no time."""
        return max(self.latency - 2 * self.o, self.latency / 4)

    @property
    def bandwidth(self) -> float:
        """The most that was seen, in bytes a microsecond."""
        curves = [self.trip, *([self.stream] if self.stream else [])]
        return max(1 / self.trip.slope, *(float((c.sizes / c.times).max()) for c in curves))

    def _gaps(self, sizes: Floats) -> Floats:
        if self.stream is None:
            return self.small_gap + sizes * self.trip.slope
        # A stream that stops at small sizes has not yet reached the bandwidth of large ones.
        gaps = self.stream.at(sizes, min(self.stream.slope, self.trip.slope))
        below = sizes < self.stream.sizes[0]
        line = np.interp(sizes, [0, self.stream.sizes[0]], [self.small_gap, self.stream.times[0]])
        return np.where(below & (self.stream.sizes[0] > 1024), line, gaps)

    def _needed(self) -> tuple[Floats, Floats, Floats]:
        """The sizes that need a class, with their trips and gaps."""
        sizes = np.union1d(self.trip.sizes, self.stream.sizes if self.stream else [])
        # The last class's own line would give a large message the bandwidth of a stream.
        sizes = np.append(sizes, max(_HUGE, 4 * sizes[-1]))
        curves = np.array([self.trip.at(sizes), self._gaps(sizes)])
        kept = [0, len(sizes) - 1]
        while True:
            lines = [np.interp(sizes, sizes[kept], curve[kept]) for curve in curves]
            misses = np.abs(np.log(lines / curves)).max(axis=0)
            if misses.max() <= _CLOSE:
                return sizes[kept], curves[0, kept], curves[1, kept]
            kept = sorted([*kept, int(misses.argmax())])

    def between(self) -> list[SizeClass]:
        """The bytes hold the wire as long as in a stream. The rest, such as a handshake, is `L`."""
        classes = []
        for size, trip, gap in zip(*self._needed(), strict=True):
            wire = max(min(gap - self.small_gap, trip - self.latency), 0)
            o = min(self.o, trip / 2)
            classes.append(
                size_class(size, L=trip - 2 * o - wire, o=o, g=gap - wire, G=wire / (size - 1))
            )
        return _without_needless_last(classes)

    def within(self) -> list[SizeClass]:
        """All that a message takes longer than a small one is the receiver's copying."""
        classes = []
        for size, trip, gap in zip(*self._needed(), strict=True):
            copy = max(trip - self.latency, 0)
            if self.stream is not None:
                copy = max(min(copy, gap - self.o), 0)
            o = min(self.o, trip / 2)
            g = gap if self.stream else 0
            classes.append(size_class(size, L=trip - 2 * o - copy, o=o, g=g, O=copy / (size - 1)))
        return _without_needless_last(classes)


def _without_needless_last(classes: list[SizeClass]) -> list[SizeClass]:
    """The last class lies beyond all measured sizes. The one before it may lead there by itself."""
    size, costs = classes[-1].size, []
    for each in classes[-2:]:
        wire = size * max(each.G, each.O)
        costs.append(np.array([each.L + wire, each.g + wire]))
    return classes[:-1] if np.allclose(costs[0], costs[1], rtol=_CLOSE, atol=0) else classes


def pairs_on_node(mark: Mark) -> int:
    """How many pairs of a point-to-point test shared a node's NICs, or its memory."""
    return max(mark.ranks_per_node // 2, 1) if mark.nodes == 1 else mark.ranks_per_node


def _least_crowded(marks: list[Mark]) -> list[Mark]:
    fewest = min(((mark.ranks_per_node, mark.nodes) for mark in marks), default=None)
    return [mark for mark in marks if (mark.ranks_per_node, mark.nodes) == fewest]
