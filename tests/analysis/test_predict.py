import json
import math

import numpy as np
import pytest
from support.command import detour
from support.studies import ANALYTICS, USUAL, netgauge, study

import detour as dt
from detour import analysis


def test_exponential_times_predict_the_exact_mean_maximum():
    result = dt.run(study(512, dt.Exponential(10), 4000))
    ahead = analysis.predict(result, ranks=16_384, method="gev")
    assert ahead.runtime / 4000 == pytest.approx(102.8131, rel=0.03)
    assert ahead.low < ahead.runtime < ahead.high
    assert ahead.slowdown == 1


def test_a_quiet_run_grows_by_its_collective_alone():
    ahead = analysis.predict(dt.run(study(64, network=USUAL)), ranks=2**30)
    assert ahead.runtime == ahead.low == ahead.high == pytest.approx(5 * (1e-3 + 30 * 5.5e-6))


def test_degenerate_intervals_are_simulated_instead():
    small = study(64, "100ms", 100, network=USUAL, enclaves=[ANALYTICS])
    ahead = analysis.predict(dt.run(small), ranks=4096)
    direct = dt.run(small.replace(machine=small.machine.replace(nodes=4096), seed=77))
    assert ahead.method == "simulate"
    assert ahead.slowdown == pytest.approx(direct.slowdown, rel=0.03)


def test_a_law_without_a_mean_gives_no_confident_number():
    result = dt.run(study(16, dt.Pareto(0.8, "1ns"), 500))
    with pytest.warns(dt.DetourWarning, match="no finite mean"):
        assert analysis.predict(result, 4096, method="gev").high == math.inf


@pytest.mark.parametrize(
    "arguments", [{"ranks": 0}, {"ranks": "many"}, {"ranks": 8, "method": "guess"}]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(dt.DetourError, match=r"ranks|method"):
        analysis.predict(dt.run(study()), **arguments)


@pytest.mark.parametrize(
    "app",
    [
        dt.Loop([dt.Wavefront("1ms", 8, 2), dt.Allreduce()], 5),
        dt.BSP("10us", 50, dt.Gather(8, "linear")),
        dt.BSP("10us", 50, dt.Barrier(groups=dt.Groups(4))),
        dt.Loop([dt.Repeat([dt.Compute("1ms"), dt.Barrier()], 3)], 20),
    ],
    ids=["wavefront", "rooted", "groups", "several"],
)
def test_an_iteration_that_is_not_one_maximum_is_simulated(app):
    small, large = (dt.run(dt.Experiment(dt.Machine(n, network=USUAL), app)) for n in (16, 256))
    assert analysis.predict(small, 256).runtime == pytest.approx(large.runtime, rel=1e-12)
    with pytest.warns(dt.DetourWarning, match="not one maximum"):
        forced = analysis.predict(small, 256, method="gev")
    assert (forced.low, forced.high) == (0, math.inf)


def test_a_trace_is_predicted_by_replaying_it(data):
    app = dt.MPITrace(data("liballprof/bcast"))
    small, large = (dt.run(dt.Experiment(dt.Machine(n, network=USUAL), app)) for n in (4, 256))
    assert analysis.predict(small, 256).runtime == pytest.approx(large.runtime, rel=1e-12)


def test_too_few_iterations_ask_for_more():
    short = dt.Experiment(dt.Machine(4, network=USUAL), dt.BSP(dt.Exponential("1ms"), 3))
    with pytest.raises(dt.DetourError, match="Run at least 5 iterations"):
        analysis.predict(dt.run(short), 64, method="gev")


@pytest.mark.parametrize(
    ("law", "unit", "theory", "paper", "tolerance"),
    [
        *(
            (dt.Exponential(k), k / 10, (0, 62.383, 10), paper, (0.06, 0.017, 0.076))
            for k, paper in [
                (10, (0.01, 62.2576, 9.755)),
                (40, (0.01, 248.757, 39.019)),
                (160, (0.01, 994.806, 156.0348)),
            ]
        ),
        *(
            (dt.Pareto(3, k), k / 10, (1 / 3, 80, 26.667), paper, (0.08, 0.037, 0.092))
            for k, paper in [
                (10, (0.37, 80.662, 27.218)),
                (20, (0.37, 161.131, 54.451)),
                (40, (0.37, 322.158, 108.891)),
            ]
        ),
    ],
)
def test_tables_4_1_and_4_2_of_the_dissertation(law, unit, theory, paper, tolerance):
    fit = analysis.fit_gev(dt.run(study(512, law, 1000), baseline=False).intervals)
    for shape, location, scale in ((theory[0], theory[1] * unit, theory[2] * unit), paper):
        assert fit.shape == pytest.approx(shape, abs=tolerance[0])
        assert fit.location == pytest.approx(location, rel=tolerance[1])
        assert fit.scale == pytest.approx(scale, rel=tolerance[2])


def test_emma_is_low_for_a_heavy_tail_where_the_exact_mean_is_not():
    runs = [dt.run(study(512, dt.Pareto(3, "10ms"), 1000, seed=seed)) for seed in range(30)]
    assert analysis.predict(runs, 16_384, method="gev").runtime == pytest.approx(343.9269, rel=0.04)
    emma = analysis.predict(runs, 16_384, method="emma")
    assert emma.runtime == pytest.approx(0.895 * 343.9269, rel=0.04)


def test_emma_smooths_short_intervals_under_noise_and_says_so():
    result = dt.run(study(512, "1ms", 1000, noise=[dt.Gaussian("5ms", "1ms", "100us", "20us")]))
    with pytest.warns(dt.DetourWarning) as said:
        ahead = analysis.predict(result, 4096, method="emma")
    assert any("smoothing" in str(warning.message) for warning in said)
    by_hand = [result.intervals[i : i + 5].mean() for i in range(996)]
    assert ahead.fit.maxima == pytest.approx(by_hand)


def test_a_check_simulates_the_target_and_tells_of_a_miss():
    result = dt.run(study(64, "100ms", 100, enclaves=[ANALYTICS], network=USUAL))
    with pytest.warns(dt.DetourWarning, match="inside the collective"):
        assert analysis.predict(result, 4096, method="bounds").check is None
    random = dt.run(study(64, dt.Exponential("1ms"), 2000))
    checked = analysis.predict(random, 512, method="gev", check=True)
    assert (checked.method, checked.check.method) == ("gev", "simulate")
    assert checked.error == pytest.approx(checked.runtime / checked.check.runtime - 1)
    assert abs(checked.error) < 0.03
    rare = dt.run(study(4, "1ms", 50, noise=[dt.Periodic("1000s", "1s")]))
    with pytest.warns(dt.DetourWarning) as said:
        missed = analysis.predict(rare, 16_384, method="gev", check=True)
    assert missed.error < -0.9
    assert any("degenerate" in str(warning.message) for warning in said)


def test_a_target_too_large_to_run_whole_runs_fewer_iterations(monkeypatch):
    monkeypatch.setattr("detour.analysis._predict.simulate._MOST_COST", 1e6)
    small = study(64, "100ms", 1000, enclaves=[ANALYTICS], scheduler=dt.Gang())
    ahead = analysis.predict(dt.run(small), 4096)
    assert "244 of the 1,000" in ahead.reason
    assert ahead.slowdown == pytest.approx(1.02501, abs=0.005)


def test_measured_intervals_are_fitted_as_one_law_or_each_on_its_own():
    random = np.random.default_rng(1)
    harmonic = np.sum(1 / np.arange(1, 4097))
    alike = analysis.Intervals(random.exponential(1, (3000, 256)).max(axis=1), 256)
    with pytest.warns(dt.DetourWarning, match="cannot hold its rarest detours"):
        assert analysis.predict(alike, 4096).runtime == pytest.approx(3000 * harmonic, rel=0.03)
    means = np.array([0.001, 1, 0.1, 2])
    runs = random.exponential(1, (500, 4, 256)).max(axis=2) * means
    ahead = analysis.predict(analysis.Intervals(runs, 256), 4096)
    assert ahead.low < means.sum() * harmonic < ahead.high < 1.3 * ahead.low
    assert ahead.slowdown is None


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        (lambda: analysis.Intervals([1] * 50, 4), {}, "constant"),
        (lambda: analysis.Intervals(range(50), 4), {"method": "simulate"}, "needs an experiment"),
        (lambda: analysis.Intervals(range(50), 4), {"method": "hybrid"}, "noise_profile"),
        (lambda: analysis.Intervals([[1, 2], [3, 4]], 4), {}, "2 runs are too few"),
        (lambda: [dt.run(study()), dt.run(study(8))], {}, "more than the seed"),
        (lambda: [dt.run(study())] * 2, {}, "one seed"),
        (lambda: [1.5, 2.5], {}, "no Result"),
        (lambda: dt.run(study()), {"threshold": "1ms"}, "does not use it"),
        (lambda: dt.run(study(), baseline=False), {"method": "hybrid"}, "no baseline"),
    ],
)
def test_what_a_method_cannot_use_is_refused(source, arguments, message):
    with pytest.raises(dt.DetourError, match=message):
        analysis.predict(source(), 64, **arguments)


@pytest.mark.parametrize("iterations", [1, 2])
def test_one_or_two_random_intervals_are_not_taken_for_constant(iterations):
    ahead = analysis.predict(dt.run(study(16, dt.Exponential("1ms"), iterations)), 1024)
    harmonic = np.sum(1 / np.arange(1, 1025))
    assert ahead.runtime == pytest.approx(iterations * harmonic / 1e3, rel=0.1)


def test_simulating_a_law_without_a_mean_gives_no_confident_number():
    with pytest.warns(dt.DetourWarning, match="no finite mean"):
        ahead = analysis.predict(dt.run(study(16, dt.Pareto(0.8, "1ns"), 500)), 64)
    assert (ahead.method, ahead.high) == ("simulate", math.inf)


def test_messages_that_overlap_with_a_random_wait_are_not_added_to_it():
    small = study(64, dt.Exponential("5us"), 1000, network=USUAL)
    truth = dt.run(small.replace(machine=small.machine.replace(nodes=1024), seed=77)).runtime
    assert analysis.predict(dt.run(small), 1024).runtime == pytest.approx(truth, rel=0.01)
    with pytest.warns(dt.DetourWarning, match="overlap"):
        forced = analysis.predict(dt.run(small), 1024, method="gev")
    assert forced.low < truth < forced.high


def test_a_fit_to_a_trace_says_that_its_collectives_grow(data):
    small = dt.Experiment(dt.Machine(4, network=USUAL), dt.MPITrace(data("liballprof/bcast")))
    with pytest.warns(dt.DetourWarning, match="trace's collectives"):
        analysis.predict([dt.run(small.replace(seed=i)) for i in range(5)], 64, method="gev")


def test_the_command_checks_a_run_that_takes_no_time(tmp_path):
    dt.run(study(4, 0), out=tmp_path / "run.h5")
    assert "simulated" in detour("predict", "run.h5", "--ranks", 8, "--check", cwd=tmp_path).stdout


def test_the_block_size_test_passes_a_good_law_and_fails_a_mixture():
    random = np.random.default_rng(0)
    good = analysis.choose_block_size(random.exponential(1, 512_000), 16_384)
    assert good.size <= 64
    assert good.p_values[good.size] >= 0.05 > max([0, *list(good.p_values.values())[:-1]])
    rare = study(32, "1ms", 1000, noise=[dt.Periodic("120s", "1s")])
    assert analysis.choose_block_size(rare, 16_384, sizes=[32, 64]).size is None
    joined = analysis.choose_block_size(dt.run(study(32, dt.Exponential(1), 2000)), 4096)
    assert min(joined.p_values) == 32
    with pytest.raises(dt.DetourError, match="no multiple of 32"):
        analysis.choose_block_size(dt.run(rare), 4096, sizes=[48])


def test_the_command_predicts_from_a_table_and_adds_a_traces_noise(tmp_path):
    (tmp_path / "times.csv").write_text("time (ms)\n" + "10\n" * 40)
    (tmp_path / "noise.out").write_text(netgauge([(0, 1e6), (1e8, 1)]))
    arguments = ("--ranks", 16_384, "--measured-ranks", 64, "--noise", "noise.out", "--json")
    found = json.loads(detour("predict", "times.csv", *arguments, cwd=tmp_path).stdout)
    assert (found["method"], found["slowdown"]) == ("hybrid", pytest.approx(1.1, abs=1e-4))
    rows = json.loads(detour("profile", "noise.out", "--json", cwd=tmp_path).stdout)
    assert [row["interval"] for row in rows[::15]] == [1e-4, 10]


@pytest.mark.parametrize("method", ["auto", "gev", "simulate"])
def test_a_prediction_keeps_the_warnings_of_its_run(method):
    more = {"enclaves": [ANALYTICS], "scheduler": dt.EDF("10ms", 0.01)}
    with pytest.warns(dt.DetourWarning, match="backlog grows"):
        result = dt.run(study(8, dt.Normal("100ms", "10ms"), 100, **more))
    with pytest.warns(dt.DetourWarning) as said:
        ahead = analysis.predict(result, 16, method=method)
    assert ahead.warnings.count(result.warnings[0]) == 1
    assert [str(warning.message) for warning in said] == list(ahead.warnings)


def test_fewer_ranks_are_simulated_and_a_fit_to_them_is_honest():
    network, sync = dt.LogGOPS(L="20us", o=0, g=0, G=0), dt.Allreduce(algorithm="binomial")
    large, small = (
        study(n, dt.Normal("100us", "10us"), 200, network=network, sync=sync) for n in (512, 4)
    )
    truth = np.mean([dt.run(small.replace(seed=900 + i)).runtime for i in range(50)])
    result = dt.run(large)
    ahead = analysis.predict(result, 4)
    assert ahead.low < truth < ahead.high < 1.02 * ahead.low
    with pytest.warns(dt.DetourWarning, match="overlap"):
        forced = analysis.predict(result, 4, method="gev")
    assert forced.low < truth < forced.high


def test_a_fit_that_leaves_much_open_gives_way_to_a_simulation():
    ahead = analysis.predict(dt.run(study(8, dt.Exponential("1ms"), 300)), 512)
    assert ahead.method == "simulate"
    assert ahead.runtime == pytest.approx(0.3 * np.sum(1 / np.arange(1, 513)), rel=0.01)
    assert ahead.high < 1.02 * ahead.low
