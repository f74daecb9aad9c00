"""The embedded engine beside itself at other sizes."""

import sys
from pathlib import Path

from timing import NETWORK, Usage, best_time, noise_file, usage

import detour as dt


def _study(folder: Path, compute: str, iterations: int, ranks: int) -> dt.Experiment:
    app = dt.BSP(compute, iterations, dt.Allreduce(8))
    return dt.Experiment(
        dt.Machine(ranks, network=NETWORK), app, noise=[dt.Trace(noise_file(folder))]
    )


def _seconds(study: dt.Experiment) -> float:
    return best_time(dt.run, study, workers=1, baseline=False, progress=False)


def _command(folder: Path, study: dt.Experiment, *options: str) -> Usage:
    study.to_file(folder / "s.toml")
    return usage(sys.executable, "-m", "detour", "run", "s.toml", *options, cwd=folder)


def long_iterations(folder: Path) -> None:
    """The cost of an iteration of 10 s over that of one of 100 ms."""
    short, long = (_seconds(_study(folder, compute, 100, 2**16)) for compute in ("100ms", "10s"))
    print(f"{long / short:.2f}")


def scaling(folder: Path) -> None:
    """Nanoseconds a message on one core, as the machine grows."""
    for rounds in (12, 16, 20):
        iterations = 2 ** (23 - rounds)
        seconds = _seconds(_study(folder, "0", iterations, 2**rounds))
        print(f"{2**rounds:,} ranks: {seconds / (2**23 * rounds) * 1e9:.1f}")


def wavefront_among_phases(folder: Path) -> None:
    """The cost of a wavefront and a solver in one program, over that of the two on their own."""
    wave = dt.Wavefront("50us", 512, 1)
    solver = dt.Repeat([dt.Compute("1ms"), dt.Halo(1024), dt.Allreduce()], 50)
    both, *parts = (
        _seconds(_study(folder, "0", 1, 4096).replace(app=dt.Loop(phases, 20)))
        for phases in ([wave, solver], [wave], [solver])
    )
    print(f"{both / sum(parts):.2f}")


def incast(folder: Path) -> None:
    """Microseconds a message from GOAL text, when all arrive before any is received."""
    for senders in (25_000, 100_000, 400_000):
        ranks = range(1, senders + 1)
        receives = (f"r{i}: recv 8b from {i} tag 0\nr{i} requires c\n" for i in reversed(ranks))
        (folder / "a.goal").write_text(
            f"num_ranks {senders + 1}\nrank 0 {{\nc: calc 1000000000 cpu 1\n{''.join(receives)}}}\n"
            + "".join(f"rank {i} {{\ns: send 8b to 0 tag 0\n}}\n" for i in ranks)
        )
        study = dt.Experiment(dt.Machine(senders + 1, network=NETWORK), dt.Goal(folder / "a.goal"))
        print(f"{senders:,} messages: {_seconds(study) / senders * 1e6:.2f}")


def memory(folder: Path) -> None:
    """The whole command's peak memory on a million ranks, with the baseline and the file."""
    print(f"{_command(folder, _study(folder, '1ms', 10, 2**20)).megabytes:.0f} MB")


def largest(folder: Path) -> None:
    """Whole commands on all cores, without a baseline. The second needs 6 GB."""
    for ranks, iterations in ((2**20, 1000), (2**27, 1)):
        used = _command(folder, _study(folder, "1ms", iterations, ranks), "--no-baseline")
        print(f"{iterations:,} on {ranks:,} ranks: {used.seconds:.0f} s, {used.megabytes:,.0f} MB")


BENCHMARKS = [long_iterations, scaling, wavefront_among_phases, incast, memory, largest]
