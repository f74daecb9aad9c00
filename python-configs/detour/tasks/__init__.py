"""Task graphs, and the parts of the runtime that `dt.Tasks` runs them on."""

from detour.tasks._app import Accelerator, MainThread
from detour.tasks._generated import ForkJoin
from detour.tasks._graph import Graph, Input, Task

__all__ = [
    "Accelerator",
    "ForkJoin",
    "Graph",
    "Input",
    "MainThread",
    "Task",
]
