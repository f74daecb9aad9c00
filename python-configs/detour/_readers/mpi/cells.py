"""A rank's rows while it is being read, when they have more columns than the table."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from detour._readers.mpi.table import Column

Cells = NDArray[np.int64]

# Times are those of the row's call. Until slots are given out, a wait's REQUEST is a row.
START = Column.COMPUTE
END, THREAD, POLLED, ROLE, WIDTH = range(len(Column), len(Column) + 5)


class Role(IntEnum):
    """What becomes of a row, and of the time of its call."""

    KEPT = 0
    PROBE = 1  # a receive that takes the place of a later one
    SILENT = 2  # no row, and yet no computation, since another row stands for the call
    POLL = 3  # no row; the time is waiting if the polls lead up to a call that waits
    DROPPED = 4  # no row; the time is computation
