"""Reads the lines of liballprof2, which has handles where liballprof has sizes and addresses."""

import math
import re
from collections.abc import Iterator

from detour._readers.mpi import names
from detour._readers.mpi.builder import Communicator, Mistake, RankBuilder
from detour._readers.mpi.liballprof_calls import (
    LAYOUTS,
    MPICH_WORLD,
    Reader,
    Record,
    picoseconds,
    spelt,
)
from detour._readers.mpi.liballprof_communicators import Communicators, Pausing, Shared

NOTE = re.compile(r"# (?:curren timestamp: ([\d.,]+)|pcontrol with value / epoch (\d+))", re.I)
_STATUS = re.compile(r"(?:0x[\da-f]+|\(nil\)):\[(-?\d+),(-?\d+),-?\d+\]", re.IGNORECASE)
# A list's elements, and the colon after it, are there only after MPI_Pcontrol(2).
_LIST = re.compile(r",-?\d+\[(?:((?:[^;:\[\]]*;)*)\]:)?")
# The number of arguments of the calls whose last is a status.
_WITH_STATUS = {"MPI_Recv": 7, "MPI_Sendrecv": 12, "MPI_Sendrecv_replace": 9}
_WITH_STATUS |= {"MPI_Wait": 2, "MPI_Test": 3, "MPI_Waitany": 5, "MPI_Testany": 6}
_WITH_STATUS |= {"MPI_Probe": 4, "MPI_Iprobe": 5, "MPI_Mprobe": 5, "MPI_Improbe": 6}
_WITH_STATUS |= {"MPI_Mrecv": 5, "MPI_Request_get_status": 3}
# The bytes of Open MPI's datatypes, by their Fortran handles from 1 on.
_OPEN_MPI = (
    *(1, 1, 0, 0, 1, 4, 4, 1, 2, 4, 8, 16, 4, 4, 8, 16, 8, 8, 8, 16, 32, 16, 8, 16, 8, 16, 32, 2),
    *(1, 2, 4, 8, 4, 1, 1, 1, 2, 2, 4, 4, 8, 8, 8, 8, 4, 8, 16, 8, 12, 20, 12, 8, 6, 1, 8, 16, 32),
    *(1, 1, 2, 2, 4, 4, 8, 8, 8, 8, 1, 8, 16, 32, 8),
)
# MPICH's handles hold their size, but for those of pairs such as MPI_DOUBLE_INT.
_MPICH_BASIC = 0x4C
_MPICH_PAIRS = {0x8C000000 + number: size for number, size in enumerate((8, 12, 12, 6, 20))}
# Of each constructor, the arguments whose product counts the old type's copies. Lists are summed.
_FACTORS = {
    "contiguous": (0,),
    **dict.fromkeys(("vector", "hvector", "create_hvector"), (0, 1)),
    **dict.fromkeys(("create_indexed_block", "create_hindexed_block"), (0, 1)),
    **dict.fromkeys(("indexed", "hindexed", "create_hindexed"), (2,)),
    "dup": (),
}
_CREATES = re.compile(r"create_(struct|resized|subarray|darray|f90_\w+)")


def opens_liballprof2(line: str) -> bool:
    """It cannot read the clock until MPI_Init has returned, and writes zeros."""
    return bool(re.match(r"MPI_\w+:0[.,]00:(.*:)?0[.,]00\b", line, re.IGNORECASE))


def _numbers(listed: str) -> list[int]:
    return [int(each) for each in listed.split(",")] if listed else []


def _split(line: str) -> Record:
    """A list becomes two fields, its address and its elements, and a status becomes one."""
    line = _STATUS.sub(r"\1,\2", line.partition("#")[0].rstrip())
    line = _LIST.sub(lambda found: f":{(found[1] or '')[:-1].replace(';', ',')}:", line)
    name, start, *fields, end = line.split(":")
    name = spelt(name)
    if len(fields) + 1 == _WITH_STATUS.get(name):
        # MPI_STATUS_IGNORE is one digit, without a colon after it.
        fields, end = [*fields, end[:1]], end[1:]
    elif name.startswith("MPI_File_"):
        end = start
    return name, picoseconds(start), fields, picoseconds(end)


def _ended(name: str, fields: list[str]) -> int:
    """How many requests a wait or a test completed. A bare address stands for some lists."""
    if name in ("MPI_Wait", "MPI_Test"):
        return int(name == "MPI_Wait" or int(fields[1]) != 0)
    results = fields[2:] if fields[1].isdigit() else fields[3:]
    if name in ("MPI_Waitall", "MPI_Testall"):
        return int(fields[0]) if name == "MPI_Waitall" or int(results[0]) else 0
    # An index, or a number of requests. MPI_UNDEFINED is negative.
    found = int(results[0])
    return max(found, 0) if name.endswith("some") else int(found >= 0)


class _Handles(Communicators):
    """Each communicator is known by the handle that its creation returned."""

    def find(self, triple: str) -> Pausing[Communicator | None]:
        yield from ()
        handle, trace = int(triple), self.rank.trace
        if handle in (0, MPICH_WORLD):
            self.world_handle = handle
            return trace.world
        if handle in (1, MPICH_WORLD + 1):
            return trace.communicator([self.rank.rank], "self")
        made = (each.communicator for each in reversed(self._created) if each.address == handle)
        return next(made, None)


class Reader2(Reader):
    def __init__(self, rank: RankBuilder, shared: Shared, lines: Iterator[str]) -> None:
        super().__init__(rank, shared, lines)
        self.communicators = _Handles(rank, shared)
        self.types: dict[int, int | None] = dict(enumerate(_OPEN_MPI, 1))
        self.types |= _MPICH_PAIRS
        # The handle and the row, if any, of each request that has not ended, oldest first.
        self.pending: list[tuple[int, int | None]] = []
        self.name = ""

    def records(self) -> Iterator[Record]:
        """Times count from the end of MPI_Init, and stand while tracing is off."""
        origin, last, started, paused = None, 0, False, False
        for line in self.lines:
            if note := NOTE.match(line):
                origin = picoseconds(note[1]) if note[1] else origin
                paused = paused or note[2] == "0"
                continue
            self.name, start, fields, end = _split(line)
            if not started:
                started = self.name in names.INIT
                yield self.name, 0, fields, 0
                continue
            if origin is None or paused:
                origin, paused = start - last, False
            last = end - origin
            yield self.name, start - origin, fields, last

    def type_size(self, handle: str) -> int | None:
        number = int(handle) % 2**32
        return number >> 8 & 0xFF if number >> 24 == _MPICH_BASIC else self.types.get(number)

    def size(self, count: str, datatype: str) -> int:
        each = self.type_size(datatype)
        if not count or (each is None and int(count)):
            self.rank.trace.unsized.add(self.name)
        return int(count or 0) * (each or 0)

    def new_type_size(self, constructor: str, fields: list[str]) -> int | None:
        if constructor in ("struct", "create_struct"):
            sizes = [self.type_size(each) for each in fields[6].split(",") if each]
            if not sizes or None in sizes:
                return None
            return sum(n * (size or 0) for n, size in zip(_numbers(fields[2]), sizes, strict=True))
        if constructor == "create_resized":
            return self.type_size(fields[0])
        if constructor == "create_subarray":
            factors = _numbers(fields[4]) or None
        elif constructor in _FACTORS and all(fields[i] for i in _FACTORS[constructor]):
            factors = [sum(_numbers(fields[i])) for i in _FACTORS[constructor]]
        else:
            return None
        old = self.type_size(fields[-2])
        return None if factors is None or old is None else math.prod(factors) * old

    def call(self, name: str, fields: list[str]) -> Pausing[bool]:
        what = name.removeprefix("MPI_Type_")
        if what in ("size", "size_x"):
            self.types[int(fields[0]) % 2**32] = int(fields[1])
        elif what in _FACTORS or what == "struct" or _CREATES.fullmatch(what):
            self.types[int(fields[-1]) % 2**32] = self.new_type_size(what, fields)
        elif name == "MPI_Comm_size" and int(fields[0]) in (0, MPICH_WORLD):
            if int(fields[1]) != (files := len(self.rank.trace.ranks)):
                raise Mistake(
                    f"the run had {int(fields[1])} ranks, but there are {files} files. Put every "
                    "rank's file, and no other, in the folder."
                )
        elif name in ("MPI_Cancel", "MPI_Request_free"):
            self.abandon(int(fields[0]), cancelled=name == "MPI_Cancel")
            return True
        elif name in ("MPI_Start", "MPI_Startall"):
            return self.start_listed(fields[0] if name == "MPI_Start" else fields[2], fields[0])
        return (yield from super().call(name, fields))

    def collective(self, key: str, fields: list[str], immediate: bool) -> Pausing[bool]:
        """Without the list of all counts, a rank's own stands for it."""
        layout = LAYOUTS[key]
        if "N" in layout and "n" in layout and not fields[listed := layout.index("N")]:
            own = layout.index("n")
            if self.type_size(fields[own + 1]) is not None:
                fields[listed], fields[layout.index("t", listed)] = fields[own : own + 2]
            elif names.COLLECTIVES[key] in names.ROOTED:
                fields[listed] = "0"  # The root works in place.
        return (yield from super().collective(key, fields, immediate))

    def found(self, name: str, fields: list[str]) -> tuple[bool | None, str, str]:
        found = not names.is_poll(name) or int(fields[3]) != 0
        peer, tag = fields[-1].split(",") if found and "," in fields[-1] else fields[:2]
        return found, peer, tag

    def get_status(self, fields: list[str]) -> None:
        handle, complete = int(fields[0]), int(fields[1])
        for i, (held, row) in enumerate(self.pending if complete else []):
            if held == handle and row is not None:
                self.rank.wait([row])
                self.pending[i] = (handle, None)
                return
        self.rank.poll()

    def cartesian(self, new: Communicator, fields: list[str]) -> None:
        sides = _numbers(fields[3])
        if sides and math.prod(sides) == len(new.members):
            self.rank.trace.cartesian(new, sides, _numbers(fields[5]))

    def note(self, field: str) -> int:
        return int(field)

    def begin(self, address: int, rows: list[int]) -> None:
        self.pending.append((address, rows[0] if rows else None))

    def abandon(self, handle: int, *, cancelled: bool) -> None:
        found = next((i for i, (held, _) in enumerate(self.pending) if held == handle), None)
        if not cancelled:
            self.persistent.pop(handle, None)
        if found is None:
            return
        row = self.pending[found][1]
        if not cancelled:
            del self.pending[found]
        elif row is not None and self.rank.is_receive(row):
            self.rank.drop(row)
            self.pending[found] = (handle, None)

    def start_listed(self, listed: str, count: str) -> bool:
        """Without a list, a call that starts as many as are at rest starts those."""
        active = {handle for handle, _ in self.pending}
        handles = _numbers(listed) or [each for each in self.persistent if each not in active]
        return (bool(listed) or len(handles) == int(count)) and self.start(handles)

    def complete(self, name: str, fields: list[str]) -> bool:
        """Handles are read after the call, when only persistent requests still have one."""
        count = _ended(name, fields)
        single = name in ("MPI_Wait", "MPI_Test")
        named = [i for i, (held, _) in enumerate(self.pending) if single and held == int(fields[0])]
        certain = bool(named) or count == 0 or count >= len(self.pending)
        if not named and count == 1 and name != "MPI_Waitall":
            named = self.told_by(fields[-1])
            certain = certain or len(named) == 1
        chosen = set(named[:count] or range(min(count, len(self.pending))))
        rows = [row for i, (_, row) in enumerate(self.pending) if i in chosen and row is not None]
        self.pending = [each for i, each in enumerate(self.pending) if i not in chosen]
        self.rank.wait(rows)
        if not rows and names.is_poll(name):
            self.rank.poll()
        return certain

    def told_by(self, status: str) -> list[int]:
        """The pending receives whose tag a status has."""
        if status.count(",") != 1:
            return []
        tag = _numbers(status)[1]
        rows = ((i, row) for i, (_, row) in enumerate(self.pending) if row is not None)
        return [i for i, row in rows if self.rank.is_receive(row) and self.rank.tag(row) == tag]
