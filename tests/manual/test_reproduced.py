"""The scripts of docs/models/reproduced.md run, and match an independent implementation.

test_engine.py holds three further cells of Hoefler's table, and the large messages.
"""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import detour as dt

ROOT = Path(__file__).parents[2]
SCRIPTS = ROOT / "examples/reproduce"


@pytest.fixture
def hoefler(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return importlib.import_module("hoefler")


def test_every_script_runs_without_the_real_data_and_draws_the_pages_plots(tmp_path):
    printed = subprocess.check_output(
        [sys.executable, SCRIPTS / "run.py", tmp_path / "new", "--quick"],
        env=os.environ | {"DETOUR_DATA": str(tmp_path)},
        text=True,
    )
    assert re.findall(r"Skipped the trace (\w+)", printed) == ["daint", "alps"]
    page = (ROOT / "docs/models/reproduced.md").read_text()
    shown = re.findall(r"\(\.\./figures/(.*?)\)", page)
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == sorted(shown)
    # Space sharing stretches computation by 16 / 15, and gang scheduling by 1 / (1 - 2.434%).
    assert "| 1 core in 16 | 6.67 | 6.66 |" in printed
    assert re.search(r"\| gang, no skew \| 2\.(49|50) \| 2\.(49|50) \|", printed)


@pytest.mark.parametrize(
    ("hertz", "detour", "factor"),
    [
        (1000, "16us", 1.40),
        (1000, "50us", 2.77),
        (100, "16us", 1.21),
        (100, "100us", 3.24),
        (100, "200us", 6.27),
        (10, "16us", 1.12),
        (10, "50us", 1.57),
        (10, "100us", 2.30),
        (10, "200us", 4.14),
        (10, "2.5ms", 68),
    ],
)
def test_the_median_factor_on_32768_ranks(hoefler, hertz, detour, factor):
    found = hoefler.factors(32_768, dt.Periodic(1 / hertz, detour), 41)
    assert np.median(found) == pytest.approx(factor, rel=0.05)


def test_the_factor_13_is_a_maximum(hoefler):
    found = hoefler.factors(32_768, dt.Periodic("1ms", "200us"), 200)
    assert np.quantile(found, [0.25, 0.5, 0.75]) == pytest.approx([10.80, 11.06, 11.37], rel=0.05)
    assert found.max() == pytest.approx(13, rel=0.1)


def gain(hoefler, ranks, noise):
    usual, faster = (hoefler.times(ranks, noise, 41, hoefler.network(s)) for s in (1, 10))
    return np.median(usual) / np.median(faster)


def test_a_faster_network_stops_helping(hoefler):
    assert gain(hoefler, 16, hoefler.RARE) == pytest.approx(1.69, abs=0.005)
    assert gain(hoefler, 32_768, hoefler.RARE) < 1.05


def test_the_shape_of_real_noise_matters_more_than_its_share(hoefler, data, daint):
    alps = dt.Trace(data("netgauge-noise/alps.out"))
    assert gain(hoefler, 32_768, alps) < 1.2
    factors = [np.median(hoefler.factors(32_768, trace, 41)) for trace in (alps, daint)]
    assert factors == pytest.approx([703 / 157.65, 223 / 157.65], rel=0.05)


def test_co_scheduling_leaves_only_the_serial_cost(hoefler):
    for noise in (hoefler.RARE, hoefler.TICK):
        assert np.median(hoefler.factors(512, noise.replace(skew=0), 41)) == pytest.approx(1)
    loop = dt.Experiment(
        dt.Machine(4096, network=hoefler.CNL), dt.BSP("1ms", 1000, dt.Allreduce(1))
    )
    apart, aligned = (dt.run(loop.replace(noise=[hoefler.RARE.replace(skew=s)])) for s in (None, 0))
    assert apart.slowdown == pytest.approx(5.8, rel=0.05)
    assert 1.024 <= aligned.slowdown <= 1.028
