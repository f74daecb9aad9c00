"""A task of a graph that is spelt out, and its inputs."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from pydantic import PlainSerializer

from detour._base.description import Description, from_data
from detour._base.fields import Size, default, read_with, whole_number
from detour._model.distributions import ComputeTime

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
