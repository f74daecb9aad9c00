"""Nodes with times of a few picoseconds, for the reference that takes one at a time."""

import numpy as np
from hypothesis import strategies as st

import detour as dt
from detour import _native

PAST, END = -4000, 900


def ps(time):
    return None if time is None else f"{time}ps"


def native(kind, *times):
    return kind(*map(ps, times))._native_source()


@st.composite
def sources(draw, share=0.25):
    kind = draw(st.sampled_from(["periodic", "bursts", "trace", "trace", "poisson", "gaussian"]))
    period = draw(st.integers(12, 130))
    work = draw(st.integers(1, max(int(period * share), 1)))
    if kind == "periodic":
        return native(dt.Periodic, period, work)
    if kind == "bursts":
        pieces = draw(st.integers(1, min(work, 4)))
        gap = draw(st.integers(0, 2))
        return dt.Bursts(ps(period), pieces, ps(work // pieces), ps(gap))._native_source()
    if kind == "poisson":
        return native(dt.Poisson, period, max(work // 2, 1))
    if kind == "gaussian":
        return native(dt.Gaussian, period, draw(st.integers(0, period // 2)), work, work // 3)
    # The last detour touches the first of the next lap, and the others may overlap.
    count = min(work, 4)
    starts = sorted(draw(st.lists(st.integers(0, period - work), min_size=count, max_size=count)))
    rows = [(start, work // count) for start in (0, *starts[2:], period - work // count)]
    return _native.make_source("trace", {"path": ""}, [], np.array(rows, dtype=np.int64), None)


steps = st.lists(
    st.tuples(st.sampled_from([0, 0, 1, 3, 17, 160]), st.sampled_from([0, 1, 1, 2, 5, 30, 140])),
    min_size=8,
    max_size=30,
)
