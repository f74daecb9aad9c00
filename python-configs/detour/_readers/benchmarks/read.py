"""Tells which benchmark wrote a file, and gathers its times."""

import os
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from detour._base.errors import DetourError, DetourWarning, argument
from detour._base.fields import absolute_path, whole_number
from detour._base.files import read_text
from detour._readers.benchmarks import imb, netgauge, osu, table
from detour._readers.benchmarks.jobs import placement, told_jobs
from detour._readers.benchmarks.marks import (
    COLUMNS,
    LONGEST_MICROSECONDS,
    OPERATIONS,
    Job,
    Mark,
    medians,
    without_label,
)

if TYPE_CHECKING:
    import pandas as pd

_LARGEST_FILE = 2**26
_WHAT_TO_GIVE = (
    "Give the output of OSU's or Intel's MPI benchmarks or of Netgauge, or a table with the "
    f"columns {', '.join(COLUMNS)}."
)
_TABLE = re.compile(r"^(?=.*\boperation\b).*\bbytes\b", re.IGNORECASE)


def job_of(nodes: int | None, ranks_per_node: int | None) -> Job:
    counts = {"nodes": nodes, "ranks_per_node": ranks_per_node}
    return Job(
        *(
            None if count is None else argument(name, whole_number, count, 1, 2**26)
            for name, count in counts.items()
        )
    )


def marks_in(path: Path, given: Job, *, overrides: bool) -> list[Mark]:
    """`given` holds where the file tells nothing else, or everywhere if it `overrides` that."""
    if path.is_dir():
        raise DetourError(f"{path}: it is a folder. Name the files in it, as in {path}/*.out.")
    lines = [without_label(line) for line in read_text(path, _LARGEST_FILE).split("\n")]
    if not any(lines):
        raise DetourError(f"{path}: it is empty. {_WHAT_TO_GIVE}")
    tests = [test for tool in (osu, imb, netgauge) for test in tool.tests_in(path, lines)]
    tests.sort(key=lambda test: test.line)
    if not tests and any(_TABLE.search(line[:1000]) for line in lines[:1000]):
        return medians(table.marks_in_file(path, given))
    if not tests:
        raise DetourError(f"{path}: its format is unknown. {_WHAT_TO_GIVE}")
    # A GPU's times would pass for further runs of the host's.
    has_host = any(test.times and not test.on_device for test in tests)
    marks = []
    unused: dict[str, None] = {}
    for test, told in zip(tests, told_jobs(path, lines, tests), strict=True):
        if test.operation not in OPERATIONS:
            if test.times or len(tests) == 1:
                unused[test.operation] = None
            continue
        if not test.times or (test.on_device and has_host):
            unused[f"the {test.operation} {'on a GPU' if test.times else 'without rows'}"] = None
            continue
        if max(test.times.values()) > LONGEST_MICROSECONDS or max(test.times) > 2**50:
            raise DetourError(
                f"{path}:{test.line + 1}: this test has a row out of range. Remove it."
            )
        job = given.or_else(told) if overrides else told.or_else(given)
        if overrides and given.nodes and given.ranks_per_node:
            job = given
        nodes, per_node = placement(path, test, job)
        if nodes:
            rows = test.times.items()
            marks += [Mark(test.operation, test.algorithm, nodes, per_node, *row) for row in rows]
    others = "; ".join(unused)[:300]
    if not marks:
        raise DetourError(
            f"{path}: it holds no test that detour reads, but only: {others!r}. See the manual's "
            "list of those."
        )
    if others:
        warnings.warn(f"{path}: these tests are left out: {others!r}.", DetourWarning, stacklevel=3)
    return medians(marks)


def read_benchmarks(
    path: str | os.PathLike[str], nodes: int | None = None, ranks_per_node: int | None = None
) -> "pd.DataFrame":
    """The times in the output of OSU's or Intel's MPI benchmarks or of Netgauge, or in a table.

    The columns are `operation`, `algorithm`, `nodes`, `ranks_per_node`, `bytes` and `time_us`.
    Where a file holds several runs of a test, the time is their median.

    Args:
        nodes: Those of the job. Left out, the file or its name must tell them. Two ranks are taken
            to be on two nodes, unless the job had one.
        ranks_per_node: The same for the ranks on each node.
    """
    import pandas as pd

    marks = marks_in(absolute_path(path), job_of(nodes, ranks_per_node), overrides=True)
    return pd.DataFrame(marks, columns=list(COLUMNS))
