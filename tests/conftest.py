import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support.absent import Absent

import detour as dt
from detour._engines.sst import installation

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("DETOUR_EXAMPLES", 100)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Open MPI otherwise looks for fast networks at each of the many starts of SST.
os.environ.setdefault("OMPI_MCA_pml", "ob1")

# The tests already use every core, so numpy's idle threads would only spin beside them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

DATA = Path(os.environ.get("DETOUR_DATA", Path(__file__).parents[2] / "shared/data"))


@pytest.fixture(scope="session")
def data():
    """Finds one of the real users' files, which are not part of the repository."""

    def find(name):
        if not (DATA / name).exists():
            raise Absent(f"{name} is not in the data folder; set DETOUR_DATA")
        return DATA / name

    return find


@pytest.fixture(scope="session")
def daint(data):
    return dt.Trace(data("netgauge-noise/daint.out"))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported and collected stays, so the garbage collector need not look through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_runtest_setup(item):
    if item.get_closest_marker("sst"):
        try:
            installation.find()
        except dt.DetourError:
            pytest.skip("SST, or detour's element library for it, is not installed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """With DETOUR_REQUIRE_SST=1, a test on SST fails where it would skip."""
    report = yield
    required = os.environ.get("DETOUR_REQUIRE_SST") == "1" and item.get_closest_marker("sst")
    if required and report.skipped and not isinstance(call.excinfo.value, Absent):
        report.outcome = "failed"
        report.longrepr = f"DETOUR_REQUIRE_SST is 1, but {call.excinfo.value}"
    return report
