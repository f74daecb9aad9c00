"""One self-contained HTML page: the answer first, then the evidence and the experiment."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from detour._base.errors import DetourError
from detour._base.output_kinds import REPORT
from detour._base.outputs import writing
from detour._base.progress import progress_bar
from detour._engines.run import checked_workers
from detour._results.result import Result
from detour._results.storage import Result as StorageResult
from detour.analysis._advice.comparison import Comparison
from detour.analysis._evt.samples import counted
from detour.analysis._report.page import page_html

if TYPE_CHECKING:
    from detour._sweep.outcome import Sweep


def write_report(
    result: "Result | StorageResult | Sweep | Comparison",
    path: str | os.PathLike[str],
    *,
    ranks: int | Iterable[int] | None = None,
    workers: int | None = None,
    force: bool = False,
) -> None:
    """Writes a page about a run, a file system, a sweep or a comparison. It loads nothing.

    Args:
        ranks: For a run: sizes to predict too.
        workers: The most threads for the runs that predictions and causes take.
        force: Whether to replace a file that is no earlier report.
    """
    from detour._sweep.outcome import Sweep
    from detour.analysis._report.design_page import comparison_page
    from detour.analysis._report.run_page import run_page
    from detour.analysis._report.storage_page import storage_page
    from detour.analysis._report.sweep_page import sweep_page

    if not isinstance(result, Result | StorageResult | Sweep | Comparison):
        raise DetourError(
            f"result: {result!r:.60} is no Result or Sweep. Give what run, sweep, compare or load "
            "returns."
        )
    several = isinstance(ranks, Iterable) and not isinstance(ranks, str)
    asked = [] if ranks is None else ranks if several else [ranks]
    sizes = sorted({counted(count, "ranks") for count in asked})  # type: ignore[union-attr]
    if sizes and not isinstance(result, Result):
        given = (
            "a file system"
            if isinstance(result, StorageResult)
            else f"a {type(result).__name__.lower()}"
        )
        raise DetourError(f"ranks: a prediction starts from one run, not {given}. Leave it out.")
    threads = checked_workers(workers)
    with progress_bar("Reporting"), writing(path, REPORT, [result], force=force) as temporary:
        if isinstance(result, StorageResult):
            page = storage_page(result)
        elif isinstance(result, Result):
            page = run_page(result, sizes, threads)
        elif isinstance(result, Comparison):
            page = comparison_page(result)
        else:
            page = sweep_page(result)
        temporary.write_text(page_html(page), encoding="utf-8", errors="replace")
