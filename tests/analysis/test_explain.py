import json

import numpy as np
import pytest
from support.command import detour

import detour as dt
from detour import _native
from detour._results.detours import Detours
from detour.analysis._causes.explain import _split

FREE = dt.LogGOPS(L=0, o=0, g=0, G=0)
NETWORK = dt.LogGOPS(L="20us", o="1us", g="1us", G="1ns")
NOISE = [dt.Periodic("1ms", "300us"), dt.Poisson("700us", "150us")]
ENCLAVES = [
    dt.Enclave("bonds", dt.Bursts("5ms", 3, "200us", "100us")),
    dt.Enclave("log", dt.Poisson("2ms", "100us"), cores=[1]),
]
SCHEDULERS = [dt.BestEffort(), dt.Gang("50us"), dt.EDF("1ms", 0.15), dt.SpaceShared(1, 4)]


def study(nodes=8, network=NETWORK, **more):
    machine = dt.Machine(nodes, ranks_per_node=2, network=network)
    return dt.Experiment(machine, dt.BSP("1ms", 20, dt.Allreduce(8)), **more)


def total(explanation, column):
    return sum(getattr(cause, column) for cause in explanation.causes)


@pytest.mark.parametrize("scheduler", SCHEDULERS[:3], ids=repr)
def test_detours_are_those_of_the_engines_cores(scheduler):
    """Each source's part is what it adds to those before it, backlog at time 0 included."""
    experiment = study(noise=NOISE, enclaves=ENCLAVES, scheduler=scheduler)
    models = [study(noise=NOISE[:n])._node_model() for n in (1, 2)] + [experiment._node_model()]
    detours = Detours(experiment)
    for rank in range(64):
        for end in (0, 10**8, 10**9, 2 * 10**10):
            cause, start, stop = detours.of(rank, end).T
            assert np.all(start[1:] >= stop[:-1])
            found = [(stop - start)[cause <= last].sum() for last in (0, 1, 3)]
            assert found == [_native.Core(model, rank).stolen(end) for model in models]


@pytest.mark.parametrize("scheduler", SCHEDULERS, ids=repr)
def test_the_columns_add_up(scheduler):
    result = dt.run(study(noise=NOISE, enclaves=ENCLAVES, scheduler=scheduler), timeline=True)
    found = dt.analysis.explain(result)
    on_core = [cause for cause in found.causes if cause.kind != "scheduler"]
    assert sum(c.stolen for c in on_core) == pytest.approx(result.stolen_time.mean(), abs=1e-13)
    assert total(found, "reached") == pytest.approx(result.runtime - result.baseline, abs=1e-13)
    assert all(cause.absorbed >= 0 and cause.delayed >= 0 for cause in found.causes)
    if not isinstance(scheduler, dt.SpaceShared):
        _, _, start, end, work = result.timeline.rows.T
        assert total(found, "delayed") == pytest.approx((end - start - work).sum() / 16e12)


def test_without_waits_all_that_is_stolen_reaches_the_finish():
    noise = [dt.Periodic("1ms", "100us", skew=0), dt.Periodic("1ms", 0)]
    result = dt.run(study(network=FREE, noise=noise), baseline=False)
    tick, silent = dt.analysis.explain(result).causes
    assert tick.absorbed == 0
    assert [tick.stolen, tick.delayed, tick.reached] == pytest.approx([result.runtime - 0.02] * 3)
    assert (silent.stolen, silent.reached) == (0, 0)


def test_long_waits_absorb_nearly_all():
    slow = dt.LogGOPS(L="1s", o=0, g=0, G=0)
    result = dt.run(study(nodes=1, network=slow, noise=[dt.Periodic("1ms", "100us")]))
    (tick,) = dt.analysis.explain(result).causes
    assert tick.absorbed == pytest.approx(0.1 * 20, rel=0.01)
    assert 0 < tick.reached <= 20 * 200e-6


def test_space_sharing_costs_its_stretch():
    enclaves = [dt.Enclave("all", dt.Busy())]
    result = dt.run(study(enclaves=enclaves, scheduler=dt.SpaceShared(1, 5)))
    enclave, sharing = dt.analysis.explain(result).causes
    assert (enclave.stolen, enclave.reached) == (0, 0)
    assert [sharing.stolen, sharing.delayed, sharing.reached] == pytest.approx([0.02 / 4] * 3)


def test_two_causes_get_their_shapley_values():
    def runtime(*noise):
        return dt.run(study(noise=noise)).runtime

    both, first = runtime(*NOISE), runtime(NOISE[0])
    second, neither = runtime(dt.Periodic("1s", 0), NOISE[1]), runtime()
    found = dt.analysis.explain(dt.run(study(noise=NOISE)))
    assert found.causes[0].reached == pytest.approx((first - neither + both - second) / 2)


@pytest.mark.parametrize(
    ("costs", "parts"),
    [
        ((60, 120, 180), (20, 50, 110)),  # Each layer is shared by those that reach it.
        ((60, 60, 60, 180), (22, 22, 22, 114)),  # The weights 30, 30, 30 and 150, scaled by 3/4.
    ],
)
def test_causes_that_hide_each_other(costs, parts):
    found = _split(frozenset(range(len(costs))), lambda on: max((costs[c] for c in on), default=0))
    assert tuple(found.values()) == parts


def test_a_reserved_busy_enclave_can_be_switched_off():
    scheduler = dt.EDF("1ms", 0.1, reservations=[dt.Reservation("all", "1ms", 0.25)])
    enclaves = [dt.Enclave("all", dt.Busy())]
    result = dt.run(study(noise=[dt.Periodic("1s", 0)], enclaves=enclaves, scheduler=scheduler))
    _, busy = dt.analysis.explain(result).causes
    assert busy.stolen == pytest.approx(result.runtime / 4, rel=0.05)
    assert busy.reached == pytest.approx(result.runtime - result.baseline)


@pytest.mark.sst
def test_an_enclave_that_communicates_gets_the_rest():
    enclaves = [dt.Enclave("viz", dt.Analytics("200us", data="1KiB", every=2))]
    result = dt.run(study(2, dt.Merlin(), noise=NOISE[:1], enclaves=enclaves), timeline=True)
    found = dt.analysis.explain(result)
    assert total(found, "stolen") == pytest.approx(result.stolen_time.mean())
    assert found.causes[0].stolen == pytest.approx(0.3 * result.runtime, rel=0.05)
    assert total(found, "reached") == pytest.approx(result.runtime - result.baseline)


def test_a_quiet_run_has_no_causes():
    found = dt.analysis.explain(dt.run(study()))
    assert found.causes == ()
    assert str(found).splitlines()[-1].startswith("total")


def test_perfetto_gets_two_tracks_a_rank(tmp_path):
    result = dt.run(study(noise=NOISE, enclaves=ENCLAVES), timeline=[0, 5])
    dt.analysis.write_perfetto(result, tmp_path / "run.json")
    events = json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    ranks = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    tracks = {
        (ranks[e["pid"]], e["args"]["name"]): [
            s for s in events if s["ph"] == "X" and s["tid"] == e["tid"]
        ]
        for e in events
        if e["name"] == "thread_name"
    }
    assert len(tracks) == 4
    for slices in tracks.values():
        start, length = (np.rint([1000 * s[key] for s in slices]) for key in ("ts", "dur"))
        assert np.all(start[1:] >= (start + length)[:-1])
    assert sum(
        s["args"]["work_ps"] for s in tracks["rank 5", "work"] if s["name"] == "compute"
    ) == (20 * 10**9)
    stolen = sum(s["dur"] for s in tracks["rank 5", "detours"])
    assert stolen == pytest.approx(result.stolen_time[5] * 1e6, abs=0.1)
    assert "log" in {s["name"] for s in tracks["rank 5", "detours"]}
    assert "log" not in {s["name"] for s in tracks["rank 0", "detours"]}


def test_mistakes_are_named(tmp_path):
    with pytest.raises(dt.DetourError, match="is no Result"):
        dt.analysis.explain(study())
    with pytest.raises(dt.DetourError, match="no timeline"):
        dt.analysis.write_perfetto(dt.run(study()), tmp_path / "run.json")


def test_the_commands(tmp_path):
    result = dt.run(study(noise=NOISE), tmp_path / "run.h5")
    assert "noise[1] Poisson" in detour("explain", "run.h5", cwd=tmp_path).stdout
    causes = json.loads(detour("explain", "run.h5", "--json", cwd=tmp_path).stdout)["causes"]
    assert sum(c["reached"] for c in causes) == pytest.approx(result.runtime - result.baseline)
    detour("timeline", "run.h5", "--ranks", 3, "-o", "out.json", cwd=tmp_path)
    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    assert len({event["pid"] for event in events}) == 3
    refused = detour("timeline", "run.h5", "-o", "run.h5", cwd=tmp_path, status=2)
    assert "replaces an input" in refused.stderr


def test_latency_noise_is_a_cause_of_its_own(data):
    samples = dt.LatencyNoise(data("netgauge-latency/aws-c5n-metal-latency.out"))
    machine = dt.Machine(16, network=dt.presets.xt4().replace(latency_noise=samples))
    result = dt.run(dt.Experiment(machine, dt.BSP("100us", 50), noise=[dt.Periodic("10ms", "1ns")]))
    tick, latency = dt.analysis.explain(result).causes
    assert abs(tick.reached) < 1e-7
    assert latency.name == "latency noise"
    assert latency.reached == pytest.approx(result.runtime - result.baseline, rel=1e-3)


def test_a_schedule_that_has_changed_is_refused(tmp_path):
    path = tmp_path / "a.goal"
    path.write_text("num_ranks 1\nrank 0 {\ncalc 1000\n}\n")
    study = dt.Experiment(dt.Machine(1, network=dt.presets.xt4()), dt.Goal(path))
    result = dt.run(study, timeline=True)
    path.write_text(path.read_text().replace("1000", "9000"))
    with pytest.raises(dt.DetourError, match="has changed since"):
        dt.analysis.explain(result)
