"""How the communicators and the collectives of a trace grow."""

import itertools

import pytest
from support.programs import NOISE, finish_times, halo, in_halves, pencils, teams_of, traced
from support.studies import USUAL

import detour as dt


@pytest.mark.parametrize("small", [(2, 2), (4, 2), (3, 4)])
def test_rows_and_columns_grow_and_keep_each_ranks_total(tmp_path, small):
    large = (8, 6) if small[0] >= small[1] else (6, 8)
    grown = traced(tmp_path / "small", *pencils(*small))
    real = traced(tmp_path / "large", *pencils(*large))
    assert grown.info(48).grown == large
    assert (finish_times(grown, 48, noise=NOISE) == finish_times(real, 48, noise=NOISE)).all()


@pytest.mark.parametrize(("ranks", "each"), [(8, 4096), (64, 512), (8192, 8)])
def test_an_all_to_all_keeps_its_total_down_to_a_few_bytes(tmp_path, ranks, each):
    app = traced(tmp_path / "a", 8, lambda rank: rank.collective("Alltoall", 4096))
    loop = dt.Loop([dt.Alltoall(each, algorithm="auto")])
    assert (finish_times(app, ranks) == finish_times(loop, ranks)).all()


@pytest.mark.parametrize(
    ("rule", "teams"),
    [
        (None, [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 10, 11]]),
        ("split", [[0, 1, 2, 6, 7, 8], [3, 4, 5, 9, 10, 11]]),
        ("node", [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]),
    ],
)
def test_the_user_says_how_a_communicator_grows(tmp_path, rule, teams):
    app = traced(tmp_path / "a", 6, in_halves, communicators={1: rule} if rule else {})
    assert teams_of(app, dt.Machine(3, ranks_per_node=4, network=USUAL), tmp_path) == teams


def in_two_levels(ranks, per_node, exchange=None):
    """An allreduce through the nodes' leaders."""

    def program(rank):
        first = rank.rank // per_node * per_node
        node = rank.split(range(first, first + per_node))
        rank.lines.append(f"node {node}")
        leaders = rank.split(range(0, ranks, per_node)) if rank.rank == first else None
        alone = rank.split([rank.rank])
        for _ in range(5):
            exchange(rank) if exchange else rank.compute(1000)
            rank.collective("Barrier", 0, alone)
            rank.collective("Reduce", on=node)
            if leaders:
                rank.collective("Allreduce", on=leaders)
            rank.collective("Bcast", on=node)

    return ranks, program


@pytest.mark.parametrize("per_node", [1, 3, 4, 12])
@pytest.mark.parametrize("traced_per_node", [4, 2])
@pytest.mark.parametrize("has_grid", [False, True])
def test_nodes_and_their_leaders_follow_the_machine(tmp_path, per_node, traced_per_node, has_grid):
    small, large = (halo(s, False, steps=1)[1] if has_grid else None for s in ((4,), (36,)))
    grown = traced(tmp_path / "small", *in_two_levels(4, traced_per_node, small))
    real = traced(tmp_path / "large", *in_two_levels(36, per_node, large))
    times = [finish_times(app, 36, cores=per_node, noise=NOISE) for app in (grown, real)]
    assert times[0].tolist() == times[1].tolist()


def test_a_few_messages_round_a_ring_do_not_hide_the_rows_and_columns(tmp_path):
    def program(rank):
        rank.wait(rank.start("r", (rank.rank - 1) % 16) + rank.start("s", (rank.rank + 1) % 16))
        pencils(4, 4)[1](rank)

    found = traced(tmp_path / "a", 16, program).info(1024)
    assert [each.grown for each in found.communicators] == [32, 32]
    assert "of the trace's messages do not follow its grid" in found.warnings[0]


@pytest.mark.parametrize("ranks", [2, 6, 8])
def test_mpi4pys_reduction_of_objects_grows_as_a_collective(tmp_path, ranks):
    def program(rank):
        private = rank.split(range(ranks))
        for tag in range(5):
            rank.compute(1000)
            for bit, size in itertools.product((1, 2, 4), (8, 21)):
                name, action = ("Send", "s") if rank.rank & bit else ("Recv", "r")
                if rank.rank ^ bit < ranks:
                    rank.call(name, action, private, rank.rank ^ bit, tag, size, 0)
            rank.collective("Bcast", 21, private)

    phases = [
        dt.Compute("1ms"),
        dt.Reduce(21, algorithm="auto"),
        dt.Broadcast(21, algorithm="auto"),
    ]
    apps = traced(tmp_path / "a", ranks, program), dt.Loop(phases, 5)
    grown, same = (finish_times(app, 240, noise=NOISE) for app in apps)
    assert grown.tolist() == same.tolist()


@pytest.mark.parametrize("per_node", [2, 6])
def test_the_leaders_collective_keeps_its_place_between_exchanges(tmp_path, per_node):
    def between_halos(ranks, per_node):
        exchange = halo((ranks,), steps=1)[1]

        def program(rank):
            first = rank.rank // per_node * per_node
            rank.lines.append(f"node {rank.split(range(first, first + per_node))}")
            leaders = rank.split(range(0, ranks, per_node)) if rank.rank == first else None
            for _ in range(4):
                exchange(rank)
                rank.compute(300)
                if leaders:
                    rank.collective("Allreduce", on=leaders)
                exchange(rank)

        return ranks, program

    grown = traced(tmp_path / "small", *between_halos(8, 4))
    real = traced(tmp_path / "large", *between_halos(24, per_node))
    times = [finish_times(app, 24, cores=per_node, noise=NOISE) for app in (grown, real)]
    assert times[0].tolist() == times[1].tolist()
