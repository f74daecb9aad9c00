"""What collectives can tell of a fabric, as one vector. Each entry is a natural logarithm."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from detour import _native
from detour._engines.fitting.paths import Floats, Measured, rounded, size_class
from detour._engines.fitting.point_to_point import Basis

# The sizes at which a collective's message may cost more than a ping-pong's.
SIZES = np.array([8.0, *(4**power for power in range(4, 11))])
# The ranks of a collective are further apart than those of a ping-pong, and they all send at once.
# Until collectives are measured, that adds this share of `L` to each message.
USUAL_EXTRA = 1 / 3

# What a collective's message takes on top, as a share of a ping-pong's time and plus 1. The first
# entry is a latency, which all sizes pay. The others are what their sizes pay for their bytes.
_BETWEEN, _WITHIN = slice(0, len(SIZES)), slice(len(SIZES), 2 * len(SIZES))
# These are factors on the figures of the basis, but for the last: how much longer than the least
# the NICs take for a message, in units of `_USUAL_MESSAGE` and plus 1.
_REDUCTION, _NIC_BANDWIDTH, _COPY_BANDWIDTH, _NIC_MESSAGE = range(_WITHIN.stop, _WITHIN.stop + 4)
_COUNT = _NIC_MESSAGE + 1
_USUAL_MESSAGE = 0.01
_OF_FIELD: dict[str, slice | int] = {
    "extra_between": _BETWEEN,
    "extra_within": _WITHIN,
    "reduction": _REDUCTION,
    "nic_bandwidth": _NIC_BANDWIDTH,
    "copy_bandwidth": _COPY_BANDWIDTH,
    "nic_rate": _NIC_MESSAGE,
}
_FAR = math.log(1e3)


class Unknowns:
    """Turns vectors into fabrics. Their bounds keep all from being faster than was measured."""

    def __init__(self, basis: Basis, held: Mapping[str, Any]) -> None:
        self._basis, self._given = basis, held
        # One NIC's bandwidth leaves open that of a node, until their number is known too.
        held = self._held = {
            name: value
            for name, value in held.items()
            if name != "nic_bandwidth" or "nics" in held or value is None
        }
        self.usual = np.zeros(_COUNT)
        for path, entries in ((basis.between, _BETWEEN), (basis.within, _WITHIN)):
            if path:
                self.usual[entries.start] = math.log1p(USUAL_EXTRA * path.L / path.latency)
        self.low, self.high = np.zeros(_COUNT), np.full(_COUNT, _FAR)
        self.low[_REDUCTION] = -_FAR
        self.low[_COPY_BANDWIDTH] = math.log(basis.within.bandwidth / basis.copy_bandwidth)
        # A node has a few NICs, each of which one pair of ranks nearly fills.
        self.high[_NIC_BANDWIDTH] = math.log(16)
        free = np.ones(_COUNT, bool)
        for name in held.keys() & _OF_FIELD:
            free[_OF_FIELD[name]] = False
        # What several pairs measured at once is known.
        free[[_NIC_BANDWIDTH, _NIC_MESSAGE]] &= "nic_rate" in basis.assumed
        free[_BETWEEN] &= basis.between is not None
        self.free = np.flatnonzero(free)

    def starts(self) -> list[Floats]:
        """A limit that nothing reaches has no slope, so the second start has tighter ones."""
        tight = self.usual.copy()
        tight[_NIC_MESSAGE] = math.log(10)
        tight[_COPY_BANDWIDTH] = self.low[_COPY_BANDWIDTH] / 2
        return [self.usual, np.where(np.isin(range(_COUNT), self.free), tight, self.usual)]

    def priors(self, vector: Floats) -> Floats:
        """Residuals that draw it to the usual values, and neighbouring sizes to each other."""
        change = vector - self.usual
        steps = np.concatenate([np.diff(change[part][1:]) for part in (_BETWEEN, _WITHIN)])
        return np.concatenate([0.03 * change, 0.1 * steps])

    def settled(self, vector: Floats) -> tuple[Floats, set[str]]:
        """With the usual values for the fields that it hardly moves, and the names of those."""
        moved, vector = np.abs(vector - self.usual) > 0.03, vector.copy()
        untold = {name for name, entries in _OF_FIELD.items() if not moved[entries].any()}
        for name in untold:
            vector[_OF_FIELD[name]] = self.usual[_OF_FIELD[name]]
        return vector, untold

    @staticmethod
    def _extra(path: Measured, entries: Floats) -> list[tuple[int, float, float]]:
        """Each size, its latency, and its time a byte."""
        latency, *times = (np.expm1(entries) * path.trip.at(SIZES)).tolist()
        pairs = zip(map(int, SIZES), [0, *times], strict=True)
        return [(size, latency, time / (size - 1)) for size, time in pairs]

    def _figures(self, vector: Floats) -> dict[str, float]:
        """In microseconds, for a byte or for a message."""
        basis, factors = self._basis, np.exp(vector)
        least = 1 / basis.nic_rate if basis.nic_rate else 0
        message = least + (factors[_NIC_MESSAGE] - 1) * _USUAL_MESSAGE
        return {
            "nic_byte": basis.nic_bandwidth and 1 / (basis.nic_bandwidth * factors[_NIC_BANDWIDTH]),
            "nic_message": min(message, basis.between.small_gap) if basis.between else 0,
            "memory_byte": 1 / (basis.copy_bandwidth * factors[_COPY_BANDWIDTH]),
            "reduction": basis.reduction * factors[_REDUCTION],
        }

    def apply(self, vector: Floats, network: _native.Network) -> None:
        """Sets those of `fields` that are not held. It is many times as fast, for a search."""
        names = ("nic_bandwidth", "nic_rate", "copy_bandwidth", "reduction")
        for name, (key, value) in zip(names, self._figures(vector).items(), strict=True):
            if name not in self._held:
                setattr(network, key, value * 1e6)
        if self._basis.between and "extra_between" not in self._held:
            rows = self._extra(self._basis.between, vector[_BETWEEN])
            network.set_extra_between([(s, round(L * 1e6), 0, 0, G * 1e6, 0) for s, L, G in rows])
        if "extra_within" not in self._held:
            rows = self._extra(self._basis.within, vector[_WITHIN])
            network.set_extra_within([(s, round(L * 1e6), 0, 0, 0, O * 1e6) for s, L, O in rows])

    def fields(self, vector: Floats) -> dict[str, Any]:
        """Those of a `Fabric`, with the held ones."""
        figures, basis = self._figures(vector), self._basis
        fields: dict[str, Any] = {
            "reduction": rounded(figures["reduction"] / 1e6),
            "copy_bandwidth": rounded(1e6 / figures["memory_byte"]),
        }
        paths = [("extra_within", "O", basis.within, _WITHIN)]
        if basis.between:
            paths.append(("extra_between", "G", basis.between, _BETWEEN))
            total = 1 / figures["nic_byte"]
            each = self._given.get("nic_bandwidth") or 1e6 * basis.between.bandwidth
            nics = fields["nics"] = self._given.get("nics", max(round(1e6 * total / each), 1))
            fields["nic_bandwidth"] = rounded(1e6 * total / nics)
            if figures["nic_message"] > _USUAL_MESSAGE / 100:
                fields["nic_rate"] = rounded(1e6 / figures["nic_message"] / nics)
        for name, term, path, entries in paths:
            # Less than a femtosecond a byte is what is left of rounding.
            rows = [(s, L, round(each, 9)) for s, L, each in self._extra(path, vector[entries])]
            classes = [size_class(size, L=L, **{term: each}) for size, L, each in rows]
            same = all(each.replace(size=classes[0].size) == classes[0] for each in classes)
            fields[name] = classes[:1] if same else classes
        return fields | dict(self._given)
