"""Sources of CPU work, for noise and for enclaves."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import PlainSerializer

from detour import _native
from detour._base.description import Description, from_data
from detour._base.errors import DetourError
from detour._base.fields import Count, MaybeSkew, Share, Time, default, read_with
from detour._base.units import in_ps, picoseconds
from detour._model.cores import Cores


class Source(Description, family=True):
    """Releases pieces of CPU work.

    Attributes:
        skew: For noise only. None puts each core anywhere in the period; a time aligns all cores
            up to a normal error of that deviation.
        cores: For noise only: the cores of a node that have it, from 0, or the kind of thread of
            `Tasks` that they run. Left out, all.
    """

    skew: MaybeSkew = dataclasses.field(default=default(None), kw_only=True)
    cores: Cores = dataclasses.field(default=default(None), kw_only=True)

    def _check(self) -> None:
        self._native_source()

    def _parts(self) -> Sequence["Source"]:
        """The plain sources that it is made of."""
        return [self]

    def _pieces_a_period(self) -> int:
        return 1

    def _arguments(self) -> dict[str, Any]:
        """The fields in the order of the C++ function that is named like the class."""
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if not f.kw_only}

    def _native_source(self) -> _native.Source:
        make = getattr(_native, type(self).__name__.lower())
        arguments = self._arguments().values()
        return make(*(picoseconds(a) if isinstance(a, float) else a for a in arguments))  # type: ignore[no-any-return]

    def _sst_parameters(self) -> dict[str, Any]:
        return {k: in_ps(v) if isinstance(v, float) else v for k, v in self._arguments().items()}

    @functools.cached_property
    def cpu_share(self) -> float:
        """The share of a core that it takes in the long run."""
        return self._native_source().share

    @functools.cached_property
    def _period(self) -> float:
        """In seconds. That of a random source is its mean, and that of a trace its length."""
        return self._native_source().period / 1e12


class Periodic(Source):
    """`duration` of work at the start of every `period`."""

    period: Time
    duration: Time


class Poisson(Source):
    """`duration` of work at independent random moments, on average one every `mean_period`."""

    mean_period: Time
    duration: Time


class Gaussian(Source):
    """Work whose durations, and the times from one start to the next, are normal."""

    period: Time
    period_sd: Time
    duration: Time
    duration_sd: Time


class Bursts(Source):
    """Every `period`, `pieces` pieces of `duration` each, with `gap` between one and the next."""

    period: Time
    pieces: Count
    duration: Time
    gap: Time

    def _pieces_a_period(self) -> int:
        return self.pieces


class Busy(Source):
    """Always has work. Only for an enclave whose scheduler limits it."""


class Throttling(Source):
    """Frequency scaling: for `duration` of every `period`, the core runs at `speed`. Only as noise.

    It slows all work on the core, that of other detours included.
    """

    period: Time
    duration: Time
    speed: Share

    def _native_source(self) -> _native.Source:
        return _native.throttling(picoseconds(self.period), picoseconds(self.duration), self.speed)

    def _sst_parameters(self) -> dict[str, Any]:
        return super()._sst_parameters() | {"speed": repr(self.speed)}


ONLY_NOISE = ("Throttling", "PerNode")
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
        super()._check()

    def _parts(self) -> Sequence[Source]:
        return self.sources

    def _native_source(self) -> _native.Source:
        return _native.per_node([s._native_source() for s in self.sources], self.counts or ())

    def _sst_parameters(self) -> dict[str, Any]:
        return {"counts": self.counts and list(self.counts)}
