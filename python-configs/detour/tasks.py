"""Task graphs, and the parts of the runtime that `dt.Tasks` runs them on."""

from detour._model.tasks.app import Accelerator, MainThread
from detour._model.tasks.generated import ForkJoin
from detour._model.tasks.graph import Graph, read_graph
from detour._model.tasks.stencils import S3D, Stencil
from detour._model.tasks.sweep import Sweep
from detour._model.tasks.task import Input, Task

__all__ = [
    "S3D",
    "Accelerator",
    "ForkJoin",
    "Graph",
    "Input",
    "MainThread",
    "Stencil",
    "Sweep",
    "Task",
    "read_graph",
]
