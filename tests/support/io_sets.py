"""The ten scenarios of Aupy, Gainaru and Le Fèvre, and generated ones."""

import numpy as np
from hypothesis import strategies as st

from detour import storage

PLATFORM = storage.Platform(640, "0.01GB/s", "3GB/s")


def io_scenario(data, number):
    """The platform and the jobs, each of which runs for about 100 times the longest instance."""
    compute, volume, processes = np.loadtxt(data(f"io-scenarios/set{number}"), ndmin=2).T
    compute, volume, nodes = compute * 64, volume * 1e9, (processes / 64).astype(int)
    lengths = compute + volume / np.minimum(nodes * 1e7, 3e9)
    counts = np.round(100 * lengths.max() / lengths).astype(int)
    return PLATFORM, [storage.Job(*row) for row in zip(nodes, compute, volume, counts, strict=True)]


@st.composite
def workloads(draw, buffers=True):
    """Whole numbers, so that ties are common."""
    jobs = []
    for _ in range(draw(st.integers(1, 6))):
        count = draw(st.integers(1, 6))
        compute, volume = (
            draw(amounts | st.lists(amounts, min_size=count, max_size=count))
            for amounts in (st.integers(1, 9), st.integers(0, 60))
        )
        nodes, release = draw(st.integers(1, 20)), draw(st.sampled_from([0, 0, 3, 7]))
        jobs.append(storage.Job(nodes, compute, volume, count, release))
    bandwidth = draw(st.integers(1, 30))
    buffer = st.builds(storage.BurstBuffer, st.integers(1, 80), st.sampled_from([None, 35]))
    buffer = draw(st.none() | buffer) if buffers else None
    return storage.Platform(sum(job.nodes for job in jobs), 1, bandwidth, buffer), jobs
