"""Mondragon, chapter 4: predicting a large machine from a small one, and profiles of noise."""

import math
from typing import Final, Literal

import numpy as np
from common import Setting, panels, show, start, table

import detour as dt
from detour import analysis

FREE = dt.LogGOPS(L=0, o=0, g=0, G=0)
LAWS = {"Exponential": dt.Exponential("160ms"), "Pareto": dt.Pareto(3, "40ms")}
METHODS: Final[dict[str, Literal["exact", "emma"]]] = {"GEV": "exact", "GEV and EMMA": "emma"}
LENGTHS = ("100us", "1ms", "10ms", "100ms", "1s", "10s")


def exact_mean(name: str, ranks: int) -> float:
    """The mean of the largest of so many draws, in seconds."""
    if name == "Exponential":
        return 0.16 * sum(1 / k for k in range(1, ranks + 1))
    return 0.04 * math.exp(math.lgamma(ranks + 1) + math.lgamma(2 / 3) - math.lgamma(ranks + 2 / 3))


def extrapolation(setting: Setting) -> None:
    block, seeds = (32, 3) if setting.quick else (512, 100)
    scales = [block * 2**k for k in range(6)]
    figure, axes = panels(2)
    errors = []
    for ax, (name, law) in zip(axes, LAWS.items(), strict=True):
        study = dt.Experiment(dt.Machine(block, network=FREE), dt.BSP(law, 1000, dt.Barrier()))
        runs = (dt.run(study.replace(seed=seed), baseline=False) for seed in range(seeds))
        fits = [analysis.fit_gev(run.intervals) for run in runs]
        lines = {"theory": [exact_mean(name, ranks) for ranks in scales]}
        for label, method in METHODS.items():
            means = np.array([[f.expected_max(p // block, method) for p in scales] for f in fits])
            lines[label] = means.mean(axis=0).tolist()
            off = 100 * (means[:, -1] / lines["theory"][-1] - 1)
            errors.append((name, label, f"{off.mean():+.1f} ± {off.std():.1f}"))
        show(ax, f"{name}, fitted on {block} ranks", "ranks", scales, "iteration, s", lines)
    title = f"Error at {scales[-1]:,} ranks over {seeds} seeds"
    table(title, ("Computation", "Method", "Mean ± deviation, %"), errors)
    setting.save(figure, "mondragon-extrapolation")


def profiles(setting: Setting) -> None:
    ranks, lengths = (64, LENGTHS[3:5]) if setting.quick else (16_384, LENGTHS)
    sources = {
        "checkpoint, 1 s in 120 s": dt.Periodic("120s", "1s"),
        "PreDatA": dt.presets.predata(),
        "Bonds": dt.presets.bonds(),
        "Piz Daint's OS noise": setting.trace("daint"),
    }
    lines = {}
    for name, source in sources.items():
        if source is not None:
            found = analysis.noise_profile(source, ranks, intervals=lengths)
            lines[name] = (100 * (found.slowdowns - 1)).tolist()
    figure, (ax,) = panels(1)
    show(ax, f"Profiles on {ranks:,} ranks", "computation", lengths, "extra runtime, %", lines)
    setting.save(figure, "mondragon-profiles")


def main(setting: Setting) -> None:
    extrapolation(setting)
    profiles(setting)


if __name__ == "__main__":
    start(main)
