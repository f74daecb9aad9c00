"""`info` against planted components, `fit` against direct simulation, and their commands."""

import json
import tomllib

import numpy as np
import pytest
from support.command import detour

import detour as dt
from detour.noise._waits import Shape, _delays

FREE = dt.LogGOPS(L=0, o=0, g=0, G=0)
SPAN = 10


def trace_of(path, *parts):
    """Each part is starts and durations in seconds. A detour that meets another waits for it."""
    starts = np.concatenate([part[0] for part in parts])
    durations = np.concatenate([np.broadcast_to(part[1], len(part[0])) for part in parts])
    order = np.argsort(starts)
    starts, durations = (np.rint(1e9 * a[order]).astype(np.int64) for a in (starts, durations))
    done = np.cumsum(durations)
    starts = done - durations + np.maximum.accumulate(starts - done + durations)
    rows = np.column_stack((starts - starts[0], durations))
    np.savetxt(path, rows, "%d", header="Time [ns] duration [ns]")
    return dt.Trace(path)


def ticks(rng, frequency, duration, jitter=1e-6):
    starts = np.arange(rng.random(), SPAN * frequency) / frequency
    return starts + rng.normal(0, jitter, len(starts)), duration


def poisson(rng, rate):
    count = rng.poisson(rate * SPAN)
    return rng.uniform(0, SPAN, count), rng.lognormal(np.log(3e-6), 1, count)


def test_the_summary_of_a_trace_worked_by_hand(tmp_path):
    trace = trace_of(tmp_path / "t", (np.array([0, 2, 7.0]), np.array([1, 2, 3.0])))
    found = dt.noise.info(trace.path)
    assert (found.count, found.span, found.cpu_share, found.periodic) == (3, 10, 0.6, ())
    assert [found.durations[level] for level in (0, 0.5, 1)] == [1, 2, 3]
    assert [found.gaps[level] for level in (0, 0.5, 1)] == [1, 2, 3]


@pytest.mark.parametrize("seed", range(3))
def test_planted_ticks_are_found_among_random_noise_without_their_harmonics(tmp_path, seed):
    rng = np.random.default_rng(seed)
    planted = [(1000, 5e-6), (73, 20e-6), (2.3, 400e-6)]
    trace = trace_of(tmp_path / "t", poisson(rng, 1000), *(ticks(rng, *p) for p in planted))
    found = dt.noise.info(trace).periodic
    assert len(found) == 3
    for part, (frequency, duration) in zip(found, planted, strict=True):
        assert part.frequency == pytest.approx(frequency, rel=1e-3)
        assert part.duration == pytest.approx(duration)
        assert part.cpu_share == pytest.approx(frequency * duration, rel=0.05)


@pytest.mark.parametrize("kind", ["varied", "missing", "drifting", "paired"])
def test_an_imperfect_tick_is_one_component(tmp_path, kind):
    rng = np.random.default_rng(1)
    starts, _ = ticks(rng, 250, 0)
    if kind == "missing":
        starts = starts[rng.random(len(starts)) < 0.85]
    elif kind == "drifting":
        starts = starts + rng.normal(0, 2e-5, len(starts)).cumsum()
    elif kind == "paired":
        starts = np.concatenate((starts, starts + 3e-4))
    durations = rng.lognormal(np.log(4e-6), 1 if kind == "varied" else 0.1, len(starts))
    (part,) = dt.noise.info(
        trace_of(tmp_path / "t", (starts, durations), poisson(rng, 50))
    ).periodic
    assert part.frequency == pytest.approx(250, rel=1e-3)
    assert part.count == pytest.approx(len(starts), rel=0.03)


@pytest.mark.parametrize("rate", [0.5, 3, 30, 300, 3000])
def test_random_noise_has_no_periodic_component(tmp_path, rate):
    rng = np.random.default_rng(7)
    starts, durations = poisson(rng, rate)
    assert dt.noise.info(trace_of(tmp_path / "t", (starts, durations))).periodic == ()
    clusters = rng.choice(starts[:20], len(starts)) + rng.exponential(0.01, len(starts))
    assert dt.noise.info(trace_of(tmp_path / "t", (clusters, durations))).periodic == ()


@pytest.mark.parametrize(("name", "frequency"), [("alps", 250), ("azure-a", 1000), ("gcp", 50)])
def test_a_real_machines_tick_is_a_line_of_its_spectrum(data, name, frequency):
    trace = dt.Trace(data(f"netgauge-noise/{name}.out"))
    tick = dt.noise.info(trace).periodic[0]
    assert tick.frequency == pytest.approx(frequency, rel=1e-3)
    line = abs(np.exp(2j * np.pi * tick.frequency * trace.starts[:5000]).mean())
    assert line > 4 / np.sqrt(5000)


@pytest.mark.parametrize(
    "shape", [Shape(1, 1, 0.1), Shape(5, 1, 0.02, 0.3), Shape(400, 1, 1e-4, 0.5)]
)
@pytest.mark.parametrize("work", [0.001, 0.2, 0.85, 2.3])
def test_the_searchs_law_of_delays_is_the_node_models(shape, work):
    source = dt.Bursts(shape.period, shape.pieces, shape.duration, round(shape.gap, 11) - 1e-11)
    machine = dt.Machine(100_000, network=FREE)
    run = dt.run(
        dt.Experiment(machine, dt.Loop([dt.Compute(work)], 1), noise=[source]), baseline=False
    )
    delays, chances = (row[0] for row in _delays(shape, np.array([[work]])))
    for power in (1, 3):
        simulated = ((run.finish_times - work) ** power).mean()
        assert chances @ delays**power == pytest.approx(simulated, rel=0.06)


def lost(noise, ranks, length):
    iterations = 500 if length < 0.01 else 50
    study = dt.Experiment(dt.Machine(ranks, network=FREE), dt.BSP(length, iterations), noise=noise)
    runs = (dt.run(study.replace(seed=seed), baseline=False) for seed in range(3))
    return np.mean([run.runtime for run in runs]) / (iterations * length) - 1


def test_a_fit_to_a_real_trace_costs_what_it_says_and_nearly_what_the_trace_does(data):
    trace = dt.Trace(data("netgauge-noise/alps.out"))
    found = dt.noise.fit(trace, ranks=4096)
    assert sum(source.cpu_share for source in found) == pytest.approx(trace.cpu_share, rel=1e-4)
    for length, claimed in list(zip(found.intervals, found.slowdowns[0], strict=True))[2::2]:
        simulated = lost(found, 4096, length)
        assert simulated == pytest.approx(claimed - 1, rel=0.1)
        assert simulated == pytest.approx(lost([trace], 4096, length), rel=0.2)


@pytest.fixture
def two_ticks(tmp_path):
    rng = np.random.default_rng(0)
    return trace_of(tmp_path / "t.out", ticks(rng, 100, 1e-5), ticks(rng, 2, 1e-3))


def test_a_fit_recovers_a_rare_long_detour_and_keeps_the_skew(two_ticks):
    found = dt.noise.fit(two_ticks.replace(skew="1ms"), max_sources=2)
    rare = max(found, key=lambda source: source.duration)
    assert (rare.period, rare.duration) == pytest.approx((0.5, 1e-3), rel=0.1)
    assert abs(found.errors).max() < 0.1
    assert {source.skew for source in found} == {1e-3}


@pytest.mark.parametrize("wrong", [{"ranks": 0}, {"ranks": []}, {"max_sources": 17}, {"trace": 3}])
def test_a_fit_names_a_wrong_argument(two_ticks, wrong):
    with pytest.raises(dt.DetourError, match=f"^{next(iter(wrong))}: "):
        dt.noise.fit(**{"trace": two_ticks} | wrong)


def test_the_commands_examine_rewrite_and_fit(tmp_path, two_ticks):
    detour("noise", "convert", "t.out", "t.csv", "--to-unit", "us", cwd=tmp_path)
    assert dt.Trace(tmp_path / "t.csv").durations == pytest.approx(two_ticks.durations)
    assert "100 Hz" in detour("noise", "info", "t.csv", "--plot", "i.png", cwd=tmp_path).stdout
    assert (tmp_path / "i.png").read_bytes().startswith(b"\x89PNG")
    told = json.loads(detour("noise", "info", "t.csv", "--json", cwd=tmp_path).stdout)
    assert [round(part["frequency"]) for part in told["periodic"]] == [2, 100]

    options = ("-o", "f.toml", "--plot", "f.svg", "--ranks", 512, "--max-sources", 2)
    printed = detour("noise", "fit", "t.csv", *options, cwd=tmp_path).stdout
    assert printed == (tmp_path / "f.toml").read_text()
    quiet = dt.Experiment(dt.Machine(4, network=FREE), dt.BSP("1ms", 5)).to_dict()
    study = dt.Experiment.from_dict(quiet | tomllib.loads(printed))
    assert sum(s.cpu_share for s in study.noise) == pytest.approx(two_ticks.cpu_share, rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("convert", "t.out", "t.out"), "replaces an input"),
        (("fit", "t.out", "-o", "study.toml"), "is not a fit"),
        (("info", "t.out", "--plot", "study.toml"), "no kind of plot"),
    ],
)
def test_the_commands_overwrite_no_input(tmp_path, two_ticks, arguments, message):
    (tmp_path / "study.toml").write_text("seed = 1\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in detour("noise", *arguments, cwd=tmp_path, status=2).stderr
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
