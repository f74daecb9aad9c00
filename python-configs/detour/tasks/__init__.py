"""Task graphs, and the parts of the runtime that `dt.Tasks` runs them on."""

from detour.tasks._app import Accelerator, MainThread
from detour.tasks._generated import ForkJoin
from detour.tasks._graph import Graph, Input, Task
from detour.tasks._graph_file import read_graph
from detour.tasks._stencils import S3D, Stencil
from detour.tasks._sweep import Sweep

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
