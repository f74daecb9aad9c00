"""One application under the loads that studies usually have.

It uses only the public names of release 0.1.0, so that it runs on that too.
"""

from pathlib import Path
from typing import Any

import detour as dt

RANKS, ITERATIONS = 4096, 1000
TRACE_ALONE = "One trace alone"
NETWORK = dt.LogGOPS(L="2.5us", o="1.5us", g="1us", G="1ns")
ANALYTICS = dt.Enclave("analytics", dt.Periodic("5s", "122ms"))
RANDOM_ANALYTICS = dt.Enclave("analytics", dt.Poisson("100ms", "2ms"))


def studies(
    trace: Path, ranks: int = RANKS, iterations: int = ITERATIONS
) -> dict[str, dt.Experiment]:
    """By the name of the load. Each has iterations of 90 ms with a dissemination allreduce."""
    noise = [dt.Trace(trace)]
    loads: dict[str, dict[str, Any]] = {
        TRACE_ALONE: {"noise": noise},
        "A trace and a periodic enclave": {"noise": noise, "enclaves": [ANALYTICS]},
        "A trace and a timer tick": {"noise": [*noise, dt.Periodic("4ms", "5us")]},
        "Poisson noise": {"noise": [dt.Poisson("10ms", "100us")]},
        "A trace and a random enclave": {"noise": noise, "enclaves": [RANDOM_ANALYTICS]},
        "A random enclave under EDF": {
            "enclaves": [RANDOM_ANALYTICS],
            "scheduler": dt.EDF("10ms", 0.03),
        },
        "WhileWaiting": {"noise": noise, "enclaves": [ANALYTICS], "scheduler": dt.WhileWaiting()},
    }
    machine = dt.Machine(ranks, network=NETWORK)
    app = dt.BSP("90ms", iterations, dt.Allreduce(8))
    return {name: dt.Experiment(machine, app, **load) for name, load in loads.items()}


def readme_study(trace: Path) -> dt.Experiment:
    """The README's first study, under a trace."""
    return dt.Experiment(
        dt.Machine(16_384, network=dt.LogGOPS(L="2.5us", o="1.5us", g="1us", G="0.1ns")),
        dt.BSP("100ms", 200, dt.Allreduce(8)),
        noise=[dt.Trace(trace)],
        enclaves=[ANALYTICS],
    )
