"""What this computer has to give, and whether a run fits."""

import contextlib
import os
import resource
from collections.abc import Iterator
from pathlib import Path

from detour import _native
from detour._base.errors import DetourError
from detour._base.units import readable_time

MOST_THREADS = 2**20
_limits = [MOST_THREADS]


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, *_limits)


@contextlib.contextmanager
def limiting_threads(most: int) -> Iterator[None]:
    """For all that would use every core, and for numpy's and scipy's BLAS if yet to be loaded."""
    with contextlib.ExitStack() as stack:
        _limits.append(most)
        stack.callback(_limits.remove, most)
        for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
            if (earlier := os.environ.get(name)) is None:
                stack.callback(os.environ.pop, name, None)
            elif earlier.isdecimal() and 0 < int(earlier) <= most:
                continue
            else:
                stack.callback(os.environ.update, {name: earlier})
            os.environ[name] = str(usable_cores())
        yield


def _memory_limit_files() -> list[Path]:
    root = Path("/sys/fs/cgroup")
    files = [root / "memory.max", root / "memory/memory.limit_in_bytes"]
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            if line.startswith("0::/"):
                group = Path(line.removeprefix("0::/"))
                files += [root / level / "memory.max" for level in (group, *group.parents)]
    return files


def free_memory() -> int:
    """Bytes, within the limits of the control group and of the process."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with contextlib.suppress(OSError):
        lines = Path("/proc/meminfo").read_text().splitlines()
        limits += [1024 * int(line.split()[1]) for line in lines if line.startswith("MemAvailable")]
    for file in _memory_limit_files():
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(file.read_text()))
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
        limits.append(address_space)
    return min(limits)


def require_memory(needed: float, remedy: str, field: str = "machine.nodes") -> None:
    if needed > (free := free_memory()):
        raise DetourError(
            f"{field}: the run needs about {needed / 1e9:,.1f} GB of memory, and "
            f"{free / 1e9:,.1f} GB are free. {remedy}"
        )


def require_within_time_limit(model: _native.NodeModel, compute: float) -> None:
    """Refuses a run whose computation, in picoseconds, is bound to pass the limit."""
    stretch = model.stretch(10**12) / 1e12 / (1 - model.largest_share_taken)
    if (least := compute * stretch) > _native.TIME_LIMIT:
        days = f"{least / 1e12 / 86_400:,.0f} days ({readable_time(least / 1e12)})"
        raise DetourError(
            f"app: the run would take {days} of simulated time, and 64 bits of picoseconds hold "
            "106 days. Use fewer or shorter iterations."
        )
