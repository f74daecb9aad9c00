"""Threads, reserved cores, siblings, memory, switches and slow parts, against closed forms."""

import numpy as np
import pytest
from support.studies import FREE, USUAL, netgauge, same

import detour as dt

TICK = dt.Periodic("1ms", "10us", pinned=True)
DAEMON = dt.Periodic("10ms", "1ms")


def study(
    compute="100ms", iterations=5, nodes=2, *, noise=(), enclaves=(), scheduler=None, **machine
):
    more = {"scheduler": scheduler} if scheduler else {}
    machine = dt.Machine(nodes, **{"network": FREE} | machine)
    return dt.Experiment(
        machine, dt.BSP(compute, iterations, dt.Barrier()), noise=noise, enclaves=enclaves, **more
    )


def slowdown(*arguments, **more):
    return dt.run(study(*arguments, **more), workers=1).slowdown


@pytest.mark.parametrize(("threads", "regions"), [(1, 1), (7, 1), (7, 5)])
def test_a_static_region_is_hit_if_any_of_its_threads_is(threads, regions):
    # A Poisson number of detours hits each thread, and the region lasts as long as the most do.
    mean = 1e-3 / regions / 20e-3
    none = np.exp(-mean)
    most = sum(1 - (none * below) ** threads for below in (1, 1 + mean, 1 + mean + mean**2 / 2))
    compute, noise = dt.Compute("1ms", regions=regions), [dt.Poisson("20ms", "5us")]
    found = slowdown(compute, 40_000, 1, threads_per_rank=threads, noise=noise)
    assert found - 1 == pytest.approx(regions * most * 5e-3, rel=0.06)


def test_dynamic_threads_lose_only_their_share_of_the_noise():
    noise = [dt.Periodic("10ms", "4ms", cores=0)]
    for schedule, pace in (("static", 0.6), ("dynamic", 0.9)):
        found = slowdown(dt.Compute("90ms", schedule=schedule), 50, threads_per_rank=4, noise=noise)
        assert found == pytest.approx(1 / pace, rel=0.01)


def test_threads_divide_a_ranks_work_only_if_it_says_so():
    assert dt.run(study("12ms", threads_per_rank=4)).runtime == pytest.approx(0.06)
    divided = dt.Compute("12ms", divided=True, regions=7)
    assert dt.run(study(divided, threads_per_rank=4)).runtime == pytest.approx(0.015)


@pytest.mark.parametrize(
    ("system", "lost"),
    [(dt.Shared(), 0.11), (dt.Reserved(1), 0.01), (dt.Sibling(0.7), 0.04), (dt.Sibling(1), 0.01)],
)
def test_the_system_takes_only_the_movable_noise_away(system, lost):
    found = slowdown(
        "10s", noise=[TICK, DAEMON], node=dt.Node(4, smt=2), threads_per_rank=3, system=system
    )
    assert found == pytest.approx(1 / (1 - lost), rel=2e-4)


@pytest.mark.parametrize(
    ("pinned", "lost"), [("10us", 0.001), ("9us", 0), (True, 0.101), (False, 0)]
)
def test_a_time_pins_a_traces_detours_up_to_that_length(tmp_path, pinned, lost):
    (tmp_path / "noise.csv").write_text(
        "start_us,duration_us\n0,10\n5000,1000\n10000,10\n15000,1000\n"
    )
    trace = dt.Trace(tmp_path / "noise.csv", pinned=pinned)
    found = slowdown("10s", noise=[trace], system=dt.Reserved(1))
    assert found == pytest.approx(1 / (1 - trace.cpu_share * lost / 0.101), rel=2e-4)


def test_a_trace_that_does_not_say_what_is_pinned_is_refused_with_a_value_from_its_tick(tmp_path):
    rows = sorted(
        [(i * 4e6, 3000) for i in range(500)] + [(i * 97e6 + 0.5e6, 2e5) for i in range(20)]
    )
    (tmp_path / "noise.out").write_text(netgauge(rows))
    with pytest.raises(dt.DetourError, match=r'noise\[0\].pinned: .*every 4 ms.*pinned="6us"'):
        study(noise=[dt.Trace(tmp_path / "noise.out")], system=dt.Reserved(1))


def test_a_node_alone_changes_no_result():
    plain = study(
        dt.Normal("3ms", "1ms"),
        50,
        5,
        ranks_per_node=4,
        network=USUAL,
        noise=[TICK, dt.Poisson("2ms", "50us")],
    )
    described = plain.replace(machine=plain.machine.replace(node=dt.Node(64, smt=2, domains=4)))
    assert same(dt.run(plain), dt.run(described))


def test_reserving_cores_moves_the_threads_but_not_their_pinned_noise():
    shared = study(
        "3ms",
        50,
        ranks_per_node=2,
        threads_per_rank=3,
        node=dt.Node(8, domains=2),
        noise=[dt.Poisson("2ms", "50us", pinned=True)],
    )
    reserved = shared.replace(machine=shared.machine.replace(system=dt.Reserved(2)))
    assert shared.machine.rank_cores == [(0, 1, 2), (4, 5, 6)]
    assert reserved.machine.rank_cores == [(1, 2, 3), (5, 6, 7)]
    assert reserved.machine.reserved_cores == (0, 4)
    assert same(dt.run(shared), dt.run(reserved))


def test_a_rank_spans_the_domains_that_it_has_to_itself():
    machine = study(node=dt.Node(16, domains=4), ranks_per_node=2, threads_per_rank=6).machine
    assert machine.rank_cores == [(0, 1, 2, 4, 5, 6), (8, 9, 10, 12, 13, 14)]


NODE = dt.Node(10, domains=2, memory=dt.Memory("20GB/s"))


@pytest.mark.parametrize(("threads", "stretch"), [(1, 1), (2, 1), (3, 1.2), (5, 2)])
def test_a_saturated_domain_stretches_the_baseline_too(threads, stretch):
    result = dt.run(
        study(
            dt.Compute("100ms", memory="8GB/s"),
            node=NODE,
            ranks_per_node=2,
            threads_per_rank=threads,
        )
    )
    assert result.runtime == result.baseline == pytest.approx(0.5 * stretch)


@pytest.mark.parametrize("schedule", ["static", "dynamic"])
@pytest.mark.parametrize(
    ("work", "own", "pace"),
    [
        (dt.Busy(), "4GB/s", 20 / 30),
        (dt.Busy(), "8GB/s", 32 / 46),
        (dt.Busy(), None, 1),
        (dt.Periodic("10ms", "2.5ms"), "4GB/s", 0.75 + 0.25 * 20 / 30),
    ],
)
@pytest.mark.filterwarnings("ignore:.*but the application does not")
def test_a_hungry_neighbour_on_a_spare_core_slows_work_that_needs_memory(work, own, pace, schedule):
    hungry = dt.Enclave("viz", work, cores=[4], memory="14GB/s")
    compute = dt.Compute("2s", memory=own, schedule=schedule)
    found = slowdown(compute, node=NODE, ranks_per_node=2, threads_per_rank=4, enclaves=[hungry])
    assert found == pytest.approx(1 / pace, rel=1e-3)


def test_a_neighbour_in_another_domain_costs_nothing():
    hungry = dt.Enclave("viz", dt.Busy(), cores=[5, 6], memory="50GB/s")
    result = dt.run(
        study(dt.Compute("1s", memory="4GB/s"), node=NODE, threads_per_rank=4, enclaves=[hungry])
    )
    assert result.slowdown == 1
    assert result.enclaves["viz"].cpu_share == 1


@pytest.mark.parametrize(
    ("scheduler", "switches"),
    [(dt.BestEffort(), 1), (dt.EDF("10ms", 0.1), 5), (dt.Fair(slice="2ms"), 3)],
)
def test_each_return_of_the_core_costs_a_switch_and_noise_costs_none(scheduler, switches):
    # Under EDF a piece that is released late in a period may run on into the next one's budget.
    work = dt.Enclave("work", dt.Periodic("100ms", "5ms"))
    found = slowdown(
        "20s",
        1,
        1,
        node=dt.Node(1, switch="200us"),
        enclaves=[work],
        noise=[TICK],
        scheduler=scheduler,
    )
    assert 1 - 1 / found == pytest.approx(0.01 + 0.05 + switches * 0.002, abs=3e-4)


@pytest.mark.parametrize("where", [{"ranks": [17]}, {"nodes": [3]}, {"share": 1 / 16}, {}])
def test_one_slow_part_sets_the_pace_of_all(where):
    found = slowdown(nodes=16, ranks_per_node=2, threads_per_rank=2, noise=[dt.Slow(0.8, **where)])
    assert found == pytest.approx(1.25)


def test_only_the_slow_ranks_are_slow_and_the_slowest_speed_counts():
    noise = [dt.Slow(0.8, nodes=[1]), dt.Slow(0.5, ranks=[3, 6])]
    alone = study(nodes=4, ranks_per_node=2, noise=noise).replace(
        app=dt.Loop([dt.Compute("1s")], 1)
    )
    assert dt.run(alone).finish_times.tolist() == pytest.approx([1, 1, 1.25, 2, 1, 1, 2, 1])
    some = alone.replace(machine=alone.machine.replace(nodes=100), noise=[dt.Slow(0.5, share=0.07)])
    assert (dt.run(some).finish_times > 1.5).sum() == 14


def test_every_path_of_the_embedded_engine_gives_the_same_picosecond(tmp_path):
    compute = dt.Compute(dt.Normal("2ms", "200us"), regions=3, memory="8GB/s")
    enclaves = [
        dt.Enclave("a", dt.Periodic("7ms", "1ms")),
        dt.Enclave("b", dt.Poisson("5ms", "1ms"), cores=[4], memory="9GB/s"),
    ]
    experiment = study(
        compute,
        20,
        150,
        node=NODE.replace(smt=2, switch="9us"),
        ranks_per_node=2,
        threads_per_rank=3,
        system=dt.Sibling(),
        network=USUAL,
        enclaves=enclaves,
        scheduler=dt.Fair(slice="300us"),
        noise=[TICK, DAEMON, dt.Slow(0.9, ranks=[7])],
    )
    result = dt.run(experiment, workers=1)
    assert same(result, dt.run(experiment, workers=2))
    experiment.to_file(tmp_path / "study.toml")
    assert dt.Experiment.from_file(tmp_path / "study.toml") == experiment
    result.save(tmp_path / "result.h5")
    assert dt.load(tmp_path / "result.h5").experiment == experiment


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            {
                "node": dt.Node(64),
                "ranks_per_node": 8,
                "threads_per_rank": 8,
                "system": dt.Reserved(8),
            },
            "ranks_per_node: a node has 64 cores and reserves 8, which is too few for 8 ranks of 8",
        ),
        (
            {"node": dt.Node(12, domains=2), "ranks_per_node": 3, "threads_per_rank": 4},
            "cannot be spread over 2 domains",
        ),
        ({"system": dt.Sibling()}, "system: .*smt=2"),
        ({"system": dt.Sibling(), "node": dt.Node(4)}, "system: .*smt=2"),
        (
            {"system": dt.Reserved(1), "ranks_per_node": 25, "noise": [DAEMON]},
            "takes 250.0% of a core.*Reserve 3",
        ),
        (
            {
                "system": dt.Reserved(1),
                "noise": [dt.Gaussian("1ms", "1us", "9us", "1us", pinned="9us")],
            },
            "noise\\[0\\]: .*drawn",
        ),
        ({"noise": [dt.Slow(0.5, ranks=[2])]}, "noise\\[0\\].ranks: there is no 2"),
        ({"enclaves": [dt.Enclave("a", dt.Busy(), cores=[4])], "node": dt.Node(4)}, "cores 0 to 3"),
        (
            {
                "enclaves": [dt.Enclave("a", DAEMON, memory="1GB/s")],
                "node": NODE,
                "scheduler": dt.WhileWaiting(),
            },
            "follow the application",
        ),
    ],
)
def test_what_does_not_fit_is_refused(given, message):
    with pytest.raises(dt.DetourError, match=message):
        study(**given)


@pytest.mark.parametrize("enclaves", [[], [dt.Enclave("idle", dt.Periodic("1s", 0))]])
def test_the_speed_of_a_slow_part_multiplies_with_other_speeds(enclaves):
    more = {"enclaves": enclaves, "scheduler": dt.AfterCollective()}
    throttled = [dt.Slow(0.4), dt.Throttling("1ms", "1ms", 0.5)]
    assert slowdown(noise=throttled, **more) == pytest.approx(1 / 0.4 / 0.5)
    half_the_time = [dt.Slow(0.5), dt.Periodic("2us", "1us")]
    node = {"node": dt.Node(1, smt=2), "system": dt.Sibling(0.6)}
    assert slowdown("10ms", noise=half_the_time, **node, **more) == pytest.approx(
        1 / 0.5 / 0.8, rel=1e-3
    )


def test_losses_that_could_stop_a_core_are_refused():
    half = dt.Throttling("7ms", "2ms", 0.5)
    with pytest.raises(dt.DetourError, match="0% of a core's speed"):
        study(noise=[half, DAEMON], node=dt.Node(2, smt=2), system=dt.Sibling(0.5))
    with pytest.raises(dt.DetourError, match="0% of a core's speed"):
        study(noise=[half, half])


def test_few_reserved_cores_are_spread_so_that_wide_ranks_fit():
    wide = {"ranks_per_node": 2, "threads_per_rank": 31, "node": dt.Node(64, domains=4)}
    assert study(system=dt.Reserved(2), **wide).machine.reserved_cores == (0, 32)


def test_enclaves_count_against_the_reserved_cores_that_they_run_on():
    there = dt.Enclave("a", dt.Periodic("10ms", "9.5ms"), cores=[0])
    study(enclaves=[there], system=dt.Reserved(1))
    with pytest.raises(dt.DetourError, match="with the enclaves on its reserved cores, takes 105"):
        study(noise=[DAEMON], enclaves=[there], system=dt.Reserved(1))


@pytest.mark.parametrize(("system", "free"), [(dt.Shared(), (2, 3)), (dt.Reserved(1), (3,))])
def test_an_enclave_on_the_free_cores_stays_off_the_applications(system, free):
    busy = dt.Enclave("a", dt.Busy(), cores="free")
    given = study(enclaves=[busy], threads_per_rank=2, node=dt.Node(4), system=system)
    assert given.machine.free_cores == free
    result = dt.run(dt.Experiment.from_toml(given.to_toml()))
    assert (result.slowdown, result.enclaves["a"].cpu_share) == (1, 1)
    with pytest.raises(dt.DetourError, match="no core is free"):
        study(enclaves=[busy], system=system)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (study(noise=[TICK.replace(cores=0)], system=dt.Reserved(1)), "none of the application's"),
        (study(dt.Compute("1ms", memory="3GB/s")), "its memory has no limit"),
        (
            study(
                enclaves=[dt.Enclave("a", dt.Busy(), cores="free", memory="9GB/s")],
                node=dt.Node(2, memory=dt.Memory("1GB/s")),
            ),
            "but the application does not",
        ),
    ],
)
def test_a_setting_without_effect_gets_a_warning(given, message):
    with pytest.warns(dt.DetourWarning, match=message):
        assert dt.run(given).slowdown == 1


@pytest.mark.parametrize("how", [{"divided": True}, {"memory": "1GB/s"}, {"regions": 2}])
def test_what_goal_cannot_say_is_not_exported(how, tmp_path):
    with pytest.raises(dt.DetourError, match="GOAL has no threads"):
        dt.BSP(dt.Compute("1ms", **how), 1).to_goal(tmp_path / "out.goal", 2)
