"""Tables of jobs as Slurm's sacct prints them."""

import re

import pytest

import detour as dt
from detour.storage import Job, Platform, Study, read_jobs

HEAD = "JobID|NNodes|compute|volume|instances|Start"
ROWS = [
    "101|4|00:09:30||2|2024-03-01T10:00:00",
    "101.batch|1|00:09:30|512K||2024-03-01T10:00:00",
    "101.extern|4|00:09:30|0||2024-03-01T10:00:00",
    "101.0|4|00:09:28|1.50G||2024-03-01T10:00:02",
    "102_7|1.50K|1-02:00:00|2T|1|2024-03-01T09:00:00",
    "102_7.0|1.50K|1-02:00:00|2T||2024-03-01T09:00:00",
    "103+1|1K|01:02.500|20.25M|1|2024-03-02T09:00:01",
]
JOBS = [
    Job(4, 570, 2**19 + 3 * 2**29, 2, 3600, name="101"),
    Job(1536, 93_600, 2**41, 1, 0, name="102_7"),
    Job(1024, 62.5, 81 * 2**18, 1, 86_401, name="103+1"),
]


@pytest.fixture
def read(tmp_path):
    def read(*lines):
        (tmp_path / "jobs.txt").write_text("\n".join(lines) + "\n")
        return list(Study(Platform(4096, "1GB/s", "1GB/s"), read_jobs(tmp_path / "jobs.txt")).jobs)

    return read


def aligned(line):
    first, *others = line.split("|")
    return " ".join([first.ljust(12), *(cell.rjust(19) for cell in others), ""])


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param([HEAD, *ROWS], id="parsable2"),
        pytest.param([line + "|" for line in (HEAD, *ROWS)], id="parsable"),
        pytest.param([line.replace("|", ",") for line in (HEAD, *ROWS)], id="delimiter"),
        pytest.param(
            [aligned(HEAD), " ".join(["-" * 12, *["-" * 19] * 5, ""]), *map(aligned, ROWS)],
            id="aligned",
        ),
    ],
)
def test_steps_are_part_of_their_job(read, lines):
    assert read(*lines) == JOBS


def test_the_shared_table(data):
    assert [job.compute for job in read_jobs(data("faults/tables/made-sacct.csv"))] == [570, 93_600]


def test_jobs_that_never_started_are_left_out(read):
    with pytest.warns(dt.DetourWarning, match="2 of its jobs never started"):
        assert read(HEAD, "99|2|00:00:00||1|Unknown", *ROWS, "104|2|00:00:00||1|None") == JOBS


def starting(*starts):
    return [HEAD, *(f"{n}|1|00:00:01|1M|1|{start}" for n, start in enumerate(starts))]


@pytest.mark.parametrize(
    "starts",
    [
        ("2024-03-12 23:30", "2024-03-13 01:00"),
        ("2024-03-12T23:30:00Z", "2024-03-13T02:00:00+01:00"),
        ("1710286200", "1710291600"),
        ("12.03.2024 23:30:00", "13.03.2024 01:00:00"),
        ("3/12/2024 11:30 PM", "3/13/2024 1:00 AM"),
        ("12/03/2024 23:30", "13/03/2024 01:00"),
        ("12 Mar 2024 23:30", "13 Mar 2024 01:00"),
        ("00:00:00", "01:30:00"),
    ],
)
def test_dates_count_from_the_first(read, starts):
    assert [job.release for job in read(*starting(*starts))] == [0, 5400]


def test_two_tables_share_one_clock(tmp_path):
    for name, start in (("a", "2024-03-02T00:00:00"), ("b", "2024-03-01T00:00:00")):
        (tmp_path / name).write_text("\n".join(starting(start)))
    study = Study(Platform(1, 1, 1), [{"path": tmp_path / name} for name in "ab"])
    assert [job.release for job in study.jobs] == [86_400, 0]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (starting("01/02/2024 10:00", "01/03/2024 10:00"), "the day or the month"),
        (starting("2024-03-01T10:00:00", "5min"), ":3: column 'Start': '5min' is no date"),
        (starting("2024-03-01T10:00:00", "2024-03-01T10:00:00Z"), "only some of the dates"),
        (starting("Ystday 10:00"), "is no time"),
        (starting("Unknown"), "none of its jobs has started"),
        ([HEAD, "1|1|9s|1M|1|0", "1.1|1|9s|2M|1|0"], ":3: column 'JobID': it may be a step of"),
        ([HEAD, "1|1|09:30|1M|1|0"], "may start with hours or minutes"),
        ([HEAD, "1|1|00:09:30||1|0"], "column 'volume': it is empty"),
        ([HEAD.replace("JobID", "name"), "1|1|00:09:30|1M|1|0"], "'M' is no unit of size"),
        ([HEAD.replace("compute", "Elapsed"), "1|1|00:09:30|1M|1|0"], "Elapsed will do if"),
    ],
)
def test_what_can_be_read_in_two_ways_is_refused(read, lines, message):
    with pytest.raises(dt.DetourError, match=re.escape(message)):
        read(*lines)
