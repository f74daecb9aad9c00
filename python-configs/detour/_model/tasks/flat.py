"""One step of any task graph as plain lists, which is what generators make."""

import dataclasses
import graphlib
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from detour._base.description import Description
from detour._base.errors import DetourError
from detour._model.distributions import Distribution

MOST_TASKS = 1_000_000
MOST_EDGES = 5_000_000

Length = float | Distribution


class Unit(NamedTuple):
    """A task.

    Attributes:
        on: "accelerator" means an application core where the node has none. A fence takes no time
            and no core.
        node: None for a task that every node has.
        core: Under static mapping, modulo the application cores. None deals the tasks out in turn.
    """

    name: str
    compute: Length = 0.0
    on: Literal["application", "accelerator", "main", "fence"] = "application"
    node: int | None = None
    core: int | None = None


class Edge(NamedTuple):
    """`target` needs `source` of so many `steps` before.

    Attributes:
        offset: From the source's node to the target's, on the grid of nodes.
        route: Whether the grid wraps around. A ring goes by the nodes' numbers instead.
    """

    source: int
    target: int
    size: int = 0
    steps: int = 0
    offset: tuple[int, ...] = ()
    route: Literal["torus", "mesh", "ring"] = "torus"


@dataclasses.dataclass
class Flat:
    """The tasks in program order, and the grid of nodes that the edges' offsets refer to."""

    dimensions: int = 3
    shape: Sequence[int] | None = None
    units: list[Unit] = dataclasses.field(default_factory=list)
    edges: list[Edge] = dataclasses.field(default_factory=list)

    def add(self, unit: Unit, after: Iterable[int] = ()) -> int:
        """Returns its number."""
        number = len(self.units)
        self.units.append(unit)
        self.edges += [Edge(source, number) for source in after]
        if number >= MOST_TASKS or len(self.edges) > MOST_EDGES:
            raise DetourError(
                f"a step has over {MOST_TASKS:,} tasks or {MOST_EDGES:,} inputs. Give it fewer, "
                "and repeat them through the iterations."
            )
        return number

    def depths(self, edges: Iterable[Edge]) -> list[int]:
        """For each task, the most tasks in a chain of these edges before it. Fences count none."""
        inputs: dict[int, list[int]] = {number: [] for number in range(len(self.units))}
        for edge in edges:
            inputs[edge.target].append(edge.source)
        depths = [0] * len(self.units)
        for task in graphlib.TopologicalSorter(inputs).static_order():
            before = (depths[i] + (self.units[i].on != "fence") for i in inputs[task])
            depths[task] = max(before, default=0)
        return depths

    def plain_edges(self) -> list[Edge]:
        """Those within one step and one copy of the graph."""
        return [edge for edge in self.edges if edge.steps == 0 and not any(edge.offset)]


class TaskGraph(Description, family=True):
    """The tasks of one step."""

    def _expand(self, cores: int) -> Flat:
        """For nodes with so many application cores."""
        raise NotImplementedError


def scaled(length: Length, factor: float) -> Length:
    if isinstance(length, Distribution):
        times = {key: factor * value for key, value in vars(length).items() if key != "shape"}
        return length.replace(**times)
    return length * factor
