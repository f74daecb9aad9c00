"""Ready-made parts of experiments. Each names the source of its numbers."""

from detour.presets._machines import blue_gene_q, chama, exascale, small_cluster
from detour.presets._networks import altix, bgp_cnl, bgp_zeptoos, chic, xt4
from detour.presets._skeletons import (
    amg,
    comd,
    cth,
    hpccg,
    lammps_crack,
    lammps_lj,
    lulesh,
    pop,
    sweep3d,
)
from detour.presets._workloads import (
    bonds,
    chester_noise,
    muzia_noise,
    predata,
    redsky_noise,
    volta_noise,
)

__all__ = [
    "altix",
    "amg",
    "bgp_cnl",
    "bgp_zeptoos",
    "blue_gene_q",
    "bonds",
    "chama",
    "chester_noise",
    "chic",
    "comd",
    "cth",
    "exascale",
    "hpccg",
    "lammps_crack",
    "lammps_lj",
    "lulesh",
    "muzia_noise",
    "pop",
    "predata",
    "redsky_noise",
    "small_cluster",
    "sweep3d",
    "volta_noise",
    "xt4",
]
