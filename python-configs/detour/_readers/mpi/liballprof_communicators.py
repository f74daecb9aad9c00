"""Rebuilds communicators from liballprof traces, which record neither members nor new handles.

A new communicator's members follow from all the colours and keys of its split, so ranks are read
side by side. Its handle is the first unknown one that shows the right rank and size.
"""

from collections import Counter, defaultdict
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TypeVar

from detour._readers.mpi.builder import Communicator, Mistake, RankBuilder

T = TypeVar("T")
# Yields to let other ranks be read: True if it can go on regardless, False if it needs them.
Pausing = Generator[bool, None, T]


@dataclass
class Shared:
    # (parent, its nth split) -> world rank -> (colour, key)
    splits: dict[tuple[int, int], dict[int, tuple[int, int]]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    # A rank's nth new handle -> the creation it belonged to, on ranks where that was certain.
    precedents: dict[int, int] = field(default_factory=dict)
    arrivals: int = 0


@dataclass
class _Created:
    communicator: Communicator
    number: int
    address: int
    handle: str | None = None


class Communicators:
    """One rank's view."""

    def __init__(self, rank: RankBuilder, shared: Shared) -> None:
        self.rank, self.shared = rank, shared
        self.world_handle: int | None = None
        self._known: dict[str, Communicator | None] = {}
        self._created: list[_Created] = []
        self._splits: Counter[int] = Counter()
        self._handles = 0

    def find(self, triple: str) -> Pausing[Communicator | None]:
        """The communicator of an `id,rank,size`, or None if its members cannot be known."""
        if triple not in self._known:
            self._known[triple] = yield from self._identify(triple)
        return self._known[triple]

    def _identify(self, triple: str) -> Pausing[Communicator | None]:
        handle, position, size = map(int, triple.split(","))
        trace, me = self.rank.trace, self.rank.rank
        ranks = len(trace.ranks)
        if not 0 <= position < size:
            raise ValueError(triple)
        if size > ranks:
            raise Mistake(
                f"a communicator has {size} ranks, but the file of rank {ranks} is missing. "
                "Put every rank's file in the folder."
            )
        if self.world_handle is None and size == ranks:
            self.world_handle = handle
            return trace.world
        if self.world_handle is None and size > 1:
            raise Mistake(
                f"the run had {size} ranks, but there are {ranks} files. "
                "Keep one trace in each folder."
            )
        fitting = [
            created
            for created in self._created
            if created.handle is None
            and len(created.communicator.members) == size
            and created.communicator.members[position] == me
        ]
        self._handles += 1
        if not fitting:
            if size == 1:
                return trace.communicator([me], triple)
            return None
        if len(fitting) == 1:
            self.shared.precedents.setdefault(self._handles, fitting[0].number)
        else:
            # On the diagonal of a square grid, a row and a column look alike. Elsewhere not.
            yield True
            precedent = self.shared.precedents.get(self._handles)
            fitting.sort(key=lambda created: created.number != precedent)
        fitting[0].handle = triple
        return fitting[0].communicator

    def duplicate(self, parent: Communicator, address: int) -> Communicator:
        self._splits[parent.index] += 1
        return self._add(parent.members, (parent.index, self._splits[parent.index]), address)

    def split(self, parent: Communicator, colour: int, key: int, address: int) -> Pausing[None]:
        self._splits[parent.index] += 1
        name = (parent.index, self._splits[parent.index])
        choices = self.shared.splits[name]
        choices[self.rank.rank] = (colour, key)
        self.shared.arrivals += 1
        while len(choices) < len(parent.members):
            yield False
        if colour >= 0:  # MPI_UNDEFINED is negative in every MPI
            members = [rank for rank in parent.members if choices[rank][0] == colour]
            self._add(tuple(sorted(members, key=lambda rank: choices[rank][1])), name, address)

    def _add(self, members: tuple[int, ...], name: object, address: int) -> Communicator:
        communicator = self.rank.trace.communicator(members, name)
        self._created.append(_Created(communicator, self._splits.total(), address))
        return communicator

    def free(self, address: int) -> None:
        for created in reversed(self._created):
            if created.address == address:
                self._created.remove(created)
                self._known.pop(created.handle or "", None)
                return
