"""Refines a fabric until it takes the times of measured collectives.

A search asks for thousands of times, so it uses each collective's outline. The engine's own times
then correct the outlines, and the search goes on from there.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from detour import _native
from detour._engines.fitting.modelled import Call
from detour._engines.fitting.paths import Floats
from detour._engines.fitting.unknowns import Unknowns
from detour._model.fabric import Fabric
from detour._readers.benchmarks.marks import Mark

# Rows that miss by more than this count by their distance and not by its square, so that one
# disturbed run does not drag the others along.
_ROBUST = 0.1
_STEP = 0.01
# A search ends when a step gains less than this share.
_ROUGHLY, _FINELY = 1e-3, 1e-5
# Of one node in one collective. Larger all-to-alls take long, and show the same limits.
_MOST_MESSAGES = 2**18
# These fill a node's NICs and memory, so they alone show those limits. What else they cost, such as
# packing their parts, must not be taken for a cost of every collective, so they count less.
_DENSE = {"allgather": 0.3, "alltoall": 0.3}
# The first of these wins unless another is clearly better. Libraries that derive from MPICH 3, such
# as Cray's, keep recursive doubling up to 2 KiB, and MPICH's own cvars.txt still names that size.
_LIBRARIES = [
    {"library": library, "node_aware": node_aware, "short_allreduce": short}
    for node_aware in (True, False)
    for library, short in (("openmpi", 0), ("mpich", 0), ("mpich", 2048))
]
_CLEARLY = 0.01


@dataclasses.dataclass
class _Row:
    call: Call
    outline: _native.Outline


class _Search:
    """For one choice of library."""

    def __init__(self, fabric: Fabric, rows: list[_Row], unknowns: Unknowns) -> None:
        self._rows, self._unknowns = rows, unknowns
        self._outlines = [row.outline for row in rows]
        self._measured = np.log([row.call.mark.time_us for row in rows])
        weights = np.array([_DENSE.get(row.call.mark.operation, 1) for row in rows])
        self._weights = weights / weights.max()
        self._corrections = np.zeros(len(rows))
        self._network = fabric._native_network()
        self.vector = unknowns.usual
        self.cost = np.inf

    def _estimates(self, vector: Floats) -> Floats:
        self._unknowns.apply(vector, self._network)
        # An outline knows its own nodes. This only tells that there are paths within them.
        self._network.ranks_per_node = 2
        estimates: Floats = np.log(_native.estimates(self._outlines, self._network).clip(1) / 1e6)
        return estimates

    def _residuals(self, vector: Floats) -> Floats:
        misses = self._estimates(vector) + self._corrections - self._measured
        softened = misses * np.sqrt(2 / (1 + np.hypot(1, misses / _ROBUST)))
        return np.concatenate([self._weights * softened, self._unknowns.priors(vector)])

    def refine(self, tolerance: float = _ROUGHLY) -> None:
        estimates = self._estimates(self.vector)
        exact = [max(row.call.time(self._network), 1e-6) for row in self._rows]
        self._corrections = np.log(exact) - estimates
        self.descend(self.vector, tolerance=tolerance)
        self.cost = float(np.square(self._residuals(self.vector)).sum())

    def descend(self, *starts: Floats, tolerance: float = _ROUGHLY) -> None:
        from scipy.optimize import least_squares

        unknowns, free = self._unknowns, self._unknowns.free

        def residuals(entries: Floats) -> Floats:
            vector = unknowns.usual.copy()
            vector[free] = entries
            return self._residuals(vector)

        def slopes(entries: Floats) -> Floats:
            """The steps are long, because costs are whole picoseconds and limits set in at once."""
            here = residuals(entries)
            moved = [residuals(entries + step) for step in _STEP * np.eye(len(free))]
            return np.transpose(moved - here) / _STEP

        if len(free):
            bounds = (unknowns.low[free], unknowns.high[free])
            options = {"bounds": bounds, "method": "dogbox", "ftol": tolerance, "max_nfev": 30}
            found = [least_squares(residuals, start[free], slopes, **options) for start in starts]
            self.vector = unknowns.usual.copy()
            self.vector[free] = min(found, key=lambda each: each.cost).x


def _sort_of(mark: Mark, fabric: Fabric) -> tuple[object, ...]:
    """Libraries that agree in this send the same messages."""
    if mark.algorithm and "node" not in mark.algorithm.lower() and "-broad" not in mark.algorithm:
        return (mark,)
    ranks = mark.nodes * mark.ranks_per_node
    choice = _native.choice_for(
        mark.operation, mark.bytes, ranks, 1, fabric._lowering(mark.ranks_per_node)
    )
    nested = choice[0] in ("node-aware", "reduce-broadcast") or mark.algorithm
    return (mark, choice, (fabric.library, fabric.short_allreduce) if nested else None)


def _searched(marks: Sequence[Mark]) -> list[Mark]:
    """The rows that are worth their time. Benchmarks double their sizes, and half of those do."""
    fewest = {mark.operation: mark.nodes for mark in sorted(marks, key=lambda mark: -mark.nodes)}
    known = {mark._replace(time_us=0) for mark in marks}
    return [
        mark
        for mark in marks
        if mark.bytes.bit_length() % 2
        or mark._replace(bytes=mark.bytes // 2, time_us=0) not in known
        or not mark.bytes
        if mark.operation not in _DENSE
        or mark.nodes == fewest[mark.operation]
        or mark.nodes * mark.ranks_per_node**2 <= _MOST_MESSAGES
    ]


def refined(
    marks: Sequence[Mark], fabric: Fabric, unknowns: Unknowns, held: Mapping[str, Any]
) -> tuple[Floats, dict[str, Any], bool]:
    """The best vector and library, and whether the rows told libraries apart at all."""
    marks = _searched(marks)
    known: dict[tuple[object, ...], _Row] = {}
    searches: dict[tuple[object, ...], tuple[dict[str, Any], _Search]] = {}
    for choice in _LIBRARIES:
        library = {name: held.get(name, value) for name, value in choice.items()}
        if library["library"] != choice["library"]:
            continue
        each = fabric.replace(**library)
        sorts = tuple(_sort_of(mark, each) for mark in marks)
        for mark, sort in zip(marks, sorts, strict=True):
            if sort not in known:
                call = Call(mark, each)
                known[sort] = _Row(call, _native.Outline(call.program, mark.ranks_per_node))
        if sorts not in searches:
            search = _Search(each, [known[sort] for sort in sorts], unknowns)
            search.descend(*unknowns.starts())
            search.refine()
            searches[sorts] = library, search
    # Only those that come near the best are worth the engine's time.
    least = min(search.cost for _, search in searches.values())
    close = [pair for pair in searches.values() if pair[1].cost <= 1.5 * least]
    for _, search in close:
        search.refine()
    least = min(search.cost for _, search in close)
    library, search = next(pair for pair in close if pair[1].cost <= least + _CLEARLY)
    search.refine(_FINELY)
    return search.vector, library, len(searches) > 1
