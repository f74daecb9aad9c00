"""SST started by the user: exported runs, plain configurations, and another library's scheduler."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.command import detour
from support.on_sst import SHORT_ANALYTICS, merlin, mpirun, sst, sst_info, statistics
from support.studies import netgauge, same, study

import detour as dt

pytestmark = pytest.mark.sst

EXAMPLE = Path(__file__).parents[2] / "examples/plain_sst.py"


def test_an_exported_folder_runs_anywhere_and_collects_to_the_same_result(tmp_path):
    (tmp_path / "noise").write_text(netgauge([(0, 50_000), (3e6, 1e5)]))
    experiment = merlin(
        app=dt.Ember("Allreduce iterations=9 compute=20000000"),
        noise=[dt.Trace(tmp_path / "noise")],
        enclaves=[SHORT_ANALYTICS],
    )
    experiment.to_file(tmp_path / "s.toml")
    detour("export", "s.toml", "job", "--tasks", "2", cwd=tmp_path)
    assert "not empty" in detour("export", "s.toml", "job", cwd=tmp_path, status=2).stderr
    (tmp_path / "noise").unlink()
    folder = (tmp_path / "job").rename(tmp_path / "on the cluster")
    assert "#SBATCH --ntasks=2" in (folder / "job.sh").read_text()
    assert "has not run to its end" in detour("collect", folder, status=2).stderr

    subprocess.run([folder / "job.sh"], env=os.environ | {"LAUNCHER": mpirun(2)}, check=True)
    assert sorted(path.name for path in folder.glob("run/part*")) == [
        "part-0-0.jsonl",
        "part-1-0.jsonl",
    ]
    detour("collect", folder)
    assert same(dt.load(folder / "result.h5"), dt.run(experiment))
    (folder / "run/part-1-0.jsonl").unlink()
    assert "no record of ranks 1, 3" in detour("collect", folder, status=2).stderr


def test_a_collected_run_is_warned_of_as_a_direct_one_is(tmp_path):
    experiment = merlin(
        4,
        enclaves=[SHORT_ANALYTICS],
        scheduler=dt.AfterCollective(1000),
        storage=dt.storage.FileSystem(dt.storage.Platform(8, "1GB/s", "2GB/s")),
        app=dt.BSP("100ms", 20, output=dt.Output("1MB", every=50)),
    )
    dt.export(experiment, tmp_path)
    subprocess.run([tmp_path / "job.sh"], env=os.environ | {"LAUNCHER": ""}, check=True)
    with pytest.warns(dt.DetourWarning):
        collected, direct = dt.collect(tmp_path), dt.run(experiment)
    assert len(direct.warnings) == 2
    assert collected.warnings == direct.warnings
    assert collected.storage.efficiency == direct.storage.efficiency


def values(folder, name):
    return [
        int(row["Sum.u64"])
        for row in statistics(folder / "statistics.csv")
        if row["StatisticName"] == name
    ]


def test_a_plain_configuration_gains_an_enclave_and_ssts_statistics(tmp_path):
    sst(EXAMPLE, cwd=tmp_path)
    enclave = dt.Enclave("analytics", dt.Periodic("300ms", "6ms"))
    expected = dt.run(study(16, "20ms", 50, enclaves=[enclave], scheduler=dt.EDF("10ms", 0.03)))
    assert max(values(tmp_path, "finish_time")) / 1e12 == pytest.approx(expected.runtime, rel=0.005)
    assert values(tmp_path, "stolen_time") == values(tmp_path, "cpu_time")
    assert max(values(tmp_path, "max_delay")) / 1e12 == expected.enclaves["analytics"].delay.max


def test_a_bad_parameter_in_a_plain_configuration_is_named(tmp_path):
    (tmp_path / "bad.py").write_text(EXAMPLE.read_text().replace('"300ms"', '"300"'))
    failed = sst("bad.py", cwd=tmp_path, check=False)
    assert failed.returncode != 0
    assert "'300' is no time" in failed.stdout + failed.stderr


def test_a_plain_configuration_feels_detours_inside_mpi_or_says_why_it_cannot(tmp_path):
    script = EXAMPLE.read_text().replace("iterations=50 compute=20000000", "iterations=500")
    (tmp_path / "quiet.py").write_text(script.replace('"6ms"', '"0ms"'))
    half = script.replace('"300ms"', '"100us"').replace('"6ms"', '"50us"')
    (tmp_path / "half.py").write_text(half.replace("scheduler=edf, ", ""))
    ends = []
    counter = "--enable-profiling=mine:sst.profile.handler.event.count[event]"
    for words in (
        ["quiet.py"],
        ["half.py"],
        [counter, "--enable-profiling=detour:detour.firefly_steps[event]", "half.py"],
    ):
        sst(*words, cwd=tmp_path)
        ends.append(max(values(tmp_path, "finish_time")))
    assert ends[2] == ends[1] > 2 * ends[0]
    failed = sst(counter, "half.py", cwd=tmp_path, check=False)
    assert failed.returncode != 0
    assert "--enable-profiling='detour:detour.firefly_steps" in failed.stdout + failed.stderr


def test_sst_info_explains_parameters_slots_statistics_and_ports():
    info = sst_info()
    for word in (
        "utilization",
        "staging_nodes",
        "stolen_time",
        "mean_latency",
        "enclaves",
        "core%",
    ):
        assert re.search(rf"{word}\S*: +\w", info)


def test_another_library_supplies_a_scheduler_that_listens(tmp_path):
    if shutil.which("c++") is None:
        pytest.skip("there is no C++ compiler")
    flags = subprocess.check_output(["sst-config", "--ELEMENT_CXXFLAGS"], text=True).split()
    flags += subprocess.check_output(["sst-config", "--MPI_CPPFLAGS"], text=True).split()
    include = detour("sst-path", "--include").stdout.strip()
    source = EXAMPLE.with_name("own_scheduler.cpp")
    plain = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    subprocess.run(
        [
            "c++",
            *flags,
            "-std=c++20",
            "-shared",
            f"-I{include}",
            source,
            "-o",
            tmp_path / "libmine.so",
        ],
        check=True,
        env=plain,
    )
    configuration = re.sub(
        r"detour\.edf\(.*\)", 'detour.Part("mine.while_waiting")', EXAMPLE.read_text()
    )
    (tmp_path / "own.py").write_text(configuration.replace('"6ms"', '"50us"'))
    sst("own.py", cwd=tmp_path, libraries=[tmp_path])
    # The enclave ran, but never while the application computed.
    assert min(values(tmp_path, "cpu_time")) > 10**8
    assert max(values(tmp_path, "finish_time")) / 1e12 == pytest.approx(1.0005, abs=2e-4)
