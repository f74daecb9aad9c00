"""Runs of SST that someone else starts: export the configuration, and collect the records."""

import itertools
import json
import math
import os
import shlex
import shutil
import string
from collections.abc import Iterator, Sequence
from pathlib import Path

from detour._base.copies import write_inputs
from detour._base.errors import DetourError, argument
from detour._base.fields import absolute_path
from detour._base.hdf5 import creating, opening, put_text
from detour._base.outputs import checked_output, filling
from detour._engines import embedded
from detour._engines.run import checked_workers, completed, layout_for, require_experiment, warn
from detour._engines.sst import installation, launch, plan, records, shards
from detour._model.experiment import Experiment
from detour._results import run_file
from detour._results.inputs import checksums_of, holders_of, holding_inputs
from detour._results.result import Measured, Result
from detour._results.run_file import RESULT
from detour._version import FIRST_RELEASE, __version__

_STUDY = "experiment.h5"
_NODES_PER_TASK = 1024
_RANKS_PER_SHARD = 65_536
_SERIAL = "launcher=()  # Ember's motif does not run in several processes.\n"


class _Script(string.Template):
    delimiter = "@@"


def _call(name: str, study: Experiment) -> str:
    """The script's line for one simulation, with what a finished one leaves behind."""
    if study.machine.network._is_embedded:
        return f"simulate {name} 0 {shards.FINISHED}"
    files = "" if study.storage is None else " storage.json"
    return f"simulate {name} {len(records.expected_ranks(study))}{files}"


def _idle_processes(nodes: int, processes: int, threads: int) -> int:
    """All shards but the last have equally many nodes, and they fill the first processes."""
    shards = math.ceil(nodes / math.ceil(nodes / (processes * threads)))
    return processes - math.ceil(shards / threads)


def export(
    experiment: Experiment,
    folder: str | os.PathLike[str],
    *,
    tasks: int | None = None,
    threads: int = 1,
    launcher: str | Sequence[str] = "srun",
    baseline: bool = True,
) -> None:
    """Writes all that SST needs to run an experiment into a new folder, with a Slurm script.

    Args:
        tasks: The MPI processes that the script asks for. Left out, one for 1,024 nodes on Merlin,
            and one for 65,536 ranks on LogGOPS or a Fabric.
        threads: The threads in each of them.
        launcher: The command in the script that starts them.
        baseline: Whether the script also runs the baseline.
    """
    require_experiment(experiment)
    experiment = holding_inputs(experiment)
    layout = layout_for(experiment)
    if layout is None:
        installation.require_library(installation.FOR_SHARDS)
        shards.require_cuttable(experiment)
        usual = experiment.machine.ranks / _RANKS_PER_SHARD
        memory = embedded.estimated_bytes(experiment)
    else:
        installation.require_library()
        usual = plan.all_nodes(experiment) / _NODES_PER_TASK
        memory = plan.estimated_bytes(experiment)
    target = absolute_path(folder)
    tasks = checked_workers(math.ceil(usual) if tasks is None else tasks, "tasks")
    threads = checked_workers(threads, "threads")
    if not experiment.app._runs_in_parallel():
        tasks = threads = 1
    if layout is None and (idle := _idle_processes(experiment.machine.nodes, tasks, threads)):
        warn([f"{idle} of the job's {tasks} processes get no node to simulate. Ask for fewer."])
    parts = {"run": experiment, **({"baseline": experiment._alone()} if baseline else {})}
    script = _Script(Path(__file__).with_name("job.sh").read_text()).substitute(
        tasks=tasks,
        threads=threads,
        megabytes=math.ceil((2 * memory / tasks + 1e9) / threads / 1e6),
        launcher=shlex.join(launch.launcher_words(launcher)),
        version=installation.library_version(),
        serial="" if experiment.app._runs_in_parallel() else _SERIAL,
        runs="\n".join(_call(name, study) for name, study in parts.items()),
        environment="".join(f"export {k}={v}\n" for k, v in experiment.app._environment().items()),
    )
    with filling(target):
        for name, study in parts.items():
            if layout is None:
                shards.write_plan(study, study._node_model(), target, name)
            else:
                plan.write_plan(study, study._node_model(), layout, target, name)
        with creating(target / _STUDY, "export") as file:
            run_file.write_experiment(file, experiment)
            file.attrs.update(version=__version__, sst_version=installation.library_version())
            put_text(file, "checksums", json.dumps(checksums_of(experiment)))
            remarks = experiment.app._warnings(experiment.machine)
            put_text(file, "warnings", json.dumps(remarks))
            write_inputs(file, [checksums_of(experiment)], holders_of(experiment))
        for source in (installation.SCRIPT, *installation.BUILDERS, installation.LIBRARY):
            shutil.copy(source, target)
        (target / "job.sh").write_text(script)
        (target / "job.sh").chmod(0o755)


def _collect_part(
    study: Experiment, folder: Path, name: str, remarks: Sequence[str] = ()
) -> Measured:
    model = study._node_model()
    shards.raise_its_error(folder / name)
    read = shards.collect if study.machine.network._is_embedded else records.collect
    try:
        found = read(study, model, folder / name)
    except DetourError as error:
        log = folder / f"{name}.log"
        said = f"\nTo start it, submit {folder / 'job.sh'}, or run that with bash."
        if log.exists():
            argument(str(log), launch.require_no_signal, log)
            began = (folder / name).exists()
            said = f"\nSST said, in {log}:\n{launch.own_words(log, began)}{'' if began else said}"
        raise DetourError(f"{error}{said}") from None
    return completed(study, model, launch.with_processes(found, folder / name), remarks)


def _exported_files(folder: Path) -> Iterator[Path]:
    """What a collection reads: the study, and each part's plan and records."""
    yield folder / _STUDY
    for name in ("run", "baseline"):
        yield folder / f"{name}.json"
        yield from (folder / name).glob("*")


def collect(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
) -> Result:
    """The result of an exported run that has finished, written to `out` if that is given.

    Args:
        force: Whether `out` may replace a file that is no earlier result.
    """
    source = absolute_path(folder)
    if not (source / _STUDY).is_file():
        raise DetourError(f"{source}: it has no {_STUDY}. Give a folder that export wrote.")
    with opening(source / _STUDY) as file:
        experiment = run_file.read_experiment(file)
        # The folder holds the library of the release that exported it, and that one simulated.
        versions = {"detour": str(file.attrs.get("version", FIRST_RELEASE))}
        versions["sst"] = str(file.attrs["sst_version"])
        checksums, remarks = (json.loads(file[key][()]) for key in ("checksums", "warnings"))
    inputs = itertools.chain(_exported_files(source), experiment._input_files())
    path = None if out is None else checked_output(out, RESULT, inputs, force=force)
    measured = _collect_part(experiment, source, "run", remarks)
    with_baseline = (source / "baseline.json").exists()
    alone = _collect_part(experiment._alone(), source, "baseline") if with_baseline else None
    result = Result(experiment, measured, alone, versions, checksums)
    result._stored_in((source / _STUDY,))
    if path is not None:
        result.save(path, force=force)
    warn(result.warnings)
    return result
