"""A file system's result in HDF5. docs/reference/formats.md describes the layout."""

import dataclasses
import functools
import json
import os
from pathlib import Path

import h5py

from detour._base import output_kinds
from detour._base.hdf5 import creating, holds_only, put, put_text
from detour._base.outputs import checked_output
from detour._model.storage.model import Platform
from detour._model.storage.schedule import Schedule
from detour._model.storage.study import Study
from detour._results.storage import Result
from detour._version import __version__

_ARRAYS = {
    "nodes": "1",
    "releases": "s",
    "finish_times": "s",
    "work": "s",
    "ideal": "s",
    "volumes": "B",
    "grants": "1, s, s, B/s",
    "buffer": "s, B",
}
_TIMES = ("recorded_until", "drained")
_TEXTS = ("names", "warnings")
# These follow from the rest, and are there for readers without detour.
_DERIVED = ("efficiency", "dilation", "upper_limit", "slowdowns")


def write_storage(group: h5py.Group, result: Result) -> None:
    """All but the study."""
    group.attrs["policy"] = result.policy
    put_text(group, "platform", json.dumps(result.platform.to_dict()))
    if result.schedule is not None:
        put_text(group, "schedule", result.schedule.to_json())
    for key in _TEXTS:
        put_text(group, key, getattr(result, key))
    for key, units in (_ARRAYS | dict.fromkeys(_TIMES, "s") | dict.fromkeys(_DERIVED, "1")).items():
        put(group, key, getattr(result, key), units)


def read_storage(group: h5py.Group) -> Result:
    schedule = None
    if "schedule" in group:
        schedule = Schedule.from_json(group["schedule"].asstr()[()])
    fields = {key: group[key][()] for key in _ARRAYS}
    fields |= {key: float(group[key][()]) for key in _TIMES}
    fields |= {key: tuple(group[key].asstr()[()]) for key in _TEXTS}
    return Result(
        platform=Platform.from_dict(json.loads(group["platform"][()])),
        policy=str(group.attrs["policy"]),
        schedule=schedule,
        **fields,
    )


def read_file(file: h5py.File) -> Result:
    study = Study.from_json(file["study"].asstr()[()]) if "study" in file else None
    result = dataclasses.replace(read_storage(file), study=study)
    result._stored_in((Path(file.filename),))
    return result


def write_file(file: h5py.File, result: Result) -> None:
    file.attrs["versions"] = json.dumps({"detour": __version__})
    if result.study is not None:
        put_text(file, "study", result.study.to_json())
    write_storage(file, result)


def _copy(file: h5py.File, twin: h5py.File) -> None:
    write_file(twin, read_file(file))


STORAGE_RESULT = output_kinds.Kind(
    output_kinds.STORED["storage"], functools.partial(holds_only, "storage", _copy)
)


def save(result: Result, path: str | os.PathLike[str], force: bool) -> None:
    target = checked_output(path, STORAGE_RESULT, [result.study], force=force)
    with creating(target, "storage") as file:
        write_file(file, result)
