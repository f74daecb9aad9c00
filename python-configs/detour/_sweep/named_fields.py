"""The fields by which a sweep recognizes a stored simulation.

A field that is added to a part later counts only where it is not at its default, so the simulations
that were stored without it keep their names. Its default must therefore give the earlier results.
"""

import dataclasses
import tomllib
from pathlib import Path
from typing import Any

from detour import _native
from detour._base.description import Description
from detour._model.collectives import Collective
from detour._model.experiment import Experiment

_ALWAYS_NAMED = tomllib.loads(Path(__file__).with_name("always_named.toml").read_text())


def _is_later_default(part: Description, name: str) -> bool:
    # A user's own part has fields that are unknown here, and those always count.
    ours = next(cls for cls in type(part).__mro__ if cls.__module__.startswith("detour."))
    field = getattr(ours, "__dataclass_fields__", {}).get(name)
    if field is None or field.default is dataclasses.MISSING:
        return False
    always = _ALWAYS_NAMED.get(ours.__name__, "").split()
    return name not in always and getattr(part, name) == part._validated(name, field.default)


def _pruned(value: object, data: Any, chooses: bool) -> Any:
    if isinstance(value, Collective) and "algorithm" not in data:
        usual = "auto" if chooses else _native.algorithms_of(value._operation)[0]
        value = value.replace(algorithm=usual)
        data = value.to_dict()
    if isinstance(value, Description) and isinstance(data, dict):
        return {
            name: _pruned(getattr(value, name, None), item, chooses)
            for name, item in data.items()
            if not _is_later_default(value, name)
        }
    if isinstance(value, tuple) and isinstance(data, list):
        return [_pruned(*pair, chooses) for pair in zip(value, data, strict=True)]
    return data


def named_fields(study: Description) -> dict[str, Any]:
    """Its `to_dict()`, without the later fields that are at their defaults.

    A collective that leaves its algorithm to the network is named by the one that it gets.
    """
    chooses = isinstance(study, Experiment) and study.machine.network._chooses_algorithms
    data: dict[str, Any] = _pruned(study, study.to_dict(), chooses)
    return data
