"""Mondragon, chapter 5: EDF against its period, its utilization and the clocks' skew."""

from common import NETWORK, Setting, cost, panels, show, start

import detour as dt

PERIODS = ("10ms", "100ms", "1s", "10s")
LENGTHS = {"100us": 1000, "1ms": 200, "10ms": 200, "100ms": 200, "1s": 50, "10s": 20}
SKEWS = ("0us", "300us", "1500us", "3000us", None)


def study(ranks: int, compute: str, scheduler: dt.EDF) -> dt.Experiment:
    """As in the dissertation, the enclave takes its slice in every period."""
    return dt.Experiment(
        dt.Machine(ranks, network=NETWORK),
        dt.BSP(compute, LENGTHS[compute], dt.Allreduce(8)),
        enclaves=[dt.Enclave("analytics", dt.Busy())],
        scheduler=scheduler,
    )


def main(setting: Setting) -> None:
    ranks = 32 if setting.quick else 16_384
    lengths, what = list(LENGTHS), "extra runtime, %"
    figure, axes = panels(3)
    for ax, title, choices in (
        (axes[0], "3% of a period", {f"of {p}": dt.EDF(p, "3%") for p in PERIODS}),
        (axes[1], "A share of 10 ms", {u: dt.EDF("10ms", u) for u in ("3%", "5%", "10%")}),
    ):
        lines = {name: [cost(study(ranks, w, s)) for w in lengths] for name, s in choices.items()}
        show(ax, f"{title}, {ranks:,} ranks", "computation", lengths, what, lines)
    lines = {
        f"iterations of {w}": [cost(study(ranks, w, dt.EDF("10ms", "3%", s))) for s in SKEWS]
        for w in ("1ms", "10ms", "100ms")
    }
    skews = [skew or "any" for skew in SKEWS]
    show(axes[2], f"3% of 10 ms, {ranks:,} ranks", "skew", skews, what, lines)
    setting.save(figure, "mondragon-edf")


if __name__ == "__main__":
    start(main)
