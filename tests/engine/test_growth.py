"""A small trace that is grown must do what the same program does on the larger machine."""

import pytest
from support.programs import halo, sends_of, traced, wavefront
from support.studies import USUAL, study

import detour as dt

NOISE = [dt.Periodic("7ms", "500us")]


def finish_times(app, ranks, **more):
    return dt.run(study(ranks, app=app, network=USUAL, **more), baseline=False).finish_times


@pytest.mark.parametrize("style", ["isend", "sendrecv", "by rank", "overlap"])
@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize(
    ("small", "large"),
    [
        ((2,), (5,)),
        ((4,), (7,)),
        ((2, 2), (5, 4)),
        ((4, 2), (6, 5)),
        ((2, 3), (4, 5)),
        ((3, 3), (5, 5)),
        ((4, 4), (6, 6)),
        ((2, 2, 2), (3, 3, 3)),
        ((3, 2, 2), (4, 3, 3)),
    ],
)
def test_a_grown_halo_sends_what_the_larger_run_does(tmp_path, small, large, periodic, style):
    grown = traced(tmp_path / "small", *halo(small, periodic, style=style))
    real = traced(tmp_path / "large", *halo(large, periodic, style=style))
    assert sends_of(grown, real.ranks, tmp_path) == sends_of(real, real.ranks, tmp_path)
    times = [finish_times(app, real.ranks).max() for app in (grown, real)]
    assert times[0] == pytest.approx(times[1], rel=0.01)


@pytest.mark.parametrize("periodic", [True, False, (True, False)])
@pytest.mark.parametrize("small", [(2, 2), (3, 2), (4, 3)])
def test_diagonal_neighbours_grow_too(tmp_path, small, periodic):
    grown = traced(tmp_path / "small", *halo(small, periodic, corners=True))
    real = traced(tmp_path / "large", *halo((6, 5), periodic, corners=True))
    if small == (2, 2):
        grown = grown.replace(grid=(6, 5))
    assert sends_of(grown, 30, tmp_path) == sends_of(real, 30, tmp_path)


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("small", [(2, 2), (4, 4)])
def test_blocking_sends_in_turns_do_not_deadlock_at_the_seams(tmp_path, small, periodic):
    app = traced(tmp_path / "a", *halo(small, periodic, style="even first", size=100_000))
    real = traced(tmp_path / "b", *halo((7, 5), periodic, size=100_000))
    assert sends_of(app, 35, tmp_path) == sends_of(real, 35, tmp_path)
    assert finish_times(app, 35).min() > 4e-3


@pytest.mark.parametrize("size", [1024, 100_000])
@pytest.mark.parametrize("small", [(2, 2), (3, 2), (3, 3)])
def test_a_wavefront_fills_and_drains_the_larger_grid(tmp_path, small, size):
    grown = traced(tmp_path / "small", *wavefront(small, size=size))
    real = traced(tmp_path / "large", *wavefront((7, 6), size=size))
    assert sends_of(grown, 42, tmp_path) == sends_of(real, 42, tmp_path)
    times = [finish_times(app, 42, noise=NOISE).max() for app in (grown, real)]
    assert times[0] == pytest.approx(times[1], rel=0.05)
