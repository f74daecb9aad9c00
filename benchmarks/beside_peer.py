"""The embedded engine beside LogGOPSim, under the same noise trace."""

import itertools
import shutil
import sys
from pathlib import Path

from timing import NETWORK, Usage, best_time, noise_file, usage

import detour as dt

RANKS = 65_536
ITERATIONS = 100


def _flags(folder: Path) -> list[str]:
    return ["-G", "1", "--noise-trace", str(noise_file(folder))]


def _seconds(used: Usage) -> float:
    return used.seconds


def _peer(folder: Path, app: dt.Loop) -> tuple[Usage, Usage]:
    """What txt2bin and LogGOPSim take for it. The schedule stays in a.goal."""
    app.to_goal(folder / "a.goal", RANKS)
    (folder / "a.bin").unlink(missing_ok=True)
    converting = usage("txt2bin", "-i", "a.goal", "-o", "a.bin", cwd=folder)
    runs = (usage("LogGOPSim", "-f", "a.bin", *_flags(folder), cwd=folder) for _ in range(2))
    return converting, min(runs, key=_seconds)


def _compare(folder: Path, phase: dt.Allreduce | dt.Halo, repeats: int) -> None:
    """The peer runs fewer iterations, since its schedule grows with them."""
    peer = _peer(folder, dt.Loop([phase], repeats))[1].seconds / repeats
    with (folder / "a.goal").open() as goal:
        messages = sum(": send " in line for line in goal) / repeats
    print(f"LogGOPSim: {messages / peer / 1e6:.2f} million")
    analytics = [dt.Enclave("analytics", dt.Periodic("5s", "122ms"))]
    loads: list[tuple[str, list[dt.Enclave]]] = [("0", []), ("100ms", []), ("100ms", analytics)]
    for (compute, enclaves), workers in itertools.product(loads, (1, 2)):
        study = dt.Experiment(
            dt.Machine(RANKS, network=NETWORK),
            dt.BSP(compute, ITERATIONS, phase),
            noise=[dt.Trace(noise_file(folder))],
            enclaves=enclaves,
        )
        own = best_time(dt.run, study, workers=workers, baseline=False, progress=False) / ITERATIONS
        print(
            f"compute={compute}, enclaves={len(enclaves)}, workers={workers}: "
            f"{messages / own / 1e6:.0f} million, {peer / own:,.0f} times LogGOPSim"
        )


def dissemination(folder: Path) -> None:
    """Messages a second of a dissemination allreduce."""
    _compare(folder, dt.Allreduce(8), 1)


def tree(folder: Path) -> None:
    """Messages a second of a binomial allreduce: a reduction and a broadcast."""
    _compare(folder, dt.Allreduce(8, "binomial"), 8)


def halo(folder: Path) -> None:
    """Messages a second of a 3D halo."""
    _compare(folder, dt.Halo(1024), 3)


def goal_text(folder: Path) -> None:
    """From the GOAL text of disseminations to the result, as whole commands."""
    # As in an installed package, whose Python is compiled once.
    compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "compiled")}
    command = [sys.executable, "-m", "detour", "loggopsim", "-f", "a.goal", *_flags(folder)]
    for iterations in (1, 8):
        parts = _peer(folder, dt.Loop([dt.Allreduce(8)], iterations))
        peer = Usage(sum(part.seconds for part in parts), max(part.megabytes for part in parts))
        own = min((usage(*command, cwd=folder, env=compiled) for _ in range(3)), key=_seconds)
        print(
            f"{iterations} iterations: the peer {peer.seconds:.1f} s, {peer.megabytes:.0f} MB; "
            f"detour {own.seconds:.2f} s ({peer.seconds / own.seconds:.1f} times as fast), "
            f"{own.megabytes:.0f} MB ({own.megabytes / peer.megabytes:.2f} of it)"
        )


_INSTALLED = shutil.which("LogGOPSim") and shutil.which("txt2bin")
BENCHMARKS = [dissemination, tree, halo, goal_text] if _INSTALLED else []
