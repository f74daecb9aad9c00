"""A grid as people write it: on the command line, or in a file."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from detour._base.document import FORMAT_VERSION, language_of, parse_data, with_paths
from detour._base.errors import DetourError, suggestion
from detour._base.fields import absolute_path
from detour._base.files import read_text

Key = str | tuple[str, ...]

_PIECE = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|.""", re.DOTALL)
_SECTIONS = ("vary", "seeds", "slurm")


def _split(text: str, separator: str) -> list[str]:
    """At the separators outside quotes and brackets."""
    parts, depth = [""], 0
    for piece in _PIECE.findall(text):
        depth += (piece in ("[", "{")) - (piece in ("]", "}"))
        if piece == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts]


def _key(text: str) -> Key:
    paths = _split(text, ",")
    return paths[0] if len(paths) == 1 else tuple(paths)


def _value(text: str, option: str) -> Any:
    """TOML where it is that, and otherwise a string, so that 10ms needs no quotes."""
    if not text:
        raise DetourError(f"{option}: a value is empty. Give one, or remove the comma.")
    if re.fullmatch(r"0\d\d\D*", text):
        raise DetourError(f"{option}: commas part the values. Write no thousands separator.")
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        if text.startswith("[") and text.endswith("]") and text.count("[") <= 32:
            return [_value(item, option) for item in _split(text[1:-1], ",")]
        if text.startswith("{"):
            raise DetourError(
                f'{option}: {text!r:.80} is no TOML table. Write it like {{kind="Barrier", '
                'algorithm="binomial"}, and put the whole option in single quotes.'
            ) from None
        return text


def _with_none(key: Key, values: Any) -> Any:
    """TOML has no None, so the word stands for it."""
    if not isinstance(values, list):
        return values
    if isinstance(key, tuple):
        return [_with_none("", together) for together in values]
    return [None if value in ("None", "none") else value for value in values]


def _assignment(text: str, option: str, example: str) -> tuple[str, str]:
    name, *rest = _split(text, "=")
    if not name or not rest:
        raise DetourError(f"{option}: {text!r:.80} sets nothing. Write it like {example}.")
    return name, "=".join(rest)


def parse_vary(options: list[str]) -> dict[Key, Any]:
    vary: dict[Key, Any] = {}
    for text in options:
        paths, values = _assignment(text, "--vary", "machine.nodes=64,512")
        if (key := _key(paths)) in vary:
            raise DetourError(f"--vary {paths}: it is given twice. Put all its values in one.")
        vary[key] = _with_none(key, [_value(v, f"--vary {paths}") for v in _split(values, ",")])
    return vary


def parse_slurm(options: list[str]) -> dict[str, Any]:
    pairs = (_assignment(text, "--slurm", "timeout_min=60") for text in options)
    # TOML would read 01:30:00 as a time of day.
    return {k: v if re.fullmatch(r"\d+:[\d:]+", v) else _value(v, "--slurm") for k, v in pairs}


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Without quotes, TOML reads machine.nodes as a table within a table."""
    for name, value in table.items():
        if isinstance(value, dict) and value and "kind" not in value:
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _beside(folder: Path, key: Key, values: Any) -> Any:
    """The values of a field `path` are file names too."""
    if not isinstance(values, list):
        return values

    def placed(path: str, value: Any) -> Any:
        is_name = isinstance(value, str) and path.lower().endswith(".path")
        return str(folder / os.path.expanduser(value)) if is_name else value

    if isinstance(key, str):
        return [placed(key, value) for value in values]
    return [
        list(map(placed, key, each)) if isinstance(each, list) and len(each) == len(key) else each
        for each in values
    ]


def _sections(data: Any, folder: Path) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise DetourError("a grid is a table. Give it the section [vary].")
    data = with_paths(data, lambda name: str(folder / os.path.expanduser(name)))
    found = {name.lower(): value for name, value in data.items()}
    if len(found) < len(data):
        raise DetourError("a section is given twice, in other letter case. Remove one.")
    if str(version := found.pop("format_version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise DetourError(f"format_version: {version!r:.20} is unknown. Upgrade detour.")
    for name in found:
        if name not in _SECTIONS:
            raise DetourError(f"{name}: a grid has no such key. {suggestion(name, _SECTIONS)}")
    if not isinstance(found.get("vary"), dict):
        raise DetourError('vary: it is missing. Add [vary], with lines like "machine.nodes" = [8].')
    if not isinstance(found.get("slurm", {}), dict):
        raise DetourError("slurm: it is no table. Put submitit's parameters under [slurm].")
    vary: dict[Key, Any] = {}
    for paths, values in _flattened(found["vary"]):
        if paths.lower() == "seeds":
            raise DetourError("vary.seeds: it is no field. Move the line above [vary].")
        if (key := _key(paths)) in vary:
            raise DetourError(f"vary.{paths}: it is given twice. Remove one.")
        vary[key] = _beside(folder, key, _with_none(key, values))
    return found | {"vary": vary}


def read_grid_file(path: Path) -> dict[str, Any]:
    """Arguments for `sweep`. Relative file names count from the file's own folder."""
    text = read_text(path)
    try:
        data = parse_data(text, language_of(text))
        return _sections(data, absolute_path(path).parent)
    except DetourError as error:
        raise DetourError(f"{path}: {error}") from None
