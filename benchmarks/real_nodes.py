"""What threads and Linux's schedulers cost to simulate, and the memory model beside real CPUs."""

from pathlib import Path

import pandas as pd
from timing import DATA, NETWORK, best_time, noise_file

import detour as dt


def _seconds(study: dt.Experiment) -> float:
    return best_time(dt.run, study, workers=1, baseline=False, progress=False)


def threads(folder: Path) -> None:
    """200 iterations on 9,408 nodes under a trace, beside as many ranks as there are threads."""
    trace, app = dt.Trace(noise_file(folder), pinned="10us"), dt.BSP("10ms", 200, dt.Allreduce())
    ranks = dt.Experiment(dt.Machine(9408, ranks_per_node=56, network=NETWORK), app, noise=[trace])
    plain = _seconds(ranks)
    print(f"| 56 ranks a node | {plain:.1f} s | 1 |")
    machine = ranks.machine.replace(
        ranks_per_node=8, threads_per_rank=7, node=dt.Node(64, smt=2, domains=4)
    )
    for name, system, compute in (
        ("8 ranks of 7 threads", dt.Shared(), app.compute),
        ("`Reserved`", dt.Reserved(8), app.compute),
        ("`Sibling`", dt.Sibling(), app.compute),
        ("a dynamic schedule", dt.Shared(), dt.Compute("10ms", schedule="dynamic")),
    ):
        seconds = _seconds(
            ranks.replace(machine=machine.replace(system=system), app=app.replace(compute=compute))
        )
        print(f"| {name} | {seconds:.1f} s | {seconds / plain:.2f} |")


def linux_schedulers(folder: Path) -> None:
    """Periodic work on 65,536 ranks, beside the same under EDF with exact budgets."""
    work = dt.Enclave("analytics", dt.Periodic("5s", "122ms"))
    app = dt.BSP("10ms", 50, dt.Allreduce())
    for noise in ([], [dt.Trace(noise_file(folder))]):
        edf = dt.Experiment(
            dt.Machine(2**16, network=NETWORK),
            app,
            noise=noise,
            enclaves=[work],
            scheduler=dt.EDF("10ms", 0.03),
        )
        plain = _seconds(edf)
        print(f"EDF, {'with' if noise else 'without'} a trace: {plain:.2f} s")
        for name, study in {
            "EDF with slices of 4 ms": edf.replace(scheduler=dt.EDF("133ms", 0.03)),
            "Fair": edf.replace(scheduler=dt.Fair(10)),
            "Quota": edf.replace(scheduler=dt.Quota("100ms", 0.03)),
            "tick": edf.replace(scheduler=dt.EDF("10ms", 0.03, tick="4ms")),
            "one Slow rank": edf.replace(noise=[*noise, dt.Slow(0.85, ranks=[17])]),
        }.items():
            print(f"| {name} | {_seconds(study) / plain:.2f} |")


def memory_model(_: Path) -> None:
    """A triad's bandwidth on 1 to all cores of a domain, from that on one core and on all."""
    if not (path := DATA / "benchmarks/memory-bandwidth.csv").exists():
        print("It needs benchmarks/memory-bandwidth.csv: set DETOUR_DATA.")
        return
    print("| CPU | Cores | Median error | Largest error |\n|---|---|---|---|")
    for cpu, rows in pd.read_csv(path).groupby("cpu"):
        real = rows.query("cores <= cores_per_domain").set_index("cores").triad_GB_per_s * 1e9
        node = dt.Node(real.index.max(), memory=dt.Memory(real.iloc[-1]))
        app = dt.Loop([dt.Compute(1, memory=real[1])], 1)
        machines = (
            dt.Machine(1, threads_per_rank=n, node=node, network=NETWORK) for n in real.index
        )
        runtimes = [dt.run(dt.Experiment(machine, app)).runtime for machine in machines]
        errors = real.index * real[1] / runtimes / real - 1
        worst = errors.abs().idxmax()
        print(
            f"| {cpu} | {node.cores} | {errors.abs().median():.1%} "
            f"| {errors[worst]:+.0%} on {worst} cores |"
        )


BENCHMARKS = [threads, linux_schedulers, memory_model]
