"""Finds the ranks that have noise which the others lack, and what that costs."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from detour._model.enclaves import Enclave
from detour._model.experiment import Experiment
from detour._model.sources import Source
from detour._results.detours import silent, slow_kinds
from detour._results.result import Result, ratio
from detour.analysis._causes.standing_out import usual_one

MOST_TRIED = 16

Ranks = tuple[int, ...]
# The job's mean step under this noise alone.
Runtime = Callable[[Sequence[Source]], float]


class Struck(NamedTuple):
    """Ranks, and how many times as long their work and the job take as with their peers' noise."""

    ranks: Ranks
    load: float
    slowdown: float


def _is_worse(source: Source, usual: Source) -> bool:
    """Two draws or recordings of like noise differ too, and chance decides which costs more."""
    return (
        source.cpu_share > min(2 * usual.cpu_share, usual.cpu_share + 0.01)
        or source._lengths()[1] > 2 * usual._lengths()[1]
    )


def _of_source(
    study: Experiment, source: Source, reached: np.ndarray, runtime: Callable[[Source], float]
) -> Iterator[Struck]:
    def struck(where: np.ndarray, share: float, own: Source, usual: Source) -> Struck:
        slowdown = ratio(runtime(own), runtime(usual)) or 1
        return Struck(tuple(np.flatnonzero(where).tolist()), 1 / (1 - share), slowdown)

    parts, counts = zip(*source._parts(), strict=True)
    nodes = np.arange(study.machine.ranks) // study.machine.ranks_per_node
    places = np.searchsorted(np.cumsum(counts), nodes % sum(counts), side="right")
    shares = np.array([part.cpu_share for part in parts])[places]
    # Among equal shares, short detours do the least harm.
    longest = np.array([part._lengths()[1] for part in parts])[places]
    usual = parts[places[usual_one(shares + 1e-3 * shares.max() * longest / (longest.max() or 1))]]
    alike: dict[str, list[int]] = {}
    for place in np.unique(places).tolist():
        if _is_worse(parts[place], usual):
            alike.setdefault(repr(parts[place]), []).append(place)
    groups = sorted(alike.values(), key=lambda group: -parts[group[0]].cpu_share)
    if len(groups) > MOST_TRIED:
        groups[MOST_TRIED - 1 :] = [[p for group in groups[MOST_TRIED - 1 :] for p in group]]

    def keeping(group: Sequence[int]) -> Source:
        return source.replace(sources=[p if i in group else usual for i, p in enumerate(parts)])

    for group in groups:
        where = reached & np.isin(places, group)
        share = 1 - (1 - shares[where].mean()) / (1 - usual.cpu_share)
        yield struck(where, float(share), keeping(group), keeping(()))
    if not reached.all():
        yield struck(reached, usual.cpu_share, keeping(()) if groups else source, silent(source))


def _reached(study: Experiment, load: Source | Enclave) -> np.ndarray:
    """Whether each rank has it on a core."""
    machine, cores = study.machine, set(study._cores_of(load))
    return np.tile([not cores.isdisjoint(own) for own in machine.rank_cores], machine.nodes)


def beside_enclaves(
    study: Experiment, run_with: Callable[[int | None], Result]
) -> Iterator[Struck]:
    """Those that share a core with one. `run_with` runs the job with that cause alone, or none."""
    for index, enclave in enumerate(study.enclaves, len(study.noise)):
        reached = _reached(study, enclave)
        if (
            reached.all()
            or not reached.any()
            or enclave._staging_nodes
            or study.scheduler._partition
        ):
            continue
        beside = run_with(index)
        left = beside.runtime - beside.stolen_time[reached].mean()
        yield Struck(
            tuple(np.flatnonzero(reached).tolist()),
            ratio(beside.runtime, left) or 1,
            ratio(beside.runtime, run_with(None).runtime) or 1,
        )


def struck_ranks(study: Experiment, runtime: Runtime) -> Iterator[Struck]:
    """Those of each `Slow` source, of a source on some cores, and of the worse in a `PerNode`."""
    kinds = slow_kinds(study)
    quiet = [silent(source) for source in study.noise]
    for index, source in enumerate(study.noise):
        reached = _reached(study, source)
        if kinds is not None and source._singles_out:
            reached &= kinds == index

        def alone(changed: Source, index: int = index) -> float:
            return runtime([*quiet[:index], changed, *quiet[index + 1 :]])

        if reached.any():
            yield from _of_source(study, source, reached, alone)
