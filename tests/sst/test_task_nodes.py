"""Task graphs on SST, and their agreement with the embedded engine."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.command import detour
from support.on_sst import merlin, mpirun, sst, statistics
from support.studies import FREE, same

import detour as dt
from detour.tasks import S3D, Accelerator, ForkJoin, Graph, Input, MainThread, Stencil, Sweep, Task

pytestmark = pytest.mark.sst

MAPPINGS = ["dynamic", "static", "bulk-synchronous"]
SCHEDULERS = [dt.BestEffort(), dt.Gang("100us"), dt.SpaceShared(1, 8), dt.EDF("500us", 0.2)]
LOADS = {
    "noise": [
        dt.Periodic("625us", "250us", cores=0),
        dt.Poisson("300us", "20us", cores="utility"),
        dt.Periodic("110us", "30us", cores="communication"),
        dt.Bursts("2ms", 3, "10us", "100us"),
    ],
    "enclaves": [
        dt.Enclave("a", dt.Gaussian("2ms", "200us", "150us", "10us"), cores="application"),
        dt.Enclave("b", dt.Periodic("3ms", "100us"), cores=[1, 3]),
    ],
}
MIXED = Graph(
    [
        *(Task(f"cpu{i}", dt.Normal("300us", "50us"), Input("sum", steps=1)) for i in range(7)),
        *(Task(f"gpu{i}", "900us", f"cpu{i}", accelerated=True) for i in range(3)),
        Task("sum", "40us", ["gpu0", "gpu1", "gpu2", "cpu6"]),
    ]
)


def ring(compute, size):
    sides = [Input("work", size, steps=1, neighbour=[side]) for side in (-1, 1)]
    return Graph([Task("halo", "20us", sides), Task("work", compute, "halo")])


def tasks_on(nodes, app, cores=5, **more):
    return merlin(nodes * cores, cores=cores, app=app, **more)


def run(experiment, **more):
    return dt.run(experiment, **{"baseline": False, "timeline": True, "workers": 1} | more)


def embedded(experiment, network=FREE, **more):
    return run(experiment.replace(machine=experiment.machine.replace(network=network)), **more)


def assert_identical(a, b):
    assert same(a, b)
    assert a.timeline.ranks == b.timeline.ranks
    assert a.timeline.rows.tolist() == b.timeline.rows.tolist()
    assert repr(a.tasks) == repr(b.tasks)
    assert a.tasks.names == b.tasks.names
    assert a.tasks.work.tolist() == b.tasks.work.tolist()
    assert a.tasks.timeline.tolist() == b.tasks.timeline.tolist()


def spans(result):
    """Start and end, by node, step and name."""
    rows = result.tasks.timeline.tolist()
    return {(n, step, result.tasks.names[t]): (start, end) for n, _, step, t, start, end in rows}


@pytest.mark.parametrize("scheduler", SCHEDULERS, ids=lambda s: type(s).__name__)
@pytest.mark.parametrize("mapping", MAPPINGS)
def test_without_messages_the_engines_agree_to_the_picosecond(mapping, scheduler):
    app = dt.Tasks(
        MIXED,
        12,
        mapping=mapping,
        window=6,
        analysis="25us",
        accelerator=Accelerator(4, launch="15us"),
        main=MainThread(dt.Normal("200us", "20us"), barrier=False, lag=1),
    )
    # The bulk-synchronous mapping has a barrier, which sends messages if there are several nodes.
    nodes = 1 if mapping == "bulk-synchronous" else 3
    loads = LOADS | {"noise": [*LOADS["noise"], dt.Periodic("1ms", "70us", cores="main")]}
    experiment = tasks_on(nodes, app, 6, scheduler=scheduler, seed=2**62 + 1, **loads)
    result = run(experiment)
    assert_identical(result, embedded(experiment))
    assert result.tasks.count == nodes * 12 * 11
    assert result.stolen_time.min() > 0


def test_a_few_recorded_ranks_a_baseline_and_a_saved_result(tmp_path):
    experiment = tasks_on(4, dt.Tasks(ForkJoin("1ms", pieces=3, phases=2), 5), **LOADS)
    options = {"baseline": True, "timeline": [1, 4, 13]}
    result = run(experiment, out=tmp_path / "run.h5", **options)
    assert_identical(result, embedded(experiment, **options))
    assert_identical(result, dt.load(tmp_path / "run.h5"))
    assert set(result.tasks.timeline[:, 0]) == {0, 2}
    assert run(experiment, timeline=False).tasks.timeline.shape == (0, 6)


@pytest.mark.parametrize(("overhead", "cpu"), [(None, 10**6), (0, 0), ("50us", 50 * 10**6)])
def test_a_message_takes_the_overhead_at_both_ends_and_the_wire_between(overhead, cpu):
    graph = Graph([Task("a", "1ms", node=1), Task("b", "2ms", Input("a", "1MB"), node=3)])
    result = run(tasks_on(4, dt.Tasks(graph), 3, overhead=overhead))
    start, end = spans(result)[3, 0, "b"]
    # A megabyte takes 80 µs at 12.5 GB/s, and a few routers less than 2 µs.
    assert 80e6 < start - 10**9 - 2 * cpu < 82e6
    assert result.tasks.work.tolist() == [
        [0, 0, 0, 0],
        [10**9, 0, cpu, 0],
        [0, 0, 0, 0],
        [2 * 10**9, 0, cpu, 0],
    ]
    assert result.finish_times[::3].tolist() == [0, (10**9 + cpu) / 1e12, 0, end / 1e12]
    assert result.intervals.tolist() == [end / 1e12]


def test_a_long_detour_of_the_communication_thread_is_no_stall():
    graph = Graph([Task("a", "1ms", node=0), Task("b", "1ms", "a", node=1)])
    noise = [dt.Periodic("100s", "99s", skew=0, cores="communication")]
    experiment = tasks_on(2, dt.Tasks(graph, 3), 3, noise=noise)
    expected = embedded(experiment, dt.LogGOPS(0, "1us", 0, 0)).runtime
    assert expected > 1
    assert run(experiment).runtime == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_no_task_starts_before_its_inputs_have_crossed_the_network(mapping):
    app = dt.Tasks(ring(dt.Normal("500us", "100us"), "25kB"), 10, mapping=mapping)
    times = spans(run(tasks_on(8, app, **LOADS)))
    assert len(times) == 8 * 10 * 2
    for node, step in np.ndindex(8, 10):
        assert times[node, step, "work"][0] >= times[node, step, "halo"][1]
        for side in (-1, 1) if step else ():
            # Two overheads, and 2 µs on the wire.
            assert (
                times[node, step, "halo"][0] > times[(node + side) % 8, step - 1, "work"][1] + 4e6
            )


@pytest.mark.parametrize("mapping", ["static", "bulk-synchronous"])
def test_a_run_with_messages_lies_between_a_free_network_and_a_slow_one(mapping):
    app = dt.Tasks(ring(dt.Normal("500us", "100us"), "25kB"), 10, mapping=mapping)
    experiment = tasks_on(8, app, noise=[dt.Periodic("625us", "100us", cores="application")])
    result = run(experiment)
    fast, slow = (embedded(experiment, dt.LogGOPS(L, "1us", 0, 0)) for L in (0, "8us"))
    assert np.all(fast.intervals.cumsum() <= result.intervals.cumsum())
    assert np.all(result.intervals.cumsum() <= slow.intervals.cumsum())
    assert fast.runtime < result.runtime < 1.05 * fast.runtime
    assert result.tasks.work.tolist() == fast.tasks.work.tolist()


@pytest.mark.parametrize(
    "graph",
    [Stencil("20ms", "4kB"), Sweep("20ms", "4kB"), S3D("20ms", points=8, species=4, ghost=2)],
    ids=lambda graph: type(graph).__name__,
)
def test_generated_graphs_do_the_same_work_in_nearly_the_same_time(graph):
    experiment = tasks_on(8, dt.Tasks(graph, 3), noise=[dt.Periodic("1ms", "25us")])
    result, expected = run(experiment), embedded(experiment, dt.LogGOPS("1us", "1us", 0, 0))
    assert result.tasks.count == expected.tasks.count
    assert result.tasks.work.sum(axis=1).tolist() == expected.tasks.work.sum(axis=1).tolist()
    assert result.runtime == pytest.approx(expected.runtime, rel=0.03)


@pytest.mark.parametrize("overhead", [None, 0])
@pytest.mark.parametrize("loads", [{}, LOADS], ids=["in lockstep", "noisy"])
def test_threads_and_processes_change_nothing(tmp_path, monkeypatch, overhead, loads):
    monkeypatch.chdir(tmp_path)
    app = dt.Tasks(ring("30us", "5kB"), 6, main=MainThread("5us", lag=1), analysis="1us")
    experiment = tasks_on(16, app, overhead=overhead, **loads)
    serial = run(experiment)
    assert_identical(serial, run(experiment, workers=2))
    assert_identical(serial, run(experiment, launcher=mpirun(2)))


def test_an_exported_run_collects_to_the_same_result(tmp_path):
    experiment = tasks_on(8, dt.Tasks(ring("100us", 512), 4), **LOADS)
    experiment.to_file(tmp_path / "s.toml")
    detour("export", "s.toml", "job", "--tasks", "2", cwd=tmp_path)
    folder = (tmp_path / "job").rename(tmp_path / "on the cluster")
    subprocess.run([folder / "job.sh"], env=os.environ | {"LAUNCHER": mpirun(2)}, check=True)
    assert 1 <= int((folder / "run/progress").read_text()) <= 4
    detour("collect", folder)
    collected, expected = dt.load(folder / "result.h5"), dt.run(experiment)
    assert same(collected, expected)
    assert collected.tasks.work.tolist() == expected.tasks.work.tolist()


@pytest.mark.parametrize(
    ("app", "words"),
    [
        (
            dt.Tasks(Graph([Task("a", "1ms", Input("a", neighbour=[1]))]), 10**6),
            "cycle: 'a' on node 0 waits for 'a' on node 1",
        ),
        (
            dt.Tasks(Graph([Task("a", "1ms", "b"), Task("b", "1ms")]), 10**6, window=1),
            "app.window: 'a' on node 0 waits for 'b'",
        ),
    ],
    ids=["cycle", "window"],
)
def test_tasks_that_cannot_run_are_named_before_sst_starts(tmp_path, app, words):
    with pytest.raises(dt.DetourError, match=words):
        run(tasks_on(2, app))
    with pytest.raises(dt.DetourError, match=words):
        dt.export(tasks_on(2, app), tmp_path)
    assert not list(tmp_path.iterdir())


PLAIN = """
model = detour.NodeModel(
    enclaves=[detour.enclave("a", detour.periodic(period="1ms", duration="100us"), cores=[1])],
    scheduler=detour.gang(),
)
job = detour.TaskJob(0, 2, {given}, ranks_per_node=2, model=model)
job.network_interface = LinkControl()
job.network_interface.addParams(link)
system.allocateNodes(job, "linear")
system.build()
import sst
sst.setStatisticLoadLevel(1)
sst.setStatisticOutput("sst.statOutputCSV", {{"filepath": "statistics.csv"}})
for kind in ("detour.task_node", "detour.enclave"):
    sst.enableAllStatisticsForComponentType(kind)
"""
TEXT = "runtime application=2 steps=3 balanced=0; task time=5ms; task time=1ms; edge from=0 to=1"


def plain(folder, given):
    example = (Path(__file__).parents[2] / "examples/two_writers.py").read_text()
    (folder / "plain.py").write_text(example.partition("shared =")[0] + PLAIN.format(given=given))
    return sst("plain.py", cwd=folder, check=False)


@pytest.mark.parametrize("given", [repr(TEXT), "tasks_file='graph'"], ids=["text", "file"])
def test_a_plain_configuration_runs_tasks_and_writes_statistics(tmp_path, given):
    (tmp_path / "graph").write_bytes(TEXT.replace("; ", "\r\n\r\n").encode("utf-8-sig"))
    done = plain(tmp_path, given)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = statistics(tmp_path / "statistics.csv")
    # Core 0 does all 18 ms of work, and the enclave takes a tenth of core 1 meanwhile.
    expected = {"finish_time": 18e9, "iteration_time": 18e9, "stolen_time": 18e8, "cpu_time": 18e8}
    for name, value in expected.items():
        assert [int(row["Sum.u64"]) for row in rows if row["StatisticName"] == name] == [value] * 2


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("None", "either tasks or tasks_file"),
        ("tasks_file='absent'", "absent: it cannot be read"),
        ("tasks_file='wide'", "wide: it is not UTF-8"),
        ("'runtime application=3; task time=1ms'", "threads are not as many as the node's cores"),
    ],
)
def test_bad_parameters_in_a_plain_configuration_are_named(tmp_path, given, words):
    (tmp_path / "wide").write_text(TEXT, encoding="utf-16")
    failed = plain(tmp_path, given)
    assert failed.returncode != 0
    assert words in failed.stdout + failed.stderr


@pytest.mark.parametrize(
    "app",
    [dt.BSP("2ms", 10, dt.Barrier()), dt.Ember("Allreduce iterations=10 compute=2000000")],
    ids=["BSP", "Ember"],
)
def test_noise_aimed_at_one_core_takes_time_from_that_core_alone(app):
    experiment = merlin(12, cores=3, app=app, noise=[dt.Periodic("100us", "20us", cores=1)])
    result = dt.run(experiment, workers=1)
    shares = (result.stolen_time / result.finish_times).reshape(4, 3)
    assert shares[:, 1] == pytest.approx(0.2, abs=0.002)
    assert not shares[:, [0, 2]].any()
    assert result.runtime / result.baseline == pytest.approx(1 / 0.8, rel=0.02)
