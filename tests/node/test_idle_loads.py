"""A source or an enclave that never strikes changes nothing, under any scheduler."""

import warnings

import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies as st
from support.studies import USUAL, study

import detour as dt

SCHEDULERS = [
    dt.BestEffort(),
    dt.Gang("200us"),
    dt.EDF("2ms", 0.2),
    dt.EDF("1.7ms", 0.2, skew="100us"),
    dt.EDF("2ms", 0.2, reservations=[dt.Reservation("idle", "3ms", 0.1)]),
    dt.AfterCollective(),
    dt.AfterCollective(7),
    dt.WhileWaiting("20us"),
    dt.SpaceShared(1, 4),
]
WORK = [
    dt.Periodic("10ms", "1ms"),
    dt.Periodic("7.123457ms", "600us"),
    dt.Periodic("50ms", "5ms"),
    dt.Bursts("20ms", 3, "300us", "1ms"),
    dt.Poisson("5ms", "200us"),
    dt.Gaussian("8ms", "1ms", "500us", "100us"),
]
IDLE = [
    dt.Periodic("1d", "2s"),
    dt.Periodic("3h", "1us"),
    dt.Poisson("20d", "50ms"),
    dt.Periodic("3ms", 0),
]


def outcome(experiment):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dt.DetourWarning)
        return dt.run(experiment, baseline=False, workers=1)


def strikes(source, experiment, as_enclave, runtime):
    """Whether it releases work on any core between a minute before the run and its end."""
    model = experiment._node_model()
    names = [enclave.name for enclave in experiment.enclaves]
    releases = model.enclave_releases if as_enclave else model.noise_releases
    index = names.index("idle") if as_enclave else len(experiment.noise) - 1
    span = (-80 * 10**12, int(runtime * 1e12) + 1)
    return source.cpu_share > 0 and any(len(releases(index, i, *span)) for i in range(8))


@pytest.mark.parametrize("scheduler", SCHEDULERS, ids=repr)
@settings(max_examples=settings.default.max_examples // 2)
@given(
    works=st.lists(st.sampled_from(WORK), min_size=1, max_size=2),
    noise=st.lists(st.sampled_from(WORK), max_size=1),
    idle=st.sampled_from(IDLE),
    place=st.sampled_from(["noise", "first", "last"]),
    seed=st.integers(0, 2**32),
)
def test_an_idle_load_changes_nothing(scheduler, works, noise, idle, place, seed):
    enclaves = [dt.Enclave(name, work) for name, work in zip("az", works, strict=False)]
    extra = dt.Enclave("idle", idle)
    plain = scheduler.replace(reservations=[]) if isinstance(scheduler, dt.EDF) else scheduler
    before = study(8, dt.Uniform("0.5ms", "1.5ms"), 40, network=USUAL, seed=seed).replace(
        enclaves=enclaves, noise=noise, scheduler=plain
    )
    changes = {
        "noise": {"noise": [*noise, idle], "scheduler": plain},
        "first": {"enclaves": [extra, *enclaves]},
        "last": {"enclaves": [*enclaves, extra]},
    }
    after = before.replace(**{"scheduler": scheduler, **changes[place]})
    expected, found = outcome(before), outcome(after)
    assume(not strikes(idle, after, place != "noise", found.runtime))
    assert found.finish_times.tolist() == expected.finish_times.tolist()
    assert found.stolen_time.tolist() == expected.stolen_time.tolist()
    for enclave in enclaves:
        ours, theirs = (result.enclaves[enclave.name] for result in (found, expected))
        assert ours.cpu_share == pytest.approx(theirs.cpu_share, rel=1e-9)


@pytest.mark.parametrize("noise", [[], [dt.Periodic("1d", "2s")]])
def test_a_scheduler_that_listens_starts_with_empty_queues(noise):
    # 50 iterations span one period, so each node then has exactly one piece.
    work = dt.Enclave("e", dt.Periodic("50ms", "5ms"))
    held = study(512, "1ms", 51, enclaves=[work], noise=noise, scheduler=dt.AfterCollective(50))
    assert outcome(held).runtime == pytest.approx(0.051 + 0.005, rel=1e-12)


@pytest.mark.parametrize("frequent", ["10ms", "7.123457ms"])
def test_under_edf_every_enclave_has_a_uniform_phase_and_starts_with_a_period(frequent):
    periods = {"rare": "330ms", "frequent": frequent, "between": "50ms"}
    enclaves = [dt.Enclave(name, dt.Periodic(period, "1us")) for name, period in periods.items()]
    model = study(enclaves=enclaves, scheduler=dt.EDF("2ms", 0.1))._node_model()
    for index in (0, 2):
        period = round(enclaves[index].work.period * 1e12)
        phases = np.array([model.enclave_releases(index, n, 0, period)[0, 0] for n in range(4000)])
        assert np.histogram(phases, 10, (0, period))[0] == pytest.approx(400, abs=80)
        assert not any((phases - [model.origin(n) for n in range(4000)]) % (2 * 10**9))
