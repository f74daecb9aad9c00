"""Whether measured times, and a fit to them, can be trusted."""

from collections.abc import Iterator, Sequence

import numpy as np

from detour._engines.fitting.paths import LARGE, Floats
from detour._engines.fitting.point_to_point import Basis
from detour._model.fabric import Fabric
from detour._readers.benchmarks.marks import COLLECTIVES, Mark

# On a steady machine, no collective takes this many times as long as one with more to do.
_FACTOR = 2
# One run in twenty may have been disturbed.
_ERRATIC = 0.08
_POOR = 0.3
# Distance and a library's own work do not make a collective's messages so many times as slow.
_DISTURBED = 20
# Well beyond today's machines, in microseconds and in bytes a microsecond.
_FASTEST = {"between nodes": 0.5, "within a node": 0.02}
_WIDEST = 1e6


def _contradictions(marks: Sequence[Mark]) -> list[tuple[Mark, Mark]]:
    """Each row that is far slower than one with no fewer nodes and bytes, and the fastest such."""
    alike: dict[tuple[str, str, int], list[Mark]] = {}
    for mark in marks:
        alike.setdefault((mark.operation, mark.algorithm, mark.ranks_per_node), []).append(mark)
    found = []
    for mark in marks:
        others = alike[mark.operation, mark.algorithm, mark.ranks_per_node]
        larger = [each for each in others if each.nodes >= mark.nodes and each.bytes >= mark.bytes]
        fastest = min(larger, key=lambda other: other.time_us)
        if mark.time_us > _FACTOR * fastest.time_us:
            found.append((mark, fastest))
    return found


def _in_words(mark: Mark) -> str:
    return f"{mark.time_us:,.1f} µs for {mark.bytes:,} bytes on {mark.nodes:,} nodes"


def _implausible(basis: Basis) -> Iterator[str]:
    for where, path in (("between nodes", basis.between), ("within a node", basis.within)):
        if path is None:
            continue
        if path.latency < _FASTEST[where]:
            yield (
                f"a small message {where} takes only {path.latency:.2g} µs. Check the unit, and "
                "where the two ranks ran."
            )
        elif path.bandwidth > _WIDEST:
            yield f"one rank sends {path.bandwidth / 1e3:,.0f} GB/s {where}. Check its large sizes."
        if (
            path.stream
            and path.stream.slope > 3 * path.trip.slope
            and path.stream.sizes[-1] >= LARGE
        ):
            yield (
                f"a stream {where} is several times as slow as its ping-pong. Check that both are "
                "from one machine."
            )


def doubts_about(marks: Sequence[Mark], errors: Floats, basis: Basis, fabric: Fabric) -> list[str]:
    doubts = list(_implausible(basis))
    large = [mark.operation == "pingpong" and mark.bytes >= LARGE for mark in marks]
    if any(large) and (median := float(np.median(np.abs(errors[large])))) > _POOR:
        doubts.append(
            f"it misses its large ping-pongs by a median of {median:.0%}. Check the fields that "
            "are held, and that all files are from one machine."
        )
    is_collective = np.array([mark.operation in COLLECTIVES for mark in marks])
    collectives = [mark for mark in marks if mark.operation in COLLECTIVES]
    if not collectives:
        return doubts
    if basis.between:
        latency = basis.between.latency
        joining = (
            m for m in collectives if m.nodes > 1 and m.operation in ("barrier", "allreduce")
        )
        if fast := next((mark for mark in joining if mark.time_us < latency / 2), None):
            doubts.append(
                f"the {fast.operation} with {_in_words(fast)} is faster than one message. Check "
                "its nodes and its unit."
            )
        if fabric.extra_between and _DISTURBED * latency < fabric.extra_between[0].L * 1e6:
            doubts.append(
                "its benchmarks are erratic, or disturbed. A message in a small collective takes "
                f"{fabric.extra_between[0].L * 1e6 / latency:.0f} times as long as in a ping-pong. "
                "Measure again, several times and on idle nodes."
            )
    found = _contradictions(collectives)
    if len(found) >= max(_ERRATIC * len(collectives), 2):
        slow, fast = max(found, key=lambda pair: pair[0].time_us / pair[1].time_us)
        doubts.append(
            f"its benchmarks are erratic. Of {len(collectives)} collectives, {len(found)} took "
            f"over twice as long as a larger one, such as the {slow.operation} with "
            f"{_in_words(slow)} against {_in_words(fast)}. Measure again, several times and "
            "on idle nodes."
        )
    if (median := float(np.median(np.abs(errors[is_collective])))) > _POOR:
        doubts.append(
            f"it misses its own collectives by a median of {median:.0%}. Check their nodes and "
            "ranks_per_node, and that all files are from one machine and one MPI library."
        )
    return doubts
