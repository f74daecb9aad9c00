"""A task graph that is spelt out."""

import dataclasses
import functools
import graphlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self, cast

from pydantic import PlainSerializer

from detour._base.description import Description, FieldError, from_data
from detour._base.errors import DetourError, suggestion
from detour._base.fields import Count, Size, absolute_path, default, read_with, whole_number
from detour._model.distributions import ComputeTime
from detour._model.tasks.flat import Edge, Flat, TaskGraph, Unit

_MOST_NAMED = 8
Small = Annotated[int, read_with(lambda value: whole_number(value, 0, 2**30 - 1))]
Signed = Annotated[int, read_with(lambda value: whole_number(value, -(2**30), 2**30))]


class Input(Description):
    """What a task waits for.

    Attributes:
        size: The data, which is a message if it comes from another node.
        steps: How many steps earlier it was made. In the first steps it is there already.
        neighbour: For a graph that every node runs: the node that it comes from, as an offset on
            their grid, such as (-1, 0, 0).
    """

    task: str
    size: Size = default(0)
    _: dataclasses.KW_ONLY
    steps: Small = 0
    neighbour: Sequence[Signed] | None = None

    def _check(self) -> None:
        if self.neighbour is not None and not 1 <= len(self.neighbour) <= 3:
            self._fail(("neighbour",), "a grid has 1 to 3 dimensions. Give an offset for each.")


# Most tasks are the input of several that follow closely.
_named = functools.lru_cache(maxsize=4096)(Input)


def _inputs(value: object) -> tuple[Input, ...]:
    listed = value if isinstance(value, list | tuple) else [value]
    return tuple(
        _named(each) if isinstance(each, str) else from_data(each, Input) for each in listed
    )


def _written(inputs: Sequence[Input]) -> list[object]:
    plain = (0, 0, None)
    return [i.task if (i.size, i.steps, i.neighbour) == plain else i.to_dict() for i in inputs]


if TYPE_CHECKING:
    from detour._base.fields import Converts

    Inputs = Converts[Sequence[Input], Sequence[Input | str] | Input | str]
else:
    Inputs = Annotated[object, read_with(_inputs), PlainSerializer(_written)]


class Task(Description):
    """A piece of work that runs to its end on one core.

    Attributes:
        after: Its inputs, or their names.
        node: Left out for all tasks, every node runs the whole graph.
        core: Its application core under static mapping. Left out, tasks are dealt out in turn.
        accelerated: Whether it runs on the accelerator, if the node has one.
    """

    name: str
    compute: ComputeTime
    after: Inputs = default(())
    _: dataclasses.KW_ONLY
    node: Small | None = None
    core: Small | None = None
    accelerated: bool = False

    def _check(self) -> None:
        if not 0 < len(self.name) <= 200 or not self.name.isprintable():
            self._fail(("name",), "it is empty, too long or not printable. Give 1 to 200 letters.")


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
        from detour._model.tasks.graph_file import read_graph

        others = {key.lower(): value for key, value in fields.items()}
        if "tasks" in others:
            raise FieldError("Graph", ("path",), "the tasks are listed too. Remove one of the two.")
        try:
            path = absolute_path(others.pop("path"))
            read = read_graph(path, unit=others.pop("unit", None), speed=others.pop("speed", None))
        except DetourError as error:
            raise FieldError("Graph", ("path",), str(error)) from None
        graph = cast(Self, read.replace(**others) if others else read)
        graph._set("_path", path)
        return graph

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
