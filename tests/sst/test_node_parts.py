"""Throttling, sources by node, and the schedulers that follow the application, on SST."""

import pytest
from support.on_sst import merlin, mpirun
from support.studies import FREE, netgauge, same

import detour as dt

pytestmark = pytest.mark.sst

LIGHT = dt.Enclave("light", dt.Periodic("50ms", "2ms"))


def embedded(experiment):
    return dt.run(experiment.replace(machine=experiment.machine.replace(network=FREE)))


def test_without_messages_both_engines_give_the_same_picosecond(tmp_path):
    (tmp_path / "noise").write_text(netgauge([(0, 50_000), (3e6, 1e5)]))
    by_node = dt.PerNode([dt.Trace(tmp_path / "noise"), dt.Poisson("2ms", "90us")], [1, 2])
    noise = [by_node, dt.Throttling("7ms", "3ms", 0.7, cores=1)]
    experiment = merlin(16, cores=2, app=dt.Loop([dt.Compute("9ms")], 7), noise=noise)
    assert same(dt.run(experiment), embedded(experiment))


@pytest.mark.parametrize("scheduler", [dt.AfterCollective(4), dt.WhileWaiting("300us")])
def test_both_engines_follow_the_application_alike(scheduler):
    app = dt.BSP(dt.Uniform("8ms", "12ms"), 100)
    experiment = merlin(16, app=app, enclaves=[LIGHT], scheduler=scheduler, overhead=0)
    theirs, ours = dt.run(experiment), embedded(experiment)
    assert theirs.slowdown - 1 == pytest.approx(ours.slowdown - 1, rel=0.05)
    assert theirs.slowdown > 1.002
    one, other = theirs.enclaves["light"], ours.enclaves["light"]
    assert one.cpu_share == pytest.approx(other.cpu_share, rel=0.02)
    assert one.latency.mean == pytest.approx(other.latency.mean, rel=0.05)
    assert same(theirs, dt.run(experiment, launcher=mpirun(2)))


def test_embers_collectives_start_the_work():
    app = dt.Ember("Allreduce iterations=100 compute=10000000")
    result = dt.run(merlin(16, app=app, enclaves=[LIGHT], scheduler=dt.AfterCollective(4)))
    # Nearly every start finds work on some node, and none finds two pieces on one.
    assert result.runtime - result.baseline == pytest.approx(24 * 0.002, abs=0.003)


def test_work_runs_while_an_ember_rank_waits():
    app = dt.Ember("PingPong iterations=50 messageSize=1000000 rank2=1")
    busy = dt.Enclave("busy", dt.Busy())
    result = dt.run(merlin(2, app=app, enclaves=[busy], scheduler=dt.WhileWaiting()))
    assert result.slowdown == 1
    # It gets all but Firefly's time, which is mostly to pin or unpin each message three times.
    pinning = 3e-6 + 1_000_000 // 4096 * 100e-9
    left = (1 - result.enclaves["busy"].cpu_share) * result.runtime
    assert 2 * left == pytest.approx(100 * 3 * pinning, rel=0.01)
