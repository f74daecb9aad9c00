"""Reads one rank's lines of liballprof, each of which is a `name:start:arguments:end`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from detour._readers.mpi import names
from detour._readers.mpi.builder import Communicator, Mistake, RankBuilder
from detour._readers.mpi.cells import Role
from detour._readers.mpi.liballprof_communicators import Communicators, Pausing, Shared
from detour._readers.mpi.table import ANY, Kind, Mode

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
        self.persistent: dict[int, tuple[Mode | None, Communicator | None, list[str]]] = {}
        # The address and the row, if any, of each message that a probe matched, oldest first.
        self.matched: list[tuple[str, int | None]] = []
        self.last_improbe: dict[str, int | None] = {}  # by the address of its message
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
        origin, last = None, 0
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
                if origin <= start <= end < last:  # The clock was set back, which is no overlap.
                    start = end = last
                last = end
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
            mode = None if found[2].lower() == "recv" else names.send_mode(name)
            on = yield from find(fields[5])
            if found[3]:
                self.persistent[self.note(fields[6])] = (mode, on, fields[1:5])
                return True
            rows = self.message(mode, on, fields[1:5])
            if found[1]:
                self.begin(self.note(fields[6]), rows)
            else:
                self.rank.wait(rows)
            return on is not None
        if name in ("MPI_Sendrecv", "MPI_Sendrecv_replace"):
            on = yield from find(fields[-2])
            incoming = fields[6:10] if name == "MPI_Sendrecv" else fields[1:3] + fields[5:7]
            rows = self.message(None, on, incoming) + self.message(Mode.STANDARD, on, fields[1:5])
            self.rank.wait(rows)
            return on is not None
        if name in ("MPI_Probe", "MPI_Iprobe", "MPI_Mprobe", "MPI_Improbe"):
            on = yield from find(fields[2])
            self.probe(name, on, fields)
            return on is not None or name == "MPI_Iprobe"
        if name in ("MPI_Mrecv", "MPI_Imrecv"):
            return self.receive_matched(name, fields)
        if (key := names.collective_name(name)) in LAYOUTS:
            return (yield from self.collective(key, fields, name.startswith("MPI_I")))
        if name in ("MPI_Comm_split", "MPI_Comm_dup", "MPI_Cart_create", "MPI_Graph_create"):
            parent = yield from find(fields[0])
            if parent and name == "MPI_Comm_split":
                colour, order, address = map(int, fields[1:])
                yield from self.communicators.split(parent, colour, order, address)
            elif parent:
                new = self.communicators.duplicate(parent, int(fields[-1]))
                if name == "MPI_Cart_create":
                    self.cartesian(new, fields)
            return False
        if name in ("MPI_Comm_rank", "MPI_Comm_size"):
            yield from find(fields[0])
        elif name == "MPI_Comm_free":
            self.communicators.free(int(fields[0]))
        elif name == "MPI_Request_get_status":
            self.get_status(fields)
        elif name != "MPI_Test_cancelled" and name.startswith(("MPI_Wait", "MPI_Test")):
            return self.complete(name, fields)
        elif name in ("MPI_Start", "MPI_Startall"):
            return self.start(self.addresses(name, fields))
        elif name in ("MPI_Cancel", "MPI_Request_free"):
            request = self.open.pop(int(fields[0]), None)
            if request and name == "MPI_Cancel" and self.rank.is_receive(request.row):
                self.rank.drop(request.row)
        return names.is_local(name)

    def source(self, peer: str) -> int | None:
        """None for MPI_PROC_NULL."""
        anybody = -2 if self.mpich else -1
        return ANY if int(peer) == anybody else int(peer) if int(peer) >= 0 else None

    def message(self, mode: Mode | None, on: Communicator | None, fields: list[str]) -> list[int]:
        """A send in that mode, or without one a receive."""
        count, datatype, peer, tag = fields
        size, other = self.size(count, datatype), self.source(peer)
        if on is None or other is None:
            return []
        if mode is None:
            return [self.rank.receive(on, other, int(tag), size)]
        return [] if other == ANY else [self.rank.send(on, other, int(tag), size, mode)]

    def found(self, name: str, fields: list[str]) -> tuple[bool | None, str, str]:
        """Whether a probe found a message, if that is known, and its source and tag."""
        return None if names.is_poll(name) else True, fields[0], fields[1]

    def probe(self, name: str, on: Communicator | None, fields: list[str]) -> None:
        found, peer, tag = self.found(name, fields)
        source, row = self.source(peer), None
        if found is False or (found is None and name == "MPI_Iprobe"):
            self.rank.poll()
        elif name in ("MPI_Probe", "MPI_Iprobe"):
            if on and source is not None:
                self.rank.probe(on, source, int(tag))
        else:
            if on and source is not None:
                row = self.rank.receive(on, source, int(tag), 0)
                self.rank.wait([self.rank.cast(row, Role.KEPT if found else Role.POLL)])
            if found:
                self.matched.append((fields[-2], row))
            else:
                self.last_improbe[fields[-2]] = row

    def receive_matched(self, name: str, fields: list[str]) -> bool:
        """The last MPI_Improbe with the message's address is the one that found it."""
        _, count, datatype, address, request = fields
        addresses = [held for held, _ in self.matched]
        if address in addresses:
            _, row = self.matched.pop(addresses.index(address))
        elif address in self.last_improbe:
            row = self.last_improbe.pop(address)
        elif self.matched:
            _, row = self.matched.pop(0)
        elif self.last_improbe:
            _, row = self.last_improbe.popitem()
        else:
            return False
        if row is not None:
            self.rank.resize(self.rank.cast(row, Role.KEPT), self.size(count, datatype))
        taken = [self.rank.take_matched()]
        if name == "MPI_Imrecv":
            self.begin(self.note(request), taken)
        else:
            self.rank.wait(taken)
        return True

    def get_status(self, fields: list[str]) -> None:
        """Whatever it found, a wait or a test for the request is still to come."""
        self.rank.poll()

    def cartesian(self, new: Communicator, fields: list[str]) -> None:
        """The format has only the addresses of the sides."""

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
            mode, on, fields = self.persistent.get(address, (None, None, []))
            modelled &= on is not None
            self.begin(address, self.message(mode, on, fields) if on else [])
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
                self.rank.cast(request.last_poll, Role.POLL)
            request.last_poll = waits[request.row]
            if certain:
                del self.open[address]
        if named:
            return certain
        if names.is_poll(name):
            self.rank.poll()
        # An address never seen before holds a copy of some request, and the wait is lost.
        return not addresses or addresses[0] in self.seen
