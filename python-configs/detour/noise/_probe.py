"""Starts the native probes together, and ends them whatever happens."""

import contextlib
import mmap
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from detour import _native
from detour._base.errors import DetourError, argument
from detour._base.fields import whole_number
from detour._base.progress import announce
from detour._base.units import parse_time, readable_time

PROGRAM = Path(_native.__file__).parent / "_probe/detour-probe"
LONGEST = 29 * 86_400 * 10**9

Rows = NDArray[np.int64]
Command = Sequence[str | os.PathLike[str]]
CoreChoice = int | str | Iterable[int]

# The struct Header of noise-models/probe/probe.hpp.
_HEADER = (
    *("duration", "quantum", "threshold", "yields", "realtime", "resolution"),
    *("loop_time", "count", "span", "cpu_time", "holds", "strayed", "crowded", "status", "error"),
)
# Time for every probe to hear of the start, in nanoseconds.
_LEAD = 20_000_000
# Launchers bind and unbind themselves for a moment as they look at the machine.
_MOMENT = 100_000_000


def nanoseconds(name: str, value: object, least: str, most: str) -> int:
    seconds = argument(name, parse_time, value)
    if not parse_time(least) <= seconds <= parse_time(most):
        raise DetourError(f"{name}: {value!r} is out of range. Give from {least} to {most}.")
    return round(seconds * 1e9)


def announce_start(what: str, duration: int) -> None:
    """A bar's redrawing would be noise itself, so a long wait gets one line beforehand."""
    if duration > 10**9:
        end = time.strftime("%X", time.localtime(time.time() + duration / 1e9))
        announce(f"{what} takes {readable_time(duration / 1e9, 3)}, until about {end}.")


def _listed(text: str) -> Iterator[int]:
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,6})\s*(?:-\s*(\d{1,6})\s*)?", part)
        if match is None or int(match[2] or match[1]) < int(match[1]):
            raise DetourError(f"cores: {text!r:.60} is no list of cores. Write 0,2-3 or all.")
        yield from range(int(match[1]), int(match[2] or match[1]) + 1)


def chosen_cores(choice: CoreChoice) -> list[int]:
    """The system's numbers of cores, from one, several, a text like 0,2-3, or "all"."""
    allowed = sorted(os.sched_getaffinity(0))
    if isinstance(choice, str):
        choice = allowed if choice.strip().lower() == "all" else _listed(choice)
    cores: list[int] = []
    for value in choice if isinstance(choice, Iterable) else [choice]:
        core = argument("cores", whole_number, value, 0)
        if core not in allowed:
            known = ", ".join(map(str, allowed))
            raise DetourError(f"cores: this process may not use core {core}. Choose among {known}.")
        if core in cores:
            raise DetourError(f"cores: {core} is given twice. Remove one.")
        cores.append(core)
    if not cores:
        raise DetourError("cores: there are none. Give a number, or all.")
    return cores


def command_words(command: Command | None) -> list[str]:
    if command is None:
        return []
    words = [] if isinstance(command, str) or not isinstance(command, Sequence) else command
    if not words or any("\0" in str(word) for word in words):
        raise DetourError("command: it is no list of words. Give one like ['./app', 'input'].")
    if shutil.which(str(words[0])) is None:
        raise DetourError(f"{words[0]}: there is no such program. Check its name and permissions.")
    return [str(word) for word in words]


class Probe:
    """One native process, and the memory that it shares with this one.

    Attributes:
        rows: What it is to replay, or what it records.
    """

    def __init__(
        self, mode: str, cores: list[int], words: list[str], rows: Rows, **header: int
    ) -> None:
        self._control, theirs = socket.socketpair()
        memory = os.memfd_create("detour-probe")
        try:
            os.ftruncate(memory, 8 * (len(_HEADER) + rows.size))
            self._shared = np.frombuffer(mmap.mmap(memory, 0), np.int64)
            self._shared[: len(_HEADER)] = [header.get(name, 0) for name in _HEADER]
            self.rows = self._shared[len(_HEADER) :].reshape(rows.shape)
            self.rows[:] = rows
            files = (theirs.fileno(), memory)
            given = [mode, *map(str, (os.getpid(), *files)), ",".join(map(str, cores)), *words]
            self.process = subprocess.Popen([PROGRAM, *given], pass_fds=files)
        except BaseException:
            self._control.close()
            raise
        finally:
            theirs.close()
            os.close(memory)

    def __getitem__(self, field: str) -> int:
        return int(self._shared[_HEADER.index(field)])

    def await_ready(self) -> None:
        """It sends a byte when it is ready. Only looking leaves a complaint whole."""
        if self._control.recv(1, socket.MSG_PEEK) == b"\n":
            self._control.recv(1)

    def begin(self, start: int) -> None:
        with contextlib.suppress(OSError):
            self._control.send(struct.pack("q", start), socket.MSG_NOSIGNAL)

    def close(self) -> str | None:
        """Ends it, and says why if it had failed."""
        self.process.terminate()
        with self._control:
            self._control.shutdown(socket.SHUT_WR)
            status = self.process.wait()
            said = b""
            with contextlib.suppress(OSError):
                said = self._control.recv(4096, socket.MSG_DONTWAIT).strip()
        # These two end a probe only before it has done anything.
        if status in (0, -signal.SIGINT, -signal.SIGTERM):
            return None
        return said.decode(errors="replace") or f"ended with status {status}"


class Session:
    """The probes of one call. Within it, Ctrl-C only stops them, so that their rows can be saved.

    Attributes:
        command: The probe that supervises the user's command, if there is one.
    """

    def __init__(self) -> None:
        self.interrupted = False
        self.command: Probe | None = None
        self._program = ""
        self._cores: list[int] = []
        self._failure: str | None = None
        self._running: list[Probe] = []
        self._handled: list[signal.Signals] = []

    def __enter__(self) -> Self:
        if not PROGRAM.exists():
            raise DetourError(f"{PROGRAM}: it is missing. Install detour again.")
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) is signal.default_int_handler:
                    signal.signal(number, self._interrupt)
                    self._handled.append(number)
        return self

    def __exit__(self, *_: object) -> None:
        self._close()
        for number in self._handled:
            signal.signal(number, signal.default_int_handler)

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        for probe in self._running:
            probe.process.terminate()

    def _close(self) -> None:
        for probe in self._running:
            probe.process.terminate()
        while self._running:
            self._failure = self._running.pop().close() or self._failure

    def add(
        self, mode: str, cores: list[int], rows: Rows, words: Sequence[str] = (), **header: int
    ) -> Probe:
        try:
            self._running.append(Probe(mode, cores, list(words), rows, **header))
        except OSError as error:
            raise DetourError(
                f"{PROGRAM}: it cannot be started ({error.strerror}). Check the limits that ulimit "
                "-a shows, choose fewer cores, or install detour again."
            ) from None
        return self._running[-1]

    def prepare(self, words: list[str], cores: list[int], duration: int) -> None:
        """Adds the command, if any, held on these cores or anywhere, and awaits all probes."""
        if words:
            self._program = words[0]
            self._cores = cores
            header = {"duration": duration, "holds": bool(cores)}
            self.command = self.add("run", cores, np.empty(0, np.int64), words, **header)
        for probe in self._running:
            probe.await_ready()

    def play(self) -> None:
        """Runs all until the command ends, or without one until their time is up."""
        if not self.interrupted and all(probe.process.poll() is None for probe in self._running):
            start = time.clock_gettime_ns(time.CLOCK_MONOTONIC) + _LEAD
            for probe in self._running:
                probe.begin(start)
            for probe in [self.command] if self.command else self._running:
                probe.process.wait()
        self._close()

    @property
    def crowded(self) -> bool:
        """Whether the command's threads mostly had to share the cores that they were held on."""
        if not self.command or not self._cores:
            return False
        busy = self.command["cpu_time"] / len(self._cores)
        return self.command["crowded"] > max(_MOMENT, busy / 2)

    def raise_if_cut_short(self, kept: str = "") -> None:
        """`kept` is a sentence on what was saved nonetheless, with a space after it."""
        if (cause := self.shortcoming(kept)) is not None:
            raise cause

    def shortcoming(self, kept: str = "") -> BaseException | None:
        """Why the probes did not see all that they were meant to, if they did not."""
        if self.interrupted:
            return KeyboardInterrupt()
        if self._failure:
            return DetourError(
                f"the probe failed: {self._failure}. {kept}Check the job's limits on cores and "
                "memory."
            )
        if self.command and (self.command["error"] or self.command["status"]):
            error, status = self.command["error"], self.command["status"]
            ending = f"status {status}" if status > 0 else f"signal {-status}"
            cause = f"cannot be run ({os.strerror(error)})" if error else f"ended with {ending}"
            return DetourError(f"{self._program}: it {cause}. {kept}Check that it runs on its own.")
        if self.command and self.command["strayed"] > max(_MOMENT, self.command["cpu_time"] / 10):
            return DetourError(
                f"{self._program}: it kept binding itself to other cores than "
                f"{', '.join(map(str, self._cores))}, so much of it ran out of reach. {kept}Turn "
                "its binding off, or choose the cores that it binds itself to."
            )
        return None
