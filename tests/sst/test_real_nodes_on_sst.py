"""Threads, systems, memory and Linux's schedulers on SST, beside the embedded engine."""

import re
from pathlib import Path

import pytest
from support.on_sst import mpirun, sst_info
from support.studies import FREE, netgauge, same

import detour as dt

pytestmark = pytest.mark.sst

NODE = dt.Node(12, smt=2, domains=2, switch="20us", memory=dt.Memory("20GB/s"))
WORK = dt.Enclave("work", dt.Periodic("9ms", "700us"))
HUNGRY = dt.Enclave("hungry", dt.Poisson("5ms", "1ms"), cores=[5], memory="15GB/s")
NOISE = [
    dt.Periodic("1ms", "10us", pinned=True),
    dt.Poisson("4ms", "200us"),
    dt.Slow(0.9, ranks=[3]),
]


def study(app, system=None, **more):
    machine = dt.Machine(
        4,
        ranks_per_node=2,
        threads_per_rank=3,
        node=NODE,
        system=system or dt.Shared(),
        network=dt.Merlin(overhead=0),
    )
    return dt.Experiment(machine, app, **{"noise": NOISE} | more)


def embedded(experiment):
    return dt.run(experiment.replace(machine=experiment.machine.replace(network=FREE)))


@pytest.mark.parametrize(
    ("system", "scheduler"),
    [
        (dt.Shared(), dt.Fair(3, "200us")),
        (dt.Reserved(2), dt.Quota("10ms", 0.2, slice="300us")),
        (dt.Sibling(0.7), dt.EDF("2ms", 0.15, tick="1ms")),
    ],
)
def test_without_messages_both_engines_give_the_same_picosecond(tmp_path, system, scheduler):
    (tmp_path / "noise").write_text(netgauge([(0, 5000), (1e6, 5000), (3e6, 1e5)]))
    phases = [
        dt.Compute(dt.Normal("3ms", "500us"), regions=3, memory="8GB/s"),
        dt.Compute("6ms", divided=True, regions=2, schedule="dynamic"),
        dt.Compute("1ms"),
    ]
    noise = [*NOISE, dt.Trace(tmp_path / "noise", pinned="5us")]
    experiment = study(
        dt.Loop(phases, 7), system, noise=noise, enclaves=[WORK, HUNGRY], scheduler=scheduler
    )
    assert same(dt.run(experiment), embedded(experiment))


def test_a_kernels_trace_keeps_its_interrupts_on_sst(tmp_path):
    (tmp_path / "osnoise").write_text(
        " a-80 [002] d.h.. 5.100030: irq_noise: timer:236 start 5.100000000 duration 30000 ns\n"
        " b-44 [002] d.... 5.100900: thread_noise:  b:44 start 5.100800000 duration 100000 ns\n"
    )
    experiment = study(
        dt.Loop([dt.Compute("9ms")], 3), dt.Reserved(2), noise=[dt.Trace(tmp_path / "osnoise")]
    )
    result = dt.run(experiment)
    assert same(result, embedded(experiment))
    assert 1.03 < result.slowdown < 1.04


@pytest.mark.parametrize("scheduler", [dt.Fair(10), dt.WhileWaiting("50us"), dt.AfterCollective(2)])
def test_with_messages_they_agree_and_so_does_a_parallel_run(scheduler):
    light = dt.Enclave("light", dt.Periodic("20ms", "500us"))
    app = dt.BSP(dt.Compute(dt.Uniform("3ms", "5ms"), regions=2), 100)
    experiment = study(app, enclaves=[light], scheduler=scheduler)
    result = dt.run(experiment)
    assert result.slowdown - 1 == pytest.approx(embedded(experiment).slowdown - 1, rel=0.02)
    assert same(result, dt.run(experiment, launcher=mpirun(2)))


def test_a_stock_motifs_computation_is_each_threads():
    ember = study(dt.Ember("Allreduce iterations=200 compute=5000000"), noise=NOISE[1:2])
    ours = embedded(ember.replace(app=dt.BSP("5ms", 200)))
    result = dt.run(ember)
    assert result.slowdown - 1 == pytest.approx(ours.slowdown - 1, rel=0.05)
    alone = dt.run(ember.replace(machine=ember.machine.replace(threads_per_rank=1)))
    assert result.slowdown - 1 > 1.2 * (alone.slowdown - 1)
    reserved = dt.run(ember.replace(machine=ember.machine.replace(system=dt.Reserved(2))))
    assert reserved.slowdown == 1


def test_a_node_model_takes_exactly_the_parameters_of_its_components():
    listing = (Path(__file__).parents[2] / "sst-components/python/pydetour.py").read_text()
    taken = set(
        re.findall(r'"(\w+)"', listing.partition("_NODE_PARAMETERS = {")[2].partition("}")[0])
    )
    documented = set()
    for component in ("node", "rank", "task_node"):
        section = sst_info(f"detour.{component}").partition("Parameters")[2].partition("Ports")[0]
        documented |= set(re.findall(r"^ +(\w+): ", section, re.MULTILINE))
    assert taken == documented
