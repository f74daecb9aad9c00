"""The cores of a run of tasks: how busy each was, and the rows of their timeline."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from detour._results import task_view
from detour._results.result import Result, Times
from detour.analysis._causes.explain import require_result
from detour.analysis._causes.stolen import work_of
from detour.analysis._plots.axes import axes_for, grid, legend, share_ticks

_THREAD_COLOURS = {
    "application": "#7ba3cf",
    "utility": "#e69f00",
    "communication": "#009e73",
    "main": "#8e44ad",
    task_view.ACCELERATOR: "#cc79a7",
}
# Paler than the detours, which must stand out below them.
_TASK_COLOURS = ("#b9cde3", "#f3dc8c", "#b5dfb0", "#dcc6e8", "#f5c2b3", "#a8e0de", "#d8c3a5")
_OTHER_TASKS = ("other tasks", "#e6e6e6")
_RUNTIME_COLOURS = {
    "main thread": "#9fa8b3",
    "analysis": "#6f7f3f",
    "launch": "#7f7f7f",
    "send": "#1f4e79",
    "receive": "#4a90c4",
}


def plot_utilization(result: Result, ax: Axes | None = None) -> Axes:
    """The share of a run of tasks that each of a node's cores worked, detours left out.

    A bar is the mean over the nodes, and its whisker reaches from the least to the most.
    """
    require_result(result)
    lanes, shares = np.array(task_view.lanes_of(result)), task_view.lane_utilization(result)
    ax = axes_for(ax)
    places = np.arange(len(lanes))
    for thread in dict.fromkeys(lanes.tolist()):
        own = lanes == thread
        ax.bar(places[own], shares[:, own].mean(0), color=_THREAD_COLOURS[thread], label=thread)
    if len(shares) > 1:
        ax.vlines(places, shares.min(0), shares.max(0), color="0.15", lw=1)
    cores = int((lanes != task_view.ACCELERATOR).sum())
    ticks = MaxNLocator(12, integer=True, steps=[1, 2, 4, 5, 10]).tick_values(0, max(cores - 1, 1))
    ax.set_xticks([tick for tick in ticks if 0 <= tick < cores])
    ax.set(xlim=(-0.7, len(lanes) - 0.3), ylim=(0, 1), xlabel="Core", ylabel="Utilization")
    share_ticks(ax.yaxis)
    grid(ax)
    ax.xaxis.grid(False)
    legend(ax, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
    return ax


def within(work: Times, begin: int, stop: int) -> Times:
    """Kind, start and end of the rows that take some time between `begin` and `stop`."""
    return work[(work[:, 2] > work[:, 1].clip(begin)) & (work[:, 1] < stop), :3]


class TaskRows:
    """The rows of a timeline of tasks: some cores, and below each node's its accelerator.

    Attributes:
        ranks: Each row's, or None for an accelerator.
        kinds: The name and the colour of each kind of work.
        work: For each row: kind, start and end of what it did from `begin` to `stop`.
    """

    def __init__(self, result: Result, shown: list[int], begin: int, stop: int) -> None:
        assert result.timeline is not None
        tasks, lanes = task_view.tasks_of(result), task_view.lanes_of(result)
        cores = len(tasks.threads)
        places = [divmod(rank, cores) for rank in shown]
        nodes = sorted({node for node, _ in places})
        places = sorted({*places, *((node, cores) for node in nodes if len(lanes) > cores)})
        self.ranks = [node * cores + lane if lane < cores else None for node, lane in places]
        self.nodes = [node for node, _ in places]
        self.labels = [
            (f"node {node:,}: " if index == 0 or node != self.nodes[index - 1] else "")
            + (f"{lanes[lane]} {lane}" if lane < cores else lanes[lane])
            for index, (node, lane) in enumerate(places)
        ]
        # The runtime's own kinds come first, so that no task's name can pass for one.
        own = list(_RUNTIME_COLOURS)
        numbers: dict[str, int] = {}
        of_task = len(own) + np.array(
            [numbers.setdefault(task_view.kind_of(name), len(numbers)) for name in tasks.names]
        )
        self.work: list[Times] = []
        for node, lane in places:
            if task_view.runs_tasks(lanes[lane]):
                rows = task_view.tasks_on(tasks, node, lane)[:, 1:]
                kinds = of_task[rows[:, 0]] * (lanes[lane] != "main")
            else:
                rows = work_of(result.timeline, node * cores + lane)
                activities = task_view.activities_on(lanes[lane])
                kinds = np.array([own.index(name) for name in activities])[rows[:, 0]]
            self.work.append(within(np.column_stack((kinds, rows[:, 1:3])), begin, stop))
        self.kinds = self._coloured([*own, *numbers])

    def _coloured(self, names: list[str]) -> list[tuple[str, str]]:
        """Renumbers the work: the kinds of task that take longest, the others, the runtime's."""
        own = len(_RUNTIME_COLOURS)
        rows = np.concatenate(self.work)
        time = np.bincount(rows[:, 0], rows[:, 2] - rows[:, 1], len(names))[own:]
        named = np.sort(np.argsort(-time, kind="stable")[: len(_TASK_COLOURS)]) + own
        numbers = np.full(len(names), len(named))
        numbers[named] = range(len(named))
        numbers[:own] = np.arange(own) + len(named) + 1
        for work in self.work:
            work[:, 0] = numbers[work[:, 0]]
        kinds = [(names[kind], colour) for kind, colour in zip(named, _TASK_COLOURS, strict=False)]
        return [*kinds, _OTHER_TASKS, *_RUNTIME_COLOURS.items()]
