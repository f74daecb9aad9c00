"""Adds what EZTrace 2.0 leaves out: what each MPI_Irecv received, and where each request ended."""

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from detour._readers.mpi.otf2_calls import Call

# The rank of MPI_PROC_NULL is negative, and is written without a sign.
_NO_PEER = 2**31
_MESSAGES = ("MpiSend", "MpiIsend", "MpiRecv")
_COMPLETING = ("MPI_Wait", "MPI_Test")

# How far a rank has come: its collectives on all ranks, and its waits since the last.
Stage = tuple[int, int]


class MpiIrecv(NamedTuple):
    """Like OTF2's event of this name."""

    sender: int
    communicator: Any
    msg_tag: int
    msg_length: int
    request_id: int


class MpiIsendComplete(NamedTuple):
    request_id: int


@dataclass(frozen=True)
class _Message:
    stage: Stage
    time: int
    sender: int
    event: Any


def _kind(event: Any) -> str:
    return type(event).__name__


def _completes(call: Call, following: Call | None) -> bool:
    """Of tests in a row, only the last can be taken to have succeeded."""
    if call.name.startswith("MPI_Test"):
        again = following is not None and following.name.startswith(_COMPLETING)
        return call.name != "MPI_Test_cancelled" and not again
    return call.name.startswith("MPI_Wait")


def _staged(calls: list[Call], ranks: int) -> list[tuple[Call, Stage, bool]]:
    staged, collectives, waits = [], 0, 0
    for call, following in itertools.zip_longest(calls, calls[1:]):
        staged.append((call, (collectives, waits), completes := _completes(call, following)))
        waits += completes
        for event in call.events:
            if (
                _kind(event) == "MpiCollectiveEnd"
                and len(event.communicator.group.members) == ranks
            ):
                collectives, waits = collectives + 1, 0
    return staged


def _peer(event: Any) -> int:
    return int(event.sender if _kind(event) == "MpiRecv" else event.receiver)


def _take(inbox: dict[int, deque[_Message]], stage: Stage, end: int) -> _Message | None:
    """The oldest message that can have arrived. The stage makes up for clocks that differ."""
    ready = [q for q in inbox.values() if q and (q[0].time <= end or q[0].stage <= stage)]
    if not ready:
        return None
    return min(ready, key=lambda queue: (queue[0].stage, queue[0].time)).popleft()


def _complete(staged: list[tuple[Call, Stage, bool]], inbox: dict[int, deque[_Message]]) -> None:
    """A wait for one request ends the oldest, and any other ends all that it can."""
    numbers = itertools.count()
    pending: list[tuple[int, bool]] = []
    for call, stage, completes in staged:
        for event in call.events:
            if _kind(event) in ("MpiIsend", "MpiIrecvRequest"):
                # It records the address of the request, which a program may use for many.
                event.request_id = next(numbers)
                pending.append((event.request_id, _kind(event) == "MpiIsend"))
        if not completes:
            continue
        most = len(pending) if call.name.endswith(("all", "some")) else 1
        left, starved = [], False
        for request, sends in pending:
            message = None if sends or starved or not most else _take(inbox, stage, call.end)
            if message:
                sent = message.event
                about = (message.sender, sent.communicator, sent.msg_tag, sent.msg_length)
                call.events.append(MpiIrecv(*about, request))
            elif sends and most:
                call.events.append(MpiIsendComplete(request))
            else:
                left.append((request, sends))
                starved = True
                continue
            most -= 1
        pending = left


def completed(calls: Iterable[Call], members: Callable[[Any, int], Sequence[int]]) -> list[Call]:
    """The calls, rank after rank. `members` gives the world ranks in a rank's communicator.

    The messages that no recorded receive took go to a rank's MPI_Irecv calls in turn.
    """
    by_rank: dict[int, list[Call]] = defaultdict(list)
    for call in calls:
        call.events = [e for e in call.events if _kind(e) not in _MESSAGES or _peer(e) < _NO_PEER]
        by_rank[call.rank].append(call)
    everything = list(itertools.chain.from_iterable(by_rank.values()))
    if any(_kind(event) == "MpiIrecv" for call in everything for event in call.events):
        return everything
    taken: Counter[tuple[int, int, Any, int]] = Counter()
    for call in everything:
        call.events = [event for event in call.events if _kind(event) != "MpiIsendComplete"]
        for event in call.events:
            if _kind(event) == "MpiRecv":
                sender = members(event.communicator, call.rank)[event.sender]
                taken[sender, call.rank, event.communicator, event.msg_tag] += 1
    staged = {rank: _staged(listed, len(by_rank)) for rank, listed in by_rank.items()}
    inboxes: dict[int, dict[int, deque[_Message]]] = defaultdict(lambda: defaultdict(deque))
    for rank, listed in staged.items():
        for call, stage, _ in listed:
            for event in call.events:
                if _kind(event) not in ("MpiSend", "MpiIsend"):
                    continue
                group = members(event.communicator, rank)
                channel = (rank, group[event.receiver], event.communicator, event.msg_tag)
                taken[channel] -= 1
                if taken[channel] < 0:
                    message = _Message(stage, call.start, group.index(rank), event)
                    inboxes[channel[1]][rank].append(message)
    for rank, listed in staged.items():
        _complete(listed, inboxes[rank])
    return everything
