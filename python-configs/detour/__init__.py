"""How much noise, in-situ analytics and node schedulers slow a parallel application."""

from typing import TYPE_CHECKING

from detour import tasks
from detour._base.errors import DetourError, DetourWarning
from detour._base.lazy import lazy_names as _lazy_names
from detour._model.apps import BSP, Loop
from detour._model.collectives import (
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
from detour._model.distributions import Exponential, Normal, Pareto, Uniform
from detour._model.ember.app import Ember
from detour._model.ember.job import EmberJob
from detour._model.enclaves import Analytics, Enclave
from detour._model.experiment import Experiment
from detour._model.fabric import Fabric, SizeClass
from detour._model.machine import Machine
from detour._model.merlin import Merlin
from detour._model.mpi_trace import MPITrace
from detour._model.networks import LatencyNoise, LogGOPS
from detour._model.nodes import Memory, Node, Reserved, Shared, Sibling
from detour._model.parts import Part as _Part
from detour._model.phases import Compute, Halo, Output, Overlap, Repeat, Wavefront
from detour._model.recorded import Goal
from detour._model.schedulers import Reservation
from detour._model.series import Series
from detour._model.tasks.app import Tasks
from detour._model.topologies import Dragonfly, FatTree, HyperX, Torus
from detour._model.trace import Trace
from detour._model.training import Training
from detour._model.training_trace import TrainingTrace
from detour._version import __version__

# These bring in numpy, h5py or scipy, so they load on first use.
if TYPE_CHECKING:
    from detour import analysis, noise, presets, storage
    from detour._engines.calibration import calibrate
    from detour._engines.export import collect, export
    from detour._engines.run import run
    from detour._load import load
    from detour._model.schedulers import *  # noqa: F403
    from detour._model.sources import *  # noqa: F403
    from detour._readers.benchmarks.read import read_benchmarks
    from detour._results.result import EnclaveResult, JobResult, Result, Summary, Timeline
    from detour._results.tasks import TaskResult
    from detour._sharing import unpack
    from detour._sweep.driver import sweep
    from detour._sweep.outcome import Sweep
    from detour.analysis._advice.compare import compare
    from detour.analysis._advice.comparison import Comparison

_SUBMODULES = ("analysis", "noise", "presets", "storage", "tasks")

__all__ = [
    "BSP",
    "Allgather",
    "Allreduce",
    "Alltoall",
    "Analytics",
    "Barrier",
    "Broadcast",
    "Comparison",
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
    "Fabric",
    "FatTree",
    "Gather",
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
    "Memory",
    "Merlin",
    "Node",
    "Normal",
    "Output",
    "Overlap",
    "Pareto",
    "Phase",
    "Reduce",
    "Repeat",
    "Reservation",
    "Reserved",
    "Result",
    "Scatter",
    "Series",
    "Shared",
    "Sibling",
    "SizeClass",
    "Summary",
    "Sweep",
    "TaskResult",
    "Tasks",
    "Timeline",
    "Torus",
    "Trace",
    "Training",
    "TrainingTrace",
    "Uniform",
    "Wavefront",
    "__version__",
    "analysis",
    "calibrate",
    "collect",
    "compare",
    "export",
    "load",
    "noise",
    "presets",
    "read_benchmarks",
    "run",
    "storage",
    "sweep",
    "tasks",
    "unpack",
]

# Every scheduler and every source is public.
_PARTS = {kind.__name__: kind for kind in _Part._kinds()}
globals().update(_PARTS)
__all__ += sorted(_PARTS.keys() - __all__)


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:
    __getattr__ = _lazy_names(__name__)[1]
