"""The node model against a picosecond-by-picosecond reference, on generated nodes."""

import itertools

import pytest
from hypothesis import assume, given, settings, strategies as st
from support import ticks
from support.generated_nodes import END, PAST, native, ps, sources, steps

import detour as dt
from detour import DetourError, _native

TWO_RANKS = _native.lay_out({"ranks_per_node": "2"})


def edf(period, utilization, own, skew):
    reservations = [dt.Reservation(name, ps(its_period), share) for name, its_period, share in own]
    return dt.EDF(ps(period), utilization, ps(skew), reservations)._native_scheduler()


skews = st.none() | st.integers(0, 20)


@st.composite
def nodes(draw):
    noise = draw(st.lists(st.tuples(sources(0.15), skews, st.just([]), st.none()), max_size=3))
    kind = draw(st.sampled_from(["best effort", "gang", "edf", "edf", "edf"]))
    works = st.one_of(sources(0.12), sources(0.3), st.none()) if kind == "edf" else sources(0.12)
    enclaves = []
    for name in "abc"[: draw(st.integers(0, 3))]:
        period = draw(st.sampled_from([10, 20, 25, 40, 37]))
        cores = draw(st.sampled_from([[], [], [0], [1]]))
        enclaves.append((name, draw(works), cores, period, draw(st.integers(1, period // 5))))
    if kind == "edf":
        own = [(name, period, budget / period) for name, _, _, period, budget in enclaves]
        scheduler = edf(10, 0.1, own, draw(skews))
    else:
        scheduler = (
            dt.Gang(ps(draw(st.integers(0, 20))))._native_scheduler()
            if kind == "gang"
            else dt.BestEffort()._native_scheduler()
        )
        enclaves = [(*enclave[:3], 0, 0) for enclave in enclaves]
    return noise, enclaves, scheduler, draw(st.integers(0, 2**40))


def model_of(node, precompute):
    noise, enclaves, scheduler, seed = node
    hosted = [(name, work or native(dt.Busy), cores, 0) for name, work, cores, *_ in enclaves]
    try:
        model = _native.node_model(seed, TWO_RANKS, noise, hosted, scheduler, precompute)
    except DetourError:
        assume(False)
    # The reference starts at PAST, which is long ago only for queues that empty now and then.
    assume(model.largest_share_taken < 0.85)
    for i, (_, work, _, period, budget) in enumerate(enclaves):
        assume(not (work and period) or model.overloaded(i) or work.share < 0.75 * budget / period)
    return model


def reference(node, model, rank):
    noise, enclaves, *_ = node
    guests = {}
    for i, (_, work, cores, period, budget) in enumerate(enclaves):
        if not cores or rank % 2 in cores:
            rows = model.enclave_releases(i, rank // 2, 0 if model.overloaded(i) else PAST, END)
            guests[i] = ticks.Guest(dict(rows.tolist()) if work else None, period, budget)
    released = [dict(model.noise_releases(i, rank, PAST, END).tolist()) for i in range(len(noise))]
    reserved = any(guest.period for guest in guests.values())
    pick = ticks.earliest_deadline(model.origin(rank // 2)) if reserved else ticks.first_come
    return ticks.free_ticks(released, list(guests.values()), pick, PAST, END), guests


@pytest.mark.parametrize("precompute", [True, False], ids=["timeline", "stepped"])
@settings(max_examples=3 * settings.default.max_examples)
@given(node=nodes(), rank=st.integers(0, 10**6), steps=steps)
def test_work_ends_when_the_reference_says(precompute, node, rank, steps):
    model = model_of(node, precompute)
    free, _ = reference(node, model, rank)
    core = _native.Core(model, rank)
    now = 0
    for wait, work in steps:
        end = ticks.finish(free, now + wait, work)
        if end is None or end > END:
            break
        assert core.finish(now + wait, work) == end
        now = end
    assert core.stolen(now) == now - sum(free[:now])


@given(node=nodes())
def test_enclave_figures_equal_the_reference(node):
    model = model_of(node, True)
    assume(node[1])
    cores = [reference(node, model, rank)[1] for rank in range(4)]
    nodes_seen, rows = model.report(2, END)
    assert nodes_seen == 2
    for i, (ran, observed, (latency, delay, backlog)) in enumerate(rows):
        guests = [core[i] for core in cores if i in core]
        assert (ran, observed) == (sum(g.ran for g in guests), END * len(guests))
        if guests[0].releases is None:
            assert latency[1] == delay[1] == backlog[1] == 0
            continue
        for tally, key in ((latency, "latencies"), (delay, "delays")):
            values = list(itertools.chain(*(getattr(g, key) for g in guests)))
            assert tally == (sum(values), len(values), max(values, default=0))
        peaks, means = zip(*itertools.chain(*(g.backlogs for g in guests)), strict=True)
        assert backlog == (pytest.approx(sum(means)), len(means), max(peaks))


@pytest.mark.parametrize("work", [3, 4])
def test_a_queue_loaded_to_the_brim_is_in_its_steady_state(work):
    source = native(dt.Periodic, 10 * work, work)
    node = ([], [("a", source, [], 20, 2)], edf(20, 0.1, [], None), 5)
    for precompute, rank in itertools.product([True, False], range(0, 20, 2)):
        model = _native.node_model(5, TWO_RANKS, [], [("a", source, [], 0)], node[2], precompute)
        free, _ = reference(node, model, rank)
        assert not model.overloaded(0)
        assert _native.Core(model, rank).finish(0, 333) == ticks.finish(free, 0, 333)


def test_a_wait_that_ends_deep_inside_a_long_detour_among_short_ones():
    noise = [
        (native(dt.Periodic, 700, 400), None, [], None),
        (native(dt.Periodic, 3, 1), None, [], None),
    ]
    node = (noise, [], dt.BestEffort()._native_scheduler(), 1)
    model = _native.node_model(1, TWO_RANKS, noise, [], node[2], True)
    free, _ = reference(node, model, 0)
    for start in range(200):
        assert _native.Core(model, 0).finish(start, 1) == ticks.finish(free, start, 1)
