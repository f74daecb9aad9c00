"""The command that fits a fabric to benchmarks."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import detour as dt
from detour._base.document import parse_data
from detour._base.output_kinds import FABRIC
from detour._base.outputs import checked_output, require_apart
from detour._base.progress import working
from detour._base.units import readable_time
from detour._cli.options import AsJson, Force, check_plot, file_argument, option, out_option
from detour._cli.output import print_json, print_table
from detour._model.fabric import PATHS

if TYPE_CHECKING:
    import pandas as pd


def _held(pairs: list[str]) -> dict[str, Any]:
    held = {}
    for pair in pairs:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals or name in ("nodes", "ranks_per_node"):
            raise dt.DetourError(
                f"--hold: {pair!r:.60} names no field and value. Write it like library=mpich."
            )
        try:
            held[name] = None if text.lower() == "none" else parse_data(f"x = {text}", "TOML")["x"]
        except dt.DetourError:
            held[name] = text
    return held


def _print_parameters(fabric: dt.Fabric) -> None:
    def time(seconds: float) -> str:
        return readable_time(seconds, 4) if seconds else "-"

    def speed(bandwidth: float | None) -> str:
        return f"{bandwidth / 1e9:.3g} GB/s" if bandwidth else "no limit"

    print_table(
        (
            (name, f"{each.size:,}", *map(time, (each.L, each.o, each.g, each.G, each.O)))
            for name in PATHS
            for each in getattr(fabric, name)
        ),
        ("path", "bytes", "L", "o", "g", "G", "O"),
    )
    print()
    rate = f"{fabric.nic_rate / 1e6:.3g} million a second" if fabric.nic_rate else "no limit"
    print_table(
        [
            ("nics", fabric.nics),
            ("nic_bandwidth", speed(fabric.nic_bandwidth)),
            ("nic_rate", rate),
            ("copy_bandwidth", speed(fabric.copy_bandwidth)),
            ("reduction", f"{readable_time(fabric.reduction, 3)} a byte"),
            ("S", f"{fabric.S:,} bytes"),
            ("library", fabric.library),
            ("node_aware", str(fabric.node_aware).lower()),
            ("short_allreduce", f"{fabric.short_allreduce:,} bytes"),
        ]
    )


def _print_errors(errors: "pd.DataFrame") -> None:
    print_table(
        (
            (
                f"{row['operation']} {row['algorithm']}".strip(),
                *(f"{row[column]:,}" for column in ("nodes", "ranks_per_node", "bytes")),
                *(readable_time(row[column] / 1e6, 3) for column in ("time_us", "modelled_us")),
                f"{round(100 * row['error']):+d}%",
            )
            for row in errors.to_dict("records")
        ),
        ("operation", "nodes", "ranks a node", "bytes", "measured", "modelled", "error"),
    )
    print()
    misses = errors["error"].abs().groupby(errors["operation"], sort=False)
    print_table(
        ((name, len(each), f"{each.median():.0%}", f"{each.max():.0%}") for name, each in misses),
        ("operation", "rows", "median error", "largest"),
    )


@working("Fitting")
def fit(
    files: Annotated[list[Path], file_argument("The output of OSU, IMB or Netgauge, or tables.")],
    out: Annotated[Path | None, out_option("Write the fabric to this TOML file.")] = None,
    nodes: Annotated[int | None, option("For the files that do not tell their nodes.")] = None,
    ranks_per_node: Annotated[int | None, option("For the files that do not tell them.")] = None,
    hold: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=VALUE", help="A field that is known, such as library=mpich."),
    ] = None,
    check: Annotated[
        list[Path] | None,
        option("A benchmark to compare with, and not to fit; repeat it for more."),
    ] = None,
    plot: Annotated[
        Path | None, option("Draw measured against modelled to this file.", "beside --out")
    ] = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Fit a fabric to benchmarks, and print its parameters, its errors and its assumptions."""
    inputs = [*files, *(check or ())]
    if out is not None:
        checked_output(out, FABRIC, inputs, force=force)
        plot = plot or out.with_suffix(".png")
    require_apart(out, plot)
    check_plot(plot, inputs, force)
    fabric = dt.Fabric.fit(*files, nodes=nodes, ranks_per_node=ranks_per_node, **_held(hold or []))
    checked = fabric.check(*check, nodes=nodes, ranks_per_node=ranks_per_node) if check else None
    if out is not None:
        fabric.to_file(out, force=force)
    if plot is not None:
        from matplotlib.figure import Figure

        from detour.analysis._plots.files import save

        figure = Figure(figsize=(6, 5.5), dpi=110, layout="constrained")
        dt.analysis.plot_fabric(fabric, figure.subplots())
        save(figure, plot, inputs, force)
    if as_json:
        data = {"network": fabric.to_dict(), "assumed": fabric.assumptions}
        tables = {"errors": fabric.errors, "checked": checked}
        print_json(data | {k: v.to_dict("records") for k, v in tables.items() if v is not None})
        return
    _print_errors(fabric.errors)
    print()
    _print_parameters(fabric)
    if checked is not None:
        print("\nOn the benchmarks that the fit did not see:")
        _print_errors(checked)
    for title, notes in (
        ("Assumed:", fabric.assumptions),
        ("It cannot be trusted:", fabric.doubts),
    ):
        if notes:
            print(
                f"\n{title}",
                *(f"- {note[0].upper()}{note[1:]}" for note in notes if note),
                sep="\n",
            )
    if written := [str(path) for path in (out, plot) if path]:
        print(f"\nWrote {' and '.join(written)}")
