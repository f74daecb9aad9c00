"""The advice, against closed forms and against long runs with other seeds."""

import json
import math

import numpy as np
import pytest
from support.command import detour
from support.studies import ANALYTICS, USUAL, study

import detour as dt
from detour.analysis import advise
from detour.analysis._advice import trials
from detour.analysis._advice.crew import Crew

LOAD = 0.0244
RANKS = 128


def small(compute="100ms", **more):
    return study(4, compute, **{"enclaves": [ANALYTICS]} | more)


def rerun(experiment, scheduler, ranks=RANKS, iterations=3000):
    large = experiment.replace(
        machine=experiment.machine.replace(nodes=ranks),
        app=experiment.app.replace(iterations=iterations),
        scheduler=scheduler,
    )
    return np.mean([dt.run(large.replace(seed=9000 + i), workers=1).slowdown for i in range(5)])


def ask(experiment, tolerance="5%", ranks=RANKS, **more):
    return advise(experiment, tolerance=tolerance, ranks=ranks, workers=1, **more)


@pytest.fixture(scope="module")
def ideal():
    return ask(small(), ranks=1024, tick=0)


def test_under_an_ideal_barrier_the_options_follow_the_closed_forms(ideal):
    assert list(ideal.options)[:6] == [
        "best_effort",
        "fair",
        "quota",
        "edf",
        "space_shared",
        "gang",
    ]
    assert (ideal.load, ideal.noise_slowdown) == (pytest.approx(LOAD), 1)
    assert ideal.options["best_effort"].slowdown == pytest.approx(2.22)
    assert not ideal.options["best_effort"].suffices
    space = ideal.options["space_shared"]
    assert space.scheduler == dt.SpaceShared(1, of=32)
    assert space.slowdown == pytest.approx(32 / 31)
    assert space.enclaves["analytics"].delay.mean == pytest.approx(31 * 0.122)

    def edf_cost(period, share=0.03):
        return math.ceil(0.1 / (period * (1 - share))) * period * share / 0.1

    edf = ideal.options["edf"]
    period = edf.scheduler.period
    assert ideal.best is edf
    assert edf.scheduler == dt.EDF(period, 0.03)
    assert edf.slowdown == pytest.approx(1 + edf_cost(period))
    assert edf_cost(period) <= 0.05 < edf_cost(2 * period)
    slices = math.ceil(0.122 / (0.03 * period))
    assert edf.enclaves["analytics"].delay.max == pytest.approx((slices - 1) * 0.97 * period)
    load = ideal.space_wins_from_load
    assert edf_cost(period, load - 0.001) < 1 / 31 <= edf_cost(period, load)


def test_the_gang_skew_follows_the_spread_of_the_bursts():
    """Short iterations stall from the first node's burst to the end of the last one's."""
    advice = ask(small("2ms"), ranks=64)
    spread = np.ptp(np.random.default_rng(0).normal(size=(5000, 64)), axis=1).mean()

    def skew_at(slowdown):
        return (5 * (1 - 1 / slowdown) - 0.122) / spread

    gang = advice.options["gang"]
    assert 0.6 * skew_at(1.05) <= gang.scheduler.skew <= skew_at(1.05)
    assert gang.enclaves["analytics"].delay.max == 0
    assert advice.space_wins_from_skew == pytest.approx(skew_at(32 / 31), rel=0.4)


@pytest.mark.parametrize(
    "experiment",
    [
        small(network=USUAL, noise=[dt.Periodic("4ms", "10us")]),
        small(dt.Normal("50ms", "2ms"), enclaves=[dt.Enclave("a", dt.Poisson("1s", "20ms"))]),
    ],
    ids=["noise and a network", "random times"],
)
def test_the_advice_holds_for_other_seeds_and_is_not_timid(experiment):
    advice = ask(experiment, ranks=64, tick=0)
    for name in ("edf", "gang", "space_shared"):
        option = advice.options[name]
        again = rerun(experiment, option.scheduler, 64)
        assert option.suffices
        assert again <= 1.05
        assert again == pytest.approx(option.slowdown, abs=option.high - option.low + 0.002)
    edf, gang = (advice.options[name].scheduler for name in ("edf", "gang"))
    assert rerun(experiment, edf.replace(period=3 * edf.period), 64) > 1.05
    assert rerun(experiment, gang.replace(skew=3 * gang.skew), 64) > 1.05


@pytest.mark.parametrize("scheduler", [dt.Gang("10ms"), dt.EDF("10ms", 0.03, skew="200us")])
def test_a_shortened_period_gives_the_slowdown_of_the_whole_one(monkeypatch, scheduler):
    monkeypatch.setattr(trials, "_CONDENSE", 0)
    whole = study(64, "1ms", network=USUAL, enclaves=[ANALYTICS], noise=[dt.Periodic("1ms", "5us")])
    truth = rerun(whole, scheduler, 64, 50_000)
    found = trials.Trials(whole, 1.05, Crew(1)).confirmed(whole.replace(scheduler=scheduler), 1.05)
    assert "period cut" in found.evidence
    assert found.slowdown - 1 == pytest.approx(truth - 1, rel=0.06)


def test_edf_is_aligned_where_only_that_suffices():
    quick = small("1ms", enclaves=[dt.Enclave("a", dt.Periodic("100ms", "2.44ms"))])
    advice = ask(quick, shortest_period="10ms", tick=0)
    assert not advice.options["edf"].suffices
    aligned = advice.options["aligned_edf"]
    assert aligned.suffices
    assert 0 < aligned.scheduler.skew < 0.001
    assert rerun(quick, aligned.scheduler) <= 1.05


def test_a_light_load_needs_no_scheduler():
    advice = ask(small(enclaves=[dt.Enclave("a", dt.Periodic("50ms", "0.1ms"))]), ranks=16)
    assert advice.best.scheduler == dt.BestEffort()
    assert "use best effort" in advice.answer


def test_it_says_when_nothing_suffices():
    advice = ask(small(), "1%", 16)
    assert advice.best is None
    assert "No scheduler keeps 16 ranks within 1% beside a load of 2.44%" in advice.answer
    assert advice.options["gang"].slowdown == pytest.approx(1 / (1 - LOAD), abs=0.001)
    noisy = ask(small(noise=[dt.Periodic("1ms", "0.1ms")]), ranks=16)
    assert noisy.noise_slowdown == pytest.approx(1 / 0.9, abs=0.001)
    assert "the noise alone" in noisy.answer


def test_several_enclaves_each_keep_up():
    other = dt.Enclave("<b>other", dt.Bursts("1s", 5, "20ms", "1ms"))
    advice = ask(small(enclaves=[ANALYTICS, other], cores=2), "25%", 16, cores_per_node=16)
    assert advice.options["space_shared"].scheduler == dt.SpaceShared(2, of=16)
    edf = advice.options["edf"]
    assert [own.utilization for own in edf.scheduler.reservations] == [0.03, 0.12]
    assert not any(enclave.overloaded for enclave in edf.enclaves.values())
    assert "&lt;b&gt;other" in advice._repr_html_()


def test_a_machine_too_large_to_simulate_is_predicted(monkeypatch):
    monkeypatch.setattr(trials, "_MOST_RANKS", 100)
    for budget in ("_SEARCH", "_CONFIRM", "LONG"):
        monkeypatch.setattr(trials, budget, 1)
    space = ask(small(), ranks=256).options["space_shared"]
    assert space.evidence.startswith("predicted from 64 ranks")
    assert space.slowdown == pytest.approx(32 / 31)


@pytest.mark.parametrize(
    ("experiment", "options", "message"),
    [
        (small(), {"tolerance": 5}, "tolerance: .*3%"),
        (small(), {"tolerance": "-1%"}, "tolerance: .*negative"),
        (small(), {"ranks": 0}, "ranks: "),
        (small(cores=4), {"ranks": 10}, "do not fill nodes"),
        (small(), {"shortest_period": 0}, "shortest_period: "),
        (small(enclaves=[]), {}, "no work to schedule"),
        (small(0), {}, "takes no time"),
        (small(network=dt.Merlin(dt.Torus((2, 2)))), {}, "LogGOPS"),
        (small(enclaves=[dt.Enclave("b", dt.Busy())], scheduler=dt.EDF(1, 0.1)), {}, "fixed load"),
        ("study.toml", {}, "no Experiment"),
    ],
)
def test_what_cannot_be_advised_on_is_refused(experiment, options, message):
    with pytest.raises(dt.DetourError, match=message):
        advise(experiment, **{"tolerance": "5%"} | options)


def test_the_command_takes_a_study_or_a_result(tmp_path):
    small().to_file(tmp_path / "s.toml")
    dt.run(small(), tmp_path / "r.h5")
    asked = ("--ranks", 16, "--tolerance", "5%", "--workers", 1)
    text = detour("advise", tmp_path / "s.toml", *asked).stdout
    data = json.loads(detour("advise", tmp_path / "r.h5", *asked, "--json").stdout)
    assert text.startswith(data["answer"])
    assert "Space sharing beats gang scheduling" in text
    best = data["options"][data["best"]]
    chosen = dt.Experiment.from_dict(small().to_dict() | {"scheduler": best["scheduler"]})
    assert rerun(small(), chosen.scheduler, 16) <= 1.05


def test_a_notebook_shows_the_notes_below_the_table(ideal):
    assert "Space sharing beats gang scheduling" in ideal._repr_html_()


def test_runs_are_long_enough_to_meet_rare_noise():
    # Each of 16 ranks holds all of them up for 10 s an hour.
    advice = ask(small(noise=[dt.Periodic("1h", "10s")]), ranks=16)
    assert advice.noise_slowdown == pytest.approx((1 - 10 / 3600) ** -16, abs=0.005)


def test_a_load_on_an_idle_thread_never_makes_space_sharing_win():
    load = dt.Enclave("analytics", dt.Periodic("5ms", "500us"), cores="utility")
    app = dt.Tasks(dt.tasks.ForkJoin("1ms"), 20)
    experiment = study(16, cores=4, app=app, enclaves=[load])
    assert dt.analysis.advise(experiment, tolerance="5%").space_wins_from_load is None
