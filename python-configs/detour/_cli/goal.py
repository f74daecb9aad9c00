"""The commands for GOAL schedules."""

import importlib
import os
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

import detour as dt
from detour._base.fields import absolute_path
from detour._base.output_kinds import GOAL
from detour._base.outputs import checked_output
from detour._base.progress import working
from detour._base.resources import usable_cores
from detour._cli.options import Force, Study, Workers, option

_MOST_HOSTS_LISTED = 16


@working("Writing the schedule")
def goal(
    study: Study,
    out: Annotated[Path, typer.Argument(help="The GOAL file to write.")],
    workers: Workers = None,
    force: Force = False,
) -> None:
    """Write a study's motif or trace as a GOAL schedule."""
    experiment = dt.Experiment.from_file(study)
    checked_output(out, GOAL, [experiment], force=force)
    experiment.app.to_goal(out, experiment.machine, seed=experiment.seed, force=force)


def _read_beside_imports(filename: Path, workers: int) -> dt.Goal:
    """Loading numpy and the engine takes as long as reading a million messages."""
    # numpy's idle threads would spin on the cores that read the schedule.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    app = dt.Goal(filename)
    app = app._with(app._reading)
    loading = threading.Thread(target=importlib.import_module, args=["detour._engines.run"])
    usual = sys.getswitchinterval()
    # The reader needs the interpreter for a moment after each megabyte.
    sys.setswitchinterval(5e-5)
    loading.start()
    try:
        app._read(workers=workers)
    finally:
        loading.join()
        sys.setswitchinterval(usual)
    return app


@working("Running")
def loggopsim(
    filename: Annotated[
        Path, typer.Option("--filename", "-f", help="The GOAL text, or txt2bin's binary.")
    ],
    L: Annotated[float, typer.Option("--LogGOPS_L", "-L", help="Latency, ns.")] = 2500,
    o: Annotated[float, typer.Option("--LogGOPS_o", "-o", help="Overhead, ns.")] = 1500,
    g: Annotated[float, typer.Option("--LogGOPS_g", "-g", help="Gap, ns.")] = 1000,
    G: Annotated[float, typer.Option("--LogGOPS_G", "-G", help="Gap a byte, ns.")] = 6,
    O: Annotated[float, typer.Option("--LogGOPS_O", "-O", help="Overhead a byte, ns.")] = 0,
    S: Annotated[int, typer.Option("--LogGOPS_S", "-S", help="The largest eager size.")] = 65535,
    noise_trace: Annotated[Path | None, option("Rows of start and duration, ns.")] = None,
    noise_cosched: Annotated[
        bool, typer.Option("--noise-cosched", help="One offset for all.")
    ] = False,
    batchmode: Annotated[
        bool, typer.Option("--batchmode", "-b", help="Never list the hosts.")
    ] = False,
    progress: Annotated[bool, typer.Option("--progress", help="Accepted, and not needed.")] = False,
    network_type: Annotated[
        str, typer.Option("--network-type", "-n", help="Only LogGP.")
    ] = "LogGP",
    save_mem: Annotated[bool, typer.Option("--save-mem", help="Accepted, and not needed.")] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Accepted, and ignored.")
    ] = False,
    seed: Annotated[int, option("Seeds the noise's offsets.")] = 0,
    out: Annotated[Path | None, option("Also write a result file.")] = None,
    workers: Workers = None,
    force: Force = False,
) -> None:
    """Simulate a GOAL schedule, with LogGOPSim's flags and its lines of times."""
    times_in_ns = {"L": L, "o": o, "g": g, "G": G, "O": O}
    for flag, value in times_in_ns.items():
        if not 0 <= value <= 1e12:
            raise dt.DetourError(f"-{flag}: {value} is out of range. Give 0 to 1e12 nanoseconds.")
    if network_type != "LogGP":
        raise dt.DetourError("--network-type: only LogGP is known. For congestion, use dt.Merlin.")
    network = dt.LogGOPS(L=f"{L}ns", o=f"{o}ns", g=f"{g}ns", G=f"{G}ns", O=f"{O}ns", S=S)
    # Path.exists would raise an error for a name that is too long.
    if noise_trace and not os.path.exists(absolute_path(noise_trace)):  # noqa: PTH110
        raise dt.DetourError(f"--noise-trace: there is no file {noise_trace}. Check the name.")
    # A trace needs numpy, and so comes second.
    app = _read_beside_imports(filename, workers or usable_cores())
    noise = (
        [dt.Trace(noise_trace, unit="ns", skew=0 if noise_cosched else None)] if noise_trace else []
    )
    study = dt.Experiment(dt.Machine(app.ranks, network=network), app, noise=noise, seed=seed)
    result = dt.run(study, out, workers=workers, baseline=out is not None, force=force)
    times = (result._measured.finish_times + 500) // 1000
    if len(times) <= _MOST_HOSTS_LISTED and not batchmode:
        print("Times: ", *(f"Host {host}: {time}" for host, time in enumerate(times)), sep="\n")
    else:
        print(
            f"Maximum finishing time at host {times.argmax()}: {times.max()} "
            f"({times.max() / 1e9:g} s)"
        )
