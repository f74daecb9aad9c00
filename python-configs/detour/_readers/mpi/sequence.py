"""Makes one sequence of rows from the calls of all of a rank's threads.

Whatever a call starts, it starts at its beginning, and it waits at its end. So no row waits
before the program did, or starts later, and the order cannot deadlock if the program did not.
"""

import numpy as np

from detour._readers.mpi.cells import END, ROLE, START, Cells, Role
from detour._readers.mpi.computation import computed_by
from detour._readers.mpi.probes import settle_probes
from detour._readers.mpi.table import NO_REQUEST, Column, Kind


def _waits(cells: Cells) -> tuple[Cells, Cells]:
    """The rows that wait, and the rows that they wait for."""
    waits = np.flatnonzero(cells[:, Column.KIND] == Kind.WAIT)
    return waits, cells[waits, Column.REQUEST]


def _times(cells: Cells) -> Cells:
    times = cells[:, START].copy()
    waits, requests = _waits(cells)
    times[waits] = np.maximum(cells[waits, END], times[requests])
    times[-1] = times.max()  # MPI_Finalize
    return times


def _kept(cells: Cells, times: Cells) -> Cells:
    order = np.argsort(times, kind="stable")
    kept: Cells = order[cells[order, ROLE] == Role.KEPT]
    return kept


def _waits_of_interrupted(cells: Cells, times: Cells) -> Cells:
    """A wait for each blocking collective during which another thread has a row."""
    kept = _kept(cells, times)
    rows = kept[:-1][times[kept[1:]] < cells[kept[:-1], END]]
    rows = np.setdiff1d(rows[cells[rows, Column.KIND] >= Kind.BARRIER], _waits(cells)[1])
    waits: Cells = cells[rows]
    waits[:, [Column.PEER, Column.SIZE, Column.COMMUNICATOR]] = 0
    waits[:, Column.KIND], waits[:, Column.REQUEST] = Kind.WAIT, rows
    return waits


def _slots(rows: list[int], kinds: list[int], named: list[int]) -> list[int]:
    awaited = {row for kind, row in zip(kinds, named, strict=True) if kind == Kind.WAIT}
    slots: list[int] = []
    held: dict[int, int] = {}
    free: list[int] = []
    for row, kind, request in zip(rows, kinds, named, strict=True):
        if kind == Kind.WAIT:
            free.append(held.pop(request))
            slots.append(free[-1])
        elif kind == Kind.IRECV or row in awaited:
            held[row] = free.pop() if free else len(held)
            slots.append(held[row])
        else:
            slots.append(NO_REQUEST)
    return slots


def in_sequence(cells: Cells) -> tuple[Cells, Cells]:
    """The rank's part of the table, and the place in it of each row of the cells that is kept."""
    times = _times(cells)
    settle_probes(cells, np.argsort(times, kind="stable"))
    waits, requests = _waits(cells)
    cells[waits, ROLE] = np.maximum(cells[waits, ROLE], cells[requests, ROLE])
    computed = computed_by(cells, times)
    if len(added := _waits_of_interrupted(cells, times)):
        computed = np.insert(computed, -1, computed_by(cells, added[:, END]))
        times = np.insert(times, -1, added[:, END])
        cells = np.insert(cells, -1, added, axis=0)
        times[-1], computed[-1] = times.max(), computed.max()
    kept = _kept(cells, times)
    rows = cells[kept, : len(Column)]
    rows[:, Column.COMPUTE] = np.diff(computed[kept], prepend=0)
    kinds, named = rows[:, Column.KIND].tolist(), rows[:, Column.REQUEST].tolist()
    rows[:, Column.REQUEST] = _slots(kept.tolist(), kinds, named)
    places = np.zeros(len(cells), dtype=np.int64)
    places[kept] = np.arange(len(kept))
    return rows, places
