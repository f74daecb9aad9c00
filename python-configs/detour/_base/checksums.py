"""Checksums of the very bytes that a reader was given, so that a result names what it came from."""

import contextlib
import contextvars
import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from detour._base.errors import DetourError

Checksums = dict[str, str]  # by the file's name

_noted: contextvars.ContextVar[Checksums | None] = contextvars.ContextVar("noted", default=None)


def checksum(path: Path) -> str:
    """Of the file as it is now."""
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def are_unchanged(checksums: Checksums) -> bool:
    with contextlib.suppress(OSError):
        return all(Path(n).is_file() and checksum(Path(n)) == c for n, c in checksums.items())
    return False


def changed_while_read(path: Path) -> DetourError:
    return DetourError(f"{path}: it changed while it was read. Wait until it is written.")


@contextlib.contextmanager
def noting_checksums() -> Iterator[Checksums]:
    """Collects those of all files that are read through `opened` within this."""
    noted: Checksums = {}
    token = _noted.set(noted)
    try:
        yield noted
    finally:
        _noted.reset(token)


class _Hashing(io.RawIOBase):
    def __init__(self, file: io.FileIO) -> None:
        self.file = file
        self.hash = hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, room: Any) -> int:
        count = self.file.readinto(room)
        self.hash.update(memoryview(room)[:count])
        return count


def _stamp(file: io.FileIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns


@contextlib.contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    """A file to be read from its start to its end."""
    with io.FileIO(path) as raw:
        del raw.name  # xopen would trust its ending over the content.
        if (noted := _noted.get()) is None:
            yield io.BufferedReader(raw)
            return
        before, hashing = _stamp(raw), _Hashing(raw)
        yield io.BufferedReader(hashing)
        found = f"sha256:{hashing.hash.hexdigest()}"
        if _stamp(raw) != before or noted.setdefault(str(path), found) != found:
            raise changed_while_read(path)
