"""Collective operations and their algorithms."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import PlainSerializer

from detour import _native
from detour._base.description import Description, plain_name
from detour._base.errors import DetourError, suggestion
from detour._base.fields import Count, Index, MaybeSize, Pairs, Size, default, pairs_of, read_with
from detour._model.distributions import Distribution

OPERATIONS = (
    "barrier",
    "allreduce",
    "broadcast",
    "reduce",
    "scatter",
    "gather",
    "allgather",
    "alltoall",
)


def known_algorithm(operation: str, name: str) -> str:
    """The usual spelling of an algorithm's name."""
    known = _native.algorithms_of(operation)
    for candidate in known:
        if plain_name(candidate) == plain_name(name):
            return candidate
    raise DetourError(f"{operation} has no algorithm {name!r:.60}. {suggestion(name, known)}")


def _choices(value: object) -> Pairs:
    if isinstance(value, str):
        having = [
            operation
            for operation in OPERATIONS
            if plain_name(value) in map(plain_name, _native.algorithms_of(operation))
        ]
        value = dict.fromkeys(having or ["allreduce"], value)
    chosen = []
    for name, algorithm in pairs_of(value):
        operation = name.lower().replace("bcast", "broadcast")
        if operation not in OPERATIONS:
            raise DetourError(
                f"there is no collective {name!r:.60}. {suggestion(name, OPERATIONS)}"
            )
        chosen.append((operation, known_algorithm(operation, algorithm)))
    return tuple(chosen)


if TYPE_CHECKING:
    from detour._base.fields import Converts

    Algorithms = Converts[Pairs, Mapping[str, str] | str]
else:
    # An algorithm for each operation named, or one name for every operation that has it.
    Algorithms = Annotated[object, read_with(_choices), PlainSerializer(lambda pairs: dict(pairs))]


class Phase(Description, family=True):
    """A part of an iteration."""

    _communicates: ClassVar[bool] = True

    def _lines(self) -> list[str]:
        """The phase as the C++ side reads it."""
        raise NotImplementedError

    def _count(self) -> int:
        """How many phases it stands for."""
        return 1

    def _unrolled(self) -> list["Phase"]:
        """Those phases."""
        return [self]

    @property
    def _joins_all(self) -> bool:
        """Whether each rank waits in it for all others."""
        return False

    @property
    def _computation(self) -> float | Distribution | None:
        """How long a rank computes at a time in it."""
        return None

    @property
    def _is_collective(self) -> bool:
        """Whether a scheduler that listens hears it end as one."""
        return self._communicates and not self._lines()[-1].startswith(
            ("halo", "wavefront", "output")
        )

    @property
    def _memory(self) -> float:
        """The bandwidth that each thread draws in it."""
        return 0

    @property
    def _needs_a_node(self) -> bool:
        """Whether it says how it uses threads or memory."""
        return False

    @property
    def _shares_work(self) -> bool:
        """Whether a rank's threads take on the work of one that is held up."""
        return False

    def _part_of_thread(self, threads: int) -> float:
        """The share of its computation that each of so many threads does."""
        return 1

    def _cost_of_threads(self, threads: int) -> float:
        """What they add to the time to simulate it, counted in iterations of a plain BSP."""
        return 0 if self._computation is None else (threads - 1) * (self._blocks or 1) / 2

    @property
    def _blocks(self) -> int | None:
        """If ranks take it one after another, and not in rounds: how often each computes."""
        return None


class Communication(Phase, family=True):
    """A phase of messages alone."""


class Groups(Description):
    """Splits the ranks into groups, each of which runs a collective of its own.

    Attributes:
        size: The ranks in a group.
        stride: The distance between them. On a grid, 1 gives rows and the row's length columns.
        count: Only the first so many groups take part. Left out, all do.
    """

    size: Count
    stride: Count = 1
    count: Count | None = None


class Collective(Communication, family=True):
    """An operation that all ranks, or the ranks of each group, take part in.

    The algorithm "auto" is the one that the network's MPI library would choose. That is the default
    on a `Fabric`. On other networks the default is the first that each collective lists.

    Attributes:
        radix: For the algorithms "k-ary" and "k-nomial": how widely the tree branches.
        segment: For "pipeline": the size of the pieces.
    """

    _: dataclasses.KW_ONLY
    groups: Groups | None = None
    radix: Count | None = None
    segment: MaybeSize = default(None)

    @property
    def _operation(self) -> str:
        return type(self).__name__.lower()

    @property
    def _joins_all(self) -> bool:
        """A collective without a root needs every rank's part on every rank."""
        return not hasattr(self, "root") and self.groups is None

    def _check(self) -> None:
        if (algorithm := vars(self)["algorithm"]) is not None:
            try:
                algorithm = known_algorithm(self._operation, algorithm)
            except DetourError as error:
                self._fail(("algorithm",), str(error))
            self._set("algorithm", algorithm)
        for name, owners in (("radix", ("k-ary", "k-nomial")), ("segment", ("pipeline",))):
            if getattr(self, name) is not None and algorithm not in owners:
                listed = " or ".join(map(repr, owners))
                self._fail((name,), f"only the algorithm {listed} has one. Leave it out.")
        if self.segment and vars(self)["size"] > 10**7 * self.segment:
            self._fail(("segment",), "that makes over 10,000,000 pieces. Give a larger one.")
        if not 2 <= (self.radix or 2) <= 64:
            self._fail(("radix",), "it is out of range. Give 2 to 64.")

    def _lines(self) -> list[str]:
        values: dict[str, Any] = dict(vars(self), groups=None)
        if self.groups is not None:
            values |= {
                "group_size": self.groups.size,
                "stride": self.groups.stride,
                "groups": self.groups.count,
            }
        arguments = (f"{key}={value}" for key, value in values.items() if value is not None)
        return [" ".join([self._operation, *arguments])]


class Barrier(Collective):
    """No rank leaves before all have come.

    Attributes:
        algorithm: "dissemination", "recursive-doubling", "binomial", "k-ary", "k-nomial",
            "node-aware" or "auto".
    """

    algorithm: str | None = None


class Allreduce(Collective):
    """Every rank gets the reduction of all ranks' `size` bytes.

    Attributes:
        algorithm: As for `Barrier`, or "ring", "rabenseifner" or "reduce-broadcast".
    """

    size: Size = default(8)
    algorithm: str | None = None


class Broadcast(Collective):
    """The root's `size` bytes go to every rank.

    Attributes:
        algorithm: "binomial", "k-ary", "k-nomial", "pipeline", "linear", "scatter-doubling",
            "scatter-ring", "node-aware" or "auto".
    """

    size: Size = default(8)
    algorithm: str | None = None
    root: Index = 0


class Reduce(Collective):
    """The root gets the reduction of all ranks' `size` bytes.

    Attributes:
        algorithm: "binomial", "k-ary", "k-nomial", "pipeline", "linear", "rabenseifner",
            "node-aware" or "auto".
    """

    size: Size = default(8)
    algorithm: str | None = None
    root: Index = 0


class Scatter(Collective):
    """The root sends each rank `size` bytes of its own.

    Attributes:
        algorithm: "binomial", "linear" or "auto".
    """

    size: Size = default(8)
    algorithm: str | None = None
    root: Index = 0


class Gather(Collective):
    """The root collects `size` bytes from each rank.

    Attributes:
        algorithm: "binomial", "linear" or "auto".
    """

    size: Size = default(8)
    algorithm: str | None = None
    root: Index = 0


class Allgather(Collective):
    """Every rank collects `size` bytes from each rank.

    Attributes:
        algorithm: "bruck", "recursive-doubling", "ring", "neighbour-exchange" or "auto".
    """

    size: Size = default(8)
    algorithm: str | None = None


class Alltoall(Collective):
    """Every rank sends each other rank `size` bytes of its own.

    Attributes:
        algorithm: "bruck", "pairwise", "scattered" or "auto".
    """

    size: Size = default(8)
    algorithm: str | None = None
