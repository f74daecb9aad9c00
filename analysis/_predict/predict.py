"""Predicts the runtime on more ranks from a run on fewer."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Literal, get_args

from detour._base.errors import DetourError, argument
from detour._base.progress import progress_bar
from detour._base.units import parse_time
from detour._engines.run import warn
from detour._model.experiment import Experiment
from detour._model.training_trace import TrainingTrace
from detour._results.result import Result
from detour.analysis._evt.measured import Intervals
from detour.analysis._evt.samples import counted, one_of
from detour.analysis._predict.bounds import NEGLIGIBLE, from_bounds
from detour.analysis._predict.choice import choose
from detour.analysis._predict.extrapolate import SMOOTH_BELOW, extrapolate
from detour.analysis._predict.hybrid import hybrid
from detour.analysis._predict.observed import Observed, observed
from detour.analysis._predict.prediction import Prediction
from detour.analysis._predict.profile import NoiseProfile
from detour.analysis._predict.simulate import affordable_iterations, simulate

Method = Literal["auto", "gev", "emma", "bounds", "hybrid", "simulate"]
_ASKED = "it was asked for"
# An estimate this far off a simulation is worth a warning, however wide its interval is.
_FAR = 0.1
_OTHER_SEEDS = 1000


def _study(seen: Observed, field: str) -> Experiment:
    if seen.study is None:
        raise DetourError(
            f"{field}: this needs an experiment, and measured intervals have none. Leave it out."
        )
    return seen.study


def _require_room(study: Experiment | None, ranks: int) -> None:
    if study is not None and isinstance(study.app, TrainingTrace) and ranks != study.app.ranks:
        raise DetourError(
            f"ranks: a TrainingTrace has its {study.app.ranks:,} workers and no others. For a job "
            "of another size, describe it as a Training."
        )
    if study is None or study.storage is None:
        return
    if problem := study.storage._crowding(-(-ranks // study.machine.ranks_per_node)):
        raise DetourError(f"ranks: on the file system's platform, {problem}")


def _time(value: float | str | None, otherwise: float, field: str, used: bool) -> float:
    if value is None:
        return otherwise
    if not used:
        raise DetourError(f"{field}: this method does not use it. Leave it out.")
    return argument(field, parse_time, value)


def _checked(prediction: Prediction, study: Experiment, workers: int | None) -> Prediction:
    share = affordable_iterations(study, prediction.ranks) or 1
    if prediction.method == "simulate":
        study = study.replace(seed=(study.seed + _OTHER_SEEDS) % 2**63)
    check = simulate(study, prediction.ranks, "it is a check", workers, share, work_out=False)
    found = dataclasses.replace(prediction, check=check)
    apart = found.low > check.high or found.high < check.low
    off = abs(found.error or 0)
    if (apart and off > NEGLIGIBLE) or (off > _FAR and not check.low < found.runtime < check.high):
        return found._doubting(f"it is {found.error:+.1%} off a simulation of that many ranks")
    return found


def _with_runs_warnings(found: Prediction, seen: Observed) -> Prediction:
    """That a run met its loads by chance matters only to a method that goes by its times."""
    of_runs = seen.warnings
    if seen.result is not None and found.method in ("gev", "emma"):
        of_runs += seen.result.warnings
    return dataclasses.replace(found, warnings=tuple(dict.fromkeys((*of_runs, *found.warnings))))


def predict(
    result: Result | Iterable[Result] | Intervals,
    ranks: int,
    *,
    method: Method = "auto",
    workers: int | None = None,
    check: bool = False,
    profile: NoiseProfile | None = None,
    threshold: float | str | None = None,
    smooth_below: float | str | None = None,
) -> Prediction:
    """The runtime and slowdown on `ranks` ranks.

    Args:
        result: A run, several that differ in their seed alone, or measured intervals.
        method: "auto" takes the cheapest that is sound. docs/models/analysis.md has the others.
        check: Whether to simulate that many ranks as well, and compare.
        profile: The noise for "hybrid", which it implies. Left out, the experiment's own.
        threshold: For "hybrid": intervals this long or longer are fitted instead.
        smooth_below: Shorter intervals are smoothed before a fit. Left out, 600 ms for "emma"
            under noise, and otherwise none.
    """
    seen = observed(result)
    ranks = counted(ranks, "ranks")
    _require_room(seen.study, ranks)
    name = one_of(method, get_args(Method), "method")
    if profile is not None:
        if not isinstance(profile, NoiseProfile) or profile.ranks != ranks:
            raise DetourError(
                f"profile: it is no profile for {ranks:,} ranks. Make one with noise_profile."
            )
        if name not in ("auto", "hybrid"):
            raise DetourError('profile: only the method "hybrid" uses it. Leave one of them out.')
        name = "hybrid"
    paper = name == "emma"
    usual = SMOOTH_BELOW if paper and seen.disturbed else 0
    smoothing = _time(smooth_below, usual, "smooth_below", paper or name == "gev")
    longest = _time(threshold, math.inf, "threshold", name == "hybrid")
    study = _study(seen, "check") if check else None
    if check and profile is not None:
        raise DetourError(
            "check: it would simulate the experiment's noise, and not the profile's. Put that "
            "noise in the experiment, or leave one of them out."
        )
    with progress_bar(f"Predicting {ranks:,} ranks"):
        if name == "auto":
            found = choose(seen, ranks, workers)
        elif name == "hybrid":
            found = hybrid(seen, ranks, profile, longest, workers)
        elif name == "bounds":
            found = from_bounds(_study(seen, "method"), ranks, seen.result, _ASKED)
        elif name == "simulate":
            found = simulate(_study(seen, "method"), ranks, _ASKED, workers)
        else:
            found = extrapolate(seen, ranks, _ASKED, paper, smoothing)
        if study is not None:
            found = _checked(found, study, workers)
    if seen.study is not None and name != "hybrid":
        found = found._with_traces(seen.study, seen.times.shape[1])
    found = _with_runs_warnings(found, seen)
    warn(found.warnings)
    return found
