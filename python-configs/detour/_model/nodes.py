"""A node's hardware, and where its operating system runs."""

import dataclasses
import os
from typing import Annotated, ClassVar, Self

from detour._base.description import Description
from detour._base.fields import (
    Bandwidth,
    Count,
    Index,
    Share,
    Time,
    absolute_path,
    default,
    read_with,
    whole_number,
)
from detour._base.units import in_ps
from detour._readers.hardware import read_hwloc, read_this_node

CoreCount = Annotated[int, read_with(lambda value: whole_number(value, 1, 2**16))]


class Memory(Description):
    """The bandwidth of a node's memory.

    Attributes:
        domain: What all the cores of one domain can draw together.
    """

    domain: Bandwidth

    def _check(self) -> None:
        if self.domain < 1e6:
            self._fail(("domain",), 'it is under 1 MB/s. Give its unit, as in "51GB/s".')


class Node(Description):
    """A node's hardware. Its cores are numbered from 0, domain by domain.

    Attributes:
        cores: The physical cores.
        smt: The hardware threads of each core.
        domains: The groups of cores that share a memory, such as NUMA domains. Their sizes differ
            by at most one core.
        switch: The work that the application loses each time that it gets its core back from an
            enclave: the switch itself, and the cold caches.
        memory: Left out, its bandwidth has no limit.
        nics: The network interfaces, which a node's ranks share on a `Fabric`. Left out, there are
            as many as the fabric says.
        sockets: Like `l3_groups` and `numa_nodes`, it describes the node and changes no result.
        numa_nodes: The memories that the system lists. Several may belong to one domain.
    """

    cores: CoreCount
    _: dataclasses.KW_ONLY
    smt: Count = 1
    domains: Annotated[int, read_with(lambda value: whole_number(value, 1, 1024))] = 1
    switch: Time = default(0)
    memory: Memory | None = None
    nics: Count | None = None
    sockets: Count = 1
    l3_groups: Index | None = None
    numa_nodes: Count | None = None

    def _check(self) -> None:
        if self.domains > self.cores:
            self._fail(("domains",), f"there are more than the {self.cores} cores. Give fewer.")
        if self.switch > 1:
            self._fail(("switch",), "it is over a second. Check its unit.")

    @classmethod
    def from_hwloc(cls, path: str | os.PathLike[str], **changes: object) -> Self:
        """The node in a file from `lstopo --of xml`. Keywords set further fields."""
        file = absolute_path(path)
        return cls._from_fields({**read_hwloc(file), **changes})._read_from(file)

    @classmethod
    def here(cls, **changes: object) -> Self:
        """The node that this runs on. Keywords set further fields."""
        return cls._from_fields({**read_this_node(), **changes})

    def _parameters(self) -> dict[str, str]:
        return {
            "cores_per_node": str(self.cores),
            "smt": str(self.smt),
            "domains": str(self.domains),
            "switch": in_ps(self.switch),
            "domain_bandwidth": repr(self.memory.domain if self.memory else 0),
        }


class System(Description, family=True):
    """Where the noise runs that is not pinned to its core."""

    _moves_noise: ClassVar[bool] = True

    def _parameters(self) -> dict[str, str]:
        return {}

    @property
    def _felt(self) -> float:
        """The share of a movable detour's length that the application's core loses."""
        return 1


class Shared(System):
    """The system runs on the application's cores."""

    _moves_noise = False


class Reserved(System):
    """Movable noise runs on so many `cores` of each node, which the application does not get."""

    cores: CoreCount

    def _parameters(self) -> dict[str, str]:
        return {"reserved_cores": str(self.cores)}

    @property
    def _felt(self) -> float:
        return 0


class Sibling(System):
    """Movable noise runs on a core's idle hardware thread.

    Attributes:
        speed: The share of its speed that the application has meanwhile. It depends on the
            processor and on both programs, so measure it if the answer depends on it.
    """

    speed: Share = default(0.6)

    def _check(self) -> None:
        if not 0.01 <= self.speed <= 1:
            self._fail(("speed",), "it is not from 1% to 100%. Give a share, such as 0.6.")

    def _parameters(self) -> dict[str, str]:
        return {"sibling_speed": repr(self.speed)}

    @property
    def _felt(self) -> float:
        return 1 - self.speed
