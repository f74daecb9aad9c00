"""A fabric with round numbers, and generated ones."""

from hypothesis import strategies as st

import detour as dt
from support.studies import ps

# A small message takes 2 µs between nodes and 0.4 µs within one. A byte takes 0.1 ns on either.
ROUND = dt.Fabric(
    between=[dt.SizeClass(L="1.6us", o="0.2us", G="0.1ns")],
    within=[dt.SizeClass(L="0.2us", o="0.1us", O="0.1ns")],
    nic_bandwidth="10GB/s",
    copy_bandwidth="40GB/s",
)

# Sizes that are a power of two apart keep the lines between them exact in floating point.
_times = st.sampled_from([0, 1, 7, 40]).map(ps)
_per_byte = st.sampled_from([0, "0.25ps", "2ps"])
_classes = st.builds(dt.SizeClass, L=_times, o=_times, g=_times, G=_per_byte, O=_per_byte)
_paths = st.builds(
    lambda classes: [
        each.replace(size=size) for each, size in zip(classes, (2, 18, 82), strict=False)
    ],
    st.lists(_classes, min_size=1, max_size=3),
)
_bandwidths = st.sampled_from([None, 1e12, 2.5e11])
fabrics = st.builds(
    dt.Fabric,
    between=_paths,
    within=_paths,
    extra_between=st.just(()) | _paths,
    extra_within=st.just(()) | _paths,
    nics=st.sampled_from([1, 2]),
    nic_bandwidth=_bandwidths,
    nic_rate=st.sampled_from([None, 6.25e10]),
    copy_bandwidth=_bandwidths,
    reduction=_per_byte,
    S=st.sampled_from([4, 65535]),
    library=st.sampled_from(["openmpi", "mpich"]),
    node_aware=st.booleans(),
)


def on(network, nodes, ranks_per_node, *phases, iterations=1, **more):
    machine = dt.Machine(nodes, ranks_per_node=ranks_per_node, network=network)
    return dt.Experiment(machine, dt.Loop(phases, iterations), **more)


def microseconds(experiment):
    return dt.run(experiment, baseline=False).runtime * 1e6
