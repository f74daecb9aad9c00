"""Runs a sweep: plans it, finds what is left to do, and keeps what was done."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from detour._base.description import Description
from detour._base.document import tables_with_paths
from detour._base.errors import DetourError
from detour._base.output_kinds import SWEEP
from detour._base.outputs import checked_output, not_replaced
from detour._base.progress import progress_bar
from detour._base.resources import usable_cores
from detour._engines.run import checked_workers, warn
from detour._sweep.grid import Grid, Plan, Point, plan
from detour._sweep.kinds import Task
from detour._sweep.local import run_here
from detour._sweep.outcome import Sweep
from detour._sweep.slurm import Submitter, run_on_slurm
from detour._sweep.store import FileStore, Store, fill_in, read_grid


def _inputs_of(point: Point) -> Iterator[tuple[str, str]]:
    """The name and the checksum of each."""
    app = point.experiment.get("app")
    sampled = (table["path"] for table in tables_with_paths(point.experiment) if table is not app)
    yield from zip(sampled, point.traces, strict=False)
    yield from point.checksums.items()


def _changed_input(earlier: Grid, grid: Grid) -> str | None:
    """A file that two sweeps of the same study found with different contents."""
    old, new = earlier.points[0], grid.points[0]
    if old.experiment != new.experiment:
        return None
    held = set(_inputs_of(old))
    return next((name for name, known in _inputs_of(new) if (name, known) not in held), None)


def _take_over(grid: Grid, store: FileStore, force: bool) -> list[str]:
    """Checks that an earlier file is of this sweep, and takes its figures. Returns warnings."""
    store.drop_damaged_parts()
    if not SWEEP.is_in(store.path):
        store.start_over()
        return []
    earlier = read_grid(store.path)
    done = store.names()
    finished = [point for point in earlier.points if point.runs[0] in done]
    wanted = {point.runs[0] for point in grid.points} | grid.outdated
    dropped = sum(point.runs[0] not in wanted for point in finished)
    if finished and not wanted & done:
        if not force:
            cause = f"it holds {len(finished):,} finished points of another sweep."
            if changed := _changed_input(earlier, grid):
                cause += f" They were made from {changed} before that changed."
            raise not_replaced(store.path, cause)
        store.start_over()
        return []
    notes = []
    if damaged := store.drop_damaged_runs():
        done -= damaged
        notes.append(f"{store.path}: {len(damaged):,} of its runs were damaged, and are dropped.")
    known = {tuple(point.runs): point for point in finished if done.issuperset(point.runs)}
    for point in grid.points:
        if same := known.get(tuple(point.runs)):
            point.figures, point.warnings = same.figures, same.warnings
    if outdated := sum(point.runs[0] in grid.outdated for point in finished):
        notes.append(
            f"{store.path}: {outdated:,} finished points were simulated again, because their "
            "model has been corrected since. detour's changelog says how."
        )
    if dropped:
        notes.append(
            f"{store.path}: this sweep leaves out {dropped:,} finished points. The file keeps "
            "them, and a sweep that asks for them gets them at once."
        )
    return notes


def _copy_inputs(tasks: Iterable[Task], folder: Path) -> None:
    """Jobs may wait in the queue for long, while the user's own files change."""
    for reading in {reading for task in tasks for reading in task.readings}:
        folder.mkdir(exist_ok=True)
        reading.copy_into(folder)


def _settle(grid: Grid, store: Store, errors: Mapping[str, str]) -> None:
    for point in grid.points:
        point.error = next((errors[name] for name in point.runs if name in errors), None)
    fill_in(grid, store)
    if isinstance(store, FileStore):
        store.commit(grid)


def sweep(
    experiment: Description,
    vary: Mapping[Any, Iterable[Any]],
    out: str | os.PathLike[str] | None = None,
    *,
    seeds: int | Iterable[int] = 1,
    workers: int | None = None,
    baseline: bool = True,
    progress: bool | None = None,
    slurm: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Sweep:
    """Simulates an experiment, or a `storage.Study`, with every combination of some fields' values.

    A point that fails is left out with a warning, and the others go on.

    Args:
        vary: Values by path, such as `{"machine.nodes": [64, 512]}`. A tuple of paths takes tuples
            of values, for fields that change together.
        out: An HDF5 file. Points that it already holds are not simulated again.
        seeds: The replicates of each combination: so many from the experiment's seed on, or these.
        workers: The most cores to use; left out, all. Under Slurm, in each job.
        baseline: Whether to simulate each point with the cores to itself, for the slowdown.
        progress: Whether a long sweep shows a bar. Left out, it does on a terminal.
        slurm: submitit's parameters, such as `timeout_min`, to run the points as a job array.
        force: Whether `out` may replace another sweep, or a file that is none. The same sweep
            still resumes.
    """
    if workers is not None:
        workers = checked_workers(workers)
    if slurm is not None and out is None:
        raise DetourError("out: Slurm's jobs need a file to write to. Give one they can reach.")
    planned = plan(experiment, vary, seeds, baseline)
    found, notes = carry_out(planned, out, workers, slurm, progress=progress, force=force)
    warn(notes)
    return found


def carry_out(
    planned: Plan,
    out: str | os.PathLike[str] | None,
    workers: int | None,
    slurm: Mapping[str, Any] | None,
    *,
    progress: bool | None = None,
    force: bool,
) -> tuple[Sweep, list[str]]:
    """The sweep and its warnings."""
    grid, tasks, inputs = planned
    cores = workers or usable_cores()
    errors: dict[str, str] = {}
    notes = []
    if out is None:
        store = Store(grid.kind)
        with progress_bar("Sweeping", progress) as report:
            run_here(tasks, store, cores, report, errors)
        _settle(grid, store, errors)
    else:
        store = FileStore(grid.kind, checked_output(out, SWEEP, inputs, force=force))
        submitter = None if slurm is None else Submitter(slurm, store)
        with store.owning():
            notes = _take_over(grid, store, force)
            done = store.names()
            left = {name: task for name, task in tasks.items() if name not in done}
            # From here on, the file tells what the parts beside it belong to.
            _settle(grid, store, errors)
            if left:
                try:
                    with progress_bar("Sweeping", progress) as report:
                        if submitter is None:
                            run_here(left, store, cores, report, errors)
                        else:
                            _copy_inputs(left.values(), store.logs)
                            run_on_slurm(left, submitter, workers, report, errors)
                finally:
                    _settle(grid, store, errors)
            if not errors:
                shutil.rmtree(store.logs, ignore_errors=True)
    found = Sweep(grid, store, inputs)
    if not found:
        raise DetourError(f"every point failed. The first is {found.missing[0]}")
    return found, [*notes, *found._notes()]
