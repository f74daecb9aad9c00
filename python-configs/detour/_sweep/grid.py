"""Turns what is to be varied into points, each of them checked."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from detour._base.checksums import Checksums, noting_checksums
from detour._base.csv_file import Row
from detour._base.description import Description, Location
from detour._base.errors import DetourError, argument
from detour._base.fields import whole_number
from detour._base.stored import stored_samples
from detour._readers.part_files import by_part
from detour._readers.readings import Reading
from detour._sweep.cells import cell, label, unit_of
from detour._sweep.experiments import Experiments
from detour._sweep.kinds import Fingerprints, Kind, Task
from detour._sweep.paths import Change, changed, held_at, steps_of
from detour._sweep.storage_studies import StorageStudies

if TYPE_CHECKING:
    from detour._base.stored import Rows

KINDS: tuple[Kind, ...] = (Experiments(), StorageStudies())

MOST_POINTS = 100_000
_LARGEST_SEED = 2**63 - 1
_TOO_MANY = f"a sweep has at most {MOST_POINTS:,} points, seeds included. Give fewer values."


@dataclasses.dataclass
class Point:
    """One combination of values, with one seed.

    Attributes:
        values: The varied fields' cells, and the seed.
        experiment: The study as data, whose samples are named in `traces`.
        runs: The names of its tasks.
        figures: Its other cells, once it is finished.
        error: Why it failed, if it did.
    """

    values: Row
    experiment: dict[str, Any]
    traces: list[str]
    checksums: dict[str, str]
    runs: list[str]
    figures: Row | None = None
    warnings: Sequence[str] = ()
    error: str | None = None


@dataclasses.dataclass
class Grid:
    """A sweep without its outcomes.

    Attributes:
        units: One entry for each varied field.
        outdated: The names that its tasks had before their models were corrected.
        holders: Other HDF5 files that hold copies of its schedules or MPI traces.
    """

    kind: Kind
    experiment: dict[str, Any]
    traces: list[str]
    units: dict[str, str]
    points: list[Point]
    samples: dict[str, "Rows"]
    outdated: set[str] = dataclasses.field(default_factory=set)
    holders: tuple[Path, ...] = ()

    def study(self, data: Mapping[str, Any], traces: Sequence[str]) -> Description:
        with stored_samples([self.samples[key] for key in traces]):
            return self.kind.study_type.from_dict(data)

    def checksums(self) -> Checksums:
        """Of those schedules or MPI traces of `experiment` that a point has."""
        found = by_part(self.experiment.get("app", {}), {})
        for point in self.points:
            if all(found.values()):
                break
            shares = by_part(point.experiment["app"], point.checksums)
            found = {path: own or shares.get(path, {}) for path, own in found.items()}
        return {name: known for own in found.values() for name, known in own.items()}

    def name(self, point: Point) -> str:
        shown = [f"{key} = {label(point.values[key], unit)}" for key, unit in self.units.items()]
        return ", ".join([*shown, f"seed {point.values['seed']}"])


class Plan(NamedTuple):
    """A grid, its tasks by their names, and all the files that it is made from."""

    grid: Grid
    tasks: dict[str, Task]
    inputs: set[Path]


def _listed(values: object, place: str) -> list[Any]:
    if np.ma.is_masked(values):
        # They would turn into None, which some fields take.
        raise DetourError(f"{place}: some values are masked. Give the others, as by compressed().")
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise DetourError(f"{place}: {values!r:.60} is no list. Put the values in brackets: [...].")
    listed = list(itertools.islice(values, MOST_POINTS + 1))
    if not listed:
        raise DetourError(f"{place}: there are no values. Give at least one.")
    if len(listed) > MOST_POINTS:
        raise DetourError(f"{place}: {_TOO_MANY}")
    return listed


def _axis(key: object, values: object) -> list[list[Change]]:
    paths = key if isinstance(key, tuple) and key else (key,)
    steps = [steps_of(path) for path in paths]
    if any(str(each[0]).lower() == "seed" for each in steps):
        raise DetourError("vary: seed: the seeds are replicates. Give them as seeds.")
    place = f"vary: {', '.join(map(str, paths))}"
    axis = []
    for value in _listed(values, place):
        together = _listed(value, place) if isinstance(key, tuple) else [value]
        if len(together) != len(paths):
            raise DetourError(f"{place}: {value!r:.60} does not fit. Give one value for each path.")
        axis.append([Change(*each) for each in zip(map(str, paths), steps, together, strict=True)])
    return axis


def _seeds(seeds: object, first: int) -> list[int]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        seeds = range(first, first + argument("seeds", whole_number, seeds, 1, MOST_POINTS))
    listed = _listed(seeds, "seeds")
    numbers = [argument("seeds", whole_number, seed, 0, _LARGEST_SEED) for seed in listed]
    if len(set(numbers)) < len(numbers):
        raise DetourError("seeds: one is given twice, which is no replicate. Give each once.")
    return numbers


def _kind_of(study: object) -> Kind:
    for kind in KINDS:
        if isinstance(study, kind.study_type):
            return kind
    raise DetourError(
        f"experiment: {study!r:.60} is no Experiment or storage.Study. Build one, or read one "
        "with from_file."
    )


def _cells(
    study: Description, changes: Sequence[Change], found: dict[str, Location], units: dict[str, str]
) -> Row:
    row = {}
    for change in changes:
        place = found[change.field]
        owner, name, value = held_at(study, place)
        # A part whose own fields vary too is shown as given, so that the columns are independent.
        if any(other != place and other[: len(place)] == place for other in found.values()):
            value = change.value
        if isinstance(value, int | float):
            units[change.field] = unit_of(type(owner), name)
        row[change.field] = cell(value)
    return row


# A noise trace is read again for each point that changes it, and must be the same each time.
@noting_checksums()
def plan(experiment: Any, vary: object, seeds: object, baseline: bool) -> Plan:
    """Among the points, the last field and then the seed change fastest."""
    kind = _kind_of(experiment)
    if not isinstance(vary, Mapping):
        raise DetourError(
            f'vary: {vary!r:.60} is no table. Give one like {{"machine.nodes": [64, 512]}}.'
        )
    axes = [_axis(key, values) for key, values in vary.items()]
    replicates = _seeds(seeds, experiment.seed)
    if math.prod(map(len, axes)) * len(replicates) > MOST_POINTS:
        raise DetourError(f"vary: {_TOO_MANY}")
    prints = Fingerprints(kind)
    units = {change.field: "1" for axis in axes for change in axis[0]}
    traces = prints.of_samples(experiment)
    grid = Grid(kind, experiment.to_dict(), traces, units, [], prints.samples)
    tasks: dict[str, Task] = {}
    readings: dict[object, Reading[Any]] = {}
    inputs = {path for path, _ in kind.samples(experiment)}
    for combination in itertools.product(*axes):
        changes = [change for together in combination for change in together]
        found: dict[str, Location] = {}
        try:
            varied = changed(experiment, changes, found)
            cells = _cells(varied, changes, found, units)
            varied, checksums = kind.held(varied, readings)
            inputs.update(kind.inputs(varied), (path for path, _ in kind.samples(varied)))
            traces = prints.of_samples(varied)
            for seed in replicates:
                study = varied.replace(seed=seed)
                runs = []
                for task in kind.tasks(study, baseline):
                    runs.append(prints.of_task(task))
                    tasks.setdefault(runs[-1], task)
                    grid.outdated.update(map(prints.of_task, task.outdates))
                values = cells | {"seed": seed}
                grid.points.append(Point(values, study.to_dict(), traces, checksums, runs))
        except DetourError as error:
            shown = ", ".join(f"{change.field} = {change.value!r:.80}" for change in changes)
            raise DetourError(f"with {shown}: {error}" if shown else str(error)) from None
    grid.holders = tuple({file for reading in readings.values() for file in reading.holders})
    return Plan(grid, tasks, inputs.union(experiment._input_files()))
