"""The embedded engine: against a plain one, against formulas, and against published factors."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from support import plain_engine
from support.studies import ANALYTICS, CNL, USUAL, ps, same, study

import detour as dt
from detour import _native

times = st.sampled_from([0, 1, 7, 40]).map(ps)
networks = st.builds(
    dt.LogGOPS,
    L=times,
    o=times,
    g=times,
    G=st.sampled_from([0, "0.25ps", "2ps"]),
    O=st.sampled_from([0, "0.5ps"]),
    S=st.sampled_from([4, 65535]),
)
loads = st.sampled_from(
    [
        {},
        {"noise": [dt.Periodic(ps(97), ps(13))]},
        {"noise": [dt.Bursts(ps(300), 4, ps(9), ps(3), skew=ps(5))]},
        {"noise": [dt.Periodic(ps(97), ps(13)), dt.Poisson(ps(50), ps(4))]},
        {"enclaves": [dt.Enclave("e", dt.Periodic(ps(200), ps(30)))], "scheduler": dt.Gang(ps(9))},
        {
            "enclaves": [dt.Enclave("e", dt.Periodic(ps(200), ps(30)))],
            "scheduler": dt.EDF(ps(20), 0.2),
        },
        {
            "enclaves": [dt.Enclave("e", dt.Poisson(ps(200), ps(9)))],
            "scheduler": dt.EDF(ps(20), 0.2),
        },
        {"noise": [dt.Periodic(ps(31), ps(3))], "scheduler": dt.SpaceShared(1, 3)},
    ]
)
computations = st.sampled_from([0, ps(5), ps(84), ps(1000), dt.Exponential(ps(60))])
syncs = st.builds(
    dt.Allreduce,
    size=st.sampled_from([0, 1, 9, 100]),
    algorithm=st.sampled_from(_native.algorithms_of("allreduce")),
)


def assert_equals_the_plain_engine(experiment):
    found = dt.run(experiment, baseline=False)._measured
    finish, stolen, ends = plain_engine.simulate(experiment)
    assert found.finish_times.tolist() == finish
    assert found.stolen_time.tolist() == stolen
    assert np.cumsum(found.intervals).tolist() == ends


@given(
    st.integers(1, 21), st.integers(1, 3), computations, networks, syncs, loads, st.integers(0, 99)
)
def test_the_fast_path_equals_the_plain_engine(nodes, cores, compute, network, sync, load, seed):
    assert_equals_the_plain_engine(
        study(nodes * cores, compute, 3, network=network, sync=sync, cores=cores, seed=seed, **load)
    )


@pytest.mark.parametrize("algorithm", ["dissemination", "recursive-doubling", "k-ary"])
@pytest.mark.parametrize("size", [8, 100_000])
def test_so_it_does_across_threads_and_pieces(algorithm, size):
    sync = dt.Allreduce(size, algorithm)
    noise = [dt.Periodic("100us", "7us")]
    assert_equals_the_plain_engine(study(4999, "30us", 2, network=USUAL, sync=sync, noise=noise))


@pytest.mark.parametrize(("ranks", "rounds"), [(1, 0), (2, 1), (5, 3), (1000, 10), (32_768, 15)])
def test_a_quiet_dissemination_takes_its_rounds(ranks, rounds):
    result = dt.run(study(ranks, 0, 1, network=CNL, sync=dt.Allreduce(size=1)))
    assert result.finish_times == pytest.approx(rounds * (2 * 2.87e-6 + 4.77e-6), abs=1e-15)


@pytest.mark.parametrize(
    ("ranks", "period", "duration", "factor"),
    [
        (32_768, "1ms", "100us", 5.12),
        (32_768, "10ms", "50us", 1.94),
        (1024, "100ms", "2.5ms", 62.6),
    ],
)
def test_noise_inside_one_collective_costs_the_known_factor(ranks, period, duration, factor):
    one = study(
        ranks, 0, 1, network=CNL, sync=dt.Allreduce(1), noise=[dt.Periodic(period, duration)]
    )
    factors = [dt.run(one.replace(seed=seed)).slowdown for seed in range(41)]
    assert np.median(factors) == pytest.approx(factor, rel=0.05)


def test_time_on_the_wire_feels_no_noise():
    large = study(4096, 0, 1, network=CNL.replace(S="2MiB"), sync=dt.Allreduce("1MiB"))
    assert dt.run(large.replace(noise=[dt.Periodic("1ms", "100us")])).slowdown == pytest.approx(
        1.02, abs=0.01
    )


@pytest.mark.parametrize(
    ("law", "truth"),
    [
        (dt.Exponential("1s"), stats.expon()),
        (dt.Pareto(3, "2s"), stats.pareto(3, scale=2)),
        (dt.Normal("10s", "1s"), stats.norm(10, 1)),
        (dt.Uniform("1s", "3s"), stats.uniform(1, 2)),
    ],
)
def test_computation_times_follow_their_law(law, truth):
    assert stats.kstest(dt.run(study(1, law, 5000)).intervals, truth.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    "scheduler",
    [dt.BestEffort(), dt.Gang("300us"), dt.EDF("10ms", 0.03), dt.EDF("7.001ms", 0.1, skew="1ms")],
)
def test_one_and_two_workers_agree_bit_for_bit(scheduler):
    experiment = study(
        5003,
        dt.Normal("20ms", "1ms"),
        6,
        network=USUAL,
        scheduler=scheduler,
        noise=[dt.Poisson("5ms", "20us")],
        enclaves=[ANALYTICS, dt.Enclave("log", dt.Gaussian("50ms", "5ms", "200us", "20us"))],
    )
    assert same(dt.run(experiment, workers=1), dt.run(experiment, workers=2))


def test_the_example_of_the_design(daint, tmp_path):
    experiment = study(
        16_384,
        "100ms",
        200,
        network=USUAL,
        sync=dt.Allreduce(size=8, algorithm="dissemination"),
        noise=[daint],
        enclaves=[ANALYTICS],
        scheduler=dt.EDF(period="10ms", utilization=0.03),
        seed=1,
    )
    result = dt.run(experiment, out=tmp_path / "run.h5", workers=2)
    assert result.baseline == pytest.approx(200 * (0.1 + 14 * 5.5007e-6))
    assert result.slowdown == result.runtime / result.baseline > 1 / (1 - 0.0244 - daint.cpu_share)
    assert result.intervals.sum() == pytest.approx(result.finish_times.max())
    assert (len(result.finish_times), len(result.intervals)) == (16_384, 200)
    assert dt.load(tmp_path / "run.h5").experiment == experiment
    assert (
        dt.run(experiment.replace(scheduler=dt.BestEffort()), baseline=False).runtime
        > result.runtime
    )


def test_noise_inside_a_real_collective_nearly_doubles_the_cost():
    bursts = [dt.Enclave("e", dt.Periodic("7s", "160ms"))]
    ideal, real = (
        dt.run(study(16_384, "150ms", 200, network=network, enclaves=bursts), baseline=False)
        for network in (dt.LogGOPS(0, 0, 0, 0), USUAL)
    )
    assert ideal.intervals.mean() == pytest.approx(0.310)
    assert real.intervals.mean() == pytest.approx(0.584, rel=0.03)
