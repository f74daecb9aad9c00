"""How much noise, in-situ analytics and node schedulers slow a parallel application."""

import importlib
from typing import TYPE_CHECKING, Any

from detour._apps import BSP, Loop
from detour._collectives import (
    Allgather,
    Allreduce,
    Alltoall,
    Barrier,
    Broadcast,
    Gather,
    Groups,
    Phase,
    Reduce,
    Scatter,
)
from detour._distributions import Exponential, Normal, Pareto, Uniform
from detour._ember.app import Ember, EmberJob
from detour._enclaves import Analytics, Enclave
from detour._errors import DetourError, DetourWarning
from detour._experiment import Experiment, Machine
from detour._merlin import Merlin
from detour._networks import LatencyNoise, LogGOPS
from detour._phases import Compute, Halo, Output, Overlap, Repeat, Wavefront
from detour._recorded import Goal, MPITrace
from detour._schedulers import (
    EDF,
    AfterCollective,
    BestEffort,
    Gang,
    Reservation,
    SpaceShared,
    WhileWaiting,
)
from detour._sources import Bursts, Busy, Gaussian, Periodic, PerNode, Poisson, Throttling
from detour._topologies import Dragonfly, FatTree, HyperX, Torus
from detour._trace import Trace
from detour._version import __version__
from detour.tasks._app import Tasks

if TYPE_CHECKING:
    from detour import analysis, noise, presets, storage, tasks
    from detour._hdf5 import load
    from detour._result import EnclaveResult, JobResult, Result, Summary, Timeline
    from detour._run import run
    from detour._sharing import unpack
    from detour._sst.batch import collect, export
    from detour._sst.calibration import calibrate
    from detour._sweep.driver import sweep
    from detour._sweep.outcome import Sweep
    from detour.tasks._result import TaskResult

# These bring in numpy, h5py or scipy, so they load on first use.
_LAZY = {
    "EnclaveResult": "_result",
    "JobResult": "_result",
    "Result": "_result",
    "Summary": "_result",
    "Sweep": "_sweep.outcome",
    "TaskResult": "tasks._result",
    "Timeline": "_result",
    "calibrate": "_sst.calibration",
    "collect": "_sst.batch",
    "export": "_sst.batch",
    "load": "_hdf5",
    "run": "_run",
    "sweep": "_sweep.driver",
    "unpack": "_sharing",
}
_SUBMODULES = ("analysis", "noise", "presets", "storage", "tasks")

__all__ = [
    "BSP",
    "EDF",
    "AfterCollective",
    "Allgather",
    "Allreduce",
    "Alltoall",
    "Analytics",
    "Barrier",
    "BestEffort",
    "Broadcast",
    "Bursts",
    "Busy",
    "Compute",
    "DetourError",
    "DetourWarning",
    "Dragonfly",
    "Ember",
    "EmberJob",
    "Enclave",
    "EnclaveResult",
    "Experiment",
    "Exponential",
    "FatTree",
    "Gang",
    "Gather",
    "Gaussian",
    "Goal",
    "Groups",
    "Halo",
    "HyperX",
    "JobResult",
    "LatencyNoise",
    "LogGOPS",
    "Loop",
    "MPITrace",
    "Machine",
    "Merlin",
    "Normal",
    "Output",
    "Overlap",
    "Pareto",
    "PerNode",
    "Periodic",
    "Phase",
    "Poisson",
    "Reduce",
    "Repeat",
    "Reservation",
    "Result",
    "Scatter",
    "SpaceShared",
    "Summary",
    "Sweep",
    "TaskResult",
    "Tasks",
    "Throttling",
    "Timeline",
    "Torus",
    "Trace",
    "Uniform",
    "Wavefront",
    "WhileWaiting",
    "__version__",
    "analysis",
    "calibrate",
    "collect",
    "export",
    "load",
    "noise",
    "presets",
    "run",
    "storage",
    "sweep",
    "tasks",
    "unpack",
]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES:
            return importlib.import_module(f"detour.{name}")
        if name in _LAZY:
            return getattr(importlib.import_module(f"detour.{_LAZY[name]}"), name)
        raise AttributeError(f"module 'detour' has no attribute {name!r}")
