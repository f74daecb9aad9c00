"""The table of calls that every MPI trace is read into."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from detour._base.errors import DetourError

ANY = -1
NO_REQUEST = -1
# Calls that are not modelled, and that move none of the program's data.
_SETTING_UP = ("MPI_Comm_", "MPI_Cart_", "MPI_Graph_", "MPI_Dist_graph_")
_FEW_CALLS = 10  # for each rank


class Kind(IntEnum):
    COMPUTE = 0
    ISEND = 1
    IRECV = 2
    WAIT = 3
    BARRIER = 4
    ALLREDUCE = 5
    BROADCAST = 6
    REDUCE = 7
    SCATTER = 8
    GATHER = 9
    ALLGATHER = 10
    ALLTOALL = 11


class Mode(IntEnum):
    """When a send is complete."""

    STANDARD = 0  # at once, or for a large message when its receive is posted
    SYNCHRONOUS = 1  # when its receive is posted, whatever its size
    BUFFERED = 2  # at once, whatever its size


class Column(IntEnum):
    KIND = 0
    COMPUTE = 1  # picoseconds since the previous modelled call ended
    PEER = 2  # a message's world rank or ANY; a collective's root within its communicator
    TAG = 3  # or ANY
    SIZE = 4  # bytes; for a collective, one rank's part
    COMMUNICATOR = 5  # an index into Calls.communicators
    REQUEST = 6  # a slot that is reused after its wait, or NO_REQUEST
    LINE = 7  # in the rank's file; the event's number for OTF2
    MODE = 8  # of a send


@dataclass(frozen=True)
class Cartesian:
    """A communicator from MPI_Cart_create. Its members count up along the last axis first."""

    communicator: int  # an index into Calls.communicators
    sides: tuple[int, ...]
    periodic: tuple[bool, ...]


@dataclass(frozen=True, eq=False)
class Calls:
    """What each rank did between the end of MPI_Init and the start of MPI_Finalize."""

    rows: NDArray[np.int64]  # n x 9, rank after rank; each rank ends with a COMPUTE row
    starts: NDArray[np.int64]  # ranks + 1 offsets into rows
    communicators: list[list[int]]  # world ranks; the first is the world
    files: list[Path]  # one for each rank, to name in messages
    inputs: list[Path]  # every file that was read
    wall_times: list[float]  # seconds, for each rank
    counts: dict[str, int]  # calls over all ranks, by MPI name
    unmodelled: dict[str, int]  # those that communicate or may block, but make no row
    # For collectives whose size depends on MPI_IN_PLACE: the row, the size without it, and with it.
    doubts: NDArray[np.int64]
    remarks: list[str]  # warnings about what the format leaves out
    cartesians: tuple[Cartesian, ...] = ()
    of_nodes: frozenset[int] = frozenset()  # the communicators that hold the ranks of one node

    def require_communication(self) -> None:
        """Without it, no rank would delay another, and the slowdown would be far too small."""
        if len(self.files) == 1 or (self.rows[:, Column.KIND] != Kind.COMPUTE).any():
            return
        if all(name.startswith(_SETTING_UP) for name in self.unmodelled):
            raise DetourError(
                f"{self.files[0].parent}: the trace has {len(self.files):,} ranks, but no message "
                "and no collective. Most likely the tracer missed the program's calls, as earlier "
                "releases did in Fortran and mpi4py. Record it with this release's detour trace, "
                "and link MPI dynamically. If the ranks really never communicate, trace one rank."
            )

    def worth_naming(self) -> dict[str, int]:
        """The calls that are not modelled, without the few that only make communicators."""
        few = _FEW_CALLS * len(self.files)
        named = self.unmodelled.items()
        return {name: n for name, n in named if n > few or not name.startswith(_SETTING_UP)}

    def sized(self, in_place: bool | None) -> NDArray[np.int64]:
        """The rows to replay, if the collectives in doubt are in place, or not, or may be."""
        self.require_communication()
        if in_place is None or not len(self.doubts):
            return self.rows
        rows = self.rows.copy()
        rows[self.doubts[:, 0], Column.SIZE] = self.doubts[:, 1 + in_place]
        return rows

    def greatest_doubt(self) -> tuple[int, int] | None:
        """The two sizes that lie furthest apart, of those that differ by over 1 KiB and 1%."""
        sizes = self.doubts[:, 1:]
        apart = sizes[:, 1] - sizes[:, 0]
        apart[apart <= np.maximum(sizes[:, 0] // 100, 1024)] = 0
        if not apart.any():
            return None
        plain, in_place = sizes[apart.argmax()].tolist()
        return plain, in_place
