"""A process grid, and which of a trace's messages go to neighbours in it."""

import dataclasses
import functools
from typing import Self

import numpy as np

from detour._model.growth.arrays import Flags, Numbers, groups_of, largest_in, turns_in
from detour._model.growth.messages import Messages
from detour._model.growth.shapes import Sides

# The step along a periodic side of 2, where the neighbours on both sides are the same rank.
EITHER_WAY = 2
_SHORTEST_WORK = 10**7  # picoseconds


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    sides: Sides  # each at least 2
    ranks: Numbers  # the traced rank at each place
    periodic: tuple[bool, ...]
    origin: str  # how it was found, to follow "from"

    @functools.cached_property
    def coordinates(self) -> Numbers:
        """A row for each traced rank."""
        return np.stack(np.unravel_index(np.argsort(self.ranks), self.sides, order="F"), axis=1)

    @property
    def halves(self) -> Flags:
        """The open sides of 2, along which no rank has neighbours on both sides."""
        halves: Flags = (np.array(self.sides) == 2) & ~np.array(self.periodic)
        return halves

    def offsets(self, source: Numbers, target: Numbers) -> Numbers:
        """A row for each pair. It lies in memory by columns, since numpy is slow on short rows."""
        axes = self.coordinates.T
        offsets: Numbers = (axes.take(target, axis=1) - axes.take(source, axis=1)).T
        return offsets

    def steps(self, messages: Messages) -> tuple[Numbers, Flags]:
        """Each message's steps along the axes, and whether they are those to a neighbour."""
        steps, sides = self.offsets(messages.source, messages.target), np.array(self.sides)
        wraps = np.array(self.periodic) & (np.abs(steps) == sides - 1)
        near = ((np.abs(steps) <= 1) | wraps).all(axis=1)
        return np.where(wraps, np.where(sides == 2, EITHER_WAY, -np.sign(steps)), steps), near

    def regular(self, messages: Messages) -> Flags:
        """The messages to neighbours that every rank sends which has such a neighbour.

        Only those let any two ranks of the trace stand next to each other in a larger grid. All
        must send as many between the same two collectives. A message for rank 0 to print may go to
        a neighbour too, so the test goes on among those with one tag.
        """
        steps, near = self.steps(messages)
        edged = (steps != 0) & ~np.array(self.periodic)
        senders = (np.array(self.sides) - edged).prod(axis=1)
        way = groups_of(*steps.T)
        found: Flags = (steps == 0).all(axis=1)
        for keys in ([messages.epoch], [messages.tag, messages.epoch]):
            left = np.flatnonzero(near & ~found)
            group = groups_of(way[left], *(key[left] for key in keys))
            most = largest_in(group, turns_in(group, messages.source[left])) + 1
            found[left] = np.bincount(group)[group] == most * senders[left]
        return found

    def faces(self, messages: Messages, axis: int) -> Flags:
        """Whether a message moves along this axis alone."""
        moves = self.offsets(messages.source, messages.target) != 0
        along: Flags = moves[:, axis] & (moves.sum(axis=1) == 1)
        return along

    def wrapped_as(self, messages: Messages, declared: tuple[bool, ...] | None = None) -> Self:
        """The same, but periodic where the messages show it. `declared` settles sides of 2."""
        offsets = np.abs(self.offsets(messages.source, messages.target))
        inner, wrapping = {}, {}  # messages for each link
        for axis, side in enumerate(self.sides):
            lengths, lines = offsets[self.faces(messages, axis), axis], len(self.ranks) // side
            inner[axis] = np.count_nonzero(lengths == 1) / (lines * (side - 1))
            wrapping[axis] = np.count_nonzero(lengths == side - 1) / lines
        known = [inner[axis] for axis, side in enumerate(self.sides) if side > 2 and inner[axis]]

        def wraps(axis: int) -> bool:
            if self.sides[axis] > 2:
                return bool(wrapping[axis] > inner[axis] / 2)
            if declared is not None:
                return declared[axis]
            if known:
                return bool(inner[axis] > 1.5 * min(known))
            along = messages.where(self.faces(messages, axis))
            return _come_in_pairs(along, self.coordinates[along.source, axis] == 0)

        return dataclasses.replace(self, periodic=tuple(map(wraps, range(len(self.sides)))))


def _stream(messages: Messages) -> bool:
    """Whether a rank mostly sends again before it hears back, with much of its work between."""
    rank = messages.source[0]
    own, answers = (
        messages.where(messages.source == rank),
        messages.receive[messages.target == rank],
    )
    unanswered, gaps = np.diff(np.searchsorted(np.sort(answers), own.send)) == 0, np.diff(own.work)
    return bool(2 * unanswered.sum() > len(own) and 5 * gaps[unanswered].sum() > gaps.sum())


def _come_in_pairs(messages: Messages, upward: Flags) -> bool:
    """Whether the two ranks of a side send each other two messages at a time, one for each face."""
    if not 0.45 * len(messages) < np.count_nonzero(upward) < 0.55 * len(messages):
        return False
    if _stream(messages):
        return False
    tags = messages.tag
    name_ranks = (tags == messages.source).all() or (tags == messages.target).all()
    if not name_ranks and not np.isin(tags[upward], tags[~upward]).any():
        return False
    own = [np.diff(messages.work[messages.source == rank]) for rank in np.unique(messages.source)]
    count = min(map(len, own))
    if count == 0:
        return False
    # The median leaves out the detours of the machine that the trace was made on.
    gaps = np.median([each[:count] for each in own], axis=0)
    pauses = np.flatnonzero(gaps > max(np.quantile(gaps, 0.95) / 10, _SHORTEST_WORK))
    return bool(np.mean(np.diff(pauses, prepend=-1, append=count) % 2 == 0) > 0.5)
