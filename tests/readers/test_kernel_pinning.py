"""A kernel's trace tells its interrupts, which stay on a core, from its threads, which can move."""

import pytest
from support.studies import FREE, same

import detour as dt

# In each millisecond: a tick of 2 µs, and a thread of 90 µs that an interrupt of 30 µs holds up.
OSNOISE = "# tracer: osnoise\n" + "".join(
    f" osnoise/2-80 [002] d.h.. 5.{i:03}003: irq_noise: local_timer:236 "
    f"start 5.{i:03}000000 duration 2000 ns\n"
    f" cron-44 [002] d.h.. 5.{i:03}540: irq_noise: eth0:51 start 5.{i:03}510000 duration 30000 ns\n"
    f" cron-44 [002] d.... 5.{i:03}620: thread_noise:  cron:44 "
    f"start 5.{i:03}500000 duration 90000 ns\n"
    for i in range(999)
)


@pytest.fixture
def study(tmp_path):
    (tmp_path / "osnoise.txt").write_text(OSNOISE)
    machine = dt.Machine(2, node=dt.Node(2, smt=2), system=dt.Reserved(1), network=FREE)
    return dt.Experiment(machine, dt.BSP("10s", 1), noise=[dt.Trace(tmp_path / "osnoise.txt")])


@pytest.mark.parametrize(
    ("system", "lost"), [(dt.Shared(), 0.122), (dt.Reserved(1), 0.032), (dt.Sibling(0.5), 0.077)]
)
def test_interrupts_stay_and_threads_move(study, system, lost):
    result = dt.run(study.replace(machine=study.machine.replace(system=system)))
    assert result.slowdown == pytest.approx(1 / (1 - lost), rel=2e-4)


def test_pinned_overrules_the_kernel(study):
    result = dt.run(study.replace(noise=[study.noise[0].replace(pinned="5us")]))
    assert result.slowdown == pytest.approx(1 / 0.998, rel=2e-5)


def test_a_stored_result_still_knows_the_interrupts(study, tmp_path):
    result = dt.run(study, tmp_path / "result.h5")
    (tmp_path / "osnoise.txt").unlink()
    assert same(dt.run(dt.load(tmp_path / "result.h5").experiment), result)


def test_a_sweep_over_systems_tells_them_apart(study, tmp_path):
    systems = [dt.Shared(), dt.Reserved(1)]
    for _ in range(2):
        table = dt.sweep(
            study, {"machine.system": systems}, tmp_path / "sweep.h5", workers=1
        ).to_pandas()
        assert (1 - 1 / table.slowdown).tolist() == pytest.approx([0.122, 0.032], abs=2e-4)
