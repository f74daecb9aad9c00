"""How an `Experiment` is swept."""

import copy
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import h5py

from detour._base.checksums import Checksums
from detour._base.csv_file import Row
from detour._base.errors import DetourError
from detour._base.progress import Report
from detour._engines import embedded
from detour._engines.run import layout_for, measure, versions_for
from detour._model.apps import Motif
from detour._model.experiment import Experiment
from detour._model.recorded import Goal, Recorded
from detour._model.series import Series, checksums_read, is_schedule, recorded_parts, with_readings
from detour._model.tasks.app import Tasks
from detour._model.topologies import Layout
from detour._readers.readings import Reading
from detour._results import run_file
from detour._results.result import Measured, Result
from detour._results.task_view import thread_utilization
from detour._sweep.corrections import revised
from detour._sweep.kinds import Kind, Task
from detour._sweep.storage_studies import FIGURES

if TYPE_CHECKING:
    from detour._base.stored import Rows

Outcome = tuple[Measured, dict[str, str]]  # with the versions that found it

_RESULT_BYTES_PER_RANK = 64


def _ignores_seed(quiet: Experiment) -> bool:
    if not quiet.machine.network._is_embedded:
        return False
    if isinstance(quiet.app, Motif):
        return not any("law=" in line for line in quiet.app._phases())
    return is_schedule(quiet.app)


def _require_embeddable(study: Experiment) -> None:
    talking = [f"enclaves: {e.name!r}" for e in study.enclaves if not e._source]
    if not isinstance(study.app, Motif | Recorded | Series | Tasks):
        talking.append(f"app: {type(study.app).__name__}")
    if talking:
        raise DetourError(f"{talking[0]} runs on SST alone. Give the machine a Merlin network.")


class Experiments(Kind):
    name = "run"
    study_type = Experiment

    def tasks(self, study: Experiment, baseline: bool) -> list[Task]:
        layout = layout_for(study)
        if study.machine.network._is_embedded:
            _require_embeddable(study)
            memory = embedded.estimated_bytes(study)
            memory += _RESULT_BYTES_PER_RANK * study.machine.ranks
        else:
            from detour._engines.sst import plan

            memory = plan.estimated_bytes(study)
            if isinstance(study.app, Motif):
                study.app._program(study.machine.ranks)
        quiet = study._alone()
        alone = quiet.replace(seed=0) if _ignores_seed(quiet) else quiet
        studies = [alone if quiet == study else study, *([alone] if baseline else [])]
        readings = tuple(part._reading for part in recorded_parts(study.app))
        return [revised(Task(each, layout, memory, readings)) for each in studies]

    def samples(self, study: Experiment) -> list[tuple[Path, "Rows"]]:
        return [(part.path, study._samples_of(part)) for part in study._sampled()]

    def inputs(self, study: Experiment) -> list[Path]:
        return study.app._inputs()

    def held(
        self, study: Experiment, readings: dict[object, Reading[Any]]
    ) -> tuple[Experiment, Checksums]:
        if not recorded_parts(study.app):
            return study, {}

        def reading_of(part: Recorded) -> Reading[Any]:
            own = part._reading
            if (key := (type(part), part.path, own.settled())) not in readings:
                # The sweep frees its schedules, and points them to copies that end with it.
                readings[key] = copy.copy(own) if isinstance(part, Goal) else own
                readings[key].fix("the sweep began")
            return readings[key]

        app = with_readings(study.app, reading_of)
        return study.replace(app=app), checksums_read(app)

    def simulate(self, task: Task, threads: int, report: Report) -> Outcome:
        study, layout = cast(Experiment, task.study), cast(Layout | None, task.setting)
        return measure(study, layout, threads, report), versions_for(study)

    def write(self, group: h5py.Group, outcome: Outcome) -> None:
        run_file._write_measured(group, outcome[0])
        group.attrs["versions"] = json.dumps(outcome[1])

    def read(self, group: h5py.Group) -> Outcome:
        return run_file._read_measured(group), json.loads(group.attrs["versions"])

    def result(
        self, study: Experiment, outcomes: Sequence[Outcome], checksums: Mapping[str, str]
    ) -> Result:
        alone = outcomes[1][0] if len(outcomes) > 1 else None
        return Result(study, outcomes[0][0], alone, outcomes[0][1], checksums)

    def figures(self, result: Result) -> Row:
        row: Row = {"ranks": len(result._measured.finish_times), "runtime": result.runtime}
        row |= {"baseline": result.baseline, "slowdown": result.slowdown}
        for name, enclave in result.enclaves.items():
            row[f"{name}.cpu_share"] = enclave.cpu_share
            for key in run_file._SUMMARIES:
                if (summary := getattr(enclave, key)) is not None:
                    row |= {f"{name}.{key}.mean": summary.mean, f"{name}.{key}.max": summary.max}
            row[f"{name}.overloaded"] = enclave.overloaded
            if enclave.runtime is not None:
                row[f"{name}.runtime"] = enclave.runtime
        for number, job in result.jobs.items():
            for key in ("runtime", "baseline", "slowdown"):
                row[f"jobs[{number}].{key}"] = getattr(job, key)
        if result.storage is not None:
            row |= {f"storage.{key}": getattr(result.storage, key) for key in FIGURES}
        if result.tasks is not None:
            row["tasks.count"] = result.tasks.count
            for thread, own in thread_utilization(result).items():
                row[f"tasks.{thread}.utilization"] = own["mean"]
        return row

    def lacks_figures(self, row: Row) -> bool:
        return "storage.efficiency" in row and any(f"storage.{key}" not in row for key in FIGURES)

    def headline(self, columns: Sequence[str]) -> dict[str, str]:
        delays = {column: "s" for column in columns if column.endswith(".delay.mean")}
        others = {f"storage.{key}": unit for key, unit in FIGURES.items() if key != "upper_limit"}
        others["tasks.application.utilization"] = "percent"
        shared = {column: unit for column, unit in others.items() if column in columns}
        return {"slowdown": "ratio", "runtime": "s"} | delays | shared
