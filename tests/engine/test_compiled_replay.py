"""A trace that is compiled gives what its scripts give call by call, on any number of shards."""

import random

import pytest
from hypothesis import given, settings, strategies as st
from support.fabrics import ROUND, fabrics
from support.programs import NOISE, halo, pencils, traced, wavefront
from support.studies import USUAL, comparable, study
from test_engine import loads, networks

import detour as dt
from detour import _native

COLLECTIVES = ["Barrier", "Allreduce", "Bcast", "Reduce", "Gather", "Allgather", "Alltoall"]


def outcome(experiment, scripts, shards):
    """All that the engine tells, or its error."""
    ranks, network = experiment.machine.ranks, experiment.machine._native_network()
    network.extra_latencies = [0, 3, 40]
    setting = _native.Setting(network, experiment._node_model(), [0, 1, ranks - 1])
    setting.keep(lags := _native.Lags(0, ranks))
    try:
        found = setting.run_scripts(scripts, _native.ForcedShards(shards), lambda _: None)
    except dt.DetourError as error:
        return str(error)
    return comparable(found), lags.rows().tolist()


def same_either_way(experiment):
    machine = experiment.machine
    scripts = experiment.app._scripts(machine.ranks, 0, machine._lowering())
    expected = outcome(experiment, scripts.call_by_call(), 1)
    if not isinstance(expected, str):  # Only the scripts can name a fault.
        scripts = scripts.compiled_only()
    assert outcome(experiment, scripts, 1) == expected
    assert outcome(experiment, scripts, 3) == expected
    return expected


def tangle(seed, ranks=4):
    """Messages and collectives at random, which are waited for in any order, or never."""

    def program(rank):
        draws, pending = random.Random(seed), []
        half = rank.split(range(rank.rank % 2, ranks, 2))
        for request in range(1, 120, 2):
            who, other, tag = draws.randrange(ranks), draws.randrange(ranks), draws.randrange(2)
            size, chance = draws.choice([0, 3, 50, 70_000]), draws.random()
            if chance < 0.55:
                name, wanted = draws.choice(["Isend", "Issend", "Ibsend"]), draws.choice([tag, -1])
                if rank.rank == other:
                    rank.call("Irecv", "r", 0, who, wanted, size, request)
                if rank.rank == who:
                    rank.call(name, "s", 0, other, tag, size, request + 1)
                pending += [(other, request), (who, request + 1)]
            elif chance < 0.85:
                draws.shuffle(pending)
                rank.wait([each for owner, each in pending[2:] if owner == rank.rank])
                del pending[2:]
            else:
                rank.collective(draws.choice(COLLECTIVES), size, tag * half, root=who % 2)
            rank.compute(draws.choice([0, 0.001]) * (1 + rank.rank))

    return ranks, program


@settings(max_examples=25)
@given(st.integers(0, 999), networks | fabrics, st.sampled_from([1, 2, 3]), loads)
def test_tangled_programs(tmp_path_factory, seed, network, cores, load):
    app = traced(tmp_path_factory.mktemp("tangle") / "a", *tangle(seed))
    assert not isinstance(
        same_either_way(study(12, app=app, network=network, cores=cores, **load)), str
    )


@pytest.mark.parametrize("network", [USUAL, ROUND])
@pytest.mark.parametrize(
    "program",
    [
        halo((2, 2, 2), face=10**5),
        halo((3, 2), (True, False), corners=True, style="overlap"),
        halo((4, 2), style="even first", face=10**5),
        halo((2, 2), False, style="sendrecv"),
        wavefront((2, 2), blocks=30),
        pencils(2, 2),
    ],
)
def test_grown_programs(tmp_path, program, network):
    app = traced(tmp_path / "a", *program)
    found = same_either_way(study(64, app=app, network=network, cores=4, noise=NOISE))
    assert not isinstance(found, str)


def test_noise_so_long_that_it_is_fetched_ahead(tmp_path):
    noise = [dt.Bursts("100ms", 5000, "3us", "15us")]
    app = traced(tmp_path / "a", *tangle(1))
    assert not isinstance(same_either_way(study(200, app=app, network=USUAL, noise=noise)), str)


def test_collectives_that_are_too_long_to_keep(tmp_path):
    def program(rank):
        for name in ("Alltoall", "Gather", "Alltoall"):
            rank.collective(name, 10**5)

    app = traced(
        tmp_path / "a", 2, program, algorithms={"alltoall": "pairwise", "gather": "linear"}
    )
    assert not isinstance(same_either_way(study(60, app=app, network=USUAL, noise=NOISE)), str)


@pytest.mark.parametrize("network", [USUAL, ROUND])
def test_collectives_that_take_several_turns(tmp_path, network):
    def program(rank):
        for name in ("Allreduce", "Allgather", "Allreduce"):
            rank.collective(name, 4000)

    app = traced(tmp_path / "a", 2, program, algorithms={"allreduce": "ring", "allgather": "ring"})
    assert not isinstance(same_either_way(study(40, app=app, network=network, noise=NOISE)), str)


def test_a_trace_on_its_own_ranks_is_not_compiled(tmp_path):
    experiment = study(4, app=traced(tmp_path / "a", *tangle(1)), network=USUAL)
    scripts = experiment.app._scripts(4, 0, experiment.machine._lowering())
    assert outcome(experiment, scripts.compiled_only(), 1) == "it was not compiled."


@pytest.mark.parametrize("switches", [{}, {"collectives": False}, {"point_to_point": False}])
def test_a_series(tmp_path, switches):
    first, second = (traced(tmp_path / str(seed), *tangle(seed), **switches) for seed in (1, 2))
    app = dt.Series([first, second, first])
    assert not isinstance(same_either_way(study(8, app=app, network=USUAL, noise=NOISE)), str)


def test_messages_that_come_long_before_their_waits(tmp_path):
    def program(rank):
        for tag in range(300):
            rank.send(1, tag, tag) if rank.rank == 0 else rank.recv(0, 300, 299 - tag)

    app = traced(tmp_path / "a", 2, program, grid="copies")
    assert not isinstance(same_either_way(study(8, app=app, network=USUAL)), str)


@pytest.mark.parametrize(
    ("program", "said"),
    [
        (lambda rank: rank.recv(1 - rank.rank), "So do 2 more ranks"),
        (lambda rank: rank.send(0), "rank 0 sends a message that rank 0 never receives"),
        (lambda rank: (rank.send(1 - rank.rank, 10**5), rank.recv(1 - rank.rank)), "deadlocks"),
        (lambda rank: rank.collective("Bcast", root=rank.rank), "never receives"),
    ],
)
def test_faults_are_named_alike(tmp_path, program, said):
    app = traced(tmp_path / "a", 2, program, grid="copies")
    assert said in same_either_way(study(6, app=app, network=USUAL))
