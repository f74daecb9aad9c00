"""Small recordings that are grown, beside the same programs at the larger size."""

import collections
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Literal

from real_program import MELT
from timing import MPIRUN, NETWORK, usage

import detour as dt

_STEPS, _MILLISECONDS = 100, 5


def _recorded(folder: Path, name: str, ranks: int, *program: object) -> dt.MPITrace:
    sharing = ["--oversubscribe", "--mca", "mpi_yield_when_idle", "1"]
    launch = ["mpirun", "-n", str(ranks), *MPIRUN[3:], *sharing, *map(str, program)]
    usage(sys.executable, "-m", "detour", "trace", "--out", name, "--", *launch, cwd=folder)
    return dt.MPITrace(folder / name)


def _evened(trace: dt.MPITrace) -> dt.MPITrace:
    """The same calls with equal steps, without the jitter of the machine that recorded them."""
    folder = trace.path.with_name(f"{trace.path.name}-even")
    folder.mkdir()
    for file in trace.path.iterdir():
        lines, step = [], 1
        for line in file.read_text().splitlines():
            now = min(step, _STEPS) * _MILLISECONDS * 10**6
            lines.append(re.sub(r"^(MPI_\w+) \d+ \d+", rf"\1 {now} {now}", line))
            step += line.startswith("MPI_Waitall")
        (folder / file.name).write_text("\n".join(lines) + "\n")
    return dt.MPITrace(folder)


def _loss(app: dt.MPITrace | dt.Loop) -> float:
    study = dt.Experiment(dt.Machine(4096, network=NETWORK), app, noise=[dt.Periodic("1s", "5ms")])
    with warnings.catch_warnings(action="ignore", category=dt.DetourWarning):
        slowdown = dt.run(study, progress=False).slowdown
    assert slowdown is not None
    return slowdown - 1


def grown_halos(folder: Path) -> None:
    """What a halo exchange in C loses on 4,096 ranks, when it is traced on few and as a Loop."""
    source = Path(__file__).with_name("halo.c")
    subprocess.run(["mpicc", "-O2", source, "-o", folder / "halo"], check=True)
    cases: list[tuple[Literal[2, 3], int]] = [(2, 4), (2, 8), (3, 8)]
    for axes, ranks in cases:
        for cartesian in (0, 1):
            name = f"{axes}D-{ranks}-ranks" + "-cartesian" * cartesian
            app = _recorded(folder, name, ranks, "./halo", axes, _STEPS, _MILLISECONDS, cartesian)
            copies = app.replace(grid="copies")
            loop = dt.Loop([dt.Compute(f"{_MILLISECONDS}ms"), dt.Halo(4096, axes)], _STEPS)
            print(
                f"{name}: Loop {_loss(loop):.1%}, grown {_loss(app):.1%}, with even steps "
                f"{_loss(_evened(app)):.1%}, separate copies {_loss(copies):.1%}"
            )


def _sent(app: dt.MPITrace, ranks: int, folder: Path) -> dict[tuple[int, int], list[int]]:
    app.replace(collectives=False).to_goal(folder / "sent.goal", ranks)
    sizes = collections.defaultdict(list)
    for rank, text in enumerate((folder / "sent.goal").read_text().split("\nrank ")[1:]):
        for size, peer in re.findall(r"send (\d+)b to (\d+)", text):
            sizes[rank, int(peer)].append(int(size))
    return sizes


def grown_lammps(folder: Path) -> None:
    """The messages of LAMMPS, grown from 8 ranks and recorded on 27 and 64, at 864 atoms a rank."""
    traces = {}
    for side in (2, 3, 4):
        text = MELT.replace("14", str(6 * side)).replace("run 1000", "run 100")
        (folder / "melt.in").write_text(text)
        traces[side**3] = _recorded(folder, f"melt{side}", side**3, "lmp", "-in", "melt.in")
    for ranks in (27, 64):
        grown, real = (_sent(traces[traced], ranks, folder) for traced in (8, ranks))
        alike = [pair for pair in real if len(grown.get(pair, ())) == len(real[pair])]
        error = max(abs(sum(grown[pair]) / sum(real[pair]) - 1) for pair in alike)
        print(
            f"{ranks} ranks: {len(real)} pairs of peers, and {len(grown)} when grown; {len(alike)} "
            f"have as many messages, and their bytes differ by at most {error:.1%}"
        )


BENCHMARKS = [
    benchmark
    for benchmark, needs in ((grown_halos, "mpicc"), (grown_lammps, "lmp"))
    if shutil.which(needs) and shutil.which("mpirun")
]
