"""The text formats of their own in which DAGGEN and StarPU write graphs."""

import math
import re
from pathlib import Path
from typing import Any

from detour._base.errors import DetourError
from detour._model.tasks.graph_cells import Rows
from detour._model.tasks.task import Input

_NUMBER = r"\d{1,30}(?:\.\d*)?"
_NODE = re.compile(
    rf"NODE\s+(\d+)\s+(\d+(?:,\d+)*|-)\s+(ROOT|COMPUTATION|TRANSFER|END)\s+({_NUMBER})\s+\S+",
    re.IGNORECASE,
)
_FIELD = re.compile(r"(\w+):\s*(.*)")


def rows_of_daggen(path: Path, text: str, speed: float) -> Rows:
    """Each line has a number, its children, a kind and a cost. A transfer joins two tasks."""
    nodes: dict[str, tuple[int, list[str], str, float]] = {}
    declared = 0
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.strip()
        if (found := _NODE.fullmatch(line)) and found[1] not in nodes:
            children = [] if found[2] == "-" else found[2].split(",")
            nodes[found[1]] = (number, children, found[3].upper(), float(found[4]))
        elif counted := re.fullmatch(r"NODE_COUNT\s+(\d{1,9})", line, re.IGNORECASE):
            declared = int(counted[1])
        elif line and not line.startswith(("//", "#")):
            raise DetourError(
                f"{path}:{number}: {line!r:.60} is damaged, or repeats a node. It should read "
                "like: NODE 1 2,3 COMPUTATION 1000 0.1"
            )
    if len(nodes) < declared:
        raise DetourError(f"{path}: it has {len(nodes):,} of {declared:,} nodes. Copy it again.")
    after: dict[str, list[Input]] = {
        name: [] for name, (_, _, kind, _) in nodes.items() if kind == "COMPUTATION"
    }
    for name, (number, children, _, _) in nodes.items():
        for child in children:
            if child not in nodes:
                raise DetourError(f"{path}:{number}: there is no node {child}. Copy it again.")
            _, onwards, kind, cost = nodes[child]
            size = math.ceil(cost) if kind == "TRANSFER" else 0
            for target in onwards if kind == "TRANSFER" else [child]:
                # As in DOT, a repeated edge counts once.
                if name in after and target in after and Input(name, size) not in after[target]:
                    after[target].append(Input(name, size))
    rows = [{"name": n, "compute": nodes[n][3] / speed, "after": after[n]} for n in after]
    return rows, lambda row: f"{path}:{nodes[list(after)[row]][0]}"


def _records(path: Path, text: str) -> dict[str, tuple[int, dict[str, str]]]:
    """The first line and the fields of each task, by its JobId. Blank lines part the records."""
    records: list[tuple[int, dict[str, str]]] = []
    fresh = True
    for number, raw in enumerate(text.split("\n"), 1):
        if found := _FIELD.fullmatch(line := raw.strip()):
            if fresh:
                records.append((number, {}))
            if found[1].lower() in records[-1][1].keys() & {"jobid", "starttime"}:
                raise DetourError(f"{path}:{number}: {found[1]} comes twice. Part the tasks.")
            records[-1][1][found[1].lower()] = found[2]
            fresh = False
        elif not line:
            fresh = True
    tasks: dict[str, tuple[int, dict[str, str]]] = {}
    for number, fields in records:
        if "jobid" in fields:
            tasks.setdefault(fields["jobid"], (number, {}))[1].update(fields)
        elif fields.keys() & {"starttime", "endtime", "dependson"}:
            raise DetourError(f"{path}:{number}: the task has no JobId. Copy the file again.")
    return tasks


def rows_of_starpu(path: Path, text: str) -> Rows:
    """The tasks.rec of starpu_fxt_tool, with times in ms. Tasks that never ran take no time."""
    tasks = _records(path, text)
    # StarPU numbers tasks as they are made, and writes them as they end. MPI ranks come first.
    names = sorted(tasks, key=lambda name: [(len(part), part) for part in name.split("_")[::-1]])
    ranks = {name.rpartition("_")[0] for name in names}
    if len(ranks) > 1:
        raise DetourError(
            f"{path}: it has the tasks of {len(ranks):,} MPI ranks, without the messages between "
            "them. Run starpu_fxt_tool on the trace of one rank."
        )
    rows: list[dict[str, Any]] = []
    for name in names:
        number, fields = tasks[name]
        times = [fields.get(key) for key in ("starttime", "endtime")]
        try:
            start, end = (float(time or "") for time in times) if any(times) else (0.0, 0.0)
        except ValueError:
            raise DetourError(
                f"{path}:{number}: task {name!r:.60} lacks a number as its StartTime or EndTime. "
                "Record a run that finishes."
            ) from None
        # Tasks that StarPU keeps out of its graphs are still named as inputs.
        after = [
            each for each in dict.fromkeys(fields.get("dependson", "").split()) if each in tasks
        ]
        rows.append({"name": name, "compute": round(end - start, 9) / 1000, "after": after})
    return rows, lambda row: f"{path}:{tasks[names[row]][0]}"
