"""Enclaves with a motif of their own, against times worked out by hand."""

import pytest
from support.on_sst import merlin
from support.studies import same

import detour as dt

pytestmark = pytest.mark.sst

OWN = dt.BSP("10ms", 10)
STOCK = dt.Ember("Allreduce iterations=10 compute=10000000")
both = pytest.mark.parametrize("app", [OWN, STOCK], ids=["own", "stock"])


def run(app, work, cores=None, **more):
    enclave = dt.Enclave("a", work, cores)
    result = dt.run(merlin(8, cores=2, app=app, overhead=0, enclaves=[enclave], **more))
    return result, result.enclaves["a"]


def ms(value):
    return pytest.approx(value / 1e3, abs=3e-4)


@both
def test_in_situ_work_takes_the_core_from_the_next_iteration(app):
    result, analytics = run(app, dt.Analytics("2ms", data="1KiB", sync=dt.Allreduce()))
    # Ember still has to get through Fini after the last batch.
    batches = 10 if app is STOCK else 9
    assert result.runtime == ms(100 + batches * 2)
    assert analytics.runtime == ms(100 + 10 * 2)
    assert analytics.application_wait.max == 0
    assert len(analytics.intervals) == 10
    assert analytics.cpu_share == pytest.approx(20 / 120, rel=0.01)
    assert result.stolen_time.mean() == ms(batches * 2)


@both
def test_analytics_that_fall_behind_hold_the_application_up(app):
    # A batch of 4 ms takes 20 ms at a fifth of the core, in which the application needs 12.5.
    result, analytics = run(app, dt.Analytics("4ms"), scheduler=dt.EDF("100us", 0.2))
    assert result.runtime == pytest.approx(0.010 + 9 * 0.020, rel=0.01)
    assert analytics.application_wait.mean == pytest.approx(9 * 0.0075, rel=0.02)
    assert analytics.delay.mean == ms(16)


def test_more_buffers_and_fewer_batches_let_the_application_run_ahead():
    slow = {"scheduler": dt.EDF("100us", 0.2)}
    assert run(OWN, dt.Analytics("4ms", buffers=10), **slow)[0].runtime == ms(10 + 9 * 12.5)
    result, analytics = run(OWN, dt.Analytics("4ms", every=2), **slow)
    assert (result.runtime, len(analytics.intervals)) == (ms(100 + 4 * 4), 5)


@both
def test_staging_nodes_leave_the_cores_alone_until_they_are_too_few(app):
    enough, analytics = run(app, dt.Analytics("2ms", data="64KiB", staging_nodes=1))
    assert (enough.runtime, analytics.runtime) == (ms(100), ms(108))
    assert enough.stolen_time.max() == 0
    behind, analytics = run(app, dt.Analytics("5ms", staging_nodes=1))
    assert (behind.runtime, analytics.application_wait.mean) == (ms(10 + 9 * 20), ms(90))


@both
def test_data_for_staging_nodes_shares_the_network(app):
    _, analytics = run(app, dt.Analytics(0, data="4MB", every=10, staging_nodes=1))
    assert analytics.runtime == ms(100 + 8 * 4e6 / 12.5e9 * 1e3)


def test_an_enclave_on_one_core_works_for_the_whole_node():
    result, _ = run(OWN, dt.Analytics("1ms"), cores=[1])
    assert result.stolen_time[1::2] == ms(9 * 2)
    assert result.stolen_time[::2].max() == 0


def test_space_sharing_runs_analytics_beside_the_application():
    result, analytics = run(OWN, dt.Analytics("1ms"), scheduler=dt.SpaceShared(1, 5))
    assert (result.runtime, analytics.runtime) == (ms(125), ms(130))


@both
def test_a_loop_of_its_own_runs_on_after_the_application(tmp_path, app):
    result, other = run(app, dt.BSP("5ms", 40), scheduler=dt.EDF("100us", 0.25, skew=0))
    assert result.runtime == pytest.approx(0.1 / 0.75, rel=0.005)
    assert other.runtime == pytest.approx(0.8, rel=0.005)
    assert other.application_wait is None
    result.save(tmp_path / "run.h5")
    assert same(dt.load(tmp_path / "run.h5"), result)


def test_analytics_that_never_get_data_are_warned_of():
    with pytest.warns(dt.DetourWarning, match="never got data"):
        run(dt.Ember("Ring"), dt.Analytics("1ms"))
