"""A Fabric on every path of the embedded engine: against the plain one, LogGOPS and formulas."""

import pytest
from hypothesis import given, settings, strategies as st
from support.fabrics import ROUND, fabrics, microseconds, on
from support.studies import comparable, same
from test_engine import assert_equals_the_plain_engine, computations, loads, networks
from test_motifs import communications, phases

import detour as dt
from detour import _native, tasks

shapes = st.sampled_from([(6, 1), (1, 6), (3, 2), (2, 3), (3, 4), (2, 9), (4, 6), (3, 8), (2, 12)])
usual = st.sampled_from([dt.Allreduce(50), dt.Barrier(), dt.Broadcast(3, root=4), dt.Alltoall(3)])
programs = st.lists(phases | usual, min_size=1, max_size=3)
MEGABYTE = 10**6 + 1


@given(fabrics, shapes, programs, loads)
def test_lockstep_equals_the_plain_engine(fabric, shape, phases, load):
    assert_equals_the_plain_engine(on(fabric, *shape, *phases, iterations=2, **load))


@given(fabrics, shapes, programs, st.builds(dt.Overlap, computations, communications()), loads)
def test_scripts_equal_lockstep(fabric, shape, phases, overlap, load):
    study = on(fabric, *shape, *phases, overlap, iterations=2, **load)
    program = study.app._program(study.machine.ranks, study.machine._lowering())
    network = study.machine._native_network()
    network.extra_latencies = [0, 3, 40]
    setting = _native.Setting(network, study._node_model(), [0, 5])
    together = setting.run_program(program, 1, print)
    apart = setting.run_scripts(program.scripts(0), 1, print)
    assert comparable(together) == comparable(apart)


@given(fabrics, shapes | st.just((4, 3)), communications() | usual)
def test_the_times_that_a_fit_uses_are_the_engines(fabric, shape, phase):
    study = on(fabric, *shape, phase)
    program = study.app._program(study.machine.ranks, study.machine._lowering())
    ends = dt.run(study)._measured.finish_times
    found = _native.quiet_times(program, study.machine._native_network())
    assert found == pytest.approx((ends.mean(), ends.max()), rel=1e-12)


@pytest.mark.parametrize(
    "phase",
    [
        dt.Allreduce(8),
        dt.Allreduce(70_000, "rabenseifner"),
        dt.Barrier("dissemination"),
        dt.Halo(64),
    ],
    ids=repr,
)
def test_so_they_do_across_threads_and_pieces(phase):
    study = on(ROUND, 44, 96, phase, noise=[dt.Periodic("100us", "7us")])
    assert_equals_the_plain_engine(study)


def one_class(network):
    five = {name: getattr(network, name) for name in "LogGO"}
    return dt.Fabric([dt.SizeClass(**five)], S=network.S)


@settings(max_examples=40)
@given(networks, shapes, st.lists(phases, min_size=1, max_size=3), loads)
def test_one_size_class_and_nothing_shared_is_loggops(network, shape, phases, load):
    plain, fabric = (on(each, *shape, *phases, **load) for each in (network, one_class(network)))
    assert same(dt.run(plain), dt.run(fabric))


def test_so_it_is_for_every_other_kind_of_application(tmp_path):
    network = dt.presets.xt4()
    loop = dt.Loop([dt.Wavefront("20us", 70_000, 2), dt.Allreduce(64, "ring")], 2)
    loop.to_goal(tmp_path / "a.goal", 12)
    for app in (loop, dt.Goal(tmp_path / "a.goal"), dt.Tasks(tasks.Stencil("1ms", size=4096), 2)):
        plain, fabric = (
            on(each, 3, 4, dt.Barrier(), noise=[dt.Periodic("1ms", "50us")]).replace(app=app)
            for each in (network, one_class(network))
        )
        assert same(dt.run(plain), dt.run(fabric))


def test_costs_lie_on_lines_between_size_classes():
    fabric = dt.Fabric([dt.SizeClass(1, L="1us"), dt.SizeClass(1001, L="3us", G="1ns")])
    times = [microseconds(on(fabric, 2, 1, dt.Broadcast(size))) for size in (0, 1, 501, 1001, 3001)]
    assert times == pytest.approx([1, 1, 2.5, 4, 6])


def test_one_node_of_many_ranks_is_not_many_nodes_of_one():
    barrier = dt.Barrier("recursive-doubling")
    times = [microseconds(on(ROUND, 128 // each, each, barrier)) for each in (1, 16, 128)]
    assert times == pytest.approx([7 * 2, 4 * 0.4 + 3 * 2, 7 * 0.4])


def across(fabric, ranks_per_node, size, **machine):
    """Each rank swaps with the one in its place on the other node."""
    groups = dt.Groups(2, stride=ranks_per_node)
    study = on(fabric, 2, ranks_per_node, dt.Allreduce(size, "dissemination", groups=groups))
    return microseconds(study.replace(machine=study.machine.replace(**machine)))


def test_a_nodes_ranks_share_its_nics():
    assert [across(ROUND, each, MEGABYTE) for each in (1, 8)] == pytest.approx([102, 802])
    assert across(ROUND, 8, MEGABYTE, node=dt.Node(8, nics=4)) == pytest.approx(202)
    assert across(ROUND.replace(nics=2), 8, MEGABYTE, node=dt.Node(8)) == pytest.approx(402)
    # No rank gets more than it has alone.
    assert across(ROUND.replace(nics=64), 8, MEGABYTE) == pytest.approx(102)
    assert across(ROUND.replace(nic_rate=1e6), 8, 1) == pytest.approx(2 + 7)


def test_many_senders_to_one_rank_wait_for_its_port_and_not_for_each_other_too():
    reduce = dt.Reduce(MEGABYTE, "k-ary", radix=15)
    free = ROUND.replace(within=[dt.SizeClass()], copy_bandwidth=None)
    assert microseconds(on(free, 2, 8, reduce)) == pytest.approx(8 * 100, rel=0.01)


def test_a_nic_sends_and_receives_at_once_and_beside_computation():
    halo = dt.Halo(MEGABYTE)
    assert microseconds(on(ROUND, 27, 1, halo)) == pytest.approx(6 * 100, rel=0.01)
    assert microseconds(on(ROUND, 27, 1, dt.Overlap("1ms", halo))) == pytest.approx(1000, rel=0.01)
    scattered = dt.Alltoall(MEGABYTE, "scattered")
    assert microseconds(on(ROUND, 64, 1, scattered)) == pytest.approx(63 * 100, rel=0.01)


@pytest.mark.parametrize(("eager", "expected"), [("1GB", 1000), (8, 1100)])
def test_a_large_message_waits_for_its_receive_to_be_posted(eager, expected):
    # The second rank is ten times as slow, and so 900 µs late.
    steps, noise = (dt.Compute("100us"), dt.Broadcast(MEGABYTE)), [dt.Slow(0.1, ranks=[1])]
    late = on(ROUND.replace(S=eager), 2, 1, *steps, noise=noise)
    assert microseconds(late) == pytest.approx(expected, rel=0.01)


def test_a_nodes_ranks_share_its_memory():
    swap = dt.Allreduce(MEGABYTE, "dissemination", groups=dt.Groups(2))
    times = [microseconds(on(ROUND, 1, each, swap)) for each in (2, 4, 16)]
    assert times == pytest.approx([100.4, 100.4, 400.4])


def test_only_a_reduction_reduces_and_only_a_collective_pays_the_extra():
    fabric = ROUND.replace(reduction="1ns", extra_between=[dt.SizeClass(L="5us")])
    phases = (dt.Reduce(1001), dt.Broadcast(1001), dt.Halo(1001, 1, periodic=False))
    times = [microseconds(on(fabric, 2, 1, phase)) for phase in phases]
    assert times == pytest.approx([2.1 + 5 + 1.001, 2.1 + 5, 2.1])


def test_noise_stretches_copying_and_reducing_but_not_the_wire():
    noise = [dt.Periodic("10us", "5us")]
    fabric = ROUND.replace(reduction="0.1ns", S="1GB")

    def slowdown(nodes, per_node, kind):
        return dt.run(on(fabric, nodes, per_node, kind(100 * MEGABYTE), noise=noise)).slowdown

    assert slowdown(1, 2, dt.Broadcast) == pytest.approx(2, rel=0.01)
    assert slowdown(2, 1, dt.Broadcast) == pytest.approx(1, rel=0.01)
    assert slowdown(2, 1, dt.Reduce) == pytest.approx(1.5, rel=0.01)


def test_latency_noise_spares_the_messages_within_a_node(tmp_path):
    (tmp_path / "latency").write_text("#size\trtt\n1\t20.0\n1\t24.0\n")
    fabric = ROUND.replace(latency_noise=dt.LatencyNoise(tmp_path / "latency"))
    within, between = (
        dt.run(on(fabric, *shape, dt.Barrier(), iterations=50)) for shape in ((1, 2), (2, 1))
    )
    assert within.slowdown == 1
    assert between.slowdown > 1.5


def test_a_goal_schedule_and_a_wavefront_share_the_nics(tmp_path):
    swap = dt.Loop([dt.Allreduce(MEGABYTE, "dissemination", groups=dt.Groups(2, stride=8))])
    swap.to_goal(tmp_path / "a.goal", 16)
    study = on(ROUND, 2, 8, dt.Barrier())
    assert microseconds(study.replace(app=dt.Goal(tmp_path / "a.goal"))) == pytest.approx(802)
    # The first node is a row of the grid, and all its 8 MB leave through one NIC.
    wave = dt.Wavefront(0, MEGABYTE, 50, shape=(8, 2), octants=1)
    assert microseconds(on(ROUND, 2, 8, wave)) >= 50 * 800


def test_tasks_take_the_costs_of_their_messages_sizes():
    slow = ROUND.replace(between=[dt.SizeClass(8, L="1us"), dt.SizeClass(4096, L="5ms")])
    app = dt.Tasks(tasks.Stencil("1us", pieces=1, size=4096, dimensions=1), 4)
    runtime = dt.run(on(slow, 4, 4, dt.Barrier()).replace(app=app)).runtime
    assert runtime == pytest.approx(3 * 5e-3, rel=0.01)


@pytest.mark.parametrize("most_timed", [2**26, 2**14, 0])
def test_a_large_machine_is_predicted_with_its_collectives_growth(most_timed, monkeypatch):
    monkeypatch.setattr("detour.analysis._predict.structure._MOST_TIMED", most_timed)
    small = on(ROUND, 8, 16, dt.Compute("20us"), dt.Allreduce(4096), iterations=20)
    large = dt.run(small.replace(machine=small.machine.replace(nodes=4096)))
    run = dt.run(small.replace(noise=[dt.Periodic("100us", "1ns")]))
    assert large.runtime > 1.3 * run.runtime
    predicted = dt.analysis.predict(run, 4096 * 16, method="bounds")
    assert predicted.baseline == pytest.approx(large.runtime, rel=0.1)
