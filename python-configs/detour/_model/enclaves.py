"""Enclaves: programs that share the application's nodes under the node scheduler."""

import dataclasses
from typing import Annotated

from pydantic import PlainSerializer

from detour._base.description import Description, from_data
from detour._base.fields import Count, Index, MaybeBandwidth, Size, default, read_with
from detour._model.apps import Motif
from detour._model.collectives import Communication
from detour._model.cores import Cores
from detour._model.distributions import ComputeTime
from detour._model.phases import Compute, lines_of
from detour._model.sources import ONLY_NOISE, Source


class Work(Description, family=True):
    """Work of an enclave that depends on the application."""


class Analytics(Work):
    """Takes a batch of data from the application, works on it, and reports back.

    Attributes:
        compute: The work on one application rank's batch.
        data: The size of that batch.
        sync: A collective among the enclave's ranks that ends each batch.
        every: The application's iterations from one batch to the next.
        buffers: The unfinished batches at which the application has to wait.
        staging_nodes: Further nodes for the enclave alone. With 0 it runs in situ.
    """

    compute: ComputeTime
    _: dataclasses.KW_ONLY
    data: Size = default(0)
    sync: Communication | None = None
    every: Count = 1
    buffers: Count = 1
    staging_nodes: Index = 0

    def _phases(self) -> list[str]:
        return lines_of([Compute(self.compute), *([self.sync] if self.sync else [])])


class Enclave(Description):
    """A named load on every node.

    Attributes:
        work: A source, which releases the same work at the same moments on each of a node's cores;
            or, on Merlin, a motif of its own or `Analytics` that the application feeds.
        cores: The cores of a node that it runs on, from 0, or the kind of thread of `Tasks` that
            they run, or "free" for the machine's `free_cores`. Left out, all that the application
            uses. On any other core its work runs as soon as it is released.
        memory: The bandwidth that each of its cores draws while it runs.
    """

    name: str
    work: Annotated[
        Source | Motif | Analytics,
        read_with(lambda value: from_data(value, Source, Motif, Work, unfit=ONLY_NOISE)),
        PlainSerializer(lambda work: work.to_dict()),
    ]
    cores: Cores = default(None)
    memory: MaybeBandwidth = dataclasses.field(default=default(None), kw_only=True)

    def _check(self) -> None:
        if not 0 < len(self.name) <= 200 or not self.name.isprintable():
            self._fail(("name",), "it is empty, too long or not printable. Give 1 to 200 letters.")
        if self._source and self._source.skew is not None:
            self._fail(("work", "skew"), "an enclave's skew is its scheduler's. Give it there.")
        if isinstance(self.work, Motif) and self.work._writes():
            self._fail(("work",), "only the application has a file system. Leave the Output out.")
        if self._source and self._source.cores is not None:
            self._fail(("work", "cores"), "the enclave names its cores. Give them there.")
        if self._source and self._source.pinned is not None:
            self._fail(("work", "pinned"), "only noise is moved off its core. Leave it out.")
        if isinstance(self.work, Motif) and any(step._memory for step in self.work._steps()):
            self._fail(("work",), "only the application's phases draw on memory. Leave memory out.")

    @property
    def _source(self) -> Source | None:
        """Its work, unless that communicates."""
        return self.work if isinstance(self.work, Source) else None

    @property
    def _load(self) -> Source | None:
        """The same, if that releases a known amount of work."""
        return None if self._source is None or self._source._facts.endless else self._source

    @property
    def _staging_nodes(self) -> int:
        return self.work.staging_nodes if isinstance(self.work, Analytics) else 0
