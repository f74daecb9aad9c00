"""Writes a timeline as trace-event JSON, which Perfetto opens."""

import json
import os
from collections.abc import Iterator, Sequence

from detour._base.errors import DetourError
from detour._base.output_kinds import TIMELINE
from detour._base.outputs import writing
from detour._base.progress import Report, each_of, progress_bar
from detour._results import task_view
from detour._results.detours import Detours, cause_names
from detour._results.result import Result, Timeline
from detour.analysis._causes.explain import require_result
from detour.analysis._causes.stolen import work_of

_ACTIVITIES = ("compute", "send", "receive")


def _slice(name: str, process: int, thread: int, start: int, end: int, more: str = "") -> str:
    # Perfetto counts nanoseconds. Rounding both ends alike keeps neighbours from overlapping.
    first, last = (start + 500) // 1000, (end + 500) // 1000
    times = f'"ts":{first / 1000:.3f},"dur":{(last - first) / 1000:.3f}'
    return f'{{"ph":"X","name":{name},"pid":{process},"tid":{thread},{times}{more}}}'


def _metadata(kind: str, process: int, thread: int, **arguments: object) -> str:
    return json.dumps({"ph": "M", "name": kind, "pid": process, "tid": thread, "args": arguments})


def _work(
    timeline: Timeline, rank: int, activities: Sequence[str], process: int, thread: int
) -> Iterator[str]:
    names = [json.dumps(name) for name in activities]
    for activity, start, end, work in work_of(timeline, rank).tolist():
        more = f',"args":{{"work_ps":{work},"held_up_ps":{end - start - work}}}'
        yield _slice(names[activity], process, thread, start, end, more)


def _detours(result: Result, model: Detours, rank: int, process: int, thread: int) -> Iterator[str]:
    names = [json.dumps(name) for name in cause_names(result.experiment)]
    for cause, start, end in model.of(rank, int(result._measured.finish_times[rank])).tolist():
        yield _slice(names[cause], process, thread, start, end)


def _task_events(result: Result, timeline: Timeline, report: Report) -> Iterator[str]:
    """A process for each node."""
    detours = Detours(result.experiment)
    tasks, lanes = task_view.tasks_of(result), task_view.lanes_of(result)
    names = [json.dumps(name) for name in tasks.names]
    cores = len(tasks.threads)
    nodes = sorted({rank // cores for rank in timeline.ranks})
    for index, node in enumerate(each_of(nodes, report)):
        process = 2 + 2 * len(lanes) * index
        yield _metadata("process_name", process, process, name=f"node {node}")
        yield _metadata("process_sort_index", process, process, sort_index=index)
        for lane, thread in enumerate(lanes):
            rank, track = node * cores + lane, process + 2 * lane
            label = f"{thread} {lane}" if lane < cores else thread
            for each, name in enumerate([label, f"{label}: detours"][: 1 + (lane < cores)], track):
                yield _metadata("thread_name", process, each, name=name)
                yield _metadata("thread_sort_index", process, each, sort_index=each)
            if task_view.runs_tasks(thread):
                for step, task, start, end in task_view.tasks_on(tasks, node, lane).tolist():
                    more = f',"args":{{"step":{step}}}'
                    yield _slice(names[task], process, track, start, end, more)
            else:
                yield from _work(timeline, rank, task_view.activities_on(thread), process, track)
            if lane < cores:
                yield from _detours(result, detours, rank, process, track + 1)


def _rank_events(result: Result, timeline: Timeline, report: Report) -> Iterator[str]:
    detours = Detours(result.experiment)
    for process, rank in enumerate(each_of(timeline.ranks, report), 1):
        work_track, detour_track = 2 * process, 2 * process + 1
        for kind, thread, arguments in (
            ("process_name", work_track, {"name": f"rank {rank}"}),
            ("process_sort_index", work_track, {"sort_index": process}),
            ("thread_name", work_track, {"name": "work"}),
            ("thread_name", detour_track, {"name": "detours"}),
        ):
            yield _metadata(kind, work_track, thread, **arguments)
        yield from _work(timeline, rank, _ACTIVITIES, work_track, work_track)
        yield from _detours(result, detours, rank, work_track, detour_track)


def write_perfetto(result: Result, path: str | os.PathLike[str], *, force: bool = False) -> None:
    """Writes a track of work and a track of detours for each rank in the result's timeline.

    Args:
        force: Whether to replace a file that is no earlier timeline.
    """
    require_result(result)
    if result.timeline is None:
        raise DetourError("result: it has no timeline. Record one with run(study, timeline=8).")
    with (
        progress_bar("Writing the timeline") as report,
        writing(path, TIMELINE, [result], force=force) as temporary,
        temporary.open("w", encoding="ascii") as file,
    ):
        file.write('{"displayTimeUnit":"ns","traceEvents":[')
        events = _rank_events if result.tasks is None else _task_events
        for index, event in enumerate(events(result, result.timeline, report)):
            file.write(f",\n{event}" if index else f"\n{event}")
        file.write("\n]}\n")
