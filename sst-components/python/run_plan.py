"""An SST configuration that builds the machine in a plan, which detour writes from an experiment.

    sst --add-lib-path=FOLDER_OF_LIBDETOUR run_plan.py -- PLAN.json [once]

A space in the plan's path is written %20, since SST would split the path there.
With `once`, the plan's output folder must be new, and a second copy of the simulation is an error.
This runs in SST's own Python, so it and the modules beside it use the standard library alone.
"""

import importlib
import json
import os
import sys
import urllib.parse
from pathlib import Path

import sst


def claim(output: Path) -> None:
    """Of SST's MPI processes, one alone runs this script. If they share no MPI, all do."""
    try:
        (output / "started").mkdir(parents=True)
    except FileExistsError:
        (output / "copies").touch()
        sys.exit(
            "detour: another process has begun the same simulation, and shares no MPI with it."
        )
    (output / "started/processes").write_text(f"{sst.getMPIRankCount()}\n")


def nameable(folder: Path) -> Path:
    """SST's parameters must be UTF-8, which the names of the folders above may not be."""
    try:
        str(folder).encode()
    except UnicodeEncodeError:
        return Path(os.path.relpath(folder))
    return folder


def main(path: Path, once: bool) -> None:
    plan = json.loads(path.read_text())
    if once:
        claim(path.parent / plan["output"])
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(Path(__file__).absolute().parent))
    # Shards do without Merlin and Ember, which take time and memory to load.
    builder = importlib.import_module("merlin_plan" if "topology" in plan else "shard_plan")
    builder.build(plan, nameable(path.parent))


if __name__ == "__main__":
    plan = urllib.parse.unquote(sys.argv[1], errors="surrogateescape")
    main(Path(plan).absolute(), sys.argv[2:] == ["once"])
