"""Random workloads, after section 4 of Gainaru and others (INRIA report 8519, 2014)."""

import dataclasses
import math
import random
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

from detour._base.description import Description
from detour._base.errors import DetourError, argument
from detour._base.fields import Index, Time, default, read_with, whole_number
from detour._base.units import _amount
from detour._model.storage.model import MOST_JOBS, Amounts, Job, Platform

INTREPID_NODES = 40_960
# The fewest and the most nodes of each class on Intrepid.
_CLASSES = {"small": (1, 1284), "large": (1285, 4584), "very_large": (4585, INTREPID_NODES)}
_MOST_DRAWN = 5 * 10**6


def _ratio(value: object) -> float:
    """Like a share, but it may pass 100%."""
    ratio = _amount(value, {"%": Decimal("0.01"), "": Decimal(1)}, "a ratio", '0.2 or "20%"')
    if ratio > 10:
        raise DetourError(f'{value!r:.60} is over 1000%. Write 20% as 0.2 or "20%".')
    return float(ratio)


if TYPE_CHECKING:
    from detour._base.fields import Share as Ratio
else:
    Ratio = Annotated[float, read_with(_ratio)]


def _stream(*key: object) -> random.Random:
    """Python promises the same `random()` for a seed in all versions, and nothing else is used."""
    stream = random.Random()
    stream.seed("/".join(map(str, key)), version=2)
    return stream


def _varied(mean: float, sensibility: float, count: int, *key: object) -> Amounts:
    if sensibility == 0 or mean == 0:
        return mean
    least, draw = mean / (1 + sensibility / 2), _stream(*key).random
    return tuple(least * (1 + sensibility * draw()) for _ in range(count))


def _filling(limits: list[tuple[int, int]], places: list[float], nodes: int) -> list[int]:
    """Sizes at these places within their limits, all moved towards one end to sum to `nodes`."""
    drawn = [low + (high - low) * place for (low, high), place in zip(limits, places, strict=True)]
    total = math.fsum(drawn)
    ends = [low if total > nodes else high for low, high in limits]
    way = min((nodes - total) / (sum(ends) - total), 1) if sum(ends) != total else 0
    exact = [size + (end - size) * way for size, end in zip(drawn, ends, strict=True)]
    sizes = [max(int(size), low) for size, (low, _) in zip(exact, limits, strict=True)]
    growing = [i for i, size in enumerate(sizes) if size < limits[i][1]]
    for i in sorted(growing, key=lambda i: sizes[i] - exact[i])[: max(nodes - sum(sizes), 0)]:
        sizes[i] += 1
    return sizes


class Mix(Description):
    """Random jobs that start together and divide a platform between them.

    Attributes:
        small: How many jobs have up to 1,284 of each 40,960 nodes.
        large: How many have more, up to 4,584.
        very_large: How many have more than that.
        io_ratio: The mean of a job's time for I/O, alone on the platform, over its computation.
            Each job draws its own, from half of this to one and a half times it.
        compute: The mean computation of an instance. Each job draws its own in the same way.
        duration: About how long each job would take alone, which sets its instances.
        compute_sensibility: With x, a job's computations are uniform from some w to w (1 + x).
        volume_sensibility: The same for its volumes.
    """

    _: dataclasses.KW_ONLY
    small: Index = 0
    large: Index = 0
    very_large: Index = 0
    io_ratio: Ratio = default(0.2)
    compute: Time = default("10min")
    duration: Time = default("10h")
    compute_sensibility: Ratio = default(0)
    volume_sensibility: Ratio = default(0)

    def _check(self) -> None:
        count = self.small + self.large + self.very_large
        if not 0 < count <= MOST_JOBS:
            self._fail(
                (), f"it has {count:,} jobs. Give 1 to {MOST_JOBS:,} small, large or very_large."
            )
        if self.compute == 0:
            self._fail(("compute",), "it is 0. Give more.")
        if self.duration < self.compute:
            self._fail(("duration",), "it is shorter than `compute`. Give a longer one.")
        most = _MOST_DRAWN if self.compute_sensibility or self.volume_sensibility else 10**8
        if count * self.duration / self.compute > most:
            self._fail(("duration",), f"the jobs would have over {most:,} instances. Shorten it.")

    def jobs(self, platform: Platform, seed: int = 0) -> list[Job]:
        """One draw of the mix. The same seed gives the same jobs everywhere."""
        if not isinstance(platform, Platform):
            raise DetourError(f"platform: {platform!r:.60} is no storage.Platform. Build one.")
        seed = argument("seed", whole_number, seed, 0, 2**63 - 1)
        return self._drawn(platform, seed, platform.nodes)

    def _drawn(self, platform: Platform, seed: int, free: int) -> list[Job]:
        names, limits = [], []
        for kind, (low, high) in _CLASSES.items():
            fewest = (low - 1) * platform.nodes // INTREPID_NODES + 1
            most = max(high * platform.nodes // INTREPID_NODES, fewest)
            names += [f"{kind.replace('_', ' ')} {i + 1}" for i in range(getattr(self, kind))]
            limits += [(fewest, most)] * getattr(self, kind)
        if (needed := sum(low for low, _ in limits)) > free:
            raise DetourError(
                f"the mix needs at least {needed:,} nodes, and {max(free, 0):,} of the platform's "
                f"{platform.nodes:,} are free. Give it fewer or smaller jobs."
            )
        streams = [_stream(seed, name) for name in names]
        sizes = _filling(limits, [stream.random() for stream in streams], free)
        jobs = []
        for name, nodes, stream in zip(names, sizes, streams, strict=True):
            compute = self.compute * (0.5 + stream.random())
            transfer = compute * self.io_ratio * (0.5 + stream.random())
            # A burst buffer is left out, so that platforms with and without one get the same jobs.
            volume = transfer * min(nodes * platform.node_bandwidth, platform.bandwidth)
            count = max(round(self.duration / (compute + transfer)), 1)
            computes = _varied(compute, self.compute_sensibility, count, seed, name, "compute")
            volumes = _varied(volume, self.volume_sensibility, count, seed, name, "volume")
            jobs.append(Job(nodes, computes, volumes, count, name=name))
        return jobs
