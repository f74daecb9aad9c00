"""Whatever an error advises in some place is accepted there."""

import contextlib
import re

import pytest
from support.studies import netgauge, study

import detour as dt
from detour import storage
from detour._cli.noise_probe import parse_source

TICK = dt.Periodic("1ms", "1us")
PLATFORM = storage.Platform(8, "1GB/s", "1GB/s")
PARTS = [
    TICK,
    dt.Poisson("1ms", "1us"),
    dt.Gaussian("1ms", "1us", "10us", "1us"),
    dt.Bursts("1ms", 2, "1us", "1us"),
    dt.Busy(),
    dt.Throttling("1ms", "1us", 0.5),
    dt.Slow(0.5),
    dt.PerNode([TICK]),
    dt.BSP("1ms", 1),
    dt.Loop([dt.Compute("1ms")]),
    dt.Training(forward="1ms", backward="2ms"),
    dt.Analytics("1ms"),
]
PLACES = {
    "PerNode": lambda part: study(noise=[dt.PerNode([TICK, part])]),
    "noise": lambda part: study(noise=[part]),
    "enclave": lambda part: study(enclaves=[dt.Enclave("e", part)], scheduler=dt.EDF("1ms", 0.1)),
}
POLICY_PLACES = {
    "FileSystem": lambda policy: storage.FileSystem(PLATFORM, policy=policy),
    "periodic_schedule": lambda policy: storage.periodic_schedule(
        PLATFORM, [storage.Job(1, compute="1s", volume="1GB", instances=1)], policy
    ),
}


def advised(place, wrong):
    with pytest.raises(dt.DetourError) as caught:
        place(wrong)
    return re.search(r"one of: (.*)\.$", str(caught.value))[1].split(", ")


@pytest.mark.parametrize("wrong", [7, {}, "xyz"])
@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_the_advised_kinds_are_those_that_fit(place, wrong, tmp_path):
    (tmp_path / "noise").write_text(netgauge([(0, 50_000), (3e6, 1e5)]))
    fitting = set()
    for part in [*PARTS, dt.Trace(tmp_path / "noise")]:
        with contextlib.suppress(dt.DetourError):
            place(part)
            fitting.add(type(part).__name__)
    assert set(advised(place, wrong)) == fitting


@pytest.mark.parametrize("wrong", [7, "xyz"])
@pytest.mark.parametrize("place", POLICY_PLACES.values(), ids=POLICY_PLACES)
def test_the_advised_policies_fit(place, wrong):
    for policy in advised(place, wrong):
        place(policy)


def test_endless_work_is_not_advised_for_injection():
    assert advised(parse_source, "xyz") == advised(PLACES["noise"], "xyz")


def test_the_advice_for_a_node_without_noise_works():
    with pytest.raises(dt.DetourError, match=r'sources\[1\]: None .* give Periodic\("1s", 0\)'):
        dt.PerNode([TICK, None])
    stolen = dt.run(study(2, noise=[dt.PerNode([TICK, dt.Periodic("1s", 0)])])).stolen_time
    assert stolen[0] > stolen[1] == 0
