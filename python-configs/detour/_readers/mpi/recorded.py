"""Reads the files that `detour trace` writes. docs/reference/mpi-traces.md defines the format."""

import itertools
import re
from collections import Counter, deque
from pathlib import Path

from detour._base.progress import Report, each_of
from detour._readers.mpi import names
from detour._readers.mpi.builder import Communicator, Mistake, RankBuilder, TraceBuilder
from detour._readers.mpi.lines import blaming_line, lines
from detour._readers.mpi.table import Calls

MARK = "detour-trace"
_HEADER = re.compile(rf"{MARK} (\d+) rank (\d+) of (\d+)")
_NOBODY = -2
_BLOCKING = 0
_FIELDS = {"s": 5, "r": 5, "S": 5, "R": 5, "c": 4, "w": 4, "g": 1, "x": 1, "f": 1, "u": 0}


class _Reader:
    def __init__(self, rank: RankBuilder) -> None:
        self.rank, self.trace = rank, rank.trace
        self.communicators = {0: self.trace.world}
        self.created: Counter[tuple[int, ...]] = Counter()
        self.persistent: dict[int, tuple[str, list[int]]] = {}
        # MPI libraries hand out one shared handle for all requests that complete at once.
        self.open: dict[int, deque[tuple[int, Communicator] | None]] = {}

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
                self.rank.enter(name, int(words[0]) * 1000, int(words[1]) * 1000)
                self.call(name, words[2:])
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

    def call(self, name: str, words: list[str]) -> None:
        done: list[int] = []
        rest = iter(words)
        for word in rest:
            action, values = word, list(map(int, itertools.islice(rest, _FIELDS[word])))
            if len(values) < _FIELDS[action]:
                raise ValueError(action)
            if action == "g":
                if values[0] not in self.persistent:
                    self.trace.unmodelled[name] += 1
                    continue
                action, values = self.persistent[values[0]]
            if action == "u" or (action in "src" and values[0] < 0):
                self.trace.unmodelled[name] += 1
            elif action in "SR":
                self.persistent[values[-1]] = (action.lower(), values)
            elif action in "sr":
                self.message(action, values, done)
            elif action == "c":
                self.collective(name, *values)
            else:
                self.complete(action, values, done)
        self.rank.wait(done)

    def message(self, action: str, values: list[int], done: list[int]) -> None:
        number, peer, tag, size, handle = values
        on = self.communicators[number]
        start = self.rank.send if action == "s" else self.rank.receive
        request = None if peer == _NOBODY else (start(on, peer, tag, size), on)
        if handle != _BLOCKING:
            self.open.setdefault(handle, deque()).append(request)
        elif request:
            done.append(request[0])

    def collective(self, name: str, number: int, root: int, size: int, handle: int) -> None:
        key, on = names.collective_name(name) or "", self.communicators[number]
        kind = names.COLLECTIVES[key]
        row = self.rank.collective(kind, on, root, size, varying=key in names.VARYING)
        if handle != _BLOCKING:
            self.open.setdefault(handle, deque()).append((row, on))

    def complete(self, action: str, values: list[int], done: list[int]) -> None:
        handle, *status = values
        if action == "f":
            self.persistent.pop(handle, None)
        if handle not in self.open:  # idle, or started by a call that is not modelled
            return
        request = self.open[handle].popleft()
        if not self.open[handle]:
            del self.open[handle]
        if request is None:
            return
        row, on = request
        if action == "x":
            self.rank.drop(row)
        elif action == "w":
            if self.rank.is_receive(row) and status[0] >= 0:
                self.rank.receive(on, *status)
                self.rank.move_last(row)
            done.append(row)


def read_recorded(files: list[Path], report: Report) -> Calls:
    trace = TraceBuilder(files)
    for rank in each_of(trace.ranks, report):
        with blaming_line(rank, "MPI_Name start end actions"):
            _Reader(rank).read()
    return trace.calls(files)
