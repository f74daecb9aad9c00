"""Counting within groups of rows."""

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def _numbered(values: Numbers) -> Numbers:
    """Values that lie close together, as most do, are numbered without sorting them."""
    least = int(values.min(initial=0))
    span = int(values.max(initial=0)) - least + 1
    if span > 4 * len(values):
        return np.unique(values, return_inverse=True)[1]
    places, occurs = values - least, np.zeros(span, np.bool_)
    occurs[places] = True
    if occurs.all():
        return places
    numbers: Numbers = np.cumsum(occurs) - 1
    return numbers[places]


def groups_of(*columns: Numbers) -> Numbers:
    """Numbers the distinct rows from 0 on, in their sorted order."""
    groups = _numbered(columns[0])
    for codes in map(_numbered, columns[1:]):
        groups = _numbered(groups * (codes.max(initial=0) + 1) + codes)
    return groups


def sorting(groups: Numbers) -> Numbers:
    """The stable order of numbers from 0 on. numpy sorts a narrow type in linear time."""
    return np.argsort(groups.astype(np.min_scalar_type(groups.max(initial=0))), kind="stable")


def turns_in(*columns: Numbers) -> Numbers:
    """For each row, how many equal ones come before it."""
    groups = groups_of(*columns)
    order = sorting(groups)
    counts = np.bincount(groups)
    turns = np.empty_like(groups)
    turns[order] = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    return turns


def largest_in(groups: Numbers, values: Numbers) -> Numbers:
    """For each row, the largest value in its group."""
    largest = np.full(groups.max(initial=0) + 1, np.iinfo(np.int64).min)
    np.maximum.at(largest, groups, values)
    return largest[groups]
