"""How long jobs take if they follow a periodic schedule from their releases to their ends."""

import math

import numpy as np
from numpy.typing import NDArray

from detour._model.storage.schedule import Schedule, phase_of

Floats = NDArray[np.float64]

# A job that rounding makes this late, as a share of the period, still gets its turn.
_ROUNDING = 1e-9


def _turns(rows: Floats, period: float) -> tuple[Floats, Floats]:
    """The start and the end of each of a job's transfers, from its rows in the order of time."""
    _, instances, starts, ends, _ = rows.T
    firsts = np.flatnonzero(instances != np.roll(instances, 1))
    if not len(firsts):
        # A lone instance may pause, but the job computes in the longest gap.
        gaps = np.append(starts[0] + period - ends[-1], starts[1:] - ends[:-1])
        firsts = np.array([gaps.argmax()])
    lasts = np.append(firsts[1:], firsts[0] + len(rows)) - 1
    return starts[firsts], np.append(ends, ends + period)[lasts]


def makespan_of(schedule: Schedule) -> float:
    """From the first release to the last end. It is infinite if a job is left out."""
    if 0 in schedule.instances:
        return math.inf
    jobs, period = schedule.jobs, schedule.period
    rows = np.array(schedule.transfers, np.float64)
    rows = rows[np.lexsort((rows[:, 3], rows[:, 2], rows[:, 0]))]
    turns = [_turns(own, period) for own in np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1)]
    releases = np.array([job.release for job in jobs])
    releases -= releases.min()
    ready = releases + [phase_of(job)[0] for job in jobs]
    periods = np.array([job._count for job in jobs]) / schedule.instances
    # A pattern has no beginning of its own. It is placed so that the longest job starts at once.
    longest = int(np.argmax(releases + periods * period))
    origin = ready[longest] - turns[longest][0][0]
    last = 0.0
    for job, (starts, ends), time in zip(jobs, turns, ready - origin, strict=True):
        lap, within = divmod(time - _ROUNDING * period, period)
        laps, turn = divmod(int(np.searchsorted(starts, within)) + job._count - 1, len(starts))
        last = max(last, origin + (lap + laps) * period + ends[turn])
    return float(last)
