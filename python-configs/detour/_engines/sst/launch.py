"""Starts SST, watches it, and makes sure that it does not outlive the caller."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from detour import _native
from detour._base.errors import DetourError
from detour._base.files import _cannot_write
from detour._base.progress import Report
from detour._base.resources import require_memory
from detour._engines.sst import installation, plan, records
from detour._model.apps import App
from detour._model.experiment import Experiment
from detour._model.topologies import Layout
from detour._results.result import Measured

# With fewer routers than this for each, threads spend longer waiting than working.
_LEAST_ROUTERS_PER_THREAD = 4

# Kills SST once its standard input closes, which happens however the caller ends. A launcher gets
# a moment to take its processes down with it.
_WARDEN = 'read -r _; kill -TERM "-$0"; sleep 2; kill -KILL "-$0"'
_OTHER_LAUNCHERS = (
    "Use the mpirun of the MPI that SST was built with, or give srun one of the types that `srun "
    "--mpi=list` prints, as in `srun --mpi=pmix`. An SST without MPI takes threads alone."
)


def launcher_words(launcher: str | Sequence[str] | None) -> list[str]:
    try:
        words = shlex.split(launcher) if isinstance(launcher, str) else list(launcher or ())
    except ValueError as error:
        raise DetourError(f"launcher: {error}. Balance its quotes.") from None
    return [str(word) for word in words]


def _for_threads(launcher: list[str], threads: int) -> list[str]:
    """srun gives a process one CPU unless told otherwise. The user's options follow, and win."""
    if launcher and Path(launcher[0]).name == "srun" and threads > 1:
        return [launcher[0], f"--cpus-per-task={threads}", *launcher[1:]]
    return launcher


def _descendants(parent: int) -> list[int]:
    """mpirun gives each of its processes a group of its own, so signalling ours misses them."""
    children: list[int] = []
    for listing in Path(f"/proc/{parent}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, listing.read_text().split())
    return children + [deeper for child in children for deeper in _descendants(child)]


def _stop(process: subprocess.Popen[bytes], launched: bool) -> None:
    family = _descendants(process.pid)
    if launched:
        # srun and mpirun pass this on to processes on other hosts.
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.4)
    for pid in (-process.pid, *family):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)
    process.wait()


def _fraction(progress: Path, total: int | None) -> float | None:
    with contextlib.suppress(OSError, ValueError):
        done = int(progress.read_text())
        return done / total if total and done <= total else None
    return None


def _require_one_simulation(folder: Path) -> None:
    """run_plan.py leaves this mark when a second process believes itself to be the first."""
    if (folder / "copies").exists():
        raise DetourError(
            "launcher: each of its processes began the whole simulation on its own, so SST has no "
            f"MPI, or the launcher is not that of SST's MPI. {_OTHER_LAUNCHERS}"
        )


def require_no_signal(log: Path) -> None:
    """On SIGTERM or SIGINT, SST writes the records of a stalled run and exits with 0."""
    said = _tail(log) if log.exists() else ""
    # When one process crashes, the launcher signals the others, and the crash is the news.
    crashed = re.search("FATAL|Assertion|Signal: |terminate called", said)
    if "EMERGENCY SHUTDOWN (" in said and not crashed:
        raise DetourError(
            "SST was stopped by a signal, as at a job's time limit, so the run has no result. "
            "Start it again."
        )


def _wait(command: list[str], launched: bool, folder: Path, app: App, report: Report) -> int:
    with (folder / "sst.log").open("wb") as log:
        process = subprocess.Popen(
            command,
            env=(os.environ if launched else installation.lone_environment()) | app._environment(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    warden = None
    try:
        warden = subprocess.Popen(
            ["/bin/sh", "-c", _WARDEN, str(process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(0.05)
            _require_one_simulation(folder / "run")
            report(_fraction(folder / "run/progress", app._iterations()))
    finally:
        if process.poll() is None:
            _stop(process, launched)
        if warden is not None:
            warden.kill()
            warden.communicate()


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 2**18, 0))
        return file.read().decode(errors="replace")


def own_words(log: Path) -> str:
    """What SST said as it failed, without the stack trace."""
    lines = [line.strip() for line in _tail(log).splitlines()]
    noise = re.compile(
        r"\[.*\] \[ ?\d+\]|SST Fatal Backtrace|\d+ : |-{20}|$|MPI_ABORT|.*ORTE_ERROR_LOG|"
        r"with errorcode|NOTE: "
        r"invoking|You may or may not|exactly when Open MPI"
    )
    lines = list(dict.fromkeys(line for line in lines if not noise.match(line)))
    alarm = re.compile(r"FATAL|[Ee]rror|ERROR|Assertion|detour:|Signal|terminate called")
    first = next((i for i, line in enumerate(lines) if alarm.search(line)), max(len(lines) - 4, 0))
    return "\n".join(f"  {line[:500]}" for line in lines[first : first + 4]) or "  (nothing)"


def _failure(status: int, log: Path, app: App, launched: bool) -> str:
    how = f"was killed by {signal.strsignal(-status)!r}" if status < 0 else f"exited with {status}"
    remedy = app._advice() or "Check the place that it names."
    if launched and not (log.parent / "run/started").exists():
        remedy = f"It never came to read its configuration. {_OTHER_LAUNCHERS}"
    if status == -signal.SIGKILL:
        remedy = "It may have run out of memory: simulate fewer nodes, or use a launcher."
    return f"SST {how}. It said:\n{own_words(log)}\n{remedy}"


def simulate(
    experiment: Experiment,
    model: _native.NodeModel,
    layout: Layout,
    threads: int,
    launcher: str | Sequence[str] | None,
    report: Report,
    recorded: Sequence[int],
    *,
    is_last: bool,
) -> Measured:
    """Unless it `is_last`, a run that stalls raises a `StallError` and leaves no log."""
    sst = installation.find()
    prefix = launcher_words(launcher)
    if prefix and shutil.which(prefix[0]) is None:
        raise DetourError(f"launcher: {prefix[0]!r} is not on the PATH. Check its name.")
    if not prefix:
        require_memory(
            plan.estimated_bytes(experiment),
            "Spread it over a cluster with a launcher, or calibrate a LogGOPS network.",
        )
    threads = max(min(threads, layout.routers // _LEAST_ROUTERS_PER_THREAD), 1)
    app = experiment.app
    if not app._runs_in_parallel():
        threads, prefix = 1, []
    # Processes on other hosts cannot see this host's temporary folder.
    folder = Path(tempfile.mkdtemp(prefix="detour-sst-", dir=Path.cwd() if prefix else None))
    log = folder / "sst.log"
    keep = False
    try:
        try:
            path = plan.write_plan(experiment, model, layout, folder, "run", recorded)
        except OSError as error:
            raise _cannot_write(folder.parent, error) from None
        command = [*_for_threads(prefix, threads), str(sst.executable), f"--num-threads={threads}"]
        command += [f"--add-lib-path={installation.FOLDER}", str(installation.SCRIPT)]
        command += ["--", str(path), "once"]
        status = _wait(command, bool(prefix), folder, app, report)
        _require_one_simulation(folder / "run")
        try:
            require_no_signal(log)
            if status != 0:
                # Ember can crash while SST tears down a stalled run, and then that is the news.
                records.require_no_stall(folder / "run")
                raise DetourError(_failure(status, log, app, bool(prefix)))
            return records.collect(experiment, model, folder / "run")
        except DetourError as error:
            if isinstance(error, records.StallError) and not is_last:
                raise
            keep = True
            raise DetourError(f"{error}\nSST's log is kept in {log}") from None
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)
