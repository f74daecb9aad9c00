"""A quick slice of the coverage study. `make bench ONLY=coverage` runs all of it."""

import statistics

import coverage_cases as cases

# The studies of each family, and the most that their median width may be.
SLICE = {
    cases.laws: (3, 0.02),
    cases.fits: (4, 0.6),
    cases.measured: (4, 0.6),
    cases.measured_rows: (4, 0.8),
    cases.measured_noise: (3, 0.6),
    cases.loads: (4, 0.02),
    cases.rare: (4, 0.02),
    cases.shortened: (12, 0.1),
    cases.sweeps: (4, 0.1),
    cases.traces: (2, 1.5),
    cases.wandering: (1, 1.5),
    cases.advice: (1, 0.02),
}


def test_nine_intervals_in_ten_hold_the_truth_and_they_are_narrow(monkeypatch):
    monkeypatch.setattr(cases, "EFFORT", 0.1)
    held = []
    for family in cases.FAMILIES:
        count, widest = SLICE[family]
        found = cases.answers(family, range(count))
        assert statistics.median(answer.width for answer in found) < widest, family.__name__
        assert sum(not answer.holds for answer in found) <= len(found) // 4, family.__name__
        held += [answer.holds for answer in found]
    assert statistics.fmean(held) >= 0.9


def test_an_answer_that_is_off_does_not_hold():
    assert cases.Answer(1, 0.9, 1.1, truth=1.09, error=0).holds
    assert not cases.Answer(1, 0.9, 1.1, truth=1.15, error=0.01).holds
    assert not cases.Answer(1, 1, 1, truth=0.99, error=0.001).holds
