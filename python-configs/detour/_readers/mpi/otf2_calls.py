"""Gathers the events of an OTF2 archive into the MPI calls of each rank, from all its threads."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from detour._base.errors import DetourError
from detour._native import Mistake
from detour._readers.mpi import names
from detour._readers.mpi.builder import RankBuilder

FINALIZE = "MPI_Finalize"
FAILURES = (Mistake, LookupError, ValueError, AttributeError)
_ENTERING = ("Enter", "CallingContextEnter")
_LEAVING = ("Leave", "CallingContextLeave")
# EZTrace records neither MPI_Init nor MPI_Finalize, and has this region between them.
_WORKING = "Working"


@dataclass(slots=True)
class Call:
    """Times are picoseconds of the program's recorded life. `number` counts the rank's events."""

    rank: int
    number: int
    name: str
    start: int
    end: int = 0
    events: list[Any] = field(default_factory=list)
    after_pause: bool = False
    thread: int = 0


def is_named(value: Any, name: str) -> bool:
    return str(value).rpartition(".")[2] == name


def blamed(rank: RankBuilder, failure: Exception) -> DetourError:
    undefined = "the event refers to something undefined. Copy the whole archive again."
    return rank.error(failure if isinstance(failure, Mistake) else undefined)


def is_eztrace(archive: Any) -> bool:
    return any(region.name == "EZTrace finalize" for region in archive.definitions.regions)


@lru_cache(maxsize=1024)
def _mpi_name(region: str) -> str | None:
    """Fortran's functions may be spelt like mpi_send_, and those with large counts end in _c."""
    if region.startswith("mpi_") and region.endswith("_"):
        return "MPI_" + region[4:].rstrip("_").capitalize()
    return region.removesuffix("_c") if region.startswith("MPI_") else None


class _Clock:
    """It stands while recording is off, and while the tool writes its buffer to disk."""

    def __init__(self, resolution: int, origin: int | None = None) -> None:
        self.resolution, self.origin = resolution, origin
        self.off_since: int | None = None
        self._starts: list[int] = []
        self._stops: list[int] = []
        self._skipped = [0]

    def skip(self, start: int, stop: int) -> None:
        start = max([start, *self._stops[-1:]])
        if self.origin is not None and stop > start:
            self._starts.append(start)
            self._stops.append(stop)
            self._skipped.append(self._skipped[-1] + stop - start)

    def time(self, ticks: int) -> int:
        if past := bisect.bisect(self._starts, ticks):
            ticks = max(ticks, self._stops[past - 1]) - self._skipped[past]
        return ((ticks - (self.origin or 0)) * 10**12 + self.resolution // 2) // self.resolution


@dataclass
class _Thread:
    number: int  # 0 for the main thread
    events: int = 0
    depth: int = 0
    call: Call | None = None


class _Process:
    def __init__(self, rank: RankBuilder, resolution: int, eztrace: bool) -> None:
        self.rank, self.eztrace = rank, eztrace
        self.clock = _Clock(resolution)
        self.events = 0
        self.finished = self.resumed = False

    def finalize(self, ticks: int) -> Call | None:
        if self.finished or self.clock.origin is None:
            return None
        self.finished = True
        return Call(self.rank.rank, self.events, FINALIZE, self.clock.time(ticks))

    def event(self, thread: _Thread, event: Any) -> Call | None:
        """Returns the call that the event ends, if any."""
        kind = type(event).__name__
        if kind in _ENTERING or kind in _LEAVING:
            region = getattr(event, "calling_context", event).region.name
            if name := _mpi_name(region):
                if kind in _ENTERING:
                    return self.enter(thread, name, event.time)
                return self.leave(thread, event.time)
            if self.eztrace and thread.number == 0:
                if region == _WORKING and self.clock.origin is None:
                    self.clock.origin = event.time
                elif region == "EZTrace finalize" or (region == _WORKING and kind in _LEAVING):
                    return self.finalize(event.time)
        elif kind.startswith(("Mpi", "NonBlockingCollective")):
            if thread.call is None:
                raise Mistake(f"{kind} lies outside an MPI call. Record without filtering MPI.")
            thread.call.events.append(event)
        elif kind == "BufferFlush" and thread.number == 0:
            self.clock.skip(event.time, event.stop_time)
        elif kind == "MeasurementOnOff":
            self.switch(is_named(event.measurement_mode, "ON"), event.time)
        return None

    def switch(self, on: bool, ticks: int) -> None:
        clock = self.clock
        if not on and clock.off_since is None:
            clock.off_since = ticks
        elif on and clock.off_since is not None:
            clock.skip(clock.off_since, ticks)
            clock.off_since = None
            self.resumed = True
            if clock.origin is None:
                clock.origin = ticks

    def enter(self, thread: _Thread, name: str, ticks: int) -> Call | None:
        thread.depth += 1
        if thread.depth > 1:
            return None
        thread.call = Call(self.rank.rank, 0, name, self.clock.time(ticks))
        return self.finalize(ticks) if name == FINALIZE else None

    def leave(self, thread: _Thread, ticks: int) -> Call | None:
        thread.depth = max(thread.depth - 1, 0)
        if thread.depth or (call := thread.call) is None:
            return None
        thread.call = None
        if self.finished:
            return None
        if self.clock.origin is None or call.name in names.INIT:
            self.rank.trace.count(call.name)
            if call.name in names.INIT:
                self.clock = _Clock(self.clock.resolution, origin=ticks)
            elif not names.is_local(call.name):
                raise Mistake(f"{call.name} comes before MPI_Init. Record the whole run.")
            return None
        call.number, call.end = self.events, self.clock.time(ticks)
        call.after_pause, call.thread = self.resumed, thread.number
        # Another thread may have begun it before MPI_Init returned, or before a pause.
        call.start = min(max(call.start, 0), call.end) if thread.number else call.start
        return call


def calls_in(archive: Any, mains: list[Any], ranks: list[RankBuilder]) -> Iterator[Call]:
    """In the order in which they end. `mains` has the location of each rank's main thread."""
    eztrace = is_eztrace(archive)
    processes = [_Process(rank, archive.timer_resolution, eztrace) for rank in ranks]
    of_group = {main.group: process for main, process in zip(mains, processes, strict=True)}
    threads = {
        location: (of_group[location.group], _Thread(number))
        for number, location in enumerate(archive.definitions.locations, start=1)
        if location.group in of_group
    }
    threads |= {main: (p, _Thread(0)) for main, p in zip(mains, processes, strict=True)}
    for location, event in archive.events:
        if location not in threads:
            continue
        process, thread = threads[location]
        process.events += 1
        thread.events += 1
        process.rank.line = process.events
        try:
            # EZTrace declares two events for every thread.
            if 0 < location.number_of_events < thread.events and not eztrace:
                raise Mistake("it has more events than it declares. Copy the whole archive again.")
            call = process.event(thread, event)
        except FAILURES as failure:
            raise blamed(process.rank, failure) from None
        if call:
            yield call
    for main in mains:
        process, thread = threads[main]
        off, whole = process.clock.off_since, thread.events >= main.number_of_events
        if whole and off is not None and (last := process.finalize(off)):
            yield last
