"""Reads the files that `detour trace` writes. docs/reference/recording.md defines the format."""

from pathlib import Path

from detour import _native
from detour._base.progress import Report, each_of
from detour._readers.mpi.builder import RankBuilder, builders_for, calls_of
from detour._readers.mpi.lines import pauses_of, text_of
from detour._readers.mpi.names import described
from detour._readers.mpi.table import Calls

MARK = b"detour-trace"


def _read(rank: RankBuilder, names: _native.CallNames) -> None:
    text = text_of(rank.file)
    reader = _native.recorded_reader(rank, text.content, text.titles, names)
    # Each file tells all about its communicators, so there is nobody to wait for.
    list(pauses_of(reader, rank, "MPI_Name start end actions"))


def read_recorded(files: list[Path], report: Report) -> Calls:
    ranks, names = builders_for(files), _native.CallNames(described)
    for rank in each_of(ranks, report):
        _read(rank, names)
    return calls_of(ranks, files)
