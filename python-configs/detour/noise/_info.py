"""What a trace holds."""

import dataclasses
import os

import numpy as np

from detour._base.errors import DetourError
from detour._base.progress import progress_bar
from detour._model.trace import Trace
from detour._readers.traces.ticks import Floats, find_trains

QUANTILES = (0.0, 0.25, 0.5, 0.75, 0.9, 0.99, 0.999, 1.0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Component:
    """Detours that recur with a fixed period, such as a timer's.

    Attributes:
        frequency: Periods a second. One period can hold several detours.
        duration: The median of its detours, in seconds.
        count: How many detours are its own.
        cpu_share: The share of the core that they take.
    """

    frequency: float
    duration: float
    count: int
    cpu_share: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Info:
    """A summary of a trace. Times are seconds.

    Attributes:
        count: The number of detours.
        span: The time after which the trace repeats.
        durations: Quantiles, by their level: 0 is the shortest, 0.5 the median and 1 the longest.
        gaps: The same for the time from a detour's end to the next one's start.
        periodic: The periodic components, the largest share first.
    """

    count: int
    span: float
    cpu_share: float
    durations: dict[float, float]
    gaps: dict[float, float]
    periodic: tuple[Component, ...]


def as_trace(trace: object) -> Trace:
    if isinstance(trace, str | os.PathLike):
        return Trace(trace)
    if not isinstance(trace, Trace):
        raise DetourError(f"trace: {trace!r:.60} is no trace. Give a Trace, or a file's name.")
    return trace


def detours_of(trace: Trace) -> tuple[Floats, Floats, float]:
    """Starts, durations and the span. A row without length only marks an end of the recording."""
    starts, durations = trace._rows[trace._rows[:, 1] > 0].T / 1e12
    return starts, durations, trace._facts.period / 1e12


def _quantiles(values: Floats) -> dict[float, float]:
    if len(values) == 0:
        return {}
    return dict(zip(QUANTILES, np.quantile(values, QUANTILES).round(12).tolist(), strict=True))


def info(trace: Trace | str | os.PathLike[str]) -> Info:
    """A trace's share of the core, the distribution of its detours, and its periodic components."""
    trace = as_trace(trace)
    starts, durations, span = detours_of(trace)
    with progress_bar("Looking for periods") as report:
        trains = find_trains(starts, durations, report) if len(starts) else []
    periodic = [
        Component(
            frequency=1 / train.period,
            duration=float(np.median(durations[train.members])),
            count=len(train.members),
            cpu_share=float(durations[train.members].sum() / span),
        )
        for train in trains
    ]
    return Info(
        count=len(starts),
        span=span,
        cpu_share=trace.cpu_share,
        durations=_quantiles(durations),
        gaps=_quantiles((np.diff(starts) - durations[:-1]).clip(0)),
        periodic=tuple(sorted(periodic, key=lambda component: -component.cpu_share)),
    )
