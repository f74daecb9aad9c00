"""A machine: its nodes, how the application sits on them, and its network."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any

from detour import _native
from detour._base.description import Description, FieldError
from detour._base.errors import DetourError
from detour._base.fields import read_with, whole_number
from detour._model.collectives import Collective, Groups
from detour._model.fabric import named_by
from detour._model.networks import Network
from detour._model.nodes import CoreCount, Node, Shared, System

_SHARED = Shared()


class Machine(Description):
    """Equal nodes on a network. Each thread of each rank has a core of its own.

    Attributes:
        node: Left out, a node has just the cores that its threads and its system need.
        system: Where the movable noise runs.
        network: In data, a table with `path` or `preset` stands for that `Fabric`.
    """

    nodes: Annotated[int, read_with(lambda value: whole_number(value, 1, 2**40))]
    _: dataclasses.KW_ONLY
    ranks_per_node: CoreCount = 1
    threads_per_rank: CoreCount = 1
    node: Node | None = None
    system: System = _SHARED
    network: Network

    def _validated(self, name: str, value: Any) -> Any:
        if name == "network" and isinstance(value, Mapping):
            try:
                value = named_by(value) or value
            except FieldError as error:
                self._fail((name, *error.parts[1]), error.parts[2])
            except DetourError as error:
                self._fail((name,), str(error))
        return super()._validated(name, value)

    def _check(self) -> None:
        try:
            self.network._require_nodes(self.nodes)
        except DetourError as error:
            self._fail(("network",), str(error))
        try:
            layout = self._layout()
        except FieldError as error:
            self._fail(*error.parts[1:])
        self._set("_found_cores", tuple(layout.thread_cores))

    @property
    def ranks(self) -> int:
        return self.nodes * self.ranks_per_node

    def algorithm_of(self, collective: Collective) -> str:
        """The algorithm that a collective of all ranks, or of each of its groups, takes here."""
        if not isinstance(collective, Collective):
            raise DetourError(
                f"{collective!r:.60} is no collective. Give one, such as Allreduce()."
            )
        fields, groups = vars(collective), collective.groups or Groups(self.ranks)
        named: str = fields["algorithm"] or self.network._usual_algorithm(collective._operation)
        call = (collective._operation, fields.get("size", 0), groups.size, groups.stride)
        return _native.choice_for(*call, self._lowering())[0] if named == "auto" else named

    @property
    def rank_cores(self) -> list[tuple[int, ...]]:
        """For each of a node's ranks, the cores of its threads."""
        cores, threads = self._thread_cores, self.threads_per_rank
        return [cores[first : first + threads] for first in range(0, len(cores), threads)]

    @property
    def reserved_cores(self) -> tuple[int, ...]:
        """The cores of a node that are left to the system."""
        return tuple(self._layout().reserved)

    @property
    def free_cores(self) -> tuple[int, ...]:
        """The cores of a node that neither the application nor the system has."""
        taken = {*self._thread_cores, *self.reserved_cores}
        return tuple(
            core for core in range(self.node.cores if self.node else 0) if core not in taken
        )

    @property
    def _thread_cores(self) -> tuple[int, ...]:
        cores: tuple[int, ...] = vars(self)["_found_cores"]
        return cores

    def _core_of(self, rank: int) -> int:
        """That of its first thread."""
        return self._thread_cores[rank % self.ranks_per_node * self.threads_per_rank]

    @property
    def _is_plain(self) -> bool:
        """Whether a rank is a core, and there is no more to say of a node."""
        return self.threads_per_rank == 1 and self.node is None and not self.system._moves_noise

    def _node_parameters(self) -> dict[str, str]:
        """As both engines get them."""
        counts = {name: str(getattr(self, name)) for name in ("ranks_per_node", "threads_per_rank")}
        return counts | (self.node._parameters() if self.node else {}) | self.system._parameters()

    def _layout(self) -> _native.Layout:
        return _native.lay_out(self._node_parameters())

    def _lowering(self) -> _native.Lowering:
        return self.network._lowering(self.ranks_per_node)

    def _native_network(self) -> _native.Network:
        return self.network._native_network(
            self.ranks_per_node, self.node.nics if self.node else None
        )
