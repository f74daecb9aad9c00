"""Works out one rank's part of a collective from the bytes that an OTF2 archive gives for it.

Score-P (scorep_mpi_coll.inc.c) counts a block for every rank that is sent to or heard from. That
includes the rank itself, unless the call has MPI_IN_PLACE, which is not recorded.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from detour._native import Communicator
from detour._readers.mpi import names
from detour._readers.mpi.builder import RankBuilder

_WORD = 4


class Share(NamedTuple):
    """One member's record."""

    rank: RankBuilder
    row: int
    key: str
    on: Communicator
    root: int
    sent: int
    received: int

    @property
    def is_root(self) -> bool:
        return self.on.member(self.root) == self.rank.rank


def _mean(total: int, count: int) -> int:
    return -(-total // max(count, 1))


def _rooted(key: str, shares: list[Share]) -> int:
    """A root that works in place records nothing for its own block."""
    gathers = key.startswith(("reduce", "gather"))
    blocks = [share.sent if gathers else share.received for share in shares]
    if key not in names.VARYING:
        return max(blocks)
    in_place = any(share.is_root and not own for share, own in zip(shares, blocks, strict=True))
    return _mean(sum(blocks), len(blocks) - in_place)


def _scan(shares: list[Share], members: int) -> int:
    """The first rank receives a block only from itself."""
    first = next((share for share in shares if share.rank.rank == share.on.member(0)), shares[0])
    return first.received or first.sent // max(members - 1, 1)


def _among_all(key: str, shares: list[Share], members: int) -> list[int]:
    """The sizes that fit: that of a plain call, and then that of one in place."""
    sent, received = ({getattr(share, way) for share in shares} for way in ("sent", "received"))
    total = sum(share.received for share in shares)
    plain, in_place = (_mean(total, len(shares) * blocks) for blocks in (members, members - 1))
    if members == 1:
        return [plain]
    if len(sent) == len(received) == 1 and not key.startswith(("alltoallv", "alltoallw")):
        # All blocks are equal, so their number divides the bytes.
        each = total // len(shares)
        fitting = [each // blocks for blocks in (members, members - 1) if each % blocks == 0]
        return fitting or [plain]
    if key == "allgatherv":
        return [plain if len(received) == 1 else in_place]
    if key == "reduce_scatter":
        return [plain if len(sent) == 1 else in_place]
    symmetric = all(share.sent == share.received for share in shares)
    return [plain, in_place] if symmetric else [plain]


def _fitting(key: str, shares: list[Share], eztrace: bool) -> list[int]:
    """The one or two sizes that the members' records allow."""
    members = shares[0].on.size
    if names.COLLECTIVES[key] in names.ROOTED:
        return [_rooted(key, shares)]
    if eztrace:
        # It records a call's own count, or the sum of a list of counts.
        blocks = members if key in names.VARYING else 1
        return [_mean(sum(share.received for share in shares), len(shares) * blocks)]
    return [_scan(shares, members)] if "scan" in key else _among_all(key, shares, members)


def settle_sizes(shares: list[Share], *, eztrace: bool) -> None:
    """Gives each collective its size, and notes both where the records leave two."""
    calls: dict[tuple[int, int, str], list[Share]] = defaultdict(list)
    seen: Counter[tuple[int, int]] = Counter()
    for share in sorted(shares, key=lambda share: share.row):
        seen[place := (share.rank.rank, share.on.index)] += 1
        calls[share.on.index, seen[place], share.key].append(share)
    for (_, _, key), parts in calls.items():
        sizes = _fitting(key, parts, eztrace)
        # Most data are numbers of 4 or 8 bytes.
        likely = next((size for size in sizes if size % _WORD == 0), sizes[0])
        for share in parts:
            share.rank.resize(share.row, sizes[0] if key in names.VARYING else likely)
            if sizes[0] != sizes[-1]:
                share.rank.doubt(share.row, sizes[0], sizes[-1])
