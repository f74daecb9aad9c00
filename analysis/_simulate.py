"""Predicts by running the target machine."""

import dataclasses
import math

import numpy as np

from detour._apps import BSP, Loop, Motif
from detour._distributions import Pareto
from detour._errors import DetourError
from detour._experiment import Experiment
from detour._networks import LogGOPS
from detour._run import run
from detour._schedulers import SpaceShared
from detour._sources import Busy, Source
from detour._trace import Trace
from detour.analysis._prediction import Prediction
from detour.analysis._structure import _phases, cost_of_rank, is_constant

# One run of this many iterations of one rank takes the embedded engine about half a minute.
_MOST_COST = 1e9
_FEWEST_ITERATIONS = 20
_FEWEST_SEEDS, _MOST_SEEDS = 3, 30
_WANTED_PRECISION = 0.02
# On a small machine three seeds often agree by chance, and more cost next to nothing.
_CHEAP_SEEDS, _CHEAP_COST = 10, 1e6
# Runs that all miss a rare detour agree, so cheap ones go on until they have met it.
_FEWEST_MEETINGS = 10
_MOST_RARE_SEEDS, _RARE_COST = 1000, 1e8
_HARMLESS = 0.001


def affordable_iterations(study: Experiment, ranks: int) -> float:
    """The share of the study's iterations that can be simulated on so many ranks: 0 to 1."""
    if not isinstance(study.machine.network, LogGOPS):
        return 0
    share = min(_MOST_COST / max(ranks * cost_of_rank(study.app), 1), 1)
    shortens = (
        isinstance(study.app, Motif)
        and study.storage is None
        and share * study.app._iterations() >= _FEWEST_ITERATIONS
    )
    return share if share == 1 or shortens else 0


def _half_width(runtimes: list[float]) -> float:
    from scipy.special import stdtrit

    count = len(runtimes)
    return float(stdtrit(count - 1, 0.975) * np.std(runtimes, ddof=1) / math.sqrt(count))


def _unmet(study: Experiment, runtime: float, seeds: int) -> float:
    """What detours that so many runs seldom meet can add to one run, on average."""
    machine, scheduler = study.machine, study.scheduler
    copies = [
        (source, machine.nodes * len(study._cores_of(source)) if source.skew is None else 1)
        for source in study.noise
    ]
    if not isinstance(scheduler, SpaceShared):
        nodes = machine.nodes if getattr(scheduler, "skew", None) is None else 1
        copies += [(e.work, nodes) for e in study.enclaves if isinstance(e.work, Source)]
    total = 0.0
    for source, count in copies:
        if isinstance(source, Busy) or source.cpu_share == 0:
            continue
        period = source._native_source().period / 1e12
        longest = source.durations.max() if isinstance(source, Trace) else source.cpu_share * period
        meetings = count * (runtime + longest) / period
        if seeds * meetings < _FEWEST_MEETINGS:
            total += float(meetings * longest)
    return total if runtime > 0 and total > _HARMLESS * runtime else 0


def _has_no_mean(study: Experiment) -> bool:
    phases = _phases(study.app) if isinstance(study.app, BSP | Loop) else []
    laws = (getattr(phase, "time", None) for phase in phases)
    return any(isinstance(law, Pareto) and law.shape <= 1 for law in laws)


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
    cost = max(ranks * cost_of_rank(target.app), 1)
    most = min(
        _FEWEST_SEEDS * affordable_iterations(target, ranks) * _MOST_COST / cost, _MOST_SEEDS
    )
    least = max(min(_CHEAP_COST / cost, _CHEAP_SEEDS, most), _FEWEST_SEEDS)
    most_for_rare = min(_RARE_COST / cost, _MOST_RARE_SEEDS) if most else 0
    runtimes: list[float] = []
    baselines: list[float] = []
    baseline = True

    def unmet() -> float:
        return scale * _unmet(target, min(runtimes) / scale, len(runtimes))

    while (
        len(runtimes) < least
        or (len(runtimes) < most and _half_width(runtimes) > _WANTED_PRECISION * np.mean(runtimes))
        or (len(runtimes) < most_for_rare and unmet())
    ):
        seed = (study.seed + len(runtimes)) % 2**63
        result = run(target.replace(seed=seed), workers=workers, baseline=baseline)
        runtimes.append(scale * result.runtime)
        if result.baseline is not None and (quiet := result.baseline_intervals) is not None:
            baselines.append(scale * result.baseline)
            baseline = len(quiet) < 3 or not is_constant(quiet)
    mean, error = float(np.mean(runtimes)), _half_width(runtimes)
    found = Prediction(
        ranks=ranks,
        runtime=mean,
        low=max(mean - error, 0),
        high=mean + error + unmet(),
        baseline=float(np.mean(baselines)),
        method="simulate",
        reason=reason,
    )
    if _has_no_mean(study):
        doubt = "the computation's law has no finite mean, so neither has the runtime"
        return dataclasses.replace(found, high=math.inf)._doubting(doubt)
    if unmet():
        return found._doubting(f"{len(runtimes):,} runs this short seldom meet the rarest detours")
    return found
