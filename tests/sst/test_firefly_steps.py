"""An Ember rank makes no progress in MPI while its core is taken."""

import numpy as np
import pytest
from support.on_sst import merlin, mpirun
from support.studies import same

import detour as dt

pytestmark = pytest.mark.sst

HALF = dt.Enclave("half", dt.Periodic("100us", "50us"))
FIFTH = dt.Periodic("100us", "20us")
FREE_STEPS = {
    "os.functionsm.defaultEnterLatency": 0,
    "os.functionsm.defaultReturnLatency": 0,
    "os.ctrl.matchDelay_ns": 0,
    **{
        f"os.ctrl.{step}ModParams.range.0": "0-:0ns"
        for step in ("txSetup", "rxSetup", "txMemcpy", "rxMemcpy")
    },
}


def run(nodes, *motifs, parameters=None, timeline=False, **more):
    app = dt.Ember(*motifs, parameters=parameters)
    return dt.run(merlin(nodes, app=app, **more), workers=1, timeline=timeline)


@pytest.mark.parametrize(
    ("load", "least"),
    [({"enclaves": [HALF]}, 2), ({"noise": [FIFTH]}, 1.25)],
    ids=["half", "fifth"],
)
def test_a_nanosecond_of_computation_makes_no_difference(load, least):
    none, some = (run(64, f"Allreduce iterations=200 compute={c}", **load).slowdown for c in (0, 1))
    assert none > least
    assert none == pytest.approx(some, rel=0.02)


@pytest.mark.parametrize("size", [8, 100_000])
@pytest.mark.parametrize("cores", [1, 2])
def test_a_ping_pong_takes_twice_as_long_or_more_on_half_a_core(size, cores):
    motif = f"PingPong iterations={2000 if size == 8 else 100} messageSize={size}"
    long = dt.Enclave("half", dt.Periodic("1ms", "500us"))
    aligned = run(2, motif, cores=cores, enclaves=[long], scheduler=dt.Gang())
    assert aligned.slowdown == pytest.approx(2, rel=0.25 if cores == 2 and size == 8 else 0.12)
    assert run(2, motif, cores=cores, enclaves=[long], seed=3).slowdown > 1.8


def test_fireflys_own_time_stretches_as_any_work_does():
    # Each of the 20 messages is pinned for 27 µs and copied within the node for 344 µs.
    slow = dt.Throttling("1s", "1s", 0.5)
    result = run(2, "PingPong iterations=10 messageSize=1000000", cores=2, noise=[slow])
    assert result.baseline == pytest.approx(20 * (27e-6 + 344e-6), rel=0.01)
    assert result.slowdown == pytest.approx(2, rel=0.001)


@pytest.mark.parametrize("parameters", [None, FREE_STEPS], ids=["usual", "free"])
@pytest.mark.parametrize("scheduler", [dt.BestEffort(), dt.EDF("100us", 0.6)], ids=repr)
def test_no_rank_leaves_a_collective_while_its_core_is_taken(scheduler, parameters):
    work = dt.Enclave("e", dt.Poisson("100us", "40us"))
    for seed in range(3):
        result = run(
            8,
            "Barrier iterations=100",
            parameters=parameters,
            enclaves=[work],
            scheduler=scheduler,
            seed=seed,
        )
        model = result.experiment._node_model()
        assert result.slowdown > 2
        for rank, end in enumerate(result._measured.finish_times.tolist()):
            _, starts, lengths = model.enclave_slices(rank, 0, end + 10**9).T
            assert not np.any((starts < end) & (end < starts + lengths))


def test_one_taken_core_stops_a_collective_for_as_long():
    rare = dt.Periodic("20ms", "5ms")
    noise = [dt.PerNode([rare, dt.Periodic("1s", 0)], counts=[1, 15])]
    result = run(16, "Allreduce iterations=2000", noise=noise)
    assert result.intervals.max() == pytest.approx(0.005, rel=0.01)
    assert result.runtime - result.baseline == pytest.approx(result.stolen_time[0], rel=0.01)


def test_work_in_the_waits_costs_an_ember_rank_its_handbacks_alone():
    busy = dt.Enclave("busy", dt.Busy())
    free, charged = (
        run(2, "PingPong iterations=50", enclaves=[busy], scheduler=dt.WhileWaiting(handback))
        for handback in (0, "1ms")
    )
    assert free.slowdown == 1
    assert free.enclaves["busy"].cpu_share > 0.5
    # Each of the 100 messages finds its receiver waiting.
    assert charged.runtime - charged.baseline == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize(
    "scheduler",
    [dt.BestEffort(), dt.EDF("1ms", 0.1), dt.AfterCollective(2), dt.WhileWaiting("1us")],
)
@pytest.mark.filterwarnings("ignore:.*'idle' ran for")
def test_idle_loads_leave_every_picosecond(scheduler):
    idle = dt.Poisson("20d", "1ms")
    motifs = ("Alltoall bytes=20000", "Allreduce iterations=5 compute=1000")
    loads = {"noise": [idle], "enclaves": [dt.Enclave("idle", idle)], "scheduler": scheduler}
    found = run(16, *motifs, cores=4, **loads)
    assert found.finish_times.tolist() == run(16, *motifs, cores=4).finish_times.tolist()


def test_a_timeline_holds_fireflys_work_and_changes_nothing():
    plain, recorded = (
        run(2, "PingPong iterations=100 messageSize=10000", noise=[FIFTH], timeline=timeline)
        for timeline in (False, True)
    )
    assert same(plain, recorded)
    rank, _, start, end, work = recorded.timeline.rows.T
    # Each rank copies 200 messages, at 344 ps a byte.
    assert work[rank == 0].sum() == pytest.approx(200 * 10_000 * 344, rel=0.2)
    assert np.any(end - start > work)


def test_threads_and_processes_agree():
    study = merlin(16, app=dt.Ember("Allreduce iterations=30"), enclaves=[HALF], noise=[FIFTH])
    serial = dt.run(study, workers=1)
    assert same(serial, dt.run(study, workers=2))
    assert same(serial, dt.run(study, launcher=mpirun(2)))
