"""The commands that predict a larger machine."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import detour as dt
from detour._base.progress import working
from detour._base.units import readable_time
from detour._cli.options import AsJson, Workers, file_argument, option
from detour._cli.output import print_json, print_table, slowdown_text

if TYPE_CHECKING:
    from detour.analysis import Prediction

_KEYS = ("ranks", "runtime", "low", "high", "baseline", "slowdown", "method", "reason", "warnings")
Ranks = Annotated[int, option("The number of ranks to predict.")]


def _is_result(path: Path) -> bool:
    import h5py

    try:
        with h5py.File(path, "r", locking=False) as file:
            return "format" in file.attrs
    except (OSError, KeyError, RuntimeError):
        # A missing or damaged result gets its message from `load`.
        return path.suffix.lower() in (".h5", ".hdf5")


def _noise_of(path: Path) -> Any:
    if _is_result(path):
        from detour._results.run_file import load_result

        return load_result(path).experiment
    is_study = path.suffix.lower() in (".toml", ".json")
    return dt.Experiment.from_file(path) if is_study else dt.Trace(path)


def _data(ahead: "Prediction") -> dict[str, Any]:
    data = {key: getattr(ahead, key) for key in _KEYS}
    data["traces"] = [dataclasses.asdict(trace) for trace in ahead.traces]
    if ahead.check is not None:
        data |= {"check": _data(ahead.check), "error": ahead.error}
    return data


@working("Working")
def predict(
    result: Annotated[Path, file_argument("A result file, or measured intervals.")],
    ranks: Ranks,
    method: Annotated[str, option("auto, gev, emma, bounds, hybrid or simulate.")] = "auto",
    check: Annotated[bool, typer.Option("--check", help="Simulate the target as well.")] = False,
    noise: Annotated[
        Path | None, option("A trace or a study whose noise to add, by its profile.")
    ] = None,
    measured_ranks: Annotated[
        int | None, option("For measured intervals: the ranks of their run.")
    ] = None,
    unit: Annotated[str | None, option("Their unit, if the file names none.")] = None,
    column: Annotated[str | None, option("Their column or dataset.")] = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Predict the runtime on another number of ranks."""
    source: Any
    if _is_result(result) and (measured_ranks, unit, column) == (None, None, None):
        source = dt.load(result)
    else:
        source = dt.analysis.read_intervals(result, ranks=measured_ranks, unit=unit, column=column)
    known = None
    if noise is not None:
        known = dt.analysis.noise_profile(_noise_of(noise), ranks, workers=workers)
    ahead = dt.analysis.predict(
        source, ranks, method=cast(Any, method), workers=workers, check=check, profile=known
    )
    if as_json:
        print_json(_data(ahead))
        return
    rows = [
        ("slowdown", slowdown_text(ahead.slowdown)),
        ("runtime", readable_time(ahead.runtime)),
        ("95% interval", f"{readable_time(ahead.low)} to {readable_time(ahead.high)}"),
        *(
            ("", f"of which -{t.below:.2%} to +{t.above:.2%} is from the length of {t.name}")
            for t in ahead.traces
        ),
        ("ranks", f"{ahead.ranks:,}"),
        ("method", f"{ahead.method}, because {ahead.reason}"),
    ]
    if ahead.check is not None:
        simulated = readable_time(ahead.check.runtime)
        off = "" if ahead.error is None else f"; the prediction is {ahead.error:+.2%} off"
        rows.append(("simulated", simulated + off))
    print_table(rows)


@working("Working")
def profile(
    noise: Annotated[Path, file_argument("A noise trace, a study or a result.")],
    ranks: Ranks = 16_384,
    method: Annotated[str, option("auto, gev, emma or simulate.")] = "auto",
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Print how much some noise slows intervals from 100 µs to 10 s."""
    found = dt.analysis.noise_profile(
        _noise_of(noise), ranks, method=cast(Any, method), workers=workers
    )
    arrays = (found.intervals, found.slowdowns, found.low, found.high)
    rows = list(zip(*(array.tolist() for array in arrays), found.methods, strict=True))
    header = ("interval", "slowdown", "low", "high", "method")
    if as_json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
        return
    print_table(
        ((readable_time(time), *(f"{x:.4f}" for x in xs), way) for time, *xs, way in rows), header
    )
