"""`noise measure` and `noise inject`. No test depends on how noisy or fast the machine is."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.command import detour, wait_until

import detour as dt
from detour import _native
from detour._cli.noise_probe import parse_source
from detour.noise import _samples
from detour.noise._measure import write_trace
from detour.noise._plan import plan

ALLOWED = sorted(os.sched_getaffinity(0))
CORE = ALLOWED[-1]
LIGHT = dt.Periodic("5ms", "100us")
MS = 10**6


def facts(path):
    lines = (line[2:].partition(": ") for line in path.read_text().splitlines() if line[0] == "#")
    return {key: value for key, _, value in lines}


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def children(parent):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(path.read_text().rpartition(")")[2].split()[1]) == parent:
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


def test_a_slow_pass_is_a_detour_but_for_one_loop():
    samples = np.array([[100, 520], [900, 20], [2000, 1020]])
    assert _samples.from_selfish(samples, 20).tolist() == [[100, 500], [2000, 1000]]


def test_fixed_work_counts_the_excess_over_the_quickest_quantum():
    elapsed = np.array([1000, 1005, 1400, 1000, 6000])
    assert _samples.from_fixed_work(elapsed, 5).tolist() == [[2005, 400], [4405, 5000]]


def test_fixed_time_joins_a_detour_that_spans_quanta():
    work = np.array([100, 99, 70, 0, 0, 60, 100, 90])
    assert _samples.from_fixed_time(work, 1000, 20).tolist() == [[2700, 2700], [7000, 100]]


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 9)), max_size=12))
def test_pieces_merge_as_a_queue_would_run_them(pieces):
    busy, queued = [], 0
    for tick in range(200):
        queued += sum(duration for start, duration in pieces if start == tick)
        if queued:
            busy.append(tick)
            queued -= 1
    rows = _samples.merged(*np.array(sorted(pieces), np.int64).reshape(-1, 2).T)
    assert [t for start, duration in rows for t in range(start, start + duration)] == busy
    assert (rows[1:, 0] > rows[:-1].sum(axis=1)).all()


@pytest.mark.parametrize("detours", [[], [(300, 100)], [(0, 100), (900, 100)]])
def test_a_trace_keeps_the_quiet_time_at_both_ends(tmp_path, detours):
    write_trace(tmp_path / "t.txt", np.array(detours, np.int64).reshape(-1, 2), 1000, {"core": 0})
    trace = dt.Trace(tmp_path / "t.txt")
    assert trace.cpu_share == pytest.approx(len(detours) / 10)
    assert trace.starts[trace.durations > 0] * 1e9 == pytest.approx([s for s, _ in detours])


@pytest.mark.parametrize("method", ["selfish", "fwq", "ftq"])
def test_each_method_writes_a_trace_that_says_how_it_was_taken(tmp_path, method):
    (found,) = dt.noise.measure(tmp_path / "n.txt", duration="30ms", method=method, limit=400_000)
    said = facts(found.path)
    assert (said["method"], said["core"], found.core) == (method, str(CORE), CORE)
    assert said["resolution"] == f"{round(found.resolution * 1e9)} ns"
    assert said["threshold"] == f"{round(found.threshold * 1e9)} ns"
    assert found.threshold >= 8.99 * found.resolution > 0
    assert found.duration >= 0.03
    assert found.trace.cpu_share == pytest.approx(found.cpu_share)
    assert np.count_nonzero(found.trace.durations) == found.detours


def test_raw_quanta_give_the_trace(tmp_path):
    (found,) = dt.noise.measure(
        tmp_path / "n.txt", duration="20ms", method="FWQ", threshold="1us", raw=True, limit=9999
    )
    _, start, elapsed, work = np.loadtxt(
        tmp_path / "n-samples.csv", delimiter=",", skiprows=1, ndmin=2
    ).T
    assert len(set(work)) == 1
    assert (start[1:] == (start + elapsed)[:-1]).all()
    lost = sum(time - elapsed.min() for time in elapsed if time - elapsed.min() > 1000)
    assert found.trace.durations.sum() * 1e9 == pytest.approx(lost)
    with pytest.raises(dt.DetourError):
        dt.Trace(tmp_path / "n-samples.csv")


@pytest.mark.skipif(len(ALLOWED) < 2, reason="needs two cores")
@pytest.mark.parametrize(("flags", "at_once"), [([], "1"), (["--together"], "2")])
def test_each_core_gets_a_file(tmp_path, flags, at_once):
    options = ["--cores", f"{ALLOWED[0]},{CORE}", "--duration", "10ms", "--json", *flags]
    found = json.loads(detour("noise", "measure", *options, cwd=tmp_path).stdout)
    assert [Path(m["path"]).name for m in found] == [
        f"noise-core{c}.txt" for c in (ALLOWED[0], CORE)
    ]
    assert [facts(Path(m["path"]))["cores at once"] for m in found] == [at_once] * 2


def test_a_full_buffer_ends_the_trace_with_a_warning(tmp_path):
    with pytest.warns(dt.DetourWarning, match="limit of 5 samples"):
        dt.noise.measure(tmp_path / "n.txt", duration="1h", threshold="1ns", limit=5)
    assert float(facts(tmp_path / "n.txt")["span"].split()[0]) < 3600e9


def test_a_command_is_pinned_and_its_name_stays_text(tmp_path):
    shell = tmp_path / "benchmark method (ms) (us)\n1 2"
    shell.symlink_to(shutil.which("sh"))
    script = 'grep Cpus_allowed_list /proc/self/status > "$0"'
    (found,) = dt.noise.measure(tmp_path / "n.txt", command=[shell, "-c", script, tmp_path / "at"])
    assert (tmp_path / "at").read_text().split()[1] == str(CORE)
    assert found.trace.cpu_share == pytest.approx(found.cpu_share)


# A thread of it binds itself to the core in its argument, and waits to be moved from there.
REBINDS = """
import os, sys, threading, time

def stray():
    other, deadline = int(sys.argv[1]), time.monotonic() + 60
    os.sched_setaffinity(0, {other, *map(int, sys.argv[3:])})
    while other in os.sched_getaffinity(0) and time.monotonic() < deadline:
        time.sleep(0.005)
    open(sys.argv[2], "w").write(str(os.sched_getaffinity(0)))

threading.Thread(target=stray).start()
"""
two_cores = pytest.mark.skipif(len(ALLOWED) < 2, reason="needs two cores")


def probe(action, folder, command, **options):
    if action == "measure":
        return dt.noise.measure(folder / "n.txt", cores=CORE, command=command, **options)
    return dt.noise.inject(LIGHT, cores=CORE, realtime=False, command=command, **options)


@two_cores
@pytest.mark.parametrize(("action", "also"), [("measure", []), ("inject", [CORE])])
def test_a_grandchild_that_binds_itself_elsewhere_is_brought_back(tmp_path, action, also):
    program = [sys.executable, "-c", REBINDS, ALLOWED[0], tmp_path / "at", *also]
    probe(action, tmp_path, ["sh", "-c", '"$@"; true', "sh", *program])
    assert (tmp_path / "at").read_text() == str({CORE})


@two_cores
@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs MPI")
def test_a_rank_of_mpirun_runs_on_the_watched_core(tmp_path, monkeypatch):
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
    script = f'until grep -q "list:\\s{CORE}$" /proc/$$/status; do sleep 0.01; done; : > "$0"'
    command = ["mpirun", "-n", "1", "sh", "-c", script, tmp_path / "arrived"]
    probe("measure", tmp_path, command, duration="60s")
    assert (tmp_path / "arrived").exists()


@two_cores
def test_a_command_that_keeps_leaving_is_an_error_that_keeps_the_trace(tmp_path):
    script = (
        f"import os, time\nwhile time.process_time() < 0.5: os.sched_setaffinity(0, [{ALLOWED[0]}])"
    )
    with pytest.raises(dt.DetourError, match=r"kept binding itself .* is in .*n\.txt"):
        probe("measure", tmp_path, [sys.executable, "-c", script])


@two_cores
def test_injecting_tells_when_it_crowds_a_command_and_can_leave_it_free(tmp_path):
    script = "import os, time\nos.fork()\nwhile time.process_time() < 0.25: pass"
    with pytest.warns(dt.DetourWarning, match="more busy threads than the 1 chosen"):
        probe("inject", tmp_path, [sys.executable, "-c", script])
    script = "import os; print(sorted(os.sched_getaffinity(0)))"
    options = ["--source", "Periodic period=1h duration=1ms", "--cores", CORE, "--no-pin"]
    done = detour("noise", "inject", *options, "--", sys.executable, "-c", script)
    assert done.stdout.startswith(str(ALLOWED))


def test_a_failing_command_keeps_its_trace_and_leaves_no_process(tmp_path):
    script = 'setsid sleep 600 & echo $! > "$0"; sleep 0.05; exit 3'
    with pytest.raises(dt.DetourError, match=r"sh: it ended with status 3\. .* is in .*n\.txt"):
        dt.noise.measure(tmp_path / "n.txt", command=["sh", "-c", script, tmp_path / "pid"])
    assert facts(tmp_path / "n.txt")["program"] == "sh"
    assert not alive(int((tmp_path / "pid").read_text()))


def test_a_failed_measurement_goes_beside_an_earlier_one(tmp_path):
    dt.noise.measure(tmp_path / "n.txt", duration="20ms")
    earlier = (tmp_path / "n.txt").read_text()
    for name in ("n-partial1.txt", "n-partial2.txt"):
        with pytest.raises(dt.DetourError, match=f"status 3.* is in .*{name}"):
            dt.noise.measure(tmp_path / "n.txt", command=["sh", "-c", "sleep 0.05; exit 3"])
        assert facts(tmp_path / name)["program"] == "sh"
    assert (tmp_path / "n.txt").read_text() == earlier


def test_a_command_that_cannot_start_leaves_an_earlier_trace_alone(tmp_path):
    (tmp_path / "n.txt").write_text("earlier")
    (tmp_path / "app").write_text("#!/no/such/interpreter\n")
    (tmp_path / "app").chmod(0o755)
    with pytest.raises(dt.DetourError, match="app: it cannot be run"):
        dt.noise.measure(tmp_path / "n.txt", command=[tmp_path / "app"], force=True)
    assert (tmp_path / "n.txt").read_text() == "earlier"


def test_the_duration_ends_a_command_even_if_it_will_not(tmp_path):
    command = ["sh", "-c", "trap '' TERM; exec sleep 600"]
    (found,) = dt.noise.inject(LIGHT, duration="100ms", cores=CORE, realtime=False, command=command)
    assert (found.duration, found.planned_share) == pytest.approx((0.1, 0.02))
    assert found.detours <= found.planned <= 21
    assert not found.realtime


def user_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(
    "action", [["measure"], ["inject", "--source", "Periodic period=1h duration=1ms"]]
)
def test_no_process_outlives_a_signal(tmp_path, action, how):
    script = "sleep 600 & sleep 0.05; echo $$ $! > part; mv part pids; wait"
    words = ["noise", *action, "--cores", str(CORE), "--", "sh", "-c", script]
    with subprocess.Popen([sys.executable, "-m", "detour", *words], cwd=tmp_path) as process:
        try:
            wait_until((tmp_path / "pids").exists)
            started = [*children(process.pid), *(tmp_path / "pids").read_text().split()]
            # At idle priority, a probe may be long in getting a busy core.
            wait_until(lambda: action != ["measure"] or max(map(user_ticks, started)) >= 2)
        finally:
            process.send_signal(how)
    assert len(started) == 4
    assert process.returncode != 0
    wait_until(lambda: not any(map(alive, started)))
    if action == ["measure"] and how != signal.SIGKILL:
        assert 0 <= dt.Trace(tmp_path / "noise.txt").cpu_share <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "selfsh"}, "Did you mean 'selfish'"),
        ({"raw": True}, "raw: the selfish method has no quanta"),
        ({"duration": "10"}, "duration: '10' has no unit"),
        ({"duration": 0}, "duration: 0 is out of range"),
        ({"method": "ftq", "duration": "1h"}, "36,000,000 quanta"),
        ({"method": "ftq", "duration": "1ms", "quantum": "1ms"}, "under two quanta"),
        ({"cores": "0-999999"}, "may not use core"),
        ({"cores": "3-1"}, "no list of cores"),
        ({"cores": [CORE, CORE]}, "given twice"),
        ({"cores": []}, "there are none"),
        ({"limit": 0}, "limit: 0 is too small"),
        ({"command": "sleep 1"}, "no list of words"),
        ({"command": ["no-such-program"]}, "no such program"),
    ],
)
def test_bad_arguments_leave_an_earlier_trace_alone(tmp_path, options, message):
    (tmp_path / "n.txt").write_text("earlier")
    with pytest.raises(dt.DetourError, match=message):
        dt.noise.measure(tmp_path / "n.txt", **options)
    assert (tmp_path / "n.txt").read_text() == "earlier"


def test_an_unwritable_place_is_refused_before_measuring(tmp_path):
    with pytest.raises(dt.DetourError, match="cannot be written"):
        dt.noise.measure(tmp_path / "missing/n.txt", duration="1h")


@pytest.mark.parametrize("seed", range(5))
def test_the_plan_takes_what_a_simulated_core_loses(seed):
    noise = [dt.Poisson("3ms", "1ms"), dt.Bursts("10ms", 3, "1ms", "0.5ms", cores=1)]
    plans, period = plan(noise, 2, 500 * MS, seed)
    machine = dt.Machine(1, ranks_per_node=2, network=dt.LogGOPS(0, 0, 0, 0))
    model = dt.Experiment(machine, dt.BSP("1ms", 1), noise=noise, seed=seed)._node_model()
    for core, rows in enumerate(plans):
        free = period - rows[:, 1].sum()
        last_free = rows[-1, 0] if rows[-1].sum() == period else period
        assert _native.Core(model, core).finish(0, int(free - 500) * 1000) / 1000 == pytest.approx(
            last_free - 500, abs=300
        )


@pytest.mark.parametrize(
    ("source", "share"),
    [
        (dt.Periodic("10ms", "1ms"), 0.1),
        (dt.Throttling("100ms", "50ms", 0.8), 0.1),
        (dt.PerNode([dt.Periodic("10ms", "2ms"), dt.Periodic("10ms", "5ms")]), 0.2),
    ],
)
def test_a_long_plan_repeats_and_keeps_the_share(source, share):
    (rows,), period = plan([source], 1, 86_400_000 * MS, 0)
    assert period < 86_400_000 * MS
    assert rows[:, 1].sum() / period == pytest.approx(share)


@pytest.mark.parametrize(
    ("noise", "options", "message"),
    [
        (LIGHT, {"duration": None}, "duration: it is missing"),
        (dt.Periodic("10ms", "9ms"), {}, "would take 90% of a core"),
        (dt.Periodic("5us", "10ns"), {}, "waking up for it 200%"),
        (dt.Busy(), {}, "Busy"),
        (LIGHT.replace(cores=1), {}, "core"),
        ([], {}, "there is none"),
        (3, {}, "no source"),
        ("missing.txt", {}, "cannot be read"),
    ],
)
def test_noise_that_cannot_be_replayed_is_refused(noise, options, message):
    with pytest.raises(dt.DetourError, match=message):
        dt.noise.inject(noise, **{"duration": "1ms", "cores": CORE, "realtime": False} | options)


def test_the_command_adds_up_a_study_a_trace_and_a_source(tmp_path):
    machine = dt.Machine(2, network=dt.LogGOPS(0, 0, 0, 0))
    dt.Experiment(machine, dt.BSP("1ms", 1), noise=[LIGHT]).to_file(tmp_path / "s.toml")
    write_trace(tmp_path / "t.txt", np.array([(MS, MS // 10)]), 10 * MS, {})
    noise = [
        "--study",
        "s.toml",
        "--trace",
        "t.txt",
        "--source",
        "Periodic period=2ms duration=80us",
    ]
    options = ["--duration", "50ms", "--cores", CORE, "--json"]
    done = detour("noise", "inject", *noise, *options, cwd=tmp_path)
    (found,) = json.loads(done.stdout)
    assert found["planned_share"] == pytest.approx(0.02 + 0.01 + 0.04, abs=0.005)
    assert found["realtime"] != ("real-time priority is not permitted" in done.stderr)


def test_a_source_is_read_from_words():
    text = "periodic Period=10ms duration='1 ms' cores=0,1 skew=0"
    assert parse_source(text) == dt.Periodic("10ms", "1ms", cores=[0, 1], skew=0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("Periodic 10ms", "not name=value"),
        ("Periodic period=10 duration=1ms", "has no unit"),
        ("Periodic period=1s period=2s", "twice"),
        ("Periodc period=1s", "Did you mean 'Periodic'"),
    ],
)
def test_a_miswritten_source_is_named(text, message):
    with pytest.raises(dt.DetourError, match=f"--source: .*{message}"):
        parse_source(text)


def test_a_studys_noise_keeps_to_the_core_of_its_thread(tmp_path):
    if len(ALLOWED) < 2:
        pytest.skip("it needs two cores")
    machine = dt.Machine(2, ranks_per_node=2, network=dt.LogGOPS(0, 0, 0, 0))
    app = dt.Tasks(dt.tasks.ForkJoin("1ms"), communication_core=False)
    dt.Experiment(machine, app, noise=[LIGHT.replace(cores="utility")]).to_file(tmp_path / "s.toml")
    options = ["--duration", "50ms", "--cores", f"{ALLOWED[0]},{CORE}", "--no-realtime", "--json"]
    done = detour("noise", "inject", "--study", "s.toml", *options, cwd=tmp_path)
    shares = [core["planned_share"] for core in json.loads(done.stdout)]
    assert shares == pytest.approx([0, 0.02], abs=0.003)
