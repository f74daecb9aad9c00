"""From benchmarks to a fabric, with its errors, its assumptions and its doubts."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from detour._base.description import as_arguments
from detour._base.errors import DetourError, DetourWarning, argument
from detour._base.fields import absolute_path
from detour._engines.fitting.collectives import refined
from detour._engines.fitting.modelled import modelled
from detour._engines.fitting.point_to_point import basis_of
from detour._engines.fitting.trust import doubts_about
from detour._engines.fitting.unknowns import USUAL_EXTRA, Unknowns
from detour._model.fabric import Fabric, Fitting
from detour._readers.benchmarks.marks import COLLECTIVES, COLUMNS, Mark, medians
from detour._readers.benchmarks.read import job_of, marks_in
from detour._readers.benchmarks.table import marks_in_frame

_MOST_COLLECTIVES = 2000
_ASSUMED = {
    "extra_between": f"In a collective, L between nodes is {USUAL_EXTRA:.0%} longer.",
    "extra_within": f"In a collective, L within a node is {USUAL_EXTRA:.0%} longer.",
    "library": "The algorithms of collectives are those that Open MPI chooses.",
    "S": "Messages of up to 64 KiB are sent without waiting for their receiver.",
}


def _gathered(
    benchmarks: Sequence[object], nodes: int | None, ranks_per_node: int | None
) -> tuple[list[Mark], list[Path]]:
    if len(benchmarks) == 1 and isinstance(benchmarks[0], list | tuple):
        benchmarks = benchmarks[0]
    if not benchmarks:
        raise DetourError("benchmarks: there are none. Give files, or tables from read_benchmarks.")
    job, marks, files = job_of(nodes, ranks_per_node), [], []
    for each in benchmarks:
        if isinstance(each, pd.DataFrame):
            marks += marks_in_frame(each, job)
        elif isinstance(each, str | os.PathLike):
            files.append(absolute_path(each))
            marks += marks_in(files[-1], job, overrides=False)
        else:
            raise DetourError(f"benchmarks: {each!r:.60} is no file and no DataFrame. Give those.")
    marks = [mark for mark in medians(marks) if _says_something(mark)]
    if (count := sum(mark.operation in COLLECTIVES for mark in marks)) > _MOST_COLLECTIVES:
        raise DetourError(
            f"benchmarks: they have {count:,} rows of collectives, and a fit takes up to "
            f"{_MOST_COLLECTIVES:,}. Give fewer sizes or node counts."
        )
    return marks, files


def _says_something(mark: Mark) -> bool:
    """Libraries return at once from a collective that has no data, or only one rank."""
    if mark.time_us <= 0 or mark.operation == "bistream":
        return False
    if mark.operation not in (*COLLECTIVES, "sendrecv"):
        return True
    return mark.nodes * mark.ranks_per_node > 1 and (mark.bytes > 0 or mark.operation == "barrier")


def _errors(marks: Sequence[Mark], fabric: Fabric) -> pd.DataFrame:
    table = pd.DataFrame(marks, columns=list(COLUMNS))
    table["modelled_us"] = modelled(marks, fabric)
    table["error"] = table["modelled_us"] / table["time_us"] - 1
    return table


def _timed(marks: Sequence[Mark]) -> list[Mark]:
    return [mark for mark in marks if mark.operation != "overhead"]


def check(
    fabric: Fabric, benchmarks: Sequence[object], nodes: int | None, ranks_per_node: int | None
) -> pd.DataFrame:
    marks = _timed(_gathered(benchmarks, nodes, ranks_per_node)[0])
    argument("the fabric", fabric._require_nodes, max((mark.nodes for mark in marks), default=1))
    return _errors(marks, fabric)


def fit(
    benchmarks: Sequence[object],
    nodes: int | None,
    ranks_per_node: int | None,
    given: Mapping[str, Any],
) -> Fabric:
    marks, files = _gathered(benchmarks, nodes, ranks_per_node)
    basis = basis_of(marks)
    paths = basis.paths()
    with as_arguments():
        checked = Fabric(**paths | dict(given))
    held = {name: getattr(checked, name) for name in given}
    unknowns = Unknowns(basis, held)
    library: dict[str, Any] = {}
    vector, told = unknowns.usual, False
    if collectives := [mark for mark in marks if mark.operation in COLLECTIVES]:
        start = Fabric(**paths | unknowns.fields(vector))
        vector, library, told = refined(collectives, start, unknowns, held)
    vector, untold = unknowns.settled(vector)
    fabric = Fabric(**paths | library | unknowns.fields(vector))

    errors = _errors(_timed(marks), fabric)
    doubts = [
        *basis.doubts,
        *doubts_about(_timed(marks), errors["error"].to_numpy(), basis, fabric),
    ]
    for doubt in doubts:
        warnings.warn(f"This fit cannot be trusted: {doubt}", DetourWarning, stacklevel=3)
    fabric = fabric.replace(doubts=held.get("doubts", doubts))._read_from(*files)

    untold |= {"between", "within", "S"} | (set() if told else {"library"})
    untold -= held.keys() | (set() if basis.between else {"extra_between"})
    assumed = [text for name, text in (basis.assumed | _ASSUMED).items() if name in untold]
    if basis.between and "nics" not in held:
        assumed.append(
            f"The measured nodes have nics={fabric.nics}. A Node with another number of NICs has "
            "that much more or less bandwidth."
        )
    if (cached := errors.query("operation == 'sendrecv'")["error"].max() + 1) > 2:
        assumed.append(
            f"Messages within a node miss the caches. Sendrecv, whose buffers never change, was up "
            f"to {cached:.0f} times as fast."
        )
    fabric._set("_fitted", Fitting(errors, tuple(assumed)))
    return fabric
