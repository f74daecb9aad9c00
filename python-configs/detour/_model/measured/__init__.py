"""Fabrics and noise that were fitted to public measurements. `presets` names their sources.

benchmarks/fit_presets.py writes the files in this folder.
"""

import tomllib
from pathlib import Path
from typing import Any

from detour._base.description import plain_name
from detour._base.errors import DetourError, suggestion

FOLDER = Path(__file__).parent


def preset_data(kind: str, name: object) -> dict[str, Any]:
    """`kind` is "fabrics" or "noise"."""
    files = {path.stem: path for path in sorted((FOLDER / kind).glob("*.toml"))}
    for stem, path in files.items():
        if plain_name(stem) == plain_name(str(name)).removesuffix(kind):
            return tomllib.loads(path.read_text(encoding="utf-8"))
    raise DetourError(f"there is no preset {name!r:.60}. {suggestion(str(name), files)}")
