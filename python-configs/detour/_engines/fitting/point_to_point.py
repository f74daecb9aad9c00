"""The fabric that point-to-point times give by themselves, and what it has to assume."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from detour._base.errors import DetourError
from detour._base.units import readable_time
from detour._engines.fitting.paths import LARGE, Curve, Measured, pairs_on_node, rounded
from detour._readers.benchmarks.marks import Mark

# Bandwidths are in bytes a microsecond. The path within a node is the middle one of the three that
# the public runs measured, and the other two figures are usual for a server of about 2020.
_USUAL_WITHIN = Measured(Curve(np.array([8.0, 2.0**20]), np.array([0.4, 0.4 + 2**20 / 15e3])))
_USUAL_COPYING = 60e3
_USUAL_REDUCTION = 5e-5


@dataclasses.dataclass(frozen=True)
class Basis:
    """Times are in microseconds, and bandwidths in bytes a microsecond.

    Attributes:
        nic_bandwidth: The most that a node was seen to send, or 0 if only one node was measured.
        nic_rate: The same for messages, or 0 unless several pairs shared a node.
        assumed: A sentence for each field of a fabric that nothing measured.
    """

    between: Measured | None
    within: Measured
    nic_bandwidth: float
    nic_rate: float
    copy_bandwidth: float
    reduction: float
    assumed: dict[str, str]
    doubts: list[str]

    def paths(self) -> dict[str, Any]:
        return {
            "between": self.between.between() if self.between else [],
            "within": self.within.within(),
        }


def _crowded_copying(marks: Sequence[Mark]) -> float:
    """The bandwidth of a full node, with messages so large that they miss the caches."""
    rows = [
        (mark.ranks_per_node, mark.bytes, flows * mark.bytes / mark.time_us)
        for mark in marks
        if mark.nodes == 1 and mark.operation in ("stream", "sendrecv") and mark.bytes >= LARGE
        if (flows := mark.ranks_per_node // (2 if mark.operation == "stream" else 1)) > 2
    ]
    return max(rows)[2] if rows else 0


def _about_path(name: str, where: str, path: Measured) -> dict[str, str]:
    lacks = [
        *([f"its gap as {readable_time(path.small_gap / 1e6, 2)}"] if path.stream is None else []),
        *([f"its overhead as {readable_time(path.o / 1e6, 2)}"] if path.overhead is None else []),
    ]
    sentence = f"Of a small message {where}, the fit takes {' and '.join(lacks)}."
    return {name: sentence} if lacks else {}


def basis_of(marks: Sequence[Mark]) -> Basis:
    far, near = ([mark for mark in marks if (mark.nodes == 1) == one] for one in (False, True))
    between, within = Measured.of(far, "between nodes"), Measured.of(near, "within a node")
    if between is None and (within is None or far):
        lack = "has no ping-pong" if within is None else "has none between two nodes"
        raise DetourError(
            f"benchmarks: a fit needs point-to-point times, and this {lack}. Add the output of "
            "osu_latency or of IMB's PingPong, or rows whose operation is pingpong."
        )
    assumed: dict[str, str] = {}
    doubts = []
    for name, where, path in (
        ("between", "between nodes", between),
        ("within", "within a node", within),
    ):
        assumed |= _about_path(name, where, path) if path else {}
        if (
            path
            and (largest := max((path.stream or path.trip).sizes[-1], path.trip.sizes[-1])) < LARGE
        ):
            doubts.append(
                f"its bandwidth {where} rests on messages of up to {largest:,.0f} bytes. Measure "
                "up to 1 MiB or more."
            )
    if within is None:
        within = _USUAL_WITHIN
        assumed["within"] = "No ping-pong ran within a node, so the fit takes 0.4 µs and 15 GB/s."
    streams = [mark for mark in far if mark.operation == "stream"]
    seen = [pairs_on_node(mark) * mark.bytes / mark.time_us for mark in streams]
    rates = [pairs_on_node(mark) / mark.time_us for mark in streams]
    crowded = any(pairs_on_node(mark) > 1 for mark in streams)
    if between and not crowded:
        assumed["nic_bandwidth"] = "A node's ranks share the bandwidth that one pair of ranks had."
        assumed["nic_rate"] = "A node's messages a second have no limit beyond each rank's own."
    if not (copying := _crowded_copying(marks)):
        copying = _USUAL_COPYING
        total = max(copying, within.bandwidth) / 1e3
        assumed["copy_bandwidth"] = f"A node's ranks together copy {rounded(total):.3g} GB/s."
    assumed["reduction"] = "A core reduces 20 GB/s."
    return Basis(
        between,
        within,
        nic_bandwidth=max([between.bandwidth, *seen]) if between else 0,
        nic_rate=max(rates) if crowded else 0,
        copy_bandwidth=max(copying, within.bandwidth),
        reduction=_USUAL_REDUCTION,
        assumed=assumed,
        doubts=doubts,
    )
