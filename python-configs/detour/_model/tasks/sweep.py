"""Wavefronts over a 2D grid of nodes."""

import dataclasses
import itertools
from collections.abc import Sequence

from detour._base.fields import Count, Size, default
from detour._model.tasks.flat import Edge, Flat, Unit
from detour._model.tasks.generated import Generated

# Around the grid, so that each corner is next to the one before.
_DIRECTIONS = ((1, 1), (1, -1), (-1, -1), (-1, 1))


class Sweep(Generated):
    """Each piece, such as a group of angles, sweeps over the nodes on its own, block by block.

    A task needs its piece's task before it, and the same task of the two nodes upwind.

    Attributes:
        size: What a node passes to each node downwind for one block, shared among its pieces.
        blocks: In each octant.
        octants: 1, 2 or 4 start from that many corners in turn, and 8 from each corner twice.
        shape: The nodes along the two dimensions. Left out, their grid is as even as can be.
    """

    size: Size = default(0)
    _: dataclasses.KW_ONLY
    blocks: Count = 1
    octants: Count = 8
    shape: Sequence[Count] | None = None

    def _check(self) -> None:
        self._require_sides(self.shape, 2)
        if self.octants not in (1, 2, 4, 8):
            self._fail(("octants",), f"a sweep cannot have {self.octants}. Give 1, 2, 4 or 8.")

    def _expand(self, cores: int) -> Flat:
        chain = self.octants * self.blocks
        count = self._count(cores, chain, 3 * chain)
        flat, length, size = Flat(2, self.shape), self._piece(1 / chain), -(-self.size // count)
        for octant, block in itertools.product(range(self.octants), range(self.blocks)):
            x, y = _DIRECTIONS[octant // 2 if self.octants == 8 else octant]
            for piece in range(count):
                task = flat.add(Unit(f"sweep {octant}.{block}.{piece}", length, "accelerator"))
                before = (task - count) % (chain * count)
                flat.edges.append(Edge(before, task, steps=int(task < count)))
                flat.edges += [Edge(task, task, size, 0, way, "mesh") for way in ((x, 0), (0, y))]
        return flat
