"""`Fair`, `Quota` and EDF with ticks, against what the kernel's rules imply."""

import numpy as np
import pytest
from support.studies import ANALYTICS, study

import detour as dt

BUSY = dt.Enclave("busy", dt.Busy())


def slices(scheduler, *enclaves, seconds=200):
    """The enclave, start and length of each, in milliseconds."""
    model = study(1, enclaves=enclaves, scheduler=scheduler)._node_model()
    return model.enclave_slices(0, 0, seconds * 10**12)[1:-1] / [1, 1e9, 1e9]


def share(scheduler, *enclaves):
    result = dt.run(study(1, "300s", 1, enclaves=enclaves, scheduler=scheduler))
    taken = sum(each.cpu_share for each in result.enclaves.values())
    assert result.slowdown == pytest.approx(1 / (1 - taken), rel=2e-3)
    return taken


@pytest.mark.parametrize(
    ("nice", "weight"), [(0, 1024), (5, 335), (10, 110), (19, 15), ("idle", 3), (-5, 3121)]
)
def test_a_spinning_task_gets_the_share_of_its_weight(nice, weight):
    assert share(dt.Fair(nice), BUSY) == pytest.approx(weight / (weight + 1024), rel=0.01)


def test_two_spinning_tasks_each_get_a_third():
    assert share(dt.Fair(), BUSY, BUSY.replace(name="other")) == pytest.approx(2 / 3, rel=1e-3)


def test_a_burst_alternates_with_the_application_in_slices():
    found = slices(dt.Fair(), dt.Enclave("burst", dt.Periodic("5s", "200ms")))
    assert set(found[:, 2]) == {4}
    assert set(np.diff(found[:, 1]).round(6)) == {8, 5000 - 49 * 8}


def test_a_task_that_wakes_does_not_wait_for_another_ones_turn_to_come():
    light = dt.Enclave("light", dt.Periodic("997ms", "1ms"))
    result = dt.run(study(1, "100s", 1, enclaves=[BUSY, light], scheduler=dt.Fair(19)))
    assert result.enclaves["light"].latency.max <= 0.008


@pytest.mark.parametrize("utilization", [0.03, 0.3])
@pytest.mark.parametrize(
    "kind", [dt.Quota, lambda *limit: dt.EDF(*limit, tick="4ms")], ids=["quota", "ticks"]
)
@pytest.mark.parametrize("period", ["10ms", "100ms"])
def test_an_overrun_is_paid_back_so_the_share_holds(kind, period, utilization):
    assert share(kind(period, utilization), BUSY) == pytest.approx(utilization, rel=0.01)


def test_a_quota_gives_no_more_than_the_weight_does():
    assert share(dt.Quota("100ms", 0.3, nice=10), BUSY) == pytest.approx(110 / 1134, rel=0.01)


def test_a_small_budget_runs_until_the_next_tick():
    lengths = slices(dt.EDF("15ms", 0.03, tick="4ms"), BUSY)[:, 2]
    assert lengths.mean() == pytest.approx(2 + 0.45 / 2, rel=0.05)
    assert 4 < lengths.max() <= 4.45


@pytest.mark.parametrize(
    "scheduler", [dt.Fair("idle"), dt.Quota("100ms", 0.02), dt.EDF("10ms", 0.02, tick="4ms")]
)
def test_work_beyond_the_share_falls_behind_and_is_named(scheduler):
    with pytest.warns(dt.DetourWarning, match="analytics"):
        result = dt.run(study(2, "20s", 1, enclaves=[ANALYTICS], scheduler=scheduler))
    assert result.enclaves["analytics"].overloaded


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dt.Fair(20), "nice: .*-20 to 19"),
        (lambda: dt.Fair(slice=0), "slice"),
        (lambda: dt.Quota("100ms", 3), "utilization"),
        (lambda: dt.EDF("10ms", 0.03, tick=4), "tick"),
    ],
)
def test_a_setting_that_no_kernel_has_is_refused(make, message):
    with pytest.raises(dt.DetourError, match=message):
        make()
