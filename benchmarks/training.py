"""The speed of training jobs, and how well the public traces replay."""

import json
import time
from pathlib import Path

import numpy as np
from timing import DATA, NETWORK, noise_file

import detour as dt


def _cpu_seconds(study: dt.Experiment) -> float:
    start = time.process_time()
    dt.run(study, workers=1, baseline=False)
    return time.process_time() - start


def training_speed(folder: Path) -> None:
    """100 steps on 16,384 ranks on one core, beside a BSP with as many computations."""
    app = dt.Training(
        data=2048,
        pipeline=8,
        microbatches=16,
        forward="40ms",
        backward="80ms",
        activations="32MiB",
        gradients="2GB",
        iterations=100,
    )
    fabric = dt.Machine(2048, ranks_per_node=8, network=dt.presets.alps())
    plain = dt.Machine(16384, network=NETWORK.replace(G="0.04ns"))
    tensors = app.replace(data=256, tensor=8, partial_sums="32MiB")
    trace = dt.Trace(noise_file(folder))
    cases: dict[str, tuple[dt.Machine, dt.Training, dt.Trace | dt.Periodic | dt.Poisson]] = {
        "LogGOPS, periodic noise": (plain, app, dt.Periodic("1s", "5ms")),
        "LogGOPS, a noise trace": (plain, app, trace),
        "LogGOPS, random pauses every 10 s": (plain, app, dt.Poisson("10s", "300ms")),
        "LogGOPS, random noise every second": (plain, app, dt.Poisson("1s", "5ms")),
        "a fabric, a noise trace": (fabric, app, trace),
        "the same with tensor groups of 8": (fabric, tensors, trace),
    }
    for name, (machine, job, noise) in cases.items():
        study = dt.Experiment(machine, job, noise=[noise])
        own, bsp = map(_cpu_seconds, (study, study.replace(app=dt.BSP("90ms", 3200))))
        print(f"{name}: {own:.1f} s, {own / bsp:.2f} times the BSP's", flush=True)


def training_replay(_: Path) -> None:
    """Replays of the public traces against their authors' figures: the mean and the worst step."""
    for name in ("ST", "AR"):
        if not (path := DATA / f"training/trace-{name}.parquet").exists():
            print(f"({path.name} is missing: set DETOUR_DATA)")
            continue
        app = dt.TrainingTrace(path)
        known = json.loads(path.with_name(f"result-{name}.json").read_text())
        machine = dt.Machine(app.ranks, network=NETWORK)
        for key, even in (("base", False), ("nodelay", False), ("noblk", True)):
            steps = dt.run(dt.Experiment(machine, app.replace(even=even))).intervals
            theirs = np.array([known[f"step_t_{key}"][str(step)] for step in app.steps])
            worst = max(steps / theirs - 1, key=abs)
            print(f"{name}, step_t_{key}: {steps.mean() / theirs.mean() - 1:+.2%}, {worst:+.2%}")
        found = dt.analysis.explain(dt.run(dt.Experiment(machine, app)))
        assert found.balance is not None
        print(found)
        for stage, own in enumerate(found.balance.stages):
            print(
                f"stage {stage}: {own:.3f}, {known['blocking_decompose_by_stage'][str(stage)]:.3f}"
            )


BENCHMARKS = (training_speed, training_replay)
