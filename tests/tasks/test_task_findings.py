"""The findings of Shipman and others, on the tables that examples/task_runtimes.py prints."""

import functools
import runpy
from pathlib import Path

import pytest

import detour as dt
from detour import tasks

ROOT = Path(__file__).parents[2]
EXAMPLE = runpy.run_path(ROOT / "examples/task_runtimes.py")
WORKERS, TAKEN = 16, 0.4
STATIC, BALANCED = 1 / (1 - TAKEN), WORKERS / (WORKERS - TAKEN)


@functools.cache
def table(name):
    return list(EXAMPLE[name]())


def test_balancing_recovers_most_of_what_noise_on_one_core_costs():
    for _, short, long, *static in table("balancing"):
        assert static == pytest.approx([STATIC] * 2, rel=0.005)
        assert short == pytest.approx(long, rel=0.01)
        assert BALANCED <= long < 1 + (STATIC - 1) / 10
    assert long == pytest.approx(BALANCED, rel=0.005)


def test_the_calibration_fits_table_1_under_both_signatures():
    ours = [row[2::2] for row in table("calibration")]
    paper = [(6.007, 6.01), (6.373, 7.3), (6.337, 7.27)]
    assert ours == [pytest.approx(row, rel=0.01) for row in paper]
    assert ours[1] == pytest.approx(ours[2], rel=0.01)


def test_a_small_window_loses_the_tolerance():
    rows = {window: rest for window, *rest in table("windows")}
    # From a separate list scheduler, for 256 chains of 20 ms tasks.
    for window, expected in {1024: 1.026, 128: 1.026, 32: 1.026, 24: 1.046, 16: 1.135}.items():
        assert rows[window][0] == pytest.approx(expected, rel=0.005)
    assert rows[16][1] - 1 > 5 * (rows[1024][1] - 1)


def test_a_window_below_the_cores_costs_more_than_the_noise():
    for window, _, _, quiet, noisy in table("windows"):
        assert quiet == pytest.approx(6 * max(1, WORKERS / window), rel=0.005)
        assert window >= WORKERS or quiet - 6 > noisy - quiet


def test_noise_on_a_runtime_thread_matters_once_it_makes_that_the_bottleneck():
    hurt = set()
    for _, _, _, *shares, on_worker, on_utility, on_communication in table("runtime_threads"):
        for thread, slowdown in enumerate((on_utility, on_communication)):
            needed = float(shares[thread].rstrip("%")) / 100 / (1 - TAKEN)
            assert slowdown == pytest.approx(max(1, needed), rel=0.03)
            assert (slowdown > on_worker) == (needed > 1)
            hurt.add((thread, needed > 1))
    assert len(hurt) == 4


def test_at_scale_the_bulk_synchronous_version_suffers_far_more():
    rows = [row[3:] for row in table("scale") if row[:2] == ("Stencil, 4 ms", "all cores")]
    in_bulk = [row[2] for row in rows]
    assert in_bulk == sorted(in_bulk)
    assert in_bulk[-1] - 1 > 10 * (rows[-1][0] - 1)
    assert all(dynamic < 1.1 for dynamic, _, _ in rows)


def test_among_many_cores_every_bulk_synchronous_step_waits_for_one_detour():
    app = dt.Tasks(tasks.Stencil("4ms", pieces=4), 20, mapping="bulk-synchronous")
    noise = dt.Periodic("100ms", "2.5ms", cores="application")
    result = EXAMPLE["run"](app, noise, 64, EXAMPLE["FREE"])
    assert result.slowdown == pytest.approx(1 + 2.5 / 4, rel=0.005)


def test_phases_far_longer_than_a_detour_amplify_nothing():
    rows = [row[3:] for row in table("scale") if row[:2] == ("S3D, 6 s", "all cores")]
    assert rows == [pytest.approx([1 / 0.975] * 3, rel=0.005)] * 2


def test_the_manual_shows_todays_tables(capsys):
    page = (ROOT / "docs/models/reproduced.md").read_text()
    for header, rows in EXAMPLE["TABLES"].items():
        EXAMPLE["print_table"](header, table(rows.__name__))
        assert capsys.readouterr().out in page
