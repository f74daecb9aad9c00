"""A colleague who has only the HDF5 file, and studies whose files had the same path."""

import copy
import shutil
from pathlib import Path

import pytest
from support.command import detour
from support.studies import USUAL, netgauge, same, study
from typer.testing import CliRunner

import detour as dt
from detour._base import copies
from detour._cli import app

FORMATS = Path(__file__).parents[1] / "formats"
LATENCIES = "1 1.5\n1 2.000001\n1 9.25\n"


def command(*words):
    done = CliRunner().invoke(app, list(words), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def noise(duration):
    return netgauge([(0, duration), (300_000, 2 * duration), (700_000, 1000)])


@pytest.fixture
def author(tmp_path, monkeypatch):
    """The author's folder. The test runs in the colleague's."""
    for name in ("author/more", "colleague"):
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "colleague")
    folder = tmp_path / "author"
    (folder / "n.out").write_text(noise(20_000) + noise(50_000))
    (folder / "more/n.out").write_text("0 3.000001\n500 7\n")
    (folder / "latency").write_text(LATENCIES)
    shutil.copytree(FORMATS / "mpi-v1", folder / "mpi")
    study().app.to_goal(folder / "a.goal", 2)
    return folder


def noisy(folder, app=None):
    """Two of its traces share a path, and the third shares their name."""
    first, second = (dt.Trace(folder / "n.out", run=run) for run in (1, 2))
    return study(
        2,
        app=app,
        network=USUAL.replace(latency_noise=dt.LatencyNoise(folder / "latency")),
        noise=[dt.PerNode([first, second], skew="1us")],
        enclaves=[dt.Enclave("e", dt.Trace(folder / "more/n.out", unit="us"))],
    )


def test_the_printed_study_runs_on_the_traces_in_the_result(author):
    result = dt.run(noisy(author), "run.h5")
    shutil.rmtree(author)
    Path("s.toml").write_text(printed := detour("show", "run.h5", "--experiment").stdout)
    Path("studies").mkdir()
    Path("studies/s.toml").write_text(printed)
    assert dt.Experiment.from_file("studies/s.toml") == dt.Experiment.from_file("s.toml")
    assert "author" not in printed + command("show", "run.h5", "--experiment", "--json")
    detour("run", "s.toml")
    assert same(dt.load("s.h5"), result)
    with pytest.raises(dt.DetourError, match="replaces an input"):
        command("run", "s.toml", "-o", "run.h5")
    with pytest.raises(dt.DetourError, match=r"unit: the detours in .*run\.h5 are chosen"):
        dt.Experiment.from_file("s.toml").enclaves[0].work.replace(unit="ms")
    dt.run(study(noise=[dt.Trace(FORMATS / "noise-v1.out")]), "run.h5")
    with pytest.raises(dt.DetourError, match="holds no such copy of latency"):
        command("run", "s.toml")


@pytest.mark.parametrize("name", [None, "a.goal", "mpi", "mpi/rank-1.txt"])
def test_a_result_reruns_and_unpacks_without_any_of_its_files(author, name):
    kind = dt.Goal if name == "a.goal" else dt.MPITrace
    result = dt.run(noisy(author, name and kind(author / name)), "first.h5")
    shutil.rmtree(author)
    dt.load("first.h5").save("run.h5")
    command("run", "run.h5")
    assert same(dt.load("run-rerun.h5"), result)
    assert "detour run here/study.toml" in command("unpack", "run-rerun.h5", "here")
    assert "/" + author.parent.name not in Path("here/study.toml").read_text()
    shutil.move("here", "there")
    again = dt.run(dt.Experiment.from_file("there/study.toml"))
    assert same(again, result)
    assert [*again.checksums.values()] == [*result.checksums.values()]
    with pytest.raises(dt.DetourError, match="not empty"):
        command("unpack", "run.h5", "there")


def change(author):
    study(iterations=1).app.to_goal(author / "a.goal", 2)
    first = author / "mpi/rank-0.txt"
    first.write_text(first.read_text() + "# again\n")


@pytest.mark.parametrize("spoil", [change, shutil.rmtree])
@pytest.mark.parametrize("name", ["a.goal", "mpi", "mpi/rank-1.txt"])
def test_a_stored_study_keeps_to_the_application_that_it_ran(author, name, spoil):
    kind = dt.Goal if name == "a.goal" else dt.MPITrace
    result = dt.run(noisy(author, kind(author / name)), "run.h5")
    Path("printed.toml").write_text(printed := command("show", "run.h5", "--experiment"))
    assert "author" not in printed
    spoil(author)
    study(iterations=2).app.to_goal("a.goal", 2)
    command("run", "run.h5", "-o", "rerun.h5")
    command("run", "printed.toml")
    with pytest.raises(dt.DetourError, match="replaces an input"):
        command("run", "printed.toml", "-o", "run.h5")
    dt.run(dt.load("run.h5").experiment, "loaded.h5")
    dt.sweep(dt.load("run.h5").experiment, {"scheduler": [dt.BestEffort()]}, "sweep.h5")
    Path("run.h5").unlink()
    for file in ("rerun.h5", "printed.h5", "loaded.h5", "sweep.h5"):
        found = dt.load(file)[0] if file == "sweep.h5" else dt.load(file)
        assert same(found, result)
        assert same(dt.run(found.experiment), result)
        Path("next.toml").write_text(command("show", file, "--experiment"))
        for again in ("next.toml", dt.unpack(file, f"from-{file}")):
            rerun = dt.run(dt.Experiment.from_file(again))
            assert [*rerun.checksums.values()] == [*result.checksums.values()]


@pytest.mark.parametrize("name", ["a.goal", "mpi"])
def test_stored_studies_of_two_contents_at_one_path_differ(author, name):
    kind = dt.Goal if name == "a.goal" else dt.MPITrace
    first = dt.run(study(2, app=kind(author / name)), "first.h5")
    assert dt.load("first.h5").experiment == study(2, app=kind(author / name))
    change(author)
    second = dt.run(study(2, app=kind(author / name)), "second.h5")
    old, new = (dt.load(file).experiment for file in ("first.h5", "second.h5"))
    assert old != new
    assert old != study(2, app=kind(author / name)) == new
    both = dt.sweep(old, {"app": [old.app, new.app]}, "both.h5")
    command(*command("unpack", "both.h5", "here").partition("detour ")[2].split())
    expected = [[*result.checksums.values()] for result in (first, second)]
    for found in (both, dt.load("study-sweep.h5")):
        assert [[*point.checksums.values()] for point in found] == expected
    assert dt.run(dt.load("both.h5").experiment).checksums == first.checksums
    [unsaved] = dt.sweep(old, {})
    assert dt.run(unsaved.experiment).checksums == first.checksums


def test_a_loaded_study_outlasts_a_sweep_on_slurm_and_its_own_copies(author):
    pytest.importorskip("submitit")
    result = dt.run(study(2, app=dt.Goal(author / "a.goal")), "run.h5")
    change(author)
    loaded = dt.load("run.h5").experiment
    [point] = dt.sweep(loaded, {}, "s.h5", slurm={"cluster": "local"})
    assert same(point, result)
    assert same(dt.run(loaded), result)
    twin = copy.deepcopy(loaded)
    del loaded
    assert same(dt.run(twin), result)


def test_a_printed_study_finds_an_archive_by_one_of_its_parts(author, data):
    shutil.copytree(data("faults/otf2/made-ompsingle"), author / "t")
    part = next((author / "t").rglob("0.evt"))
    result = dt.run(study(dt.MPITrace(part).ranks, app=dt.MPITrace(part)), "run.h5")
    shutil.rmtree(author)
    Path("s.toml").write_text(command("show", "run.h5", "--experiment"))
    assert same(dt.run(dt.Experiment.from_file("s.toml")), result)


@pytest.mark.parametrize("name", ["a.goal", "mpi"])
def test_a_colleague_can_explain_a_result_and_its_rerun(author, name):
    kind = dt.Goal if name == "a.goal" else dt.MPITrace
    expected = dt.analysis.explain(dt.run(noisy(author, kind(author / name)), "run.h5")).causes
    shutil.rmtree(author)
    detour("run", "run.h5")
    for file in ("run.h5", "run-rerun.h5"):
        assert dt.analysis.explain(dt.load(file)).causes == expected
        detour("timeline", file)


def test_a_schedule_that_is_too_large_to_copy_is_asked_for(author, monkeypatch):
    monkeypatch.setattr(copies, "MOST_BYTES", 100)
    dt.run(study(2, app=dt.Goal(author / "a.goal")), "run.h5")
    assert dt.unpack("run.h5", "own").with_name("a.goal").is_file()
    assert f'"{author}/a.goal"' in command("show", "run.h5", "--experiment")
    change(author)
    with pytest.raises(dt.DetourError, match="changed since this result was made"):
        dt.run(dt.load("run.h5").experiment)
    shutil.rmtree(author)
    with pytest.warns(dt.DetourWarning, match=r"no copy of a\.goal"):
        Path("s.toml").write_text(command("show", "run.h5", "--experiment"))
    for source in ("run.h5", "s.toml"):
        with pytest.raises(dt.DetourError, match=r"no copy of a\.goal"):
            command("run", source)
    with pytest.warns(dt.DetourWarning, match=r"no copy of a\.goal"):
        dt.unpack("run.h5", "here")


@pytest.mark.parametrize(
    "vary",
    [
        {},
        {"noise[0].sources[0].run": [1, 2], "machine.network.L": ["1us", "9us"]},
        {"app.path": ["a.goal", "more/a.goal"], "noise[0].skew": [None, "1ms"]},
        {"noise": [[], [{"kind": "Trace", "path": "more/n.out", "unit": "us"}]]},
    ],
)
def test_a_sweep_unpacks_with_its_grid(author, monkeypatch, vary):
    study(iterations=2).app.to_goal(author / "more/a.goal", 2)
    with monkeypatch.context() as patch:
        patch.chdir(author)
        found = list(dt.sweep(noisy(author, dt.Goal("a.goal")), vary, "../s.h5", seeds=[3, 8]))
    shutil.rmtree(author)
    command(*command("unpack", "../s.h5", "here").partition("detour ")[2].split())
    again = dt.load("study-sweep.h5")
    assert len(again) == len(found)
    assert all(map(same, again, found))


@pytest.mark.parametrize("name", ["run-v1.h5", "tasks-v1.h5", "storage-v1.h5"])
def test_results_of_version_1_rerun_and_unpack(author, name):
    stored = dt.load(shutil.copy(FORMATS / name, "old.h5"))
    with pytest.warns(dt.DetourWarning, match="as release 0.1.0 read them"):
        command("unpack", "old.h5", "here")
    for source in ("old.h5", "here/study.toml"):
        said = detour("run", source, "-o", "new.h5").stderr
        assert ("0.1.0" in said) == (source == "old.h5")
        assert dt.load("new.h5").finish_times.tolist() == stored.finish_times.tolist()


def test_samples_that_had_the_same_path_differ(author):
    path = author / "n.out"
    for kind, texts in (
        (dt.Trace, (noise(1000), noise(9000))),
        (dt.LatencyNoise, (LATENCIES, LATENCIES + "1 4\n")),
    ):
        parts = []
        for text in (*texts, texts[0]):
            path.write_text(text)
            parts.append(kind(path))
        assert parts[0] != parts[1]
        assert parts[0] == parts[2]
        assert len(set(parts)) == 2


@pytest.mark.parametrize("changed", ["n.out", "mpi/rank-0.txt"])
def test_runs_of_other_traces_at_one_path_are_no_replicates(author, changed):
    def run(seed):
        traced = study(2, app=dt.MPITrace(author / "mpi"), noise=[dt.Trace(author / "n.out")])
        return dt.run(traced.replace(seed=seed), f"{seed}.h5")

    first = run(0)
    with (author / changed).open("a") as file:
        file.write(noise(7000) if changed == "n.out" else "# again\n")
    second = run(1)
    assert second.experiment.replace(seed=0) != first.experiment
    assert second.experiment.replace(seed=0) == run(0).experiment == dt.load("0.h5").experiment
    first.save("0.h5")
    for pair in ([first, second], [dt.load("0.h5"), dt.load("1.h5")]):
        with pytest.raises(dt.DetourError, match=r"result\[1\]: its .* differs from the first"):
            dt.analysis.predict(pair, 64)
