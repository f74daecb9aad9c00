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
from detour._readers.mpi.cells import ROLE, WIDTH, Role
from detour._readers.mpi.reductions import join_reductions
from detour._readers.mpi.sequence import in_sequence
from detour._readers.mpi.table import ANY, Calls, Cartesian, Column, Kind, Mode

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
        self._start = self._end = self._thread = self._polled = 0

    def error(self, cause: object) -> DetourError:
        return DetourError(f"{self.file}: rank {self.rank}, {self._unit} {self.line}: {cause}")

    def enter(self, name: str, start: int, end: int, thread: int = 0) -> None:
        """Begins a call. Times are picoseconds since the end of MPI_Init."""
        if not 0 <= start <= end < _LARGEST:
            raise Mistake(
                f"the times of {name} run backwards or span over 50 days. "
                "Record the trace again with a steady clock."
            )
        if not 0 <= thread < _LARGEST:
            raise ValueError(thread)
        self._start, self._end, self._thread, self._polled = start, end, thread, 0
        self.trace.counts[name] += 1

    def after_polling(self, time: int) -> None:
        """The call's thread spent so much of the time since its last call in polling."""
        if not 0 <= time <= self._start:
            raise ValueError(time)
        self._polled = time

    def _add(
        self, kind: Kind, peer: int = 0, tag: int = 0, size: int = 0, on: int = 0, request: int = -1
    ) -> int:
        if not (0 <= size < _LARGEST and ANY <= tag < 2**31):
            raise Mistake(f"size {size} or tag {tag} is out of range. Record the trace again.")
        cells = (kind, self._start, peer, tag, size, on, request, self.line, Mode.STANDARD)
        self._cells.extend((*cells, self._end, self._thread, self._polled, Role.KEPT))
        return len(self._cells) // WIDTH - 1

    def send(self, on: Communicator, peer: int, tag: int, size: int, mode: Mode) -> int:
        if tag < 0:
            raise Mistake(f"a send has the tag {tag}. Record the trace again.")
        row = self._add(Kind.ISEND, on.members[on.check(peer)], tag, size, on.index)
        self._cells[row * WIDTH + Column.MODE] = mode
        return row

    def receive(self, on: Communicator, peer: int, tag: int, size: int) -> int:
        source = ANY if peer == ANY else on.members[on.check(peer)]
        return self._add(Kind.IRECV, source, tag, size, on.index)

    def probe(self, on: Communicator | None, peer: int = ANY, tag: int = ANY) -> None:
        """Waits for a message that a later call receives. What is not known may be left open."""
        row = self.receive(on, peer, tag, 0) if on else self._add(Kind.IRECV, ANY, ANY, 0, ANY)
        self.cast(row, Role.PROBE)
        self.wait([row])

    def poll(self) -> None:
        """The call is a poll that found nothing."""
        self.cast(self._add(Kind.COMPUTE), Role.POLL)

    def take_matched(self) -> int:
        """The call takes a message for which its matching probe has waited already."""
        return self.cast(self._add(Kind.IRECV), Role.SILENT)

    def collective(
        self, kind: Kind, on: Communicator, root: int, size: int, *, varying: bool = False
    ) -> int:
        row = self._add(kind, on.check(root), 0, size, on.index)
        if varying:
            self.varying.append(row)
        return row

    def reserve(self) -> int:
        """Holds the place of a request that is described only when it completes."""
        return self.cast(self._add(Kind.COMPUTE), Role.DROPPED)

    def move_last(self, row: int) -> None:
        """Makes the newest row the description of an earlier one, which keeps its times."""
        last = len(self._cells) - WIDTH
        for column in (Column.KIND, Column.PEER, Column.TAG, Column.SIZE, Column.COMMUNICATOR):
            self._cells[row * WIDTH + column] = self._cells[last + column]
        del self._cells[last:]
        self.cast(row, Role.KEPT)

    def is_receive(self, row: int) -> bool:
        return self._cells[row * WIDTH] == Kind.IRECV

    def tag(self, row: int) -> int:
        return self._cells[row * WIDTH + Column.TAG]

    def resize(self, row: int, size: int) -> None:
        if not 0 <= size < _LARGEST:
            raise Mistake(f"size {size} is out of range. Record the trace again.")
        self._cells[row * WIDTH + Column.SIZE] = size

    def cast(self, row: int, role: Role) -> int:
        """A wait shares the fate of the row that it waits for."""
        self._cells[row * WIDTH + ROLE] = role
        return row

    def drop(self, row: int) -> None:
        """Takes a row back. The time of its call becomes computation."""
        self.cast(row, Role.DROPPED)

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
        return np.frombuffer(self._cells, dtype=np.int64).reshape(-1, WIDTH)

    def rows(self, first: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Its rows and its doubts, for a table in which the rows start at `first`."""
        rows, places = in_sequence(self.cells())
        doubts = np.array(self.doubts, dtype=np.int64).reshape(-1, 3)
        doubts[:, 0] = first + places[doubts[:, 0]]
        return rows, doubts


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

    def beside(self, on: Communicator, purpose: str) -> Communicator:
        """One with the same members, for traffic that must not be matched with that on `on`."""
        new = self.communicator(on.members, (on.index, purpose))
        if on.index in self.of_nodes:
            self.of_nodes.add(new.index)
        return new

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
        parts, doubts, starts = [], [], [0]
        for rank in self.ranks:
            rows, in_doubt = rank.rows(starts[-1])
            parts.append(rows)
            doubts.append(in_doubt)
            starts.append(starts[-1] + len(rows))
        remark = (
            f"the trace does not tell the size of some calls of {', '.join(sorted(self.unsized))}, "
            "which move 0 bytes here. Call MPI_Pcontrol(2) after MPI_Init, or use detour trace."
        )
        table, offsets = np.ascontiguousarray(np.concatenate(parts)), np.array(starts, np.int64)
        communicators = [list(c.members) for c in (self.world, *self._communicators.values())]
        join_reductions(table, offsets, communicators)
        return Calls(
            rows=table,
            starts=offsets,
            communicators=communicators,
            files=[rank.file for rank in self.ranks],
            inputs=inputs,
            wall_times=[rank.wall_time for rank in self.ranks],
            counts=dict(sorted(self.counts.items())),
            unmodelled=dict(sorted(self.unmodelled.items())),
            doubts=np.concatenate(doubts),
            remarks=[remark] if self.unsized else [],
            cartesians=tuple(grid for _, grid in sorted(self._cartesians.items())),
            of_nodes=frozenset(self.of_nodes),
        )
