"""Makes the table from the calls that a reader finds. The work is in motifs/mpi/reading/."""

from pathlib import Path

from detour import _native
from detour._base.errors import DetourError
from detour._readers.mpi.table import Calls, Cartesian


class RankBuilder(_native.RankBuilder):
    """One rank's rows. A request is known by the number of the row that started it."""

    def __init__(self, trace: _native.TraceBuilder, rank: int, file: Path, unit: str) -> None:
        super().__init__(trace, rank)
        self.file, self._unit = file, unit

    def error(self, cause: object) -> DetourError:
        return DetourError(f"{self.file}: rank {self.rank}, {self._unit} {self.line}: {cause}")

    def require_finished(self) -> None:
        if not self.finished:
            raise self.error(
                "the trace ends before MPI_Finalize. "
                "Copy the whole file, or record a run that finishes."
            )


def builders_for(files: list[Path], unit: str = "line") -> list[RankBuilder]:
    trace = _native.TraceBuilder(len(files))
    return [RankBuilder(trace, rank, file, unit) for rank, file in enumerate(files)]


def calls_of(ranks: list[RankBuilder], inputs: list[Path]) -> Calls:
    """Uses up the builders."""
    for rank in ranks:
        rank.require_finished()
    trace = ranks[0].trace
    rows, starts, doubts = _native.table_of(ranks)
    remark = (
        f"the trace does not tell the size of some calls of {', '.join(sorted(trace.unsized))}, "
        "which move 0 bytes here. Call MPI_Pcontrol(2) after MPI_Init, or use detour trace."
    )
    return Calls(
        rows=rows,
        starts=starts,
        communicators=trace.communicators(),
        files=[rank.file for rank in ranks],
        inputs=inputs,
        wall_times=[rank.wall_time for rank in ranks],
        counts=trace.counts,
        unmodelled=trace.unmodelled,
        doubts=doubts,
        remarks=[remark] if trace.unsized else [],
        cartesians=tuple(
            Cartesian(index, tuple(sides), tuple(periodic))
            for index, (sides, periodic) in trace.cartesians.items()
        ),
        of_nodes=frozenset(trace.of_nodes),
    )
