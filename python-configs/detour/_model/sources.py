"""Sources of CPU work, for noise and for enclaves."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, NamedTuple, Self

from pydantic import PlainSerializer

from detour import _native
from detour._base.description import FieldError, from_data
from detour._base.errors import DetourError
from detour._base.fields import Count, Index, MaybeSkew, Share, Time, default, read_with
from detour._base.units import picoseconds
from detour._model.cores import Cores
from detour._model.parts import Part
from detour._model.pinning import ALWAYS, Pinned

if TYPE_CHECKING:
    from detour._base.stored import Rows


class _Facts(NamedTuple):
    """What the C++ side says of a source. Unlike that source, these can be pickled."""

    period: int
    share: float
    rate: float
    repeats: bool
    endless: bool
    steady: bool
    permanent: bool


class Source(Part, family=True):
    """Releases pieces of CPU work.

    Attributes:
        skew: For noise only. None puts each core anywhere in the period; a time aligns all cores
            up to a normal error of that deviation.
        cores: For noise only: the cores of a node that have it, from 0, or the kind of thread of
            `Tasks` that they run. Left out, all that the application uses.
        pinned: For noise only: whether it stays on its core under `Reserved` and `Sibling`. A time
            keeps the detours up to that length. Left out, synthetic noise moves, a kernel's trace
            keeps its interrupts, and any other trace is refused there.
    """

    skew: MaybeSkew = dataclasses.field(default=default(None), kw_only=True)
    cores: Cores = dataclasses.field(default=default(None), kw_only=True)
    pinned: Pinned = dataclasses.field(default=default(None), kw_only=True)

    _not_parameters = ("skew", "cores", "pinned")
    # Whether its last release says nothing of its next.
    _is_memoryless: ClassVar[bool] = False

    def _check(self) -> None:
        native = self._native_source()
        self._set("_found_facts", _Facts(*(getattr(native, name) for name in _Facts._fields)))

    def _native_source(self) -> _native.Source:
        children = [child._native_source() for child in self._children]
        return _native.make_source(
            self._kind, self._parameters(), children, self._samples, self._interrupts
        )

    # The rest of detour asks the questions below, and never which class a source is.

    @property
    def _facts(self) -> _Facts:
        facts: _Facts = vars(self)["_found_facts"]
        return facts

    @property
    def cpu_share(self) -> float:
        """The share of a core that it takes in the long run."""
        return self._facts.share

    @property
    def _period(self) -> float:
        """In seconds. That of a random source is its mean, and that of a trace its length."""
        return self._facts.period / 1e12

    def _pieces_a_period(self) -> int:
        return round(self._facts.rate * self._facts.period)

    @property
    def _children(self) -> Sequence["Source"]:
        """The sources that it deals out to different nodes."""
        return ()

    def _parts(self) -> list[tuple["Source", int]]:
        """The plain sources that it is made of, each with the nodes in a row that have it."""
        return [(self, 1)]

    @property
    def _samples(self) -> "Rows | None":
        """The starts and durations in picoseconds, if it was measured."""
        return None

    @property
    def _interrupts(self) -> "Rows | None":
        """The part of each of those that cannot leave its core, if that is known."""
        return None

    @property
    def _pinned_up_to(self) -> int | None:
        """In picoseconds."""
        if isinstance(self.pinned, float):
            return picoseconds(self.pinned)
        return None if self.pinned is None else ALWAYS * self.pinned

    def _require_fit(self, nodes: int, ranks: int, moves: bool) -> None:
        """Refuses to be the noise of a machine of that size, whose system `moves` noise or not."""

    def _within(self, nodes: int, ranks: int, stands_for: int) -> Self:
        """For a smaller machine, which is to meet it as one of `stands_for` nodes does."""
        return self

    @property
    def _singles_out(self) -> bool:
        """Whether some ranks have it all the time, and the others never."""
        return False

    def _chance_on(self, nodes: int) -> float:
        """That any of so many nodes has it."""
        return 1

    def _as_felt(self, pinned: int | None, felt: float) -> "Source | None":
        """What a core still has of it, if only that share of movable work is `felt`.

        That is this source itself if all of it stays, and otherwise one that does at least as much.
        """
        if self._facts.steady or picoseconds(self._lengths()[1]) <= (pinned or 0):
            return self
        return copy.copy(self) if felt else None

    @property
    def _is_measured(self) -> bool:
        return self._samples is not None

    @property
    def _is_regular(self) -> bool:
        """Whether each period is like the others, and was not measured."""
        return self._facts.repeats and not self._is_measured

    @property
    def _is_random(self) -> bool:
        facts = self._facts
        return not (facts.repeats or facts.endless or facts.steady or self._children)

    @property
    def _spread(self) -> float | None:
        """The deviation of a piece's duration, if that is drawn."""
        return None

    def _lengths(self) -> tuple[float, float]:
        """From the start of one period's work to its end, and the longest piece of that."""
        return (work := self.cpu_share * self._period), work

    def _as_pieces(self, longest: float) -> "Source":
        """A source of detours that does to the first node what this one does.

        Args:
            longest: The time over which work that has no pieces may be gathered into one.
        """
        return self

    @property
    def _label(self) -> str:
        return type(self).__name__


class Periodic(Source):
    """`duration` of work at the start of every `period`."""

    period: Time
    duration: Time


class Poisson(Source):
    """`duration` of work at independent random moments, on average one every `mean_period`."""

    mean_period: Time
    duration: Time

    _is_memoryless = True


class Gaussian(Source):
    """Work whose durations, and the times from one start to the next, are normal."""

    period: Time
    period_sd: Time
    duration: Time
    duration_sd: Time

    @property
    def _spread(self) -> float:
        return self.duration_sd


class Bursts(Source):
    """Every `period`, `pieces` pieces of `duration` each, with `gap` between one and the next."""

    period: Time
    pieces: Count
    duration: Time
    gap: Time

    def _lengths(self) -> tuple[float, float]:
        return self.pieces * (self.duration + self.gap) - self.gap, self.duration


class Busy(Source):
    """Always has work. Only for an enclave whose scheduler limits it."""


class Throttling(Source):
    """Frequency scaling: for `duration` of every `period`, the core runs at `speed`. Only as noise.

    It slows all work on the core, that of other detours included.
    """

    period: Time
    duration: Time
    speed: Share

    def _lengths(self) -> tuple[float, float]:
        return self.duration, 0

    def _as_pieces(self, longest: float) -> Source:
        pieces = max(1, round(self.duration / longest))
        each = picoseconds(self.duration) // pieces
        left = round(each * self.speed)
        times = (f"{each - left}ps", f"{left}ps")
        return Bursts(self.period, pieces, *times, skew=self.skew, cores=self.cores)


class Slow(Source):
    """A part of the machine that always runs at `speed`, such as a hot node. Only as noise.

    Give one of the other fields, or none for all nodes. Where several apply, the slowest counts.

    Attributes:
        ranks: The slow ranks, from 0.
        nodes: The slow nodes, from 0.
        share: The share of all nodes that is slow. They are evenly spaced from a random start.
    """

    speed: Share
    _: dataclasses.KW_ONLY
    ranks: Sequence[Index] | None = None
    nodes: Sequence[Index] | None = None
    share: Share | None = None

    def _check(self) -> None:
        for name in ("ranks", "nodes"):
            if getattr(self, name) == ():
                self._fail((name,), "it is empty. Name at least one, or remove this source.")
        super()._check()

    def _require_fit(self, nodes: int, ranks: int, moves: bool) -> None:
        for name, count in (("ranks", ranks), ("nodes", nodes)):
            if (last := max(getattr(self, name) or [0])) >= count:
                problem = f"there is no {last}, since the machine has {name} 0 to {count - 1}. "
                raise FieldError("", (name,), problem + "Choose among those, or give a share.")

    @property
    def _singles_out(self) -> bool:
        return bool(self.ranks or self.nodes) or 0 < (self.share or 0) < 1

    def _chance_on(self, nodes: int) -> float:
        return 1 if self.share is None else min(self.share * nodes, 1)

    def _within(self, nodes: int, ranks: int, stands_for: int) -> Self:
        return self.replace(
            ranks=self.ranks and sorted({rank % ranks for rank in self.ranks}),
            nodes=self.nodes and sorted({node % nodes for node in self.nodes}),
            share=self.share and max(self.share, self._chance_on(stands_for) / nodes),
        )

    def _lengths(self) -> tuple[float, float]:
        return 0, 0

    def _as_pieces(self, longest: float) -> Source:
        always = Throttling(period := min(longest, 1), period, self.speed, cores=self.cores)
        return always._as_pieces(longest)


ONLY_NOISE = ("Throttling", "Slow", "PerNode")
NEVER_NOISE = ("Busy",)


def read_noise(value: object) -> Source:
    return from_data(value, Source, unfit=NEVER_NOISE)


def _read_for_some_nodes(value: object) -> Source:
    if value is None:
        raise DetourError('None is no source. For nodes without noise, give Periodic("1s", 0).')
    return from_data(value, Source, unfit=ONLY_NOISE + NEVER_NOISE)


_as_data = PlainSerializer(lambda source: source.to_dict())
NoiseSource = Annotated[Source, read_with(read_noise), _as_data]


class PerNode(Source):
    """Gives different nodes different sources, such as each its own trace. Only as noise.

    Its `cpu_share` is the largest of theirs.

    Attributes:
        counts: How many nodes in a row get each source; left out, one. Then the first comes again.
    """

    sources: Sequence[Annotated[Source, read_with(_read_for_some_nodes), _as_data]]
    counts: Sequence[Count] | None = None

    def _check(self) -> None:
        for index, source in enumerate(self.sources):
            if (source.skew, source.cores) != (None, None):
                self._fail(("sources", index), "it has a skew or cores. Give those to PerNode.")
            if source.pinned is not None:
                self._fail(
                    ("sources", index, "pinned"), "it holds for all nodes. Give it to PerNode."
                )
        super()._check()

    def _require_fit(self, nodes: int, ranks: int, moves: bool) -> None:
        for source in self.sources:
            source._require_fit(nodes, ranks, moves and self.pinned is None)

    @property
    def _children(self) -> Sequence[Source]:
        return self.sources

    def _parts(self) -> list[tuple[Source, int]]:
        return list(zip(self.sources, self.counts or [1] * len(self.sources), strict=True))

    def _as_pieces(self, longest: float) -> Source:
        return self.sources[0].replace(skew=self.skew, cores=self.cores)
