"""Reads one rank's lines of liballprof, each of which is a `name:start:arguments:end`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from detour._readers.mpi import names
from detour._readers.mpi.builder import Communicator, Mistake, RankBuilder
from detour._readers.mpi.liballprof_communicators import Communicators, Pausing, Shared
from detour._readers.mpi.table import ANY, Kind

MPICH_WORLD = 0x44000000
_MESSAGE = re.compile(r"MPI_(I?)([brs]?send|recv)(_init)?", re.IGNORECASE)
_TIME = re.compile(r"(\d+)(?:[.,](\d*))?")

# A letter for each field: n count, N list of counts, t datatype, r root, c communicator, - other.
# Where two sides are given, the sending one is first. A list follows its own address.
LAYOUTS = {
    "barrier": "c",
    "bcast": "-ntrc",
    "reduce": "--nt-rc",
    **dict.fromkeys(("allreduce", "scan", "exscan", "reduce_scatter_block"), "--nt-c"),
    **dict.fromkeys(("gather", "scatter"), "-nt-ntrc"),
    **dict.fromkeys(("allgather", "alltoall"), "-nt-ntc"),
    "gatherv": "-nt--N--trc",
    "scatterv": "--N--t-ntrc",
    "allgatherv": "-nt--N--tc",
    "alltoallv": "--N--t--N--tc",
    "reduce_scatter": "---Nt-c",
}


def picoseconds(microseconds: str) -> int:
    found = _TIME.fullmatch(microseconds)
    if not found:
        raise ValueError(microseconds)
    return int(found[1] + (found[2] or "")[:6].ljust(6, "0"))


def spelt(name: str) -> str:
    if name[:4].upper() != "MPI_":
        raise ValueError(name)
    return "MPI_" + name[4:].capitalize()


# A call's name, its start in picoseconds, its arguments and its end.
Record = tuple[str, int, list[str], int]


@dataclass
class _Request:
    row: int
    last_poll: int | None = None  # the wait row that stands unless a later call names the request


class Reader:
    def __init__(self, rank: RankBuilder, shared: Shared, lines: Iterator[str]) -> None:
        self.rank, self.lines = rank, lines
        self.communicators = Communicators(rank, shared)
        self.open: dict[int, _Request] = {}
        self.seen: set[int] = set()
        self.persistent: dict[int, tuple[bool, Communicator | None, list[str]]] = {}
        self.stride = 8

    @property
    def mpich(self) -> bool:
        return self.communicators.world_handle == MPICH_WORLD

    def records(self) -> Iterator[Record]:
        started = False
        for line in self.lines:
            if line[0] == "#":
                continue
            name, start, *fields, end = line.split(":")
            name = spelt(name)
            # The clock is not read before MPI_Init returns, nor after MPI_Finalize is called.
            timed = started and name != "MPI_Finalize"
            yield (
                name,
                picoseconds(start) if started else 0,
                fields,
                picoseconds(end) if timed or name in names.INIT else 0,
            )
            started = started or name in names.INIT

    def read(self) -> Pausing[None]:
        origin = None
        for name, start, fields, end in self.records():
            if origin is None:
                self.rank.trace.counts[name] += 1
                if name in names.INIT:
                    origin = end
                elif not names.is_local(name):
                    raise Mistake(f"{name} comes before MPI_Init. Copy the whole file.")
            elif name == "MPI_Finalize":
                self.rank.finalize(start - origin)
            else:
                self.rank.enter(name, start - origin, end - origin)
                if not (yield from self.call(name, fields)):
                    self.rank.trace.unmodelled[name] += 1

    def size(self, count: str, datatype: str) -> int:
        _, each, _ = datatype.split(",")
        return int(count) * int(each)

    def call(self, name: str, fields: list[str]) -> Pausing[bool]:
        """Returns whether the call is local or modelled."""
        find = self.communicators.find
        if found := _MESSAGE.fullmatch(name):
            sends, on = found[2].lower() != "recv", (yield from find(fields[5]))
            if found[3]:
                self.persistent[self.note(fields[6])] = (sends, on, fields[1:5])
                return True
            rows = self.message(sends, on, fields[1:5])
            if found[1]:
                self.begin(self.note(fields[6]), rows)
            else:
                self.rank.wait(rows)
            return on is not None
        if name in ("MPI_Sendrecv", "MPI_Sendrecv_replace"):
            on = yield from find(fields[-2])
            incoming = fields[6:10] if name == "MPI_Sendrecv" else fields[1:3] + fields[5:7]
            self.rank.wait(self.message(False, on, incoming) + self.message(True, on, fields[1:5]))
            return on is not None
        if (key := names.collective_name(name)) in LAYOUTS:
            return (yield from self.collective(key, fields, name.startswith("MPI_I")))
        if name in ("MPI_Comm_split", "MPI_Comm_dup", "MPI_Cart_create", "MPI_Graph_create"):
            parent = yield from find(fields[0])
            if parent and name == "MPI_Comm_split":
                colour, order, address = map(int, fields[1:])
                yield from self.communicators.split(parent, colour, order, address)
            elif parent:
                self.communicators.duplicate(parent, int(fields[-1]))
            return False
        if name in ("MPI_Comm_rank", "MPI_Comm_size"):
            yield from find(fields[0])
        elif name == "MPI_Comm_free":
            self.communicators.free(int(fields[0]))
        elif name != "MPI_Test_cancelled" and name.startswith(("MPI_Wait", "MPI_Test")):
            return self.complete(name, fields)
        elif name in ("MPI_Start", "MPI_Startall"):
            return self.start(self.addresses(name, fields))
        elif name in ("MPI_Cancel", "MPI_Request_free"):
            request = self.open.pop(int(fields[0]), None)
            if request and name == "MPI_Cancel" and self.rank.is_receive(request.row):
                self.rank.drop(request.row)
                if request.last_poll is not None:
                    self.rank.drop(request.last_poll)
        return names.is_local(name)

    def message(self, sends: bool, on: Communicator | None, fields: list[str]) -> list[int]:
        count, datatype, peer, tag = fields
        size, other = self.size(count, datatype), int(peer)
        anybody = -2 if self.mpich else -1
        if on is None or (other < 0 and (sends or other != anybody)):
            return []
        start = self.rank.send if sends else self.rank.receive
        return [start(on, max(other, ANY), int(tag), size)]

    def collective(self, key: str, fields: list[str], immediate: bool) -> Pausing[bool]:
        layout = LAYOUTS[key] + "-" * immediate
        pairs = list(zip(layout, fields, strict=True))
        on = yield from self.communicators.find(fields[layout.index("c")])
        if on is None:
            return False
        kind = names.COLLECTIVES[key]
        root = int(fields[layout.index("r")]) if "r" in layout else 0
        is_root = on.members[on.check(root)] == self.rank.rank
        counts = [text for letter, text in pairs if letter in "nN"]
        types = [text for letter, text in pairs if letter == "t"]
        size = 0
        if counts:
            # The other side is ignored by MPI, or may be MPI_IN_PLACE.
            sending = (kind == Kind.GATHER and not is_root) or (kind == Kind.SCATTER and is_root)
            side = 0 if sending else -1
            parts = [self.size(count, types[side]) for count in counts[side].split(",")]
            own = kind in names.ROOTED and len(parts) > 1
            size = parts[root] if own else sum(parts) // len(parts)
        row = self.rank.collective(kind, on, root, size, varying=key in names.VARYING)
        if immediate:
            self.begin(self.note(fields[-1]), [row])
        return True

    def note(self, field: str) -> int:
        """A request is a pointer, or a 4-byte integer in MPICH and in Fortran."""
        address = int(field)
        self.seen.add(address)
        if self.mpich or address % 8 == 4:
            self.stride = 4
        return address

    def begin(self, address: int, rows: list[int]) -> None:
        self.open.pop(address, None)
        for row in rows:
            self.open[address] = _Request(row)

    def addresses(self, name: str, fields: list[str]) -> range:
        several = name.endswith(("all", "any", "some"))
        count, first = (int(fields[0]), int(fields[1])) if several else (1, int(fields[0]))
        if not 0 <= count < 2**31:
            raise ValueError(count)
        return range(first, first + count * self.stride, self.stride)

    def start(self, addresses: Sequence[int]) -> bool:
        if len(addresses) > len(self.persistent):
            return False
        modelled = True
        for address in addresses:
            sends, on, fields = self.persistent.get(address, (False, None, []))
            modelled &= on is not None
            self.begin(address, self.message(sends, on, fields) if on else [])
        return modelled

    def complete(self, name: str, fields: list[str]) -> bool:
        """The format omits what a test found, so the last call to name a request completes it."""
        addresses = self.addresses(name, fields)
        if len(addresses) <= len(self.open):
            named = [address for address in addresses if address in self.open]
        else:
            named = sorted(address for address in self.open if address in addresses)
        waits = self.rank.wait(self.open[address].row for address in named)
        certain = name in ("MPI_Wait", "MPI_Waitall") or ("Wait" in name and len(named) == 1)
        for address in named:
            request = self.open[address]
            if request.last_poll is not None:
                self.rank.drop(request.last_poll)
            request.last_poll = waits[request.row]
            if certain:
                del self.open[address]
        if named:
            return certain
        # An address never seen before holds a copy of some request, and the wait is lost.
        return not addresses or addresses[0] in self.seen
