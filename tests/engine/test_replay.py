"""The replay of MPI traces, from small programs and from real traces."""

import collections
import itertools
import random

import pytest
from support.on_sst import merlin
from support.programs import traced
from support.studies import USUAL, study

import detour as dt
from detour import _native

PLAIN = dt.LogGOPS("10us", "1us", 0, 0, S=100)
TEXTBOOK = {"allreduce": "dissemination", "barrier": "dissemination", "broadcast": "binomial"}


@pytest.fixture
def trace_of(tmp_path):
    """The trace of a function of the rank, or of one function for each rank."""
    folders = (tmp_path / str(number) for number in itertools.count())

    def make(*programs, ranks=None):
        def each(rank):
            programs[rank.rank % len(programs)](rank)

        options = {"grid": "copies", "algorithms": TEXTBOOK}
        return traced(next(folders), ranks or len(programs), each, **options)

    return make


def replay(app, ranks=None, network=PLAIN):
    """Finish times in microseconds."""
    result = dt.run(study(ranks or app.ranks, app=app, network=network), baseline=False)
    return (result._measured.finish_times / 10**6).tolist()


def test_two_ranks_that_post_send_and_wait_do_not_deadlock(trace_of):
    def swap(rank):
        rank.compute(50 * rank.rank)
        receive = rank.start("r", 1 - rank.rank)
        rank.wait(rank.start("s", 1 - rank.rank, 500))
        rank.wait(receive)

    # Rank 0's message is matched when rank 1 posts, at 50. The other arrives at 61.
    assert replay(trace_of(swap, swap)) == [62, 62]


def sender_and_late_receiver(trace_of, name, size):
    def receiver(rank):
        rank.compute(300)
        request = rank.start("r", 0, size)
        rank.compute(400)
        rank.wait(request)

    return trace_of(lambda rank: rank.send(1, size, name=name), receiver)


@pytest.mark.parametrize(
    ("name", "size", "ends"),
    [("Send", 8, 1), ("Send", 500, 300), ("Ssend", 8, 300), ("Bsend", 500, 1), ("Rsend", 8, 1)],
)
def test_a_sends_mode_decides_whether_it_waits_for_its_receive(trace_of, name, size, ends):
    assert replay(sender_and_late_receiver(trace_of, name, size)) == [ends, 701]


@pytest.mark.sst
def test_a_synchronous_send_waits_on_merlin_too(trace_of):
    apps = [sender_and_late_receiver(trace_of, name, 8) for name in ("Send", "Ssend")]
    plain, synchronous = (dt.run(merlin(2, app=app)).finish_times[0] for app in apps)
    assert plain < 5e-6
    assert 300e-6 < synchronous < 305e-6


def test_a_wildcard_takes_the_message_that_was_sent_first(trace_of):
    def root(rank):
        rank.recv(-1)
        rank.compute(100)
        rank.recv(-1)

    def sender(rank):
        rank.compute({1: 80, 2: 20}[rank.rank])
        rank.send(0, 1)

    assert replay(trace_of(root, sender, sender)) == [20 + 12 + 100 + 1, 81, 21]


def test_communicators_keep_their_messages_and_collectives_apart(trace_of):
    def program(rank):
        rank.compute([0, 5, 30][rank.rank])
        if rank.rank != 1:
            rank.collective("Barrier", 0, rank.split([2, 0]))

    app = trace_of(program, ranks=3)
    assert replay(app) == [42, 5, 32]
    assert replay(app, 6) == [42, 5, 32] * 2


def overlapping(work):
    def program(rank):
        request = rank.collective("Iallreduce")
        rank.compute(work)
        rank.wait(request)

    return program


@pytest.mark.parametrize(("ranks", "rounds"), [(2, 1), (4, 2), (1024, 10)])
def test_a_non_blocking_collective_goes_on_in_the_background(trace_of, ranks, rounds):
    for work in (5, 100, 200):
        assert (
            replay(trace_of(overlapping(work), ranks=2), ranks) == [max(work, 12 * rounds)] * ranks
        )


def in_any_order(rank):
    draws = random.Random(rank.rank)
    requests = []
    for name in ("Ibarrier", "Iallreduce", "Ibcast", "Iallreduce", "Ialltoall", "Igather"):
        rank.compute(draws.randrange(50))
        requests += rank.collective(name, 500, root=1 if name in ("Ibcast", "Igather") else 0)
    draws.shuffle(requests)
    for turn, request in enumerate(requests):
        if turn == rank.rank:
            rank.collective("Barrier")
        rank.wait([request])


def test_non_blocking_collectives_can_be_waited_for_in_any_order(trace_of, tmp_path):
    app = trace_of(in_any_order, ranks=5)
    times = replay(app, 10)
    assert min(times) > max(sum(map(random.Random(rank).randrange, [50] * 6)) for rank in range(5))
    app.to_goal(tmp_path / "a.goal", 10)
    assert max(replay(dt.Goal(tmp_path / "a.goal"))) == pytest.approx(max(times), rel=0.2)


def test_an_exported_collective_in_the_background_waits_for_its_latest_rank(trace_of, tmp_path):
    def program(rank):
        rank.compute(1000 * (rank.rank == 0))
        rank.wait(rank.collective("Iallreduce"))
        rank.compute(3000 * rank.rank)

    app = trace_of(program, program)
    app.to_goal(tmp_path / "a.goal", 2)
    assert replay(app)[1] == 4012
    assert replay(dt.Goal(tmp_path / "a.goal"))[1] == pytest.approx(4012, abs=2)


def test_collectives_in_the_background_share_their_ranks_port(trace_of):
    def several(count):
        return lambda rank: rank.wait(
            [rank.collective("Iallreduce", 10**6)[0] for _ in range(count)]
        )

    network = PLAIN.replace(G="1ns")
    one, four = (max(replay(trace_of(several(n), ranks=2), network=network)) for n in (1, 4))
    assert [one, four] == pytest.approx([1000, 4000], rel=0.02)


def test_a_collective_may_block_on_only_some_of_its_ranks(trace_of):
    # Calls of several threads are read so.
    assert replay(trace_of(overlapping(100), lambda rank: rank.collective("Allreduce"))) == [
        100,
        12,
    ]


@pytest.mark.sst
def test_collectives_run_in_the_background_on_merlin_too(trace_of):
    assert dt.run(merlin(16, app=trace_of(overlapping(100), ranks=2))).runtime == 100e-6
    on_sst = merlin(10, app=trace_of(in_any_order, ranks=5))
    fitted = on_sst.replace(machine=on_sst.machine.replace(network=dt.calibrate(on_sst.machine)))
    assert dt.run(on_sst).runtime == pytest.approx(dt.run(fitted).runtime, rel=0.1)


def test_recorded_non_blocking_collectives_finish(data):
    for name in ("trace-ibar2", "trace-iall"):
        app = dt.MPITrace(data(f"faults/mpi/{name}"), grid="copies")
        assert all(
            0 < max(replay(app, ranks)) < 2e6 * max(app.wall_times) + 200 for ranks in (4, 16)
        )
    app = dt.MPITrace(data("faults/mpi/made-iallreduce-overlap"))
    assert replay(app, 1024, USUAL) == [1000] * 1024


def test_a_deadlock_and_an_unmatched_message_name_the_rank_and_the_line(trace_of):
    def idle(rank):
        rank.compute(1)

    with pytest.raises(
        dt.DetourError, match=r"(?s):2: rank 0 waits for ever to receive.*deadlocks"
    ):
        replay(trace_of(lambda rank: rank.recv(1), idle))
    with pytest.raises(
        dt.DetourError, match=r":2: rank 1 sends a message that rank 0 never receives"
    ):
        replay(trace_of(idle, lambda rank: rank.send(0, 1)))
    with pytest.raises(dt.DetourError, match=r":3: rank 0 waits for ever for the other ranks of a"):
        replay(trace_of(overlapping(1), idle))


def test_a_damaged_packed_trace_runs_or_is_refused(trace_of):
    def program(rank):
        requests = rank.start("r", -1) + rank.start("s", 1 - rank.rank, 500)
        rank.wait(requests + rank.collective("Iallreduce", on=rank.split([1, 0])))

    def run(table):
        scripts = _native.replay(table, [], 4, True, True, {}, _native.Lowering())
        setting = _native.Setting(PLAIN._native_network(), study()._node_model(), [])
        return setting.run_scripts(scripts, 1, lambda _: None)[0].tolist()

    original = trace_of(program, program)._packed(4, 1)
    times, draws, outcomes = run(original), random.Random(1), collections.Counter()
    for _ in range(1000):
        table = original.copy()
        for _ in range(draws.randint(1, 3)):
            wild = draws.randrange(-(2**63), 2**63)
            table[draws.randrange(len(table))] = draws.choice([draws.randint(-2, 12), wild])
        try:
            outcomes["same" if run(table) == times else "other"] += 1
        except dt.DetourError:
            outcomes["refused"] += 1
    assert min(outcomes[key] for key in ("same", "other", "refused")) >= 15


@pytest.fixture
def sweep3d(data):
    return dt.MPITrace(data("liballprof/sweep3d-2x2"))


def test_sweep3d_replays_near_its_measured_time(sweep3d):
    result = dt.run(study(4, app=sweep3d, network=USUAL.replace(G="1ns")))
    assert result.runtime == pytest.approx(max(sweep3d.wall_times), rel=0.02)
    assert len(result.intervals) == 32 + 4 + 3


def test_extrapolation_and_the_switches(sweep3d):
    def runtime(ranks, **switches):
        noisy = study(
            ranks, app=sweep3d.replace(**switches), network=USUAL, noise=[dt.Periodic("1s", "20ms")]
        )
        return dt.run(noisy, baseline=False).runtime

    neither = runtime(64, point_to_point=False, collectives=False)
    assert (
        neither
        < runtime(64, point_to_point=False)
        < runtime(64)
        > runtime(64, collectives=False)
        > neither
    )


def test_an_exported_trace_takes_about_the_same_time(sweep3d, tmp_path):
    sweep3d.to_goal(tmp_path / "a.goal", 8)
    times = [
        dt.run(study(8, app=app, network=USUAL)).runtime
        for app in (sweep3d, dt.Goal(tmp_path / "a.goal"))
    ]
    assert times[1] == pytest.approx(times[0], rel=1e-3)


@pytest.mark.sst
@pytest.mark.parametrize(
    "name",
    [
        "liballprof/sweep3d-2x2",
        "otf2/ping-pong/traces.otf2",
        "goal-reference/halo-6000b.goal",
        "goal-reference/incast-8b.goal",
    ],
)
def test_traces_and_schedules_run_on_merlin_too(data, name):
    app = (dt.Goal if name.endswith("goal") else dt.MPITrace)(data(name))
    on_sst = merlin(app.ranks, app=app, noise=[dt.Periodic("100us", "5us")])
    fitted = on_sst.replace(machine=on_sst.machine.replace(network=dt.calibrate(on_sst.machine)))
    assert dt.run(on_sst, baseline=False).runtime == pytest.approx(dt.run(fitted).runtime, rel=0.1)
