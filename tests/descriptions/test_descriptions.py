"""Experiments as values and as files, and the errors in writing them."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.studies import ANALYTICS, USUAL, netgauge, study

import detour as dt


@pytest.fixture
def everything(tmp_path):
    (tmp_path / "noise.out").write_text(netgauge([(0, 10), (5000, 20)]))
    return study(
        8,
        dt.Pareto(3, "1.5ms"),
        cores=2,
        network=USUAL.replace(O="0.003ps", S="64KiB"),
        seed=2**62,
        sync=dt.Allreduce("1MB", "Recursive_Doubling"),
        noise=[
            dt.Trace(tmp_path / "noise.out", skew=0),
            dt.Poisson("1s", "2.5 µs"),
            dt.Bursts("1s", 3, "1us", "1us"),
        ],
        enclaves=[
            ANALYTICS,
            dt.Enclave('a "b"/ü', dt.Busy(), cores=[1]),
            dt.Enclave("g", dt.Gaussian(1, 0.1, 1e-3, 0)),
        ],
        scheduler=dt.EDF("10ms", "3%", reservations=[dt.Reservation("g", "1ms", 0.1)]),
    )


def test_an_experiment_survives_toml_json_pickle_and_its_repr(everything, tmp_path):
    on_sst = study(
        network=dt.Merlin(dt.Dragonfly, link_bandwidth="200Gb/s", overhead=0),
        app=dt.Ember("Allreduce count=3", collectives="ring", parameters={"nic.txDelay_ns": 5}),
        enclaves=[dt.Enclave("a", dt.Analytics("1ms", data="1MiB", sync=dt.Barrier()))],
    )
    for experiment in (everything, on_sst):
        assert dt.Experiment.from_toml(experiment.to_toml()) == experiment
        assert dt.Experiment.from_json(experiment.to_json()) == experiment
        assert pickle.loads(pickle.dumps(experiment)) == experiment
        assert (
            eval(repr(experiment), {name: getattr(dt, name) for name in dt.__all__}) == experiment
        )
        assert hash(experiment) == hash(experiment.replace())
        for name in ("study.toml", "study.json"):
            experiment.to_file(tmp_path / name)
            assert dt.Experiment.from_file(tmp_path / name) == experiment


def test_a_folder_with_a_study_and_its_trace_can_move(everything, tmp_path):
    everything.to_file(tmp_path / "study.toml")
    moved = tmp_path.rename(tmp_path.with_name(tmp_path.name + "-moved"))
    assert dt.Experiment.from_file(moved / "study.toml").noise[0].path == moved / "noise.out"


@given(st.floats(0, 9e6))
def test_any_time_comes_back_exactly(seconds):
    app = dt.BSP(seconds, 1)
    assert dt.BSP.from_dict(app.to_dict()).compute == seconds


@pytest.mark.parametrize(
    "text", ["2.5us", " 2.5 µs", "2.5μs", "2500NS", "2.5e-3ms", 2.5e-6, np.float64(2.5e-6)]
)
def test_spellings_of_a_time(text):
    assert dt.Gang(text).skew == 2.5e-6


def test_spellings_of_sizes_and_bandwidths():
    assert [dt.Allreduce(size).size for size in ("64KiB", "64 kB", "64", 64.0)] == [
        65536,
        64000,
        64,
        64,
    ]
    assert {
        dt.Merlin(link_bandwidth=b).link_bandwidth
        for b in ("100Gb/s", "12.5GB/s", "100 Gbps", 12.5e9)
    } == {12.5e9}


def test_descriptions_are_frozen(everything):
    with pytest.raises(dataclasses.FrozenInstanceError):
        everything.seed = 3
    assert isinstance(everything.noise, tuple)


TWO = [ANALYTICS, ANALYTICS.replace(name="second")]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: dt.Periodic(peroid="1s", duration=0), r"Periodic.peroid: .*Did you mean 'period'"),
        (lambda: study().replace(sheduler=dt.Gang()), r"Did you mean 'scheduler'"),
        (lambda: dt.Periodic("1s"), r"Periodic.duration: it is missing"),
        (lambda: dt.Periodic("1s", "-1ms"), r"Periodic.duration: '-1ms' is negative"),
        (lambda: dt.Periodic("1s", -1), r"Periodic.duration: -1 is negative"),
        (lambda: dt.Periodic("100", "1ms"), r"Periodic.period: '100' has no unit"),
        (lambda: dt.Periodic("2,5ms", 0), r"decimal point"),
        (lambda: dt.Periodic("3 lightyears", 0), r"unknown unit"),
        (lambda: dt.Periodic(float("nan"), 0), r"not finite"),
        (lambda: dt.Allreduce("1Mb"), r"two ways"),
        (lambda: dt.Periodic(True, 0), r"not a time"),
        (lambda: dt.Periodic(0, 0), r"period is out of range"),
        (lambda: dt.Periodic("1ms", "2ms"), r"longer than the period"),
        (lambda: dt.Bursts("1ms", 10, "60us", "60us"), r"longer than the period"),
        (lambda: dt.BSP("200d", 1), r"BSP.compute: .*106 days"),
        (lambda: dt.BSP("1ms", 0), r"BSP.iterations: 0 is too small"),
        (lambda: dt.BSP("1ms", 2.5), r"no whole number"),
        (lambda: dt.Allreduce(algorithm="disemination"), r"Did you mean 'dissemination'"),
        (lambda: dt.EDF("10ms", 3), r"EDF.utilization: .*3%"),
        (lambda: dt.EDF("10ms", 1), r"utilization is out of range"),
        (lambda: dt.SpaceShared(4, 4), r"no core"),
        (lambda: dt.Merlin(link_bandwidth="3gb/s"), r"bits or bytes"),
        (lambda: dt.Merlin(buffer_size="1kB"), r"Merlin.buffer_size: .*wait for ever"),
        (lambda: dt.Enclave("e", dt.Periodic(1, 0, skew=0)), r"skew is its scheduler's"),
        (lambda: study(noise=dt.Periodic(1, 0)), r"Experiment.noise: .*is no list"),
        (lambda: study(noise=[dt.Gang()]), r"does not belong here"),
        (lambda: study(noise=[dt.Busy()]), r"noise\[0\]: Busy would never"),
        (lambda: study(noise=[dt.Periodic(1, 0.5)] * 2), r"noise: it takes 100.0%"),
        (lambda: study(enclaves=[dt.Enclave("e", dt.Busy())]), r"would never run"),
        (lambda: study(enclaves=[ANALYTICS] * 2), r"two are named 'analytics'"),
        (lambda: study(enclaves=[ANALYTICS.replace(cores=[1])]), r"asks for core 1"),
        (
            lambda: study(enclaves=TWO, scheduler=dt.EDF("10ms", 0.5)),
            r"reservations .* sum to 100.0%",
        ),
        (
            lambda: study(
                enclaves=TWO, scheduler=dt.EDF(1, 0.1, None, [dt.Reservation("secnd", 1, 0.1)])
            ),
            r"Did you mean 'second'",
        ),
    ],
)
def test_a_mistake_names_its_field_and_its_remedy(build, message):
    with pytest.raises(dt.DetourError, match=message):
        build()


STUDY = """
[machine]
nodes = 4
network = { kind = "LogGOPS", L = 0, o = 0, g = 0, G = 0 }
[app]
kind = "BSP"
compute = "1ms"
iterations = 5
"""


@pytest.mark.parametrize(
    "content",
    [
        STUDY.replace("\n", "\r\n").encode("utf-8-sig"),
        STUDY.encode("utf-16"),
        STUDY.replace("nodes", "Nodes").replace("[app]", "[App]").replace("BSP", "bsp").encode(),
    ],
)
def test_a_study_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "s.toml").write_bytes(content)
    assert dt.Experiment.from_file(tmp_path / "s.toml") == study()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (STUDY.replace("o = 0", 'o = "5"'), r"s.toml: machine.network.o: '5' has no unit"),
        (STUDY.replace('"1ms"', "1ms"), r"s.toml: it is not valid TOML.*line 7"),
        (STUDY.replace('"BSP"', '"BPS"'), r"s.toml: app.kind: .*Did you mean 'BSP'"),
        (STUDY + "[[noise]]\nperiod = 1", r"s.toml: noise\[0\].kind: it is missing"),
        ("format_version = 2" + STUDY, r"Upgrade detour"),
        ("x = " + "[" * 5000 + "]" * 5000, r"nests deeper"),
    ],
)
def test_a_mistake_in_a_file_names_the_file(tmp_path, content, message):
    (tmp_path / "s.toml").write_text(content)
    with pytest.raises(dt.DetourError, match=message):
        dt.Experiment.from_file(tmp_path / "s.toml")


def test_importing_detour_loads_nothing_heavy():
    heavy = {"numpy", "scipy", "h5py", "matplotlib", "pydantic.main", "importlib.metadata"}
    script = f"import sys, detour._cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_subclass_may_declare_a_time_as_a_plain_number():
    class Tight(dt.Gang):
        skew: float = 0.001

    assert Tight()._skew == 0.001
