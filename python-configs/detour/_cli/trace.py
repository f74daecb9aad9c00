"""The command that records an MPI program."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Annotated

import typer

from detour import _native
from detour._base.errors import DetourError
from detour._base.progress import progress_bar
from detour._cli.options import OwnWorkers, option, out_option

_USUAL_OUT = Path("mpi-trace")
_LAUNCHERS = ("mpirun", "mpiexec", "orterun")
# Debian installs several MPIs side by side, with a suffix on each command.
_SUFFIXES = {"mpiexec.hydra": ".mpich", "orterun": ".openmpi"}
# The files in which the tracer says why it could not record.
_REPORTS = ("other-mpi", "each-alone", "sessions")
_TRANSFER = re.compile(rb" (?:[sr] \d+ (?!-2 )|c \d)")


def _prepare(folder: Path) -> None:
    if any(letter.isspace() or letter in ":$" for letter in str(folder)):
        raise DetourError(
            f"{folder}: LD_PRELOAD cannot name a path with a space, a colon or a dollar sign. "
            "Choose another folder with --out."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise DetourError(f"{folder}: it is not empty. Choose a new folder with --out.")
    except OSError as error:
        raise DetourError(
            f"{folder}: it cannot be a folder ({error.strerror}). Choose another with --out."
        ) from None


def _compiler_for(command: list[str]) -> str:
    """The mpicc of the launcher's MPI: one with its suffix, or else the one beside it."""
    launchers = (shutil.which(word) for word in command if Path(word).name.startswith(_LAUNCHERS))
    links = [Path(found).absolute() for found in filter(None, launchers)][:1]
    while links and links[-1].is_symlink():
        links.append(links[-1].parent / links[-1].readlink())
    endings = [(link, re.sub(r"^(mpirun|mpiexec|.*)", "", link.name)) for link in links]
    endings += [(link, _SUFFIXES.get(link.name, "")) for link in links]
    candidates = [link.with_name(f"mpicc{ending}") for link, ending in endings if ending]
    candidates += [link.with_name("mpicc") for link in reversed(links)]
    return shlex.quote(next(filter(None, map(shutil.which, map(str, candidates))), "mpicc"))


def _compile(mpicc: str, library: Path) -> None:
    source = Path(_native.__file__).parent / "_tracer/tracer.c"
    flags = [
        "-O1",
        "-fexceptions",
        "-shared",
        "-fPIC",
        "-pthread",
        str(source),
        "-o",
        str(library),
        "-ldl",
    ]
    remedy = "Load the MPI that the program uses, or name its C compiler with --mpicc."
    try:
        built = subprocess.run(
            [*shlex.split(mpicc), *flags], capture_output=True, errors="replace", check=False
        )
    except (OSError, ValueError):
        raise DetourError(f"{mpicc}: this compiler cannot be run. {remedy}") from None
    if built.returncode != 0 or not library.exists():
        said = [line for line in built.stderr.splitlines() if "error" in line]
        cause = said[0] if said else f"status {built.returncode}"
        raise DetourError(f"{mpicc}: it cannot build the tracer ({cause}). {remedy}")


def _is_open_mpi(launcher: str) -> bool:
    if not Path(launcher).name.startswith(_LAUNCHERS):
        return False
    said = subprocess.run(
        [launcher, "--version"], capture_output=True, errors="replace", check=False
    )
    return any(name in said.stdout + said.stderr for name in ("Open MPI", "OpenRTE"))


def _launch(command: list[str], library: Path) -> int:
    preload = ":".join(filter(None, (str(library), os.environ.get("LD_PRELOAD"))))
    if not _is_open_mpi(command[0]):
        # MPICH's launcher and srun hand their whole environment to every rank.
        return subprocess.call(command, env=os.environ | {"LD_PRELOAD": preload})
    # Open MPI forwards only what it is told to, and separately for each program of a job.
    words = []
    for position, word in enumerate(command):
        words.append(word)
        if position == 0 or word == ":":
            words += ["-x", f"LD_PRELOAD={preload}"]
    return subprocess.call(words)


def _take_reports(folder: Path) -> dict[str, list[str]]:
    reports = {}
    for file in (folder / name for name in _REPORTS):
        if file.exists():
            reports[file.name] = file.read_text(errors="replace").split("\n")
            file.unlink()
    return reports


def _require_one_mpi(reports: dict[str, list[str]], launcher: str, mpicc: str) -> None:
    if "other-mpi" in reports:
        own, other, *_ = [*reports["other-mpi"], "another"]
        raise DetourError(
            f"{mpicc}: it built the tracer for {own}, but the program uses {other}. "
            "Use the launcher of the program's MPI, or name that MPI's compiler with --mpicc."
        )
    if "each-alone" in reports:
        raise DetourError(
            f"{launcher}: several processes were each the only rank of their run. "
            "Start the program once, and with the launcher of its own MPI."
        )


def _require_communication(folder: Path) -> None:
    """A long trace takes long to read, so the first message in it settles the matter."""
    from detour._readers.mpi.read import read_calls

    for file in folder.glob("rank-*.txt"):
        with file.open("rb") as lines:
            if any(map(_TRANSFER.search, lines)):
                return
    read_calls(folder).require_communication()


def trace(
    command: Annotated[
        list[str], typer.Argument(help="After --, the usual launch, such as: mpirun -n 2 ./app")
    ],
    out: Annotated[
        Path, out_option("A new or empty folder that every node can reach.")
    ] = _USUAL_OUT,
    mpicc: Annotated[
        str | None, option("The C compiler of the program's MPI. By default, that of the launcher.")
    ] = None,
    workers: OwnWorkers = None,
) -> None:
    """Record the MPI calls of an unmodified program."""
    if shutil.which(command[0]) is None:
        raise DetourError(f"{command[0]}: there is no such program. Check the name, or load MPI.")
    mpicc = mpicc or _compiler_for(command)
    folder = out.absolute()
    _prepare(folder)
    library = folder / "libdetour-tracer.so"
    try:
        with progress_bar("Building the tracer"):
            _compile(mpicc, library)
        status = _launch(command, library)
    except OSError as error:
        raise DetourError(
            f"{command[0]}: it cannot be run ({error.strerror}). Check that it runs on its own."
        ) from None
    finally:
        library.unlink(missing_ok=True)
        # Nothing can read these, and on a full disk they hold the room that is missing.
        unfinished = sorted(folder.glob("rank-*.part"))
        for part in unfinished:
            part.unlink(missing_ok=True)
        reports = _take_reports(folder)
    _require_one_mpi(reports, command[0], mpicc)
    if status != 0:
        raise DetourError(
            f"{command[0]}: it ended with status {status}, so the trace in {out} may be partial. "
            "Check that the command runs without detour, and that --mpicc is of the same MPI."
        )
    if unfinished:
        raise DetourError(
            f"{out}: the trace of {unfinished[0].stem} is incomplete. "
            "Check that the program calls MPI_Finalize and that the disk has room."
        )
    if not any(folder.glob("rank-*.txt")):
        if "sessions" in reports:
            raise DetourError(
                f"{out}: the program uses MPI through sessions alone, and a trace begins at "
                "MPI_Init. Call MPI_Init and MPI_Finalize around the sessions."
            )
        raise DetourError(
            f"{out}: no MPI call was recorded. The program must link MPI dynamically and call "
            "MPI_Init, and every node must reach this folder."
        )
    _require_communication(folder)
    from detour._readers.mpi.read import count_ranks

    print(f"Wrote the trace of {count_ranks(folder)} ranks to {out}. Replay it with dt.MPITrace.")
