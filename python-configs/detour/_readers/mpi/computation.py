"""Finds how much of a rank's time was computation, and not spent in a call or in polling."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from detour._readers.mpi.cells import END, POLLED, ROLE, START, THREAD, Cells, Role
from detour._readers.mpi.table import Column, Kind

# Picoseconds. Other tracers record every poll, and take up to this long to write one down.
_EMPTY_TURN = 5 * 10**6
# A listener spends this share of its life in calls, and lives for over half of the run.
_LISTENING = 0.9


class _Calls(NamedTuple):
    begin: Cells
    end: Cells
    thread: Cells
    sends: NDArray[np.bool_]


def _polled(start: Cells, end: Cells, is_poll: Cells) -> Cells:
    """For one thread's calls, the time of the polls that lead up to each, and of empty turns."""
    pause = np.diff(start, append=end[-1]) - (end - start)
    idle = (end - start + np.where(pause <= _EMPTY_TURN, np.maximum(pause, 0), 0)) * is_poll
    polled: Cells = np.zeros_like(idle)
    polled[is_poll == 0] = np.diff(np.cumsum(idle)[is_poll == 0], prepend=0)
    return polled


def _calls(cells: Cells) -> _Calls:
    """Those that take time out of computation. One that waits begins with the polls before it."""
    cells = cells[cells[:, ROLE] != Role.DROPPED]
    changes = np.diff(cells[:, [Column.LINE, START]], axis=0, prepend=-1).any(axis=1)
    first = np.flatnonzero(changes)
    start, end, thread, polled = (cells[first, column] for column in (START, END, THREAD, POLLED))
    kinds = cells[:, Column.KIND]
    is_poll = np.minimum.reduceat(cells[:, ROLE], first) == Role.POLL
    waits = np.maximum.reduceat(kinds, first) >= Kind.IRECV
    sends = np.logical_or.reduceat((kinds == Kind.ISEND) | (kinds >= Kind.BARRIER), first)
    for number in np.unique(thread[is_poll]):
        own = thread == number
        polled[own] += _polled(start[own], end[own], is_poll[own].astype(np.int64))
    begin = np.maximum(start - polled * waits, 0)
    return _Calls(begin[~is_poll], end[~is_poll], thread[~is_poll], sends[~is_poll])


def _listeners(calls: _Calls) -> list[Cells]:
    """The calls of each. Where threads are not told apart, only a single call can be one."""
    begin, end, thread, _ = calls
    half = end.max() / 2
    if not thread.any():
        return list(np.flatnonzero(end - begin > half).reshape(-1, 1))
    listeners = []
    for number in np.unique(thread):
        own = np.flatnonzero(thread == number)
        life = end[own].max() - begin[own].min()
        if life > half and (end[own] - begin[own]).sum() >= _LISTENING * life:
            listeners.append(own)
    return listeners


def _blocked_from(calls: _Calls) -> Cells:
    """From when each call held up the whole rank.

    A thread that begins a call while another is in one has been computing until then. A listener
    beside threads that work holds up nothing.
    """
    begin, end, thread, sends = calls
    listeners = _listeners(calls)
    works = np.ones(len(end), dtype=bool)
    for own in listeners:
        works[own] = False
    idle = np.zeros_like(works)
    for own in listeners:
        beside = works & (begin > begin[own].min()) & (begin < end[own].max())
        idle[own] = beside.any() or (thread[own[0]] != 0 and not sends[own].any())
    signs = np.sort(np.append(begin[~idle], 0))
    latest = signs[np.maximum(np.searchsorted(signs, end) - 1, 0)]
    return np.where(idle, end, np.maximum(latest, begin))


def computed_by(cells: Cells, times: Cells) -> Cells:
    """How long the rank had computed at each of these times."""
    calls = _calls(cells)
    begin, end = _blocked_from(calls), calls.end
    order = np.argsort(begin, kind="stable")
    # The blocked time as stretches that do not overlap, after an empty one.
    end = np.maximum.accumulate(np.append(0, end[order]))
    begin = np.append(0, np.maximum(begin[order], end[:-1]))
    last = np.searchsorted(begin, times, side="right") - 1
    blocked = np.cumsum(end - begin)[last] - np.maximum(end[last] - times, 0)
    computed: Cells = times - blocked
    return computed
