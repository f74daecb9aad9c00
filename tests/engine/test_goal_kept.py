"""A GOAL schedule is parsed once, and kept only while it is of use."""

import gc
import os
import sys

import pytest

import detour as dt
from detour._readers import readings


@pytest.fixture
def parsed(monkeypatch):
    """Each schedule that was parsed."""
    found, read = [], readings.read_schedule

    def noting(*arguments):
        goal, known = read(*arguments)
        found.append(goal)
        return goal, known

    monkeypatch.setattr(readings, "read_schedule", noting)
    return found


def calc_study(path, time, title=""):
    path.write_text(f"{title}num_ranks 1\nrank 0 {{\ncalc {time}\n}}\n")
    app, noise = dt.Goal(path), [dt.Periodic("1us", "100ns"), dt.Periodic("3us", "50ns")]
    return dt.Experiment(dt.Machine(app.ranks, network=dt.LogGOPS(0, 0, 0, 0)), app, noise=noise)


@pytest.mark.parametrize("title", ["", "// The first bytes do not tell the ranks.\n"])
def test_a_run_its_baseline_and_explain_parse_once(tmp_path, parsed, title):
    result = dt.run(calc_study(tmp_path / "a.goal", 90_000, title))
    for _ in range(2):
        assert dt.analysis.explain(result).baseline == result.baseline == 90e-6
    assert len(parsed) == 1


def test_a_schedule_that_has_changed_is_parsed_again(tmp_path):
    study = calc_study(tmp_path / "a.goal", 90_000)
    first, stamp = dt.run(study), study.app.path.stat()
    calc_study(study.app.path, 70_000)
    os.utime(study.app.path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert (first.baseline, dt.run(study).baseline) == (90e-6, 70e-6)
    with pytest.raises(dt.DetourError, match="it has changed since"):
        dt.analysis.explain(first)


def test_only_the_last_schedule_is_kept_and_only_for_its_result(tmp_path, parsed):
    def holders():
        gc.collect()
        unheld = [object()]
        return [sys.getrefcount(parsed[i]) - sys.getrefcount(unheld[0]) for i in range(2)]

    results = [dt.run(calc_study(tmp_path / name, 90_000)) for name in "ab"]
    assert holders() == [0, 1]
    results.clear()
    assert holders() == [0, 0]
