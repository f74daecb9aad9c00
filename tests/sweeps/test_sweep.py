"""A sweep's points are the runs that one would make by hand, and its table tells them."""

import csv
import itertools
import math
import threading
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from support.studies import USUAL, netgauge, same, study

import detour as dt
from detour._sweep import experiments

LOAD = dt.Enclave("analytics", work=dt.Periodic(period="5ms", duration="100us"))
BASE = study(8, network=USUAL, enclaves=[LOAD], seed=3)


@pytest.fixture
def simulated(monkeypatch):
    """The studies that reach an engine."""
    seen, measure = [], experiments.measure
    monkeypatch.setattr(experiments, "measure", lambda s, *a: seen.append(s) or measure(s, *a))
    return seen


@pytest.mark.parametrize("compute", ["1ms", dt.Exponential("1ms")])
@pytest.mark.parametrize(("out", "workers"), [(None, 1), ("s.h5", 3)])
def test_each_point_is_the_run_made_by_hand(tmp_path, compute, out, workers):
    sizes, schedulers, durations = [4, 16], [dt.BestEffort(), dt.Gang("30us")], [1e-4, 2e-4]
    vary = {"machine.nodes": sizes, "scheduler": schedulers}
    vary["enclaves[0].work.duration"] = ["100us", "0.2ms"]
    base = BASE.replace(app=BASE.app.replace(compute=compute))
    found = dt.sweep(base, vary, out and tmp_path / out, seeds=2, workers=workers)
    found = dt.load(tmp_path / out) if out else found
    assert (found.experiment, found.fields, len(found)) == (base, tuple(vary), 16)
    points = itertools.product(sizes, schedulers, durations, [3, 4])
    rows = found.to_pandas().values.tolist()
    for (n, scheduler, duration, seed), result, row in zip(points, found, rows, strict=True):
        load = dt.Enclave("analytics", dt.Periodic(period="5ms", duration=duration))
        own = dt.run(
            study(n, compute, network=USUAL, enclaves=[load], scheduler=scheduler, seed=seed)
        )
        assert same(result, own)
        assert result.experiment == own.experiment
        assert row[:5] == [n, repr(scheduler), duration, seed, n]
        assert row[5:9] == [
            own.runtime,
            own.baseline,
            own.slowdown,
            own.enclaves["analytics"].cpu_share,
        ]
    assert [path.name for path in tmp_path.iterdir()] == ([out] if out else [])


def test_the_table_matches_a_closed_form():
    vary = {"app.compute": np.array([1e-3, 2e-3]), "app.iterations": range(1, 4)}
    table = dt.sweep(study(), vary, baseline=False).to_pandas()
    assert list(table) == [*vary, "seed", "ranks", "runtime", "baseline", "slowdown"]
    assert np.allclose(table.runtime, table["app.compute"] * table["app.iterations"], rtol=1e-12)
    assert np.isnan(table.slowdown).all()


@pytest.mark.parametrize(("compute", "count"), [("1ms", 2), (dt.Exponential("1ms"), 6)])
def test_equal_baselines_are_simulated_once(simulated, compute, count):
    vary = {"machine.nodes": [2, 4], "scheduler": ["BestEffort", dt.Gang()]}
    dt.sweep(study(2, compute, enclaves=[LOAD]), vary, seeds=[5, 1, 9])
    assert sum(not each.enclaves for each in simulated) == count
    assert len(simulated) == 12 + count


def test_points_run_side_by_side(monkeypatch):
    meeting, measure = threading.Barrier(3, timeout=30), experiments.measure
    monkeypatch.setattr(experiments, "measure", lambda *a: (meeting.wait(), measure(*a))[1])
    assert len(dt.sweep(BASE, {}, seeds=6, workers=3, baseline=False)) == 6


def test_a_large_point_gets_most_of_the_cores(monkeypatch):
    threads, measure = {}, experiments.measure

    def noting(study, layout, count, report):
        threads[study.machine.nodes] = count
        return measure(study, layout, 1, report)

    monkeypatch.setattr(experiments, "measure", noting)
    dt.sweep(BASE, {"machine.nodes": [2, 4, 8, 1000]}, workers=8, baseline=False)
    assert (threads[1000], threads[8]) == (7, 1)


@pytest.mark.parametrize(
    "path",
    [
        "enclaves.analytics.work.period",
        "enclaves[analytics].work.period",
        "enclaves['analytics'].work.period",
        "Enclaves.0.Work.Period",
        "enclaves[-1].work.period",
    ],
)
def test_an_enclave_goes_by_name_or_number(path):
    found = dt.sweep(BASE, {path: ["7ms"]})
    assert found[0].experiment.enclaves[0].work.period == found.to_pandas()[path][0] == 0.007


def test_only_the_final_combination_has_to_be_valid():
    base = study(compute=dt.Uniform("1ms", "2ms"))
    found = dt.sweep(base, {("app.compute.low", "app.compute.high"): [(3, 4), ("1us", "2us")]})
    assert [r.experiment.app.compute for r in found] == [dt.Uniform(3, 4), dt.Uniform(1e-6, 2e-6)]


def test_a_part_and_its_fields_can_both_vary():
    schedulers = [dt.EDF("1ms", 0.5), {"kind": "EDF", "utilization": 0.25}]
    found = dt.sweep(BASE, {"scheduler.period": ["2ms", "4ms"], "scheduler": schedulers})
    expected = [dt.EDF(period, share) for period in ("2ms", "4ms") for share in (0.5, 0.25)]
    assert [result.experiment.scheduler for result in found] == expected
    assert list(found.to_pandas().scheduler) == [repr(schedulers[0]), "EDF(utilization=0.25)"] * 2


def test_values_are_labelled_with_their_units():
    base = BASE.replace(app=BASE.app.replace(sync=dt.Allreduce(8)), scheduler=dt.EDF("1ms", 0.5))
    vary = {"machine.nodes": 1024, "app.compute": "10ms", "app.sync.size": "64KiB"}
    vary |= {"scheduler.utilization": "7%", "scheduler.skew": None, "noise": []}
    found = dt.sweep(base, {path: [value] for path, value in vary.items()})
    table = found.to_pandas()
    labels = [found._label(path, table[path][0]) for path in vary]
    assert labels == ["1,024", "10 ms", "64 KiB", "7%", "None", "[]"]


@pytest.mark.parametrize(
    ("vary", "more", "message"),
    [
        ({"machine.nnodes": [1]}, {}, "machine.nnodes: .* Did you mean 'nodes'"),
        ({"machine.nodes": [4, 0]}, {}, "with machine.nodes = 0: machine.nodes: 0 is too small"),
        ({"machine.nodes": 4}, {}, "is no list"),
        ({"app.compute": "1ms"}, {}, "is no list"),
        ({"machine.nodes": []}, {}, "no values"),
        ({"machine..nodes": [1]}, {}, "no path"),
        ({3: [1]}, {}, "no path"),
        ({"machine.nodes.x": [1]}, {}, "has no fields"),
        ({"enclaves[1].name": ["x"]}, {}, "from 0 to 0"),
        ({"enclaves.analytic.name": ["x"]}, {}, "Did you mean 'analytics'"),
        ({"noise[0].period": [1]}, {}, "list is empty"),
        ({"scheduler.period": [1]}, {}, "BestEffort has no such field"),
        ({"enclaves.0.name": ["a"], "enclaves[0].name": ["b"]}, {}, "same field"),
        ({("machine.nodes", "app.compute"): [(1,)]}, {}, "one value for each path"),
        ({"app": [BASE.app, dt.Ember("Barrier")]}, {}, "SST alone"),
        ({"seed": [1]}, {}, "as seeds"),
        ({"machine.nodes": itertools.count(1)}, {}, "at most 100,000"),
        ({"machine.nodes": range(1, 999), "app.iterations": range(1, 999)}, {}, "at most 100,000"),
        ([], {}, "no table"),
        ({}, {"seeds": 0}, "seeds: 0 is too small"),
        ({}, {"seeds": [1, 1]}, "twice"),
        ({}, {"workers": 0}, "workers"),
        ({}, {"slurm": "yes"}, "slurm: .* no table"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(tmp_path, simulated, vary, more, message):
    with pytest.raises(dt.DetourError, match=message):
        dt.sweep(BASE, vary, tmp_path / "s.h5", **more)
    assert not simulated
    assert not list(tmp_path.iterdir())


def test_a_failing_point_leaves_the_others(tmp_path):
    for out in (None, tmp_path / "s.h5"):
        with pytest.warns(dt.DetourWarning, match="lacks 1 of 3 points.*memory"):
            found = dt.sweep(BASE, {"app.iterations": [1, 2**50, 2]}, out)
        assert [len(result.intervals) for result in found] == [1, 2]
    assert dt.load(out).missing == found.missing
    with pytest.raises(dt.DetourError, match="every point failed"):
        dt.sweep(BASE, {"app.iterations": [2**50]})


def test_a_points_warning_names_the_point():
    with pytest.warns(dt.DetourWarning, match="1 of 2 points.*utilization = 1%, seed 3.*backlog"):
        dt.sweep(BASE.replace(scheduler=dt.EDF("1ms", 0.5)), {"scheduler.utilization": [0.5, 0.01]})


def test_a_trace_is_stored_once_and_outlives_its_file(tmp_path):
    (tmp_path / "n.out").write_text(netgauge([(1000 * i, 50 + i) for i in range(200)]))
    base = study(noise=[dt.Trace(tmp_path / "n.out")])
    dt.sweep(base, {"noise[0].skew": [None, "1us"]}, seeds=3).save(tmp_path / "s.h5")
    (tmp_path / "n.out").unlink()
    with h5py.File(tmp_path / "s.h5") as file:
        assert len(file["traces"]) == 1
    last = dt.load(tmp_path / "s.h5")[-1]
    assert same(dt.run(last.experiment), last)
    assert last.slowdown > 1


@settings(max_examples=25)
@given(st.text("=+-@ ,;\"'a1(µ|", min_size=1, max_size=6))
def test_a_name_stays_text_in_the_csv(tmp_path, name):
    found = dt.sweep(BASE, {"enclaves[0].name": [name]}, baseline=False)
    found.to_csv(tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        header, row = csv.reader(file, quoting=csv.QUOTE_MINIMAL)
    expected = "'" + name if name.strip()[:1] in ("=", "+", "-", "@") else name
    assert (row[0], header[6], len(row)) == (expected, f"{expected}.cpu_share", len(header))


def test_the_csv_is_the_table_even_with_a_line_break_in_a_name(tmp_path):
    (path := tmp_path / 'a,"b"\n=c.out').write_text(netgauge([(0, 50), (1000, 60)]))
    found = dt.sweep(BASE.replace(noise=[dt.Trace(path)]), {"noise[0].path": [path]}, seeds=2)
    found.to_csv(tmp_path / "t.csv")
    read = pd.read_csv(tmp_path / "t.csv")
    pd.testing.assert_frame_equal(read, found.to_pandas(), rtol=1e-12)
    assert read["noise[0].path"][1] == str(path)


def test_the_first_format_stays_readable():
    found = dt.load(Path(__file__).parents[1] / "formats/sweep-v1.h5")
    assert found.fields == ("machine.nodes",)
    table = found.to_pandas()
    assert table[["machine.nodes", "seed"]].values.tolist() == [[2, 0], [4, 0]]
    for result, runtime in zip(found, table.runtime, strict=True):
        assert math.isclose(result.baseline, 0.005)
        assert result.runtime == runtime
        assert same(dt.run(result.experiment), result)


@pytest.mark.sst
def test_points_run_on_sst(tmp_path):
    base = study(4, "100us", 2, network=dt.Merlin(), enclaves=[LOAD])
    found = dt.sweep(base, {"machine.network.link_bandwidth": ["1GB/s", "2GB/s"]}, tmp_path / "s")
    assert found._label(found.fields[0], 1e9) == "1 GB/s"
    assert same(found[0], dt.run(found[0].experiment))
    assert found[0].baseline > found[1].baseline
    assert "sst" in found[0].versions


@pytest.mark.sst
def test_an_entry_of_a_table_can_vary():
    base = study(2, network=dt.Merlin(), app=dt.Ember("Barrier"))
    found = dt.sweep(base, {'app.parameters["nic.nic2host_lat"]': ["1us", "9us"]})
    assert found[1].experiment.app.parameters == (("nic.nic2host_lat", "9us"),)
    assert found[0].runtime < found[1].runtime
