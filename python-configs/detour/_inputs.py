"""Keeps the simulations that make up one answer on the same content of their input files."""

import copy
import shutil
import tempfile
import weakref
from pathlib import Path

from detour._checksums import Checksums, are_unchanged, checksum
from detour._experiment import Experiment
from detour._fields import absolute_path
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


def _with(result: Result, app: Recorded, checksums: Checksums) -> Result:
    twin = copy.copy(result)
    twin.experiment, twin.checksums = result.experiment.replace(app=app), checksums
    return twin


def _on_stored_copy(app: Recorded, result: Result) -> Result | None:
    """It reads temporary files, which last as long as its reading does."""
    from detour._copies import restore, top_of

    folder = Path(tempfile.mkdtemp(prefix="detour-"))
    top = top_of(app.path, result.checksums)
    target = folder / (top.name or "app")

    def moved(name: str | Path) -> Path:
        return target / absolute_path(name).relative_to(top)

    reading = type(app._reading)(moved(app.path))
    weakref.finalize(reading, shutil.rmtree, folder, ignore_errors=True)
    if not restore(result.checksums, top, target, result._loaded_from):
        return None
    checksums = {str(moved(name)): known for name, known in result.checksums.items()}
    return _with(result, app.replace(path=reading.path)._with(reading), checksums)


def with_same_inputs(result: Result) -> Result:
    """For whatever runs a result's experiment again.

    In place of files that have changed or are gone, it reads the copy in the result's file. Without
    a copy it refuses them.
    """
    if not isinstance(app := result.experiment.app, Recorded):
        return result
    if not are_unchanged(result.checksums):
        if result._loaded_from and (copied := _on_stored_copy(app, result)):
            return copied
        for name, known in result.checksums.items():
            if Path(name).is_file() and checksum(Path(name)) != known:
                raise changed_since(name, _MADE)
    reading = app._reading if app._reading.is_read() else type(app._reading)(app.path)
    reading.expect(result.checksums, _MADE)
    return _with(result, app._with(reading), result.checksums)
