"""Plots that a command writes to a file."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from detour._base.output_kinds import PLOT, PLOT_MARK
from detour._base.outputs import Inputs, writing


def save(figure: Figure, path: Path, inputs: Inputs, force: bool) -> None:
    drawn, format = io.BytesIO(), path.suffix[1:].lower()
    figure.savefig(drawn, format=format, metadata={"Creator": PLOT_MARK})
    with writing(path, PLOT, inputs, force=force) as temporary:
        temporary.write_bytes(drawn.getvalue())
