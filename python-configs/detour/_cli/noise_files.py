"""The commands that examine a trace, rewrite it, and fit sources to it."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import detour as dt
from detour._base.output_kinds import CONVERTED, FIT, FIT_SIGNATURE
from detour._base.outputs import checked_output, require_apart, writing
from detour._base.progress import working
from detour._base.units import readable_time
from detour._cli.options import (
    AsJson,
    Force,
    Workers,
    check_plot,
    file_argument,
    option,
    out_option,
)
from detour._cli.output import print_json, print_table
from detour._readers.traces.reading import files_of

if TYPE_CHECKING:
    from detour.noise._fit import Fit
    from detour.noise._info import Info


def _reading(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Reading the trace")


TraceFile = Annotated[Path, file_argument("A noise trace.")]
Run = Annotated[int | None, _reading("Which of the file's runs to take, from 1.")]
Unit = Annotated[str | None, _reading("The unit of its times, if the file names none.")]
Format = Annotated[str | None, _reading("Its format, if that is not recognised.")]
Cpu = Annotated[int | None, _reading("Which of the file's CPUs to take.")]
Process = Annotated[str | None, _reading("The name or pid of the one process to take.")]
Exclude = Annotated[
    list[str] | None, _reading("The name or pid of a process to leave out; repeat it for more.")
]
Frequency = Annotated[str | None, _reading("The clock's rate, such as 2.1GHz, for cycles.")]
Plot = Annotated[Path | None, option("Draw a plot into this PNG, SVG or PDF file.")]


def _read(
    trace: Path,
    run: Run,
    unit: Unit,
    format: Format,
    cpu: Cpu,
    process: Process,
    exclude: Exclude,
    frequency: Frequency,
) -> dt.Trace:
    return dt.Trace(
        trace,
        run,
        unit,
        format=format,
        cpu=cpu,
        process=process,
        exclude=exclude,
        frequency=frequency,
    )


def _print_info(found: "Info", format: str | None) -> None:
    print_table(
        [
            ("format", format or "-"),
            ("detours", f"{found.count:,}"),
            ("span", readable_time(found.span)),
            ("share", f"{found.cpu_share:.4%} of the core"),
        ]
    )
    if found.durations:
        names = {0: "least", 0.5: "median", 1: "most"}
        rows = (("duration", found.durations), ("gap", found.gaps))
        print()
        print_table(
            ((name, *(readable_time(t, 3) for t in row.values())) for name, row in rows if row),
            ("", *(names.get(level, f"{100 * level:g}%") for level in found.durations)),
        )
    if not found.periodic:
        print("\nIt has no periodic component.")
        return
    print()
    print_table(
        (
            (
                f"{part.frequency:,.6g} Hz",
                readable_time(1 / part.frequency, 4),
                readable_time(part.duration, 3),
                f"{part.count / (part.frequency * found.span):.2f}",
                f"{part.cpu_share:.4%}",
                f"{part.cpu_share / found.cpu_share:.1%}",
            )
            for part in found.periodic
        ),
        ("periodic", "period", "duration", "detours a period", "share", "of the noise"),
    )


@working("Examining")
def info(
    trace: TraceFile,
    plot: Plot = None,
    workers: Workers = None,
    as_json: AsJson = False,
    force: Force = False,
    run: Run = None,
    unit: Unit = None,
    format: Format = None,
    cpu: Cpu = None,
    process: Process = None,
    exclude: Exclude = None,
    frequency: Frequency = None,
) -> None:
    """Show a trace's share of the core, its distribution and its periodic components."""
    check_plot(plot, files_of(trace), force)
    read = _read(trace, run, unit, format, cpu, process, exclude, frequency)
    found = dt.noise.info(read)
    if plot is not None:
        from detour.noise._figures import draw_info

        draw_info(read, found, plot, force)
    if as_json:
        print_json({"format": read._format} | dataclasses.asdict(found))
    else:
        _print_info(found, read._format)


@working("Converting")
def convert(
    trace: TraceFile,
    out: Annotated[Path, file_argument("The file to write.")],
    to: Annotated[str | None, option("The format to write.", "by the name of OUT")] = None,
    to_unit: Annotated[str, option("The unit to write.")] = "ns",
    workers: Workers = None,
    as_json: AsJson = False,
    force: Force = False,
    run: Run = None,
    unit: Unit = None,
    format: Format = None,
    cpu: Cpu = None,
    process: Process = None,
    exclude: Exclude = None,
    frequency: Frequency = None,
) -> None:
    """Rewrite any trace as rows of start and duration."""
    checked_output(out, CONVERTED, files_of(trace), force=force)
    read = _read(trace, run, unit, format, cpu, process, exclude, frequency)
    dt.noise.convert(read, out, format=to, unit=to_unit, force=force)
    count = int((read.durations > 0).sum())
    if as_json:
        print_json({"out": str(out), "count": count, "cpu_share": read.cpu_share})
    else:
        print(f"Wrote {count:,} detours, {read.cpu_share:.4%} of the core, to {out}.")


def _toml(found: "Fit") -> str:
    """The sources, under a comment that tells how well they match."""
    import tomli_w

    rows = [["ranks", *map(readable_time, found.intervals)]]
    for ranks, errors in zip(found.ranks, found.errors, strict=True):
        rows.append([f"{ranks:,}", *(f"{round(100 * error):+d}%" for error in errors)])
    worst = abs(found.slowdowns / found.target - 1).max()
    comments = [
        f"Synthetic noise that takes {sum(s.cpu_share for s in found):.4%} of a core.",
        "The time that a computation and a barrier lose to it, against that lost to the trace:",
        *("".join(f"{cell:>8}" for cell in row) for row in rows),
        f"That puts the runtime within {worst:.1%}.",
    ]
    tables = (f"\n[[noise]]\n{tomli_w.dumps(source.to_dict())}" for source in found)
    lines = (*(f"# {line}\n" for line in comments), *tables, "\n")
    return b"".join(FIT_SIGNATURE.after(map(str.encode, lines))).decode()


@working("Fitting")
def fit(
    trace: TraceFile,
    out: Annotated[Path | None, out_option("Write the TOML to this file as well.")] = None,
    ranks: Annotated[
        list[int] | None,
        option(
            "A size of machine to match at; repeat it for more.",
            "the powers of 4 from 64 to 262144",
        ),
    ] = None,
    max_sources: Annotated[int, option("The most sources to use.")] = 6,
    plot: Plot = None,
    workers: Workers = None,
    as_json: AsJson = False,
    force: Force = False,
    run: Run = None,
    unit: Unit = None,
    format: Format = None,
    cpu: Cpu = None,
    process: Process = None,
    exclude: Exclude = None,
    frequency: Frequency = None,
) -> None:
    """Print a few synthetic sources with a trace's effect at scale, as TOML for a study."""
    from detour.noise._fit import RANKS

    require_apart(out, plot)
    check_plot(plot, files_of(trace), force)
    if out is not None:
        checked_output(out, FIT, files_of(trace), force=force)
    read = _read(trace, run, unit, format, cpu, process, exclude, frequency)
    found = dt.noise.fit(read, ranks=ranks or RANKS, max_sources=max_sources)
    if out is not None:
        with writing(out, FIT, files_of(trace), force=force) as temporary:
            temporary.write_text(_toml(found), encoding="utf-8")
    if plot is not None:
        from detour.noise._figures import draw_fit

        draw_fit(read, found, plot, force)
    if as_json:
        arrays = ("intervals", "target", "slowdowns", "errors")
        data = {"noise": [source.to_dict() for source in found], "ranks": found.ranks}
        print_json(data | {name: getattr(found, name).tolist() for name in arrays})
    else:
        print(_toml(found), end="")
