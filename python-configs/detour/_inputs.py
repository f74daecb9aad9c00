"""Keeps the simulations that make up one answer on the same content of their input files."""

import copy
from pathlib import Path

from detour._checksums import Checksums, checksum
from detour._experiment import Experiment
from detour._readings import changed_since
from detour._recorded import Recorded
from detour._result import Result

_MADE = "this result was made"


def holding_inputs(experiment: Experiment) -> Experiment:
    """An equal experiment that reads its files once, for itself and all that is made from it."""
    if not isinstance(app := experiment.app, Recorded):
        return experiment
    return experiment.replace(app=app._with(app._reading))


def checksums_of(held: Experiment) -> Checksums:
    """Of what an experiment from `holding_inputs` has read."""
    return held.app._reading.checksums() if isinstance(held.app, Recorded) else {}


def with_same_inputs(result: Result) -> Result:
    """For whatever runs a result's experiment again, which then refuses files that have changed."""
    if not isinstance(app := result.experiment.app, Recorded):
        return result
    for name, known in result.checksums.items():
        if Path(name).is_file() and checksum(Path(name)) != known:
            raise changed_since(name, _MADE)
    reading = app._reading
    if not reading.is_read():
        reading = type(reading)(app.path)
    reading.expect(result.checksums, _MADE)
    twin = copy.copy(result)
    twin.experiment = result.experiment.replace(app=app._with(reading))
    return twin
