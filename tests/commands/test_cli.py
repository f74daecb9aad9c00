import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import detour
from support.studies import ANALYTICS, USUAL, study

import detour as dt

EXAMPLE = Path(__file__).parents[2] / "examples/study.toml"


def test_run_show_and_predict(tmp_path):
    study(64, dt.Exponential("1ms"), 300, enclaves=[ANALYTICS.replace(name="[red]x")]).to_file(
        tmp_path / "s.toml"
    )
    ran = detour("run", "s.toml", cwd=tmp_path)
    result = dt.load(tmp_path / "s.h5")
    assert f"{result.slowdown:.4f}" in ran.stdout
    assert "[red]x" in ran.stdout
    assert ran.stdout.startswith(detour("show", "s.h5", cwd=tmp_path).stdout)
    assert (
        json.loads(detour("show", "s.h5", "--json", cwd=tmp_path).stdout)["runtime"]
        == result.runtime
    )
    assert (
        dt.Experiment.from_toml(detour("show", "s.h5", "--experiment", cwd=tmp_path).stdout)
        == result.experiment
    )
    ahead = json.loads(detour("predict", "s.h5", "--ranks", "256", "--json", cwd=tmp_path).stdout)
    assert ahead["runtime"] == dt.analysis.predict(result, 256).runtime > result.runtime


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "absent.toml"],
        ["run", "bad.toml"],
        ["show", "bad.toml"],
        ["run", EXAMPLE, "--workers", "0"],
        ["run", EXAMPLE, "-o", EXAMPLE],
        ["collect", "."],
    ],
)
def test_an_error_is_one_message_and_status_2(tmp_path, arguments):
    (tmp_path / "bad.toml").write_text(EXAMPLE.read_text().replace("iterations", "iteratoins"))
    failed = detour(*arguments, cwd=tmp_path, status=2)
    assert failed.stderr.startswith("error: ")
    assert (failed.stdout, failed.stderr.count("\n")) == ("", 1)


def test_doctor_says_what_is_missing():
    done = detour("doctor", env={"PATH": os.devnull})
    rows = done.stdout.splitlines()
    assert done.stderr == ""
    assert any(row.split()[:3] == ["embedded", "engine", "ok"] for row in rows)
    assert any(row.split()[:2] == ["SST", "missing"] for row in rows)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_endless_run_shows_a_bar_and_stops_when_asked(tmp_path, how):
    study(2**17, "1ms", 10**7, network=USUAL, enclaves=[ANALYTICS]).to_file(tmp_path / "s.toml")
    dt.run(study(), tmp_path / "s.h5")
    earlier = (tmp_path / "s.h5").read_bytes()
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "detour", "run", "s.toml"]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        shown = b""
        while b"Simulating" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(how)
        assert process.wait(60) == 130
    os.close(screen)
    os.close(terminal)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s.h5", "s.toml"]
    assert (tmp_path / "s.h5").read_bytes() == earlier
