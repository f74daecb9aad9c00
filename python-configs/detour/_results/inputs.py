"""Keeps the simulations that make up one answer on the same content of their input files."""

import copy
from pathlib import Path
from typing import Any

from detour._base.checksums import Checksums, checksum
from detour._model.experiment import Experiment
from detour._model.recorded import Recorded
from detour._model.series import checksums_read, recorded_parts, with_readings
from detour._readers.part_files import by_part
from detour._readers.readings import MADE, Reading, changed_since
from detour._results.result import Result


def holding_inputs(experiment: Experiment) -> Experiment:
    """An equal experiment that reads its files once, for itself and all that is made from it."""
    if not recorded_parts(experiment.app):
        return experiment
    return experiment.replace(app=with_readings(experiment.app, lambda part: part._reading))


def checksums_of(held: Experiment) -> Checksums:
    """Of what an experiment from `holding_inputs` has read."""
    return checksums_read(held.app)


def keep_inputs(held: Experiment, result: Result) -> None:
    """Keeps what that experiment has read at hand, for whatever runs the result's again."""
    for part in recorded_parts(held.app):
        part._reading.keep_for(result)


def _holders(reading: Reading[Any]) -> tuple[Path, ...]:
    reading.settled()
    return reading.holders


def holders_of(experiment: Experiment) -> tuple[Path, ...]:
    """The HDF5 files that may hold a copy of its schedules or its MPI traces."""
    parts = recorded_parts(experiment.app)
    return tuple(dict.fromkeys(file for part in parts for file in _holders(part._reading)))


def with_same_inputs(result: Result) -> Result:
    """For whatever runs a result's experiment again, and compares the outcome with the result.

    In place of files that have changed or are gone, it reads the copy in the result's file. Without
    a copy it refuses them.
    """
    if not recorded_parts(app := result.experiment.app):
        return result
    shares = by_part(app.to_dict(), result.checksums)

    def reading_of(part: Recorded) -> Reading[Any]:
        reading, checksums = part._reading, shares[str(part.path)]
        if _holders(reading):
            reading.source()
            return reading
        for name, known in checksums.items():
            if Path(name).is_file() and checksum(Path(name)) != known:
                raise changed_since(name, MADE)
        reading = reading if reading.is_read() else type(reading)(part.path)
        reading.expect(checksums, MADE)
        return reading

    twin = copy.copy(result)
    twin.experiment = result.experiment.replace(app=with_readings(app, reading_of))
    return twin
