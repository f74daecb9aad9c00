"""A task graph that is spelt out."""

import dataclasses
import graphlib
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

from detour._base.description import FieldError
from detour._base.errors import DetourError, argument, suggestion
from detour._base.fields import Count, absolute_path
from detour._model.tasks.flat import Edge, Flat, TaskGraph, Unit
from detour._model.tasks.graph_cells import flops_a_second
from detour._model.tasks.graph_file import graph_in
from detour._model.tasks.task import Task

_MOST_NAMED = 8


class Graph(TaskGraph):
    """Tasks in program order. In data, `path` may name a file for `read_graph` in their place.

    Attributes:
        shape: The nodes along each dimension of their grid. Left out, it is as even as can be.
        periodic: Whether the grid wraps around. If not, an input from beyond it is there already.
    """

    tasks: Sequence[Task]
    _: dataclasses.KW_ONLY
    shape: Sequence[Count] | None = None
    periodic: bool = True

    @classmethod
    def _from_fields(cls, fields: Mapping[str, Any]) -> Self:
        if not any(key.lower() == "path" for key in fields):
            return super()._from_fields(fields)
        others = {key.lower(): value for key, value in fields.items()}
        if "tasks" in others:
            raise FieldError("Graph", ("path",), "the tasks are listed too. Remove one of the two.")
        try:
            path = others.pop("path")
            read = read_graph(path, unit=others.pop("unit", None), speed=others.pop("speed", None))
        except DetourError as error:
            raise FieldError("Graph", ("path",), str(error)) from None
        return cast(Self, read.replace(**others) if others else read)

    def _check(self) -> None:
        if not self.tasks:
            self._fail(("tasks",), "there are none. Give at least one.")
        flat = self._expand(1)
        try:
            flat.depths(flat.plain_edges())
        except graphlib.CycleError as error:
            names = [repr(self.tasks[number].name) for number in reversed(error.args[1])]
            chain = ", which waits for ".join(names[1:_MOST_NAMED])
            rest = ", and so on back to the first" if len(names) > _MOST_NAMED else ""
            self._fail(
                ("tasks",),
                f"there is a cycle: {names[0]} waits for {chain}{rest}. Remove one of these "
                "inputs, or take it from the step before.",
            )

    def _numbers(self) -> dict[str, int]:
        numbers: dict[str, int] = {}
        for number, task in enumerate(self.tasks):
            if numbers.setdefault(task.name, number) != number:
                self._fail(("tasks", number), f"two are named {task.name!r}. Rename one.")
            if (task.node is None) != (self.tasks[0].node is None):
                problem = f"of {self.tasks[0].name!r} and {task.name!r}, only one names its node."
                self._fail(("tasks", number), f"{problem} Give it for all tasks, or for none.")
        return numbers

    def _expand(self, cores: int) -> Flat:
        numbers = self._numbers()
        flat = Flat(max(len(self.shape or ()), 1), self.shape)
        for number, task in enumerate(self.tasks):
            for needed in task.after:
                if needed.task not in numbers:
                    remedy = suggestion(needed.task, list(numbers)[:1000])[:300]
                    problem = f"{task.name!r} waits for {needed.task!r}, and there is no such task."
                    self._fail(("tasks", number), f"{problem} {remedy}")
                if needed.neighbour is not None and task.node is not None:
                    problem = f"{task.name!r} names its node, and so do its inputs."
                    self._fail(("tasks", number), f"{problem} Leave neighbour out.")
                offset = tuple(-step for step in needed.neighbour or ())
                flat.dimensions = max(flat.dimensions, len(offset))
                edge = Edge(numbers[needed.task], number, needed.size, needed.steps, offset)
                flat.edges.append(edge if self.periodic else edge._replace(route="mesh"))
            unit = Unit(task.name, task.compute, node=task.node, core=task.core)
            flat.add(unit._replace(on="accelerator") if task.accelerated else unit)
        return flat


def read_graph(
    path: str | os.PathLike[str], *, unit: str | None = None, speed: float | str | None = None
) -> Graph:
    """The graph in a table with the columns name, time and after, or in TOML, JSON or DOT.

    It also reads DAGGEN's own format, and StarPU's tasks.rec.

    Args:
        unit: Of the times in a table or in DOT that name none.
        speed: A core's flops a second, like "10Gflop/s", for the graphs of DAGGEN and SimGrid.
    """
    file = absolute_path(path)
    rate = None if speed is None else argument("speed", flops_a_second, speed)
    return graph_in(Graph, file, unit, rate)._read_from(file)
