"""Records the detours of real cores."""

import dataclasses
import datetime
import itertools
import os
import platform
import urllib.parse
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from detour._base.errors import DetourError, DetourWarning, argument, suggestion
from detour._base.fields import absolute_path, whole_number
from detour._base.files import replacing, require_writable
from detour._base.output_kinds import MEASURED, QUANTA
from detour._base.outputs import checked_output
from detour._base.progress import each_of, progress_bar
from detour._base.resources import require_memory
from detour._base.units import readable_time
from detour._model.trace import Trace
from detour._version import __version__
from detour.noise import _probe, _samples
from detour.noise._probe import Command, CoreChoice, Probe, Rows, Session, nanoseconds

_METHODS = ("selfish", "fwq", "ftq")
_ROWS_AT_ONCE = 2**16


@dataclasses.dataclass(frozen=True)
class Measurement:
    """What one core showed. Times are in seconds.

    Attributes:
        path: The trace's file.
        duration: How long the core was watched.
        detours: How many it had.
        cpu_share: The share of the time that they took.
        resolution: The least step between two readings of the clock.
        threshold: Anything shorter went unrecorded.
    """

    core: int
    path: Path
    duration: float
    detours: int
    cpu_share: float
    resolution: float
    threshold: float

    @property
    def trace(self) -> Trace:
        """The file, read as a source."""
        return Trace(self.path)


def _write(path: Path, head: str, row_format: str, rows: Rows) -> None:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.write(head)
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[first : first + _ROWS_AT_ONCE]
            file.write(row_format * len(part) % tuple(part.ravel().tolist()))


def write_trace(path: Path, detours: Rows, span: int, facts: Mapping[str, object]) -> None:
    head = "".join(f"# {key}: {value}\n" for key, value in facts.items())
    _write(path, head + "# start [ns] duration [ns]\n", "%d\t%d\n", _samples.framed(detours, span))


def _one_word(name: str) -> str:
    """A name in a form that no reader can take for a header or a row."""
    return urllib.parse.quote(os.fsencode(name))


def _raw_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}-samples.csv")


def _beside_earlier(path: Path) -> Path:
    """A name for a measurement that was cut short. It must not replace one that may be whole."""
    others = (path.with_stem(f"{path.stem}-partial{n}") for n in itertools.count(1))
    return next(
        name
        for name in itertools.chain([path], others)
        if not any(file.exists() and file.stat().st_size for file in (name, _raw_path(name)))
    )


class Recording:
    """The checked arguments of `measure`, and what has come of them."""

    def __init__(
        self,
        out: str | os.PathLike[str],
        *,
        duration: float | str | None,
        cores: CoreChoice | None,
        together: bool,
        method: str,
        quantum: float | str | None,
        threshold: float | str | None,
        raw: bool,
        limit: int,
        command: Command | None,
        force: bool = False,
    ) -> None:
        self._method = str(method).lower()
        if self._method not in _METHODS:
            remedy = suggestion(self._method, _METHODS)
            raise DetourError(f"method: there is no {method!r:.60}. {remedy}")
        if self._method == "selfish" and (raw or quantum is not None):
            name = "raw" if raw else "quantum"
            raise DetourError(f"{name}: the selfish method has no quanta. Choose fwq or ftq.")
        self._words = _probe.command_words(command)
        self._duration = _probe.LONGEST if self._words else 10**10
        if duration is not None:
            self._duration = nanoseconds("duration", duration, "1ms", "29d")
        self._quantum = nanoseconds("quantum", 1e-4 if quantum is None else quantum, "10us", "1s")
        self._threshold = (
            0 if threshold is None else nanoseconds("threshold", threshold, "1ns", "1h")
        )
        self._limit = argument("limit", whole_number, limit, 1, 50_000_000)
        self._check_quanta()
        self._raw = raw
        chosen = _probe.chosen_cores(max(os.sched_getaffinity(0)) if cores is None else cores)
        self._groups = [chosen] if together or self._words else [[core] for core in chosen]
        require_memory(16 * self._limit * (len(self._groups[0]) + 4), "Give a lower limit.")
        self._paths = self._checked_paths(argument("out", absolute_path, out), chosen, force)
        self.session = Session()
        self.results: list[Measurement] = []

    def _check_quanta(self) -> None:
        if self._method == "selfish" or self._duration == _probe.LONGEST:
            return
        quanta = self._duration // self._quantum
        if quanta < 2:
            raise DetourError("duration: it holds under two quanta. Give a shorter quantum.")
        if quanta > self._limit:
            raise DetourError(
                f"duration: it holds {quanta:,} quanta, and the limit is {self._limit:,}. "
                "Give a longer quantum or a higher limit."
            )

    def _checked_paths(self, out: Path, cores: list[int], force: bool) -> dict[int, Path]:
        require_writable(out)
        if out.suffix.lower() == ".gz":
            raise DetourError(f"{out}: the trace is plain text. Leave out .gz, and pack it then.")
        paths = {
            core: out if len(cores) == 1 else out.with_name(f"{out.stem}-core{core}{out.suffix}")
            for core in cores
        }
        # The words of the command may name its program and its files.
        inputs = [Path(word) for word in self._words]
        for path in paths.values():
            checked_output(path, MEASURED, inputs, force=force)
            if self._raw:
                checked_output(_raw_path(path), QUANTA, inputs, force=force)
        return paths

    def run(self) -> None:
        header = {
            "duration": self._duration,
            "quantum": self._quantum,
            "threshold": self._threshold,
            "yields": bool(self._words),
        }
        room = np.broadcast_to(np.int64(0), (self._limit, 2))
        full = []
        with self.session as session:
            for turn, cores in enumerate(self._groups, 1):
                if session.interrupted:
                    break
                if not self._words:
                    _probe.announce_start(
                        f"Measurement {turn} of {len(self._groups)}", self._duration
                    )
                probes = [session.add(self._method, [core], room, (), **header) for core in cores]
                session.prepare(self._words, cores, self._duration)
                began = datetime.datetime.now(datetime.UTC)
                session.play()
                if session.command and session.command["error"]:
                    break
                with progress_bar("Writing the traces") as report:
                    for core, probe in each_of([*zip(cores, probes, strict=True)], report):
                        if probe["span"] > 0:
                            self.results.append(self._save(core, probe, began, len(cores)))
                            if probe["count"] == self._limit and probe["span"] < self._duration:
                                full.append(self.results[-1])
        # Warnings may be errors, so they wait until all is saved.
        for result in full:
            warnings.warn(
                f"core {result.core} reached the limit of {self._limit:,} samples, so its trace "
                f"ends after {readable_time(result.duration, 3)}. Give a higher limit.",
                DetourWarning,
                stacklevel=3,
            )

    def _detours(self, probe: Probe, samples: Rows) -> tuple[Rows, int]:
        """And the threshold that holds for them."""
        threshold = probe["threshold"]
        if self._method == "selfish":
            return _samples.from_selfish(samples, probe["loop_time"]), threshold
        if self._method == "fwq":
            return _samples.from_fixed_work(samples[:, 0], threshold), threshold
        threshold = max(threshold, _samples.least_loss(samples[:, 1], self._quantum))
        return _samples.from_fixed_time(samples[:, 1], self._quantum, threshold), threshold

    def _save(self, core: int, probe: Probe, began: datetime.datetime, at_once: int) -> Measurement:
        samples, span, path = probe.rows[: probe["count"]], probe["span"], self._paths[core]
        if self.session.shortcoming() is not None:
            path = _beside_earlier(path)
        detours, threshold = self._detours(probe, samples)
        facts: dict[str, object] = {
            "written by": f"detour {__version__}",
            "method": self._method,
            "host": _one_word(platform.node()),
            "kernel": _one_word(platform.release()),
            "date": began.isoformat(timespec="seconds"),
            "core": core,
            "cores at once": at_once,
            "clock": "CLOCK_MONOTONIC",
            "clock tick": f"{probe['resolution']} ns",
            "resolution": f"{probe['loop_time']} ns",
            "threshold": f"{threshold} ns",
            "span": f"{span} ns",
        }
        if self._method != "selfish":
            facts["quantum"] = f"{self._quantum} ns"
        if self.session.command:
            facts["program"] = _one_word(self._words[0])
            facts["program's cpu time"] = f"{self.session.command['cpu_time']} ns"
        write_trace(path, detours, span, facts)
        if self._raw:
            clock = np.cumsum(samples[:, 0]) - samples[:, 0]
            table = np.column_stack((np.arange(len(samples)), clock, samples))
            # With a column named start, a reader would take every quantum for a detour.
            _write(_raw_path(path), "sample,clock_ns,elapsed_ns,work\n", "%d,%d,%d,%d\n", table)
        share = int(detours[:, 1].sum()) / span
        resolution = probe["loop_time"] / 1e9
        return Measurement(core, path, span / 1e9, len(detours), share, resolution, threshold / 1e9)

    def raise_if_cut_short(self) -> None:
        files = ", ".join(str(result.path) for result in self.results)
        self.session.raise_if_cut_short(files and f"What was recorded is in {files}. ")
        if not self.results:
            raise DetourError("command: it ended within the first quantum. Give a shorter quantum.")


def measure(
    out: str | os.PathLike[str],
    *,
    duration: float | str | None = None,
    cores: CoreChoice | None = None,
    together: bool = False,
    method: str = "selfish",
    quantum: float | str | None = None,
    threshold: float | str | None = None,
    raw: bool = False,
    limit: int = 2_000_000,
    command: Command | None = None,
    force: bool = False,
) -> list[Measurement]:
    """Measures this machine's noise, and writes a trace for each core.

    After Ctrl-C or a failing command, the traces so far are written before the error is raised.
    They then go beside an earlier trace, as noise-partial1.txt, and not in its place.

    Args:
        out: The trace's file. With several cores, noise.txt becomes noise-core0.txt and so on.
        duration: For each core. Left out, 10 s, or as long as the command runs.
        cores: The system's numbers, a text like "0,2-3", or "all". Left out, the last one.
        together: Whether to measure the cores at once instead of in turn. With a command they are.
        method: "selfish", "fwq" (fixed work quanta) or "ftq" (fixed time quanta).
        quantum: For fwq and ftq. Left out, 100 µs.
        threshold: The least delay that is a detour. Left out, nine times the clock's resolution.
        raw: Whether to keep the quanta of fwq or ftq too, as noise-samples.csv.
        limit: The most detours or quanta for each core. Each takes 16 bytes, set aside at once.
        command: A program and its arguments, to run on these cores and record what it takes.
        force: Whether to replace a file that is no earlier measurement.
    """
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
    recording.raise_if_cut_short()
    return recording.results
