"""An application of tasks, and its runtime."""

import dataclasses
import functools
from typing import Annotated, Literal, NamedTuple

from detour import _native
from detour._base.description import Description, plain_name
from detour._base.errors import DetourError, argument, suggestion
from detour._base.fields import Count, Positive, Time, default, read_with, whole_number
from detour._base.units import in_ps
from detour._model.apps import SCRIPT_COST, App
from detour._model.distributions import ComputeTime
from detour._model.tasks import lowering
from detour._model.tasks.flat import Flat, TaskGraph
from detour._model.tasks.task import Small

_MAPPINGS = ("dynamic", "static", "bulk-synchronous")


def _mapping(value: object) -> str:
    for name in _MAPPINGS:
        if plain_name(name) == plain_name(str(value)):
            return name
    raise DetourError(f"there is no {value!r:.60}. {suggestion(str(value), _MAPPINGS)}")


class Accelerator(Description):
    """Runs the tasks that are marked for it, one at a time, and feels no noise.

    Attributes:
        speedup: Over one application core.
        launch: What each task first costs the communication thread.
    """

    speedup: Positive
    launch: Time = default(0)


class MainThread(Description):
    """A bulk-synchronous thread that hands each step to the runtime, and works when that ends.

    Attributes:
        barrier: Whether all nodes then wait for each other.
        lag: The steps that the runtime may work ahead meanwhile.
    """

    compute: ComputeTime
    _: dataclasses.KW_ONLY
    barrier: bool = True
    lag: Annotated[int, read_with(lambda value: whole_number(value, 0, 2**20))] = 0


class Lowered(NamedTuple):
    """The program as both engines read it, and its tasks' names by line."""

    text: str
    names: tuple[str, ...]


class Tasks(App):
    """Each node runs a graph of tasks, `iterations` times.

    A node's `ranks_per_node` cores go to the application, the utility threads, the communication
    thread and the main thread, in that order.

    Attributes:
        mapping: "dynamic" gives a task to any idle application core, and "static" to its own.
            "bulk-synchronous" is static, with no analysis and no window, and with barriers.
        window: A task may start once all up to so many before it have ended.
        analysis: What a utility core spends on each task before it may run.
        communication_core: Without one, messages take their time but no core.
    """

    graph: TaskGraph
    iterations: Count = 1
    _: dataclasses.KW_ONLY
    mapping: Annotated[Literal["dynamic", "static", "bulk-synchronous"], read_with(_mapping)] = (
        "dynamic"
    )
    window: Annotated[int, read_with(lambda value: whole_number(value, 1, 2**30 - 1))] = 1024
    analysis: Time = default(0)
    utility_cores: Small = 1
    communication_core: bool = True
    accelerator: Accelerator | None = None
    main: MainThread | None = None

    _is_scalable = True
    _takes_whole_nodes = True
    _is_irregular = True

    def _cost_of_rank(self) -> float:
        return SCRIPT_COST * self.iterations * len(self.graph._expand(1).units)

    def _check(self) -> None:
        if self.analysis > 0 and self.utility_cores == 0:
            self._fail(("utility_cores",), "there is none for the analysis. Give 1 or more.")

    def _iterations(self) -> int:
        return self.iterations

    def _threads(self, cores: int) -> tuple[str, ...]:
        application = cores - self.utility_cores - self.communication_core - (self.main is not None)
        if application < 1:
            raise DetourError(
                f"the runtime's own threads take {cores - application} of a node's {cores} cores, "
                "which leaves the tasks none. Raise it, or set utility_cores=0 and "
                "communication_core=False."
            )
        runtime = ("utility",) * self.utility_cores + ("communication",) * self.communication_core
        return ("application",) * application + runtime + ("main",) * (self.main is not None)

    def _lowered(self, nodes: int, cores: int) -> Lowered:
        return _lowered(self, nodes, cores)

    def _program(self, nodes: int, cores: int) -> _native.TaskProgram:
        text, names = self._lowered(nodes, cores)
        return argument("app.graph", _native.parse_task_program, text, nodes, names)


def _owners(flat: Flat, nodes: int) -> list[int | None]:
    named = [unit.node for unit in flat.units if unit.node is not None]
    if named and max(named) + 1 != nodes:
        raise DetourError(
            f"machine.nodes: the graph's tasks are on {max(named) + 1:,} nodes, not {nodes:,}. "
            "Give the machine that many."
        )
    return list(range(nodes)) if named else [None]


# A run, its baseline and its result all ask for the same.
@functools.lru_cache(maxsize=2)
def _lowered(app: Tasks, nodes: int, cores: int) -> Lowered:
    application = app._threads(cores).count("application")
    flat = argument("app.graph", app.graph._expand, application)
    owners = _owners(flat, nodes)
    speedup = None if app.accelerator is None else app.accelerator.speedup
    lowering.map_statically(flat, application, speedup)
    in_bulk, main = app.mapping == "bulk-synchronous", app.main
    order = list(range(len(flat.units)))
    if in_bulk:
        places = lowering.add_fences(flat, owners)
        order = sorted(range(len(places)), key=places.__getitem__)
    if in_bulk or main is not None:
        together = nodes if in_bulk or (main is not None and main.barrier) else 1
        lag = 0 if in_bulk or main is None else main.lag
        lowering.add_step_end(flat, owners, together, None if main is None else main.compute, lag)
        order += range(len(order), len(flat.units))
    settings = {
        "application": application,
        "utility": app.utility_cores,
        "communication": int(app.communication_core),
        "main": int(main is not None),
        "dimensions": flat.dimensions,
        "steps": app.iterations,
        "window": 2 * len(order) if in_bulk else app.window,
        "balanced": int(app.mapping == "dynamic"),
        "analysis": in_ps(0 if in_bulk else app.analysis),
        "launch": in_ps(0 if app.accelerator is None else app.accelerator.launch),
        "alike": int(owners == [None]),
        "shape": "x".join(map(str, flat.shape or ())),
    }
    runtime = " ".join(f"{key}={value}" for key, value in settings.items())
    text = "\n".join([f"runtime {runtime}", *lowering.lines_of(flat, order)])
    return Lowered(text, tuple(flat.units[number].name for number in order))
