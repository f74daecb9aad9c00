"""The bandwidth that jobs lose by writing at once."""

import dataclasses
import itertools
import json
import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.command import detour
from support.io_sets import workloads
from support.plain_storage import finish_times
from support.studies import FREE

import detour as dt
from detour import storage
from detour._model.storage.policies import ONLINE, PERIODIC
from detour._sweep.named_fields import named_fields

PLATFORM = storage.Platform(100, 1, 12, interference=0.25)
SHARES = st.sampled_from([1 / 16, 0.25, 1])


@pytest.mark.parametrize("count", [1, 2, 5])
def test_equal_jobs_lose_bandwidth_unless_they_take_turns(count):
    jobs = [storage.Job(20, 1, 120, 1)] * count
    at_once = storage.simulate(PLATFORM, jobs, "fair")
    assert at_once.finish_times == pytest.approx(1 + 10 * count * (1 + 0.25 * (count - 1)))
    in_turns = storage.simulate(PLATFORM, jobs, "round-robin")
    assert in_turns.finish_times == pytest.approx(1 + 10 * np.arange(1, count + 1))


def test_a_job_is_granted_nothing_that_those_ahead_would_pay_for():
    # Two jobs share 9.6 and three share 8, of which the first two would already take 8.
    result = storage.simulate(PLATFORM, [storage.Job(4, 0, 40, 1)] * 3, "round-robin")
    assert result.grants.tolist() == [[0, 0, 10, 4], [1, 0, 10, 4], [2, 10, 20, 4]]
    result = storage.simulate(PLATFORM, [storage.Job(8, 0, 80, 1)] * 2, "round-robin")
    assert result.grants == pytest.approx(
        np.array([[0, 0, 10, 8], [1, 0, 10, 1.6], [1, 10, 18, 8]])
    )


def test_a_burst_buffer_drains_more_slowly_while_several_jobs_write():
    # 20 a second come in and 9.6 leave, so 52 fill it in 5 s. The other 96 take 10 s.
    platform = PLATFORM.replace(burst_buffer=storage.BurstBuffer(52))
    result = storage.simulate(platform, [storage.Job(10, 0, 98, 1)] * 2, "fair")
    assert result.finish_times == pytest.approx([15, 15])
    assert result.drained == pytest.approx(15 + 52 / 12)


@given(workloads(), st.sampled_from(ONLINE), SHARES)
def test_each_policy_follows_the_plain_reference(workload, policy, share):
    platform, jobs = workload[0].replace(interference=share), workload[1]
    expected = [float(time) for time in finish_times(platform, jobs, policy)]
    assert storage.simulate(platform, jobs, policy).finish_times == pytest.approx(expected, 1e-9)


@pytest.mark.filterwarnings("ignore::detour.DetourWarning")
@pytest.mark.parametrize("policy", ["fair", "max-sys-eff", "priority-min-dilation", *PERIODIC])
def test_the_grants_keep_to_the_limit_for_their_number_and_reach_it(policy):
    jobs = [storage.Job(nodes, 9 - nodes, 20 + nodes, 8) for nodes in (3, 4, 5, 7, 8)]
    _, start, end, rate = storage.simulate(PLATFORM, jobs, policy).grants.T
    shares = []
    for begin, _ in itertools.pairwise(np.unique([start, end])):
        if (count := (running := (start <= begin) & (begin < end)).sum()) > 1:
            shares.append(rate[running].sum() * (1 + 0.25 * (count - 1)) / 12)
    assert max(shares) == pytest.approx(1, 1e-9)


def test_the_validator_counts_the_jobs_that_write_at_once():
    jobs = [storage.Job(6, 0, 60, 1)] * 2
    together = storage.periodic_schedule(PLATFORM.replace(interference=0), jobs)
    assert (together.period, storage.validate(together)) == (10, [])
    assert storage.validate(dataclasses.replace(together, platform=PLATFORM)) == [
        "the jobs get 12 B/s from 0 s to 10 s, and the file system takes 9.6 B/s from 2 jobs at "
        "once."
    ]
    # Two rows of one job are one job.
    alone = dataclasses.replace(
        together,
        platform=PLATFORM,
        jobs=[storage.Job(12, 0, 120, 1)],
        instances=[1],
        transfers=[(0, 0, 0, 10, 6)] * 2,
    )
    assert storage.validate(alone) == []


def test_the_default_search_finds_room_for_every_job():
    platform = storage.Platform(100, 1, 50, interference=1)
    schedule = storage.periodic_schedule(platform, [storage.Job(1, 0, 10, 1)] * 100)
    # Seven jobs share 50 / 7, so the hundred need fifteen turns of 10 s, and not two.
    assert math.isfinite(schedule.dilation)
    assert schedule.period >= 100 * 10 / (50 / 7)
    assert storage.validate(schedule) == []


def test_an_application_and_another_job_get_in_each_other_s_way():
    system = storage.FileSystem(PLATFORM, [storage.Job(20, 1, 120, 1)], "fair", latency=0)
    app = dt.Loop([dt.Compute(1), dt.Output(6)], 1)
    result = dt.run(dt.Experiment(dt.Machine(20, network=FREE), app, storage=system))
    assert (result.runtime, result.baseline) == pytest.approx((1 + 240 / 9.6, 11))


def test_files_sweeps_and_the_command(tmp_path):
    study = storage.Study(PLATFORM, [storage.Job(20, 1, 120, 1)] * 2, "fair")
    study.to_file(tmp_path / "study.toml")
    assert storage.Study.from_file(tmp_path / "study.toml") == study
    storage.run(study, tmp_path / "run.h5")
    assert dt.load(tmp_path / "run.h5").platform == PLATFORM
    plain = study.replace(platform=PLATFORM.replace(interference="0%"))
    assert "interference" not in named_fields(plain)["platform"]
    table = dt.sweep(study, vary={"platform.interference": [0, 0.5]}, workers=1).to_pandas()
    assert list(table["makespan"]) == pytest.approx([21, 31])
    shown = detour("io", tmp_path / "study.toml", "--interference", "50%", "--json")
    assert json.loads(shown.stdout)["makespan"] == pytest.approx(31)


@pytest.mark.parametrize("value", [-0.1, 5, "fast", math.nan])
def test_a_value_that_is_no_share_is_refused(value):
    with pytest.raises(dt.DetourError, match="interference"):
        PLATFORM.replace(interference=value)
