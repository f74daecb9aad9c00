"""The file system of an experiment."""

from collections.abc import Sequence
from typing import Any

from detour import _native
from detour._base.description import Description
from detour._base.fields import Time, default
from detour._base.units import picoseconds
from detour._model.storage.model import Job, Platform, crowding, on_one_clock
from detour._model.storage.policies import PERIODIC, OnlinePolicy

MOST_GRANTS = 2**20


class FileSystem(Description):
    """Where an application's `Output` goes, and the other jobs that want the same bandwidth.

    Attributes:
        platform: The whole machine, of which the application takes some nodes.
        latency: From the ranks to the scheduler of the bandwidth, and again for its answer.
    """

    platform: Platform
    jobs: Sequence[Job] = ()
    policy: OnlinePolicy = "max-sys-eff"
    latency: Time = default("1us")

    def _check(self) -> None:
        self._set("jobs", on_one_clock("FileSystem", self.jobs))
        if self.policy in PERIODIC:
            problem = "a periodic schedule must know every phase beforehand. Use an online policy."
            self._fail(("policy",), problem)

    def _crowding(self, nodes: int) -> str | None:
        return crowding(self.platform, self.jobs, nodes)

    def _native_file_system(self, nodes: int) -> _native.FileSystem:
        """The application is its first job."""
        jobs = [_native.IoJob(nodes, (), (), 0, 0), *(job._native_job() for job in self.jobs)]
        return _native.FileSystem(self.platform._native_platform(), jobs, self.policy, MOST_GRANTS)

    def _sst_parameters(self) -> dict[str, Any]:
        def listed(values: Sequence[float]) -> str:
            return ",".join(map(repr, values))

        lines = [
            f"job nodes={size} compute={listed(compute)} volume={listed(volume)} "
            f"instances={count} release={release!r}"
            for size, compute, volume, count, release in (job._arguments() for job in self.jobs)
        ]
        buffer = self.platform.burst_buffer
        return {
            "node_bandwidth": repr(self.platform.node_bandwidth),
            "bandwidth": repr(self.platform.bandwidth),
            "buffer_capacity": buffer and str(buffer.capacity),
            "buffer_bandwidth": buffer and buffer.bandwidth and repr(buffer.bandwidth),
            "interference": repr(self.platform.interference),
            "policy": self.policy,
            "jobs": "; ".join(lines),
            # No link of SST's is instant.
            "latency": f"{max(picoseconds(self.latency), 1)}ps",
        }
