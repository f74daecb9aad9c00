"""Says what is installed and what is missing."""

import platform
import shutil

import detour as dt
from detour import _native
from detour._base.resources import free_memory, usable_cores
from detour._cli.output import print_table
from detour._engines.sst import installation


def _trial(network: dt.LogGOPS | dt.Merlin, app: dt.BSP | dt.Ember) -> tuple[str, str]:
    """Runs a tiny study, since only that shows that all parts fit together."""
    study = dt.Experiment(dt.Machine(2, network=network), app, noise=[dt.Periodic("1us", "1ns")])
    try:
        dt.run(study, workers=1, baseline=False, progress=False)
    except dt.DetourError as error:
        return "missing", str(error).removeprefix("machine.network: ")
    return "ok", "ran a small study"


def _package(name: str) -> tuple[str, str, str]:
    import importlib.metadata  # Every command would wait for it.

    try:
        return name, "ok", importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return name, "missing", f"pip install {name}"


def _probe_rows() -> list[tuple[str, str, str]]:
    from detour.noise._inject import may_use_realtime

    try:
        permitted = may_use_realtime()
    except dt.DetourError as error:
        return [("noise probe", "missing", str(error))]
    priority = (
        ("ok", "noise inject can take a core from a busy process")
        if permitted
        else ("missing", "only needed by noise inject; ask for `ulimit -r 1` or CAP_SYS_NICE")
    )
    return [("noise probe", "ok", "started and answered"), ("real-time priority", *priority)]


def _sst_rows() -> list[tuple[str, str, str]]:
    library = installation.library_version()
    try:
        sst = installation.find_sst()
        first = ("SST", "ok", f"{sst.version} at {sst.executable}")
    except dt.DetourError as error:
        sst, first = None, ("SST", "missing", str(error))
    rows = [
        first,
        ("element library", "ok", f"for SST {library}, in {installation.FOLDER}")
        if library is not None
        else ("element library", "missing", "it is built when detour is installed beside SST"),
        ("Merlin and Ember", *_trial(dt.Merlin(), dt.Ember("Allreduce"))),
    ]
    if sst is not None:
        header = sst.executable.resolve().parents[1] / "include/sst/core/sst_config.h"
        lacks_mpi = header.is_file() and "#define SST_CONFIG_HAVE_MPI" not in header.read_text()
        launcher = shutil.which("mpirun") or shutil.which("srun")
        found = (
            ("ok", launcher)
            if launcher
            else ("missing", "only needed to spread SST over processes")
        )
        if lacks_mpi:
            found = ("missing", "this SST was built without MPI, so it can use threads alone")
        rows.append(("MPI launcher", *found))
    return rows


def doctor() -> None:
    """Check what is installed, and say what is missing."""
    computer = (
        f"{usable_cores()} cores, {free_memory() / 1e9:.1f} GB free, "
        f"{_native.vector_instructions()}"
    )
    print_table(
        [
            ("detour", "ok", f"{dt.__version__} on Python {platform.python_version()}"),
            ("computer", "ok", computer),
            ("embedded engine", *_trial(dt.LogGOPS(0, 0, 0, 0), dt.BSP("1ms", 1))),
            *_probe_rows(),
            *_sst_rows(),
            *map(_package, ("numpy", "scipy", "h5py", "matplotlib", "darshan")),
        ]
    )
