"""Chooses ranks to record, and runs a result's experiment again to record them."""

from collections.abc import Sequence

import numpy as np

from detour._base.errors import DetourError
from detour._engines.run import recorded_ranks, run_silently
from detour._model.enclaves import Enclave
from detour._model.experiment import Experiment
from detour._model.sources import Source
from detour._results.detours import slow_kinds
from detour._results.result import Result, Timeline

_SAMPLE = 64


def rerun(
    experiment: Experiment, workers: int | None, timeline: int | Sequence[int] = ()
) -> Result:
    # The first run gave whatever warnings concern the user's own experiment.
    return run_silently(experiment, workers, baseline=False, timeline=timeline)


def _among_all_kinds(study: Experiment, ranks: list[int]) -> list[int]:
    """Evenly spread ranks can all meet one of a `PerNode`'s sources. These meet each in turn."""
    mixed = [source for source in study.noise if source._children]
    if not mixed:
        return ranks
    nodes, cores = np.arange(study.machine.nodes), study.machine.ranks_per_node
    ends = (np.cumsum([count for _, count in each._parts()]) for each in mixed)
    by_kind = np.lexsort([np.searchsorted(end, nodes % end[-1], "right") for end in ends])
    return sorted(int(by_kind[rank // cores]) * cores + rank % cores for rank in ranks)


def _missing_kinds(result: Result, ranks: Sequence[int]) -> list[int]:
    """A rank of each speed that these lack."""
    kinds = slow_kinds(result.experiment)
    if kinds is None or len(kinds) != len(result.finish_times):
        return []
    found, firsts = np.unique(kinds, return_index=True)
    return [int(rank) for rank in firsts[~np.isin(found, kinds[list(ranks)])]]


def _is_slanted(result: Result, timeline: Timeline) -> bool:
    """Whether it favours slow ranks, misses a cause's cores, or is spread over unlike ones."""
    if timeline.culprits:
        return True
    study, ranks, count = result.experiment, list(timeline.ranks), len(result.finish_times)
    loads: list[Source | Enclave] = [*study.noise, *study.enclaves]
    firsts = {cores[0] for cores in study.machine.rank_cores}
    aimed = [own for x in loads if x.cores is not None if (own := firsts & {*study._cores_of(x)})]
    seen = set(map(study.machine._core_of, ranks))
    if any(map(seen.isdisjoint, aimed)) or _missing_kinds(result, ranks):
        return True
    block = 1 if result.tasks is None else study.machine.ranks_per_node
    differ = (bool(aimed) and block == 1) or any(source._children for source in study.noise)
    return differ and len(ranks) < count and ranks == recorded_ranks(len(ranks), count, block)


def with_timeline(result: Result, ranks: int | Sequence[int], workers: int | None) -> Result:
    """The same run again, recorded on these ranks, or on so many that held the others up."""
    again = rerun(result.experiment, workers, ranks)
    if not np.array_equal(again._measured.finish_times, result._measured.finish_times):
        raise DetourError(
            "result: its experiment now gives other times, so its files or the simulator have "
            "changed since. Run the experiment again, and use that result."
        )
    return again


def _fair_sample(result: Result, ranks: int) -> list[int]:
    study, finish = result.experiment, result._measured.finish_times
    # Evenly spread ranks are often the same core of their nodes, which stands for no other.
    loads: list[Source | Enclave] = [*study.noise, *study.enclaves]
    differ = result.tasks is not None or any(load.cores is not None for load in loads)
    block = study.machine.ranks_per_node if differ else 1
    recorded = recorded_ranks(ranks, len(finish), block)
    if len(finish) == study.machine.ranks:
        recorded = _among_all_kinds(study, recorded)
    return sorted(recorded + _missing_kinds(result, recorded))


def fair_timeline(result: Result, workers: int | None) -> Timeline:
    """A timeline whose means stand for all ranks: the result's own, if it is such a one."""
    timeline = result.timeline
    if timeline is None or _is_slanted(result, timeline):
        timeline = with_timeline(result, _fair_sample(result, _SAMPLE), workers).timeline
        assert timeline is not None
    return timeline
