"""A machine and a whole experiment, and their files."""

import dataclasses
import json
import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import tomli_w

from detour import _native
from detour._apps import App
from detour._description import Description, FieldError
from detour._enclaves import Enclave
from detour._errors import DetourError, suggestion
from detour._fields import absolute_path, read_with, whole_number
from detour._files import read_text, replacing
from detour._networks import LatencyNoise, LogGOPS, Network
from detour._schedulers import EDF, BestEffort, Scheduler, native_skew
from detour._sources import Busy, Source
from detour._trace import Trace

FORMAT_VERSION = 1
_DEEPEST = 32


class Machine(Description):
    """Nodes of equal cores, one rank to a core, on a network."""

    nodes: Annotated[int, read_with(lambda value: whole_number(value, 1, 2**40))]
    _: dataclasses.KW_ONLY
    ranks_per_node: Annotated[int, read_with(lambda value: whole_number(value, 1, 2**16))] = 1
    network: Network

    @property
    def ranks(self) -> int:
        return self.nodes * self.ranks_per_node


class Experiment(Description):
    """All that a run depends on. The same experiment always gives the same result.

    Attributes:
        noise: Sources that pre-empt everything, drawn anew for each core.
        enclaves: Loads that run when `scheduler` lets them.
    """

    machine: Machine
    app: App
    _: dataclasses.KW_ONLY
    noise: Sequence[Source] = ()
    enclaves: Sequence[Enclave] = ()
    scheduler: Scheduler = BestEffort()
    seed: Annotated[int, read_with(lambda value: whole_number(value, 0, 2**63 - 1))] = 0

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
        for index, enclave in enumerate(self.enclaves):
            if (
                enclave._staging_nodes * len(enclave.cores or range(self.machine.ranks_per_node))
                > self.machine.ranks
            ):
                problem = "they have more ranks than the application. Give fewer."
                self._fail(("enclaves", index, "work", "staging_nodes"), problem)
        try:
            self._node_model(precompute=False)
        except DetourError as error:
            field, _, problem = str(error).partition(": ")
            self._fail((field,), problem)

    def _node_model(self, *, precompute: bool = True) -> _native.NodeModel:
        """The model of the application's nodes."""
        noise = [(source._native_source(), native_skew(source.skew)) for source in self.noise]
        enclaves = [
            (e.name, e.work._native_source() if isinstance(e.work, Source) else None, e.cores or ())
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
        parts = [getattr(self.machine.network, "latency_noise", None), *self.noise]
        parts += [enclave.work for enclave in self.enclaves]
        return [part for part in parts if isinstance(part, Trace | LatencyNoise)]

    def _files(self) -> list[Path]:
        """All the files that it reads."""
        return [*(part.path for part in self._sampled()), *self.app._inputs()]

    def _alone(self) -> Self:
        """The baseline: the same run with the cores to itself."""
        machine = self.machine
        if isinstance(machine.network, LogGOPS):
            machine = machine.replace(network=machine.network.replace(latency_noise=None))
        return self.replace(machine=machine, noise=(), enclaves=(), scheduler=BestEffort())

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **super().to_dict()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        if not isinstance(data, Mapping):
            raise DetourError("an experiment is a table of fields. Give at least machine and app.")
        fields = dict(data)
        version = fields.pop("format_version", FORMAT_VERSION)
        if version != FORMAT_VERSION:
            raise DetourError(
                f"format_version: this detour reads version {FORMAT_VERSION}, not "
                f"{version!r:.20}. Upgrade detour."
            )
        return super().from_dict(fields)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.to_dict())

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls.from_dict(_parse(text, "JSON"))

    @classmethod
    def from_toml(cls, text: str) -> Self:
        return cls.from_dict(_parse(text, "TOML"))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Reads TOML or JSON. Relative file names in it count from the file's own folder."""
        folder = absolute_path(path).parent
        text = read_text(Path(path))
        try:
            data = _parse(text, "JSON" if text.lstrip().startswith(("{", "[{")) else "TOML")
            return cls.from_dict(
                _with_paths(data, lambda name: str(folder / os.path.expanduser(name)))
            )
        except FieldError as error:
            raise DetourError(f"{path}: {FieldError('', *error.parts[1:])}") from None
        except DetourError as error:
            raise DetourError(f"{path}: {error}") from None

    def to_file(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON if the name ends in .json, and otherwise TOML."""
        target = absolute_path(path)

        def near(name: str) -> str:
            inside = Path(name).is_relative_to(target.parent)
            return str(Path(name).relative_to(target.parent)) if inside else name

        data = _with_paths(self.to_dict(), near)
        is_json = target.suffix.lower() == ".json"
        text = json.dumps(data, indent=2) + "\n" if is_json else tomli_w.dumps(data)
        with replacing(target) as temporary:
            temporary.write_text(text, encoding="utf-8")


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise DetourError(f"{key}: it is given twice. Remove one.")
        table[key] = value
    return table


def _parse(text: str, language: str) -> Any:
    text = text.removeprefix("\ufeff")
    try:
        if language == "JSON":
            return json.loads(text, object_pairs_hook=_once_each)
        return tomllib.loads(text)
    except ValueError as error:
        raise DetourError(
            f"it is not valid {language}: {error}. Correct that place; a time needs straight "
            'quotes, as in "100ms".'
        ) from None
    except RecursionError:
        raise DetourError(f"it nests deeper than {_DEEPEST} levels. Flatten it.") from None


def _with_paths(data: Any, change: Callable[[str], str], depth: int = 0) -> Any:
    if depth > _DEEPEST:
        raise DetourError(f"it nests deeper than {_DEEPEST} levels. Flatten it.")
    if isinstance(data, list):
        return [_with_paths(item, change, depth + 1) for item in data]
    if not isinstance(data, dict):
        return data
    return {
        key: change(value)
        if key.lower() == "path" and isinstance(value, str)
        else _with_paths(value, change, depth + 1)
        for key, value in data.items()
    }
