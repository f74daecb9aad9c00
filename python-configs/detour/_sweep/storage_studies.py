"""How a `storage.Study` is swept."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import h5py

from detour._base.csv_file import Row
from detour._base.progress import Report
from detour._engines.storage.simulate import measure
from detour._model.storage.study import Study
from detour._results.storage import Result
from detour._results.storage_file import read_storage, write_storage
from detour._sweep.corrections import revised_storage
from detour._sweep.kinds import Kind, Task
from detour._version import __version__

# Enough to plot how a point begins, in 128 KiB. No figure depends on it.
_MOST_GRANTS = 2**12
FIGURES = {
    "efficiency": "percent",
    "dilation": "factor",
    "upper_limit": "percent",
    "makespan": "s",
    "compute_share": "percent",
}


class StorageStudies(Kind):
    name = "storage"
    study_type = Study

    def tasks(self, study: Study, baseline: bool) -> list[Task]:
        return [revised_storage(study)]

    def inputs(self, study: Study) -> list[Path]:
        return study._files()

    def simulate(self, task: Task, threads: int, report: Report) -> Result:
        report(0)
        return measure(cast(Study, task.study), _MOST_GRANTS)

    def write(self, group: h5py.Group, outcome: Result) -> None:
        write_storage(group, outcome)
        group.attrs["versions"] = json.dumps({"detour": __version__})

    def read(self, group: h5py.Group) -> Result:
        return read_storage(group)

    def result(
        self, study: Study, outcomes: Sequence[Result], checksums: Mapping[str, str]
    ) -> Result:
        return dataclasses.replace(outcomes[0], study=study)

    def figures(self, result: Result) -> Row:
        return {name: getattr(result, name) for name in FIGURES}

    def lacks_figures(self, row: Row) -> bool:
        return any(name not in row for name in FIGURES)

    def headline(self, columns: Sequence[str]) -> dict[str, str]:
        return dict(FIGURES)
