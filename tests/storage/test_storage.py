"""The online policies, and an application's output beside other jobs."""

import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.io_sets import io_scenario, workloads
from support.plain_storage import finish_times
from support.studies import ANALYTICS, USUAL, same, study

import detour as dt
from detour import storage
from detour._engines.storage.simulate import measure
from detour._model.storage.policies import ONLINE

SMALL = storage.Platform(40, 1, 10)
X, Y = storage.Job(30, 2, 20, 4), storage.Job(10, 4, 20, 2)


@pytest.mark.parametrize(
    ("policy", "ends", "efficiency", "dilation"),
    [
        ("max-sys-eff", [16, 14], 29 / 56, 7 / 6),
        ("min-max-0.59", [16, 14], 29 / 56, 7 / 6),
        ("min-max-0.61", [18, 12], 1 / 2, 9 / 8),
        ("MinDilation", [18, 12], 1 / 2, 9 / 8),
        ("round_robin", [18, 12], 1 / 2, 9 / 8),
        ("fair", [50 / 3, 14], 88 / 175, 7 / 6),
    ],
)
def test_the_example_worked_by_hand(policy, ends, efficiency, dilation):
    result = storage.simulate(SMALL, [X, Y], policy)
    found = (*result.finish_times, result.efficiency, result.dilation, result.upper_limit)
    assert found == pytest.approx((*ends, efficiency, dilation, 13 / 24), rel=1e-14)


# The upper limit, the authors' best online figures, and then fair sharing, RoundRobin, MinDilation
# and MaxSysEff from a simulation apart from detour; each an efficiency and a dilation.
TABLE = """
0.17249 0.0825 2.091 0.0890 1.938 0.0979 1.770 0.0979 1.770 0.1294 2.138
0.33378 0.271 1.658 0.2788 1.592 0.2929 1.421 0.2362 1.421 0.3087 1.915
0.49506 0.442 1.291 0.4670 1.247 0.4875 1.079 0.4626 1.079 0.4850 1.561
0.65635 0.640 1.029 0.6428 1.021 0.6549 1.021 0.6519 1.016 0.6551 1.043
0.81601 0.810 1.039 0.8115 1.014 0.8152 1.023 0.8120 1.015 0.8151 1.023
0.81763 0.761 1.035 0.7994 1.023 0.8168 1.022 0.8170 1.010 0.8170 1.021
0.82694 0.818 1.012 0.8251 1.005 0.8266 1.009 0.8266 1.009 0.8266 1.009
0.97730 0.976 1.005 0.9770 1.001 0.9740 1.017 0.9753 1.010 0.9741 1.017
0.97892 0.978 1.004 0.9561 1.024 0.9788 1.000 0.9788 1.000 0.9788 1.000
0.98822 0.985 1.015 0.9882 1.000 0.9881 1.000 0.9881 1.000 0.9882 1.000
"""


@pytest.mark.parametrize("number", range(1, 11))
def test_the_ten_scenarios(data, number):
    limit, *row = map(float, TABLE.splitlines()[number].split())
    policies = ("fair", "round-robin", "min-dilation", "max-sys-eff")
    results = storage.compare(storage.Study(*io_scenario(data, number)), policies)
    for (policy, result), efficiency, dilation in zip(
        results.items(), row[2::2], row[3::2], strict=True
    ):
        assert result.upper_limit == pytest.approx(limit, abs=1e-5)
        assert result.efficiency == pytest.approx(efficiency, rel=0.01)
        margin = 0.05 * dilation if policy == "max-sys-eff" else 0.01
        assert result.dilation == pytest.approx(dilation, abs=margin)
    assert max(result.efficiency for result in results.values()) >= row[0] - 0.001
    assert min(result.dilation for result in results.values()) <= row[1] + 0.006


def test_the_closed_forms_of_the_congested_scenarios(data):
    fair = storage.simulate(*io_scenario(data, 1), "fair")
    assert (fair.efficiency, fair.dilation) == pytest.approx((76.8 / 862.8, 862.8 / 445.2375))
    for number, load in ((1, 1.7653), (2, 1.4213), (3, 1.0772)):
        result = storage.simulate(*io_scenario(data, number), "min-dilation")
        assert result.dilation == pytest.approx(load, rel=0.003)


@given(workloads(), st.sampled_from(ONLINE))
def test_each_policy_follows_its_rule_in_exact_fractions(workload, policy):
    expected = [float(time) for time in finish_times(*workload, policy)]
    assert storage.simulate(*workload, policy).finish_times == pytest.approx(expected, rel=1e-9)


@given(workloads(), st.sampled_from(ONLINE))
def test_no_limit_is_passed_and_every_byte_is_written(workload, policy):
    platform, jobs = workload
    result = storage.simulate(platform, jobs, policy)
    owner, start, end, rate = result.grants.T
    volumes = [np.sum(np.broadcast_to(job.volume, job.instances)) for job in jobs]
    assert np.bincount(owner.astype(int), (end - start) * rate, len(jobs)) == pytest.approx(volumes)
    assert result.volumes == pytest.approx(volumes)
    assert (rate <= result.nodes[owner.astype(int)] * (1 + 1e-12)).all()
    buffer, level = platform.burst_buffer, 0
    edges = np.unique([0, *start, *end, result.drained])
    for begin, until in itertools.pairwise(edges):
        running = (start <= begin) & (begin < end)
        assert len(set(owner[running])) == running.sum()
        inflow = rate[running].sum()
        assert inflow <= ((buffer.bandwidth or np.inf) if buffer else platform.bandwidth) + 1e-9
        level = max(level + (inflow - platform.bandwidth) * (until - begin), 0)
        assert level <= (buffer.capacity if buffer else 0) + 1e-9
    assert level < 1e-9
    assert result.efficiency <= result.upper_limit * (1 + 1e-12)
    assert result.slowdowns.min() >= 1 - 1e-12


def test_a_burst_buffer_takes_a_burst_until_it_is_full():
    # 30 a second come in and 10 leave, so 20 fill it in a second. The other 30 take three.
    platform = SMALL.replace(burst_buffer=storage.BurstBuffer(20))
    result = storage.simulate(platform, [storage.Job(30, 2, 60, 1)])
    assert result.grants.tolist() == [[0, 2, 3, 30], [0, 3, 6, 10]]
    assert result.buffer.tolist() == [[0, 0], [2, 0], [3, 20], [6, 20], [8, 0]]
    assert (result.drained, result.dilation) == (8, 1.5)


def test_a_long_run_keeps_its_first_grants_whole():
    long = storage.Study(SMALL, [X.replace(instances=400), Y.replace(instances=300)], "fair")
    whole, cut = storage.run(long), measure(long, 50)
    assert cut.finish_times.tolist() == whole.finish_times.tolist()
    expected = whole.grants[whole.grants[:, 1] < cut.recorded_until].copy()
    expected[:, 2] = expected[:, 2].clip(max=cut.recorded_until)
    assert 50 <= len(cut.grants) < 60
    assert cut.grants.tolist() == expected.tolist()


def test_jobs_that_follow_each_other_share_nodes():
    assert storage.simulate(SMALL, [X, X.replace(release=16)]).finish_times.tolist() == [16, 32]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: storage.simulate(SMALL, [X, X]), "jobs: .*60 nodes at once.*has 40"),
        (lambda: storage.simulate(SMALL, [X, X.replace(release=9)]), "'job 1' is released at 9 s"),
        (lambda: storage.simulate(SMALL, []), "there are none"),
        (lambda: storage.simulate(SMALL, [X], "fastest"), "no policy 'fastest'"),
        (lambda: storage.simulate(SMALL, [X], "min-max-2"), "from 0 to 1"),
        (lambda: storage.Platform(4, 1, 0), "Platform.bandwidth.*more than 0"),
        (lambda: storage.Platform(4, "0GB/s", 1), "node_bandwidth"),
        (lambda: storage.Job(4, 1, 1), "instances: it is missing"),
        (lambda: storage.Job(4, [1, 2], [1, 2, 3]), "compute: it has 2 values"),
        (lambda: storage.Job(4, [1, "2"], 1), r"compute\[1\]: .*no unit"),
        (lambda: storage.Job(4, 1, -1, 1), "volume.*negative"),
        (lambda: storage.Job(4, 1, 1, 10**12), "too many"),
        (lambda: study(app=dt.Loop([dt.Output(1)])), "storage: the application has an Output"),
        (lambda: study(storage=storage.FileSystem(SMALL)), "never writes"),
        (lambda: joined(jobs=[X]), "application and the jobs need 50 nodes"),
        (lambda: storage.FileSystem(SMALL, policy="persched"), "online policy"),
        (lambda: dt.Loop([dt.Output(1)]).to_goal("never.goal", 2), "GOAL has no file system"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(dt.DetourError, match=message):
        make()


def joined(ranks=20, jobs=(Y,), policy="max-sys-eff", every=1, **more):
    """An application like X, but with 20 nodes."""
    app = dt.BSP(2 / every, 4 * every, output=dt.Output(1, every))
    return study(ranks, app=app, storage=storage.FileSystem(SMALL, jobs, policy, latency=0), **more)


@pytest.mark.parametrize("every", [1, 4])
@pytest.mark.parametrize("policy", ONLINE)
def test_an_application_gets_the_grants_of_the_job_that_it_is(policy, every):
    result = dt.run(joined(policy=policy, every=every))
    expected = storage.simulate(SMALL, [X.replace(nodes=20), Y], policy)
    assert result.storage.grants == pytest.approx(expected.grants)
    assert (result.runtime, result.baseline) == pytest.approx((expected.finish_times[0], 16))
    assert result.storage.names == ("application", "job 0")


def test_noise_analytics_and_other_jobs_share_the_blame():
    result = dt.run(joined(policy="round-robin", enclaves=[ANALYTICS]))
    causes = {cause.name: cause.reached for cause in dt.analysis.explain(result).causes}
    assert causes.keys() == {"analytics", "other jobs' I/O"}
    assert sum(causes.values()) == pytest.approx(result.runtime - 16)
    assert causes["other jobs' I/O"] > 0


def test_threads_and_the_engine_for_wavefronts_agree_on_outputs():
    platform = storage.Platform(9000, "1GB/s", "100GB/s")
    other = storage.Job(200, "3ms", "1GB", 30)
    phases = [dt.Compute(dt.Exponential("1ms")), dt.Output("100kB", every=2), dt.Allreduce()]
    experiment = study(
        8192,
        app=dt.Loop(phases, 9),
        network=USUAL,
        noise=[dt.Periodic("1ms", "50us")],
        storage=storage.FileSystem(platform, [other], "fair"),
    )
    one = dt.run(experiment, workers=1)
    assert same(one, dt.run(experiment, workers=2))
    assert one.storage.slowdowns[0] > 1
    # Without messages, a wavefront of empty blocks changes the engine and nothing else.
    quiet = experiment.replace(machine=dt.Machine(1, network=USUAL))
    waves = quiet.replace(app=dt.Loop([*phases, dt.Wavefront(0, 0, 1)], 9))
    assert same(dt.run(quiet), dt.run(waves))


def test_the_last_rank_of_a_wavefront_starts_the_output():
    app = dt.Loop([dt.Wavefront(1, 0, 1, shape=(4, 1), octants=1), dt.Output(3)], 2)
    result = dt.run(study(4, app=app, storage=storage.FileSystem(SMALL, latency=0.25)))
    assert result.finish_times.tolist() == [2 * (4 + 3 + 0.5)] * 4
