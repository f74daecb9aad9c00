"""Predictions that need no fit, noise profiles, and the hybrid model."""

import numpy as np
import pytest
from support.studies import ANALYTICS, USUAL, study

import detour as dt
from detour import analysis

CHECKPOINT = dt.Periodic("120s", "1s")


def simulated(small, ranks, seeds=3):
    machine = small.machine.replace(nodes=ranks // small.machine.ranks_per_node)
    runs = (dt.run(small.replace(machine=machine, seed=100 + i)) for i in range(seeds))
    return np.mean([result.runtime for result in runs])


# Each row was worked out apart from detour. Times are milliseconds.
@pytest.mark.parametrize(
    ("noise", "work", "ranks", "run", "independent", "harmonic"),
    [
        (CHECKPOINT, 1, 1, 1.0084, 5.175, 1.008),
        (CHECKPOINT, 1, 64, 1.72, 226.9, 1.70),
        (CHECKPOINT, 1, 16_384, 994.7, 994.6, 994.6),
        (CHECKPOINT, 100, 128, 264, 548.2, 230.7),
        (CHECKPOINT, 100, 512, 914, 949.6, 820.8),
        (CHECKPOINT, 10_000, 512, 11_000, 11_000, 11_000),
        (ANALYTICS.work, 1, 512, 114.0, 114.2, 113.1),
        (ANALYTICS.work, 10_000, 16_384, 10_366, 10_366, 10_366),
        ("gcp", 0.1, 16_384, 0.255, 0.387, 0.235),
        ("gcp", 1, 16_384, 1.413, 1.504, 1.354),
        ("gcp", 100, 512, 101.358, 101.361, 101.356),
        ("daint", 1, 16_384, 1.2149, 1.2140, 1.2134),
    ],
)
def test_the_bounds_and_the_estimate_match_the_reference_table(
    data, noise, work, ranks, run, independent, harmonic
):
    source = dt.Trace(data(f"netgauge-noise/{noise}.out")) if isinstance(noise, str) else noise
    count = 100_000 if work < 100 else 1000
    result = dt.run(study(1, work / 1e3, count, noise=[source]))
    ahead = analysis.predict(result, ranks, method="bounds")
    expected = np.array([harmonic, independent]) * count / 1e3
    assert ahead.bounds == pytest.approx(expected, rel=2e-3)
    assert ahead.runtime == pytest.approx(run * count / 1e3, rel=0.03)
    assert ahead.low <= run * count / 1e3 <= ahead.high


@pytest.mark.parametrize(("compute", "tolerance"), [("100us", 0.1), ("100ms", 0.01), ("10s", 0.01)])
@pytest.mark.parametrize("load", ["bursts", "checkpoint", "alps", "gcp"])
def test_16384_ranks_follow_from_512_without_running_them(data, load, compute, tolerance):
    work = {"bursts": dt.Bursts("5s", 12, "20ms", "5ms"), "checkpoint": CHECKPOINT}
    source = work.get(load) or dt.Trace(data(f"netgauge-noise/{load}.out"))
    small = study(512, compute, 400 if compute == "100us" else 30, noise=[source])
    ahead = analysis.predict(dt.run(small), 16_384)
    assert ahead.method == "bounds"
    assert ahead.runtime == pytest.approx(simulated(small, 16_384, 2), rel=tolerance)


@pytest.mark.parametrize(
    "more",
    [
        {"noise": [dt.Poisson("10ms", "200us")]},
        {"noise": [dt.Periodic("1ms", "20us"), dt.Gaussian("1s", "100ms", "5ms", "1ms")]},
        {"enclaves": [ANALYTICS], "scheduler": dt.EDF("10ms", 0.03)},
        {"enclaves": [dt.Enclave("busy", dt.Busy())], "scheduler": dt.EDF("7ms", 0.1)},
        {"enclaves": [ANALYTICS], "scheduler": dt.SpaceShared(1, 16)},
        {"enclaves": [dt.Enclave("a", dt.Periodic("2s", "4ms"))], "cores": 8},
        {"enclaves": [dt.Enclave("a", dt.Periodic("2s", "4ms"), cores=[3])], "cores": 8},
    ],
    ids=["poisson", "two", "edf", "busy", "space", "node", "one-core"],
)
def test_the_estimate_agrees_with_the_engine(more):
    small = study(64, "10ms", 400, **more)
    ahead = analysis.predict(dt.run(small), 1024)
    assert ahead.method == "bounds"
    assert ahead.runtime == pytest.approx(simulated(small, 1024), rel=0.01)
    assert ahead.baseline == pytest.approx(4)


def test_detours_inside_a_real_collective_are_noticed():
    small = study(512, "150ms", 50, network=USUAL, noise=[dt.Periodic("7s", "160ms")])
    ahead = analysis.predict(dt.run(small), 16_384)
    assert ahead.method == "simulate"
    assert "inside the collective" in ahead.reason
    assert ahead.runtime / 50 == pytest.approx(0.584, rel=0.05)


def test_short_detours_in_a_real_collective_need_no_simulation():
    small = study(64, "1s", 20, network=USUAL, noise=[dt.Periodic("1ms", "20us")])
    ahead = analysis.predict(dt.run(small), 2048)
    assert ahead.method == "bounds"
    assert ahead.low <= simulated(small, 2048) <= ahead.high < 1.002 * ahead.low


def test_a_billion_ranks_need_no_run_of_that_size():
    ahead = analysis.predict(dt.run(study(64, "100ms", 100, enclaves=[ANALYTICS])), 2**30)
    assert ahead.slowdown == pytest.approx(2.22)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"enclaves": [ANALYTICS], "scheduler": dt.Gang()}, "aligned"),
        ({"compute": dt.Exponential("1ms"), "noise": [CHECKPOINT]}, "random"),
        ({"sync": dt.Halo(8)}, "all ranks"),
    ],
)
def test_the_bounds_are_refused_where_they_do_not_hold(more, message):
    with pytest.raises(dt.DetourError, match=message):
        analysis.predict(dt.run(study(8, **more)), 64, method="bounds")


def test_a_profile_follows_the_closed_form_on_and_between_its_lengths():
    profile = analysis.noise_profile(ANALYTICS.work, 2**20, iterations=50)
    assert (profile.intervals[0], profile.intervals[-1]) == (1e-4, 10)
    lengths = np.array([1e-6, 1e-4, 3.3e-3, 0.7, 10])
    waits = 0.122 * np.ceil(lengths / 4.878)
    assert profile.slowdown(lengths) == pytest.approx(1 + waits / lengths, rel=1e-3)


def test_the_dissertations_profile_interpolates_as_it_does():
    noise = dt.Gaussian("3s", "300ms", "100ms", "10ms")
    with pytest.warns(dt.DetourWarning):
        profile = analysis.noise_profile(noise, intervals=["10ms", "1s"], method="emma")
    short, long = profile.slowdowns
    assert profile.slowdown([1e-4, 0.1, 50]) == pytest.approx([short, (short * long) ** 0.5, long])
    assert long == pytest.approx(analysis.noise_profile(noise, intervals=[1]).slowdowns, rel=0.039)


def test_the_hybrid_model_predicts_intervals_of_many_lengths():
    lengths = [3e-4, 0.007, 0.04, 0.9]
    phases = [phase for length in lengths for phase in (dt.Compute(length), dt.Barrier())]
    truth = simulated(study(app=dt.Loop(phases, 25), noise=[CHECKPOINT]), 4096)
    measured = analysis.Intervals(lengths * 25, 64)
    ahead = analysis.predict(measured, 4096, profile=analysis.noise_profile(CHECKPOINT, 4096))
    assert (ahead.method, ahead.baseline) == ("hybrid", pytest.approx(25 * sum(lengths)))
    assert ahead.runtime == pytest.approx(truth, rel=0.02)


def test_the_hybrid_model_fits_long_intervals_and_looks_up_short_ones():
    noise = [dt.Gaussian("300ms", "30ms", "10ms", "1ms")]
    small = study(256, "100ms", 500, noise=noise)
    result, truth = dt.run(small), simulated(small, 2048, 1)
    fitted = analysis.predict(result, 2048, method="hybrid", threshold="50ms")
    assert fitted.runtime == pytest.approx(analysis.predict(result, 2048, method="gev").runtime)
    assert analysis.predict(result, 2048, method="hybrid").runtime == pytest.approx(truth, rel=0.01)


@pytest.mark.parametrize(
    ("small", "ranks"),
    [
        (study(16, 0, 100, network=USUAL, noise=[dt.Periodic("10ms", "250us")]), 1024),
        (study(8, "5ms", 500, noise=[dt.Periodic("10ms", "5ms")]), 2),
    ],
    ids=["no-computation", "in-step"],
)
def test_the_default_simulates_where_the_bounds_miss(small, ranks):
    ahead = analysis.predict(dt.run(small), ranks)
    assert ahead.runtime == pytest.approx(simulated(small, ranks, 10), rel=0.03)


def test_a_node_that_is_partly_filled_has_its_whole_enclave():
    result = dt.run(study(16, "100ms", 200, cores=8, enclaves=[ANALYTICS]))
    assert analysis.predict(result, 1).slowdown == pytest.approx(1 / (1 - 0.0244), rel=2e-3)


def test_the_hybrid_model_says_where_a_profile_does_not_describe_the_application():
    noise = [dt.Periodic("10ms", "250us")]
    small = study(64, dt.Exponential("1ms"), 300, noise=noise)
    with pytest.warns(dt.DetourWarning, match="random"):
        ahead = analysis.predict(dt.run(small), 2048, method="hybrid")
    assert ahead.runtime == pytest.approx(simulated(small, 2048), rel=0.1)
    pairs = dt.run(study(16, sync=dt.Barrier(groups=dt.Groups(2)), noise=noise))
    with pytest.warns(dt.DetourWarning, match="all ranks"):
        assert analysis.predict(pairs, 256, method="hybrid").high == np.inf


def test_a_profiles_noise_is_not_mistaken_for_the_experiments():
    result = dt.run(study(4, "1s"))
    profile = analysis.noise_profile(ANALYTICS.work, 256, intervals=[1], iterations=10)
    with pytest.raises(dt.DetourError, match="not the profile's"):
        analysis.predict(result, 256, profile=profile, check=True)
    with pytest.warns(dt.DetourWarning) as said:
        analysis.predict(result, 256, profile=profile, threshold="1ms")
    assert any("none from the profile" in str(warning.message) for warning in said)
