"""Builds the subcomponents that describe a node's loads, in SST's own Python.

The build copies this into `sst.detour`. Shards import it alone, since that module needs Merlin.
"""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sst

_set_numbers = itertools.count()


class _Shared:
    """Parameters that SST stores once, however many components have them."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self.values = {key: value for key, value in parameters.items() if value is not None}
        self.name = f"detour_{next(_set_numbers)}"
        if self.values:
            sst.addSharedParams(self.name, self.values)

    def give(self, component: Any) -> None:
        if self.values:
            component.addSharedParamSet(self.name)


class Part:
    """A subcomponent's type and parameters: a scheduler, a source or an enclave."""

    def __init__(
        self,
        kind: str,
        /,
        work: "Part | None" = None,
        *,
        sources: "Sequence[Part]" = (),
        **parameters: Any,
    ) -> None:
        self._kind = kind
        self._sources = sources
        self._work = work
        self._parameters = _Shared(parameters)

    def build(self, parent: Any, slot: str, number: int = 0) -> None:
        part = parent.setSubComponent(slot, self._kind, number)
        self._parameters.give(part)
        if self._work is not None:
            self._work.build(part, "work")
        for index, source in enumerate(self._sources):
            source.build(part, "sources", index)


class Loads:
    """The parts in the slots of a component that simulates nodes."""

    def __init__(
        self, scheduler: "Part | None", enclaves: Sequence[Part], noise: Sequence[Part]
    ) -> None:
        self.scheduler = scheduler
        self.enclaves = list(enclaves)
        self.noise = list(noise)

    def build(self, host: Any) -> None:
        if self.scheduler is not None:
            self.scheduler.build(host, "scheduler")
        for slot, parts in (("enclaves", self.enclaves), ("noise", self.noise)):
            for number, part in enumerate(parts):
                part.build(host, slot, number)


def planned_loads(plan: Mapping[str, Any], folder: Path) -> Loads:
    """Those of a plan that detour has written into this folder."""

    def part(described: Mapping[str, Any]) -> Part:
        parameters = dict(described["parameters"])
        if "path" in parameters:
            parameters["path"] = str(folder / parameters["path"])
        work = part(described["work"]) if "work" in described else None
        sources = [part(source) for source in described.get("sources", ())]
        return Part(described["type"], work, sources=sources, **parameters)

    enclaves, noise = ([part(each) for each in plan[slot]] for slot in ("enclaves", "noise"))
    return Loads(part(plan["scheduler"]), enclaves, noise)
