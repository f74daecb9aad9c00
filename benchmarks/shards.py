"""A study on LogGOPS as shards on SST's MPI ranks."""

import dataclasses
import json
import shutil
import subprocess
import time
from pathlib import Path

from timing import MPIRUN, NETWORK, best_time, noise_file

import detour as dt

ANALYTICS = dt.Enclave("analytics", dt.Periodic("5s", "122ms"))
TINY = 64


@dataclasses.dataclass(frozen=True)
class _Launch:
    seconds: float
    megabytes: float  # Of the largest process.
    exchanges: int  # Much mail takes several for one round.
    bytes_sent: int  # By the first shard.


def _launched(folder: Path, study: dt.Experiment, processes: int) -> _Launch:
    job = folder / "job"
    shutil.rmtree(job, ignore_errors=True)
    launcher = [*MPIRUN, "--oversubscribe", "env", "time", "-f", "%M", "-a", "-o", "peaks.txt"]
    launcher[launcher.index("-n") + 1] = str(processes)
    dt.export(study, job, launcher=launcher, baseline=False)
    start = time.perf_counter()
    subprocess.run(["bash", "job.sh"], cwd=job, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    peak = max(map(int, (job / "peaks.txt").read_text().split()))
    mail = json.loads((job / "run/finished.json").read_text())
    return _Launch(seconds, peak * 1024 / 1e6, mail["exchanges"], mail["bytes_sent"])


def _fastest(folder: Path, study: dt.Experiment, processes: int) -> _Launch:
    return min((_launched(folder, study, processes) for _ in range(2)), key=lambda x: x.seconds)


def _study(folder: Path, ranks: int, iterations: int) -> dt.Experiment:
    return dt.Experiment(
        dt.Machine(ranks, network=NETWORK),
        dt.BSP("90ms", iterations, dt.Allreduce(8)),
        noise=[dt.Trace(noise_file(folder))],
        enclaves=[ANALYTICS],
    )


def _pair(one: _Launch, two: _Launch) -> str:
    return " | ".join(f"{run.seconds:.1f} s, {run.megabytes:,.0f} MB" for run in (one, two))


def two_processes(folder: Path) -> None:
    """Two MPI processes beside one, as whole jobs: their speed, and the memory of each.

    The same job on a tiny machine shows what SST, MPI and the trace cost whatever its size.
    """
    print(
        "| Study | One process | Two processes | Speed-up | Share of the memory "
        f"| One, on {TINY} ranks | Two, on {TINY} ranks | Speed-up above that | Share above that |"
    )
    listening = {"scheduler": dt.WhileWaiting()}
    for name, study in {
        "A trace and an enclave": _study(folder, 2**20, 20),
        "The same under WhileWaiting": _study(folder, 2**20, 6).replace(**listening),
        "The trace alone, on 16 million ranks": _study(folder, 2**24, 3).replace(enclaves=()),
    }.items():
        one, two = (_fastest(folder, study, processes) for processes in (1, 2))
        tiny = study.replace(machine=study.machine.replace(nodes=TINY))
        fixed_one, fixed_two = (_fastest(folder, tiny, processes) for processes in (1, 2))
        speed_up = (one.seconds - fixed_one.seconds) / (two.seconds - fixed_two.seconds)
        share = (two.megabytes - fixed_two.megabytes) / (one.megabytes - fixed_one.megabytes)
        print(
            f"| {name} | {_pair(one, two)} | {one.seconds / two.seconds:.2f} | "
            f"{two.megabytes / one.megabytes:.0%} | {_pair(fixed_one, fixed_two)} | "
            f"{speed_up:.2f} | {share:.0%} |",
            flush=True,
        )


def mail(folder: Path) -> None:
    """What a shard sends in an iteration, and what SST takes for an exchange and for a byte."""
    for processes in (2, 4, 8):
        run = _launched(folder, _study(folder, 2**20, 2), processes)
        per_rank = run.bytes_sent / 2 / (2**20 / processes)
        print(f"{processes} processes: {run.exchanges // 2} exchanges, {per_rank:.1f} bytes a rank")
    # Between two nodes there is one exchange, of a word for each rank.
    for ranks, iterations in ((1, 100_000), (2**16, 1000)):
        machine = dt.Machine(2, ranks_per_node=ranks, network=NETWORK)
        swap = dt.Allreduce(8, groups=dt.Groups(2, stride=ranks))
        short, long = (dt.Experiment(machine, dt.BSP(0, n, swap)) for n in (1, iterations + 1))
        on_sst = _fastest(folder, long, 2).seconds - _fastest(folder, short, 2).seconds
        on_threads = best_time(dt.run, long, workers=2, baseline=False, progress=False)
        each = (on_sst - on_threads) / iterations
        print(f"An exchange of {8 * ranks:,} bytes takes {each * 1e6:.0f} µs more than on threads")


_INSTALLED = shutil.which("sst-config") and shutil.which("mpirun")
BENCHMARKS = [two_processes, mail] if _INSTALLED else []
