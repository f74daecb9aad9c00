"""The schedulers that follow the application."""

import numpy as np
import pytest
from support.studies import ANALYTICS, USUAL, same, study

import detour as dt
from detour.tasks import ForkJoin

BUSY = dt.Enclave("busy", dt.Busy())
SLOW = dt.LogGOPS(L="1ms", o=0, g=0, G=0)


def test_after_a_collective_all_nodes_run_their_work_together():
    # 46 iterations and one burst take 4.722 s, so no start finds two bursts on one node.
    gang = study(100, "100ms", 960, enclaves=[ANALYTICS], scheduler=dt.AfterCollective(46))
    result = dt.run(gang)
    assert result.slowdown == pytest.approx(1 + 20 * 0.122 / 96)
    assert np.count_nonzero(result.intervals > 0.1001) == 20
    figures = result.enclaves["analytics"]
    assert figures.latency.mean == pytest.approx(4.722 / 2, rel=0.05)
    assert (figures.delay.max, figures.nodes) == (0, 100)


def test_after_every_collective_uncoordinated_work_costs_what_best_effort_does():
    each = study(1024, "100ms", 100, enclaves=[ANALYTICS], scheduler=dt.AfterCollective())
    result = dt.run(each)
    assert result.intervals[1:] == pytest.approx(0.222)
    assert result.enclaves["analytics"].latency.mean == pytest.approx(0.111, rel=0.1)


@pytest.mark.parametrize("handback", [0, 1e-4])
def test_work_fills_the_waits_and_costs_only_the_handback(handback):
    # Two ranks compute for 3 ms and wait 1 ms for each other's message.
    scheduler = dt.WhileWaiting(handback)
    result = dt.run(study(2, "3ms", 50, network=SLOW, enclaves=[BUSY], scheduler=scheduler))
    assert result.runtime == pytest.approx(50 * 0.004 + 49 * handback, rel=1e-12)
    assert result.enclaves["busy"].cpu_share == pytest.approx(0.05 / result.runtime)
    assert result.stolen_time == pytest.approx(0.05 + 49 * handback)


def test_noise_during_a_wait_delays_the_work_and_not_the_application():
    noisy = study(16, "1ms", 50, network=SLOW, noise=[dt.Periodic("100us", "20us")])
    shared = dt.run(noisy.replace(enclaves=[BUSY], scheduler=dt.WhileWaiting()))
    assert shared.finish_times.tolist() == dt.run(noisy).finish_times.tolist()


def test_work_that_has_ended_in_time_costs_no_handback():
    short = dt.Enclave("short", dt.Periodic("40ms", "100us"))
    scheduler = dt.WhileWaiting("1ms")
    result = dt.run(
        study(2, "3ms", 500, network=SLOW, enclaves=[short], scheduler=scheduler, seed=2)
    )
    assert result.slowdown == 1
    assert result.enclaves["short"].cpu_share == pytest.approx(0.0025, rel=0.05)


def test_an_imbalance_is_room_for_the_analytics():
    uneven = study(256, dt.Uniform("80ms", "120ms"), 500, enclaves=[ANALYTICS])
    result = dt.run(uneven.replace(scheduler=dt.WhileWaiting()))
    assert result.slowdown == 1
    assert result.enclaves["analytics"].cpu_share == pytest.approx(0.0244, rel=0.03)


@pytest.mark.parametrize("scheduler", [dt.WhileWaiting(), dt.AfterCollective(1000)])
def test_work_that_never_gets_its_turn_is_reported(scheduler):
    with pytest.warns(dt.DetourWarning, match="'analytics' ran for 0.00%"):
        dt.run(study(8, "100ms", 200, enclaves=[ANALYTICS], scheduler=scheduler))


@pytest.mark.parametrize("scheduler", [dt.WhileWaiting("5us"), dt.AfterCollective(3)])
def test_threads_files_and_causes_agree(tmp_path, scheduler):
    light = dt.Enclave("light", dt.Poisson("5ms", "50us"))
    experiment = study(
        128, dt.Exponential("1ms"), 60, network=USUAL, enclaves=[light], scheduler=scheduler
    ).replace(noise=[dt.Periodic("1ms", "10us")])
    result = dt.run(experiment, tmp_path / "run.h5", workers=1)
    assert same(result, dt.run(dt.load(tmp_path / "run.h5").experiment, workers=2))
    explained = dt.analysis.explain(result, workers=1)
    stolen = result.stolen_time[list(explained.ranks)].mean()
    assert sum(cause.stolen for cause in explained.causes) == pytest.approx(stolen)
    assert dt.analysis.predict(result, 16).method == "simulate"


def test_an_idle_utility_core_takes_the_analytics_for_nothing():
    app = dt.Tasks(ForkJoin("100ms"), 200)
    enclave = ANALYTICS.replace(cores="utility")
    result = dt.run(
        study(16, cores=4, app=app.replace(analysis="1us"), enclaves=[enclave]).replace(
            scheduler=dt.WhileWaiting()
        )
    )
    assert result.slowdown == 1
    assert result.enclaves["analytics"].cpu_share == pytest.approx(0.0244, rel=0.1)
