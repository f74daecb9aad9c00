"""Makes a periodic job of a Darshan log, as in section 4.4 of Gainaru and others."""

import collections
import json
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

from detour._description import FieldError
from detour._errors import DetourError, DetourWarning
from detour._fields import absolute_path, whole_number
from detour._units import LARGEST_SIZE, LONGEST_SECONDS
from detour.storage._model import Job

_CHILD = Path(__file__).with_name("_darshan_child.py")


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


def read_darshan(
    path: str | os.PathLike[str],
    *,
    instances: int = 10,
    ranks_per_node: int = 1,
    release: float | str = 0,
    name: str | None = None,
) -> Job:
    """The logged run as `instances` equal rounds of computation and I/O.

    The volume is all bytes read and written through POSIX and STDIO. The computation is the run
    time less the slowest rank's time in those calls. `name` is by default the file's.
    """
    file = absolute_path(path)
    instances, per_node = _count("instances", instances), _count("ranks_per_node", ranks_per_node)
    log = _summary(file)
    # MPI-IO's bytes pass through POSIX, so they count only where POSIX was not recorded.
    layers = ("POSIX" if "POSIX" in log["modules"] else "MPI-IO", "STDIO")
    modules = [log["modules"][layer] for layer in layers if layer in log["modules"]]
    volume = sum(module["bytes"] for module in modules)
    own: collections.Counter[str] = collections.Counter()
    for module in modules:
        own.update(module["own"])
    in_io = sum(module["shared"] for module in modules) + max(own.values(), default=0)
    sane = 0 < log["runtime"] <= LONGEST_SECONDS and 0 < log["ranks"] < 2**31
    if not (sane and volume <= LARGEST_SIZE and in_io < 1e12):
        raise _damaged(file, "its ranks, times or bytes are impossible")
    notes = []
    if any(module["partial"] for module in modules):
        notes.append("Darshan ran out of memory for records, so the volume is too small.")
    if in_io >= log["runtime"]:
        notes.append(
            "its I/O calls take longer than the run, as those of several threads can. The whole "
            "run time counts as computation."
        )
        in_io = 0
    for note in notes:
        warnings.warn(f"{file}: {note}", DetourWarning, stacklevel=2)
    return Job(
        -(-log["ranks"] // per_node),
        (log["runtime"] - in_io) / instances,
        volume / instances,
        instances,
        release,
        name="".join(filter(str.isprintable, file.stem))[:200] or None if name is None else name,
    )
