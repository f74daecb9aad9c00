"""Moves each receive that a probe announced to the probe, where the program waited for it."""

from detour._readers.mpi.cells import ROLE, Cells, Role
from detour._readers.mpi.table import ANY, Column, Kind

_ENVELOPE = [Column.PEER, Column.TAG, Column.COMMUNICATOR]
Envelope = tuple[int, ...]


def _fit(probe: Envelope, receive: Envelope) -> bool:
    return all(a == b or ANY in (a, b) for a, b in zip(probe, receive, strict=True))


def settle_probes(cells: Cells, order: Cells) -> None:
    """Pairs probes with receives, in that order of the rows. A probe without one is dropped."""
    if not (cells[:, ROLE] == Role.PROBE).any():
        return
    order = order[(cells[order, ROLE] <= Role.PROBE) & (cells[order, Column.KIND] != Kind.WAIT)]
    about = cells[order][:, [Column.KIND, ROLE, *_ENVELOPE]].tolist()
    found: dict[Envelope, int] = {}
    for row, (kind, role, *named) in zip(order.tolist(), about, strict=True):
        envelope = tuple(named)
        if role == Role.PROBE:
            # A message is found again and again until it is received.
            cells[row, ROLE] = Role.SILENT if envelope in found else Role.DROPPED
            found.setdefault(envelope, row)
        elif found and kind != Kind.IRECV:
            # What is received from here on may be an answer, which the probe cannot have seen.
            found = {seen: probe for seen, probe in found.items() if ANY not in seen}
        elif fitting := [seen for seen in found if _fit(seen, envelope)]:
            first, *again = (found.pop(seen) for seen in fitting)
            cells[first, _ENVELOPE] = list(map(max, fitting[0], envelope))
            cells[first, Column.SIZE] = cells[row, Column.SIZE]
            cells[first, ROLE] = Role.KEPT
            cells[[row, *again], ROLE] = Role.SILENT
