"""Mondragon, chapter 3: what analytics cost under each scheduler, and under skewed clocks."""

from common import NETWORK, Setting, cost, panels, show, start

import detour as dt

PREDATA = dt.presets.predata()
assert isinstance(PREDATA, dt.Bursts)
PERIOD = PREDATA.period
SCHEDULERS = {
    "best effort": dt.BestEffort(),
    "gang, 100 ms skew": dt.Gang("100ms"),
    "gang, 10 ms skew": dt.Gang("10ms"),
    "1 core in 16": dt.SpaceShared(1, 16),
    "1 core in 32": dt.SpaceShared(1, 32),
    "gang, no skew": dt.Gang(),
}
SKEWS = ("0ms", "1ms", "10ms", "100ms", "1s")


def study(ranks: int, compute: float, scheduler: object, periods: int = 2) -> dt.Experiment:
    # Whole periods, since aligned work would otherwise count once more or less by chance.
    iterations = round(periods * PERIOD * (1 - PREDATA.cpu_share) / compute)
    return dt.Experiment(
        dt.Machine(ranks, network=NETWORK),
        dt.BSP(compute, iterations, dt.Allreduce(8)),
        enclaves=[dt.Enclave("PreDatA", PREDATA)],
    ).replace(scheduler=scheduler)


def main(setting: Setting) -> None:
    scales = [16, 64] if setting.quick else [64, 256, 1024, 4096, 16_384, 65_536]
    figure, (left, right) = panels(2)
    lines = {name: [cost(study(p, 0.1, s, 4)) for p in scales] for name, s in SCHEDULERS.items()}
    show(left, "Iterations of 100 ms", "ranks", scales, "extra runtime, %", lines)
    left.legend(fontsize="x-small", loc="center", bbox_to_anchor=(0.55, 0.68), ncols=2)

    ranks = scales[-2]
    choices = [*map(dt.Gang, SKEWS), dt.BestEffort()]
    lines = {
        f"iterations of {1000 * compute:,.0f} ms": [cost(study(ranks, compute, s)) for s in choices]
        for compute in (0.01, 0.1, 1)
    }
    show(right, f"Gang on {ranks:,} ranks", "skew", [*SKEWS, "any"], "extra runtime, %", lines)
    setting.save(figure, "mondragon-sharing")


if __name__ == "__main__":
    start(main)
