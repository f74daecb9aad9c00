"""Prints a Darshan log's totals as JSON. It is run as a program, since a log can crash it."""

import collections
import json
import resource
import sys
from pathlib import Path
from typing import Any

_COUNTED = {"POSIX": "POSIX", "MPI-IO": "MPIIO", "STDIO": "STDIO"}
_SHARED = -1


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


def _totals(backend: Any, log: Any, module: str) -> dict[str, Any]:
    prefix = _COUNTED[module]
    counters, timers = backend.counter_names(module), backend.fcounter_names(module)
    sizes = [counters.index(f"{prefix}_BYTES_{way}") for way in ("READ", "WRITTEN")]
    own = [timers.index(f"{prefix}_F_{what}_TIME") for what in ("READ", "WRITE", "META")]
    slowest = [timers.index(f"{prefix}_F_SLOWEST_RANK_TIME")]
    moved = 0
    times: dict[int, float] = collections.defaultdict(float)
    for record in _records(backend, log, module):
        rank = record.base_rec.rank
        # A counter that was not kept is -1.
        moved += sum(max(record.counters[i], 0) for i in sizes)
        times[rank] += sum(max(record.fcounters[i], 0) for i in (slowest if rank < 0 else own))
    return {"bytes": moved, "shared": times.pop(_SHARED, 0), "own": times}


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
    modules = {}
    for module, facts in backend.log_get_modules(log).items():
        if module in _COUNTED:
            modules[module] = _totals(backend, log, module) | {"partial": facts["partial_flag"]}
        elif module in backend._structdefs and not module.startswith("AP"):
            # Reading to the end shows whether the log was cut.
            collections.deque(_records(backend, log, module), maxlen=0)
    print(json.dumps({"ranks": job["nprocs"], "runtime": job["run_time"], "modules": modules}))


if __name__ == "__main__":
    main(sys.argv[1])
