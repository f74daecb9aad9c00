"""What lies under an array's mask is never used."""

import h5py
import numpy as np
import pytest

import detour as dt
from detour import analysis

GOOD = np.random.default_rng(1).gumbel(10, 1, 400)


@pytest.fixture(params=[1e20, -999.0, np.nan])
def masked(request):
    values = np.insert(GOOD, [0, 7, 7, 250, 400], request.param)
    return np.ma.array(values, mask=~np.isin(values, GOOD))


def test_samples_are_those_that_are_not_masked(masked):
    assert analysis.fit_gev(masked) == analysis.fit_gev(GOOD)
    assert analysis.block_maxima(masked, 8).tolist() == GOOD.reshape(-1, 8).max(axis=1).tolist()
    assert analysis.smooth(masked).tolist() == analysis.smooth(GOOD).tolist()
    assert analysis.Intervals(masked, 4).times.tolist() == GOOD.tolist()
    sizes = np.ma.array([4, 2], mask=[False, True])
    test = analysis.choose_block_size(masked, 64, sizes=sizes, resamples=10)
    assert test == analysis.choose_block_size(GOOD, 64, sizes=[4], resamples=10)
    assert tuple(analysis.plot_boxes({"a": masked}).dataLim.intervalx) == (GOOD.min(), GOOD.max())


def test_errors_count_places_in_the_array_as_given():
    with pytest.raises(dt.DetourError, match="maxima: all are masked"):
        analysis.fit_gev(np.ma.masked_all(50))
    with pytest.raises(dt.DetourError, match=r"samples\[2\]: it is inf"):
        analysis.block_maxima(np.ma.array([1, 2, np.inf], mask=[True, False, False]), 1)


def test_functions_of_each_value_keep_the_mask():
    law = analysis.GEV(0.1, 10, 1)
    study = dt.Experiment(
        dt.Machine(2, network=dt.LogGOPS(0, 0, 0, 0)),
        dt.BSP("1ms", 1),
        noise=[dt.Periodic("1ms", "10us")],
    )
    lengths = np.ma.array([1e-3, 5, 1e-2], mask=[False, True, False])
    profile = analysis.noise_profile(study, 2, intervals=lengths)
    assert profile.intervals.tolist() == [1e-3, 1e-2]
    for function in (law.cdf, law.quantile, profile.slowdown):
        first, last = function([0.25, 0.75])
        assert function(np.ma.masked_less([0.25, -999, 0.75], 0)).tolist() == [first, None, last]


def test_an_iteration_is_masked_whole_or_not_at_all():
    each = np.ma.masked_equal([[1, 2], [99, 99], [4, 3]], 99)
    measured = analysis.Intervals(each.max(axis=1), 2, per_rank=each)
    assert (measured.times.tolist(), measured.per_rank.tolist()) == ([2, 4], [[1, 2], [4, 3]])
    assert analysis.Intervals(list(each.T), 8).times.tolist() == [[1, 4], [2, 3]]
    each[2, 0] = np.ma.masked
    with pytest.raises(dt.DetourError, match=r"per_rank\[2, 0\]: it is masked"):
        analysis.Intervals(each.max(axis=1), 2, per_rank=each)


def test_a_files_fill_values_are_masked(tmp_path):
    with h5py.File(tmp_path / "times.nc", "w") as file:
        file["times"] = np.float32([1, 9.96921e36, 3])
        file["times"].attrs.update(units="s", ranks=4, _FillValue=np.float32([9.96921e36]))
    assert analysis.read_intervals(tmp_path / "times.nc").times.tolist() == [1, 3]


def test_what_was_never_written_to_a_dataset_is_masked(tmp_path):
    with h5py.File(tmp_path / "times.h5", "w") as file:
        file.create_dataset("times", (4,), float, fillvalue=999)[:2] = [1, 3]
        file["times"].attrs.update(units="s", ranks=4)
    assert analysis.read_intervals(tmp_path / "times.h5").times.tolist() == [1, 3]


def test_a_sweep_does_not_take_a_masked_value_for_none():
    study = dt.Experiment(
        dt.Machine(2, network=dt.LogGOPS(0, 0, 0, 0)), dt.BSP("1ms", 1), noise=[dt.Periodic(1, 0)]
    )
    with pytest.raises(dt.DetourError, match="some values are masked"):
        dt.sweep(study, {"noise[0].skew": np.ma.masked_equal([0, 9], 9)})
