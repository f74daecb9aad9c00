"""OTF2 archives as Score-P and EZTrace write them."""

import contextlib

import pytest

import detour as dt
from detour._readers.mpi.read import read_calls
from detour._readers.mpi.table import Cartesian, Column, Kind as K, Mode

otf2 = pytest.importorskip("otf2")

NETWORK = dt.LogGOPS(L="2.5us", o="1.5us", g="1us", G=0)
US = 10**6
WORLD = object()


class Archive:
    """Times are microseconds."""

    def __init__(self, writer, ranks):
        self.writer, self.known, mpi = writer, writer.definitions, {"paradigm": otf2.Paradigm.MPI}
        node = self.known.system_tree_node("node")
        self.groups = [
            self.known.location_group(f"{rank}", system_tree_parent=node) for rank in range(ranks)
        ]
        mains = [self.known.location("main", group=group) for group in self.groups]
        self.all = self.known.group(
            "all", group_type=otf2.GroupType.COMM_LOCATIONS, members=mains, **mpi
        )
        self.ranks = self.known.group(
            "ranks", group_type=otf2.GroupType.COMM_GROUP, members=list(range(ranks)), **mpi
        )
        self.world = self.known.comm("MPI_COMM_WORLD", group=self.ranks)

    def on(self, rank, thread="main"):
        place = self.known.location(thread, group=self.groups[rank])
        return self.writer.event_writer_from_location(place)

    def call(self, rank, time, name, *events, thread="main"):
        writer = self.on(rank, thread)
        writer.enter(time, self.known.region(name))
        for method, *arguments in events:
            getattr(writer, method)(time, *(self.world if a is WORLD else a for a in arguments))
        writer.leave(time, self.known.region(name))


@contextlib.contextmanager
def archive(folder, ranks):
    with otf2.writer.open(str(folder), timer_resolution=10**6) as writer:
        yield Archive(writer, ranks)


def collective(name, sent, received, root=0):
    return (
        "mpi_collective_end",
        getattr(otf2.CollectiveOp, name.upper()),
        WORLD,
        root,
        sent,
        received,
    )


def of_rank(calls, rank, *columns):
    return calls.rows[calls.starts[rank] : calls.starts[rank + 1]][:, columns].tolist()


def runtime(path, **options):
    app = dt.MPITrace(path, **options)
    return dt.run(dt.Experiment(dt.Machine(app.ranks, network=NETWORK), app)).runtime


def transfers(name, ranks, block):
    """Who logically sends how much to whom, by the MPI standard. The root is rank 1."""
    everyone, parts = range(ranks), [block * (rank + 1) for rank in range(ranks)]
    pairs = [(a, b) for a in everyone for b in everyone]
    if name in ("reduce", "gather", "gatherv"):
        pairs = [(a, 1) for a in everyone]
    elif name in ("bcast", "scatter", "scatterv"):
        pairs = [(1, b) for b in everyone]
    elif "scan" in name:
        pairs = [(a, b) for a, b in pairs if a < b + (name == "scan")]
    whose = {"allgatherv": 0, "reduce_scatter": 1}.get(name)
    return [(a, b, block if whose is None else parts[(a, b)[whose]]) for a, b in pairs]


NAMES = "reduce gather gatherv bcast scatter scatterv scan exscan allreduce allgather alltoall"
NAMES += " reduce_scatter_block allgatherv reduce_scatter alltoallv"


@pytest.mark.parametrize("in_place", [False, True])
def test_every_collective_has_its_size_in_place_or_not(tmp_path, in_place):
    ranks, block = 3, 1001
    with archive(tmp_path / "t", ranks) as out:
        for rank in range(ranks):
            out.call(rank, 0, "MPI_Init")
            for name in NAMES.split():
                moved = transfers(name, ranks, block)
                if in_place and name != "bcast":
                    moved = [(a, b, size) for a, b, size in moved if a != b]
                totals = (sum(each[2] for each in moved if each[end] == rank) for end in (0, 1))
                out.call(rank, 1, f"MPI_{name.capitalize()}", collective(name, *totals, root=1))
            out.call(rank, 2, "MPI_Finalize")
    calls = read_calls(tmp_path / "t")
    right = [block] * 12 + [2 * block] * 2 + [block, 0]
    assert calls.sized(in_place)[:, Column.SIZE].tolist() == right * ranks
    # Unequal blocks hide it only in the last, where each rank may send as much as it receives.
    assert calls.rows[:14, Column.SIZE].tolist() == right[:14]


def allreduce(folder, total):
    with archive(folder, 2) as out:
        for rank in range(2):
            out.call(rank, 0, "MPI_Init")
            out.call(rank, 1, "MPI_Iallreduce", ("non_blocking_collective_request", 5))
            _, *about = collective("allreduce", total, total)
            out.call(rank, 2, "MPI_Wait", ("non_blocking_collective_complete", *about, 5))
            out.call(rank, 3, "MPI_Finalize")
    return folder


@pytest.mark.parametrize("source", ["own", "shared"])
def test_a_size_that_fits_both_ways_is_asked_about(tmp_path, data, source):
    path = allreduce(tmp_path / "t", 10**6) if source == "own" else data("faults/otf2/made-inplace")
    machine = dt.Machine(2, network=dt.LogGOPS(L=0, o=0, g=0, G="1ns"))

    def milliseconds(**told):
        return 1000 * dt.run(dt.Experiment(machine, dt.MPITrace(path, **told))).runtime

    with pytest.warns(dt.DetourWarning, match="500,000 bytes, or 1,000,000 .* `in_place`"):
        assert milliseconds() == pytest.approx(0.5, abs=0.01)
    assert milliseconds(in_place=False) == pytest.approx(0.5, abs=0.01)
    assert milliseconds(in_place=True) == pytest.approx(1, abs=0.01)
    assert "in_place" not in dt.MPITrace(path).to_dict()


def test_a_call_from_another_thread_is_its_ranks(tmp_path):
    with archive(tmp_path / "t", 2) as out:
        for rank, thread in enumerate(("main", "worker")):
            out.call(rank, 0, "MPI_Init_thread")
            out.call(
                rank, 100 + 900 * rank, "MPI_Barrier", collective("barrier", 0, 0), thread=thread
            )
            out.call(rank, 1500, "MPI_Finalize")
    assert runtime(tmp_path / "t") == pytest.approx(1000e-6 + 5.5e-6 + 1400e-6, abs=1e-12)


def test_a_thread_that_listens_hides_no_computation(tmp_path):
    with archive(tmp_path / "t", 1) as out:
        listener, region = out.on(0, "listener"), out.known.region("MPI_Recv")
        out.call(0, 0, "MPI_Init_thread")
        listener.enter(1, region)
        out.call(0, 100, "MPI_Send", ("mpi_send", 0, WORLD, 3, 8))
        listener.mpi_recv(900, 0, out.world, 3, 8)
        listener.leave(900, region)
        out.call(0, 1000, "MPI_Finalize")
    assert read_calls(tmp_path / "t").rows[:, Column.COMPUTE].sum() == 1000 * US


def test_time_without_recording_is_left_out(tmp_path):
    on, off = otf2.MeasurementMode.ON, otf2.MeasurementMode.OFF
    with archive(tmp_path / "t", 1) as out:
        writer = out.on(0)
        writer.measurement_on_off(0, off)
        writer.measurement_on_off(1000, on)
        out.call(0, 1010, "MPI_Send", ("mpi_send", 0, WORLD, 3, 8))
        writer.measurement_on_off(1030, off)
        writer.measurement_on_off(5000, on)
        writer.buffer_flush(5001, 7001)
        out.call(0, 7005, "MPI_Wait", ("mpi_irecv", 0, WORLD, 3, 8, 77))
        writer.measurement_on_off(7105, off)
    assert of_rank(read_calls(tmp_path / "t"), 0, Column.KIND, Column.COMPUTE) == [
        [K.ISEND, 10 * US],
        [K.WAIT, 0],
        [K.IRECV, 25 * US],
        [K.WAIT, 0],
        [K.COMPUTE, 100 * US],
    ]


def test_calls_with_their_calling_contexts(tmp_path):
    with archive(tmp_path / "t", 1) as out:
        for time, name in enumerate(("MPI_Init", "MPI_Barrier", "MPI_Finalize")):
            context = out.known.calling_context(out.known.region(name), None, None)
            out.on(0).calling_context_enter(time, context, 1)
            if name == "MPI_Barrier":
                out.on(0).mpi_collective_end(time, otf2.CollectiveOp.BARRIER, out.world, 0, 0, 0)
            out.on(0).calling_context_leave(time, context)
    assert of_rank(read_calls(tmp_path / "t"), 0, Column.KIND) == [[K.BARRIER], [K.COMPUTE]]


@pytest.mark.parametrize("skew", [0, 10_000])
def test_eztraces_receives_get_the_messages_of_their_step(tmp_path, skew):
    """Rank 0 hears from a slow and a quick rank, whose second message overtakes the slow one's."""
    with archive(tmp_path / "t", 3) as out:
        for rank, times in enumerate(((10, 600), (500, 700), (10, 20))):
            late = skew * (rank == 1)
            out.on(rank).enter(late, out.known.region("Working"))
            for step, time in enumerate(times):
                if rank == 0:
                    for _ in range(2):
                        out.call(0, time, "MPI_Irecv", ("mpi_irecv_request", 64))
                    out.call(0, time, "MPI_Send", ("mpi_send", 2**32 - 2, WORLD, 0, 8))
                    out.call(0, time + 500, "MPI_Waitall")
                else:
                    out.call(
                        rank, late + time, "mpi_isend_", ("mpi_isend", 0, WORLD, step, rank, 64)
                    )
                    out.call(rank, late + time, "mpi_wait_")
            out.call(rank, late + 1200, "MPI_Allreduce", collective("allreduce", 800, 800))
            out.call(rank, late + 1250, "MPI_Sendrecv")
            out.call(rank, late + 1300, "EZTrace finalize")
        out.ranks._ref = out.all._ref
    calls = read_calls(tmp_path / "t")
    step = [
        [[K.IRECV, 2, tag, 2], [K.IRECV, 1, tag, 1], *[[K.WAIT, 0, 0, 0]] * 2] for tag in (0, 1)
    ]
    rows = of_rank(calls, 0, Column.KIND, Column.PEER, Column.TAG, Column.SIZE)
    assert rows == [*step[0], *step[1], [K.ALLREDUCE, 0, 0, 800], [K.COMPUTE, 0, 0, 0]]
    assert (calls.wall_times, calls.unmodelled) == ([0.0013] * 3, {"MPI_Sendrecv": 3})


def test_eztraces_ring(data):
    path = data("faults/otf2/eztrace-2.0-ring")
    calls = read_calls(path)
    for rank in range(2):
        step = [[K.IRECV, 1 - rank, 1000], [K.ISEND, 1 - rank, 1000], *[[K.WAIT, 0, 0]] * 2]
        rows = of_rank(calls, rank, Column.KIND, Column.PEER, Column.SIZE)
        assert rows[:-1] == 5 * [*step, [K.ALLREDUCE, 0, 1024]]
    assert 0 < runtime(path) < max(calls.wall_times)


def test_score_ps_shared_archives(data):
    assert runtime(data("faults/otf2/made-recording-off")) == pytest.approx(3.0055e-3, abs=1e-12)
    assert runtime(data("faults/otf2/made-ompsingle")) == pytest.approx(6.48e-6, abs=1e-12)
    assert read_calls(data("faults/otf2/made-plain")).rows[0, Column.SIZE] == 10**6
    calls = read_calls(data("faults/otf2/sstmacro"))
    sends = calls.rows[calls.rows[:, Column.KIND] == K.ISEND, Column.SIZE]
    assert (len(calls.files), len(sends), sends.sum()) == (10, 1440, 23_592_600)


def test_a_cartesian_topology_is_kept_and_its_slices_are_not(tmp_path):
    with archive(tmp_path / "t", 6) as out:
        known, periodic = out.known, otf2.CartPeriodicity
        axes = (
            known.cart_dimension("x", 3, periodic.TRUE),
            known.cart_dimension("y", 2, periodic.FALSE),
        )
        grid = known.comm("grid", group=out.ranks, parent=out.world)
        pair = known.group(
            "pair", group_type=otf2.GroupType.COMM_GROUP, members=[0, 1], paradigm=otf2.Paradigm.MPI
        )
        known.cart_topology("grid", grid, axes)
        known.cart_topology("row", known.comm("row", group=pair, parent=grid), axes[1:])
        for rank in range(6):
            out.call(rank, 0, "MPI_Init")
            out.call(rank, 1, "MPI_Finalize")
    calls = read_calls(tmp_path / "t")
    assert calls.cartesians == (Cartesian(1, (3, 2), (True, False)),)
    assert calls.communicators[1] == list(range(6))


def test_modes_probes_and_polls(tmp_path):
    with archive(tmp_path / "t", 1) as out:
        out.call(0, 0, "MPI_Init")
        out.call(0, 1, "MPI_Bsend_c", ("mpi_send", 0, WORLD, 1, 8))
        out.call(0, 1, "MPI_Ssend_init")
        out.call(0, 1, "MPI_Start", ("mpi_isend", 0, WORLD, 2, 8, 7))
        for time in (100, 200, *range(201, 300)):
            out.call(0, time, "MPI_Test", ("mpi_request_test", 7))
        out.call(0, 300, "MPI_Test", ("mpi_isend_complete", 7))
        out.call(0, 310, "MPI_Iprobe", ("mpi_probe", 0, WORLD, 1, 2**64 - 1))
        out.call(0, 320, "MPI_Mprobe", ("mpi_probe", 0, WORLD, 2, 4))
        out.call(0, 330, "MPI_Imrecv", ("mpi_imrecv_request", 4, 9))
        out.call(0, 340, "MPI_Recv", ("mpi_recv", 0, WORLD, 1, 8))
        out.call(0, 350, "MPI_Wait", ("mpi_imrecv", 9, 16))
        out.call(0, 360, "MPI_Probe")
        out.call(0, 370, "MPI_Recv", ("mpi_recv", 0, WORLD, 3, 24))
        out.call(0, 400, "MPI_Finalize")
    calls = read_calls(tmp_path / "t")
    wait = [K.WAIT, 0, 0, 0, 0]
    assert of_rank(calls, 0, Column.KIND, Column.COMPUTE, Column.TAG, Column.SIZE, Column.MODE) == [
        *([K.ISEND, US, 1, 8, Mode.BUFFERED], wait),
        *([K.ISEND, 0, 2, 8, Mode.SYNCHRONOUS], [K.WAIT, 199 * US, 0, 0, 0]),
        *([K.IRECV, 10 * US, 1, 8, 0], wait),
        *([K.IRECV, 10 * US, 2, 16, 0], wait),
        *([K.IRECV, 40 * US, 3, 24, 0], wait),
        [K.COMPUTE, 40 * US, 0, 0, 0],
    ]
    assert calls.unmodelled == {}
