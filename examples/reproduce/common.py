"""What the scripts share: their command line, their tables and their plots."""

import argparse
import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

import detour as dt

# The dissertation does not give its network, so this is the one that the manual uses throughout.
NETWORK = dt.LogGOPS(L="2.5us", o="1.5us", g="1us", G="0.1ns")
Lines = Mapping[str, Sequence[float]]


@dataclasses.dataclass(frozen=True)
class Setting:
    figures: Path
    data: Path
    quick: bool

    def trace(self, name: str) -> dt.Trace | None:
        path = self.data / "netgauge-noise" / f"{name}.out"
        if not path.exists():
            print(f"Skipped the trace {name}: there is no {path}. Set DETOUR_DATA.\n")
            return None
        return dt.Trace(path)

    def save(self, figure: Figure, name: str) -> None:
        self.figures.mkdir(parents=True, exist_ok=True)
        path = self.figures / f"{name}.png"
        figure.savefig(path)
        with Image.open(path) as image:
            few_colours = image.convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
        few_colours.save(path, optimize=True)


def start(*scripts: Callable[[Setting], None]) -> None:
    parser = argparse.ArgumentParser(description="Prints tables and draws plots.")
    parser.add_argument("figures", nargs="?", default="figures", type=Path, help="their folder")
    parser.add_argument("--quick", action="store_true", help="small machines and few trials")
    given = parser.parse_args()
    data = os.environ.get("DETOUR_DATA", Path(__file__).resolve().parents[3] / "shared/data")
    for script in scripts:
        script(Setting(given.figures, Path(data), given.quick))


def panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(max(4.4 * count, 6), 3.8), dpi=100, layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    print(f"{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print("|", " | ".join(c if isinstance(c, str) else number(c) for c in row), "|")
    print(flush=True)


def show(ax: Axes, title: str, axis: str, xs: Sequence[str | int], what: str, lines: Lines) -> None:
    """Prints the lines as a table, and draws them on a logarithmic scale."""
    names = [x if isinstance(x, str) else f"{x:,}" for x in xs]
    table(f"{title}: {what}", [axis, *names], ([name, *ys] for name, ys in lines.items()))
    for index, (name, ys) in enumerate(lines.items()):
        marker = "os^Dvx+"[index % 7]
        ax.semilogy(names, ys, marker=marker, ms=5, mfc="none", lw=1.2, label=name)
    low, high = ax.get_ylim()
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 5 * low else (1, 1.5, 2, 3, 4, 6, 8)
    ticks = [t for p in range(-3, 8) for s in steps if low <= (t := s * 10.0**p) <= high]
    if high < 2 * low:
        ticks = [t for t in MaxNLocator(6).tick_values(low, high) if low <= t <= high]
    ax.set_yticks(ticks, [f"{tick:,.10g}" for tick in ticks])
    ax.minorticks_off()
    ax.tick_params(labelsize="small")
    ax.set(title=title, xlabel=axis, ylabel=what)
    ax.grid(alpha=0.25)
    ax.legend(fontsize="x-small")


def cost(study: dt.Experiment) -> float:
    """The extra runtime in percent."""
    slowdown = dt.run(study, progress=False).slowdown
    assert slowdown is not None
    return 100 * (slowdown - 1)
