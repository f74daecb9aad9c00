"""Generated studies of tasks on several nodes, and all that the engine gives for them."""

import numpy as np

import detour as dt
from detour import _native, tasks
from detour._engines import embedded


def random_graph(random, nodes, lengths, alike):
    """Its inputs from neighbours and from later tasks can make it stall."""
    count, made = random.randint(1 if alike else nodes, nodes + 8), []
    for number in range(count):
        after = []
        for _ in range(random.randint(0, 3)):
            steps = random.choice([0, 0, 1, 2]) if number else 1
            reach = count if steps or random.random() < 0.03 else number
            way = (random.choice([-2, -1, 1, 3]),) if alike and random.random() < 0.7 else None
            source, size = random.randrange(reach), random.choice([0, 0, 2, 5])
            if steps or way or source < number:
                after.append(tasks.Input(str(source), size, steps=steps, neighbour=way))
        node = None if alike else number if number < nodes else random.randrange(nodes)
        length, accelerated = random.choice(lengths), random.random() < 0.2
        made.append(tasks.Task(str(number), length, after, node=node, accelerated=accelerated))
    return tasks.Graph(made, periodic=random.random() < 0.7)


def _graph(random, nodes):
    length = random.choice(["24us", "96us", dt.Exponential("50us")])
    lengths = random.choice([["5us", "10us", "20us"], [0, "1us", "7us"], [length, "3us"]])
    pieces, size = random.randint(1, 3), random.choice([0, 12])
    return random.choice(
        [
            lambda: tasks.Stencil(length, size, pieces=pieces, dimensions=random.randint(1, 3)),
            lambda: tasks.Sweep(length, size, pieces=pieces, octants=2),
            lambda: tasks.S3D(length, stages=2, points=1, ghost=1, species=1),
            lambda: tasks.ForkJoin(length, pieces=pieces),
            lambda: random_graph(random, nodes, lengths, alike=True),
            lambda: random_graph(random, nodes, lengths, alike=False),
        ]
    )()


def random_study(random, latency_noise, most_nodes=9):
    """Its times are mostly whole microseconds, so that many events fall together."""
    nodes = random.randint(2, most_nodes)
    main = tasks.MainThread("4us", barrier=random.random() < 0.7, lag=random.randint(0, 1))
    app = dt.Tasks(
        _graph(random, nodes),
        random.randint(1, 4),
        mapping=random.choice(["dynamic", "dynamic", "static", "bulk-synchronous"]),
        window=random.choice([2, 7, 100, 1024]),
        analysis=random.choice([0, "1us"]),
        communication_core=random.random() < 0.8,
        accelerator=random.choice([None, None, tasks.Accelerator(2, random.choice([0, "1us"]))]),
        main=random.choice([None, None, main]),
    )
    L, o, g, G = (random.choice([0, "1us", "2us"]) for _ in range(4))
    jitter = random.choice([None, None, latency_noise])
    network = dt.LogGOPS(L, o, g, G, latency_noise=jitter)
    enclaves = [dt.Enclave("e", dt.Poisson("60us", "5us"))]
    around = random.choice(
        [
            {},
            {"noise": [dt.Periodic("50us", "7us")]},
            {"noise": [dt.Poisson("40us", "6us")]},
            {"enclaves": enclaves, "scheduler": dt.EDF("30us", 0.3)},
            {"enclaves": enclaves, "scheduler": dt.AfterCollective()},
            {"enclaves": enclaves, "scheduler": dt.WhileWaiting()},
        ]
    )
    machine = dt.Machine(nodes, ranks_per_node=random.randint(4, 7), network=network)
    return dt.Experiment(machine, app, seed=random.randrange(100), **around)


def on_shards(study, shards, recorded=(), keeps_lags=True):
    """The engine's arrays as lists, or its error. The last holds the lags."""
    machine = study.machine
    model = study._node_model()
    setting, _ = embedded._setting(study, model, recorded)
    lags = _native.Lags(0, machine.ranks)
    if keeps_lags:
        setting.keep(lags)
    program = study.app._program(machine.nodes, machine.ranks_per_node)
    try:
        outcome, *tallies = setting.run_tasks(program, _native.ForcedShards(shards), lambda _: None)
    except dt.DetourError as error:
        return str(error)
    parts = (*outcome, *tallies, lags.rows())
    return [part.tolist() if isinstance(part, np.ndarray) else part for part in parts]
