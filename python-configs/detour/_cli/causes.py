"""The commands that show where a slowdown comes from."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

import detour as dt
from detour._base.output_kinds import TIMELINE
from detour._base.outputs import checked_output
from detour._base.progress import working
from detour._base.units import readable_time
from detour._cli.options import AsJson, Force, Stored, Workers, out_option
from detour._cli.output import print_json

_RANKS = 8


def _loaded(path: Path) -> "dt.Result":
    from detour._results.run_file import load_result

    return load_result(path)


@working("Running")
def explain(result: Stored, workers: Workers = None, as_json: AsJson = False) -> None:
    """Split a slowdown among the noise sources, the enclaves and the scheduler.

    Of a training job, it also names the stages and workers at fault.
    """
    loaded = _loaded(result)
    found = dt.analysis.explain(loaded, workers)
    if as_json:
        print_json(dataclasses.asdict(found))
        return
    print(found)
    if found.balance and not found.causes:
        return
    print(
        f"\nStolen, absorbed and delayed are means over {len(found.ranks):,} of "
        f"{len(loaded.finish_times):,} ranks.\nReached is the part of the runtime, "
        f"{readable_time(found.runtime)}, beyond the baseline, {readable_time(found.baseline)}."
    )


@working("Making the timeline")
def timeline(
    result: Stored,
    out: Annotated[Path | None, out_option("The JSON file.", "RESULT.perfetto.json")] = None,
    ranks: Annotated[
        int | None,
        typer.Option(
            help="Run again, and record so many of the slowest ranks; of tasks, whole nodes.",
            min=1,
            show_default=f"the result's own timeline, or else {_RANKS}",
        ),
    ] = None,
    workers: Workers = None,
    force: Force = False,
) -> None:
    """Write the slowest ranks' work, messages and detours to a file that Perfetto opens."""
    from detour._results.inputs import with_same_inputs
    from detour.analysis._causes.recording import with_timeline

    loaded = _loaded(result)
    out = out or Path(result.stem + ".perfetto.json")
    checked_output(out, TIMELINE, [loaded], force=force)
    if loaded.timeline is None or ranks is not None:
        loaded = with_timeline(with_same_inputs(loaded), ranks or _RANKS, workers)
    dt.analysis.write_perfetto(loaded, out, force=force)
    print(f"Wrote {out}. Open it at ui.perfetto.dev.")
