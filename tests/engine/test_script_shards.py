"""Scripts give the same on any number of shards."""

import pytest
from hypothesis import given, settings, strategies as st
from support.programs import NOISE, halo, pencils, traced, wavefront
from support.studies import USUAL, study

import detour as dt
from detour import _native, storage
from detour._engines import embedded


def outcome(experiment, shards):
    """All that the engine tells, or its error."""
    ranks = experiment.machine.ranks
    setting, file_system = embedded._setting(experiment, experiment._node_model(), [0, ranks - 1])
    setting.keep(lags := _native.Lags(0, ranks))
    lowering = experiment.machine._lowering()
    if isinstance(experiment.app, dt.Loop):
        scripts = experiment.app._program(ranks, lowering).scripts(0)
    else:
        scripts = experiment.app._scripts(ranks, 0, lowering)
    try:
        found = setting.run_scripts(
            scripts.call_by_call(), _native.ForcedShards(shards), lambda _: None
        )
    except dt.DetourError as error:
        return str(error)
    grants = file_system.finish()["grants"].tolist() if file_system else None
    return [each.tolist() for each in (*found[:4], lags.rows())], grants


def same_on_any_shards(experiment):
    whole = outcome(experiment, 1)
    assert outcome(experiment, 2) == whole
    assert outcome(experiment, 3) == whole
    return whole


@pytest.mark.parametrize(
    "program",
    [
        halo((2, 2, 2)),
        halo((4, 2), style="even first", face=10**5),
        wavefront((2, 2)),
        pencils(2, 2),
    ],
)
def test_traces(tmp_path, program):
    app = traced(tmp_path / "a", *program)
    assert not isinstance(same_on_any_shards(study(64, app=app, network=USUAL, noise=NOISE)), str)


PHASES = [
    dt.Compute(dt.Exponential("1ms")),
    dt.Wavefront(compute=dt.Exponential("10us"), size=100_000, blocks=2),
    dt.Halo(8, 1),
    dt.Reduce(100_000),
    dt.Output("1MB"),
    dt.Output("1GB", asynchronous=True),
]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(PHASES), min_size=1, max_size=4))
def test_programs_with_outputs(phases):
    system = storage.FileSystem(storage.Platform(100, "1GB/s", "5GB/s"))
    app = dt.Loop([*phases, dt.Output("1MB", every=2, asynchronous=True)], 3)
    experiment = study(6, app=app, network=USUAL, noise=NOISE, storage=system)
    assert not isinstance(same_on_any_shards(experiment), str)


def test_holding_senders_back_changes_no_time():
    experiment = study(3, app=dt.Loop([dt.Gather(8, "linear")], 60_000), network=USUAL)
    setting = _native.Setting(USUAL._native_network(), experiment._node_model(), [])
    program = experiment.app._program(3)
    apart = setting.run_scripts(program.scripts(0), _native.ForcedShards(3), lambda _: None)
    assert apart[0].tolist() == setting.run_program(program, 1, lambda _: None)[0].tolist()


def test_all_shards_waiters_and_the_first_stray_message_are_named(tmp_path):
    def program(rank):
        rank.send(5, tag=1)
        if rank.rank > 0:
            rank.recv(0, tag=2)

    said = same_on_any_shards(study(8, app=traced(tmp_path / "a", 8, program), network=USUAL))
    assert "rank 4 waits for ever to receive.\nSo do 3 more ranks." in said
    assert "rank 0 sends a message that rank 5 never receives" in said
