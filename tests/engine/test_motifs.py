"""Collective algorithms, halos, wavefronts and composed applications."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import plain_engine
from support.studies import USUAL, comparable, ps, same, study
from test_engine import assert_equals_the_plain_engine, computations, loads, networks

import detour as dt
from detour import _native

KINDS = [
    dt.Barrier,
    dt.Allreduce,
    dt.Broadcast,
    dt.Reduce,
    dt.Scatter,
    dt.Gather,
    dt.Allgather,
    dt.Alltoall,
]
ALGORITHMS = [
    (kind, name) for kind in KINDS for name in _native.algorithms_of(kind.__name__.lower())
]
HOP = 2 * 1.5e-6 + 2.5e-6


def rounds(phase, ranks):
    found = plain_engine.rounds_of(dt.Loop([phase])._program(ranks), 0)
    return [[message[:3] for message in messages] for messages in found]


def heard(phase, ranks):
    """Whose data can have reached each rank."""
    known = [{rank} for rank in range(ranks)]
    for messages in rounds(phase, ranks):
        before = [set(each) for each in known]
        for sender, receiver, _ in messages:
            known[receiver] |= before[sender]
    return known


@pytest.mark.parametrize(("kind", "algorithm"), ALGORITHMS)
def test_data_reaches_everyone_who_needs_it(kind, algorithm):
    for ranks in range(1, 36):
        everyone, root = set(range(ranks)), ranks // 2
        if kind in (dt.Broadcast, dt.Scatter):
            assert all(root in each for each in heard(kind(algorithm=algorithm, root=root), ranks))
        elif kind in (dt.Reduce, dt.Gather):
            assert heard(kind(algorithm=algorithm, root=root), ranks)[root] == everyone
        else:
            assert all(each == everyone for each in heard(kind(algorithm=algorithm), ranks))


def bytes_by_rank(phase, ranks):
    sent, received = np.zeros(ranks, int), np.zeros(ranks, int)
    for sender, receiver, size in itertools.chain(*rounds(phase, ranks)):
        sent[sender] += size
        received[receiver] += size
    return sent, received


@pytest.mark.parametrize("ranks", [2, 7, 12, 16, 23])
def test_the_bytes_add_up(ranks):
    for algorithm in ("binomial", "linear"):
        sent, received = bytes_by_rank(dt.Scatter(10, algorithm), ranks)
        assert (received - sent).tolist() == [-10 * (ranks - 1)] + [10] * (ranks - 1)
    for algorithm in ("bruck", "ring"):
        assert set(bytes_by_rank(dt.Allgather(10, algorithm), ranks)[1]) == {10 * (ranks - 1)}
    whole = 2 ** int(math.log2(ranks))
    assert set(bytes_by_rank(dt.Allgather(10, "recursive-doubling"), ranks)[1][:whole]) == {
        10 * (ranks - 1)
    }
    assert set(bytes_by_rank(dt.Alltoall(10), ranks)[0]) == {
        10 * sum(d.bit_count() for d in range(ranks))
    }
    assert set(bytes_by_rank(dt.Broadcast(1000, "pipeline", segment=300), ranks)[1][1:]) == {1000}
    for algorithm in ("ring", "rabenseifner"):
        assert set(bytes_by_rank(dt.Allreduce(1600, algorithm), 16)[0]) == {2 * 1500}


def runtime(ranks, *phases, network=USUAL):
    return dt.run(study(ranks, app=dt.Loop(phases), network=network)).runtime


def test_times_follow_the_textbook_formulas():
    assert runtime(1024, dt.Broadcast(1)) == pytest.approx(10 * HOP)
    assert runtime(13, dt.Broadcast(1, "k-ary", radix=3)) == pytest.approx(2 * (HOP + 2 * 1.5e-6))
    assert runtime(100_001, dt.Gather(1, "linear")) == pytest.approx(HOP + 99_999 * 1.5e-6)
    assert runtime(64, dt.Barrier(groups=dt.Groups(8, stride=8))) == pytest.approx(3 * HOP)
    assert runtime(27, dt.Halo(1)) == pytest.approx(12 * 1.5e-6)
    wire = dt.LogGOPS(L="1us", o=0, g=0, G=0)
    wave = dt.Wavefront("10us", 8, blocks=5, shape=(4, 3), octants=1)
    assert runtime(12, wave, network=wire) == pytest.approx(5 * 10e-6 + (3 + 2) * 11e-6)


def test_overlap_hides_the_time_on_the_wire():
    assert runtime(16, dt.Overlap("100us", dt.Barrier())) == pytest.approx(100e-6 + 8 * 1.5e-6)
    assert runtime(16, dt.Overlap("4us", dt.Barrier())) == pytest.approx(4 * HOP)
    assert runtime(1, dt.Overlap("4us", dt.Barrier())) == pytest.approx(4e-6)


def test_groups_keep_to_themselves():
    known = heard(dt.Allreduce(groups=dt.Groups(3, stride=2, count=3)), 12)
    assert known[:8] == [{0, 2, 4}, {1, 3, 5}] * 3 + [{6, 8, 10}, {7}]


@pytest.mark.parametrize(("periodic", "corners"), list(itertools.product([True, False], repeat=2)))
def test_a_halo_reaches_the_neighbours_on_the_grid(periodic, corners):
    shape = (5, 3, 4)
    halo = dt.Halo(
        100, shape=shape, periodic=periodic, corners=corners, edge_size=10, corner_size=1
    )
    cells = [cell[::-1] for cell in itertools.product(*map(range, shape[::-1]))]
    expected = []
    for (a, here), (b, there) in itertools.product(enumerate(cells), repeat=2):
        apart = [
            min(abs(x - y), n - abs(x - y) if periodic else n)
            for x, y, n in zip(here, there, shape, strict=True)
        ]
        if max(apart) == 1 and (corners or sum(apart) == 1):
            expected.append((a, b, 10 ** (3 - sum(apart))))
    assert sorted(rounds(halo, 60)[0]) == expected


@st.composite
def communications(draw):
    size = draw(st.sampled_from([0, 3, 50]))
    if draw(st.integers(0, 3)) == 0:
        extra = draw(st.sampled_from([{}, {"corners": True}, {"staged": True}]))
        return dt.Halo(size, draw(st.integers(1, 3)), periodic=draw(st.booleans()), **extra)
    kind, algorithm = draw(st.sampled_from(ALGORITHMS))
    more = {"radix": 3} if algorithm.startswith("k-") else {}
    more |= {"segment": 20} if algorithm == "pipeline" else {}
    more |= {} if kind is dt.Barrier else {"size": size}
    return kind(
        algorithm=algorithm, groups=draw(st.sampled_from([None, None, dt.Groups(3, 2)])), **more
    )


phases = st.one_of(st.builds(dt.Compute, computations), communications(), communications())


@given(st.integers(1, 5), st.lists(phases, min_size=1, max_size=4), networks, loads)
def test_composed_programs_equal_the_plain_engine(sixes, phases, network, load):
    assert_equals_the_plain_engine(
        study(6 * sixes, app=dt.Loop(phases, 2), network=network, **load)
    )


@given(
    st.integers(1, 5),
    st.lists(
        phases | st.builds(dt.Overlap, computations, communications()), min_size=1, max_size=4
    ),
    networks,
    loads,
)
def test_rank_by_rank_equals_round_by_round(sixes, phases, network, load):
    experiment = study(6 * sixes, app=dt.Loop(phases, 2), network=network, **load)
    program = experiment.app._program(6 * sixes)
    jittery = dt.LogGOPS(*map(ps, (7, 5, 9, 0.5, 0.25)), network.S)._native_network()
    jittery.extra_latencies = [0, 3, 40]
    for net in (network._native_network(), jittery):
        setting = _native.Setting(net, experiment._node_model(), [0, 5])
        together, apart = (
            setting.run_program(program, 1, print),
            setting.run_scripts(program.scripts(0), 1, print),
        )
        assert comparable(together) == comparable(apart)


def test_threads_agree_on_trees_halos_and_pipelines():
    app = dt.Loop(
        [
            dt.Compute(dt.Exponential("9us")),
            dt.Halo(70_000, periodic=False),
            dt.Reduce(9000, "pipeline"),
            dt.Scatter(8, "linear"),
            dt.Allreduce(8, "k-ary", radix=5),
        ],
        2,
    )
    experiment = study(4500, app=app, network=USUAL, noise=[dt.Periodic("100us", "7us")])
    assert same(dt.run(experiment, workers=1), dt.run(experiment, workers=2))


def test_repeat_unrolls_and_descriptions_round_trip():
    step = [
        dt.Compute(ps(5)),
        dt.Overlap(dt.Uniform(0, "1us"), dt.Halo("1KiB", 2)),
        dt.Wavefront("1us", 8, 2),
    ]
    nested = study(8, app=dt.Loop([dt.Repeat(step, 3)]), network=USUAL)
    assert dt.run(nested).runtime == runtime(8, *step * 3)
    assert dt.Experiment.from_toml(nested.to_toml()) == nested


@pytest.mark.parametrize(
    ("phase", "message"),
    [
        (dt.Halo(8, shape=(2, 2)), "do not multiply to the 6"),
        (dt.Broadcast(root=6), "root"),
        (dt.Barrier(groups=dt.Groups(4)), "do not fit the 6"),
    ],
)
def test_a_phase_that_does_not_fit_the_ranks_is_named(phase, message):
    with pytest.raises(dt.DetourError, match=f"app: .*{message}"):
        runtime(6, phase)


def test_latency_noise_adds_the_samples_excess_and_is_stored(tmp_path):
    (tmp_path / "latency").write_text("#size\trtt\n" + "1\t20.0\n" * 3 + "1\t24.0\n")
    network = USUAL.replace(latency_noise=dt.LatencyNoise(tmp_path / "latency"))
    result = dt.run(
        study(2, app=dt.Loop([dt.Broadcast(1), dt.Reduce(1)], 5000), network=network),
        tmp_path / "run.h5",
    )
    assert (result.runtime - result.baseline) / 10_000 == pytest.approx(1e-6, rel=0.05)
    (tmp_path / "latency").unlink()
    assert same(dt.run(dt.load(tmp_path / "run.h5").experiment), result)


def test_a_loop_has_at_most_100_000_phases():
    half = dt.Repeat([dt.Repeat([dt.Compute("1us")], 500)], 100)
    assert dt.run(study(1, app=dt.Loop([half, half]))).runtime == pytest.approx(0.1)
    # Written out, the second would take gigabytes.
    for phases in ([half, half, dt.Barrier()], [half] * 10_000, [dt.Barrier()] * 10**7):
        with pytest.raises(dt.DetourError, match=r"Loop.phases: .* more than 100,000"):
            dt.Loop(phases)
    with pytest.raises(dt.DetourError, match=r"Repeat.times: .* more than 100,000"):
        dt.Repeat([half] * 10_000, 1)


def test_a_stored_result_opens_even_with_more_phases(tmp_path, monkeypatch):
    dt.run(study(1, app=dt.Loop([dt.Compute("1ms")] * 3)), tmp_path / "run.h5")
    monkeypatch.setattr("detour._model.apps.MOST_PHASES", 2)
    assert dt.load(tmp_path / "run.h5").runtime == 0.003
