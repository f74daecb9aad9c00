"""Fabrics that are fitted to benchmarks: to made-up machines, and to real ones."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from support.benchmark_files import OSU
from support.fabrics import ROUND, microseconds, on

import detour as dt

COLUMNS = ["operation", "algorithm", "nodes", "ranks_per_node", "bytes", "time_us"]
SIZES = [4**power for power in range(1, 11)]
PAIRS = ("pingpong", "stream")


def pingpong(time, nodes=2, sizes=SIZES):
    rows = [("pingpong", "", nodes, 3 - nodes, size, time(size)) for size in sizes]
    return pd.DataFrame(rows, columns=COLUMNS)


LINE = pingpong(lambda size: 2 + size / 1e4)
NEAR = pingpong(lambda size: 0.4 + size / 1e4, nodes=1)


def measured(fabric, node_counts, per_node=8):
    """What the OSU benchmarks would print on such a machine."""
    rows = []
    for kind, nodes, size in itertools.product((dt.Allreduce, dt.Alltoall), node_counts, SIZES):
        time = dt.run(on(fabric, nodes, per_node, kind(size))).finish_times.mean() * 1e6
        rows.append((kind.__name__.lower(), "", nodes, per_node, size, time))
    return pd.DataFrame(rows, columns=COLUMNS)


def median(errors):
    return errors.error.abs().median()


def one_way(fabric, size, nodes=2):
    """A halo's message is no collective's."""
    return microseconds(on(fabric, nodes, 3 - nodes, dt.Halo(size, 1, periodic=False)))


def test_a_fit_follows_a_change_of_protocol_and_goes_on_beyond_the_last_size():
    def time(size):
        return 2 + size / 1e4 + (30 if size > 8192 else 0)

    fabric = dt.Fabric.fit(pingpong(time), NEAR)
    for size in (*SIZES, 100, 100_000, 10**8):
        assert one_way(fabric, size) == pytest.approx(time(size), rel=0.02)
    assert one_way(fabric, 10**5, nodes=1) == pytest.approx(10.4, rel=0.02)
    assert len(fabric.between) <= 5
    assert fabric.errors.error.abs().max() < 0.02


def test_a_stream_sets_the_pace_of_messages_that_follow_each_other():
    stream = pingpong(lambda size: 0.3 + size / 2e4).assign(operation="stream")
    fabric = dt.Fabric.fit(LINE, stream)
    for size in (8, 2**14):
        scatter = on(fabric.replace(extra_between=()), 1001, 1, dt.Scatter(size, "linear"))
        assert microseconds(scatter) / 1000 == pytest.approx(0.3 + size / 2e4, rel=0.03)
    assert one_way(fabric, 2**26) == pytest.approx(2**26 / 1e4, rel=0.02)


def test_a_stream_of_small_sizes_does_not_slow_large_messages():
    stream = pingpong(lambda size: 0.3 + size / 5e3, sizes=SIZES[:6]).assign(operation="stream")
    ring = on(dt.Fabric.fit(LINE, stream), 11, 1, dt.Allgather(10**7, "ring"))
    assert microseconds(ring) == pytest.approx(10 * 1000, rel=0.02)


@pytest.mark.parametrize(("library", "node_aware"), [("openmpi", False), ("mpich", True)])
def test_small_runs_of_a_made_up_machine_predict_its_larger_ones(library, node_aware):
    truth = ROUND.replace(
        library=library,
        node_aware=node_aware,
        nics=2,
        reduction="0.3ns",
        copy_bandwidth="25GB/s",
        extra_between=[dt.SizeClass(L="1.5us")],
    )
    fabric = dt.Fabric.fit(LINE, NEAR, measured(truth, (2, 4)))
    assert (fabric.library, fabric.node_aware, fabric.nics) == (library, node_aware, 2)
    larger = measured(truth, (24,))
    assert (
        median(fabric.check(larger)) < 0.08 < 0.15 < median(dt.Fabric.fit(LINE, NEAR).check(larger))
    )


def test_the_errors_are_those_of_runs():
    fabric = dt.Fabric.fit(LINE, measured(ROUND, (2,)))
    errors = fabric.errors.query("operation != 'pingpong'")
    assert errors.modelled_us.tolist() == pytest.approx(measured(fabric, (2,)).time_us.tolist())
    assert errors.error.tolist() == pytest.approx(
        (errors.modelled_us / errors.time_us - 1).tolist()
    )


def test_no_collective_makes_a_fabric_faster_than_its_ping_pong():
    too_fast = measured(ROUND, (2, 4), per_node=1).eval("time_us = time_us / 5")
    with warnings.catch_warnings(action="ignore"):
        fabric = dt.Fabric.fit(LINE, too_fast)
    assert "faster than one message" in fabric.doubts[0]
    assert "misses its own collectives" in fabric.doubts[1]
    fabric = fabric.replace(doubts=())
    for size in SIZES:
        assert microseconds(on(fabric, 2, 1, dt.Broadcast(size))) >= 0.98 * (2 + size / 1e4)


def test_it_says_what_it_assumed_and_keeps_what_is_held():
    def assumed(*tables, **held):
        return " ".join(dt.Fabric.fit(*tables, **held).assumptions)

    assert all(
        words in assumed(LINE) for words in ("No ping-pong ran within", "reduces", "Open MPI")
    )
    assert "No ping-pong" not in assumed(LINE, NEAR)
    held = {"reduction": 0, "library": "mpich", "nic_bandwidth": 5e9, "S": 8192}
    assert not any(words in assumed(LINE, **held) for words in ("reduces", "Open MPI", "64 KiB"))
    fabric = dt.Fabric.fit(LINE, NEAR, measured(ROUND.replace(**held), (2,)), **held)
    assert {name: getattr(fabric, name) for name in held} == held


def test_erratic_times_are_doubted_by_the_fit_and_by_every_run(tmp_path):
    runs = measured(ROUND, (2, 4))
    runs.loc[(runs.nodes == 2) & runs.bytes.isin([16, 256, 1024]), "time_us"] *= 9
    with pytest.warns(dt.DetourWarning, match="cannot be trusted: its benchmarks are erratic"):
        dt.Fabric.fit(LINE, NEAR, runs).to_file(tmp_path / "network.toml")
    with pytest.warns(dt.DetourWarning, match="machine.network: it cannot be trusted"):
        dt.run(on(dt.Fabric.from_file(tmp_path / "network.toml"), 2, 2, dt.Barrier()))
    with pytest.warns(dt.DetourWarning, match="rests on messages of up to 1,024 bytes"):
        dt.Fabric.fit(LINE.query("bytes <= 1024"))


@pytest.mark.parametrize(
    ("tables", "held", "message"),
    [
        ([LINE.eval("time_us = time_us / 1e6")], {}, "takes only 2e-06 µs"),
        ([pingpong(lambda size: 2 + size / 2e6)], {}, "one rank sends 2,000 GB/s"),
        ([LINE, LINE.eval("time_us = time_us * 11").assign(operation="stream")], {}, "as slow as"),
        ([LINE], {"nic_bandwidth": "1GB/s", "nics": 1}, "misses its large ping-pongs"),
    ],
)
def test_what_no_machine_does_is_doubted(tables, held, message):
    with warnings.catch_warnings(action="ignore"):
        assert message in " ".join(dt.Fabric.fit(*tables, **held).doubts)


def test_a_nics_known_bandwidth_leaves_their_number_to_be_fitted():
    runs = measured(ROUND.replace(nics=3, library="mpich"), (2, 4))
    fabric = dt.Fabric.fit(LINE, NEAR, runs, nic_bandwidth="10GB/s")
    assert (fabric.nics, fabric.nic_bandwidth) == (3, 1e10)


def test_one_nodes_benchmarks_do_not_pass_for_a_network():
    fabric = dt.Fabric.fit(NEAR)
    assert one_way(fabric, 8, nodes=1) == pytest.approx(0.4, rel=0.01)
    with pytest.raises(dt.DetourError, match="network: it knows only the path within a node"):
        dt.Machine(2, network=fabric)
    run = dt.run(on(fabric, 1, 2, dt.Compute("1ms"), dt.Barrier(), iterations=9))
    with pytest.raises(dt.DetourError, match="knows only the path within a node"):
        dt.analysis.predict(run, 64, method="bounds")


def test_arguments_serve_only_the_files_that_do_not_tell(tmp_path):
    (tmp_path / "a.out").write_text(OSU)
    (tmp_path / "b.out").write_text("# OSU MPI Allreduce Latency Test\n4  5.50\n")
    errors = dt.Fabric.fit(
        tmp_path / "a.out", tmp_path / "b.out", nodes=2, ranks_per_node=16
    ).errors
    calls = errors.query("operation == 'allreduce'")
    assert set(zip(calls.nodes, calls.ranks_per_node, strict=True)) == {(4, 32), (2, 16)}


CALL = pd.DataFrame([("allreduce", "", 4, 2, 8, 9.0)], columns=COLUMNS)


@pytest.mark.parametrize(
    ("benchmarks", "held", "message"),
    [
        ((), {}, "there are none"),
        ((CALL,), {}, "needs point-to-point times, and this has no ping-pong. Add"),
        ((NEAR, CALL), {}, "has none between two nodes"),
        ((LINE[:1],), {}, "only one size"),
        ((LINE.assign(time_us=2.0),), {}, "takes no longer as it grows"),
        ((LINE[6:],), {}, "does not show the latency"),
        ((LINE, CALL.assign(algorithm="rink")), {}, "Did you mean 'ring'"),
        ((LINE, CALL.assign(nodes=2**24)), {}, "33,554,432 ranks, and a fit takes up to"),
        ((LINE.assign(time_us=np.nan),), {}, "row 0: time_us"),
        ((LINE.drop(columns="bytes"),), {}, "no column bytes"),
        ((LINE,), {"libary": "mpich"}, "^libary: .* Did you mean 'library'"),
        ((LINE,), {"reduction": 0.1}, "reduction: it is the time for one byte"),
        ((3,), {}, "no file and no DataFrame"),
    ],
)
def test_what_cannot_be_fitted_says_why(benchmarks, held, message):
    with pytest.raises(dt.DetourError, match=message):
        dt.Fabric.fit(*benchmarks, **held)


@pytest.fixture
def unseen(data):
    def errors(machine, node_counts, **held):
        table = dt.read_benchmarks(data(f"benchmarks/tables/{machine}.csv"))
        calls = ~table.operation.isin(PAIRS)
        seen = ~calls | table.nodes.isin(sorted(set(table[calls].nodes))[:node_counts])
        return dt.Fabric.fit(table[seen], **held).check(table[~seen])

    return errors


def test_real_machines_from_point_to_point_times_alone(unseen):
    netgauge = [unseen(f"netgauge-{name}", 0, reduction=0) for name in ("alps", "daint", "gcp")]
    assert median(pd.concat(netgauge)) < 0.08
    assert median(unseen("lassen", 0)) < 0.2


def test_real_machines_from_their_two_smallest_runs(unseen):
    assert median(unseen("aws-hpc6a", 2)) < 0.15
    archer2 = dict(list(unseen("archer2", 2).groupby("operation")))
    assert median(archer2.pop("allreduce")) < 0.1
    for errors in archer2.values():
        assert np.log1p(errors.error).abs().median() < np.log(1.5)


def test_azure_cannot_be_trusted_even_from_its_two_smallest_runs(data):
    names = ("osu-32n-4626-iter-5-update.out", "osu-64n-54-iter-.out")
    with warnings.catch_warnings(action="ignore"):
        fabric = dt.Fabric.fit(
            *(data(f"benchmarks/osu-azure/{n}") for n in names), ranks_per_node=96
        )
    assert "erratic" in fabric.doubts[0]
