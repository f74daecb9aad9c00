"""The detours that real cores are to replay, from the node model that simulated ones use."""

import numpy as np

from detour import _native
from detour._base.description import as_arguments
from detour._base.errors import DetourError
from detour._base.resources import require_memory
from detour._model.apps import BSP
from detour._model.experiment import Experiment
from detour._model.machine import Machine
from detour._model.networks import LogGOPS
from detour._model.sources import Source
from detour.noise._probe import Rows
from detour.noise._samples import merged

_USUAL_PIECES = 100_000
_MOST_PIECES = 20_000_000
# At real-time priority, a replay that never sleeps would lock everyone else out of the core.
_LARGEST_SHARE = 0.8
_WAKE_UP_SECONDS = 10e-6
_THROTTLING_SLICE = 500e-6


def _pieces_a_second(source: Source) -> float:
    return source._pieces_a_period() * 1e12 / source._facts.period


def _require_room(sources: list[Source]) -> None:
    share = sum(source.cpu_share for source in sources)
    waking = sum(map(_pieces_a_second, sources)) * _WAKE_UP_SECONDS
    if share + waking > _LARGEST_SHARE:
        raise DetourError(
            f"noise: it would take {share:.0%} of a core, and waking up for it {waking:.0%}. "
            f"Give fewer or shorter detours, of at most {_LARGEST_SHARE:.0%} in all."
        )


def _detours(model: _native.NodeModel, sources: int, core: int, end: int) -> Rows:
    # The core starts in its steady state, which may be within a detour.
    free = min(_native.Core(model, core).finish(0, 1) - 1, end * 1000)
    later = [model.noise_releases(s, core, free, end * 1000).reshape(-1, 2) for s in range(sources)]
    pieces = (np.concatenate([np.array([(0, free)]), *later]) + 500) // 1000
    pieces = pieces[pieces[:, 1] > 0]
    detours = merged(*pieces[np.argsort(pieces[:, 0], kind="stable")].T)
    detours[:, 1] = np.minimum(detours[:, 1], end - detours[:, 0])
    return detours[detours[:, 1] > 0]


def plan(sources: list[Source], cores: int, span: int, seed: int) -> tuple[list[Rows], int]:
    """Each core's starts and durations, and the time after which they repeat, in nanoseconds."""
    # A process cannot slow a core, so it takes a part of each short slice.
    if any(source._singles_out for source in sources):
        raise DetourError(
            "noise: injecting cannot tell a core's rank or node. Give Slow only its speed, and "
            "inject it on the cores that are to be slow."
        )
    sources = [source._as_pieces(_THROTTLING_SLICE) for source in sources]
    machine = Machine(1, ranks_per_node=cores, network=LogGOPS(0, 0, 0, 0))
    with as_arguments():
        experiment = Experiment(machine, BSP("1ms", 1), noise=sources, seed=seed)
    aims = [set(experiment._cores_of(source)) for source in sources]
    on_cores = {tuple(core in aim for aim in aims) for core in range(cores)}
    for present in on_cores:
        _require_room([source for source, here in zip(sources, present, strict=True) if here])
    rate = sum(map(_pieces_a_second, sources)) / 1e9
    # Whole periods of the slowest source, so that it keeps its share when the plan repeats.
    slowest = max(source._facts.period for source in sources) / 1000
    each = rate * slowest
    # A rare random source needs many draws, even where a frequent one makes that costly.
    periods = max(1, _USUAL_PIECES // each, min(100, 10 * _USUAL_PIECES // each))
    period = min(span, round(slowest * periods))
    if rate * period > _MOST_PIECES:
        raise DetourError(
            f"noise: its longest period holds over {_MOST_PIECES:,} detours. Give a shorter "
            "duration, or cut the trace."
        )
    require_memory(round(rate * period) * (40 * cores + 100), "Choose fewer cores.")
    model = experiment._node_model()
    return [_detours(model, len(sources), core, period) for core in range(cores)], period
