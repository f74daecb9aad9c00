"""What the finite length of a measured trace leaves open."""

import itertools

import numpy as np
import pytest
from support.studies import netgauge, study

import detour as dt
from detour import analysis


def trace_of(path, starts, durations):
    path.write_text(netgauge(zip(starts - starts[0], durations, strict=True)))
    return dt.Trace(path)


def exponential_noise(path, count, seed=0):
    """A detour in each millisecond, of 20 µs on average."""
    durations = np.random.default_rng(seed).exponential(2e4, count) + 1
    return trace_of(path, np.arange(count) * 1e6, durations)


def predicted(trace, ranks):
    return analysis.predict(dt.run(study(16, "500us", 100, noise=[trace])), ranks)


def test_short_traces_hold_the_noise_that_they_were_drawn_from(tmp_path):
    truth = predicted(exponential_noise(tmp_path / "long.out", 100_000, 99), 1024).runtime
    found = [
        predicted(exponential_noise(tmp_path / "n.out", 500, seed), 1024) for seed in range(20)
    ]
    assert sum(ahead.low < truth < ahead.high for ahead in found) >= 18
    # The replays alone are far more certain than they are right.
    assert sum(ahead.bounds[0] < truth < ahead.bounds[1] for ahead in found) < 10


def test_a_trace_as_long_as_is_asked_for_leaves_about_a_percent_open(tmp_path):
    with pytest.warns(
        dt.DetourWarning, match="short.out holds only .* measure the noise for at least"
    ):
        (short,) = predicted(exponential_noise(tmp_path / "short.out", 1000), 256).traces
    longer = exponential_noise(tmp_path / "long.out", int(1000 * short.needed))
    (long,) = predicted(longer, 256).traces
    assert short.above > 0.03
    assert 0.003 < (long.below + long.above) / 2 < 0.02


def test_it_says_when_one_detour_decides(tmp_path):
    durations = np.where(np.arange(3000) == 1700, 4e5, 2e3)
    trace = trace_of(tmp_path / "n.out", np.arange(3000) * 1e6, durations)
    with pytest.warns(dt.DetourWarning, match="A few detours decide .* its worst moment"):
        ahead = predicted(trace, 4096)
    assert ahead.traces[0].deciding == 1
    # A machine may have that detour far more seldom than the trace does.
    assert ahead.low - ahead.baseline < (ahead.runtime - ahead.baseline) / 2


def test_noise_whose_level_wanders_leaves_more_open_than_the_same_detours_shuffled(tmp_path):
    random, starts = np.random.default_rng(0), np.arange(20_000) * 1e6
    durations = random.uniform(1e4, 2e4, 20_000) * np.repeat(random.uniform(1, 2, 40), 500)
    wandering, steady = (
        predicted(trace_of(tmp_path / "n.out", starts, each), 16).traces[0].below
        for each in (durations, random.permutation(durations))
    )
    assert wandering > 8 * steady


def test_noise_that_repeats_exactly_leaves_nothing_open(tmp_path):
    trace = trace_of(tmp_path / "n.out", np.arange(3000) * 1e6, np.full(3000, 5e4))
    ahead = predicted(trace, 4096)
    assert ahead.warnings == ()
    assert ahead.traces[0].above < 1e-6


def test_sweeps_advice_and_reports_count_it(tmp_path):
    trace = exponential_noise(tmp_path / "n.out", 300)
    noisy = study(256, "500us", 300, noise=[trace])
    above = predicted(trace, 256).traces[0].above
    with pytest.warns(dt.DetourWarning, match="n.out holds only"):
        swept = dt.sweep(noisy, {}, seeds=3)
    assert "n.out holds only" in swept.warnings[0]
    mean = swept.means().iloc[0]
    assert mean.high / mean.slowdown - 1 == pytest.approx(above, rel=0.3)
    analysis.write_report(dt.run(noisy), tmp_path / "run.html")
    assert "n.out holds only" in (tmp_path / "run.html").read_text()
    loaded = study(
        16, "500us", 300, noise=[trace], enclaves=[dt.Enclave("a", dt.Periodic("10ms", "50us"))]
    )
    with pytest.warns(dt.DetourWarning, match="advise: n.out holds only"):
        option = analysis.advise(loaded, tolerance="1%").options["space_shared"]
    assert option.high / option.slowdown - 1 > 0.01


def test_the_halves_of_a_real_trace_no_longer_contradict_each_other(daint, tmp_path):
    halves = np.array_split(np.column_stack((daint.starts, daint.durations)) * 1e9, 2)
    found = [predicted(trace_of(tmp_path / "half.out", *half.T), 65_536) for half in halves]
    assert abs(found[0].runtime / found[1].runtime - 1) > 0.03
    for one, other in itertools.permutations(found):
        assert one.low < other.high


def test_it_is_counted_without_a_baseline_too(tmp_path):
    noisy = study(16, "500us", 100, noise=[exponential_noise(tmp_path / "n.out", 300)])
    ahead = analysis.predict(dt.run(noisy, baseline=False), 1024, method="gev")
    assert ahead.traces[0].above > 0.01
    assert ahead.low >= 0
    with_one = analysis.predict(dt.run(noisy), 1024, method="gev")
    assert ahead.traces[0].above == pytest.approx(with_one.traces[0].above, rel=0.5)
