"""A small trace that is grown must do what the same program does on the larger machine."""

import collections
import math
import random

import numpy as np
import pytest
from support.on_sst import merlin
from support.programs import (
    NOISE,
    finish_times,
    halo,
    pencils,
    sends_of,
    teams_of,
    traced,
    wavefront,
)
from support.studies import USUAL, study

import detour as dt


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
    # Which way goes first on a periodic side of 2 is not known, and changes single ranks' times.
    noise = [] if periodic and style == "sendrecv" else NOISE
    times = [finish_times(app, real.ranks, noise=noise) for app in (grown, real)]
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
    app = traced(tmp_path / "a", *halo(small, periodic, style="even first", face=100_000))
    real = traced(tmp_path / "b", *halo((7, 5), periodic, face=100_000))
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


@pytest.mark.parametrize(("before", "imbalance"), [(100, 0), (0, 0.1)])
def test_a_wavefront_shows_through_other_work(tmp_path, before, imbalance):
    def up_and_down(side):
        def program(rank):
            for _ in range(3):
                rank.compute(3000 * (1 + imbalance * rank.rank / (side**2 - 1)))
                for sign in [1] * 8 + [-1] * 8:
                    rank.compute(before)
                    for way in sign * np.eye(2, dtype=int):
                        rank.recv(rank.neighbour((side, side), -way, False))
                    rank.compute(180 - before)
                    for way in sign * np.eye(2, dtype=int):
                        rank.send(rank.neighbour((side, side), way, False))
                rank.collective("Allreduce")

        return side**2, program

    grown, real = (traced(tmp_path / str(side), *up_and_down(side)) for side in (2, 10))
    assert sends_of(grown, 100, tmp_path) == sends_of(real, 100, tmp_path)
    assert finish_times(grown, 100).max() == pytest.approx(finish_times(real, 100).max(), rel=0.05)


def test_sweep3d_grows_by_the_stages_that_its_pipeline_gains(data):
    app = dt.MPITrace(data("liballprof/sweep3d-2x2"))
    # 12 iterations of blocks of about 25.8 ms. The octants' order crosses one side twice and the
    # other four times in each.
    gained = finish_times(app, 64).max() - finish_times(app, 4).max()
    assert gained == pytest.approx(12 * (2 + 4) * (8 - 2) * 25.8e-3, rel=0.15)


@pytest.mark.parametrize("small", [(2, 2, 2), (4, 2)])
def test_a_grown_halo_loses_what_the_same_loop_does(tmp_path, small):
    app = traced(tmp_path / "a", *halo(small, steps=20))
    loop = dt.Loop([dt.Compute("1ms"), dt.Halo(1024, len(small))], 20)
    grown, same, copies = (
        dt.run(study(4096, app=each, network=USUAL, noise=[dt.Periodic("1s", "5ms")])).slowdown - 1
        for each in (app, loop, app.replace(grid="copies"))
    )
    assert grown == pytest.approx(same, rel=0.05)
    assert copies < same / 2


def test_a_message_that_a_side_of_two_sends_once_goes_both_ways(tmp_path):
    def migrating(side):
        def program(rank):
            for step in range(12):
                rank.compute(100)
                for way in np.eye(2, dtype=int):
                    signs = [1, -1] + ([] if step % 6 else [1, -1][: 1 + (side > 2)])
                    for sign in signs:
                        to, source = (
                            rank.neighbour((side, side), s * way, True) for s in (sign, -sign)
                        )
                        rank.wait(rank.start("r", source) + rank.start("s", to))

        return side**2, program

    grown, real = (traced(tmp_path / str(side), *migrating(side)) for side in (2, 5))
    assert sends_of(grown, 25, tmp_path) == sends_of(real, 25, tmp_path)


def with_output(shape, periodic):
    """A halo, after which all ranks send rank 0 something to print, with the halo's tag."""
    ranks, exchange = halo(shape, periodic, style="sendrecv", steps=12)

    def program(rank):
        exchange(rank)
        rank.collective("Barrier", 0)
        for other in range(1, ranks) if rank.rank == 0 else []:
            rank.recv(other, 77)
        rank.send(0 if rank.rank else None, 77)

    return ranks, program


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("small", [(4, 3), (2, 2, 2)])
def test_messages_outside_the_grid_do_not_hide_it(tmp_path, small, periodic):
    app = traced(tmp_path / "small", *with_output(small, periodic))
    large = {2: (7, 5), 3: (4, 3, 3)}[len(small)]
    real = traced(tmp_path / "large", *halo(large, periodic, steps=12))
    sends = sends_of(app, real.ranks, tmp_path)
    halos = {key: count for key, count in sends.items() if key[2] == 1024}
    assert halos == sends_of(real, real.ranks, tmp_path)
    assert finish_times(app, real.ranks).min() > 12e-3


def test_a_cartesian_communicator_gives_the_grid_and_the_ranks_places(tmp_path):
    order = [3, 0, 5, 1, 4, 2]

    def program(rank):
        cart = rank.split(order)
        rank.lines.append(f"cartesian {cart} 3 1 2 1 1 0")
        rank.rank = order.index(rank.rank)
        for way in ([1, 0], [-1, 0], [0, 1], [0, -1]):
            to, source = (order[rank.neighbour((3, 2), s * np.array(way), True)] for s in (1, -1))
            rank.wait(rank.start("r", source) + rank.start("s", to))

    app, real = traced(tmp_path / "a", 6, program), traced(tmp_path / "b", *halo((5, 4), steps=1))
    assert sends_of(app, 20, tmp_path) == sends_of(real, 20, tmp_path)
    found = app.info(20)
    assert "3 x 2, periodic, from MPI_Cart_create" in found.found
    assert "is 3 x 2 x 1, and a side of 1 cannot grow" in found.warnings[0]


def on_a_mesh(ranks, seed):
    """Each rank swaps with some others, and the sizes tell the pairs apart."""
    draws = random.Random(seed)
    order = draws.sample(range(ranks), ranks)
    pairs = {frozenset((order[k], order[k - 1])) for k in range(ranks)}
    pairs |= {frozenset(draws.sample(order, 2)) for _ in range(ranks)}
    sizes = {pair: 100 + number for number, pair in enumerate(sorted(pairs, key=sorted))}
    repeats = {pair: draws.randint(2, 5) for pair in sizes}

    def program(rank):
        for pair in (pair for pair in sizes if rank.rank in pair):
            (peer,) = pair - {rank.rank}
            for _ in range(repeats[pair]):
                source = -1 if seed % 2 else peer
                requests = rank.start("r", source, tag=sizes[pair])
                rank.wait(requests + rank.start("s", peer, sizes[pair], sizes[pair]))

    return ranks, program


@pytest.mark.parametrize("seed", range(6))
def test_copies_without_a_grid_are_wired_into_one_machine(tmp_path, seed):
    app = traced(tmp_path / "a", *on_a_mesh(11, seed))

    def sent_by(ranks):
        found = collections.defaultdict(list)
        for (rank, _, size), count in sends_of(app, ranks, tmp_path).items():
            found[rank].append((size, count))
        return [sorted(found[rank]) for rank in range(ranks)]

    assert app.info(330).grid is None
    assert sent_by(330) == 30 * sent_by(11)
    assert teams_of(app, 330, tmp_path) == [list(range(330))]
    assert len(teams_of(app.replace(grid="copies"), 330, tmp_path)) == 30
    assert finish_times(app, 330).min() > 0


def test_copies_that_cannot_be_wired_are_a_warning(tmp_path):
    def farm(rank):
        for other in range(1, 5) if rank.rank == 0 else []:
            rank.recv(other)
        rank.send(0 if rank.rank else None)

    app = traced(tmp_path / "a", 5, farm)
    with pytest.warns(dt.DetourWarning, match="its copies send each other no messages"):
        finish_times(app, 10)
    assert (finish_times(app.replace(grid="copies"), 10) == np.tile(finish_times(app, 5), 2)).all()


def test_a_shape_states_the_traces_grid_or_the_machines(tmp_path):
    app = traced(tmp_path / "a", *halo((4, 2)))
    real = traced(tmp_path / "b", *halo((12, 3)))
    assert [app.replace(grid=g).info(36).grown for g in ("auto", (4, 2), (2, 4))] == [(6, 6)] * 3
    assert sends_of(app.replace(grid="12 x 3"), 36, tmp_path) == sends_of(real, 36, tmp_path)


@pytest.mark.sst
@pytest.mark.parametrize("program", [halo((2, 2)), wavefront((2, 2)), pencils(2, 2)])
def test_a_trace_grows_on_merlin_too(tmp_path, program):
    on_sst = merlin(20, app=traced(tmp_path / "a", *program), noise=NOISE)
    fitted = on_sst.replace(machine=on_sst.machine.replace(network=dt.calibrate(on_sst.machine)))
    times = [dt.run(each, baseline=False).runtime for each in (on_sst, fitted)]
    assert times[0] == pytest.approx(times[1], rel=0.05)


def shifting(ranks, signs, prelude=0):
    def program(rank):
        rank.compute(prelude * (rank.rank == 0))
        for sign in signs * 10:
            rank.compute(1000)
            to, source = (rank.neighbour((ranks,), [way], False) for way in (sign, -sign))
            rank.wait(rank.start("r", source) + rank.start("s", to))

    return ranks, program


@pytest.mark.parametrize("prelude", [0, 5000])
@pytest.mark.parametrize("signs", [[1], [1, -1]])
def test_a_shift_after_work_is_no_wavefront(tmp_path, signs, prelude):
    grown, real = (traced(tmp_path / str(n), *shifting(n, signs, prelude)) for n in (2, 64))
    assert finish_times(grown, 64).max() == pytest.approx(finish_times(real, 64).max(), rel=0.01)


def red_black(shape):
    def program(rank):
        rank.compute(100)
        calls = [rank.send, rank.recv][:: (-1) ** sum(np.unravel_index(rank.rank, shape))]
        for turn, call in enumerate(calls):
            sign = (-1) ** (call == rank.recv)
            for way in ([1, 0], [-1, 0], [0, 1], [0, -1]):
                call(rank.neighbour(shape, sign * np.array(way), True), 100_000)
            rank.compute(100 * turn)

    return math.prod(shape), program


def test_a_grid_whose_seam_would_deadlock_takes_whole_copies(tmp_path):
    app, real = (
        traced(tmp_path / "a", *red_black((4, 4))),
        traced(tmp_path / "b", *red_black((20, 12))),
    )
    assert (finish_times(app, 240) == finish_times(real, 240)).all()
    assert app.info(36).grown == (6, 6)
    with pytest.raises(dt.DetourError, match=r"deadlock in a grid of 5 x 5\. .* 16 or 32"):
        finish_times(app, 25)


def test_a_trace_that_deadlocks_in_every_larger_grid_runs_as_copies(tmp_path):
    def program(rank):
        # Rank 1 first hears from both sides, and the two ends first tell it.
        for call in [rank.recv, rank.send] if rank.rank == 1 else [rank.send, rank.recv]:
            for way in (-1, 1):
                call(rank.neighbour((3,), [way], False))

    app = traced(tmp_path / "a", 3, program)
    with pytest.warns(dt.DetourWarning, match="would deadlock in a larger grid than their 3"):
        assert (finish_times(app, 9) == np.tile(finish_times(app, 3), 3)).all()
