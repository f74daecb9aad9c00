"""The models of Linux's schedulers beside this machine's kernel. Some rows need root."""

import contextlib
import shutil
import statistics
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from closed_loop import CORES, compiled, loop

import detour as dt

Scheduler = dt.Fair | dt.EDF | dt.BestEffort

TICK = "4ms"
SECONDS, STARTS = 20, 10
TRIALS, LOOP_SECONDS = 3, 3
IDEAL = dt.LogGOPS(0, 0, 0, 0)
# The periods share no factor, so that one run meets all their phases.
COMPETITORS = [dt.Periodic("199ms", "14ms"), dt.Periodic("131ms", "9ms")]


def _deadline(period: int, runtime: int) -> str:
    """Both in microseconds."""
    return f"chrt -d -T {runtime}000 -D {period}000 -P {period}000 0"


SPINNING: dict[str, Scheduler] = {
    "nice -n 0": dt.Fair(0),
    "nice -n 10": dt.Fair(10),
    "chrt -i 0": dt.Fair("idle"),
    _deadline(15_000, 450): dt.EDF("15ms", 0.03, tick=TICK),
    _deadline(10_000, 300): dt.EDF("10ms", 0.03, tick=TICK),
    _deadline(50_000, 10_000): dt.EDF("50ms", 0.2, tick=TICK),
}
PERIODIC: dict[str, Scheduler] = {
    "chrt -f 1": dt.BestEffort(),
    "nice -n 0": dt.Fair(0),
    "nice -n 10": dt.Fair(10),
    _deadline(15_000, 1500): dt.EDF("15ms", 0.1, tick=TICK),
}


def _started(setting: str, core: int, *command: str | Path | float) -> "subprocess.Popen[str]":
    """A deadline task cannot be pinned, so it runs wherever the kernel puts it."""
    pinned = [] if " -d " in setting or "sh " in setting else ["taskset", "-c", str(core)]
    words = [*pinned, *setting.split(), *map(str, command)]
    return subprocess.Popen(words, stdout=subprocess.PIPE, text=True)


@contextlib.contextmanager
def _running(*processes: "subprocess.Popen[str]") -> Iterator[None]:
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def _allowed(settings: dict[str, Scheduler]) -> Iterator[tuple[str, Scheduler]]:
    for setting, scheduler in settings.items():
        if subprocess.run([*setting.split(), "true"], check=False).returncode == 0:
            yield setting, scheduler
        else:
            print(f"| `{setting}` | not permitted here |")


def _modelled(scheduler: Scheduler) -> tuple[float, float, float]:
    """The share, and the median and 99th percentile of the slices."""
    busy = dt.Enclave("busy", dt.Busy())
    study = dt.Experiment(
        dt.Machine(1, network=IDEAL), dt.BSP(600, 1), enclaves=[busy], scheduler=scheduler
    )
    _, starts, lengths = study._node_model().enclave_slices(0, 0, 600 * 10**12).T
    firsts = np.flatnonzero(np.r_[True, starts[1:] > (starts + lengths)[:-1]])
    median, tail = np.quantile(np.add.reduceat(lengths, firsts) / 1e12, [0.5, 0.99])
    return lengths.sum() / 600e12, median, tail


def kernel_slices(folder: Path) -> None:
    """A spinning competitor beside spinning tasks: each figure as measured, and as modelled."""
    program = compiled(folder, "competitor")
    print("| Competitor | Share | Median slice | 99th percentile |\n|---|---|---|---|")
    for setting, scheduler in _allowed(SPINNING):
        # The idle class gets a slice only every second or so.
        seconds = SECONDS * (3 if "-i" in setting else 1)
        # A deadline task keeps the phase between its periods and the ticks that it starts with.
        cores, starts = (CORES, STARTS) if " -d " in setting else (CORES[1:], 1)
        shares, slices = [], []
        with _running(*(_started("", core, program, 9 * seconds) for core in cores)):
            for _start in range(starts):
                printed, _ = _started(setting, CORES[1], program, seconds / starts).communicate()
                first, *rest = map(float, printed.split())
                shares.append(first)
                slices += rest
        share = statistics.mean(shares)
        (median, tail), ours = np.quantile(slices, [0.5, 0.99]), _modelled(scheduler)
        print(
            f"| `{setting}` | {share:.2%}, {ours[0]:.2%} "
            f"| {median * 1e3:.1f}, {ours[1] * 1e3:.1f} ms "
            f"| {tail * 1e3:.1f}, {ours[2] * 1e3:.1f} ms |"
        )


def _described(quiet: float) -> dt.Experiment:
    """The quiet time holds the allreduce already, so the simulated network costs nothing."""
    enclaves = [dt.Enclave(f"on{i}", work, cores=[i]) for i, work in enumerate(COMPETITORS)]
    app = dt.BSP(quiet, round(30 / quiet))
    return dt.Experiment(dt.Machine(1, ranks_per_node=2, network=IDEAL), app, enclaves=enclaves)


def _closed(folder: Path, steps: int, settings: Sequence[str], scheduler: Scheduler) -> str:
    """Cells with the slowdown as predicted and as measured, and the error."""
    measured, quiet = [], []
    for _ in range(TRIALS):
        before, _ = loop(folder, 0.7, steps=steps)
        beside = zip(settings, CORES, COMPETITORS, strict=True)
        with _running(
            *(
                _started(setting, core, folder / "competitor", 60, work.period, work.duration)
                for setting, core, work in beside
            )
        ):
            slowed, _ = loop(folder, LOOP_SECONDS, steps=steps)
        after, _ = loop(folder, 0.7, steps=steps)
        quiet.append((before + after) / 2)
        measured.append(slowed / quiet[-1])
    study, real = (
        _described(statistics.median(quiet)).replace(scheduler=scheduler),
        statistics.median(measured),
    )
    ours = statistics.mean(dt.run(study.replace(seed=seed)).slowdown or 1 for seed in range(5))
    iteration = statistics.median(quiet) * 1e3
    return f"{iteration:.1f} ms | {ours:.3f} | {real:.3f} | {ours / real - 1:+.1%}"


def kernel_loop(folder: Path) -> None:
    """A two-rank MPI loop beside a periodic competitor on each core, from its description alone."""
    compiled(folder, "competitor")
    compiled(folder, "closed_loop")
    print("| Competitors | Iteration | Predicted | Measured | Error |\n|---|---|---|---|---|")
    allowed = list(_allowed(PERIODIC))
    for steps in (1_000_000, 30_000_000):
        for setting, scheduler in allowed:
            print(f"| `{setting}` | {_closed(folder, steps, [setting] * 2, scheduler)} |")
    if len(allowed) < len(PERIODIC):
        return
    advice = dt.analysis.advise(
        _described(loop(folder, 1, steps=steps)[0]), tolerance="15%", tick=TICK
    )
    (folder / "deploy.sh").write_text(advice.deploy("chrt", "edf"))
    scripts = [f"sh {folder / 'deploy.sh'} on{i}" for i in range(2)]
    advised = advice.options["edf"].scheduler
    assert isinstance(advised, dt.EDF)
    print(f"| `deploy`: {advised._in_words()} | {_closed(folder, steps, scripts, advised)} |")


BENCHMARKS = (
    (kernel_slices, kernel_loop)
    if all(map(shutil.which, ("mpicc", "chrt"))) and len(CORES) == 2
    else ()
)
