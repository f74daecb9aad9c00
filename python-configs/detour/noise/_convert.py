"""Rewrites a trace in a format that other programs read."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from xopen import xopen

from detour import _native
from detour._base.errors import DetourError
from detour._base.fields import absolute_path
from detour._base.output_kinds import CONVERTED, TRACE_SIGNATURE
from detour._base.outputs import checked_output, writing
from detour._base.progress import Report, each_of, progress_bar
from detour._base.units import PICOSECONDS, SYMBOLS
from detour._model.trace import Trace
from detour._readers.traces.options import TABLES, format_name
from detour._readers.traces.reading import files_of

if TYPE_CHECKING:
    from detour._base.stored import Rows

_BY_SUFFIX = {".csv": "csv", ".out": "netgauge"}
_HEADS = {
    "text": "# start [{0}]\tduration [{0}]\n",
    "csv": '"start [{0}]",duration [{0}]\n',
    "netgauge": "# Benchmark Method: selfish\n# Time [{0}]\tselfish duration [{0}]\n",
}
_ROWS_AT_ONCE = 2**16


def trace_text(rows: "Rows", layout: str, unit: str, report: Report) -> Iterator[bytes]:
    yield _HEADS[layout].format(unit).encode()
    for first in each_of(range(0, len(rows), _ROWS_AT_ONCE), report):
        some = rows[first : first + _ROWS_AT_ONCE]
        yield _native.trace_rows(some, PICOSECONDS[unit], "," if layout == "csv" else "\t")
    if layout == "netgauge":
        span = int(rows[-1].sum())
        yield f"# CPU overhead due to noise: {int(rows[:, 1].sum()) / span:.2%}\n".encode()
        yield f"# Measurement period: {span / 1e12:.2f} s\n".encode()


def convert(
    trace: Trace | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    format: str | None = None,
    unit: str = "ns",
    force: bool = False,
) -> Path:
    """Writes a trace's detours to a file that reads back the same, to the picosecond.

    Args:
        trace: A trace, or a file that `Trace` reads without options.
        out: The file to write. It is gzipped if its name ends in ".gz".
        format: "text", "csv", or "netgauge", which LogGOPSim reads. Left out, it is "csv" for a
            name in ".csv", "netgauge" for one in ".out", and otherwise "text".
        unit: "ps", "ns", "us", "ms" or "s". Netgauge's layout is always in "ns".
        force: Whether to replace a file that is no earlier conversion.

    Returns:
        The path of the written file.
    """
    target = absolute_path(out)
    name = target.name.lower()
    by_suffix = _BY_SUFFIX.get(Path(name.removesuffix(".gz")).suffix, "text")
    layout = by_suffix if format is None else format_name(format, TABLES)
    if (symbol := SYMBOLS.get(PICOSECONDS.get(str(unit).lower(), 0))) is None:
        raise DetourError(f"unit: {unit!r:.60} is no unit of time. Use ps, ns, us, ms or s.")
    if layout == "netgauge" and symbol != "ns":
        raise DetourError(
            'unit: Netgauge\'s layout is read as ns. Leave unit out, or give format="text".'
        )
    inputs = files_of(trace.path if isinstance(trace, Trace) else absolute_path(trace))
    checked_output(target, CONVERTED, inputs, force=force)
    source = trace if isinstance(trace, Trace) else Trace(trace)
    packing = "gz" if name.endswith(".gz") else None
    with (
        progress_bar(f"Writing {target.name}") as report,
        writing(target, CONVERTED, inputs, force=force) as temporary,
        xopen(temporary, "wb", compresslevel=3, threads=0, format=packing) as file,
    ):
        pieces = trace_text(source._rows, layout, symbol, report)
        file.writelines(pieces if layout == "csv" else TRACE_SIGNATURE.after(pieces))
    return target
