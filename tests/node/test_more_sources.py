"""Throttling, sources that differ between nodes, and the synthetic presets."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.studies import USUAL, netgauge, same, study

import detour as dt
from detour import _native, presets


@given(st.integers(1, 99), st.integers(0, 100), st.integers(0, 3000), st.integers(1, 3000))
def test_throttled_work_ends_when_its_speed_has_added_up(percent, slow, start, work):
    source = dt.Throttling("100us", f"{slow}us", f"{percent}%")
    model = study(1, noise=[source])._node_model()
    pulse = study(1, noise=[dt.Periodic("100us", "1us")])._node_model()
    offset = int(pulse.noise_releases(0, 0, 0, 10**8)[0, 0])

    def progress(time):
        periods, phase = divmod(time - offset, 10**8)
        return time - (1 - percent / 100) * (periods * slow * 10**6 + min(phase, slow * 10**6))

    end = _native.Core(model, 0).finish(start * 10**5, work * 10**5)
    assert progress(end) - progress(start * 10**5) == pytest.approx(work * 10**5, abs=50)


def test_throttling_slows_where_a_detour_of_the_same_share_stops():
    slowed, stopped = dt.Throttling("1s", "100ms", 0.8), dt.Periodic("1s", "20ms")
    assert slowed.cpu_share == pytest.approx(stopped.cpu_share)
    assert dt.run(study(4096, "1ms", 50, noise=[slowed])).slowdown == pytest.approx(1.25)
    assert dt.run(study(4096, "1ms", 50, noise=[stopped])).slowdown > 15


def test_a_slow_clock_also_lengthens_other_detours():
    noise = [dt.Throttling(1, 1, "50%"), dt.Periodic("1ms", "100us")]
    result = dt.run(study(2, "1s", 2, noise=noise))
    assert result.slowdown == pytest.approx(1 / (0.5 - 0.1), rel=1e-3)
    clock, tick = dt.analysis.explain(result).causes
    assert (clock.stolen, tick.stolen) == pytest.approx((2.5, 0.5), rel=1e-3)


def test_each_node_has_its_own_trace_and_a_result_keeps_them(tmp_path):
    for name, length in (("a", 1e4), ("b", 3e5)):
        (tmp_path / name).write_text(netgauge([(0, length), (1e6, 0)]))
    a, b = dt.Trace(tmp_path / "a"), dt.Trace(tmp_path / "b")
    apart = study(14, cores=2, app=dt.Loop([dt.Compute("1s")]))
    mixed = apart.replace(noise=[dt.PerNode([a, b], counts=[2, 1])])
    result = dt.run(mixed, tmp_path / "run.h5")
    on_a, on_b = (dt.run(apart.replace(noise=[trace])).finish_times for trace in (a, b))
    expected = np.where(np.arange(14) // 2 % 3 == 2, on_b, on_a)
    assert result.finish_times.tolist() == expected.tolist()
    assert dt.Experiment.from_toml(mixed.to_toml()) == mixed
    for name in "ab":
        (tmp_path / name).unlink()
    assert same(result, dt.run(dt.load(tmp_path / "run.h5").experiment))


def test_one_bad_node_sets_the_pace():
    noise = dt.PerNode([dt.Periodic("1ms", "200us"), dt.Periodic("1ms", 0)], [1, 10**6])
    result = dt.run(study(64, "100ms", 10, network=USUAL, noise=[noise]))
    assert dt.analysis.predict(result, 4096).slowdown == pytest.approx(1.25, rel=0.01)
    assert np.count_nonzero(result.stolen_time) == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dt.Throttling(1, 2, 0.5), "longer than the period"),
        (lambda: dt.Throttling(1, 1, 0), "from 1% to 100%"),
        (lambda: study(enclaves=[dt.Enclave("a", dt.Throttling(1, 1, 0.5))]), "only be noise"),
        (
            lambda: study(enclaves=[dt.Enclave("a", dt.PerNode([dt.Periodic(1, 0)]))]),
            "only be noise",
        ),
        (lambda: dt.PerNode([]), "no sources"),
        (lambda: dt.PerNode([dt.Busy()]), "plain ones"),
        (lambda: dt.PerNode([dt.Periodic(1, 0)], [1, 2]), "counts do not match"),
        (lambda: dt.PerNode([dt.Periodic(1, 0, skew=0)]), "Give those to PerNode"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(dt.DetourError, match=message):
        make()


@pytest.mark.parametrize(
    ("source", "microseconds", "percent"),
    [
        (presets.predata(), 460.2, 2.44),
        (presets.predata(bursts=False), 460.2, 2.44),
        (presets.bonds(), 722.5, 2.80),
        (presets.volta_noise(), 14.0, 4.43),
        (presets.chester_noise(), 1.5, 0.07),
        (presets.redsky_noise(), 2.7, 0.63),
        (presets.muzia_noise(), 1.5, 0.04),
    ],
)
def test_the_workloads_have_the_shares_of_table_3_1(source, microseconds, percent):
    assert source.duration == pytest.approx(microseconds / 1e6)
    assert 100 * source.cpu_share == pytest.approx(percent, abs=0.011)


def test_the_causes_sample_each_kind_of_node_in_proportion():
    mixed = dt.PerNode([dt.Periodic("1ms", 0), dt.Periodic("1ms", "100us")], [3, 1])
    result = dt.run(study(256, "1ms", 50, noise=[mixed]))
    (cause,) = dt.analysis.explain(result).causes
    assert cause.stolen == pytest.approx(0.1 / 4 * result.runtime, rel=0.02)


@pytest.mark.parametrize("clock", [dt.Throttling(1, 1, 0.8), dt.Throttling("30us", "12us", 0.5)])
def test_a_slow_clock_takes_its_share_of_the_work_whatever_fills_the_waits(clock):
    experiment = study(16, "1ms", 50, network=dt.LogGOPS("1ms", 0, 0, 0), noise=[clock]).replace(
        enclaves=[dt.Enclave("busy", dt.Busy())], scheduler=dt.WhileWaiting()
    )
    result = dt.run(experiment, timeline=True)
    working = np.diff(result.timeline.rows[:, 2:4]).sum() / 16e12
    slowed, _ = dt.analysis.explain(result).causes
    assert slowed.stolen == pytest.approx(0.2 * result.runtime, rel=0.01)
    assert slowed.delayed == pytest.approx(0.2 * working, rel=0.02)


@pytest.mark.parametrize(
    ("noise", "share"),
    [
        (dt.Periodic("1ms", "10us", cores=0), 1 / 4),
        (dt.Periodic("1ms", "10us", cores=1), 1 / 4),
        (dt.PerNode([dt.Periodic("1ms", "10us"), dt.Periodic("1ms", 0)]), 1 / 2),
    ],
)
def test_a_timeline_of_like_cores_does_not_slant_the_stolen_time(noise, share):
    result = dt.run(study(16, "1ms", 200, cores=4, noise=[noise]), timeline=2)
    (cause,) = dt.analysis.explain(result).causes
    assert cause.stolen == pytest.approx(0.01 * share * result.runtime, rel=0.02)


def test_ranks_that_were_chosen_for_a_timeline_are_explained():
    experiment = study(16, cores=4, noise=[dt.Periodic("1ms", "10us", cores=1)])
    assert dt.analysis.explain(dt.run(experiment, timeline=[1])).ranks == (1,)
