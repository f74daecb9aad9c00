"""A series is read, stored, swept and shared as a single schedule or trace is."""

import hashlib
import shutil
from pathlib import Path

import pytest
import tomli_w
from support.command import detour
from support.small_traces import written_trace
from support.studies import same, study

import detour as dt
from detour._engines import embedded
from detour._readers import readings
from detour._readers.mpi import read
from detour._readers.part_files import by_part
from detour._sharing import printable_study

# It takes a fifth of the time, so the slowdown is 1.25.
NOISE = [dt.Periodic("10us", "2us")]


class Parts:
    """Of 1, 2 and 4 ms. Two lie side by side, and one elsewhere under the first one's name."""

    def __init__(self, folder, kind):
        self.folder, self.kind = folder, kind
        self.a, self.b, self.c = (
            self.write(name, ms) for name, ms in (("a", 1), ("b", 2), ("c", 4))
        )

    def write(self, name, milliseconds):
        folder, stem = (
            (self.folder / "more", "p1") if name == "c" else (self.folder, f"p{ord(name) - 96}")
        )
        if self.kind is dt.Goal:
            folder.mkdir(parents=True, exist_ok=True)
            ranks = "".join(f"rank {r} {{\ncalc {milliseconds}000000\n}}\n" for r in (0, 1))
            (folder / stem).write_text(f"num_ranks 2\n{ranks}")
            return folder / stem
        calls = [(1000 * milliseconds, "Barrier c 0 0 0 0")]
        written_trace(folder, [calls] * 2, name=stem + "-{}.txt")
        return folder if name == "c" else folder / f"{stem}-1.txt"

    def study(self, order="abac"):
        return study(2, app=dt.Series([self.kind(getattr(self, x)) for x in order]), noise=NOISE)


@pytest.fixture(params=[dt.Goal, dt.MPITrace])
def parts(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Parts(tmp_path / "author", request.param)


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or original(*given))
    return calls


def test_each_file_is_read_once_and_has_its_checksum(parts, monkeypatch):
    schedules = counted(monkeypatch, readings, "read_schedule")
    traces = counted(monkeypatch, read, "read_with_checksums")
    result = dt.run(parts.study())
    assert (result.baseline, result.slowdown) == (0.008, pytest.approx(1.25))
    assert len(schedules + traces) == 3
    files = [file for file in parts.folder.rglob("*") if file.is_file()]
    assert result.checksums == {
        str(file): "sha256:" + hashlib.sha256(file.read_bytes()).hexdigest() for file in files
    }


def test_a_study_file_holds_it_with_paths_from_its_own_folder(parts):
    parts.study().to_file(parts.folder / "s.toml")
    assert dt.Experiment.from_file(parts.folder / "s.toml") == parts.study()
    parts.folder.rename("moved")
    assert dt.run(dt.Experiment.from_file("moved/s.toml")).baseline == 0.008


def test_no_output_replaces_a_part(parts):
    with pytest.raises(dt.DetourError, match="replaces an input"):
        parts.study().app.to_goal(parts.b, 2, force=True)


@pytest.mark.parametrize("spoil", ["change", "remove"])
def test_a_result_reruns_prints_and_unpacks_without_its_files(parts, spoil):
    result = dt.run(parts.study(), "first.h5")
    parts.write("b", 9) if spoil == "change" else shutil.rmtree(parts.folder)
    dt.load("first.h5").save("run.h5")
    assert same(dt.run(dt.load("run.h5").experiment), result)
    Path("s.toml").write_text(tomli_w.dumps(printable_study(Path("run.h5"))))
    assert same(dt.run(printed := dt.Experiment.from_file("s.toml"), "again.h5"), result)
    assert dt.run(printed.replace(app=printed.app.parts[1])).baseline == 0.002
    Path("run.h5").unlink()
    unpacked = dt.unpack("again.h5", "here")
    assert same(dt.run(dt.Experiment.from_file(unpacked)), result)
    assert len([file for file in Path("here").rglob("*") if file.is_file()]) == 1 + len(
        result.checksums
    )


def test_the_analysis_keeps_to_the_results_content(parts):
    result = dt.run(parts.study(), "run.h5")
    parts.write("c", 9)
    [cause] = dt.analysis.explain(dt.load("run.h5")).causes
    assert cause.reached == pytest.approx(0.002, rel=0.01)
    with pytest.raises(dt.DetourError, match=r"more/p1.*changed since this result was made"):
        dt.analysis.explain(result)


def test_traces_are_predicted_by_replaying_them_and_reported(tmp_path):
    small = Parts(tmp_path, dt.MPITrace).study().replace(noise=[])
    small = small.replace(machine=dt.Machine(2, network=dt.LogGOPS("10us", 0, 0, 0)))
    result = dt.run(small)
    assert result.intervals == pytest.approx([0.00101, 0.00201, 0.00101, 0.00401])
    # Each of four barriers has six rounds.
    assert dt.analysis.predict(result, 64).runtime == pytest.approx(0.008 + 4 * 6 * 10e-6)


def test_the_report_names_the_parts(parts):
    dt.analysis.write_report(dt.run(parts.study()), "r.html")
    page = Path("r.html").read_text()
    assert "Series" in page
    assert parts.b.name in page


def test_a_sweep_tells_orders_apart_resumes_elsewhere_and_unpacks(parts, monkeypatch):
    def sweep(given):
        return dt.sweep(
            given.study("aba"), {"app.parts[2].path": [given.a, given.b, given.c]}, "s.h5"
        )

    expected = [0.004, 0.005, 0.007]
    assert [result.baseline for result in sweep(parts)] == expected
    moved = Parts(parts.folder.with_name("moved"), parts.kind)
    simulated = counted(monkeypatch, embedded, "simulate")
    assert [result.baseline for result in sweep(moved)] == expected
    assert not simulated
    moved.write("b", 9)
    with pytest.raises(dt.DetourError, match="of another sweep"):
        sweep(moved)
    shutil.rmtree(parts.folder)
    shutil.rmtree(moved.folder)
    stored = dt.load("s.h5")
    assert [dt.run(each.experiment).baseline for each in (stored, stored[2])] == [0.004, 0.007]
    dt.unpack("s.h5", "here")
    detour("sweep", "here/study.toml", "--grid", "here/grid.toml", "--out", "again.h5")
    assert [result.baseline for result in dt.load("again.h5")] == expected


def test_jobs_on_slurm_get_every_part(parts):
    pytest.importorskip("submitit")
    [result] = dt.sweep(parts.study(), {}, "s.h5", baseline=False, slurm={"cluster": "local"})
    assert result.runtime == pytest.approx(0.01)


@pytest.mark.filterwarnings("ignore::detour.DetourWarning")
def test_real_traces_of_two_formats_are_stored_and_found_again(data, tmp_path):
    pytest.importorskip("otf2")
    names = ("otf2/ping-pong", "liballprof/bcast")
    for name in names:
        shutil.copytree(data(name), tmp_path / "own" / name, copy_function=shutil.copyfile)
    app = dt.Series([dt.MPITrace(tmp_path / "own" / name) for name in names * 2])
    result = dt.run(study(app.ranks, app=app, noise=NOISE), tmp_path / "run.h5")
    shutil.rmtree(tmp_path / "own")
    assert same(dt.run(dt.load(tmp_path / "run.h5").experiment), result)


def test_a_trace_that_was_read_before_it_changed_cannot_stand_beside_the_new_one(tmp_path):
    parts = Parts(tmp_path, dt.MPITrace)
    old = dt.MPITrace(parts.a)
    assert old.ranks == 2
    parts.write("a", 9)
    with pytest.raises(dt.DetourError, match=r"parts\[1\]: .*has changed since this part read it"):
        dt.Series([dt.MPITrace(parts.a), old])


def test_archives_in_one_folder_are_told_apart():
    files = {
        "/t/run.otf2": ["/t/run.otf2", "/t/run.def", "/t/run/0.evt", "/t/run/0.def"],
        "/t/run2/1.evt": ["/t/run2.otf2", "/t/run2.def", "/t/run2/1.evt"],
        "/t/inner": ["/t/inner/traces.otf2", "/t/inner/traces/0.evt"],
        "/t/run-0.txt": ["/t/run-0.txt", "/t/run-1.txt.gz"],
    }
    app = {"parts": [{"kind": "MPITrace", "path": path} for path in files]}
    shares = by_part(app, {name: "" for names in files.values() for name in names})
    assert {path: list(own) for path, own in shares.items()} == files
