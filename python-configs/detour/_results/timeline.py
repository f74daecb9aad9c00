"""The work of some ranks, piece by piece, and the messages that join it."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]

COMPUTE, SEND, RECEIVE = range(3)
# An engine's rows have a timeline's five columns, and then a message's peer, size and label.
ENGINE_COLUMNS = 8
_NO_MESSAGE = np.array([-1, 0, -1])


def _partners(rows: Rows) -> Rows:
    """Messages between two ranks that have one label are received in the order of their sends."""
    partners = np.full(len(rows), -1)
    ends = np.flatnonzero(np.isin(rows[:, 5], rows[:, 0]))
    rank, activity, peer, label = rows[ends][:, [0, 1, 5, 7]].T
    sends = activity == SEND
    keys = np.stack((label, np.where(sends, peer, rank), np.where(sends, rank, peer)))
    order = np.lexsort((activity, *keys))
    ends, sends = ends[order], sends[order]
    begins = np.diff(keys[:, order], prepend=-1).any(axis=0)
    group = begins.cumsum() - 1
    counts, sent = np.bincount(group), np.bincount(group[sends], minlength=begins.sum())
    # Where one end does not know of all messages, the order tells nothing.
    paired = np.flatnonzero(sends & (counts == 2 * sent)[group])
    there, here = ends[paired + sent[group[paired]]], ends[paired]
    partners[here], partners[there] = there, here
    return partners


@dataclasses.dataclass(frozen=True, eq=False)
class Timeline:
    """Every piece of CPU work of some ranks.

    A message has one row at each of its ends, which is empty if it took no work.

    Attributes:
        rows: Sorted, with the columns rank, activity (0 compute, 1 send, 2 receive), start, end and
            work. Times are whole picoseconds; a piece takes longer than its work by its detours.
        culprits: Those of `ranks` that were recorded because they held the others up, worst first.
    """

    ranks: tuple[int, ...]
    rows: Rows = dataclasses.field(repr=False)
    culprits: tuple[int, ...] = ()
    _messages: Rows | None = dataclasses.field(default=None, repr=False)

    @classmethod
    def _of(cls, ranks: Sequence[int], rows: Rows) -> Self:
        """From an engine's rows."""
        messages = np.column_stack((rows[:, 5:7], _partners(rows)))
        return cls(tuple(ranks), rows[:, :5].copy(), (), messages)

    def _column(self, index: int) -> Rows:
        known = _NO_MESSAGE if self._messages is None else self._messages
        return np.broadcast_to(known[..., index], len(self.rows))

    @property
    def peers(self) -> Rows:
        """For each row: the rank that its message goes to or comes from, or else -1."""
        return self._column(0)

    @property
    def sizes(self) -> Rows:
        """For each row: the bytes of its message, or else 0."""
        return self._column(1)

    @property
    def partners(self) -> Rows:
        """For each row: the index of the row at its message's other end, or else -1."""
        return self._column(2)

    def _rows_of(self, rank: int) -> slice:
        first, last = np.searchsorted(self.rows[:, 0], [rank, rank + 1]).tolist()
        return slice(first, last)
