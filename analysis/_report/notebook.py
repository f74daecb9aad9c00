"""How results show in a notebook: the tables of the report, without its plots."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from detour._base.errors import DetourError
from detour._base.units import readable_time
from detour._results.storage import Result as StorageResult
from detour.analysis._report import tables
from detour.analysis._report.page import Block, Facts, Table, Text, blocks_html
from detour.analysis._report.storage_tables import storage_facts, storage_jobs

if TYPE_CHECKING:
    from detour._results.result import Result
    from detour._sweep.outcome import Sweep
    from detour.analysis._advice.answer import Advice
    from detour.analysis._advice.comparison import Comparison
    from detour.analysis._evt.gev import GEV
    from detour.analysis._predict.prediction import Prediction
    from detour.analysis._predict.profile import NoiseProfile

_MOST_ROWS = 40


def _storage(result: StorageResult) -> list[Block]:
    return [storage_facts(result), *storage_jobs(result, _MOST_ROWS)]


def _result(result: "Result | StorageResult") -> list[Block]:
    if isinstance(result, StorageResult):
        return [*_storage(result), *tables.warnings_of(result.warnings)]
    return [
        tables.run_facts(result),
        *tables.task_tables(result),
        *tables.enclave_tables(result),
        *tables.job_tables(result),
        *([] if result.storage is None else _storage(result.storage)),
        *tables.warnings_of(result.warnings),
    ]


def _sweep(sweep: "Sweep") -> list[Block]:
    from detour.analysis._report.sweep_table import sweep_table

    return [
        Text(f"A sweep of {tables.counted(len(sweep), 'run')}."),
        *sweep_table(sweep, _MOST_ROWS),
        *tables.warnings_of(sweep._notes()),
    ]


def _prediction(prediction: "Prediction") -> list[Block]:
    both = [prediction] if prediction.check is None else [prediction, prediction.check]
    return [*tables.prediction_blocks(both), *tables.warnings_of(prediction.warnings)]


def _fit(fit: "GEV") -> list[Block]:
    from detour.analysis._evt.checks import check_fit

    if fit.maxima is None:
        return [tables.fit_table(fit)]
    facts = [("Maxima", f"{len(fit.maxima):,}"), ("Negative log-likelihood", f"{fit.nll:.6g}")]
    return [tables.fit_table(fit), Facts(facts), *tables.warnings_of(check_fit(fit).problems)]


def _profile(profile: "NoiseProfile") -> list[Block]:
    columns = (profile.intervals, profile.slowdowns, profile.low, profile.high, profile.methods)
    rows = [
        (readable_time(length, 3), tables.excess(mean), tables.excess_range(low, high), str(method))
        for length, mean, low, high, method in zip(*columns, strict=True)
    ]
    return [
        Text(f"{profile.name}, on {tables.counted(profile.ranks, 'rank')}"),
        Table(("Computation", "Slowdown", "Interval", "Method"), rows),
        *tables.warnings_of(profile.warnings),
    ]


def _ranking(found: "Advice | Comparison") -> list[Block]:
    return [Text(found.answer), *tables.ranking_blocks(found), *tables.warnings_of(found.warnings)]


# By name, so that showing one kind loads none of the others.
_KINDS: dict[str, Callable[[Any], list[Block]]] = {
    "Advice": _ranking,
    "Comparison": _ranking,
    "Explanation": tables.cause_blocks,
    "GEV": _fit,
    "NoiseProfile": _profile,
    "Prediction": _prediction,
    "Result": _result,
    "Sweep": _sweep,
}


def to_html(obj: object) -> str:
    for kind in type(obj).__mro__:
        if blocks := _KINDS.get(kind.__name__):
            # These classes keep Jupyter from typesetting a name that has dollar signs.
            return f'<div class="tex2jax_ignore mathjax_ignore">\n{blocks_html(blocks(obj))}</div>'
    raise DetourError(f"{obj!r:.60} has no table. Give a result, a sweep or an analysis of one.")
