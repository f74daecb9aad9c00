"""Nodes that run far apart in time, on any number of shards, give what plain stepping gives."""

import itertools
import random

import pytest
from support.studies import FREE, USUAL
from support.task_studies import on_shards, random_graph, random_study

import detour as dt
from detour.tasks import Graph, Input, Stencil, Task

SECOND = 10**12


def study_of(graph, nodes, network=USUAL, workers=2, steps=1, **runtime):
    app = dt.Tasks(graph, steps, utility_cores=0, communication_core=False, **runtime)
    return dt.Experiment(dt.Machine(nodes, ranks_per_node=workers, network=network), app)


def plain_starts(tasks, nodes, workers, steps, network):
    """All nodes together, second by second and without a window: when each task starts."""
    order = list(itertools.product(range(steps), range(len(tasks))))
    needs, outputs = dict.fromkeys(order, 0), {task: [] for task in order}
    for number, task in enumerate(tasks):
        for needed, step in itertools.product(task.after, range(steps)):
            if needed.steps > step:
                continue
            needs[step, number] += 1
            outputs[step - needed.steps, int(needed.task)].append(((step, number), needed.size))
    cpu, out, into = [0] * nodes, [0] * nodes, [0] * nodes
    ready, starts, ends, letters = dict.fromkeys(order, 0), {}, {}, []
    for now in itertools.takewhile(lambda _: len(starts) < len(order), itertools.count()):
        for _, task, size in sorted(letter for letter in letters if letter[0] == now):
            node, wire = tasks[task[1]].node, max(size - 1, 0) * network.G
            begin = max(now, cpu[node], into[node])
            cpu[node], into[node] = begin + network.o, begin + network.g + wire
            needs[task] -= 1
            ready[task] = max(ready[task], cpu[node] + wire)
        for ended in (task for task in order if ends.get(task) == now):
            node = tasks[ended[1]].node
            for task, size in outputs[ended]:
                if tasks[task[1]].node == node:
                    needs[task] -= 1
                    continue
                begin = max(now, cpu[node], out[node])
                cpu[node] = begin + network.o
                out[node] = begin + network.g + max(size - 1, 0) * network.G
                letters.append((cpu[node] + network.L, task, size))
        for task in (t for t in order if t not in starts and needs[t] == 0 and ready[t] <= now):
            node = tasks[task[1]].node
            if sum(end > now and tasks[t[1]].node == node for t, end in ends.items()) < workers:
                starts[task], ends[task] = now, now + tasks[task[1]].compute
    return starts


@pytest.mark.parametrize("seed", range(40))
def test_several_nodes_follow_a_plain_simulation(seed):
    draw = random.Random(seed)
    nodes, workers = draw.randint(2, 5), draw.randint(1, 3)
    graph = random_graph(draw, nodes, draw.choice([[1, 2, 3], [4, 5, 9]]), alike=False)
    network = dt.LogGOPS(draw.randint(1, 2), *(draw.randint(0, 2) for _ in range(3)))
    study = study_of(graph, nodes, network, workers, steps=4)
    rows = on_shards(study, 1 + (seed % 8 == 0), range(nodes * workers))[7]
    found = {(step, task): start / SECOND for _, _, step, task, start, _ in rows}
    assert found == plain_starts(graph.tasks, nodes, workers, 4, network)


@pytest.mark.parametrize("seed", range(24))
def test_the_number_of_shards_changes_nothing(seed, tmp_path):
    (tmp_path / "latency").write_text("1\t2\n1\t4\n1\t12\n")
    study = random_study(random.Random(seed), dt.LatencyNoise(tmp_path / "latency"))
    recorded = range(study.machine.ranks if seed % 3 else 0)
    assert on_shards(study, 1, recorded) == on_shards(study, 2 + seed % 2, recorded)


@pytest.mark.parametrize("compute", ["40us", dt.Exponential("40us")])
def test_a_shard_too_large_for_the_cache_gives_the_same(compute):
    study = study_of(Stencil(compute, pieces=2), 100, steps=3)
    study = study.replace(noise=[dt.Periodic("50us", "7us")])
    assert on_shards(study, 1, range(10)) == on_shards(study, 2, range(10))


@pytest.mark.parametrize("shards", [1, 2, 3])
def test_of_letters_that_arrive_together_the_earlier_sent_is_taken_first(shards):
    # Node 2's letter is sent at 1 and waits for the port until 3, when the other two are sent.
    tasks = [Task("a", 3, node=0), Task("b", 3, node=1), Task("c", 1, node=2)]
    tasks += [Task("first", 1, "c", node=4), Task("all", 1, ["a", "b", "c"], node=3)]
    machine = dt.Machine(5, ranks_per_node=3, network=dt.LogGOPS(L=1, o=1, g=2, G=0))
    spans = on_shards(dt.Experiment(machine, dt.Tasks(Graph(tasks))), shards, [11])[3]
    assert [(start / SECOND, peer // 3) for _, _, start, _, _, peer, _, _ in spans] == [
        (5, 2),
        (7, 0),
        (9, 1),
    ]


FILLERS = [Task(f"filler {number}", 1, node=3) for number in range(70)]
FAILURES = {
    "'cell' on node 0 waits for 'cell' on node 1, which waits for 'cell' on node 2, which waits "
    "for 'cell' on node 3, which waits for 'cell' on node 0.": [
        Task("done", 1),
        Task("cell", 1, ["done", Input("cell", neighbour=(1,))]),
    ],
    "'first' on node 3 waits for 'last' on node 3, which cannot enter the window of 71 before that "
    "has ended. Give a window of at least 72,": [
        Task("first", 1, ["filler 69", "between"], node=3),
        Task("between", 1, "last", node=1),
        *FILLERS,
        Task("last", 1, node=3),
    ],
    "past 106 days": [Task("a", 9e6, node=0), Task("b", 9e6, "a", node=3)],
}


@pytest.mark.parametrize("shards", [1, 2, 4])
@pytest.mark.parametrize("message", FAILURES, ids=["cycle", "window", "time"])
def test_any_shards_give_the_same_error(message, shards):
    assert message in on_shards(study_of(Graph(FAILURES[message]), 4, window=71), shards)


def test_without_latency_the_nodes_take_turns_by_their_numbers():
    def start_of_first(sender, receiver):
        tasks = [Task("source", 1, node=sender), Task("busy", 1, node=receiver)]
        tasks += [Task("first", 1, "source", node=receiver), Task("second", 1, node=receiver)]
        rows = on_shards(study_of(Graph(tasks), 2, FREE, workers=1), 2, [0, 1])[7]
        return next(start / SECOND for _, _, _, task, start, _ in rows if task == 2)

    assert (start_of_first(0, 1), start_of_first(1, 0)) == (1, 2)


@pytest.mark.parametrize("cores", [6, 90])
@pytest.mark.parametrize("others", [[], [dt.Poisson("2ms", "100us")]])
def test_ends_that_are_found_together_equal_those_found_one_by_one(cores, others):
    """A recorded node finds each end as its task starts."""
    machine = dt.Machine(8, ranks_per_node=cores, network=dt.LogGOPS("2us", "1us", "1us", "1ns"))
    app = dt.Tasks(dt.tasks.S3D("30ms", pieces=1, stages=2), 2)
    experiment = dt.Experiment(machine, app, noise=[dt.Periodic("1ms", "50us"), *others])
    together, singly = (dt.run(experiment, baseline=False, timeline=t) for t in (False, True))
    assert together._measured.finish_times.tolist() == singly._measured.finish_times.tolist()


@pytest.mark.parametrize("seed", range(100))
def test_ends_are_the_same_with_and_without_lags(seed):
    """A run that keeps lags also finds each end as its task starts."""
    study = random_study(random.Random(seed), None)
    together = on_shards(study, 1 + (seed % 10 == 0), keeps_lags=False)
    assert together[:-1] == on_shards(study, 1)[:-1]
