"""Notices damage in HDF5 files.

The library checks a file's structure, but neither its values nor the heaps that hold its strings.
So a group lists a checksum of each value that detour wrote in it. What a user adds, and how a
repacked file lays the values out, leaves those checksums true.
"""

import json
import struct
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from detour._base.errors import DetourError

CONTENTS = "contents"
# From the HDF5 File Format Specification, "Global Heap". Sizes have 8 bytes.
_HEAP = b"GCOL\x01\0\0\0"
_HEAP_OBJECT = struct.Struct("<H6xQ")


def _checksum(value: Any) -> int:
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        texts = (t.encode() if isinstance(t, str) else t for t in array.ravel().tolist())
        data: Any = b"\0".join(texts)
    else:
        data = np.ascontiguousarray(array).ravel().view(np.uint8)
    return zlib.crc32(data, zlib.crc32(repr(array.shape).encode()))


def _values(item: Any, name: str, leaving: Collection[str]) -> Iterator[tuple[str, Any]]:
    """All datasets and attributes at or under an item. An attribute is named PATH@NAME."""
    for key in item.attrs:
        # Units are never read back, and would double the time.
        if key not in (CONTENTS, "units"):
            yield f"{name}@{key}", item.attrs[key]
    if isinstance(item, h5py.Dataset):
        yield name, item[()]
    elif isinstance(item, h5py.Group):
        for key in item:
            if key not in leaving:
                yield from _values(item[key], f"{name}/{key}" if name else key, ())


def seal(group: h5py.Group, leaving: Collection[str] = ()) -> None:
    """Lists what the group holds now, but for some members that are sealed on their own."""
    listed = {name: _checksum(value) for name, value in _values(group, "", leaving)}
    group.attrs[CONTENTS] = json.dumps(listed, separators=(",", ":"))


def is_sealed(group: h5py.Group) -> bool:
    return CONTENTS in group.attrs


def listed_in(group: h5py.Group) -> dict[str, int]:
    listed: dict[str, int] = json.loads(group.attrs[CONTENTS])
    return listed


def verified(group: h5py.Group) -> h5py.Group:
    """The group, if it still holds what it was sealed with."""
    if not is_sealed(group):
        return group
    items = {"": group}
    for name, checksum in listed_in(group).items():
        path, _, attribute = name.partition("@")
        if path not in items:
            items[path] = group.get(path)
        if (item := items[path]) is None:
            value = None
        else:
            value = item.attrs.get(attribute) if attribute else item[()]
        if value is None or _checksum(value) != checksum:
            raise DetourError(
                f"it is damaged, for {name!r:.80} is not what was written. Copy the file again. If "
                f"you changed that on purpose, delete the attribute {CONTENTS!r} of {group.name}."
            )
    return group


def names_in(group: h5py.Group) -> set[str]:
    return {name for name, _ in _values(group, "", ())}


def copy_additions(old: Any, new: Any, leaving: Collection[str] = ()) -> None:
    """Gives a rewritten group the members and attributes that only the old one has."""
    for key in set(old.attrs) - set(new.attrs):
        new.attrs[key] = old.attrs[key]
    for key in set(old) - set(leaving) if isinstance(old, h5py.Group) else ():
        if key in new:
            copy_additions(old[key], new[key])
        elif isinstance(link := old.get(key, getlink=True), h5py.HardLink):
            old.copy(key, new)
        else:
            new[key] = link


def _heap_offsets(path: Path) -> Iterator[int]:
    with path.open("rb") as file:
        start, data = 0, b""
        while chunk := file.read(2**22):
            kept = data[1 - len(_HEAP) :]
            start, data = start + len(data) - len(kept), kept + chunk
            found = -1
            while (found := data.find(_HEAP, found + 1)) >= 0:
                yield start + found


def require_sound_heaps(path: Path) -> None:
    """The library walks a heap by its objects' sizes, and never returns if one of them is 0."""
    step, length = _HEAP_OBJECT.size, path.stat().st_size
    with path.open("rb") as file:
        for offset in _heap_offsets(path):
            file.seek(offset + len(_HEAP))
            size = int.from_bytes(file.read(8), "little")
            heap = file.read(size - step) if step <= size <= length - offset else b""
            at = 0
            while at + step <= len(heap):
                index, own = _HEAP_OBJECT.unpack_from(heap, at)
                # Object 0 is the free space at the end, and its size includes its header.
                if index == 0 and at + own != len(heap):
                    heap = b""
                at += own if index == 0 else step + -(-own // 8) * 8
            if not heap or at > len(heap):
                raise ValueError(f"the strings at byte {offset:,} are broken")
