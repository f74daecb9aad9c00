"""The page of a comparison, and the picture of a node that a run's page has too."""

import functools

from detour._base.errors import DetourError
from detour._model.experiment import Experiment
from detour._version import __version__
from detour.analysis._advice.comparison import Comparison
from detour.analysis._plots.designs import core_places, plot_comparison, plot_node
from detour.analysis._report import tables
from detour.analysis._report.page import Block, Page, Text, figure
from detour.analysis._report.tables import counted


def node_blocks(study: Experiment) -> list[Block]:
    """None for a node that is one core."""
    machine = study.machine
    try:
        places = core_places(machine)
    except DetourError:
        return []
    if len(places) == 1 and machine._is_plain:
        return []
    said = (
        f"{counted(machine.ranks_per_node, 'rank')} of "
        f"{counted(machine.threads_per_rank, 'thread')} on {counted(len(places), 'core')}, with "
        f"the system {machine.system!r}."
    )
    columns = max(max(column for column, _ in places) + 1, 12)
    height = 0.9 + 0.1 * len(study.enclaves) + 4.9 * (places[-1][1] + 1) / columns
    caption = f"{said} A square is a core, and a gap parts two domains."
    return [figure(functools.partial(plot_node, study), said, caption, height)]


def comparison_page(comparison: Comparison) -> Page:
    method = (
        f"Each design ran with the same {len(comparison.seeds)} seeds. How far one is behind the "
        "best comes from their differences seed by seed, so it can be certain where the "
        "intervals of their runtimes overlap. A slowdown is against the same design without "
        "noise and enclaves."
    )
    plot = figure(
        functools.partial(plot_comparison, comparison),
        f"The designs' runtimes. {comparison.answer}",
        "Each design's runtime.",
        1.4 + 0.4 * len(comparison),
    )
    designs = {
        f"Design “{name}”": [
            *node_blocks(design.experiment),
            *tables.experiment_blocks(design.experiment, {"detour": __version__}),
        ]
        for name, design in comparison.designs.items()
    }
    return Page(
        f"detour: a comparison of {counted(len(comparison), 'design')}",
        comparison.answer,
        {
            "Warnings": tables.warnings_of(comparison.warnings),
            "Ranking": [*tables.ranking_blocks(comparison), Text(method), plot],
            **designs,
        },
    )
