"""explain names the stage or the worker that holds a training job up, and nobody else."""

import json

import pytest
from support.command import detour
from support.training_jobs import job, trace_in

import detour as dt

APP = dt.Training(data=4, pipeline=4, microbatches=8, forward="40ms", backward="80ms", iterations=3)
LONG = APP.replace(forward=["40ms", "40ms", "100ms", "40ms"])


def explained(app, **more):
    return dt.analysis.explain(dt.run(job(app, **more)))


def blamed(found):
    return [(each.kind, each.stage, each.replica) for each in found.stragglers]


def test_a_long_stage():
    found = explained(LONG.replace(schedule="gpipe"))
    assert blamed(found) == [("stage", 2, None)]
    # Under GPipe the longest stage sets the pace of all microbatches but the first.
    even, kept = 11 * (0.055 + 0.08), 3 * 0.055 + 8 * 0.1 + 11 * 0.08
    assert found.balance.even_step == pytest.approx(even)
    assert found.stragglers[0].slowdown == pytest.approx(kept / even)
    assert found.stragglers[0].load == pytest.approx(1.5)
    assert str(found).startswith("At fault: stage 2,")


@pytest.mark.parametrize(
    ("slow", "expected"),
    [
        ({"ranks": [13]}, ("worker", 1, 2)),
        ({"nodes": [6]}, ("worker", 1, 2)),
        ({"nodes": [4, 5, 6, 7]}, ("stage", 1, None)),
        ({"nodes": [1, 5, 9, 13]}, ("replica", None, 1)),
    ],
)
def test_slow_workers(slow, expected):
    noise = [dt.Periodic("1s", "1ms"), dt.Slow(0.5, **slow)]
    found = explained(APP.replace(tensor=2), ranks_per_node=2, noise=noise)
    assert blamed(found) == [expected]
    assert found.stragglers[0].load == pytest.approx(2)
    assert found.stragglers[0].slowdown == pytest.approx(found.runtime / found.baseline, rel=0.01)


def test_a_long_stage_and_a_slow_worker_are_both_named():
    found = explained(LONG, noise=[dt.Slow(0.25, ranks=[1])])
    assert blamed(found) == [("worker", 0, 1), ("stage", 2, None)]


@pytest.mark.parametrize(
    ("app", "noise"),
    [
        (APP, []),
        (APP, [dt.Periodic("1s", "100ms")]),
        (APP, [dt.Slow(0.5)]),
        (APP, [dt.Slow(0.999, ranks=[3])]),
        (APP.replace(forward=dt.Exponential("40ms")), []),
        (APP.replace(forward=["40ms", "40ms", "10ms", "40ms"]), []),
    ],
)
def test_nobody_is_at_fault(app, noise):
    found = explained(app, noise=noise)
    assert found.stragglers == ()
    assert "No stage or worker is at fault" in str(found)


@pytest.mark.parametrize(
    ("slow", "expected"),
    [
        (lambda stage, replica: 1, []),
        (lambda stage, replica: 1 + stage, [("stage", 1, None)]),
        (lambda stage, replica: 2 if (stage, replica) == (0, 2) else 1, [("worker", 0, 2)]),
        (lambda stage, replica: 2 if replica == 1 else 1, [("replica", None, 1)]),
    ],
)
def test_in_a_trace_with_random_times(tmp_path, slow, expected):
    app = trace_in(tmp_path, replicas=4, steps=6, slow=slow, jitter=0.15)
    assert blamed(explained(app)) == expected
    assert blamed(explained(app.replace(even=True))) == []


@pytest.mark.parametrize(("name", "fault"), [("ST", ("stage", 3, None)), ("AR", ("worker", 0, 0))])
def test_the_public_traces_get_their_authors_verdict(data, name, fault):
    pytest.importorskip("pyarrow")
    found = explained(dt.TrainingTrace(data(f"training/trace-{name}.parquet")))
    known = json.loads(data(f"training/result-{name}.json").read_text())
    by_stage = [known["blocking_decompose_by_stage"][str(stage)] for stage in range(4)]
    assert blamed(found) == [fault]
    assert found.balance.stages == pytest.approx(by_stage, rel=0.01)
    assert found.stragglers[0].slowdown == pytest.approx(max(by_stage), rel=0.01)


def test_the_command_and_the_report_name_it(tmp_path):
    result = dt.run(job(APP, noise=[dt.Slow(0.5, ranks=[6])]), tmp_path / "run.h5")
    name = "the worker at rank 6 (stage 1, replica 2)"
    assert name in detour("explain", tmp_path / "run.h5").stdout
    dt.analysis.write_report(result, tmp_path / "run.html")
    assert name in (tmp_path / "run.html").read_text()
