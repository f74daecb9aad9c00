"""Fabrics and noise that were fitted to public measurements. `presets` names their sources.

benchmarks/fit_presets.py writes the files in this folder.
"""

import tomllib
from pathlib import Path
from typing import Any

from detour._base.description import plain_name
from detour._base.errors import DetourError, suggestion

FOLDER = Path(__file__).parent


def preset_names(kind: str) -> list[str]:
    """`kind` is "fabrics" or "noise"."""
    return sorted(path.stem for path in (FOLDER / kind).glob("*.toml"))


def preset_data(kind: str, name: object) -> dict[str, Any]:
    for known in preset_names(kind):
        if plain_name(known) == plain_name(str(name)).removesuffix(kind):
            return tomllib.loads((FOLDER / kind / f"{known}.toml").read_text(encoding="utf-8"))
    remedy = suggestion(str(name), preset_names(kind))
    raise DetourError(f"there is no preset {name!r:.60}. {remedy}")
