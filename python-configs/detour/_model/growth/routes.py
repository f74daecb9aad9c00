"""A trace's rows with routes in the place of peers, as motifs/mpi/seating.hpp follows them."""

import dataclasses

import numpy as np

from detour._model.growth.arrays import Numbers, groups_of
from detour._model.growth.shapes import Sides
from detour._readers.mpi.table import ANY, Column, Kind

IN_THE_GRID = -1  # in the place of a route's role


@dataclasses.dataclass(frozen=True)
class Routed:
    """The rows of all roles, and the way from each message's rank to its peer."""

    rows: Numbers
    owners: Numbers  # the role of each row
    steps: Numbers  # for each row, those to its peer along each axis
    in_grid: Numbers  # for each row, 1 if they are steps between ranks, and 0 if between copies
    sides: Sides
    periodic: tuple[bool, ...]

    def numbered(self) -> tuple[Numbers, Numbers]:
        """The rows with the number of a route as their peer, and the routes."""
        rows = self.rows.copy()
        roles = np.where(self.in_grid, IN_THE_GRID, rows[:, Column.PEER])
        is_message = np.isin(rows[:, Column.KIND], (Kind.ISEND, Kind.IRECV))
        aimed = np.flatnonzero(is_message & (rows[:, Column.PEER] != ANY))
        columns = [column[aimed] for column in (roles, *self.steps.T)]
        rows[aimed, Column.PEER] = numbers = groups_of(*columns)
        examples = np.empty(numbers.max(initial=-1) + 1, np.int64)
        examples[numbers] = np.arange(len(numbers))
        return rows, np.column_stack([column[examples] for column in columns])
