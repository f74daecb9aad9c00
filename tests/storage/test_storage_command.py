"""`detour io`, as a user runs it."""

import json
from pathlib import Path

import pytest
from support.command import detour

import detour as dt

STUDY = Path(__file__).parents[2] / "examples/io/study.toml"
BY_HAND = ("jobs.csv", "--nodes", 40, "--node-bandwidth", "1B/s", "--bandwidth", "10B/s")


@pytest.fixture(autouse=True)
def _in_a_folder_with_two_jobs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("jobs.csv").write_text("name,nodes,compute,bytes,instances\nX,30,2s,20,4\nY,10,4s,20,2\n")


def test_policies_are_compared_on_a_case_worked_by_hand():
    policies = ("--policy", "MaxSysEff", "--policy", "min-dilation")
    results = json.loads(detour("io", *BY_HAND, *policies, "--json").stdout)
    assert {name: (r["efficiency"], r["dilation"]) for name, r in results.items()} == {
        "max-sys-eff": pytest.approx((29 / 56, 7 / 6)),
        "min-dilation": pytest.approx((1 / 2, 9 / 8)),
    }
    # X and Y compute for 8 s each, and the last ends at 16 s or at 18 s.
    assert [(r["makespan"], r["compute_share"]) for r in results.values()] == [
        pytest.approx((16, 8 / 16)),
        pytest.approx((18, 8 / 18)),
    ]
    rows = [line.split() for line in detour("io", *BY_HAND, "--policy", "all").stdout.splitlines()]
    assert ["fair", "0.5029", "1.1667", "16.667", "s", "48.00%"] in rows
    assert rows[-1][:6] == ["Y", "10", "1.167", "1.000", "1.000", "1.167"]


def test_the_stored_result_holds_the_whole_study():
    assert "turbulence" in detour("io", STUDY, "--bandwidth", "2GB/s", "--out", "run.h5").stdout
    study = dt.load("run.h5").study
    assert (study.policy, study.platform.bandwidth, len(study.jobs)) == ("min-max-0.5", 2e9, 4)


def test_the_seed_draws_the_mix():
    dt.storage.Study.intrepid("6a").to_file("mix.json")
    printed = json.loads(detour("io", "mix.json", "--seed", 5, "--json").stdout)
    expected = dt.storage.run(dt.storage.Study.intrepid("6a", seed=5))
    assert printed["efficiency"] == expected.efficiency


def test_a_log_joins_a_table(data):
    pytest.importorskip("darshan")
    log = (data("darshan/sample.darshan"), "--ranks-per-node", 32, "--instances", 3)
    platform = ("--nodes", 104, "--node-bandwidth", "1GB/s", "--bandwidth", "50GB/s")
    detour("io", "jobs.csv", *log, *platform, "--out", "run.h5")
    jobs = dt.load("run.h5").study.jobs
    assert [(job.nodes, job.instances) for job in jobs] == [(30, 4), (10, 2), (64, 3)]


def test_an_exported_schedule_is_valid_until_the_platform_shrinks():
    detour("io", *BY_HAND, "--policy", "persched", "--export", "plan.json")
    assert detour("io", "--validate", "plan.json").stdout == "plan.json: the schedule is valid.\n"
    plan = json.loads(Path("plan.json").read_text())
    plan["platform"]["bandwidth"] = "5B/s"
    Path("plan.json").write_text(json.dumps(plan))
    assert json.loads(detour("io", "--validate", "plan.json", "--json", status=1).stdout)[
        "problems"
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*BY_HAND, "--nodes", 39), "need 40 nodes at once, and the platform has 39"),
        ((*BY_HAND, "--bandwidth", "0GB/s"), "--bandwidth: '0GB/s' is out of range"),
        (("cut.darshan", *BY_HAND), "cut.darshan: "),
        (BY_HAND[:3], "needs --node-bandwidth, --bandwidth"),
        ((STUDY, "--policy", "max-sys-ef"), "Did you mean 'max-sys-eff'"),
        ((STUDY, "--export", "plan.json"), "has no schedule"),
        ((STUDY, "--policy", "all", "--out", "run.h5"), "Give one --policy"),
        ((*BY_HAND, "--out", "jobs.csv"), "replaces an input"),
        ((STUDY, "jobs.csv"), "a study comes alone"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    Path("cut.darshan").write_bytes(b"3.21\0\0\0\0")
    error = detour("io", *arguments, status=2).stderr
    assert error.startswith("error: ")
    assert message in error
