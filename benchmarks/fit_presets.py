"""Fits the presets of measured machines anew, and prints the errors that their docstrings state.

Run it after a change to a fit, in a clone that is installed with `make install`.
"""

import re
import sys

import numpy as np
import tomli_w
from timing import DATA

import detour as dt
from detour._model.measured import FOLDER
from detour._model.pinning import suggested_for
from detour._readers.benchmarks.marks import COLLECTIVES

FABRICS = {
    **{name: f"netgauge-{name}" for name in ("alps", "daint", "gcp")},
    **{name.replace("-", "_"): name for name in ("archer2", "aws-hpc6a", "lassen")},
    **{
        f"{site}_{kind}": f"{site}-{kind}" for site in ("alaska", "csd3") for kind in ("ib", "roce")
    },
}
NOISE = {
    **{name: name for name in ("alps", "daint", "gcp", "oracle")},
    "aws_c5n": "aws-c5n-metal",
    "azure_hc": "azure-a",
    "azure_hb": "azure-b",
    "deep_est": "deep-est-2runs",
}


def fit_fabric(name: str, table: str) -> None:
    # Netgauge's allreduce reduces nothing, but that of a user's program does.
    held = {"reduction": 0} if "netgauge" in table else {}
    path = DATA / f"benchmarks/tables/{table}.csv"
    fitted = dt.Fabric.fit(path, **held)
    errors = fitted.errors[fitted.errors.operation.isin(COLLECTIVES)]
    if held:
        usual = dt.Fabric.fit(dt.read_benchmarks(path).query("operation == 'pingpong'"))
        fitted = fitted.replace(reduction=usual.reduction)
    text = "".join(line for line in fitted.to_toml().splitlines(True) if not line.startswith("#"))
    (FOLDER / "fabrics" / f"{name}.toml").write_text(text)
    print(f"{name}: {errors.error.abs().median():.0%}, {fitted.library}")


def fit_noise(name: str, file: str) -> None:
    trace = dt.Trace(DATA / f"netgauge-noise/{file}.out", run=1 if "2runs" in file else None)
    found = dt.noise.fit(trace)
    pinned = re.findall('pinned="(.*?)"', suggested_for(trace._rows))[0]
    sources = [source.replace(pinned=pinned).to_dict() for source in found]
    (FOLDER / "noise" / f"{name}.toml").write_text(tomli_w.dumps({"noise": sources}))
    errors = np.abs(found.errors)
    print(f"{name}_noise: {np.median(errors):.0%}, at worst {errors.max():.0%}")


if __name__ == "__main__":
    for kind, fit, names in (("fabrics", fit_fabric, FABRICS), ("noise", fit_noise, NOISE)):
        if kind in sys.argv[1:] or not sys.argv[1:]:
            (FOLDER / kind).mkdir(exist_ok=True)
            for pair in names.items():
                fit(*pair)
