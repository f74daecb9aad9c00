"""Replaces the entries of a list of jobs that name a file by the jobs in it."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from detour._base.description import FieldError, from_data, plain_name
from detour._base.errors import DetourError, suggestion
from detour._base.fields import absolute_path
from detour._model.storage.model import Job

_LOG_OPTIONS = ("instances", "ranks_per_node", "release", "name")
_LOG_MAGIC = 6567223


def is_darshan(path: Path) -> bool:
    """By its name, or by the number that follows the version at the start of a log."""
    if path.name.lower().endswith((".darshan", ".darshan_partial", ".darshan.gz")):
        return True
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                mark = file.read(16)[8:]
            return mark in (_LOG_MAGIC.to_bytes(8, "little"), _LOG_MAGIC.to_bytes(8, "big"))
    return False


def jobs_in(path: Path, options: Mapping[str, Any]) -> list[Job]:
    """The jobs of a table, or the job of a Darshan log that is read with these options."""
    if is_darshan(path):
        from detour._model.storage.darshan import read_darshan

        return [read_darshan(path, **options)]
    for key in options:
        raise FieldError("", (key,), "it is only for Darshan logs. Put it in the table instead.")
    from detour._model.storage.job_table import read_jobs

    return read_jobs(path)


def _names_file(entry: object) -> bool:
    return isinstance(entry, Mapping) and any(str(key).lower() == "path" for key in entry)


def _options(entry: Mapping[str, Any]) -> dict[str, Any]:
    known = {plain_name(name): name for name in ("path", *_LOG_OPTIONS)}
    options: dict[str, Any] = {}
    for key, value in entry.items():
        if (name := known.get(plain_name(str(key)))) is None:
            remedy = suggestion(str(key), _LOG_OPTIONS)
            raise FieldError("", (key,), f"there is no such field beside `path`. {remedy}")
        if name in options:
            raise FieldError("", (name,), "it is given twice. Remove one.")
        options[name] = value
    return options


def expanded(entries: Any) -> tuple[Any, list[Path]]:
    """A study's jobs, and the files that they came from. Errors count entries as written."""
    listed = [entries] if _names_file(entries) else entries
    if not isinstance(listed, list | tuple) or not any(map(_names_file, listed)):
        return entries, []
    jobs, paths = [], []
    for index, entry in enumerate(listed):
        try:
            if _names_file(entry):
                options = _options(entry)
                paths.append(absolute_path(options.pop("path")))
                jobs += jobs_in(paths[-1], options)
            else:
                jobs.append(from_data(entry, Job))
        except FieldError as error:
            raise FieldError("Study", ("jobs", index, *error.parts[1]), error.parts[2]) from None
        except DetourError as error:
            raise FieldError("Study", ("jobs", index), str(error)) from None
    return jobs, paths
