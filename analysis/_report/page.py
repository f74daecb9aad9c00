"""A page as a list of sections, and its HTML. All strings in it are plain text."""

import base64
import dataclasses
import functools
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

# Inches: narrow enough that the lettering can still be read on a phone.
_WIDTH = 5.6
_MOST_LEGEND_LINES = 3


@dataclasses.dataclass(frozen=True)
class Text:
    text: str


@dataclasses.dataclass(frozen=True)
class Code:
    text: str


@dataclasses.dataclass(frozen=True)
class Warnings:
    items: Sequence[str]


@dataclasses.dataclass(frozen=True)
class Facts:
    """Pairs of a name and a value."""

    rows: Sequence[tuple[str, str]]


@dataclasses.dataclass(frozen=True)
class Table:
    """Its first `names` columns say what a row is about, and the others hold figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int = 1


@dataclasses.dataclass(frozen=True)
class Figure:
    """A drawn plot. `alt` says what it shows to a reader who cannot see it."""

    source: str
    alt: str
    caption: str


Block = Text | Code | Warnings | Facts | Table | Figure


@dataclasses.dataclass(frozen=True)
class Page:
    """`sections` are by title. The page leaves out those that have no blocks."""

    title: str
    answer: str
    sections: Mapping[str, Sequence[Block]]


def _move_long_legend(canvas: "Canvas", ax: "Axes") -> None:
    """Puts a legend that would cover the lines below the plot."""
    legend = ax.get_legend()
    # Plots give no frame to a legend that is outside already.
    if legend is None or not legend.get_frame_on():
        return
    labels = [text.get_text() for text in legend.get_texts()]
    lines = sum(label.count("\n") + 1 for label in labels)
    if lines > _MOST_LEGEND_LINES or max(map(len, labels)) > 24:
        legend.remove()
        canvas.legend(loc="outside lower center", fontsize="small", frameon=False)
        canvas.set_figheight(canvas.get_figheight() + 0.18 * lines)


def figure(draw: "Callable[[Axes], object]", alt: str, caption: str, height: float = 3.3) -> Figure:
    """Draws without pyplot and in the default style, so that the caller's own play no part."""
    import matplotlib.style
    from matplotlib.figure import Figure as Canvas

    # The browser sets the text, so it has letters that matplotlib's font lacks.
    style = {"svg.fonttype": "none", "svg.hashsalt": "detour"}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        canvas = Canvas((_WIDTH, height), dpi=200, layout="constrained")
        ax = canvas.subplots()
        draw(ax)
        _move_long_legend(canvas, ax)
        drawn = io.BytesIO()
        canvas.savefig(drawn, format="svg", metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(drawn.getvalue()).decode()
    return Figure(f"data:image/svg+xml;base64,{encoded}", alt, caption)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates


def page_html(page: Page) -> str:
    sections = {title: blocks for title, blocks in page.sections.items() if blocks}
    return _templates().get_template("page.html").render(page=page, sections=sections)


def blocks_html(blocks: Sequence[Block]) -> str:
    """A part of a page, with no style of its own."""
    return _templates().get_template("blocks.html").render(blocks=blocks)
