"""Reads the files that `detour trace` writes. docs/reference/recording.md defines the format."""

import itertools
import re
from collections import Counter, defaultdict, deque
from pathlib import Path
from typing import NamedTuple

from detour._base.progress import Report, each_of
from detour._readers.mpi import names
from detour._readers.mpi.builder import Communicator, Mistake, RankBuilder, TraceBuilder
from detour._readers.mpi.lines import blaming_line, lines
from detour._readers.mpi.table import Calls

MARK = "detour-trace"
_HEADER = re.compile(rf"{MARK} (\d+) rank (\d+) of (\d+)")
_NOBODY = -2
_BLOCKING = 0
_FIELDS = {
    action: count
    for count, actions in enumerate(("u", "gxfmpt", "y", "", "cCwk", "srSRb", "P"))
    for action in actions
}
_RECEIVES = ("MPI_Irecv", "MPI_Recv_init")

# Its rows, each with its communicator if the request's status will describe the row.
_Request = list[tuple[int, Communicator | None]]


class _Operation(NamedTuple):
    name: str
    action: str
    on: Communicator
    values: list[int]


class _Reader:
    def __init__(self, rank: RankBuilder) -> None:
        self.rank, self.trace = rank, rank.trace
        self.communicators = {0: self.trace.world}
        self.created: Counter[tuple[int, ...]] = Counter()
        self.persistent: dict[int, list[_Operation]] = {}
        # The lines that define persistent collectives, by communicator.
        self.collectives: dict[int, set[int]] = defaultdict(set)
        # The partitions that each started send still lacks.
        self.unready: dict[int, tuple[int, _Operation, _Request]] = {}
        # MPI libraries hand out one shared handle for all requests that complete at once.
        self.open: dict[int, deque[_Request]] = {}

    def read(self) -> None:
        source = lines(self.rank)
        self.header(next(source, ""))
        for line in source:
            name, *words = line.split()
            if name == "communicator":
                self.define(*map(int, words))
            elif name == "cartesian":
                number, *axes = map(int, words)
                self.trace.cartesian(self.communicators[number], axes[::2], axes[1::2])
            elif name == "node":
                (number,) = map(int, words)
                self.trace.of_nodes.add(self.communicators[number].index)
            elif name in ("local", "unmodelled"):
                call, count = words[0], int(words[1])
                self.trace.counts[call] += count
                if name == "unmodelled":
                    self.trace.unmodelled[call] += count
            elif name == "MPI_Finalize":
                start, end = words
                if int(end) != int(start):
                    raise ValueError(line)
                self.rank.finalize(int(start) * 1000)
            elif name.startswith("MPI_"):
                self.call(name, words[0], words[1], words[2:])
            else:
                raise ValueError(line)

    def header(self, line: str) -> None:
        found = _HEADER.fullmatch(" ".join(line.split()))
        if not found:
            raise Mistake(f"it does not begin with {MARK!r}. Keep one trace in each folder.")
        version, rank, ranks = map(int, found.groups())
        files = len(self.trace.ranks)
        if version not in (1, 2):
            raise Mistake(f"its format is version {version}, not 1 or 2. Upgrade detour.")
        if rank != self.rank.rank:
            raise Mistake(f"it was written by rank {rank}. Give the files their first names back.")
        if ranks > files:
            raise Mistake(
                f"the run had {ranks} ranks, but the file of rank {files} is missing. "
                "Put every rank's file in the folder."
            )
        if ranks < files:
            raise Mistake(f"the run had {ranks} ranks, not {files}. Keep one trace in each folder.")

    def define(self, *numbers: int) -> None:
        members = tuple(map(self.trace.world.check, numbers[1:]))
        if self.rank.rank not in members or len(set(members)) < len(members):
            raise ValueError(members)
        # Creation is collective, so all members number those with the same members alike.
        self.communicators[numbers[0]] = self.trace.communicator(members, self.created[members])
        self.created[members] += 1

    def call(self, name: str, start: str, end: str, words: list[str]) -> None:
        actions = []
        rest = iter(words)
        for action in rest:
            values = list(map(int, itertools.islice(rest, _FIELDS[action])))
            if len(values) < _FIELDS[action]:
                raise ValueError(action)
            actions.append((action, values))
        thread = actions.pop(0)[1][0] if actions and actions[0][0] == "t" else 0
        self.rank.enter(name, int(start) * 1000, int(end) * 1000, thread)
        # The actions of one line that name one request make it up together.
        defined: dict[int, list[_Operation]] = {}
        started: dict[int, _Request] = {}
        done: list[int] = []
        for action, values in actions:
            if action == "p":
                self.rank.after_polling(values[0] * 1000)
            elif action == "u" or (action in "srcb" and values[0] < 0):
                self.trace.unmodelled[name] += 1
            elif action in "src":
                started.setdefault(values[-1], []).extend(
                    self.start(self.operation(name, action, values))
                )
            elif action in "SRCP":
                operation = self.operation(name, action, values)
                defined.setdefault(values[3 if action == "C" else 4], []).append(operation)
            elif action == "b":
                if values[1] != _NOBODY:
                    self.rank.probe(self.communicators[values[0]], values[1], values[2])
            elif action == "m":
                started[values[0]] = [(self.rank.take_matched(), None)]
            elif action == "g":
                self.restart(name, values[0])
            elif action == "y":
                self.make_ready(*values)
            else:
                self.complete(action, values, done)
        if defined:
            self.persistent |= defined
        blocking = started.pop(_BLOCKING, [])
        if not names.collective_name(name):
            done += (row for row, _ in blocking)
        for handle, request in started.items():
            self.open.setdefault(handle, deque()).append(request)
        self.rank.wait(done)

    def operation(self, name: str, action: str, values: list[int]) -> _Operation:
        on = self.communicators[values[0]]
        among_neighbours = name.startswith(("MPI_Neighbor_", "MPI_Ineighbor_"))
        if action == "C" or (among_neighbours and action in "SR"):
            # Ranks define persistent collectives in the same order, but may start them in any.
            self.collectives[on.index].add(self.rank.line)
            on = self.trace.beside(on, f"persistent {len(self.collectives[on.index])}")
        elif among_neighbours:
            on = self.trace.beside(on, "neighbours")
        elif name in ("MPI_Psend_init", "MPI_Precv_init"):
            on = self.trace.beside(on, "partitioned")
        return _Operation(name, action.lower(), on, values[1:])

    def start(self, operation: _Operation) -> _Request:
        name, action, on, values = operation
        if action == "c":
            key = names.collective_name(name.removesuffix("_init")) or ""
            root, size, _ = values
            varying = key in names.VARYING
            row = self.rank.collective(names.COLLECTIVES[key], on, root, size, varying=varying)
            return [(row, None)]
        peer, tag, size = values[:3]
        if peer == _NOBODY:
            return []
        if action != "r":
            return [(self.rank.send(on, peer, tag, size, names.send_mode(name)), None)]
        # The status of any other request with a receive in it says nothing about that.
        return [(self.rank.receive(on, peer, tag, size), on if name in _RECEIVES else None)]

    def restart(self, name: str, handle: int) -> None:
        if handle not in self.persistent:
            self.trace.unmodelled[name] += 1
            return
        request: _Request = []
        for operation in self.persistent[handle]:
            if operation.action == "p":
                self.unready[handle] = (operation.values[-1], operation, request)
            else:
                request += self.start(operation)
        self.open.setdefault(handle, deque()).append(request)

    def make_ready(self, handle: int, partitions: int | None = None) -> None:
        """A partitioned message is sent once all of it is ready."""
        if handle in self.unready:
            missing, operation, request = self.unready.pop(handle)
            if partitions is not None and partitions < missing:
                self.unready[handle] = (missing - partitions, operation, request)
            else:
                request += self.start(operation)

    def complete(self, action: str, values: list[int], done: list[int]) -> None:
        handle, *status = values
        self.make_ready(handle)
        if action == "f":
            self.persistent.pop(handle, None)
        if handle not in self.open:  # idle, or started by a call that is not modelled
            return
        if action == "k":  # It stays open, with nothing more to wait for.
            request = next(filter(None, self.open[handle]), [])
        else:
            request = self.open[handle].popleft()
            if not self.open[handle]:
                del self.open[handle]
        for row, on in request:
            if action == "x":
                self.rank.drop(row)
            elif action != "f":
                if on and status[0] >= 0:
                    self.rank.receive(on, *status)
                    self.rank.move_last(row)
                done.append(row)
        request.clear()


def read_recorded(files: list[Path], report: Report) -> Calls:
    trace = TraceBuilder(files)
    for rank in each_of(trace.ranks, report):
        with blaming_line(rank, "MPI_Name start end actions"):
            _Reader(rank).read()
    return trace.calls(files)
