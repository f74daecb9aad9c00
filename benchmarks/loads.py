"""What the usual loads cost to simulate, and what advice costs."""

import statistics
import time
import warnings
from pathlib import Path

from load_studies import ITERATIONS, RANKS, TRACE_ALONE, readme_study, studies
from timing import noise_file

import detour as dt
from detour import analysis


def _cpu_seconds(study: dt.Experiment) -> float:
    start = time.process_time()
    with warnings.catch_warnings(action="ignore", category=dt.DetourWarning):
        dt.run(study, workers=1, baseline=False, progress=False)
    return time.process_time() - start


def _ratio(study: dt.Experiment, usual: dt.Experiment) -> float:
    """A machine's speed drifts, so this is the median of pairs that are timed back to back."""
    return statistics.median(_cpu_seconds(study) / _cpu_seconds(usual) for _ in range(3))


def loads(folder: Path) -> None:
    """CPU time on 4,096 ranks with iterations of 90 ms, as a multiple of one trace alone."""
    found = studies(noise_file(folder))
    alone = found.pop(TRACE_ALONE)
    print(f"{TRACE_ALONE}: {min(_cpu_seconds(alone) for _ in range(3)):.2f} s")
    for name, study in found.items():
        print(f"| {name} | {_ratio(study, alone):.1f} |", flush=True)


def loads_tenfold(folder: Path) -> None:
    """The cost of ten times the ranks, and of ten times the iterations, under each load."""
    trace, iterations = noise_file(folder), ITERATIONS // 5
    wider, longer = studies(trace, 10 * RANKS, iterations), studies(trace, RANKS, 10 * iterations)
    for name, study in studies(trace, RANKS, iterations).items():
        ratios = (f"{_ratio(larger[name], study):.1f}" for larger in (wider, longer))
        print(f"| {name} | {' | '.join(ratios)} |", flush=True)


def advice(folder: Path) -> None:
    """The wall time of advise on all cores, for the README's study under a trace."""
    study = readme_study(noise_file(folder))
    for tolerance in ("5%", "15%", "30%"):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=dt.DetourWarning):
            analysis.advise(study, tolerance=tolerance)
        print(f"Within {tolerance}: {time.perf_counter() - start:.1f} s", flush=True)


BENCHMARKS = [loads, loads_tenfold, advice]
