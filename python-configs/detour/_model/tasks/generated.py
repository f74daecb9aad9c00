"""Task graphs of common shapes, cut to a node's application cores."""

import dataclasses
from collections.abc import Sequence

from detour._base.errors import DetourError
from detour._base.fields import Count
from detour._model.distributions import ComputeTime
from detour._model.tasks.flat import (
    MOST_EDGES,
    MOST_TASKS,
    Edge,
    Flat,
    Length,
    TaskGraph,
    Unit,
    scaled,
)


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

    def _count(self, cores: int, tasks: int, inputs: int) -> int:
        """A node's pieces, each of which has so many tasks and inputs in a step."""
        count = cores * self.pieces
        if count * tasks > MOST_TASKS or count * inputs > MOST_EDGES:
            raise DetourError(
                f"a step has {count * tasks:,} tasks with {count * inputs:,} inputs, and may have "
                f"{MOST_TASKS:,} with {MOST_EDGES:,}. Give it fewer pieces."
            )
        return count

    def _require_sides(self, shape: Sequence[int] | None, dimensions: int) -> None:
        if shape is not None and len(shape) != dimensions:
            problem = f"the grid has {dimensions} dimensions, not {len(shape)}."
            self._fail(("shape",), f"{problem} Give the nodes along each.")


class ForkJoin(Generated):
    """`phases` times: independent tasks, and then a wait for all of the node's."""

    _: dataclasses.KW_ONLY
    phases: Count = 1

    def _expand(self, cores: int) -> Flat:
        flat = Flat()
        count = self._count(cores, self.phases, 2 * self.phases)
        length = self._piece(1 / self.phases)
        joins: list[int] = []
        for phase in range(self.phases):
            names = (f"work {phase}.{piece}" for piece in range(count))
            tasks = [flat.add(Unit(name, length, "accelerator"), joins) for name in names]
            joins = [flat.add(Unit(f"join {phase}", on="fence"), tasks)]
        flat.edges += [Edge(joins[0], task, steps=1) for task in range(count)]
        return flat
