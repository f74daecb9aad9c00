"""Skeletons: the order of an application's messages and collectives, with even computation.

Sizes are one rank's, so more ranks scale weakly. `compute` is a rank's CPU time in one iteration;
left out, it is in proportion to the size.
"""

import math

from detour._base.errors import argument
from detour._base.fields import whole_number
from detour._base.units import parse_time
from detour._model.apps import Loop
from detour._model.collectives import Allreduce, Barrier, Broadcast
from detour._model.phases import Compute, Halo, Repeat, Wavefront

_DOUBLE = 8
_INTEGER = 4
_VECTOR = 3 * _DOUBLE
# The cutoff and the skin of both LAMMPS inputs, in Lennard-Jones units.
_GHOST_DEPTH = 2.5 + 0.3


def _count(name: str, value: object, most: int = 10**9) -> int:
    return argument(name, whole_number, value, 1, most)


def _edge(cells: object) -> int:
    return _count("cells", cells, 10**4)


def _seconds(compute: float | str | None, assumed: float) -> float:
    return assumed if compute is None else argument("compute", parse_time, compute)


def _compute(seconds: float) -> Compute:
    return Compute(round(seconds, 12))


def _ghosts(atoms: int, density: float, dimensions: int) -> int:
    """The atoms within the ghost depth of one face of a cubic or square subdomain."""
    side = math.pow(atoms / density, 1 / dimensions)
    return math.ceil(density * _GHOST_DEPTH * side ** (dimensions - 1))


def lammps_lj(
    iterations: int = 5, *, atoms: int = 32_000, compute: float | str | None = None
) -> Loop:
    """A skeleton of the Lennard-Jones melt of LAMMPS. An iteration is 20 time steps.

    A step sends positions out and forces back, one dimension after another (LAMMPS's
    `doc/src/Developer_par_comm.rst`). Every 20th step also moves atoms between ranks, with no check
    and so no collective. The density, the cutoff and the 32,000 atoms are those of `bench/in.lj`.

    Assumed: 0.5 us for each atom and step, that a hundredth of the ghosts move with 88 bytes each,
    and one allreduce for output in each iteration.
    """
    atoms = _count("atoms", atoms)
    ghosts = _ghosts(atoms, 0.8442, 3)
    halo = Halo(ghosts * _VECTOR, staged=True)
    step = [halo, _compute(_seconds(compute, 20 * atoms * 0.5e-6) / 20), halo]
    move = Halo(math.ceil(ghosts / 100) * 88, staged=True)
    return Loop([Repeat(step, 19), move, *step, Allreduce(_DOUBLE)], iterations)


def lammps_crack(
    iterations: int = 100, *, atoms: int = 8_141, compute: float | str | None = None
) -> Loop:
    """A skeleton of the 2D crack of LAMMPS. An iteration is 50 time steps.

    Steps exchange as in `lammps_lj`, in two dimensions and with open ends. As in
    `examples/crack/in.crack`, every step from the fifth after a rebuild of the neighbour lists asks
    all ranks whether the next is due, and a rebuild fits the box to the atoms. That input has 8,141
    atoms, and rebuilds 100 times in 5,000 steps.

    Assumed: that the rebuilds are evenly spaced, 0.1 us for each atom and step, and that a
    hundredth of the ghosts move with 88 bytes each.
    """
    atoms = _count("atoms", atoms)
    ghosts = _ghosts(atoms, 0.93, 2)
    halo = Halo(ghosts * _VECTOR, dimensions=2, periodic=False, staged=True)
    step = [halo, _compute(_seconds(compute, 50 * atoms * 0.1e-6) / 50), halo]
    move = Halo(math.ceil(ghosts / 100) * 88, dimensions=2, periodic=False, staged=True)
    check, box = Allreduce(_INTEGER), Allreduce(2 * _VECTOR)
    return Loop([Repeat(step, 4), Repeat([check, *step], 45), check, box, move, *step], iterations)


def cth(iterations: int = 10, *, cells: int = 80, compute: float | str | None = None) -> Loop:
    """A skeleton of the shock code CTH. An iteration is a time step on `cells`³ cells.

    CTH passes messages between the blocks of an Eulerian mesh (Kimsey, Schraml and Hertel,
    "Scalable computations in penetration mechanics", 1998), and its collectives are frequent
    (section 3.6 of Mondragon's dissertation).

    Every number is assumed: 19 exchanges of 40 variables over the six faces in a step, five
    allreduces after each, and 10 us for each cell and step.
    """
    cells = _edge(cells)
    work = _compute(_seconds(compute, cells**3 * 10e-6) / (19 * 5))
    halo = Halo(40 * cells**2 * _DOUBLE, periodic=False, staged=True)
    return Loop([Repeat([halo, *[work, Allreduce(_DOUBLE)] * 5], 19)], iterations)


def hpccg(iterations: int = 150, *, cells: int = 64, compute: float | str | None = None) -> Loop:
    """A skeleton of HPCCG. An iteration is one of conjugate gradients, on `cells`³ rows.

    It has a dot product, an exchange for the matrix product and a second dot product (`HPCCG.cpp`
    of Mantevo's HPCCG).

    Assumed: ranks stacked in one dimension, and 40 ns for each row and iteration, of which the
    matrix product takes 80%.
    """
    cells = _edge(cells)
    seconds = _seconds(compute, cells**3 * 40e-9)
    vectors, dot = _compute(0.1 * seconds), Allreduce(_DOUBLE)
    halo = Halo(cells**2 * _DOUBLE, dimensions=1, periodic=False)
    return Loop([vectors, dot, vectors, halo, _compute(0.8 * seconds), dot], iterations)


def lulesh(iterations: int = 100, *, cells: int = 30, compute: float | str | None = None) -> Loop:
    """A skeleton of LULESH. An iteration is a time step on `cells`³ elements.

    An allreduce picks the step. Three forces and then six positions and velocities of each boundary
    node go to 26 neighbours, and three gradients of each boundary element to six (`lulesh.cc` of
    LLNL's LULESH). LULESH sends the positions one way only, and the skeleton sends them both ways.

    Assumed: 1 us for each element and step, split 60:5:15:20 around the exchanges.
    """
    cells = _edge(cells)
    seconds = _seconds(compute, cells**3 * 1e-6)

    def nodal(fields: int) -> Halo:
        node, edge = fields * _DOUBLE, cells + 1
        return Halo(
            node * edge**2, periodic=False, corners=True, edge_size=node * edge, corner_size=node
        )

    return Loop(
        [
            Allreduce(_DOUBLE),
            _compute(0.6 * seconds),
            nodal(3),
            _compute(0.05 * seconds),
            nodal(6),
            _compute(0.15 * seconds),
            Halo(3 * _DOUBLE * cells**2, periodic=False),
            _compute(0.2 * seconds),
        ],
        iterations,
    )


def comd(iterations: int = 10, *, atoms: int = 32_000, compute: float | str | None = None) -> Loop:
    """A skeleton of CoMD. An iteration is 10 time steps.

    Each step exchanges atoms along one axis after another, and an allreduce of two energies ends a
    run of steps (the functions `timestep`, `haloExchange` and `kineticEnergy` of CoMD).

    Assumed: 10 steps in a run, 2 us for each atom and step, and faces two atoms deep with 56 bytes
    for each atom.
    """
    atoms = _count("atoms", atoms)
    halo = Halo(56 * round(2 * atoms ** (2 / 3)), staged=True)
    work = _compute(_seconds(compute, 10 * atoms * 2e-6) / 10)
    return Loop([Repeat([halo, work], 10), Allreduce(2 * _DOUBLE)], iterations)


def amg(iterations: int = 20, *, cells: int = 48, compute: float | str | None = None) -> Loop:
    """A skeleton of the solve of AMG2006. An iteration is a V-cycle on `cells`³ unknowns.

    Exchanges with neighbours and global checks for convergence make up most of its communication
    (Hoefler, Schneider and Lumsdaine, SC10).

    Every number is assumed: levels that halve the edge down to one cell, two exchanges a level on
    the way down and two on the way up, six neighbours on the finest level and 26 below it, three
    allreduces, and 0.3 us for each unknown and cycle.
    """
    cells = _edge(cells)
    edges = [cells >> level for level in range(cells.bit_length())]
    per_unknown = _seconds(compute, cells**3 * 0.3e-6) / (4 * sum(edge**3 for edge in edges))

    def level(edge: int) -> Repeat:
        face = _DOUBLE * edge**2
        halo = Halo(face, periodic=False)
        if edge < cells:
            halo = halo.replace(corners=True, edge_size=_DOUBLE * edge, corner_size=_DOUBLE)
        return Repeat([halo, _compute(per_unknown * edge**3)], 2)

    cycle = [level(edge) for edge in edges + edges[::-1]]
    return Loop([*cycle, *[Allreduce(_DOUBLE)] * 3], iterations)


def pop(iterations: int = 500, *, cells: int = 32, compute: float | str | None = None) -> Loop:
    """A skeleton of the Parallel Ocean Program. An iteration is a pass over `cells`² columns.

    Blocks in two dimensions exchange halos, and collectives dominate: Hoefler, Schneider and
    Lumsdaine (SC10) count 608 allreduces, 575 barriers and 703 broadcasts in a run. So an iteration
    has one of each.

    Assumed: that the three alternate evenly, with one double each and one halo two cells deep
    between them, and 50 ns for each column and iteration.
    """
    cells = _edge(cells)
    work = _compute(_seconds(compute, cells**2 * 50e-9) / 3)
    halo = Halo(2 * cells * _DOUBLE, dimensions=2, staged=True)
    return Loop(
        [halo, work, Allreduce(_DOUBLE), work, Broadcast(_DOUBLE), work, Barrier()], iterations
    )


def sweep3d(
    iterations: int = 12,
    *,
    size: int | str = 36_000,
    blocks: int = 15,
    compute: float | str | None = None,
) -> Loop:
    """A skeleton of Sweep3D. An iteration sweeps eight octants, in `blocks` blocks each.

    Wavefronts alternate with allreduces that check for convergence (Hoefler, Schneider and
    Lumsdaine, SC10). The defaults are read from the 2×2 sample trace of LogGOPSim's Schedgen:
    messages of `size` bytes, 26 ms a block, and two allreduces in each of 12 iterations.

    Assumed: that a block takes as long whatever its `size`.
    """
    count = 8 * _count("blocks", blocks)
    sweep = Wavefront(round(_seconds(compute, count * 26e-3) / count, 12), size, blocks)
    return Loop([sweep, Allreduce(_INTEGER), Allreduce(_DOUBLE)], iterations)
