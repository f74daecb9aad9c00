"""The commands `loggopsim` and `goal`."""

import re

import pytest
from support.command import detour
from support.schedules import PING, written
from support.studies import netgauge

import detour as dt


def test_the_command_takes_loggopsims_flags(tmp_path):
    path = written(tmp_path, PING)
    (tmp_path / "noise").write_text(netgauge([(0, 900), (1000, 0)]))
    flags = ["loggopsim", "-f", path, "-L", "100", "--LogGOPS_o=10", "-G", "1"]
    assert detour(*flags).stdout == "Times: \nHost 0: 1010\nHost 1: 1128\n"
    noisy = detour(*flags, "-b", "--noise-trace", tmp_path / "noise", "--noise-cosched").stdout
    assert (
        int(re.fullmatch(r"Maximum finishing time at host 1: (\d+) \(.* s\)\n", noisy)[1]) > 10_000
    )


@pytest.mark.parametrize("name", ["typo", "long" * 100], ids=["typo", "too long"])
def test_the_command_misses_its_noise_trace_before_it_reads_a_schedule(tmp_path, name):
    flags = ["-f", written(tmp_path, "no schedule"), "--noise-trace", tmp_path / name]
    assert "--noise-trace: there is no file" in detour("loggopsim", *flags, status=2).stderr


def test_the_command_finds_a_noise_trace_in_the_home_folder(tmp_path):
    (tmp_path / "half").write_text("0 10\n30 10\n")
    schedule = written(tmp_path, "num_ranks 1\nrank 0 {\na: calc 20000\n}\n")
    done = detour("loggopsim", "-f", schedule, "--noise-trace=~/half", env={"HOME": str(tmp_path)})
    assert int(done.stdout.split()[-1]) == pytest.approx(40_000, abs=20)


def test_an_export_spares_the_studys_noise_trace(tmp_path):
    rows = "0 10\n1000 10\n"
    (tmp_path / "n.out").write_text(rows)
    noise = [dt.Trace(tmp_path / "n.out", unit="ns")]
    machine = dt.Machine(2, network=dt.presets.xt4())
    dt.Experiment(machine, dt.BSP("1ms", 1), noise=noise).to_file(tmp_path / "s.toml")
    done = detour("goal", "s.toml", "n.out", cwd=tmp_path, status=2)
    assert "reads this file" in done.stderr
    assert (tmp_path / "n.out").read_text() == rows
