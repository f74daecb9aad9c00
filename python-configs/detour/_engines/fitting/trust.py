"""Whether measured times, and a fit to them, can be trusted."""

from collections.abc import Sequence

import numpy as np

from detour._engines.fitting.paths import Floats
from detour._readers.benchmarks.marks import COLLECTIVES, Mark

# On a steady machine, no collective takes this many times as long as one with more to do.
_FACTOR = 2
# One run in twenty may have been disturbed.
_ERRATIC = 0.08
_POOR = 0.3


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
    return f"{mark.time_us:,.0f} µs for {mark.bytes:,} bytes on {mark.nodes:,} nodes"


def doubts_about(marks: Sequence[Mark], errors: Floats) -> list[str]:
    is_collective = np.array([mark.operation in COLLECTIVES for mark in marks])
    collectives = [mark for mark in marks if mark.operation in COLLECTIVES]
    if not collectives:
        return []
    doubts = []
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
