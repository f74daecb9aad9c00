"""Finds the files of an MPI trace and hands them to the reader of their format."""

import re
from collections import defaultdict
from pathlib import Path

from detour._base.checksums import Checksums, changed_while_read, checksum, noting_checksums
from detour._base.errors import DetourError
from detour._base.files import cannot_read
from detour._base.progress import progress_bar
from detour._readers.mpi.liballprof import read_liballprof
from detour._readers.mpi.lines import text_of
from detour._readers.mpi.otf2_archive import count_otf2_ranks, read_otf2
from detour._readers.mpi.otf2_events import files_of
from detour._readers.mpi.recorded import MARK, read_recorded
from detour._readers.mpi.table import Calls

# The rank is the last number in the name.
_NAME = re.compile(r"(.*?)([0-9]+)([^0-9]*?)(?:\.(?:gz|bz2|xz|zst))?")


def _families(folder: Path) -> dict[tuple[str, str], list[tuple[int, Path]]]:
    """Files whose names differ only in the rank."""
    families = defaultdict(list)
    for file in sorted(folder.iterdir()):
        found = _NAME.fullmatch(file.name)
        if found and not file.name.startswith(".") and file.is_file():
            families[found[1], found[3]].append((int(found[2]), file))
    return families


def _is_trace(file: Path) -> bool:
    try:
        return bool(text_of(file).opening)
    except DetourError:
        return False


def _in_order(family: list[tuple[int, Path]]) -> list[Path]:
    files: list[Path] = []
    for rank, file in sorted(family):
        if rank < len(files):
            raise DetourError(f"{file}: {files[-1].name} is also rank {rank}. Remove one of them.")
        if rank > len(files):
            raise DetourError(
                f"{file.parent}: the file of rank {len(files)} is missing, though {file.name} is "
                "there. Put every rank's file in the folder."
            )
        files.append(file)
    return files


def _in_folder(folder: Path) -> Path | list[Path]:
    anchors = sorted(folder.glob("*.otf2"))
    families = list(_families(folder).values())
    if len(anchors) + len(families) > 1:
        families = [family for family in families if _is_trace(family[0][1])]
    found = anchors + [family[0][1] for family in families]
    if not found:
        raise DetourError(
            f"{folder}: it holds no MPI trace. Give a folder with an .otf2 file, or with a file "
            "for each rank from detour trace or liballprof."
        )
    if len(found) > 1:
        raise DetourError(
            f"{folder}: it holds several traces, such as {found[0].name} and {found[1].name}. "
            "Give one file of the trace you mean."
        )
    return anchors[0] if anchors else _in_order(families[0])


def _locate(path: Path) -> Path | list[Path]:
    """An OTF2 anchor, or the text file of each rank."""
    try:
        path.stat()
        if path.is_dir():
            return _in_folder(path)
        if path.suffix == ".otf2":
            return path
        if path.suffix in (".evt", ".def"):
            for anchor in (path.with_suffix(".otf2"), Path(f"{path.absolute().parent}.otf2")):
                if anchor.is_file():
                    return anchor
        for family in _families(path.parent).values():
            if any(file.name == path.name for _, file in family):
                return _in_order(family)
    except OSError as error:
        raise cannot_read(path, error) from None
    raise DetourError(
        f"{path}: its name holds no rank. Give the trace's folder, an .otf2 file, "
        "or a file named like pmpi-trace-rank-0.txt."
    )


def count_ranks(path: Path) -> int:
    """The number of ranks, without reading their calls."""
    found = _locate(path)
    return len(found) if isinstance(found, list) else count_otf2_ranks(found)


def read_calls(path: Path) -> Calls:
    """Reads the trace that a folder, any rank's file or an .otf2 anchor belongs to."""
    found = _locate(path)
    with progress_bar("Reading the MPI trace") as report:
        if isinstance(found, list):
            recorded = text_of(found[0]).opening.startswith(MARK)
            return (read_recorded if recorded else read_liballprof)(found, report)
        return read_otf2(found)


def _archive_checksums(anchor: Path) -> Checksums:
    try:
        return {str(file): checksum(file) for file in files_of(anchor)}
    except OSError as error:
        raise cannot_read(error.filename, error) from None


def read_with_checksums(path: Path) -> tuple[Calls, Checksums]:
    """The calls, and the checksum of each file as they were read from it."""
    found = _locate(path)
    if isinstance(found, list):
        with noting_checksums() as noted:
            calls = read_calls(found[0])
        return calls, {str(file): noted[str(file)] for file in calls.inputs}
    # OTF2's library opens the files itself.
    before = _archive_checksums(found)
    calls = read_calls(found)
    if _archive_checksums(found) != before:
        raise changed_while_read(found)
    return calls, before
