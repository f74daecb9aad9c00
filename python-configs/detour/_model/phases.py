"""The phases, beside collectives, that an application is composed of."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, Literal

from detour._base.fields import Count, MaybeBandwidth, Size, default, read_with, whole_number
from detour._model.collectives import Communication, Phase
from detour._model.distributions import ComputeTime, Distribution, compute_arguments

MOST_PHASES = 100_000


def _shape(shape: Sequence[int] | None, key: str = "shape") -> str:
    return "" if shape is None else f" {key}={'x'.join(map(str, shape))}"


def lines_of(phases: Sequence[Phase]) -> list[str]:
    return [line for phase in phases for line in phase._lines()]


def count_of(phases: Sequence[Phase]) -> int:
    return sum(phase._count() for phase in phases)


class Compute(Phase):
    """Computation, on all of a rank's threads.

    Attributes:
        time: Each thread's work: a time, or a distribution that each rank draws from each time.
        divided: Whether `time` is the work of the whole rank instead, which its threads divide.
        regions: It runs as so many equal parallel regions, and the threads meet after each.
        schedule: Under "static" a region ends with its slowest thread. Under "dynamic" the threads
            take on each other's work, so it ends when they have done it all together.
        memory: The bandwidth that one thread draws when nothing holds it back.
    """

    time: ComputeTime
    _: dataclasses.KW_ONLY
    divided: bool = False
    regions: Annotated[int, read_with(lambda value: whole_number(value, 1, MOST_PHASES))] = 1
    schedule: Literal["static", "dynamic"] = "static"
    memory: MaybeBandwidth = default(None)

    _communicates = False

    @property
    def _computation(self) -> float | Distribution:
        return self.time

    @property
    def _memory(self) -> float:
        return self.memory or 0

    @property
    def _needs_a_node(self) -> bool:
        return self != Compute(self.time)

    @property
    def _shares_work(self) -> bool:
        return self.schedule == "dynamic"

    def _part_of_thread(self, threads: int) -> float:
        return 1 / threads if self.divided else 1

    def _cost_of_threads(self, threads: int) -> float:
        return (threads * self.regions * (3 if self._shares_work else 1) - 1) / 2 * (threads > 1)

    def _lines(self) -> list[str]:
        how = f"divided={self.divided:d} regions={self.regions} schedule={self.schedule}"
        return [f"compute {compute_arguments(self.time)} {how} memory={self._memory!r}"]


class Halo(Communication):
    """Each rank of a grid swaps `size` bytes with the neighbour across each face.

    Attributes:
        shape: The ranks along each dimension. Left out, the grid is as even as the ranks allow.
        periodic: Whether the grid wraps around.
        corners: Whether diagonal neighbours take part too, with `edge_size` bytes where they differ
            in two dimensions and `corner_size` in three.
        staged: Whether the dimensions follow each other, instead of all going at once.
    """

    size: Size
    dimensions: Literal[1, 2, 3] = 3
    _: dataclasses.KW_ONLY
    shape: Sequence[Count] | None = None
    periodic: bool = True
    corners: bool = False
    edge_size: Size = default(8)
    corner_size: Size = default(8)
    staged: bool = False

    def _check(self) -> None:
        if self.shape is not None and not 1 <= len(self.shape) <= self.dimensions:
            self._fail(
                ("shape",), f"it needs 1 to {self.dimensions} sides. Correct it or dimensions."
            )
        if self.corners and self.staged:
            self._fail(("corners",), "a staged halo reaches them through the faces. Leave it out.")

    def _lines(self) -> list[str]:
        numbers = (f"{key}={int(value)}" for key, value in vars(self).items() if key != "shape")
        return [f"halo {' '.join(numbers)}{_shape(self.shape)}"]


class Wavefront(Phase):
    """Sweeps over a 2D grid of ranks from each corner in turn, as in Sweep3D.

    For each block a rank receives from its two upstream neighbours, computes, and sends on.

    Attributes:
        compute: The computation of one block.
        size: A message.
        blocks: The blocks in one sweep.
        octants: The sweeps: 8 is two from each corner, and 1 to 4 one from each of so many.
    """

    compute: ComputeTime
    size: Size
    blocks: Count
    _: dataclasses.KW_ONLY
    shape: Sequence[Count] | None = None
    octants: Literal[1, 2, 3, 4, 8] = 8

    @property
    def _computation(self) -> float | Distribution:
        return self.compute

    @property
    def _blocks(self) -> int:
        return self.blocks * self.octants

    def _check(self) -> None:
        if self.shape is not None and len(self.shape) != 2:
            self._fail(("shape",), "the grid has two dimensions. Give two sides.")
        if self.blocks > 10**7:
            self._fail(("blocks",), "there are too many. Give at most 10,000,000.")

    def _lines(self) -> list[str]:
        numbers = f"size={self.size} blocks={self.blocks} octants={self.octants}"
        grid = _shape(self.shape, "grid")
        return [f"wavefront {compute_arguments(self.compute)} {numbers}{grid}"]


class Output(Phase):
    """A checkpoint or other output. When the last rank is ready, each writes `size` bytes to the
    experiment's file system, and all wait until that has taken the last byte.

    Attributes:
        every: The iterations from one output to the next.
        asynchronous: Whether the ranks go on while the write runs. They then wait for its end at
            the next Output, or at the end of the run.
    """

    size: Size
    every: Count = 1
    _: dataclasses.KW_ONLY
    asynchronous: bool = False

    def _lines(self) -> list[str]:
        return [f"output size={self.size} every={self.every} asynchronous={self.asynchronous:d}"]


class Overlap(Phase):
    """A non-blocking collective or halo, with computation while it is under way.

    The ranks poll once a round: an equal part of the computation falls between each round's sends
    and its waits.
    """

    compute: ComputeTime
    communication: Communication

    @property
    def _computation(self) -> float | Distribution:
        return self.compute

    def _lines(self) -> list[str]:
        return [f"overlap {compute_arguments(self.compute)}", *self.communication._lines()]


class Repeat(Phase):
    """Some phases, `times` times over within one iteration."""

    phases: Sequence[Phase]
    times: Count

    def _check(self) -> None:
        self._set("_total", count_of(self.phases) * self.times)
        if not 0 < self._count() <= MOST_PHASES:
            problem = f"that makes no phases, or more than {MOST_PHASES:,}. "
            self._fail(("times",), problem + "Repeat through the application's iterations instead.")

    def _count(self) -> int:
        total: int = vars(self)["_total"]
        return total

    def _lines(self) -> list[str]:
        return lines_of(self.phases) * self.times

    def _unrolled(self) -> list[Phase]:
        return [step for phase in self.phases for step in phase._unrolled()] * self.times
