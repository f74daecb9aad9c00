"""The copies of a study's input files that an HDF5 file holds, and how they are found again."""

import contextlib
import gzip
import hashlib
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from detour._checksums import Checksums, are_unchanged
from detour._errors import DetourError
from detour._fields import absolute_path
from detour._hdf5 import opening, put

if TYPE_CHECKING:
    from detour._stored import Rows

MOST_BYTES = 2**26


def _key(checksum: str) -> str:
    return "inputs/" + checksum.partition(":")[2]


def _packed(name: str, checksum: str, earlier: h5py.File | None) -> bytes | None:
    """The file as it was read, from an earlier copy or else from where it lies."""
    if earlier is not None and _key(checksum) in earlier:
        return bytes(earlier[_key(checksum)][()])
    with contextlib.suppress(OSError):
        if Path(name).is_file():
            data = Path(name).read_bytes()
            if checksum == "sha256:" + hashlib.sha256(data).hexdigest():
                return gzip.compress(data, compresslevel=1, mtime=0)
    return None


def _size(name: str) -> int:
    with contextlib.suppress(OSError):
        return Path(name).stat().st_size
    return 0


def packed_inputs(applications: Iterable[Checksums], earlier: Sequence[Path]) -> dict[str, bytes]:
    """The gzipped files, by checksum, of as many schedules or MPI traces as fit the limit.

    Args:
        earlier: The HDF5 file that they may be copied from, if there is one.
    """
    distinct = {tuple(each.items()): each for each in applications if each}
    found: dict[str, bytes] = {}
    with contextlib.ExitStack() as stack:
        file = None
        if distinct and earlier:
            with contextlib.suppress(DetourError):
                file = stack.enter_context(opening(earlier[0]))
        room = MOST_BYTES
        for checksums in distinct.values():
            if (size := sum(map(_size, checksums))) <= room:
                room -= size
                packed = {known: _packed(name, known, file) for name, known in checksums.items()}
                found |= {known: data for known, data in packed.items() if data is not None}
    return found


def write_inputs(
    file: h5py.File, applications: Iterable[Checksums], earlier: Sequence[Path]
) -> None:
    for checksum, data in packed_inputs(applications, earlier).items():
        put(file, _key(checksum), np.frombuffer(data, np.uint8), "B")


def top_of(path: str | Path, checksums: Checksums) -> Path:
    """The file or folder that holds all of a schedule or an MPI trace."""
    return Path(os.path.commonpath([absolute_path(name) for name in (path, *checksums)]))


def restore(checksums: Checksums, top: Path, target: Path, earlier: Sequence[Path]) -> bool:
    """Writes the files as they were read, with `target` for their `top`, if they can be had."""
    copies = packed_inputs([checksums], earlier)
    held = copies.keys() >= set(checksums.values())
    if not held and not are_unchanged(checksums):
        return False
    for name, known in checksums.items():
        file = target / absolute_path(name).relative_to(top)
        file.parent.mkdir(parents=True, exist_ok=True)
        if held:
            file.write_bytes(gzip.decompress(copies[known]))
        else:
            shutil.copyfile(name, file)
    return True


def _short_digest(rows: "Rows") -> str:
    return hashlib.sha256(repr(rows.shape).encode() + rows.tobytes()).hexdigest()[:12]


def address(file: Path, rows: "Rows", name: str) -> Path:
    """A path for samples in a result. It no longer fits once the file holds others."""
    return file / _short_digest(rows) / name


def samples_at(path: Path, file: Path, dimensions: int) -> "Rows":
    with opening(file) as opened:
        for dataset in opened.get("traces", {}).values():
            if not isinstance(dataset, h5py.Dataset):
                continue
            rows: Rows = dataset[()]
            if rows.ndim == dimensions and _short_digest(rows) == path.parent.name:
                return rows
        raise DetourError(
            f"it holds no such copy of {path.name}. Give the result that the study came from."
        )
