"""The command for jobs that share a file system."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import detour as dt
from detour._base.description import FieldError
from detour._base.errors import argument
from detour._base.output_kinds import SCHEDULE
from detour._base.outputs import checked_output, require_apart
from detour._base.progress import each_of, progress_bar, working
from detour._base.units import readable_time
from detour._cli.options import AsJson, Force, Workers, file_argument, option, out_option
from detour._cli.output import factor_text, present, print_json, print_table, storage_data

if TYPE_CHECKING:
    from detour.storage import Result, Study

_MOST_JOBS_LISTED = 100


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _flag(name: object) -> str:
    return "--" + str(name).replace("_", "-")


def _study(files: list[Path], platform: dict[str, Any], for_logs: dict[str, Any]) -> "Study":
    from detour._model.storage.job_files import is_darshan, jobs_in

    if for_logs and not any(map(is_darshan, files)):
        raise dt.DetourError(
            f"{_flag(next(iter(for_logs)))}: it is for Darshan logs on the command line, and there "
            "are none. Leave it out."
        )
    if studies := [file for file in files if {".toml", ".json"} & {*map(str.lower, file.suffixes)}]:
        if len(files) > 1:
            raise dt.DetourError(
                f"{studies[0]}: a study comes alone. Name the other files in it, by `path`."
            )
        study = dt.storage.Study.from_file(files[0])
        return study.replace(platform=study.platform.replace(**platform)) if platform else study
    if missing := [key for key in ("nodes", "node_bandwidth", "bandwidth") if key not in platform]:
        raise dt.DetourError(
            f"{files[0]}: it is no study (.toml or .json), so the platform needs "
            f"{', '.join(map(_flag, missing))}. Give them like: --nodes 640 --node-bandwidth "
            "10MB/s --bandwidth 3GB/s"
        )
    machine = dt.storage.Platform(**platform)
    jobs = [job for file in files for job in jobs_in(file, for_logs if is_darshan(file) else {})]
    return dt.storage.Study(machine, jobs)._read_from(*files)


def _policies(asked: list[str], study: "Study") -> list[str]:
    from detour._model.storage.policies import ONLINE, policy_name

    names: list[str] = []
    for text in asked:
        names += ONLINE if text.lower() == "all" else [argument("--policy", policy_name, text)]
    return list(dict.fromkeys(names)) or [study.policy]


def _require_outputs(
    outputs: Mapping[str, Path], policies: list[str], study: "Study", force: bool
) -> None:
    from detour._model.storage.policies import PERIODIC
    from detour._results.storage_file import STORAGE_RESULT

    require_apart(*outputs.values())
    for name, path in outputs.items():
        if len(policies) > 1:
            raise dt.DetourError(f"--{name}: it holds one policy's result. Give one --policy.")
        checked_output(path, STORAGE_RESULT if name == "out" else SCHEDULE, [study], force=force)
    if "export" in outputs and policies[0] not in PERIODIC:
        raise dt.DetourError(
            f"--export: {policies[0]} decides as it goes, and has no schedule. Give --policy one "
            f"of: {', '.join(PERIODIC)}."
        )


def _print_comparison(results: Mapping[str, "Result"]) -> None:
    first = next(iter(results.values()))
    rows = [
        (
            name,
            f"{result.efficiency:.4f}",
            factor_text(result.dilation),
            readable_time(result.makespan),
            f"{result.compute_share:.2%}",
        )
        for name, result in results.items()
    ]
    print_table(
        [*rows, ("upper limit", f"{first.upper_limit:.4f}")],
        ("policy", "efficiency", "dilation", "makespan", "compute share"),
    )
    slowdowns = [result.slowdowns for result in results.values()]
    print("\nEach job's slowdown")
    print_table(
        (
            (name, f"{first.nodes[job]:,}", *(f"{each[job]:.3f}" for each in slowdowns))
            for job, name in enumerate(first.names[:_MOST_JOBS_LISTED])
        ),
        ("job", "nodes", *results),
    )
    if (more := len(first.names) - _MOST_JOBS_LISTED) > 0:
        print(f"and {more:,} more, which --json lists")


def _validate(path: Path, as_json: bool) -> None:
    problems = [str(each) for each in dt.storage.validate(dt.storage.Schedule.from_file(path))]
    if as_json:
        print_json({"valid": not problems, "problems": problems})
    else:
        print(*(f"{path}: {said}" for said in problems or ["the schedule is valid."]), sep="\n")
    if problems:
        sys.exit(1)


@working("Running")
def io(
    files: Annotated[
        list[Path] | None, file_argument("A study in TOML or JSON, or job tables and Darshan logs.")
    ] = None,
    policy: Annotated[
        list[str] | None,
        option("Repeat it to compare; 'all' gives the online ones.", "the study's"),
    ] = None,
    nodes: Annotated[int | None, option("The platform's nodes.")] = None,
    node_bandwidth: Annotated[str | None, option("What a node can send, like 10MB/s.")] = None,
    bandwidth: Annotated[str | None, option("What the file system takes, like 3GB/s.")] = None,
    interference: Annotated[
        str | None, option("What each further job that writes costs, like 5%.", "0")
    ] = None,
    instances: Annotated[int | None, option("The rounds of I/O in a Darshan log.", "10")] = None,
    ranks_per_node: Annotated[
        int | None, option("Needed for Darshan logs that do not tell their nodes.")
    ] = None,
    release: Annotated[
        str | None, option("When each Darshan log's job starts, like 0s.", "as logged")
    ] = None,
    seed: Annotated[int | None, option("Draws the study's mix.", "the study's")] = None,
    out: Annotated[Path | None, out_option("Write a result file.")] = None,
    export: Annotated[Path | None, option("Write a periodic policy's schedule.")] = None,
    validate: Annotated[
        Path | None, option("Only check this schedule, and exit with 1 if it breaks a rule.")
    ] = None,
    workers: Workers = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Simulate jobs that share a file system, under one bandwidth policy or several."""
    platform = _given(
        nodes=nodes, node_bandwidth=node_bandwidth, bandwidth=bandwidth, interference=interference
    )
    for_logs = _given(instances=instances, ranks_per_node=ranks_per_node, release=release)
    outputs = _given(out=out, export=export)
    if validate is not None:
        if files or policy or platform or for_logs or outputs or seed is not None:
            raise dt.DetourError("--validate: it checks a schedule on its own. Leave out the rest.")
        _validate(validate, as_json)
        return
    if not files:
        raise dt.DetourError("there are no jobs. Give a study, a job table or Darshan logs.")
    try:
        study = _study(files, platform, for_logs)
        study = study if seed is None else study.replace(seed=seed)
    except FieldError as error:
        _, location, problem = error.parts
        if location and location[0] in (*platform, *for_logs, "ranks_per_node", "seed"):
            raise dt.DetourError(f"{_flag(location[0])}: {problem}") from None
        raise FieldError("", location, problem) from None
    policies = _policies(policy or [], study)
    _require_outputs(outputs, policies, study, force)
    if len(policies) > 1:
        studies = [study.replace(policy=name) for name in policies]
        results: dict[str, Result] = {}
        with progress_bar("Comparing policies") as report:
            for each in each_of(studies, report):
                results |= dt.storage.compare(each, each.policy)
        if as_json:
            print_json({name: storage_data(result) for name, result in results.items()})
        else:
            _print_comparison(results)
        return
    result = dt.storage.run(study.replace(policy=policies[0]), out, force=force)
    if export is not None and result.schedule is not None:
        result.schedule.to_file(export, force=force)
    present(result, as_json, out, export)
