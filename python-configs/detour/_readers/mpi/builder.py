"""Turns the calls that a reader finds into the table: computation, request slots and sizes."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from detour._base.errors import DetourError
from detour._readers.mpi.table import ANY, NO_REQUEST, Calls, Cartesian, Column, Kind, Mode

_DROPPED = -1
_END = len(Column)  # while a rank is being read, its rows hold a start and an end time
_WIDTH = _END + 1
_LARGEST = 2**62


class Mistake(Exception):
    """A cause and a remedy, to which the reader adds the place."""


@dataclass(frozen=True)
class Communicator:
    index: int
    members: tuple[int, ...]

    def check(self, rank: int) -> int:
        if not 0 <= rank < len(self.members):
            raise Mistake(
                f"it names rank {rank} of a communicator of {len(self.members)}. "
                "Check that all the files come from one run."
            )
        return rank


class RankBuilder:
    """One rank's rows. A request is known by the number of the row that started it."""

    def __init__(self, trace: "TraceBuilder", rank: int, file: Path, unit: str) -> None:
        self.trace, self.rank, self.file = trace, rank, file
        self.line = 1
        self.varying: list[int] = []  # the rows of collectives whose members' sizes may differ
        self.doubts: list[tuple[int, int, int]] = []  # as in Calls
        self.finished = False
        self.wall_time = 0.0
        self._unit = unit
        self._cells = array("q")
        self._start = self._end = 0

    def error(self, cause: object) -> DetourError:
        return DetourError(f"{self.file}: rank {self.rank}, {self._unit} {self.line}: {cause}")

    def enter(self, name: str, start: int, end: int) -> None:
        """Begins a call. Times are picoseconds since the end of MPI_Init."""
        if not 0 <= start <= end < _LARGEST:
            raise Mistake(
                f"the times of {name} run backwards or span over 50 days. "
                "Record the trace again with a steady clock."
            )
        self._start, self._end = start, end
        self.trace.counts[name] += 1

    def _add(
        self, kind: Kind, peer: int = 0, tag: int = 0, size: int = 0, on: int = 0, request: int = -1
    ) -> int:
        if not (0 <= size < _LARGEST and ANY <= tag < 2**31):
            raise Mistake(f"size {size} or tag {tag} is out of range. Record the trace again.")
        cells = (kind, self._start, peer, tag, size, on, request, self.line, Mode.STANDARD)
        self._cells.extend((*cells, self._end))
        return len(self._cells) // _WIDTH - 1

    def send(self, on: Communicator, peer: int, tag: int, size: int) -> int:
        if tag < 0:
            raise Mistake(f"a send has the tag {tag}. Record the trace again.")
        return self._add(Kind.ISEND, on.members[on.check(peer)], tag, size, on.index)

    def receive(self, on: Communicator, peer: int, tag: int, size: int) -> int:
        source = ANY if peer == ANY else on.members[on.check(peer)]
        return self._add(Kind.IRECV, source, tag, size, on.index)

    def collective(
        self, kind: Kind, on: Communicator, root: int, size: int, *, varying: bool = False
    ) -> int:
        row = self._add(kind, on.check(root), 0, size, on.index)
        if varying:
            self.varying.append(row)
        return row

    def reserve(self) -> int:
        """Holds the place of a request that is described only when it completes."""
        row = self._add(Kind.COMPUTE)
        self.drop(row)
        return row

    def move_last(self, row: int) -> None:
        """Makes the newest row the description of an earlier one, which keeps its times."""
        last = len(self._cells) - _WIDTH
        for column in (Column.KIND, Column.PEER, Column.TAG, Column.SIZE, Column.COMMUNICATOR):
            self._cells[row * _WIDTH + column] = self._cells[last + column]
        del self._cells[last:]

    def is_receive(self, row: int) -> bool:
        return self._cells[row * _WIDTH] == Kind.IRECV

    def tag(self, row: int) -> int:
        return self._cells[row * _WIDTH + Column.TAG]

    def resize(self, row: int, size: int) -> None:
        self._cells[row * _WIDTH + Column.SIZE] = size

    def drop(self, row: int) -> None:
        """Takes a row back. The time of its call becomes computation."""
        self._cells[row * _WIDTH] = _DROPPED

    def wait(self, requests: Iterable[int]) -> dict[int, int]:
        """Waits for receives first. Returns the new row for each request."""
        ordered = sorted(requests, key=lambda row: not self.is_receive(row))
        return {row: self._add(Kind.WAIT, request=row) for row in ordered}

    def finalize(self, start: int) -> None:
        self.enter("MPI_Finalize", start, start)
        self._add(Kind.COMPUTE)
        self.wall_time = start / 1e12
        self.finished = True

    def require_finished(self) -> None:
        if not self.finished:
            raise self.error(
                "the trace ends before MPI_Finalize. "
                "Copy the whole file, or record a run that finishes."
            )

    def cells(self) -> NDArray[np.int64]:
        return np.frombuffer(self._cells, dtype=np.int64).reshape(-1, _WIDTH)

    def rows(self) -> NDArray[np.int64]:
        cells = self.cells()
        kinds, named = cells[:, Column.KIND].tolist(), cells[:, Column.REQUEST].tolist()
        awaited = {row for kind, row in zip(kinds, named, strict=True) if kind == Kind.WAIT}
        slots = [NO_REQUEST] * len(kinds)
        free: list[int] = []
        used = 0
        for row, kind in enumerate(kinds):
            if kind == Kind.WAIT:
                slots[row] = slots[named[row]]
                free.append(slots[row])
            elif kind == Kind.IRECV or row in awaited:
                if not free:
                    free.append(used)
                    used += 1
                slots[row] = free.pop()
        keep = cells[:, Column.KIND] != _DROPPED
        kept: NDArray[np.int64] = cells[keep]
        kept[:, Column.REQUEST] = np.array(slots)[keep]
        # Rows of one call, and calls of different threads, overlap: no computation lies between.
        kept[1:, Column.COMPUTE] -= np.maximum.accumulate(kept[:-1, _END])
        np.maximum(kept[:, Column.COMPUTE], 0, out=kept[:, Column.COMPUTE])
        return kept[:, :_END]

    def doubts_from(self, first: int) -> NDArray[np.int64]:
        """With the numbers that its rows have in the table, where they start at `first`."""
        doubts = np.array(self.doubts, dtype=np.int64).reshape(-1, 3)
        if len(doubts):
            kept = np.cumsum(self.cells()[:, Column.KIND] != _DROPPED)
            doubts[:, 0] = first + kept[doubts[:, 0]] - 1
        return doubts


class TraceBuilder:
    def __init__(self, files: list[Path], unit: str = "line") -> None:
        self.counts: Counter[str] = Counter()
        self.unmodelled: Counter[str] = Counter()
        self.unsized: set[str] = set()  # calls whose bytes the trace does not tell
        self.ranks = [RankBuilder(self, rank, file, unit) for rank, file in enumerate(files)]
        self.world = Communicator(0, tuple(range(len(files))))
        self._communicators: dict[tuple[tuple[int, ...], object], Communicator] = {}
        self.of_nodes: set[int] = set()
        self._cartesians: dict[int, Cartesian] = {}

    def communicator(self, members: Iterable[int], key: object) -> Communicator:
        """The same members under another key are another communicator, as after MPI_Comm_dup."""
        ranks = tuple(members)
        new = Communicator(len(self._communicators) + 1, ranks)
        return self._communicators.setdefault((ranks, key), new)

    def cartesian(self, on: Communicator, sides: Iterable[int], periodic: Iterable[int]) -> None:
        grid = Cartesian(on.index, tuple(sides), tuple(map(bool, periodic)))
        fits = min(grid.sides, default=1) > 0 and math.prod(grid.sides) == len(on.members)
        if not fits or len(grid.sides) != len(grid.periodic):
            raise Mistake(
                f"a grid with the sides {grid.sides} does not fit its {len(on.members)} ranks. "
                "Record the trace again."
            )
        if grid.sides and self._cartesians.setdefault(on.index, grid) != grid:
            raise Mistake(
                "another rank gives this communicator another grid. "
                "Check that all the files come from one run."
            )

    def _agree_on_sizes(self) -> None:
        """Gives all members of a varying collective the mean of their sizes."""
        calls: dict[tuple[int, int], list[NDArray[np.int64]]] = defaultdict(list)
        for rank in self.ranks:
            cells = rank.cells()
            seen: Counter[int] = Counter()
            for row in rank.varying:
                on = int(cells[row, Column.COMMUNICATOR])
                calls[on, seen[on]].append(cells[row])
                seen[on] += 1
        for members in calls.values():
            total = sum(int(member[Column.SIZE]) for member in members)
            for member in members:
                member[Column.SIZE] = -(-total // len(members))

    def calls(self, inputs: list[Path]) -> Calls:
        for rank in self.ranks:
            rank.require_finished()
        self._agree_on_sizes()
        parts = [rank.rows() for rank in self.ranks]
        starts = np.cumsum([0, *map(len, parts)], dtype=np.int64)
        remark = (
            f"the trace does not tell the size of some calls of {', '.join(sorted(self.unsized))}, "
            "which move 0 bytes here. Call MPI_Pcontrol(2) after MPI_Init, or use detour trace."
        )
        return Calls(
            rows=np.ascontiguousarray(np.concatenate(parts)),
            starts=starts,
            communicators=[list(c.members) for c in (self.world, *self._communicators.values())],
            files=[rank.file for rank in self.ranks],
            inputs=inputs,
            wall_times=[rank.wall_time for rank in self.ranks],
            counts=dict(sorted(self.counts.items())),
            unmodelled=dict(sorted(self.unmodelled.items())),
            doubts=np.concatenate([rank.doubts_from(starts[rank.rank]) for rank in self.ranks]),
            remarks=[remark] if self.unsized else [],
            cartesians=tuple(grid for _, grid in sorted(self._cartesians.items())),
            of_nodes=frozenset(self.of_nodes),
        )
