"""Graphs whose pieces lie on a grid and exchange ghost zones."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Annotated

from detour._base.fields import Count, Share, Size, default, read_with, whole_number
from detour._model.tasks.flat import Edge, Flat, Unit
from detour._model.tasks.generated import Generated

Extent = Annotated[int, read_with(lambda value: whole_number(value, 1, 10_000))]


def _even_grid(count: int, dimensions: int) -> tuple[int, ...]:
    """The sides with the least sum, longest first."""
    if dimensions == 1:
        return (count,)
    divisors = (side for side in range(1, math.isqrt(count) + 1) if count % side == 0)
    grids = ((*_even_grid(count // side, dimensions - 1), side) for side in divisors)
    return tuple(sorted(min(grids, key=sum), reverse=True))


def _exchange(count: int, dimensions: int, face: int, periodic: bool) -> list[Edge]:
    """Into each of a node's pieces, from itself and its neighbours. `face` is a node's bytes."""
    sides = _even_grid(count, dimensions)
    strides = [math.prod(sides[:axis]) for axis in range(dimensions)]
    edges = []
    for piece in range(count):
        edges.append(Edge(piece, piece))
        for axis, way in itertools.product(range(dimensions), (-1, 1)):
            side, stride = sides[axis], strides[axis]
            place = piece // stride % side
            source = piece + stride * ((place + way) % side - place)
            if 0 <= place + way < side:
                edges.append(Edge(source, piece))
                continue
            offset = tuple(-way * (other == axis) for other in range(dimensions))
            size = -(-face * side // count)
            edges.append(Edge(source, piece, size, 0, offset, "torus" if periodic else "mesh"))
    return edges


def _between(edges: Sequence[Edge], sources: int, targets: int, steps: int) -> Iterator[Edge]:
    """The exchange between two rows of tasks that start at these numbers."""
    for source, target, size, _, offset, route in edges:
        yield Edge(sources + source, targets + target, size, steps, offset, route)


class Stencil(Generated):
    """A task for each piece, which needs itself and its neighbours of the step before.

    Attributes:
        size: The ghost data that crosses one face of a node in a step, shared among its pieces.
        shape: The nodes along each dimension. Left out, their grid is as even as can be.
        periodic: Whether that grid wraps around.
    """

    size: Size = default(0)
    _: dataclasses.KW_ONLY
    dimensions: Annotated[int, read_with(lambda value: whole_number(value, 1, 3))] = 3
    shape: Sequence[Count] | None = None
    periodic: bool = True

    def _check(self) -> None:
        self._require_sides(self.shape, self.dimensions)

    def _expand(self, cores: int) -> Flat:
        count = self._count(cores, 1, 1 + 2 * self.dimensions)
        flat, length = Flat(self.dimensions, self.shape), self._piece(1)
        for piece in range(count):
            flat.add(Unit(f"piece {piece}", length, "accelerator"))
        flat.edges += _between(_exchange(count, self.dimensions, self.size, self.periodic), 0, 0, 1)
        return flat


class S3D(Generated):
    """A time step like that of the combustion code S3D, on a periodic 3D grid of nodes.

    In each stage a piece has three tasks: its chemistry, which needs no neighbour and may run on
    the accelerator; its derivatives, which need the neighbours' ghost zones; and its update.

    The four counts are from Shipman and others, "Dynamic Task Scheduling to Mitigate System
    Performance Variability". The tasks and their shares of the work are assumptions.

    Attributes:
        stages: Of the Runge-Kutta scheme.
        points: Along each side of a node's cube. Like the next two, it sets only message sizes.
        species: Each is a field of 8-byte numbers, beside three of momentum and one of energy.
        ghost: The width of a ghost zone, in points.
        chemistry: Its share of `compute`. Derivatives take three quarters of the rest.
        shape: The nodes along each dimension. Left out, their grid is as even as can be.
    """

    _: dataclasses.KW_ONLY
    stages: Extent = 6
    points: Extent = 48
    species: Extent = 52
    ghost: Extent = 4
    chemistry: Share = default("60%")
    shape: Sequence[Count] | None = None

    def _check(self) -> None:
        self._require_sides(self.shape, 3)
        if self.ghost > self.points:
            self._fail(("ghost",), f"it is wider than a node. Give at most {self.points}.")

    def _expand(self, cores: int) -> Flat:
        count = self._count(cores, 3 * self.stages, 10 * self.stages)
        face = self.points**2 * self.ghost * (self.species + 4) * 8
        exchange = _exchange(count, 3, face, periodic=True)
        own = [Edge(piece, piece) for piece in range(count)]
        rest = 1 - self.chemistry
        # Chemistry comes first, so that cores have work while the ghost zones travel.
        kinds = (
            Unit("chemistry", self._piece(self.chemistry / self.stages), "accelerator"),
            Unit("derivatives", self._piece(0.75 * rest / self.stages)),
            Unit("update", self._piece(0.25 * rest / self.stages)),
        )
        flat = Flat(3, self.shape)
        for stage in range(self.stages):
            for kind, piece in itertools.product(kinds, range(count)):
                flat.add(kind._replace(name=f"{kind.name} {stage}.{piece}"))
            chemistry, derivatives, update = ((3 * stage + row) * count for row in range(3))
            before = (chemistry - count) % (3 * self.stages * count)
            flat.edges += _between(own, before, chemistry, int(stage == 0))
            flat.edges += _between(exchange, before, derivatives, int(stage == 0))
            flat.edges += _between(own, chemistry, update, 0)
            flat.edges += _between(own, derivatives, update, 0)
        return flat
