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

Noise = dt.Periodic | dt.Poisson | dt.Gaussian

CORES = sorted(os.sched_getaffinity(0))[-2:]
REPETITIONS = 5
SECONDS = 1.25
QUIET_SECONDS = 0.15
BUDGET_SECONDS = 110
# In cores. Whether a trial counts depends on this alone, and never on its error.
MOST_FOREIGN_LOAD = 0.1
STEPS = 500_000
NOISES: dict[str, Noise] = {
    "1 ms every 10 ms, on one core": dt.Periodic("10ms", "1ms", cores=0),
    "1 ms every 10 ms, co-scheduled": dt.Periodic("10ms", "1ms", skew=0),
    "Poisson, 200 µs every 2 ms": dt.Poisson("2ms", "200us"),
    "Gaussian, 3 ms every 20 ms": dt.Gaussian("20ms", "5ms", "3ms", "0.5ms"),
}


@dataclasses.dataclass(frozen=True)
class Trial:
    """Seconds an iteration. `by_share` is what the noisier core's share alone would predict."""

    disturbed: bool
    quiet: float
    by_share: float
    predicted: float
    measured: float

    @property
    def error(self) -> float:
        return self.predicted / self.measured - 1


def compiled(folder: Path, name: str) -> Path:
    source = Path(__file__).with_name(f"{name}.c")
    subprocess.run(["mpicc", "-O2", source, "-o", folder / name], check=True)
    return folder / name


def loop(
    folder: Path, seconds: float, noise: Noise | None = None, seed: int = 0, steps: int = STEPS
) -> list[float]:
    """The mean and the median time of an iteration."""
    program = [str(folder / "closed_loop"), str(steps), str(seconds), *map(str, CORES)]
    launch = [*MPIRUN, "--bind-to", "none", "--oversubscribe", "--mca", "mpi_yield_when_idle", "0"]
    command = ["sh", "-c", '"$@" > "$0" < /dev/null', str(folder / "times.txt"), *launch, *program]
    if noise is None:
        subprocess.run(command, check=True)
    else:
        dt.noise.inject(noise, cores=CORES, seed=seed, command=command)
    return [float(word) for word in (folder / "times.txt").read_text().split()]


def traces(folder: Path, noise: Noise, seed: int) -> list[dt.Trace]:
    """Of both cores at once, while the noise is injected."""
    with concurrent.futures.ThreadPoolExecutor() as pool:
        replay = pool.submit(dt.noise.inject, noise, duration=SECONDS + 0.4, cores=CORES, seed=seed)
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


def foreign_seconds() -> float:
    """The CPU time of all processes but this one and its children, from an arbitrary origin."""
    ticks = Path("/proc/stat").read_text().split()[1:4]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def trial(folder: Path, noise: Noise, number: int) -> Trial:
    start, foreign = time.monotonic(), foreign_seconds()
    # Another seed, so that the prediction never sees the detours that the loop meets.
    found = traces(folder, noise, 2 * number)
    # The median leaves out the machine's own noise, which is in the traces. The clock frequency
    # drifts, so it is taken on both sides.
    _, before = loop(folder, QUIET_SECONDS)
    measured, _ = loop(folder, SECONDS, noise, 2 * number + 1)
    _, after = loop(folder, QUIET_SECONDS)
    quiet = (before + after) / 2
    return Trial(
        disturbed=foreign_seconds() - foreign > MOST_FOREIGN_LOAD * (time.monotonic() - start),
        quiet=quiet,
        by_share=quiet / (1 - max(trace.cpu_share for trace in found)),
        predicted=predict(quiet, found, aligned=noise.skew is not None),
        measured=measured,
    )


def row(name: str, trials: list[Trial]) -> str:
    if not trials:
        return f"| {name} | 0 | | | | | |"

    def slowdown(field: str) -> str:
        return f"{statistics.median(getattr(t, field) / t.quiet for t in trials):.3f}"

    errors = sorted(t.error for t in trials)
    cells = [name, str(len(trials)), *map(slowdown, ("by_share", "predicted", "measured"))]
    cells += [f"{statistics.median(errors):+.1%}", f"{errors[0]:+.1%} to {errors[-1]:+.1%}"]
    return f"| {' | '.join(cells)} |"


def closed_loop(folder: Path) -> None:
    """A two-rank MPI loop under injected noise, predicted from a trace and its quiet time."""
    compiled(folder, "closed_loop")
    kept: dict[str, list[Trial]] = {name: [] for name in NOISES}
    every: list[Trial] = []
    deadline = time.monotonic() + BUDGET_SECONDS
    while time.monotonic() < deadline:
        # Taking turns spreads the machine's drift over all rows.
        name = min(kept, key=lambda name: len(kept[name]))
        if len(kept[name]) == REPETITIONS:
            break
        every.append(trial(folder, NOISES[name], len(every)))
        if not every[-1].disturbed:
            kept[name].append(every[-1])
    print("| Injected noise | Trials | By share alone | Predicted | Measured | Error | Spread |")
    print("|---|---|---|---|---|---|---|")
    for name, trials in kept.items():
        print(row(name, trials))
    print(
        f"\nA quiet iteration took {statistics.median(t.quiet for t in every) * 1e6:.0f} µs. "
        f"Of {len(every)} trials, {sum(t.disturbed for t in every)} were left out because other "
        "processes were busy."
    )


BENCHMARKS = (closed_loop,) if shutil.which("mpicc") and len(CORES) == 2 else ()
