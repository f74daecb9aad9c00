"""Corners of the C++ code: ties, the task programs' limits, and hand-written SST parameters."""

import json
from pathlib import Path

import pytest
from support.on_sst import sst

import detour as dt
from detour import _native, storage

TWO_WRITERS = (Path(__file__).parents[2] / "examples/two_writers.py").read_text()
ONE_JOB = """
job = detour.MotifJob(0, 16, "compute time=1ms", 1, model=detour.NodeModel({model}))
job.network_interface = LinkControl()
job.network_interface.addParams(link)
system.allocateNodes(job, "linear")
system.build()
"""


@pytest.mark.parametrize("policy", ["max-sys-eff", "min-max-0.5", "min-dilation"])
def test_a_transfer_too_short_to_move_the_clock_leaves_the_order_as_it_is_at_time_zero(policy):
    def lives(release):
        jobs = [
            storage.Job(1, 0, [1, 10**15], release=release),
            storage.Job(1, 0, 10**15, 1, release=release),
        ]
        platform = storage.Platform(2, "1000TB/s", "1000TB/s")
        return storage.simulate(platform, jobs, policy).finish_times - release

    assert lives(10**6) == pytest.approx(lives(0))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("runtime; task time=1ms; edge from=0 to=0 steps=1 offset=1 size=-5", "size is negative"),
        (f"runtime; task time=1ms; edge from=0 to=0 steps=1 offset={2**63 - 1}", "out of range"),
        (f"runtime application={2**30 - 1} utility={2**30 - 1} main=1; task time=1ms", "of range"),
        ("runtime application=65536 utility=1; task time=1ms", "over 65,536 threads"),
    ],
)
def test_a_task_program_past_its_limits_is_refused(text, words):
    with pytest.raises(dt.DetourError, match=words):
        _native.parse_task_program(text, 2, [])


def run_script(folder, script):
    (folder / "script.py").write_text(script)
    done = sst("script.py", cwd=folder, check=False)
    return done.returncode, done.stdout + done.stderr


def one_job(model):
    return TWO_WRITERS.partition("shared =")[0] + ONE_JOB.format(model=model)


@pytest.mark.sst
@pytest.mark.parametrize(
    ("script", "words"),
    [
        (TWO_WRITERS.replace("12e9", "'12GB/s'"), "bandwidth: '12GB/s' is no plain number"),
        (TWO_WRITERS.replace("12e9", "12e9, buffer_capacity='1TB'"), "buffer_capacity: '1TB'"),
        (TWO_WRITERS.replace("12e9", "1e-305"), "detour: detour_file_system0: platform:"),
        (one_job("nic={'packet_size': '2KiB'}"), "packet_size: '2KiB' is no plain number"),
        (one_job("detour.after_collective(every=2.5)"), "every: '2.5' is no whole number"),
        (one_job("reserved_core=2"), "NodeModel has no parameter 'reserved_core'"),
    ],
    ids=["bandwidth", "capacity", "endless transfer", "packet size", "fraction", "misspelt"],
)
def test_sst_names_a_parameter_that_it_would_misread(tmp_path, script, words):
    status, output = run_script(tmp_path, script)
    assert status != 0
    assert words in output


@pytest.mark.sst
@pytest.mark.parametrize("speed", ["50%", 0.5])
def test_throttling_on_sst_takes_a_share_either_way(tmp_path, speed):
    noise = f"detour.throttling(period='1s', duration='1s', speed={speed!r})"
    model = f"noise=[{noise}], nic={{'packet_size': 2e3}}, output='records'"
    status, output = run_script(tmp_path, one_job(model))
    assert status == 0, output
    lines = "".join(path.read_text() for path in (tmp_path / "records").glob("*.jsonl"))
    records = [json.loads(line) for line in lines.splitlines()]
    assert [r["finish"] for r in records if "finish" in r] == pytest.approx([2e9] * 16)
