"""Described training jobs, against closed forms and a plain reference."""

import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from support.fabrics import ROUND, fabrics
from support.training_jobs import FREE, job, step_ends

import detour as dt
from detour._engines import embedded

SMALL = dt.Training(
    data=2, pipeline=4, microbatches=6, forward="40ms", backward="80ms", iterations=3
)
WIRE = dt.LogGOPS(L="3us", o=0, g=0, G="1ns")
NOISE = [dt.Periodic("170ms", "9ms"), dt.Poisson("300ms", "20ms")]


def runtime(study):
    return dt.run(study, baseline=False).runtime


@st.composite
def jobs(draw, unit="ms", **more):
    stages = draw(st.integers(1, 4))
    time = st.sampled_from([6, 12, 48]).map(lambda count: f"{count}{unit}")
    times = time | st.lists(time, min_size=stages, max_size=stages)
    return draw(
        st.builds(
            dt.Training,
            data=st.sampled_from([1, 2, 3, 6]),
            pipeline=st.just(stages),
            tensor=st.integers(1, 3),
            microbatches=st.integers(1, 5),
            forward=times,
            backward=times,
            optimizer=st.just(0) | times,
            schedule=st.sampled_from(["1f1b", "gpipe"]),
            layers=st.integers(1, 3),
            algorithm=st.sampled_from(["halving", "ring"]),
            iterations=st.just(2),
            **more,
        )
    )


@pytest.mark.parametrize("schedule", ["1f1b", "GPipe"])
@pytest.mark.parametrize(("stages", "microbatches"), [(1, 1), (1, 5), (4, 2), (4, 4), (8, 16)])
def test_a_quiet_pipeline_takes_its_microbatches_and_its_bubble(schedule, stages, microbatches):
    app = SMALL.replace(pipeline=stages, microbatches=microbatches, schedule=schedule, tensor=2)
    for each in (app, app.replace(activations="32MiB", gradients="2GB")):
        expected = [(microbatches + stages - 1) * 0.12] * 3
        assert dt.run(job(each)).intervals == pytest.approx(expected, rel=1e-12)


@settings(max_examples=60)
@given(jobs(), st.integers(0, 99))
def test_steps_end_as_in_the_plain_reference(app, seed):
    noise = [*NOISE, dt.Slow(0.5, ranks=[seed % app.ranks])]
    enclaves = [dt.Enclave("log", dt.Periodic("90ms", "7ms"))]
    study = job(app, noise=noise, enclaves=enclaves, scheduler=dt.EDF("20ms", 0.2), seed=seed)
    found = dt.run(study, baseline=False)._measured.intervals
    assert np.cumsum(found).tolist() == step_ends(study)


sizes = st.sampled_from([0, 3, 50])


@settings(max_examples=60)
@given(
    jobs("ps", activations=sizes, gradients=sizes, partial_sums=sizes),
    fabrics,
    st.sampled_from([1, 2, 3, 4, 6]),
)
def test_lockstep_gives_the_times_of_scripts(app, network, per_node):
    app = app.replace(backward=dt.Exponential("30ps"))
    noise = [dt.Periodic("170ps", "20ps")]
    study = job(app, network, math.gcd(per_node, app.ranks), noise=noise)
    setting, _ = embedded._setting(study, study._node_model(), ())
    scripts = app._scripts(app.ranks, study.seed, study.machine._lowering())
    expected = setting.run_scripts(scripts, 1, lambda _: None)[0]
    assert dt.run(study, baseline=False)._measured.finish_times.tolist() == expected.tolist()


def test_threads_change_nothing():
    app = SMALL.replace(data=750, pipeline=3, tensor=2, activations="1MB", gradients="9MB")
    study = job(app.replace(iterations=2), ROUND, 4, noise=NOISE[:1])
    one, two = (dt.run(study, workers=count, baseline=False) for count in (1, 2))
    assert np.array_equal(one.finish_times, two.finish_times)


@pytest.mark.parametrize(
    ("replicas", "algorithm", "rounds"),
    [(8, "halving", 6), (12, "halving", 8), (7, "halving", 6), (12, "ring", 22)],
)
def test_gradients_take_a_rings_bytes_on_any_number_of_replicas(replicas, algorithm, rounds):
    size = 168_000_000
    app = dt.Training(data=replicas, forward=0, backward=0, gradients=size, algorithm=algorithm)
    expected = 2 * (replicas - 1) / replicas * size * 1e-9 + rounds * (3e-6 - 1e-9)
    assert runtime(job(app, WIRE)) == pytest.approx(expected, rel=1e-9)


def test_activations_and_partial_sums_take_their_time_on_the_wire():
    app = dt.Training(data=1, pipeline=3, forward="1s", backward="2s", activations="10MB")
    assert runtime(job(app, WIRE)) - 9 == pytest.approx(4 * 0.01, rel=0.01)
    app = dt.Training(data=1, tensor=4, forward="1s", backward="2s", layers=5, partial_sums="10MB")
    assert runtime(job(app, WIRE)) - 3 == pytest.approx(2 * 5 * 1.5 * 0.01, rel=0.01)


def test_a_nodes_ranks_share_its_nic():
    fabric = ROUND.replace(within=[dt.SizeClass(L="0.2us")], copy_bandwidth=None)
    app = dt.Training(data=4, pipeline=2, forward=0, backward=0, activations="100MB")
    assert runtime(job(app, fabric, 1)) == pytest.approx(2 * 0.01, rel=0.01)
    assert runtime(job(app, fabric, 4)) == pytest.approx(2 * 0.04, rel=0.01)
    # A node sends the gradients of one rank, however many it has.
    app = dt.Training(data=30, forward=0, backward=0, gradients="1GB")
    assert runtime(job(app, fabric, 6)) == pytest.approx(2 * 4 / 5 * 0.1, rel=0.01)


def test_drawn_times_have_their_law_and_go_by_the_microbatch():
    law = dt.Uniform("10ms", "30ms")
    app = dt.Training(data=1, microbatches=4, forward=law, backward=law, iterations=2000)
    steps = dt.run(job(app)).intervals
    assert (steps.mean(), steps.std()) == pytest.approx((0.16, 0.02 * (8 / 12) ** 0.5), rel=0.04)
    same = app.replace(schedule="gpipe", layers=3)
    assert np.array_equal(dt.run(job(same)).intervals, steps)
    assert not np.array_equal(dt.run(job(app, seed=1)).intervals, steps)


@pytest.mark.parametrize("network", [FREE, pytest.param(dt.Merlin(), marks=pytest.mark.sst)])
@pytest.mark.parametrize(
    ("data", "ranks", "message"),
    [
        (2, 12, r"^machine: it has 12 ranks.* 2 × 4 × 1 = 8\. Give it that many, or .* data=3"),
        (2, 9, r"= 8\. Give it that many\.$"),
        (None, 9, "such as 8 or 12"),
    ],
)
def test_a_machine_of_another_size_is_told_what_would_do(network, data, ranks, message):
    with pytest.raises(dt.DetourError, match=message):
        dt.run(dt.Experiment(dt.Machine(ranks, network=network), SMALL.replace(data=data)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"forward": ["1ms", "2ms"]}, "forward: it has 2 times for 4 stages"),
        ({"backward": ["1ms", "2ms", "soon", "1ms"]}, r"backward\[2\]"),
        ({"schedule": "zero-bubble"}, "schedule: .*1f1b"),
        ({"microbatches": 10**6}, "microbatches: .*Lower"),
    ],
)
def test_a_wrong_field_is_named(change, message):
    with pytest.raises(dt.DetourError, match=message):
        SMALL.replace(**change)


def test_it_survives_toml_and_fills_each_machine_of_a_sweep(tmp_path):
    app = SMALL.replace(data=None, forward=["40ms", dt.Normal("40ms", 0), "40ms", "40ms"])
    study = dt.Experiment(dt.Machine(4, network=FREE), app)
    study.to_file(tmp_path / "job.toml")
    assert dt.Experiment.from_file(tmp_path / "job.toml") == study
    found = dt.sweep(study, {"machine.nodes": [4, 12], "app.microbatches": [1, 5]}, workers=1)
    assert [each.runtime for each in found] == pytest.approx([1.44, 2.88] * 2)


def test_its_goal_export_takes_as_long(tmp_path):
    study = job(SMALL.replace(forward=["1ms", "2ms", "3ms", "9ms"], activations=900), WIRE)
    study.app.to_goal(tmp_path / "job.goal", study.machine)
    exported = study.replace(app=dt.Goal(tmp_path / "job.goal"))
    assert runtime(exported) == pytest.approx(runtime(study), rel=1e-4)


@pytest.mark.filterwarnings("ignore::detour.DetourWarning")
def test_a_prediction_adds_replicas():
    study = job(SMALL, noise=NOISE[:1])
    found = dt.analysis.predict(dt.run(study), 64)
    larger = [job(SMALL.replace(data=16), noise=NOISE[:1], seed=seed) for seed in range(100, 110)]
    assert found.runtime == pytest.approx(np.mean(list(map(runtime, larger))), rel=0.01)


@pytest.mark.filterwarnings("ignore::detour.DetourWarning")
@pytest.mark.parametrize("data", [4, None])
@pytest.mark.parametrize(("per_node", "near"), [(1, (999, 1002)), (4, (996, 1008))])
def test_a_prediction_offers_the_nearest_sizes_that_work(data, per_node, near):
    app = dt.Training(data=data, pipeline=3, forward="1ms", backward="2ms")
    result = dt.run(
        dt.Experiment(dt.Machine(12 // per_node, ranks_per_node=per_node, network=FREE), app)
    )
    with pytest.raises(dt.DetourError, match=f"such as {near[0]:,} or {near[1]:,}"):
        dt.analysis.predict(result, 1000)
    for ranks in near:
        assert dt.analysis.predict(result, ranks).runtime == pytest.approx(0.009)


@pytest.mark.filterwarnings("ignore::detour.DetourWarning")
def test_it_can_be_compared_and_advised_on():
    study = job(SMALL, enclaves=[dt.Enclave("log", dt.Periodic("1s", "50ms"))])
    table = dt.compare({"free": study, "gang": study.replace(scheduler=dt.Gang())}, seeds=5)
    assert table.best.name == "gang"
    advice = dt.analysis.advise(study, tolerance="8%", ranks=16)
    assert advice.ranks == 16
    assert any(option.suffices for option in advice.options.values())


@pytest.mark.sst
def test_sst_agrees_with_the_embedded_engine():
    app = SMALL.replace(tensor=2, forward=dt.Uniform("20ms", "60ms"), optimizer="5ms", layers=2)
    app = app.replace(activations="4KiB", gradients="64KiB")
    noise = [*NOISE, dt.Slow(0.7, ranks=[5])]
    found, expected = (
        dt.run(job(app, network, 2, noise=noise), baseline=False, workers=1).intervals
        for network in (dt.Merlin(), FREE)
    )
    assert found == pytest.approx(expected, rel=2e-3)
