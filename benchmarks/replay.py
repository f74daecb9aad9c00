"""Traces that are grown and replayed, beside the same program as a Loop."""

import itertools
import random
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from timing import NETWORK, best_time, noise_file

import detour as dt

_SHAPE, _RANKS = (2, 2, 2), 4096

# The microseconds of computation before a call, and the call.
Calls = Iterator[tuple[float, str]]


def _neighbour(rank: int, axis: int, way: int) -> int:
    place = np.array(np.unravel_index(rank, _SHAPE))
    place[axis] += way
    return int(np.ravel_multi_index(tuple(place), _SHAPE, mode="wrap"))


def halo(rank: int, steps: int) -> Calls:
    """Irecv and Isend to six neighbours, and one Waitall."""
    for _ in range(steps):
        for tag, (axis, way) in enumerate(itertools.product(range(3), (1, -1))):
            to, source = _neighbour(rank, axis, way), _neighbour(rank, axis, -way)
            yield 1000 * (tag == 0), f"Irecv r 0 {source} {tag} 4096 {2 * tag + 1}"
            yield 0, f"Isend s 0 {to} {tag} 4096 {2 * tag + 2}"
        yield 0, "Waitall " + " ".join(f"w {request} -1 0 0" for request in range(1, 13))


def _dynamics(rank: int, steps: int) -> Calls:
    """As in LAMMPS: Irecv, Send and Wait, with sizes that vary around S, and some allreduces."""
    times = random.Random(rank)
    for step in range(steps):
        for half, (axis, way) in itertools.product((0, 1), itertools.product(range(3), (1, -1))):
            to, source = _neighbour(rank, axis, way), _neighbour(rank, axis, -way)
            if step % 20 == half == 0:
                yield 5, f"Sendrecv s 0 {to} 0 4 0 r 0 {source} 0 4 0"
            size = random.Random(f"{rank} {step // 20} {axis} {way}").randrange(20_000, 90_000)
            work = times.uniform(900, 1100) if (axis, way) == (0, 1) else times.uniform(2, 9)
            yield work, f"Irecv r 0 {source} 0 90000 1"
            yield times.uniform(2, 9), f"Send s 0 {to} 0 {size} 0"
            yield 0.1, f"Wait w 1 {source} 0 0"
        if step % 5 == 0:
            yield 3, "Allreduce c 0 0 8 0"


def _solver(rank: int, steps: int) -> Calls:
    """As in conjugate gradients: a halo and two allreduces."""
    for _ in range(steps):
        yield from halo(rank, 1)
        yield 50, "Allreduce c 0 0 8 0"
        yield 50, "Allreduce c 0 0 16 0"


def _ring(_rank: int, steps: int) -> Calls:
    """As in training: an allreduce of thousands of rounds, whose messages are sent eagerly."""
    for _ in range(steps):
        yield 1000, "Allreduce c 0 0 1000000 0"


def written(folder: Path, program: Callable[[int, int], Calls], steps: int) -> dt.MPITrace:
    folder.mkdir()
    for rank in range(8):
        lines, now = [f"detour-trace 1 rank {rank} of 8"], 0
        for before, call in [*program(rank, steps), (0, "Finalize")]:
            now += round(1000 * before)
            name, _, actions = call.partition(" ")
            lines.append(f"MPI_{name} {now} {now} {actions}".strip())
        (folder / f"rank-{rank}.txt").write_text("\n".join(lines) + "\n")
    return dt.MPITrace(folder)


def grown_replay(folder: Path) -> None:
    """Traces of 8 ranks on 4,096, under the noise trace and with their baselines."""
    noise = [dt.Trace(noise_file(folder))]

    def seconds(app: dt.MPITrace | dt.Loop, workers: int, ranks: int = _RANKS) -> float:
        study = dt.Experiment(dt.Machine(ranks, network=NETWORK), app, noise=noise)
        return best_time(dt.run, study, workers=workers, progress=False)

    def show(name: str, app: dt.MPITrace, ranks: int = _RANKS) -> None:
        # A machine's speed drifts, so one core and two are timed in turn.
        pairs = [(seconds(app, 1, ranks), seconds(app, 2, ranks)) for _ in range(5)]
        alone = statistics.median(one for one, _ in pairs)
        gain = statistics.median(one / two for one, two in pairs)
        print(f"{name}: {alone:.3f} s on one core, and {gain:.2f} times as fast on two")

    loop = seconds(dt.Loop([dt.Compute("1ms"), dt.Halo(4096, 3)], 200), 1)
    print(f"the halo as a Loop: {loop:.3f} s")
    for program, steps in ((halo, 200), (_dynamics, 60), (_solver, 50)):
        name = program.__name__.strip("_")
        show(name, written(folder / name, program, steps))
    written(folder / "ring", _ring, 1)
    show("ring on 1,024", dt.MPITrace(folder / "ring", algorithms={"allreduce": "ring"}), 1024)


BENCHMARKS = [grown_replay]
