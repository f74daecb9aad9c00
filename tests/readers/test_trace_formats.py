import gzip
import os
import random
import shutil
import subprocess

import numpy as np
import pytest
from support.studies import USUAL, netgauge

import detour as dt

US = 10**6

# On CPU 1: the time in µs, and the task that gets the core. Two tasks in a row are one detour.
TURNS = [
    (100, "swapper/1", 0),
    (150, "kworker/1:2", 31),
    (160, "my daemon", 700),
    (190, "swapper/1", 0),
    (400, "my daemon", 700),
    (425, "swapper/1", 0),
    (1000, "sshd", 9),
]
ALL = [[0, 40 * US], [250 * US, 25 * US], [900 * US, 0]]
DAEMON = [[0, 30 * US], [240 * US, 25 * US], [900 * US, 0]]


def switches(layout, turns=TURNS, cpu=1):
    lines = []
    for (since, old, pid), (at, new, to) in zip(
        [(turns[0][0], "sh", 5), *turns], turns, strict=False
    ):
        time = f"{77 + at / 1e6:.6f}"
        long = (
            f"prev_comm={old} prev_pid={pid} prev_prio=120 prev_state=S ==> "
            f"next_comm={new} next_pid={to} next_prio=120"
        )
        short = f"{old}:{pid} [120] S ==> {new}:{to} [120]"
        task = f"{old}[{pid}]" if pid else "<idle>"
        lines.append(
            {
                "ftrace": f"{old:>16}-{pid:<5} [{cpu:03}] d..2. {time}: sched_switch: {long}",
                "trace-cmd": f"{old:>16}-{pid:<5} [{cpu:03}] {time}: sched_switch:    {short}",
                "trace-cmd -l": f"{old[:8]}-{pid}  {cpu}d..2. {time}: sched_switch:   {short}",
                "perf": f"{old:>16} {pid:5} [{cpu:03}] {time}:   sched:sched_switch: {long}",
                "perf old": f"{old:>16} {pid:5} [{cpu:03}] {time}: 1 sched:sched_switch: {short}",
                "timehist": f"  {time} [{cpu:04}]  {task:20} 0.120 0.004 {(at - since) / 1e3:.3f} ",
            }[layout]
            + "\n"
        )
    return "".join(lines)


LAYOUTS = ["ftrace", "trace-cmd", "trace-cmd -l", "perf", "perf old", "timehist"]

SUMMARY = " osnoise/2-80 [002] ..... 6.000000: 1000000  21 99.99790  15  0 0 2 0 1\n"
NESTED = (
    " osnoise/2-80 [002] d.h.. 5.100003: irq_noise: local_timer:236 start 5.100001000 duration 2000 ns\n"  # noqa: E501
    " cron-44 [002] d.h.. 5.300007: irq_noise: eth0:51 start 5.300004000 duration 3000 ns\n"
    " cron-44 [002] d.... 5.300013: thread_noise:  cron:44 start 5.300001000 duration 9000 ns\n"
)
SAMPLE = (
    " osnoise/2-80 [002] ..... 5.300015: sample_threshold: start 5.300000000 duration 15000 ns "
    "interference 2\n"
)
OSNOISE = "# tracer: osnoise\n" + NESTED + SAMPLE + SUMMARY

FWQ = "2000\n2600\n2000\n2000\n2050\n2000\n"
LOSSES = [[0, 300_000], [3_300_000, 25_000], [6_325_000, 0]]
THREADS = (
    "Speed: thread 0, cycles 12000, seconds 0.000012, GHz 1.000000\n"
    "Speed: thread 1, cycles 12650, seconds 0.000006, GHz 2.000000\n"
    "Thread 0 running on CPUs 4\n" + "2000\n" * 6 + "Thread 1 running on CPUs 6\n" + FWQ
)

# A unit of work takes 10 ns. The third quantum overruns, which shortens the fourth.
QUANTA = [(0, 100), (1000, 80), (2000, 50), (3400, 60), (4000, 100), (5000, 100)]
FTQ_HEAD = "# Frequency 1000000.000000\n# Ticks per ns: 2.5\n# thread 0, core 3\n"
FTQ = FTQ_HEAD + "".join(f"{time} {count}\n" for time, count in QUANTA)
FTQ_LOSSES = [[0, 200_000], [1_000_000, 900_000], [5_000_000, 0]]

TABLE = [[0, 1_500_000], [10 * US, 250_000]]
WIDE = "irq,duration_us,cpu,start (ms)\ntimer,1.5,0,2\nnic,9,1,2\ntimer,0.25,0,2.01\n"

SAMPLES = [
    *((switches(name), {}, name.split()[0], ALL) for name in LAYOUTS),
    (OSNOISE, {}, "osnoise", [[0, 2 * US], [199_999 * US, 15 * US], [10**12, 0]]),
    (FWQ, {"frequency": "2GHz"}, "fwq", LOSSES),
    (THREADS, {"cpu": 6}, "fwq", LOSSES),
    (FTQ, {}, "ftq", FTQ_LOSSES),
    (WIDE, {"cpu": 0}, "csv", TABLE),
]


@pytest.fixture
def read(tmp_path):
    def trace(content, name="noise", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return dt.Trace(tmp_path / name, **options)

    return trace


@pytest.mark.parametrize(
    ("cpu", "count", "microseconds"),
    list(
        zip(
            range(8),
            [83, 43, 12, 3, 50, 14, 22, 13],
            [41618, 42361, 6492, 1534, 21938, 12204, 7468, 4587],
            strict=True,
        )
    ),
)
def test_a_real_ftrace_file_gives_its_known_values(data, cpu, count, microseconds):
    trace = dt.Trace(data("ftrace/android-8cpu.txt"), cpu=cpu)
    assert len(trace.starts) == count
    assert trace.durations.sum() == pytest.approx(microseconds / 1e6, abs=1e-12)
    if cpu == 0:
        assert trace.cpu_share == pytest.approx(0.041618 / 0.737705)


@pytest.mark.parametrize(("text", "options", "name", "rows"), SAMPLES)
def test_each_format_is_recognised_however_it_was_saved(read, text, options, name, rows):
    for content in (
        text,
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.replace("\n", "\r").encode("utf-16"),
        gzip.compress(text.encode(), mtime=0),
        text.upper(),
        text.replace(": ", ":\N{NO-BREAK SPACE}"),
        text.replace(" ", "\t") if name != "csv" else text.replace(",", ";").replace(".", ","),
        "Noise of node 12\n\n" + text.replace("\n", "\n\n# checked\n").rstrip(),
    ):
        trace = read(content, **options)
        assert (trace._format, trace._rows.tolist()) == (name, rows)
    assert read(text, format=name.upper(), **options)._rows.tolist() == rows


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_cpu_and_a_process_are_chosen(read, layout):
    text = switches(layout, TURNS[:4], cpu=0) + switches(layout)
    for process in ("My Daemon", 700, "700"):
        assert read(text, cpu=1, process=process)._rows.tolist() == DAEMON
    with pytest.raises(dt.DetourError, match=r"holds the CPUs 0, 1\. Choose one, such as cpu=0"):
        read(text)
    with pytest.raises(dt.DetourError, match="nothing of CPU 2, only of 0, 1"):
        read(text, cpu=2)
    with pytest.raises(dt.DetourError, match=r"no process 'cron'.*'my daemon'"):
        read(text, cpu=1, process="cron")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_shuffled_switches_give_the_busy_microseconds(read, layout):
    draw = random.Random(layout)
    times = sorted(draw.sample(range(5000), 200))
    turns = [(at, *draw.choice([("swapper/1", 0), ("a", 1), ("b:c-2", 2)])) for at in times]
    busy = np.zeros(5000, bool)
    for (at, _, pid), until in zip(turns, times[1:], strict=False):
        busy[at:until] = pid != 0
    edges = np.flatnonzero(np.diff(busy, prepend=False, append=False)).reshape(-1, 2)
    trace = read("".join(draw.sample(switches(layout, turns).splitlines(True), len(turns))))
    assert trace.starts * 1e6 == pytest.approx(edges[:, 0] - edges[0, 0])
    assert trace.durations * 1e6 == pytest.approx(edges[:, 1] - edges[:, 0])
    assert trace.cpu_share == pytest.approx(busy.sum() / (times[-1] - times[0]))


def test_a_pid_takes_in_its_threads_where_the_file_tells_them(read):
    for text in (
        switches("ftrace").replace("-700  ", "-700 (  650)"),
        switches("perf").replace("  700 [", " 650/700 ["),
        switches("timehist").replace("[700]", "[700/650]"),
    ):
        assert read(text, process=650)._rows.tolist() == DAEMON


def test_osnoise_counts_nested_events_once(read):
    assert read(NESTED).durations == pytest.approx([2e-6, 12e-6])
    assert read(OSNOISE, process="cron").durations == pytest.approx([9e-6])


def test_the_other_layouts_of_fwq_and_ftq(read, tmp_path):
    ranks = THREADS.replace("Speed: thread", "Speed Process").replace("Thread", "Process")
    ranks = ranks.replace(",", "").replace("CPUs 6", "CPUs 4")
    assert read(ranks, process=1)._rows.tolist() == LOSSES
    assert read(ranks, process=0).cpu_share == 0
    assert read(FWQ, "fwq_0_times.dat", frequency=2e9)._rows.tolist() == LOSSES
    assert read(FWQ, format="fwq", unit="ns").cpu_share == pytest.approx(650 / 12650)
    cycles = [(2**50 + 2 * time, count) for time, count in QUANTA]
    both = "".join(f"{time} {count}\n" for time, count in cycles)
    assert read(both, format="ftq", frequency=2e9)._rows.tolist() == FTQ_LOSSES
    counts = "".join(f"{count}\n" for _, count in cycles)
    with pytest.raises(dt.DetourError, match=r"Put ftq_times\.dat beside it"):
        read(counts, "ftq_counts.dat", frequency="2GHz")
    (tmp_path / "ftq_times.dat").write_text("".join(f"{time}\n" for time, _ in cycles))
    for name in ("ftq_times.dat", "ftq_counts.dat"):
        trace = dt.Trace(tmp_path / name, frequency="2000 MHz")
        assert (trace._format, trace._rows.tolist()) == ("ftq", FTQ_LOSSES)
    with pytest.raises(dt.DetourError, match=r"6 times, and .* has 7 counts"):
        read(counts + "1\n", "ftq_counts.dat", frequency="2GHz")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("start_us,end_us\n5,6.5\n15,15.25\n", {}),
        ("Duration,Start\n1.5,0\n0.25,10\n", {"unit": "us"}),
        ("start,duration\n0,1.5us\n10 µs,250 ns\n", {}),
        ("0 s 1.5 us\n0.01 ms 250 ns\n", {}),
        (',start [us],note,duration [ns]\n0,0,,1500\n1,10,"a, b",250\n', {}),
        ("# id start time [us] end time [us] who\n1 0 1.5 a\n2 10 10.25 b\n", {}),
        ("time (usec);length (nanoseconds);note\n0;1500;\n10;250;late\n", {}),
        ("start [cycles]\tduration [cycles]\n0\t3000\n20000\t500\n", {"frequency": "2GHz"}),
        ("# start of run, end of warm-up\n0 1.5\n10 0.25\n", {"unit": "us"}),
        ("2024\nstart,duration\n[us],[ns]\n0,1500\n10,250\n", {}),
    ],
)
def test_tables_name_their_columns_and_units(read, text, options):
    assert read(text, **options)._rows.tolist() == TABLE


FTRACE = switches("ftrace").splitlines(True)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("".join(FTRACE[:2] + FTRACE[3:]), {}, r"noise:3: pid 700 .* line 2 gave it to pid 31"),
        ("".join([*FTRACE[:2], "CPU:1 [LOST 8 EVENTS]\n", *FTRACE[2:]]), {}, r":3: events were"),
        ("".join(FTRACE)[:-30], {}, r"noise:7: .* is no whole sched_switch"),
        ("".join(FTRACE).replace("77.", "77"), {}, r"count cycles.*frequency="),
        ("".join(FTRACE), {"unit": "ns"}, r"read as ftrace, for which unit has no meaning"),
        (switches("timehist")[:-8], {}, r"noise:7: .* is no whole row"),
        (switches("timehist") * 2, {}, r"starts before the one before it ends"),
        ("# tracer: osnoise\n" + SUMMARY, {}, r"summary lines hold no single detours"),
        (NESTED[:-4], {}, r"noise:3: .* is no whole osnoise event"),
        (FWQ, {}, r"names no unit.*frequency="),
        (FWQ, {"frequency": 2100}, r"Trace.frequency: 2100 is no clock rate"),
        (FWQ.replace("2600", "2.600"), {"frequency": 2e9}, r"noise:2: .*thousands"),
        (FWQ.replace("2600", "n/a"), {"frequency": 2e9}, r"noise:2: "),
        ("".join(f"{i}000\n" for i in range(1, 20)), {"frequency": 2e9}, r"only rises"),
        (FWQ, {"unit": "ns"}, r"one column.*format="),
        (THREADS, {}, r"CPUs 4, 6"),
        (THREADS[:-5], {"cpu": 6}, r"noise:10: .*truncated"),
        (FTQ + FTQ, {}, r"noise:11: a second recording"),
        (FTQ.removeprefix(FTQ_HEAD), {"format": "ftq"}, r"count cycles.*frequency="),
        (WIDE, {}, r"CPUs 0, 1"),
        (WIDE + "Total,10.75,0,6.01\n", {"cpu": 0}, r"noise:5: a row of totals"),
        (WIDE.replace("0.25", "0,25"), {"cpu": 0}, r"noise:4: .* is not a start"),
        (WIDE.replace("1.5,0,2", "1.5"), {"cpu": 0}, r"noise:2: .* is not a start"),
        (WIDE.replace("1.5,0,2", "?,0,?"), {"cpu": 0}, r"noise:2: .* is not a start"),
        (WIDE.replace("_us", ""), {"cpu": 0}, r"noise:2: the file names no unit"),
        (WIDE.replace("irq", "length"), {"cpu": 0}, r"two columns"),
        ("start_us,end_us\n5,4\n", {}, r"noise:2: the duration is negative"),
        ("0,1us\n5,1\n", {}, r"noise:2: the file names no unit"),
        ("0s,1s\n2592000s,1s\n", {}, r"longer than 30 days"),
        ("0,10,3\n1,20,3\n", {"unit": "ns"}, r"noise:1: .*name further columns"),
        ("0s,1s\n", {"cpu": 0}, r"no column named cpu"),
        ("0s,1s\n", {"format": "ftrac"}, r"Trace.format: .*ftrace"),
    ],
)
def test_what_cannot_be_read_names_its_cause(read, text, options, message):
    with pytest.raises(dt.DetourError, match=message):
        read(text, **options)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    (tmp_path / "noise").touch()
    os.truncate(tmp_path / "noise", 2**32 + 1)
    with pytest.raises(dt.DetourError, match="over 4,096 MiB"):
        dt.Trace(tmp_path / "noise")


def test_a_result_keeps_the_choice_and_the_detours(read, tmp_path):
    trace = read(switches("perf"), cpu=1, process=700).replace(skew=0)
    assert trace._format == "perf"
    study = dt.Experiment(dt.Machine(2, network=USUAL), dt.BSP("1ms", 3), noise=[trace])
    assert dt.Experiment.from_dict(study.to_dict()) == study
    dt.run(study, progress=False).save(tmp_path / "run.h5")
    (tmp_path / "noise").unlink()
    [stored] = dt.load(tmp_path / "run.h5").experiment.noise
    assert (stored, stored._rows.tolist()) == (trace, DAEMON)
    assert stored.durations.tolist() == trace.durations.tolist() == [30e-6, 25e-6]


@pytest.mark.parametrize(
    ("name", "unit", "layout"),
    [
        ("a.txt", "ps", "text"),
        ("a", "s", "text"),
        ("a.CSV", "us", "csv"),
        ("a.csv.gz", "ms", "csv"),
        ("a.out.gz", "ns", "netgauge"),
    ],
)
def test_a_converted_trace_is_the_same_to_the_picosecond(read, tmp_path, name, unit, layout):
    draw = random.Random(name)
    edges = sorted(draw.sample(range(1, 29 * 86_400 * 10**12), 400))
    rows = [[0, 1], *([a, b - a] for a, b in zip(edges[::2], edges[1::2], strict=True))]
    rows.append([edges[-1] + 1, 0])
    trace = read("".join(f"{start} {duration}\n" for start, duration in rows), unit="ps")
    out = dt.noise.convert(trace, tmp_path / name, unit=unit)
    assert (dt.Trace(out)._format, dt.Trace(out)._rows.tolist()) == (layout, rows)
    assert out.read_bytes().startswith(b"\x1f\x8b") == name.endswith(".gz")


def test_convert_refuses_what_would_lose_something(read, tmp_path):
    path = read(netgauge([(0, 5), (90, 10)])).path
    for out, options, message in (
        (path, {}, "own file"),
        (tmp_path / "a.out", {"unit": "us"}, "read as ns"),
        (tmp_path / "a", {"unit": "min"}, "no unit of time"),
        (tmp_path / "a", {"format": "fwq"}, "no format 'fwq'"),
        (tmp_path / "no/a", {}, "cannot be written"),
    ):
        with pytest.raises(dt.DetourError, match=message):
            dt.noise.convert(path, out, **options)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(not shutil.which("LogGOPSim"), reason="LogGOPSim is not installed")
def test_loggopsim_reads_a_converted_trace(read, tmp_path):
    dt.noise.convert(read(switches("ftrace")), tmp_path / "a.out")
    (tmp_path / "a.goal").write_text("num_ranks 1\nrank 0 {\nc: calc 1000\n}\n")
    for command in ("txt2bin -i a.goal -o a.bin", "LogGOPSim -f a.bin --noise-trace a.out"):
        run = subprocess.run(
            command.split(), cwd=tmp_path, check=True, capture_output=True, text=True
        )
    assert "spanning 0.0009s" in run.stdout


def test_raw_samples_of_fixed_work_are_not_quietly_taken_for_detours(tmp_path):
    path = tmp_path / "samples.csv"
    path.write_text("start_ns,elapsed_ns,work\n0,1000,7\n1000,1250,7\n2250,1000,7\n3250,1750,7\n")
    with pytest.raises(dt.DetourError, match="next to no time between them"):
        dt.Trace(path)
    assert dt.Trace(path, exclude=[]).cpu_share == 1
    # Reading the clock leaves a gap between samples, and a busy program's turns have longer ones.
    path.write_text("start_ns,elapsed_ns\n0,9960\n10000,9960\n20000,9960\n")
    with pytest.raises(dt.DetourError, match="next to no time between them"):
        dt.Trace(path)
    path.write_text("start_us,elapsed_us\n0,9960\n10000,9960\n20000,9960\n")
    assert dt.Trace(path).cpu_share > 0.99
    path.write_text("elapsed_ns\n1000\n1250\n1000\n1750\n")
    assert dt.Trace(path, format="fwq", unit="ns").cpu_share == pytest.approx(0.2)
