import shutil
from pathlib import Path

import pytest

from detour._cli import trace


@pytest.fixture(scope="session")
def built_tracers():
    return {}


@pytest.fixture(scope="module")
def tracer_built_once(built_tracers):
    """Building the tracer takes longer than most recordings in the tests do."""
    build = trace._compile

    def build_or_copy(mpicc, library):
        key = mpicc if shutil.which(mpicc) is None else str(Path(shutil.which(mpicc)).resolve())
        if key in built_tracers:
            library.write_bytes(built_tracers[key])
        else:
            build(mpicc, library)
            built_tracers[key] = library.read_bytes()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trace, "_compile", build_or_copy)
        yield
