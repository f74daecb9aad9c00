"""Searches that run side by side."""

import threading
import warnings

import pytest
from support.studies import ANALYTICS, USUAL, study

import detour as dt
from detour.analysis import advise
from detour.analysis._advice import crew


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(crew, "usable_cores", lambda: 4)


@pytest.mark.filterwarnings("ignore::detour.DetourWarning")
def test_the_advice_is_the_same_for_any_number_of_workers():
    noise = [dt.Periodic("10ms", "50us")]
    experiment = study(16, "100ms", network=USUAL, noise=noise, enclaves=[ANALYTICS])
    one = advise(experiment, tolerance="4%", workers=1)
    filters = warnings.filters.copy()
    four = advise(experiment, tolerance="4%", workers=4)
    assert (str(four), four.warnings, [*four.options]) == (str(one), one.warnings, [*one.options])
    assert [o.slowdown for o in four.options.values()] == [o.slowdown for o in one.options.values()]
    assert warnings.filters == filters


@pytest.mark.parametrize("workers", [1, 4])
def test_a_setting_without_effect_is_named_once(workers):
    app = dt.Loop([dt.Compute("100ms", memory="1GB/s"), dt.Allreduce()], 10)
    with pytest.warns(dt.DetourWarning) as caught:
        advise(study(4, app=app, enclaves=[ANALYTICS]), tolerance="5%", workers=workers)
    assert sum("its memory has no limit" in str(each.message) for each in caught) == 1


def test_searches_divide_the_cores_and_give_them_back():
    team, both = crew.Crew(4), threading.Barrier(2, timeout=60)

    def threads():
        seen = team.threads
        both.wait()
        return seen

    assert team.answers([threads, threads], lambda _: None, together=True) == [2, 2]
    assert team.threads == 4


def test_a_search_that_fails_stops_the_others_runs():
    began, finished = threading.Event(), []

    def long():
        began.set()
        endless = study(4096, "1ms", 10**7, network=USUAL, noise=[dt.Periodic("1ms", "5us")])
        finished.append(dt.run(endless, workers=1))

    def failing():
        began.wait()
        raise dt.DetourError("no")

    with pytest.raises(dt.DetourError, match="no"):
        crew.Crew(2).answers([long, failing], lambda _: None, together=True)
    assert not finished
