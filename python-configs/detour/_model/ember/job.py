"""One of the jobs of an Ember application."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from pydantic import PlainSerializer

from detour._base.description import Description
from detour._base.errors import DetourError
from detour._base.fields import Count, Index, Pairs, default, pairs_of, read_with
from detour._model.ember.motifs import parse_motif

_PREFIXES = ("nic.", "os.", "ember.", "router.")


def _parameters(value: object) -> Pairs:
    pairs = pairs_of(value)
    for key, _ in pairs:
        if not key.startswith(_PREFIXES):
            raise DetourError(f"{key!r:.60} names no part. Start it with {', '.join(_PREFIXES)}")
    return pairs


def _motifs(value: object) -> tuple[str, ...]:
    lines = [value] if isinstance(value, str) else value
    if not isinstance(lines, Sequence) or not all(isinstance(line, str) for line in lines):
        raise DetourError(f'{value!r:.60} is no list of motifs. Give strings like "Allreduce".')
    motifs = (parse_motif(line) for line in lines)
    return tuple(str(motif) for motif in motifs if motif.name not in ("Init", "Fini"))


if TYPE_CHECKING:
    from detour._base.fields import Converts

    Parameters = Converts[Pairs, Mapping[str, object]]
else:
    Parameters = Annotated[object, read_with(_parameters), PlainSerializer(lambda p: dict(p))]
Motifs = Annotated[Sequence[str], read_with(_motifs), PlainSerializer(lambda m: list(m))]


class EmberJob(Description):
    """One of several MPI jobs that share a machine.

    Attributes:
        nodes: The machine's nodes that it runs on, in the order of its ranks.
        ranks_per_node: It takes the first so many cores of each.
        traffic_class: Its virtual network, for the routers' quality of service.
        parameters: As for `Ember`, for this job alone.
    """

    id: Index
    nodes: Sequence[Index]
    motifs: Motifs
    _: dataclasses.KW_ONLY
    ranks_per_node: Count = 1
    traffic_class: Index = 0
    parameters: Parameters = default(())

    def _check(self) -> None:
        if not self.nodes or len(set(self.nodes)) < len(self.nodes):
            self._fail(("nodes",), "it is empty or repeats a node. Name each node once.")
        if not self.motifs:
            self._fail(("motifs",), "there is none beside Init and Fini. Give one.")
        if self.traffic_class > 63 or self.id >= 2**31:
            self._fail((), "its id or traffic class is too large. Keep them below 2^31 and 64.")

    def _machine_ranks(self, cores: int) -> list[int]:
        return [node * cores + core for node in self.nodes for core in range(self.ranks_per_node)]

    def _iterations(self) -> int | None:
        """The count that a lone motif is given."""
        motif = parse_motif(self.motifs[0])
        return (motif.number("iterations", 0) or None) if len(self.motifs) == 1 else None
