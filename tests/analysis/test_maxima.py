"""Predictions from measured intervals, against exact means of maxima."""

import itertools
import math

import numpy as np
import pytest
from scipy import integrate, stats
from support.studies import study

import detour as dt
from detour import analysis
from detour.analysis._evt.maxima import largest_of, means_of_subsets

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot hold its rarest detours")

LAWS = {
    "normal": stats.norm(1, 0.1),
    "exponential": stats.expon(),
    "pareto": stats.pareto(3),
    "lognormal": stats.lognorm(0.5),
}


def maxima(law, ranks, shape, seed):
    return law.isf(-np.expm1(np.log(np.random.default_rng(seed).random(shape)) / ranks))


def exact(law, ranks):
    y = np.linspace(-3, 40, 4000)
    values = law.isf(-np.expm1(-np.exp(-y) / ranks))
    return integrate.trapezoid(values * np.exp(-y - np.exp(-y)), y)


def held_and_width(found, truth):
    held = np.mean([ahead.low <= truth <= ahead.high for ahead in found])
    return held, np.median([ahead.high - ahead.low for ahead in found]) / truth


def test_the_mean_of_a_block_is_that_over_all_subsets():
    values = np.random.default_rng(0).random((9, 1))
    for size in (1, 2, 4):
        plain = np.mean([max(some) for some in itertools.combinations(values[:, 0], size)])
        assert means_of_subsets(values, size) == pytest.approx([plain])
        assert largest_of(values, size).mean == pytest.approx(plain)


@pytest.mark.parametrize(
    ("name", "widest", "most_bias"),
    [
        ("normal", 0.05, 0.01),
        ("exponential", 0.3, 0.03),
        ("pareto", 1.2, 0.08),
        ("lognormal", 0.35, 0.03),
    ],
)
def test_long_runs_on_few_ranks_are_covered(name, widest, most_bias):
    runs = (analysis.Intervals(maxima(LAWS[name], 8, 3000, seed), 8) for seed in range(40))
    found, truth = [analysis.predict(run, 4096) for run in runs], 3000 * exact(LAWS[name], 4096)
    held, width = held_and_width(found, truth)
    assert held >= 0.9
    assert width < widest
    assert np.median([ahead.runtime for ahead in found]) == pytest.approx(truth, rel=most_bias)


def test_the_block_grows_where_small_maxima_are_not_yet_extreme():
    def block(ranks):
        runs = (maxima(LAWS["exponential"], ranks, 20_000, seed) for seed in range(9))
        return (
            np.median(
                [analysis.predict(analysis.Intervals(x, ranks), 512 * ranks).block for x in runs]
            )
            / ranks
        )

    assert block(1) >= 4 * block(1024)


@pytest.mark.parametrize(("runs", "count"), [(50, 20), (30, 200), (200, 5)])
def test_a_law_for_each_interval_is_covered(runs, count):
    scales, law = np.geomspace(1, 5, count), LAWS["pareto"]
    rows = (maxima(law, 256, (runs, count), seed) * scales for seed in range(30))
    found = [analysis.predict(analysis.Intervals(times, 256), 8192) for times in rows]
    held, width = held_and_width(found, scales.sum() * exact(law, 8192))
    assert held >= 0.9
    assert width < 0.9


def test_intervals_that_drift_get_a_wider_interval():
    times = maxima(LAWS["normal"], 64, 3000, 0) + np.repeat(
        np.random.default_rng(1).normal(0, 0.1, 30), 100
    )
    drifting, mixed = (
        analysis.predict(analysis.Intervals(each, 64), 128)
        for each in (times, np.random.default_rng(2).permutation(times))
    )
    assert drifting.runtime == pytest.approx(mixed.runtime)
    assert drifting.high - drifting.low > 4 * (mixed.high - mixed.low)


def test_long_detours_in_measured_intervals_are_no_heavy_tail():
    small = study(64, dt.Normal("1ms", "10us"), 2000, noise=[dt.Poisson("2s", "20ms")])
    truth = dt.run(small.replace(machine=small.machine.replace(nodes=1024), seed=9)).runtime
    ahead = analysis.predict(analysis.Intervals(dt.run(small).intervals, 64), 1024)
    assert ahead.low < truth < ahead.high < 3 * truth


def test_fewer_ranks_follow_from_each_ranks_times():
    each = np.random.default_rng(0).exponential(1, (400, 128))
    truth = 400 * (1 + 1 / 2 + 1 / 3 + 1 / 4)
    ahead = analysis.predict(analysis.Intervals(each.max(axis=1), 128, per_rank=each), 4)
    assert ahead.low < truth < ahead.high < 1.03 * ahead.low
    with pytest.warns(dt.DetourWarning, match="Give each rank's times"):
        blind = analysis.predict(analysis.Intervals(each.max(axis=1), 128), 4)
    assert blind.low < truth < blind.high


@pytest.mark.parametrize("target", [1, 8, 128, 4096])
@pytest.mark.parametrize("scatter", [0.002, 0.05])
def test_ranks_that_stay_slow_are_a_sample_of_ranks(target, scatter):
    found = []
    for random in map(np.random.default_rng, range(100)):
        each = random.normal(1, 0.05, 64) + random.normal(0, scatter, (20, 64))
        times = analysis.Intervals(each.max(axis=1), 64, per_rank=each)
        found.append(analysis.predict(times, target))
    law = stats.norm(1, math.hypot(0.05, scatter))
    held, width = held_and_width(found, 20 * (exact(law, target) if target > 1 else 1))
    assert held >= 0.9
    assert width < (0.7 if target > 128 else 0.15)


@pytest.mark.filterwarnings("ignore:.*hide how fast")
def test_fewer_ranks_from_maxima_that_nearly_always_hold_a_detour():
    found = []
    for random in map(np.random.default_rng, range(40)):
        each = random.normal(0.1, 1e-5, (500, 64)) + 0.05 * (random.random((500, 64)) < 0.05)
        found.append(analysis.predict(analysis.Intervals(each.max(axis=1), 64), 16))
    assert held_and_width(found, 500 * (0.1 + 0.05 * (1 - 0.95**16)))[0] >= 0.9


def test_ranks_that_are_slow_together_need_not_be_slower_in_greater_number():
    random = np.random.default_rng(0)
    each = random.exponential(1, (500, 1)) + random.normal(5, 0.001, (500, 16))
    with pytest.warns(dt.DetourWarning, match="slow at the same times"):
        ahead = analysis.predict(analysis.Intervals(each.max(axis=1), 16, per_rank=each), 1024)
    # The largest of 1,024 normal values lies 3.25 deviations above their mean.
    assert ahead.low < each.mean(axis=1).sum() + 500 * 0.00325 < ahead.high


def test_too_little_rank_time_is_said_and_enough_is_not():
    rows = maxima(LAWS["normal"], 16, (64, 4), 0)
    assert analysis.predict(analysis.Intervals(rows, 16), 1024).warnings == ()
    ahead = analysis.predict(analysis.Intervals(rows, 16), 2048)
    assert f"cover {16 * rows.sum():,.0f} s of rank-time" in ahead.warnings[0]
    assert ahead.high < math.inf
