"""The fields by which a sweep recognizes a stored simulation.

A field that is added to a part later counts only where it is not at its default, so the simulations
that were stored without it keep their names. Its default must therefore give the earlier results.
"""

import dataclasses
from typing import Any

from detour._base.description import Description

# Stored names include these even at their defaults. Never add to them, or take from them.
_ALWAYS_NAMED = {
    "Accelerator": "launch",
    "AfterCollective": "every",
    "Allgather": "size algorithm",
    "Allreduce": "size algorithm",
    "Alltoall": "size algorithm",
    "Analytics": "data every buffers staging_nodes",
    "BSP": "sync",
    "Barrier": "algorithm",
    "Broadcast": "size algorithm root",
    "Dragonfly": "routing",
    "EDF": "reservations",
    "Ember": "motifs jobs collectives parameters",
    "EmberJob": "ranks_per_node traffic_class parameters",
    "Experiment": "noise enclaves scheduler seed",
    "FatTree": "radix routing",
    "FileSystem": "jobs policy latency",
    "ForkJoin": "pieces phases",
    "Gang": "skew",
    "Gather": "size algorithm root",
    "Generated": "pieces",
    "Graph": "periodic",
    "Groups": "stride",
    "Halo": "dimensions periodic corners edge_size corner_size staged",
    "HyperX": "width routing",
    "Input": "size steps",
    "Job": "release",
    "LogGOPS": "O S",
    "Loop": "iterations",
    "MPITrace": "point_to_point collectives algorithms",
    "Machine": "ranks_per_node",
    "MainThread": "barrier lag",
    "Merlin": (
        "topology link_bandwidth link_latency router_latency flit_size packet_size "
        "buffer_size placement memory_latency memory_bandwidth"
    ),
    "Mix": (
        "small large very_large io_ratio compute duration compute_sensibility volume_sensibility"
    ),
    "Output": "every",
    "Reduce": "size algorithm root",
    "S3D": "pieces stages points species ghost chemistry",
    "Scatter": "size algorithm root",
    "Stencil": "pieces size dimensions periodic",
    "Study": "jobs policy seed",
    "Sweep": "pieces size blocks octants",
    "Task": "after accelerated",
    "Tasks": "iterations mapping window analysis utility_cores communication_core",
    "Torus": "nodes_per_router width routing",
    "Wavefront": "octants",
    "WhileWaiting": "handback",
}


def _is_later_default(part: Description, name: str) -> bool:
    # A user's own part has fields that are unknown here, and those always count.
    ours = next(cls for cls in type(part).__mro__ if cls.__module__.startswith("detour."))
    field = getattr(ours, "__dataclass_fields__", {}).get(name)
    if field is None or field.default is dataclasses.MISSING:
        return False
    always = _ALWAYS_NAMED.get(ours.__name__, "").split()
    return name not in always and getattr(part, name) == part._validated(name, field.default)


def _pruned(value: object, data: Any) -> Any:
    if isinstance(value, Description) and isinstance(data, dict):
        return {
            name: _pruned(getattr(value, name, None), item)
            for name, item in data.items()
            if not _is_later_default(value, name)
        }
    if isinstance(value, tuple) and isinstance(data, list):
        return [_pruned(*pair) for pair in zip(value, data, strict=True)]
    return data


def named_fields(study: Description) -> dict[str, Any]:
    """Its `to_dict()`, without the later fields that are at their defaults."""
    data: dict[str, Any] = _pruned(study, study.to_dict())
    return data
