"""Studies of the file system come back whole from their files, alone and in sweeps."""

import dataclasses
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.command import detour
from support.shared_jobs import NAME, STUDY, WRITING

import detour as dt
from detour import storage

FORMATS = Path(__file__).parents[1] / "formats"
BUFFERED = STUDY.replace(platform=STUDY.platform.replace(burst_buffer=storage.BurstBuffer("3GB")))


def assert_same(one, other):
    for field in dataclasses.fields(one):
        mine, theirs = getattr(one, field.name), getattr(other, field.name)
        assert type(mine) is type(theirs), field.name
        equal = np.array_equal(mine, theirs) if isinstance(mine, np.ndarray) else mine == theirs
        assert equal, field.name


@pytest.mark.parametrize("study", [STUDY, BUFFERED, STUDY.replace(policy="persched")])
def test_a_result_comes_back_whole(tmp_path, study):
    result = storage.run(study, tmp_path / "io.h5")
    loaded = dt.load(tmp_path / "io.h5")
    assert_same(loaded, result)
    assert_same(storage.run(loaded.study), result)


def test_plain_h5py_reads_the_figures_and_their_units(tmp_path):
    storage.run(STUDY, tmp_path / "io.h5")
    with h5py.File(tmp_path / "io.h5") as file:
        assert (file.attrs["kind"], file.attrs["format_version"]) == ("storage", 1)
        figures = [file[name][()] for name in ("efficiency", "dilation", "upper_limit")]
        assert figures == pytest.approx([1 / 2, 4 / 3, 2 / 3])
        assert file["names"].asstr()[0] == NAME
        assert file["grants"][()].tolist() == [[0, 2, 4, 2e9], [1, 2, 4, 2e9]]
        assert file["grants"].attrs["units"] == "1, s, s, B/s"
        assert all("units" in data.attrs for data in file.values() if data.dtype.kind in "if")


def test_a_run_keeps_its_file_system_which_can_also_be_saved_alone(tmp_path):
    result = dt.run(WRITING, tmp_path / "run.h5")
    assert_same(dt.load(tmp_path / "run.h5").storage, result.storage)
    result.storage.save(tmp_path / "io.h5")
    assert_same(dt.load(tmp_path / "io.h5"), result.storage)
    refused = detour("show", "io.h5", "--experiment", cwd=tmp_path, status=2)
    assert "Show that run" in refused.stderr
    shown = json.loads(detour("show", "run.h5", "--json", cwd=tmp_path).stdout)
    assert [job["name"] for job in shown["storage"]["jobs"]] == ["application", NAME]


def test_files_of_version_1_open_and_rerun():
    stored = dt.load(FORMATS / "storage-v1.h5")
    assert (stored.names[0], stored.dilation) == ("climate", pytest.approx(12.75 / 8))
    assert stored.buffer[:, 1].max() == pytest.approx(20e9)
    assert storage.run(stored.study).finish_times == pytest.approx(stored.finish_times)
    run = dt.load(FORMATS / "output-v1.h5")
    assert [run.runtime, *run.storage.volumes] == pytest.approx([13.75, 16e9, 24e9])
    assert dt.run(run.experiment).runtime == run.runtime
    assert dt.load(FORMATS / "run-v1.h5").storage is None


def test_a_damaged_file_is_named(tmp_path):
    storage.run(STUDY, tmp_path / "io.h5")
    with h5py.File(tmp_path / "io.h5", "r+") as file:
        del file["grants"]
    with pytest.raises(dt.DetourError, match=r"io\.h5: .* damaged"):
        dt.load(tmp_path / "io.h5")


def test_the_commands_run_show_and_sweep_a_study(tmp_path):
    STUDY.to_file(tmp_path / "io.toml")
    printed = detour("run", "io.toml", cwd=tmp_path).stdout
    assert printed.splitlines()[:4] == [
        "efficiency     50.00%, of at most 66.67%",
        "dilation       1.3333",
        "makespan       4 s",
        "compute share  50.00% of the platform",
    ]
    assert NAME in printed
    assert printed.startswith(detour("show", "io.h5", cwd=tmp_path).stdout)
    toml = detour("show", "io.h5", "--experiment", cwd=tmp_path).stdout
    assert storage.Study.from_toml(toml) == STUDY
    swept = detour("sweep", "io.toml", "--vary", "platform.bandwidth=2GB/s,8GB/s", cwd=tmp_path)
    assert [line.split() for line in swept.stdout.splitlines()[1:3]] == [
        ["2", "GB/s", "1", "33.33%", "1.5000", "50.00%", "6", "s", "33.33%"],
        ["8", "GB/s", "1", "66.67%", "1.0000", "66.67%", "3", "s", "66.67%"],
    ]


def test_each_point_of_a_sweep_is_what_run_gives(tmp_path):
    platform = storage.Platform(4096, "100MB/s", "10GB/s")
    study = storage.Study(platform, mix=storage.Mix(small=4, large=1, duration="1h"))
    vary = {"policy": ["Fair", "MinDilation"], "mix.io_ratio": [0.1, 0.4]}
    dt.sweep(study, vary, tmp_path / "sweep.h5", seeds=2, workers=1)
    found = dt.load(tmp_path / "sweep.h5")
    table = found.to_pandas()
    names = ["efficiency", "dilation", "upper_limit", "makespan", "compute_share"]
    assert list(table) == [*vary, "seed", *names]
    assert (found.experiment, table.efficiency.nunique()) == (study, 8)
    for point, (policy, ratio, seed, *figures) in zip(found, table.values, strict=True):
        alone = study.replace(policy=policy, mix=study.mix.replace(io_ratio=ratio), seed=seed)
        assert_same(point, result := storage.run(alone))
        assert figures == [getattr(result, name) for name in names]
    with pytest.raises(dt.DetourError, match="holds a sweep"):
        found[0].save(tmp_path / "sweep.h5")
    with pytest.raises(dt.DetourError, match="another sweep"):
        dt.sweep(WRITING, {}, tmp_path / "sweep.h5")


def test_a_long_point_keeps_few_grants_and_all_its_figures():
    study = STUDY.replace(jobs=[job.replace(instances=10_000) for job in STUDY.jobs])
    (point,) = dt.sweep(study, {}, workers=1)
    assert len(point.grants) < 5000
    assert point.recorded_until < point.drained == pytest.approx(40_000)
    assert point.efficiency == pytest.approx(0.5)


def test_a_sweep_of_experiments_has_the_file_systems_columns(tmp_path):
    vary = {"storage.platform.bandwidth": ["4GB/s", "8GB/s"]}
    found = dt.sweep(WRITING, vary, tmp_path / "sweep.h5", workers=1)
    table = dt.load(tmp_path / "sweep.h5").to_pandas()
    assert table["storage.efficiency"].tolist() == pytest.approx([1 / 2, 2 / 3], 1e-5)
    assert table["storage.dilation"].tolist() == pytest.approx([4 / 3, 1], 1e-5)
    assert table["storage.makespan"].tolist() == pytest.approx([4, 3], 1e-5)
    assert_same(found[0].storage, dt.run(WRITING).storage)
