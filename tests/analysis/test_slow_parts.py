"""What the analysis makes of a machine in which a few ranks are always slow."""

import warnings

import pytest
from support.studies import FREE, study

import detour as dt
from detour.noise._plan import plan


@pytest.mark.parametrize("slow", [0, 17])
def test_a_slow_rank_is_explained_by_its_share_of_all_ranks(slow, tmp_path):
    result = dt.run(study(1000, "5ms", 100, noise=[dt.Slow(0.8, ranks=[slow])]))
    (cause,) = dt.analysis.explain(result).causes
    assert cause.reached == pytest.approx(0.5 / 0.8 - 0.5)
    assert cause.stolen == pytest.approx(result.stolen_time.mean())
    dt.analysis.write_report(result, tmp_path / "run.html")
    assert "noise[0] Slow" in (tmp_path / "run.html").read_text()


@pytest.mark.parametrize("slow", [dt.Slow(0.5, share=0.001), dt.Slow(0.5, ranks=[17])])
def test_a_prediction_holds_the_slow_nodes_of_the_larger_machine(slow):
    small = study(64, dt.Normal("10ms", "0.3ms"), 200, noise=[slow])
    truth = dt.run(small.replace(machine=small.machine.replace(nodes=4096))).runtime
    with pytest.warns(dt.DetourWarning, match="always slow"):
        fitted = dt.analysis.predict(dt.run(small), 4096, method="gev")
    assert fitted.low <= truth <= fitted.high
    assert dt.analysis.predict(dt.run(small), 4096).runtime == pytest.approx(truth, rel=0.02)


def test_an_interval_allows_for_a_slow_node_that_no_run_had():
    plain = study(8, "10ms", 200)
    rare = dt.compare(
        {"plain": plain, "rare": plain.replace(noise=[dt.Slow(0.5, share=0.002)])}, seeds=5
    )["rare"]
    assert set(rare.runtimes) == {2}
    assert rare.high >= 2 * (1 + 8 * 0.002) - 1e-9


def test_a_profile_keeps_the_share_and_the_ranks_that_it_is_given():
    def slowdown(noise, ranks):
        with warnings.catch_warnings(action="ignore"):
            return dt.analysis.noise_profile(noise, ranks, intervals=["1ms"]).slowdowns[0]

    large = dt.Experiment(
        dt.Machine(100_000, network=FREE), dt.BSP(1, 1), noise=[dt.Slow(0.5, share=1e-5)]
    )
    assert slowdown(large, 1024) < 1.1
    assert slowdown([dt.Slow(0.5, ranks=[1000])], 4096) == pytest.approx(2)


def test_single_ranks_cannot_be_injected():
    with pytest.raises(dt.DetourError, match="cannot tell a core's rank"):
        plan([dt.Slow(0.8, ranks=[1])], 2, 10**8, 0)
