"""Enclaves' figures that follow from the experiment and the runtime alone."""

from collections.abc import Mapping

from detour import _native
from detour._model.experiment import Experiment
from detour._results.result import EnclaveResult

_KEEPING_UP = 0.75


Figures = list[tuple[float, float, list[tuple[float, float, int]]]]


def enclave_results(
    experiment: Experiment, model: _native.NodeModel, nodes: int, rows: Figures
) -> dict[str, EnclaveResult]:
    hosted = experiment._hosted_enclaves()
    return {
        hosted[index].name: EnclaveResult._of(*row, nodes=nodes, overloaded=model.overloaded(index))
        for index, row in enumerate(rows)
    }


def replay_enclaves(
    experiment: Experiment, model: _native.NodeModel, end: int
) -> dict[str, EnclaveResult]:
    """Only the run itself tells what a scheduler that listens does on the application's cores."""
    found = enclave_results(experiment, model, *model.report(experiment.machine.nodes, end))
    heard = {e.name for e in experiment.enclaves if model.listens and experiment._threads_beside(e)}
    return {name: figures for name, figures in found.items() if name not in heard}


def starvation_warnings(experiment: Experiment, enclaves: Mapping[str, EnclaveResult]) -> list[str]:
    """For schedulers whose capacity is not known before the run."""
    works = {enclave.name: enclave._load for enclave in experiment.enclaves}
    cause = "The scheduler holds it back"
    if experiment.scheduler._listens:
        cause = "The application waits, or ends a collective, too seldom for it"
    return [
        f"enclaves: {name!r} ran for {found.cpu_share:.2%} of the time, and releases work for "
        f"{work.cpu_share:.2%}. {cause}, or the run is too short to tell. "
        "Use another scheduler, or more iterations."
        for name, found in enclaves.items()
        if (work := works[name])
        if found.cpu_share < _KEEPING_UP * work.cpu_share and found.backlog.max > 0
    ]


def overload_warnings(experiment: Experiment, model: _native.NodeModel) -> list[str]:
    return [
        f"enclaves: {enclave.name!r} releases more work than the scheduler lets it run, so its "
        "backlog grows without bound. Give it a larger share, or less work."
        for index, enclave in enumerate(experiment._hosted_enclaves())
        if model.overloaded(index)
    ]


def idle_warnings(study: Experiment) -> list[str]:
    """For settings that cannot affect the application."""
    said = [
        f"noise[{index}]: it runs on none of the application's cores, so it has no effect. "
        "machine.rank_cores lists those."
        for index, source in enumerate(study.noise)
        if not study._threads_beside(source)
    ]
    node, hungry = study.machine.node, [e.name for e in study.enclaves if e.memory]
    draws = any(step._memory for step in study.app._steps())
    if (draws or hungry) and not (node and node.memory):
        said.append(
            "machine.node: its memory has no limit, so the bandwidth that work draws has no "
            'effect. Give it one, such as memory=Memory("50GB/s").'
        )
    elif hungry and not draws:
        said.append(
            f"enclaves: {hungry[0]!r} draws on memory, but the application does not, so that has "
            "no effect. Give a BSP or a Loop whose Compute has memory."
        )
    return said
