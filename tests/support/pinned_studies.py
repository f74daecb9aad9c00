"""A spread of small studies that has every kind of part, on each engine that runs it."""

from pathlib import Path

import detour as dt
from detour import storage, tasks
from support.studies import USUAL

FORMATS = Path(__file__).parents[1] / "formats"
TICK = dt.Periodic("1ms", "20us")
WORK = dt.Enclave("work", dt.Periodic("3ms", "400us"))
BURSTS = dt.Enclave("bursts", dt.Bursts("7ms", 3, "100us", "50us"))
BSP = dt.BSP("1ms", 12, dt.Allreduce(64))
PLATFORM = storage.Platform(64, "1GB/s", "4GB/s")
JOBS = [storage.Job(16, "2ms", "8MB", 5), storage.Job(8, "5ms", "12MB", 3, release="1ms")]
LARGE = 200_000
FABRIC = dt.Fabric.from_file(FORMATS / "fabric-v1.toml").replace(reduction="0.1ns", nic_rate=5e6)

SOURCES = {
    "periodic": TICK,
    "aligned": dt.Periodic("2ms", "50us", skew="10us"),
    "poisson": dt.Poisson("1ms", "30us"),
    "gaussian": dt.Gaussian("1ms", "200us", "30us", "10us"),
    "bursts": BURSTS.work,
    "throttling": dt.Throttling("4ms", "1ms", 0.5),
    "per node": dt.PerNode([TICK, dt.Poisson("2ms", "100us")], counts=[3, 1]),
    "trace": dt.Trace(FORMATS / "noise-v1.out"),
    "slow": dt.Slow(0.8, share=0.25),
}
SCHEDULERS = {
    "best effort": dt.BestEffort(),
    "gang": dt.Gang("100us"),
    "edf": dt.EDF("500us", 0.2, reservations=[dt.Reservation("bursts", "1ms", 0.1)]),
    "aligned edf": dt.EDF("500us", 0.2, skew="20us"),
    "after collective": dt.AfterCollective(2),
    "while waiting": dt.WhileWaiting("2us"),
    "space shared": dt.SpaceShared(1, 4),
    "fair": dt.Fair(2, "100us"),
    "quota": dt.Quota("1ms", 0.2, slice="100us"),
    "edf with ticks": dt.EDF("500us", 0.2, tick="100us"),
}
PHASES = {
    "collectives": [
        dt.Compute(dt.Normal("300us", "30us")),
        dt.Barrier(),
        dt.Broadcast(4096, root=3),
        dt.Reduce(512),
        dt.Scatter(256),
        dt.Gather(256),
        dt.Allgather(128),
        dt.Alltoall(64),
        dt.Allreduce(groups=dt.Groups(4), algorithm="binomial"),
    ],
    "large messages": [
        dt.Compute(dt.Uniform("100us", "400us")),
        dt.Allreduce(LARGE),
        dt.Broadcast(LARGE),
        dt.Halo(LARGE, 2),
    ],
    "neighbours": [
        dt.Repeat([dt.Compute(dt.Pareto(3, "100us")), dt.Halo(2048, corners=True)], 2),
        dt.Overlap("200us", dt.Allreduce()),
    ],
    "wavefront": [dt.Wavefront(dt.Exponential("20us"), 512, 3, octants=2)],
}
GRAPH = tasks.Graph([tasks.Task("a", "300us"), tasks.Task("b", "200us", after=[tasks.Input("a")])])
TASKS = {
    "fork join": dt.Tasks(tasks.ForkJoin("2ms", pieces=8), 3),
    "stencil": dt.Tasks(tasks.Stencil("1ms", pieces=4, size=4096), 3, mapping="static"),
    "s3d": dt.Tasks(tasks.S3D("2ms", pieces=2, stages=2, points=8), 1, analysis="5us"),
    "sweep": dt.Tasks(tasks.Sweep("1ms", pieces=2, size=512, octants=2), 2),
    "graph": dt.Tasks(GRAPH, 4, accelerator=tasks.Accelerator(4), main=tasks.MainThread("50us")),
}


def _study(network, app=BSP, nodes=8, cores=1, **more):
    machine = dt.Machine(nodes, ranks_per_node=cores, network=network)
    return dt.Experiment(machine, app, seed=7, **{"noise": [TICK]} | more)


def _on_either_engine(network):
    for name, source in SOURCES.items():
        yield name, _study(network, noise=[source])
    for name, scheduler in SCHEDULERS.items():
        yield name, _study(network, enclaves=[WORK, BURSTS], scheduler=scheduler)
    for name, phases in PHASES.items():
        yield name, _study(network, dt.Loop(phases, 4))
    for name, app in TASKS.items():
        yield f"tasks {name}", _study(network, app, 4, 5)
    node = dt.Node(8, smt=2, domains=2, switch="5us", memory=dt.Memory("10GB/s"))
    step = BSP.replace(compute=dt.Compute("1ms", regions=2, schedule="dynamic", memory="4GB/s"))
    for system in (dt.Reserved(2), dt.Sibling()):
        machine = dt.Machine(
            4, ranks_per_node=2, threads_per_rank=3, node=node, system=system, network=network
        )
        yield (
            type(system).__name__.lower(),
            dt.Experiment(machine, step, noise=[TICK], enclaves=[WORK]),
        )
    busy = [dt.Enclave("busy", dt.Busy(), cores=[1])]
    yield "cores", _study(network, nodes=4, cores=2, enclaves=busy, scheduler=dt.EDF("1ms", 0.1))
    yield "goal", _study(network, dt.Goal(FORMATS / "ping-v1.goal"), 2)
    yield "mpi trace", _study(network, dt.MPITrace(FORMATS / "mpi-v1"), 2)
    for name, part in (
        ("schedules", dt.Goal(FORMATS / "ping-v1.goal")),
        ("traces", dt.MPITrace(FORMATS / "mpi-v1")),
    ):
        yield f"series of {name}", _study(network, dt.Series([part] * 3), 2)
    sizes = {"activations": "4KiB", "gradients": "96KiB", "partial_sums": 64}
    forward = ["300us", dt.Uniform("200us", "600us")]
    job = dt.Training(
        pipeline=2, tensor=2, microbatches=3, forward=forward, backward="1ms", **sizes
    )
    yield "training", _study(network, job.replace(iterations=2))
    yield "training trace", _study(network, dt.TrainingTrace(FORMATS / "training-v1.csv"), 4)
    writing = BSP.replace(output=dt.Output("1MB", every=4))
    yield "output", _study(network, writing, storage=storage.FileSystem(PLATFORM, jobs=JOBS))


def _on_sst_alone():
    halo = dt.Ember("Halo3D iterations=3 nx=8 ny=8 nz=8 computetime=300000", "Allreduce count=4")
    for topology in (dt.Torus(), dt.FatTree(down=(4, 2)), dt.HyperX(), dt.Dragonfly()):
        name = f"ember {type(topology).__name__.lower()}"
        yield name, _study(dt.Merlin(topology), halo, enclaves=[WORK])
    jobs = [
        dt.EmberJob(i, range(i, 8, 2), ["Allreduce iterations=4 compute=300000"]) for i in (0, 1)
    ]
    yield "ember jobs", _study(dt.Merlin(), dt.Ember(jobs=jobs))
    talking = dt.Enclave("talking", dt.Analytics("300us", data="64KiB", sync=dt.Allreduce()))
    yield "analytics", _study(dt.Merlin(), enclaves=[talking])


def studies():
    """By name. Those that need SST begin with "sst"."""
    either, merlin = _on_either_engine, dt.Merlin(overhead="1us")
    found = {f"embedded {name}": study for name, study in either(USUAL)}
    found |= {f"sst {name}": study for name, study in (*either(merlin), *_on_sst_alone())}
    for name, phases in PHASES.items():
        found[f"embedded fabric {name}"] = _study(FABRIC, dt.Loop(phases, 4), 3, 4)
    buffered = PLATFORM.replace(burst_buffer=storage.BurstBuffer("4MB"))
    found["storage buffer"] = storage.Study(buffered, jobs=JOBS)
    found["storage mix"] = storage.Study(
        storage.Platform(4096, "100MB/s", "10GB/s"),
        mix=storage.Mix(small=3, large=1, duration="2h"),
    )
    for policy in ("fair", "round-robin", "min-dilation", "persched"):
        found[f"storage {policy}"] = storage.Study(PLATFORM, jobs=JOBS, policy=policy)
    return found
