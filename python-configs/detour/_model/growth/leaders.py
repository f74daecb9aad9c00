"""Lets any rank lead its node, whichever traced rank it plays."""

import dataclasses

import numpy as np

from detour._model.growth.arrays import Numbers
from detour._model.growth.families import Family
from detour._model.growth.routes import Routed
from detour._readers.mpi.table import NO_REQUEST, Column, Kind


def with_leaders_calls(routed: Routed, family: Family, families: list[Family]) -> Routed:
    """Gives every role the collectives of the nodes' leaders. Ranks that do not lead skip them.

    Each goes next to the collective of all ranks, or of a node, that is nearest to it on a leader.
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
    around = anchors(leaders[0])
    after = np.searchsorted(around, led)
    is_late = around[after] - led < led - around[after - 1]
    others = [role for role in range(roles) if role not in leaders]
    places = [np.where(is_late, each[after], each[after - 1] + 1) for each in map(anchors, others)]
    at, twins = np.ravel(places).astype(np.int64), np.tile(led, len(others))
    added = rows[twins]
    added[:, [Column.COMPUTE, Column.REQUEST]] = 0, NO_REQUEST
    return dataclasses.replace(
        routed,
        rows=np.insert(rows, at, added, axis=0),
        owners=np.insert(owners, at, np.repeat(others, len(led))),
        steps=np.insert(routed.steps, at, 0, axis=0),
        in_grid=np.insert(routed.in_grid, at, 0),
    )
