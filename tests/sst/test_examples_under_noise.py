"""The README's study and the examples, under a measured trace, on both engines."""

import re
from pathlib import Path

import pytest

import detour as dt

pytestmark = pytest.mark.sst

ROOT = Path(__file__).parents[2]
NODES = 64


def readme_study():
    code = re.search(r"```python\n(.*?)print", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    exec(code, names := {})
    return names["study"]


STUDIES = {
    "readme": readme_study,
    "readme-edf": lambda: readme_study().replace(scheduler=dt.EDF("10ms", 0.03)),
    "study.toml": lambda: dt.Experiment.from_file(ROOT / "examples/study.toml"),
}


def cost_of(trace, study):
    """The slowdown with the trace, and the part of it that the trace causes."""
    noisy = dt.run(study.replace(noise=[*study.noise, trace]), workers=1)
    return noisy.slowdown, (noisy.runtime - dt.run(study, workers=1).runtime) / noisy.baseline


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_costs_the_same_on_merlin_as_on_its_calibration(name, daint):
    study = STUDIES[name]()
    networks = (dt.Merlin(), dt.calibrate(dt.Merlin(), nodes=NODES))
    on_sst, embedded = (
        cost_of(daint, study.replace(machine=dt.Machine(NODES, network=network)))
        for network in networks
    )
    assert on_sst == pytest.approx(embedded, rel=0.01)
    # It can be far below the trace's share: a run ends no earlier than its last piece of analytics.
    assert on_sst[1] > 0


def test_embers_halo_costs_what_the_embedded_engines_does(daint):
    study = dt.Experiment.from_file(ROOT / "examples/ember.toml")
    # A face has 20 × 20 values of 8 bytes.
    halo = dt.Halo(3200, periodic=False, staged=True)
    twin = study.replace(
        machine=dt.Machine(NODES, network=dt.calibrate(study.machine.network, nodes=NODES)),
        app=dt.Loop([dt.Compute("20ms"), halo, dt.Allreduce()], iterations=30),
    )
    on_sst = cost_of(daint, study)
    assert on_sst == pytest.approx(cost_of(daint, twin), rel=0.02)
    assert on_sst[1] > daint.cpu_share


def test_a_fit_that_takes_gang_bursts_for_a_heavy_tail_is_refused(daint):
    study = dt.Experiment.from_file(ROOT / "examples/ember.toml").replace(noise=[daint])
    with pytest.raises(dt.DetourError, match="all nodes do at once for a heavy tail"):
        dt.analysis.predict(dt.run(study, workers=1), 4096)
