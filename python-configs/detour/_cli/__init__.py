"""The command `detour`."""

import atexit
import errno
import gc
import signal
import sys
import warnings
from typing import Annotated

import typer

from detour._base.errors import DetourError, DetourWarning
from detour._cli import (
    advise,
    causes,
    compare,
    doctor,
    goal,
    io,
    network,
    noise_files,
    noise_probe,
    on_sst,
    predict,
    report,
    studies,
    sweep,
    trace,
    trace_info,
)
from detour._version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    studies.run,
    studies.show,
    studies.unpack,
    sweep.sweep,
    predict.predict,
    predict.profile,
    advise.advise,
    compare.compare,
    report.report,
    causes.explain,
    causes.timeline,
    io.io,
    trace.trace,
    goal.goal,
    goal.loggopsim,
    on_sst.export,
    on_sst.collect,
    on_sst.sst_path,
    doctor.doctor,
):
    app.command(cls=trace_info.RecordsOrTells if _command is trace.trace else None)(_command)

_noise = typer.Typer(no_args_is_help=True, help="Measure, replay and examine a machine's noise.")
for _action in (
    noise_probe.measure,
    noise_probe.inject,
    noise_files.info,
    noise_files.convert,
    noise_files.fit,
):
    _noise.command()(_action)
app.add_typer(_noise, name="noise")

_network = typer.Typer(no_args_is_help=True, help="Describe a machine's network by its benchmarks.")
_network.command()(network.fit)
app.add_typer(_network, name="network")


def _version(asked: bool) -> None:
    if asked:
        print(f"detour {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """How much noise, analytics and node schedulers slow a parallel application."""


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main() -> None:
    # Looking for garbage among the libraries' objects, as they load and at the exit, would take a
    # quarter of a short command's time.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # A batch system ends a job with this signal, and it deserves the same tidy exit as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.showwarning = _show_warning
    warnings.simplefilter("default", DetourWarning)
    try:
        app(prog_name="detour")
    except DetourError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        # Outputs name themselves. This is for scratch files, and for what is printed.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        place = error.filename or "a temporary file, or the standard output"
        print(
            f"error: {place}: it cannot be written ({error.strerror}). Make room.", file=sys.stderr
        )
        sys.exit(2)
