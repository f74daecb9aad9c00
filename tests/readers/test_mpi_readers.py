import codecs
import contextlib
import gzip
import importlib.util
import shutil

import pytest
from hypothesis import example, given, settings, strategies as st

from detour import DetourError
from detour._readers.mpi.read import count_ranks, read_calls
from detour._readers.mpi.table import Column, Kind as K

needs_otf2 = pytest.mark.skipif(not importlib.util.find_spec("otf2"), reason="needs otf2")
US = 10**6


def rows_of(calls, rank):
    return calls.rows[calls.starts[rank] : calls.starts[rank + 1]]


def brief(calls, rank):
    """Kind, peer, tag, size, communicator and request."""
    return [tuple(row) for row in rows_of(calls, rank)[:, [0, 2, 3, 4, 5, 6]].tolist()]


def liballprof(folder, *ranks):
    """Call n of a rank runs from 10n to 10n + 1 us. W stands for the world."""
    for rank, calls in enumerate(ranks):
        lines = ["MPI_Init:-:1:2:0"]
        for n, call in enumerate(calls, start=1):
            name, rest = call.split(":", 1)
            rest = rest.replace("W", f"0,{rank},{len(ranks)}")
            lines.append(f"MPI_{name}:{10 * n}:{rest}:{10 * n + 1}")
        lines.append(f"MPI_Finalize:{10 * len(calls) + 10}:-\n")
        (folder / f"pmpi-trace-rank-{rank}.txt").write_text("\n".join(lines))
    return folder


def test_sweep3d(data):
    calls = read_calls(data("liballprof/sweep3d-2x2"))
    assert calls.wall_times == pytest.approx([42.539134, 42.539463, 42.539465, 42.522220], abs=1e-9)
    assert sum(calls.counts.values()) == 4 * 2923
    assert calls.unmodelled == {}
    for rank in range(4):
        rows = rows_of(calls, rank)
        for kind in (K.ISEND, K.IRECV):
            assert rows[rows[:, 0] == kind, Column.SIZE].tolist() == [36000] * 1440
        assert [sum(rows[:, 0] == k) for k in (K.ALLREDUCE, K.BROADCAST, K.BARRIER)] == [32, 4, 3]


def test_the_rank_comes_from_the_file_name(data):
    file = data("liballprof/bcast/trace_bcast-2.dat")
    calls = read_calls(file)
    assert (count_ranks(file), calls.wall_times) == (4, [12e-6] * 4)
    assert brief(calls, 3)[:-1] == [(K.BROADCAST, 0, 0, 12, 0, -1)] * 5
    assert rows_of(calls, 3)[:, Column.COMPUTE].tolist() == [2 * US] + [US] * 5
    assert rows_of(calls, 3)[:, Column.LINE].tolist() == [7, 8, 9, 10, 11, 13]


@needs_otf2
def test_otf2_ping_pong(data):
    calls = read_calls(data("otf2/ping-pong"))
    assert calls.wall_times == pytest.approx([5871.64e-6, 5885.85e-6], abs=5e-9)
    assert (sum(calls.counts.values()), calls.unmodelled) == (40, {})
    for rank in range(2):
        rows = rows_of(calls, rank)
        assert rows[rows[:, 0] == K.ISEND, Column.SIZE].sum() == 4_177_920
        assert rows[rows[:, 0] == K.IRECV, Column.PEER].tolist() == [1 - rank] * 8


@needs_otf2
def test_otf2_broadcast_has_the_size_received(data):
    anchor = data("otf2/bcast-4rank/traces.otf2")
    calls = read_calls(anchor)
    assert count_ranks(anchor) == 4
    assert calls.wall_times == pytest.approx([49.06e-6, 54.97e-6, 51.71e-6, 58.66e-6], abs=5e-9)
    assert all(brief(calls, r)[:-1] == [(K.BROADCAST, 0, 0, 4096, 0, -1)] for r in range(4))


@needs_otf2
def test_otf2_requests_and_communicators(tmp_path):
    import otf2

    with otf2.writer.open(str(tmp_path / "t"), timer_resolution=10**6) as archive:
        known, mpi = archive.definitions, {"paradigm": otf2.Paradigm.MPI}
        node = known.system_tree_node("node")
        places = [
            known.location("main", group=known.location_group(f"{r}", system_tree_parent=node))
            for r in range(2)
        ]
        known.group("all", group_type=otf2.GroupType.COMM_LOCATIONS, members=places, **mpi)
        back = known.group("back", group_type=otf2.GroupType.COMM_GROUP, members=[1, 0], **mpi)
        comm = known.comm("back", group=back)
        for rank, place in enumerate(places):
            writer = archive.event_writer_from_location(place)
            reduced = (otf2.CollectiveOp.ALLREDUCE, comm, 0, 16, 16, 3)
            script = {
                "Init": [],
                "Irecv": [("mpi_irecv_request", 1)],
                "Isend": [("mpi_isend", rank, comm, 5, 64, 2)],
                "Iallreduce": [("non_blocking_collective_request", 3)],
                "Waitall": [
                    ("mpi_isend_complete", 2),
                    ("mpi_irecv", rank, comm, 5, 64, 1),
                    ("non_blocking_collective_complete", *reduced),
                ],
                "Put": [],
                "Finalize": [],
            }
            for time, (name, events) in enumerate(script.items()):
                writer.enter(time, known.region(f"MPI_{name}"))
                for method, *arguments in events:
                    getattr(writer, method)(time, *arguments)
                writer.leave(time, known.region(f"MPI_{name}"))
    calls = read_calls(tmp_path / "t")
    assert (calls.communicators, calls.unmodelled) == ([[0, 1], [1, 0]], {"MPI_Put": 2})
    assert brief(calls, 0)[:-1] == [
        (K.IRECV, 1, 5, 64, 1, 0),
        (K.ISEND, 1, 5, 64, 1, 1),
        (K.ALLREDUCE, 0, 0, 8, 1, 2),
        *((K.WAIT, 0, 0, 0, 0, slot) for slot in range(3)),
    ]


@needs_otf2
@pytest.mark.parametrize("name", ["traces.otf2", "traces.def", "traces/1.evt"])
def test_a_cut_otf2_archive_is_an_error(data, tmp_path, name):
    shutil.copytree(data("otf2/ping-pong"), tmp_path / "t", copy_function=shutil.copyfile)
    file = tmp_path / "t" / name
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 8])
    with pytest.raises(DetourError):
        read_calls(tmp_path / "t")


def test_otf2_without_the_package(tmp_path, monkeypatch):
    (tmp_path / "traces.otf2").touch()
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(DetourError, match="pip install otf2"):
        read_calls(tmp_path)


@pytest.mark.parametrize("stride", [4, 8])
def test_waitall_takes_receives_first_and_slots_are_reused(tmp_path, stride):
    script = [
        "Isend:9:2:1,8,8:0:7:W:800",
        f"Irecv:9:2:1,8,8:-1:-1:W:{800 + stride}",
        f"Irecv:9:2:1,8,8:-2:7:W:{800 + 2 * stride}",
        "Waitall:3:800:0",
        "Send:9:1:1,4,4:0:1:W",
    ]
    calls = read_calls(liballprof(tmp_path, script))
    assert brief(calls, 0)[:5] == [
        (K.ISEND, 0, 7, 16, 0, 0),
        (K.IRECV, -1, -1, 16, 0, 1),
        (K.WAIT, 0, 0, 0, 0, 1),
        (K.WAIT, 0, 0, 0, 0, 0),
        (K.ISEND, 0, 1, 4, 0, 0),
    ]
    assert (calls.rows[:, Column.COMPUTE] // US).tolist() == [10, 9, 19, 0, 9, 0, 9]


def test_the_last_test_completes_a_request_and_is_reported(tmp_path):
    receive = "Irecv:9:1:1,4,4:0:0:W:800"
    script = [receive, "Test:800:1:2", "Test:800:1:2", receive, "Cancel:800", "Wait:800:0"]
    calls = read_calls(liballprof(tmp_path, script))
    assert calls.rows[:, [Column.KIND, Column.LINE]].tolist() == [[2, 2], [3, 4], [0, 8]]
    assert calls.unmodelled == {"MPI_Test": 2}


def grid(rank):
    row, column = divmod(rank, 2)
    return [
        f"Comm_split:W:{row}:{column}:500",
        f"Comm_split:W:{column}:{row}:508",
        f"Barrier:71,{row},2",
        f"Sendrecv:9:1:1,4,4:{1 - column}:0:9:1:1,4,4:{1 - column}:0:70,{column},2:0",
        "Comm_dup:W:516",
        f"Gatherv:9:{rank + 1}:1,4,4:9:9:1,2,3,4:9:0,1,3,6:1,4,4:1:72,{rank},4",
    ]


def test_rows_and_columns_of_a_square_grid_are_told_apart(tmp_path):
    calls = read_calls(liballprof(tmp_path, *map(grid, range(4))))
    for rank in range(4):
        barrier, receive, send, _, _, gather, _ = brief(calls, rank)
        assert calls.communicators[barrier[4]] == [rank % 2, rank % 2 + 2]
        assert (receive[:2], send[:2]) == ((K.IRECV, rank ^ 1), (K.ISEND, rank ^ 1))
        duplicate = calls.communicators.index([0, 1, 2, 3], 1)
        assert gather == (K.GATHER, 1, 0, 10, duplicate, -1)


def test_windows_text_and_gzip_read_the_same(tmp_path):
    plain = read_calls(liballprof(tmp_path, *map(grid, range(4))))
    for file in plain.files:
        text = codecs.BOM_UTF8 + file.read_bytes().replace(b"\n", b"\r\n")
        file.with_suffix(".txt.gz").write_bytes(gzip.compress(text))
        file.unlink()
    assert (read_calls(tmp_path).rows == plain.rows).all()


@pytest.mark.parametrize(
    ("rank", "change", "message"),
    [
        (1, None, "file of rank 1 is missing"),
        (3, None, "file of rank 3 is missing"),
        (2, lambda text: text[: text.index("MPI_Fin")], "rank 2, line 7: .* before MPI_Finalize"),
        (2, lambda text: text[: text.index("MPI_Fin") - 20], "rank 2, line 7: .* cut short"),
        (0, lambda text: text.replace("Comm_split", "Comm_rank"), "line 2: other ranks never join"),
        (0, lambda text: text.replace("Barrier:30", "Barrier:99"), "line 4: .* backwards"),
    ],
)
def test_errors_name_the_rank_and_the_line(tmp_path, rank, change, message):
    file = liballprof(tmp_path, *map(grid, range(4))) / f"pmpi-trace-rank-{rank}.txt"
    if change:
        file.write_text(change(file.read_text()))
    else:
        file.unlink()
    with pytest.raises(DetourError, match=message):
        read_calls(tmp_path)


RECORDED = """detour-trace 2 rank {rank} of 4
communicator 1 3 2 1 0
cartesian 1 2 1 2 0
MPI_Probe 5 8 t 1 p 2 b 1 1 5 8 0
MPI_Irecv 10 20 r 1 -1 -1 64 77
MPI_Send_init 30 40 S 1 0 5 8 78
MPI_Start 50 60 g 78
MPI_Ibcast 70 80 c 1 2 8 79
MPI_Waitall 90 95 w 78 0 0 0 w 77 1 5 8 w 79 0 0 0
unmodelled MPI_Put 3
MPI_Finalize 100 100
"""
PIECES = ["", "-1", "-2", "0", "3", "9" * 19, "9" * 5000, ":", ",", " ", "\n", "x", "é", "\0", "."]


def lines_of(file):
    return [line.strip() for line in file.read_text().split("\n") if line.strip()]


@settings(max_examples=4 * settings.default.max_examples)
@example(False, [(1, 0, 0, "\n"), (2, 0, 0, " ")])
@example(True, [(1, 0, 0, "\n"), (2, 0, 0, " ")])
@given(
    st.booleans(),
    st.lists(
        st.tuples(
            st.integers(0, 3), st.integers(0, 330), st.integers(0, 3), st.sampled_from(PIECES)
        ),
        max_size=3,
    ),
)
def test_mutated_files_give_calls_or_an_error(tmp_path_factory, recorded, edits):
    folder = tmp_path_factory.getbasetemp() / "mutated"
    folder.mkdir(exist_ok=True)
    files = sorted(liballprof(folder, *map(grid, range(4))).iterdir())
    for rank, file in enumerate(files if recorded else []):
        file.write_text(RECORDED.format(rank=rank))
    before = [lines_of(file) for file in files]
    for rank, at, length, piece in edits:
        text = files[rank].read_text()
        files[rank].write_text(text[:at] + piece + text[at + length :])
    # Blanks at the ends of lines change nothing, so such files must be read.
    harmless = [lines_of(file) for file in files] == before
    with contextlib.nullcontext() if harmless else contextlib.suppress(DetourError):
        calls = read_calls(folder)
        assert (calls.rows[calls.starts[1:] - 1, Column.KIND] == K.COMPUTE).all()
        assert (calls.rows[:, [Column.COMPUTE, Column.SIZE]] >= 0).all()
        assert (calls.rows[:, Column.PEER] < 4).all()


def test_a_long_file_keeps_every_call_and_its_line(tmp_path):
    """It is read in several goes, and its first request stays open through all of them."""
    count, beyond_64_bits = 70_000, 2**70
    script = [f"Irecv:9:1:1,4,4:0:5:W:{beyond_64_bits}"]
    script += [f"Bcast:9:{n}:1,4,4:0:W" for n in range(count)]
    rows = read_calls(liballprof(tmp_path, [*script, f"Wait:{beyond_64_bits}:0"])).rows
    assert rows[:, Column.KIND].tolist() == [K.IRECV, *[K.BROADCAST] * count, K.WAIT, K.COMPUTE]
    assert rows[1:-2, Column.SIZE].tolist() == list(range(0, 4 * count, 4))
    assert rows[:, Column.LINE].tolist() == list(range(2, count + 5))
    assert set(rows[1:, Column.COMPUTE].tolist()) == {9 * US}
    with (tmp_path / "pmpi-trace-rank-0.txt").open("a") as file:
        file.write("MPI_Barrier:1:0,0,1:2\n")
    with pytest.raises(DetourError, match=f"line {count + 5}: a call follows MPI_Finalize"):
        read_calls(tmp_path)
