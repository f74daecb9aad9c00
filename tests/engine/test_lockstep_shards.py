"""However a program's ranks are cut into shards, its outcome is that of one."""

import pytest
from hypothesis import given, strategies as st
from support.fabrics import ROUND, fabrics, on
from support.studies import USUAL, comparable
from test_engine import computations, loads, networks
from test_fabric import usual
from test_motifs import communications, phases

import detour as dt
from detour import _native, storage
from detour._engines import embedded

waves = st.builds(
    dt.Wavefront,
    computations,
    st.sampled_from([0, 3, 50]),
    st.integers(1, 3),
    octants=st.sampled_from([1, 4, 8]),
)
programs = st.lists(
    phases | usual | waves | st.builds(dt.Overlap, computations, communications()),
    min_size=1,
    max_size=3,
)
shapes = st.sampled_from([(6, 1), (18, 1), (3, 2), (3, 4), (2, 9), (4, 6), (9, 2)])


def assert_cuts_equal_the_scripts(study, cuts, recorded, most_words):
    program = study.app._program(study.machine.ranks, study.machine._lowering())
    network = study.machine._native_network()
    network.extra_latencies = [0, 3, 40]
    setting = _native.Setting(network, study._node_model(), recorded)
    whole = comparable(setting.run_scripts(program.scripts(0), 1, print))
    # Much mail between processes goes in parts, and threads can be made to do the same.
    for how in [*((shards,) for shards in cuts), (cuts[-1], most_words)]:
        found = setting.run_program(program, _native.ForcedShards(*how), print)
        assert comparable(found) == whole, how


@given(networks | fabrics, shapes, programs, loads, st.integers(2, 5), st.integers(5, 16))
def test_generated_programs(network, shape, phases, load, shards, most_words):
    study = on(network, *shape, *phases, iterations=3, **load)
    assert_cuts_equal_the_scripts(study, (1, shards), [0, 5], most_words)


@pytest.mark.parametrize(("network", "shape"), [(USUAL, (1600, 1)), (ROUND, (20, 96))])
@pytest.mark.parametrize("size", [8, 70_000])
def test_shards_of_several_pieces(network, shape, size):
    app = [
        dt.Compute(dt.Exponential("9us")),
        dt.Allreduce(size, "dissemination"),
        dt.Halo(size, periodic=False),
        dt.Allreduce(size, "recursive-doubling"),
        dt.Wavefront("1us", size, 1, octants=4),
        dt.Broadcast(size, "binomial", root=7),
        dt.Allreduce(size, groups=dt.Groups(8, stride=20)),
        dt.Allreduce(size),
    ]
    study = on(network, *shape, *app, iterations=2, noise=[dt.Periodic("100us", "7us")])
    assert_cuts_equal_the_scripts(study, (2, 3), [], 200)


@pytest.mark.parametrize("scheduler", [dt.WhileWaiting("2us"), dt.AfterCollective(2)], ids=repr)
@pytest.mark.parametrize("asynchronous", [False, True])
def test_outputs_and_schedulers_that_listen(scheduler, asynchronous):
    app = [
        dt.Compute(dt.Exponential("90us")),
        dt.Wavefront("1us", 8, 1),
        dt.Allreduce(),
        dt.Output("1MB", every=2, asynchronous=asynchronous),
    ]
    loads = {"enclaves": [dt.Enclave("e", dt.Poisson("300us", "20us"))], "scheduler": scheduler}
    shared = storage.FileSystem(storage.Platform(64, "1GB/s", "4GB/s"))
    study = on(USUAL, 12, 2, *app, iterations=6, storage=shared, **loads)
    program, model = study.app._program(24), study._node_model()
    # A file system serves one run.
    whole = embedded._setting(study, model, [0])[0].run_scripts(program.scripts(0), 1, print)
    cut = embedded._setting(study, model, [0])[0].run_program(
        program, _native.ForcedShards(3), print
    )
    assert comparable(cut) == comparable(whole)
