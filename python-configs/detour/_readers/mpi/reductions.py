"""Finds the reductions that mpi4py makes from messages, for Python's objects.

They would grow as a halo, in which rank 0 no longer hears from all ranks.
"""

import numpy as np
from numpy.typing import NDArray

from detour._readers.mpi.table import NO_REQUEST, Column, Kind

_LENGTH_BYTES = 8


def _pattern(place: int, members: list[int]) -> list[tuple[int, int]]:
    """For each bit, a rank that has it sends a length and a pickle to the rank that lacks it."""
    bits = (1 << k for k in range((len(members) - 1).bit_length()))
    return [
        (Kind.ISEND if place & bit else Kind.IRECV, members[place ^ bit])
        for bit in bits
        if place ^ bit < len(members)
        for _ in range(2)
    ]


def _reductions_in(
    rows: NDArray[np.int64], own: NDArray[np.int64], pattern: list[tuple[int, int]]
) -> NDArray[np.int64] | None:
    """A rank's messages on one communicator, with a line for each reduction, if they all fit."""
    if not pattern or not len(own) or len(own) % len(pattern):
        return None
    lines = own.reshape(-1, len(pattern))
    fits = (rows[lines][..., [Column.KIND, Column.PEER]] == pattern).all()
    fits &= (rows[own[::2], Column.SIZE] == _LENGTH_BYTES).all()
    # Each reduction takes the next tag.
    fits &= (np.diff(rows[lines[:, 0], Column.TAG]) != 0).all()
    return lines if fits and (rows[own + 1, Column.KIND] == Kind.WAIT).all() else None


def join_reductions(
    rows: NDArray[np.int64], starts: NDArray[np.int64], communicators: list[list[int]]
) -> None:
    """Makes each a collective, where it has a communicator to itself."""
    messages = np.flatnonzero(np.isin(rows[:, Column.KIND], (Kind.ISEND, Kind.IRECV)))
    messages = messages[np.argsort(rows[messages, Column.COMMUNICATOR], kind="stable")]
    indexes, firsts = np.unique(rows[messages, Column.COMMUNICATOR], return_index=True)
    for index, on in zip(indexes, np.split(messages, firsts[1:]), strict=False):
        members, found = communicators[index], []
        for place, rank in enumerate(members if index else ()):
            own = on[slice(*np.searchsorted(on, starts[rank : rank + 2]))]
            if (lines := _reductions_in(rows, own, _pattern(place, members))) is None:
                break
            found.append(lines[:, -1])
        if len(found) < len(members):
            continue
        calls = np.concatenate([on, on + 1])
        rows[calls, Column.KIND], rows[calls, Column.REQUEST] = Kind.COMPUTE, NO_REQUEST
        last = np.concatenate(found)
        rows[last, Column.KIND], rows[last, Column.PEER] = Kind.REDUCE, 0
