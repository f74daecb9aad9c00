"""Makes a periodic job of a Darshan log, as in section 4.4 of Gainaru and others."""

import json
import os
import re
import subprocess
import sys
import warnings
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from detour._base.description import FieldError
from detour._base.errors import DetourError, DetourWarning
from detour._base.fields import absolute_path, whole_number
from detour._base.units import LARGEST_SIZE, LONGEST_SECONDS
from detour._model.storage.model import Job

_CHILD = Path(__file__).with_name("darshan_child.py")


def _damaged(path: Path, cause: str) -> DetourError:
    return DetourError(
        f"{path}: it is damaged, cut short or no log of Darshan 3 ({cause}). Copy it again, and "
        "check it with darshan-parser."
    )


def _summary(path: Path) -> dict[str, Any]:
    if not path.is_file() or not os.access(path, os.R_OK):
        raise DetourError(
            f"{path}: it is no file that can be read. Check the name and permissions."
        )
    done = subprocess.run(
        [sys.executable, "-P", _CHILD, path],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        check=False,
    )
    # Some failures show only in what the C library prints.
    if said := re.search(r"^Error: (.*?)\.?$", done.stderr, re.MULTILINE):
        raise _damaged(path, "".join(filter(str.isprintable, said[1][:100])))
    if done.returncode != 0:
        raise _damaged(path, "Darshan's library failed on it")
    summary: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    if "missing" in summary:
        raise DetourError(
            f"{path}: reading it needs PyDarshan ({summary['missing']}). Install that with: "
            "pip install 'sst-detour[darshan]'"
        )
    return summary


def _count(name: str, value: object) -> int:
    try:
        return whole_number(value, 1)
    except DetourError as error:
        raise FieldError("", (name,), str(error)) from None


def _nodes(path: Path, log: dict[str, Any], per_node: int | None) -> int:
    if per_node is not None or log["ranks"] == 1:
        return int(-(-log["ranks"] // (per_node or 1)))
    if log["nodes"] is None:
        problem = (
            f"{path} has {log['ranks']:,} processes, and does not say on how many nodes. Give the "
            "number that ran on each node."
        )
        raise FieldError("", ("ranks_per_node",), problem)
    return int(log["nodes"])


def read_darshan(
    path: str | os.PathLike[str],
    *,
    instances: int = 10,
    ranks_per_node: int | None = None,
    release: float | str | None = None,
    name: str | None = None,
) -> Job:
    """The logged run as `instances` equal rounds of computation and I/O.

    The volume is all bytes read and written, each counted once. The computation is the run time
    less the slowest rank's time in I/O calls.

    Args:
        ranks_per_node: Needed unless the log has one process, or tells where they all ran.
        release: Left out, the job starts when the run did, counted from a study's earliest.
        name: Left out, it is the file's.
    """
    file = absolute_path(path)
    instances = _count("instances", instances)
    per_node = None if ranks_per_node is None else _count("ranks_per_node", ranks_per_node)
    log = _summary(file)
    sane = 0 < log["runtime"] <= LONGEST_SECONDS and 0 <= log["start"] < 1e11
    sane = sane and 0 < log["ranks"] < 2**31 and log["bytes"] <= LARGEST_SIZE
    if not (sane and log["slowest"] < 1e12):
        raise _damaged(file, "its ranks, times or bytes are impossible")
    nodes = _nodes(file, log, per_node)
    notes = []
    if log["partial"]:
        notes.append("Darshan ran out of memory for records, so the volume may be too small.")
    # The sum over shared files is too large where each has another slowest rank.
    in_io = log["slowest"] if log["slowest"] < log["runtime"] else log["least"]
    if in_io >= log["runtime"]:
        notes.append(
            "its I/O calls take longer than the run, as those of several threads can. The whole "
            "run time counts as computation."
        )
        in_io = 0
    for note in notes:
        warnings.warn(f"{file}: {note}", DetourWarning, stacklevel=2)
    return Job(
        nodes,
        (log["runtime"] - in_io) / instances,
        log["bytes"] / instances,
        instances,
        release or 0,
        name="".join(filter(str.isprintable, file.stem))[:200] or None if name is None else name,
        since=datetime.fromtimestamp(log["start"], UTC).isoformat() if release is None else None,
    )
