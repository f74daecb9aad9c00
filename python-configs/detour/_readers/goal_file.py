"""Hands the file of a GOAL schedule to the reader of its form."""

import contextlib
import io
import re
from collections.abc import Callable
from pathlib import Path

from detour import _native
from detour._base.checksums import noting_checksums, opened
from detour._base.errors import DetourError
from detour._base.files import cannot_read, decoded, is_plain
from detour._base.progress import Report, progress_bar

# LogGOPSim's --save-mem changes the first to the second, and spoils nothing that is read here.
_BINARY_MARKS = tuple(mark.to_bytes(8, "little") for mark in (4223, 2342))
_LARGEST_TO_CONVERT = 2**32


def _opening(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise DetourError(f"{path}: it is a pipe or a folder. Give the schedule's file.")
    with path.open("rb") as file:
        return file.read(4096)


def stated_ranks(path: Path) -> int | None:
    """The number of ranks, if the first bytes tell it plainly."""
    with contextlib.suppress(OSError):
        opening = _opening(path)
        if opening.startswith(_BINARY_MARKS):
            count = int.from_bytes(opening[8:12], "little")
            return count if 0 < count < 10**7 else None
        if found := re.match(rb"\s*num_ranks[ \t]+([1-9]\d{0,6})\s", opening):
            return int(found[1])
    return None


def _has_no_break_space(path: Path) -> bool:
    """Its last byte is the same in UTF-8 and in Windows-1252."""
    with path.open("rb") as file:
        return any(b"\xa0" in chunk for chunk in iter(lambda: file.read(1 << 24), b""))


def _reporting(file: io.BufferedIOBase, size: int, report: Report) -> Callable[[int], bytes]:
    done = 0

    def read(most: int) -> bytes:
        nonlocal done
        chunk = file.read(most)
        done += len(chunk)
        report(done / max(size, 1))
        return chunk

    return read


def _one_pass(path: Path, name: str, form: str, workers: int) -> tuple[_native.Goal, str]:
    with progress_bar(f"Reading {path.name}") as report, noting_checksums() as noted:
        if form == "other text":
            text = decoded(path, _LARGEST_TO_CONVERT).replace("\xa0", " ").encode()
            goal = _native.read_goal(_reporting(io.BytesIO(text), len(text), report), name, workers)
        else:
            with opened(path) as file:
                read = _reporting(file, path.stat().st_size, report)
                if form == "binary":
                    goal = _native.read_binary_goal(read, name)
                else:
                    goal = _native.read_goal(read, name, workers)
    return goal, noted[str(path)]


def _read(path: Path, name: str, workers: int) -> tuple[_native.Goal, str]:
    opening = _opening(path)
    if opening.startswith(_BINARY_MARKS):
        return _one_pass(path, name, "binary", 1)
    form = "plain text" if is_plain(opening) else "other text"
    try:
        return _one_pass(path, name, form, workers)
    except DetourError:
        # The reader takes a no-break space for a letter. Looking first would slow every file.
        if form == "plain text" and _has_no_break_space(path):
            form = "other text"
        elif workers == 1:
            raise
    # Several workers may have cut the text within a comment, and do not know their lines' numbers.
    return _one_pass(path, name, form, 1)


def read_schedule(path: Path, name: str, workers: int) -> tuple[_native.Goal, str]:
    """The schedule, and the checksum of the bytes that it came from. Messages say `name`."""
    try:
        return _read(path, name, workers)
    except OSError as error:
        raise cannot_read(name, error) from None
