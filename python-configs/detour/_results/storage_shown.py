"""What the command, the plots and the report share in showing a result."""

import numpy as np

from detour._results.storage import Result


def readable_size(size: float, digits: int = 4) -> str:
    """Rounded bytes for people, in decimal units."""
    size = float(f"{size:.{digits}g}")
    power = sum(abs(size) >= 1000**step for step in range(1, 7))
    return f"{size / 1000**power:.{max(digits, 3)}g} {' kMGTPE'[power].strip()}B"


def draining(result: Result) -> float:
    """How long a burst buffer still holds bytes after the last job has ended."""
    end = float(result.finish_times.max())
    return result.drained - end if result.drained > end * (1 + 1e-9) else 0.0


def slowest_jobs(result: Result, most: int) -> list[int]:
    """In the jobs' own order. An experiment's application is always among them."""
    slowdowns = result.slowdowns
    if result.study is None:
        slowdowns[0] = np.inf
    return sorted(np.argsort(-slowdowns, kind="stable")[:most].tolist())
