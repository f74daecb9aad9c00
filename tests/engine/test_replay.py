"""The replay of MPI traces, from hand-made call tables and from real traces."""

import collections
import random

import numpy as np
import pytest
from support.on_sst import merlin
from support.studies import USUAL, study

import detour as dt
from detour import _native
from detour._readers.mpi.table import Column, Kind

US = 10**6


def call(kind, before=0, peer=0, tag=0, size=1, communicator=0, request=0):
    return [kind, before * US, peer, tag, size, communicator, request, 7, 0]


def packed(ranks, communicators=()):
    groups = [[len(members), *members] for members in (range(len(ranks)), *communicators)]
    starts = np.cumsum([0, *map(len, ranks)])
    parts = [[len(ranks), len(groups)], starts, *groups, *(row for rows in ranks for row in rows)]
    return np.concatenate(parts).astype(np.int64)


def replay(table, count=None):
    """Finish times in microseconds, with L = 10, o = 1 and S = 100."""
    scripts = _native.replay(
        table,
        [],
        count or table[0],
        True,
        True,
        {"allreduce": "dissemination", "barrier": "dissemination", "broadcast": "binomial"},
        _native.Lowering(),
    )
    setting = _native.Setting(
        dt.LogGOPS("10us", "1us", 0, 0, S=100)._native_network(), study()._node_model(), []
    )
    return (setting.run_scripts(scripts, print)[0] / US).tolist()


def test_two_ranks_that_post_send_and_wait_do_not_deadlock():
    def swap(before, peer):
        return [
            call(Kind.IRECV, before, peer),
            call(Kind.ISEND, 0, peer, size=500, request=1),
            call(Kind.WAIT, request=1),
            call(Kind.WAIT),
        ]

    # Rank 0's message is matched when rank 1 posts, at 50. The other arrives at 61.
    assert replay(packed([swap(0, 1), swap(50, 0)])) == [62, 62]


def test_a_wildcard_takes_the_message_that_was_sent_first():
    root = [
        call(Kind.IRECV, peer=-1),
        call(Kind.WAIT),
        call(Kind.IRECV, 100, peer=-1),
        call(Kind.WAIT),
    ]
    late, early = ([call(Kind.ISEND, before, request=-1)] for before in (80, 20))
    assert replay(packed([root, late, early])) == [20 + 12 + 100 + 1, 81, 21]


def test_communicators_keep_their_messages_and_collectives_apart():
    barrier = call(Kind.BARRIER, communicator=1, request=-1)
    ranks = [[barrier], [call(Kind.COMPUTE, 5)], [call(Kind.COMPUTE, 30), barrier]]
    assert replay(packed(ranks, [[2, 0]])) == [42, 5, 32]
    assert replay(packed(ranks, [[2, 0]]), 6) == [42, 5, 32] * 2


def test_a_non_blocking_collective_overlaps_its_first_round():
    rank = [call(Kind.ALLREDUCE), call(Kind.WAIT, 100)]
    assert replay(packed([rank, rank])) == [102, 102]
    assert replay(packed([rank, rank]), 4) == [114] * 4


def test_a_deadlock_and_an_unmatched_message_name_the_rank_and_the_line():
    with pytest.raises(
        dt.DetourError, match=r"(?s):7: rank 0 waits for ever to receive.*deadlocks"
    ):
        replay(packed([[call(Kind.IRECV, peer=1), call(Kind.WAIT)], []]))
    with pytest.raises(
        dt.DetourError, match=r":7: rank 1 sends a message that rank 0 never receives"
    ):
        replay(packed([[], [call(Kind.ISEND)]]))


def test_a_damaged_table_keeps_its_times_runs_or_is_refused():
    ranks = [
        [
            call(Kind.IRECV, peer=-1),
            call(Kind.ISEND, peer=peer, size=500, request=1),
            call(Kind.ALLREDUCE, request=2),
            call(Kind.WAIT, request=2),
        ]
        for peer in (1, 0)
    ]
    original = packed(ranks, [[1, 0]])
    times, first_row = replay(original), len(original) - 8 * len(Column)
    draws, outcomes = random.Random(1), collections.Counter()
    for _ in range(500):
        table = original.copy()
        for _ in range(draws.randint(1, 3)):
            wild = draws.randrange(-(2**63), 2**63)
            table[draws.randrange(1, len(table))] = draws.choice([draws.randint(-2, 12), wild])
        unlined = table.copy()
        unlined[first_row + Column.LINE :: len(Column)] = 7
        if (unlined == original).all():
            assert replay(table) == times
            outcomes["same"] += 1
            continue
        try:
            found = replay(table)
        except dt.DetourError:
            outcomes["refused"] += 1
            continue
        assert max(found) >= table[first_row + Column.COMPUTE :: len(Column)].max() / US
        outcomes["ran"] += 1
    assert min(outcomes[key] for key in ("same", "ran", "refused")) >= 15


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
    with pytest.raises(dt.DetourError, match="no multiple of the trace's 4"):
        runtime(6)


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
