"""Advice for a stock kernel, and the scripts that put it in place."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from support.command import detour
from support.studies import ANALYTICS, study

import detour as dt
from detour.analysis._advice.deploy import script

STUDY = study(64, "100ms", enclaves=[ANALYTICS])


@pytest.fixture(scope="module")
def advice():
    return dt.analysis.advise(STUDY, tolerance="8%", workers=1)


def run(text, folder, *command, **env):
    (folder / "deploy.sh").write_text(text)
    return subprocess.run(
        ["sh", "deploy.sh", *command],
        cwd=folder,
        env=os.environ | env,
        capture_output=True,
        text=True,
        check=False,
    )


def test_the_default_advice_holds_on_a_kernel_with_ticks(advice):
    assert advice.options["edf"].scheduler.tick == advice.tick == 0.004
    assert advice.exact.scheduler.tick == 0
    assert "enforces budgets exactly" in advice._repr_html_()
    weighed = {*advice.options, *advice.left_out}
    assert weighed >= {"fair", "quota", "edf", "gang", "after_collective", "while_waiting"}
    assert sum(option.suffices for option in advice.options.values()) >= 4
    for name, option in advice.options.items():
        long = STUDY.replace(app=STUDY.app.replace(iterations=2000), scheduler=option.scheduler)
        again = np.mean([dt.run(long.replace(seed=900 + i), workers=1).slowdown for i in range(5)])
        assert again == pytest.approx(option.slowdown, abs=option.high - option.low + 0.006), name
        assert again <= 1.08 or not option.suffices, name


def test_ticks_break_a_tolerance_that_exact_budgets_keep():
    short = dt.analysis.advise(study(256, "20ms", enclaves=[ANALYTICS]), tolerance="5%", workers=1)
    assert short.exact.suffices
    assert not short.options["edf"].suffices


@pytest.mark.skipif(not shutil.which("chrt"), reason="there is no chrt")
def test_the_chrt_script_gives_a_process_the_advised_reservation(advice, tmp_path):
    edf, text = advice.options["edf"].scheduler, advice.deploy("chrt", "edf")
    assert "cpuset" in text
    done = run(text, tmp_path, "sh", "-c", "chrt -p $$", LC_ALL="C")
    if "not permitted" in done.stderr or "busy" in done.stderr:
        pytest.skip("this user may not start deadline tasks")
    period = round(edf.period * 1e9)
    assert f"{round(period * edf.utilization)}/{period}/{period}" in done.stdout


@pytest.mark.skipif(not shutil.which("chrt"), reason="there is no chrt")
def test_an_enclaves_name_stays_text_in_a_script(tmp_path):
    name = "$(touch x) *'"
    both = STUDY.replace(enclaves=[ANALYTICS, ANALYTICS.replace(name=name)], scheduler=dt.Fair(7))
    text = script(both, "chrt", "Two enclaves.")
    assert int(run(text, tmp_path, name, "nice").stdout) == min(os.nice(0) + 7, 19)
    assert run(text, tmp_path, "other", "nice").returncode == 2
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    ("scheduler", "form", "command"),
    [
        (
            dt.Quota("100ms", 0.03),
            "systemd",
            "CPUWeight=10000 --property=CPUQuota=12% --property=CPUQuotaPeriodSec=100000us",
        ),
        (dt.Fair(10), "systemd", "--property=CPUWeight=1074 "),
        (
            dt.BestEffort(),
            "slurm",
            "srun --overlap --ntasks-per-node=4 --cpus-per-task=1 --cpu-bind=cores",
        ),
        (
            dt.EDF("10ms", 0.03),
            "slurm",
            "--cpu-bind=none chrt --deadline --reset-on-fork --sched-runtime 300000 ",
        ),
    ],
)
def test_the_other_forms_count_a_nodes_cores(scheduler, form, command):
    four = study(8, cores=4, enclaves=[ANALYTICS], scheduler=scheduler)
    assert command in script(four, form, "").splitlines()[-1]


def test_a_unit_on_fewer_cores_gets_that_much_less_weight():
    one = study(8, cores=4, enclaves=[ANALYTICS.replace(cores=[2])], scheduler=dt.Fair())
    assert "--property=CPUWeight=2500 " in script(one, "systemd", "").splitlines()[-1]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (("cron",), "form: "),
        (("chrt", "edg"), "edf"),
        (("chrt", "quota"), "Use systemd"),
        (("slurm", "fair"), "Use systemd"),
    ],
)
def test_what_cannot_be_deployed_is_refused(advice, asked, message):
    with pytest.raises(dt.DetourError, match=message):
        advice.deploy(*asked)


def test_the_command_prints_only_the_script(advice, tmp_path):
    STUDY.to_file(tmp_path / "s.toml")
    asked = ("advise", tmp_path / "s.toml", "--tolerance", "8%", "--workers", 1)
    assert detour(*asked, "--deploy", "chrt").stdout == advice.deploy("chrt")


def test_a_script_with_a_skew_names_the_enclaves_on_other_cores_that_must_keep_step():
    hungry = dt.Enclave("viz", dt.Periodic("1s", "100ms"), cores="free", memory="8GB/s")
    machine = STUDY.machine.replace(node=dt.Node(2, memory=dt.Memory("10GB/s")))
    both = STUDY.replace(machine=machine, enclaves=[ANALYTICS, hungry])
    assert "'viz'" in script(both.replace(scheduler=dt.Gang("1ms")), "chrt", "")
    assert "'viz'" not in script(both, "chrt", "")
