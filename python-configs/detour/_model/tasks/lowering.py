"""Turns fences between phases, the main thread and barriers into further tasks, and all into text.

So the runtime has one mechanism, and the same graph draws the same times however it is run.
"""

import collections
import graphlib
from collections.abc import Iterator, Sequence

from detour._model.distributions import compute_arguments
from detour._model.tasks.flat import Edge, Flat, Length, Unit, scaled

Owner = int | None


def _by_owner(flat: Flat, owners: Sequence[Owner]) -> dict[Owner, list[int]]:
    found: dict[Owner, list[int]] = {owner: [] for owner in owners}
    for number, unit in enumerate(flat.units):
        found[unit.node].append(number)
    return found


def map_statically(flat: Flat, cores: int, speedup: float | None) -> None:
    """Gives each task its core, or the accelerator if there is one."""
    dealt: collections.Counter[Owner] = collections.Counter()
    for number, unit in enumerate(flat.units):
        if unit.on == "accelerator" and speedup is not None:
            flat.units[number] = unit._replace(compute=scaled(unit.compute, 1 / speedup), core=0)
        elif unit.on != "fence":
            core = dealt[unit.node] if unit.core is None else unit.core
            dealt[unit.node] += unit.core is None
            flat.units[number] = unit._replace(on="application", core=core % cores)


def _phases(flat: Flat) -> list[int]:
    """A wavefront's inputs from later tasks of other nodes set no phase."""
    between = [e for e in flat.edges if e.steps == 0 and any(e.offset) and e.source < e.target]
    try:
        return flat.depths([*flat.plain_edges(), *between])
    except graphlib.CycleError:
        return flat.depths(flat.plain_edges())


def add_fences(flat: Flat, owners: Sequence[Owner]) -> list[int]:
    """Lets a node start a phase only when it has ended the last. Returns each task's place."""
    phases = _phases(flat)
    # The graph's own fences take no time, and may end in any phase.
    order = [
        2 * phase + (unit.on != "fence") for phase, unit in zip(phases, flat.units, strict=True)
    ]
    for owner, numbers in _by_owner(flat, owners).items():
        members = collections.defaultdict(list)
        for number in numbers:
            if flat.units[number].on != "fence":
                members[phases[number]].append(number)
        before: list[int] = []
        for phase in sorted(members):
            if before:
                fence = flat.add(Unit(f"start of phase {phase}", on="fence", node=owner), before)
                flat.edges += [Edge(fence, number) for number in members[phase]]
                order.append(2 * phase)
            before = members[phase]
    return order


def add_step_end(
    flat: Flat, owners: Sequence[Owner], nodes: int, main: Length | None, lag: int
) -> None:
    """After a node's tasks: the main thread's work, if any, and a dissemination barrier among so
    many nodes. The tasks of the step `lag + 1` later wait for that."""
    local = [
        e for e in flat.plain_edges() if flat.units[e.source].node == flat.units[e.target].node
    ]
    feeding, fed = {edge.source for edge in local}, {edge.target for edge in local}
    tasks = _by_owner(flat, owners)
    first = {}
    for owner, numbers in tasks.items():
        end = Unit("end of the step", on="fence", node=owner)
        unit = end if main is None else Unit("main thread", main, "main", owner)
        first[owner] = flat.add(unit, (number for number in numbers if number not in feeding))
    last = first
    for distance in (1 << power for power in range((nodes - 1).bit_length())):
        joined = {o: flat.add(Unit("barrier", on="fence", node=o), [last[o]]) for o in owners}
        flat.edges += [
            Edge(last[o], joined[o], offset=(distance,), route="ring")
            if o is None
            else Edge(last[o], joined[(o + distance) % nodes])
            for o in owners
        ]
        last = joined
    for owner, numbers in tasks.items():
        flat.edges.append(Edge(last[owner], first[owner], steps=1))
        flat.edges += [Edge(last[owner], n, steps=lag + 1) for n in numbers if n not in fed]


def lines_of(flat: Flat, order: Sequence[int]) -> Iterator[str]:
    """The tasks in that order, and then the edges."""
    lengths: dict[Length, str] = {}
    for number in order:
        _, compute, on, node, core = flat.units[number]
        if compute not in lengths:
            lengths[compute] = compute_arguments(compute)
        yield f"task on={on} node={node or 0} core={core or 0} draws={number} {lengths[compute]}"
    places = {number: place for place, number in enumerate(order)}
    for source, target, size, steps, offset, route in flat.edges:
        far = f" offset={'x'.join(map(str, offset))} route={route}" if offset else ""
        yield f"edge from={places[source]} to={places[target]} size={size} steps={steps}{far}"
