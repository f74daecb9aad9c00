"""Merlin's topologies. Whatever is left out is sized from the number of nodes."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any, ClassVar

from detour._base.description import Description, plain_name
from detour._base.errors import suggestion
from detour._base.fields import Count


@dataclasses.dataclass(frozen=True)
class Layout:
    """A topology with every size settled, in the terms of Merlin's Python."""

    template: str
    parameters: dict[str, Any]
    endpoints: int
    routers: int
    nodes_per_router: int


def _ceil_divide(total: int, parts: int) -> int:
    return -(-total // parts)


def _ceil_root(number: int, degree: int) -> int:
    return next(root for root in itertools.count(1) if root**degree >= number)


def _near_cube(routers: int, dimensions: int) -> tuple[int, ...]:
    """The smallest grid with room for `routers` whose sides differ by at most a factor of two."""
    side = _ceil_root(routers, dimensions)
    sides = range(max(side // 2, 1), 2 * side + 1)
    grids = (
        sorted((*rest, _ceil_divide(routers, math.prod(rest))), reverse=True)
        for rest in itertools.combinations_with_replacement(sides, dimensions - 1)
    )
    best = min((g for g in grids if g[0] <= 2 * g[-1]), key=lambda g: (math.prod(g), g[0]))
    return tuple(best)


def _grid(template: str, shape: Sequence[int], width: int, nodes_per_router: int) -> Layout:
    # Merlin cannot link a router to itself, which a side of 1 would need.
    sides = [side for side in shape if side > 1] or [2]
    parameters = {
        "shape": "x".join(map(str, sides)),
        "width": "x".join([str(width)] * len(sides)),
        "local_ports": nodes_per_router,
    }
    return Layout(
        template,
        parameters,
        math.prod(shape) * nodes_per_router,
        math.prod(sides),
        nodes_per_router,
    )


class Topology(Description, family=True):
    """How the routers are wired."""

    _routings: ClassVar[dict[str, str]]  # ours, the fixed one first, and Merlin's name for each

    def _check(self) -> None:
        routing = vars(self)["routing"]
        for ours, merlins in self._routings.items():
            if plain_name(routing) in (plain_name(ours), plain_name(merlins)):
                self._set("routing", ours)
                break
        else:
            problem = f"there is no {routing!r:.60}. {suggestion(routing, self._routings)}"
            self._fail(("routing",), problem)
        if vars(self).get("shape") == ():
            self._fail(("shape",), "it is empty. Give the routers along each side, such as (8, 8).")

    @property
    def _keeps_order(self) -> bool:
        """Whether all packets between two nodes take one route."""
        return bool(vars(self)["routing"] == next(iter(self._routings)))

    def _layout(self, nodes: int) -> Layout:
        raise NotImplementedError


class Torus(Topology):
    """A grid whose edges wrap around.

    Attributes:
        shape: The routers along each side. Left out, it is as near a cube as fits.
        width: The parallel links between neighbours.
    """

    shape: Sequence[Count] | None = None
    nodes_per_router: Count = 1
    width: Count = 1
    routing: str = "dimension-order"

    _routings: ClassVar = {"dimension-order": "DOR"}

    def _layout(self, nodes: int) -> Layout:
        shape = self.shape or _near_cube(_ceil_divide(nodes, self.nodes_per_router), 3)
        return _grid("topoTorus", shape, self.width, self.nodes_per_router)


class HyperX(Topology):
    """A grid in which each router is linked to all others in its row, column and so on.

    Attributes:
        shape: The routers along each side. Left out, it is near a square.
        nodes_per_router: Left out, about as many as there are routers along a side.
        width: The parallel links between two routers.
        routing: "dimension-order", "minimal-adaptive", "valiant", "doal" or "vdal".
    """

    shape: Sequence[Count] | None = None
    nodes_per_router: Count | None = None
    width: Count = 1
    routing: str = "dimension-order"

    _routings: ClassVar = {
        "dimension-order": "DOR",
        "minimal-adaptive": "MIN-A",
        "valiant": "valiant",
        "doal": "DOAL",
        "vdal": "VDAL",
    }

    def _layout(self, nodes: int) -> Layout:
        usual = _ceil_divide(nodes, math.prod(self.shape)) if self.shape else _ceil_root(nodes, 3)
        per_router = self.nodes_per_router or usual
        shape = self.shape or _near_cube(_ceil_divide(nodes, per_router), 2)
        layout = _grid("topoHyperX", shape, self.width, per_router)
        layout.parameters["algorithm"] = self._routings[self.routing]
        return layout


class FatTree(Topology):
    """A folded Clos network.

    Attributes:
        down: A router's links downward, level by level from the nodes up. Left out, the tree has
            as few levels as `radix` allows.
        up: A router's links upward, for all levels but the top. Left out, they equal `down`, which
            gives full bisection bandwidth.
        radix: The most ports that a router may have where `down` is left out.
        routing: "deterministic" or "adaptive".
    """

    down: Sequence[Count] | None = None
    up: Sequence[Count] | None = None
    radix: Count = 36
    routing: str = "deterministic"

    _routings: ClassVar = {"deterministic": "deterministic", "adaptive": "adaptive"}

    def _check(self) -> None:
        super()._check()
        if self.radix < 4:
            self._fail(("radix",), "it is too small for a tree. Give 4 or more.")
        if self.down is not None and len(self.down) < 2:
            self._fail(("down",), "Merlin needs two levels or more. Give one number for each.")
        if self.up is not None and len(self.up) + 1 != len(self.down or ()):
            self._fail(("up",), "it needs one number fewer than down. Give both accordingly.")

    def _layout(self, nodes: int) -> Layout:
        down = self.down
        if down is None:
            below = next(n for n in itertools.count(1) if 2 * (self.radix // 2) ** (n + 1) >= nodes)
            half = max(_ceil_root(_ceil_divide(nodes, 2), below + 1), 2)
            down = [half] * below + [max(_ceil_divide(nodes, half**below), 2)]
        up = self.up or down[:-1]
        levels = [f"{d},{u}" for d, u in zip(down, up, strict=False)] + [str(down[-1])]
        parameters = {"shape": ":".join(levels), "routing_alg": self.routing}
        routers = sum(math.prod(down[i + 1 :]) * math.prod(up[:i]) for i in range(len(down)))
        return Layout("topoFatTree", parameters, math.prod(down), routers, down[0])


class Dragonfly(Topology):
    """Groups of fully linked routers, with links between every two groups.

    Left out, the sizes are those of a balanced dragonfly: twice as many routers in a group as
    nodes on a router, and as many global links on a router as nodes.

    Attributes:
        global_links: The links between one pair of groups.
        routing: "minimal", "minimal-adaptive", "adaptive-local", "ugal" or "valiant".
    """

    groups: Count | None = None
    routers_per_group: Count | None = None
    nodes_per_router: Count | None = None
    global_links: Count | None = None
    routing: str = "minimal"

    _routings: ClassVar = {
        "minimal": "minimal",
        "minimal-adaptive": "min-a",
        "adaptive-local": "adaptive-local",
        "ugal": "ugal",
        "valiant": "valiant",
    }

    def _check(self) -> None:
        super()._check()
        if self.groups == 1:
            self._fail(("groups",), "one group is no dragonfly. Give 2 or more, or use HyperX.")

    def _layout(self, nodes: int) -> Layout:
        def capacity(hosts: int) -> int:
            group = hosts * (self.routers_per_group or 2 * hosts)
            return group * (self.groups or group + 1)

        hosts = self.nodes_per_router or next(h for h in itertools.count(1) if capacity(h) >= nodes)
        fitting = _ceil_divide(nodes, hosts * self.groups) if self.groups else 2 * hosts
        routers = self.routers_per_group or fitting
        # Indirect routes need a third group to pass through.
        least = 2 if self.routing == "minimal" else 3
        groups = self.groups or max(_ceil_divide(nodes, hosts * routers), least)
        parameters = {
            "hosts_per_router": hosts,
            "routers_per_group": routers,
            "num_groups": groups,
            "intergroup_links": self.global_links or max(hosts * routers // (groups - 1), 1),
            "algorithm": self._routings[self.routing],
        }
        return Layout(
            "topoDragonFly", parameters, groups * routers * hosts, groups * routers, hosts
        )
