"""Schedulers under an ideal barrier, against formulas. Times are in milliseconds."""

import math

import numpy as np
import pytest
from support.studies import ANALYTICS, study

import detour as dt
from detour import _native

BUSY = dt.Enclave("busy", dt.Busy())


def intervals(ranks, work, iterations, **more):
    return dt.run(study(ranks, work / 1e3, iterations, **more), baseline=False).intervals * 1e3


def test_one_rank_from_a_random_start():
    T, d, w = 5000, 122, 1
    model = study(enclaves=[ANALYTICS])._node_model()
    excess = np.array([_native.Core(model, r).finish(0, 10**9) for r in range(200_000)]) / 1e9 - w
    assert np.mean(excess == 0) == pytest.approx((T - d - w) / T, abs=0.001)
    assert w + excess.mean() == pytest.approx(2.513, rel=0.03)
    assert excess.max() == d


@pytest.mark.parametrize(("work", "expected"), [(100, 222), (10_000, 10_366)])
def test_best_effort_pays_the_most_detours_that_fit(work, expected):
    assert expected == work + math.ceil(work / (5000 - 122)) * 122
    assert intervals(4096, work, 20, enclaves=[ANALYTICS]) == pytest.approx(expected, abs=1e-9)


def test_best_effort_at_short_intervals_matches_the_simulated_table():
    assert intervals(16_384, 1, 300, enclaves=[ANALYTICS]).mean() == pytest.approx(122.99, abs=0.1)


def test_gang_costs_the_analytics_share_alone():
    result = dt.run(study(1024, "100ms", 5000, enclaves=[ANALYTICS], scheduler=dt.Gang()))
    assert result.runtime == pytest.approx(500 / (1 - 0.0244), abs=0.122)
    assert result.enclaves["analytics"].latency.max == result.enclaves["analytics"].delay.max == 0


@pytest.mark.parametrize(
    ("work", "expected"),
    [(0.1, 0.4), (1, 1.3), (10, 10.6), (100, 103.3), (1000, 1031.2), (10_000, 10_309.3)],
)
def test_edf_takes_a_slice_in_every_period(work, expected):
    found = intervals(512, work, 1000, enclaves=[BUSY], scheduler=dt.EDF("10ms", "3%"))
    assert np.quantile(found, 1 / math.e) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("period", "share", "expected"),
    [
        ("10ms", 0.05, 105.5),
        ("10ms", 0.1, 112.0),
        ("100ms", 0.03, 106.0),
        ("1s", 0.03, 130),
        ("10s", 0.03, 400),
    ],
)
def test_edf_against_period_and_utilization(period, share, expected):
    found = intervals(4096, 100, 50, enclaves=[BUSY], scheduler=dt.EDF(period, share))
    assert np.median(found) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("work", "expected"), [(1, 1.3), (100, 103.3), (10_000, 10_251.8)])
def test_edf_with_periodic_work(work, expected):
    found = intervals(16_384, work, 20, enclaves=[ANALYTICS], scheduler=dt.EDF("10ms", 0.03))
    assert np.median(found) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(("enclave", "expected"), [(ANALYTICS, 1.025010), (BUSY, 1.030928)])
def test_aligned_edf_costs_what_it_lets_through(enclave, expected):
    aligned = study(64, "10s", 500, enclaves=[enclave], scheduler=dt.EDF("10ms", 0.03, skew=0))
    assert dt.run(aligned).slowdown == pytest.approx(expected, abs=1e-5)


def test_edf_delays_a_burst_by_its_slices():
    result = dt.run(study(64, "1s", 50, enclaves=[ANALYTICS], scheduler=dt.EDF("10ms", 0.03)))
    figures = result.enclaves["analytics"]
    assert figures.latency.max + figures.delay.max + 0.122 == pytest.approx(4.0602)
    assert figures.backlog.max == 0.122
    assert figures.cpu_share == pytest.approx(0.0244, rel=0.01)


def test_an_enclave_that_gets_too_little_is_warned_of():
    starved = study(8, "1s", 100, enclaves=[ANALYTICS], scheduler=dt.EDF("10ms", 0.02))
    with pytest.warns(dt.DetourWarning, match="'analytics'.*without bound"):
        result = dt.run(starved)
    figures = result.enclaves["analytics"]
    assert figures.overloaded
    assert figures.backlog.max == pytest.approx(0.0044 * result.runtime, abs=0.13)


def test_space_sharing_stretches_computation_and_analytics():
    result = dt.run(study(64, "1s", 50, enclaves=[ANALYTICS], scheduler=dt.SpaceShared(1, of=16)))
    assert result.slowdown == pytest.approx(16 / 15, abs=1e-12)
    assert result.stolen_time.max() == 0
    assert result.enclaves["analytics"].delay.mean == pytest.approx(15 * 0.122)


def test_an_enclave_takes_only_the_cores_it_names_and_all_of_those_together():
    enclave = dt.Enclave("e", dt.Periodic("10ms", "1ms"), cores=[1, 2])
    stolen = dt.run(study(8, "33ms", 1, cores=4, enclaves=[enclave])).stolen_time.reshape(2, 4)
    assert (stolen[:, [0, 3]] == 0).all()
    assert (stolen[:, 1] == stolen[:, 2]).all()
    assert stolen[:, 1].min() >= 0.003


@pytest.mark.parametrize(("work", "expected"), [(1, 1.0871), (100, 101.358), (10_000, 10_052.18)])
def test_a_real_trace_matches_the_simulated_table(data, work, expected):
    noise = [dt.Trace(data("netgauge-noise/gcp.out"))]
    mean = intervals(512, work, 4000, noise=noise).mean()
    assert mean - work == pytest.approx(expected - work, rel=0.04)
