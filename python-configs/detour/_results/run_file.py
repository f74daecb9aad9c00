"""Result files. docs/reference/formats.md has the layout; released versions must stay readable."""

import functools
import json
import os
from pathlib import Path
from typing import Any

import h5py

from detour._base import output_kinds
from detour._base.copies import write_inputs
from detour._base.errors import DetourError
from detour._base.fields import absolute_path
from detour._base.hdf5 import creating, holds_only, numbered, opening, put, put_text
from detour._base.outputs import checked_output
from detour._base.progress import progress_bar
from detour._base.stored import stored_samples
from detour._model.experiment import Experiment
from detour._results.inputs import holders_of
from detour._results.result import EnclaveResult, Job, Measured, Result, Summary, Timeline
from detour._results.storage_file import read_storage, write_storage
from detour._results.tasks import TaskResult

_SUMMARIES = ("latency", "delay", "backlog", "application_wait")
_TIMES = ("finish_times", "stolen_time", "intervals")


def _write_enclave(group: h5py.Group, name: str, enclave: EnclaveResult) -> None:
    group.attrs.update(name=name, nodes=enclave.nodes, overloaded=enclave.overloaded)
    put(group, "cpu_share", enclave.cpu_share, "1")
    for key in _SUMMARIES:
        if (summary := getattr(enclave, key)) is not None:
            put(group, f"{key}/mean", summary.mean, "s")
            put(group, f"{key}/max", summary.max, "s")
    for key in ("runtime", "intervals"):
        if (value := getattr(enclave, key)) is not None:
            put(group, key, value, "s")


def _read_enclave(group: h5py.Group) -> EnclaveResult:
    summaries: dict[str, Any] = {
        key: Summary(float(group[key]["mean"][()]), float(group[key]["max"][()]))
        for key in _SUMMARIES
        if key in group
    }
    return EnclaveResult(
        cpu_share=float(group["cpu_share"][()]),
        nodes=int(group.attrs["nodes"]),
        overloaded=bool(group.attrs["overloaded"]),
        runtime=float(group["runtime"][()]) if "runtime" in group else None,
        intervals=group["intervals"][()] if "intervals" in group else None,
        **summaries,
    )


def _write_tasks(group: h5py.Group, tasks: TaskResult) -> None:
    put(group, "count", tasks.count, "1")
    put(group, "work", tasks.work, "ps")
    put(group, "timeline", tasks.timeline, "1, 1, 1, 1, ps, ps")
    for key in ("threads", "names"):
        put_text(group, key, getattr(tasks, key))


def _read_tasks(group: h5py.Group, runtime: float) -> TaskResult:
    return TaskResult(
        count=int(group["count"][()]),
        threads=tuple(group["threads"].asstr()[()]),
        runtime=runtime,
        work=group["work"][()],
        names=tuple(group["names"].asstr()[()]),
        timeline=group["timeline"][()],
    )


def _write_timeline(group: h5py.Group, timeline: Timeline) -> None:
    put(group, "ranks", timeline.ranks, "1")
    put(group, "rows", timeline.rows, "1, 1, ps, ps, ps")
    if timeline.culprits:
        put(group, "culprits", timeline.culprits, "1")
    if timeline._messages is not None:
        put(group, "messages", timeline._messages, "1, B, 1")


def _read_timeline(group: h5py.Group) -> Timeline:
    return Timeline(
        tuple(group["ranks"][()].tolist()),
        group["rows"][()],
        tuple(group["culprits"][()].tolist()) if "culprits" in group else (),
        group["messages"][()] if "messages" in group else None,
    )


def _write_measured(group: h5py.Group, measured: Measured) -> None:
    put(group, "runtime", measured.runtime(), "s")
    for key in _TIMES:
        put(group, key, getattr(measured, key), "ps")
    for index, (name, enclave) in enumerate(measured.enclaves.items()):
        _write_enclave(group.create_group(f"enclaves/{index}"), name, enclave)
    for index, (number, job) in enumerate(measured.jobs.items()):
        member = group.create_group(f"jobs/{index}")
        member.attrs.update(id=number, first_rank=job.ranks.start, ranks=len(job.ranks))
        put(member, "intervals", job.intervals, "ps")
    if measured.timeline is not None:
        _write_timeline(group.create_group("timeline"), measured.timeline)
    if measured.storage is not None:
        write_storage(group.create_group("storage"), measured.storage)
    if measured.tasks is not None:
        _write_tasks(group.create_group("tasks"), measured.tasks)
    if measured.processes > 1:
        put(group, "processes", measured.processes, "1")
    put_text(group, "warnings", measured.warnings)


def _read_measured(group: h5py.Group) -> Measured:
    jobs = {}
    for member in numbered(group, "jobs"):
        first = int(member.attrs["first_rank"])
        ranks = range(first, first + int(member.attrs["ranks"]))
        jobs[int(member.attrs["id"])] = Job(ranks, member["intervals"][()])
    return Measured(
        **{key: group[key][()] for key in _TIMES},
        enclaves={g.attrs["name"]: _read_enclave(g) for g in numbered(group, "enclaves")},
        jobs=jobs,
        timeline=_read_timeline(group["timeline"]) if "timeline" in group else None,
        storage=read_storage(group["storage"]) if "storage" in group else None,
        tasks=_read_tasks(group["tasks"], float(group["runtime"][()]))
        if "tasks" in group
        else None,
        warnings=tuple(group["warnings"].asstr()[()]),
        processes=int(group["processes"][()]) if "processes" in group else 1,
    )


def write_experiment(group: h5py.Group, experiment: Experiment) -> None:
    put_text(group, "experiment", experiment.to_json())
    for index, trace in enumerate(experiment._sampled()):
        put(group, f"traces/{index}", experiment._samples_of(trace), "ps")


def read_experiment(group: h5py.Group) -> Experiment:
    with stored_samples([rows[()] for rows in numbered(group, "traces")]):
        return Experiment.from_json(group["experiment"].asstr()[()])


def write_result(group: h5py.Group, result: Result) -> None:
    group.attrs["versions"] = json.dumps(result.versions)
    write_experiment(group, result.experiment)
    if result.checksums:
        put_text(group, "checksums", json.dumps(result.checksums))
    _write_measured(group, result._measured)
    if result._alone is not None:
        _write_measured(group.create_group("baseline"), result._alone)
        put(group, "slowdown", result.slowdown, "1")


def read_result(group: h5py.Group) -> Result:
    alone = _read_measured(group["baseline"]) if "baseline" in group else None
    versions = json.loads(group.attrs["versions"])
    checksums = json.loads(group["checksums"][()]) if "checksums" in group else {}
    return Result(read_experiment(group), _read_measured(group), alone, versions, checksums)


def _copy(file: h5py.File, twin: h5py.File) -> None:
    write_result(twin, read_result(file))


RESULT = output_kinds.Kind(output_kinds.STORED["run"], functools.partial(holds_only, "run", _copy))


def save(result: Result, path: str | os.PathLike[str], force: bool) -> None:
    with creating(checked_output(path, RESULT, [result.experiment], force=force), "run") as file:
        write_result(file, result)
        write_inputs(file, [result.checksums], holders_of(result.experiment))


def result_in(file: h5py.File) -> Result:
    if (kind := file.attrs["kind"]) == "storage":
        raise DetourError("it is a study of the file system alone. Give an experiment's run.")
    if kind != "run":
        raise DetourError(f"it is of the kind {kind!r}, not a result. Give what run wrote.")
    return read_result(file)._stored_in((Path(file.filename),))


def load_result(path: str | os.PathLike[str]) -> Result:
    """For whatever needs a single run."""
    with progress_bar("Loading"), opening(absolute_path(path)) as file:
        return result_in(file)
