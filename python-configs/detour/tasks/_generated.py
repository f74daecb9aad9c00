"""Task graphs of common shapes, cut to a node's application cores."""

import dataclasses

from detour._distributions import ComputeTime
from detour._fields import Count
from detour.tasks._flat import Edge, Flat, Length, TaskGraph, Unit, scaled


class Generated(TaskGraph, family=True):
    """A graph that every node runs.

    Attributes:
        compute: One application core's work in a step.
        pieces: Over-decomposition: the parts that each core's share is cut into.
    """

    compute: ComputeTime
    _: dataclasses.KW_ONLY
    pieces: Count = 1

    def _piece(self, share: float) -> Length:
        """The length of one piece's task that does this share of the step's work."""
        return scaled(vars(self)["compute"], share / self.pieces)


class ForkJoin(Generated):
    """`phases` times: independent tasks, and then a wait for all of the node's."""

    _: dataclasses.KW_ONLY
    phases: Count = 1

    def _expand(self, cores: int) -> Flat:
        flat = Flat()
        length = self._piece(1 / self.phases)
        joins: list[int] = []
        for phase in range(self.phases):
            names = (f"work {phase}.{piece}" for piece in range(cores * self.pieces))
            tasks = [flat.add(Unit(name, length, "accelerator"), joins) for name in names]
            joins = [flat.add(Unit(f"join {phase}", on="fence"), tasks)]
        flat.edges += [Edge(joins[0], task, steps=1) for task in range(cores * self.pieces)]
        return flat
