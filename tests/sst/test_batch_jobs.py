"""SST under a batch system: in job steps, under launchers that do not fit, and started twice."""

import fcntl
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.command import wait_until
from support.on_sst import SHORT_ANALYTICS, merlin, mpirun
from support.studies import same

import detour as dt
from detour._engines.sst import installation, launch

pytestmark = pytest.mark.sst

STUDY = merlin(16, "1ms", 5, enclaves=[SHORT_ANALYTICS])
IN_A_STEP = {"SLURM_JOBID": "7", "SLURM_JOB_ID": "7", "SLURM_NODELIST": "n", "SLURM_STEP_ID": "0"}
IN_A_STEP |= {"SLURM_STEPID": "0", "SLURM_PROCID": "0", "SLURM_NTASKS": "1"}
# Two processes that share no MPI, with the status of neither.
COPIES = '"$@" & "$@"; wait'
# It notes its options, and only with PMIx do its processes find each other.
SRUN = f"""
options=; while [[ $1 = -* ]]; do options+=" $1"; shift; done; echo $options >> ../options
case $options in *pmix) exec $MPIRUN "$@";; *) {COPIES};; esac
"""


@pytest.fixture(autouse=True)
def command(tmp_path, monkeypatch):
    def write(name, text):
        (tmp_path / "bin" / name).write_text(f"#!/bin/bash\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    (tmp_path / "bin").mkdir()
    (tmp_path / "job").mkdir()
    write("srun", SRUN)
    write("copies", COPIES)
    for name in os.environ.keys() - installation.lone_environment().keys():
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path / "job")
    return write


def job(status=0, script="./job.sh", **variables):
    done = subprocess.run(
        [script], env=os.environ | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_sst_runs_within_a_job_step(monkeypatch, command):
    outside = dt.run(STUDY, baseline=False)
    for name, value in IN_A_STEP.items():
        monkeypatch.setenv(name, value)
    installation._inspect.cache_clear()
    assert same(dt.run(STUDY, baseline=False), outside)
    command("srun", "echo OPAL ERROR; exit 1")
    dt.export(STUDY, ".", baseline=False)
    job()
    assert same(dt.collect("."), outside)


def test_a_job_keeps_what_has_finished_and_redoes_the_rest(command):
    dt.export(STUDY, ".")
    command("only-run", '[[ "$*" = *run.json* ]] && exec "$@"')
    job(1, LAUNCHER="only-run")
    command("only-baseline", '[[ "$*" = *baseline.json* ]] && exec "$@"')
    assert "Keeping run" in job(LAUNCHER="only-baseline")
    assert job(LAUNCHER="false").count("Keeping") == 2
    records = Path("run/part-0-0.jsonl")
    records.write_text(records.read_text().partition("\n")[2])
    assert "Keeping run" not in job(LAUNCHER="only-run")
    assert same(dt.collect("."), dt.run(STUDY))


def test_a_run_that_a_signal_ended_is_not_finished(command):
    """SST then writes a record for every rank, and exits with 0."""
    dt.export(merlin(16, "1ms", 10**6), ".", baseline=False)
    command("noting", 'echo $$ > pid; exec "$@"')
    with subprocess.Popen("./job.sh", env=os.environ | {"LAUNCHER": "noting"}) as first:
        wait_until(Path("run/progress").exists)
        os.kill(int(Path("pid").read_text()), signal.SIGTERM)
    assert first.returncode == 1
    assert Path("run/part-0-0.jsonl").exists()
    with pytest.raises(dt.DetourError, match="stopped by a signal"):
        dt.collect(".")
    assert "no-such-launcher is not on the PATH" in job(1, LAUNCHER="no-such-launcher")
    assert "Starting run" in job(1, LAUNCHER="false")


def test_a_crash_is_not_taken_for_the_signal_that_follows_it(command):
    dt.export(STUDY, ".")
    command("crashing", "echo 'FATAL: no such port'; echo 'EMERGENCY SHUTDOWN (1,0)!'; exit 1")
    job(1, LAUNCHER="crashing")
    with pytest.raises(dt.DetourError, match="no such port"):
        dt.collect(".")


def test_a_job_leaves_the_folder_of_a_running_one_alone():
    dt.export(STUDY, ".")
    with Path("job.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another job.sh is at work" in job(1, LAUNCHER="")


def test_a_job_finds_its_own_folder(tmp_path):
    dt.export(STUDY, tmp_path / "other", baseline=False)
    spooled = shutil.copy(tmp_path / "other/job.sh", tmp_path / "bin")
    assert "Submit job.sh from the exported folder" in job(1, spooled)
    dt.export(STUDY, ".")
    job(0, tmp_path / "other/job.sh", LAUNCHER="")
    assert (tmp_path / "other/run").exists()
    assert not Path("run").exists()


def test_whole_copies_are_an_error():
    with pytest.raises(dt.DetourError, match="began the whole simulation on its own"):
        dt.run(merlin(16, "1ms", 10**8), launcher="copies")
    dt.export(STUDY, ".")
    assert "began the whole simulation on its own" in job(1, LAUNCHER="copies")


def test_srun_gets_the_threads_and_a_type_of_mpi_that_works(tmp_path):
    dt.export(STUDY, ".", tasks=2, threads=2, baseline=False)
    job(MPIRUN=mpirun(2))
    first, second = (tmp_path / "options").read_text().splitlines()
    assert "--cpus-per-task=2" in first.split()
    assert second == f"{first} --mpi=pmix"
    assert len(list(Path("run").glob("part-*"))) == 4
    assert same(dt.collect("."), dt.run(STUDY, baseline=False))
    assert launch._for_threads(["srun", "-n2"], 3) == ["srun", "--cpus-per-task=3", "-n2"]


def test_a_launcher_that_refuses_is_quoted_from_its_first_line(command):
    command("full", "echo no room; seq 9; exit 1")
    dt.export(STUDY, ".", launcher="full")
    assert "no more cores than" in job(1)
    with pytest.raises(dt.DetourError, match="no room"):
        dt.collect(".")


def test_a_launchers_path_is_said_to_start_from_the_jobs_folder():
    dt.export(STUDY, ".", launcher="bin/copies")
    assert "Give the launcher's full path" in job(1)


def test_a_job_of_no_processes_is_refused():
    with pytest.raises(dt.DetourError, match=r"tasks.*1 or more"):
        dt.export(STUDY, ".", tasks=0)
