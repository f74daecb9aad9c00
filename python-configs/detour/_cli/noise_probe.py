"""The commands that measure and replay noise on real cores."""

import dataclasses
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

import detour as dt
from detour._base.errors import argument
from detour._base.progress import progress_bar
from detour._base.units import readable_time
from detour._cli.options import AsJson, Force, OwnWorkers, option, out_option
from detour._cli.output import print_json, print_table
from detour._model.sources import Source, read_noise

_USUAL_OUT = Path("noise.txt")
_CORES = "The system's numbers, such as 0,2-3, or all."


def parse_source(text: str) -> Source:
    """A source from words such as: Periodic period=10ms duration=1ms."""
    remedy = "Write it like 'Periodic period=10ms duration=1ms'."
    try:
        kind, *words = shlex.split(text)
    except ValueError:
        raise dt.DetourError(f"--source: it is empty or has an open quote. {remedy}") from None
    fields: dict[str, Any] = {"kind": kind}
    for word in words:
        key, equals, value = word.partition("=")
        if not (key and equals):
            raise dt.DetourError(f"--source: {word!r:.60} is not name=value. {remedy}")
        if key in fields:
            raise dt.DetourError(f"--source: {key} is given twice. Remove one.")
        is_list = key.lower() in ("cores", "exclude") and "," in value
        fields[key] = value.split(",") if is_list else value
    return argument("--source", read_noise, fields)


def _noise_of(study: dt.Experiment) -> list[Source]:
    """Where every core runs the application, that means all that are chosen, however many."""
    if not isinstance(study.app, dt.Tasks):
        return list(study.noise)
    return [study._by_number(source) for source in study.noise]


def measure(
    command: Annotated[
        list[str] | None,
        typer.Argument(help="After --, a program to run on these cores and record."),
    ] = None,
    out: Annotated[Path, out_option("The trace. Several cores get a file each.")] = _USUAL_OUT,
    duration: Annotated[str | None, option("For each core.", "10s, or the command's")] = None,
    cores: Annotated[str | None, option(_CORES, "the last")] = None,
    together: Annotated[
        bool, typer.Option("--together", help="Measure the cores at once, not in turn.")
    ] = False,
    method: Annotated[str, option("selfish, fwq (fixed work) or ftq (fixed time).")] = "selfish",
    quantum: Annotated[str | None, option("For fwq and ftq.", "100us")] = None,
    threshold: Annotated[
        str | None, option("The least delay that is a detour.", "9 x the resolution")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Keep the quanta of fwq or ftq too.")] = False,
    limit: Annotated[int, option("The most detours or quanta a core.")] = 2_000_000,
    workers: OwnWorkers = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Record the detours of this machine's cores, or what a program takes from them."""
    from detour.noise._measure import Recording

    recording = Recording(
        out,
        duration=duration,
        cores=cores,
        together=together,
        method=method,
        quantum=quantum,
        threshold=threshold,
        raw=raw,
        limit=limit,
        command=command,
        force=force,
    )
    recording.run()
    if as_json:
        print_json([dataclasses.asdict(m) | {"path": str(m.path)} for m in recording.results])
    elif recording.results:
        print_table(
            (
                (
                    *(m.core, readable_time(m.duration, 3), f"{m.detours:,}", f"{m.cpu_share:.3%}"),
                    *(readable_time(m.resolution, 3), readable_time(m.threshold, 3), m.path),
                )
                for m in recording.results
            ),
            ("core", "duration", "detours", "share", "resolution", "threshold", "trace"),
        )
        if supervisor := recording.session.command:
            used = readable_time(supervisor["cpu_time"] / 1e9, 3)
            held = readable_time(sum(m.cpu_share * m.duration for m in recording.results), 3)
            print(f"The detours hold {held}, and the command used {used}. The rest is noise.")
    recording.raise_if_cut_short()


def inject(
    command: Annotated[
        list[str] | None, typer.Argument(help="After --, a program to run meanwhile.")
    ] = None,
    trace: Annotated[list[Path] | None, option("A trace's file to replay.")] = None,
    exclude: Annotated[
        list[str] | None, option("A name or pid to leave out of each --trace.")
    ] = None,
    source: Annotated[
        list[str] | None, option("A source to replay, such as 'Periodic period=10ms duration=1ms'.")
    ] = None,
    study: Annotated[Path | None, option("A study whose noise to replay.")] = None,
    duration: Annotated[str | None, option("Such as 10s.", "the command's")] = None,
    cores: Annotated[str, option(_CORES)] = "all",
    seed: Annotated[int | None, option("For offsets and draws.", "the study's, or 0")] = None,
    realtime: Annotated[bool, option("Use real-time priority if permitted.")] = True,
    pin: Annotated[bool, option("Hold the command on these cores.")] = True,
    workers: OwnWorkers = None,
    as_json: AsJson = False,
) -> None:
    """Replay noise on this machine's cores, for a time or while a program runs."""
    from detour.noise._inject import replay

    if exclude and not trace:
        raise dt.DetourError("--exclude: it is for --trace. Give one, or leave it out.")
    with progress_bar("Reading the noise"):
        experiment = dt.Experiment.from_file(study) if study else None
        noise = [
            *(_noise_of(experiment) if experiment else ()),
            *(dt.Trace(path, exclude=exclude) for path in trace or ()),
            *map(parse_source, source or ()),
        ]
    if not noise:
        raise dt.DetourError(
            "there is no noise to replay. Give --trace FILE, --source TEXT, or --study with noise."
        )
    if seed is None:
        seed = experiment.seed if experiment else 0
    injections, session = replay(noise, duration, cores, seed, realtime, command, pin)
    if as_json:
        print_json([dataclasses.asdict(injection) for injection in injections])
    elif injections:
        print_table(
            (
                (
                    *(i.core, "real-time" if i.realtime else "normal"),
                    *(readable_time(i.duration, 3), f"{i.detours:,} of {i.planned:,}"),
                    *(f"{i.planned_share:.2%}", f"{i.cpu_share:.2%}"),
                    f"{readable_time(i.median_lateness, 3)} / {readable_time(i.max_lateness, 3)}",
                )
                for i in injections
            ),
            ("core", "priority", "duration", "detours", "planned", "taken", "late (median / max)"),
        )
    session.raise_if_cut_short()
