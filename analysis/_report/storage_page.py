"""The page of a study of the file system, and that part of a run's page."""

import functools
import math
from collections.abc import Mapping

from detour._base.errors import DetourError
from detour._engines.storage.simulate import measure
from detour._model.storage.policies import ONLINE
from detour._model.storage.study import Study
from detour._results.storage import Result
from detour._results.storage_shown import readable_size
from detour._sweep.outcome import Sweep
from detour.analysis import _plots
from detour.analysis._plots.bandwidth import MOST_STEPS, last_time
from detour.analysis._report import tables
from detour.analysis._report.page import Block, Code, Figure, Page, Table, Text, figure
from detour.analysis._report.storage_tables import factor, share, storage_facts, storage_jobs
from detour.analysis._report.tables import counted, time

_MOST_JOBS = 30
_MOST_LINES = 2000
# Instances times jobs: a few seconds for all policies together.
_MOST_COMPARED = 2e7
_CLOSE_UP_GRANTS = MOST_STEPS // 4


def _answer(result: Result, compared: Mapping[str, Result]) -> str:
    slowest = result.names[int(result.slowdowns.argmax())]
    answer = (
        f"Under {result.policy} the efficiency is {share(result.efficiency)}, of at most "
        f"{share(result.upper_limit)}"
    )
    if math.isinf(result.dilation):
        answer += f", and “{slowest}” never runs."
    elif factor(result.dilation) == factor(1):
        answer += ", and no job is slowed down."
    else:
        answer += f", and the dilation is {factor(result.dilation)}, that of “{slowest}”."
    best = max([result, *compared.values()], key=lambda each: round(each.efficiency, 4))
    fairest = min([result, *compared.values()], key=lambda each: round(each.dilation, 3))
    gains = [f"{best.policy} reaches {share(best.efficiency)}"] * (best is not result)
    if fairest is not result:
        who = "" if fairest is best else f"{fairest.policy} {'' if gains else 'reaches '}"
        gains.append(f"{who}a dilation of {factor(fairest.dilation)}")
    if gains:
        answer += f" Instead, {' and '.join(gains)}."
    return answer + _whole_study(result, compared, best)


def _whole_study(result: Result, compared: Mapping[str, Result], most_efficient: Result) -> str:
    """A higher efficiency need not end the study sooner, so that policy's makespan is told too."""
    if math.isinf(result.makespan):
        return ""
    said = (
        f" The makespan is {time(result.makespan)}, in which {share(result.compute_share)} of the "
        "platform computes."
    )
    policies = [most_efficient, result, *compared.values()]
    least = time(min(each.makespan for each in policies))
    fastest = next(each for each in policies if time(each.makespan) == least)
    own = time(result.makespan)
    others = [
        f"{'the same' if time(each.makespan) == own else time(each.makespan)} under {each.policy}"
        for each in dict.fromkeys((most_efficient, fastest))
        if each is not result
    ]
    return f"{said} It is {' and '.join(others)}." if others else said


def _bandwidth(result: Result) -> list[Block]:
    if not len(result.grants):
        return []
    limit = f"{readable_size(result.platform.bandwidth)}/s"
    caption = "The bandwidth granted to each job, stacked."
    if result.platform.burst_buffer is not None:
        caption += " What exceeds the file system's limit goes into the burst buffer."
    ends = {last_time(result): caption}
    if len(result.grants) > MOST_STEPS and (end := result.grants[_CLOSE_UP_GRANTS, 1]) > 0:
        ends[end] = f"The first {time(end)} alone."
    names = result.names[:9]
    lines = (len(names) + 4) // 3 * min(1 + max(map(len, names)) // 20, 4)
    return [
        figure(
            functools.partial(_plots.plot_bandwidth, result, end=end if index else None),
            f"The bandwidth of {counted(len(result.names), 'job')} until {time(end)}, and the "
            f"file system's limit of {limit}.",
            said,
            height=2.9 + 0.18 * lines,
        )
        for index, (end, said) in enumerate(ends.items())
    ]


def _compared(result: Result) -> dict[str, Result]:
    """All online policies and the result's own, or none if that would take long."""
    if result.study is None:
        return {}
    jobs = result.study._all_jobs()
    if sum(job._count for job in jobs) * (len(jobs) + 20) > _MOST_COMPARED:
        return {}
    found = {}
    for policy in ONLINE:
        try:
            found[policy] = measure(result.study.replace(policy=policy), 0)
        except DetourError:
            # Under another policy a job may still hold the nodes that a later one needs.
            continue
    return found | {result.policy: result}


def policies_figure(
    results: Mapping[str, Result] | Sweep, note: str = "", count: int = 0
) -> Figure:
    """It is high enough for a legend of `count` policies."""
    return figure(
        functools.partial(_plots.plot_policies, results),
        "Efficiency against dilation for each policy. The table below has the figures.",
        f"{note}The best place is the top left. A Priority variant has an open marker.",
        height=max(3.3, 0.9 + 0.21 * count),
    )


def _policies(result: Result, compared: Mapping[str, Result]) -> list[Block]:
    if result.study is None:
        return []
    if not compared:
        return [Text("Comparing the policies takes further runs, which are long. Sweep “policy”.")]
    rows = [
        (name, share(r.efficiency), factor(r.dilation), time(r.makespan), share(r.compute_share))
        for name, r in compared.items()
    ]
    blocks: list[Block] = [
        policies_figure(compared),
        Table(("Policy", "Efficiency", "Dilation", "Makespan", "Compute share"), rows),
    ]
    if failed := [policy for policy in ONLINE if policy not in compared]:
        blocks.append(Text(f"The study cannot run under {', '.join(failed)}."))
    if result.schedule is not None:
        blocks.append(
            Text(
                "The schedule's efficiency and dilation are those of one period. All other figures "
                "run the jobs to their end."
            )
        )
    return blocks


def study_blocks(study: Study) -> list[Block]:
    lines = study.to_toml().rstrip().splitlines()
    if len(lines) <= _MOST_LINES:
        return [Code("\n".join(lines))]
    return [Text(f"It has {len(lines):,} lines. “detour show --experiment” prints them.")]


def file_system_blocks(result: Result) -> list[Block]:
    """For the page of a run."""
    return [storage_facts(result), *storage_jobs(result, _MOST_JOBS), *_bandwidth(result)]


def storage_page(result: Result) -> Page:
    compared = _compared(result)
    terms = Text(
        "Efficiency is the share of its time that a job computes, as a mean over the jobs' nodes. "
        "It would reach the upper limit if each job had the file system to itself. Dilation is "
        "the largest slowdown. Each job counts over its own life, so a policy can raise the "
        "efficiency by making some jobs wait until others have left. The makespan, from the first "
        "release to the last end, has no such bias. Nor has the compute share, which is the share "
        "of all the platform's nodes that compute during it."
    )
    return Page(
        f"detour: {counted(len(result.names), 'job')} on one file system",
        _answer(result, compared if result.schedule is None else {}),
        {
            "Warnings": tables.warnings_of(result.warnings),
            "File system": [storage_facts(result), terms],
            "Jobs": storage_jobs(result, _MOST_JOBS),
            "Bandwidth": _bandwidth(result),
            "Policies": _policies(result, compared),
            "Study": [] if result.study is None else study_blocks(result.study),
        },
    )
