"""Counting within groups of rows."""

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def groups_of(*columns: Numbers) -> Numbers:
    """Numbers the distinct rows from 0 on, in their sorted order."""
    groups = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        groups = np.unique(groups * len(values) + codes, return_inverse=True)[1]
    return groups


def turns_in(*columns: Numbers) -> Numbers:
    """For each row, how many equal ones come before it."""
    groups = groups_of(*columns)
    order = np.argsort(groups, kind="stable")
    counts = np.bincount(groups)
    turns = np.empty_like(groups)
    turns[order] = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    return turns


def largest_in(groups: Numbers, values: Numbers) -> Numbers:
    """For each row, the largest value in its group."""
    largest = np.full(groups.max(initial=0) + 1, np.iinfo(np.int64).min)
    np.maximum.at(largest, groups, values)
    return largest[groups]
