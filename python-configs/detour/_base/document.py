"""A description that is a whole study, and so has files of its own: TOML or JSON."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import tomli_w

from detour._base.description import Description, FieldError
from detour._base.errors import DetourError
from detour._base.fields import absolute_path, read_with, whole_number
from detour._base.files import read_text
from detour._base.output_kinds import STUDY, STUDY_SIGNATURE
from detour._base.outputs import writing

FORMAT_VERSION = 1
_DEEPEST = 32
# A string or a comment, or else the kind of space that text copied from a page or a mail brings.
# A string may stay open, so that no match fails late and the search takes linear time.
_ODD_SPACE = re.compile(
    r'("{3}(?:[^"\\]|\\.|"(?!""))*+"*|"(?:[^"\\\n]|\\.)*+"?'
    r"|'{3}(?:[^']|'(?!''))*+'*|'[^'\n]*'?|#[^\n]*)|[\xa0\u202f]",
    re.DOTALL,
)
_REMEDIES = {
    "JSON": "JSON has no titles or comments",
    "TOML": "a title needs # before it",
}

Seed = Annotated[int, read_with(lambda value: whole_number(value, 0, 2**63 - 1))]


class Document(Description):
    def _files(self) -> list[Path]:
        """All the files that it reads."""
        return []

    def _input_files(self) -> Iterator[Path]:
        yield from self._origins
        yield from self._files()

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **super().to_dict()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        if not isinstance(data, Mapping):
            raise DetourError("a study is a table of fields. Give them by name.")
        fields = dict(data)
        version = fields.pop("format_version", FORMAT_VERSION)
        if version != FORMAT_VERSION:
            raise DetourError(
                f"format_version: this detour reads version {FORMAT_VERSION}, not "
                f"{version!r:.20}. Upgrade detour."
            )
        return super().from_dict(fields)

    def _validated(self, name: str, value: Any) -> Any:
        if name == "app" and isinstance(value, Mapping):
            value = {key: _with_graph_kind(key, item) for key, item in value.items()}
        return super()._validated(name, value)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.to_dict())

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls.from_dict(parse_data(text, "JSON"))

    @classmethod
    def from_toml(cls, text: str) -> Self:
        return cls.from_dict(parse_data(text, "TOML"))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Reads TOML or JSON. Relative file names in it count from the file's own folder."""
        folder = absolute_path(path).parent
        text = read_text(Path(path))
        try:
            data = parse_data(text, language_of(text))
            study = cls.from_dict(
                with_paths(data, lambda name: str(folder / os.path.expanduser(name)))
            )
            return study._read_from(absolute_path(path))
        except FieldError as error:
            raise DetourError(f"{path}: {FieldError('', *error.parts[1:])}") from None
        except DetourError as error:
            raise DetourError(f"{path}: {error}") from None

    def to_file(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes JSON if the name ends in .json, and otherwise TOML.

        Args:
            force: Whether to replace a file that `to_file` did not write, or that was edited since.
        """
        target = absolute_path(path)

        def near(name: str) -> str:
            inside = Path(name).is_relative_to(target.parent)
            return str(Path(name).relative_to(target.parent)) if inside else name

        data = with_paths(self.to_dict(), near)
        if target.suffix.lower() == ".json":
            text = f"{json.dumps(data, indent=2)}\n".encode()
        else:
            text = b"".join(STUDY_SIGNATURE.after([tomli_w.dumps(data).encode(), b"\n"]))
        with writing(target, STUDY, self._files(), force=force) as temporary:
            temporary.write_bytes(text)


def _with_graph_kind(key: object, value: Any) -> Any:
    """Only one kind of task graph is read from a file, so `path` needs no `kind` beside it."""
    if str(key).lower() != "graph" or not isinstance(value, Mapping):
        return value
    keys = {str(name).lower() for name in value}
    return {"kind": "Graph", **value} if "path" in keys and "kind" not in keys else value


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise DetourError(f"{key}: it is given twice. Remove one.")
        table[key] = value
    return table


def parse_data(text: str, language: str) -> Any:
    text = text.removeprefix("\ufeff")
    if "\xa0" in text or "\u202f" in text:
        text = _ODD_SPACE.sub(lambda found: found[1] or " ", text)
    try:
        if language == "JSON":
            data = json.loads(text, object_pairs_hook=_once_each)
        else:
            data = tomllib.loads(text)
    except ValueError as error:
        raise DetourError(
            f"it is not valid {language}: {error}. Correct that place; a time needs straight "
            f'quotes, as in "100ms", and {_REMEDIES[language]}.'
        ) from None
    except RecursionError:
        raise DetourError(f"it nests deeper than {_DEEPEST} levels. Flatten it.") from None
    _require_shallow(data)
    return data


def _require_shallow(data: Any, depth: int = 0) -> None:
    if depth > _DEEPEST:
        raise DetourError(f"it nests deeper than {_DEEPEST} levels. Flatten it.")
    if isinstance(data, list | dict):
        for item in data.values() if isinstance(data, dict) else data:
            _require_shallow(item, depth + 1)


def language_of(text: str) -> str:
    """By the first line that is no comment, so that an error speaks of the language meant."""
    first = re.search(r"^[^\S\n]*+(?!#|//)(\S.?)", text, re.MULTILINE)
    return "JSON" if first and first[1].startswith(("{", "[{")) else "TOML"


def tables_with_paths(data: Any) -> Iterator[dict[str, Any]]:
    """The parts of a study's data that name a file, in the order in which they are read."""
    if isinstance(data, dict) and isinstance(data.get("path"), str):
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from tables_with_paths(item)


def with_paths(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, list):
        return [with_paths(item, change) for item in data]
    if not isinstance(data, dict):
        return data
    return {
        key: change(value)
        if key.lower() == "path" and isinstance(value, str)
        else with_paths(value, change)
        for key, value in data.items()
    }
