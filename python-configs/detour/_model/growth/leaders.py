"""Lets any rank lead its node, whichever traced rank it plays."""

import dataclasses

import numpy as np

from detour._model.growth.arrays import Numbers, largest_in
from detour._model.growth.families import Family
from detour._model.growth.routes import Routed
from detour._readers.mpi.table import NO_REQUEST, Column, Kind


def with_leaders_calls(routed: Routed, family: Family, families: list[Family]) -> Routed:
    """Gives every role the collectives of the nodes' leaders. Ranks that do not lead skip them.

    Between two collectives that all ranks make, each comes after the same share of a role's other
    calls as on a leader, and after as much of the computation there.
    """
    rows, owners = routed.rows, routed.owners
    ((index, leaders),) = family.parts.items()
    roles = int(owners[-1]) + 1
    common = [
        part
        for each in families
        if sum(map(len, each.parts.values())) == roles
        and (each.rule == "node" or len(each.parts) == 1)
        for part in each.parts
    ]
    meets = rows[:, Column.KIND] >= Kind.BARRIER
    is_common = meets & np.isin(rows[:, Column.COMMUNICATOR], common)

    def anchors(role: int) -> Numbers:
        """Its common collectives, between the row before its first and its last."""
        own = np.flatnonzero(owners == role)
        return np.concatenate([own[:1] - 1, own[is_common[own]], own[-1:]])

    led = np.flatnonzero(meets & (rows[:, Column.COMMUNICATOR] == index) & (owners == leaders[0]))
    is_call = rows[:, Column.KIND] != Kind.COMPUTE
    is_call[meets & (rows[:, Column.COMMUNICATOR] == index)] = False
    calls, before = np.flatnonzero(is_call), np.cumsum(is_call) - is_call
    around = anchors(leaders[0])
    after = np.searchsorted(around, led)
    first, last = before[around[after - 1] + 1], before[around[after]]
    share = (before[led] - first) / np.maximum(last - first, 1)

    def places(role: int) -> Numbers:
        own = anchors(role)
        start = own[after - 1] + 1
        passed = np.rint(share * (before[own[after]] - before[start])).astype(np.int64)
        return np.where(passed > 0, np.append(calls, 0)[before[start] + passed - 1] + 1, start)

    others = [role for role in range(roles) if role not in leaders]
    at = np.ravel([places(role) for role in others]).astype(np.int64)
    added = rows[np.tile(led, len(others))]
    # They take their computation from the row that they come before, as far as it has any.
    wanted = added[:, Column.COMPUTE]
    begins = np.cumsum(wanted) - wanted
    begins += largest_in(at, -begins)
    room = rows[at, Column.COMPUTE]
    added[:, Column.COMPUTE] = np.minimum(begins + wanted, room) - np.minimum(begins, room)
    added[:, Column.REQUEST] = NO_REQUEST
    rows = rows.copy()
    np.subtract.at(rows[:, Column.COMPUTE], at, added[:, Column.COMPUTE])
    return dataclasses.replace(
        routed,
        rows=np.insert(rows, at, added, axis=0),
        owners=np.insert(owners, at, np.repeat(others, len(led))),
        steps=np.insert(routed.steps, at, 0, axis=0),
        in_grid=np.insert(routed.in_grid, at, 0),
    )
