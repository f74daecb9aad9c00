"""Opens whichever kind of result an HDF5 file holds."""

import os
from typing import Any

from detour._base.fields import absolute_path
from detour._base.hdf5 import opening
from detour._base.progress import progress_bar
from detour._results.result import Result
from detour._results.run_file import result_in
from detour._results.storage_file import read_file


# Any stands for the others, so that a caller who knows what the file holds need not narrow it.
def load(path: str | os.PathLike[str]) -> Result | Any:
    """Reads the `Result` or `storage.Result` in an HDF5 file, or the `Sweep`."""
    with progress_bar("Loading"):
        with opening(absolute_path(path)) as file:
            if (kind := file.attrs["kind"]) != "sweep":
                return read_file(file) if kind == "storage" else result_in(file)
        from detour._sweep.outcome import load_sweep

        return load_sweep(absolute_path(path))
