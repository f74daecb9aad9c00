"""Gainaru and others, figure 6: I/O policies trade the machine's efficiency against fairness."""

import sys
from pathlib import Path

from common import Setting, panels, start

sys.path.append(str(Path(__file__).resolve().parents[1]))
from io_mixes import TRADE_OFF, means, print_table

from detour import storage


def main(setting: Setting) -> None:
    mixes = 1 if setting.quick else 200
    policies = ("fair", "round-robin", *TRADE_OFF)
    figure, axes = panels(3)
    rows = {}
    for ax, scenario in zip(axes, ("6a", "6b", "6c"), strict=True):
        rows[scenario] = cells = means(storage.Study.intrepid(scenario), policies, mixes)
        for name, marker in zip(policies, "os^Dv", strict=True):
            efficiency, dilation = map(float, cells[name].split("/"))
            ax.plot(dilation, efficiency, marker, label=name)
        ax.axhline(float(cells["upper limit"]), color="black", ls=":", label="upper limit")
        ax.set(title=f"Scenario {scenario}", xlabel="dilation", ylabel="efficiency")
        ax.grid(alpha=0.25)
    axes[-1].legend(fontsize="small", loc="upper left", bbox_to_anchor=(0, 0.95))
    print(f"Means of {mixes} mixes: efficiency / dilation\n")
    print_table("Scenario", rows)
    print()
    setting.save(figure, "gainaru")


if __name__ == "__main__":
    start(main)
