"""A file that is written anew during a run, a sweep or an analysis changes no figure."""

import contextlib
import gzip
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.on_sst import merlin
from support.schedules import binary
from support.studies import study

import detour as dt
from detour import _native
from detour._base import copies
from detour._engines import embedded
from detour._readers import goal_file
from detour._readers.mpi import read
from detour._sweep import driver

FORMATS = Path(__file__).parents[1] / "formats"
# It takes a fifth of the time, so the slowdown is 1.25.
NOISE = [dt.Periodic("10us", "2us")]


def schedule(milliseconds):
    return f"num_ranks 1\nrank 0 {{\ncalc {milliseconds}000000\n}}\n".encode()


def trace(milliseconds):
    end = milliseconds * 10**6
    return f"detour-trace 1 rank 0 of 1\nMPI_Finalize {end} {end}\n".encode()


FORMS = {
    "text": (dt.Goal, schedule),
    "packed": (dt.Goal, lambda ms: gzip.compress(schedule(ms), mtime=0)),
    "binary": (dt.Goal, lambda ms: binary([[("calc", 0, ms * 10**6, 0, [], [])]])),
    "trace": (dt.MPITrace, trace),
}


class Input:
    """An application of 1 ms, which can be made anew with another length."""

    def __init__(self, path, form):
        self.path, (self.kind, self.content) = path, FORMS[form]
        self.write(1)

    def write(self, milliseconds):
        self.path.write_bytes(self.content(milliseconds))

    def checksums(self, milliseconds):
        return {str(self.path): "sha256:" + hashlib.sha256(self.content(milliseconds)).hexdigest()}

    def study(self):
        return study(1, app=self.kind(self.path), noise=NOISE)


@pytest.fixture(params=FORMS)
def given(request, tmp_path):
    return Input(tmp_path / "rank-0.txt", request.param)


def after_each(monkeypatch, owner, name, action):
    original = getattr(owner, name)

    def wrapped(*arguments):
        found = original(*arguments)
        action()
        return found

    monkeypatch.setattr(owner, name, wrapped)


def test_a_run_its_baseline_and_its_checksum_are_of_one_content(given, monkeypatch):
    after_each(monkeypatch, embedded, "simulate", lambda: given.write(3))
    result = dt.run(given.study())
    assert (result.baseline, result.slowdown) == (0.001, pytest.approx(1.25))
    assert result.checksums == given.checksums(1)


def test_the_next_run_of_a_schedule_reads_it_anew(tmp_path):
    given = Input(tmp_path / "a.goal", "text")
    first = dt.run(given.study())
    given.write(3)
    second = dt.run(first.experiment)
    assert (second.baseline, second.checksums) == (0.003, given.checksums(3))


def test_a_trace_keeps_the_checksums_of_the_calls_that_it_holds(tmp_path):
    given = Input(tmp_path / "rank-0.txt", "trace")
    app = dt.MPITrace(given.path)
    assert app.ranks == 1
    given.write(3)
    result = dt.run(study(1, app=app.replace(collectives=False)))
    assert (result.runtime, result.checksums) == (0.001, given.checksums(1))


def test_explain_keeps_to_the_results_content(given, monkeypatch, tmp_path):
    dt.run(given.study().replace(noise=NOISE * 2), tmp_path / "run.h5")
    with monkeypatch.context() as patch:
        patch.setattr(copies, "MOST_BYTES", 0)
        dt.load(tmp_path / "run.h5").save(tmp_path / "bare.h5")
    expected = dt.analysis.explain(dt.load(tmp_path / "run.h5")).causes
    after_each(monkeypatch, embedded, "simulate", lambda: given.write(3))
    assert dt.analysis.explain(dt.load(tmp_path / "run.h5")).causes == expected
    # Now only the copy in the result's file has that content.
    assert dt.analysis.explain(dt.load(tmp_path / "run.h5")).causes == expected
    with pytest.raises(dt.DetourError, match="has changed since this result was made"):
        dt.analysis.explain(dt.load(tmp_path / "bare.h5"))


VARY = {"noise[0].duration": ["2us", "5us"]}


def require_points_of(sweep, given, milliseconds):
    assert [result.slowdown for result in sweep] == pytest.approx([1.25, 2], rel=0.01)
    for result in sweep:
        assert result.baseline == milliseconds / 1000
        assert result.checksums == given.checksums(milliseconds)


def test_a_sweep_stores_the_points_of_one_content(given, monkeypatch, tmp_path):
    after_each(monkeypatch, embedded, "simulate", lambda: given.write(3))
    require_points_of(dt.sweep(given.study(), VARY, tmp_path / "s.h5", workers=1), given, 1)
    with pytest.raises(dt.DetourError, match="of another sweep"):
        dt.sweep(given.study(), VARY, tmp_path / "s.h5")
    given.write(1)
    monkeypatch.setattr(embedded, "simulate", None)
    require_points_of(dt.sweep(given.study(), VARY, tmp_path / "s.h5"), given, 1)


def test_a_schedule_that_changes_before_its_turn_fails_its_points_alone(monkeypatch, tmp_path):
    first, second = (Input(tmp_path / name, "text") for name in ("a.goal", "b.goal"))
    second.write(2)
    vary = {"app.path": [first.path, second.path]}
    with monkeypatch.context() as patch:
        after_each(patch, embedded, "simulate", lambda: second.write(3))
        with pytest.warns(dt.DetourWarning, match="b.goal: it has changed since the sweep began"):
            found = dt.sweep(first.study(), vary, tmp_path / "s.h5", workers=1)
    assert [result.baseline for result in found] == [0.001]
    second.write(2)
    found = dt.sweep(first.study(), vary, tmp_path / "s.h5")
    assert [result.baseline for result in found] == [0.001, 0.002]


@pytest.mark.parametrize("form", ["text", "trace"])
def test_jobs_that_start_later_get_what_the_sweep_read(form, monkeypatch, tmp_path):
    pytest.importorskip("submitit")
    given = Input(tmp_path / "rank-0.txt", form)
    after_each(monkeypatch, driver, "_copy_inputs", lambda: given.write(3))
    vary = {"noise[0].duration": ["2us"]}
    slurm = {"cluster": "local"}
    [result] = dt.sweep(given.study(), vary, tmp_path / "s.h5", baseline=False, slurm=slurm)
    assert (result.runtime, result.checksums) == (pytest.approx(0.00125), given.checksums(1))
    assert not (tmp_path / "s.h5.parts").exists()


@pytest.mark.parametrize(
    ("name", "kind", "path", "anew"),
    # A trace's collectives have had other algorithms since, so its run and baseline are made anew.
    [("goal", dt.Goal, "ping-v1.goal", 0), ("mpi", dt.MPITrace, "mpi-v1", 2)],
)
def test_a_stored_sweep_of_version_1_resumes(name, kind, path, anew, monkeypatch, tmp_path):
    shutil.copy(FORMATS / f"{name}-sweep-v1.h5", tmp_path / "s.h5")
    [stored], simulated = dt.load(tmp_path / "s.h5"), []
    runtime = stored.runtime
    after_each(monkeypatch, embedded, "simulate", lambda: simulated.append(1))
    experiment = study(2, app=kind(FORMATS / path), noise=NOISE)
    with (
        pytest.warns(dt.DetourWarning, match="simulated again")
        if anew
        else contextlib.nullcontext()
    ):
        [resumed] = dt.sweep(experiment, {"noise[0].duration": ["2us"]}, tmp_path / "s.h5")
    assert (resumed.runtime, len(simulated)) == (runtime, anew)


def test_a_schedule_that_is_written_while_it_is_read_is_refused(monkeypatch, tmp_path):
    given = Input(tmp_path / "a.goal", "text")
    lengths = iter([20, 300])
    after_each(monkeypatch, _native, "read_goal", lambda: given.write(next(lengths)))
    with pytest.raises(dt.DetourError, match=r"a.goal: it changed while it was read"):
        goal_file.read_schedule(given.path, "a.goal", 2)


def test_an_archive_that_is_written_while_it_is_read_is_refused(data, monkeypatch, tmp_path):
    pytest.importorskip("otf2")
    shutil.copytree(data("otf2/ping-pong"), tmp_path / "t", copy_function=shutil.copyfile)
    after_each(monkeypatch, read, "read_calls", lambda: (tmp_path / "t/traces.def").write_text(""))
    with pytest.raises(dt.DetourError, match="it changed while it was read"):
        dt.run(study(2, app=dt.MPITrace(tmp_path / "t")))


def test_a_sweep_does_not_mix_two_contents_of_a_noise_trace(monkeypatch, tmp_path):
    path = tmp_path / "noise.txt"
    path.write_text("0 10\n1000 10\n")
    experiment = study(noise=[dt.Trace(path, unit="ns")])
    after_each(monkeypatch, _native, "read_trace", lambda: path.write_text("0 90\n1000 90\n"))
    with pytest.raises(dt.DetourError, match=r"noise.txt: it changed while it was read"):
        dt.sweep(experiment, {"noise[0].unit": ["ns", "us"]})


def test_a_task_graph_is_read_at_once(tmp_path):
    (tmp_path / "g.csv").write_text("name,time,after\na,1ms,\n")
    app = dt.Tasks(dt.tasks.read_graph(tmp_path / "g.csv"))
    (tmp_path / "g.csv").write_text("name,time,after\na,3ms,\n")
    result = dt.run(study(3, cores=3, app=app, noise=NOISE))
    assert (result.baseline, result.slowdown) == (0.001, pytest.approx(1.25))


@pytest.mark.sst
def test_sst_gets_what_was_read(given, monkeypatch):
    """The embedded engine first tries the application out."""
    after_each(monkeypatch, embedded, "simulate", lambda: given.write(3))
    result = dt.run(merlin(1, app=given.kind(given.path), noise=NOISE))
    assert (result.baseline, result.slowdown) == (0.001, pytest.approx(1.25))
    assert result.checksums == given.checksums(1)


@pytest.mark.sst
def test_an_export_holds_what_was_read(monkeypatch, tmp_path):
    given = Input(tmp_path / "a.goal", "text")
    after_each(monkeypatch, embedded, "simulate", lambda: given.write(3))
    dt.export(merlin(1, app=dt.Goal(given.path), noise=NOISE), tmp_path / "job")
    subprocess.run(
        ["bash", "job.sh"], cwd=tmp_path / "job", env=os.environ | {"LAUNCHER": ""}, check=True
    )
    result = dt.collect(tmp_path / "job")
    assert (result.baseline, result.checksums) == (0.001, given.checksums(1))
