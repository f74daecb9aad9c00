"""Real programs under the tracer, in each language and on each MPI that is installed."""

import collections
import importlib.util
import itertools
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import detour as dt
from detour._cli.trace import trace
from detour._readers.mpi.read import read_calls
from detour._readers.mpi.table import Cartesian, Column, Kind as K, Mode

PROGRAMS = Path(__file__).parent / "programs"
SUFFIXES = ["openmpi", "mpich"]
NETWORK = dt.LogGOPS(L="2.5us", o="1.5us", g="1us", G=0)

pytestmark = pytest.mark.usefixtures("tracer_built_once")


class Library:
    def __init__(self, suffix, folder):
        self.suffix, self.folder = suffix, folder
        self.launcher = [self.command("mpirun")]
        if suffix == "openmpi":
            self.launcher += ["--allow-run-as-root", "--oversubscribe"]

    def command(self, name):
        if not shutil.which(f"{name}.{self.suffix}"):
            pytest.skip(f"needs {name}.{self.suffix}, as Debian names it")
        return f"{name}.{self.suffix}"

    def build(self, source, *flags):
        compiler = self.command("mpicc" if source.endswith(".c") else "mpifort")
        if source.endswith(".F90") and not shutil.which("gfortran"):
            pytest.skip("needs gfortran")
        program = self.folder / "".join((source, *flags))
        if not program.exists():
            command = [compiler, "-w", PROGRAMS / source, "-o", program, *flags]
            subprocess.run(command, cwd=self.folder, check=True)
        return str(program)

    def record(self, out, *program, ranks=2):
        trace([*self.launcher, "-n", str(ranks), *program], out=out)
        return read_calls(out)


@pytest.fixture(scope="module", params=SUFFIXES)
def mpi(request, tmp_path_factory):
    return Library(request.param, tmp_path_factory.mktemp(request.param))


def rows_of(calls, rank):
    return calls.rows[calls.starts[rank] : calls.starts[rank + 1]]


def with_mpi4py(mpi, monkeypatch):
    if not importlib.util.find_spec("mpi4py"):
        pytest.skip("needs mpi4py")
    if mpi.suffix == "mpich":
        # The wheel asks for MPICH under its usual name, which Debian does not give it.
        linked = subprocess.run(["ldd", mpi.build("ring.c")], capture_output=True, text=True)
        (mpi.folder / "libmpi.so.12").symlink_to(re.search(r"/\S*libmpich\S*", linked.stdout)[0])
        monkeypatch.setenv("LD_LIBRARY_PATH", str(mpi.folder), prepend=":")
    return [sys.executable, str(PROGRAMS / "ring.py")]


@pytest.mark.parametrize("language", ["C", "HEADER", "MODULE", "F08", "Python"])
def test_every_language_and_form_gives_the_same_messages(mpi, language, tmp_path, monkeypatch):
    if language == "Python":
        program = with_mpi4py(mpi, monkeypatch)
    elif language == "C":
        program = [mpi.build("ring.c")]
    else:
        program = [mpi.build("ring.F90", f"-D{language}", "-fallow-argument-mismatch")]
    calls = mpi.record(tmp_path, *program, "2", "wait", "test", "iprobe")
    assert calls.cartesians == (Cartesian(1, (2,), (True,)),)
    once = {"Isend": 12, "Irecv": 8, "Recv": 4, "Wait": 16, "Allreduce": 6, "Cart_create": 2}
    assert {name: calls.counts[f"MPI_{name}"] for name in once} == once
    for rank in range(2):
        form = []
        for step in range(2):
            form += [[K.ISEND, 1 - rank, step, 800, 1], [K.IRECV, 1 - rank, step, 800, 1]]
            form += [[K.WAIT, 0, 0, 0, 0]] * 2
        form += [[K.ALLREDUCE, 0, 0, 24, 1]]
        assert rows_of(calls, rank)[:-1, [0, 2, 3, 4, 5]].tolist() == form * 3


def test_a_loop_that_only_polls_waits_and_one_that_works_computes(mpi, tmp_path):
    calls = mpi.record(tmp_path, mpi.build("polls.c", "-rdynamic", "-ldl"), ranks=1)
    computed = collections.Counter()
    for kind, compute, _, tag, *_ in calls.rows.tolist():
        if kind == K.ISEND:
            loop = tag
        computed[loop] += compute // 1000
    pauses = [0, 500] * 7 + [100_000, 0, 0, 90_000, 4_005_000]
    assert list(computed.values()) == [7000 + 100 * pause for pause in pauses]
    assert collections.Counter(calls.rows[:-1, Column.KIND].tolist()) == {
        K.ISEND: 19,
        K.IRECV: 19,
        K.WAIT: 38,
    }
    assert len(calls.files[0].read_text().splitlines()) < 100


def parts_of(calls, rank):
    """Between barriers on the world."""
    rows = rows_of(calls, rank).tolist()
    ends = [i for i, row in enumerate(rows) if row[Column.KIND] == K.BARRIER]
    return [rows[first + 1 : end] for first, end in itertools.pairwise([-1, *ends])]


def brief(part, *columns):
    """Kind, tag and size, and any other columns, without the waits."""
    chosen = (Column.KIND, Column.TAG, Column.SIZE, *columns)
    return [tuple(row[column] for column in chosen) for row in part if row[0] != K.WAIT]


def test_the_less_usual_calls(mpi, tmp_path):
    calls = mpi.record(tmp_path, mpi.build("standard.c", "-pthread"))
    assert calls.cartesians == (
        Cartesian(1, (1, 2, 1), (False, True, True)),
        Cartesian(4, (2, 1), (True, False)),
    )
    assert calls.of_nodes == {2, 3}
    assert all(re.match("MPI_(Comm|Cart|Graph|Dist)_", name) for name in calls.unmodelled)
    assert "local MPI_Iprobe 49" in calls.files[0].read_text()  # Only the first is news.
    for rank in range(2):
        _, modes, probes, neighbours, threads, *newer = parts_of(calls, rank)
        assert [row[Column.MODE] for row in modes if row[0] == K.ISEND] == [
            *(Mode.SYNCHRONOUS, Mode.BUFFERED, Mode.STANDARD, Mode.SYNCHRONOUS)
        ]
        assert [row[0] for row in probes] == [K.ISEND] * 2 + [K.IRECV, K.WAIT] * 2 + [K.WAIT] * 2
        assert brief(probes)[2:] == [(K.IRECV, 1, 5), (K.IRECV, 2, 6)]
        # What goes down arrives from above, and the second axis has no neighbours.
        assert brief(neighbours) == [
            *((K.IRECV, 1, 3), (K.IRECV, 0, 3), (K.ISEND, 0, 3), (K.ISEND, 1, 3)),
            *((K.IRECV, 0, 8 - 4 * rank), (K.ISEND, 0, 4 + 4 * rank)),
            (K.IRECV if rank else K.ISEND, 0, 7),
        ]
        assert len(neighbours) == 2 * 7
        assert min(row[-1] for row in brief(neighbours, Column.COMMUNICATOR)) > 6
        assert sorted(brief(threads)) == [(K.ISEND, 9, 1), (K.IRECV, 9, 1), (K.BROADCAST, 0, 1)]
        if mpi.suffix == "mpich":
            large, persistent, partitions, session, *_ = newer
            assert brief(large) == [(K.IRECV, 4, 12), (K.ISEND, 4, 12), (K.ALLTOALL, 0, 8)]
            assert len(large) == 5
            both = [(K.ALLREDUCE, 0, 8), (K.BROADCAST, 0, 5)]
            assert brief(persistent) == 2 * (both[::-1] if rank else both)
            assert len(persistent) == 8
            assert brief(partitions) == [(K.IRECV, 5, 32), (K.BROADCAST, 0, 1), (K.ISEND, 5, 32)]
            assert brief(session) == [(K.BROADCAST, 0, 9)]
    # The few calls that make communicators are no reason for a warning.
    result = dt.run(dt.Experiment(dt.Machine(2, network=NETWORK), dt.MPITrace(tmp_path)))
    assert result.runtime > 0
    assert not any("not modelled" in warning for warning in result.warnings)


def test_the_wrong_mpi_is_named(mpi, tmp_path):
    other = Library(SUFFIXES[1 - SUFFIXES.index(mpi.suffix)], mpi.folder)
    program = ["-n", "2", mpi.build("ring.c"), "1", "wait"]
    with pytest.raises(
        dt.DetourError, match=r"tracer for .*libmpi.*, but the program uses .*libmpi"
    ):
        trace([*mpi.launcher, *program], out=tmp_path / "a", mpicc=other.command("mpicc"))
    assert not any((tmp_path / "a").iterdir())
    if mpi.suffix == "mpich":
        with pytest.raises(dt.DetourError, match="each the only rank"):
            trace([*other.launcher, *program], out=tmp_path / "b", mpicc=mpi.command("mpicc"))


def test_ranks_that_never_communicate_are_an_error(mpi, tmp_path):
    with pytest.raises(dt.DetourError, match="2 ranks, but no message and no collective"):
        trace([*mpi.launcher, "-n", "2", mpi.build("ring.c"), "0"], out=tmp_path)
