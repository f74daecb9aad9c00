"""The libraries' algorithms on Merlin, and a Fabric that stands in for Merlin."""

import collections

import pytest
from support.fabrics import on

import detour as dt

pytestmark = pytest.mark.sst


def overheads(study):
    """How many messages each rank sent and received."""
    rows = dt.run(study, baseline=False, timeline=True).timeline.rows
    return collections.Counter(map(tuple, rows[:, :2].tolist()))


@pytest.mark.parametrize("library", [{}, {"library": "mpich", "node_aware": False}], ids=repr)
def test_auto_sends_the_same_messages_on_both_engines(library):
    phases = [dt.Allreduce(4096, "auto"), dt.Broadcast(20_000, "auto", 7), dt.Barrier("auto")]
    networks = (dt.Merlin(**library), dt.LogGOPS("1us", "1us", 0, 0, **library))
    on_sst, embedded = (overheads(on(network, 3, 4, *phases)) for network in networks)
    assert on_sst == embedded


def test_embers_collectives_take_the_librarys_choice():
    def runtime(algorithm):
        app = dt.Ember("Allreduce iterations=2 count=4", collectives={"allreduce": algorithm})
        study = on(dt.Merlin(), 4, 4, dt.Barrier()).replace(app=app)
        return dt.run(study, baseline=False).runtime

    assert runtime("auto") == runtime("node-aware") != runtime("recursive-doubling")


def test_a_calibrated_fabric_has_merlins_nodes():
    machine = dt.Machine(8, ranks_per_node=8, network=dt.Merlin(dt.FatTree(down=(4, 2))))
    fabric = dt.calibrate(machine, to=dt.Fabric)
    for phase in (dt.Allreduce(500, "auto"), dt.Alltoall(20_000, "pairwise")):
        real, modelled = (
            dt.run(on(network, 8, 8, phase), baseline=False).runtime
            for network in (machine.network, fabric)
        )
        assert modelled == pytest.approx(real, rel=0.2)
