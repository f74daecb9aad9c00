"""Makes and opens the HDF5 files of results and sweeps, safe from failed writes and damage."""

import contextlib
import io
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from detour._base.errors import DetourError
from detour._base.files import replacing
from detour._base.hdf5_checks import (
    is_sealed,
    listed_in,
    names_in,
    require_sound_heaps,
    seal,
    verified,
)
from detour._base.hdf5_writing import NewFile, new_file
from detour._version import FIRST_RELEASE

FORMAT_VERSION = 1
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


def holds_only(kind: str, copy: Callable[[h5py.File, h5py.File], None], path: Path) -> bool:
    """Whether the file is a result of that kind, which nobody has added to or changed.

    Args:
        copy: Writes the result in one file to another. The first release kept no list of the names
            that it wrote, so a copy has to tell them.
    """
    with opening(path) as file:
        if file.attrs["kind"] != kind:
            return False
        if is_sealed(file):
            return names_in(file) <= set(listed_in(file))
        if release_of(file) != FIRST_RELEASE:
            return False
        with h5py.File(io.BytesIO(), "w") as twin:
            _label(twin, kind)
            copy(file, twin)
            return names_in(file) <= names_in(twin)
