"""Result files, and what a refused or failed run leaves behind."""

import os
from pathlib import Path

import h5py
import pytest
from support.studies import ANALYTICS, USUAL, netgauge, same, study

import detour as dt
from detour._results import run_file

FORMATS = Path(__file__).parents[1] / "formats"


def test_a_result_comes_back_whole_and_reruns_without_its_trace_file(tmp_path):
    (tmp_path / "noise").write_text(netgauge([(0, 1000), (500_000, 20_000)]))
    enclaves = [ANALYTICS.replace(name="a/b"), dt.Enclave("t", dt.Trace(tmp_path / "noise"))]
    experiment = study(
        9, "1s", network=USUAL, noise=[dt.Trace(tmp_path / "noise")], enclaves=enclaves
    )
    result = dt.run(experiment, tmp_path / "run.h5")
    (tmp_path / "noise").unlink()
    loaded = dt.load(tmp_path / "run.h5")
    assert same(loaded, result)
    assert loaded.experiment == experiment
    assert loaded.versions == {"detour": dt.__version__}
    assert same(dt.run(loaded.experiment), result)
    assert [path.name for path in tmp_path.iterdir()] == ["run.h5"]


def test_plain_h5py_finds_units_on_every_number(tmp_path):
    result = dt.run(study(enclaves=[ANALYTICS]), tmp_path / "run.h5")
    with h5py.File(tmp_path / "run.h5") as file:
        assert file.attrs["format_version"] == 1
        assert (file["finish_times"][()] / 1e12).tolist() == result.finish_times.tolist()
        unitless = []
        file.visititems(
            lambda name, item: (
                unitless.append(name)
                if isinstance(item, h5py.Dataset) and "units" not in item.attrs
                else None
            )
        )
    assert sorted(unitless) == ["baseline/warnings", "experiment", "warnings"]


def test_a_skipped_baseline_is_none(tmp_path):
    dt.run(study(), tmp_path / "run.h5", baseline=False)
    loaded = dt.load(tmp_path / "run.h5")
    assert (loaded.runtime, loaded.baseline, loaded.slowdown) == (0.005, None, None)


def test_files_of_format_version_1_open_and_rerun():
    stored = dt.load(FORMATS / "run-v1.h5")
    assert (stored.runtime, stored.baseline) == (8.319868189, 8.0001562016)
    assert stored.enclaves["analytics"].delay.max == pytest.approx(3.9382)
    assert same(dt.run(stored.experiment), stored)
    assert same(dt.run(dt.Experiment.from_file(FORMATS / "study-v1.toml")), stored)
    on_sst = dt.load(FORMATS / "sst-v1.h5")
    assert on_sst.versions["sst"] == "16.0.0"
    assert on_sst.enclaves["analytics"].application_wait.max > 0
    assert len(dt.load(FORMATS / "jobs-v1.h5").jobs) == 2


def test_stored_phases_schedules_and_traces_of_version_1_open():
    phases = dt.load(FORMATS / "phases-v1.h5")
    assert phases.runtime == 0.010492910599
    assert phases.timeline.ranks == (0,)
    assert same(dt.run(phases.experiment), phases)
    goal = dt.load(FORMATS / "goal-v1.h5")
    assert (goal.runtime, len(goal.checksums)) == (1.840406e-05, 1)
    traced = dt.load(FORMATS / "mpi-v1.h5")
    assert traced.runtime == 6.16e-05
    moved = traced.experiment.app.replace(path=FORMATS / "mpi-v1")
    assert dt.run(traced.experiment.replace(app=moved)).runtime == traced.runtime


@pytest.mark.parametrize(
    ("experiment", "message"),
    [
        (study(4, "1000s", 10**4), r"app: the run would take 116 days"),
        (study(4, "60d", 1, noise=[dt.Periodic("1s", "500ms")]), r"120 days"),
        (study(512, dt.Exponential("10d"), 5), r"past 106 days"),
        (study(512, "50d", 2, noise=[dt.Periodic("30d", "1.6d")]), r"106 days"),
        (study(network=USUAL.replace(L="50d")), r"over 12 hours"),
        (study(10**12), r"machine.nodes: the run needs about .* GB"),
        (study(1, 0, 10**15), r"GB of memory"),
        (study(app=dt.Ember("Allreduce")), r"runs on SST alone"),
        (study(enclaves=[dt.Enclave("a", dt.Analytics("1ms"))]), r"only SST simulates"),
    ],
)
def test_a_refused_run_leaves_the_old_result(tmp_path, experiment, message):
    dt.run(study(), tmp_path / "run.h5")
    before = (tmp_path / "run.h5").read_bytes()
    with pytest.raises(dt.DetourError, match=message):
        dt.run(experiment, tmp_path / "run.h5")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_merlin_without_sst_says_what_is_missing(monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(dt.DetourError, match=r"Merlin needs.*sst-config.*LogGOPS"):
        dt.run(study(network=dt.Merlin()))


def test_an_interrupted_write_leaves_the_old_result(tmp_path, monkeypatch):
    dt.run(study(), tmp_path / "run.h5")

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(run_file, "_write_measured", interrupt)
    with pytest.raises(KeyboardInterrupt):
        dt.run(study(iterations=9), tmp_path / "run.h5")
    assert [len(dt.load(path).intervals) for path in tmp_path.iterdir()] == [5]


@pytest.mark.parametrize("name", ["absent/run.h5", "."])
def test_an_unusable_output_is_refused_before_the_run(tmp_path, name):
    with pytest.raises(dt.DetourError, match=r"cannot be written|is a folder"):
        dt.run(study(2**20, "1ms", 10**6), tmp_path / name)


def test_loading_what_is_no_result(tmp_path):
    dt.run(study(), tmp_path / "run.h5")
    (tmp_path / "cut.h5").write_bytes((tmp_path / "run.h5").read_bytes()[:3000])
    h5py.File(tmp_path / "other.h5", "w").close()
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        file.attrs["format_version"] = 99
    for name, message in [
        ("no", "no such"),
        ("cut", "damaged"),
        ("other", "no detour"),
        ("run", "Upgrade"),
    ]:
        with pytest.raises(dt.DetourError, match=rf"{name}.h5: .*{message}"):
            dt.load(tmp_path / f"{name}.h5")
