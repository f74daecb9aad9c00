"""Finds SST, and the element library that was built for it."""

import contextlib
import dataclasses
import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

from detour import _native
from detour._base.errors import DetourError

FOLDER = Path(_native.__file__).parent / "_sst"
LIBRARY = FOLDER / "libdetour.so"
SCRIPT = FOLDER / "run_plan.py"
BUILDERS = (FOLDER / "merlin_plan.py", FOLDER / "shard_plan.py", FOLDER / "detour_parts.py")
GUIDE = "https://sst-simulator.org/SSTPages/SSTMainDocumentation/"
_REBUILD = "install detour again from source, with pip's --no-cache-dir and --force-reinstall"
_OLDEST = 16
# What srun and mpirun tell the MPI of the process that they start.
_OF_A_LAUNCH = re.compile(
    r"SLURM_(?!CONF)|PMI_|PMIX_(?!MCA_|INSTALL_PREFIX)|OMPI_COMM_WORLD_|OMPI_MCA_(ess|pmix)|"
    r"OMPI_MCA_orte_(?!tmpdir_base)"
)
# Open MPI would start a daemon and look for fast networks, which takes it a third of a second.
_WITHOUT_PEERS = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_pml": "ob1"}


@dataclasses.dataclass(frozen=True)
class Installation:
    executable: Path
    version: str


@dataclasses.dataclass(frozen=True)
class Need:
    """Why a run needs SST, and how it could do without."""

    field: str
    user: str
    without: str


FOR_MERLIN = Need("machine.network", "Merlin", "A LogGOPS network needs no SST.")
FOR_SHARDS = Need(
    "launcher", "a run in several processes", "On one machine's threads, the study needs no SST."
)


def lone_environment() -> dict[str, str]:
    """For an SST that no launcher starts.

    SST starts MPI even to print its version. In a job step, MPI would take SST for a process of
    that step, and abort or wait for the others.
    """
    kept = {name: value for name, value in os.environ.items() if not _OF_A_LAUNCH.match(name)}
    return _WITHOUT_PEERS | kept


def _output(*command: str | Path) -> str:
    try:
        done = subprocess.run(
            command,
            env=lone_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=60,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DetourError(str(error)) from None
    if done.returncode != 0:
        said = [line for line in (done.stderr or done.stdout).splitlines() if line.strip("- ")]
        raise DetourError(" ".join(said[:3])[:400] or f"exit status {done.returncode}")
    return done.stdout


@functools.cache
def _inspect(config: str | None, on_path: str | None) -> Installation:
    candidates = [Path(on_path)] if on_path else []
    if config:
        with contextlib.suppress(DetourError):
            candidates.insert(0, Path(_output(config, "--prefix").strip()) / "bin/sst")
    problems = []
    for executable in candidates:
        try:
            said = _output(executable, "--version")
        except DetourError as error:
            said = str(error)
        else:
            if version := re.search(r"SST.*?(\d+\.\d+\.\d+|-dev)", said):
                return Installation(executable, version[1])
        problems.append(
            f"`{executable} --version` fails: {said.strip()[:400]!r}. Mend that first, as by "
            "loading the modules that SST was built with."
        )
    absent = (
        f"sst-config is not on the PATH. Install SST {_OLDEST} ({GUIDE}) or add it to the PATH."
    )
    raise DetourError(problems[0] if problems else absent)


def find_sst() -> Installation:
    """The SST on the PATH, or an error that says why none starts."""
    sst = _inspect(shutil.which("sst-config"), shutil.which("sst"))
    major = sst.version.partition(".")[0]
    if major.isdigit() and int(major) < _OLDEST:
        raise DetourError(
            f"{sst.executable} is SST {sst.version}, which is too old. Install SST {_OLDEST} "
            f"({GUIDE}), and put it first on the PATH."
        )
    return sst


def library_version() -> str | None:
    """The version of SST that the element library was built for, if it was built."""
    return (FOLDER / "sst-version.txt").read_text().strip() if LIBRARY.exists() else None


def require_library(need: Need = FOR_MERLIN) -> None:
    if library_version() is not None:
        return
    note = FOLDER / "sst-missing.txt"
    cause = f", for want of {note.read_text().strip()}" if note.exists() else ""
    try:
        sst = find_sst()
        remedy = f"With {sst.executable} ({sst.version}) and its elements in place,"
    except DetourError as error:
        remedy = f"Here {error} Then"
    raise DetourError(
        f"{need.field}: {need.user} needs detour's SST element library, and this detour was built "
        f"without it{cause}. {remedy} {_REBUILD}. {need.without}"
    )


def find(need: Need = FOR_MERLIN) -> Installation:
    """A working SST and element library, or an error that says what is missing."""
    require_library(need)
    try:
        sst = find_sst()
    except DetourError as error:
        raise DetourError(
            f"{need.field}: {need.user} needs SST, and {error} {need.without}"
        ) from None
    built_for = library_version()
    if built_for and built_for.split(".")[:2] != sst.version.split(".")[:2]:
        raise DetourError(
            f"{need.field}: detour was built for SST {built_for}, but {sst.executable} is "
            f"{sst.version}. Put that SST first on the PATH, or {_REBUILD}."
        )
    return sst
