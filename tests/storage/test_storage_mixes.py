"""Random mixes are what the paper describes, and rank the policies as it says."""

import re
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import detour as dt
from detour.storage import Job, Mix, Platform, Study, compare, run

INTREPID = Study.intrepid("6a").platform
TRADE_OFF = ("max-sys-eff", "min-max-0.27", "min-max-0.5", "min-dilation")


def means(study, policies, seeds):
    runs = [compare(study.replace(seed=seed), policies) for seed in range(seeds)]
    return [
        {name: statistics.fmean(getattr(r[name], figure) for r in runs) for name in policies}
        for figure in ("efficiency", "dilation")
    ]


@given(st.integers(0, 60), st.integers(0, 12), st.integers(0, 5), st.integers(0, 2**63 - 1))
def test_jobs_keep_to_their_classes_and_fill_the_machine_if_they_can(small, large, huge, seed):
    jobs = Mix(small=small + 1, large=large, very_large=huge).jobs(INTREPID, seed)
    limits = [(1, 1284)] * (small + 1) + [(1285, 4584)] * large + [(4585, 40_960)] * huge
    assert all(low <= job.nodes <= high for job, (low, high) in zip(jobs, limits, strict=True))
    assert sum(job.nodes for job in jobs) == min(40_960, sum(high for _, high in limits))


@given(st.integers(20, 10**7), st.integers(0, 100))
def test_a_mix_scales_to_any_platform(nodes, seed):
    jobs = Mix(small=4, large=2, very_large=1).jobs(Platform(nodes, 1, 10), seed)
    assert sum(job.nodes for job in jobs) == nodes


def test_the_ratio_and_the_times_have_the_means_asked_for():
    mix = Mix(small=2000, very_large=1, io_ratio="35%", compute="100s", duration="2h")
    jobs = mix.jobs(INTREPID)
    transfers = [job.volume / min(job.nodes * 12.5e6, 64e9) for job in jobs]
    ratios = [transfer / job.compute for job, transfer in zip(jobs, transfers, strict=True)]
    assert statistics.fmean(ratios) == pytest.approx(0.35, rel=0.02)
    assert 0.175 <= min(ratios) < 0.18 < 0.52 < max(ratios) <= 0.525
    assert statistics.fmean(job.compute for job in jobs) == pytest.approx(100, rel=0.02)
    for job, transfer in zip(jobs, transfers, strict=True):
        assert abs(job.instances - 7200 / (job.compute + transfer)) <= 0.5


@pytest.mark.parametrize(("varied", "fixed"), [("compute", "volume"), ("volume", "compute")])
def test_sensibility_spreads_one_quantity_around_the_periodic_jobs(varied, fixed):
    mix = Mix(large=2, compute="10s")
    uneven = mix.replace(**{f"{varied}_sensibility": "30%"})
    for plain, job in zip(mix.jobs(INTREPID), uneven.jobs(INTREPID), strict=True):
        values = getattr(job, varied)
        assert max(values) / min(values) == pytest.approx(1.3, abs=0.002)
        assert statistics.fmean(values) == pytest.approx(getattr(plain, varied), rel=0.01)
        assert getattr(job, fixed) == getattr(plain, fixed)


def test_a_seed_always_gives_the_same_jobs():
    jobs = Mix(large=10).jobs(INTREPID)
    assert [job.nodes for job in jobs[:4]] == [3844, 4453, 4270, 3796]
    assert jobs == Mix(large=10).jobs(INTREPID, 0) != Mix(large=10).jobs(INTREPID, 1)


def test_a_studys_mix_takes_the_nodes_that_its_jobs_leave():
    study = Study(INTREPID, [Job(10_000, 60, "1TB", 5, name="mine")], mix=Mix(large=10), seed=3)
    result = run(study)
    assert result.names[:2] == ("mine", "large 1")
    assert result.nodes.sum() == 40_960
    assert run(Study.from_toml(study.to_toml())).efficiency == result.efficiency


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (Mix, "it has 0 jobs"),
        (lambda: Mix(small=1, io_ratio=20), "io_ratio: 20 is over 1000%"),
        (lambda: Mix(small=1, compute=0), "compute: it is 0"),
        (lambda: Mix(small=9, compute="1ms", volume_sensibility=1), "over 5,000,000 instances"),
        (lambda: Study(INTREPID, mix=Mix(very_large=9)), "mix: the mix needs at least 41,265"),
        (lambda: Mix(small=1).jobs(INTREPID, -1), "seed: -1 is too small"),
        (lambda: Study.intrepid("7"), "Use one of: 6a, 6b, 6c"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(dt.DetourError, match=message):
        make()


@pytest.mark.parametrize("scenario", ["6a", "6b", "6c"])
def test_min_max_lies_between_the_most_efficient_policy_and_the_fairest(scenario):
    others = ("fair", "round-robin", "priority-max-sys-eff")
    for figure in means(Study.intrepid(scenario), TRADE_OFF + others, 25):
        assert [figure[name] for name in TRADE_OFF] == sorted(map(figure.get, TRADE_OFF))[::-1]
        if max(figure.values()) < 1:
            assert max(figure, key=figure.get) == "max-sys-eff"
        else:
            assert min(figure, key=figure.get) == "min-dilation"


def test_sensibility_has_almost_no_effect():
    study = Study.intrepid("6b")
    uneven = study.replace(mix=study.mix.replace(compute_sensibility=0.3, volume_sensibility=0.3))
    for plain, varied in zip(
        means(study, TRADE_OFF, 10), means(uneven, TRADE_OFF, 10), strict=True
    ):
        assert varied == pytest.approx(plain, rel=0.02)


def test_the_example_makes_the_manuals_tables():
    root = Path(__file__).parents[2]
    printed = subprocess.check_output(
        [sys.executable, root / "examples/io_mixes.py", "1"], text=True
    )
    manual = re.sub(r"\d\.\d{3,}", "x", (root / "docs/models/reproduced.md").read_text())
    for table in re.sub(r"\d\.\d{3,}", "x", printed).split("\n\n"):
        assert table in manual
