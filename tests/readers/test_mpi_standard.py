"""What the MPI standard says of send modes, probes and threads, and what polling is."""

import itertools
import random
import re
from pathlib import Path

import pytest

import detour as dt
from detour._readers.mpi.read import read_calls
from detour._readers.mpi.table import Calls, Cartesian, Column, Kind as K, Mode

NETWORK = dt.LogGOPS(L="2.5us", o="1.5us", g="1us", G=0)
FORMATS = Path(__file__).parents[1] / "formats"
US = 10**6


def recorded(folder, *ranks, end=1000, version=2):
    """A call is its name, its start and end in microseconds, and its actions."""
    for rank, calls in enumerate(ranks):
        lines = [f"detour-trace {version} rank {rank} of {len(ranks)}"]
        for call in [*calls, f"Finalize {end} {end}"]:
            name, start, stop, *actions = call.split()
            lines.append(" ".join([f"MPI_{name}", f"{start}000", f"{stop}000", *actions]))
        (folder / f"rank-{rank}.txt").write_text("\n".join(lines) + "\n")
    return folder


def liballprof(folder, *calls, end=1000):
    """One rank, whose world is W."""
    lines = ["Init:-:1:2:0", *calls, f"Finalize:{end}:-"]
    text = "".join(f"MPI_{line}\n" for line in lines).replace(":W:", ":0,0,1:")
    (folder / "pmpi-trace-rank-0.txt").write_text(text)
    return folder


def story(folder, *columns, rank=0):
    """Each row's kind, the microseconds before it, and other columns."""
    calls = read_calls(folder)
    rows = calls.rows[calls.starts[rank] : calls.starts[rank + 1]].tolist()
    return [(row[0], row[1] / US, *(row[column] for column in columns)) for row in rows]


def runtime(path):
    app = dt.MPITrace(path)
    return dt.run(dt.Experiment(dt.Machine(app.ranks, network=NETWORK), app)).runtime


def test_the_sample_of_version_2():
    calls = read_calls(FORMATS / "mpi-v2")
    assert calls.cartesians == (Cartesian(1, (2, 1), (True, False)),)
    assert (calls.of_nodes, calls.counts["MPI_Iprobe"]) == ({2, 3}, 122)
    assert story(FORMATS / "mpi-v2", Column.SIZE, Column.COMMUNICATOR, Column.MODE) == [
        (K.ISEND, 1, 12, 0, Mode.SYNCHRONOUS),
        (K.IRECV, 0.9, 12, 0, 0),
        (K.WAIT, 0, 0, 0, 0),
        (K.WAIT, 0.2, 0, 0, 0),
        (K.BROADCAST, 0.4, 8, 3, 0),
        (K.IRECV, 0, 64, 4, 0),
        (K.ISEND, 0.9, 64, 4, 0),
        *[(K.WAIT, 0, 0, 0, 0)] * 3,
        (K.COMPUTE, 1, 0, 0, 0),
    ]


@pytest.mark.parametrize(
    "line", ["cartesian 0 3 1", "cartesian 0 -1 1 -1 1", "cartesian 0 1", "node 4"]
)
def test_a_grid_or_a_node_that_cannot_be_is_an_error(tmp_path, line):
    (tmp_path / "rank-0.txt").write_text(f"detour-trace 2 rank 0 of 1\n{line}\nMPI_Finalize 1 1\n")
    with pytest.raises(dt.DetourError, match="rank 0, line 2"):
        read_calls(tmp_path)


@pytest.mark.parametrize(
    ("stem", "mode"),
    [
        ("send", Mode.STANDARD),
        ("rsend", Mode.STANDARD),
        ("ssend", Mode.SYNCHRONOUS),
        ("bsend", Mode.BUFFERED),
    ],
)
def test_a_sends_name_gives_its_mode(tmp_path, stem, mode):
    name, message = stem.capitalize(), "9:1:1,4,4:0:0:W"
    for folder in "ab":
        (tmp_path / folder).mkdir()
    own = [f"{name} 1 1 s 0 0 0 4 0", f"I{stem} 2 2 s 0 0 0 4 8", f"{name}_init 3 3 S 0 0 0 4 9"]
    other = [f"{name}:1:{message}:1", f"I{stem}:2:{message}:8:2", f"{name}_init:3:{message}:16:3"]
    for folder in (
        recorded(tmp_path / "a", [*own, "Start 4 4 g 9"], version=1),
        liballprof(tmp_path / "b", *other, "Start:4:16:4"),
    ):
        assert [row[2] for row in story(folder, Column.MODE) if row[0] == K.ISEND] == [mode] * 3


def test_a_probe_waits_and_the_work_after_it_stays_after_it(tmp_path):
    """The first receive was posted before the probe, so it takes an earlier message."""
    calls = ["Irecv 1 1 r 0 0 5 4 8", "Probe 10 300 b 0 0 5 64 0", "Iprobe 310 311 b 0 0 5 64 0"]
    calls += ["Recv 320 321 r 0 0 6 2 0", "Irecv 400 401 r 0 -1 -1 99 9", "Wait 410 450 w 9 0 5 64"]
    assert story(recorded(tmp_path, calls), Column.TAG, Column.SIZE) == [
        (K.IRECV, 1, 5, 4),
        (K.IRECV, 9, 5, 64),
        (K.WAIT, 0, 0, 0),
        (K.IRECV, 19, 6, 2),
        (K.WAIT, 0, 0, 0),
        (K.COMPUTE, 79 + 9 + 550, 0, 0),
    ]


def test_polling_that_leads_to_no_wait_stays_computation(tmp_path):
    calls = ["Isend 100 100 p 90000 s 0 0 0 4 8", "Test 200 200 p 90000 w 8 0 0 0"]
    assert story(recorded(tmp_path, calls))[:2] == [(K.ISEND, 100), (K.WAIT, 10)]


@pytest.mark.parametrize(
    ("poll", "last"),
    [
        ("Test:{}:8:1:2:{}", "Test:{}:8:1:2:{}"),
        ("Testall:{}:1:8:1:2:{}", "Testall:{}:1:8:1:2:{}"),
        ("Request_get_status:{}:77:1:2:{}", "Wait:{}:8:2:{}"),
        ("Iprobe:{}:0:0:W:1:2:{}", "Recv:{}:9:1:1,4,4:0:0:W:2:{}"),
        ("Improbe:{}:0:0:W:1:500:2:{}", "Mrecv:{}:9:1:1,4,4:500:2:{}"),
    ],
)
@pytest.mark.parametrize(("pause", "work"), [(1, 0), (40, 40)])
def test_liballprofs_polling_loops(tmp_path, poll, last, pause, work):
    starts = [10 + turn * (2 + pause) for turn in range(11)]
    calls = [each.format(at, at + 2) for each, at in zip([poll] * 10 + [last], starts, strict=True)]
    posted = ["Irecv:10:9:1:1,4,4:0:0:W:8:10"] * ("probe" not in poll)
    rows = story(liballprof(tmp_path, *posted, *calls, end=starts[-1] + 2), Column.SIZE)
    assert [(row[0], row[2]) for row in rows] == [(K.IRECV, 4), (K.WAIT, 0), (K.COMPUTE, 0)]
    after_the_match = pause if "Improbe" in poll and not work else 0
    assert sum(row[1] for row in rows) == 10 + 10 * work + after_the_match


def test_liballprofs_matched_probes_get_the_sizes_of_their_receives(tmp_path):
    calls = ["Mprobe:10:0:1:W:500:2:20", "Mprobe:21:-1:2:W:508:2:30"]
    calls += ["Imrecv:40:9:2:1,4,4:508:8:41", "Mrecv:50:9:3:1,4,4:500:2:60", "Wait:70:8:2:80"]
    assert story(liballprof(tmp_path, *calls, end=80), Column.PEER, Column.TAG, Column.SIZE) == [
        (K.IRECV, 10, 0, 1, 12),
        (K.WAIT, 0, 0, 0, 0),
        (K.IRECV, 1, -1, 2, 8),
        (K.WAIT, 0, 0, 0, 0),
        (K.COMPUTE, 29, 0, 0, 0),
    ]
    assert read_calls(tmp_path).unmodelled == {}


def test_a_probe_for_anything_is_not_given_an_answer_to_a_later_send(tmp_path):
    calls = ["Probe:10:-1:-1:W:2:20", "Send:30:9:1:1,4,4:0:3:W:30", "Recv:40:9:1:1,4,4:0:3:W:2:40"]
    assert [row[0] for row in story(liballprof(tmp_path, *calls))][:3] == [K.ISEND, K.WAIT, K.IRECV]


@pytest.mark.parametrize(("version", "thread"), [(1, ""), (2, "t 1")])
def test_a_listener_hides_no_computation(tmp_path, version, thread):
    def calls(other):
        work = ["Barrier 300 400 c 0 0 0 0", f"Send 900 900 s 0 {other} 9 1 0"]
        return [*work, f"Recv 1 910 {thread} r 0 {other} 9 1 0"]

    recorded(tmp_path, calls(1), calls(0), version=version)
    assert story(tmp_path, Column.REQUEST) == [
        (K.IRECV, 1, 0),
        (K.BARRIER, 299, -1),
        (K.ISEND, 500, 1),
        (K.WAIT, 0, 1),
        (K.WAIT, 10, 0),
        (K.COMPUTE, 90, -1),
    ]
    assert runtime(tmp_path) == pytest.approx(900e-6, abs=15e-6)


def test_a_busy_listener_neither_hides_computation_nor_makes_any(tmp_path):
    heard = [f"Recv {at} {at + 99} t 1 r 0 0 0 1 0" for at in range(0, 900, 100)]
    calls = [*heard[:8], "Barrier 550 850 c 0 0 0 0", heard[8]]
    rows = story(recorded(tmp_path, calls), Column.REQUEST)
    assert sum(row[1] for row in rows) == 700
    # The listener goes on during the barrier, which therefore ends at a wait of its own.
    (slot,) = (row[2] for row in rows if row[0] == K.BARRIER)
    assert rows[-3] == (K.WAIT, 0, slot)


def test_threads_that_wait_together_do_not_compute(tmp_path):
    calls = [
        "Recv 100 300 r 0 0 0 1 0",
        "Recv 110 400 t 1 r 0 0 1 1 0",
        "Barrier 500 600 c 0 0 0 0",
    ]
    assert [row[1] for row in story(recorded(tmp_path, calls))] == [100, 10, 0, 0, 100, 400]


@pytest.mark.parametrize("seed", range(10))
def test_whatever_threads_really_did_can_be_replayed(tmp_path, seed):
    """Each transfer has an instant that lies within its calls on both ranks, as in a real run."""
    draw, ranks = random.Random(seed), [[], []]
    for tag, thread in enumerate(itertools.islice(itertools.cycle(range(9)), 40)):
        instant, sender = 100 + 10 * tag, draw.randrange(2)
        for rank in range(2):
            start, end = instant - draw.randrange(1, 40), instant + draw.randrange(1, 40)
            if thread == 0:
                name, action = "Allreduce", "c 0 0 8 0"
            else:
                name, letter = ("Ssend", "s") if rank == sender else ("Recv", "r")
                action = f"{letter} 0 {1 - rank} {tag} 1000000 0"
            ranks[rank].append((end, f"{name} {start} {end} t {thread} {action}"))
    recorded(tmp_path, *([call for _, call in sorted(calls)] for calls in ranks))
    assert 500e-6 < runtime(tmp_path) < 1500e-6


def test_ranks_without_communication_cannot_be_replayed(tmp_path, monkeypatch):
    (tmp_path / "t").mkdir()
    recorded(tmp_path / "t", [], [], version=1)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Calls, "require_communication", lambda self: None)
        result = dt.run(dt.Experiment(dt.Machine(2, network=NETWORK), dt.MPITrace(tmp_path / "t")))
        result.save(tmp_path / "run.h5")
    with pytest.raises(dt.DetourError, match=r"2 ranks, but no message.* Fortran .* detour trace"):
        runtime(tmp_path / "t")
    stored = dt.load(tmp_path / "run.h5")
    assert (stored.runtime, stored.experiment.app.wall_times) == (1e-3, (1e-3, 1e-3))
    assert "slowdown" in str(stored).lower()


def test_a_buffered_ring_ends_and_a_standard_one_does_not(tmp_path):
    def ring(name):
        return (
            [f"{name} 10 20 s 0 {other} 0 200000 0", f"Recv 20 900 r 0 {other} 0 200000 0"]
            for other in (1, 0)
        )

    assert runtime(recorded(tmp_path, *ring("Bsend"))) == pytest.approx(115.5e-6, abs=1e-12)
    with pytest.raises(dt.DetourError, match="deadlock"):
        runtime(recorded(tmp_path, *ring("Send")))


@pytest.mark.parametrize(("name", "microseconds"), [("Send", 502), ("Ssend", 1000)])
def test_a_small_synchronous_send_waits_for_its_receive(tmp_path, name, microseconds):
    recorded(tmp_path, [f"{name} 0 500 s 0 1 0 8 0"], ["Recv 500 1000 r 0 0 0 8 0"])
    assert runtime(tmp_path) == pytest.approx(microseconds * 1e-6, abs=6e-6)


def test_a_large_message_is_taken_by_a_matching_probe(tmp_path):
    calls = ["Isend:10:9:200000:1,1,1:0:0:W:8:10", "Mprobe:10:0:0:W:500:2:20"]
    calls += ["Mrecv:20:9:200000:1,1,1:500:2:800", "Wait:800:8:2:900"]
    assert runtime(liballprof(tmp_path, *calls)) == pytest.approx(115.5e-6, abs=1e-12)


def test_waiting_and_polling_give_one_slowdown(tmp_path):
    """Rank 0 works for 200 us and then waits for rank 1, so it may be twice as slow for free."""
    forms = {
        "wait": ["Irecv 200 200 r 0 1 0 8 9", "Wait 200 990 w 9 1 0 8"],
        "test": ["Irecv 200 200 r 0 1 0 8 9", "Test 989 990 p 789000 w 9 1 0 8"],
        "iprobe": ["Iprobe 988 989 p 788000 b 0 1 0 8 0", "Recv 989 990 r 0 1 0 8 0"],
    }
    for calls in forms.values():
        app = dt.MPITrace(recorded(tmp_path, calls, ["Send 980 990 s 0 0 0 8 0"], end=990))
        study = dt.Experiment(dt.Machine(2, network=NETWORK), app, noise=[dt.Slow(0.5, ranks=[0])])
        assert dt.run(study).slowdown == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        # The receiver works, and then the sender. It measured 0.221 s, having left MPI_Init later.
        ("trace-ssend", 0.110785 + 0.115930),
        # The work of the rank that has more, and the overhead of its calls.
        ("trace-bsend", 474.2e-6 + 3e-6),
        ("liballprof-mprobe", 820e-6 + 1.5e-6),
    ],
)
def test_real_traces(data, name, seconds):
    assert runtime(data(f"faults/mpi/{name}")) == pytest.approx(seconds, rel=1e-4)


def test_a_real_listener_leaves_the_work_between_barriers(data):
    path = data("faults/mpi/trace-listener")
    steps = []
    for file in sorted(path.iterdir()):
        calls = re.findall(r"MPI_(?:Barrier|Finalize) (\d+) (\d+)", file.read_text())
        steps.append([int(b[0]) - int(a[1]) for a, b in itertools.pairwise([(0, 0), *calls])])
    assert runtime(path) == pytest.approx(sum(map(max, *steps)) / 1e9, rel=1e-3)
