"""The algorithms that "auto" stands for, and those that only the libraries' rules need."""

import collections
import itertools

import pytest
from support import plain_engine
from support.command import detour
from support.fabrics import ROUND, microseconds, on
from support.programs import traced
from support.studies import USUAL, same

import detour as dt
from detour import _native

K = 1024


def choice(library, operation, ranks, size, per_node=1, **more):
    network = ROUND.replace(library=library, **more)
    return _native.choice_for(operation, size, ranks, 1, network._lowering(per_node))[0]


@pytest.mark.parametrize(
    ("library", "operation", "ranks", "limit", "below", "above"),
    [
        # From the libraries' sources. Each limit is the least size with the second algorithm.
        ("openmpi", "allreduce", 8, 8 * K, "recursive-doubling", "rabenseifner"),
        ("openmpi", "allreduce", 31, 4 * K, "recursive-doubling", "rabenseifner"),
        ("openmpi", "allreduce", 64, 256 * K, "recursive-doubling", "rabenseifner"),
        ("openmpi", "allreduce", 128, 128 * K, "reduce-broadcast", "recursive-doubling"),
        ("openmpi", "allreduce", 511, 4 * K, "reduce-broadcast", "rabenseifner"),
        ("openmpi", "allreduce", 512, 2 * K, "reduce-broadcast", "recursive-doubling"),
        # Its ring hands fewer elements than ranks on to recursive doubling.
        ("openmpi", "allreduce", 4096, 2 * K, "reduce-broadcast", "recursive-doubling"),
        ("openmpi", "allreduce", 4096, 32 * K, "recursive-doubling", "rabenseifner"),
        ("openmpi", "allreduce", 3, 4 * K, "recursive-doubling", "ring"),
        ("openmpi", "broadcast", 4096, 8 * K, "k-nomial", "k-ary"),
        ("openmpi", "broadcast", 4096, 256 * K, "k-nomial", "scatter-doubling"),
        ("mpich", "allreduce", 2, 9, "recursive-doubling", "rabenseifner"),
        ("mpich", "allreduce", 100, 4 * 64, "recursive-doubling", "rabenseifner"),
        ("mpich", "broadcast", 8, 12_289, "k-nomial", "scatter-doubling"),
        ("mpich", "broadcast", 8, 512 * K + 1, "scatter-doubling", "scatter-ring"),
        ("mpich", "broadcast", 9, 12_289, "k-nomial", "scatter-ring"),
        ("mpich", "allgather", 64, 8 * K, "recursive-doubling", "ring"),
        ("mpich", "allgather", 80, K, "bruck", "ring"),
        ("mpich", "alltoall", 8, 257, "bruck", "scattered"),
        ("mpich", "alltoall", 8, 32 * K + 1, "scattered", "pairwise"),
    ],
)
def test_the_choice_changes_where_the_librarys_does(library, operation, ranks, limit, below, above):
    found = [choice(library, operation, ranks, size) for size in (limit - 1, limit)]
    assert found == [below, above]


def test_barriers_nodes_and_short_allreduces():
    found = [choice("openmpi", "barrier", ranks, 0) for ranks in (8, 63, 64, 256, 512, 1024, 4096)]
    tree, bruck = "k-nomial", "dissemination"
    assert found == [*["recursive-doubling"] * 2, bruck, tree, bruck, tree, bruck]
    assert choice("mpich", "barrier", 64, 0) == bruck
    assert choice("openmpi", "allreduce", 64, 8, per_node=8) == "node-aware"
    assert choice("openmpi", "allreduce", 64, 8, 8, node_aware=False) == "recursive-doubling"
    assert choice("openmpi", "allreduce", 64, 8, per_node=64) == "recursive-doubling"
    assert choice("mpich", "allreduce", 64, 2 * K, short_allreduce=2 * K) == "recursive-doubling"


def rounds(network, nodes, per_node, phase):
    study = on(network, nodes, per_node, phase)
    program = study.app._program(study.machine.ranks, study.machine._lowering())
    return plain_engine.rounds_of(program, 0)


SHAPES = [(1, 7), (2, 3), (3, 5), (4, 4), (5, 6), (2, 17)]


@pytest.mark.parametrize(
    "algorithm", ["recursive-doubling", "k-nomial", "reduce-broadcast", "node-aware", "auto"]
)
def test_an_allreduce_counts_each_ranks_data_exactly_once(algorithm):
    for nodes, per_node in SHAPES:
        held = [collections.Counter([rank]) for rank in range(nodes * per_node)]
        for messages in rounds(ROUND, nodes, per_node, dt.Allreduce(8, algorithm)):
            before = list(held)
            for sender, receiver, _, reduces in messages:
                held[receiver] = before[sender] + held[receiver] if reduces else before[sender]
        assert all(each == collections.Counter(range(len(held))) for each in held)


@pytest.mark.parametrize("kind", [dt.Broadcast, dt.Reduce])
def test_rooted_collectives_reach_any_root_on_nodes(kind):
    names = _native.algorithms_of(kind.__name__.lower())
    for (nodes, per_node), algorithm in itertools.product(SHAPES, names):
        ranks, root = nodes * per_node, nodes * per_node - 2
        known = [{rank} for rank in range(ranks)]
        for messages in rounds(ROUND, nodes, per_node, kind(4096, algorithm, root)):
            before = list(known)
            for sender, receiver, *_ in messages:
                known[receiver] = known[receiver] | before[sender]
        assert len(known[root]) == ranks if kind is dt.Reduce else all(root in k for k in known)


@pytest.mark.parametrize(
    "phase", [dt.Allreduce(), dt.Broadcast(root=13), dt.Reduce(root=13)], ids=repr
)
def test_a_node_aware_collective_has_one_rank_of_each_node_on_the_network(phase):
    messages = itertools.chain(*rounds(ROUND, 5, 6, phase))
    ends = {rank for each in messages if each[0] // 6 != each[1] // 6 for rank in each[:2]}
    assert ends == set(range(getattr(phase, "root", 0) % 6, 30, 6))


def test_ranks_beyond_a_power_of_two_hand_their_data_to_a_neighbour():
    first, *_ = rounds(ROUND, 3, 8, dt.Allreduce(800, "rabenseifner"))
    assert first == [(rank + 1, rank, 800, 1) for rank in range(0, 16, 2)]


@pytest.mark.parametrize("ranks", [2, 7, 12, 16, 70])
def test_the_bytes_of_the_libraries_algorithms_add_up(ranks):
    def received(phase):
        total = collections.Counter()
        for _, receiver, size, _ in itertools.chain(*rounds(USUAL, ranks, 1, phase)):
            total[receiver] += size
        return [total[rank] for rank in range(ranks)]

    assert set(received(dt.Allgather(10, "neighbour-exchange"))) == {10 * (ranks - 1)}
    assert set(received(dt.Alltoall(10, "scattered"))) == {10 * (ranks - 1)}
    assert received(dt.Broadcast(10, "k-nomial", radix=4)) == [0] + [10] * (ranks - 1)
    assert received(dt.Broadcast(10 * ranks, "scatter-ring"))[0] == 10 * (ranks - 1)
    if ranks == 16:
        assert received(dt.Reduce(1600, "rabenseifner"))[0] == 2 * 1500


def test_auto_is_the_default_on_a_fabric_and_not_on_loggops():
    def time(network, algorithm=None):
        return microseconds(on(network, 16, 4, dt.Allreduce("1MiB", algorithm)))

    assert (
        time(ROUND)
        == time(ROUND, "auto")
        == time(ROUND, "node-aware")
        != time(ROUND, "dissemination")
    )
    assert time(USUAL) == time(USUAL, "dissemination") != time(USUAL, "auto")
    assert time(USUAL.replace(node_aware=False), "auto") == time(USUAL, "rabenseifner")


def replayed(study, folder, ranks, program):
    app = traced(folder, ranks, program)
    return dt.run(study.replace(app=app))._measured.finish_times.tolist()


@pytest.mark.parametrize(
    "network", [USUAL, ROUND, ROUND.replace(library="mpich", node_aware=False)]
)
@pytest.mark.parametrize("ranks", [3, 12])
def test_a_trace_takes_the_librarys_algorithms_and_shares_as_a_loop_does(tmp_path, network, ranks):
    size = 100_000
    phases = [dt.Allreduce(size, "auto"), dt.Alltoall(size, "auto")]
    # A trace's large sends wait in another way.
    study = on(network.replace(S="1GB"), 3, 4, *phases, noise=[dt.Periodic("100us", "9us")])

    def program(rank):
        rank.collective("Allreduce", size)
        rank.collective("Alltoall", size * 12 // ranks)

    found = replayed(study, tmp_path / "a", ranks, program)
    assert found == dt.run(study)._measured.finish_times.tolist()


def test_a_traces_messages_and_smaller_communicators_share_the_nics(tmp_path):
    size, fabric = 10**6 + 1, ROUND.replace(S="1GB")
    study = on(fabric, 2, 4, dt.Barrier())

    def swap(rank):
        request = rank.start("r", rank.rank ^ 4)
        rank.start("s", rank.rank ^ 4, size)
        rank.wait(request)

    def column(rank):
        rank.collective("Allgather", size, rank.split(range(rank.rank % 4, 8, 4)))

    for program in (swap, column):
        assert replayed(study, tmp_path / program.__name__, 8, program) == [402 * 10**6] * 8


def test_a_sweep_tells_a_networks_default_from_a_named_algorithm(tmp_path):
    study = on(ROUND, 4, 4, dt.Allreduce(4096))
    varied = {"machine.network": [USUAL, ROUND], "app.phases[0].algorithm": [None, "dissemination"]}
    swept = dt.sweep(study, varied, out=tmp_path / "sweep.h5")
    assert all(same(each, dt.run(each.experiment)) for each in swept)
    assert len({each.runtime for each in swept}) == 3


@pytest.mark.parametrize("name", ["Bcast", "Alltoall", "Allgather", "Allreduce"])
def test_ranks_that_record_different_sizes_choose_one_algorithm(tmp_path, name):
    def times(last):
        def program(rank):
            rank.collective(name, last if rank.rank == 7 else 100_000)

        return replayed(on(ROUND, 8, 1, dt.Barrier()), tmp_path / str(last), 8, program)

    uneven, even = times(0), times(100_000)
    assert 0.5 * max(even) < max(uneven) <= max(even)


def test_a_machine_tells_its_choice_and_exports_it(tmp_path):
    study = on(ROUND.replace(S="1GB"), 4, 4, dt.Allreduce("1MiB"))
    columns = dt.Allreduce("1MiB", groups=dt.Groups(4, stride=4))
    found = map(study.machine.algorithm_of, (*study.app.phases, columns, dt.Barrier("k-ary")))
    assert list(found) == ["node-aware", "rabenseifner", "k-ary"]
    assert dt.Machine(4, network=USUAL).algorithm_of(dt.Alltoall()) == "bruck"
    study.to_file(tmp_path / "a.toml")
    detour("goal", "a.toml", "a.goal", cwd=tmp_path)
    sends = sum(map(len, rounds(ROUND, 4, 4, study.app.phases[0])))
    assert (tmp_path / "a.goal").read_text().count(": send ") == sends
