"""Sweeps on Slurm, for whose commands scripts stand in."""

import os
import re
import subprocess
import sys

import pytest
from support.command import detour, wait_until
from support.studies import same
from test_sweep import BASE

import detour as dt
from detour._sweep.cluster import GONE, Cluster, has_ended

# Files in the current folder steer them. Jobs wait while `hold` exists, in the state that it names,
# `lose` loses an array's second job, and `room` is the most jobs that the account may submit.
SLURM = {
    "sbatch": r"""
[ -e refuse ] && { cat refuse >&2; exit 1; }
last=$(sed -n 's/^#SBATCH --array=0-\([0-9]*\).*/\1/p' "$1")
if [ -e room ] && [ "${last:-0}" -ge "$(cat room)" ]; then
  echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1
fi
cat "$1" >> submitted; env >> inherited
id=$(grep -c '^#!' submitted); cp "$1" "$id.sh"
for i in $(seq 0 "${last:-0}"); do touch "queue/$id${last:+_$i}"; done
(
  while [ -e hold ]; do sleep 0.05; done
  for i in $(seq 0 "${last:-0}"); do
    [ -e never ] || { [ -e lose ] && [ "$i" = 1 ]; } ||
      env SLURM_JOB_ID=$id ${last:+SLURM_ARRAY_JOB_ID=$id SLURM_ARRAY_TASK_ID=$i} bash "$id.sh"
    rm "queue/$id${last:+_$i}"
  done
) > log 2>&1 &
echo "Submitted batch job $id"
""",
    "srun": 'shift 5; exec "$@"',
    "squeue": """
[ -e down ] && exit 1
[ -n "$SQUEUE_PARTITION" ] ||
  for job in $(ls queue); do echo "$job $(cat hold || echo RUNNING)"; done
echo >> asked
""",
    "sacct": "cat accounts",
    "scontrol": "cat config",
    "scancel": 'echo "$@" >> cancelled',
}
ON_SLURM = ["sweep", "s.toml", "--vary", "machine.nodes=2,4", "--no-baseline", "-o", "s.h5"]
ON_SLURM += ["--slurm", "timeout_min=17"]


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    pytest.importorskip("submitit")
    BASE.to_file(tmp_path / "s.toml")
    (tmp_path / "bin").mkdir()
    (tmp_path / "queue").mkdir()
    for name, script in SLURM.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    (tmp_path / "never").touch()
    (tmp_path / "hold").unlink(missing_ok=True)


def start():
    return subprocess.Popen([sys.executable, "-m", "detour", *ON_SLURM], stdout=subprocess.DEVNULL)


def asked(cluster):
    return len((cluster / "asked").read_text()) if (cluster / "asked").exists() else 0


def kill_once_queued(cluster, state):
    (cluster / "hold").write_text(state)
    with start() as first:
        wait_until(lambda: asked(cluster))
        first.kill()


def submitted(cluster, nodes, study=BASE, **slurm):
    """The script of each array of a sweep whose jobs never run."""
    (cluster / "never").touch()
    with pytest.raises(dt.DetourError, match="ended without it"):
        dt.sweep(study, {"machine.nodes": nodes}, "s.h5", baseline=False, slurm=slurm)
    return (cluster / "submitted").read_text().split("#!")[1:]


def option(script, name):
    return re.findall(rf"#SBATCH --{name}=(\S+)", script)


def test_suspended_jobs_outlive_a_kill_and_are_not_submitted_again(cluster, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "another")
    kill_once_queued(cluster, "SUSPENDED")
    with start() as second:
        wait_until(lambda: asked(cluster) >= 3)
        (cluster / "hold").unlink()
    assert second.returncode == 0
    assert option((cluster / "submitted").read_text(), "time") == ["17"]
    local = dt.sweep(BASE, {"machine.nodes": [2, 4]}, baseline=False)
    assert all(same(*pair) for pair in zip(dt.load("s.h5"), local, strict=True))


def test_only_final_states_end_a_job():
    live = "PENDING RUNNING SUSPENDED CONFIGURING COMPLETING REQUEUED REQUEUE_FED REQUEUE_HOLD "
    live += "RESV_DEL_HOLD RESIZING REVOKED SIGNALING SPECIAL_EXIT STAGE_OUT STOPPED"
    final = (
        "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT"
    )
    assert not any(map(has_ended, [*live.split(), None]))
    assert all(map(has_ended, [*final.split(), "CANCELLED by 1000", GONE]))


def test_a_silent_controller_is_no_reason_to_submit_again(cluster):
    kill_once_queued(cluster, "PENDING")
    (cluster / "down").touch()
    with pytest.raises(dt.DetourError, match="whether job 1_0 of an earlier call is still queued"):
        dt.sweep(BASE, {"machine.nodes": [2, 4]}, "s.h5", baseline=False, slurm={})
    assert (cluster / "submitted").read_text().count("#!") == 1
    (cluster / "accounts").write_text("JobID|State\n1_0|SUSPENDED\n1_[1-2]|PENDING\n")
    assert Cluster().states(["1_0", "1_2", "2"]) == {"1_0": "SUSPENDED", "1_2": "PENDING"}


def test_a_requeued_job_that_reported_failures_is_waited_for(cluster):
    kill_once_queued(cluster, "REQUEUED")
    for job in ("1_0", "1_1"):
        (cluster / f"s.h5.parts/slurm/{job}_0_result.pkl").touch()
    with start() as second:
        wait_until(lambda: asked(cluster) >= 3)
        (cluster / "hold").unlink()
    assert second.returncode == 0
    assert (cluster / "submitted").read_text().count("#!") == 1


def test_ctrl_c_cancels_the_jobs(cluster):
    (cluster / "hold").write_text("PENDING")
    with start() as sweep:
        wait_until(lambda: asked(cluster))
        sweep.terminate()
    assert (cluster / "cancelled").read_text().split() == ["1_0", "1_1"]


def test_a_lost_job_is_named_and_can_be_made_up_for_here(cluster):
    (cluster / "lose").touch()
    (cluster / "accounts").write_text("JobID|State\n1_0|COMPLETED\n1_1|TIMEOUT\n")
    assert "job 1_1 ended without it (TIMEOUT)" in detour(*ON_SLURM, status=2).stderr
    assert len(dt.load("s.h5")) == 1
    assert len(dt.sweep(BASE, {"machine.nodes": [2, 4]}, "s.h5", baseline=False)) == 2
    assert not (cluster / "s.h5.parts").exists()


@pytest.mark.parametrize(
    ("config", "jobs"),
    [
        ("", 1001),
        ("MaxArraySize            = 40001\nMaxJobCount             = 100000", 40_001),
        ("MaxArraySize = 40001\nSchedulerParameters = bf_continue,max_array_tasks=300", 300),
        ("MaxArraySize = 40001\nMaxJobCount = 500", 250),
        ("MaxArraySize = 0", 1),
    ],
)
def test_the_cluster_says_how_many_jobs_there_may_be(cluster, config, jobs):
    (cluster / "config").write_text(config)
    assert Cluster().limits().jobs == jobs


def test_jobs_share_the_points_where_the_cluster_or_the_account_allows_few(cluster):
    (cluster / "config").write_text("MaxArraySize = 4")
    (cluster / "room").write_text("3")
    vary = {"machine.nodes": range(2, 9)}
    found = dt.sweep(BASE, vary, "s.h5", baseline=False, slurm={})
    assert option((cluster / "submitted").read_text(), "array") == ["0-1%2"]
    assert all(
        same(*pair) for pair in zip(found, dt.sweep(BASE, vary, baseline=False), strict=True)
    )


def test_each_job_asks_for_the_memory_of_its_points(cluster, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "1")
    large, small = submitted(cluster, [2, 4, 2**27])
    # The result alone has two arrays of 8 bytes a rank.
    assert int(option(large, "mem")[0].removesuffix("M")) * 2**20 > 16 * 2**27
    assert 500 < int(option(small, "mem")[0].removesuffix("M")) < 2000
    assert option(small, "array") == ["0-1%2"]
    assert "SLURM_MEM_PER_CPU" not in (cluster / "inherited").read_text()
    assert os.environ["SLURM_MEM_PER_CPU"] == "1"


def test_the_estimate_knows_that_a_wavefront_needs_more(cluster):
    study = BASE.replace(app=dt.Loop([dt.Wavefront("1ms", 8, 1)]))
    (script,) = submitted(cluster, [2**22], study)
    assert int(option(script, "mem")[0].removesuffix("M")) * 2**20 > 2048 * 2**22


@pytest.mark.parametrize(
    ("config", "given", "memory"),
    [
        ("", {"mem_gb": 3}, ["3GB"]),
        ("", {"slurm_mem_per_cpu": "1G"}, []),
        ("", {"slurm_additional_parameters": {"mem-per-cpu": "1G"}}, []),
        ("SelectTypeParameters = CR_CORE", {}, []),
        (
            "SelectTypeParameters = CR_CORE_MEMORY\nDefMemPerCPU = 4000",
            {"cpus_per_task": 2},
            ["8000M"],
        ),
    ],
)
def test_the_users_and_the_clusters_choice_of_memory_stand(cluster, config, given, memory):
    (cluster / "config").write_text(config)
    (script,) = submitted(cluster, [2], **given)
    assert option(script, "mem") == memory


def test_srun_gets_the_jobs_cpus(cluster):
    (cluster / "bin/srun").write_text("#!/bin/sh\necho $SRUN_CPUS_PER_TASK $MINE > cpus")
    submitted(cluster, [2], cpus_per_task=8, slurm_setup=["export MINE=kept"])
    subprocess.run(["bash", "1.sh"], env=os.environ | {"SLURM_CPUS_PER_TASK": "8"}, check=True)
    assert (cluster / "cpus").read_text() == "8 kept\n"


def test_slurms_refusals_are_errors(cluster):
    (cluster / "refuse").write_text("invalid partition")
    with pytest.raises(dt.DetourError, match="invalid partition"):
        dt.sweep(BASE, {}, "s.h5", slurm={})
    (cluster / "refuse").write_text("Memory specification can not be satisfied")
    with pytest.raises(dt.DetourError, match=r"asked for [\d,]+ MB.*give mem_gb"):
        dt.sweep(BASE, {}, "s.h5", slurm={})
    with pytest.raises(dt.DetourError, match=r"(?s)refuses the parameters.*timeout_minutes"):
        dt.sweep(BASE, {}, "s.h5", slurm={"timeout_minutes": 1})
    with pytest.raises(dt.DetourError, match="each process would run the same points"):
        dt.sweep(BASE, {}, "s.h5", slurm={"nodes": 4})
    with pytest.raises(dt.DetourError, match="need a file"):
        dt.sweep(BASE, {}, slurm={})
