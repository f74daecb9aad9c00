"""Reads the records that SST's threads wrote, and refuses those of a run that did not finish."""

import collections
import itertools
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from detour import _native
from detour._base.errors import DetourError
from detour._base.progress import Report, progress_bar
from detour._engines.embedded import task_result
from detour._engines.sst.plan import all_nodes
from detour._model.ember.app import Ember
from detour._model.enclaves import Analytics
from detour._model.experiment import Experiment
from detour._model.tasks.app import Tasks
from detour._results.culprits import beyond_usual, block_of
from detour._results.replay import replay_enclaves
from detour._results.result import EnclaveResult, Job, Measured, Summary, Timeline, Times, seconds
from detour._results.storage import Result as StorageResult
from detour._results.tasks import TaskResult
from detour._results.timeline import ENGINE_COLUMNS

Record = dict[str, Any]
_NO_TIMES = np.zeros(0, dtype=np.int64)


class _Series:
    """When the last rank passed each repetition of something, and how many ranks did."""

    def __init__(self) -> None:
        self.latest = self.ranks = _NO_TIMES

    def add(self, part: Record) -> None:
        length = max(len(self.latest), len(part["latest"]))

        def padded(values: Any) -> Times:
            return np.pad(np.asarray(values, dtype=np.int64), (0, length - len(values)))

        self.latest = np.maximum(padded(self.latest), padded(part["latest"]))
        self.ranks = padded(self.ranks) + padded(part["ranks"])


def _read(folder: Path, report: Report) -> tuple[dict[int, Record], dict[tuple[int, str], _Series]]:
    ranks: dict[int, Record] = {}
    series: dict[tuple[int, str], _Series] = collections.defaultdict(_Series)
    parts = sorted(folder.glob("part-*.jsonl"))
    for done, path in enumerate(parts):
        lines = path.read_text().splitlines()
        for number, line in enumerate(lines, 1):
            report((done + number / len(lines)) / len(parts))
            try:
                record = json.loads(line)
                if "series" in record:
                    series[record["job"], record["series"]].add(record)
                elif ranks.setdefault(record["rank"], record) is not record:
                    raise DetourError(
                        f"{path}: it repeats rank {record['rank']}, so records of two runs are "
                        f"mixed. Empty {folder}, and run SST again."
                    )
            except (ValueError, KeyError, TypeError):
                raise DetourError(
                    f"{path}:{number}: it is damaged. Delete it, and run SST again."
                ) from None
    return ranks, series


class StallError(DetourError):
    """Some ranks never finished."""


def _listed(ranks: Sequence[int]) -> str:
    spans = []
    for _, run in itertools.groupby(enumerate(ranks), lambda pair: pair[1] - pair[0]):
        first, *others = (rank for _, rank in run)
        spans.append(f"{first}-{others[-1]}" if others else str(first))
    shown = ", ".join(spans[:12]) + (f", ... ({len(ranks):,} in all)" if len(spans) > 12 else "")
    return f"rank{'s' if len(ranks) > 1 else ''} {shown}"


def _require_finished(records: Iterable[Record]) -> None:
    by_call = collections.defaultdict(list)
    for record in sorted((r for r in records if "stalled" in r), key=lambda r: r["rank"]):
        by_call[record["stalled"]].append(record)
    if not by_call:
        return
    lines = []
    for call, stalled in by_call.items():
        peers = {record.get("peer") for record in stalled} - {None}
        peer = f" with rank {peers.pop()}" if len(peers) == 1 else ""
        lines.append(f"  {_listed([record['rank'] for record in stalled])} in {call}{peer}")
    remedy = (
        "Either the motif's arguments do not fit the rank count, or a limit of Firefly or "
        "Merlin is reached; see 'Stalls' in the manual's page on SST."
    )
    if any(call.startswith("a recv") for call in by_call):
        remedy = (
            "The schedule deadlocks on this network: a recv with a wildcard may have taken the "
            "message that another needs. Give it a source and a tag."
        )
    raise StallError(
        "app: the run stalled, so it has no result. These ranks never finished:\n"
        + "\n".join([*lines, remedy])
    )


def require_no_stall(folder: Path) -> None:
    _require_finished(_read(folder, lambda _: None)[0].values())


def _intervals(
    series: dict[tuple[int, str], _Series], job: int, ranks: int, count: int | None
) -> Times:
    """From the operation that all of a job's ranks repeat most often, grouped into iterations."""
    start = series[job, "init"].latest[:1] if (job, "init") in series else 0
    repeated = [
        found.latest
        for (owner, name), found in sorted(series.items(), key=lambda item: item[0])
        if owner == job and name != "init" and not name.startswith("enclave")
        if (found.ranks == ranks).all()
    ]
    fitting = [ends for ends in repeated if count and len(ends) % count == 0]
    if count and fitting:
        ends = max(fitting, key=lambda ends: int(ends[-1]))
        step = len(ends) // count
        return np.diff(ends[step - 1 :: step], prepend=start)
    return np.diff(max(repeated, key=len), prepend=start) if repeated else _NO_TIMES


def summed_figures(rows: Sequence[Any]) -> tuple[float, float, list[tuple[float, float, int]]]:
    """One enclave's, from those of several cores or shards."""
    tallies = [
        (sum(r[i][0] for r in rows), sum(r[i][1] for r in rows), max(r[i][2] for r in rows))
        for i in (2, 3, 4)
    ]
    return sum(r[0] for r in rows), sum(r[1] for r in rows), tallies


def _live_enclave(
    experiment: Experiment, slot: int, records: Iterable[Record], ends: _Series | None, **more: Any
) -> EnclaveResult:
    key = f"enclave{slot}"
    mine = {record["rank"]: record[key] for record in records if key in record}
    hosts = {rank: entry for rank, entry in mine.items() if "figures" in entry}
    figures = summed_figures([hosts[rank]["figures"] for rank in sorted(hosts)])
    if ends is not None:
        more["runtime"] = max(entry["finish"] for entry in hosts.values()) / 1e12
        more["intervals"] = seconds(np.diff(ends.latest, prepend=0))
    if isinstance(experiment.enclaves[slot].work, Analytics):
        waits = [entry["waited"] for rank, entry in mine.items() if rank < experiment.machine.ranks]
        more["application_wait"] = Summary._of(sum(waits), len(waits), max(waits))
    nodes = len({rank // experiment.machine.ranks_per_node for rank in hosts})
    return EnclaveResult._of(*figures, nodes=nodes, **more)


def _tasks(experiment: Experiment, records: dict[int, Record], finish: Times) -> TaskResult:
    machine = experiment.machine
    tallies = [records[rank]["tasks"] for rank in range(0, machine.ranks, machine.ranks_per_node)]
    rows = [
        np.insert(np.array(tally["timeline"], dtype=np.int64).reshape(-1, 5), 0, node, axis=1)
        for node, tally in enumerate(tallies)
        if tally["timeline"]
    ]
    return task_result(
        experiment,
        sum(tally["count"] for tally in tallies),
        np.array([tally["work"] for tally in tallies], dtype=np.int64),
        np.concatenate([_NO_TIMES.reshape(0, 6), *rows]),
        finish,
    )


def read_json(path: Path) -> Record:
    try:
        report: Record = json.loads(path.read_text())
    except (OSError, ValueError):
        raise DetourError(
            f"{path}: it is missing or damaged. Delete it, and run SST again."
        ) from None
    return report


def _jobs(experiment: Experiment) -> list[tuple[int, Sequence[int], int | None]]:
    """Each one's number, ranks and iterations. Only Ember has several, or needs the last."""
    machine, app = experiment.machine, experiment.app
    if not isinstance(app, Ember):
        return [(0, range(machine.ranks), None)]
    jobs = app._placed(machine.nodes, machine.ranks_per_node)
    return [(job.id, job._machine_ranks(machine.ranks_per_node), job._iterations()) for job in jobs]


def _timeline(experiment: Experiment, records: dict[int, Record]) -> Timeline | None:
    parts = {}
    app = experiment.app
    for _, ranks, _ in _jobs(experiment):
        # An Ember job counts its peers among its own ranks. The last entry is for "unknown".
        places = np.append(ranks, -1) if isinstance(app, Ember) and app.jobs else None
        for rank in (rank for rank in ranks if "timeline" in records[rank]):
            rows = np.array(records[rank]["timeline"], np.int64).reshape(-1, ENGINE_COLUMNS)
            if places is not None:
                rows[:, 5] = places[rows[:, 5]]
            parts[rank] = rows
    order = sorted(parts)
    return Timeline._of(order, np.concatenate([parts[rank] for rank in order])) if order else None


def _lags(experiment: Experiment, records: dict[int, Record]) -> Times:
    """Each rank is compared with the others of its job."""
    lags = np.zeros((experiment.machine.ranks, 2), np.int64)
    for _, ranks, _ in _jobs(experiment):
        own = np.array([records[rank].get("lag", (0, 0)) for rank in ranks], np.int64)
        lags[list(ranks)] = beyond_usual(own, block_of(experiment))
    return lags


def expected_ranks(experiment: Experiment) -> set[int]:
    """Those of which a finished run has a record, the staging nodes' included."""
    machine = experiment.machine
    staging = range(machine.ranks, all_nodes(experiment) * machine.ranks_per_node)
    return set(staging).union(*(ranks for _, ranks, _ in _jobs(experiment)))


def collect(experiment: Experiment, model: _native.NodeModel, folder: Path) -> Measured:
    with progress_bar("Reading SST's records") as report:
        records, series = _read(folder, report)
    if missing := sorted(expected_ranks(experiment) - records.keys()):
        raise DetourError(
            f"{folder}: there is no record of {_listed(missing)}, so SST has not run to its end. "
            "Wait for it, or look in its log for why it stopped, and start it again."
        )
    _require_finished(records.values())

    order: list[int] = []
    found = {}
    for job, ranks, count in _jobs(experiment):
        places = range(len(order), len(order) + len(ranks))
        found[job] = Job(places, _intervals(series, job, len(ranks), count))
        order += ranks
    finish = np.array([records[rank]["finish"] for rank in order], dtype=np.int64)
    stolen = np.array([records[rank]["stolen"] for rank in order], dtype=np.int64)

    replayed = replay_enclaves(experiment, model, int(finish.max()))
    enclaves = {}
    for slot, enclave in enumerate(experiment.enclaves):
        if any("figures" in record.get(f"enclave{slot}", ()) for record in records.values()):
            overloaded = enclave.name in replayed and replayed[enclave.name].overloaded
            ends = series.get((0, f"enclave{slot}"))
            live = _live_enclave(experiment, slot, records.values(), ends, overloaded=overloaded)
            enclaves[enclave.name] = live
        else:
            enclaves[enclave.name] = replayed[enclave.name]

    warnings = [
        f"enclaves: {name!r} never got data, because the application ended before it had done "
        "that many iterations, or collectives on all its ranks. Lower every, or add a collective."
        for name, enclave in enclaves.items()
        if enclave.intervals is not None and len(enclave.intervals) == 0
    ]
    if kept := max(record.get("not_lowered", 0) for record in records.values()):
        warnings.append(
            f"app.collectives: {kept:,} calls a rank were left to Firefly, because the motif reads "
            "their data. For Allgather, give verify=false."
        )
    app = experiment.app
    intervals, tasks = next(iter(found.values())).intervals, None
    if isinstance(app, Tasks):
        # Steps are counted by nodes, and only by those that have tasks.
        intervals = np.diff(series[0, "iteration"].latest, prepend=0)
        tasks = _tasks(experiment, records, finish)
    timeline, lags = _timeline(experiment, records), _lags(experiment, records)
    storage = None
    if experiment.storage is not None:
        storage = StorageResult._beside_application(
            experiment.storage, read_json(folder / "storage.json")
        )
    by_job = found if isinstance(app, Ember) and app.jobs else {}
    return Measured(
        finish, stolen, intervals, enclaves, by_job, warnings, timeline, storage, tasks, lags
    )
