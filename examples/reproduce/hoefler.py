"""Hoefler and others, section IV-B: what noise does to one collective operation."""

import numpy as np
from common import Setting, panels, show, start, table
from numpy.typing import NDArray

import detour as dt

Noise = dt.Periodic | dt.Trace
CNL = dt.presets.bgp_cnl()
RARE = dt.Periodic("100ms", "2.5ms")
TICK = dt.Periodic("1ms", "100us")
SCALES = (16, 64, 512, 4096, 32_768)


def times(
    ranks: int,
    noise: Noise | None,
    trials: int,
    network: dt.LogGOPS = CNL,
    size: int = 1,
) -> NDArray[np.float64]:
    """The slowest rank's time for one dissemination, in µs. Each trial has offsets of its own."""
    study = dt.Experiment(
        dt.Machine(ranks, network=network),
        dt.BSP(0, 1, dt.Allreduce(size, algorithm="dissemination")),
        noise=[] if noise is None else [noise],
    )
    runs = (dt.run(study.replace(seed=s), baseline=False, progress=False) for s in range(trials))
    return np.array([1e6 * run.runtime for run in runs])


def factors(ranks: int, noise: Noise, trials: int, size: int = 1) -> NDArray[np.float64]:
    eager = CNL.replace(S="2MiB")
    return times(ranks, noise, trials, eager, size) / times(ranks, None, 1, eager, size)


def median(values: NDArray[np.float64]) -> float:
    return float(np.median(values))


def network(speed: float) -> dt.LogGOPS:
    """The paper leaves the overhead as it is."""
    return CNL.replace(L=CNL.L / speed, g=CNL.g / speed, G=CNL.G / speed)


def factor_13(setting: Setting, scales: tuple[int, ...], trials: int) -> None:
    detours = ("16us", "50us", "100us", "200us")
    figure, (left, right) = panels(2)
    lines = {
        f"{hertz} Hz": [
            median(factors(scales[-1], dt.Periodic(1 / hertz, d), trials)) for d in detours
        ]
        for hertz in (1000, 100, 10)
    }
    show(left, f"{scales[-1]:,} ranks", "detour", detours, "median factor", lines)
    worst = [factors(p, TICK.replace(duration="200us"), 10 * trials) for p in scales]
    lines = {"largest": [f.max() for f in worst], "median": [median(f) for f in worst]}
    show(right, f"200 µs at 1000 Hz, {10 * trials:,} trials", "ranks", scales, "factor", lines)
    right.axhline(13, color="black", ls=":", label="the paper, on 32,768")
    right.legend(fontsize="x-small")
    setting.save(figure, "hoefler-factor")


def bottleneck(setting: Setting, scales: tuple[int, ...], trials: int) -> None:
    named = {"2.5 ms at 10 Hz": RARE, "Alps's OS noise": setting.trace("alps")}
    sources = {name: source for name, source in named.items() if isinstance(source, Noise)}
    figure, axes = panels(len(sources))
    speeds = {"10 times slower": 0.1, "CNL": 1, "10 times faster": 10}
    for ax, (title, noise) in zip(axes, sources.items(), strict=True):
        lines = {
            name: [median(times(p, noise, trials, network(speed))) for p in scales]
            for name, speed in speeds.items()
        }
        lines["CNL, no noise"] = [times(p, None, 1)[0] for p in scales]
        show(ax, title, "ranks", scales, "median time, µs", lines)
    setting.save(figure, "hoefler-bottleneck")


def remedies(setting: Setting, scales: tuple[int, ...], trials: int) -> None:
    figure, (left, right) = panels(2)
    lines = {
        name: [median(factors(p, noise, trials)) for p in scales]
        for name, noise in {"uncoordinated": RARE, "co-scheduled": RARE.replace(skew=0)}.items()
    }
    show(left, "Co-scheduling 2.5 ms at 10 Hz", "ranks", scales, "median factor", lines)
    lines = {
        name: [median(factors(p, TICK, trials, size)) for p in scales]
        for name, size in {"1 byte": 1, "1 MiB": 2**20}.items()
    }
    show(right, "Messages under 100 µs at 1000 Hz", "ranks", scales, "median factor", lines)
    setting.save(figure, "hoefler-remedies")

    loop = dt.Experiment(dt.Machine(scales[-2], network=CNL), dt.BSP("1ms", 1000, dt.Allreduce(1)))
    runs = (dt.run(loop.replace(noise=[RARE.replace(skew=s)]), progress=False) for s in (None, 0))
    title = f"1,000 iterations of 1 ms on {scales[-2]:,} ranks: slowdown"
    table(title, ("uncoordinated", "co-scheduled"), [[f"{run.slowdown:.3f}" for run in runs]])


def main(setting: Setting) -> None:
    scales, trials = (SCALES[:2], 3) if setting.quick else (SCALES, 100)
    for part in (factor_13, bottleneck, remedies):
        part(setting, scales, trials)


if __name__ == "__main__":
    start(main)
