"""What a message costs on a Fabric, and who shares a node with it, as the manual states them."""

import itertools
from collections import Counter
from fractions import Fraction
from typing import NamedTuple

import numpy as np

import detour as dt
from detour._base.units import exact_picoseconds


class Cost(NamedTuple):
    overhead: int
    sending: int
    handling: int
    streaming: int
    gap: int
    latency: int


def exact(seconds):
    return Fraction(exact_picoseconds(seconds))


def terms(classes, size):
    """L, o, g, xG and xO."""

    def own(each, size):
        x = max(size - 1, 0)
        return np.array(
            [*map(exact, (each.L, each.o, each.g)), x * exact(each.G), x * exact(each.O)]
        )

    if not classes:
        return np.array([Fraction()] * 5)
    for low, high in itertools.pairwise(classes):
        if low.size <= size < high.size:
            part = Fraction(size - low.size, high.size - low.size)
            return (1 - part) * own(low, low.size) + part * own(high, high.size)
    return own(classes[0] if size < classes[0].size else classes[-1], size)


class Prices:
    def __init__(self, machine):
        self.net, self.per_node = machine.network, machine.ranks_per_node
        if isinstance(self.net, dt.LogGOPS):
            five = {name: getattr(self.net, name) for name in "LogGO"}
            self.net = dt.Fabric([dt.SizeClass(**five)], S=self.net.S)
        self.nics = (machine.node and machine.node.nics) or self.net.nics

    def near(self, sender, receiver):
        return bool(self.net.within) and sender // self.per_node == receiver // self.per_node

    def crowd(self, messages):
        """By the bytes and by the messages through the NICs, and by the bytes that are copied."""
        loads = [Counter(), Counter(), Counter()]
        for sender, receiver, size, *_ in messages:
            if self.near(sender, receiver):
                loads[2]["in", receiver] += size
                continue
            for end in (("out", sender), ("in", receiver)):
                loads[0][end] += size
                loads[1][end] += 1
        crowd = []
        for by_rank in loads:
            by_node = Counter()
            for (way, rank), load in by_rank.items():
                by_node[way, rank // self.per_node] += load
            most = max(by_rank.values(), default=0)
            crowd.append(Fraction(float(np.float32(max(by_node.values()) / most))) if most else 1)
        return crowd

    def cost(self, near, size, reduces, crowd, collective):
        net, x = self.net, max(size - 1, 0)
        found = terms(net.within if near else net.between, size)
        if collective:
            found = found + terms(net.extra_within if near else net.extra_between, size)
        latency, overhead, gap, wire, copy = found

        def each(speed, count=1):
            return 10**12 / Fraction(speed * count) if speed else 0

        turn = 0 if near else each(net.nic_rate, self.nics)
        if near:
            copy = max(copy, crowd[2] * x * each(net.copy_bandwidth))
        else:
            shared = crowd[0] * x * each(net.nic_bandwidth, self.nics)
            wire = max(wire, shared, (crowd[1] - 1) * turn)
        latency, overhead, gap, wire, copy, reducing, turns = (
            int(time + Fraction(1, 2))
            for time in (
                *(latency, overhead, gap, wire, copy),
                *(reduces * size * exact(net.reduction), crowd[1] * turn),
            )
        )
        handling = overhead + copy + reducing
        streaming = max(wire, copy) - copy
        return Cost(
            overhead, 0 if near else copy, handling, streaming, max(gap + wire, turns), latency
        )
