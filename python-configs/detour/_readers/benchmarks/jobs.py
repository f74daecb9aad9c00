"""On how many nodes a test ran. The benchmarks do not print that, but what is around them may."""

import re
from pathlib import Path

from detour._base.errors import DetourError
from detour._readers.benchmarks.marks import PAIRWISE, Job, Test

_NUMBER = r"0*([1-9]\d{0,8})(?!\d)"
_LAUNCHER = re.compile(r"\b(?:srun|mpirun|mpiexec|aprun|jsrun|flux run)\b")
_IN_NAME = {
    "nodes": rf"(?<!\d){_NUMBER}[-_ ]?(?:nodes?|n(?![a-z]))|nodes[-_=]?{_NUMBER}",
    "ranks_per_node": rf"ppn[-_=]?{_NUMBER}|(?<!\d){_NUMBER}ppn",
}
_IN_CHATTER = {
    "nodes": rf"(?:number of nodes|SLURM_(?:JOB_NUM_|N)NODES|^\W*nodes)\s*[:=]\s*{_NUMBER}",
    "ranks_per_node": rf"(?:(?:tasks|ranks|processes)[-_ ]per[-_ ]node|\bppn)\s*[:=]\s*{_NUMBER}",
    "ranks": rf"SLURM_NTASKS\s*[:=]\s*{_NUMBER}",
}
_PER_NODE = rf"(?:--?(?:n?tasks-per-node|npernode|ppn)[ =]|ppr:(?=\d+:node)){_NUMBER}"
_RANKS = rf" (?:-np? ?|--ntasks[ =]){_NUMBER}"


def _found(patterns: dict[str, str], text: str, flags: int = re.IGNORECASE) -> Job:
    matches = {field: re.search(pattern, text, flags) for field, pattern in patterns.items()}
    return Job(**{field: int(max(match.groups("0"))) for field, match in matches.items() if match})


def _launched(command: str) -> Job:
    """What a command line says. The launchers disagree on what -N means."""
    if "jsrun" in command:
        sets, each, per_node = (
            int(found[1]) if (found := re.search(rf" -{flag} ?{_NUMBER}", command)) else 0
            for flag in "nar"
        )
        return Job(None, per_node * (each or 1) or None, sets * (each or 1) or None)
    patterns = {"ranks": _RANKS, "ranks_per_node": _PER_NODE}
    if "srun" in command or "flux" in command:
        patterns["nodes"] = rf" (?:-N ?|--nodes[ =]){_NUMBER}"
    else:
        patterns["ranks_per_node"] += rf"| -N ?{_NUMBER}"
    return _found(patterns, command, 0)


def _completed(job: Job) -> Job:
    if job.ranks and job.nodes and not job.ranks_per_node:
        nodes = min(job.nodes, job.ranks)
        return Job(nodes, -(-job.ranks // nodes), job.ranks)
    if job.ranks and job.ranks_per_node and not job.nodes:
        return Job(-(-job.ranks // job.ranks_per_node), job.ranks_per_node, job.ranks)
    return job


def told_jobs(path: Path, lines: list[str], tests: list[Test]) -> list[Job]:
    """For each test, what the command before it, the lines above it and the file's name say."""
    known, jobs, start = _found(_IN_NAME, path.name), [], 0
    for test in tests:
        command = Job()
        for line in (
            re.sub(r"[\s;]+", " ", line[:1000])
            for line in lines[start : test.line]
            if not line[:1].isdigit()
        ):
            if launcher := _LAUNCHER.search(line):
                command = _completed(_launched(line[launcher.start() :]))
            else:
                known = _found(_IN_CHATTER, line).or_else(known)
        jobs.append(command.or_else(known))
        start = test.line
    return jobs


def placement(path: Path, test: Test, job: Job) -> tuple[int, int]:
    """The nodes that a test used, and its ranks on each. Both are 0 if those differ."""
    where = f"{path}:{test.line + 1}"
    if test.ranks == 0:
        raise DetourError(f"{where}: this test says that it had no ranks. Remove it.")
    if test.operation in PAIRWISE and (test.ranks or 2) == 2 and not test.idle:
        return (1, 2) if job.nodes == 1 else (2, 1)
    whole = test.ranks + test.idle if test.ranks else job.ranks
    if test.operation in PAIRWISE and not test.idle and (job.nodes or job.ranks_per_node):
        # Several pairs, whose ranks need not fill their nodes.
        job = Job(job.nodes or max((whole or 0) // (job.ranks_per_node or 1), 2))
    job = _completed(Job(job.nodes, job.ranks_per_node, whole))
    if not job.nodes or not job.ranks_per_node:
        names = [name for name in ("nodes", "ranks_per_node") if not getattr(job, name)]
        joint = " or " if whole else " and "
        flags = joint.join(f"--{name.replace('_', '-')}" for name in names)
        raise DetourError(
            f"{where}: nothing tells {'the ranks per node' if job.nodes else 'the node count'} "
            f"of this {test.operation}. Give {joint.join(names)} (to the command, {flags}), or "
            "name the file like allreduce_4nodes_ppn32.out."
        )
    if test.ranks is None:
        return job.nodes, job.ranks_per_node
    if whole != job.nodes * job.ranks_per_node:
        raise DetourError(
            f"{where}: the job of this {test.operation} had {whole:,} ranks, which are not "
            f"{job.nodes:,} nodes of {job.ranks_per_node:,}. Correct nodes or ranks_per_node."
        )
    # A launcher fills one node after another, so a test on fewer ranks has the first nodes.
    per_node = min(job.ranks_per_node, test.ranks)
    return (0, 0) if test.ranks % per_node else (test.ranks // per_node, per_node)
