"""How accurate predictions are, and how fast a fit is."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from timing import DATA, best_time

import detour as dt
from detour import analysis

FREE = dt.LogGOPS(L=0, o=0, g=0, G=0)
REAL = dt.LogGOPS(L="2.5us", o="1.5us", g="1us", G="0.1ns")
LENGTHS = ("100us", "1ms", "10ms", "100ms", "1s", "10s")
TARGET = 16_384


def loads() -> dict[str, dict[str, Any]]:
    work = {
        "122 ms every 5 s": dt.Periodic("5s", "122ms"),
        "12 × 20 ms every 5 s": dt.Bursts("5s", 12, "20ms", "5ms"),
        "1 s every 120 s": dt.Periodic("120s", "1s"),
    }
    traces = sorted(DATA.glob("netgauge-noise/*.out"))
    return {name: {"enclaves": [dt.Enclave(name, source)]} for name, source in work.items()} | {
        f"`{path.stem}`": {"noise": [dt.Trace(path)]} for path in traces
    }


def _cell(small: dt.Experiment, methods: tuple[Any, ...]) -> list[str]:
    large = small.replace(machine=small.machine.replace(nodes=TARGET))
    truth = np.mean([dt.run(large.replace(seed=100 + i), baseline=False).runtime for i in range(3)])
    result = dt.run(small)
    found = (analysis.predict(result, TARGET, method=method) for method in methods)
    return [f"{100 * (ahead.runtime / truth - 1):+.2f} {ahead.method[0]}" for ahead in found]


def _tables(network: dt.LogGOPS, iterations: int, methods: tuple[Any, ...]) -> None:
    warnings.simplefilter("ignore", dt.DetourWarning)
    machine = dt.Machine(512, network=network)
    rows = {
        name: [
            _cell(dt.Experiment(machine, dt.BSP(length, iterations), **load), methods)
            for length in LENGTHS
        ]
        for name, load in loads().items()
    }
    for index, method in enumerate(methods):
        print(f"\n| `{method}` | {' | '.join(LENGTHS)} |")
        for name, cells in rows.items():
            print(f"| {name} | {' | '.join(cell[index] for cell in cells)} |")


def prediction_free(folder: Path) -> None:
    """16,384 ranks from 512 with a network that costs nothing: the error in %, and the method."""
    _tables(FREE, 1000, ("auto", "emma"))


def prediction_real(folder: Path) -> None:
    """The same with real overheads."""
    _tables(REAL, 200, ("auto", "bounds"))


def fit(folder: Path) -> None:
    """A fit to 1,000 maxima, beside scipy's."""
    random = np.random.default_rng(0)
    for shape in (-0.45, -0.2, 0, 0.3, 1):
        maxima = stats.genextreme.rvs(-shape, 60, 10, size=1000, random_state=random)
        ours, theirs = (best_time(way, maxima) for way in (analysis.fit_gev, stats.genextreme.fit))
        print(f"shape {shape}: {ours * 1e3:.2f} ms, {theirs / ours:.0f} times as fast")


BENCHMARKS = (prediction_free, prediction_real, fit)
