"""Picks the method of prediction that suits the data."""

import contextlib
import dataclasses

from detour._base.errors import DetourError
from detour._model.experiment import Experiment
from detour.analysis._predict.bounds import from_bounds, obstacle
from detour.analysis._predict.extrapolate import extrapolate
from detour.analysis._predict.observed import OTHER_SHAPE, Observed
from detour.analysis._predict.prediction import Prediction
from detour.analysis._predict.simulate import PRECISION, affordable_iterations, simulate
from detour.analysis._predict.structure import is_one_maximum

_MAXIMA = "the intervals are maxima over the ranks"
# Bounds further apart than this mark detours so rare that one run differs much from the next.
_WIDEST_BOUNDS = 2


def _first_doubt(prediction: Prediction) -> str:
    return prediction.warnings[0].removeprefix("predict: ").removesuffix(".")


def _with_detours(seen: Observed, study: Experiment, ranks: int) -> tuple[Prediction | None, str]:
    """The bounds if they hold, and why to simulate if they do not suffice."""
    if (problem := obstacle(study)) is not None:
        return None, problem
    with contextlib.suppress(DetourError):
        found = from_bounds(study, ranks, seen.result, "the noise is known, and needs no fit")
        if found.warnings:
            return found, _first_doubt(found).split(",")[0]
        return found, "the bounds are far apart" if found.high > _WIDEST_BOUNDS * found.low else ""
    return None, "there are too many detours for the bounds"


def _without_detours(seen: Observed, ranks: int) -> tuple[Prediction | None, str]:
    """The fit if there is one, and why to simulate if it does not suffice."""
    try:
        found = extrapolate(seen, ranks, _MAXIMA)
    except DetourError:
        return None, "no extreme value law describes the intervals"
    if found.warnings:
        return found, _first_doubt(found)
    rough = found.high - found.low > 2 * PRECISION * found.runtime
    return found, f"a fit leaves more than {PRECISION:.0%} open" if rough else ""


def choose(seen: Observed, ranks: int, workers: int | None) -> Prediction:
    study = seen.study
    if study is None:
        return extrapolate(seen, ranks, "the intervals are measured, so their noise is unknown")
    share = affordable_iterations(study, ranks)
    found = None
    if not is_one_maximum(study.app):
        why = OTHER_SHAPE
    elif seen.disturbed:
        found, why = _with_detours(seen, study, ranks)
    else:
        found, why = _without_detours(seen, ranks)
    fills_nodes = ranks % study.machine.ranks_per_node == 0
    if why and share > 0 and (fills_nodes or found is None or found.warnings):
        simulated = simulate(study, ranks, why, workers, share)
        return dataclasses.replace(simulated, fit=found.fit if found else None)
    if found is not None:
        return found
    embedded = study.machine.network._is_embedded
    barred = (
        "the target is too large to run unasked" if embedded else "SST runs only if it is asked to"
    )
    if seen.has_aligned_loads:
        raise DetourError(
            "result: only a fit could predict from it, and that takes work which all nodes do at "
            'once for a heavy tail. Use the method "simulate", on a network that has room for the '
            "target."
        )
    fitted = extrapolate(seen, ranks, f"nothing else applies, and {barred}")
    if not seen.disturbed:
        return fitted
    return fitted._doubting(
        "a fit does not know where the detours' lengths end, and can be many times too high. "
        'Use the method "simulate" before you rely on it'
    )
