"""Who sits on which core of a node, and how designs compare."""

import math

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from detour._base.errors import DetourError
from detour._model.experiment import Experiment
from detour._model.machine import Machine
from detour._results.result import Result
from detour.analysis._advice.comparison import Comparison
from detour.analysis._plots.axes import axes_for, grid, legend, name_ticks, plain, time_axis

_MOST_CORES = 1024
_RANK_COLOURS = ("#9ecae1", "#d2e5f3")
_SYSTEM_COLOUR = "#fdae6b"
_ENCLAVE_COLOURS = ("C2", "C3", "C4", "C5", "C6", "C8")
_DOMAIN_GAP = 0.3


def core_places(machine: Machine) -> list[tuple[int, float]]:
    """The column and the row of each core. Each domain begins a row."""
    layout = machine._layout()
    if layout.cores > _MOST_CORES:
        raise DetourError(
            f"node: a picture has room for {_MOST_CORES:,} cores. Give a smaller node."
        )
    width = 16 if layout.cores <= 256 else 32
    places, column, row = [], 0, 0.0
    for core in range(layout.cores):
        begins_domain = core > 0 and layout.domain_of(core) != layout.domain_of(core - 1)
        if begins_domain or column == width:
            column, row = 0, row + 1 + _DOMAIN_GAP * begins_domain
        places.append((column, row))
        column += 1
    return places


def plot_node(study: Experiment | Result | Machine, ax: Axes | None = None) -> Axes:
    """A node's cores, domain by domain: each rank's threads, the system and the enclaves."""
    found = study.experiment if isinstance(study, Result) else study
    if not isinstance(found, Experiment | Machine):
        raise DetourError(
            f"study: {study!r:.60} has no node. Give a Machine, an Experiment or a Result."
        )
    machine = found if isinstance(found, Machine) else found.machine
    places, axes, labelled = core_places(machine), axes_for(ax), set()

    def box(core: int, top: float, height: float, colour: str, label: str) -> None:
        x, y = places[core]
        shown = None if label in labelled else label
        axes.add_patch(
            Rectangle(
                (x + 0.04, y + 0.04 + top),
                0.92,
                height,
                facecolor=colour,
                edgecolor="0.4",
                lw=0.4,
                label=shown,
            )
        )
        labelled.add(label)

    ranks = {core: rank for rank, cores in enumerate(machine.rank_cores) for core in cores}
    reserved = set(machine.reserved_cores)
    for core, rank in ranks.items():
        box(core, 0, 0.92, _RANK_COLOURS[rank % 2], "a thread of that rank")
        if machine.system._moves_noise and not reserved:
            box(core, 0, 0.16, _SYSTEM_COLOUR, "the system, on the sibling")
        size = 7 if len(places) <= 256 else 4
        axes.text(
            places[core][0] + 0.5,
            places[core][1] + 0.47,
            str(rank),
            ha="center",
            va="center",
            size=size,
        )
    for core in sorted(set(range(len(places))) - ranks.keys()):
        box(
            core,
            0,
            0.92,
            *(
                (_SYSTEM_COLOUR, "the system")
                if core in reserved
                else ("white", "not the application's")
            ),
        )
    if isinstance(found, Experiment):
        hosted = found._hosted_enclaves()
        for index, enclave in enumerate(hosted):
            height, colour = 0.24 / len(hosted), _ENCLAVE_COLOURS[index % len(_ENCLAVE_COLOURS)]
            everywhere = enclave.cores is None and enclave._source is None
            for core in (
                [c[0] for c in machine.rank_cores] if everywhere else found._cores_of(enclave)
            ):
                box(
                    core,
                    0.68 + index * height,
                    height,
                    colour,
                    plain(f"enclave {enclave.name}", 22),
                )
    firsts = [(row, core) for core, (column, row) in enumerate(places) if column == 0]
    axes.set_yticks(
        [row + 0.5 for row, _ in firsts], [f"core {core}" for _, core in firsts], size=7
    )
    axes.set(
        xlim=(0, max(column for column, _ in places) + 1),
        ylim=(places[-1][1] + 1, 0),
        xticks=[],
        aspect="equal",
    )
    axes.tick_params(length=0)
    axes.set_frame_on(False)
    legend(axes, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)
    return axes


def plot_comparison(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Each design's mean runtime with its interval, and its single runs. The fastest is on top."""
    if not isinstance(comparison, Comparison):
        raise DetourError(
            f"comparison: {comparison!r:.60} is no Comparison. Give what compare returns."
        )
    ax = axes_for(ax, 0.4 * len(comparison))
    designs = list(comparison.designs.values())
    for place, design in enumerate(designs):
        first = place == 0
        ax.plot(
            design.runtimes,
            [place + 0.2] * len(design.runtimes),
            "|",
            color="0.6",
            label="one seed" if first else None,
        )
        reach = [
            [design.runtime - design.low],
            [design.high - design.runtime if math.isfinite(design.high) else 0],
        ]
        ax.errorbar(
            design.runtime,
            place,
            xerr=reach,
            fmt="o",
            color="C0",
            capsize=3,
            label="mean, 95% interval" if first else None,
        )
    name_ticks(ax.yaxis, range(len(designs)), [design.name for design in designs], 20)
    ax.set(xlabel="Runtime", ylim=(len(designs) - 0.4, -0.6))
    time_axis(ax.xaxis)
    grid(ax)
    legend(ax, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return ax
