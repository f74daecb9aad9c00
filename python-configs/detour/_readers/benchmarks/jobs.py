"""On how many nodes a test ran. The benchmarks do not print that, but what is around them may."""

import math
import re
from pathlib import Path

from detour._base.errors import DetourError
from detour._readers.benchmarks.marks import PAIRWISE, Job, Test

_NUMBER = r"0*([1-9]\d{0,8})(?![\d-])"
# A launcher's own messages start with its name and a colon, and other programs' runs tell nothing.
_COMMAND = re.compile(
    r"\b(?:srun|mpirun|mpiexec|aprun|jsrun|flux run)[\w.]* (?=.*(?i:osu|imb|netgauge))"
)
_IN_NAME = {"nodes": "nodes?|n", "ranks_per_node": "ppn", "ranks": "ranks|procs|np"}
_IN_CHATTER = {
    "nodes": rf"(?:number of nodes|SLURM_(?:JOB_NUM_|N)NODES|^\W*nodes)\s*[:=]\s*{_NUMBER}",
    "ranks_per_node": rf"(?:(?:tasks|ranks|processes)[-_ ]per[-_ ]node|\bppn)\s*[:=]\s*{_NUMBER}",
    "ranks": rf"SLURM_NTASKS\s*[:=]\s*{_NUMBER}",
}
_PER_NODE = rf"(?:--?(?:n?tasks-per-node|npernode|ppn|perhost)[ =]|ppr:(?=\d+:node)){_NUMBER}"
_RANKS = rf" (?:--?np? ?|--ntasks[ =]){_NUMBER}"
_HOSTS = re.compile(r" (?:-H|--?hosts?|-w|--nodelist)[ =]([\w.:,-]+)(?= )")
_JSRUN = {"n": "nrs", "a": "tasks_per_rs", "r": "rs_per_host"}


def _found(patterns: dict[str, str], text: str, flags: int = re.IGNORECASE) -> Job:
    matches = {field: re.search(pattern, text, flags) for field, pattern in patterns.items()}
    return Job(**{field: int(max(match.groups("0"))) for field, match in matches.items() if match})


def _named(name: str) -> Job:
    """Only what can be read in one way. In node1 and n1, the number is a host's."""
    text = name.lower()
    counts = {}
    for field, words in _IN_NAME.items():
        leading = "nodes" if field == "nodes" else words
        before = rf"(?<![a-z\d])(\d{{1,9}})%s(?:{words})(?![a-z\d])"
        after = rf"(?<![a-z])(?:{leading})%s(\d{{1,9}})(?!\d)"
        # A number that touches the word beats one that only stands beside it.
        for gap in ("", "[-_= ]"):
            found = {int(n) for form in (before, after) for n in re.findall(form % gap, text)}
            if found:
                counts[field] = found.pop() if len(found) == 1 else None
                break
    return Job(**counts)


def _launched(command: str) -> Job:
    """What a command line says. The launchers disagree on what -N means."""
    if command.startswith("jsrun"):
        sets, each, per_node = (
            int(found[1])
            if (found := re.search(rf" (?:-{a} ?|--{b}[ =]){_NUMBER}", command))
            else 0
            for a, b in _JSRUN.items()
        )
        return Job(None, per_node * (each or 1) or None, sets * (each or 1) or None)
    patterns = {"ranks": _RANKS, "ranks_per_node": _PER_NODE}
    if command.startswith(("srun", "flux")):
        patterns["nodes"] = rf" (?:-N ?|--nodes[ =]){_NUMBER}"
    else:
        patterns["ranks_per_node"] += rf"| -N ?{_NUMBER}"
    job = _completed(_found(patterns, command, 0))
    if hosts := _HOSTS.search(command):
        # Ranks fill the slots of one host after another.
        used, seats = set(), 0
        for name, _, slots in (host.partition(":") for host in hosts[1].split(",")):
            if seats < (job.ranks or math.inf):
                used.add(name)
            seats += int(slots[:9]) if slots.isdecimal() else 1
        job = job.or_else(Job(len(used)))
    return _completed(job)


def _completed(job: Job) -> Job:
    if job.ranks and job.nodes and not job.ranks_per_node:
        nodes = min(job.nodes, job.ranks)
        return Job(nodes, -(-job.ranks // nodes), job.ranks)
    if job.ranks and job.ranks_per_node and not job.nodes:
        return Job(-(-job.ranks // job.ranks_per_node), job.ranks_per_node, job.ranks)
    return job


def _within(command: Job, job: Job) -> Job:
    """A command that uses only a part of its job leaves open how that part lies on the nodes."""
    if command.nodes and command.nodes != job.nodes:
        return command.or_else(Job(None, job.ranks_per_node))
    whole = job.ranks or (job.nodes or 0) * (job.ranks_per_node or 0)
    if command.ranks and whole and command.ranks != whole and job.nodes != 1:
        return command
    return command.or_else(job)


def told_jobs(path: Path, lines: list[str], tests: list[Test]) -> list[Job]:
    """For each test, what the command before it, the lines above it and the file's name say."""
    known, jobs, start, command = _named(path.name), [], 0, Job()
    for test in tests:
        # One command runs all of IMB's tests, and only one of OSU's.
        command = command if test.ranks and test.operation != "stream" else Job()
        above = "\n".join(
            line[:1000] for line in lines[start : test.line] if not line[:1].isdigit()
        )
        for line in re.sub(r"[^\S\n]+|;+|\\\n", " ", above).split("\n"):
            if launcher := _COMMAND.search(line):
                command = _launched(line[launcher.start() :])
            else:
                known = _found(_IN_CHATTER, line).or_else(known)
        jobs.append(_within(command, known))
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
    if whole and whole != job.nodes * job.ranks_per_node:
        raise DetourError(
            f"{where}: the job of this {test.operation} had {whole:,} ranks, which are not "
            f"{job.nodes:,} nodes of {job.ranks_per_node:,}. Correct nodes or ranks_per_node."
        )
    # A launcher fills one node after another, so a test on fewer ranks has the first nodes.
    ranks = test.ranks or job.nodes * job.ranks_per_node
    per_node = min(job.ranks_per_node, ranks)
    return (0, 0) if ranks % per_node else (ranks // per_node, per_node)
