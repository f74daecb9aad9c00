"""Runs a sweep: plans it, finds what is left to do, and keeps what was done."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from detour._description import Description
from detour._errors import DetourError
from detour._fields import absolute_path
from detour._files import require_writable
from detour._progress import progress_bar
from detour._run import checked_workers, warn
from detour._sweep.grid import Grid, plan
from detour._sweep.kinds import Task
from detour._sweep.local import run_here
from detour._sweep.outcome import Sweep
from detour._sweep.slurm import Submitter, run_on_slurm
from detour._sweep.store import FileStore, Store, fill_in, read_grid


def _checked_output(out: str | os.PathLike[str], inputs: Iterable[Path]) -> Path:
    path = absolute_path(out)
    require_writable(path)
    if path.resolve() in map(Path.resolve, inputs):
        raise DetourError(f"{path}: the experiment reads this file. Give the output another name.")
    return path


def _take_over(grid: Grid, store: FileStore) -> list[str]:
    """Checks that an earlier file is of this sweep, and takes its figures. Returns warnings."""
    store.drop_damaged_parts()
    if store.path.exists() and store.path.stat().st_size == 0:
        store.path.unlink()
    if not store.path.exists():
        return []
    try:
        earlier = read_grid(store.path)
    except DetourError as error:
        raise DetourError(
            f"{error} A sweep replaces no such file: delete it, if need be."
        ) from None
    done = store.names()
    finished = [point for point in earlier.points if point.runs[0] in done]
    wanted = {point.runs[0] for point in grid.points}
    dropped = sum(point.runs[0] not in wanted for point in finished)
    if finished and not wanted & done:
        raise DetourError(
            f"{store.path}: it holds {len(finished):,} finished points of another sweep. Give "
            "another name, or delete it."
        )
    known = {tuple(point.runs): point for point in finished if done.issuperset(point.runs)}
    for point in grid.points:
        if same := known.get(tuple(point.runs)):
            point.figures, point.warnings = same.figures, same.warnings
    if not dropped:
        return []
    return [
        f"{store.path}: this sweep leaves out {dropped:,} finished points. The file keeps them, "
        "and a sweep that asks for them gets them at once."
    ]


def _copy_inputs(tasks: Iterable[Task], folder: Path) -> None:
    """Jobs may wait in the queue for long, while the user's own files change."""
    for reading in {task.reading for task in tasks if task.reading}:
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
    """
    cores = checked_workers(workers)
    if slurm is not None and out is None:
        raise DetourError("out: Slurm's jobs need a file to write to. Give one they can reach.")
    grid, tasks, inputs = plan(experiment, vary, seeds, baseline)
    errors: dict[str, str] = {}
    notes = []
    if out is None:
        store = Store(grid.kind)
        with progress_bar("Sweeping", progress) as report:
            run_here(tasks, store, cores, report, errors)
        _settle(grid, store, errors)
    else:
        store = FileStore(grid.kind, _checked_output(out, inputs))
        submitter = None if slurm is None else Submitter(slurm, store)
        with store.owning():
            notes = _take_over(grid, store)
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
                            each = None if workers is None else cores
                            run_on_slurm(left, submitter, each, report, errors)
                finally:
                    _settle(grid, store, errors)
            if not errors:
                shutil.rmtree(store.logs, ignore_errors=True)
    found = Sweep(grid, store)
    if not found:
        raise DetourError(f"every point failed. The first is {found.missing[0]}")
    warn([*notes, *found._notes()])
    return found
