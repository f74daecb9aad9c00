"""Reads the text traces of liballprof and liballprof2, which have a file for each rank."""

import itertools
from pathlib import Path

from detour._base.progress import Report
from detour._readers.mpi.builder import RankBuilder, TraceBuilder
from detour._readers.mpi.liballprof2 import NOTE, Reader2, opens_liballprof2
from detour._readers.mpi.liballprof_calls import Reader
from detour._readers.mpi.liballprof_communicators import Pausing, Shared
from detour._readers.mpi.lines import blaming_line, lines
from detour._readers.mpi.table import Calls


def _read(rank: RankBuilder, shared: Shared) -> Pausing[None]:
    rest = lines(rank, NOTE)
    first = list(itertools.islice(rest, 1))
    reader = Reader2 if any(map(opens_liballprof2, first)) else Reader
    with blaming_line(rank, "MPI_Name:start:arguments:end"):
        yield from reader(rank, shared, itertools.chain(first, rest)).read()


def read_liballprof(files: list[Path], report: Report) -> Calls:
    trace, shared = TraceBuilder(files), Shared()
    readers = {rank: _read(rank, shared) for rank in trace.ranks}
    while readers:
        before = (shared.arrivals, [rank.line for rank in readers])
        moving = False
        for rank, reader in list(readers.items()):
            try:
                moving |= next(reader)
            except StopIteration:
                del readers[rank]
                rank.require_finished()
                report(1 - len(readers) / len(files))
        if not moving and before == (shared.arrivals, [rank.line for rank in readers]):
            raise next(iter(readers)).error(
                "other ranks never join this MPI_Comm_split. "
                "Check that all the files come from one run."
            )
    return trace.calls(files)
