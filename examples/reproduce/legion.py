"""Shipman and others, Table 1: a task runtime that balances its load absorbs noise on one core."""

import sys
from pathlib import Path

from common import Setting, panels, start, table

sys.path.append(str(Path(__file__).resolve().parents[1]))
from task_runtimes import balancing, calibration


def main(setting: Setting) -> None:
    quiet, *noisy = ([float(cell) for cell in row[1:]] for row in calibration())
    # Both give the signatures in this order, and the balanced mapping before the static one.
    names = [f"{m}\n{d} µs" for m in ("balanced", "static") for d in (250, 2500)]
    *_, (_, *plain) = balancing()
    bars = {
        "paper": [row[c] / quiet[c] for c in (0, 2) for row in noisy],
        "calibrated to it": [row[c] / quiet[c] for c in (1, 3) for row in noisy],
        "plain model": [float(cell) for cell in plain],
    }
    extra = {name: [100 * (value - 1) for value in values] for name, values in bars.items()}
    header = ["", *(name.replace("\n", ", ") for name in names)]
    table("Noise on one core: extra runtime, %", header, ([n, *v] for n, v in extra.items()))
    figure, (ax,) = panels(1)
    for index, (name, values) in enumerate(extra.items()):
        drawn = ax.bar([x + (index - 1) * 0.28 for x in range(4)], values, 0.28, label=name)
        ax.bar_label(drawn, fmt="%.1f", fontsize="small")
    ax.set_xticks(range(4), names)
    ax.set(title="Noise that takes 40% of one core in 16", ylabel="extra runtime, %", ylim=(0, 73))
    ax.legend(fontsize="small")
    setting.save(figure, "legion")


if __name__ == "__main__":
    start(main)
