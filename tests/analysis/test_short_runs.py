"""Runs that are shortened, or shorter than a load's period, against closed forms."""

import json

import numpy as np
import pytest
from support.command import detour
from support.studies import FREE, USUAL, study

import detour as dt
from detour import analysis

BURST = dt.Enclave("burst", dt.Periodic("5s", "200ms"))


def shortened(monkeypatch, small, ranks, cost):
    monkeypatch.setattr("detour.analysis._predict.simulate._MOST_COST", cost)
    ahead = analysis.predict(dt.run(small), ranks)
    assert "it ran" in ahead.reason
    return ahead


def on(small, ranks):
    return small.replace(machine=small.machine.replace(nodes=ranks))


@pytest.mark.parametrize(("count", "truth"), [(10**4, 1010), (10**5, 10_030)])
def test_a_detour_that_each_rank_meets_on_its_own_is_not_multiplied(monkeypatch, count, truth):
    app = dt.Loop([dt.Compute("100ms")], count)
    small = study(1, app=app, noise=[dt.Periodic("1h", "10s")])
    ahead = shortened(monkeypatch, small, 4096, 5e5)
    assert ahead.runtime <= truth + 1e-6
    assert ahead.low - 1e-6 <= truth <= ahead.high + 1e-6 < 1.005 * ahead.low


def test_nor_is_one_that_few_ranks_meet(monkeypatch):
    small = study(1, app=dt.Loop([dt.Compute("100ms")], 10**4), noise=[dt.Periodic("10d", "10s")])
    ahead = shortened(monkeypatch, small, 8192, 1e6)
    assert ahead.runtime == pytest.approx(1010, abs=0.2)
    assert 1009 < ahead.low < ahead.high <= 1010


def test_a_wavefront_fills_once(monkeypatch):
    small = study(4, app=dt.Loop([dt.Wavefront("1ms", 8, 1, octants=1)], 200), network=USUAL)
    ahead = shortened(monkeypatch, small, 256, 6e4)
    assert ahead.runtime == pytest.approx(dt.run(on(small, 256)).runtime, rel=1e-9)
    assert ahead.slowdown == 1


def test_a_lead_that_grows_as_a_root_is_followed(monkeypatch):
    small = study(1, app=dt.Loop([dt.Compute(dt.Exponential("1ms"))], 3000))
    ahead = shortened(monkeypatch, small, 512, 1.5e4)
    truth = np.mean([dt.run(on(small, 512).replace(seed=90 + i)).runtime for i in range(5)])
    assert ahead.low < truth < ahead.high < 1.4 * truth


def test_a_wavefronts_computation_can_be_pareto():
    app = dt.Loop([dt.Wavefront(dt.Pareto(5, "1ms"), 8, 2000, octants=1, shape=(1, 1))])
    assert dt.run(study(1, app=app)).runtime == pytest.approx(2.5, rel=0.02)


def test_the_cost_of_work_that_no_run_meets_is_worked_out():
    rare = dt.run(study(2, "1ms", 10, noise=[dt.Periodic("1000s", "1s", skew=0)]))
    ahead = analysis.predict(rare, 4)
    # One start in a thousand lies in a detour, and waits for half of it.
    assert ahead.runtime == pytest.approx(0.01 + 0.001 * (0.01 + 0.5))
    assert ahead.low <= ahead.runtime <= ahead.high < 1.001 * ahead.low
    assert ahead.warnings == ()


@pytest.mark.parametrize(
    "scheduler", [dt.BestEffort(), dt.Gang("100ms"), dt.EDF("100ms", 0.5, skew="10ms")]
)
def test_what_is_worked_out_agrees_with_many_runs(scheduler):
    small = study(4, "50ms", 10, network=USUAL, enclaves=[BURST], scheduler=scheduler)
    runs = [dt.run(small.replace(seed=900 + i), baseline=False).runtime for i in range(300)]
    ahead, error = analysis.predict(dt.run(small), 4), 2.5 * np.std(runs) / 300**0.5
    assert ahead.low - error < np.mean(runs) < ahead.high + error
    assert ahead.high < 1.1 * ahead.low


@pytest.mark.parametrize("app", [dt.BSP("10ms", 10), dt.Loop([dt.Compute("10ms")], 10)])
@pytest.mark.parametrize(
    ("load", "held", "lost"),
    [
        # A start within this loses half of it, and a start just before it loses all.
        ({"noise": [dt.Bursts("600s", 100, "100ms", "1us", skew=0)]}, 10, 5 + 0.1),
        # Within these, a run loses 4 s for each second that it computes.
        ({"noise": [dt.Throttling("600s", "10s", 0.2, skew=0)]}, 10, 0.4),
        (
            {
                "enclaves": [dt.Enclave("a", dt.Periodic("600s", "8s"))],
                "scheduler": dt.EDF("1ms", 0.8, skew=0),
            },
            10,
            0.4,
        ),
    ],
)
def test_a_start_within_work_that_comes_in_pieces_is_counted(app, load, held, lost):
    truth = 0.1 + held / 600 * lost
    ahead = analysis.predict(dt.run(study(4, app=app, **load)), 4)
    assert ahead.low - 2e-4 < truth < ahead.high + 2e-4
    assert ahead.runtime == pytest.approx(truth, rel=0.03)


def test_seeds_that_all_agree_leave_room_for_an_iteration_without_a_detour():
    small = study(64, "1ms", 20, noise=[dt.Periodic("20ms", "1ms")])
    same = [seed for seed in range(30) if dt.run(small.replace(seed=seed)).slowdown == 2][:3]
    mean = dt.sweep(small, {}, seeds=same).means().iloc[0]
    truth = np.mean([dt.run(small.replace(seed=seed)).slowdown for seed in range(100)])
    assert mean.low < truth < mean.slowdown == mean.high == 2


def test_a_check_simulates_what_was_worked_out():
    small = study(8, "50ms", 20, enclaves=[BURST], scheduler=dt.Gang(0))
    ahead = analysis.predict(dt.run(small), 8, check=True)
    assert "worked out" in ahead.reason
    assert "worked out" not in ahead.check.reason
    assert 0 < abs(ahead.error) < 0.02


def test_rare_noise_on_a_core_that_no_task_needs_costs_nothing():
    tasks = dt.Tasks(dt.tasks.ForkJoin(compute="80ms", pieces=64), iterations=10)
    noise = [dt.Periodic("10s", "1s", cores=[8], skew=0)]
    result = dt.run(
        dt.Experiment(dt.Machine(2, ranks_per_node=10, network=FREE), tasks, noise=noise)
    )
    assert analysis.predict(result, 20).slowdown == pytest.approx(1)


def test_advice_for_ranks_that_never_wait_holds_their_own_share():
    rare = dt.Enclave("rare", dt.Periodic("600s", "1s"))
    apart = study(64, app=dt.Loop([dt.Compute("100ms")], 100), enclaves=[rare])
    for name in ("best_effort", "gang"):
        option = analysis.advise(apart, tolerance="5%").options[name]
        assert option.low - 1e-5 <= 600 / 599 <= option.high + 1e-5 < 1.01


def test_advice_counts_a_rare_enclave():
    rare = dt.Enclave("rare", dt.Periodic("600s", "1s"))
    advice = analysis.advise(study(64, "1ms", 100, enclaves=[rare], seed=500), tolerance="5%")
    option = advice.options["best_effort"]
    assert not option.suffices
    # The machine computes while no node works, and at worst their work never overlaps.
    assert option.slowdown == pytest.approx((1 - 1 / 600) ** -64)
    assert option.low <= option.slowdown < option.high == pytest.approx(1 / (1 - 64 / 600))


def test_a_run_says_that_it_is_shorter_than_a_period(tmp_path):
    short = study(64, "50ms", 20, enclaves=[BURST], scheduler=dt.Gang(0))
    with pytest.warns(dt.DetourWarning, match="'burst': the run is shorter than its period of 5 s"):
        result = dt.run(short, tmp_path / "run.h5")
    assert dt.load(tmp_path / "run.h5").warnings == result.warnings
    analysis.write_report(result, tmp_path / "run.html")
    assert "That is a matter of chance" in (tmp_path / "run.html").read_text()
    # These meet the work often, or cannot meet it at all.
    for sound in (
        short.replace(app=dt.BSP("50ms", 200)),
        on(short, 1024).replace(scheduler=dt.BestEffort(), app=dt.BSP("50ms", 5)),
        short.replace(scheduler=dt.SpaceShared(1, 8)),
    ):
        assert dt.run(sound).warnings == ()


def test_a_sweep_whose_seeds_all_miss_the_work_names_no_winner(tmp_path):
    short = study(8, "50ms", 20, network=FREE, enclaves=[BURST], scheduler=dt.Gang(0))
    missing = [seed for seed in range(30) if dt.run(short.replace(seed=seed)).slowdown == 1][:10]
    vary = {"scheduler": [dt.Gang(0), dt.SpaceShared(1, 32)]}
    found = dt.sweep(short, vary, out=tmp_path / "s.h5", seeds=missing)
    gang = found.means().iloc[0]
    assert (gang.seeds, gang.slowdown, gang.low) == (10, 1, 1)
    assert 1 / 0.96 + 0.004 < gang.high < 1.05
    analysis.write_report(found, tmp_path / "s.html")
    page = (tmp_path / "s.html").read_text()
    assert "cannot tell where the slowdown is least" in page
    assert "+0% to +4.8%" in page
    assert "+0.00% to +4.80%" in detour("show", "s.h5", cwd=tmp_path).stdout
    shown = json.loads(detour("show", "s.h5", "--json", cwd=tmp_path).stdout)
    assert shown["means"][0]["high"] == gang.high


def test_one_seed_that_missed_the_work_names_no_winner_either(tmp_path):
    short = study(8, "50ms", 20, enclaves=[BURST], scheduler=dt.Gang(0))
    seed = next(seed for seed in range(30) if dt.run(short.replace(seed=seed)).slowdown == 1)
    found = dt.sweep(short, {"scheduler": [dt.Gang(0), dt.SpaceShared(1, 32)]}, seeds=[seed])
    analysis.write_report(found, tmp_path / "s.html")
    assert "cannot tell where the slowdown is least" in (tmp_path / "s.html").read_text()
