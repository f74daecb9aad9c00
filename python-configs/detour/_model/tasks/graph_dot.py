"""A digraph in Graphviz's DOT language, parsed by pydot."""

import functools
import graphlib
import heapq
import itertools
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from detour._base.errors import DetourError
from detour._model.tasks.graph_cells import (
    FIELDS,
    Rows,
    refuse_speed,
    required_speed,
    size_in,
    truth,
)
from detour._model.tasks.task import Input
from detour._readers.tables.cells import number_and_unit, per_second

# pydot is slow, and each level of braces multiplies its time.
_LARGEST = 2**18
_DEEPEST = 4
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_NAME = re.compile(rf"{_QUOTED}|[^:]*", re.DOTALL)
_TOKEN = re.compile(
    rf"{_QUOTED}|<(?:[^<>]|<[^<>]*>)*>|/\*.*?(?:\*/|\Z)|(?://|#)[^\n]*|[\[\];]", re.DOTALL
)

Attributes = dict[str, str]


def _unquoted(word: object) -> str:
    text = str(word or "")
    return text[1:-1].replace('\\"', '"') if text.startswith('"') else text


def _attributes(statement: Mapping[str, Any]) -> Attributes:
    given = {_unquoted(k).lower(): _unquoted(v) for k, v in statement["attributes"].items()}
    return {FIELDS.get(key, key): value for key, value in given.items()}


def _with_commas(text: str) -> str:
    """DOT allows semicolons between attributes, and pydot does not."""
    inside = False

    def replaced(found: re.Match[str]) -> str:
        nonlocal inside
        inside = {"[": True, "]": False}.get(found[0], inside)
        return "," if inside and found[0] == ";" else found[0]

    return _TOKEN.sub(replaced, text)


def _parsed(path: Path, text: str) -> Mapping[str, Any]:
    try:
        from pydot.dot_parser import GraphParser
        from pyparsing import ParseBaseException
    except ImportError:
        raise DetourError(f"{path}: DOT needs pydot. Run: pip install 'sst-detour[dot]'") from None
    braces = (mark for mark in re.findall(rf"{_QUOTED}|[{{}}]", text) if mark in "{}")
    depths = itertools.accumulate(1 if mark == "{" else -1 for mark in braces)
    if len(text) > _LARGEST or max(depths, default=0) > _DEEPEST:
        raise DetourError(
            f"{path}: it holds over {_LARGEST // 1024} KiB or {_DEEPEST} levels of braces, which "
            "is too much for DOT. Give the graph as a table."
        )
    try:
        graphs = GraphParser.parser.parse_string(_with_commas(text), parse_all=True)
    except ParseBaseException as error:
        raise DetourError(
            f"{path}:{error.lineno}: it is not valid DOT at {error.line.strip()!r:.60}. Correct "
            'that place; a time needs quotes, as in time="2ms".'
        ) from None
    if len(graphs) != 1 or graphs[0].get_type() != "digraph":
        raise DetourError(
            f"{path}: it is not one directed graph. Give one, as digraph {{ a -> b }}."
        )
    return dict(graphs[0].obj_dict)


class _Statements:
    """Plays them in order, since defaults hold only for what follows them in their braces."""

    def __init__(self) -> None:
        self.tasks: dict[str, Attributes] = {}
        self.inputs: dict[str, dict[str, Attributes]] = {}

    def play(self, graph: Mapping[str, Any], inherited: Mapping[str, Attributes]) -> list[str]:
        """Returns the tasks that the graph mentions."""
        defaults = dict(inherited)
        groups = (graph[kind].values() for kind in ("nodes", "edges", "subgraphs"))
        statements = [each for group in groups for listed in group for each in listed]
        mentioned: list[str] = []
        for statement in sorted(statements, key=lambda each: each["sequence"]):
            given = _attributes(statement)
            if statement["type"] == "edge":
                sources, targets = (self._end(end, defaults) for end in statement["points"])
                for source, target in itertools.product(sources, targets):
                    self.inputs[target].setdefault(source, dict(defaults["edge"])).update(given)
                mentioned += sources + targets
            elif statement["type"] != "node":
                mentioned += self.play(statement, defaults)
            elif (keyword := statement["name"].lower()) in defaults:
                defaults[keyword] = defaults[keyword] | given
            else:
                mentioned += self._end(statement["name"], defaults)
                self.tasks[mentioned[-1]].update(given)
        return mentioned

    def _end(self, end: str | Mapping[str, Any], defaults: Mapping[str, Attributes]) -> list[str]:
        if not isinstance(end, str):
            return self.play(end, defaults)
        name = _unquoted(without_port[0] if (without_port := _NAME.match(end)) else end)
        self.tasks.setdefault(name, dict(defaults["node"]))
        self.inputs.setdefault(name, {})
        return [name]

    def join_root_and_end(self) -> None:
        """SimGrid runs the task named root before all others, and the one named end after them."""
        if "root" in self.tasks:
            for name, inputs in self.inputs.items():
                if not inputs and name != "root":
                    inputs["root"] = {}
        if "end" in self.tasks:
            needed = {name for inputs in self.inputs.values() for name in inputs} | {"end"}
            self.inputs["end"] |= {name: {} for name in self.tasks if name not in needed}

    def in_order(self) -> list[str]:
        """DOT has no program order, so each task follows its inputs, and else its first mention."""
        names = list(self.tasks)
        numbers = {name: number for number, name in enumerate(names)}
        sorter = graphlib.TopologicalSorter(self.inputs)
        try:
            sorter.prepare()
        except graphlib.CycleError:
            return names
        ready: list[int] = []
        order = []
        while sorter.is_active():
            for name in sorter.get_ready():
                heapq.heappush(ready, numbers[name])
            order.append(names[heapq.heappop(ready)])
            sorter.done(order[-1])
        return order


def _number(cell: str) -> float:
    count, unit = number_and_unit(cell or "0", None)
    if unit:
        raise DetourError(f"the size {cell!r:.60} has a unit of time. Give a plain number.")
    return count


def _timed(task: Attributes, inputs: Mapping[str, Attributes], unit: str | None) -> dict[str, Any]:
    if not task.get("compute"):
        raise DetourError('it has no time. Check its name, or give it one, as in [time="2ms"].')
    count, own = number_and_unit(task["compute"], None)
    if count and not (own or unit):
        raise DetourError('its time has no unit. Name one, as in time="2ms", or give `unit`.')
    return {
        "compute": count and count / per_second(own or unit),
        "after": [Input(name, size_in(e.get("size", ""))) for name, e in inputs.items()],
    }


def _counted(task: Attributes, inputs: Mapping[str, Attributes], speed: float) -> dict[str, Any]:
    """As in SimGrid, a size that is left out is 0, and so is an edge's negative one."""

    def size(cell: str) -> int:
        has_unit = cell[-1:].isalpha()
        return size_in(cell, "B") if has_unit else max(math.ceil(_number(cell)), 0)

    return {
        "compute": _number(task.get("size", "")) / speed,
        "after": [Input(name, size(e.get("size", ""))) for name, e in inputs.items()],
    }


def _in_flops(path: Path, statements: _Statements) -> bool:
    tasks = statements.tasks.values()
    if not tasks or any("compute" in task for task in tasks):
        return False
    if not any("size" in task for task in tasks):
        raise DetourError(
            f"{path}: the graph has no times. Give each vertex one, as in "
            '[time="2ms"], or its flops as `size`. For StarPU, give the tasks.rec that '
            "starpu_fxt_tool writes beside dag.dot."
        )
    return True


def rows_of_dot(path: Path, text: str, unit: str | None, speed: float | None) -> Rows:
    """A task's line is that of its attributes, or else of its first mention."""
    statements = _Statements()
    statements.play(_parsed(path, text), {"node": {}, "edge": {}, "graph": {}})
    if _in_flops(path, statements):
        costs = functools.partial(_counted, speed=required_speed(path, speed))
        statements.join_root_and_end()
    else:
        refuse_speed(path, speed)
        costs = functools.partial(_timed, unit=unit)
    names = statements.in_order()

    def place(row: int) -> str:
        word = rf'(?<![\w="])"?{re.escape(names[row])}"?(?!\w)'
        found = re.search(rf"(?m)^[ \t]*{word}[ \t]*\[", text) or re.search(word, text)
        line = text.count("\n", 0, found.start()) + 1 if found else None
        return f"{path}:{line}" if line else str(path)

    rows = []
    for row, name in enumerate(names):
        task = statements.tasks[name]
        try:
            fields = costs(task, statements.inputs[name])
            fields["accelerated"] = truth(task.get("accelerated", ""))
        except DetourError as error:
            raise DetourError(f"{place(row)}: task {name!r:.60}: {error}") from None
        rows.append({"name": name, "node": task.get("node"), "core": task.get("core"), **fields})
    return rows, place
