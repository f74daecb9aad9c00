"""Reads a task graph from a file. Errors name the file and, where it can be told, the line."""

import graphlib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from detour._base.description import FieldError
from detour._base.document import parse_data
from detour._base.errors import DetourError, argument
from detour._base.files import read_text
from detour._model.tasks.flat import MOST_EDGES, MOST_TASKS, TaskGraph
from detour._model.tasks.graph_cells import Rows, refuse_speed, required_speed
from detour._model.tasks.graph_dot import rows_of_dot
from detour._model.tasks.graph_tools import rows_of_daggen, rows_of_starpu
from detour._model.tasks.task import Task

_LARGEST = 2**26
_FIRST_LINE = re.compile(r"^[ \t]*(?!#|//)(\S.*)", re.MULTILINE)
_DOT = re.compile(r"/\*|(strict\s+)?(di)?graph\b[^,;=]*(\{|$)", re.IGNORECASE)
_JSON = re.compile(r"\{|\[\s*($|[{\]])")
_TOML = re.compile(r"\[|(kind|tasks|shape|periodic|path)\s*=", re.IGNORECASE)
_DAGGEN = re.compile(r"NODE_COUNT\s+\d", re.IGNORECASE)
_STARPU = re.compile(r"^[ \t]*JobId:[ \t]*[\d_]+[ \t]*$", re.IGNORECASE | re.MULTILINE)

_Graph = TypeVar("_Graph", bound=TaskGraph)


def _language(path: Path, text: str) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    named = {".toml": "TOML", ".json": "JSON", ".dot": "DOT", ".gv": "DOT", ".csv": "table"}
    first = found[1] if (found := _FIRST_LINE.search(text)) else ""
    looks = {"DOT": _DOT, "JSON": _JSON, "TOML": _TOML}
    if _DAGGEN.match(first):
        return "DAGGEN"
    if suffix not in named and _STARPU.search(text, 0, 2**20):
        return "StarPU"
    return named.get(suffix) or next((k for k in looks if looks[k].match(first[:500])), "table")


def _in_cycle(tasks: Sequence[Task]) -> int:
    """The number of a task in a cycle, or else 0."""
    numbers = {task.name: number for number, task in enumerate(tasks)}
    inputs = {n: [numbers[i.task] for i in task.after] for n, task in enumerate(tasks)}
    try:
        graphlib.TopologicalSorter(inputs).prepare()
    except graphlib.CycleError as error:
        return int(min(error.args[1]))
    return 0


def _require_few(path: Path, tasks: int, inputs: int) -> None:
    if tasks > MOST_TASKS or inputs > MOST_EDGES:
        raise DetourError(
            f"{path}: it has over {MOST_TASKS:,} tasks or {MOST_EDGES:,} inputs. Give one step, "
            "and repeat it through the iterations."
        )


def _from_rows(cls: type[_Graph], path: Path, read: Rows) -> _Graph:
    rows, place = read
    if not rows:
        raise DetourError(f"{path}: it holds no tasks. Give at least one.")
    _require_few(path, len(rows), sum(len(row["after"]) for row in rows))
    tasks: list[Task] = []
    try:
        tasks.extend(Task._from_fields(row) for row in rows)
    except FieldError as error:
        _, (field, *_), problem = error.parts
        name = rows[len(tasks)]["name"]
        raise DetourError(f"{place(len(tasks))}: {field} of {name!r:.60}: {problem}") from None
    try:
        return cls._from_fields({"tasks": tasks})
    except FieldError as error:
        _, (_, *number), problem = error.parts
        row = int(number[0]) if number else _in_cycle(tasks)
        raise DetourError(f"{place(row)}: {problem}") from None


def _line_of(text: str, data: Mapping[str, Any], error: FieldError) -> str:
    """The parsers keep no positions, but where each task has one key `name` they can be counted."""
    location = error.parts[1]
    if len(location) < 2 or location[0] != "tasks" or not isinstance(location[1], int):
        return ""
    starts = [found.start() for found in re.finditer(r'\bname"?[ \t]*[=:]', text)]
    if len(starts) != len(data.get("tasks", ())):
        return ""
    line = text.count("\n", 0, starts[location[1]]) + 1
    return f":{line}"


def _from_data(cls: type[_Graph], path: Path, text: str, language: str) -> _Graph:
    data = argument(str(path), parse_data, text, language)
    data = data if isinstance(data, dict) else {"tasks": data}
    if any(key.lower() == "path" for key in data):
        raise DetourError(f"{path}: it names another file. List the tasks, or give that file.")
    _require_few(path, len(data["tasks"]) if isinstance(data.get("tasks"), list) else 0, 0)
    try:
        return cls.from_dict(data)
    except FieldError as error:
        problem = FieldError("", *error.parts[1:])
        raise DetourError(f"{path}{_line_of(text, data, error)}: {problem}") from None


def graph_in(cls: type[_Graph], file: Path, unit: str | None, speed: float | None) -> _Graph:
    text = unicodedata.normalize("NFC", read_text(file, _LARGEST))
    language = _language(file, text)
    if language not in ("DOT", "DAGGEN"):
        refuse_speed(file, speed)
    if language == "table":
        from detour._model.tasks.graph_table import rows_of_table

        return _from_rows(cls, file, rows_of_table(file, text, unit))
    if language == "DOT":
        return _from_rows(cls, file, rows_of_dot(file, text, unit, speed))
    if unit is not None:
        raise DetourError(f"{file}: `unit` is only for tables and DOT. Give each time its own.")
    if language == "DAGGEN":
        return _from_rows(cls, file, rows_of_daggen(file, text, required_speed(file, speed)))
    if language == "StarPU":
        return _from_rows(cls, file, rows_of_starpu(file, text))
    return _from_data(cls, file, text, language)
