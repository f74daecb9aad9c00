"""Which stored simulations no longer hold, because their model has been corrected since.

A sweep that resumes must equal a fresh one. So a task that a correction touches gets a new
revision, and with it a new name. CHANGELOG.md tells users of each correction.
"""

import dataclasses
from typing import cast

from detour._model.ember.app import Ember
from detour._model.experiment import Experiment
from detour._model.merlin import Merlin
from detour._model.mpi_trace import MPITrace
from detour._model.storage.policies import PERIODIC
from detour._model.storage.study import Study
from detour._model.tasks.app import Tasks
from detour._sweep.kinds import Task


def _differs_from_first_release(study: Experiment) -> bool:
    loaded = bool(study.noise or study.enclaves)
    accelerator = study.app.accelerator if isinstance(study.app, Tasks) else None
    return (
        isinstance(study.app, Ember)
        or (study.scheduler._listens and bool(study.enclaves))
        or (study.scheduler._reserved() is not None and len(study.enclaves) > 1)
        or (isinstance(study.app, Tasks) and study.app.mapping == "dynamic" and loaded)
        or (accelerator is not None and accelerator.launch > 0)
        or study.storage is not None
        or isinstance(study.app, MPITrace)
    )


def _without_platform(study: Experiment) -> Experiment:
    if not isinstance(network := study.machine.network, Merlin):
        return study
    return study.replace(machine=study.machine.replace(network=network.replace(platform=None)))


def revised(task: Task) -> Task:
    """The task with its revision, and with what earlier releases stored in its place."""
    study = cast(Experiment, task.study)
    # The first release's presets named no platform, and only Ember reads one.
    first = dataclasses.replace(task, study=_without_platform(study))
    if not _differs_from_first_release(study):
        return first
    current = task if isinstance(study.app, Ember) else first
    return dataclasses.replace(current, revision=1, outdates=(first,))


def revised_storage(study: Study) -> Task:
    """The same for a study of the file system, whose periodic schedules were searched less well."""
    first = Task(study)
    return Task(study, revision=1, outdates=(first,)) if study.policy in PERIODIC else first
