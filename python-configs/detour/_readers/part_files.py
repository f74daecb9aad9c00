"""Which files belong to which part of an application, told from their names alone.

A result keeps one table of checksums for all the parts of a series, and the files may be gone.
"""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from detour._base.checksums import Checksums
from detour._base.document import tables_with_paths


def _trace_of(file: Path, names: Collection[str]) -> object:
    """The same for all the files of one MPI trace."""
    from detour._readers.mpi.read import _NAME

    stem = file.with_suffix("") if file.suffix in (".otf2", ".def") else file.parent
    for anchor in (f"{file.parent}.otf2", f"{stem}.otf2"):
        if anchor in names:
            return anchor
    found = _NAME.fullmatch(file.name)
    return (file.parent, found[1], found[3]) if found else file


def by_part(app: Mapping[str, Any], checksums: Checksums) -> dict[str, Checksums]:
    """The checksums that belong to each path in an application's data."""
    if "parts" not in app:
        return {table["path"]: checksums for table in tables_with_paths(app)}
    paths = dict.fromkeys(part["path"] for part in app["parts"])
    if app["parts"][0]["kind"] == "Goal":
        return {path: {path: checksums[path]} if path in checksums else {} for path in paths}
    traces: dict[object, Checksums] = {}
    in_folder: dict[str, Checksums] = {}
    for name, known in checksums.items():
        own = traces.setdefault(_trace_of(Path(name), checksums), {})
        own[name] = known
        in_folder.setdefault(str(Path(name).parent), own)
    return {
        path: in_folder.get(path) or traces.get(_trace_of(Path(path), checksums), {})
        for path in paths
    }
