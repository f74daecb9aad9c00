"""Starts SST, watches it, and makes sure that it does not outlive the caller."""

import contextlib
import dataclasses
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import urllib.parse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from detour import _native
from detour._base.errors import DetourError
from detour._base.files import _cannot_write
from detour._base.progress import Report
from detour._base.resources import require_memory
from detour._engines.sst import installation, plan, records, shards
from detour._model.apps import App
from detour._model.experiment import Experiment
from detour._model.topologies import Layout
from detour._results.result import Measured

# With fewer routers than this for each, threads spend longer waiting than working.
_LEAST_ROUTERS_PER_THREAD = 4
_PROGRESS_OF_SHARDS = 1000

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


def _kill(pids: Sequence[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)


def _stop(process: subprocess.Popen[bytes], launched: bool) -> None:
    family = _descendants(process.pid)
    if launched:
        # srun and mpirun pass this on to processes on other hosts.
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.4)
        # Once its processes are gone, mpirun removes their shared memory.
        _kill(family)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(3)
    _kill([-process.pid, *family])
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


def with_processes(found: Measured, folder: Path) -> Measured:
    """Adds their number, which run_plan.py notes among the records unless it is an older one."""
    with contextlib.suppress(OSError, ValueError):
        return dataclasses.replace(found, processes=int((folder / "started/processes").read_text()))
    return found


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


def _wait(
    command: list[str], launched: bool, folder: Path, app: App, total: int | None, report: Report
) -> int:
    with (folder / "sst.log").open("wb") as log:
        process = subprocess.Popen(
            command,
            env=(os.environ if launched else installation.lone_environment()) | app._environment(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    warden, family = None, list[int]()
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
            family = _descendants(process.pid) or family
            _require_one_simulation(folder / "run")
            report(_fraction(folder / "run/progress", total))
    finally:
        if process.poll() is None:
            _stop(process, launched)
        elif process.returncode < 0:
            # A launcher that is killed cannot take its processes with it.
            _kill(family)
        if warden is not None:
            warden.kill()
            warden.communicate()


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 2**18, 0))
        return file.read().decode(errors="replace")


def own_words(log: Path, began: bool = True) -> str:
    """What SST said as it failed, without the stack trace."""
    lines = [line.strip() for line in _tail(log).splitlines()]
    noise = re.compile(
        r"\[.*\] \[ ?\d+\]|SST Fatal Backtrace|\d+ : |-{20}|$|MPI_ABORT|.*ORTE_ERROR_LOG|"
        r"with errorcode|NOTE: "
        r"invoking|You may or may not|exactly when Open MPI"
    )
    lines = list(dict.fromkeys(line for line in lines if not noise.match(line)))
    alarm = re.compile(r"FATAL|[Ee]rror|ERROR|Assertion|detour:|Signal|terminate called")
    # A launcher that refuses to start says why first.
    otherwise = max(len(lines) - 4, 0) if began else 0
    first = next((i for i, line in enumerate(lines) if alarm.search(line)), otherwise)
    quoted = lines[first : first + 4] + ["…"] * (len(lines) > first + 4)
    return "\n".join(f"  {line[:500]}" for line in quoted) or "  (nothing)"


def _failure(status: int, log: Path, app: App, launched: bool) -> str:
    # A launcher passes a process's signal on as a shell would.
    if launched and status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return (
            "The launcher or one of SST's processes was killed, so the run has no result. If they "
            "ran out of memory, start them on more hosts."
        )
    how = f"was killed by {signal.strsignal(-status)!r}" if status < 0 else f"exited with {status}"
    if launched and not (log.parent / "run/started").exists():
        return (
            f"launcher: it {how}, and SST never came to read its configuration. It said:\n"
            f"{own_words(log, began=False)}\nCheck its options, and that it asks for no more cores "
            f"than there are. {_OTHER_LAUNCHERS}"
        )
    remedy = app._advice() or "Check the place that it names."
    if status == -signal.SIGKILL:
        remedy = "It may have run out of memory: simulate fewer nodes, or use a launcher."
    return f"SST {how}. It said:\n{own_words(log)}\n{remedy}"


def _prefix(launcher: str | Sequence[str] | None) -> list[str]:
    prefix = launcher_words(launcher)
    if prefix and shutil.which(prefix[0]) is None:
        raise DetourError(f"launcher: {prefix[0]!r} is not on the PATH. Check its name.")
    return prefix


class _Run:
    """One start of SST, in a folder of its own."""

    def __init__(self, sst: installation.Installation, prefix: list[str], app: App) -> None:
        self._sst, self._prefix, self._app = sst, prefix, app
        # Processes on other hosts cannot see this host's temporary folder.
        place = Path.cwd() if prefix else Path(tempfile.gettempdir())
        try:
            self._folder = Path(tempfile.mkdtemp(prefix="detour-sst-", dir=place))
        except OSError as error:
            if prefix:
                raise DetourError(
                    f"launcher: its processes share files in the current folder, {place}, which "
                    f"cannot be written ({error.strerror}). Start from a folder that can."
                ) from None
            raise _cannot_write(place, error) from None
        self._log, self.records = self._folder / "sst.log", self._folder / "run"
        self._status, self._kept = 0, False

    def simulate(
        self, write_plan: Callable[[Path], Path], threads: int, total: int | None, report: Report
    ) -> None:
        """`total` is what the progress in its folder counts up to."""
        try:
            path = write_plan(self._folder)
        except OSError as error:
            raise _cannot_write(self._folder.parent, error) from None
        command = [*_for_threads(self._prefix, threads), str(self._sst.executable)]
        command += [f"--num-threads={threads}", f"--add-lib-path={installation.FOLDER}"]
        # SST splits its script's arguments at spaces.
        command += [str(installation.SCRIPT), "--", urllib.parse.quote(bytes(path)), "once"]
        self._status = _wait(command, bool(self._prefix), self._folder, self._app, total, report)
        _require_one_simulation(self.records)

    def require_success(self) -> None:
        require_no_signal(self._log)
        if self._status != 0 or not (self.records / "started").exists():
            # Ember can crash while SST tears down a stalled run, and then that is the news.
            records.require_no_stall(self.records)
            raise DetourError(_failure(self._status, self._log, self._app, bool(self._prefix)))

    @contextlib.contextmanager
    def keeping_log(self, unless: type[DetourError] | tuple[()] = ()) -> Iterator[None]:
        """For errors that the log may explain."""
        try:
            yield
        except DetourError as error:
            if isinstance(error, unless):
                raise
            self._kept = True
            raise DetourError(f"{error}\nSST's log is kept in {self._log}") from None

    def close(self) -> None:
        shutil.rmtree(self.records if self._kept else self._folder, ignore_errors=True)
        for file in self._folder.glob("*"):
            if file != self._log:
                file.unlink(missing_ok=True)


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
    """On Merlin. Unless it `is_last`, a run that stalls raises a `StallError` and leaves no log."""
    sst, prefix, app = installation.find(), _prefix(launcher), experiment.app
    if not prefix:
        require_memory(
            plan.estimated_bytes(experiment),
            "Spread it over a cluster with a launcher, or calibrate a LogGOPS network.",
        )
    threads = max(min(threads, layout.routers // _LEAST_ROUTERS_PER_THREAD), 1)
    if not app._runs_in_parallel():
        threads, prefix = 1, []
    with contextlib.closing(_Run(sst, prefix, app)) as run:
        run.simulate(
            lambda folder: plan.write_plan(experiment, model, layout, folder, "run", recorded),
            threads,
            app._iterations(),
            report,
        )
        with run.keeping_log(unless=() if is_last else records.StallError):
            run.require_success()
            return with_processes(records.collect(experiment, model, run.records), run.records)


def simulate_shards(
    experiment: Experiment,
    model: _native.NodeModel,
    threads: int,
    launcher: str | Sequence[str],
    report: Report,
    recorded: Sequence[int],
    lags: bool,
) -> Measured:
    """On LogGOPS or a Fabric, with a shard for each thread of each process. It must be cuttable."""
    sst, prefix = installation.find(installation.FOR_SHARDS), _prefix(launcher)
    # The launcher alone knows how many shards there will be.
    shards.require_room_for_result(experiment, 1)
    with contextlib.closing(_Run(sst, prefix, experiment.app)) as run:
        run.simulate(
            lambda folder: shards.write_plan(experiment, model, folder, "run", recorded, lags),
            threads,
            _PROGRESS_OF_SHARDS,
            report,
        )
        shards.raise_its_error(run.records)
        with run.keeping_log():
            run.require_success()
            found = shards.collect(experiment, model, run.records, recorded)
            return with_processes(found, run.records)
