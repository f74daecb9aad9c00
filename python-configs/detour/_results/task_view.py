"""A run of tasks, as its tables, plots and timelines see it."""

import re
from typing import TYPE_CHECKING

import numpy as np

from detour._base.errors import DetourError

if TYPE_CHECKING:
    from detour._results.result import Result, Times
    from detour._results.storage import Floats
    from detour._results.tasks import TaskResult

ACCELERATOR = "accelerator"


def tasks_of(result: "Result") -> "TaskResult":
    if result.tasks is None:
        raise DetourError("result: its application is no Tasks. Give a run of a task graph.")
    return result.tasks


def lanes_of(result: "Result") -> tuple[str, ...]:
    """What runs on each of a node's cores, and then the accelerator if there is one."""
    accelerated = getattr(result.experiment.app, "accelerator", None) is not None
    return tasks_of(result).threads + (ACCELERATOR,) * accelerated


def lane_utilization(result: "Result") -> "Floats":
    """By node and lane."""
    tasks = tasks_of(result)
    both = np.column_stack((tasks.utilization, tasks.accelerator_utilization))
    return both[:, : len(lanes_of(result))]


def thread_utilization(result: "Result") -> dict[str, dict[str, float]]:
    """For each kind of thread: its `cores` on a node, and the `mean`, `min` and `max` over all."""
    lanes, shares = lanes_of(result), lane_utilization(result)
    found = {}
    for thread in dict.fromkeys(lanes):
        own = shares[:, np.array(lanes) == thread]
        figures = {"mean": float(own.mean()), "min": float(own.min()), "max": float(own.max())}
        found[thread] = {"cores": own.shape[1], **figures}
    return found


def tasks_on(tasks: "TaskResult", node: int, lane: int) -> "Times":
    """Rows of step, the task's place among the names, start and end."""
    first, last = np.searchsorted(tasks.timeline[:, 0], [node, node + 1])
    rows = tasks.timeline[first:last]
    first, last = np.searchsorted(rows[:, 1], [lane, lane + 1])
    return rows[first:last, 2:]


def runs_tasks(lane: str) -> bool:
    return lane in ("application", "main", ACCELERATOR)


def activities_on(lane: str) -> tuple[str, str, str]:
    """What a timeline's compute, send and receive are on one of the runtime's own threads."""
    return "analysis" if lane == "utility" else "launch", "send", "receive"


def kind_of(name: str) -> str:
    """The first word, less a number at its end: "flux 3.12" and "flux_7" are both "flux"."""
    word = (name.split() or [name])[0]
    return re.sub(r"[\d_.,:#()\[\]-]+$", "", word) or "task"
