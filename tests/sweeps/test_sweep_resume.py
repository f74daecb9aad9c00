"""Whatever happens to a sweep, a finished point is neither lost nor simulated again."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.studies import netgauge, same
from test_sweep import BASE, simulated  # noqa: F401

import detour as dt
from detour._sweep.corrections import revised
from detour._sweep.experiments import Experiments
from detour._sweep.kinds import Fingerprints, Task
from detour._sweep.store import FileStore

# ruff: noqa: F811

VARY = {"machine.nodes": [2, 3, 4, 5]}

# It has no __main__ guard, and signals itself in the middle of a chosen write.
SCRIPT = """
import os, sys
import detour as dt
from detour._sweep import store, experiments

owner = {"part": experiments.Experiments, "file": store.FileStore}[sys.argv[1]]
name = {"part": "write", "file": "copy_to"}[sys.argv[1]]
real, calls = getattr(owner, name), []

def write(self, group, *rest):
    real(self, group, *rest)
    calls.append(1)
    if len(calls) == int(sys.argv[2]):
        group.file.flush()
        os.kill(os.getpid(), int(sys.argv[3]))

setattr(owner, name, write)
study = dt.Experiment.from_file("study.toml")
dt.sweep(study, {"machine.nodes": [2, 3, 4, 5]}, "s.h5", workers=1, baseline=False)
"""


@pytest.mark.parametrize(
    ("what", "call", "how", "kept"),
    [
        ("part", 3, signal.SIGKILL, {2}),
        ("file", 2, signal.SIGKILL, {4}),
        ("part", 2, signal.SIGINT, {2, 3}),
    ],
)
def test_a_killed_sweep_resumes(tmp_path, simulated, what, call, how, kept):
    BASE.to_file(tmp_path / "study.toml")
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", what, str(call), str(int(how))]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == -how
    partial = dt.load(tmp_path / "s.h5")
    assert len(partial) in kept
    assert len(partial.missing) == 4 - len(partial)
    finished = [result.experiment for result in partial]
    found = dt.sweep(BASE, VARY, tmp_path / "s.h5", baseline=False)
    assert len(simulated) == 4 - len(finished)
    assert not set(simulated) & set(finished)
    assert all(map(same, found, dt.sweep(BASE, VARY, baseline=False)))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s.h5", "script.py", "study.toml"]


def test_only_added_values_and_seeds_are_simulated(tmp_path, simulated):
    out = tmp_path / "s.h5"
    first = dt.sweep(BASE, {"machine.nodes": [3, 5]}, out, baseline=False)
    simulated.clear()
    found = dt.sweep(BASE, VARY, out, seeds=2, baseline=False)
    done = sorted((each.machine.nodes, each.seed) for each in simulated)
    assert done == [(2, 3), (2, 4), (3, 4), (4, 3), (4, 4), (5, 4)]
    assert same(first[0], found[2])
    simulated.clear()
    assert dt.sweep(BASE, VARY, out, seeds=2).to_pandas().slowdown.min() >= 1
    assert [each.enclaves for each in simulated] == [()] * 4


def test_points_that_are_left_out_stay_in_the_file(tmp_path, simulated):
    dt.sweep(BASE, VARY, tmp_path / "s.h5")
    simulated.clear()
    with pytest.warns(dt.DetourWarning, match="leaves out 3 finished points"):
        assert len(dt.sweep(BASE, {"machine.nodes": [2]}, tmp_path / "s.h5")) == 1
    assert len(dt.sweep(BASE, VARY, tmp_path / "s.h5")) == 4
    assert not simulated


def test_nothing_else_replaces_a_sweep(tmp_path):
    found = dt.sweep(BASE, VARY, out := tmp_path / "s.h5")
    before = out.read_bytes()
    other = BASE.replace(app=BASE.app.replace(iterations=2))
    for attempt in (
        lambda: dt.sweep(other, VARY, out),
        lambda: dt.sweep(other, VARY).save(out),
        lambda: dt.run(other, out),
        lambda: found[0].save(out),
        lambda: found.to_csv(out),
    ):
        with pytest.raises(dt.DetourError, match="another name"):
            attempt()
    assert out.read_bytes() == before


def test_a_sweep_replaces_nothing_else(tmp_path):
    dt.run(BASE, tmp_path / "run.h5")
    (tmp_path / "notes").write_text("mine")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(dt.DetourError, match="is not a sweep"):
            dt.sweep(BASE, VARY, path)
        assert path.read_bytes() == before


def test_two_sweeps_do_not_share_a_file(tmp_path):
    with FileStore(Experiments(), tmp_path / "s.h5").owning():  # noqa: SIM117
        with pytest.raises(dt.DetourError, match="another sweep is writing"):
            dt.sweep(BASE, VARY, tmp_path / "s.h5")


def test_a_damaged_part_is_simulated_again(tmp_path):
    name = dt.sweep(BASE, {})._grid.points[0].runs[0]
    (tmp_path / "s.h5.parts").mkdir()
    (tmp_path / f"s.h5.parts/{name}.h5").write_bytes(b"\x89HDF")
    assert same(dt.sweep(BASE, {}, tmp_path / "s.h5")[0], dt.run(BASE))


def test_an_input_counts_by_its_content(tmp_path, simulated):
    def sweep(name, duration):
        (tmp_path / name).write_text(netgauge([(0, duration), (1000, 60)]))
        simulated.clear()
        dt.sweep(BASE.replace(noise=[dt.Trace(tmp_path / name)]), {}, tmp_path / "s.h5")
        return len(simulated)

    assert [sweep("a", 50), sweep("moved", 50)] == [2, 0]
    with pytest.raises(dt.DetourError, match="another sweep"):
        sweep("a", 51)


def test_excluding_nothing_keeps_the_stored_points(tmp_path, simulated):
    (path := tmp_path / "n.out").write_text(netgauge([(0, 50), (1000, 60)]))
    for trace in (dt.Trace(path), dt.Trace(path, exclude=[])):
        dt.sweep(BASE.replace(noise=[trace]), {}, tmp_path / "s.h5")
    assert len(simulated) == 2


def test_a_platform_counts_only_where_ember_reads_it():
    def name(app, platform):
        network = dt.Merlin(dt.Torus((2, 2)), platform=platform)
        study = dt.Experiment(dt.Machine(4, network=network), app)
        return Fingerprints(Experiments()).of_task(revised(Task(study)))

    assert name(BASE.app, "bgq") == name(BASE.app, None)
    assert name(dt.Ember("Barrier"), "bgq") != name(dt.Ember("Barrier"), None)


@pytest.mark.filterwarnings("ignore:.*ends a collective, too seldom")
def test_only_points_whose_model_was_corrected_are_simulated_again(tmp_path, simulated):
    stored = Path(__file__).parents[1] / "formats/corrected-sweep-v1.h5"
    shutil.copy(stored, path := tmp_path / "s.h5")
    kept, wrong = dt.load(stored)
    vary = {"scheduler": [dt.BestEffort(), dt.AfterCollective(50)]}
    with pytest.warns(dt.DetourWarning, match="1 finished points were simulated again"):
        found = dt.sweep(kept.experiment, vary, path)
    assert simulated == [wrong.experiment]
    assert same(found[0], kept)
    # Its noise never strikes, and yet the first release let it triple the runtime.
    assert wrong.slowdown > 3
    assert found[1].runtime == dt.run(wrong.experiment.replace(noise=[])).runtime
    assert found.to_pandas().slowdown[1] == found[1].slowdown
    assert FileStore(Experiments(), path).names() > FileStore(Experiments(), stored).names()
    dt.sweep(kept.experiment, vary, path)
    assert len(simulated) == 1
