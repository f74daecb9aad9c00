"""Result files. docs/reference/formats.md has the layout; released versions must stay readable."""

import contextlib
import io
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from detour._errors import DetourError
from detour._experiment import Experiment
from detour._fields import absolute_path
from detour._files import replacing
from detour._hdf5_checks import is_sealed, listed_in, names_in, require_sound_heaps, seal, verified
from detour._hdf5_writing import NewFile, new_file
from detour._inputs import holders_of
from detour._output_kinds import RESULT
from detour._outputs import checked_output
from detour._progress import progress_bar
from detour._result import EnclaveResult, Job, Measured, Result, Summary, Timeline
from detour._stored import stored_samples
from detour._version import FIRST_RELEASE
from detour.tasks._result import TaskResult

FORMAT_VERSION = 1
_SUMMARIES = ("latency", "delay", "backlog", "application_wait")
_TIMES = ("finish_times", "stolen_time", "intervals")
UNREADABLE = (OSError, LookupError, ValueError, TypeError, RuntimeError, StopIteration)


def put(group: h5py.Group, name: str, values: Any, units: str) -> None:
    group.create_dataset(name, data=values).attrs["units"] = units


def put_text(group: h5py.Group, name: str, text: str | Sequence[str]) -> None:
    """With a fixed length, since the library trusts the stored length of any other string."""
    data = np.array(text.encode() if isinstance(text, str) else [t.encode() for t in text], "S")
    group[name] = data.astype(h5py.string_dtype(length=data.itemsize))


def numbered(parent: h5py.Group, name: str) -> list[Any]:
    """The members "0", "1", ... of a group. Users' names cannot be keys: they may hold slashes."""
    count = sum(key.isdigit() for key in parent.get(name, ()))
    return [parent[name][str(i)] for i in range(count)]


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
        put(group, "timeline/ranks", measured.timeline.ranks, "1")
        put(group, "timeline/rows", measured.timeline.rows, "1, 1, ps, ps, ps")
    if measured.storage is not None:
        from detour.storage._hdf5 import write_storage

        write_storage(group.create_group("storage"), measured.storage)
    if measured.tasks is not None:
        _write_tasks(group.create_group("tasks"), measured.tasks)
    put_text(group, "warnings", measured.warnings)


def _read_measured(group: h5py.Group) -> Measured:
    jobs = {}
    for member in numbered(group, "jobs"):
        first = int(member.attrs["first_rank"])
        ranks = range(first, first + int(member.attrs["ranks"]))
        jobs[int(member.attrs["id"])] = Job(ranks, member["intervals"][()])
    timeline = None
    if "timeline" in group:
        timeline = Timeline(tuple(group["timeline/ranks"][()].tolist()), group["timeline/rows"][()])
    storage = None
    if "storage" in group:
        from detour.storage._hdf5 import read_storage

        storage = read_storage(group["storage"])
    return Measured(
        **{key: group[key][()] for key in _TIMES},
        enclaves={g.attrs["name"]: _read_enclave(g) for g in numbered(group, "enclaves")},
        jobs=jobs,
        timeline=timeline,
        storage=storage,
        tasks=_read_tasks(group["tasks"], float(group["runtime"][()]))
        if "tasks" in group
        else None,
        warnings=tuple(group["warnings"].asstr()[()]),
    )


def write_experiment(group: h5py.Group, experiment: Experiment) -> None:
    put_text(group, "experiment", experiment.to_json())
    for index, trace in enumerate(experiment._sampled()):
        put(group, f"traces/{index}", trace._rows, "ps")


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


def _label(file: h5py.File, kind: str) -> None:
    file.attrs.update(format="detour", format_version=FORMAT_VERSION, kind=kind)


@contextlib.contextmanager
def creating(path: Path, kind: str) -> Iterator[NewFile]:
    """A file that takes that name once it is whole. The caller has checked the output."""
    with replacing(path) as temporary, new_file(temporary) as file:
        _label(file, kind)
        yield file
        if not is_sealed(file):
            seal(file)


@contextlib.contextmanager
def opening(path: Path, *, checked: bool = False) -> Iterator[h5py.File]:
    """A result file of a known version. Whatever fails while it is read counts as damage.

    Args:
        checked: Whether this very file has been opened before, and needs no second look.
    """
    if not path.is_file():
        raise DetourError(f"{path}: there is no such file. Check the name.")
    try:
        with h5py.File(path, "r", locking=False) as file:
            if not checked:
                require_sound_heaps(path)
            if str(file.attrs.get("format")) != "detour":
                raise DetourError(
                    "it is HDF5, but no detour result or a damaged one. Give a file that run wrote."
                )
            if (version := file.attrs["format_version"]) > FORMAT_VERSION:
                raise DetourError(f"its format, version {version}, is too new. Upgrade detour.")
            yield file if checked else verified(file)
    except DetourError as error:
        raise DetourError(f"{path}: {error}") from None
    except UNREADABLE as error:
        raise DetourError(
            f"{path}: it is no HDF5 result, or a damaged one ({error}). Check the name, or copy "
            "the file again."
        ) from None


def kind_in(path: Path) -> str:
    with opening(path) as file:
        return str(file.attrs["kind"])


def release_of(group: h5py.Group) -> str:
    """The release that simulated a result, or a sweep's run."""
    return str(json.loads(group.attrs["versions"])["detour"])


def _own_names(file: h5py.File) -> set[str]:
    """Those that detour wrote into a result's file. The first release kept no list of them."""
    from detour.storage._hdf5 import read_file, write_file

    if is_sealed(file):
        return set(listed_in(file))
    if release_of(file) != FIRST_RELEASE:
        return set()
    with h5py.File(io.BytesIO(), "w") as twin:
        _label(twin, file.attrs["kind"])
        if file.attrs["kind"] == "run":
            write_result(twin, read_result(file))
        else:
            write_file(twin, read_file(file))
        return names_in(twin)


def holds_only(path: Path, kind: str) -> bool:
    """Whether the file is a result of that kind, which nobody has added to or changed."""
    with opening(path) as file:
        return bool(file.attrs["kind"] == kind) and names_in(file) <= _own_names(file)


def save(result: Result, path: str | os.PathLike[str], force: bool) -> None:
    from detour._copies import write_inputs

    with creating(checked_output(path, RESULT, [result.experiment], force=force), "run") as file:
        write_result(file, result)
        write_inputs(file, [result.checksums], holders_of(result.experiment))


def _result_in(file: h5py.File) -> Result:
    if (kind := file.attrs["kind"]) == "storage":
        raise DetourError("it is a study of the file system alone. Give an experiment's run.")
    if kind != "run":
        raise DetourError(f"it is of the kind {kind!r}, not a result. Give what run wrote.")
    return read_result(file)._stored_in((Path(file.filename),))


def load_result(path: str | os.PathLike[str]) -> Result:
    """For whatever needs a single run."""
    with progress_bar("Loading"), opening(absolute_path(path)) as file:
        return _result_in(file)


# Any stands for the others, so that a caller who knows what the file holds need not narrow it.
def load(path: str | os.PathLike[str]) -> Result | Any:
    """Reads the `Result` or `storage.Result` in an HDF5 file, or the `Sweep`."""
    with progress_bar("Loading"):
        with opening(absolute_path(path)) as file:
            if (kind := file.attrs["kind"]) == "storage":
                from detour.storage._hdf5 import read_file

                return read_file(file)
            if kind != "sweep":
                return _result_in(file)
        from detour._sweep.outcome import load_sweep

        return load_sweep(absolute_path(path))
