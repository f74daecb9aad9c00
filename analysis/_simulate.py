"""Predicts by running the target machine."""

import math

import numpy as np

from detour._apps import Motif
from detour._errors import DetourError
from detour._experiment import Experiment
from detour._networks import LogGOPS
from detour._run import run
from detour.analysis._prediction import Prediction
from detour.analysis._structure import cost_of_rank, is_constant

# One run of this many iterations of one rank takes the embedded engine about half a minute.
_MOST_COST = 1e9
_FEWEST_ITERATIONS = 20
_FEWEST_SEEDS, _MOST_SEEDS = 3, 30
_WANTED_PRECISION = 0.02


def affordable_iterations(study: Experiment, ranks: int) -> float:
    """The share of the study's iterations that can be simulated on so many ranks: 0 to 1."""
    if not isinstance(study.machine.network, LogGOPS):
        return 0
    share = min(_MOST_COST / max(ranks * cost_of_rank(study.app), 1), 1)
    shortens = (
        isinstance(study.app, Motif) and share * study.app._iterations() >= _FEWEST_ITERATIONS
    )
    return share if share == 1 or shortens else 0


def _half_width(runtimes: list[float]) -> float:
    from scipy.special import stdtrit

    count = len(runtimes)
    return float(stdtrit(count - 1, 0.975) * np.std(runtimes, ddof=1) / math.sqrt(count))


def simulate(
    study: Experiment, ranks: int, reason: str, workers: int | None, share: float = 1
) -> Prediction:
    """Takes more seeds until the mean is precise. Runs only that `share` of the iterations."""
    nodes, spare = divmod(ranks, study.machine.ranks_per_node)
    if spare:
        raise DetourError(
            f"ranks: {ranks:,} do not fill nodes of {study.machine.ranks_per_node}. Give a "
            "multiple."
        )
    target = study.replace(machine=study.machine.replace(nodes=nodes))
    scale = 1.0
    if share < 1 and isinstance(study.app, Motif):
        whole = study.app._iterations()
        target = target.replace(app=study.app.replace(iterations=int(share * whole)))
        scale = whole / int(share * whole)
        reason += f"; it ran {int(share * whole):,} of the {whole:,} iterations"
    most = _FEWEST_SEEDS * affordable_iterations(target, ranks) * _MOST_COST
    most = min(most / max(ranks * cost_of_rank(target.app), 1), _MOST_SEEDS)
    runtimes: list[float] = []
    baselines: list[float] = []
    baseline = True
    while len(runtimes) < _FEWEST_SEEDS or (
        len(runtimes) < most and _half_width(runtimes) > _WANTED_PRECISION * np.mean(runtimes)
    ):
        seed = (study.seed + len(runtimes)) % 2**63
        result = run(target.replace(seed=seed), workers=workers, baseline=baseline)
        runtimes.append(scale * result.runtime)
        if result.baseline is not None and (quiet := result.baseline_intervals) is not None:
            baselines.append(scale * result.baseline)
            baseline = len(quiet) < 3 or not is_constant(quiet)
    mean, error = float(np.mean(runtimes)), _half_width(runtimes)
    return Prediction(
        ranks=ranks,
        runtime=mean,
        low=max(mean - error, 0),
        high=mean + error,
        baseline=float(np.mean(baselines)),
        method="simulate",
        reason=reason,
    )
