"""Studies on LogGOPS and fabrics, as shards on SST's MPI ranks."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings, strategies as st
from support import pinned_studies
from support.command import detour, wait_until
from support.fabrics import ROUND, fabrics, on
from support.on_sst import mpirun, running_in
from support.programs import NOISE, halo, traced
from support.studies import USUAL, same, study

import detour as dt
from detour._model.series import is_schedule

pytestmark = [pytest.mark.sst, pytest.mark.filterwarnings("ignore::detour.DetourWarning")]
EVERY_PART = {
    name: each
    for name, each in pinned_studies._on_either_engine(ROUND)
    if not is_schedule(each.app)
}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def findings(result):
    """All that a run finds, but the enclaves' means, whose sums are rounded in another order."""
    found, tasks, storage = result._measured, result.tasks, result.storage
    arrays = [found.finish_times, found.stolen_time, found.intervals]
    arrays += [found.timeline.rows, found.timeline._messages] if found.timeline else []
    arrays += [tasks.work, tasks.timeline] if tasks else []
    arrays += [storage.finish_times] if storage else []
    longest = [(e.latency.max, e.delay.max, e.backlog.max) for e in result.enclaves.values()]
    return [each.tolist() for each in arrays], longest, tasks and tasks.count, result.warnings


def assert_same_on(experiment, *processes, **options):
    whole = dt.run(experiment, workers=1, baseline=False, **options)
    for count in processes:
        cut = dt.run(experiment, launcher=mpirun(count), baseline=False, **options)
        assert findings(cut) == findings(whole)
        assert cut.processes == count
        for name, enclave in whole.enclaves.items():
            means = [cut.enclaves[name].cpu_share, cut.enclaves[name].delay.mean]
            expected = [enclave.cpu_share, enclave.delay.mean]
            assert means == pytest.approx(expected, rel=1e-12, nan_ok=True)
    assert not list(Path().glob("detour-sst-*"))


@pytest.mark.parametrize("name", EVERY_PART)
def test_every_part_reaches_the_shards(name):
    experiment = EVERY_PART[name]
    assert_same_on(experiment, 2, timeline=[0, experiment.machine.ranks - 1])


# Each example starts SST three times, so shrinking one would take minutes.
@settings(max_examples=int(os.environ.get("DETOUR_EXAMPLES", 5)), phases=[Phase.generate])
@given(
    fabrics,
    st.sampled_from([(8, 1), (4, 6), (10, 4)]),
    st.permutations([each for some in pinned_studies.PHASES.values() for each in some]),
    st.sampled_from(list(pinned_studies.SOURCES.values())),
    st.sampled_from(list(pinned_studies.SCHEDULERS.values())),
    st.integers(0, 2**63 - 1),
)
def test_generated_studies(fabric, shape, phases, source, scheduler, seed):
    enclaves = [pinned_studies.WORK, pinned_studies.BURSTS]
    loads = {"noise": [source], "enclaves": enclaves, "scheduler": scheduler, "seed": seed}
    assert_same_on(on(fabric, *shape, *phases[:6], iterations=3, **loads), 1, 2, 3)


def test_a_grown_trace_with_its_culprits(tmp_path):
    app = traced(tmp_path / "a", *halo((2, 2, 2), face=10**5))
    assert_same_on(study(216, app=app, network=USUAL, noise=NOISE), 3, timeline=2)


def test_threads_and_processes_together():
    experiment = study(3000, network=USUAL, noise=NOISE)
    cut = dt.run(experiment, launcher=mpirun(2), workers=2)
    assert same(cut, dt.run(experiment))
    assert "sst" in cut.versions


def test_mail_that_goes_in_several_parts():
    # A gather's bags differ in size, and large messages' stamps come back.
    phases = [dt.Compute(dt.Exponential("9us")), dt.Allreduce(10**5), dt.Gather(8, "binomial")]
    assert_same_on(study(250_000, app=dt.Loop(phases, 2), network=USUAL), 2, 3)


def test_more_processes_than_nodes():
    assert_same_on(study(8, cores=4, network=USUAL, noise=NOISE), 3)


@pytest.mark.parametrize("name", ["a b%20", os.fsdecode(b"caf\xe9")], ids=["space", "latin-1"])
def test_a_folder_with_an_awkward_name(tmp_path, monkeypatch, name):
    (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / name)
    assert_same_on(EVERY_PART["trace"], 2)


@pytest.mark.parametrize("launched", [True, False])
def test_a_signal_to_the_script_alone_stops_sst(tmp_path, launched):
    launcher = mpirun(2) if launched else ""
    dt.export(study(4096, "1ms", 10**7, network=USUAL), "job", launcher=launcher)
    environment = os.environ | {"DETOUR_SST_PATH": str(tmp_path / "job")}
    with subprocess.Popen(
        ["bash", "job/job.sh"], env=environment, stderr=subprocess.PIPE
    ) as script:
        wait_until(Path("job/run/progress").exists)
        assert running_in(tmp_path)
        script.terminate()
        assert b"run was stopped by a signal" in script.communicate()[1]
    assert script.returncode != 0
    assert not Path("job/run/finished.json").exists()
    wait_until(lambda: not running_in(tmp_path))


def test_ctrl_c_ends_the_script_only_with_its_processes(tmp_path):
    """mpirun then gets two signals, at which it leaves without waiting for them."""
    dt.export(study(4096, "1ms", 10**7, network=USUAL), "job", launcher=mpirun(2))
    with subprocess.Popen(["bash", "job/job.sh"], start_new_session=True) as script:
        wait_until(Path("job/run/progress").exists)
        os.killpg(script.pid, signal.SIGINT)
    assert script.returncode != 0
    assert not running_in(tmp_path)


def test_a_second_signal_does_not_cut_the_scripts_stop_short(tmp_path):
    # This launcher outlasts the first signal by a second, and passes none on.
    Path("slow").write_text('trap "touch ../hit; sleep 1; exit" TERM; "$@" & wait')
    launcher = ["bash", str(tmp_path / "slow")]
    dt.export(study(4096, "1ms", 10**7, network=USUAL), "job", launcher=launcher)
    with subprocess.Popen(["bash", "job/job.sh"]) as script:
        wait_until(Path("job/run/progress").exists)
        script.terminate()
        wait_until(Path("hit").exists)
        script.send_signal(signal.SIGINT)
    assert not running_in(tmp_path)


@pytest.mark.parametrize(
    ("nodes", "tasks", "threads", "idle"), [(2, 5, 1, 3), (100, 64, 1, 14), (4, 4, 4, 3)]
)
def test_an_export_warns_of_processes_without_a_node(nodes, tasks, threads, idle):
    with pytest.warns(dt.DetourWarning, match=f"{idle} of the job's {tasks} processes"):
        dt.export(study(nodes, network=USUAL), "job", tasks=tasks, threads=threads)


def test_a_launcher_that_starts_nothing_is_named_and_leaves_only_its_log():
    with pytest.raises(dt.DetourError, match=r"launcher: it exited with 0(.|\n)*options"):
        dt.run(study(4), launcher="true")
    assert [each.name for each in Path().glob("detour-sst-*/*")] == ["sst.log"]


def test_export_and_collect():
    experiment = EVERY_PART["output"]
    dt.export(experiment, "job", launcher=mpirun(2))
    with pytest.raises(dt.DetourError, match="SST has not run to its end"):
        dt.collect("job")
    subprocess.run(["bash", "job/job.sh"], check=True)
    assert json.loads(Path("job/run/finished.json").read_text())["shards"] == 2
    collected, here = dt.collect("job", "a.h5"), dt.run(experiment, "b.h5")
    assert (dt.load("a.h5").processes, dt.load("b.h5").processes) == (2, 1)
    assert " in 2 processes\n" in detour("show", "a.h5").stdout
    assert same(collected, here)
    assert findings(collected) == findings(here)
    again = subprocess.run(["bash", "job/job.sh"], check=True, capture_output=True, text=True)
    assert again.stdout.count("Keeping") == 2
    record = Path("job/run/shard-1")
    record.write_bytes(record.read_bytes()[:-8])
    with pytest.raises(dt.DetourError, match="shard-1: it is missing or damaged"):
        dt.collect("job")


def error_of(experiment, **options):
    with pytest.raises(dt.DetourError) as caught:
        dt.run(experiment, **options)
    assert not list(Path().glob("detour-sst-*"))
    return str(caught.value)


def test_a_deadlock_is_named_as_on_one_machine(tmp_path):
    def program(rank):
        rank.recv((rank.rank + 1) % 4)
        rank.send((rank.rank - 1) % 4)

    experiment = study(4, app=traced(tmp_path / "a", 4, program), network=USUAL)
    said = error_of(experiment, launcher=mpirun(2))
    assert "rank-3.txt" in said
    assert said == error_of(experiment)


def test_too_many_iterations_are_refused_before_sst_starts():
    assert error_of(study(4, iterations=10**11), launcher=mpirun(2)).startswith("app.iterations")


def test_collecting_counts_the_iterations_of_every_shard():
    dt.export(study(10**6, iterations=10**7, network=USUAL), "job", baseline=False)
    Path("job/run").mkdir()
    Path("job/run/finished.json").write_text('{"shards": 1000000}')
    with pytest.raises(dt.DetourError, match=r"^app\.iterations"):
        dt.collect("job")


def test_what_cannot_be_cut_says_why(tmp_path):
    def program(rank):
        rank.recv(-1) if rank.rank == 0 else rank.send(0)

    for app, reason in (
        (dt.Goal(pinned_studies.FORMATS / "ping-v1.goal"), "LogGOPSim's order of events"),
        (traced(tmp_path / "a", 2, program), "any source"),
    ):
        experiment = study(2, app=app, network=USUAL)
        assert reason in error_of(experiment, launcher=mpirun(2))
        with pytest.raises(dt.DetourError, match=f"cannot be cut into shards.*{reason}"):
            dt.export(experiment, "job")
        assert not Path("job").exists()


@pytest.mark.parametrize("victim", ["the command", "a shard", "the launcher"])
def test_an_interrupted_run_leaves_no_process_and_no_result(tmp_path, victim):
    study(4096, "1ms", 10**7, network=USUAL, noise=NOISE).to_file("s.toml")
    command = [sys.executable, "-m", "detour", "run", "s.toml", "--launcher", mpirun(2)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: list(tmp_path.glob("detour-sst-*/run/progress")))
        running = {int(each.parent.name): each.read_bytes() for each in running_in(tmp_path)}
        launchers = [pid for pid, words in running.items() if words.startswith(b"mpirun")]
        maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in running)
        if victim == "the command":
            process.send_signal(signal.SIGINT)
        else:
            pids = launchers if victim == "the launcher" else running.keys() - launchers
            os.kill(max(pids), signal.SIGKILL)
        said = process.communicate()[1]
    wait_until(lambda: not running_in(tmp_path))
    assert not list(tmp_path.glob("*.h5"))
    assert not list(tmp_path.glob("detour-sst-*/run"))
    if victim == "the command":
        assert process.returncode == 130
        assert not any(Path(name).exists() for name in re.findall(r"/dev/shm/\S+", maps))
    else:
        assert process.returncode != 0
        assert "was killed" in said
