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
from detour._results.timeline import SEND
from detour.analysis._causes.explain import require_result

_ACTIVITIES = ("compute", "send", "receive")


def _nanoseconds(time: int) -> int:
    """What Perfetto counts in. Rounding both ends alike keeps neighbours from overlapping."""
    return (time + 500) // 1000


def _slice(name: str, process: int, thread: int, start: int, end: int, more: str = "") -> str:
    first, last = _nanoseconds(start), _nanoseconds(end)
    times = f'"ts":{first / 1000:.3f},"dur":{(last - first) / 1000:.3f}'
    return f'{{"ph":"X","name":{name},"pid":{process},"tid":{thread},{times}{more}}}'


def _flow(message: int, sends: bool, process: int, thread: int, start: int, end: int) -> str:
    """One end of an arrow. It takes the slice that holds its moment, so that is in the middle."""
    middle = (_nanoseconds(start) + _nanoseconds(end)) // 2
    phase = '"ph":"s"' if sends else '"ph":"f","bp":"e"'
    place = f'"pid":{process},"tid":{thread},"ts":{middle / 1000:.3f}'
    return f'{{{phase},"name":"message","cat":"message","id":{message},{place}}}'


def _metadata(kind: str, process: int, thread: int, **arguments: object) -> str:
    return json.dumps({"ph": "M", "name": kind, "pid": process, "tid": thread, "args": arguments})


def _work(
    timeline: Timeline, rank: int, activities: Sequence[str], process: int, thread: int
) -> Iterator[str]:
    names = [json.dumps(name) for name in activities]
    own = timeline._rows_of(rank)
    columns = (timeline.rows, timeline.peers, timeline.sizes, timeline.partners)
    pieces = zip(*(column[own].tolist() for column in columns), strict=True)
    for row, ((_, activity, start, end, work), peer, size, partner) in enumerate(pieces, own.start):
        told = f'"work_ps":{work},"held_up_ps":{end - start - work}'
        told += f',"peer":{peer}' if peer >= 0 else ""
        told += f',"bytes":{size}' if peer >= 0 or size else ""
        yield _slice(names[activity], process, thread, start, end, f',"args":{{{told}}}')
        if partner >= 0:
            sends = activity == SEND
            yield _flow(1 + (row if sends else partner), sends, process, thread, start, end)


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

    An arrow leads from each send to its receive, if both ranks were recorded.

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
