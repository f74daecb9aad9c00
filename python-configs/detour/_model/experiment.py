"""A machine and a whole experiment, and their files."""

import contextlib
import copy
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self, TypeVar

from detour import _native
from detour._base.checksums import Checksums
from detour._base.description import Description
from detour._base.document import Document, Seed
from detour._base.errors import DetourError, suggestion
from detour._base.fields import read_with, whole_number
from detour._model.apps import App
from detour._model.enclaves import Enclave
from detour._model.networks import LatencyNoise, LogGOPS, Network
from detour._model.recorded import Recorded
from detour._model.schedulers import EDF, BestEffort, Scheduler, native_skew
from detour._model.sources import Busy, NoiseSource, Source
from detour._model.storage.file_system import FileSystem
from detour._model.tasks.app import Tasks
from detour._model.trace import Trace
from detour._readers.traces.reading import files_of

_Load = TypeVar("_Load", Source, Enclave)


class Machine(Description):
    """Nodes of equal cores, one rank to a core, on a network."""

    nodes: Annotated[int, read_with(lambda value: whole_number(value, 1, 2**40))]
    _: dataclasses.KW_ONLY
    ranks_per_node: Annotated[int, read_with(lambda value: whole_number(value, 1, 2**16))] = 1
    network: Network

    @property
    def ranks(self) -> int:
        return self.nodes * self.ranks_per_node


class Experiment(Document):
    """All that a run depends on. The same experiment always gives the same result.

    Attributes:
        noise: Sources that pre-empt everything, drawn anew for each core.
        enclaves: Loads that run when `scheduler` lets them.
        storage: The file system that the application's `Output` goes to, and its other jobs.
    """

    machine: Machine
    app: App
    _: dataclasses.KW_ONLY
    noise: Sequence[NoiseSource] = ()
    enclaves: Sequence[Enclave] = ()
    scheduler: Scheduler = BestEffort()
    storage: FileSystem | None = None
    seed: Seed = 0

    def _check(self) -> None:
        for index, source in enumerate(self.noise):
            if isinstance(source, Busy):
                problem = "Busy would never let the application run. Put it in an enclave."
                self._fail(("noise", index), problem)
        names = [enclave.name for enclave in self.enclaves]
        reserved = (
            [r.enclave for r in self.scheduler.reservations]
            if isinstance(self.scheduler, EDF)
            else []
        )
        for index, name in enumerate(reserved):
            where = ("scheduler", "reservations", index, "enclave")
            if name not in names:
                self._fail(where, f"there is no enclave {name!r}. {suggestion(name, names)}")
            if name in reserved[:index]:
                self._fail(where, f"{name!r} has two reservations. Remove one.")
        self._check_threads()
        for index, enclave in enumerate(self.enclaves):
            if enclave._staging_nodes * len(self._cores_of(enclave)) > self.machine.ranks:
                problem = "they have more ranks than the application. Give fewer."
                self._fail(("enclaves", index, "work", "staging_nodes"), problem)
        self._check_storage()
        try:
            self._node_model(precompute=False)
        except DetourError as error:
            field, _, problem = str(error).partition(": ")
            self._fail((field,), problem)

    def _check_threads(self) -> None:
        try:
            self.app._threads(self.machine.ranks_per_node)
        except DetourError as error:
            self._fail(("machine", "ranks_per_node"), str(error))
        aimed: dict[str, Sequence[Source | Enclave]] = {
            "noise": self.noise,
            "enclaves": self.enclaves,
        }
        for field, loads in aimed.items():
            for index, load in enumerate(loads):
                if not self._cores_of(load):
                    problem = f"the application has no {load.cores} thread. Give Tasks with one."
                    self._fail((field, index, "cores"), problem)
        for index, enclave in enumerate(self.enclaves):
            if isinstance(self.app, Tasks) and not isinstance(enclave.work, Source):
                problem = "beside Tasks an enclave cannot communicate. Give it a source."
                self._fail(("enclaves", index, "work"), problem)

    def _cores_of(self, load: Source | Enclave) -> Sequence[int]:
        """The cores of a node that it runs on."""
        if not isinstance(load.cores, str):
            return load.cores or range(self.machine.ranks_per_node)
        threads = self.app._threads(self.machine.ranks_per_node)
        return [core for core, thread in enumerate(threads) if thread == load.cores]

    def _named_cores(self, load: Source | Enclave) -> list[int]:
        """The same, but none where that is all of them."""
        return [] if load.cores is None else list(self._cores_of(load))

    def _by_number(self, load: _Load) -> _Load:
        """For use beside another application, which lacks the threads that it names."""
        return load.replace(cores=self._named_cores(load)) if isinstance(load.cores, str) else load

    def _check_storage(self) -> None:
        if self.storage is None:
            if self.app._writes():
                problem = "the application has an Output. Give a storage.FileSystem for it."
                self._fail(("storage",), problem)
        elif not self.app._writes():
            self._fail(("storage",), "the application never writes. Give it an Output phase.")
        elif crowded := self.storage._crowding(self.machine.nodes):
            self._fail(("storage", "platform", "nodes"), crowded)

    def _node_model(self, *, precompute: bool = True) -> _native.NodeModel:
        """The model of the application's nodes."""
        noise = [
            (source._native_source(), native_skew(source.skew), self._named_cores(source))
            for source in self.noise
        ]
        enclaves = [
            (
                e.name,
                e.work._native_source() if isinstance(e.work, Source) else None,
                self._named_cores(e),
            )
            for e in self._hosted_enclaves()
        ]
        scheduler = self.scheduler._native_scheduler()
        return _native.node_model(
            self.seed, self.machine.ranks_per_node, noise, enclaves, scheduler, precompute
        )

    def _hosted_enclaves(self) -> list[Enclave]:
        return [enclave for enclave in self.enclaves if not enclave._staging_nodes]

    def _sampled(self) -> list[Trace | LatencyNoise]:
        """The parts that hold samples from a file, in the order in which data is read."""
        parts = [getattr(self.machine.network, "latency_noise", None)]
        parts += [part for source in self.noise for part in source._parts()]
        parts += [enclave.work for enclave in self.enclaves]
        return [part for part in parts if isinstance(part, Trace | LatencyNoise)]

    def _files(self) -> list[Path]:
        """All the files that it reads."""
        parts: list[Description] = [self.machine.network, self.app]
        parts += [self.app.graph] if isinstance(self.app, Tasks) else []
        files = [file for part in self._sampled() for file in files_of(part.path)]
        files += [path for part in parts for path in part._origins]
        # A stored experiment may name an MPI trace that is not here.
        with contextlib.suppress(DetourError):
            files += self.app._inputs()
        return files

    def _stored_in(self, files: tuple[Path, ...], checksums: Checksums) -> Self:
        """One that keeps to the schedule or MPI trace of which these files may hold a copy."""
        if not (files and checksums and isinstance(self.app, Recorded)):
            return self
        # Unlike `replace`, this reads none of the study's files.
        twin = copy.copy(self)
        twin._set("app", self.app._stored_in(files, checksums))
        return twin

    def _alone(self) -> Self:
        """The baseline: the same run with the cores and the file system to itself."""
        machine = self.machine
        if isinstance(machine.network, LogGOPS):
            machine = machine.replace(network=machine.network.replace(latency_noise=None))
        storage = self.storage and self.storage.replace(jobs=())
        return self.replace(
            machine=machine, noise=(), enclaves=(), scheduler=BestEffort(), storage=storage
        )
