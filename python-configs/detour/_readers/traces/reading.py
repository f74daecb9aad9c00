"""From a trace's file, or FTQ's pair of files, to its rows."""

import contextlib
import re
from pathlib import Path
from typing import TYPE_CHECKING

from detour import _native
from detour._base.errors import DetourError
from detour._base.files import decoded
from detour._base.progress import progress_bar
from detour._base.stored import holder_of
from detour._readers.traces.options import Request

if TYPE_CHECKING:
    from detour._base.stored import Rows

_LARGEST_FILE = 2**32
_MICROSECOND = 10**6
_OWN = re.compile(rb"#\s*written by:? detour", re.IGNORECASE)
_HALF = re.compile(r"(|.*[_.-])(times|counts)((?:\.\w+)*)", re.IGNORECASE)


def _shown(path: Path) -> str:
    return str(path).encode(errors="replace").decode()


def _ftq_pair(path: Path) -> tuple[Path, Path] | None:
    """The times and counts that this file is one of. FWQ names its only file NAME_times.dat too."""
    match = _HALF.fullmatch(path.name)
    if match is None:
        return None
    is_times = match[2].lower() == "times"
    half = "counts" if is_times else "times"
    name = match[1] + (half.upper() if match[2].isupper() else half) + match[3]
    plain = name.removesuffix(".gz")
    for other in map(path.with_name, (name, plain, plain + ".gz")):
        if other.is_file():
            return (path, other) if is_times else (other, path)
    if is_times:
        return None
    raise DetourError(f"{path}: FTQ's counts need their times. Put {name} beside it.")


def files_of(path: Path) -> list[Path]:
    """All the files that a trace of this path may be read from."""
    files = [holder_of(path) or path]
    with contextlib.suppress(DetourError, OSError):
        files += _ftq_pair(path) or ()
    return files


def _require_gaps(path: Path, rows: "Rows") -> None:
    """A benchmark's samples follow each other at once, and look like rows of detours."""
    share = rows[:, 1].sum() / max(rows[-1].sum(), 1)
    if share <= 0.99 or (rows[:, 1] > 0).sum() < 3:
        return
    gaps = rows[1:, 0] - rows[:-1].sum(axis=1)
    if share > 0.999 or (gaps < _MICROSECOND).mean() > 0.5:
        raise DetourError(
            f"{path}: its rows leave next to no time between them, so as detours they would take "
            "the whole core. If they are samples of fixed work, keep only the column of elapsed "
            'times, and give format="fwq" and its unit. If some are an application\'s, name it in '
            "exclude. To take them as they are, give exclude=[]."
        )


def read(trace: Request) -> tuple[str, "Rows"]:
    """The file's format, and its starts and durations in picoseconds.

    A kernel's trace has a third column: the part of each detour that no thread caused.
    """
    with progress_bar(f"Reading {trace.path.name}"):
        return _read(trace)


def _read(trace: Request) -> tuple[str, "Rows"]:
    path = trace.path
    text = decoded(path, _LARGEST_FILE).encode()
    found = _native.trace_format(text)
    chosen = trace.format or ""
    counts_name, counts = "", b""
    if found == "fwq" and trace.format in (None, "ftq") and (pair := _ftq_pair(path)):
        chosen, path, counts_name = "ftq", pair[0], _shown(pair[1])
        text, counts = (
            text if half == trace.path else decoded(half, _LARGEST_FILE).encode() for half in pair
        )
    rows, interrupts = _native.read_trace(
        text,
        _shown(path),
        trace.run,
        (trace.unit or "").lower(),
        chosen,
        trace.cpu,
        "" if trace.process is None else str(trace.process),
        None if trace.exclude is None else [str(process) for process in trace.exclude],
        trace.frequency,
        counts_name,
        counts,
    )
    name = chosen or found
    is_meant = trace.exclude == () or trace.process is not None or _OWN.search(text, 0, 200)
    if name in ("text", "csv") and not is_meant:
        _require_gaps(path, rows)
    if len(interrupts):
        import numpy as np

        rows = np.column_stack((rows, interrupts))
    return name, rows
