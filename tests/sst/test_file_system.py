"""The file system's component gives the grants of the embedded one."""

import json
from pathlib import Path

import pytest
from support.on_sst import SHORT_ANALYTICS, merlin, mpirun, sst
from support.studies import FREE, same

import detour as dt
from detour import storage

pytestmark = pytest.mark.sst

PLATFORM = storage.Platform(100, "1GB/s", "10GB/s")
OTHERS = [storage.Job(8, "30ms", "1GB", 20), storage.Job(40, [0.1, 0.01, 0.3], "2GB", release=0.05)]


@pytest.mark.parametrize(
    ("policy", "buffer", "interference"),
    [
        ("fair", None, 0.2),
        ("max-sys-eff", None, 0),
        ("priority-min-dilation", None, 0.05),
        ("round-robin", storage.BurstBuffer("1GB"), 0),
        ("min-max-0.7", storage.BurstBuffer("500MB", "30GB/s"), 0.05),
    ],
)
def test_both_engines_give_the_same_grants_under_noise(policy, buffer, interference):
    platform = PLATFORM.replace(burst_buffer=buffer, interference=interference)
    on_sst = merlin(
        32,
        cores=2,
        app=dt.Loop([dt.Compute(dt.Exponential("10ms")), dt.Output("20MB", every=2)], 12),
        enclaves=[SHORT_ANALYTICS],
        storage=storage.FileSystem(platform, OTHERS, policy),
    )
    theirs = dt.run(on_sst)
    ours = dt.run(on_sst.replace(machine=on_sst.machine.replace(network=FREE)))
    assert theirs.storage.grants.tolist() == ours.storage.grants.tolist()
    assert theirs.storage.buffer.tolist() == ours.storage.buffer.tolist()
    assert same(theirs, ours)
    assert theirs.storage.dilation > 1.1


def test_threads_and_processes_change_nothing():
    app = dt.BSP("20ms", 6, dt.Allreduce(), output=dt.Output("5MB"))
    platform = PLATFORM.replace(nodes=200)
    experiment = merlin(128, app=app, storage=storage.FileSystem(platform, OTHERS))
    serial = dt.run(experiment, workers=1)
    for parallel in (dt.run(experiment, workers=2), dt.run(experiment, launcher=mpirun(2))):
        assert same(serial, parallel)
        assert serial.storage.grants.tolist() == parallel.storage.grants.tolist()


def test_two_simulated_jobs_in_a_plain_configuration_share_the_bandwidth(tmp_path):
    sst(Path(__file__).parents[2] / "examples/two_writers.py", cwd=tmp_path)
    report = json.loads((tmp_path / "records/storage.json").read_text())
    jobs = [storage.Job(12, 2, "24GB", 4), storage.Job(4, 3.5, "12GB", 3)]
    expected = storage.simulate(storage.Platform(16, "1GB/s", "12GB/s"), jobs, "min-dilation")
    assert report["jobs"][2::6] == pytest.approx(expected.finish_times, abs=1e-4)
    assert expected.dilation > 1.05
