"""Keeps the simulations that make up one answer on the same content of their input files."""

import copy
from pathlib import Path

from detour._base.checksums import Checksums, checksum
from detour._model.experiment import Experiment
from detour._model.recorded import Recorded
from detour._readers.readings import MADE, changed_since
from detour._results.result import Result


def holding_inputs(experiment: Experiment) -> Experiment:
    """An equal experiment that reads its files once, for itself and all that is made from it."""
    if not isinstance(app := experiment.app, Recorded):
        return experiment
    return experiment.replace(app=app._with(app._reading))


def checksums_of(held: Experiment) -> Checksums:
    """Of what an experiment from `holding_inputs` has read."""
    return held.app._reading.checksums() if isinstance(held.app, Recorded) else {}


def holders_of(experiment: Experiment) -> tuple[Path, ...]:
    """The HDF5 files that may hold a copy of its schedule or its MPI trace."""
    if not isinstance(experiment.app, Recorded):
        return ()
    (reading := experiment.app._reading).settled()
    return reading.holders


def with_same_inputs(result: Result) -> Result:
    """For whatever runs a result's experiment again, and compares the outcome with the result.

    In place of files that have changed or are gone, it reads the copy in the result's file. Without
    a copy it refuses them.
    """
    if not isinstance(app := result.experiment.app, Recorded):
        return result
    if holders_of(result.experiment):
        app._reading.source()
        return result
    for name, known in result.checksums.items():
        if Path(name).is_file() and checksum(Path(name)) != known:
            raise changed_since(name, MADE)
    reading = app._reading if app._reading.is_read() else type(app._reading)(app.path)
    reading.expect(result.checksums, MADE)
    twin = copy.copy(result)
    twin.experiment = result.experiment.replace(app=app._with(reading))
    return twin
