"""Turns the probes' samples into rows of start and duration. All times are nanoseconds."""

import numpy as np

from detour.noise._probe import Rows


def merged(starts: Rows, durations: Rows) -> Rows:
    """Sorted pieces as the stretches in which one queue of them is busy."""
    if len(starts) == 0:
        return np.empty((0, 2), np.int64)
    done = np.cumsum(durations)
    ends = done + np.maximum.accumulate(starts - (done - durations))
    first = np.flatnonzero(np.append(True, starts[1:] > ends[:-1]))
    return np.column_stack((starts[first], np.add.reduceat(durations, first)))


def from_selfish(samples: Rows, loop_time: int) -> Rows:
    """From the start and the length of each slow pass, of which one loop is no detour."""
    return np.asarray(samples[samples[:, 1] > loop_time] - (0, loop_time), np.int64)


def from_fixed_work(elapsed: Rows, threshold: int) -> Rows:
    """The quickest quantum counts as undisturbed, and another's excess as a detour at its start."""
    excess = elapsed - elapsed.min()
    kept = excess > threshold
    return np.column_stack(((np.cumsum(elapsed) - elapsed)[kept], excess[kept]))


def least_loss(work: Rows, quantum: int) -> int:
    """The time of two units, by which undisturbed quanta differ since only whole units count."""
    return min(-(-2 * quantum // max(int(work.max()), 1)), quantum - 1)


def from_fixed_time(work: Rows, quantum: int, threshold: int) -> Rows:
    """The fullest quantum counts as undisturbed, and the work that another lacks as a detour."""
    lost = np.rint(quantum * (1 - work / max(work.max(), 1))).astype(np.int64)
    # A detour that fills the next quantum began at the end of this one.
    runs_on = np.append(work[1:] == 0, False)
    starts = quantum * np.arange(len(work)) + np.where(runs_on, quantum - lost, 0)
    kept = lost > least_loss(work, quantum)
    detours = merged(starts[kept], lost[kept])
    return detours[detours[:, 1] > threshold]


def framed(detours: Rows, span: int) -> Rows:
    """With rows of no duration at both ends, which keep the quiet time there in a trace."""
    before = [] if len(detours) and detours[0, 0] == 0 else [[(0, 0)]]
    return np.concatenate([*before, detours, [(span, 0)]])
