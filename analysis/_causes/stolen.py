"""The time that each cause took from a timeline's ranks, and how much of it held up their work."""

import numpy as np

from detour._model.enclaves import Enclave
from detour._model.sources import Source
from detour._results.detours import Detours, covered, slow_kinds
from detour._results.result import Result, Seconds, Timeline, Times
from detour._results.timeline import COMPUTE


def work_of(timeline: Timeline, rank: int) -> Times:
    """The rank's rows of activity, start, end and work."""
    return timeline.rows[timeline._rows_of(rank), 1:]


def _held(detours: Times, work: Times, causes: int) -> Seconds:
    """The picoseconds for which each cause held the core during some work."""
    ends = np.maximum.accumulate(work[:, 2])
    starts = np.maximum(work[:, 1], np.append(0, ends)[:-1])
    inside = covered(starts, ends, detours[:, 2]) - covered(starts, ends, detours[:, 1])
    return np.bincount(detours[:, 0], inside, causes).astype(np.float64)


def _shared(total: float, known: Seconds, weights: Seconds) -> Seconds:
    """Parts that sum to `total`: what is known of each, and the rest by weight."""
    known = known * min(total / max(known.sum(), 1), 1)
    return np.asarray(known + (total - known.sum()) * weights / weights.sum(), np.float64)


def _weights(result: Result, timeline: Timeline) -> Seconds:
    """The share of all ranks that each recorded one stands for: those that are as slow as it is."""
    kinds, count = slow_kinds(result.experiment), len(timeline.ranks)
    if kinds is None or len(kinds) != len(result.finish_times):
        return np.full(count, 1 / max(count, 1))
    own = kinds[list(timeline.ranks)] + 1
    return np.asarray(np.bincount(kinds + 1)[own] / np.bincount(own)[own] / len(kinds), np.float64)


def on_the_cores(result: Result, timeline: Timeline, causes: int) -> tuple[Seconds, Seconds, bool]:
    """Each cause's mean stolen and delayed time, and whether they add up to the run's."""
    experiment = result.experiment
    model = Detours(experiment)
    loads: list[Source | Enclave] = [*experiment.noise, *experiment.enclaves]
    unplaced = [loads[cause] for cause in model.unplaced]
    served = (result.enclaves[x.name] if isinstance(x, Enclave) else x for x in unplaced)
    shares = np.nan_to_num([each.cpu_share for each in served])
    is_enclave = np.array([isinstance(load, Enclave) for load in unplaced])
    apart = experiment.scheduler._partition
    stolen, delayed, agrees = np.zeros(causes), np.zeros(causes), True
    for rank, weight in zip(timeline.ranks, _weights(result, timeline), strict=True):
        work = work_of(timeline, rank)
        finish = int(result._measured.finish_times[rank])
        detours = model.of(rank, finish)
        lengths = detours[:, 2] - detours[:, 1]
        held = _held(detours, work, causes)
        stolen += weight * np.bincount(detours[:, 0], lengths, causes)
        delayed += weight * held
        rest = int(result._measured.stolen_time[rank] - lengths.sum())
        core = experiment.machine._core_of(rank)
        here = shares * [core in experiment._cores_of(load) for load in unplaced]
        if here.sum() > 0 and rest >= 0:
            rest_held = np.clip((work[:, 2] - work[:, 1] - work[:, 3]).sum() - held.sum(), 0, rest)
            # A slow clock's part is known, so enclaves share only what it leaves.
            takers = here * is_enclave if (here * is_enclave).any() else here
            whole = _shared(rest, model.slowed(rank, np.array([0]), np.array([finish])), takers)
            part = _shared(rest_held, model.slowed(rank, work[:, 1], work[:, 2]), takers)
            stolen[model.unplaced] += weight * whole
            delayed[model.unplaced] += weight * np.minimum(part, whole)
        elif rest != 0:
            agrees = False
        if apart:
            compute = work[work[:, 0] == COMPUTE]
            ran = (compute[:, 2] - compute[:, 1]).sum() - _held(detours, compute, causes).sum()
            stretch = ran * apart.cores / apart.of
            stolen[-1] += weight * stretch
            delayed[-1] += weight * stretch
    return stolen / 1e12, delayed / 1e12, agrees
