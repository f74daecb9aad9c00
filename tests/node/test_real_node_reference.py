"""Threads, memory, switches and Linux's schedulers against the picosecond reference."""

import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies as st
from support import ticks
from support.generated_nodes import END, PAST, native, ps, sources, steps
from support.studies import study

import detour as dt
from detour import DetourError, _native

WEIGHTS = {0: 1024, 3: 526, -5: 3121}
# Bandwidths are in these units.
MB = 10**6
BANDWIDTH = 10


@dataclasses.dataclass
class Node:
    """Two ranks in one domain, and a spare core after theirs."""

    seed: int
    threads: int
    switch: int
    noise: list
    enclaves: list
    kind: str
    nice: int
    slice: int
    period: int
    budget: int

    def scheduler(self):
        limit, turns = (ps(self.period), self.budget / self.period), (self.nice, ps(self.slice))
        return {
            "first come": dt.BestEffort(),
            "edf": dt.EDF(*limit),
            "servers": dt.EDF(*limit, tick="1ps"),
            "fair": dt.Fair(*turns),
            "quota": dt.Quota(*limit, nice=turns[0], slice=turns[1]),
        }[self.kind]

    def model(self, precompute):
        hardware = dt.Node(
            2 * self.threads + 1, switch=ps(self.switch), memory=dt.Memory(BANDWIDTH * MB)
        )
        machine = study(2, cores=2).machine.replace(threads_per_rank=self.threads, node=hardware)
        enclaves = [(*rest, memory * MB) for *rest, memory in self.enclaves]
        parts = (self.noise, enclaves, self.scheduler()._native_scheduler())
        try:
            model = _native.node_model(self.seed, machine._layout(), *parts, precompute)
        except DetourError:
            assume(False)
        # The reference starts at PAST, which is long ago only for queues that empty now and then.
        assume(model.largest_share_taken < 0.8)
        limited = self.kind in ("edf", "servers", "quota")
        most = 0.6 * self.budget / self.period if limited else 0.2
        assume(all(work.share < most for _, work, *_ in self.enclaves))
        return model

    def core(self, model, node, core):
        """Whether it is free in each picosecond, and its guests by their index."""
        used = core < 2 * self.threads
        guests = {
            i: ticks.Guest(
                dict(model.enclave_releases(i, node, PAST, END).tolist()), self.period, self.budget
            )
            for i, (_, _, cores, _) in enumerate(self.enclaves)
            if core in cores or (used and not cores)
        }
        pick = {
            "first come": ticks.first_come,
            "edf": ticks.earliest_deadline(model.origin(node)),
            "servers": ticks.Servers(),
            "fair": ticks.Turns(WEIGHTS[self.nice], self.slice),
            "quota": ticks.Turns(
                WEIGHTS[self.nice], self.slice, [model.enclave_origin(i, node) for i in guests]
            ),
        }[self.kind if used else "first come"]
        rank, thread = divmod(2 * node * self.threads + core, self.threads)
        noise = [
            dict(model.noise_releases(i, rank, PAST, END, thread).tolist())
            for i in range(len(self.noise) * used)
        ]
        return ticks.free_ticks(noise, [*guests.values()], pick, PAST, END, self.switch), guests


@st.composite
def nodes(draw):
    def one_of(*values):
        return draw(st.sampled_from(values))

    threads, period = one_of(1, 2, 3), one_of(10, 20, 37)
    places = ([], [], [0], [1], [2 * threads])
    return Node(
        seed=draw(st.integers(0, 2**40)),
        threads=threads,
        switch=one_of(0, 0, 1, 2),
        noise=[(draw(sources(0.15)), None, [], None) for _ in range(one_of(0, 1, 2))],
        enclaves=[
            (name, draw(sources(0.12)), one_of(*places), one_of(0, 3, 8))
            for name in "ab"[: one_of(1, 1, 2)]
        ],
        kind=one_of("fair", "quota", "servers", "first come", "edf"),
        nice=one_of(*WEIGHTS),
        slice=one_of(1, 2, 5),
        period=period,
        budget=draw(st.integers(period // 5, period // 3)),
    )


@pytest.mark.parametrize("precompute", [True, False], ids=["timeline", "stepped"])
@settings(max_examples=settings.default.max_examples * 3 // 4)
@given(
    node=nodes(),
    rank=st.integers(0, 10**6),
    steps=steps,
    regions=st.integers(1, 3),
    dynamic=st.booleans(),
    memory=st.sampled_from([0, 1, 4]),
)
def test_a_computation_ends_when_the_reference_says(
    precompute, node, rank, steps, regions, dynamic, memory
):
    model, threads = node.model(precompute), node.threads
    cores = [node.core(model, rank // 2, core) for core in range(2 * threads + 1)]
    frees = [free for free, _ in cores[rank % 2 * threads :][:threads]]

    def speed(_, t):
        drawn = sum(
            node.enclaves[i][3]
            for _, guests in cores
            for i, guest in guests.items()
            if t in guest.timeline
        )
        return (
            round(2**48 * min(BANDWIDTH / (2 * threads * memory + drawn), 1)) if memory else 2**48
        )

    core, now = _native.Core(model, rank), 0
    for wait, work in steps:
        end = now + wait
        for _ in range(regions):
            if (end := ticks.region(frees, speed, end, work, dynamic)) is None:
                return
        assert core.compute(now + wait, regions * work, regions, dynamic, False, memory * MB) == end
        now = end


@given(
    noise=st.lists(sources(0.3), min_size=1, max_size=3),
    pinned=sources(0.15),
    seed=st.integers(0, 2**40),
)
def test_a_sibling_at_half_speed_takes_every_second_picosecond_that_it_is_busy(noise, pinned, seed):
    layout = _native.lay_out({"smt": "2", "sibling_speed": "0.5"})
    assume(sum(each.share for each in noise) < 0.8)
    all_noise = [(pinned, None, [], 2**63 - 1), *((each, None, [], 0) for each in noise)]
    model = _native.node_model(
        seed, layout, all_noise, [], dt.BestEffort()._native_scheduler(), True
    )
    stays = dict(model.noise_releases(0, 0, PAST, END).tolist())
    moved = [
        dict(model.noise_releases(i + 1, 0, PAST, END, on_sibling=True).tolist())
        for i in range(len(noise))
    ]
    # Whether it is the odd ones or the even ones depends on all of the past.
    either = [
        ticks.free_ticks(
            [stays, ticks.halved(moved, PAST, END, odd)], [], ticks.first_come, PAST, END
        )
        for odd in (0, 1)
    ]
    starts = range(0, 300, 7)
    found = [_native.Core(model, 0).finish(start, 40) for start in starts]
    assert found in [[ticks.finish(free, start, 40) for start in starts] for free in either]


@given(noise=sources(0.3), seed=st.integers(0, 2**40), rank=st.integers(0, 2))
def test_a_slow_rank_loses_every_fourth_picosecond(noise, seed, rank):
    both = [(noise, None, [], None), (dt.Slow(0.75, ranks=[1])._native_source(), None, [], None)]
    model = _native.node_model(
        seed, _native.lay_out({}), both, [], dt.BestEffort()._native_scheduler(), True
    )
    lost = dict.fromkeys(range(PAST + 3, END, 4), 1) if rank == 1 else {}
    released = dict(model.noise_releases(0, rank, PAST, END).tolist())
    free = ticks.free_ticks([released, lost], [], ticks.first_come, PAST, END)
    for start in range(0, 300, 7):
        assert _native.Core(model, rank).finish(start, 40) == ticks.finish(free, start, 40)


@pytest.mark.parametrize(("period", "budget"), [(251, 9), (503, 121)])
def test_slices_under_ticks_are_those_of_a_kernel_whose_ticks_are_on_a_grid(period, budget):
    """The model spreads the phases of ticks evenly, as a period that shares no factor does."""
    end, guest = 400_000, ticks.Guest(None, period, budget)
    free = ticks.free_ticks([], [guest], ticks.Servers(tick=100), 0, end)
    real = [len(list(run)) for is_free, run in itertools.groupby(free) if not is_free]
    scheduler = dt.EDF(ps(period), budget / period, tick="100ps")._native_scheduler()
    model = _native.node_model(
        1, _native.lay_out({}), [], [("a", native(dt.Busy), [], 0)], scheduler, True
    )
    ours = model.enclave_slices(0, 0, end)[:, 2]
    assert ours.sum() == pytest.approx(sum(real), rel=0.01)
    assert ours.mean() == pytest.approx(np.mean(real), rel=0.15)
    assert np.quantile(ours, 0.99) == pytest.approx(np.quantile(real, 0.99), rel=0.1)
