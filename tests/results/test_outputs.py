"""What an output may replace: every writer against every kind of file."""

import functools
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from support.command import detour
from support.studies import ANALYTICS, netgauge, study
from typer.testing import CliRunner

import detour as dt
from detour._cli import app

FORMATS = Path(__file__).parents[1] / "formats"
ROWS = [(i * 1_000_000, 1000 + 10 * i) for i in range(40)]
PLATFORM = "--nodes 8 --node-bandwidth 1GB/s --bandwidth 2GB/s"
# Each command with its kind of output, and the inputs that it reads. OUT is its output.
WRITERS = {
    "run s.toml -o OUT": ("result", "s.toml n.out"),
    "loggopsim -f a.goal --noise-trace n.out --out OUT": ("result", "a.goal n.out"),
    "run io.toml -o OUT": ("file system", "io.toml jobs.csv"),
    "io io.toml --seed 1 -o OUT": ("file system", "io.toml jobs.csv"),
    f"io jobs.csv {PLATFORM} --policy insert-throughput --export OUT": ("schedule", "jobs.csv"),
    "io io.toml --policy insert-throughput --export OUT.csv": ("schedule", "jobs.csv"),
    "sweep s.toml --grid g.toml -o OUT": ("sweep", "s.toml g.toml n.out m.csv"),
    "sweep s.toml --grid g.toml -o new.h5 --csv OUT": ("table", "s.toml g.toml n.out m.csv"),
    "sweep io.toml --seeds 2 -o new-io.h5 --csv OUT": ("table", "io.toml jobs.csv"),
    "show sweep.h5 --csv OUT": ("table", "sweep.h5 n.out m.csv"),
    "report io.h5 -o OUT": ("report", "io.h5"),
    "timeline run.h5 -o OUT": ("timeline", "run.h5 n.out"),
    "goal s.toml OUT": ("goal", "s.toml n.out"),
    "goal mpi.toml OUT": ("goal", "mpi.toml mpi/rank-1.txt"),
    "noise convert n.out OUT": ("converted", "n.out"),
    "noise convert n.out OUT.csv": ("converted", "n.out"),
    "noise convert n.out OUT.out.gz": ("converted", "n.out"),
    "noise fit n.out --max-sources 1 --ranks 4 -o OUT": ("fit", "n.out"),
    "noise info n.out --plot OUT.pdf": ("plot", "n.out"),
    "noise measure --duration 10ms --limit 100000 -o OUT": ("measured", ""),
}
OWN = {
    "notes.txt": "mine\n",
    "n.out": netgauge(ROWS),
    "m.csv": "start [ns],duration [ns]\n0,500\n900000,700\n",
    "own.txt": "# start [ns]\tduration [ns]\n0\t500\n900000\t700\n",
    "data.csv": '"seed","ranks"\n1,2\n',
    "jobs.csv": "name,nodes,compute [s],volume [GB],instances\na,4,10,8,2\nb,4,20,8,2\n",
    "a.goal": "num_ranks 1\n\nrank 0 {\nl1: calc 1000\n}\n",
    "page.html": '<!doctype html>\n<html lang="en">\n<head>\n<title>detour: notes</title>\n',
    "g.toml": '[vary]\n"noise[0].path" = ["n.out", "m.csv"]\n',
    "io.toml": 'jobs = [{path = "jobs.csv"}]\n[platform]\nnodes = 8\n'
    'node_bandwidth = "1GB/s"\nbandwidth = "2GB/s"\n',
    "s.toml": 'format_version = 1\nnoise = [\n    { kind = "Trace", path = "n.out" },\n]\n\n'
    '[machine]\nnodes = 2\n\n[machine.network]\nkind = "LogGOPS"\nL = 0\no = 0\ng = 0\nG = 0\n\n'
    '[app]\nkind = "BSP"\ncompute = "1ms"\niterations = 3\n',
}


def command(line, out="OUT", *more):
    """Runs in this process, and raises the command's error."""
    words = [word.replace("OUT", out) for word in line.split()]
    done = CliRunner().invoke(app, [*words, *more], catch_exceptions=False)
    assert done.exit_code == 0, done.output


def target(line, out):
    return Path(next(word for word in line.split() if "OUT" in word).replace("OUT", out))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder of users' files, and in `earlier` an output of each writer."""
    folder = tmp_path_factory.mktemp("outputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, text in OWN.items():
            Path(name).write_text(text)
        with h5py.File("own.h5", "w") as file:
            file["runtime"] = 1
        shutil.copytree(FORMATS / "mpi-v1", "mpi")
        study(2, app=dt.MPITrace("mpi")).to_file("mpi.toml")
        for line in (
            "run s.toml -o run.h5",
            "run io.toml",
            "sweep s.toml --grid g.toml -o sweep.h5",
        ):
            command(line)
        Path("earlier").mkdir()
        for index, line in enumerate(WRITERS):
            command(line, f"earlier/{index}")
    return folder


@pytest.fixture
def folder(made, monkeypatch):
    monkeypatch.chdir(made)
    before = contents()
    yield made
    for path, data in contents().items():
        if path not in before:
            path.unlink()
        elif data != before[path]:
            path.write_bytes(before[path])


@pytest.mark.parametrize("line", WRITERS)
def test_a_writer_replaces_only_its_own_kind(folder, line):
    kind, _ = WRITERS[line]
    out = target(line, "out")
    files = dict.fromkeys(map(Path, [*OWN, "own.h5", "mpi.toml"]))
    files |= {target(each, f"earlier/{i}"): WRITERS[each][0] for i, each in enumerate(WRITERS)}
    for file in (file for file, its in files.items() if its != kind):
        shutil.copy(file, out)
        with pytest.raises(dt.DetourError, match=rf"{out}: it .* --force"):
            command(line, "out")
        assert out.read_bytes() == file.read_bytes()
    command(line, "out", "--force")
    assert out.read_bytes() != file.read_bytes()
    for file in (file for file, its in files.items() if its == kind):
        shutil.copy(file, out)
        inode = out.stat().st_ino
        command(line, "out")
        assert out.stat().st_ino != inode


def test_an_empty_file_is_replaced(folder):
    for line in ("run s.toml -o OUT", "sweep s.toml --seeds 2 -o OUT", "goal s.toml OUT"):
        Path("out").write_bytes(b"")
        command(line, "out")
        assert Path("out").stat().st_size


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("line", [line for line in WRITERS if WRITERS[line][1]])
def test_not_even_force_replaces_an_input(folder, line, link):
    before = contents()
    for name in WRITERS[line][1].split():
        link(name, out := target(line, "out"))
        with pytest.raises(dt.DetourError, match="replaces an input"):
            command(line, "out", "--force")
        out.unlink()
    assert contents() == before


def test_a_table_is_refused_before_the_sweep(folder):
    for name in ("m.csv", "data.csv", "long.h5"):
        with pytest.raises(dt.DetourError, match="another name"):
            command("sweep s.toml --grid g.toml -o long.h5 --csv OUT", name)
        assert not Path("long.h5").exists()


def test_python_follows_the_same_rule(folder):
    experiment, jobs = dt.Experiment.from_file("s.toml"), dt.storage.Study.from_file("io.toml")
    result, swept = dt.run(experiment, timeline=1), dt.load("sweep.h5")
    periodic = dt.storage.run(jobs.replace(policy="insert-throughput"))
    partial = functools.partial
    for write, needed in (
        (partial(dt.run, experiment.replace(seed=4)), "s.toml"),
        (partial(dt.sweep, experiment, {"noise[0].path": ["m.csv"]}), "m.csv"),
        (result.save, "s.toml"),
        (swept.save, "m.csv"),
        (swept.to_csv, "sweep.h5"),
        (experiment.to_file, "n.out"),
        (jobs.to_file, "jobs.csv"),
        (partial(dt.MPITrace("mpi").to_goal, ranks=2), "mpi/rank-0.txt"),
        (partial(dt.storage.run, jobs), "io.toml"),
        (partial(dt.storage.simulate, jobs.platform, jobs.jobs, "max-sys-eff"), None),
        (periodic.save, "jobs.csv"),
        (periodic.schedule.to_file, None),
        (partial(dt.analysis.write_report, dt.load("io.h5")), "io.h5"),
        (partial(dt.analysis.write_perfetto, result), "n.out"),
        (partial(dt.noise.convert, "m.csv"), "m.csv"),
        (partial(dt.noise.measure, duration="10ms", limit=100_000), None),
    ):
        Path("out").write_text("mine")
        with pytest.raises(dt.DetourError, match="force=True"):
            write("out")
        assert Path("out").read_text() == "mine"
        write("out", force=True)
        assert Path("out").read_bytes() != b"mine"
        write("out")
        if needed:
            with pytest.raises(dt.DetourError, match="replaces an input"):
                write(needed, force=True)


@pytest.mark.parametrize(
    ("name", "write", "old", "new"),
    [
        ("s.toml", study().to_file, "nodes = 4", "nodes = 5"),
        ("s.toml", study().to_file, "[app]", "# Mine\n[app]"),
        ("s.json", study().to_file, '"nodes": 4', '"nodes":  4'),
        ("a.goal", functools.partial(study().app.to_goal, ranks=2), "calc 1", "calc 2"),
        ("n.out", functools.partial(dt.noise.convert, FORMATS / "noise-v1.out"), "\n0\t", "\n1\t"),
    ],
)
def test_an_output_that_was_edited_is_kept(tmp_path, name, write, old, new):
    write(path := tmp_path / name)
    write(path)
    path.write_text(edited := path.read_text().replace(old, new))
    with pytest.raises(dt.DetourError, match="as detour wrote it"):
        write(path)
    assert path.read_text() == edited


@pytest.mark.parametrize(
    ("line", "added"),
    [
        ("noise fit n.out --ranks 64 --max-sources 1 -o out.toml", "# Tuned by hand\n"),
        ("noise convert n.out out.csv", "#0,20\n"),
        ("sweep s.toml --vary machine.nodes=2,4 --csv out.csv", '"rerun these",1\n'),
    ],
)
def test_an_output_with_a_line_of_the_users_is_kept(tmp_path, line, added):
    shutil.copy(FORMATS / "noise-v1.out", tmp_path / "n.out")
    study().to_file(tmp_path / "s.toml")
    detour(*line.split(), cwd=tmp_path)
    path = tmp_path / line.split()[-1]
    path.write_text(edited := path.read_text() + added)
    assert "as detour wrote it" in detour(*line.split(), cwd=tmp_path, status=2).stderr
    assert path.read_text() == edited


def test_an_output_keeps_the_permissions_of_the_earlier_one(tmp_path):
    result = dt.run(study(), path := tmp_path / "run.h5")
    for mode in (0o600, 0o664):
        path.chmod(mode)
        result.save(path)
        assert path.stat().st_mode & 0o777 == mode
    path.chmod(0o444)
    with pytest.raises(dt.DetourError, match="write-protected"):
        result.save(path)
    result.save(path, force=True)
    assert path.stat().st_mode & 0o777 == 0o444


@pytest.mark.parametrize("name", ["n.txt", "a.goal"])
def test_a_sweep_names_the_input_that_keeps_it_from_resuming(tmp_path, name):
    def sweep():
        both = study(2, app=dt.Goal(tmp_path / "a.goal"), noise=[dt.Trace(tmp_path / "n.txt")])
        dt.sweep(both, {"machine.network.L": ["1us", "2us"]}, tmp_path / "s.h5")

    (tmp_path / "n.txt").write_text("start_ns duration_ns\n0 100\n90000 100\n")
    study().app.to_goal(tmp_path / "a.goal", 2)
    sweep()
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(" 100", " 200"))
    with pytest.raises(dt.DetourError, match=f"made from .*{name} before that changed"):
        sweep()


def test_a_written_study_can_be_read_changed_and_saved(tmp_path):
    study().to_file(path := tmp_path / "s.toml")
    dt.Experiment.from_file(path).replace(seed=9).to_file(path)
    assert dt.Experiment.from_file(path) == study(seed=9)


@pytest.mark.parametrize("name", ["my fit", "baseline/my fit", "traces/mine", None])
@pytest.mark.parametrize("sealed", [False, True])
def test_a_result_that_was_added_to_or_changed_is_kept(tmp_path, sealed, name):
    shutil.copy(FORMATS / "run-v1.h5", path := tmp_path / "run.h5")
    if sealed or name is None:
        dt.run(study(), path)
    with h5py.File(path, "r+") as file:
        if name is None:
            del file.attrs["contents"]
        else:
            file[name] = [1, 2]
    assert dt.load(path).runtime > 0
    with pytest.raises(dt.DetourError, match="as detour wrote it"):
        dt.run(study(), path)


def test_a_table_with_a_column_of_the_users_is_kept(tmp_path):
    sweep = dt.sweep(study(enclaves=[ANALYTICS]), {"machine.nodes": [2]})
    sweep.to_csv(path := tmp_path / "t.csv")
    sweep.to_csv(path)
    head, row = path.read_text().splitlines()
    path.write_text(f'{head},"cost"\n{row},7\n')
    with pytest.raises(dt.DetourError, match="as detour wrote it"):
        sweep.to_csv(path)


def test_outputs_of_format_version_1_are_earlier_outputs(folder):
    for name, line in (
        ("run-v1.h5", "run s.toml -o OUT"),
        ("tasks-v1.h5", "run s.toml -o OUT"),
        ("output-v1.h5", "run s.toml -o OUT"),
        ("jobs-v1.h5", "run s.toml -o OUT"),
        ("storage-v1.h5", "run io.toml -o OUT"),
        ("schedule-v1.json", "io io.toml --policy insert-throughput --export OUT"),
    ):
        command(line, str(shutil.copy(FORMATS / name, name)))
        assert Path(name).read_bytes() != (FORMATS / name).read_bytes()
    study().to_file(shutil.copy(FORMATS / "study-v1.toml", "old.toml"))


def test_force_resumes_the_same_sweep_and_replaces_another(tmp_path):
    out = tmp_path / "s.h5"
    dt.sweep(study(), {"machine.nodes": [2, 3]}, out)
    with pytest.warns(dt.DetourWarning, match="The file keeps them"):
        dt.sweep(study(), {"machine.nodes": [2]}, out, force=True)
    dt.sweep(study(iterations=2), {}, out, force=True)
    with h5py.File(out) as file:
        assert len(file["runs"]) == 1


LIMITED = """
import resource, sys
from pathlib import Path
import matplotlib.font_manager
from results.test_outputs import WRITERS, command, contents, dt

for limit in (20, 1000, 4096, 12000):
    for index, line in enumerate(WRITERS):
        kind = WRITERS[line][0]
        if kind == "fit" or (limit > 20 and kind not in ("result", "file system", "sweep")):
            continue
        before = contents()
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        try:
            command(line, f"earlier/{index}")
        except dt.DetourError as error:
            assert "File too large" in str(error), (line, error)
            assert contents() == before, line
        else:
            assert limit > 4096 and contents().keys() == before.keys(), line
"""


@pytest.mark.skipif(
    resource.getrlimit(resource.RLIMIT_FSIZE)[1] != resource.RLIM_INFINITY, reason="has a limit"
)
def test_a_full_disk_is_an_ordinary_error_that_leaves_the_earlier_output(folder):
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run([sys.executable, "-c", LIMITED], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_sweep_that_fills_the_disk_keeps_its_finished_points(tmp_path):
    study().to_file(tmp_path / "s.toml")
    line = ("sweep", "s.toml", "--vary", "machine.nodes=2,3,4,5,6,7,8,9")
    done = subprocess.run(
        [sys.executable, "-m", "detour", *line],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert done.returncode == 2
    assert done.stderr.startswith("error: ")
    assert "File too large" in done.stderr
    assert not list(tmp_path.rglob("*.part"))
    assert len(dt.load(tmp_path / "s-sweep.h5")) == 8
    detour(*line, cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s-sweep.h5", "s.toml"]


def test_both_files_of_a_pair_from_ftq_are_inputs(tmp_path):
    (tmp_path / "a_times.dat").write_text("1000\n2000\n")
    (tmp_path / "a_counts.dat").write_text("10\n9\n")
    with pytest.raises(dt.DetourError, match="replaces an input"):
        command(f"noise convert {tmp_path}/a_times.dat OUT --force", f"{tmp_path}/a_counts.dat")
