"""Replays sources on real cores."""

import dataclasses
import math
import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from detour._base.errors import DetourError, DetourWarning
from detour._base.progress import progress_bar
from detour._model.sources import Source
from detour._model.trace import Trace
from detour.noise import _probe
from detour.noise._plan import plan
from detour.noise._probe import Command, CoreChoice, Probe, Session, nanoseconds

Noise = Source | str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class Injection:
    """How faithfully one core replayed its noise. Times are in seconds.

    Attributes:
        realtime: Whether it had the priority that takes the core from a busy process.
        planned: The detours that were due within `duration`.
        detours: Those that it replayed.
        planned_share: The share of the time that the planned ones hold.
        cpu_share: The share in which it did have the core, by the kernel's accounts.
        median_lateness: From when a detour was due to when it began. NaN without detours.
    """

    core: int
    realtime: bool
    duration: float
    planned: int
    detours: int
    planned_share: float
    cpu_share: float
    median_lateness: float
    max_lateness: float


def _injection(core: int, probe: Probe) -> Injection:
    starts, durations, lateness = probe.rows.T
    span = probe["span"]
    rounds, rest = divmod(span, probe["quantum"])
    held = rounds * int(durations.sum()) + int(np.clip(rest - starts, 0, durations).sum())
    lateness = lateness[: probe["count"]] / 1e9
    return Injection(
        core=core,
        realtime=bool(probe["realtime"]),
        duration=span / 1e9,
        planned=rounds * len(starts) + int((starts < rest).sum()),
        detours=probe["count"],
        planned_share=held / span,
        cpu_share=probe["cpu_time"] / span,
        median_lateness=float(np.median(lateness)) if len(lateness) else math.nan,
        max_lateness=float(lateness.max()) if len(lateness) else math.nan,
    )


def _sources(noise: Noise | Sequence[Noise]) -> list[Source]:
    listed: Sequence[Any] = noise if isinstance(noise, list | tuple) else [noise]
    if not listed:
        raise DetourError("noise: there is none. Give a source or a trace's file.")
    for item in listed:
        if not isinstance(item, Source | str | os.PathLike):
            raise DetourError(f"noise: {item!r:.60} is no source. Give one, or a trace's file.")
    return [item if isinstance(item, Source) else Trace(item) for item in listed]


def may_use_realtime() -> bool:
    """Asks a probe that has nothing to replay."""
    with Session() as session:
        probe = session.add("inject", [], np.empty(0, np.int64), realtime=True)
        session.prepare([], [], 0)
    session.raise_if_cut_short()
    return bool(probe["realtime"])


def replay(
    noise: Noise | Sequence[Noise],
    duration: float | str | None,
    cores: CoreChoice,
    seed: int,
    realtime: bool,
    command: Command | None,
    pin: bool = True,
) -> tuple[list[Injection], Session]:
    """`inject`, which leaves it to the caller to raise what cut it short."""
    words, chosen = _probe.command_words(command), _probe.chosen_cores(cores)
    if duration is None and not words:
        raise DetourError("duration: it is missing. Give one, such as 10s, or a command.")
    span = _probe.LONGEST if duration is None else nanoseconds("duration", duration, "1ms", "29d")
    with progress_bar("Planning the detours"):
        plans, period = plan(_sources(noise), len(chosen), span, seed)
    if not words:
        _probe.announce_start("The replay", span)
    header = {"duration": span, "quantum": period, "realtime": bool(realtime)}
    with Session() as session:
        probes = [
            session.add("inject", [core], np.pad(rows, ((0, 0), (0, 1))), (), **header)
            for core, rows in zip(chosen, plans, strict=True)
        ]
        session.prepare(words, chosen if pin else [], span)
        if realtime and not session.interrupted and not all(p["realtime"] for p in probes):
            warnings.warn(
                "real-time priority is not permitted, so the noise only competes with a busy "
                "process, and its detours come late and short. Ask for `ulimit -r 1` or "
                "CAP_SYS_NICE.",
                DetourWarning,
                stacklevel=3,
            )
        session.play()
    if session.crowded:
        warnings.warn(
            f"{words[0]} had more busy threads than the {len(chosen)} chosen core(s), so they took "
            "turns. Choose more cores, or give pin=False (--no-pin) to let it use quiet ones too.",
            DetourWarning,
            stacklevel=3,
        )
    ran = zip(chosen, probes, strict=True)
    return [_injection(core, probe) for core, probe in ran if probe["span"] > 0], session


def inject(
    noise: Noise | Sequence[Noise],
    *,
    duration: float | str | None = None,
    cores: CoreChoice = "all",
    seed: int = 0,
    realtime: bool = True,
    command: Command | None = None,
    pin: bool = True,
) -> list[Injection]:
    """Takes real cores whenever the noise would take simulated ones.

    Args:
        noise: A source, a trace's file, or a list of them, such as an experiment's `noise`.
        duration: Left out, as long as the command runs. With both, it also ends the command.
        cores: The system's numbers, a text like "0,2-3", or "all". They stand for a node's cores
            from 0, in this order.
        seed: The cores get the detours that the first node of an experiment with this seed gets.
        realtime: Whether to use real-time priority. Where that is not permitted, there is a
            warning, and the noise only competes for the core.
        command: A program and its arguments, to run meanwhile.
        pin: Whether to hold the command on `cores`. Otherwise it may run beside the noise.
    """
    injections, session = replay(noise, duration, cores, seed, realtime, command, pin)
    session.raise_if_cut_short()
    return injections
