"""What the runtimes of all nodes did."""

import dataclasses

import numpy as np
from numpy.typing import NDArray


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class TaskResult:
    """The tasks of a run.

    Attributes:
        count: How many ran, on all nodes.
        threads: The kind of thread on each of a node's cores.
        work: Picoseconds without detours: a row for each node, with a column for each core and a
            last one for the accelerator.
        names: Of the tasks of one step.
        timeline: For the nodes of the run's recorded ranks: rows of node, core, step, the task's
            place in `names`, start and end, in picoseconds. The accelerator follows the cores.
    """

    count: int
    threads: tuple[str, ...]
    runtime: float
    work: NDArray[np.int64] = dataclasses.field(repr=False)
    names: tuple[str, ...] = dataclasses.field(repr=False)
    timeline: NDArray[np.int64] = dataclasses.field(repr=False)

    def __post_init__(self) -> None:
        self.work.flags.writeable = self.timeline.flags.writeable = False

    @property
    def utilization(self) -> NDArray[np.float64]:
        """The share of the runtime that each core worked, by node and core."""
        return self.work[:, :-1] / (1e12 * self.runtime or 1)

    @property
    def accelerator_utilization(self) -> NDArray[np.float64]:
        """The same for each node's accelerator."""
        return self.work[:, -1] / (1e12 * self.runtime or 1)
