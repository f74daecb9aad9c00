"""A run of tasks is stored, shown, drawn, swept and analysed like any other."""

import dataclasses
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from matplotlib.figure import Figure
from support.command import detour

import detour as dt
from detour import analysis, tasks

FREE = dt.LogGOPS(0, 0, 0, 0)
ODD = "<b>$x^$"
# Analysis ends at 1, 2 and 3 s. Core 0 runs the first task from 1 to 5 s, core 1 the second from 2
# to 4 s, the accelerator the third from 5 to 6 s, and the main thread works until 10 s.
GRAPH = tasks.Graph(
    [
        tasks.Task("flux_1", "4s"),
        tasks.Task("flux 2.0", "2s"),
        tasks.Task(f'{ODD} "é"', "3s", ["flux_1", "flux 2.0"], accelerated=True),
    ]
)
QUIET = dt.Experiment(
    dt.Machine(4, ranks_per_node=5, network=FREE),
    dt.Tasks(GRAPH, analysis="1s", accelerator=tasks.Accelerator(3), main=tasks.MainThread("4s")),
)
# The first halves core 0's speed, and so adds 3.9 to 4 s. The second hits a core without work.
NOISY = QUIET.replace(
    app=QUIET.app.replace(mapping="static"),
    noise=[
        dt.Periodic("200ms", "100ms", cores=0),
        dt.Periodic("200ms", "20ms", cores="communication"),
    ],
)
FORKS = dt.Experiment(
    dt.Machine(4, ranks_per_node=6, network=FREE),
    dt.Tasks(tasks.ForkJoin("10ms", pieces=4), 10, mapping="static"),
    noise=[dt.Periodic("10us", "5us", cores=0)],
)


def assert_same(one, other):
    for field in dataclasses.fields(one):
        assert np.array_equal(getattr(one, field.name), getattr(other, field.name)), field.name


def bars(ax, label):
    """Row, start and end of all that has the colour of this entry of the legend."""
    (colour,) = (c.get_facecolor() for c in ax.collections if c.get_label() == label)
    alike = [c for c in ax.collections if np.array_equal(c.get_facecolor(), colour)]
    boxes = [path.get_extents() for each in alike for path in each.get_paths()]
    return [(round(box.y0), box.x0, box.x1) for box in boxes]


def test_tasks_come_back_whole(tmp_path):
    result = dt.run(NOISY, tmp_path / "run.h5", timeline=1)
    loaded = dt.load(tmp_path / "run.h5")
    assert loaded.experiment == NOISY
    assert_same(loaded.tasks, result.tasks)
    with h5py.File(tmp_path / "run.h5") as file:
        assert (file["tasks/work"][:] == np.array([4, 2, 3, 0, 4, 1]) * 10**12).all()


def test_a_file_of_version_1_loads_and_runs_again():
    loaded = dt.load(Path(__file__).parents[1] / "formats/tasks-v1.h5")
    assert loaded.experiment == NOISY.replace(app=QUIET.app)
    assert (loaded.runtime, loaded.baseline) == pytest.approx((14, 10), abs=0.1)
    # In the stored run every task went to its own core, even to one that had a detour.
    assert_same(loaded.tasks, dt.run(NOISY, timeline=[0]).tasks)
    assert dt.run(loaded.experiment).tasks.count == loaded.tasks.count


@pytest.mark.parametrize(
    ("asked", "nodes"), [(1, [0]), (6, [0, 2]), ([7, 8, 19], [1, 3]), (True, [0, 1, 2, 3])]
)
def test_a_timeline_holds_whole_nodes(asked, nodes):
    result = dt.run(QUIET, timeline=asked)
    assert result.timeline.ranks == tuple(5 * node + core for node in nodes for core in range(5))
    assert sorted(set(result.tasks.timeline[:, 0])) == nodes


def test_the_commands_print_utilization_by_thread(tmp_path):
    dt.run(QUIET, tmp_path / "run.h5")
    rows = [line.split() for line in detour("show", tmp_path / "run.h5").stdout.splitlines()]
    assert ["application", "2", "30.00%", "20.00%", "40.00%"] in rows
    found = json.loads(detour("show", tmp_path / "run.h5", "--json").stdout)["tasks"]
    assert found["count"] == 12
    assert {name: own["mean"] for name, own in found["utilization"].items()} == pytest.approx(
        {"application": 0.3, "utility": 0.3, "communication": 0, "main": 0.4, "accelerator": 0.1}
    )


def test_a_sweep_varies_the_runtime_and_the_graph(tmp_path):
    study = FORKS.replace(noise=(), app=FORKS.app.replace(mapping="dynamic"))
    vary = {"app.window": [1, 64], "app.graph.pieces": [1, 2]}
    dt.sweep(study, vary=vary, out=tmp_path / "sweep.h5", workers=1)
    sweep = dt.load(tmp_path / "sweep.h5")
    table = sweep.to_pandas()
    assert list(table["tasks.application.utilization"]) == pytest.approx([0.25, 0.25, 1, 1])
    assert list(table["tasks.count"]) == [r.tasks.count for r in sweep] == [160, 320, 160, 320]


def test_the_timeline_has_a_row_for_each_core_and_a_colour_for_each_kind():
    ax = analysis.plot_timeline(dt.run(NOISY, timeline=[10]), Figure().subplots())
    ax.figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        "node 2: application 0",
        "application 1",
        "utility 2",
        "communication 3",
        "main 4",
        "accelerator",
    ]
    nine, ten, end = (pytest.approx(time, abs=0.1) for time in (9, 10, 14))
    assert bars(ax, "flux") == [(0, 1, nine), (1, 2, 4)]
    assert bars(ax, ODD.replace("$", r"\$")) == [(5, nine, ten)]
    assert bars(ax, "analysis") == [(2, 0, 1), (2, 1, 2), (2, 2, 3)]
    assert bars(ax, "main thread") == [(4, ten, end)]
    for label, core, stolen in (("noise[0] Periodic", 0, 7), ("noise[1] Periodic", 3, 1.4)):
        rows, starts, ends = np.transpose(bars(ax, label))
        assert (set(rows), sum(ends - starts)) == ({core}, pytest.approx(stolen, abs=0.1))


def test_the_shortest_of_many_kinds_share_a_colour():
    graph = tasks.Graph([tasks.Task(name, i + 1) for i, name in enumerate("abcdefghi")])
    result = dt.run(QUIET.replace(app=dt.Tasks(graph)), timeline=1)
    ax = analysis.plot_timeline(result, Figure().subplots())
    assert ax.get_legend_handles_labels()[1] == [*"cdefghi", "other tasks"]
    assert bars(ax, "other tasks") == [(0, 0, 1), (1, 0, 2)]


def test_utilization_has_a_bar_for_each_core():
    ax = analysis.plot_utilization(dt.run(QUIET), Figure().subplots())
    assert [bar.get_height() for bar in ax.patches] == pytest.approx([0.4, 0.2, 0.3, 0, 0.4, 0.1])
    with pytest.raises(dt.DetourError, match="no Tasks"):
        analysis.plot_utilization(dt.run(QUIET.replace(app=dt.BSP(1, 1))))


def test_perfetto_names_the_tasks_and_their_threads(tmp_path):
    dt.run(NOISY, tmp_path / "run.h5")
    detour("timeline", tmp_path / "run.h5", "--ranks", 1, "-o", tmp_path / "run.json")
    events = json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = {(tracks[e["tid"]], e["name"], e["dur"]) for e in events if e["ph"] == "X"}
    assert slices >= {
        ("application 1", "flux 2.0", 2e6),
        ("application 0: detours", "noise[0] Periodic", 1e5),
        ("utility 2", "analysis", 1e6),
        ("accelerator", f'{ODD} "é"', 1e6),
    }


def test_the_report_has_a_section_and_names_stay_text(tmp_path):
    analysis.write_report(dt.run(NOISY, timeline=1), tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text()
    assert "12 tasks ran on 4 nodes" in page
    assert "recorded cores" in page
    assert "left out" not in page
    assert "<b>" not in page


def test_explain_places_the_detours_on_their_cores():
    found = [(c.stolen, c.delayed, c.reached) for c in analysis.explain(dt.run(NOISY)).causes]
    assert found[0] == pytest.approx((7 / 5, 4 / 5, 4), rel=0.025)
    assert found[1] == pytest.approx((1.4 / 5, 0, 0), rel=0.025)


@pytest.mark.parametrize("core", [0, 3])
def test_explain_samples_all_cores_of_a_node_alike(core):
    machine = dt.Machine(64, ranks_per_node=4, network=FREE)
    noise = [dt.Periodic("1ms", "100us", cores=core)]
    result = dt.run(dt.Experiment(machine, dt.BSP("9ms", 10), noise=noise))
    (cause,) = analysis.explain(result).causes
    assert cause.stolen == pytest.approx(0.1 * result.runtime / 4, rel=0.01)


def test_a_prediction_gives_the_closed_form_of_a_static_mapping():
    assert analysis.predict(dt.run(FORKS), 96).slowdown == pytest.approx(2, rel=0.001)


def test_a_profile_takes_noise_that_is_aimed_at_a_thread():
    source = dt.Periodic("10us", "5us", cores="utility")
    study = FORKS.replace(noise=[source])
    profile = analysis.noise_profile(study, 24, intervals=["10ms"], iterations=20)
    assert profile.slowdowns == pytest.approx([2], rel=0.001)
    with pytest.raises(dt.DetourError, match="Give an Experiment"):
        analysis.noise_profile(source.replace(cores=0))


def test_advice_compares_tasks_with_their_own_draws():
    study = FORKS.replace(
        app=dt.Tasks(tasks.ForkJoin(dt.Exponential("10ms")), 3),
        noise=(),
        enclaves=[dt.Enclave("idle", dt.Periodic("10ms", "1ms"), cores="utility")],
    )
    advice = analysis.advise(study, tolerance="5%", ranks=48, workers=1)
    assert advice.options["best_effort"].high == 1
