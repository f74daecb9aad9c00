"""Intervals measured on a real machine."""

import h5py
import numpy as np
import pandas as pd
import pytest
from support.studies import study

import detour as dt
from detour.analysis import Intervals, read_intervals

# Runs by iterations by ranks, in milliseconds.
CUBE = np.random.default_rng(1).exponential(size=(3, 20, 12))
EACH = CUBE[0] / 1e3
LONG = pd.DataFrame(
    [(*at, CUBE[at]) for at in np.ndindex(CUBE.shape)],
    columns=["Run", "Iteration", "Rank", "time_ms"],
)


@pytest.fixture
def saved(tmp_path):
    def save(frame, **options):
        frame.to_csv(tmp_path / "t.csv", **{"index": False} | options)
        return tmp_path / "t.csv"

    return save


@pytest.mark.parametrize(
    ("name", "medians"),
    [
        ("binomial-bcast-{}ranks-16KiB", (171.90, 376.11, 486.25)),
        ("dissemination-{}ranks-16B", (5.48, 105.62, 155.57)),
    ],
)
def test_times_from_piz_daint_give_their_known_medians(data, name, medians):
    for ranks, median in zip((4, 8, 16), medians, strict=True):
        found = read_intervals(data(f"collective-times/daint-{name.format(ranks)}.csv"))
        assert (found.ranks, found.per_rank.shape) == (ranks, (1000, ranks))
        assert np.median(found.times) * 1e6 == pytest.approx(median, abs=0.005)


@pytest.mark.parametrize("options", [{}, {"index": True}, {"header": False}])
def test_one_column(saved, options):
    path = saved(pd.DataFrame({"t": CUBE[0, :, 0]}), **options)
    found = read_intervals(path, ranks=512, unit="ms")
    assert (found.times.tolist(), found.ranks, found.per_rank) == (EACH[:, 0].tolist(), 512, None)
    with pytest.raises(dt.DetourError, match="Give `ranks`"):
        read_intervals(path, unit="ms")


@pytest.mark.parametrize("options", [{}, {"index": True}, {"header": False}])
def test_a_column_for_each_rank(saved, options):
    found = read_intervals(saved(pd.DataFrame(CUBE[0]), **options), unit="ms", ranks=12)
    assert np.array_equal(found.per_rank, EACH)
    assert np.array_equal(found.times, EACH.max(axis=1))


def test_columns_of_ranks_and_runs_go_by_their_numbers(saved):
    wide = pd.DataFrame(CUBE[0]).add_prefix("rank ").sort_index(axis=1)
    assert np.array_equal(read_intervals(saved(wide), unit="ms").per_rank, EACH)
    with pytest.raises(dt.DetourError, match="12 ranks, not 16"):
        read_intervals(saved(wide), unit="ms", ranks=16)
    runs = pd.DataFrame(CUBE[0]).add_prefix("run")
    assert np.array_equal(read_intervals(saved(runs), unit="ms", ranks=64).times, EACH.T)


def test_a_long_table_in_any_order(saved):
    found = read_intervals(saved(LONG.sample(frac=1, random_state=1), sep=";", decimal=","))
    assert np.array_equal(found.times, CUBE.max(axis=2) / 1e3)
    assert found.ranks == 12
    one = LONG[LONG.Run == 0].sort_values(["Rank", "Iteration"])[["Rank", "time_ms"]]
    assert np.array_equal(read_intervals(saved(one)).per_rank, EACH)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (LONG.drop(index=5), "719 rows do not fill"),
        (LONG.drop(columns="Run"), r"t\.csv:242: it repeats the iteration of .*t\.csv:2\b"),
        (LONG.assign(wait_ms=1.0), "not clear which column.*'wait_ms'"),
        (LONG.rename(columns={"time_ms": "start_ms"}), "not clear which column"),
        (LONG.assign(nprocs=LONG.Run + 12), ":242: .*one number of ranks"),
        (pd.DataFrame({"p50_ms": [1.5], "p99_ms": [2.5]}), "gaps or repeats"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(saved, frame, message):
    with pytest.raises(dt.DetourError, match=message):
        read_intervals(saved(frame))


def test_column_picks_among_several(saved):
    found = read_intervals(saved(LONG.assign(wait_ms=2.0)), column="WAIT")
    assert (found.times == 0.002).all()


def test_hdf5_datasets(tmp_path):
    path = tmp_path / "t.h5"
    with h5py.File(path, "w") as file:
        file["a/wide"], file["runs"], file["bare"] = CUBE[0], CUBE[:, :, 0].T, [1, -2]
        file["a/wide"].attrs["units"] = np.bytes_("ms")
        file["runs"].attrs.update(units="ms", ranks=64)
        file["runs"].dims[0].label, file["runs"].dims[1].label = "iterations", "runs"
    assert np.array_equal(read_intervals(path, column="a/wide", ranks=12).per_rank, EACH)
    runs = read_intervals(path, column="/runs")
    assert (runs.times.tolist(), runs.ranks) == ((CUBE[:, :, 0] / 1e3).tolist(), 64)
    for options, message in [
        ({}, "3 arrays"),
        ({"column": "rusn"}, "Did you mean 'runs'"),
        ({"column": "a/wide"}, "may be runs, iterations or ranks"),
        ({"column": "runs", "unit": "us"}, "is in ms"),
        ({"column": "bare"}, "no unit"),
        ({"column": "bare", "unit": "s"}, r"bare\[1\].*negative"),
    ]:
        with pytest.raises(dt.DetourError, match=message):
            read_intervals(path, **options)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(dt.DetourError, match="damaged"):
        read_intervals(path)


def test_a_result_file(tmp_path):
    result = dt.run(study(8, dt.Exponential("1ms"), 30), tmp_path / "r.h5")
    found = read_intervals(tmp_path / "r.h5")
    assert (found.times.tolist(), found.ranks) == (result.intervals.tolist(), 8)


@pytest.mark.parametrize(
    ("times", "ranks", "per_rank", "message"),
    [
        ([], 4, None, "none"),
        ([1, np.nan], 4, None, r"times\[1\].*not finite"),
        ([[1, 2], [3, -4]], 4, None, r"times\[1, 1\].*negative"),
        ([[1, 2], [3]], 4, None, "equal length"),
        (CUBE, 4, None, "3 dimensions"),
        ([1], 0, None, "ranks"),
        ([2], 4, [[1, 2]], "2 ranks"),
        ([1], 2, [[1, 2]], "max"),
    ],
)
def test_intervals_are_checked(times, ranks, per_rank, message):
    with pytest.raises(dt.DetourError, match=message):
        Intervals(times, ranks, per_rank=per_rank)


def test_intervals_keep_a_frozen_copy():
    times = np.ones(3)
    held = Intervals(times, 2)
    times[0] = 5
    assert held.times.tolist() == [1, 1, 1]
    assert not held.times.flags.writeable
