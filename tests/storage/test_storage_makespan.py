"""The makespan and the compute share, worked by hand, and derived for stored results."""

import dataclasses
import math
import shutil
from pathlib import Path

import h5py
import pytest
from support.command import detour
from support.shared_jobs import JOB, STUDY, WRITING

import detour as dt
from detour import storage
from detour.storage import Job, Platform

FORMATS = Path(__file__).parents[1] / "formats"
TEN = storage.Study(Platform(100, "1GB/s", "10GB/s"), [Job(10, "10s", "100GB", 100)] * 10)


def figures(result):
    return result.makespan, result.compute_share


def test_a_higher_efficiency_need_not_end_the_study_sooner():
    """After the first 10 s the file system is never idle, and has 10,000 s of work."""
    results = storage.compare(TEN, ["max-sys-eff", "round-robin", "persched"]).values()
    assert [round(result.efficiency, 3) for result in results] == [0.228, 0.1, 0.1]
    assert list(map(figures, results)) == [pytest.approx((10_010, 1000 / 10_010))] * 3


def test_they_count_from_the_first_release_and_count_idle_nodes():
    jobs = [JOB.replace(release=100), JOB.replace(release=107)]
    result = storage.simulate(STUDY.platform.replace(nodes=5), jobs)
    assert figures(result) == pytest.approx((10, 2 * 4 * 2 / (5 * 10)))


def test_the_jobs_end_before_a_burst_buffer_has_drained(tmp_path):
    platform = STUDY.platform.replace(burst_buffer=storage.BurstBuffer("8GB"))
    result = storage.run(STUDY.replace(platform=platform), tmp_path / "io.h5")
    assert (*figures(result), result.drained) == pytest.approx((3, 2 / 3, 4))
    assert (
        "3 s, and the burst buffer drains for 1 s more" in detour("show", tmp_path / "io.h5").stdout
    )
    assert "1 s after the last job ends" in result._repr_html_()


@pytest.mark.parametrize(("others", "makespan"), [(1, 5), (10, 30)])
def test_a_run_counts_until_the_application_and_the_other_jobs_have_ended(others, makespan):
    """The application writes from 3 s to 4 s, just after the other job, and then computes 1 s."""
    study = WRITING.replace(
        app=dt.BSP("1s", 4, output=dt.Output("1GB", every=3)),
        storage=WRITING.storage.replace(jobs=[JOB.replace(instances=others)]),
    )
    share = (4 * 4 + 4 * 2 * others) / (8 * makespan)
    assert figures(dt.run(study).storage) == pytest.approx((makespan, share), 1e-5)


@pytest.mark.parametrize("policy", ["persched", "insert-congestion", "insert-throughput"])
def test_a_schedule_does_not_delay_a_lone_job(policy):
    result = storage.simulate(STUDY.platform, [JOB.replace(instances=7, release=5)], policy)
    assert figures(result) == pytest.approx((21, 1 / 3))


@pytest.mark.parametrize(
    ("x", "y", "makespan"),
    [
        # X takes longest, and writes from 2 s to 4 s and from 8 s to 10 s, and so on every 10 s.
        ({"instances": 3}, {}, 14),
        ({"instances": 4}, {}, 20),
        # Y's turns are then from 4 s to 8 s, and it misses the first if it is released after 1 s.
        ({"instances": 3}, {"release": 1}, 14),
        ({"instances": 3}, {"release": 2}, 18),
        # Y takes longest, and writes from 3 s to 7 s. X's turns end at 3 s, 9 s and 13 s.
        ({}, {}, 9),
        ({"release": 30}, {"instances": 4}, 39),
        ({"release": 30}, {"instances": 5}, 47),
    ],
)
def test_jobs_follow_a_schedule_to_their_ends(x, y, makespan):
    """X's second transfer runs past the end of the period, and Y's only one pauses."""
    jobs = [Job(10, 2, 20, 1).replace(**x), Job(10, 3, 20, 1).replace(**y)]
    rows = [
        (0, 1, 0, 1, 10),
        (0, 0, 3, 5, 10),
        (0, 1, 9, 10, 10),
        (1, 0, 5, 6, 10),
        (1, 0, 8, 9, 10),
    ]
    platform = Platform(20, 1, 10)
    schedule = storage.Schedule(
        platform=platform, jobs=jobs, period=10, instances=(2, 1), transfers=rows
    )
    assert storage.validate(schedule) == []
    result = dataclasses.replace(storage.simulate(platform, jobs), schedule=schedule)
    work = 2 * jobs[0].instances + 3 * jobs[1].instances
    assert figures(result) == pytest.approx((makespan, work / 2 / makespan))


def test_stored_results_give_them():
    for result in (dt.load(FORMATS / "storage-v1.h5"), dt.load(FORMATS / "output-v1.h5").storage):
        assert result.makespan == pytest.approx(max(result.finish_times))
    table = dt.load(FORMATS / "output-sweep-v1.h5").to_pandas()
    row = table.loc[0, ["storage.makespan", "storage.compute_share"]]
    assert row.tolist() == pytest.approx([4, 1 / 2], 1e-5)


def test_a_stored_sweep_gives_them_and_searches_its_schedules_again(tmp_path):
    """It has the ten jobs with two instances each, and a schedule with a dilation of 8."""
    shutil.copy(FORMATS / "storage-sweep-v1.h5", path := tmp_path / "s.h5")
    stored = dt.load(path)
    table = stored.to_pandas()
    assert table.dilation[1] == pytest.approx(8, 1e-3)
    assert (table.makespan[0], table.compute_share[0]) == pytest.approx((210, 20 / 210))
    vary = {"policy": ["round-robin", "persched"]}
    with pytest.warns(dt.DetourWarning, match="1 finished points were simulated again"):
        resumed = dt.sweep(stored.experiment, vary, path, workers=1).to_pandas()
    assert resumed.equals(dt.sweep(stored.experiment, vary, workers=1).to_pandas())
    assert resumed.dilation[1] == pytest.approx(5)


def test_a_damaged_run_costs_a_stored_sweep_only_its_own_new_figures(tmp_path):
    shutil.copy(FORMATS / "storage-sweep-v1.h5", path := tmp_path / "s.h5")
    with h5py.File(path, "r+") as file:
        (run,) = (run for run in file["runs"].values() if "schedule" in run)
        del run["grants"]
    found = dt.load(path)
    table = found.to_pandas()
    assert table.efficiency.notna().all()
    assert list(map(math.isnan, table.makespan)) == [False, True]
    assert "210 s" in found._repr_html_()


@pytest.mark.parametrize("name", ["storage-sweep-v1.h5", "output-sweep-v1.h5"])
def test_a_table_replaces_one_with_or_without_the_new_columns(tmp_path, name):
    found = dt.load(FORMATS / name)
    found.to_csv(path := tmp_path / "t.csv")
    lines = path.read_text().splitlines()
    assert lines[0].endswith('compute_share"')
    found.to_csv(path)
    path.write_text("".join(line.rsplit(",", 2)[0] + "\n" for line in lines))
    found.to_csv(path)
    assert path.read_text().splitlines() == lines
