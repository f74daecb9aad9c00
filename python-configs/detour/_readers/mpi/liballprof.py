"""Reads the text traces of liballprof and liballprof2, which have a file for each rank."""

import re
from collections.abc import Iterator
from pathlib import Path

from detour import _native
from detour._base.progress import Report
from detour._readers.mpi.builder import RankBuilder, builders_for, calls_of
from detour._readers.mpi.lines import pauses_of, text_of
from detour._readers.mpi.names import CallName, collective_name, described
from detour._readers.mpi.table import Calls

# liballprof2 cannot read the clock until MPI_Init has returned, and writes zeros.
_OPENING_OF_2 = re.compile(rb"MPI_\w+:0[.,]00:(.*:)?0[.,]00\b", re.IGNORECASE)

# A letter for each field: n count, N list of counts, t datatype, r root, c communicator, - other.
# Where two sides are given, the sending one is first. A list follows its own address.
_LAYOUTS = {
    "barrier": "c",
    "bcast": "-ntrc",
    "reduce": "--nt-rc",
    **dict.fromkeys(("allreduce", "scan", "exscan", "reduce_scatter_block"), "--nt-c"),
    **dict.fromkeys(("gather", "scatter"), "-nt-ntrc"),
    **dict.fromkeys(("allgather", "alltoall"), "-nt-ntc"),
    "gatherv": "-nt--N--trc",
    "scatterv": "--N--t-ntrc",
    "allgatherv": "-nt--N--tc",
    "alltoallv": "--N--t--N--tc",
    "reduce_scatter": "---Nt-c",
}


def _described(spelling: str) -> CallName:
    """Fortran's wrappers write names in capitals."""
    if spelling[:4].upper() != "MPI_":
        raise ValueError(spelling)
    name = "MPI_" + spelling[4:].capitalize()
    return described(name)._replace(layout=_LAYOUTS.get(collective_name(name) or "", ""))


def _read(
    rank: RankBuilder, names: _native.CallNames, splits: _native.Splits
) -> Iterator[_native.ReaderState]:
    text = text_of(rank.file)
    is_second = _OPENING_OF_2.match(text.opening)
    make = _native.liballprof2_reader if is_second else _native.liballprof1_reader
    reader = make(rank, text.content, text.titles, names, splits)
    yield from pauses_of(reader, rank, "MPI_Name:start:arguments:end")


def read_liballprof(files: list[Path], report: Report) -> Calls:
    """The members of a new communicator follow from all ranks, so those are read side by side."""
    ranks, names, splits = builders_for(files), _native.CallNames(_described), _native.Splits()
    readers = {rank: _read(rank, names, splits) for rank in ranks}
    while readers:
        before = (splits.arrivals, [rank.line for rank in readers])
        moving = False
        for rank, reader in list(readers.items()):
            try:
                moving |= next(reader) == _native.ReaderState.YIELDING
            except StopIteration:
                del readers[rank]
                rank.require_finished()
                report(1 - len(readers) / len(files))
        if not moving and before == (splits.arrivals, [rank.line for rank in readers]):
            raise next(iter(readers)).error(
                "other ranks never join this MPI_Comm_split. "
                "Check that all the files come from one run."
            )
    return calls_of(ranks, files)
