"""Turns the MPI calls of an OTF2 archive into the rows of the table."""

import functools
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from detour._base.errors import DetourError
from detour._native import Communicator, Mistake
from detour._readers.mpi import names, otf2_eztrace
from detour._readers.mpi.builder import RankBuilder, builders_for, calls_of
from detour._readers.mpi.otf2_calls import (
    FAILURES,
    FINALIZE,
    Call,
    blamed,
    calls_in,
    is_eztrace,
    is_named,
)
from detour._readers.mpi.otf2_sizes import Share, settle_sizes
from detour._readers.mpi.table import Calls, Mode

_NO_MESSAGE = 2**64 - 1  # the id in the event of a probe that does not match
_NO_PEER = 2**31  # MPI_PROC_NULL is negative, and is written without a sign
# Without an event inside, these had MPI_PROC_NULL as a peer or nothing to complete.
_MAY_BE_EMPTY = tuple(
    f"MPI_{stem}"
    for stem in (
        *("Wait", "Test", "Start", "Send", "Recv", "Isend", "Irecv", "Mrecv", "Imrecv"),
        *("Bsend", "Rsend", "Ssend", "Ibsend", "Irsend", "Issend"),
    )
)


def mpi_locations(archive: Any, anchor: Path) -> list[Any]:
    """The location of each world rank."""
    for group in archive.definitions.groups:
        if (
            is_named(group.group_type, "COMM_LOCATIONS")
            and is_named(group.paradigm, "MPI")
            and group.members
        ):
            return list(group.members)
    raise DetourError(f"{anchor}: it has no MPI ranks. Record the program with MPI events enabled.")


class _Reader:
    def __init__(self, rank: RankBuilder, ranks: dict[Any, int], eztrace: bool) -> None:
        self.rank, self.trace, self.ranks = rank, rank.trace, ranks
        self.eztrace = eztrace
        self.name = ""
        self.after_pause = False
        self.open: dict[int, int] = {}
        self.undescribed: dict[int, str] = {}
        self.communicators: dict[Any, Communicator | None] = {}
        self.probed: dict[int, int] = {}  # the row of a matching probe, by its message
        self.matched: dict[int, int] = {}  # the row of the probe, by the request of an MPI_Imrecv
        self.persistent_modes: set[Mode] = set()
        self.shares: list[Share] = []

    def call(self, call: Call) -> None:
        self.name, self.after_pause, self.rank.line = call.name, call.after_pause, call.number
        if call.name == FINALIZE:
            for name in self.undescribed.values():
                self.trace.count_unmodelled(name)
            self.rank.finalize(call.start)
            return
        self.rank.enter(call.name, call.start, call.end, call.thread)
        if call.name.endswith("end_init"):
            self.persistent_modes.add(names.send_mode(call.name))
        done: list[int] = []
        call.events.sort(key=lambda event: type(event).__name__ != "MpiRecv")
        outcomes = [self.record(event, done) for event in call.events]
        self.rank.wait(done)
        if True not in outcomes and names.is_poll(call.name):
            self.rank.poll()
        elif not outcomes and call.name == "MPI_Probe":
            self.rank.probe(None)
            return
        harmless = names.is_local(call.name) or call.name.startswith(_MAY_BE_EMPTY)
        # EZTrace records nothing about this one, whatever its peers.
        harmless &= not (self.eztrace and call.name.startswith("MPI_Sendrecv"))
        if False in outcomes or not (harmless or True in outcomes):
            self.trace.count_unmodelled(call.name)

    def communicator(self, comm: Any) -> Communicator | None:
        if comm not in self.communicators:
            found = None
            if type(comm).__name__ == "Comm":  # as opposed to an intercommunicator
                alone = is_named(comm.group.group_type, "COMM_SELF")
                members = [self.rank.rank] if alone else [self.ranks[m] for m in comm.group.members]
                if comm.name == "MPI_COMM_WORLD" and members == self.trace.world.members():
                    found = self.trace.world
                else:
                    found = self.trace.communicator(members, str(comm._ref))
            self.communicators[comm] = found
        return self.communicators[comm]

    def record(self, event: Any, done: list[int]) -> bool | None:
        """Returns whether the event is modelled, or None if it says nothing about that."""
        kind, rank = type(event).__name__, self.rank
        request: Any = getattr(event, "request_id", None)
        if kind in ("MpiProbe", "MpiMrecv", "MpiImrecvRequest", "MpiImrecv"):
            return self.probing(kind, event, done)
        if kind in ("MpiIrecvRequest", "NonBlockingCollectiveRequest"):
            self.open[request], self.undescribed[request] = rank.reserve(), self.name
            return True
        if kind in ("MpiIsendComplete", "MpiRequestCancelled"):
            self.undescribed.pop(request, None)
            if (row := self.open.pop(request, None)) is not None:
                if kind == "MpiRequestCancelled":
                    rank.drop(row)
                elif self.name != "MPI_Request_free":
                    done.append(row)
            return True
        if not hasattr(event, "communicator"):
            return None
        on = self.communicator(event.communicator)
        if on is None:
            return False
        if kind in ("MpiSend", "MpiIsend"):
            row = rank.send(on, event.receiver, event.msg_tag, event.msg_length, self.mode())
        elif hasattr(event, "sender"):
            row = rank.receive(on, event.sender, event.msg_tag, event.msg_length)
        elif (row := self.collective(event, on)) is None:
            return False
        if kind == "MpiIsend":
            self.open[request] = row
        elif request is not None:
            if self.undescribed.pop(request, None) is not None:
                row = self.open.pop(request)
                rank.move_last(row)
                if kind == "NonBlockingCollectiveComplete":
                    self.shares[-1] = self.shares[-1]._replace(row=row)
            elif not self.after_pause:
                raise Mistake(f"request {request} ends but never began. Record the whole run.")
            done.append(row)
        elif kind != "MpiCollectiveEnd":
            done.append(row)
        return True

    def mode(self) -> Mode:
        """Nothing ties a started send to the call that defined it, so all those must agree."""
        if self.name.startswith("MPI_Start") and len(self.persistent_modes) == 1:
            return next(iter(self.persistent_modes))
        return names.send_mode(self.name)

    def probing(self, kind: str, event: Any, done: list[int]) -> bool:
        """A matching probe stands for the receive, which later tells its size."""
        rank = self.rank
        if kind == "MpiProbe":
            on = self.communicator(event.communicator)
            if on is None or event.sender >= _NO_PEER:
                self.probed[event.message_id] = rank.reserve()
            elif event.message_id in (_NO_MESSAGE, None):
                rank.probe(on, event.sender, event.tag)
            else:
                done.append(rank.receive(on, event.sender, event.tag, 0))
                self.probed[event.message_id] = done[-1]
            return on is not None
        if kind == "MpiImrecvRequest":
            self.matched[event.request_id] = self.probed.pop(event.message_id)
        elif kind == "MpiImrecv":
            rank.resize(self.matched.pop(event.request_id), event.msg_length)
        else:
            rank.resize(self.probed.pop(event.message_id), event.msg_length)
        rank.take_matched()
        return True

    def collective(self, event: Any, on: Communicator) -> int | None:
        key = str(event.collective_op).rpartition(".")[2].lower()
        if key not in names.COLLECTIVES:
            return None
        kind = names.COLLECTIVES[key]
        root = event.root if kind in names.ROOTED else 0
        sent, received = int(event.size_sent), int(event.size_received)
        row = self.rank.collective(kind, on, root, max(sent, received))
        self.shares.append(Share(self.rank, row, key, on, root, sent, received))
        return row


def _note_grids(archive: Any, readers: list[_Reader]) -> None:
    """Score-P also describes threads and hardware as grids, and the slices of MPI_Cart_sub."""
    grids = {grid.communicator: grid for grid in archive.definitions.cart_topologies}
    for comm, grid in grids.items():
        group = getattr(comm, "group", None)
        if group is None or not is_named(group.paradigm, "MPI") or not group.members:
            continue
        whole = grids.get(comm.parent)
        if whole and len(whole.dimensions) > len(grid.dimensions):
            continue
        reader = readers[readers[0].ranks[group.members[0]]]
        sides = [axis.size for axis in grid.dimensions]
        periodic = [is_named(axis.cart_periodicity, "TRUE") for axis in grid.dimensions]
        on = reader.communicator(comm)
        if on and math.prod(sides) == on.size:
            reader.trace.cartesian(on, sides, list(map(int, periodic)))


def files_of(anchor: Path) -> list[Path]:
    files = [anchor, anchor.with_suffix(".def"), *sorted(anchor.with_suffix("").glob("*"))]
    return [file for file in files if file.is_file()]


def read_events(archive: Any, anchor: Path) -> Calls:
    locations = mpi_locations(archive, anchor)
    folder = anchor.with_suffix("")
    files = [folder / f"{location._ref}.evt" for location in locations]
    for number, file in enumerate(files):
        if not file.exists() and not any(folder.parent.glob("*.sion")):
            raise DetourError(
                f"{file}: the file of rank {number} is missing. Copy the whole archive."
            )
    builders = builders_for(files, unit="event")
    ranks = {location: number for number, location in enumerate(locations)}
    eztrace = is_eztrace(archive)
    readers = [_Reader(rank, ranks, eztrace) for rank in builders]
    for rank in builders:
        rank.line = 0
    calls: Iterable[Call] = calls_in(archive, locations, builders)
    if eztrace:

        @functools.cache
        def members(comm: Any, rank: int) -> list[int]:
            found = readers[rank].communicator(comm)
            return found.members() if found else []

        calls = otf2_eztrace.completed(calls, members)
    for call in calls:
        try:
            readers[call.rank].call(call)
        except FAILURES as failure:
            raise blamed(builders[call.rank], failure) from None
    for rank in builders:
        rank.require_finished()
    _note_grids(archive, readers)
    settle_sizes([share for reader in readers for share in reader.shares], eztrace=eztrace)
    return calls_of(builders, files_of(anchor))
