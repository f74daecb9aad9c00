"""Where detour chooses a timeline's ranks, it takes those that held the others up."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from support.command import detour
from support.on_sst import merlin
from support.studies import USUAL, study

import detour as dt
from detour import tasks

TICK = dt.Periodic("1ms", "5us")
SYNCS = pytest.mark.parametrize("sync", [dt.Barrier(), dt.Halo(1024)], ids=["barrier", "halo"])


def one_detour(node, within, **more):
    """On that node alone."""
    none = dt.Periodic(within, 0)
    return dt.PerNode([none, dt.Periodic(within, "3ms"), none], [node, 1, 10**6], **more)


def recorded(experiment, count=4):
    return dt.run(experiment, timeline=count, baseline=False, workers=1)


def plotted(result):
    ax = dt.analysis.plot_timeline(result, Figure().subplots())
    return [int(label.get_text().replace(",", "")) for label in ax.get_yticklabels()], ax


@SYNCS
def test_slow_ranks_among_noisy_ones_come_first_and_worst_first(sync):
    noise = [TICK, dt.Slow(0.95, ranks=[777]), dt.Slow(0.9, ranks=[12_345])]
    timeline = recorded(study(2**14, "1ms", 20, network=USUAL, sync=sync, noise=noise)).timeline
    assert timeline.culprits[:2] == (12_345, 777)
    assert timeline.ranks == tuple(sorted(timeline.culprits))


@SYNCS
def test_the_rank_that_met_a_detour_is_found_and_not_those_that_waited_for_it(sync):
    experiment = study(2**14, "1ms", 8, network=USUAL, sync=sync, noise=[one_detour(9999, "8ms")])
    timeline = recorded(experiment).timeline
    assert timeline.culprits == (9999,)
    assert len(timeline.ranks) == 4


def test_one_detour_is_found_although_chance_makes_other_ranks_busier():
    timeline = recorded(
        study(256, dt.Normal("1ms", "200us"), 400, noise=[one_detour(99, "600ms")])
    ).timeline
    assert timeline.culprits[-1] == 99


def test_the_ranks_with_most_work_are_the_culprits_on_a_quiet_machine():
    experiment = study(64, dt.Exponential("1ms"), 10, network=USUAL)
    rank, activity, _, _, work = recorded(experiment, True).timeline.rows.T
    most = np.argsort(-np.bincount(rank, work * (activity == 0)))[:4]
    assert recorded(experiment).timeline.culprits == tuple(most)


def test_ranks_that_are_all_alike_are_taken_evenly():
    timeline = recorded(study(64, network=USUAL)).timeline
    assert (timeline.ranks, timeline.culprits) == ((0, 16, 32, 48), ())


@pytest.mark.parametrize(
    ("network", "schedule"),
    [
        (USUAL, "static"),
        (USUAL, "dynamic"),
        pytest.param(dt.Merlin(), "static", marks=pytest.mark.sst),
    ],
)
def test_a_detour_on_another_thread_counts(network, schedule):
    machine = dt.Machine(16, node=dt.Node(cores=2), threads_per_rank=2, network=network)
    app = dt.BSP(dt.Compute("1ms", schedule=schedule), 5)
    experiment = dt.Experiment(machine, app, noise=[one_detour(11, "5ms", cores=1)])
    assert recorded(experiment).timeline.culprits == (11,)


@pytest.mark.parametrize(
    ("kind", "network"),
    [
        *((kind, USUAL) for kind in ("wavefront", "goal", "tasks")),
        pytest.param("tasks", dt.Merlin(), marks=pytest.mark.sst),
    ],
)
def test_each_kind_of_application_finds_a_slow_node(tmp_path, kind, network):
    app = dt.Loop([dt.Wavefront("50us", 64, 2)], 2)
    if kind == "goal":
        app.to_goal(tmp_path / "sweep.goal", 16)
        app = dt.Goal(tmp_path / "sweep.goal")
    if kind == "tasks":
        app = dt.Tasks(tasks.Stencil("1ms", pieces=4), 3)
    cores = 4 if kind == "tasks" else 1
    noise = [dt.Slow(0.8, nodes=[13])]
    experiment = study(16 * cores, cores=cores, app=app, network=network, noise=noise)
    assert recorded(experiment, 1).timeline.ranks == tuple(range(13 * cores, 14 * cores))


@pytest.mark.sst
def test_ember_finds_a_slow_rank():
    app = dt.Ember("Allreduce iterations=3 compute=100000")
    assert recorded(merlin(8, app=app, noise=[dt.Slow(0.8, ranks=[5])]), 1).timeline.ranks == (5,)


def test_explain_takes_a_fair_sample_instead(tmp_path):
    experiment = study(64, "1ms", 100, network=USUAL, noise=[dt.Poisson("200ms", "2ms")])
    dt.run(experiment, tmp_path / "run.h5", timeline=4)
    result = dt.load(tmp_path / "run.h5")
    assert result.stolen_time[list(result.timeline.ranks)].mean() > 2 * result.stolen_time.mean()
    (cause,) = dt.analysis.explain(result).causes
    assert cause.stolen == pytest.approx(result.stolen_time.mean())


@pytest.mark.parametrize("asked", [True, 40])
def test_the_plot_picks_the_culprit_from_more_ranks_than_it_can_show(asked):
    experiment = study(100, "1ms", 30, network=USUAL, noise=[TICK, one_detour(99, "30ms")])
    ranks, _ = plotted(recorded(experiment, asked))
    assert (len(ranks), ranks[-1]) == (16, 99)


def test_of_many_long_iterations_the_plot_shows_one_that_a_recorded_rank_caused():
    experiment = study(512, "1ms", 200, network=USUAL, noise=[dt.Poisson("5s", "4ms")])
    result = recorded(experiment, 2)
    low, high = np.multiply(plotted(result)[1].get_xlim(), 1e12)
    _, _, start, end, work = result.timeline.rows.T
    assert (end - start - work)[(start >= low) & (end <= high)].max() > 2e9


def test_the_command_shows_the_slow_rank(tmp_path):
    experiment = study(1024, network=USUAL, noise=[dt.Slow(0.5, ranks=[777])])
    dt.run(experiment, tmp_path / "run.h5")
    detour("timeline", "run.h5", "-o", "run.json", cwd=tmp_path)
    events = json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    assert "rank 777" in {e["args"]["name"] for e in events if e["name"] == "process_name"}
