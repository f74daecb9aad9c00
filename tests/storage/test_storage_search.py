"""The search over the period, against closed forms and against trying periods one by one."""

import random

import numpy as np
import pytest

import detour as dt
from detour.storage import Job, Platform, periodic_schedule, validate

FAIR_POLICIES = ("persched", "insert-congestion")


@pytest.mark.parametrize("policy", FAIR_POLICIES)
@pytest.mark.parametrize("compute", [0, 10, 33.3, 200])
@pytest.mark.parametrize("lanes", [1, 3])
def test_equal_jobs_take_turns_in_the_shortest_period(policy, compute, lanes):
    """`lanes` of them can write at once, for 10 s each."""
    for turns in (1, 2, 7, 10, 20, 37):
        count = lanes * turns
        jobs = [Job(10, compute, "100GB", 100)] * count
        schedule = periodic_schedule(Platform(10 * count, "1GB/s", lanes * 1e10), jobs, policy)
        period = max(compute + 10, 10 * turns)
        assert (schedule.period, schedule.efficiency, schedule.dilation) == pytest.approx(
            (period, compute / period, period / (compute + 10))
        )
        assert validate(schedule) == []


@pytest.mark.parametrize("policy", FAIR_POLICIES)
def test_an_odd_number_of_jobs_fills_two_lanes_in_two_rounds(policy):
    schedule = periodic_schedule(Platform(75, 1, 10), [Job(5, 1, 50, 1)] * 15, policy)
    assert (schedule.period, *schedule.instances) == pytest.approx((150, *[2] * 15))


@pytest.mark.parametrize("volume", [101, 110])
def test_a_sliver_of_efficiency_does_not_starve_a_job(volume):
    """A second instance for all but the last job would gain under 0.5%, and double its dilation."""
    jobs = [Job(10, 10, 100, 1)] * 9 + [Job(10, 10, volume, 1)]
    schedule = periodic_schedule(Platform(100, 1, 10), jobs)
    assert (schedule.period, *schedule.instances) == pytest.approx((90 + volume / 10, *[1] * 10))


def crowded(draw, most):
    kinds = [
        Job(draw.choice([2, 5, 10]), draw.randint(1, 20), draw.randint(10, 100), 1)
        for _ in range(draw.randint(1, 3))
    ]
    return Platform(10 * most, 1, 10), draw.choices(kinds, k=draw.randint(most // 2, most))


@pytest.mark.parametrize("step", [0.01, 1])
def test_persched_leaves_no_job_out(step):
    draw = random.Random(3)
    for _ in range(10):
        schedule = periodic_schedule(*crowded(draw, 60), step=step)
        assert min(schedule.instances) > 0
        assert validate(schedule) == []


def test_periods_too_short_for_all_jobs_still_hold_as_many_as_fit():
    with pytest.warns(dt.DetourWarning, match="leaves out 'job 8', 'job 9',"):
        schedule = periodic_schedule(
            Platform(100, 1, 10), [Job(10, 10, 100, 1)] * 10, longest_period=85
        )
    assert schedule.period == pytest.approx(80)


@pytest.mark.filterwarnings("ignore:.*leaves out")
def test_no_single_period_is_better_on_both_counts():
    draw = random.Random(4)
    for _ in range(6):
        platform, jobs = crowded(draw, 12)
        found = periodic_schedule(platform, jobs)
        alone = max(job.compute + job.volume / job.nodes for job in jobs)
        busy = sum(job.volume for job in jobs) / 10
        for period in np.linspace(max(alone, busy), max(10 * alone, 2 * busy), 60):
            other = periodic_schedule(platform, jobs, shortest_period=period, longest_period=period)
            gains = other.efficiency / found.efficiency, found.dilation / other.dilation
            assert min(gains) < 1 - 1e-9 or max(gains) < 1 + 1e-6


def test_a_shorter_period_stands_in_where_one_for_all_jobs_is_too_much_work():
    jobs = [Job(1, "10ms", 0, 1)] + [Job(10, "10s", "10TB", 1)] * 9
    with pytest.warns(dt.DetourWarning):
        schedule = periodic_schedule(Platform(100, "1GB/s", "10GB/s"), jobs)
    assert schedule.period < 9000
    assert 0 in schedule.instances
