"""Designs side by side, against closed forms and against the runs that they are made of."""

import json

import numpy as np
import pytest
from scipy import stats
from support.command import detour
from support.studies import FREE, study

import detour as dt

STEP = dt.BSP(dt.Compute("80ms", divided=True), 20)


def design(threads, **machine):
    return dt.Experiment(
        dt.Machine(4, threads_per_rank=threads, node=dt.Node(8, smt=2), network=FREE, **machine),
        STEP,
        noise=[dt.Periodic("1ms", "100us")],
    )


DESIGNS = {
    "shared": design(8),
    "reserved": design(7, system=dt.Reserved(1)),
    "<b>sibling": design(8, system=dt.Sibling(0.6)),
}


@pytest.fixture(scope="module")
def ranked():
    return dt.compare(DESIGNS, seeds=3, workers=1)


def test_designs_are_ranked_by_runtime_so_a_core_that_is_given_up_counts(ranked):
    expected = {"<b>sibling": 0.2 / 0.96, "shared": 0.2 / 0.9, "reserved": 1.6 / 7}
    assert list(ranked) == list(expected)
    assert [ranked[name].runtime for name in ranked] == pytest.approx(
        [*expected.values()], rel=0.01
    )
    assert ranked["reserved"].slowdown == 1
    assert ranked["reserved"].node_hours == pytest.approx(4 * 1.6 / 7 / 3600)
    assert ranked.answer.startswith("“<b>sibling” is fastest")


def test_paired_seeds_show_a_difference_that_is_far_below_the_spread():
    first = study(4, dt.Exponential("1ms"), 10, seed=5)
    second = first.replace(noise=[dt.Periodic("10us", "100ns")])
    found = dt.compare({"noisy": second, "quiet": first}, seeds=8, workers=1)
    noisy, quiet = found["noisy"], found["quiet"]
    assert quiet.runtimes == tuple(dt.run(first.replace(seed=5 + i)).runtime for i in range(8))
    assert noisy.low < quiet.runtime
    assert noisy.tied_with == ()
    low, high = stats.ttest_rel(noisy.runtimes, quiet.runtimes).confidence_interval()
    assert noisy.behind == pytest.approx(1 / 99, rel=0.01)
    assert noisy.behind_high - noisy.behind_low == pytest.approx(
        (high - low) / quiet.runtime, rel=0.5
    )


def test_designs_that_differ_only_by_chance_are_mostly_tied():
    noise = [dt.Poisson("1ms", "50us"), dt.Periodic("1ms", "1ps")]
    ties = []
    for seed in range(0, 400, 10):
        one = study(4, "1ms", 30, noise=noise, seed=seed)
        found = dt.compare({"a": one, "b": one.replace(noise=noise[::-1])}, seeds=10, workers=1)
        ties.append("cannot be told apart" in found.answer)
        assert ties[-1] == (found["a"].tied_with == ("b",))
    assert np.mean(ties) >= 0.85


def test_it_warns_of_designs_that_do_unequal_work():
    app = dt.BSP("10ms", 2)
    with pytest.warns(dt.DetourWarning, match="'reserved' computes only 87.5%"):
        dt.compare({name: each.replace(app=app) for name, each in DESIGNS.items()}, seeds=2)


def test_the_table_the_plot_and_the_report(ranked, tmp_path):
    assert ranked.to_pandas().runtime.is_monotonic_increasing
    axes = dt.analysis.plot_comparison(ranked)
    assert [label.get_text() for label in axes.get_yticklabels()] == list(ranked)
    dt.analysis.write_report(ranked, tmp_path / "designs.html")
    for page in ((tmp_path / "designs.html").read_text(), ranked._repr_html_()):
        assert "&lt;b&gt;sibling" in page
        assert "<b>sibling" not in page


def test_the_command_names_designs_after_their_files(tmp_path):
    for name in ("shared", "reserved"):
        DESIGNS[name].to_file(tmp_path / f"{name}.toml")
    asked = ("compare", "reserved.toml", "shared.toml", "--seeds", 2)
    data = json.loads(detour(*asked, "--json", cwd=tmp_path).stdout)
    assert [each["name"] for each in data["designs"]] == ["shared", "reserved"]
    assert detour(*asked, "--report", "r.html", cwd=tmp_path).stdout.startswith(data["answer"])
    assert "node-hours" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("designs", "options", "message"),
    [
        ({"a": study()}, {}, "not two"),
        ([study(), study()], {}, "by name"),
        ({"a": study(), "b": "b.toml"}, {}, "no Experiment"),
        ({"a": study(), "b": study(compute=0)}, {}, r"designs\['b'\]: .*no time"),
        (DESIGNS, {"seeds": 1}, "seeds: "),
    ],
)
def test_what_cannot_be_compared_is_refused(designs, options, message):
    with pytest.raises(dt.DetourError, match=message):
        dt.compare(designs, **options)
