"""A run that stalls, crashes or is interrupted never passes as a result."""

import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.command import wait_until
from support.on_sst import merlin, mpirun, running_in

import detour as dt

pytestmark = pytest.mark.sst


@pytest.fixture(autouse=True)
def logs_go_to(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def failure(experiment, **options):
    with pytest.raises(dt.DetourError) as caught:
        dt.run(experiment, "run.h5", **options)
    assert not Path("run.h5").exists()
    return str(caught.value)


@pytest.mark.parametrize("parallel", ["serial", "threads", "processes"])
def test_a_packet_too_large_for_its_buffer_names_the_ranks_and_the_call(parallel):
    options = (
        {"launcher": mpirun(2)}
        if parallel == "processes"
        else {"workers": 1 + (parallel == "threads")}
    )
    app = dt.Ember("Allreduce count=120", parameters={"nic.packetSize": "2048B"})
    network = dt.Merlin(packet_size=512, buffer_size="1kB", flit_size=8)
    message = failure(dt.Experiment(dt.Machine(16, network=network), app), **options)
    assert "ranks 0-15 in allreduce" in message
    assert Path(re.search(r"kept in (.*)", message)[1]).is_file()


def test_an_incast_that_freezes_fireflys_queues_gets_wider_ones():
    incast = dt.Ember("Incast messageSize=10000")
    with pytest.warns(dt.DetourWarning, match="again with wider ones.*maxPendingRecvPkts"):
        assert dt.run(merlin(100, app=incast), workers=1).runtime > 99 * 1e4 / 12.5e9
    assert not list(Path().iterdir())


def test_a_rank_may_run_far_ahead_of_one_whose_core_is_taken():
    half = [dt.Periodic("2ms", "1ms")]
    study = merlin(3, app=dt.Ember("Reduce iterations=200"), noise=half)
    with pytest.warns(dt.DetourWarning, match="again with wider ones.*maxUnexpectedMsg"):
        result = dt.run(study)
    roomy = study.app.replace(parameters={"os.ctrl.pqs.maxUnexpectedMsg": 400})
    assert result.runtime == dt.run(study.replace(app=roomy)).runtime
    narrow = study.app.replace(parameters={"os.ctrl.pqs.maxUnexpectedMsg": 32})
    assert "rank 0 in reduce" in failure(study.replace(app=narrow))


def test_long_silences_are_no_stall():
    slow = dt.Ember(
        "PingPong messageSize=100000", parameters={"os.ctrl.regRegionBaseDelay_ns": 10**9}
    )
    assert dt.run(merlin(16, app=slow)).runtime > 2
    assert dt.run(merlin(16, "10d", 3)).runtime == pytest.approx(30 * 86_400)


def test_an_unknown_motif_and_a_crash_give_ssts_own_words():
    unknown = failure(merlin(app=dt.Ember("Alreduce")))
    assert "Could not load the generator ember.AlreduceMotif" in unknown
    assert "Did you mean 'Allreduce'?" in unknown
    crash = failure(merlin(app=dt.Ember("Halo3DSV fields_per_cell=3 field_chunk=2")))
    assert "Assertion `items_per_cell % item_chunk == 0' failed" in crash
    assert "Assertion" in Path(re.search(r"kept in (.*)", crash)[1]).read_text()


@pytest.mark.parametrize(
    ("experiment", "message"),
    [
        (merlin(65, topology=dt.Torus((4, 4, 4))), "room for 64 nodes, and the run needs 65"),
        (merlin(app=dt.Ember("Sweep3D pex=3 pey=3")), "pex × pey is 3 × 3. Make that product 16"),
        (merlin(app=dt.Ember("FFT3D npRow=3")), "divisible by npRow"),
        (merlin(app=dt.Ember("Ring", parameters={"nic.pakcetSize": 1})), "reads 'nic.pakcetSize'"),
        (merlin(2**23), "GB of memory"),
        (merlin(4, "50d", 3), "106 days"),
        (merlin(64, dt.Exponential("10d"), 5), "past 106 days"),
    ],
)
def test_what_cannot_run_is_named(experiment, message):
    assert message in failure(experiment)


@pytest.mark.parametrize(
    ("how", "launched"), [(signal.SIGINT, False), (signal.SIGINT, True), (signal.SIGKILL, False)]
)
def test_no_sst_process_outlives_the_command(tmp_path, monkeypatch, how, launched):
    merlin(64, "1ms", 10**6).to_file("s.toml")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [
        sys.executable,
        "-m",
        "detour",
        "run",
        "s.toml",
        *(["--launcher", mpirun(2)] if launched else []),
    ]
    with subprocess.Popen(command) as process:
        wait_until(lambda: list(tmp_path.glob("detour-sst-*/run/progress")))
        assert running_in(tmp_path)
        process.send_signal(how)
    wait_until(lambda: not running_in(tmp_path))
    assert not list(tmp_path.glob("*.h5"))
    if how == signal.SIGINT:
        assert process.returncode == 130
        assert not list(tmp_path.glob("detour-sst-*"))
