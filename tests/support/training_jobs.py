"""A plain reference for training jobs, and a small trace whose times follow from it."""

import random

import detour as dt
from detour import _native
from detour._base.units import picoseconds

FREE = dt.LogGOPS(0, 0, 0, 0)
HEADER = "dp_rank,stage,step,optype,start_ts,duration,seq_id"


def job(app, network=FREE, ranks_per_node=1, **more):
    nodes = app.ranks // ranks_per_node
    machine = dt.Machine(nodes, ranks_per_node=ranks_per_node, network=network)
    return dt.Experiment(machine, app, **more)


def order_of(app, stage):
    """A stage's passes, as the papers on GPipe and PipeDream-Flush give them."""
    count = app.microbatches
    most = count if app.schedule == "gpipe" else app.pipeline - stage
    passes, begun, ended = [], 0, 0
    while ended < count:
        if begun < count and begun - ended < most:
            passes.append(("forward", begun))
            begun += 1
        else:
            passes.append(("backward", ended))
            ended += 1
    return passes


def step_ends(study):
    """In picoseconds, for fixed times and free messages. A pass waits for the one it needs."""
    app, model = study.app, study._node_model(precompute=False)
    cores = [_native.Core(model, rank) for rank in range(app.ranks)]

    def work(name, stage, replica, start, parts):
        time = getattr(app, name)
        time = picoseconds(time[stage] if isinstance(time, tuple) else time)
        first = (stage * app.data + replica) * app.tensor
        ends = [start] * app.tensor if isinstance(start, int) else start
        for _ in range(parts):
            ends = [cores[first + i].finish(end, time // parts) for i, end in enumerate(ends)]
            ends = ends if name == "optimizer" else [max(ends)] * app.tensor
        return ends

    places = [(stage, replica) for stage in range(app.pipeline) for replica in range(app.data)]
    free, ends = {place: [0] * app.tensor for place in places}, []
    for _ in range(app.iterations):
        left, done = {place: order_of(app, place[0]) for place in places}, {}
        while any(left.values()):
            for stage, replica in (place for place in places if left[place]):
                name, batch = left[stage, replica][0]
                source = stage - 1 if name == "forward" else stage + 1
                needed = (
                    0 if source in (-1, app.pipeline) else done.get((name, batch, source, replica))
                )
                if needed is not None:
                    starts = [max(needed, own) for own in free[stage, replica]]
                    free[stage, replica] = work(name, stage, replica, starts, app.layers)
                    done[name, batch, stage, replica] = free[stage, replica][0]
                    del left[stage, replica][0]
        joined = max(map(max, free.values()))
        free = {place: work("optimizer", *place, joined, 1) for place in places}
        ends.append(max(map(max, free.values())))
    return ends


def trace_rows(replicas=2, steps=2, slow=lambda stage, replica: 1, jitter=0, gap=0):
    """Two stages take two microbatches by 1F1B, and then join in the usual ways.

    A forward pass takes 1 s and a backward pass 2 s, times `slow`. A transfer takes 0.25 s, and
    each of three collectives 0.5 s. So an even step takes 9 + 0.75 + 1.5 s. Every operation starts
    `gap` late.
    """
    draws, rows = random.Random(1), []
    for step in range(7, 7 + steps):
        now = dict.fromkeys(((s, r) for s in (0, 1) for r in range(replicas)), 0.0)

        def do(length, number, *parts, step=step, now=now):
            starts = {worker: now[worker] + gap for worker, _ in parts}
            end = max(starts.values()) + length
            for (stage, replica), name in parts:
                start, own = (
                    starts[stage, replica],
                    number + (name[:3] == "for" and len(parts) == 4),
                )
                rows.append(f"{replica},{stage},{step},{name},{start!r},{end - start!r},{own}")
                now[stage, replica] = end

        def compute(worker, name, number):
            length = (1 if name == "forward" else 2) * slow(*worker) * draws.gauss(1, jitter)
            do(length, number, (worker, f"{name}-compute"))

        for replica in range(replicas):
            first, last = (0, replica), (1, replica)
            down = ((first, "forward-send"), (last, "forward-recv"))
            up = ((last, "backward-send"), (first, "backward-recv"))
            compute(first, "forward", 0)
            do(0.25, 0, *down)
            compute(first, "forward", 1)
            compute(last, "forward", 0)
            compute(last, "backward", 0)
            do(0.25, 0, *down, *up)
            compute(first, "backward", 0)
            compute(last, "forward", 1)
            compute(last, "backward", 1)
            do(0.25, 1, *up)
            compute(first, "backward", 1)
            do(0.5, 0, *((worker, "embedding-grads-all-reduce") for worker in (first, last)))
        for stage in (0, 1):
            do(0.5, 0, *(((stage, r), "grads-reduce-scatter") for r in range(replicas)))
        do(0.5, 0, *((worker, "optimizer-clip-main-grad") for worker in now))
    return rows


def trace_in(folder, rows=None, header=HEADER, **options):
    path = folder / "trace.csv"
    path.write_text("\n".join([header, *(trace_rows(**options) if rows is None else rows), ""]))
    return dt.TrainingTrace(path)
