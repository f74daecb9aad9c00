"""The shapes that a number of ranks can take."""

import itertools
import math
from collections.abc import Iterator, Sequence

from detour._base.errors import DetourError

Sides = tuple[int, ...]  # the axis along which ranks count up first comes first


def written(sides: Sequence[int]) -> str:
    """In MPI's order, in which ranks count up along the last axis first."""
    return " x ".join(f"{side:,}" for side in reversed(sides))


def factors(number: int, count: int, least: int = 1) -> Iterator[Sides]:
    """All the ways to write a number as a product of so many rising factors."""
    if count == 1:
        yield from [(number,)] * (number >= least)
        return
    for first in itertools.takewhile(lambda side: side**count <= number, itertools.count(least)):
        if number % first == 0:
            yield from ((first, *rest) for rest in factors(number // first, count - 1, first))


def most_even(ranks: int, traced: Sides) -> Sides | None:
    """The most even grid with no side shorter than the trace's, and its longest sides there too."""
    least = sorted(traced)
    fitting = [
        sides
        for sides in factors(ranks, len(traced), least[0])
        if all(side >= small for side, small in zip(sides, least, strict=True))
    ]
    if not fitting:
        return None
    best = iter(min(fitting, key=lambda sides: (sum(sides), max(sides))))
    by_axis = {axis: next(best) for axis in sorted(range(len(traced)), key=traced.__getitem__)}
    return tuple(by_axis[axis] for axis in range(len(traced)))


def grown(traced: Sides, ranks: int, ranks_per_node: int) -> Sides:
    if sides := most_even(ranks, traced):
        return sides
    least = math.prod(traced)
    first = max(ranks + ranks_per_node, least + -least % ranks_per_node)
    below = range(ranks - ranks_per_node, least - 1, -ranks_per_node)
    near = []
    for counts in (below, itertools.count(first, ranks_per_node)):
        if sides := next(filter(None, (most_even(count, traced) for count in counts)), None):
            near.append(f"{math.prod(sides):,} ranks ({written(sides)})")
    raise DetourError(
        f"machine: its {ranks:,} ranks cannot form a grid that holds the trace's "
        f"{written(traced)}. Give it {' or '.join(near)}."
    )
