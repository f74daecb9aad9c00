"""Generates studies, and sets detour's answer for each beside direct simulation.

A family is a function from a random generator to one answer, or to several for one study.
"""

import dataclasses
import math
import random
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

import detour as dt
from detour import analysis
from detour.analysis._predict.simulate import simulate

FREE = dt.LogGOPS(L=0, o=0, g=0, G=0)
NETWORKS = (
    FREE,
    dt.LogGOPS(L="2.5us", o="1.5us", g="1us", G="0.1ns"),
    dt.LogGOPS(L="20us", o="3us", g="2us", G="1ns"),
)
COLLECTIVES = (dt.Barrier(), dt.Allreduce(), dt.Allreduce(algorithm="binomial"))
# No answer is worked out from these seeds.
_OTHER_SEEDS = 10**9
# Scales the number of runs behind each truth.
EFFORT = 1.0


@dataclasses.dataclass(frozen=True)
class Answer:
    """An estimate with its interval, and the truth with its own standard error."""

    value: float
    low: float
    high: float
    truth: float
    error: float
    study: object = None

    @property
    def holds(self) -> bool:
        """The truth's own scatter is independent, and so adds to the interval's as a variance."""
        side = self.high - self.value if self.truth > self.value else self.value - self.low
        return (
            abs(self.truth - self.value) <= math.hypot(side, 1.96 * self.error) + 1e-9 * self.truth
        )

    @property
    def width(self) -> float:
        return (self.high - self.low) / self.truth

    @property
    def off(self) -> float:
        return abs(self.value / self.truth - 1)


def _on(study: dt.Experiment, ranks: int) -> dt.Experiment:
    return study.replace(machine=study.machine.replace(nodes=ranks // study.machine.ranks_per_node))


def _iterations(study: dt.Experiment) -> int:
    assert isinstance(study.app, dt.BSP | dt.Loop)
    return study.app.iterations


def _direct(study: dt.Experiment, most: int, figure: str = "runtime") -> tuple[float, float]:
    """The mean of as many runs as take about a second, and its standard error."""
    seeds = min(max(int(2e7 / (study.machine.ranks * _iterations(study))), 6), most)
    seeds = max(int(EFFORT * seeds), 4)
    runs = (
        dt.run(study.replace(seed=_OTHER_SEEDS + study.seed + i), baseline=figure == "slowdown")
        for i in range(seeds)
    )
    values = np.array([getattr(run, figure) for run in runs])
    return float(values.mean()), float(values.std(ddof=1) / math.sqrt(seeds))


def beside(ahead: analysis.Prediction, study: dt.Experiment, most: int = 100) -> Answer:
    target = _on(study, ahead.ranks)
    return Answer(ahead.runtime, ahead.low, ahead.high, *_direct(target, most), target)


def _between(draw: random.Random, least: float, most: float) -> float:
    """Evenly on a logarithmic scale, to three digits."""
    return float(f"{least * (most / least) ** draw.random():.3g}")


def _law(draw: random.Random, mean: float) -> Any:
    return draw.choice(
        [
            dt.Normal(mean, mean * draw.choice([0.02, 0.1, 0.25])),
            dt.Exponential(mean),
            dt.Pareto(draw.choice([2.5, 3, 5]), mean),
            dt.Uniform(mean / 2, 2 * mean),
        ]
    )


def _source(draw: random.Random, period: float, share: float, **more: Any) -> Any:
    work, pieces = round(period * share, 9), draw.choice([4, 20])
    return draw.choice(
        [
            dt.Periodic(period, work, **more),
            dt.Poisson(period, work, **more),
            dt.Gaussian(period, period / 5, work, work * draw.choice([0.2, 0.8]), **more),
            dt.Bursts(
                period, pieces, work / pieces, work / pieces * draw.choice([0.05, 2]), **more
            ),
        ]
    )


def _scheduler(draw: random.Random, work: Any, period: float) -> Any:
    slices, reserved = period / draw.choice([10, 50]), round(work.cpu_share * 1.5, 6)
    return draw.choice(
        [
            dt.BestEffort(),
            dt.Gang(0),
            dt.Gang(work.cpu_share * period / 4),
            dt.EDF(slices, reserved),
            dt.EDF(slices, reserved, skew=0),
            dt.EDF(slices / 10, 0.8, skew=draw.choice([None, 0])),
            dt.AfterCollective(),
            dt.WhileWaiting("5us"),
            dt.SpaceShared(1, 8),
        ]
    )


def _study(draw: random.Random, ranks: int, compute: Any, count: int, **more: Any) -> dt.Experiment:
    machine = dt.Machine(ranks, network=more.pop("network", None) or draw.choice(NETWORKS))
    app = more.pop("app", None) or dt.BSP(compute, count, draw.choice(COLLECTIVES))
    return dt.Experiment(machine, app, seed=draw.randrange(10**8), **more)


def _loaded(draw: random.Random, period: float) -> dict[str, Any]:
    """Noise, or an enclave under some scheduler, or both."""
    share, kind, skew = _between(draw, 0.002, 0.05), draw.random(), draw.choice([None, None, 0])
    if kind < 0.1:
        return {"noise": [dt.Throttling(period, 2 * share * period, 0.5, skew=skew)]}
    if kind < 0.3:
        return {"noise": [_source(draw, period, share, skew=skew)]}
    work = _source(draw, period, share)
    return {
        "noise": [_source(draw, period * _between(draw, 0.1, 3), share / 3)] if kind < 0.5 else [],
        "enclaves": [dt.Enclave("a", work)],
        "scheduler": _scheduler(draw, work, period),
    }


def _of_laws(draw: random.Random, **more: Any) -> tuple[dt.Experiment, int]:
    ranks, count = draw.choice([8, 64, 512]), draw.choice([100, 500, 3000])
    target = draw.choice([size for size in (4, 32, 1024, 4096) if size * count < 2e7])
    return _study(draw, ranks, _law(draw, _between(draw, 1e-4, 1e-2)), count, **more), target


def laws(draw: random.Random) -> Iterator[Answer]:
    """Random computation"""
    study, target = _of_laws(draw)
    yield beside(analysis.predict(dt.run(study), target), study)


def fits(draw: random.Random) -> Iterator[Answer]:
    """The same, forced to `"gev"`"""
    study, target = _of_laws(draw)
    yield beside(analysis.predict(dt.run(study), target, method="gev"), study, 20)


def measured(draw: random.Random) -> Iterator[Answer]:
    """Measured intervals of random computation"""
    study, target = _of_laws(draw, network=FREE)
    times = analysis.Intervals(dt.run(study, baseline=False).intervals, study.machine.ranks)
    yield beside(analysis.predict(times, target), study, 20)


def measured_rows(draw: random.Random) -> Iterator[Answer]:
    """Rows of measured intervals, each with its own law"""
    kinds = [_law(draw, _between(draw, 1e-3, 1e-2)) for _ in range(draw.choice([1, 3]))]
    runs, each = draw.choice([20, 50, 200]), draw.choice([2, 10])
    ranks, target = draw.choice([(16, 256), (256, 8192), (64, 8192)])
    parts = [_study(draw, ranks, law, runs * each, network=FREE) for law in kinds]
    rows = np.hstack([dt.run(part, baseline=False).intervals.reshape(runs, -1) for part in parts])
    ahead = analysis.predict(analysis.Intervals(rows, ranks), target)
    longer = (_on(part, target).replace(app=part.app.replace(iterations=100)) for part in parts)
    means, errors = np.array([_direct(part, 6) for part in longer]).T * each / 100
    yield Answer(ahead.runtime, ahead.low, ahead.high, means.sum(), math.hypot(*errors), parts)


def measured_noise(draw: random.Random) -> Iterator[Answer]:
    """Measured intervals that met their noise 30 times or more"""
    ranks, count = draw.choice([16, 128]), draw.choice([500, 2000])
    period, duration = ranks * count * 1e-3 / _between(draw, 30, 300), _between(draw, 1e-4, 2e-2)
    noise = [_source(draw, period, min(duration / period, 0.05))]
    study = _study(draw, ranks, dt.Normal("1ms", "10us"), count, network=FREE, noise=noise)
    times = analysis.Intervals(dt.run(study, baseline=False).intervals, ranks)
    yield beside(analysis.predict(times, ranks * draw.choice([2, 8, 32])), study, 6)


def loads(draw: random.Random) -> Iterator[Answer]:
    """Noise, and enclaves under each scheduler"""
    compute = _between(draw, 1e-4, 1e-1)
    work = compute if draw.random() < 0.7 else _law(draw, compute)
    more = _loaded(draw, compute * _between(draw, 0.5, 100))
    study = _study(draw, draw.choice([8, 128]), work, draw.choice([50, 150]), **more)
    yield beside(analysis.predict(dt.run(study), draw.choice([4, 64, 512])), study, 30)


def _short(draw: random.Random) -> dt.Experiment:
    compute, count = _between(draw, 1e-3, 1e-1), draw.choice([10, 40])
    more = _loaded(draw, compute * count * _between(draw, 1, 60))
    apps = [dt.BSP(compute, count, sync) for sync in (*COLLECTIVES, dt.Halo(1024))]
    app = draw.choice([*apps, dt.Loop([dt.Compute(compute)], count)])
    study = _study(draw, draw.choice([2, 16, 64]), 0, 0, app=app, **more)
    return study.replace(machine=study.machine.replace(ranks_per_node=draw.choice([1, 1, 2])))


def rare(draw: random.Random) -> Iterator[Answer]:
    """Runs shorter than a load's period"""
    study = _short(draw)
    yield beside(analysis.predict(dt.run(study), draw.choice([4, 32])), study, 600)


def shortened(draw: random.Random) -> Iterator[Answer]:
    """Simulations of a tenth or a fiftieth of the iterations"""
    work = 1e-3 if draw.random() < 0.6 else _law(draw, 1e-3)
    phases: Any = draw.choice(
        [
            [dt.Compute(work)],
            [dt.Compute(work), dt.Halo(1024, draw.choice([1, 3]))],
            [dt.Compute(work), dt.Allreduce()],
            [dt.Wavefront(work, 64, 1, octants=1)],
        ]
    )
    more = _loaded(draw, _between(draw, 0.005, 10)) if draw.random() < 0.8 else {}
    study = _study(draw, 64, 0, 0, app=dt.Loop(phases, 1500), **more)
    # No target that is small enough to check would be shortened unasked.
    yield beside(simulate(study, 64, "", None, draw.choice([0.1, 0.02])), study, 60)


def sweeps(draw: random.Random) -> Iterator[Answer]:
    """Sweeps of 3 to 30 seeds, whose runs span a period or part of one"""
    study = _short(draw)
    study = study.replace(
        app=study.app.replace(iterations=_iterations(study) * draw.choice([1, 8]))
    )
    seeds = [study.seed + i for i in range(draw.choice([3, 10, 30]))]
    mean = dt.sweep(study, vary={}, seeds=seeds).means().iloc[0]
    yield Answer(mean.slowdown, mean.low, mean.high, *_direct(study, 400, "slowdown"), study)


def _write_trace(path: Path, seed: int, seconds: float, sigma: float, wander: float) -> dt.Trace:
    """A thousand detours a second, of lognormal lengths around 5 µs.

    That level moves by the share `wander` every 0.1 s, every second and every 10 s.
    """
    generator, count = np.random.default_rng(seed), int(1000 * seconds)
    steps = (np.repeat(generator.normal(0, wander, count // n + 1), n) for n in (100, 1000, 10_000))
    level = math.log(5e3) + sum(step[:count] for step in steps)
    durations = np.ceil(generator.lognormal(level, sigma, count))
    starts = np.cumsum(np.ceil(generator.exponential(1e6, len(durations))) + durations) - durations
    rows = np.column_stack((starts - starts[0], durations))
    np.savetxt(path, rows, "%d", ",", header="start_ns,duration_ns", comments="")
    return dt.Trace(path)


def _of_traces(draw: random.Random, wander: float) -> Answer:
    sigma, seed = draw.choice([0.5, 1, 1.3]), draw.randrange(10**8)
    seconds = _between(draw, 0.5, 10)
    with tempfile.TemporaryDirectory() as folder:
        short = _write_trace(Path(folder, "short.csv"), seed, seconds, sigma, wander)
        long = _write_trace(Path(folder, "long.csv"), seed + 1, 300, sigma, wander)
    app = dt.BSP(draw.choice([1e-4, 1e-3, 1e-2]), 100, draw.choice([*COLLECTIVES, dt.Halo(1024)]))
    study = _study(draw, 16, 0, 0, app=app, noise=[short])
    ahead = analysis.predict(dt.run(study), draw.choice([8, 128, 1024]))
    return beside(ahead, study.replace(noise=[long]), 10)


def traces(draw: random.Random) -> Iterator[Answer]:
    """Traces of 0.5 to 10 s, where the truth has 300 s of the same noise"""
    yield _of_traces(draw, 0)


def wandering(draw: random.Random) -> Iterator[Answer]:
    """The same, for noise whose level wanders"""
    yield _of_traces(draw, 0.1)


def advice(draw: random.Random) -> Iterator[Answer]:
    """Each option of `advise`, against runs of 40 periods"""
    compute, ranks = _between(draw, 1e-3, 1e-1), draw.choice([4, 16, 64])
    steps = _between(draw, 10, 3000)
    work = _source(draw, round(compute * steps, 6), _between(draw, 0.002, 0.03))
    study = _study(draw, ranks, compute, int(40 * steps), enclaves=[dt.Enclave("a", work)])
    tolerance = draw.choice([0.05, 0.1])
    found = analysis.advise(study, tolerance=tolerance, shortest_period=compute / 10)
    for option in found.options.values():
        chosen = study.replace(scheduler=option.scheduler)
        truth = _direct(chosen, 20, "slowdown")
        yield Answer(option.slowdown, option.low, option.high, *truth, chosen)


Family = Callable[[random.Random], Iterator[Answer]]
FAMILIES: tuple[Family, ...] = (
    laws,
    fits,
    measured,
    measured_rows,
    measured_noise,
    loads,
    rare,
    shortened,
    sweeps,
    traces,
    wandering,
    advice,
)


def unwarned() -> AbstractContextManager[object]:
    """Warnings excuse nothing, so they are not looked at."""
    return warnings.catch_warnings(action="ignore", category=dt.DetourWarning)


def answers(family: Family, seeds: Iterable[int]) -> list[Answer]:
    with unwarned():
        return [
            found for seed in seeds for found in family(random.Random(f"{family.__name__} {seed}"))
        ]
