"""Opens OTF2 archives in a child process, because the C library can crash on a damaged one."""

import importlib
import importlib.util
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

from detour._base.errors import DetourError
from detour._readers.mpi.otf2_calls import is_named
from detour._readers.mpi.otf2_events import mpi_locations, read_events
from detour._readers.mpi.table import Calls


def _ask(anchor: Path, question: str) -> Any:
    if importlib.util.find_spec("otf2") is None:
        raise DetourError(f"{anchor}: reading OTF2 needs the otf2 package. Run: pip install otf2")
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, question, str(anchor)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if child.returncode != 0:
        said = child.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        raise DetourError(
            f"{anchor}: the OTF2 library cannot read it ({said or 'it crashed'}). "
            "Copy the whole archive again: the anchor, the .def file and the folder beside them."
        )
    answer = pickle.loads(child.stdout)
    if isinstance(answer, DetourError):
        raise answer
    return answer


def read_otf2(anchor: Path) -> Calls:
    calls: Calls = _ask(anchor, "calls")
    return calls


def count_otf2_ranks(anchor: Path) -> int:
    return int(_ask(anchor, "ranks"))


def _allow_groups_twice() -> None:
    """EZTrace gives the world's locations and its ranks one number, which the package refuses."""
    registry = importlib.import_module("otf2.registry")._RefRegistry
    register = registry._register

    def keeping_both(self: Any, new: Any) -> None:
        old = self._elements_by_ref.get(new._ref)
        if is_named(getattr(old, "group_type", None), "COMM_LOCATIONS"):
            self._elements_by_ref[-1 - new._ref] = self._elements_by_ref.pop(new._ref)
        register(self, new)

    registry._register = keeping_both


def _answer(question: str, anchor: Path) -> object:
    _allow_groups_twice()
    try:
        with importlib.import_module("otf2").reader.open(str(anchor)) as archive:
            if question == "ranks":
                return len(mpi_locations(archive, anchor))
            return read_events(archive, anchor)
    except DetourError as error:
        return error


if __name__ == "__main__":
    pickle.dump(_answer(sys.argv[1], Path(sys.argv[2])), sys.stdout.buffer)
