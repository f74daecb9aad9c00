"""A real MPI loop under real noise, beside its prediction from a measured trace."""

import concurrent.futures
import dataclasses
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from timing import MPIRUN

import detour as dt

CORES = sorted(os.sched_getaffinity(0))[-2:]
REPETITIONS = 5
SECONDS = 1.5
STEPS = 500_000
NOISES = {
    "1 ms every 10 ms, on one core": dt.Periodic("10ms", "1ms", cores=0),
    "1 ms every 10 ms, co-scheduled": dt.Periodic("10ms", "1ms", skew=0),
    "Poisson, 200 µs every 2 ms": dt.Poisson("2ms", "200us"),
    "Gaussian, 3 ms every 20 ms": dt.Gaussian("20ms", "5ms", "3ms", "0.5ms"),
}


@dataclasses.dataclass(frozen=True)
class Trial:
    """Seconds an iteration. `by_share` is what the noisier core's share alone would predict."""

    quiet: float
    background: float
    by_share: float
    predicted: float
    measured: float

    @property
    def error(self) -> float:
        return self.predicted / self.measured - 1


def loop(
    folder: Path, seconds: float, noise: dt.Source | None = None, seed: int = 0
) -> list[float]:
    """The mean and the median time of an iteration."""
    program = [folder / "loop", str(STEPS), str(seconds), *map(str, CORES)]
    launch = [*MPIRUN, "--bind-to", "none", "--oversubscribe", "--mca", "mpi_yield_when_idle", "0"]
    command = ["sh", "-c", '"$@" > "$0" < /dev/null', folder / "times.txt", *launch, *program]
    if noise is None:
        subprocess.run(command, check=True)
    else:
        dt.noise.inject(noise, cores=CORES, seed=seed, command=command)
    return [float(word) for word in (folder / "times.txt").read_text().split()]


def traces(folder: Path, noise: dt.Source, seed: int) -> list[dt.Trace]:
    """Of both cores at once, while the noise is injected."""
    with concurrent.futures.ThreadPoolExecutor() as pool:
        replay = pool.submit(dt.noise.inject, noise, duration=SECONDS + 0.6, cores=CORES, seed=seed)
        time.sleep(0.15)
        found = dt.noise.measure(
            folder / "noise.txt", duration=SECONDS, cores=CORES, together=True, limit=200_000
        )
        replay.result()
    return [measurement.trace for measurement in found]


def predict(quiet: float, measured: list[dt.Trace], *, aligned: bool) -> float:
    """The quiet time holds the allreduce already, so the simulated network costs nothing."""
    own = [trace.replace(cores=core) for core, trace in enumerate(measured)]
    study = dt.Experiment(
        dt.Machine(1, ranks_per_node=2, network=dt.LogGOPS(0, 0, 0, 0)),
        dt.BSP(quiet, iterations := 10_000),
        noise=[measured[0].replace(skew=0)] if aligned else own,
    )
    runs = (dt.run(study.replace(seed=seed), baseline=False, progress=False) for seed in range(8))
    return statistics.mean(run.runtime for run in runs) / iterations


def trial(folder: Path, noise: dt.Source, repetition: int) -> Trial:
    # The median leaves out the machine's own noise, which is in the traces.
    mean, quiet = loop(folder, 0.3)
    # Another seed, so that the prediction never sees the detours that the loop meets.
    measured = traces(folder, noise, 2 * repetition)
    return Trial(
        quiet=quiet,
        background=mean / quiet - 1,
        by_share=quiet / (1 - max(trace.cpu_share for trace in measured)),
        predicted=predict(quiet, measured, aligned=noise.skew is not None),
        measured=loop(folder, SECONDS, noise, 2 * repetition + 1)[0],
    )


def row(name: str, trials: list[Trial]) -> str:
    def slowdown(field: str) -> str:
        return f"{statistics.median(getattr(t, field) / t.quiet for t in trials):.3f}"

    errors = sorted(t.error for t in trials)
    cells = [name, *map(slowdown, ("by_share", "predicted", "measured"))]
    cells += [f"{statistics.median(errors):+.1%}", f"{errors[0]:+.1%} to {errors[-1]:+.1%}"]
    return f"| {' | '.join(cells)} |"


def closed_loop(folder: Path) -> None:
    """A two-rank MPI loop under injected noise, predicted from a trace and its quiet time."""
    source = Path(__file__).with_suffix(".c")
    subprocess.run(["mpicc", "-O2", source, "-o", folder / "loop"], check=True)
    trials: dict[str, list[Trial]] = {name: [] for name in NOISES}
    # Taking turns spreads a busy spell of the machine over all rows.
    for repetition in range(REPETITIONS):
        for name, noise in NOISES.items():
            trials[name].append(trial(folder, noise, repetition))
    print("| Injected noise | By share alone | Predicted | Measured | Error | Spread |")
    print("|---|---|---|---|---|---|")
    for name, done in trials.items():
        print(row(name, done))
    every = [t for done in trials.values() for t in done]
    background = statistics.median(t.background for t in every)
    print(
        f"\nA quiet iteration took {statistics.median(t.quiet for t in every) * 1e6:.0f} µs, and "
        f"the machine's own noise added {background:.1%}. "
        f"Of {len(every)} trials, {sum(abs(t.error) <= 0.05 for t in every)} were within 5%."
    )
    if background > 0.1:
        print("The machine was busy. Repeat this when it is idle.")


BENCHMARKS = (closed_loop,) if shutil.which("mpicc") and len(CORES) == 2 else ()
