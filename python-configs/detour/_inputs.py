"""Keeps the simulations that make up one answer on the same content of their input files."""

import copy
import shutil
import tempfile
import weakref
from pathlib import Path

from detour._checksums import Checksums, are_unchanged, checksum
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


def _on_stored_copy(app: Recorded, result: Result) -> Recorded | None:
    """It reads temporary files, which last as long as its reading does."""
    from detour._copies import restore, top_of

    folder = Path(tempfile.mkdtemp(prefix="detour-"))
    top = top_of(app.path, result.checksums)
    target = folder / (top.name or "app")
    reading = type(app._reading)(target / app.path.absolute().relative_to(top))
    weakref.finalize(reading, shutil.rmtree, folder, ignore_errors=True)
    if not restore(result.checksums, top, target, result._loaded_from):
        return None
    return app.replace(path=reading.path)._with(reading)


def _on_same_files(app: Recorded, result: Result) -> Recorded:
    if not are_unchanged(result.checksums):
        if result._loaded_from and (copied := _on_stored_copy(app, result)):
            return copied
        for name, known in result.checksums.items():
            if Path(name).is_file() and checksum(Path(name)) != known:
                raise changed_since(name, _MADE)
    reading = app._reading
    if not reading.is_read():
        reading = type(reading)(app.path)
    reading.expect(result.checksums, _MADE)
    return app._with(reading)


def with_same_inputs(result: Result) -> Result:
    """For whatever runs a result's experiment again.

    In place of files that have changed or are gone, it reads the copy in the result's file. Without
    a copy it refuses them.
    """
    if not isinstance(app := result.experiment.app, Recorded):
        return result
    twin = copy.copy(result)
    twin.experiment = result.experiment.replace(app=_on_same_files(app, result))
    return twin
