"""Small recordings that are grown, beside the same programs at the larger size."""

import collections
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

from real_program import MELT
from timing import MPIRUN, NETWORK, usage

import detour as dt

_STEPS, _MILLISECONDS = 100, 5


def _recorded(folder: Path, name: str, ranks: int, *program: object) -> dt.MPITrace:
    sharing = ["--oversubscribe", "--mca", "mpi_yield_when_idle", "1"]
    launch = ["mpirun", "-n", str(ranks), *MPIRUN[3:], *sharing, *map(str, program)]
    usage(sys.executable, "-m", "detour", "trace", "--out", name, "--", *launch, cwd=folder)
    return dt.MPITrace(folder / name)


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
    for axes, ranks in ((2, 4), (2, 8), (3, 8)):
        for cartesian in (0, 1):
            name = f"{axes}D-{ranks}-ranks" + "-cartesian" * cartesian
            app = _recorded(folder, name, ranks, "./halo", axes, _STEPS, _MILLISECONDS, cartesian)
            work = app.info().replayed / _STEPS
            halo = dt.Halo.from_dict({"size": 4096, "dimensions": axes})
            loop = dt.Loop([dt.Compute(work), halo], _STEPS)
            grown, same, copies = _loss(app), _loss(loop), _loss(app.replace(grid="copies"))
            print(f"{name}: grown {grown:.1%}, Loop {same:.1%}, separate copies {copies:.1%}")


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
