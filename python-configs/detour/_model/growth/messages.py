"""Pairs a trace's sends with its receives."""

import dataclasses
from typing import Self

import numpy as np

from detour._model.growth.arrays import Flags, Numbers, groups_of, largest_in, sorting
from detour._readers.mpi.table import ANY, Calls, Column, Kind


def owners(calls: Calls) -> Numbers:
    """The rank of each row."""
    return np.repeat(np.arange(len(calls.starts) - 1), np.diff(calls.starts))


def so_far(calls: Calls, amounts: Numbers) -> Numbers:
    """For each row, the sum of its rank's amounts up to and with its own."""
    return np.concatenate([np.cumsum(part) for part in np.split(amounts, calls.starts[1:-1])])


@dataclasses.dataclass(frozen=True)
class Messages:
    """Rank after rank, in the order in which they were sent."""

    send: Numbers  # rows of the trace
    receive: Numbers
    source: Numbers
    target: Numbers
    tag: Numbers
    size: Numbers
    epoch: Numbers  # how many collectives of all ranks came before the send
    work: Numbers  # the sender's computation before it, in picoseconds

    def __len__(self) -> int:
        return len(self.send)

    def where(self, chosen: Flags | Numbers) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))


def paired(calls: Calls) -> Messages | None:
    """None if a receive takes any source, or if the sends and the receives do not add up."""
    rows, ranks = calls.rows, owners(calls)
    kind, peer, tag = rows[:, Column.KIND], rows[:, Column.PEER], rows[:, Column.TAG]
    sends, receives = np.flatnonzero(kind == Kind.ISEND), np.flatnonzero(kind == Kind.IRECV)
    if len(sends) != len(receives) or (peer[receives] == ANY).any():
        return None
    both = np.concatenate([sends, receives])
    channel = groups_of(
        rows[both, Column.COMMUNICATOR],
        np.concatenate([ranks[sends], peer[receives]]),
        np.concatenate([peer[sends], ranks[receives]]),
    )
    # Where a receive takes any tag, messages are taken in their order.
    by_order = largest_in(channel, (tag[both] == ANY).astype(np.int64)) > 0
    sent, taken = np.split(groups_of(channel, np.where(by_order, ANY, tag[both])), 2)
    sent_order, taken_order = sorting(sent), sorting(taken)
    if not np.array_equal(sent[sent_order], taken[taken_order]):
        return None
    partner = np.empty_like(sends)
    partner[sent_order] = receives[taken_order]
    whole = np.array([len(members) == len(calls.files) for members in calls.communicators])
    meetings = (kind >= Kind.BARRIER) & whole[rows[:, Column.COMMUNICATOR]]
    return Messages(
        send=sends,
        receive=partner,
        source=ranks[sends],
        target=peer[sends],
        tag=tag[sends],
        size=rows[sends, Column.SIZE],
        epoch=so_far(calls, meetings.astype(np.int64))[sends],
        work=so_far(calls, rows[:, Column.COMPUTE])[sends],
    )
