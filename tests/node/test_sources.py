"""What each source releases, and how cores' views of it differ."""

import numpy as np
import pytest
from scipy import stats
from support.studies import ps, study

import detour as dt
from detour import _native


def releases(source, rank=0, begin=0, end=10**6, **more):
    return study(noise=[source], **more)._node_model().noise_releases(0, rank, begin, end)


def test_bursts_repeat_their_pieces_from_some_offset():
    rows = releases(dt.Bursts(period=ps(1000), pieces=3, duration=ps(20), gap=ps(5)))
    assert set(rows[:, 1]) == {20}
    assert sorted(np.diff(rows[:4, 0])) == [25, 25, 950]
    assert (rows[3:, 0] - rows[:-3, 0] == 1000).all()


def test_a_trace_wraps_from_its_last_end_to_its_first_start(tmp_path):
    (tmp_path / "t").write_text("100 10\n150 30\n290 10\n")
    trace = dt.Trace(tmp_path / "t", unit="ps")
    rows = releases(trace, end=400)
    rows = rows[np.argmax(rows[:, 1] == 30) :][:3]
    assert (rows - [rows[0, 0], 0]).tolist() == [[0, 30], [140, 10], [150, 10]]
    assert trace.cpu_share == 50 / 200


def test_uncoordinated_offsets_are_uniform_over_the_period():
    model = study(noise=[dt.Periodic("1ms", "1us")])._node_model()
    offsets = [model.noise_releases(0, rank, 0, 10**9)[0, 0] / 1e9 for rank in range(4000)]
    assert stats.kstest(offsets, "uniform").pvalue > 0.01


def test_skewed_offsets_are_normal_around_one_for_the_machine():
    model = study(noise=[dt.Periodic("1s", "1us", skew="1us")])._node_model()
    offsets = np.array([model.noise_releases(0, rank, 0, 10**12)[0, 0] for rank in range(4000)])
    assert stats.kstest((offsets - offsets.mean()) / 1e6, "norm").pvalue > 0.01


def test_poisson_gaps_are_independent_and_exponential_at_any_time():
    for begin in (-(10**11), 0, 10**18):
        rows = releases(dt.Poisson("1us", "10ns"), begin=begin, end=begin + 2 * 10**10)
        gaps = np.diff(rows[:, 0]) / 1e6
        assert stats.kstest(gaps, "expon").pvalue > 0.001
        assert abs(np.corrcoef(gaps[1:], gaps[:-1])[0, 1]) < 0.03
        assert np.median(rows[:, 1]) == 10_000


def test_poisson_counts_from_time_zero_follow_poissons_law():
    model = study(noise=[dt.Poisson("1us", "1ps")])._node_model()
    for mean in (1, 3000):
        counts = [
            model.noise_releases(0, rank, 0, mean * 10**6)[:, 1].sum() for rank in range(1500)
        ]
        assert np.mean(counts) == pytest.approx(mean, abs=4 * np.sqrt(mean / 1500))
        assert np.var(counts) == pytest.approx(mean, rel=0.15)


def test_gaussian_gaps_and_durations_are_normal():
    rows = releases(dt.Gaussian("1us", "100ns", "50ns", "10ns"), end=2 * 10**10)
    assert stats.kstest((np.diff(rows[:, 0]) - 1e6) / 1e5, "norm").pvalue > 0.001
    assert stats.kstest((rows[:, 1] - 5e4) / 1e4, "norm").pvalue > 0.001


def test_a_wide_gaussian_keeps_its_share():
    rows = releases(dt.Gaussian("1us", "1us", "50ns", "100ns"), end=10**11)
    assert rows[:, 1].sum() / 1e11 == pytest.approx(0.05, rel=0.03)


def test_a_random_source_is_one_stream_only_when_coordinated():
    own = [np.diff(releases(dt.Poisson("10ns", "1ps"), rank)[:, 0]) for rank in (0, 1)]
    assert own[0][:20].tolist() != own[1][:20].tolist()
    aligned = [releases(dt.Poisson("10ns", "1ps", skew=0), rank).tolist() for rank in (0, 1)]
    assert aligned[0] == aligned[1]


def test_a_rank_sees_the_same_noise_on_any_machine_and_under_any_scheduler():
    source = dt.Poisson("10ns", "1ns")
    enclaves = [dt.Enclave("e", dt.Periodic("1ms", "1us"))]
    other = releases(source, 7, ranks=64, cores=4, enclaves=enclaves, scheduler=dt.EDF("1ms", 0.1))
    assert releases(source, 7, ranks=8).tolist() == other.tolist()
    assert releases(source, 7, ranks=8, seed=1).tolist() != other.tolist()


def test_zero_work_ends_at_once_inside_a_detour():
    model = study(noise=[dt.Periodic(ps(100), ps(60))])._node_model()
    start = int(model.noise_releases(0, 0, 0, 100)[0, 0])
    assert _native.Core(model, 0).finish(start + 10, 0) == start + 10
    assert _native.Core(model, 0).finish(start + 10, 1) == start + 61


def test_a_hundred_days_under_nanosecond_ticks_cost_no_steps():
    """Linear work in the 10^15 detours would never end."""
    noise = [
        dt.Periodic("10ns", "1ns"),
        dt.Poisson("10ns", "1ns"),
        dt.Gaussian("10ns", "1ns", "1ns", 0),
    ]
    result = dt.run(study(2, "70d", 1, noise=noise))
    assert result.slowdown == pytest.approx(1 / 0.7, rel=1e-6)
