"""The task runtime: graphs worked by hand, closed forms, and what any correct schedule obeys."""

import itertools
import warnings

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.studies import FREE, USUAL, same

import detour as dt
from detour._results.detours import Detours
from detour.tasks import Accelerator, ForkJoin, Graph, Input, MainThread, Stencil, Task

SECOND = 10**12
MAPPINGS = ("dynamic", "static", "bulk-synchronous")


def experiment(graph, workers=2, steps=1, nodes=1, network=FREE, around=None, **runtime):
    runtime = {"utility_cores": 0, "communication_core": False} | runtime
    app = dt.Tasks(Graph(graph) if isinstance(graph, list) else graph, steps, **runtime)
    cores = workers + app.utility_cores + app.communication_core + (app.main is not None)
    machine = dt.Machine(nodes, ranks_per_node=cores, network=network)
    return dt.Experiment(machine, app, **(around or {}))


def schedule(*arguments, **more):
    """For each task of the first step: its core, start and end."""
    tasks = dt.run(experiment(*arguments, **more), timeline=True, baseline=False).tasks
    return {
        tasks.names[task]: (core, start / SECOND, end / SECOND)
        for _, core, step, task, start, end in tasks.timeline.tolist()
        if step == 0
    }


def runtime(*arguments, **more):
    return dt.run(experiment(*arguments, **more), baseline=False).runtime


DIAMOND = [
    Task("a", 1),
    Task("b", 4, "a"),
    Task("c", 1, "a"),
    Task("d", 2, "c"),
    Task("e", 1, ["b", "d"]),
]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [(0, 0, 1), (1, 1, 5), (0, 1, 2), (0, 2, 4), (0, 5, 6)]),
        ({"mapping": "static"}, [(0, 0, 1), (1, 1, 5), (0, 1, 2), (1, 5, 7), (0, 7, 8)]),
        ({"window": 2}, [(0, 0, 1), (1, 1, 5), (0, 1, 2), (0, 5, 7), (1, 7, 8)]),
        ({"window": 1}, [(0, 0, 1), (1, 1, 5), (0, 5, 6), (1, 6, 8), (0, 8, 9)]),
        (
            {"utility_cores": 1, "analysis": 1.5},
            [(0, 1.5, 2.5), (1, 3, 7), (0, 4.5, 5.5), (0, 6, 8), (1, 8, 9)],
        ),
    ],
    ids=["dynamic", "static", "window-2", "window-1", "analysis"],
)
def test_a_diamond_worked_by_hand(options, expected):
    assert schedule(DIAMOND, **options) == dict(zip("abcde", expected, strict=True))


def test_in_bulk_a_phase_waits_for_all_of_the_last():
    chains = [Task("a", 1), Task("b", 3), Task("c", 3, "a"), Task("d", 1, "b")]
    assert runtime(chains, mapping="static") == 4
    assert schedule(chains, mapping="bulk-synchronous")["c"] == (0, 3, 6)


def test_messages_take_the_communication_threads_and_the_wire():
    network = dt.LogGOPS(L=5, o=1, g=3, G=0.5)
    graph = [
        Task("a", 2, node=0),
        Task("b", 1, Input("a", 3), node=1),
        Task("c", 1, Input("a", 1), node=1),
    ]
    # b: sent at 2, leaves at 3, arrives at 8, handled by 9, and two more bytes. c waits for the
    # ports, which the first message holds for 3 + 2 x 0.5.
    found = schedule(graph, nodes=2, network=network, communication_core=True)
    assert found == {"a": (0, 0, 2), "b": (0, 10, 11), "c": (1, 13, 14)}
    result = dt.run(experiment(graph, nodes=2, network=network, communication_core=True))
    assert result.tasks.utilization * 14 == pytest.approx(np.array([[2, 0, 2], [1, 1, 2]]))


def test_the_accelerator_runs_one_task_at_a_time_after_its_launch():
    graph = [Task(name, 8, accelerated=name != "cpu") for name in ("x", "y", "cpu")]
    found = schedule(graph, 1, communication_core=True, accelerator=Accelerator(4, launch=0.5))
    assert found == {"x": (2, 0.5, 2.5), "y": (2, 3, 5), "cpu": (0, 0, 8)}
    assert runtime(graph, 1) == 24


def test_a_launch_waits_until_the_thread_has_sent_its_message():
    graph = [
        Task("x", 8, accelerated=True),
        Task("y", 8, accelerated=True),
        Task("z", 1, after=[Input("x", size=1, neighbour=(1,))]),
    ]
    runtime = {"communication_core": True, "accelerator": Accelerator(4, launch=0.5)}
    found = schedule(graph, 1, nodes=2, network=dt.LogGOPS(L=100, o=3, g=0, G=0), **runtime)
    # x ends at 2.5, and its message takes the thread until 5.5.
    assert found["y"] == (2, 6, 8)


@pytest.mark.parametrize("scheduler", [dt.WhileWaiting(), dt.BestEffort()], ids=repr)
def test_a_timeline_does_not_change_the_times_of_launches(scheduler):
    app = dt.Tasks(Stencil("24us", 12, pieces=2), 4, accelerator=Accelerator(2, "1us"))
    machine = dt.Machine(4, ranks_per_node=5, network=dt.LogGOPS("2us", "2us", "2us", 0))
    enclaves = [dt.Enclave("e", dt.Poisson("60us", "5us"))]
    for seed in range(3):
        study = dt.Experiment(machine, app, enclaves=enclaves, scheduler=scheduler, seed=seed)
        with warnings.catch_warnings(action="ignore"):
            assert dt.run(study).runtime == dt.run(study, timeline=True).runtime


@pytest.mark.parametrize(("lag", "expected"), [(0, 4 * (3 + 2)), (1, 4 * 3 + 2)])
def test_the_runtime_works_beside_the_main_thread_as_far_as_the_lag_allows(lag, expected):
    assert runtime(ForkJoin(3), steps=4, main=MainThread(2, lag=lag)) == expected


@pytest.mark.parametrize("nodes", [1, 2, 5, 8])
def test_a_barrier_takes_its_rounds_and_waits_for_the_slowest_node(nodes):
    network = dt.LogGOPS(L=1, o=0, g=0, G=0)
    rounds = (nodes - 1).bit_length()
    assert runtime(ForkJoin(3), 2, 4, nodes, network, mapping="bulk-synchronous") == 4 * (
        3 + rounds
    )
    uneven = [Task(f"on {node}", node + 1, node=node) for node in range(nodes)]
    assert runtime(uneven, 1, 3, nodes, main=MainThread(1)) == 3 * (nodes + 1)
    alone = dt.run(experiment(uneven, 1, 3, nodes, main=MainThread(1, barrier=False)))
    assert alone.finish_times[::2].tolist() == [3 * (node + 2) for node in range(nodes)]


def test_an_input_from_beyond_the_grids_edge_is_there_already():
    pipeline = Graph([Task("cell", 1, Input("cell", neighbour=(-1,)))], periodic=False)
    result = dt.run(experiment(pipeline, 1, steps=10, nodes=6, window=1))
    assert result.finish_times.tolist() == [10, 11, 12, 13, 14, 15]
    assert result.intervals.tolist() == [6] + [1] * 9


ONE_NOISY = {"noise": [dt.Periodic("625us", "250us", cores=0)]}
INDEPENDENT = [Task(f"task {number}", "20ms") for number in range(16)]


def slowdown(*arguments, **more):
    return dt.run(experiment(*arguments, **more)).slowdown


def test_static_mapping_runs_at_the_pace_of_the_noisy_core():
    found = slowdown(INDEPENDENT, 16, 500, around=ONE_NOISY, mapping="static")
    assert found == pytest.approx(1 / (1 - 0.4), rel=0.005)


HALF = dt.Periodic("200ms", "100ms")
ON_CORE_0 = {
    "noise": {"noise": [HALF.replace(cores=0)]},
    "best effort": {"enclaves": [dt.Enclave("e", HALF, cores=0)]},
    "stepped": {
        "enclaves": [dt.Enclave("e", dt.Poisson("200ms", "60ms"), cores=0)],
        "scheduler": dt.EDF("100ms", 0.5),
    },
}


@pytest.mark.parametrize("around", ON_CORE_0.values(), ids=ON_CORE_0)
def test_a_core_takes_a_task_at_the_first_moment_that_it_is_free(around):
    for seed in range(4):
        study = experiment([Task("t", "10ms")], 3, 300, around=around | {"seed": seed})
        result = dt.run(study, timeline=True, baseline=False)
        end = round(result.runtime * SECOND)
        detours = Detours(study).of(0, end)[:, 1:]
        assert result.stolen_time[0] * SECOND == pytest.approx(np.diff(detours).sum(), abs=1)
        rows = result.tasks.timeline
        mine = rows[rows[:, 1] == 0]
        for idle, start in zip([0, *mine[:-1, 5]], mine[:, 4], strict=True):
            for begin, until in detours:
                idle = until if begin <= idle < until else idle
            assert start == idle


@pytest.mark.parametrize("scheduler", [dt.BestEffort(), dt.AfterCollective(), dt.WhileWaiting()])
def test_a_core_that_is_taken_throughout_holds_no_task_up(scheduler):
    around = {"noise": [dt.Periodic("1000s", "999s", cores=0)], "scheduler": scheduler}
    around["enclaves"] = [dt.Enclave("idle", dt.Periodic("1s", 0))]
    assert runtime([Task("t", "1ms")], 3, 100, around=around) == pytest.approx(0.05)


def test_work_that_is_let_in_after_a_step_leaves_the_next_to_the_other_cores():
    enclave = dt.Enclave("e", dt.Periodic("1ms", "500us"), cores=0)
    around = {"enclaves": [enclave], "scheduler": dt.AfterCollective()}
    assert runtime([Task("t", "10ms")], 2, 20, around=around, window=1) == pytest.approx(0.2, 1e-9)


def test_an_enclave_that_only_fills_waits_keeps_no_task_from_a_core():
    around = {"enclaves": [dt.Enclave("e", dt.Busy())], "scheduler": dt.WhileWaiting()}
    assert runtime(DIAMOND, around=around) == pytest.approx(6, abs=0.001)


def test_balancing_loses_only_what_the_noise_takes():
    assert slowdown(INDEPENDENT, 16, 500, around=ONE_NOISY) == pytest.approx(16 / 15.6, rel=0.005)


@pytest.mark.parametrize(("pieces", "expected"), [(1, 1.667), (2, 1.667), (6, 1.167), (64, 1.042)])
def test_balancing_between_barriers_needs_small_pieces(pieces, expected):
    found = slowdown(ForkJoin(0.02 * pieces, pieces=pieces), 16, 10, around=ONE_NOISY)
    assert found == pytest.approx(expected, rel=0.005)
    assert found <= 16 / 15.6 + (1 + 0.25 / 20) / (pieces * 0.6)


@pytest.mark.parametrize("window", [2, 8, 16, 100])
def test_a_window_below_the_cores_leaves_some_idle(window):
    assert runtime(INDEPENDENT, 16, 50, window=window) == pytest.approx(max(1, 16 / window))


def test_analysis_sets_the_pace_once_it_is_the_bottleneck():
    options = {"utility_cores": 2, "analysis": "10ms"}
    assert runtime(INDEPENDENT, 16, 50, **options) == pytest.approx(800 * 0.01 / 2 + 0.02)
    noise = {"noise": [dt.Periodic("1ms", "200us", cores="utility")]}
    assert slowdown(INDEPENDENT, 16, 50, around=noise, **options) == pytest.approx(1.25, rel=0.005)


@pytest.mark.parametrize(
    ("aim", "cores"),
    [
        ("application", [0, 1]),
        ("Utility", [2]),
        ("communication", [3]),
        ("main", [4]),
        (1, [1]),
        ([0, 4], [0, 4]),
        ("any", [0, 1, 2, 3, 4]),
    ],
)
@pytest.mark.parametrize("kind", ["noise", "enclave"])
def test_noise_and_enclaves_take_the_cores_that_they_are_aimed_at(kind, aim, cores):
    around = {"noise": [dt.Periodic("10ms", "1ms", cores=aim)]}
    if kind == "enclave":
        enclave = dt.Enclave("busy", dt.Busy(), cores=aim)
        around = {"enclaves": [enclave], "scheduler": dt.EDF("10ms", 0.1)}
    threads = {"utility_cores": 1, "communication_core": True, "main": MainThread(1)}
    study = experiment(ForkJoin(1), nodes=2, around=around, **threads)
    assert dt.Experiment.from_toml(study.to_toml()) == study
    result = dt.run(study)
    expected = [0.1 * (core in cores) for core in range(5)] * 2
    assert result.stolen_time / result.runtime == pytest.approx(expected, abs=0.001)


def test_sources_on_different_cores_do_not_add_up():
    noise = [dt.Periodic("1ms", "600us", cores=core) for core in (0, 1)]
    machine = dt.Machine(1, ranks_per_node=3, network=FREE)
    result = dt.run(dt.Experiment(machine, dt.Loop([dt.Compute(1)]), noise=noise))
    assert result.finish_times == pytest.approx([2.5, 2.5, 1], abs=0.001)


@st.composite
def graphs(draw, nodes):
    tasks = []
    for number in range(draw(st.integers(nodes, 14))):
        earlier = draw(st.sets(st.integers(0, number - 1), max_size=3)) if number else ()
        after = [Input(str(other), draw(st.integers(0, 5000))) for other in earlier]
        if draw(st.booleans()):
            after.append(Input(str(draw(st.integers(0, number))), steps=draw(st.integers(1, 2))))
        node = number if number < nodes else draw(st.integers(0, nodes - 1))
        tasks.append(Task(str(number), draw(st.integers(0, 9)), after, node=node))
    return tasks


def list_schedule(tasks, workers, steps, window, static):
    """Second by second, on one node: the start of each step's tasks."""
    order = list(itertools.product(range(steps), range(len(tasks))))
    starts, ends, free = {}, {}, [0] * workers
    for now in range(1000):
        while True:
            done = {task for task, end in ends.items() if end <= now}
            if len(done) == len(order):
                return starts
            oldest = next(place for place, task in enumerate(order) if task not in done)
            ready = [
                (step, index)
                for step, index in order[oldest : oldest + window]
                if (step, index) not in starts
                if all(
                    i.steps > step or (step - i.steps, int(i.task)) in done
                    for i in tasks[index].after
                )
            ]
            idle = {core for core in range(workers) if free[core] <= now}
            count = len(starts)
            for step, index in ready:
                if able := idle & ({index % workers} if static else idle):
                    idle.remove(core := min(able))
                    starts[step, index] = now
                    free[core] = ends[step, index] = now + tasks[index].compute
            if len(starts) == count:
                break
    return None


@given(graphs(1), st.integers(1, 4), st.integers(1, 3), st.integers(1, 30), st.booleans())
def test_one_node_follows_a_plain_list_scheduler(tasks, workers, steps, window, static):
    study = experiment(tasks, workers, steps, window=window, mapping=MAPPINGS[static])
    rows = dt.run(study, timeline=True).tasks.timeline.tolist()
    found = {(step, task): start / SECOND for _, _, step, task, start, _ in rows}
    assert found == list_schedule(tasks, workers, steps, window, static)


@given(graphs(1), st.integers(1, 5))
def test_a_greedy_schedule_lies_within_grahams_bound(tasks, workers):
    longest = {}
    for task in tasks:
        before = [longest[i.task] for i in task.after if i.steps == 0]
        longest[task.name] = task.compute + max(before, default=0)
    path, work = max(longest.values()), sum(task.compute for task in tasks)
    found = runtime(tasks, workers)
    assert max(path, work / workers) <= found <= (work + (workers - 1) * path) / workers + 1e-9


@given(graphs(3), st.sampled_from(MAPPINGS), st.integers(1, 20), st.integers(0, 99))
def test_no_task_starts_early_or_shares_a_core(tasks, mapping, window, seed):
    around = {"noise": [dt.Poisson("1s", "100ms")], "seed": seed}
    network = dt.LogGOPS(L=0.5, o=0.1, g=0.2, G="1ms")
    threads = {"utility_cores": 1, "analysis": 0.25, "communication_core": True}
    study = experiment(tasks, 2, 3, 3, network, around, mapping=mapping, window=window, **threads)
    result = dt.run(study, timeline=True, baseline=False)
    rows, names = result.tasks.timeline.tolist(), result.tasks.names
    ran = {(step, names[task]): (start, end) for _, _, step, task, start, end in rows}
    assert len(ran) == len(rows) == result.tasks.count == 3 * len(tasks)
    for step, task in itertools.product(range(3), tasks):
        start, end = ran[step, task.name]
        assert end - start >= task.compute * SECOND
        for needed in (i for i in task.after if i.steps <= step):
            far = tasks[int(needed.task)].node != task.node
            wire = (0.7 + max(needed.size - 1, 0) / 1000) * SECOND * far
            assert start >= ran[step - needed.steps, needed.task][1] + wire - 1
    for one, other in itertools.pairwise(sorted(rows, key=lambda row: (row[:2], row[4:]))):
        assert one[:2] != other[:2] or one[5] <= other[4]
    assert result.tasks.work[:, :2].sum() == 3 * sum(task.compute for task in tasks) * SECOND
    assert same(result, dt.run(study, baseline=False))


def test_each_mapping_draws_the_same_random_times():
    graph = ForkJoin(dt.Exponential("8ms"), pieces=4, phases=2)
    works = [
        dt.run(experiment(graph, 4, 200, 4, USUAL, mapping=mapping)).tasks.work[:, :4].sum(axis=1)
        for mapping in MAPPINGS
    ]
    assert works[0].tolist() == works[1].tolist() == works[2].tolist()
    assert len(set(works[0])) == 4
    assert works[0].mean() / SECOND == pytest.approx(4 * 200 * 0.008, rel=0.02)


LATE_INPUT = [Task("first", 1, "last"), Task("b", 1), Task("c", 1), Task("last", 1)]
RING = [Task("cell", 1, Input("cell", neighbour=(1,)))]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: Graph([Task("a", 1, "c"), Task("b", 1, "a"), Task("c", 1, "b")]),
            "cycle: 'a' waits for 'c', which waits for 'b', which waits for 'a'",
        ),
        (lambda: Graph([Task("a", 1, "a")]), "'a' waits for 'a'"),
        (lambda: Graph([Task("solve", 1), Task("b", 1, "solv")]), "'b' waits for 'solv'.*'solve'"),
        (lambda: Graph([Task("a", 1), Task("a", 1)]), "two are named 'a'"),
        (lambda: Graph([Task("a", 1, node=0), Task("b", 1)]), "only one names its node"),
        (lambda: runtime(LATE_INPUT, window=3), "window: 'first' waits for 'last'.*at least 4"),
        (lambda: runtime(RING, nodes=3), "cycle: 'cell' on node 0 waits for 'cell' on node 1"),
        (lambda: runtime([Task("a", 1, node=3)], nodes=2), "on 4 nodes, not 2"),
        (lambda: runtime(Graph(RING, shape=(2, 2)), nodes=3), "app.graph: shape"),
        (lambda: runtime(ForkJoin(1, pieces=10**9)), "may have 1,000,000"),
        (lambda: runtime(ForkJoin(9e6), steps=2), "106 days"),
        (
            lambda: experiment(DIAMOND, 0, utility_cores=1),
            "ranks_per_node: .*leaves the tasks none",
        ),
        (lambda: experiment(DIAMOND, analysis=1), "utility_cores: there is none"),
        (lambda: experiment(DIAMOND, mapping="stealing"), "mapping: there is no 'stealing'"),
        (lambda: dt.Periodic(1, 0.1, cores="gpu"), "no thread 'gpu'"),
        (
            lambda: experiment(DIAMOND, around={"noise": [dt.Periodic(1, 0.1, cores="main")]}),
            r"noise\[0\].cores: .*no main thread",
        ),
        (
            lambda: experiment(DIAMOND, around={"noise": [dt.Periodic(1, 0.1, cores=7)]}),
            "asks for core 7",
        ),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(dt.DetourError, match=message):
        make()


def test_a_task_may_be_listed_before_its_input_if_the_window_reaches_that():
    assert schedule(LATE_INPUT, 4, window=4)["first"][1:] == (1, 2)
