"""A few synthetic sources that slow a large machine as a trace does."""

import math
import os
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import least_squares

from detour._base.errors import DetourError
from detour._base.progress import Report, each_of, progress_bar
from detour._base.units import picoseconds
from detour._model.sources import Bursts, Periodic, Source
from detour._model.trace import Trace
from detour._readers.traces.ticks import Floats
from detour.analysis._evt.samples import counted
from detour.analysis._predict.barrier import mean_wait
from detour.analysis._predict.profile import _small_study
from detour.analysis._predict.stretch import Stretch, sample_stretch
from detour.noise._info import as_trace, detours_of
from detour.noise._waits import Shape, Waits

RANKS = (64, 256, 1024, 4096, 16_384, 65_536, 262_144)
_LENGTHS = np.array([float(f"{m}e{e}") for e in range(-4, 1) for m in (1, 3)] + [10])
_ITERATIONS = 1000
_MOST_SOURCES = 16
_MOST_SCALES = 8
_MOST_DETOURS = 2_000_000
_BURSTS = (3, 12, 50, 200, 800, 3000)
_TRIED = 4
# A further source must cut the misfit by this factor, and is not needed below this misfit.
_WORTHWHILE = 0.93
_CLOSE_ENOUGH = 0.01


class Fit(list[Source]):
    """A list of sources for an experiment's `noise`, which also tells how well they match.

    Attributes:
        ranks: The sizes of machine that were compared.
        intervals: The lengths of computation that were compared, in seconds.
        target: The slowdown under the trace, with a row for each of `ranks` and a column for each
            of `intervals`.
        slowdowns: The same under these sources.
    """

    ranks: tuple[int, ...]
    intervals: Floats
    target: Floats
    slowdowns: Floats

    @property
    def errors(self) -> Floats:
        """By how much the time lost to these sources exceeds that lost to the trace: 0.1 is 10%."""
        return (self.slowdowns - 1) / (self.target - 1) - 1


class _Law(Stretch):
    """Its tails are the same for any number of ranks, and take most of the time."""

    def tails(self, x: Floats, ages: Floats) -> Floats:
        if "_tails" not in vars(self):
            vars(self)["_tails"] = super().tails(x, ages)
        return np.asarray(vars(self)["_tails"])


def _measured(trace: Trace, length: float, ranks: Sequence[int]) -> tuple[Floats, float]:
    """The wait's two bounds and its estimate for each number of ranks, and the delays' spread."""
    work = picoseconds(length)
    law = _Law.joined(sample_stretch(_small_study(trace, 1), 0, work))
    waits = [mean_wait([(law, count)], work, _ITERATIONS) for count in ranks]
    spread = max(np.ptp(np.concatenate((law.atoms, law.feet, law.tops))), law.longest_detour)
    return np.array([(w.harmonic, w.independent, w.chained) for w in waits]).T / 1e12, spread / 1e12


class _Search:
    """Adds one source at a time, and then adjusts them all."""

    def __init__(self, trace: Trace, lengths: Floats, ranks: Sequence[int]) -> None:
        _, durations, self._span = detours_of(trace)
        self._durations = np.sort(durations)[::-1]
        self._share, self._lengths = trace.cpu_share, lengths
        with progress_bar("Profiling the trace") as report:
            measured = [_measured(trace, length, ranks) for length in each_of(lengths, report)]
        waits, spreads = zip(*measured, strict=True)
        self.target = np.stack(waits, axis=-1).clip(1e-15)
        self._model = Waits(lengths, ranks, 1.5 * np.array(spreads), self._share, 256)
        self._fine = Waits(lengths, ranks, 4 * np.array(spreads), self._share, 2**15)

    def waits(self, shapes: Sequence[Shape]) -> Floats:
        """The estimate lies as far from the middle of the bounds as the trace's does."""
        harmonic, independent, estimate = self.target
        low, high = self._fine.of(shapes)
        return np.asarray((estimate + (low + high - harmonic - independent) / 2).clip(low, high))

    def _misses(self, shapes: Sequence[Shape]) -> Floats:
        waits = np.log(self._model.of(shapes).clip(1e-15) / self.target[:2]).ravel()
        share = math.log(sum(shape.share for shape in shapes) / self._share)
        return np.append(waits / math.sqrt(len(waits)), 3 * share)

    def _misfit(self, shapes: Sequence[Shape]) -> float:
        return float(np.linalg.norm(self._misses(shapes)))

    def _adjusted(self, shapes: Sequence[Shape], steps: int) -> list[Shape]:
        # A lone piece has no reach to adjust.
        loose = np.array([(True, True, shape.pieces > 1) for shape in shapes])
        values = np.log([shape[1:] for shape in shapes])
        usual = self._span / len(self._durations)
        low, high = (
            np.broadcast_to(np.log(limits), values.shape)[loose]
            for limits in ((usual / 2, 1e-10, 1e-9), (self._span, 2 * self._durations[0] + 1e-9, 1))
        )
        start = values[loose].clip(low + 1e-6, high - 1e-6)

        def moved(by: Floats) -> list[Shape]:
            values[loose] = start + by - 1
            rows = np.exp(values).tolist()
            return [Shape(shape.pieces, *row) for shape, row in zip(shapes, rows, strict=True)]

        # The solver sizes its steps by the start, so that is all ones, whatever the units.
        found = least_squares(
            lambda by: self._misses(moved(by)),
            np.ones(len(start)),
            bounds=(low - start + 1, high - start + 1),
            diff_step=1e-3,
            ftol=1e-3,
            max_nfev=steps,
        )
        return moved(found.x)

    def _additions(self) -> Iterator[Shape]:
        for count in np.unique(np.geomspace(1, len(self._durations), 12).astype(int)):
            for part in (1, 0.3):
                yield Shape(1, self._span / count, part * self._durations[count // 2])
        beyond = self.target[1, -1] - self._lengths * self._share / (1 - self._share)
        for length, extra in zip(self._lengths, beyond, strict=True):
            for period in (self._span, self._span / 16):
                if length < period / 2 and extra > 0:
                    yield from (Shape(n, period, extra / n / 2, length / period) for n in _BURSTS)

    def _with(self, shapes: Sequence[Shape], new: Shape) -> list[Shape]:
        """The largest source makes room for the new one's share."""
        largest = max(shapes, key=lambda shape: shape.share)
        room = largest.duration * max(1 - new.share / largest.share, 0.05)
        return [*(s._replace(duration=room) if s is largest else s for s in shapes), new]

    def best(self, most: int, report: Report) -> list[Shape]:
        period = self._span / len(self._durations)
        even = Shape(1, period, self._share * period)
        tries = [_with_share([shape], self._share) for shape in (even, *self._additions())]
        shapes: list[Shape] = []
        misfit = math.inf
        # A source that gains little can still open the way for the next, so the search goes on.
        for _ in each_of(range(most), report):
            tries.sort(key=self._misfit)
            lone = [tried for tried in tries if tried[-1].pieces == 1][:_TRIED]
            bursts = [tried for tried in tries if tried[-1].pieces > 1][:_TRIED]
            winner = min((self._adjusted(tried, 8) for tried in lone + bursts), key=self._misfit)
            winner = self._adjusted(winner, 30)
            if self._misfit(winner) < _WORTHWHILE * misfit:
                shapes, misfit = winner, self._misfit(winner)
            if misfit < _CLOSE_ENOUGH:
                break
            # One source alone is a compromise, which a pair need not build on.
            bases = [winner, [even]] if len(winner) == 1 else [winner]
            tries = [self._with(base, new) for base in bases for new in self._additions()]
        return shapes


def _rounded(seconds: float, digits: int = 4) -> float:
    return max(round(float(f"{seconds:.{digits}g}"), 12), 1e-12)


def _with_share(shapes: Sequence[Shape], share: float) -> list[Shape]:
    scale = share / sum(shape.share for shape in shapes)
    scaled = (shape._replace(duration=scale * shape.duration) for shape in shapes)
    return sorted(scaled, key=lambda shape: -shape.share)


def _source(shape: Shape) -> Source:
    period = _rounded(shape.period)
    duration = _rounded(shape.share * period / shape.pieces, 5)
    if shape.pieces == 1 or shape.gap < 1e-3 * shape.duration:
        return Periodic(period, _rounded(shape.share * period, 5))
    gap = Shape(shape.pieces, period, duration, min(shape.reach, 0.999)).gap
    return Bursts(period, shape.pieces, duration, _rounded(gap))


def _scales(ranks: object) -> tuple[int, ...]:
    given: list[object] = np.ma.array(ranks, object).compressed().tolist()
    if not 0 < len(given) <= _MOST_SCALES:
        raise DetourError(f"ranks: there are {len(given)} sizes. Give 1 to {_MOST_SCALES}.")
    return tuple(sorted({counted(count, "ranks") for count in given}))


def fit(
    trace: Trace | str | os.PathLike[str],
    *,
    ranks: int | Sequence[int] = RANKS,
    max_sources: int = 6,
) -> Fit:
    """A few `Periodic` and `Bursts` sources with a trace's share and nearly its noise profile.

    They match what a computation of 100 µs to 10 s and an ideal barrier lose, and do not describe
    the trace's causes. They keep its `skew` and `cores`.

    Args:
        ranks: The sizes of machine at which to match.
        max_sources: The most sources to use. It gives fewer where more gain little.
    """
    trace, scales = as_trace(trace), _scales(ranks)
    if counted(max_sources, "max_sources") > _MOST_SOURCES:
        raise DetourError(f"max_sources: a study takes {_MOST_SOURCES} at most. Give no more.")
    starts, _, span = detours_of(trace)
    if not 0 < trace.cpu_share < 0.9:
        raise DetourError(
            f"{trace.path}: it takes {trace.cpu_share:.0%} of the core, and a fit needs more than "
            "none and under 90%. Check that its rows are the detours' starts and durations."
        )
    if len(starts) > _MOST_DETOURS:
        raise DetourError(
            f"{trace.path}: it holds {len(starts):,} detours, and a fit takes {_MOST_DETOURS:,} at "
            "most. Give one of its runs, or a shorter recording."
        )
    lengths = _LENGTHS[len(starts) / span * _LENGTHS <= _MOST_DETOURS / 4]
    if len(lengths) == 0:
        raise DetourError(f"{trace.path}: its detours are under 1 ns apart. Check their unit.")
    search = _Search(trace.replace(skew=None, cores=None), lengths, scales)
    with progress_bar("Choosing sources") as report:
        shapes = _with_share(search.best(max_sources, report), trace.cpu_share)
    found = Fit(_source(shape).replace(skew=trace.skew, cores=trace.cores) for shape in shapes)
    found.ranks, found.intervals = scales, lengths
    found.target = 1 + search.target[2] / lengths
    found.slowdowns = 1 + search.waits(shapes) / lengths
    return found
