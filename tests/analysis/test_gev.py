import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import integrate, stats

import detour as dt
from detour import analysis


@pytest.mark.parametrize("unit", [1, 1e9], ids=["seconds", "nanoseconds"])
@pytest.mark.parametrize(
    ("name", "run", "shape", "location", "scale", "nll"),
    [
        ("alps", None, 1.91487, 7807.04, 8420.08, 5864.0272),
        ("aws-c5n-metal", None, 0.95096, 21080.3, 19020.5, 6023.9939),
        ("azure-a", None, 0.67830, 7217.18, 668.496, 4241.1383),
        ("azure-b", None, 0.38878, 18392.7, 2221.14, 4749.5872),
        ("daint", None, 0.05926, 22103.4, 2208.39, 4616.6169),
        ("deep-est-2runs", 1, 0.67960, 9337.96, 928.492, 4405.3629),
        ("deep-est-2runs", 2, 0.67698, 9452.22, 841.068, 4355.5249),
        ("gcp", None, 0.43561, 36466.9, 15257.2, 5715.9549),
        ("oracle", None, 0.43486, 4820.62, 1056.27, 4400.0294),
    ],
)
def test_noise_maxima_reach_the_known_optimum(data, unit, name, run, shape, location, scale, nll):
    durations = dt.Trace(data(f"netgauge-noise/{name}.out"), run).durations * unit
    fit = analysis.fit_gev(analysis.block_maxima(durations, 100))
    assert fit.nll + 499 * math.log(1e9 / unit) == pytest.approx(nll, abs=1e-3)
    expected = (shape, location * unit / 1e9, scale * unit / 1e9)
    assert (fit.shape, fit.location, fit.scale) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "shape", "nll"),
    [
        ("portpirie.csv", -0.05011, -4.3391),
        ("fremantle.csv", -0.21743, -43.5666),
        ("scipy-10446.txt", -0.43154, 6849.6434),
    ],
)
def test_published_samples_reach_the_known_optimum(data, name, shape, nll):
    path = data(f"gev/{name}")
    if name.endswith("csv"):
        values = np.genfromtxt(path, delimiter=",", names=True, encoding="utf-8-sig")["SeaLevel"]
    else:
        values = np.loadtxt(path)
    fit = analysis.fit_gev(values)
    assert (fit.shape, fit.nll) == pytest.approx((shape, nll), abs=2e-4)


@pytest.mark.parametrize("shape", [-0.45, -0.2, 0, 1e-7, 0.3, 0.7, 1])
def test_the_likelihood_is_never_worse_than_scipys_from_the_true_start(shape):
    random = np.random.default_rng(7)
    for size, magnitude in [(40, 1e-12), (300, 1), (1000, 1e15)]:
        values = stats.genextreme.rvs(-shape, 100, 1, size=size, random_state=random)
        theirs = stats.genextreme.nnlf(
            stats.genextreme.fit(values, -shape, loc=100, scale=1), values
        )
        fit = analysis.fit_gev(values * magnitude)
        assert fit.nll - size * math.log(magnitude) <= theirs + 1e-6
        assert fit.nll == pytest.approx(
            stats.genextreme.nnlf((-fit.shape, fit.location, fit.scale), values * magnitude)
        )


@pytest.mark.parametrize("shape", [-0.4, 0, 1e-8, 1 / 3])
def test_the_law_agrees_with_scipy_and_with_integration(shape):
    law, truth = analysis.GEV(shape, 80, 26), stats.genextreme(-shape, 80, 26)
    assert law.return_level(100) == pytest.approx(truth.ppf(0.99))
    assert law.cdf([-1e3, 90, 1e4]) == pytest.approx(truth.cdf([-1e3, 90, 1e4]))
    assert law.quantile([0.1, 0.9]) == pytest.approx(truth.ppf([0.1, 0.9]))
    mean = integrate.quad(lambda p: truth.ppf(p ** (1 / 32)), 0, 1)[0]
    assert law.expected_max(32) == pytest.approx(mean, rel=1e-6)


def test_emma_is_low_for_a_heavy_tail_and_no_mean_is_infinite():
    pareto = analysis.GEV(1 / 3, 80, 80 / 3)
    assert pareto.expected_max(32) == pytest.approx(343.9269, rel=1e-4)
    assert pareto.expected_max(32, method="emma") / 343.9269 == pytest.approx(0.895, abs=0.001)
    assert analysis.GEV(1.9, 0, 1).expected_max(2) == math.inf


def test_block_maxima_drop_the_incomplete_block():
    assert analysis.block_maxima([1, 5, 2, 9, 3, 4, 99], 3).tolist() == [5, 9]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([], "none"),
        ([3] * 50, "constant"),
        ([1, 2, np.nan] * 9, r"\[2\]: it is nan"),
        ([1, 2, 3], "too few"),
        (["a"], "numbers"),
        (np.eye(9), "one row"),
    ],
)
def test_unusable_samples_are_refused(values, message):
    with pytest.raises(dt.DetourError, match=f"maxima.*{message}"):
        analysis.fit_gev(values)


@settings(max_examples=25)
@given(
    st.floats(-0.45, 1),
    st.integers(-12, 15),
    st.sampled_from([-50, 0, 6, 1e4]),
    st.integers(0, 999),
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_likelihood_is_never_worse_than_scipys_at_any_magnitude(shape, power, centre, seed):
    values = stats.genextreme.rvs(-shape, centre, 1, size=1000, random_state=seed) * 10.0**power
    theirs = stats.genextreme.nnlf(stats.genextreme.fit(values), values)
    assert analysis.fit_gev(values).nll <= theirs + 1e-6


def test_return_levels_hold_the_true_one_95_times_in_100():
    law, random = stats.genextreme(-0.2, 80, 26), np.random.default_rng(3)
    fits = (analysis.fit_gev(law.rvs(300, random_state=random)) for _ in range(200))
    intervals = [fit.return_level_interval(100) for fit in fits]
    assert 180 <= sum(low < law.ppf(0.99) < high for low, high in intervals) <= 198


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x, None),
        (lambda x: x[:20], "too few"),
        (lambda x: np.repeat(x, 3), "dependent"),
        (lambda x: np.maximum(x, 1), "degenerate"),
        (lambda x: x + 9 * (np.arange(len(x)) ** 2 % 7 < 2), "does not fit"),
        (lambda x: np.exp(1.5 * x), "no finite mean"),
        (lambda x: -np.exp(-0.7 * x), "not regular"),
    ],
)
def test_each_broken_assumption_is_named(change, message):
    maxima = change(np.random.default_rng(0).gumbel(size=500))
    problems = analysis.check_fit(analysis.fit_gev(maxima)).problems
    assert message in " ".join(problems) if message else not problems


def test_a_law_refuses_what_is_no_number_or_no_probability():
    law = analysis.GEV(0, 0, 1)
    with pytest.raises(dt.DetourError, match="no number"):
        law.cdf("many")
    with pytest.raises(dt.DetourError, match="0 to 1"):
        law.quantile(95)
