"""Tables 5.1 to 5.3 of Mondragon's dissertation, in milliseconds, on 512 ranks.

test_closed_forms.py has the same rows under an instant barrier, against their formulas.
"""

import math

import numpy as np
import pytest
from support.studies import FREE, USUAL, study

import detour as dt


def location(network, work, period=10, share=0.03):
    """The 1/e quantile, which is a GEV's location. A fit is degenerate here."""
    busy = [dt.Enclave("busy", dt.Busy())]
    edf = dt.EDF(period / 1e3, share)
    experiment = study(512, work / 1e3, 1000, network=network, enclaves=busy, scheduler=edf)
    return np.quantile(dt.run(experiment, baseline=False).intervals * 1e3, 1 / math.e)


@pytest.mark.parametrize(
    ("work", "paper"),
    [(0.1, 0.60), (1, 1.66), (10, 10.81), (100, 103.49), (1000, 1030.42), (10_000, 10_300.44)],
)
def test_table_5_1_with_a_real_barrier(work, paper):
    assert location(USUAL, work) == pytest.approx(paper, abs=0.3 if work < 100 else 0.005 * paper)


@pytest.mark.parametrize(
    ("period", "share", "paper"),
    [(10, 0.03, 103.5), (100, 0.03, 106.11), (10, 0.05, 105.83), (10, 0.1, 111.95)],
)
def test_tables_5_2_and_5_3_with_short_periods(period, share, paper):
    instant = location(FREE, 100, period, share)
    assert instant == pytest.approx(paper, rel=0.005)
    # Inside a real barrier, the slowest chain of messages meets up to two more slices.
    assert instant < location(USUAL, 100, period, share) < instant + 2 * period * share


@pytest.mark.parametrize(("period", "paper"), [(1000, 146.41), (10_000, 447.49)])
def test_table_5_2_with_long_periods_lies_between_the_two_barriers(period, paper):
    assert location(FREE, 100, period) < paper < location(USUAL, 100, period)
