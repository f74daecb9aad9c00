import shutil
import subprocess

import pytest

from detour import DetourError
from detour._cli.trace import _compiler_for, trace
from detour._readers.mpi.read import read_calls
from detour._readers.mpi.table import Column, Kind

pytestmark = [
    pytest.mark.usefixtures("tracer_built_once"),
    pytest.mark.skipif(
        not (shutil.which("mpicc") and shutil.which("mpirun")), reason="needs mpicc and mpirun"
    ),
]

PROGRAM = """
#include <mpi.h>
#include <unistd.h>
int main(int argc, char** argv) {
    int me, x[64] = {0}, y[64], which, flag = 0, counts[] = {1, 3}, at[] = {0, 1};
    MPI_Comm back, copy;
    MPI_Request r[2];
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -me, &back);
    MPI_Comm_dup(back, &copy);
    usleep(50000);
    MPI_Irecv(y, 1, MPI_INT, 1 - me, 99, MPI_COMM_WORLD, r);
    MPI_Irecv(y + 1, 60, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, back, r + 1);
    MPI_Send(x, 3, MPI_INT, me, 7, back);
    MPI_Waitany(2, r, &which, MPI_STATUS_IGNORE);
    MPI_Cancel(r);
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
    MPI_Sendrecv(x, 1, MPI_INT, MPI_PROC_NULL, 0, y, 1, MPI_INT, MPI_PROC_NULL, 0, back,
                 MPI_STATUS_IGNORE);
    MPI_Send_init(x, 2, MPI_INT, me, 1, copy, r);
    MPI_Recv_init(y, 2, MPI_INT, me, 1, copy, r + 1);
    for (int i = 0; i < 2; ++i) {
        MPI_Startall(2, r);
        MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(r);
    MPI_Request_free(r + 1);
    MPI_Ibcast(x, 5, MPI_INT, 1, copy, r);
    while (!flag) MPI_Test(r, &flag, MPI_STATUS_IGNORE);
    MPI_Gatherv(x, counts[me], MPI_INT, y, counts, at, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, y, 4, MPI_INT, MPI_COMM_WORLD);
    MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, me, x, 1, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}
"""


@pytest.fixture(scope="module")
def calls(tmp_path_factory, tracer_built_once):
    folder = tmp_path_factory.mktemp("tracer")
    (folder / "app.c").write_text(PROGRAM)
    subprocess.run(["mpicc", "app.c", "-o", "app"], cwd=folder, check=True)
    version = subprocess.run(["mpirun", "--version"], capture_output=True, text=True).stdout
    flags = ["--allow-run-as-root", "--oversubscribe"] if "Open MPI" in version else []
    program = [str(folder / "app"), str(folder / "written")]
    trace(["mpirun", *flags, "-n", "1", *program, ":", "-n", "1", *program], out=folder / "trace")
    return read_calls(folder / "trace")


@pytest.mark.parametrize("rank", [0, 1])
def test_every_call_is_recorded_as_it_happened(calls, rank):
    rows = calls.rows[calls.starts[rank] : calls.starts[rank + 1]]
    other, wait = 1 - rank, [Kind.WAIT, 0, 0, 0, 0]
    persistent = [[Kind.ISEND, other, 1, 8, 2], [Kind.IRECV, other, 1, 8, 2], wait, wait]
    assert calls.communicators[:3] == [[0, 1], [1, 0], [1, 0]]
    assert rows[:, [0, 2, 3, 4, 5]].tolist() == [
        [Kind.IRECV, other, 7, 12, 1],
        [Kind.ISEND, other, 7, 12, 1],
        wait,
        wait,
        *persistent * 2,
        [Kind.BROADCAST, 1, 0, 20, 2],
        wait,
        [Kind.GATHER, 0, 0, 8, 0],
        [Kind.ALLTOALL, 0, 0, 16, 0],
        [Kind.COMPUTE, 0, 0, 0, 0],
    ]
    assert rows[:4, Column.REQUEST].tolist() == [0, 1, 1, 0]
    assert 0.05 <= rows[0, Column.COMPUTE] / 1e12 <= calls.wall_times[rank]


def test_what_is_not_modelled_is_counted(calls):
    names = ["Comm_dup", "Comm_split", "File_close", "File_open", "File_write_at"]
    assert calls.unmodelled == {f"MPI_{name}": 2 for name in names}
    assert calls.counts["MPI_Init"] == calls.counts["MPI_Cancel"] == 2


@pytest.mark.parametrize(
    ("command", "out", "mpicc", "message"),
    [
        ("true", ".", "mpicc", "not empty"),
        ("true", "a b", "mpicc", "a space"),
        ("true", "new", "no-such-compiler", "--mpicc"),
        ("true", "new", "false", "cannot build"),
        ("no-such-launcher", "new", "mpicc", "no such program"),
        ("true", "new", "mpicc", "no MPI call was recorded"),
        ("false", "new", "mpicc", "status 1"),
    ],
)
def test_mistakes_are_explained(tmp_path, command, out, mpicc, message):
    (tmp_path / "earlier").touch()
    with pytest.raises(DetourError, match=message):
        trace([command], out=tmp_path / out, mpicc=mpicc)


@pytest.mark.parametrize(
    ("command", "compiler"),
    [
        ("own/mpirun", "own/mpicc"),
        ("time own/mpirun", "own/mpicc"),
        ("both/mpirun.mpich", "both/mpicc.mpich"),
        ("both/mpiexec.hydra", "both/mpicc.mpich"),
        ("both/mpirun", "both/mpicc.mpich"),
        ("both/srun", "mpicc"),
    ],
)
def test_the_compiler_fits_the_launcher(tmp_path, monkeypatch, command, compiler):
    monkeypatch.chdir(tmp_path)
    commands = {"own": "mpirun mpicc", "both": "mpiexec.hydra mpicc mpicc.mpich srun"}
    for folder, names in commands.items():
        (tmp_path / folder).mkdir()
        for name in names.split():
            (tmp_path / folder / name).touch(0o755)
    (tmp_path / "both/mpirun.mpich").symlink_to("mpiexec.hydra")
    (tmp_path / "both/mpirun").symlink_to("mpirun.mpich")
    assert _compiler_for(command.split()).removeprefix(f"{tmp_path}/") == compiler
