"""A file system's result in HDF5. docs/formats.md describes the layout."""

import dataclasses
import json
import os

import h5py
import numpy as np

from detour._fields import absolute_path
from detour._hdf5 import creating, put, require_no_sweep
from detour._version import __version__
from detour.storage._model import Platform
from detour.storage._result import Result
from detour.storage._study import Study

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
    group["platform"] = json.dumps(result.platform.to_dict())
    if result.schedule is not None:
        group["schedule"] = result.schedule.to_json()
    for key in _TEXTS:
        group[key] = np.array(getattr(result, key), dtype=h5py.string_dtype())
    for key, units in (_ARRAYS | dict.fromkeys(_TIMES, "s") | dict.fromkeys(_DERIVED, "1")).items():
        put(group, key, getattr(result, key), units)


def read_storage(group: h5py.Group) -> Result:
    schedule = None
    if "schedule" in group:
        from detour.storage._schedule import Schedule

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
    return dataclasses.replace(read_storage(file), study=study)


def save(result: Result, path: str | os.PathLike[str]) -> None:
    require_no_sweep(absolute_path(path))
    with creating(absolute_path(path), "storage") as file:
        file.attrs["versions"] = json.dumps({"detour": __version__})
        if result.study is not None:
            file["study"] = result.study.to_json()
        write_storage(file, result)
