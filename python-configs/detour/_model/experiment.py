"""A whole experiment, and its files."""

import contextlib
import copy
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from detour import _native
from detour._base.checksums import Checksums
from detour._base.description import Description, FieldError
from detour._base.document import Document, Seed
from detour._base.errors import DetourError
from detour._base.units import picoseconds
from detour._model.apps import App
from detour._model.cores import FREE
from detour._model.enclaves import Enclave
from detour._model.machine import Machine
from detour._model.measured import preset_data
from detour._model.networks import LatencyNoise
from detour._model.schedulers import UNCOORDINATED, Scheduler
from detour._model.series import recorded_parts, stored_in
from detour._model.sources import NoiseSource, Source
from detour._model.storage.file_system import FileSystem
from detour._model.tasks.app import Tasks
from detour._model.trace import Trace
from detour._readers.traces.reading import files_of

if TYPE_CHECKING:
    from detour._base.stored import Rows

_Load = TypeVar("_Load", Source, Enclave)


def _sources_in(item: Any) -> Sequence[Any]:
    """Measured noise is several sources. A table's other fields hold for each of a preset's."""
    if isinstance(item, Mapping) and "preset" in item:
        changes = {key: value for key, value in item.items() if key != "preset"}
        return [source | changes for source in preset_data("noise", item["preset"])["noise"]]
    return item if isinstance(item, list) else [item]


class Experiment(Document):
    """All that a run depends on. The same experiment always gives the same result.

    Attributes:
        noise: Sources that pre-empt everything, drawn anew for each core. A list among them stands
            for its sources, and in data a table with `preset` for those of that measured noise.
        enclaves: Loads that run when `scheduler` lets them.
        storage: The file system that the application's `Output` goes to, and its other jobs.
    """

    machine: Machine
    app: App
    _: dataclasses.KW_ONLY
    noise: Sequence[NoiseSource] = ()
    enclaves: Sequence[Enclave] = ()
    scheduler: Scheduler = UNCOORDINATED
    storage: FileSystem | None = None
    seed: Seed = 0

    def _validated(self, name: str, value: Any) -> Any:
        if name == "noise" and isinstance(value, list | tuple):
            try:
                value = [source for item in value for source in _sources_in(item)]
            except DetourError as error:
                self._fail((name,), str(error))
        return super()._validated(name, value)

    def _check(self) -> None:
        for index, source in enumerate(self.noise):
            if source._facts.endless:
                problem = (
                    f"{source._label} would never let the application run. Put it in an enclave."
                )
                self._fail(("noise", index), problem)
            try:
                source._require_fit(
                    self.machine.nodes, self.machine.ranks, self.machine.system._moves_noise
                )
            except FieldError as error:
                self._fail(("noise", index, *error.parts[1]), error.parts[2])
        try:
            self.scheduler._require_among([enclave.name for enclave in self.enclaves])
        except FieldError as error:
            self._fail(("scheduler", *error.parts[1]), error.parts[2])
        self._check_threads()
        for index, enclave in enumerate(self.enclaves):
            ranks = len(self._named_cores(enclave)) or self.machine.ranks_per_node
            if enclave._staging_nodes * ranks > self.machine.ranks:
                problem = "they have more ranks than the application. Give fewer."
                self._fail(("enclaves", index, "work", "staging_nodes"), problem)
        self._check_storage()
        try:
            self._node_model(precompute=False)
        except FieldError as error:
            self._fail(*error.parts[1:])

    def _check_threads(self) -> None:
        try:
            self.app._threads(self.machine.ranks_per_node)
        except DetourError as error:
            self._fail(("machine", "ranks_per_node"), str(error))
        if self.app._takes_whole_nodes and self.machine.threads_per_rank > 1:
            problem = "Tasks has threads of its own, one on each of ranks_per_node cores. "
            self._fail(("machine", "threads_per_rank"), problem + "Leave it out.")
        aimed: dict[str, Sequence[Source | Enclave]] = {
            "noise": self.noise,
            "enclaves": self.enclaves,
        }
        for field, loads in aimed.items():
            for index, load in enumerate(loads):
                if not self._cores_of(load):
                    problem = f"the application has no {load.cores} thread. Give Tasks with one."
                    if load.cores == FREE:
                        problem = "no core is free. Give a node with more, or use fewer threads."
                    self._fail((field, index, "cores"), problem)
        for index, enclave in enumerate(self.enclaves):
            if self.app._takes_whole_nodes and not enclave._source:
                problem = "beside Tasks an enclave cannot communicate. Give it a source."
                self._fail(("enclaves", index, "work"), problem)

    def _cores_of(self, load: Source | Enclave) -> Sequence[int]:
        """The cores of a node that it runs on."""
        if not isinstance(load.cores, str):
            return load.cores or self.machine._thread_cores
        if load.cores == FREE:
            return self.machine.free_cores
        kinds = zip(
            self.machine.rank_cores, self.app._threads(self.machine.ranks_per_node), strict=True
        )
        return [core for cores, kind in kinds if kind == load.cores for core in cores]

    def _threads_beside(self, load: Source | Enclave) -> int:
        """How many of the application's threads in a node have it on their cores."""
        cores = self.machine._thread_cores
        return len(cores if load.cores is None else set(self._cores_of(load)).intersection(cores))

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
            (
                s._native_source(),
                None if s.skew is None else picoseconds(s.skew),
                self._named_cores(s),
                s._pinned_up_to,
            )
            for s in self.noise
        ]
        enclaves = [
            (
                e.name,
                e._source._native_source() if e._source else None,
                self._named_cores(e),
                e.memory or 0,
            )
            for e in self._hosted_enclaves()
        ]
        scheduler = self.scheduler._native_scheduler()
        return _native.node_model(
            self.seed, self.machine._layout(), noise, enclaves, scheduler, precompute
        )

    def _hosted_enclaves(self) -> list[Enclave]:
        return [enclave for enclave in self.enclaves if not enclave._staging_nodes]

    def _sampled(self) -> list[Trace | LatencyNoise]:
        """The parts that hold samples from a file, in the order in which data is read."""
        parts: list[object] = [self.machine.network._noise]
        parts += [part for source in self.noise for part, _ in source._parts()]
        parts += [enclave.work for enclave in self.enclaves]
        return [part for part in parts if isinstance(part, Trace | LatencyNoise)]

    def _samples_of(self, part: Trace | LatencyNoise) -> "Rows":
        """As a result keeps them: with a trace's interrupts, where the run tells those apart."""
        if isinstance(part, Trace) and self.machine.system._moves_noise:
            return part._with_interrupts
        return part._rows

    def _files(self) -> list[Path]:
        """All the files that it reads."""
        parts: list[Description] = [self.machine.network, self.app]
        parts += [self.machine.node] if self.machine.node else []
        parts += [self.app.graph] if isinstance(self.app, Tasks) else []
        files = [file for part in self._sampled() for file in files_of(part.path)]
        files += [path for part in parts for path in part._origins]
        # A stored experiment may name an MPI trace that is not here.
        with contextlib.suppress(DetourError):
            files += self.app._inputs()
        return files

    def _stored_in(self, files: tuple[Path, ...], checksums: Checksums) -> Self:
        """One that keeps to the schedule or MPI trace of which these files may hold a copy."""
        if not (files and checksums and recorded_parts(self.app)):
            return self
        # Unlike `replace`, this reads none of the study's files.
        twin = copy.copy(self)
        twin._set("app", stored_in(self.app, files, checksums))
        return twin

    def _cost_of_rank(self) -> float:
        """The time to simulate one rank, counted in iterations of a plain BSP."""
        threads, steps = self.machine.threads_per_rank, self.app._steps()
        if not steps:
            return self.app._cost_of_rank() * (1 + threads) / 2
        more = sum(step._cost_of_threads(threads) for step in steps)
        return self.app._cost_of_rank() + more * (self.app._iterations() or 1)

    def _on_nodes(self, nodes: int, *, stands_in: bool = False, **changes: object) -> Self:
        """The same on a machine of another size. A smaller one keeps the ranks that are slow.

        One that `stands_in` for this one is as likely to have a slow node, too.
        """
        machine = self.machine.replace(nodes=nodes)
        smaller = nodes < self.machine.nodes
        like = self.machine.nodes if stands_in else nodes
        noise = [s._within(nodes, machine.ranks, like) if smaller else s for s in self.noise]
        study = self.replace(machine=machine, noise=noise, **changes)
        app = study.app._on_ranks(machine.ranks)
        return study if app is study.app else study.replace(app=app)

    def _without_enclaves(self, **changes: object) -> Self:
        return self.replace(enclaves=(), scheduler=UNCOORDINATED, **changes)

    def _alone(self) -> Self:
        """The baseline: the same run with the cores and the file system to itself."""
        machine = self.machine.replace(network=self.machine.network._without_noise())
        storage = self.storage and self.storage.replace(jobs=())
        return self._without_enclaves(machine=machine, noise=(), storage=storage)
