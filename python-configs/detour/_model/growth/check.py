"""Replays a trace on its own ranks, to compare that with the run that was measured."""

from collections.abc import Callable

import numpy as np

from detour import _native
from detour._base.units import LARGEST_SIZE, readable_time
from detour._model.machine import Machine
from detour._model.networks import LogGOPS, Network
from detour._model.schedulers import UNCOORDINATED
from detour._readers.mpi.table import Calls, Column

# For a trace without a machine, and in the place of Merlin. No send waits on it for its size.
STAND_IN = LogGOPS(L="1us", o="0.25us", g="0.1us", G="0.1ns", S=LARGEST_SIZE)
# A replay raises doubts if it misses this share of the measured time, and so many seconds.
_MOST_MISSED, _LEAST_SECONDS = 0.25, 0.01

ScriptsOn = Callable[[int, int, _native.Lowering], _native.Scripts]


def replayed_time(scripts_on: ScriptsOn, ranks: int, per_node: int, network: Network) -> float:
    """In seconds, without noise."""
    network = network._without_noise() if network._is_embedded else STAND_IN
    machine = Machine(ranks // per_node, ranks_per_node=per_node, network=network)
    scheduler = UNCOORDINATED._native_scheduler()
    quiet = _native.node_model(0, machine._layout(), [], [], scheduler, False)
    setting = _native.Setting(machine._native_network(), quiet, ())
    finish_times = setting.run_scripts(
        scripts_on(ranks, 0, machine._lowering()), 1, lambda _: None
    )[0]
    return int(finish_times.max()) / 1e12


def replay_doubts(calls: Calls, replay: Callable[[], float]) -> list[str]:
    measured = max(calls.wall_times)
    enough = measured - max(_MOST_MISSED * measured, _LEAST_SECONDS)
    work = np.add.reduceat(calls.rows[:, Column.COMPUTE], calls.starts[:-1]).max() / 1e12
    if work >= enough or (replayed := replay()) >= enough:
        return []
    return [
        f"app: the trace replays in {readable_time(replayed, 3)} on its own {len(calls.files):,} "
        f"ranks, but its run was measured at {readable_time(measured, 3)}. Its ranks may have "
        "shared cores, or its network was slower than this one. Record it with a core for each "
        "rank, and check the network."
    ]
