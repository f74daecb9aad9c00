"""Periodic I/O schedules: against the published figures, an exact reference and the validator."""

import csv
import dataclasses
import gzip
import itertools
import json
import math
import random
import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from support.io_sets import io_scenario

import detour as dt
from detour import storage
from detour._engines.storage import periodic
from detour.storage import Job, Platform, Schedule, periodic_schedule, validate

POLICIES = ("persched", "insert-congestion", "insert-throughput")
STORED = Path(__file__).parents[1] / "formats/schedule-v1.json"
PLATFORM = Platform(40, 1, 10)
JOBS = [Job(30, 2, 20, 4, name="X"), Job(10, 4, 20, 2, name="Y")]
# Set: the authors' shortest period, and their upper limit, efficiency and dilation.
PUBLISHED = {
    1: (900, 0.172, 0.0973, 1.896),
    2: (16_000, 0.334, 0.2898, 1.428),
    3: (16_000, 0.495, 0.4798, 1.087),
    4: (16_000, 0.656, 0.6474, 1.014),
    5: (495_000, 0.816, 0.8152, 1.024),
    6: (16_000, 0.818, 0.8142, 1.005),
    7: (4544, 0.827, 0.8235, 1.007),
    8: (495_000, 0.977, 0.9761, 1.005),
    9: (16_000, 0.979, 0.9789, 1.000),
    10: (16_000, 0.988, 0.9862, 1.009),
}


def quietly(*arguments, **more):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dt.DetourWarning)
        return periodic_schedule(*arguments, **more)


def at_period(platform, jobs, policy, period):
    return quietly(platform, jobs, policy, shortest_period=period, longest_period=period)


@pytest.mark.parametrize("number", PUBLISHED)
def test_the_published_sets(data, number):
    shortest, limit, efficiency, dilation = PUBLISHED[number]
    platform, jobs = io_scenario(data, number)
    schedule = periodic_schedule(platform, jobs, shortest_period=shortest)
    assert schedule.upper_limit == pytest.approx(limit, abs=0.0005)
    assert schedule.efficiency == pytest.approx(efficiency, abs=0.001)
    assert schedule.efficiency >= efficiency - 0.00005
    if number == 1:
        # The authors' pattern is the one at this period. No schedule gets below the load, 1.7653.
        theirs = at_period(platform, jobs, "persched", 8441.56)
        assert theirs.dilation == pytest.approx(dilation, abs=0.005)
        dilation = 1.77
    assert schedule.dilation == pytest.approx(dilation, abs=0.005)
    assert validate(schedule) == []
    for policy in POLICIES[:2]:
        schedule = periodic_schedule(platform, jobs, policy)
        assert schedule.efficiency == pytest.approx(efficiency, abs=0.007)
        assert min(schedule.instances) > 0


def test_the_corrected_orders(data):
    """As printed, these would be 0.471 with a dilation of 35, and 0.633."""
    congestion = periodic_schedule(*io_scenario(data, 3), "insert-congestion")
    assert (round(congestion.efficiency, 3), round(congestion.dilation, 2)) == (0.484, 1.14)
    throughput = periodic_schedule(*io_scenario(data, 4), "insert-throughput")
    assert round(throughput.efficiency, 3) == 0.653


@pytest.mark.parametrize(("number", "period"), [(1, 900), (2, 16_000)])
def test_a_starved_job_is_reported_and_avoided(data, number, period):
    platform, jobs = io_scenario(data, number)
    with pytest.warns(dt.DetourWarning, match=r"leaves out 'job \d'.*infinite"):
        starving = periodic_schedule(
            platform, jobs, "insert-throughput", shortest_period=period, longest_period=period
        )
    assert starving.dilation == math.inf
    assert validate(starving) == []
    whole = periodic_schedule(platform, jobs, "insert-throughput", shortest_period=period)
    assert min(whole.instances) > 0


def test_a_pattern_with_every_job_beats_a_more_efficient_one():
    platform, jobs = Platform(110, 1, 10), [Job(100, 1, 10, 1), Job(10, 0, 15, 1)]
    periods = {"shortest_period": 2, "longest_period": 4, "step": 0.25}
    assert at_period(platform, jobs, "insert-congestion", 2).instances == (1, 0)
    whole = periodic_schedule(platform, jobs, "insert-congestion", **periods)
    assert (whole.period, whole.instances) == (2.5, (1, 1))


def test_by_hand():
    """Y goes first, since it computes most for its I/O. X then fits twice, with no wait."""
    schedule = at_period(PLATFORM, JOBS, "insert-congestion", 8)
    assert schedule.transfers == ((1, 0, 0, 2, 10), (0, 0, 2, 4, 10), (0, 1, 6, 8, 10))
    assert schedule.instances == (2, 1)
    assert schedule.efficiency == pytest.approx(1 / 2)
    assert schedule.dilation == pytest.approx(8 / 6)
    assert schedule.upper_limit == pytest.approx(13 / 24)


@pytest.mark.parametrize("policy", POLICIES)
def test_jobs_that_can_take_turns_reach_the_upper_limit(policy):
    schedule = periodic_schedule(Platform(30, 1, 10), [Job(10, 0.2, 1, 5)] * 3, policy)
    assert schedule.period == pytest.approx(0.3)
    assert (schedule.efficiency, schedule.dilation) == pytest.approx((2 / 3, 1))


def plain_counts(platform, jobs, policy, period):
    """The instances in one period, in exact numbers and with no care for speed."""
    taken, spans, counts = [], {}, [0] * len(jobs)
    caps = [Fraction(min(j.nodes * platform.node_bandwidth, platform.bandwidth)) for j in jobs]
    works, volumes = ([Fraction(getattr(j, key)) for j in jobs] for key in ("compute", "volume"))

    def edges(start, end):
        times = {t + lap * period for a, b, _ in taken for t in (a, b) for lap in range(-2, 3)}
        return [start, *sorted(t for t in times if start < t < end), end]

    def free(k, time):
        rates = [rate for a, b, rate in taken if (time - a) % period < b - a]
        whole = Fraction(platform.bandwidth) / (1 + Fraction(platform.interference) * len(rates))
        return max(min(caps[k], whole - sum(rates)), 0)

    def greedy(k, start, deadline):
        left, pieces = volumes[k], []
        for a, b in itertools.pairwise(edges(start, deadline)):
            if a < b and left and (rate := free(k, a)):
                pieces.append((a, min(b, a + left / rate), rate))
                left -= (pieces[-1][1] - a) * rate
        return None if left else pieces

    def steady(k, start, deadline):
        for rate in sorted({free(k, t) for t in edges(start, deadline)} - {0}, reverse=True):
            end = start + volumes[k] / rate
            if end <= deadline and all(free(k, t) >= rate for t in edges(start, end)[:-1]):
                return [(start, end, rate)]
        return None

    def fit(k):
        move = greedy if policy == "persched" else steady
        if k in spans:
            start, deadline = spans[k][1] + works[k], spans[k][0] + period - works[k]
            starts = [start] if move is greedy else edges(start, deadline)
            return next(filter(None, (move(k, t, deadline) for t in starts)), None)
        starts = [t for t in edges(0, period)[:-1] if free(k, t)]
        fits = filter(None, (move(k, t, t + period - works[k]) for t in starts))
        return min(fits, key=lambda f: (move is greedy) * (f[-1][1] - f[0][0]), default=None)

    def turn(k):
        served = counts[k] * (works[k] + volumes[k] / caps[k])
        return served * (policy != "insert-throughput"), -works[k] * caps[k] / volumes[k], k

    waiting = set(range(len(jobs)))
    while waiting:
        if pieces := fit(k := min(waiting, key=turn)):
            taken += pieces
            spans[k] = (spans.get(k, pieces[0])[0], pieces[-1][1])
            counts[k] += 1
        else:
            waiting.remove(k)
    return tuple(counts)


@pytest.mark.parametrize("interference", [0, 0.125])
@pytest.mark.parametrize("policy", POLICIES)
def test_the_counts_are_those_of_an_exact_reference(policy, interference):
    draw = random.Random(1)
    for _ in range(30):
        # Powers of 2 keep the ties between jobs exact.
        jobs = [
            Job(draw.choice([2, 4, 8]), draw.randint(1, 9), draw.randint(1, 24), 1)
            for _ in range(draw.randint(2, 5))
        ]
        platform, period = Platform(40, 1, draw.choice([8, 9, 11])), draw.randint(21, 30)
        platform = platform.replace(interference=interference)
        found = at_period(platform, jobs, policy, period)
        assert found.instances == plain_counts(platform, jobs, policy, period)


def generated(draw):
    def amount(most):
        return draw.choice([draw.randint(1, most), draw.uniform(0.5, most)])

    seconds, size = draw.choice([1, 0.1, 1e-4, 3600]), draw.choice([1, 1e9 / 3])
    jobs = []
    for _ in range(draw.randint(1, 8)):
        compute, volume = amount(9) * seconds, amount(60) * size
        phases = [(0, volume), (compute, 0), (compute, volume * 1e-14), *[(compute, volume)] * 9]
        jobs.append(Job(draw.randint(1, 20), *draw.choice(phases), 3))
    return Platform(160, size / seconds, amount(30) * size / seconds), jobs


@pytest.mark.parametrize("policy", POLICIES)
def test_generated_schedules_are_sound(policy):
    draw = random.Random(2)
    for interference in [0] * 150 + [0.05, 0.3, 1] * 15:
        platform, jobs = generated(draw)
        schedule = quietly(platform.replace(interference=interference), jobs, policy, step=0.1)
        assert validate(schedule) == []
        assert schedule.efficiency <= schedule.upper_limit * (1 + 1e-11)
        assert schedule.dilation >= 1 - 1e-11
        assert Schedule.from_json(schedule.to_json()) == schedule


@pytest.mark.parametrize("policy", POLICIES)
def test_a_study_gives_the_figures_of_one_period(policy):
    result = storage.simulate(PLATFORM, JOBS, policy)
    schedule = periodic_schedule(PLATFORM, JOBS, policy)
    assert result.schedule == schedule
    assert result.efficiency == pytest.approx(schedule.efficiency)
    assert result.dilation == pytest.approx(schedule.dilation)
    job, start, end, bandwidth = result.grants.T
    assert np.bincount(job.astype(int), (end - start) * bandwidth) == pytest.approx(result.volumes)


def test_a_study_warns_of_a_job_left_out_and_of_releases():
    jobs = [Job(10, 0, 10, 1), Job(10, 0, 10, 1, release=5)]
    with pytest.warns(dt.DetourWarning):
        result = storage.simulate(Platform(20, 1, 10), jobs, "persched")
    assert min(result.schedule.instances) > 0
    assert ["releases differ" in said for said in result.warnings] == [True]
    # This policy gives the first job, which never computes, the whole period.
    with pytest.warns(dt.DetourWarning, match="leaves out 'job 1', 'job 2', 'job 3' and 11 more"):
        result = storage.simulate(Platform(150, 1, 10), jobs[:1] * 15, "insert-throughput")
    assert (result.dilation, result.makespan, result.compute_share) == (math.inf, math.inf, 0)


def rows(*changed):
    """The stored schedule's rows, with X's second instance replaced."""
    return {"transfers": [(1, 0, 0, 2, 10), (0, 0, 2, 4, 10), *changed]}


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ({"platform": Platform(40, 1, 9.999)}, "from 0 s to 2 s, and the file system takes 9.999"),
        ({"platform": Platform(40, 0.999, 10)}, "'Y' gets 10 B/s from 0 s to 2 s, and its nodes"),
        ({"platform": Platform(39, 1, 10)}, "need 40 nodes"),
        ({"instances": (3, 1)}, "'X' has transfers for 2 of 3 instances, and none for 2"),
        ({"instances": (2, 0)}, "job 1 has no instance 0"),
        ({"jobs": [JOBS[0], JOBS[1].replace(compute=6.001)]}, "'Y' has 6 s to compute"),
        (rows((0, 1, 6, 7.999, 10)), "'X' moves 19.99 bytes in instance 1"),
        (rows((0, 1, 5.999, 7.999, 10)), "'X' has 1.999 s to compute between"),
        (rows((0, 1, 7, 8, 10), (0, 1, 0, 1, 10)), "'X' has 1 s to compute between"),
        (rows((0, 1, 7, 8, 10), (0, 1, 0, 1, 10)), "the jobs get 20 B/s from 0 s to 1 s"),
        (rows((0, 1, 5, 6, 1), (0, 0, 6, 7, 1), (0, 1, 7, 8, 1)), "goes back to instance"),
        (rows((0, 1, 6, 6, 1e30)), "'X' moves 0 bytes"),
        (rows((0, 1, 7, 9, 10)), "7 s to 9 s is no stretch"),
        (rows((0, 1, 8, 6, 10)), "8 s to 6 s is no stretch"),
        (rows((0, 1, 6, 8, -10)), "negative"),
        (rows((2, 0, 6, 8, 10)), "there is no job 2"),
        (rows(*[(2, 0, 6, 8, 10)] * 50), "There are 40 more problems"),
    ],
)
def test_the_validator_finds_damage(damage, problem):
    sound = Schedule.from_file(STORED)
    assert validate(sound) == []
    assert problem in "\n".join(validate(dataclasses.replace(sound, **damage)))


def test_files(tmp_path):
    schedule = at_period(PLATFORM, JOBS, "insert-congestion", 8)
    assert Schedule.from_file(STORED) == schedule
    schedule.to_file(path := tmp_path / "s.json")
    assert Schedule.from_file(path) == schedule
    path.write_bytes(gzip.compress(schedule.to_json().replace("\n", "\r\n").encode("utf-16")))
    assert Schedule.from_file(path) == schedule

    named = dataclasses.replace(schedule, jobs=[JOBS[0], JOBS[1].replace(name='=1+1,"a"')])
    named.to_file(path := tmp_path / "s.CSV")
    assert list(csv.reader(path.read_text().splitlines()))[:2] == [
        ["name", "job", "instance", "start", "end", "bandwidth", "period"],
        ['\'=1+1,"a"', "1", "0", "0.0", "2.0", "10.0", "8.0"],
    ]
    with pytest.raises(dt.DetourError, match="lacks the platform"):
        Schedule.from_file(path)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"format": "other"}, 'it lacks "format"'),
        ({"format_version": 2}, "format_version: 2 is unknown"),
        ({"period": 0}, "period: 0 is out of range"),
        ({"perod": 8}, "perod: there is no such field"),
        ({"instances": [1]}, "instances: it needs a count for each job"),
        ({"jobs": [], "instances": []}, "jobs: there are none"),
        ({"transfers": 3}, "transfers: 3 is no list"),
        ({"transfers": [[0, 0, 1]]}, r"transfers\[0\]: .* is no row"),
        ({"transfers": [[0, 0, 1, math.nan, 1]]}, r"transfers\[0\]: nan is no finite"),
        ({"transfers": [[0, 0, 1, 10**400, 1]]}, r"transfers\[0\]: .* is no finite"),
        ({"transfers": [[-1, 0, 1, 2, 1]]}, r"transfers\[0\]: -1 is too small"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, problem):
    (path := tmp_path / "s.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    with pytest.raises(dt.DetourError, match=f"s.json: {problem}"):
        Schedule.from_file(path)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"policy": "fair"}, "policy: 'fair' is online"),
        ({"jobs": [Job(1, [1, 2], 3)]}, r"jobs\[0\].compute: it differs"),
        ({"jobs": [Job(30, 1, 1, 1), Job(30, 1, 1, 1, release=9)]}, "at once, on 60 nodes"),
        ({"platform": Platform(40, 1, 10, storage.BurstBuffer(5))}, "platform.burst_buffer"),
        ({"shortest_period": 5}, "shortest_period: .* Give 6 seconds"),
        ({"shortest_period": "soon"}, "shortest_period: 'soon'"),
        ({"shortest_period": 9, "longest_period": "8s"}, "longest_period: .* Give 9 seconds"),
        ({"step": 0}, "step: 0 is too small"),
        ({"jobs": [Job(1, "1us", 0, 1), Job(1, "1d", 1, 1)]}, "over 500,000 transfers"),
    ],
)
def test_what_has_no_periodic_schedule_is_refused(change, problem):
    with pytest.raises(dt.DetourError, match=problem):
        periodic_schedule(**{"platform": PLATFORM, "jobs": JOBS} | change)


@pytest.mark.parametrize(("limit", "value"), [("_MOST_STEPS", 2000), ("_MOST_TRANSFERS", 6)])
def test_a_long_search_stops_with_the_best_so_far(monkeypatch, limit, value):
    monkeypatch.setattr(periodic, limit, value)
    with pytest.warns(dt.DetourWarning, match="the search stopped at a period of"):
        schedule = periodic_schedule(PLATFORM, JOBS)
    assert validate(schedule) == []
    assert min(schedule.instances) > 0
