"""What the tests on SST share."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import detour as dt
from detour._engines.sst import installation
from support.studies import study

# For 16 nodes: detour's description, and the same in Merlin's own words.
TOPOLOGIES = {
    "Torus": (dt.Torus((4, 2, 2)), {"shape": "4x2x2", "width": "1x1x1", "local_ports": 1}),
    "FatTree": (dt.FatTree(down=(4, 4)), {"shape": "4,4:4"}),
    "HyperX": (dt.HyperX((2, 4), 2), {"shape": "2x4", "width": "1x1", "local_ports": 2}),
    "Dragonfly": (
        dt.Dragonfly(groups=4, routers_per_group=2, nodes_per_router=2, global_links=1),
        {"num_groups": 4, "routers_per_group": 2, "hosts_per_router": 2, "intergroup_links": 1},
    ),
}
STARTUP = Path(__file__).with_name("sst_startup")
SHORT_ANALYTICS = dt.Enclave("analytics", dt.Periodic("300ms", "9ms"))


def merlin(ranks=16, *arguments, topology=None, overhead=None, **more):
    network = dt.Merlin(topology or dt.Torus(), overhead=overhead)
    return study(ranks, *arguments, network=network, **more)


def sst(*arguments, cwd, env=None, libraries=(), check=True):
    paths = ":".join(map(str, (installation.FOLDER, *libraries)))
    command = [installation.find().executable, f"--add-lib-path={paths}", *arguments]
    env = os.environ | (env or {})
    env["PYTHONPATH"] = ":".join(filter(None, (str(STARTUP), env.get("PYTHONPATH"))))
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def sst_info(name="detour"):
    program = installation.find().executable.with_name("sst-info")
    command = [program, f"--add-lib-path={installation.FOLDER}", name]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def statistics(path):
    with path.open() as file:
        return list(csv.DictReader(file, skipinitialspace=True))


def plain_ember_end(folder, name, app, nodes, cores=1):
    asked = {
        "topology": name,
        "shape": TOPOLOGIES[name][1],
        "motifs": app.motifs,
        "nodes": nodes,
        "cores": cores,
    }
    (folder / "asked.json").write_text(json.dumps(asked))
    sst(
        Path(__file__).with_name("plain_ember.py"),
        "--",
        "asked.json",
        cwd=folder,
        env=app._environment(),
    )
    return int(statistics(folder / "end.csv")[0]["SimTime"])


def mpirun(processes):
    if shutil.which("mpirun") is None:
        pytest.skip("there is no mpirun")
    banner = subprocess.run(
        ["mpirun", "--version"], capture_output=True, text=True, check=False
    ).stdout
    options = "--allow-run-as-root --oversubscribe" if "Open MPI" in banner else ""
    return f"mpirun {options} -n {processes}"


def running_in(folder):
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = command.read_bytes()
        except OSError:
            continue
        if b"run_plan.py" in words and bytes(folder) in words:
            found.append(command)
    return found
