"""The further forms in which the tools print their traces."""

import random

import pytest
from test_trace_formats import ALL, FTQ, FTQ_LOSSES, LOSSES, THREADS, TURNS, US, read  # noqa: F401

import detour as dt

# ruff: noqa: F811


@pytest.mark.parametrize(
    ("name", "options", "share"),
    [
        ("lisa-trace-cut", {"cpu": 2}, 0.036359),
        ("lisa-trace-cut", {"cpu": 1}, 0.002398),
        ("trappy-report-tsdiff", {"cpu": 1}, 0.426350),
        ("th-stdout", {}, 0.709009),
        ("made-mpiftq", {}, 0.04),
        ("made-osnoise-under-app", {"exclude": "solver"}, 0.026208),
        ("made-sysjitter", {}, 0.001264),
        ("made-latency-format", {}, 0.04),
    ],
)
def test_the_tools_files_give_their_known_shares(data, name, options, share):
    trace = dt.Trace(data(f"faults/noise/{name}.txt"), **options)
    assert trace.cpu_share == pytest.approx(share, abs=5e-7)


def test_the_tools_files_give_their_known_detours_or_say_why_not(data):
    def trace(name):
        return dt.Trace(data(f"faults/noise/made-{name}.txt"))

    assert trace("mpiftq").durations == pytest.approx([100e-6, 300e-6])
    assert trace("latency-format").durations == pytest.approx([40e-6, 260e-6, 100e-6])
    with pytest.raises(dt.DetourError, match=r"hwlat .* only the longest gap"):
        trace("hwlat")
    with pytest.raises(dt.DetourError, match=r"97% .* exclude='solver'"):
        trace("osnoise-under-app")


# Each was seen in the output of trace-cmd 3.1, perf 6.1 or the kernel's trace file, but the last.
FORMS = {
    "report -R": "{old}-{pid} [001] {s}: sched_switch:     {raw}",
    "report --ts-diff": "{old}-{pid} [001] {s}: (+20)    sched_switch: {short}",
    "report --raw-ts": "{old}-{pid} [001]{ns}: sched_switch: {short}",
    "report --debug": "{old}-{pid} [001] {s}: sched_switch: {short} [20580:0x5c:64]",
    "report -R -l -t": "{old:.8}-{pid}   1-0x1 {s}000: (+20580) sched_switch: {raw}",
    "report of an instance": "mine:  {old}-{pid} [001] {s}: sched_switch: {short}",
    "latency-format": "{old:.8}-{pid}   1d..2. {us}us{mark}: sched_switch: {long}",
    "latency-format, all flags": "{old:.8}-{pid}   1dNh21 {us}us{mark}: sched_switch: {long}",
    "verbose": "{old} {pid} 1 1 00000002 0000000a [00000007] {ms}ms (+0.064ms): "
    "sched_switch: {long}",
    "fields": "{old}-{pid} [001] d..2. {s}: sched_switch: {fields}",
    "perf script -L": "{old:.8} {pid}   1 {s}: sched:sched_switch: {long}",
    "perf script -F cpu,time,trace": "[001] {s}: {long}",
    "perf script -F +ip,+sym": "{old} {pid} [001] {s}: sched:sched_switch: {long} ff3e __schedule",
    "fields, reversed": "{old}-{pid} [001] d..2. {s}: sched_switch: {backwards}",
}


def printed(form):
    lines = []
    for (_, old, pid), (us, new, to) in zip([(0, "sh", 5), *TURNS], TURNS, strict=False):
        before = f"prev_comm={old} prev_pid={pid} prev_prio=120 prev_state=1"
        then = f"next_comm={new} next_pid={to} next_prio=120"
        fields = [f"prev_comm={old}", f"prev_pid={pid:#x} ({pid})", "prev_prio=0x78 (120)"]
        fields += [f"next_comm={new}", f"next_pid={to:#x} ({to})", "next_prio=0x78 (120)"]
        texts = {
            "raw": f"{before} {then}",
            "long": f"{before} ==> {then}",
            "short": f"{old}:{pid} [120] S ==> {new}:{to} [120]",
            "fields": " ".join(fields),
            "backwards": " ".join(fields[::-1]),
        }
        times = {"s": f"77.{us:06}", "ms": f"{us / 1000:.3f}", "us": us, "ns": f"77{us:06}000"}
        mark = " +!#*@$"[len(lines)]
        lines.append(FORMS[form].format(old=old, pid=pid, mark=mark, **texts, **times) + "\n")
    return "".join(lines)


@pytest.mark.parametrize("form", FORMS)
def test_switches_are_the_same_in_every_form(read, form):
    options = {"cpu": 1, "frequency": "1GHz" if "raw-ts" in form else None}
    assert read(printed(form), **options)._rows.tolist() == ALL
    for process in ("my daemon", 700):
        trace = read(printed(form), process=process, **options)
        assert trace.durations == pytest.approx([30e-6, 25e-6])


@pytest.mark.parametrize(
    "lines",
    [
        "a-1 [002] 5.100003: irq_noise: start=5100001000 duration=2000 desc=timer vector=236\n"
        "a-1 [002] 5.300013: thread_noise: comm=my cron start=5300001000 duration=9000 pid=44\n"
        "a-1 [002] 6.000000: osnoise_sample: runtime=1000000 noise=11 max_sample=9\n",
        "a-1 2d.h.. 3us+: irq_noise: timer:236 start 5.100001000 duration 2000 ns\n"
        "a-1 2d.... 200013us : thread_noise: my cron:44 start 5.300001000 duration 9000 ns\n"
        "a-1 2..... 900000us : 1000000  21 99.99790  15  0 0 2 0 1\n",
    ],
)
def test_osnoise_in_raw_fields_and_in_the_latency_format(read, lines):
    assert read(lines).starts == pytest.approx([0, 0.2])
    assert read(lines, process="my cron").durations == pytest.approx([9e-6])
    # The latency format's times have another origin than the events', and cannot extend them.
    assert read(lines).cpu_share == pytest.approx(11e-6 / (1 if "=" in lines else 0.200009))


@pytest.mark.parametrize("unsummed", [[], [4], [8], [4, 8]])
def test_the_time_in_which_osnoise_sleeps_is_not_quiet(read, unsummed):
    event = "a-1 [002] {0}.1: irq_noise: timer:236 start {0}.1 duration 1000000 ns\n"
    summary = "a-1 [002] {0}.250000: 250000  1000 99.6  1000  0 0 1 0 0\n"
    lines = [line.format(second) for second in (5, 6, 7) for line in (event, summary)]
    trace = read("".join(sorted(lines + [event.format(second) for second in unsummed])))
    assert trace.starts == pytest.approx([0, 0.25, 0.5])
    assert trace.cpu_share == pytest.approx(1 / 250)


STARTS = (
    "Number of threads: 2\nWork per thread: 1024\nNumber of samples per thread: 6\n"
    "Thread 1 running on CPUs 6\nThread 0 running on CPUs 4\n"
)


def test_fwq_on_standard_output(read):
    assert read(STARTS + THREADS, cpu=6)._rows.tolist() == LOSSES
    assert read(STARTS + THREADS, process=0).cpu_share == 0


# Quanta of 1 ms, at 2.5 ticks a ns. Rank 0 loses 2.5 ms at once, and the others do not wait.
MPI_HEAD = "# Frequency 1000.000000\n# Ticks per ns: 2.5\n# start delay 0 msec\n# core id\t: 3\n"
MPI_ROWS = [(0, 1000, 800), (1, 500, 800), (4, 0, 600), (4, 0, 800), (4, 1000, 800), (5, 1000, 800)]
MPIFTQ = MPI_HEAD + "".join(f"{2_500_000 * ms},{a},{b}\n" for ms, a, b in MPI_ROWS)


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", ", "])
def test_mpiftq_counts_ticks_and_has_a_column_for_each_rank(read, separator):
    text = "Ticks per ns: 2.500000\n" + MPIFTQ.replace(",", separator) + "Total count is 0\n"
    assert read(text, process=0).cpu_share == pytest.approx(2.5 / 5)
    assert read(text, process=1)._rows.tolist() == [[0, 250 * US], [5000 * US, 0]]


def test_ftq_counts_nanoseconds_whatever_separates_its_columns(read):
    head, _, rows = FTQ.partition("# thread 0, core 3\n")
    for text in (FTQ.replace("0 ", "0,"), head + "# start delay 0 msec\n" + rows):
        assert read(text)._rows.tolist() == FTQ_LOSSES
    assert read(head + "# core 3\n" + rows, cpu=3)._rows.tolist() == FTQ_LOSSES


def sysjitter(gaps, by_length=False):
    """Gaps are a start and a length in ns, in a run of 1 ms at 2 GHz."""
    head = f"# cpu_mhz: 2000\n# threshold: 100ns\n# n_interruptions: {len(gaps)}\n"
    if not gaps:
        return head
    head += "# total_runtime: 2000000 cycles\n# total_runtime: 0.001000000 seconds\n#\n"
    rows = sorted(gaps, key=lambda gap: gap[1]) if by_length else gaps
    delta = "" if by_length else "7"
    return head + "".join(f"{a + n:16} {delta:>10} {2 * n + 1:10} {n:10}\n" for a, n in rows)


@pytest.mark.parametrize("by_length", [False, True])
def test_a_stamp_of_sysjitter_is_the_end_of_a_gap(read, by_length):
    draw = random.Random(1)
    gaps = [(10_000 * i + draw.randrange(999), draw.randrange(100, 9000)) for i in range(1, 90)]
    trace = read(sysjitter(gaps, by_length))
    assert trace._format == "sysjitter"
    assert trace.starts * 1e9 == pytest.approx([start - gaps[0][0] for start, _ in gaps])
    assert trace.durations * 1e9 == pytest.approx([length for _, length in gaps])
    assert trace.cpu_share == pytest.approx(sum(length for _, length in gaps) / 1e6)
    assert read(sysjitter([])).cpu_share == 0


JITTER = sysjitter([(1000, 200), (5000, 300)])
HWLAT = "<...>-61 [003] d.... 50.25: #1 inner/outer(us): 120/0 ts:1700000000.1 count:1\n"
TIMERLAT = (
    "<idle>-0 [000] d.h1. 5.1: irq_noise: timer:236 start 5.099998000 duration 2000 ns\n"
    "<idle>-0 [000] d.h1. 5.2: #1 context    irq timer_latency       932 ns\n"
)
IDLE_HIST = "1.000100 [0001] cron[44] 0.000 0.000 0.000\n1.000900 [0001] <idle> 0.100 0.000 0.800\n"
BARRIERS = MPI_HEAD + "".join(f"{2_500_000 * i},{9000 if i == 2 else 700}\n" for i in range(6))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (HWLAT, {}, "hwlat .* only the longest gap"),
        ("# tracer: hwlat\n#\n", {}, "hwlat"),
        ("cpus=4\n" + HWLAT, {"cpu": 3}, "hwlat"),
        ("ts: 1700000000.100000000, inner:120, outer:0\n", {}, "hwlatdetect"),
        ("hwlatdetect:  test duration 9 seconds\nSamples recorded: 0\n", {}, "hwlatdetect"),
        (TIMERLAT, {}, "noise:2: the timerlat tracer"),
        (IDLE_HIST, {}, "--idle-hist"),
        (printed("report --raw-ts"), {}, '"1GHz" for the nanoseconds'),
        (printed("report -R")[:-15], {}, "noise:7: .* no whole sched_switch"),
        ("sched_switch: prev_comm=a prev_pid=1 ==> next_comm=b\n", {}, "its default options"),
        (STARTS, {}, "run it with -s"),
        (STARTS + THREADS.partition("Thread 1")[0], {"cpu": 4}, "noise:4: .* 0 of its 6 samples"),
        ("2000\n2600\n2000\n20", {"frequency": "2GHz"}, "breaks off"),
        (MPIFTQ, {}, "several ranks.* process=0 to 1"),
        (MPIFTQ, {"process": 2}, "no such rank"),
        (MPIFTQ.replace("\n0,", "\nnan,"), {"process": 0}, "noise:5: .* is not a sample"),
        (MPIFTQ[:-5], {"process": 0}, "noise:10: .* as many counts"),
        (MPIFTQ, {"process": 0, "frequency": "2GHz"}, "tells its own unit"),
        (FTQ, {"process": 1}, "only thread or rank 0"),
        (BARRIERS, {}, "mpibarrier"),
        (JITTER[:-2], {}, "noise:8: .* no whole row of sysjitter"),
        (JITTER.rpartition("    5300")[0], {}, "counts 2 interruptions, and it has 1"),
        (JITTER + JITTER, {}, "noise:9: a second recording"),
        (JITTER, {"cpu": 1}, "a file for each CPU"),
        ("core_i: 0 1\nthreshold(ns): 100 100\ncpu_mhz: 2000 2000\n", {}, "summary.*--raw"),
    ],
)
def test_what_is_no_whole_trace_says_why(read, text, options, message):
    with pytest.raises(dt.DetourError, match=message):
        read(text, **options)
