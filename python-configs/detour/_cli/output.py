"""Prints results for people, and as JSON for programs."""

import dataclasses
import json
import math
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import detour as dt
from detour._base.units import readable_time

if TYPE_CHECKING:
    from detour._results.result import Result, Summary
    from detour._results.storage import Result as StorageResult
    from detour._sweep.outcome import Sweep

_MOST_JOBS = 40


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
    """Cells are plain text, so that no name can act as markup."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, show_header=bool(header), pad_edge=False)
    for name in header:
        table.add_column(Text(name, overflow="fold"))
    for row in rows:
        table.add_row(*(Text(str(cell), overflow="fold") for cell in row))
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 1000
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(data: object) -> None:
    print(json.dumps(_finite(data), indent=2))


def slowdown_text(slowdown: float | None) -> str:
    return "-" if slowdown is None else f"{slowdown:.4f} ({slowdown - 1:+.2%})"


def _pair(summary: "Summary | None") -> str:
    if summary is None or math.isnan(summary.mean):
        return "-"
    return f"{readable_time(summary.mean, 3)} / {readable_time(summary.max, 3)}"


def factor_text(value: float) -> str:
    return f"{value:.4f}" if math.isfinite(value) else "infinite"


def storage_data(result: "StorageResult") -> dict[str, Any]:
    """In JSON an infinite slowdown, dilation or makespan is null."""
    columns = {
        "name": result.names,
        "nodes": result.nodes.tolist(),
        "release": result.releases.tolist(),
        "finish_time": result.finish_times.tolist(),
        "work": result.work.tolist(),
        "ideal": result.ideal.tolist(),
        "volume": result.volumes.tolist(),
        "slowdown": result.slowdowns.tolist(),
    }
    return {
        "policy": result.policy,
        "efficiency": result.efficiency,
        "dilation": result.dilation,
        "upper_limit": result.upper_limit,
        "makespan": result.makespan,
        "compute_share": result.compute_share,
        "period": None if result.schedule is None else result.schedule.period,
        "drained": result.drained,
        "jobs": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
        "warnings": result.warnings,
    }


def _print_storage(result: "StorageResult") -> None:
    from detour._results.storage_shown import draining, readable_size, slowest_jobs

    makespan = readable_time(result.makespan)
    if more := draining(result):
        makespan += f", and the burst buffer drains for {readable_time(more)} more"
    rows = [
        ("efficiency", f"{result.efficiency:.2%}, of at most {result.upper_limit:.2%}"),
        ("dilation", factor_text(result.dilation)),
        ("makespan", makespan),
        ("compute share", f"{result.compute_share:.2%} of the platform"),
        ("policy", result.policy),
    ]
    if result.schedule is not None:
        rows.append(("period", readable_time(result.schedule.period)))
    print_table(rows)
    print()
    slowdowns, took = result.slowdowns, result._lives
    print_table(
        (
            (
                result.names[job],
                f"{result.nodes[job]:,}",
                readable_size(result.volumes[job]),
                readable_time(took[job]),
                readable_time(result.ideal[job]),
                factor_text(slowdowns[job]),
            )
            for job in slowest_jobs(result, _MOST_JOBS)
        ),
        ("job", "nodes", "moved", "took", "alone", "slowdown"),
    )
    if len(result.names) > _MOST_JOBS:
        print(f"\nOf {len(result.names):,} jobs, these are the slowest. --json prints all.")


def _tasks_data(result: "Result") -> dict[str, Any] | None:
    from detour._results.task_view import thread_utilization

    if result.tasks is None:
        return None
    return {"count": result.tasks.count, "utilization": thread_utilization(result)}


def _result_data(result: "Result") -> dict[str, Any]:
    def times(part: Any) -> dict[str, Any]:
        return {key: getattr(part, key) for key in ("runtime", "baseline", "slowdown")}

    return times(result) | {
        "ranks": len(result.finish_times),
        "iterations": len(result.intervals),
        "enclaves": {
            name: {k: v for k, v in dataclasses.asdict(enclave).items() if k != "intervals"}
            for name, enclave in result.enclaves.items()
        },
        "jobs": {str(number): times(job) for number, job in result.jobs.items()},
        "storage": None if result.storage is None else storage_data(result.storage),
        "tasks": _tasks_data(result),
        "warnings": result.warnings,
        "versions": result.versions,
    }


def _print_result(result: "Result") -> None:
    rows = [
        ("slowdown", slowdown_text(result.slowdown)),
        ("runtime", readable_time(result.runtime)),
    ]
    if result.baseline is not None:
        rows.append(("baseline", readable_time(result.baseline)))
    if len(intervals := result.intervals):
        mean, longest = readable_time(intervals.mean()), readable_time(intervals.max())
        rows.append(
            ("iterations", f"{len(intervals):,}, of {mean} on average and {longest} at most")
        )
    rows.append(("ranks", f"{len(result.finish_times):,}, on {result._engine}"))
    rows.append(("stolen time", f"{readable_time(result.stolen_time.mean())} a rank"))
    rows.append(("scheduler", repr(result.experiment.scheduler)))
    if tasks := _tasks_data(result):
        rows.append(("tasks", f"{tasks['count']:,}"))
    print_table(rows)
    if tasks:
        print()
        print_table(
            (
                (thread, own["cores"], *(f"{own[key]:.2%}" for key in ("mean", "min", "max")))
                for thread, own in tasks["utilization"].items()
            ),
            ("thread", "on a node", "utilization", "least", "most"),
        )
    if result.enclaves:
        print()
        print_table(
            (
                (name, f"{e.cpu_share:.2%}", _pair(e.latency), _pair(e.delay), _pair(e.backlog))
                for name, e in result.enclaves.items()
            ),
            ("enclave", "CPU share", "latency (mean / max)", "delay", "backlog"),
        )
    motifs = [
        (name, readable_time(e.runtime), _pair(e.application_wait))
        for name, e in result.enclaves.items()
        if e.runtime is not None
    ]
    if motifs:
        print()
        print_table(motifs, ("enclave", "runtime", "the application waited (mean / max)"))
    if result.jobs:
        print()
        print_table(
            (
                (number, len(job.ranks), readable_time(job.runtime), slowdown_text(job.slowdown))
                for number, job in result.jobs.items()
            ),
            ("job", "ranks", "runtime", "slowdown"),
        )
    if result.storage is not None:
        print("\nThe file system")
        _print_storage(result.storage)


def _sweep_data(sweep: "Sweep") -> dict[str, Any]:
    return {
        "fields": sweep.fields,
        "points": sweep._rows(),
        **({"means": sweep._means()} if "slowdown" in sweep._columns() else {}),
        "missing": sweep.missing,
        "warnings": sweep.warnings,
    }


def _over_seeds(values: Sequence[Any], unit: str) -> str:
    """The mean, and the standard deviation where there are replicates."""
    from detour._sweep.cells import label

    known = [value for value in values if value is not None and not math.isnan(value)]
    if not known:
        return "-"
    mean = statistics.fmean(known)
    shows = {"ratio": slowdown_text, "percent": "{:.2%}".format, "factor": factor_text}
    text = shows[unit](mean) if unit in shows else label(mean, unit)
    if len(known) < 2 or not math.isfinite(mean):
        return text
    spread = float(f"{statistics.stdev(known):.2g}")
    return f"{text} ± " + (f"{spread:.2%}" if unit in ("ratio", "percent") else label(spread, unit))


def _interval_cells(mean: dict[str, Any]) -> list[str]:
    known = not math.isnan(mean["low"])
    interval = f"{mean['low'] - 1:+.2%} to {mean['high'] - 1:+.2%}" if known else "-"
    return [_over_seeds([mean["slowdown"]], "ratio"), interval]


def _print_sweep(sweep: "Sweep") -> None:
    """One line for each combination of values."""
    figures = sweep._grid.kind.headline(sweep._columns())
    table, groups = sweep._rows(), sweep._groups()
    replicated = len(groups) < len(table)
    titles: tuple[str, ...] = ()
    firsts: list[list[str]] = [[] for _ in groups]
    if replicated and figures.pop("slowdown", ""):
        titles, firsts = ("slowdown", "95% interval"), [*map(_interval_cells, sweep._means())]
    print_table(
        (
            (
                *map(sweep._label, sweep.fields, values),
                len(rows),
                *first,
                *(
                    _over_seeds([table[r].get(n) for r in rows], unit)
                    for n, unit in figures.items()
                ),
            )
            for (values, rows), first in zip(groups.items(), firsts, strict=True)
        ),
        (*sweep.fields, "seeds", *titles, *figures),
    )
    if replicated:
        print("\nEach figure is the mean over the seeds. After ± comes their standard deviation.")


def _data(result: "Result | StorageResult | Sweep") -> dict[str, Any]:
    if isinstance(result, dt.Result):
        return _result_data(result)
    return storage_data(result) if isinstance(result, dt.storage.Result) else _sweep_data(result)


def present(result: "Result | StorageResult | Sweep", as_json: bool, *written: Path | None) -> None:
    """Prints any kind of result, and for people also the files that were written."""
    if as_json:
        print_json(_data(result))
        return
    if isinstance(result, dt.Result):
        _print_result(result)
    elif isinstance(result, dt.storage.Result):
        _print_storage(result)
    else:
        _print_sweep(result)
    if files := [str(path) for path in written if path]:
        print(f"\nWrote {' and '.join(files)}")
