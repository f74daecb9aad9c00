"""`detour sweep` and its grids."""

import json
from pathlib import Path

import pandas as pd
import pytest
from support.command import detour
from test_sweep import BASE

import detour as dt
from detour._sweep.text import parse_slurm, parse_vary, read_grid_file

TESTS = Path(__file__).parents[1]


@pytest.fixture
def here(tmp_path):
    BASE.to_file(tmp_path / "s.toml")
    return tmp_path


def test_the_command_gives_what_python_gives(here):
    options = ["--vary", "machine.nodes=2,4", "--vary", 'scheduler=BestEffort,{kind="Gang"}']
    ran = detour("sweep", "s.toml", *options, "--seeds", 2, "--csv", "t.csv", cwd=here)
    vary = {"machine.nodes": [2, 4], "scheduler": [dt.BestEffort(), dt.Gang()]}
    table = dt.sweep(BASE, vary, seeds=2).to_pandas()
    pd.testing.assert_frame_equal(pd.read_csv(here / "t.csv"), table)
    assert f"{table.slowdown[:2].mean():.4f}" in ran.stdout.splitlines()[1]
    assert ran.stdout.startswith(detour("show", "s-sweep.h5", "--csv", "u.csv", cwd=here).stdout)
    assert (here / "u.csv").read_text() == (here / "t.csv").read_text()
    points = json.loads(detour("show", "s-sweep.h5", "--json", cwd=here).stdout)["points"]
    assert [point["runtime"] for point in points] == list(table.runtime)


def test_a_failing_point_gives_status_2_and_the_rest(here):
    vary = f"app.iterations=1,{2**50}"
    ran = detour("sweep", "s.toml", "--vary", vary, "--csv", "t.csv", cwd=here, status=2)
    assert "lacks 1 of 2 points" in ran.stderr
    assert list(pd.read_csv(here / "t.csv")["app.iterations"]) == [1]


def test_the_table_does_not_replace_the_study(here):
    ran = detour("sweep", "s.toml", "--seeds", 2, "--csv", "s.toml", cwd=here, status=2)
    assert "replaces an input" in ran.stderr
    assert dt.Experiment.from_file(here / "s.toml") == BASE


def test_options_are_read_as_people_write_them():
    options = ["a=1, 2.5,10ms,none", 'b["x=,"].c="1,2",{kind="Gang", skew=0}', "d,e=[1ms,3%],[2,4]"]
    assert parse_vary(options) == {
        "a": [1, 2.5, "10ms", None],
        'b["x=,"].c': ["1,2", {"kind": "Gang", "skew": 0}],
        ("d", "e"): [["1ms", "3%"], [2, 4]],
    }
    assert parse_slurm(["mem_gb=4", "slurm_time=01:30:00"]) == {
        "mem_gb": 4,
        "slurm_time": "01:30:00",
    }


@pytest.mark.parametrize("options", [["a"], ["a=1,,2"], ["a=1,024"], ["a={b=c}"], ["a=1", "a=2"]])
def test_a_doubtful_option_is_refused(options):
    with pytest.raises(dt.DetourError, match="--vary"):
        parse_vary(options)


def test_the_first_grid_format_stays_readable():
    assert read_grid_file(TESTS / "formats/sweep-v1.toml") == {
        "seeds": [1, 5],
        "vary": {
            "machine.nodes": [2, 4],
            "scheduler": [{"kind": "EDF", "period": "1ms", "utilization": "5%"}],
            "scheduler.skew": [None, "1us"],
            ("app.compute", "app.iterations"): [["1ms", 4], ["2ms", 2]],
            "noise[0].path": [str(TESTS / "formats/noise-v1.out")],
        },
        "slurm": {"timeout_min": 60},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "vary: it is missing"),
        ("seed = 3", "Did you mean 'seeds'"),
        ("[vary]\nseeds = 3", "above"),
        ("[vary]\na = [1ms]", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_grid_names_the_file(tmp_path, text, message):
    (tmp_path / "g.toml").write_text(text)
    with pytest.raises(dt.DetourError, match=f"g.toml: .*{message}"):
        read_grid_file(tmp_path / "g.toml")


def test_the_example_grid_runs(here):
    grid = TESTS.parent / "examples/sweeps/schedulers.toml"
    detour("sweep", "s.toml", "--grid", grid, "--vary", "machine.nodes=2", "--seeds", 1, cwd=here)
    kinds = [type(result.experiment.scheduler) for result in dt.load(here / "s-sweep.h5")]
    assert kinds == [dt.BestEffort, dt.Gang, dt.EDF]
