"""The command that tells what an MPI trace holds, and how it will grow."""

import dataclasses
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import detour as dt
from detour._base.errors import argument
from detour._base.fields import whole_number
from detour._base.progress import working
from detour._cli.options import AsJson, Workers, file_argument, option
from detour._cli.output import print_json
from detour._model.series import recorded_parts

# The usual machine of a trace that is asked about without one has about so many ranks.
_USUAL_RANKS = 4096


def _machine(trace: dt.MPITrace, ranks: int | None, per_node: int | None) -> dt.Machine:
    from detour._model.growth.check import STAND_IN

    if ranks is None:
        ranks = max(_USUAL_RANKS // trace.ranks, 2) * trace.ranks
    ranks = argument("--ranks", whole_number, ranks, 1)
    if per_node is None:
        per_node = trace.ranks if ranks % trace.ranks == 0 and trace.ranks <= 256 else 1
    if ranks % argument("--ranks-per-node", whole_number, per_node, 1):
        raise dt.DetourError(
            f"--ranks-per-node: {per_node:,} does not divide the {ranks:,} ranks. Change one."
        )
    return dt.Machine(ranks // per_node, ranks_per_node=per_node, network=STAND_IN)


def info(
    path: Annotated[Path, file_argument("An MPI trace, or a study in TOML or JSON that has one.")],
    ranks: Annotated[int | None, option("Those of the machine.", "about 4,096")] = None,
    ranks_per_node: Annotated[int | None, option("On the machine.", "those traced")] = None,
    as_json: AsJson = False,
    workers: Workers = None,
) -> None:
    """Tell what an MPI trace holds, how it will grow, and how well it replays."""
    with working("Replaying the trace"):
        if path.suffix.lower() not in (".toml", ".json"):
            trace = dt.MPITrace(path)
            found = [(path, trace.info(_machine(trace, ranks, ranks_per_node)))]
        elif ranks is not None or ranks_per_node is not None:
            raise dt.DetourError(f"{path}: a study has its own machine. Leave the ranks out.")
        else:
            study = dt.Experiment.from_file(path)
            traces = [part for part in recorded_parts(study.app) if isinstance(part, dt.MPITrace)]
            if not traces:
                raise dt.DetourError(f"{path}: its app has no MPITrace. Give the trace's folder.")
            found = [(trace.path, trace.info(study.machine)) for trace in traces]
    if as_json:
        data = [dataclasses.asdict(each) for _, each in found]
        print_json(data if len(data) > 1 else data[0])
        return
    for name, each in dict.fromkeys(found):
        print(f"{name}\n{each}\n" if len(found) > 1 else each)
        for warning in each.warnings:
            warnings.warn(warning, dt.DetourWarning, stacklevel=1)


class RecordsOrTells(TyperCommand):
    """`detour trace` records the command that follows it, unless the next word is `info`."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["epilog"] = "`detour trace info TRACE` tells what a trace holds, and how it grows."
        super().__init__(*arguments, **options)

    def make_context(
        self, info_name: str | None, args: list[str], parent: Any = None, **extra: Any
    ) -> Any:
        if args[:1] != ["info"]:
            return super().make_context(info_name, args, parent, **extra)
        telling = typer.Typer(add_completion=False)
        telling.command()(info)
        command = typer.main.get_command(telling)
        return command.make_context(f"{info_name} info", args[1:], parent, **extra)
