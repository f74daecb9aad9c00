"""Prints a Darshan log's totals as JSON. It is run as a program, since a log can crash it."""

import collections
import dataclasses
import json
import resource
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_LIBRARIES = ("H5F", "H5D", "PNETCDF_FILE", "PNETCDF_VAR")
_INTERFACES = ("POSIX", "STDIO", "DFS", "DAOS", "MPI-IO")
_COUNTED = (*_INTERFACES, *_LIBRARIES)
_BYTES = ("_BYTES_READ", "_BYTES_WRITTEN")
_TIMES = ("_F_READ_TIME", "_F_WRITE_TIME", "_F_META_TIME", "_F_WAIT_TIME")
_BGQ_RANKSPERNODE = 2
_SHARED = -1
_UNMATCHED = -1


@dataclasses.dataclass(slots=True)
class _Use:
    """Of one file or several.

    Attributes:
        spent: The seconds of all ranks together.
        times: Those of each rank. Under `_SHARED` is the slowest rank's in records of all ranks.
    """

    moved: int = 0
    spent: float = 0
    times: dict[int, float] = dataclasses.field(default_factory=dict)

    def add(self, other: "_Use") -> None:
        self.moved += other.moved
        self.spent += other.spent
        for rank, time in other.times.items():
            self.times[rank] = self.times.get(rank, 0) + time

    def slowest(self) -> float:
        own = max((time for rank, time in self.times.items() if rank != _SHARED), default=0)
        return self.times.get(_SHARED, 0) + own


# By the id of each file, which is the same in all modules that know it by one name.
_Layer = dict[int, _Use]


def _total(uses: Iterable[_Use]) -> _Use:
    total = _Use()
    for use in uses:
        total.add(use)
    return total


def _side_by_side(*layers: _Layer) -> _Layer:
    joined: _Layer = collections.defaultdict(_Use)
    for layer in layers:
        for file, use in layer.items():
            joined[file].add(use)
    return dict(joined)


def _through(upper: _Use, lower: _Use, *, whole: bool) -> _Use:
    """The lower layer's bytes reach the storage, and the ranks wait as long as either takes."""
    longer = max(upper, lower, key=_Use.slowest)
    moved = lower.moved if whole else max(upper.moved, lower.moved)
    return _Use(moved, longer.spent, longer.times)


def _stacked(upper: _Layer, lower: _Layer, *, whole: bool) -> _Layer:
    """Files that only one layer knows may be the same under other names, and so count once."""
    both = {file: _through(upper[file], lower[file], whole=whole) for file in upper.keys() & lower}
    above, below = ({f: use for f, use in each.items() if f not in both} for each in (upper, lower))
    if not above or not below:
        return both | above | below
    rest = _through(_total(above.values()), _total(below.values()), whole=False)
    return both | {_UNMATCHED: rest}


def _beside_dfs(posix: _Layer, dfs: _Layer) -> _Layer:
    """DAOS can intercept POSIX calls. Such a file has two ids, and the same bytes under each."""
    by_size = collections.defaultdict(list)
    for file, use in dfs.items():
        by_size[use.moved].append(file)
    files = posix | dfs
    for file, use in posix.items():
        if use.moved and by_size[use.moved]:
            files[file] = _through(use, files.pop(by_size[use.moved].pop()), whole=True)
    return files


def _files(layers: dict[str, _Layer], partial: list[str]) -> _Layer:
    """Each file's use, counted once however many layers it passes through."""
    files = _side_by_side(_beside_dfs(layers["POSIX"], layers["DFS"]), layers["DAOS"])
    files = _stacked(layers["MPI-IO"], files, whole="POSIX" not in partial)
    libraries = _side_by_side(*(layers[module] for module in _LIBRARIES))
    recorded = bool(files)
    files = _side_by_side(files, layers["STDIO"])
    if recorded:
        # A library's file that no layer below has seen was held in memory.
        libraries = {file: use for file, use in libraries.items() if file in files}
    return _stacked(libraries, files, whole=True)


def _records(backend: Any, log: Any, module: str) -> Any:
    """PyDarshan's own loop takes an error for the end of the records."""
    index = backend.log_get_modules(log)[module]["idx"]
    while True:
        held = backend.ffi.new("void **")
        status = backend.libdutil.darshan_log_get_record(log["handle"], index, held)
        if status < 0:
            sys.exit(f"Error: its {module} records cannot be read")
        if status == 0:
            return
        yield backend.ffi.cast(backend._structdefs[module], held)[0]
        backend.libdutil.darshan_free(held[0])


def _layer(backend: Any, log: Any, module: str, ranks: int, containers: set[bytes]) -> _Layer:
    counters, timers = backend.counter_names(module), backend.fcounter_names(module)
    sizes = [i for i, name in enumerate(counters) if name.endswith(_BYTES)]
    own = [i for i, name in enumerate(timers) if name.endswith(_TIMES)]
    slowest = [i for i, name in enumerate(timers) if name.endswith("_F_SLOWEST_RANK_TIME")]
    if module == "PNETCDF_FILE":
        sizes = []  # Its variables have the same bytes.
    layer: _Layer = collections.defaultdict(_Use)
    for record in _records(backend, log, module):
        if module == "DFS":
            containers.add(bytes(record.cont_uuid))
        elif module == "DAOS" and bytes(record.cont_uuid) in containers:
            continue  # The objects in which DFS keeps its files.
        # A counter that was not kept is -1.
        moved = sum(max(record.counters[i], 0) for i in sizes)
        time = spent = sum(max(record.fcounters[i], 0) for i in own)
        if (rank := record.base_rec.rank) == _SHARED:
            time = max(record.fcounters[slowest[0]], 0) if slowest else spent / max(ranks, 1)
        file = getattr(record, "file_rec_id", record.base_rec.id)
        layer[file].add(_Use(moved, spent, {rank: time}))
    return dict(layer)


def _nodes(backend: Any, log: Any, ranks: int) -> int | None:
    """If the log tells. It reads the other modules to their ends, which shows whether it is cut."""
    hosts, per_node = {}, 0
    for module in backend.log_get_modules(log):
        if module in backend._structdefs and module not in _COUNTED:
            for record in _records(backend, log, module):
                if module.startswith("DXT"):
                    hosts[record.base_rec.rank] = backend.ffi.string(record.hostname)
                elif module == "BG/Q":
                    per_node = record.counters[_BGQ_RANKSPERNODE]
    if per_node > 0:
        return -(-ranks // per_node)
    return len(set(hosts.values())) if len(hosts) == ranks else None


def main(path: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        from darshan.backend import cffi_backend as backend
    except (ImportError, OSError, RuntimeError) as error:
        print(json.dumps({"missing": str(error)}))
        return
    # The C library can loop for ever on a damaged log.
    budget = int(resource.getrusage(resource.RUSAGE_SELF).ru_utime) + 5
    budget += 5 * Path(path).stat().st_size // 2**20
    _, hard = resource.getrlimit(resource.RLIMIT_CPU)
    if hard == resource.RLIM_INFINITY or budget < hard:
        resource.setrlimit(resource.RLIMIT_CPU, (budget, budget))
    handle = backend.libdutil.darshan_log_open(bytes(Path(path)))
    if not handle:
        sys.exit("Error: its header cannot be read")
    log = {"handle": handle, "modules": None, "name_records": None}
    job = backend.log_get_job(log)
    modules, ranks = backend.log_get_modules(log), job["nprocs"]
    containers: set[bytes] = set()
    layers = {
        module: _layer(backend, log, module, ranks, containers) if module in modules else {}
        for module in _COUNTED
    }
    partial = [module for module in _INTERFACES if modules.get(module, {}).get("partial_flag")]
    files = _files(layers, partial)
    total = _total(files.values())
    summary = {
        "ranks": ranks,
        "nodes": _nodes(backend, log, ranks),
        "start": job["start_time_sec"] + job["start_time_nsec"] / 1e9,
        "runtime": job["run_time"],
        "bytes": total.moved,
        "slowest": total.slowest(),
        "least": max([total.spent / max(ranks, 1), *map(_Use.slowest, files.values())]),
        "partial": bool(partial),
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main(sys.argv[1])
