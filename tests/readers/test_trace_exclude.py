"""Traces that were recorded while an application ran."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.command import detour
from support.studies import USUAL
from sweeps.test_sweep import simulated  # noqa: F401
from test_trace_formats import ALL, FWQ, LAYOUTS, TURNS, US, read, switches  # noqa: F401

import detour as dt

# ruff: noqa: F811

FORMATS = Path(__file__).parents[1] / "formats"
# The application has the CPU whenever it was idle.
UNDER_APP = [(at, name, pid) if pid else (at, "Solver", 5100) for at, name, pid in TURNS]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_without_the_application_a_trace_is_that_of_the_idle_node(read, layout):
    text = switches(layout, UNDER_APP)
    for exclude in ("solver", 5100, "5100", ["SOLVER", 5100], {"solver"}):
        assert read(text, exclude=exclude)._rows.tolist() == ALL
    assert read(text, exclude=[]).cpu_share == 1
    assert read(text, process="solver").cpu_share == pytest.approx(835 / 900)
    with pytest.raises(dt.DetourError, match=r"'solver' has the CPU for 93% .* exclude='solver'"):
        read(text)
    with pytest.raises(dt.DetourError, match=r"'solver' has the CPU .* Add it to exclude"):
        read(text, exclude="my daemon")
    with pytest.raises(dt.DetourError, match=r"no process 'solve' to exclude.*'solver'"):
        read(text, exclude="solve")
    with pytest.raises(dt.DetourError, match="exclude: it names the one process to take"):
        read(text, process="solver", exclude="solver")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_excluded_tasks_leave_the_microseconds_of_the_others(read, layout):
    draw = random.Random(layout)
    times = sorted(draw.sample(range(5000), 200))
    tasks = [("swapper/1", 0), ("a", 1), ("b:c-2", 2), ("d", 3), ("a", 4)]
    turns = [(at, *draw.choice(tasks)) for at in times]
    busy = np.zeros(5000, bool)
    for (at, _, pid), until in zip(turns, times[1:], strict=False):
        busy[at:until] = pid == 2
    edges = np.flatnonzero(np.diff(busy, prepend=False, append=False)).reshape(-1, 2)
    trace = read(switches(layout, turns), exclude=["a", 3])
    assert trace.starts * 1e6 == pytest.approx(edges[:, 0] - edges[0, 0])
    assert trace.cpu_share == pytest.approx(busy.sum() / (times[-1] - times[0]))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_excluded_process_may_run_on_another_cpu_only(read, layout):
    text = switches(layout, UNDER_APP, cpu=0) + switches(layout)
    assert read(text, cpu=1, exclude="solver")._rows.tolist() == ALL


def test_a_pid_excludes_its_threads_where_the_file_tells_them(read):
    text = switches("ftrace", UNDER_APP).replace("-5100 ", "-5100 (  650)")
    assert read(text, exclude=650)._rows.tolist() == ALL


def test_several_processes_that_fill_the_cpu_are_no_noise(read):
    turns = [(100 * i, f"worker{i % 3}", 1 + i % 3) for i in range(10)]
    with pytest.raises(dt.DetourError, match=r"100% .* 'worker0', 'worker1', 'worker2'"):
        read(switches("perf", turns))


def test_a_sample_of_osnoise_in_which_the_application_ran_does_not_count(read):
    events = [
        ("irq_noise: timer:236", 1000, 4),
        ("thread_noise: solver:5100", 1, 3996),
        ("thread_noise: cron:44", 4001, 50),
        ("sample_threshold:", 0, 4052),
        ("irq_noise: timer:236", 9994, 5),
        ("sample_threshold:", 9993, 7),
    ]
    text = "".join(
        f"a-1 [002] 5.{start + length:06}: {name} start 5.{start:06} duration {length}000 ns\n"
        for name, start, length in events
    )
    assert read(text, exclude="solver").durations == pytest.approx([4e-6, 50e-6, 7e-6])
    assert read(text, exclude=5100).cpu_share == pytest.approx(61 / 10_000)
    # Beside the tracer's own thread, an application gets no more than half of the CPU.
    with pytest.raises(dt.DetourError, match=r"'solver' has the CPU for 40%"):
        read(text)


TABLE = "start_us,duration_us,Process,pid\n0,90,solver,7\n90,4,cron,8\n94,100,solver,7\n194,6,a,9\n"


def test_a_table_may_name_its_processes(read):
    for exclude in ("Solver", 7):
        trace = read(TABLE, exclude=exclude)
        assert trace._rows.tolist() == [[0, 4 * US], [104 * US, 6 * US], [200 * US, 0]]
    assert read(TABLE, process="cron").durations == pytest.approx([4e-6])
    assert read(TABLE, exclude=[7, 8, 9]).cpu_share == 0
    with pytest.raises(dt.DetourError, match="next to no time"):
        read(TABLE)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("0s,1s\n", {"exclude": "a"}, "no column named process or pid"),
        ("start_us,end_us,irq\n0,1,a\n", {"process": "a"}, "no column named process or pid"),
        (FWQ, {"exclude": 1, "frequency": "2GHz"}, "read as fwq, for which exclude has no"),
        (TABLE, {"exclude": ["a", ""]}, r"Trace.exclude\[1\]: '' names no process"),
        (TABLE, {"exclude": -1}, "too small"),
    ],
)
def test_what_cannot_be_excluded_says_why(read, text, options, message):
    with pytest.raises(dt.DetourError, match=message):
        read(text, **options)


@pytest.mark.parametrize("exclude", ["solver", ["solver", 31], []])
def test_a_study_and_a_result_keep_what_was_excluded(read, tmp_path, exclude):
    trace = read(switches("perf", UNDER_APP if exclude else TURNS), exclude=exclude)
    study = dt.Experiment(dt.Machine(2, network=USUAL), dt.BSP("1ms", 3), noise=[trace])
    study.to_file(tmp_path / "study.toml")
    assert dt.Experiment.from_file(tmp_path / "study.toml") == study
    dt.run(study, progress=False).save(tmp_path / "run.h5")
    [stored] = dt.load(tmp_path / "run.h5").experiment.noise
    assert (stored.exclude, stored._rows.tolist()) == (trace.exclude, trace._rows.tolist())


def test_a_sweep_may_vary_what_is_excluded(read, tmp_path):
    trace = read(switches("perf", UNDER_APP), exclude="solver")
    study = dt.Experiment(dt.Machine(2, network=USUAL), dt.BSP("1ms", 3), noise=[trace])
    dt.sweep(study, {"noise[0].exclude": ["solver", ["solver", 700]]}, tmp_path / "s.h5")
    shares = [point.experiment.noise[0].cpu_share for point in dt.load(tmp_path / "s.h5")]
    assert shares == pytest.approx([65 / 900, 10 / 900])


def test_a_row_of_a_table_is_a_detour_even_with_pid_0(read):
    rows = ["0,100,irq,0", "200,500,solver,77", "900,10,cron,5", "990,10,irq,0"]
    text = "\n".join(["start_us,duration_us,comm,pid", *rows])
    assert read(text, exclude="solver").cpu_share == pytest.approx(0.12)
    assert read(text, process="irq").cpu_share == pytest.approx(0.11)


def test_the_commands_take_exclude(read, tmp_path):
    path = read(switches("ftrace", UNDER_APP), exclude="solver").path
    options = ["--exclude", "solver", "--exclude", "700", "--json"]
    info = detour("noise", "info", path, *options)
    assert json.loads(info.stdout)["cpu_share"] == pytest.approx(10 / 900)
    detour("noise", "convert", path, tmp_path / "all.csv", "--exclude", "[]")
    assert dt.Trace(tmp_path / "all.csv").cpu_share == 1
    replay = ["noise", "inject", "--duration", "9ms", "--no-realtime"]
    by_words = ["--source", f"Trace path='{path}' exclude=solver,700", "--json"]
    for given in (["--trace", path, *options], by_words):
        planned = json.loads(detour(*replay, *given).stdout)[0]["planned_share"]
        assert planned == pytest.approx(10 / 900)


def test_a_sweep_from_before_the_field_resumes(tmp_path, simulated):
    shutil.copy(FORMATS / "sweep-trace-v1.h5", tmp_path / "s.h5")
    noise = [dt.Trace(FORMATS / "switches-v1.txt", cpu=1)]
    machine = dt.Machine(2, network=dt.LogGOPS("1us", 0, 0, 0))
    study = dt.Experiment(machine, dt.BSP("1ms", 3), noise=noise)
    vary = {"noise[0].process": ["cron", "sshd"]}
    found = dt.sweep(study, vary, tmp_path / "s.h5", baseline=False)
    assert simulated == []
    shares = [point.experiment.noise[0].cpu_share for point in found]
    assert shares == pytest.approx([40 / 825, 25 / 825])
