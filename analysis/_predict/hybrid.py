"""Predicts an application from the lengths of its quiet intervals and a noise profile."""

import math

import numpy as np

from detour._base.errors import DetourError
from detour.analysis._evt.samples import Floats
from detour.analysis._predict.extrapolate import quiet_total
from detour.analysis._predict.observed import Observed
from detour.analysis._predict.prediction import Prediction
from detour.analysis._predict.profile import NoiseProfile, profile_of
from detour.analysis._predict.structure import is_one_maximum
from detour.analysis._predict.sums import Estimate, sum_of_maxima

_LENGTHS_A_DECADE = 4


def _own_profile(seen: Observed, lengths: Floats, ranks: int, workers: int | None) -> NoiseProfile:
    if seen.study is None:
        raise DetourError(
            "profile: measured intervals do not tell their noise. Give one from noise_profile."
        )
    shortest, longest = (max(float(x), 1e-6) for x in (lengths.min(), lengths.max()))
    count = 1 + math.ceil(_LENGTHS_A_DECADE * math.log10(longest / shortest) - 1e-3)
    grid = np.geomspace(shortest, longest, count).tolist()
    return profile_of(seen.study, ranks, grid, "auto", 200, workers)


def _misfit(seen: Observed) -> str | None:
    """Why the application is not the profile's equal computations, each before a barrier."""
    if seen.is_random:
        return "the computation's length is random, and a profile's is the same on all ranks"
    app = None if seen.study is None else seen.study.app
    if app and app._is_scalable and not is_one_maximum(app):
        return "an iteration is not a profile's one computation and one wait for all ranks"
    return None


def hybrid(
    seen: Observed,
    ranks: int,
    profile: NoiseProfile | None,
    threshold: float,
    workers: int | None,
) -> Prediction:
    """Intervals from `threshold` up are fitted, and the others looked up in the profile."""
    quiet = seen.times if seen.study is None else seen.quiet
    if quiet is None:
        raise DetourError("result: it has no baseline, whose intervals this needs. Run with one.")
    if seen.study is None and threshold < math.inf:
        raise DetourError(
            "threshold: measured intervals count as quiet, so none can be fitted. Leave it out."
        )
    growth = seen.growth(ranks) / quiet.shape[1]
    typical = quiet.mean(axis=0)
    # Picking the long draws of one random law would leave a sample of another law.
    direct = (np.full_like(typical, typical.mean()) if seen.is_random else typical) >= threshold
    lengths = quiet[:, ~direct].ravel()
    lengths = lengths[lengths + growth > 0]
    fitted = Estimate(0, 0, 0)
    if direct.any():
        factor = ranks / seen.ranks
        fitted = sum_of_maxima(seen.times[:, direct], seen.pooled, factor, settled=False)
    baseline = (seen.baseline or seen.runtime) + seen.growth(ranks)
    rest = baseline - float(quiet.sum(axis=1).mean()) - growth * int((~direct).sum())
    totals = [fitted.mean + rest, fitted.low + rest, fitted.high + rest]
    doubts = [*fitted.doubts, *seen.doubts(ranks)]
    if direct.any() and profile is not None and not seen.disturbed:
        doubts.append("the fitted intervals had no noise, and get none from the profile")
    if seen.is_random and (larger := quiet_total(seen, ranks)) is not None:
        lengths = lengths * (larger - seen.growth(ranks)) / (baseline - seen.growth(ranks) or 1)
        baseline = larger
    if len(lengths):
        profile = profile or _own_profile(seen, lengths, ranks, workers)
        for index, column in enumerate((profile.slowdowns, profile.low, profile.high)):
            stretched = (lengths + growth).clip(1e-12) * profile._between(column, lengths)
            totals[index] += float(stretched.sum()) / len(quiet)
        if (misfit := _misfit(seen)) is not None:
            totals[1:] = 0, math.inf
            doubts.append(misfit)
        if profile.warnings:
            doubts.append(f"the profile is doubtful: {profile.warnings[0].removesuffix('.')}")
    return Prediction(
        ranks=ranks,
        runtime=totals[0],
        low=max(totals[1], 0),
        high=totals[2],
        baseline=baseline,
        method="hybrid",
        reason="it was asked for" if seen.study else "a noise profile was given",
    )._doubting(*doubts)
