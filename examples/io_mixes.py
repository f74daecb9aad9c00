"""Which I/O policy is best on random mixes of jobs, and does it matter that jobs are periodic?

Run as `python examples/io_mixes.py [MIXES]`. Each cell is the mean efficiency / dilation.
"""

import statistics
import sys
from collections.abc import Mapping, Sequence

from detour import storage

ORDERS = (
    "round-robin",
    "max-sys-eff",
    "min-max-0.27",
    "min-max-0.5",
    "min-max-0.75",
    "min-dilation",
)
POLICIES = ("fair", *ORDERS, *(f"priority-{name}" for name in ORDERS))
TRADE_OFF = ("max-sys-eff", "min-max-0.5", "min-dilation")


def means(study: storage.Study, policies: Sequence[str], mixes: int) -> dict[str, str]:
    runs = []
    for seed in range(mixes):
        results = storage.compare(study.replace(seed=seed), policies)
        runs.append(
            {name: (r.efficiency, r.dilation, r.upper_limit) for name, r in results.items()}
        )
    cells = {}
    for name in policies:
        efficiency, dilation, limit = map(
            statistics.fmean, zip(*(r[name] for r in runs), strict=True)
        )
        cells[name] = f"{efficiency:.4f} / {dilation:.3f}"
    return cells | {"upper limit": f"{limit:.4f}"}


def print_table(corner: str, rows: Mapping[str, Mapping[str, str]]) -> None:
    header = [corner, *next(iter(rows.values()))]
    print("|", " | ".join(header), "|")
    print("|---" * len(header) + "|")
    for name, cells in rows.items():
        print("|", " | ".join([name, *cells.values()]), "|")


def main(mixes: int) -> None:
    columns = {n: means(storage.Study.intrepid(n), POLICIES, mixes) for n in ("6a", "6b", "6c")}
    print_table("Policy", {row: {n: columns[n][row] for n in columns} for row in columns["6a"]})

    study = storage.Study.intrepid("6b")
    assert study.mix is not None
    rows = {"periodic": means(study, TRADE_OFF, mixes)}
    for what in ("compute", "volume"):
        for share in ("10%", "30%", "100%"):
            mix = study.mix.replace(**{f"{what}_sensibility": share})
            rows[f"{what} {share}"] = means(study.replace(mix=mix), TRADE_OFF, mixes)
    print()
    print_table("Sensibility", rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
