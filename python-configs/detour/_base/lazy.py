"""Loads a package's parts on first use, since some bring in numpy, scipy or matplotlib."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any


def lazy_names(
    package: str, parts: Mapping[str, Sequence[str]]
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """The package's `__all__`, `__getattr__` and `__dir__`, from the names in each module."""
    homes = {name: part for part, names in parts.items() for name in names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"detour.{homes[name]}"), name)

    return sorted(homes), find, lambda: sorted(homes)
