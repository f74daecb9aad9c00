"""The plots show the data that they are given, and names as they are written."""

import dataclasses
import io
import math
import xml.etree.ElementTree as ET

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import detour as dt
from detour import analysis
from detour._base.stored import stored_samples
from detour._results.detours import Detours

NAMES = ["_hidden", "$\\nosuchcommand$", "a $ b \\$ <i>"]
FREE = dt.LogGOPS(L=0, o=0, g=0, G=0)
STUDY = dt.Experiment(
    dt.Machine(8, network=FREE),
    dt.BSP("1ms", 40),
    enclaves=[dt.Enclave("analytics", dt.Periodic("10ms", "500us"))],
)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def sweep():
    vary = {"machine.nodes": [16, 2, 4], "scheduler": [dt.BestEffort(), dt.SpaceShared(1, 5)]}
    return dt.sweep(STUDY, vary=vary, seeds=3, workers=1)


@pytest.fixture(scope="module")
def fit():
    return analysis.fit_gev(np.random.default_rng(1).gumbel(10, 2, 99))


@pytest.fixture(scope="module")
def profile():
    return analysis.noise_profile(dt.Periodic("4ms", "10us"), ranks=16)


def texts(ax):
    """What the drawn picture says."""
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(drawn := io.StringIO(), format="svg")
    found = ET.fromstring(drawn.getvalue()).findall(".//{*}text")
    return [(element.text or "").removeprefix("\u200b") for element in found]


def slowdowns(sweep, nodes, scheduler):
    return [
        r.slowdown
        for r in sweep
        if r.experiment.machine.nodes == nodes and isinstance(r.experiment.scheduler, scheduler)
    ]


def extent(collection, x):
    vertices = np.concatenate([path.vertices for path in collection.get_paths()])
    heights = vertices[vertices[:, 0] == x, 1]
    return heights.min(), heights.max()


def test_scaling_has_a_line_for_each_scheduler_with_students_band(sweep, ax):
    assert analysis.plot_scaling(sweep, ax) is ax
    best_effort, shared = ax.lines
    assert list(shared.get_xdata()) == [2, 4, 16]
    assert shared.get_ydata() == pytest.approx(5 / 4)
    runs = slowdowns(sweep, 16, dt.BestEffort)
    assert best_effort.get_ydata()[-1] == pytest.approx(np.mean(runs))
    interval = stats.t.interval(0.95, 2, np.mean(runs), stats.sem(runs))
    assert extent(ax.collections[0], 16) == pytest.approx(interval)
    assert {"BestEffort()", "SpaceShared(cores=1, of=5)", "+20%"} <= set(texts(ax))


def test_fields_that_change_with_the_scale_stay_on_one_line(ax):
    vary = {("machine.nodes", "app.iterations"): [(2, 10), (4, 20)]}
    (line,) = analysis.plot_scaling(dt.sweep(STUDY, vary=vary, workers=1), ax).lines
    assert list(line.get_xdata()) == [2, 4]


def test_a_prediction_without_an_upper_bound_is_marked(ax):
    near = analysis.Prediction(ranks=64, runtime=3, low=2.5, high=4, baseline=2, method="gev")
    far = dataclasses.replace(near, ranks=2**20, runtime=6, high=math.inf)
    analysis.plot_scaling([far, near], ax)
    assert list(ax.lines[0].get_ydata()) == [1.5, 3]
    assert extent(ax.collections[0], 64) == (1.25, 2)
    assert {"no upper bound", "1,048,576"} <= set(texts(ax))


def test_a_heat_map_holds_the_means_with_numbers_in_order(sweep, ax):
    analysis.plot_heat_map(sweep, "machine.nodes", "scheduler", ax=ax)
    expected = [
        [np.mean(slowdowns(sweep, nodes, scheduler)) for nodes in (2, 4, 16)]
        for scheduler in (dt.BestEffort, dt.SpaceShared)
    ]
    assert np.allclose(ax.images[0].get_array(), expected)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2", "4", "16"]
    assert texts(ax).count("+25%") >= 3


def test_a_box_of_a_million_values_keeps_its_quartiles_and_extremes(ax):
    values = np.random.default_rng(2).pareto(2, 10**6) + 1
    analysis.plot_boxes({"ranks": values}, ax)
    box = ax.patches[0].get_path().vertices[:, 0]
    assert (box.min(), box.max()) == pytest.approx(np.quantile(values, [0.25, 0.75]))
    drawn = np.concatenate([line.get_xdata() for line in ax.lines])
    assert (drawn.min(), drawn.max()) == (values.min(), values.max())
    assert len(drawn) < 1000


@pytest.mark.parametrize("value", ["intervals", "stolen_time", "slowdown", "analytics.delay.max"])
def test_a_sweep_has_a_box_for_each_point(sweep, ax, value):
    assert len(analysis.plot_boxes(sweep, ax, value=value).patches) == 6
    assert "nodes = 16, BestEffort()" in texts(ax)


def test_a_huge_trace_is_thinned_without_losing_a_lone_detour(ax):
    rows = np.column_stack((np.arange(2 * 10**6) * 10**9, np.full(2 * 10**6, 10**6)))
    rows[1_234_567, 1], rows[77, 1], rows[5, 1] = 10**8, 10**4, 0
    with stored_samples([rows]):
        trace = dt.Trace("huge.out")
    (dots,) = analysis.plot_detours(trace, ax).lines
    assert len(dots.get_xdata()) < 1000
    assert {(1234.567, 1e-4), (0.077, 1e-8)} <= set(map(tuple, dots.get_xydata()))


def test_a_periodic_source_shows_its_period_and_duration(ax):
    (dots,) = analysis.plot_detours(dt.Periodic("4ms", "10us"), ax).lines
    assert np.diff(dots.get_xdata()) == pytest.approx(4e-3)
    assert dots.get_ydata() == pytest.approx(1e-5)
    assert "Periodic, 0.25% of a core" in texts(ax)


def test_return_levels_and_quantiles_are_scipys(fit):
    law = stats.genextreme(-fit.shape, fit.location, fit.scale)
    curve, observed = analysis.plot_return_levels(fit, Figure().subplots()).lines
    assert curve.get_ydata() == pytest.approx(law.isf(1 / curve.get_xdata()))
    assert tuple(observed.get_xydata()[-1]) == (100, fit.maxima.max())
    ax = analysis.plot_qq(fit, Figure().subplots())
    x, y = ax.lines[1].get_xydata().T
    assert x == pytest.approx(law.ppf(np.arange(1, 100) / 100))
    assert list(y) == sorted(fit.maxima)
    # The largest of n values is below x with the probability F(x)^n.
    band = law.ppf(np.array([0.025, 0.975]) ** (1 / 99))
    assert extent(ax.collections[0], x[-1]) == pytest.approx(band)


def test_a_noise_profile_is_drawn_as_it_is(profile, ax):
    (line,) = analysis.plot_noise_profile(profile, ax).lines
    assert np.array_equal(line.get_xydata().T, [profile.intervals, profile.slowdowns])
    assert "1 ms" in texts(ax)


def bars(ax, label):
    (found,) = (c for c in ax.collections if c.get_label() == label)
    return np.array([(p.vertices[:, 0].min(), p.vertices[:, 0].max()) for p in found.get_paths()])


def test_a_timeline_shows_the_time_that_was_stolen(ax):
    result = dt.run(STUDY, timeline=True)
    analysis.plot_timeline(result, ax, ranks=[3], start=0, end=result.finish_times[3])
    assert np.diff(bars(ax, "analytics")).sum() == pytest.approx(result.stolen_time[3])
    assert len(bars(ax, "compute")) == 40


def test_a_timeline_of_a_long_run_shows_its_longest_iteration(ax):
    study = STUDY.replace(app=dt.BSP(dt.Exponential("1s"), 3000), noise=[dt.Periodic("1ms", "1us")])
    result = dt.run(study, timeline=2, baseline=False)
    low, high = analysis.plot_timeline(result, ax).get_xlim()
    end = result.intervals[: result.intervals.argmax() + 1].sum()
    assert low < end - result.intervals.max() < end < high < low + result.runtime / 100


@pytest.mark.parametrize("scheduler", [dt.BestEffort(), dt.EDF("2ms", "20%")], ids=repr)
def test_the_detours_of_a_stretch_are_those_of_the_whole_run(scheduler):
    noise = [dt.Poisson("1ms", "400us"), dt.Periodic("3ms", "700us")]
    model = Detours(STUDY.replace(noise=noise, scheduler=scheduler))
    end = 10**11
    whole = model.of(1, end)
    for begin in np.random.default_rng(3).integers(0, end, 50).tolist():
        expected = whole[whole[:, 2] > begin]
        expected[:, 1] = np.maximum(expected[:, 1], begin)
        assert np.array_equal(model.of(1, end, begin), expected)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text(name, profile):
    study = STUDY.replace(enclaves=[STUDY.enclaves[0].replace(name=name)])
    result = dt.run(study, timeline=True)
    for plot, data in (
        (analysis.plot_scaling, {name: result}),
        (analysis.plot_boxes, {name: result}),
        (analysis.plot_noise_profile, {name: profile}),
        (analysis.plot_timeline, result),
    ):
        assert name in texts(plot(data, Figure().subplots()))
    named = dt.sweep(
        STUDY, vary={"enclaves[0].name": [name, "b"], "machine.nodes": [2, 4]}, workers=1
    )
    assert name in texts(analysis.plot_heat_map(named, *named.fields, ax=Figure().subplots()))


def test_without_axes_a_plot_makes_its_own_and_sets_no_style(fit):
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    before = dict(mpl.rcParams)
    first, second = analysis.plot_qq(fit), analysis.plot_return_levels(fit)
    assert first.figure is not second.figure
    assert dict(mpl.rcParams) == before
    plt.close("all")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda s: analysis.plot_scaling([]), "nothing to plot"),
        (lambda s: analysis.plot_scaling("run.h5"), "no Result or Prediction"),
        (lambda s: analysis.plot_scaling(dt.run(STUDY, baseline=False)), "no baseline"),
        (lambda s: analysis.plot_scaling(s, ax="left"), "no matplotlib Axes"),
        (lambda s: analysis.plot_boxes({"a": [1, math.nan]}), r"a\[1\]: it is nan"),
        (lambda s: analysis.plot_boxes(s[0], value="interval"), "Did you mean 'intervals'"),
        (lambda s: analysis.plot_detours(dt.Busy()), "no detours"),
        (lambda s: analysis.plot_qq(analysis.GEV(0, 0, 1)), "no maxima"),
        (lambda s: analysis.plot_return_levels([1, 2]), "no GEV"),
        (lambda s: analysis.plot_noise_profile(s[0]), "no NoiseProfile"),
        (lambda s: analysis.plot_heat_map(s, "machine.node", "scheduler"), "mean 'machine.nodes'"),
        (lambda s: analysis.plot_heat_map(s, *s.fields, "runtim"), "Did you mean 'runtime'"),
        (lambda s: analysis.plot_timeline(s[0]), "no timeline"),
        (lambda s: analysis.plot_timeline(dt.run(STUDY, timeline=1), ranks=[5]), "not recorded"),
        (lambda s: analysis.plot_timeline(dt.run(STUDY, timeline=1), start="1h"), "nothing lies"),
    ],
)
def test_a_mistake_is_named(sweep, draw, message):
    with pytest.raises(dt.DetourError, match=message):
        draw(sweep)
