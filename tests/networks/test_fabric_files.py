"""Fabrics in files, in studies, on the command line and as presets."""

import json
import re
from pathlib import Path

import pytest
from fit_presets import FABRICS, NOISE
from support.benchmark_files import OSU
from support.command import detour
from support.fabrics import ROUND, on
from support.studies import same

import detour as dt

STUDY = """[machine]
nodes = 8
ranks_per_node = 4
network = {}
[app]
kind = "BSP"
compute = "1ms"
iterations = 3
"""


def study_with(tmp_path, network, more=""):
    (tmp_path / "study.toml").write_text(STUDY.format(network) + more)
    return dt.Experiment.from_file(tmp_path / "study.toml")


def test_a_study_names_a_file_and_its_result_keeps_the_figures(tmp_path):
    ROUND.to_file(tmp_path / "network.toml")
    study = study_with(tmp_path, '{ path = "network.toml", library = "mpich" }')
    assert study.machine.network == ROUND.replace(library="mpich")
    with pytest.raises(dt.DetourError, match="the work reads this file"):
        dt.run(study, tmp_path / "network.toml", force=True)
    result = dt.run(study, tmp_path / "run.h5")
    (tmp_path / "network.toml").unlink()
    assert same(dt.run(dt.load(tmp_path / "run.h5").experiment), result)
    assert dt.Experiment.from_toml(study.to_toml()) == study


def test_the_first_version_of_the_file_opens():
    assert dt.Fabric.from_file(Path(__file__).parents[1] / "formats/fabric-v1.toml") == ROUND


def test_only_an_untouched_fabric_is_replaced(tmp_path):
    path = tmp_path / "network.toml"
    ROUND.to_file(path)
    ROUND.replace(nics=2).to_file(path)
    path.write_text(path.read_text().replace("nics = 2", "nics = 4"))
    with pytest.raises(dt.DetourError, match="is not a fabric as detour wrote it"):
        ROUND.to_file(path)
    assert dt.Fabric.from_file(path).nics == 4


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ('{ path = "none.toml" }', r"machine.network: .*none.toml: it cannot be read"),
        (
            '{ path = "study.toml" }',
            "machine.network: .*study.toml: machine: there is no such field",
        ),
        ('{ preset = "archer3" }', "machine.network: .* Did you mean 'archer2'"),
        ('{ preset = "lassen", nic = 2 }', "machine.network.nic: .* Did you mean 'nics'"),
        ('{ kind = "Fabric" }', "between: it is missing"),
        ('{ kind = "Fabric", between = [{ size = 9 }, { size = 8 }] }', "do not rise"),
        (
            '{ kind = "Fabric", between = [{}], nic_rate = 1e6 }',
            "nic_rate: it needs the path within",
        ),
        ('{ preset = "lassen", nic_bandwidth = 12.5 }', "nic_bandwidth: .* Check its unit"),
    ],
)
def test_a_network_that_does_not_fit_is_named(tmp_path, network, message):
    with pytest.raises(dt.DetourError, match=message):
        study_with(tmp_path, network)


def test_the_command_prints_writes_and_draws_a_fit(tmp_path):
    (tmp_path / "osu.out").write_text(OSU)
    arguments = ("network", "fit", "osu.out", "--hold", "library=mpich", "--hold", "reduction=0")
    printed = detour(*arguments, "-o", "network.toml", cwd=tmp_path).stdout
    fitted = dt.Fabric.fit(tmp_path / "osu.out", library="mpich", reduction=0)
    assert dt.Fabric.from_file(tmp_path / "network.toml") == fitted
    assert re.search(r"pingpong +2 +1 +8 +1.25 µs +1.25 µs +\+0%", printed)
    assert all(line in printed for line in ("nic_bandwidth", *fitted.assumptions))
    assert (tmp_path / "network.png").read_bytes().startswith(b"\x89PNG")
    data = json.loads(detour(*arguments, "--json", "--check", "osu.out", cwd=tmp_path).stdout)
    assert dt.Fabric.from_dict(data["network"]) == fitted
    assert data["checked"] == data["errors"] == fitted.errors.to_dict("records")
    refusal = detour(*arguments, "-o", "osu.out", "--force", cwd=tmp_path, status=2).stderr
    assert "no output ever replaces an input" in refusal


def test_the_plot_has_each_rows_two_times(tmp_path):
    from matplotlib.figure import Figure

    (tmp_path / "osu.out").write_text(OSU)
    fabric = dt.Fabric.fit(tmp_path / "osu.out")
    lines = dt.analysis.plot_fabric(fabric, Figure().subplots()).lines[:-1]
    points = [1e6 * time for line in lines for point in line.get_xydata() for time in point]
    assert points == pytest.approx(fabric.errors[["time_us", "modelled_us"]].to_numpy().ravel())


def test_presets_need_no_file(tmp_path):
    study = study_with(
        tmp_path, '{ preset = "ARCHER2" }', '[[noise]]\npreset = "daint"\nskew = 0\n'
    )
    assert study.machine.network == dt.presets.archer2()
    assert list(study.noise) == [source.replace(skew=0) for source in dt.presets.daint_noise()]
    tick, noise = dt.Periodic("1ms", "1us"), dt.presets.alps_noise()
    assert on(ROUND, 1, 1, dt.Barrier(), noise=[noise, tick]).noise == (*noise, tick)


def stated(preset):
    return int(re.search(r"median error is (\d+)%", preset.__doc__)[1]) / 100


@pytest.mark.parametrize("name", FABRICS)
def test_a_fabrics_preset_has_the_error_that_it_states(data, name):
    preset, table = getattr(dt.presets, name), FABRICS[name]
    fabric = preset().replace(reduction=0) if "netgauge" in table else preset()
    errors = fabric.check(data(f"benchmarks/tables/{table}.csv"))
    calls = errors[~errors.operation.isin(["pingpong", "stream"])]
    assert calls.error.abs().median() == pytest.approx(stated(preset), abs=0.006)


@pytest.mark.parametrize("name", NOISE)
def test_preset_noise_costs_what_its_trace_does(data, name):
    trace = dt.Trace(data(f"netgauge-noise/{NOISE[name]}.out"), run=1)
    sources = getattr(dt.presets, f"{name}_noise")()
    assert sum(source.cpu_share for source in sources) == pytest.approx(trace.cpu_share, rel=1e-3)
    steps = (dt.Compute("10ms"), dt.Barrier())
    free = dt.LogGOPS(0, 0, 0, 0)
    fitted, real = (
        dt.run(on(free, 1024, 1, *steps, iterations=300, noise=noise)).slowdown - 1
        for noise in (sources, [trace])
    )
    assert fitted == pytest.approx(real, rel=0.3)


def test_a_sweep_over_fabrics_has_short_names_for_them(tmp_path):
    networks = [{"preset": "lassen"}, ROUND, ROUND.replace(nics=2)]
    table = dt.sweep(on(ROUND, 2, 2, dt.Barrier()), {"machine.network": networks}).to_pandas()
    preset, *others = table["machine.network"]
    assert preset == "lassen"
    assert len({name for name in others if re.fullmatch(r"Fabric\(2 µs, \w{8}\)", name)}) == 2
