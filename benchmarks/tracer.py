"""What `detour trace` costs a program, and whether it takes polling for waiting."""

import importlib.util
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

from real_program import MELT
from timing import MPIRUN, NETWORK

import detour as dt

_PROGRAMS = Path(__file__).resolve().parents[1] / "tests/readers/programs"
_REPEATS = 7


def _printed(folder: Path, *command: str, traced: bool) -> str:
    """A trace is left in the folder `trace`."""
    shutil.rmtree(folder / "trace", ignore_errors=True)
    tracing = [sys.executable, "-m", "detour", "trace", "--out", "trace", "--"] * traced
    return subprocess.check_output([*tracing, *command], cwd=folder, text=True)


def _side_by_side(folder: Path, pattern: str, *command: str) -> list[tuple[float, float]]:
    """Each figure that a command prints, without the tracer and with it: the best of some runs."""
    runs: dict[bool, list[list[float]]] = {False: [], True: []}
    for traced in [False, True] * _REPEATS:
        found = re.findall(pattern, _printed(folder, *command, traced=traced))
        runs[traced].append(list(map(float, found)))
    plain, recorded = (map(min, zip(*each, strict=True)) for each in runs.values())
    return list(zip(plain, recorded, strict=True))


def tracer_overhead(folder: Path) -> None:
    """Programs with and without the tracer, in turns, by their own clocks."""
    source = Path(__file__).with_name("calls.c")
    subprocess.run(["mpicc", "-O2", source, "-o", folder / "calls"], check=True)
    alone = ["1" if word == "2" else word for word in MPIRUN]
    figures = _side_by_side(folder, r"\d+\.\d+", *alone, "./calls")
    for name, (plain, traced) in zip(("call", "failed poll"), figures, strict=True):
        print(f"a {name}: {plain:.0f} ns, traced {traced:.0f} ns, {traced / plain:.2f} times")
    if shutil.which("lmp"):
        (folder / "melt.in").write_text(MELT)
        ((plain, traced),) = _side_by_side(
            folder, r"Loop time of (\S+)", *MPIRUN, "lmp", "-in", "melt.in"
        )
        calls = sum(dt.MPITrace(folder / "trace").counts.values()) // 2
        print(f"LAMMPS: {plain:.3f} s, traced {traced:.3f} s, {traced / plain:.3f} times")
        print(f"with {calls:,} calls on each rank")


def _ring(folder: Path, program: list[str], form: str) -> dt.MPITrace:
    _printed(folder, *MPIRUN, *program, "200", form, traced=True)
    return dt.MPITrace((folder / "trace").rename(Path(tempfile.mkdtemp(dir=folder)) / "trace"))


def polling_forms(folder: Path) -> None:
    """One ring that waits in three ways: the slowdown of its quickest recording under noise."""
    subprocess.run(["mpicc", "-O2", _PROGRAMS / "ring.c", "-o", folder / "c"], check=True)
    programs = {"C": ["./c"]}
    if shutil.which("gfortran"):
        build = ["mpifort", "-O2", "-DF08", str(_PROGRAMS / "ring.F90"), "-o", "fortran"]
        subprocess.run(build, cwd=folder, check=True)
        programs["Fortran"] = ["./fortran"]
    if importlib.util.find_spec("mpi4py"):
        programs["mpi4py"] = [sys.executable, str(_PROGRAMS / "ring.py")]
    # The rank that waits has time to spare, unless its polling is taken for work.
    noises = [dt.Slow(0.5, ranks=[0])], [dt.Periodic("1ms", "300us")]
    warnings.filterwarnings("ignore", ".*not modelled.*MPI_Cart_create")
    for language, program in programs.items():
        for form in ("wait", "test", "iprobe"):
            app = min(
                (_ring(folder, program, form) for _ in range(_REPEATS)),
                key=lambda app: app.wall_times,
            )
            study = dt.Experiment(dt.Machine(2, network=NETWORK), app)
            one, all_ranks = (dt.run(study.replace(noise=each)).slowdown for each in noises)
            print(f"{language}, {form}: {one:.3f} with a slow rank, {all_ranks:.3f} with detours")


BENCHMARKS = [tracer_overhead, polling_forms] if shutil.which("mpirun") else []
