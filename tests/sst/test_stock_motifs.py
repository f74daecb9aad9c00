"""Ember's own motifs, unmodified."""

import types

import numpy as np
import pytest
from support.on_sst import SHORT_ANALYTICS, TOPOLOGIES, merlin, plain_ember_end

import detour as dt
from detour._model.ember.motifs import ARGUMENTS

pytestmark = pytest.mark.sst

NEED_INPUT = {"3DAMR", "BFS", "OTF2", "SIRIUSTrace", "TriCount", "Unstructured"}
SMALL = "nx=8 ny=8 nz=8"
FITTED = {
    "Sweep3D": f"pex=4 pey=4 {SMALL} computetime=1000",
    "Sweep2D": "nx=4 ny=4",
    "NASLU": f"pex=4 pey=4 {SMALL}",
    "CMT1D": "nelt=10",
    "CMT3D": "px=4 py=2 pz=2 mx=2 my=2 mz=2",
    "CMTCR": "px=4 py=2 pz=2 mx=2 my=2 mz=2",
    "CommDouble": "pex=4 pey=2 pez=2",
    "FFT3D": "nx=16 ny=16 nz=16 npRow=4",
    "LQCD": f"{SMALL} nt=8",
    "HotSpots": "stopIterations=2",
    "Allreduce": "iterations=3 count=2000 compute=5000",
    **dict.fromkeys(("Halo3D", "Halo3D26", "Halo3DSV"), SMALL),
}
FOR_TWO = ["MsgRate", "Sendrecv"]
# These seed their computation times from the clock, so no two runs of them agree.
UNREPEATABLE = ["Test", "Testany", "Waitany"]
MOTIFS = sorted(ARGUMENTS.keys() - NEED_INPUT - set(UNREPEATABLE))
WORK = dt.Enclave("e", dt.Periodic("20us", "2us"))
SCHEDULERS = [dt.BestEffort(), dt.Gang("1us"), dt.EDF("5us", 0.2), dt.SpaceShared(1, 4)]


def ember(*names, **more):
    return dt.Ember(*(f"{name} {FITTED.get(name, '')}" for name in names), **more)


def end(experiment):
    return int(dt.run(experiment, workers=1, baseline=False)._measured.finish_times.max())


@pytest.mark.parametrize("name", MOTIFS)
def test_each_motif_alone_ends_as_in_plain_ember(tmp_path, name):
    nodes = 2 if name in FOR_TWO else 16
    topology = list(TOPOLOGIES)[MOTIFS.index(name) % 4]
    quiet = merlin(nodes, app=ember(name), topology=TOPOLOGIES[topology][0])
    assert end(quiet) == plain_ember_end(tmp_path, topology, quiet.app, nodes)


# These leave messages or receives behind, which a later motif would take for its own.
LAST_ONLY = ["HotSpots"]
# This one takes what earlier motifs left in memory for its buffers.
FIRST_ONLY = ["Incast"]
SEQUENCES = {
    16: FIRST_ONLY
    + [name for name in MOTIFS if name not in FOR_TWO + FIRST_ONLY + LAST_ONLY]
    + LAST_ONLY,
    2: FOR_TWO,
}


@pytest.mark.parametrize("nodes", SEQUENCES)
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_all_motifs_in_sequence_end_as_in_plain_ember(tmp_path, topology, nodes):
    quiet = merlin(nodes, app=ember(*SEQUENCES[nodes]), topology=TOPOLOGIES[topology][0])
    assert end(quiet) == plain_ember_end(tmp_path, topology, quiet.app, nodes)


def test_several_ranks_a_node_end_as_in_plain_ember(tmp_path):
    quiet = merlin(16, cores=4, app=ember("Halo3D", "Alltoall"), topology=TOPOLOGIES["Torus"][0])
    assert end(quiet) == plain_ember_end(tmp_path, "Torus", quiet.app, 4, cores=4)


@pytest.mark.parametrize("nodes", SEQUENCES)
@pytest.mark.parametrize("scheduler", SCHEDULERS, ids=lambda s: type(s).__name__)
def test_all_motifs_run_under_every_scheduler(scheduler, nodes):
    app = ember(*(SEQUENCES[nodes] + UNREPEATABLE * (nodes == 2)))
    loaded = merlin(nodes, app=app, overhead="100ns", enclaves=[WORK], scheduler=scheduler)
    result = dt.run(loaded, workers=1)
    assert result.slowdown > 1 or nodes == 2
    assert result.enclaves["e"].cpu_share == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(
    "line", ["CMT2D px=4 py=4 mx=2 my=2 mz=2", "TrafficGen pattern=random stopIterations=3"]
)
def test_the_motifs_that_are_refused_stall_in_plain_ember_too(tmp_path, line):
    with pytest.raises(dt.DetourError, match="even in plain Ember"):
        dt.Ember(line)
    plain = types.SimpleNamespace(motifs=[line], _environment=dict)
    assert plain_ember_end(tmp_path, "Torus", plain, 16) == 2**64 - 1


@pytest.mark.parametrize(
    ("motif", "exchanges"),
    [
        ("Allreduce compute", []),
        (f"Halo3D {SMALL} computetime", [dt.Halo(512, periodic=False, staged=True)]),
    ],
    ids=["allreduce", "halo"],
)
def test_gang_beats_best_effort_and_both_match_the_embedded_engine(motif, exchanges):
    # The twin's messages have to take CPU time too, or they would pass through a taken core.
    machine = dt.Machine(16, network=dt.calibrate(dt.Merlin(), nodes=16))
    twin = dt.Loop([dt.Compute("20ms"), *exchanges, dt.Allreduce()], iterations=45)
    slowdowns = []
    for scheduler in (dt.BestEffort(), dt.Gang(), dt.EDF("10ms", 0.04), dt.SpaceShared(1, 16)):
        on_sst = merlin(
            app=dt.Ember(f"{motif}=20000000 iterations=45"),
            enclaves=[SHORT_ANALYTICS],
            scheduler=scheduler,
        )
        result, expected = dt.run(on_sst), dt.run(on_sst.replace(machine=machine, app=twin))
        assert result.slowdown == pytest.approx(expected.slowdown, rel=0.02)
        assert len(result.intervals) == 45
        slowdowns.append(result.slowdown)
    assert slowdowns[0] > 1.1 > slowdowns[1] > 1.02


def test_iterations_with_several_collectives_are_grouped():
    result = dt.run(merlin(app=dt.Ember(f"FFT3D {FITTED['FFT3D']} iterations=3")))
    assert len(result.intervals) == 3
    assert result.intervals[2] == pytest.approx(result.intervals[1], rel=0.1)


def test_overhead_is_paid_for_each_message_sent_and_received():
    app = dt.Ember("PingPong iterations=10 blockingRecv=false")
    plain, charged = (end(merlin(2, app=app, overhead=overhead)) for overhead in (None, "1ms"))
    assert (charged - plain) / 1e9 == pytest.approx(40, abs=0.02)


@pytest.mark.parametrize(
    ("motif", "operation", "algorithm", "steps"),
    [
        ("Allreduce", "allreduce", "dissemination", 8),
        ("Allreduce count=64", "allreduce", "ring", 60),
        ("Barrier", "barrier", "recursive-doubling", 8),
        ("Bcast root=5", "broadcast", "binomial", 8),
        ("Reduce root=3", "reduce", "pipeline", 30),
        ("Allgather verify=false", "allgather", "bruck", 8),
        ("Alltoall", "alltoall", "pairwise", 30),
    ],
)
def test_a_lowered_collective_pays_the_overheads_on_its_longest_path(
    motif, operation, algorithm, steps
):
    lowered = merlin(app=dt.Ember(motif, collectives={operation: algorithm}), overhead="1ms")
    assert end(lowered) / 1e9 == pytest.approx(steps, abs=0.2)


def test_noise_acts_inside_a_collective_whether_or_not_it_is_lowered():
    noise = [dt.Periodic("200us", "20us")]
    for collectives in (None, "dissemination"):
        app = dt.Ember("Allreduce iterations=50", collectives=collectives)
        assert dt.run(merlin(app=app, noise=noise)).slowdown > 1.5


def test_data_that_a_motif_reads_is_left_to_firefly():
    with pytest.warns(dt.DetourWarning, match="left to Firefly"):
        kept = end(merlin(app=dt.Ember("Scatter", collectives={"scatter": "linear"})))
    assert kept == end(merlin(app=dt.Ember("Scatter")))


def test_a_lowered_collective_works_on_a_part_of_the_ranks():
    app = ember("Comm", "Barrier", collectives={"barrier": "dissemination"})
    assert np.ptp(dt.run(merlin(app=app)).finish_times) < 1e-4
