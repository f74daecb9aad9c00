import collections

import pytest

import detour as dt

NAMES = ["lammps_lj", "lammps_crack", "cth", "hpccg", "lulesh", "comd", "amg", "pop", "sweep3d"]
FREE = dt.LogGOPS(L=0, o=0, g=0, G=0)


def calls(phases):
    """How often each kind of phase runs in an iteration."""
    counts = collections.Counter()
    for phase in phases:
        if isinstance(phase, dt.Repeat):
            counts.update({kind: n * phase.times for kind, n in calls(phase.phases).items()})
        else:
            counts[type(phase).__name__] += 1
    return counts


@pytest.mark.parametrize(
    ("name", "microseconds"),
    [
        ("chic", (5.33, 0.77, 1.56, 0.00125)),
        ("altix", (1.64, 0.99, 0.90, 0.00123)),
        ("bgp_cnl", (4.77, 2.87, 2.04, 0.00267)),
        ("bgp_zeptoos", (8.67, 3.42, 2.81, 0.00269)),
        ("xt4", (9.9, 1.75, 3.40, 0.00058)),
    ],
)
def test_networks_are_the_rows_of_the_table(name, microseconds):
    network = getattr(dt.presets, name)()
    assert [1e6 * getattr(network, field) for field in "LogG"] == pytest.approx(microseconds)
    assert (network.O, network.S) == (0, 65535)


@pytest.mark.parametrize("name", NAMES)
def test_one_rank_takes_just_the_computation(name):
    app = getattr(dt.presets, name)(iterations=3, compute="12ms")
    result = dt.run(dt.Experiment(dt.Machine(1, network=FREE), app))
    assert result.runtime == pytest.approx(0.036, rel=1e-6)


@pytest.mark.parametrize("ranks", [7, 27])
@pytest.mark.parametrize("name", NAMES)
def test_skeletons_run_on_any_rank_count_and_survive_a_file(name, ranks):
    skeleton = getattr(dt.presets, name)
    study = dt.Experiment(dt.Machine(ranks, network=dt.presets.xt4()), skeleton(iterations=2))
    assert dt.Experiment.from_toml(study.to_toml()) == study
    free = study.replace(machine=dt.Machine(ranks, network=FREE))
    assert dt.run(study).runtime > dt.run(free).runtime > 0
    assert "skeleton" in skeleton.__doc__
    assert "assumed" in skeleton.__doc__.lower()


@pytest.mark.parametrize(
    ("name", "halos", "allreduces"),
    [("lammps_lj", 41, 1), ("lammps_crack", 101, 47), ("hpccg", 1, 2), ("lulesh", 3, 1)],
)
def test_calls_in_an_iteration(name, halos, allreduces):
    counts = calls(getattr(dt.presets, name)().phases)
    assert (counts["Halo"], counts["Allreduce"]) == (halos, allreduces)


def test_sweep3d_takes_about_as_long_as_its_trace():
    """The sample trace, on 2×2 ranks, runs for 42.54 s."""
    study = dt.Experiment(dt.Machine(4, network=dt.presets.chic()), dt.presets.sweep3d())
    assert dt.run(study).runtime == pytest.approx(42.54, rel=0.1)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("lulesh", "cells", 0),
        ("comd", "atoms", "many"),
        ("pop", "compute", "3 weeks"),
        ("sweep3d", "blocks", 0),
        ("amg", "iterations", -1),
    ],
)
def test_mistakes_name_the_argument(name, field, value):
    with pytest.raises(dt.DetourError, match=field):
        getattr(dt.presets, name)(**{field: value})
