"""How the modules of a Darshan log layer, and where and when its job ran."""

import contextlib

import pytest
from support.command import detour
from support.darshan_logs import write_log

import detour as dt
from detour.storage import FileSystem, Job, Platform, Study, read_darshan, simulate

pytest.importorskip("darshan")

PLATFORM = Platform(8, "1GB/s", "1GB/s")
FLAGS = ("--nodes", 8, "--node-bandwidth", "1GB/s", "--bandwidth", "1GB/s")
CHECKPOINT = {"POSIX": [{"bytes": 10**10, "time": 10}]}


def use(size, time, **others):
    return {"bytes": size, "time": time, **others}


@pytest.mark.parametrize(
    ("modules", "volume", "in_io"),
    [
        pytest.param(
            {
                "H5F": [use(0, 0, all=8)],
                "H5D": [use(700, 60), use(5000, 9, file=7)],
                "MPI-IO": [use(750, 50)],
                "POSIX": [use(800, 30, rank=0), use(10, 5, file=2, rank=3)],
                "STDIO": [use(1, 1, file=3, rank=3)],
            },
            811,
            8 / 4 + 60 + 5 + 1,
            id="hdf5-through-mpi-io-and-in-memory",
        ),
        pytest.param(
            {"MPI-IO": [use(800, 50, file=5)], "DFS": [use(800, 20)], "STDIO": [use(1, 0, file=3)]},
            801,
            50,
            id="one-file-under-two-names",
        ),
        pytest.param(
            {
                "POSIX": [use(800, 25, file=4), use(30, 2, file=5)],
                "DFS": [use(800, 20)],
                "DAOS": [use(800, 19), use(8, 1, file=2), use(100, 3, file=3, container=1)],
            },
            930,
            30,
            id="daos-intercepted-and-direct",
        ),
        pytest.param(
            {"POSIX": [use(1, 60, file=file, all=60) for file in range(1, 5)]},
            4,
            60,
            id="each-file-has-another-slowest-rank",
        ),
    ],
)
def test_each_byte_and_second_counts_once(tmp_path, modules, volume, in_io):
    job = read_darshan(write_log(tmp_path / "a.darshan", modules), instances=1, ranks_per_node=2)
    assert (job.nodes, job.volume, job.compute) == (2, volume, 100 - in_io)


def test_mpi_io_makes_up_for_posix_records_that_were_lost(tmp_path):
    modules = {"MPI-IO": [use(800, 50)], "POSIX": [use(200, 30, rank=0)]}
    log = write_log(tmp_path / "a.darshan", modules, ranks=1, partial=["POSIX"])
    with pytest.warns(dt.DetourWarning, match="out of memory"):
        assert read_darshan(log, instances=1).volume == 800


def test_the_logs_of_daos_and_of_collective_io(data):
    told = {"instances": 1, "ranks_per_node": 16}
    assert read_darshan(data("faults/darshan/ior-DFS.darshan"), **told).volume == 33_556_646
    assert read_darshan(data("faults/darshan/made-collective.darshan"), **told).compute == 10


@pytest.mark.parametrize(
    ("more", "nodes"),
    [
        ({"DXT_POSIX": [{"rank": rank, "host": f"n{rank % 3}"} for rank in range(4)]}, 3),
        ({"DXT_POSIX": [{"rank": 0, "host": "n0"}]}, None),
        ({"BG/Q": [{"per_node": 2}]}, 2),
    ],
)
def test_processes_are_not_taken_for_nodes(tmp_path, more, nodes):
    log = write_log(tmp_path / "a.darshan", CHECKPOINT | more)
    refused = pytest.raises(dt.DetourError, match=r"ranks_per_node: .* 4 processes")
    with contextlib.nullcontext() if nodes else refused:
        assert read_darshan(log).nodes == nodes


def test_a_study_and_the_command_ask_for_the_ranks_per_node(tmp_path):
    log = write_log(tmp_path / "a.darshan", CHECKPOINT)
    with pytest.raises(dt.DetourError, match=r"jobs\[0\].ranks_per_node: .* 4 processes"):
        Study(PLATFORM, [{"path": log}])
    assert "--ranks-per-node: " in detour("io", log, *FLAGS, status=2).stderr


@pytest.fixture(params=["own", "shared"])
def apart(request, tmp_path, data):
    """Two runs an hour apart, which each compute for 10 s and write for 10 s."""
    if request.param == "shared":
        return [data(f"faults/darshan/made-apart/job{n}.darshan") for n in range(2)]
    return [
        write_log(tmp_path / f"{n}.darshan", CHECKPOINT, start=10**9 + 3600 * n, runtime=20)
        for n in range(2)
    ]


def test_logs_start_as_far_apart_as_their_runs(apart):
    jobs = [read_darshan(log, ranks_per_node=1, instances=1) for log in apart[::-1]]
    result = simulate(PLATFORM, jobs, "fair")
    assert (result.releases.tolist(), result.dilation) == ([3600, 0], 1)
    assert [job.release for job in FileSystem(PLATFORM, jobs).jobs] == [3600, 0]
    assert "since" not in result.study.to_toml()


def test_a_release_runs_logs_together(tmp_path):
    logs = [
        write_log(tmp_path / f"{n}.darshan", CHECKPOINT, start=10**9 + n * 10**8, runtime=20)
        for n in range(2)
    ]
    told = ("--ranks-per-node", 1, "--instances", 1, "--policy", "fair", "--json")
    assert '"dilation": 1.5' in detour("io", *logs, *FLAGS, *told, "--release", "0s").stdout


@pytest.mark.parametrize(
    ("other", "message"),
    [("2025-03-01T00:00+01:00", "365 days apart"), ("2024-03-01T00:00", "without a time zone")],
)
def test_dates_that_cannot_share_a_clock(other, message):
    jobs = [Job(1, 1, 1, 1, since=since) for since in ("2024-03-01T00:00+01:00", other)]
    with pytest.raises(dt.DetourError, match=message):
        Study(PLATFORM, jobs)
