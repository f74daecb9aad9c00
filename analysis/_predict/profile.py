"""How much some noise slows intervals of each length."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from detour._base.errors import DetourError, argument
from detour._base.progress import each_of, progress_bar
from detour._base.units import parse_time, readable_time
from detour._engines.run import run_silently, warn
from detour._model.apps import BSP
from detour._model.collectives import Barrier
from detour._model.experiment import Experiment
from detour._model.machine import Machine
from detour._model.networks import LogGOPS
from detour._model.sources import Source
from detour._model.trace import Trace
from detour._results.shown import ShownInNotebooks
from detour.analysis._evt.samples import Floats, checked, counted, masked_like, one_of
from detour.analysis._predict.choice import choose
from detour.analysis._predict.extrapolate import SMOOTH_BELOW, extrapolate
from detour.analysis._predict.observed import observed
from detour.analysis._predict.prediction import Prediction
from detour.analysis._predict.simulate import simulate
from detour.analysis._predict.trace_sample import TraceSample

_FREE = LogGOPS(L=0, o=0, g=0, G=0)
_LENGTHS = tuple(float(f"{first}e{power}") for power in range(-4, 1) for first in (1, 2, 5))
_BLOCK = 512


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class NoiseProfile(ShownInNotebooks):
    """The slowdown of a computation and a barrier, against the computation's length.

    Attributes:
        intervals: The lengths in seconds, rising.
        low: With `high`, the prediction's interval, as slowdowns.
        methods: The method of prediction for each length.
    """

    name: str
    ranks: int
    intervals: Floats
    slowdowns: Floats
    low: Floats
    high: Floats
    methods: tuple[str, ...]
    warnings: tuple[str, ...] = ()

    def slowdown(self, intervals: ArrayLike) -> Floats:
        """The slowdown for other lengths, in seconds."""
        lengths = checked(np.ma.filled(np.ma.atleast_1d(intervals), 1), "intervals")
        return masked_like(intervals, self._between(self.slowdowns, lengths))

    def _between(self, slowdowns: Floats, lengths: Floats) -> Floats:
        if not np.isfinite(slowdowns).all():
            return np.full(len(lengths), math.inf)
        lengths = lengths.clip(1e-12)
        known, asked = np.log(self.intervals), np.log(lengths)
        if "emma" in self.methods:
            return np.exp(np.interp(asked, known, np.log(slowdowns)))
        # A short interval waits as long as the shortest; a long one loses the longest's share.
        waits = np.log(((slowdowns - 1) * self.intervals).clip(1e-18))
        relative: Floats = np.exp(np.interp(asked, known, waits)) / lengths.clip(
            max=self.intervals[-1]
        )
        return 1 + relative


def _small_study(noise: object, ranks: int) -> Experiment:
    if isinstance(noise, Experiment):
        cores, network = noise.machine.ranks_per_node, noise.machine.network
        noise = noise._on_nodes(max(min(_BLOCK, ranks) // cores, 1))
        return noise.replace(
            machine=noise.machine.replace(network=network if network._is_embedded else _FREE),
            app=BSP(1, 1),
            noise=[noise._by_number(source) for source in noise.noise],
            enclaves=[noise._by_number(enclave) for enclave in noise.enclaves],
            storage=None,
        )
    sources = [noise] if isinstance(noise, Source) else noise
    if not isinstance(sources, list | tuple):
        raise DetourError(
            f"noise: {noise!r:.60} is no source. Give one, a list of them, or an Experiment."
        )
    if any(getattr(source, "cores", None) not in (None, "application") for source in sources):
        raise DetourError(
            "noise: a source is aimed at some of a node's cores, and nothing says how many a node "
            "has. Give an Experiment with this noise."
        )
    whole = Experiment(Machine(min(ranks, 2**40), network=_FREE), BSP(1, 1), noise=sources)
    return whole._on_nodes(min(_BLOCK, ranks))


def _name_of(study: Experiment) -> str:
    names = [s.path.stem if isinstance(s, Trace) else type(s).__name__ for s in study.noise]
    return " + ".join([*names, *(enclave.name for enclave in study.enclaves)]) or "no noise"


def _lengths(intervals: Sequence[float | str] | None) -> list[float]:
    given = (*_LENGTHS, 10) if intervals is None else intervals
    times: list[object] = np.ma.array(given, object).compressed().tolist()
    lengths = sorted({argument("intervals", parse_time, time) for time in times})
    if not lengths or lengths[0] == 0:
        raise DetourError('intervals: there are none, or one is 0. Give times such as "1ms".')
    return lengths


def _predicted(study: Experiment, ranks: int, method: str, workers: int | None) -> Prediction:
    if method == "simulate":
        return simulate(study, ranks, "", workers)
    seen = observed(run_silently(study, workers))
    if method == "auto":
        found = choose(seen, ranks, workers)
    else:
        found = extrapolate(seen, ranks, "", method == "emma", SMOOTH_BELOW * (method == "emma"))
    return dataclasses.replace(found, warnings=(*seen.warnings, *found.warnings))


def _of_short_traces(lengths: Sequence[float], found: Sequence[Prediction]) -> list[str]:
    """One warning for each trace, at the length for which it leaves most open."""
    worst: dict[str, tuple[float, TraceSample]] = {}
    for length, prediction in zip(lengths, found, strict=True):
        for trace in prediction.traces:
            if trace._matters and trace.above >= worst.get(trace.name, (0, trace))[1].above:
                worst[trace.name] = length, trace
    return [f"at {readable_time(length)}, {trace._sentence()}." for length, trace in worst.values()]


def profile_of(
    noise: object,
    ranks: int,
    lengths: Sequence[float],
    method: str,
    iterations: int,
    workers: int | None,
) -> NoiseProfile:
    small = _small_study(noise, ranks)
    found, doubts = [], []
    if isinstance(noise, Experiment) and not noise.machine.network._is_embedded:
        doubts.append("a network that costs nothing stands in for Merlin. Calibrate a LogGOPS one.")
    with progress_bar("Profiling the noise") as report:
        for length in each_of(lengths, report):
            study = small.replace(app=BSP(length, iterations, Barrier()))
            place = f"intervals of {readable_time(length)}"
            ahead = argument(place, _predicted, study, ranks, method, workers)
            doubts += [
                f"at {readable_time(length)}, {said}" if said.startswith("predict: ") else said
                for said in ahead.warnings
            ]
            found.append(ahead._with_traces(study, iterations))
    doubts += _of_short_traces(lengths, found)
    baselines = np.array([prediction.baseline for prediction in found], np.float64)
    slowdowns, low, high = (
        np.array([getattr(prediction, key) for prediction in found]) / baselines
        for key in ("runtime", "low", "high")
    )
    return NoiseProfile(
        name=_name_of(small),
        ranks=ranks,
        intervals=np.array(lengths),
        slowdowns=slowdowns,
        low=low,
        high=high,
        methods=tuple(prediction.method for prediction in found),
        warnings=tuple(dict.fromkeys(doubts)),
    )


def noise_profile(
    noise: Source | Sequence[Source] | Experiment,
    ranks: int = 16_384,
    *,
    intervals: Sequence[float | str] | None = None,
    method: Literal["auto", "gev", "emma", "simulate"] = "auto",
    iterations: int = 1000,
    workers: int | None = None,
) -> NoiseProfile:
    """Predicts a computation and a barrier on `ranks` ranks, for each length of the computation.

    Args:
        noise: Sources, which get a network that costs nothing; or an experiment, of which all but
            the application and the number of nodes counts.
        intervals: The lengths. Left out, three to a decade from 100 µs to 10 s.
        method: As for `predict`, from a run on 512 ranks.
    """
    found = profile_of(
        noise,
        counted(ranks, "ranks"),
        _lengths(intervals),
        one_of(method, ("auto", "gev", "emma", "simulate"), "method"),
        counted(iterations, "iterations"),
        workers,
    )
    warn(found.warnings)
    return found
