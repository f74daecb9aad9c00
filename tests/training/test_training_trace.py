"""Replays of training jobs: a small trace with known times, and the two public ones."""

import json
import sys

import numpy as np
import pytest
from support.training_jobs import FREE, HEADER, job, trace_in, trace_rows

import detour as dt

EVEN_STEP = 11.25


def steps_of(app, network=FREE, **more):
    """To the nanosecond, since each message takes a picosecond."""
    return dt.run(job(app, network, **more), baseline=False, workers=1).intervals.round(9)


@pytest.mark.filterwarnings("ignore:app. a step replays in")
def test_all_waiting_is_simulated_and_the_gaps_are_left_out(tmp_path):
    app = trace_in(tmp_path, gap=0.125)
    assert (app.ranks, app.data, app.pipeline, app.steps) == (4, 2, 2, (7, 8))
    assert min(app.step_times) > EVEN_STEP + 1
    assert steps_of(app).tolist() == [EVEN_STEP] * 2
    assert steps_of(app, dt.LogGOPS("1s", "1s", 0, 0)).tolist() == [EVEN_STEP] * 2


def test_a_trace_without_gaps_replays_as_it_was_measured(tmp_path):
    app = trace_in(tmp_path, replicas=3, steps=5, jitter=0.2)
    assert np.ptp(app.step_times) > 0.5
    assert steps_of(app) == pytest.approx(app.step_times, abs=2e-9)


def test_even_passes_take_their_mean(tmp_path):
    app = trace_in(tmp_path, slow=lambda *worker: 3 if worker == (1, 0) else 1)
    assert steps_of(app.replace(even=True)).tolist() == [9 * 1.5 + 2.25] * 2
    # The slow worker's passes lie between the first stage's first and last.
    assert steps_of(app.replace(even=True, keep=[2])).tolist() == [4.5 + 18 + 2.25] * 2
    with pytest.raises(dt.DetourError, match="no rank 4"):
        steps_of(app.replace(even=True, keep=[4]))


def test_the_node_model_applies(tmp_path):
    assert steps_of(trace_in(tmp_path), noise=[dt.Slow(0.5)]) == pytest.approx([2 * EVEN_STEP] * 2)


def test_parquet_gives_what_text_gives(tmp_path, monkeypatch):
    pytest.importorskip("pyarrow")
    from pyarrow import csv, parquet

    text = trace_in(tmp_path, jitter=0.1)
    path, table = tmp_path / "trace.data", csv.read_csv(text.path)
    parquet.write_table(table.take(list(range(len(table)))[::-1]), path)
    assert steps_of(dt.TrainingTrace(path)).tolist() == steps_of(text).tolist()
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pyarrow", None)
        with pytest.raises(dt.DetourError, match=r"pip install 'sst-detour\[pyarrow\]'"):
            steps_of(dt.TrainingTrace(path))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(dt.DetourError, match="damaged"):
        steps_of(dt.TrainingTrace(path))
    parquet.write_table(table.drop_columns("stage"), path)
    with pytest.raises(dt.DetourError, match="no column 'stage'"):
        steps_of(dt.TrainingTrace(path))
    parquet.write_table(table.set_column(5, "duration", [[None] * len(table)]), path)
    with pytest.raises(dt.DetourError, match="row 1: its duration"):
        steps_of(dt.TrainingTrace(path))


def without(*starts):
    return [row for row in trace_rows() if not row.startswith(starts)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (without("1,0,"), "dp_rank 1 and stage 0 is missing. .* all its 4 workers"),
        (without("1,1,"), "dp_rank 1 and stage 1 is missing"),
        (without("0,1,8"), "dp_rank 0 and stage 1 is missing in step 8"),
        (without("0,1,", "1,1,"), "Stage 1 is missing"),
        (without("1,1,8,forward-recv"), r"csv:\d+: in step 8, no forward-recv .* stage 1"),
        (without("1,0,7,grads"), "dp_rank 1 and stage 0 is missing from this grads-reduce"),
        (without("0,1,8,forward-c", "0,1,8,backward-c"), "stage 1 has no forward-c.* in step 8"),
        (trace_rows() + trace_rows()[:1], "twice in step 7"),
        (["0,0.5,1,forward-compute,0.5,1.5,0"], "csv:2: its stage is 0.5"),
        (["0,0,1,matmul,0.5,1.5,0"], "forward-compute"),
    ],
)
def test_an_incomplete_trace_is_told_what_it_lacks(tmp_path, rows, message):
    with pytest.raises(dt.DetourError, match=message):
        steps_of(trace_in(tmp_path, rows))


@pytest.mark.parametrize("column", HEADER.split(","))
def test_a_missing_column_is_named(tmp_path, column):
    with pytest.raises(dt.DetourError, match=f"no column '{column}'. Add or rename"):
        steps_of(trace_in(tmp_path, header=HEADER.replace(column, "other")))


def test_a_machine_of_another_size_is_told_what_would_do(tmp_path):
    with pytest.raises(dt.DetourError, match=r"it has 8 ranks, and .* has 4 workers"):
        dt.run(dt.Experiment(dt.Machine(8, network=FREE), trace_in(tmp_path)))
    with pytest.raises(dt.DetourError, match="describe it as a Training"):
        dt.analysis.predict(dt.run(job(trace_in(tmp_path))), 8)


def test_an_unknown_collective_gets_a_warning(tmp_path):
    app = trace_in(tmp_path, [*trace_rows(), "0,0,7,expert-all-to-all,11.25,1,0"])
    with pytest.warns(dt.DetourWarning, match="expert-all-to-all"):
        assert steps_of(app).tolist() == [EVEN_STEP + 1, EVEN_STEP]


def retimed(change, **options):
    """`change` takes a row's replica, stage, start and duration, and gives the last two anew."""
    rows = [row.split(",") for row in trace_rows(**options)]
    for row in rows:
        row[4:6] = map(repr, change(int(row[0]), int(row[1]), float(row[4]), float(row[5])))
    return list(map(",".join, rows))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (trace_rows(gap=2), r"replays in 11.2 s, but was measured at 33.2 s. .* gaps"),
        (retimed(lambda r, s, start, time: (start, 1000 * time)), r"overlap.*duration \(ms\)"),
        ([*trace_rows(), "0,0,7,load,0,5,0"], r"replays in 13.8 s, .* at 11.2 s. .* overlap"),
    ],
)
def test_a_replay_that_misses_the_measured_steps_is_doubted(tmp_path, rows, message):
    app = trace_in(tmp_path, rows)
    for each in (app.replace(even=True), app):
        with pytest.warns(dt.DetourWarning, match=message):
            result = dt.run(job(each))
    with pytest.warns(dt.DetourWarning, match=message):
        dt.analysis.explain(result)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r, s, start, time: (start + s, time), "backward-recv .* 750 ms before .* stage 1"),
        (
            lambda r, s, start, time: (start + 1 - s, time),
            "forward-recv .* 750 ms before .* stage 0",
        ),
        (lambda r, s, start, time: (start + r, time), "dp_rank 0 .* 500 ms before .* dp_rank 1"),
        (lambda r, s, start, time: (1000 * start, time), r"start_ts \(ms\)"),
    ],
)
def test_an_operation_cannot_end_well_before_the_one_that_it_needs(tmp_path, change, message):
    with pytest.raises(dt.DetourError, match=rf"csv:\d+: .*{message}"):
        steps_of(trace_in(tmp_path, retimed(change)))


def test_small_clock_errors_are_doubted_once_they_add_up(tmp_path):
    def late(by):
        return job(trace_in(tmp_path, retimed(lambda r, s, start, time: (start + by * s, time))))

    assert dt.run(late(0.26)).warnings == ()
    # Each of a worker's two receives, which take 250 ms, seems to end 100 ms too soon.
    with pytest.warns(dt.DetourWarning, match="by up to 200 ms"):
        dt.run(late(0.35))


def test_a_send_may_end_before_its_receive_starts(tmp_path):
    rows = ["0,0,0,forward-compute,0,1,0", "0,0,0,forward-send,1,0.1,0"]
    rows += ["0,1,0,forward-compute,0,3,0", "0,1,0,forward-recv,3,0.1,0"]
    assert steps_of(trace_in(tmp_path, rows)).tolist() == [3.1]


def test_a_result_keeps_its_trace(tmp_path):
    study = job(trace_in(tmp_path, slow=lambda stage, _: 1 + stage))
    study.to_file(tmp_path / "job.toml")
    assert dt.Experiment.from_file(tmp_path / "job.toml") == study
    first = dt.run(study, tmp_path / "run.h5")
    assert list(first.checksums) == [str(study.app.path)]
    study.app.path.unlink()
    stored = dt.load(tmp_path / "run.h5")
    assert dt.run(stored.experiment).runtime == first.runtime
    assert dt.analysis.explain(stored).stragglers[0].stage == 1


def test_it_sweeps_and_exports(tmp_path):
    study = job(trace_in(tmp_path, slow=lambda stage, _: 1 + stage))
    found = dt.sweep(study, {"app.even": [False, True]}, workers=1)
    assert [each.runtime for each in found] == pytest.approx([2 * 17.25, 2 * 15.75])
    study.app.to_goal(tmp_path / "job.goal", 4)
    assert dt.run(study.replace(app=dt.Goal(tmp_path / "job.goal"))).runtime == 2 * 17.25


@pytest.mark.sst
def test_sst_agrees_with_the_embedded_engine(tmp_path):
    app, noise = trace_in(tmp_path, replicas=3, jitter=0.2), [dt.Periodic("3s", "0.4s")]
    expected = steps_of(app, noise=noise)
    assert steps_of(app, dt.Merlin(), noise=noise) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("name", "workers"), [("ST", 8), ("AR", 16)])
def test_the_public_traces_replay_as_their_authors_found(data, name, workers):
    pytest.importorskip("pyarrow")
    app = dt.TrainingTrace(data(f"training/trace-{name}.parquet"))
    known = json.loads(data(f"training/result-{name}.json").read_text())
    measured, replayed, even = (
        [known[f"step_t_{kind}"][str(step)] for step in app.steps]
        for kind in ("base", "nodelay", "noblk")
    )
    assert app.ranks == workers
    assert app.step_times == pytest.approx(measured, rel=1e-6)
    assert dt.run(job(app)).warnings == ()
    found = steps_of(app)
    assert found == pytest.approx(replayed, rel=0.005)
    assert found == pytest.approx(measured, rel=0.03)
    assert steps_of(app.replace(even=True)) == pytest.approx(even, rel=0.005)
    text = dt.TrainingTrace(data(f"training/trace-{name}-4steps.csv.gz"))
    assert steps_of(text) == pytest.approx(found[:4], rel=1e-5)
