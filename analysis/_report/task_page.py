"""What a page says of a run of tasks."""

import functools

from detour._results import task_view
from detour._results.result import Result
from detour.analysis._report.page import Block, Table, Text, figure
from detour.analysis._report.tables import counted, percent


def task_tables(result: Result) -> list[Block]:
    if result.tasks is None:
        return []
    rows = [
        (thread, f"{own['cores']:,}", *(percent(own[key]) for key in ("mean", "min", "max")))
        for thread, own in task_view.thread_utilization(result).items()
    ]
    return [
        Text(
            f"{counted(result.tasks.count, 'task')} ran on "
            f"{counted(len(result.tasks.work), 'node')}. A core's utilization is the share of the "
            "runtime that it worked; detours and waits are the rest."
        ),
        Table(("Thread", "On a node", "Utilization", "Least", "Most"), rows),
    ]


def task_blocks(result: Result) -> list[Block]:
    from detour.analysis._plots import plot_utilization

    if result.tasks is None:
        return []
    means = task_view.thread_utilization(result).items()
    said = ", ".join(f"{thread} {percent(own['mean'])}" for thread, own in means)
    return [
        *task_tables(result),
        figure(
            functools.partial(plot_utilization, result),
            f"Each core's utilization: {said}.",
            "A bar is the mean over the nodes, and its whisker reaches from the least to the most.",
        ),
    ]
