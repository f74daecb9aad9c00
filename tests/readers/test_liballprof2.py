"""Traces of liballprof2, with Open MPI's handles and with MPICH's."""

import pytest

import detour as dt
from detour._readers.mpi.read import read_calls
from detour._readers.mpi.table import Cartesian, Column, Kind as K, Mode

# The world, MPI_DOUBLE, MPI_INT, MPI_STATUS_IGNORE, MPI_REQUEST_NULL and MPI_PROC_NULL.
OPEN_MPI = {"W": 0, "D": 46, "I": 39, "X": 0, "N": 0, "P": -2}
MPICH = {"W": 0x44000000, "D": 0x4C00080B, "I": 0x4C000405, "X": 1, "N": 0x2C000000, "P": -1}


@pytest.fixture(params=[OPEN_MPI, MPICH], ids=["openmpi", "mpich"])
def trace(request, tmp_path):
    def trace(*ranks):
        """Call n of a rank runs from 10n to 10n + 1 us. The end follows its arguments directly."""
        for rank, calls in enumerate(ranks):
            lines = ["MPI_Init:0.00:1:0x7ffc:0.00  # backtrace [0x40: (main+0x5)]"]
            lines.append("# Curren timestamp: 500.00")
            for n, call in enumerate([*calls, "Finalize:"], start=1):
                name, _, rest = call.format(**request.param).partition(":")
                line = (
                    f"MPI_{name}:{500 + 10 * n}.00:{rest}{501 + 10 * n}.00  # backtrace [0x4: (f)]"
                )
                lines.append(call if call.startswith("#") else line)
            (tmp_path / f"lap2-trace-rank-{rank}.txt").write_text("\n".join(lines) + "\n")
        return read_calls(tmp_path)

    return trace


def columns(calls, *names, rank=0):
    rows = calls.rows[calls.starts[rank] : calls.starts[rank + 1] - 1]
    return rows[:, [Column[name.upper()] for name in names]].tolist()


def test_the_shared_trace(data):
    machine = dt.Machine(2, network=dt.LogGOPS(L="2.5us", o="1.5us", g="1us", G=0))
    app = dt.MPITrace(data("faults/mpi/made-liballprof2"))
    assert dt.run(dt.Experiment(machine, app)).runtime == pytest.approx(2.5055e-3, abs=1e-12)


def test_messages_and_their_waits(trace):
    calls = trace(
        [
            "Irecv:0x10:3:{D}:{P}:1:{W}:20:",
            "Irecv:0x10:3:{D}:0:1:{W}:21:",
            "Irecv:0x10:3:{I}:0:2:{W}:22:",
            "Test:21:0:{X}",
            "Wait:{N}:0x7f:[0,2,0]:",
            "Waitall:2:0x7f,0[",
            "Recv:(nil):0:{I}:0:3:{W}:{X}",
            "Send:0x10:1:{D}:0:4:{W}:",
        ]
    )
    assert columns(calls, "kind", "tag", "size", "request", "compute") == [
        [K.IRECV, 1, 24, 0, 20 * 10**6],
        [K.IRECV, 2, 12, 1, 9 * 10**6],
        [K.WAIT, 0, 0, 1, 18 * 10**6],
        [K.WAIT, 0, 0, 0, 9 * 10**6],
        [K.IRECV, 3, 0, 0, 9 * 10**6],
        [K.WAIT, 0, 0, 0, 0],
        [K.ISEND, 4, 8, 0, 9 * 10**6],
        [K.WAIT, 0, 0, 0, 0],
    ]
    assert (calls.unmodelled, calls.remarks) == ({}, [])


def test_persistent_requests_and_a_wait_that_may_mean_either(trace):
    script = ["Recv_init:0x1:1:{D}:0:1:{W}:20:", "Send_init:0x1:1:{D}:0:1:{W}:21:"]
    script += ["Startall:2:0x7f,2[", "Wait:21:{X}", "Wait:20:{X}"]
    script += [
        "Startall:2:0x7f,2[21;20;]:",
        "Waitany:2:0x7f,2[1:{X}",
        "Testall:2:0x7f,2[1:(nil),0[",
    ]
    calls = trace(script)
    first = [[K.IRECV, 0], [K.ISEND, 1], [K.WAIT, 1], [K.WAIT, 0]]
    again = [[K.ISEND, 0], [K.IRECV, 1], [K.WAIT, 0], [K.WAIT, 1]]
    assert columns(calls, "kind", "request") == first + again
    assert calls.unmodelled == {"MPI_Waitany": 1}


@pytest.mark.parametrize(
    ("made", "size"),
    [
        ("Type_contiguous:5:{D}:90:", 40),
        ("Type_vector:5:2:100:{I}:90:", 40),
        ("Type_indexed:2:0x1,2[3;4;]:0x2,2[0;9;]:{I}:90:", 28),
        ("Type_create_struct:2:0x1,2[3;1;]:0x2,2[0;24;]:0x3,2[{D};{I};]:90:", 28),
        ("Type_create_subarray:2:0x1,2[9;9;]:0x2,2[2;3;]:0x3,2[0;0;]:0:{D}:90:", 48),
        ("Type_create_resized:{D}:0:64:90:", 8),
        ("Type_size:90:77:", 77),
        ("Type_indexed:2:0x1,2[0x2,2[{I}:90:", 0),
    ],
)
def test_derived_datatypes(trace, made, size):
    calls = trace([made, "Bcast:0x10:2:90:0:{W}:"])
    assert columns(calls, "size") == [[2 * size]]
    assert any("size of some calls of MPI_Bcast" in said for said in calls.remarks) == (size == 0)


def test_communicators_and_lists_of_counts(trace):
    def script(rank):
        return [
            f"Comm_split:{{W}}:{rank % 2}:{-rank}:{7 + rank}:",
            f"Barrier:{7 + rank}:",
            f"Allgatherv:0x1:{rank + 1}:{{D}}:0x2:0x3,3[0x4,3[{{D}}:{{W}}:",
            "Alltoallv:0x1:0x3,3[2;4;6;]:0x4,3[0;0;0;]:{I}:0x2:0x3,3[2;4;6;]:0x4,3[0;0;0;]:{I}:{W}:",
        ]

    calls = trace(*map(script, range(3)))
    assert columns(calls, "size") == [[0], [16], [16]]
    assert calls.communicators[columns(calls, "communicator")[0][0]] == [2, 0]


def test_time_with_tracing_off_is_left_out(trace):
    off, on = (f"# pcontrol with value / epoch {level})" for level in (0, 1))
    calls = trace(["Barrier:{W}:", off, on, "Barrier:{W}:", "Barrier:{W}:"])
    assert columns(calls, "compute") == [[10 * 10**6], [0], [9 * 10**6]]


def test_a_missing_last_rank_is_noticed(trace):
    with pytest.raises(dt.DetourError, match="had 2 ranks, but there are 1 files"):
        trace(["Comm_size:{W}:2:"])


def test_probes_and_polls_tell_what_they_found(trace):
    calls = trace(
        [
            "Iprobe:0:5:{W}:0:{X}",
            "Iprobe:0:-1:{W}:1:0x7f:[0,5,0]:",
            "Improbe:0:6:{W}:0:0:{X}",
            "Improbe:0:6:{W}:1:3:{X}",
            "Mrecv:0x10:2:{D}:0:{X}",
            "Recv:0x10:1:{D}:0:-1:{W}:{X}",
            "Issend:0x10:1:{D}:0:4:{W}:20:",
            "Request_get_status:20:1:{X}",
            "Wait:{N}:{X}",
        ]
    )
    assert columns(calls, "kind", "tag", "size", "mode", "line") == [
        [K.IRECV, 5, 8, 0, 4],
        [K.WAIT, 0, 0, 0, 4],
        [K.IRECV, 6, 16, 0, 6],
        [K.WAIT, 0, 0, 0, 6],
        [K.ISEND, 4, 8, Mode.SYNCHRONOUS, 9],
        [K.WAIT, 0, 0, 0, 10],
    ]
    assert calls.unmodelled == {}


def test_a_grid_whose_sides_are_listed(trace):
    calls = trace(*[["Cart_create:{W}:2:0x1,2[2;1;]:0x2,2[0;1;]:0:7:"]] * 2)
    assert calls.cartesians == (Cartesian(1, (2, 1), (False, True)),)
