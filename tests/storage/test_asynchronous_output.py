"""An application that goes on while its output is written."""

import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.on_sst import SHORT_ANALYTICS, merlin
from support.studies import FREE, USUAL, same, study

import detour as dt
from detour import _native, storage
from detour._engines import embedded
from detour._sweep.named_fields import named_fields

# Each of 4 ranks writes a byte a second, so a size is also the time of a write.
PLATFORM = storage.Platform(100, 1, 4)
ALONE = storage.FileSystem(PLATFORM, latency=0)


def background(size, every=1):
    return dt.Output(size, every, asynchronous=True)


def writing(*phases, iterations=6, system=ALONE, **more):
    return study(4, app=dt.Loop(phases, iterations), storage=system, **more)


@pytest.mark.parametrize("latency", [0, 0.25])
@pytest.mark.parametrize("size", [1, 4, 7])
def test_the_longer_of_computing_and_writing_sets_the_pace(size, latency):
    system = ALONE.replace(latency=latency)
    result = dt.run(writing(dt.Compute(2), background(size, 2), system=system))
    write = size + 2 * latency
    assert result.runtime == pytest.approx(4 + 2 * max(4, write) + write)
    assert result.intervals.sum() == pytest.approx(result.runtime)
    found = result.storage
    assert (found.dilation, found.work[0], found.volumes[0]) == pytest.approx((1, 12, 12 * size))
    assert found.efficiency == pytest.approx(12 / result.runtime)
    assert found.finish_times[0] == pytest.approx(result.runtime)


def test_computation_after_the_last_write_hides_it():
    result = dt.run(writing(background(2), dt.Compute(3)))
    assert result.intervals.tolist() == [3] * 6
    assert (result.storage.efficiency, result.storage.dilation) == pytest.approx((1, 1))


def test_an_output_that_waits_follows_one_that_does_not():
    result = dt.run(writing(background(5), dt.Compute(2), dt.Output(1), iterations=2))
    assert result.storage.grants[:, 1:3].tolist() == [[0, 5], [5, 6], [6, 11], [11, 12]]
    assert (result.runtime, result.storage.dilation, result.storage.work[0]) == (12, 1, 4)


def test_a_fast_rank_waits_for_the_last_write_and_not_for_the_others():
    slow = [dt.Slow(0.25, ranks=[3])]
    result = dt.run(writing(dt.Compute(1), background(1), iterations=3, noise=slow), timeline=[0])
    # The writes run from 4, 8 and 12 s on.
    assert result.timeline.rows[:, 2] / 1e12 == pytest.approx([0, 1, 5])
    assert result.finish_times == pytest.approx([13] * 4)


@pytest.mark.parametrize(("volume", "late"), [(4, 0), (40, 7)])
def test_another_job_costs_only_what_the_computation_cannot_hide(volume, late):
    # It takes the file system just as the first write of 2 s is due, 5 s before the second.
    other = storage.Job(4, 0, volume, 1, release=4.999)
    system = ALONE.replace(jobs=[other], policy="priority-round-robin")
    result = dt.run(writing(dt.Compute(5), background(2), iterations=3, system=system))
    assert (result.baseline, result.runtime) == pytest.approx((17, 17 + late), abs=0.002)
    assert result.storage.ideal[0] == pytest.approx(17)
    assert result.storage.slowdowns[0] == pytest.approx(result.slowdown)
    (cause,) = dt.analysis.explain(result).causes
    assert cause.reached == pytest.approx(late, abs=0.002)


outputs = st.builds(dt.Output, st.integers(0, 3), st.integers(1, 3), asynchronous=st.booleans())


@given(st.lists(outputs, min_size=1, max_size=3), st.integers(0, 99))
def test_the_plain_rule_holds_for_ranks_that_drift_apart(writes, seed):
    phases = [*itertools.chain(*((dt.Compute(dt.Exponential(1)), each) for each in writes))]
    experiment = writing(*phases, seed=seed)
    program = experiment.app._program(4)
    clocks, ends = np.zeros(4), 0
    for iteration, (index, phase) in itertools.product(range(6), enumerate(phases)):
        if isinstance(phase, dt.Compute):
            clocks += [program.compute_time(seed, index, r, iteration) / 1e12 for r in range(4)]
        elif (iteration + 1) % phase.every == 0:
            clocks = clocks.clip(ends)
            ends = clocks.max() + phase.size
            clocks = clocks if phase.asynchronous else clocks.clip(ends)
    result = dt.run(experiment)
    assert result.finish_times == pytest.approx(clocks.clip(ends), abs=1e-9)
    assert result.storage.dilation == pytest.approx(1)


@given(st.lists(outputs | st.sampled_from([dt.Halo(8, 1), dt.Reduce()]), max_size=4))
def test_scripts_equal_lockstep(phases):
    system = storage.FileSystem(PLATFORM, [storage.Job(9, 1, 5, 9)], "min-dilation")
    phases = [dt.Compute(dt.Exponential(1)), background(1, 2), *phases]
    experiment = writing(*phases, system=system, network=USUAL)
    program, found = experiment.app._program(4), []
    for scripted in (False, True):
        setting, file_system = embedded._setting(experiment, experiment._node_model(), ())
        assert isinstance(setting, _native.Setting)
        if scripted:
            outcome = setting.run_scripts(program.scripts(0), 1, print)
        else:
            outcome = setting.run_program(program, 1, print)
        report = file_system.finish()
        found.append([x.tolist() for x in (*outcome[:3], report["jobs"], report["grants"])])
    assert found[0] == found[1]


def test_threads_change_nothing():
    system = storage.FileSystem(storage.Platform(8192, "1MB/s", "1GB/s"))
    app = dt.Loop([dt.Compute(dt.Exponential("1ms")), background("1kB", 2)], 9)
    experiment = study(8192, app=app, storage=system)
    assert same(dt.run(experiment, workers=1), dt.run(experiment, workers=2))


@pytest.mark.sst
def test_sst_equals_the_embedded_engine():
    system = storage.FileSystem(
        storage.Platform(100, "1GB/s", "10GB/s", interference=0.1),
        [storage.Job(8, "30ms", "1GB", 20)],
        "min-dilation",
    )
    phases = [dt.Compute(dt.Exponential("10ms")), dt.Output("1MB", 5), background("20MB", 2)]
    on_sst = merlin(16, app=dt.Loop(phases, 12), enclaves=[SHORT_ANALYTICS], storage=system)
    theirs = dt.run(on_sst)
    ours = dt.run(on_sst.replace(machine=on_sst.machine.replace(network=FREE)))
    assert same(theirs, ours)
    for key in ("grants", "work", "ideal", "finish_times"):
        assert getattr(theirs.storage, key).tolist() == getattr(ours.storage, key).tolist()
    assert theirs.storage.slowdowns[0] > 1.05


def test_a_prediction_finds_the_size_at_which_the_writes_no_longer_hide():
    result = dt.run(writing(dt.Compute(5), dt.Barrier(), background(2)))
    assert dt.analysis.predict(result, 8).runtime == pytest.approx(30 + 4)
    assert dt.analysis.predict(result, 16).runtime == pytest.approx(5 + 6 * 8)


def test_files_and_sweeps(tmp_path):
    experiment = writing(dt.Compute(2), background(1))
    experiment.to_file(tmp_path / "study.toml")
    assert dt.Experiment.from_file(tmp_path / "study.toml") == experiment
    result = dt.run(experiment, tmp_path / "run.h5")
    assert dt.load(tmp_path / "run.h5").storage.ideal == result.storage.ideal
    assert "asynchronous" not in named_fields(dt.Output(1))
    bsp = experiment.replace(app=dt.BSP(2, 6, output=dt.Output(1)))
    swept = dt.sweep(bsp, vary={"app.output.asynchronous": [False, True]}, workers=1)
    assert list(swept.to_pandas()["runtime"]) == [18, 13]
