"""explain names the stage or the worker that holds a training job up, and nobody else."""

import collections
import json
import random

import numpy as np
import pytest
from support.command import detour
from support.training_jobs import job, trace_in

import detour as dt

APP = dt.Training(data=4, pipeline=4, microbatches=8, forward="40ms", backward="80ms", iterations=3)
QUIET, NOISY = dt.Periodic("1s", 0), dt.Periodic("10ms", "5ms")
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


@pytest.mark.parametrize(
    ("sources", "counts", "ranks"),
    [
        ([QUIET, NOISY, QUIET], [6, 1, 9], (6,)),
        ([QUIET, NOISY], [1, 15], tuple(range(1, 16))),
        ([QUIET, NOISY], [6, 1], (6, 13)),
        # These two take the same share of a core.
        ([dt.Periodic("1ms", "0.2ms"), dt.Periodic("2s", "0.4s")], [15, 1], (15,)),
    ],
)
def test_noisy_nodes(sources, counts, ranks):
    study = job(APP, noise=[dt.PerNode(sources, counts)])
    result = dt.run(study)
    (found,) = dt.analysis.explain(result).stragglers
    assert found.ranks == ranks
    sound = dt.run(study.replace(noise=sources[:1]))
    assert found.slowdown == pytest.approx(result.runtime / sound.runtime, rel=1e-3)


@pytest.mark.parametrize(
    "aimed",
    [
        {"noise": [NOISY.replace(cores=[6])]},
        {"noise": [dt.Slow(0.5, cores=[6])]},
        {"enclaves": [dt.Enclave("log", NOISY, cores=[6])]},
    ],
)
def test_a_load_on_one_core(aimed):
    found = explained(APP, ranks_per_node=16, **aimed)
    assert blamed(found) == [("worker", 1, 2)]
    assert found.stragglers[0].load == pytest.approx(2, rel=0.01)
    assert found.stragglers[0].slowdown == pytest.approx(found.runtime / found.baseline)


def test_most_stages_are_long():
    found = explained(APP.replace(pipeline=3, forward=["40ms", "200ms", "200ms"]))
    assert sorted(blamed(found)) == [("stage", 1, None), ("stage", 2, None)]
    assert [each.load for each in found.stragglers] == pytest.approx([280 / 120] * 2)
    assert found.balance.step == pytest.approx(found.baseline / 3)


@pytest.mark.parametrize("replicas", [4, 24])
def test_most_replicas_are_slow(tmp_path, replicas):
    app = trace_in(tmp_path, replicas=replicas, slow=lambda _, replica: 2 if replica % 4 else 1)
    named = [rank for each in explained(app).stragglers for rank in each.ranks]
    assert sorted(named) == [rank for rank in range(app.ranks) if rank % 4]


@pytest.mark.parametrize("every", [8, 12])
@pytest.mark.parametrize("culprits", [[2], [1, 2]])
def test_workers_that_are_slow_now_and_then(tmp_path, every, culprits):
    passes = collections.Counter()

    def slow(stage, replica):
        passes[stage, replica] += 1
        return 10 if stage == 0 and replica in culprits and passes[0, replica] % every == 1 else 1

    found = explained(trace_in(tmp_path, replicas=4, steps=12, slow=slow, jitter=0.05))
    assert sorted(blamed(found)) == [("worker", 0, replica) for replica in culprits]


@pytest.mark.parametrize("chance", [0.01, 0.05])
def test_pauses_that_strike_at_random_are_nobodys_fault_and_no_all_clear(tmp_path, chance):
    draws = random.Random(3)
    app = trace_in(
        tmp_path, replicas=16, steps=6, slow=lambda *_: 1 + 9 * (draws.random() < chance)
    )
    found = explained(app)
    assert found.stragglers == ()
    assert str(found).startswith("Uneven work makes a step")


@pytest.mark.parametrize(
    "changes",
    [
        {"forward": dt.Exponential("40ms")},
        {"forward": [0.04, 0.08] * 2, "backward": [0.08, 0.04] * 2, "schedule": "gpipe"},
    ],
)
def test_uneven_work_of_equal_totals_gets_no_all_clear(changes):
    found = explained(APP.replace(**changes))
    assert found.stragglers == ()
    assert str(found).startswith(f"Uneven work makes a step {found.baseline / 3.96 - 1:.1%} longer")


@pytest.mark.parametrize(
    ("law", "draw"),
    [
        (dt.Normal(0.01, 0.2), lambda rng, size: rng.normal(0.01, 0.2, size).clip(0)),
        (dt.Uniform(0, 0.2), lambda rng, size: rng.uniform(0, 0.2, size)),
        (dt.Exponential(0.1), lambda rng, size: rng.exponential(0.1, size)),
        (dt.Pareto(3, 0.04), lambda rng, size: 0.04 * (1 + rng.pareto(3, size))),
        (dt.Pareto(1.05, 0.02), lambda rng, size: 0.02 * (1 + rng.pareto(1.05, size))),
        (dt.Pareto(1, 0.02), lambda rng, size: 0.02 * (1 + rng.pareto(1, size))),
    ],
)
def test_a_law_counts_by_the_mean_of_its_draws(law, draw):
    found = explained(APP.replace(forward=["40ms"] * 3 + [law]))
    assert blamed(found) == [("stage", 3, None)]
    mean = np.median(draw(np.random.default_rng(1), (2000, 4 * 8 * 3)).mean(axis=1))
    assert found.stragglers[0].load == pytest.approx((mean + 0.08) / 0.12, rel=0.05)


def test_a_stage_that_is_only_unsteady():
    found = explained(APP.replace(forward=["40ms"] * 3 + [dt.Exponential("40ms")]))
    assert blamed(found) == [("stage", 3, None)]
    assert found.stragglers[0].slowdown == pytest.approx(found.baseline / 3.96)
    assert "less steady" in str(found)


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
        (APP, [dt.PerNode([NOISY, NOISY])]),
        (APP, [dt.PerNode([dt.Poisson("1s", "100ms"), dt.Poisson("0.95s", "100ms")], [15, 1])]),
        (APP, [dt.PerNode([QUIET, dt.Periodic("1ms", "1us")], [15, 1])]),
        (APP, [dt.PerNode([QUIET, NOISY], [16, 1])]),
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
