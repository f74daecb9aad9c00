"""A study on LogGOPS or a Fabric as shards on SST's MPI ranks: its plan, and its records."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from detour import _native
from detour._base.errors import DetourError
from detour._base.resources import require_memory
from detour._base.units import in_ps
from detour._engines import embedded
from detour._engines.sst.records import read_json, summed_figures
from detour._engines.sst.study_plan import saved, study_plan
from detour._model.apps import Motif
from detour._model.experiment import Experiment
from detour._model.series import is_schedule
from detour._model.tasks.app import Tasks
from detour._results.result import Measured, Times
from detour._results.timeline import ENGINE_COLUMNS

# The first shard writes this once all have written their records.
FINISHED = "finished.json"
_ARRAYS = ("finish", "stolen", "ends", "timeline", "lags", "task_work", "task_timeline")
# A shard's record, the joined arrays, and the baseline's beside them.
_RESULT_BYTES = 48


def _why_whole(study: Experiment) -> str:
    app, machine = study.app, study.machine
    if isinstance(app, Motif):
        return ""
    if is_schedule(app):
        return "a GOAL schedule keeps LogGOPSim's order of events"
    if isinstance(app, Tasks):
        graph = app._program(machine.nodes, machine.ranks_per_node)
        return _native.why_whole(graph, embedded.native_network(study))
    return _native.why_whole(app._scripts(machine.ranks, study.seed, machine._lowering()))


def require_cuttable(study: Experiment) -> None:
    """It may build the whole application. The answer holds for the baseline too."""
    embedded.require_no_need_of_merlin(study)
    if reason := _why_whole(study):
        raise DetourError(
            f"app: it cannot be cut into shards, because {reason}. Run it on one machine without "
            "a launcher, or give the machine a Merlin network."
        )


def write_plan(
    study: Experiment,
    model: _native.NodeModel,
    folder: Path,
    name: str,
    recorded: Sequence[int] = (),
    lags: bool = False,
) -> Path:
    """Writes `name`.json and the files it needs. SST will put its records in the folder `name`."""
    plan = study_plan(study, model, folder, name)
    plan["files"]["network"] = f"{name}.network"
    interconnect = _native.packed_interconnect(
        embedded.native_network(study), study.machine._lowering()
    )
    interconnect.tofile(folder / plan["files"]["network"])
    plan["core"] |= {"nodes": study.machine.nodes, "timeline": list(recorded) or None, "lags": lags}
    if (storage := study.storage) is not None:
        given = storage._sst_parameters() | {"latency": in_ps(storage.latency)}
        plan["core"] |= {f"storage.{key}": value for key, value in given.items()}
    return saved(plan, folder)


def raise_its_error(folder: Path) -> None:
    """The mistake in the study that a shard has stopped at, if any has."""
    for path in sorted(folder.glob("error-*.txt")):
        raise DetourError(path.read_text(errors="replace"))


def _record(path: Path) -> dict[str, Any]:
    """A line of JSON with the lengths of the arrays that follow it."""
    try:
        with path.open("rb") as file:
            head: dict[str, Any] = json.loads(file.readline())
            numbers = np.fromfile(file, np.int64)
        *starts, end = itertools.accumulate(head["lengths"])
        if end == len(numbers):
            return head | dict(zip(_ARRAYS, np.split(numbers, starts), strict=True))
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise DetourError(f"{path}: it is missing or damaged. Delete {path.parent}, and run SST again.")


def _latest(ends: Sequence[Times]) -> Times:
    latest = np.zeros(max(map(len, ends)), np.int64)
    for some in ends:
        np.maximum(latest[: len(some)], some, out=latest[: len(some)])
    return latest


def require_room_for_result(study: Experiment, shards: int) -> None:
    remedy = "The result holds the times of all ranks, so collect it on a larger machine."
    require_memory(_RESULT_BYTES * study.machine.ranks, remedy)
    embedded.require_room_for_iterations(study.app, shards)


def collect(
    study: Experiment, model: _native.NodeModel, folder: Path, recorded: Sequence[int] = ()
) -> Measured:
    if not (folder / FINISHED).exists():
        raise DetourError(
            f"{folder}: it has no {FINISHED}, so SST has not run to its end. Wait for it, or look "
            "in its log for why it stopped, and start it again."
        )
    count = read_json(folder / FINISHED)["shards"]
    require_room_for_result(study, count)
    records = [_record(folder / f"shard-{shard}") for shard in range(count)]

    def joined(name: str, *shape: int) -> Times:
        return np.concatenate([record[name] for record in records]).reshape(-1, *shape)

    machine, finish, tasks = study.machine, joined("finish"), None
    if len(finish) != machine.ranks:
        raise DetourError(
            f"{folder}: its records are of another run. Delete it, and run SST again."
        )
    if isinstance(study.app, Tasks):
        # A shard counts nodes from its own first.
        first = 0
        for record in records:
            record["task_timeline"][::6] += first
            first += len(record["finish"]) // machine.ranks_per_node
        work = joined("task_work").reshape(machine.nodes, -1)
        done = sum(record["tasks"] for record in records)
        tasks = embedded.task_result(study, done, work, joined("task_timeline", 6), finish)
    ends, spans = _latest([r["ends"] for r in records]), joined("timeline", ENGINE_COLUMNS)
    by_enclave = zip(*(record["figures"] for record in records), strict=True)
    outcome = (finish, joined("stolen"), ends, spans, list(map(summed_figures, by_enclave)), tasks)
    grants = None if study.storage is None else read_json(folder / "storage.json")
    lags = joined("lags", 2)
    return embedded.measured_from(
        study, model, outcome, recorded, grants, lags if len(lags) else None
    )
