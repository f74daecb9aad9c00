"""The copies of a study's input files that an HDF5 file holds, and how they are found again."""

import contextlib
import gzip
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from detour._base.checksums import Checksums, are_unchanged
from detour._base.errors import DetourError
from detour._base.fields import absolute_path
from detour._base.hdf5 import opening, put

MOST_BYTES = 2**26


def _key(checksum: str) -> str:
    return "inputs/" + checksum.partition(":")[2]


def _from_disk(name: str, checksum: str) -> bytes | None:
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


def stored_inputs(applications: Iterable[Checksums], holders: Sequence[Path]) -> dict[str, bytes]:
    """The gzipped files, by checksum, that these HDF5 files hold of the applications."""
    wanted = {known for checksums in applications for known in checksums.values()}
    found: dict[str, bytes] = {}
    for holder in holders:
        if left := wanted - found.keys():
            with contextlib.suppress(DetourError), opening(holder) as file:
                found |= {c: bytes(file[_key(c)][()]) for c in left if _key(c) in file}
    return found


def _packed_inputs(applications: Iterable[Checksums], holders: Sequence[Path]) -> dict[str, bytes]:
    """Those, or else the files themselves, of as many schedules or MPI traces as fit the limit."""
    distinct = {tuple(each.items()): each for each in applications}.values()
    stored = stored_inputs(distinct, holders)
    # A gzip file ends with the size of its content.
    sizes = {known: int.from_bytes(data[-4:], "little") for known, data in stored.items()}
    found: dict[str, bytes] = {}
    room = MOST_BYTES
    for checksums in distinct:
        if (size := sum(sizes.get(c) or _size(name) for name, c in checksums.items())) <= room:
            room -= size
            packed = {c: stored.get(c) or _from_disk(name, c) for name, c in checksums.items()}
            found |= {known: data for known, data in packed.items() if data is not None}
    return found


def write_inputs(
    file: h5py.File, applications: Iterable[Checksums], holders: Sequence[Path]
) -> None:
    for checksum, data in sorted(_packed_inputs(applications, holders).items()):
        put(file, _key(checksum), np.frombuffer(data, np.uint8), "B")


def top_of(path: str | Path, checksums: Checksums) -> Path:
    """The file or folder that holds all of a schedule or an MPI trace."""
    return Path(os.path.commonpath([absolute_path(name) for name in (path, *checksums)]))


def restore(checksums: Checksums, top: Path, target: Path, holders: Sequence[Path]) -> bool:
    """Writes the files as they were read, with `target` for their `top`, if they can be had."""
    copies = stored_inputs([checksums], holders)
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


def _short_digest(rows: NDArray[np.int64]) -> str:
    return hashlib.sha256(repr(rows.shape).encode() + rows.tobytes()).hexdigest()[:12]


def address(file: Path, rows: NDArray[np.int64], name: str) -> Path:
    """A path for samples in a result. It no longer fits once the file holds others."""
    return file / _short_digest(rows) / name


def samples_at(path: Path, file: Path, dimensions: int) -> NDArray[np.int64]:
    with opening(file) as opened:
        for dataset in opened.get("traces", {}).values():
            if not isinstance(dataset, h5py.Dataset):
                continue
            rows: NDArray[np.int64] = dataset[()]
            if rows.ndim == dimensions and _short_digest(rows) == path.parent.name:
                return rows
        raise DetourError(
            f"it holds no such copy of {path.name}. Give the result that the study came from."
        )


def _addresses(file: Path, path: str, checksums: Checksums) -> dict[str, Path]:
    """The files keep their layout, since a reader may look beside and above the one named."""
    digest = hashlib.sha256("".join(checksums.values()).encode()).hexdigest()[:12]
    above = top_of(path, checksums).parent
    return {n: file / digest / absolute_path(n).relative_to(above) for n in (path, *checksums)}


def app_address(file: Path, path: str, checksums: Checksums) -> Path:
    """A path for the schedule or the MPI trace of a result, or of a sweep's point."""
    return _addresses(file, path, checksums)[path]


def _applications(file: h5py.File) -> Iterable[tuple[dict[str, Any], Checksums]]:
    """Each stored study's data, with its checksums."""
    if "checksums" in file:
        yield json.loads(file["experiment"][()]), json.loads(file["checksums"][()])
    for point in map(json.loads, file["points"][()] if "points" in file else ()):
        yield point["experiment"], point["checksums"]


def checksums_at(
    path: Path, file: Path, by_part: Callable[[dict[str, Any], Checksums], dict[str, Checksums]]
) -> Checksums:
    """Those of the files that an `app_address` stands for, by names that lie beside it.

    Args:
        by_part: Shares an application's checksums out among the paths in its data.
    """
    with opening(file) as opened:
        for data, together in _applications(opened):
            for old, checksums in by_part(data["app"], together).items() if together else ():
                if checksums and (new := _addresses(file, old, checksums))[old] == path:
                    return {str(new[name]): known for name, known in checksums.items()}
        raise DetourError(
            f"it holds no such copy of {path.name}. Give the result that the study came from."
        )
