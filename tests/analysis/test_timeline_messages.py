"""A timeline's rows know their messages, on every engine."""

import collections
import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from support.on_sst import merlin
from support.programs import traced
from support.studies import FREE, study

import detour as dt
from detour import tasks
from detour._results.timeline import RECEIVE, SEND

FORMATS = Path(__file__).parents[1] / "formats"
LATENCY = 7 * 10**6
NETWORK = dt.LogGOPS(L="7us", o="1us", g=0, G=0)
PHASES = [dt.Compute(dt.Exponential("20us")), dt.Halo(100, 1), dt.Gather(24, root=1)]
# The second message is waited for first.
CROSSED = """num_ranks 2
rank 0 {
a: send 10b to 1 tag 1
b: send 20b to 1 tag 2
b requires a
}
rank 1 {
a: recv 20b from 0 tag 2
b: recv 10b from 0 tag 1
b requires a
}
"""


def timeline_of(experiment, ranks=True):
    return dt.run(experiment, timeline=ranks, baseline=False, workers=1).timeline


def messages(timeline):
    """How often each sender, receiver and size occurs. Each send must have its own receive."""
    rows, peers, sizes = timeline.rows, timeline.peers, timeline.sizes
    sends, receives = (np.flatnonzero((rows[:, 1] == a) & (peers >= 0)) for a in (SEND, RECEIVE))
    partners = timeline.partners[sends]
    assert sorted(partners) == receives.tolist()
    assert timeline.partners[partners].tolist() == sends.tolist()
    assert rows[partners, 0].tolist() == peers[sends].tolist()
    assert peers[partners].tolist() == rows[sends, 0].tolist()
    assert sizes[partners].tolist() == sizes[sends].tolist()
    assert (rows[partners, 3] >= rows[sends, 2]).all()
    return collections.Counter(zip(rows[sends, 0], peers[sends], sizes[sends], strict=True))


def ring(ranks, size, times):
    return {(r, (r + step) % ranks, size): times for r in range(ranks) for step in (-1, 1)}


@pytest.mark.parametrize(
    "network", [NETWORK, FREE, NETWORK.replace(O="1ns"), FREE.replace(O="1ns")]
)
def test_a_ring_has_each_message_once_whatever_it_costs(network):
    app = dt.Loop([dt.Compute("1ms"), dt.Halo(100, 1)], 3)
    assert messages(timeline_of(study(5, app=app, network=network))) == ring(5, 100, 3)


@pytest.mark.parametrize("more", [[], [dt.Wavefront("5us", 40, 2)]], ids=["lockstep", "scripts"])
def test_a_receive_that_waited_begins_one_latency_after_its_send(more):
    timeline = timeline_of(study(6, app=dt.Loop([*PHASES, *more], 4), network=NETWORK))
    assert ring(6, 100, 4).items() <= messages(timeline).items()
    rows = timeline.rows
    receives = np.flatnonzero(rows[:, 1] == RECEIVE)
    arrivals = rows[timeline.partners[receives], 3] + LATENCY
    assert rows[receives, 2].tolist() == np.maximum(arrivals, rows[receives - 1, 3]).tolist()
    assert (rows[receives, 2] == arrivals).sum() > 20


def test_a_peer_that_was_not_recorded_is_named_and_has_no_partner():
    app = dt.Loop([dt.Halo(100, 1)], 1)
    timeline = timeline_of(study(5000, app=app, network=NETWORK), [511, 512, 4999])
    assert sorted(timeline.peers[timeline.rows[:, 0] == 4999]) == [0, 0, 4998, 4998]
    assert sorted(timeline.peers[timeline.partners >= 0]) == [511, 511, 512, 512]


@pytest.mark.parametrize("network", [NETWORK, pytest.param(dt.Merlin(), marks=pytest.mark.sst)])
def test_a_schedule_that_takes_its_messages_out_of_order(tmp_path, network):
    (tmp_path / "crossed.goal").write_text(CROSSED)
    goal = study(2, app=dt.Goal(tmp_path / "crossed.goal"), network=network)
    assert messages(timeline_of(goal)) == {(0, 1, 10): 1, (0, 1, 20): 1}


@pytest.mark.parametrize("network", [NETWORK, pytest.param(dt.Merlin(), marks=pytest.mark.sst)])
def test_a_trace_that_waits_for_its_messages_out_of_order(tmp_path, network):
    def program(rank):
        first, second = (rank.start("sr"[rank.rank], 1 - rank.rank, size) for size in (10, 20))
        rank.wait(second)
        rank.wait(first)

    timeline = timeline_of(study(2, app=traced(tmp_path / "trace", 2, program), network=network))
    assert timeline.sizes.tolist() == [10, 20, 20, 10]
    assert timeline.partners.tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize("network", [NETWORK, pytest.param(dt.Merlin(), marks=pytest.mark.sst)])
def test_tasks_pair_on_their_communication_cores(network):
    app = dt.Tasks(tasks.Stencil("1ms", pieces=1, size=300, dimensions=1), 3)
    result = dt.run(study(12, cores=3, app=app, network=network), timeline=True, baseline=False)
    core = result.tasks.threads.index("communication")
    expected = {
        (3 * a + core, 3 * b + core, size): n for (a, b, size), n in ring(4, 300, 2).items()
    }
    assert messages(result.timeline) == expected


@pytest.mark.sst
def test_our_motifs_have_the_same_messages_on_sst():
    app = dt.Loop(PHASES, 2)
    expected = messages(timeline_of(study(6, app=app, network=NETWORK)))
    assert messages(timeline_of(merlin(6, app=app))) == expected


@pytest.mark.sst
@pytest.mark.parametrize("overhead", [None, "1us"])
def test_ember_tells_its_point_to_point_calls_and_lowered_collectives(overhead):
    motifs = ["Halo3D iterations=2 nx=4 ny=4 nz=4 pex=4 pey=1 pez=1", "Allreduce count=3"]
    app = dt.Ember(*motifs, collectives={"allreduce": "recursive-doubling"})
    found = messages(timeline_of(merlin(4, app=app, overhead=overhead)))
    reduced = {(a, a ^ bit, 24): 1 for a in range(4) for bit in (1, 2)}
    assert reduced.items() <= found.items()
    halos = {(a, b): n for (a, b, size), n in found.items() if size > 24}
    assert halos == {(a, b): 2 for a in range(4) for b in (a - 1, a + 1) if 0 <= b < 4}


@pytest.mark.sst
def test_ember_s_jobs_name_their_peers_as_ranks_of_the_machine():
    ping = ["PingPong iterations=3 messageSize=50"]
    app = dt.Ember(jobs=[dt.EmberJob(0, [0, 2], ping), dt.EmberJob(1, [1, 3], ping)])
    assert messages(timeline_of(merlin(4, app=app))) == {(a, a ^ 2, 50): 3 for a in range(4)}


def test_perfetto_draws_an_arrow_for_each_message_between_recorded_ranks(tmp_path):
    result = dt.run(study(6, app=dt.Loop(PHASES[:2], 3), network=NETWORK), timeline=[0, 1, 3])
    result.save(tmp_path / "run.h5")
    dt.analysis.write_perfetto(dt.load(tmp_path / "run.h5"), tmp_path / "run.json")
    events = json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    ranks = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    slices = [e for e in events if e["ph"] == "X"]
    arrows = collections.defaultdict(dict)
    for end in (e for e in events if e["ph"] in "sf"):
        (held,) = (
            s for s in slices if s["tid"] == end["tid"] and 0 <= end["ts"] - s["ts"] <= s["dur"]
        )
        about = ranks[held["pid"]], held["name"], held["args"]["peer"], held["args"]["bytes"]
        arrows[end["id"]][end["ph"]] = about
    assert sorted((each["s"], each["f"]) for each in arrows.values()) == [
        ((f"rank {a}", "send", 1 - a, 100), (f"rank {1 - a}", "receive", a, 100))
        for a in (0, 0, 0, 1, 1, 1)
    ]


@pytest.mark.parametrize("name", ["phases-v1.h5", "tasks-v1.h5"])
def test_a_stored_timeline_without_messages_still_plots_and_exports(tmp_path, name):
    result = dt.load(FORMATS / name)
    timeline = result.timeline
    assert timeline.peers.tolist() == timeline.partners.tolist() == [-1] * len(timeline.rows)
    assert dt.analysis.plot_timeline(result, Figure().subplots()).collections
    dt.analysis.write_perfetto(result, tmp_path / "run.json")
    events = json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    assert {event["ph"] for event in events} == {"M", "X"}
