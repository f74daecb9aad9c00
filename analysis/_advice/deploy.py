"""Turns a scheduler into a shell script that starts the enclaves under it."""

import math
import shlex
import textwrap
from collections.abc import Iterable

from detour._base.errors import DetourError
from detour._base.units import picoseconds
from detour._model.enclaves import Enclave
from detour._model.experiment import Experiment
from detour._model.schedulers import OnLinux
from detour.analysis._evt.samples import one_of

FORMS = ("chrt", "systemd", "slurm")
# The kernel's limits in seconds: sched(7), and tg_set_cfs_bandwidth in kernel/sched/core.c.
LEAST_RUNTIME, LEAST_QUOTA, LONGEST_QUOTA_PERIOD = 1024e-9, 1e-3, 1.0
# The defaults of the sysctls sched_deadline_period_min_us and sched_deadline_period_max_us.
DEADLINE_PERIODS = (100e-6, 4.194304)

_PRIVILEGED = "It needs root, or the capability CAP_SYS_NICE."
_NEEDS = {
    "deadline": (
        _PRIVILEGED,
        "A deadline task cannot be pinned with taskset or by a launcher: its affinity must span "
        "its root domain. To keep it on one core, put it in a cgroup whose cpuset.cpus is that "
        "core and whose cpuset.cpus.partition is root. Otherwise it runs on any core, and may "
        "hold up other threads than were simulated.",
        "The reservation is one thread's. Threads and processes that the command starts fall "
        "back to the default class, so give a command that does its work in its first thread.",
        "The kernel admits it only while a node's reservations sum to less than its limit, usually "
        "95% of the cores.",
    ),
    "fifo": (
        _PRIVILEGED,
        "Its work pre-empts the application at once, so it must sleep in between.",
    ),
    "other": (
        "A nice value counts only against tasks of the same cgroup, and where "
        "kernel.sched_autogroup_enabled is 1 only against those of the same session. Start it from "
        "where the application is started.",
    ),
}
_NEEDS["idle"] = (_NEEDS["other"][0].replace("A nice value", "The idle class"),)
# The largest that there is, so that the analytics' far smaller weight is still a whole number.
_APPLICATION_WEIGHT = 10_000
_SCOPE = "systemd-run --scope --slice=job.slice"
_IN_A_UNIT = (
    "It needs systemd 252 or later, cgroup v2 with the cpu controller, and the right to start "
    "units. A weight counts only against the units in the same slice, so start all of a node's "
    f"ranks under one `{_SCOPE} --property=CPUWeight={_APPLICATION_WEIGHT}`."
)


def checked_form(form: object, field: str = "form") -> str:
    return one_of(form, FORMS, field)


def can_express(study: Experiment, form: str) -> bool:
    """Only systemd sets a cgroup's limit. Weights count for nothing between two steps of a job."""
    if (setting := study.scheduler._on_linux(study.enclaves[0].name)) is None:
        return False
    if form == "slurm" and setting.policy in ("other", "idle"):
        return study.scheduler._partition is not None
    return form == "systemd" or not _has_quota(setting)


def _has_quota(setting: OnLinux) -> bool:
    return setting.limit is not None and setting.policy != "deadline"


def _chrt(setting: OnLinux) -> str:
    if setting.policy == "deadline" and setting.limit:
        period, share = setting.limit
        if (
            not DEADLINE_PERIODS[0] <= period <= DEADLINE_PERIODS[1]
            or period * share < LEAST_RUNTIME
        ):
            raise DetourError(
                "option: Linux takes periods of 100 µs to 4.19 s, and budgets from 1,024 ns. Ask "
                "again with a longer shortest_period."
            )
        whole, runtime = (picoseconds(time) // 1000 for time in (period, round(period * share, 12)))
        return (
            f"chrt --deadline --reset-on-fork --sched-runtime {runtime} --sched-deadline {whole} "
            f"--sched-period {whole} 0"
        )
    nice = f" nice -n {setting.nice}" if setting.nice else ""
    return f"chrt --{setting.policy} {int(setting.policy == 'fifo')}{nice}"


def _unit(study: Experiment, enclave: Enclave, setting: OnLinux) -> list[str]:
    """The properties of a systemd unit. The kernel spreads a unit's weight over its busy cores."""
    found = []
    if setting.policy == "idle":
        found.append("CPUWeight=idle")
    elif setting.policy == "other" and not study.scheduler._partition:
        cores = len(study._cores_of(enclave)) / len(study.machine._thread_cores)
        weight = round(_APPLICATION_WEIGHT * 1.25**-setting.nice * cores)
        found.append(f"CPUWeight={min(max(weight, 1), _APPLICATION_WEIGHT)}")
    if setting.limit and _has_quota(setting):
        period, share = setting.limit
        whole = 100 * share * len(study._cores_of(enclave))
        found.append(f"CPUQuota={math.ceil(round(10 * whole, 6)) / 10:g}%")
        found.append(f"CPUQuotaPeriodSec={picoseconds(period) // 10**6}us")
    return found


def _command(study: Experiment, enclave: Enclave, setting: OnLinux, form: str) -> str:
    words, apart = [_chrt(setting), '"$@"'], study.scheduler._partition
    if apart and form != "slurm":
        words.insert(
            0, 'taskset --cpu-list "${CPUS:?name the CPUs that the application leaves free}"'
        )
    if form == "systemd":
        properties = (f"--property={each}" for each in _unit(study, enclave, setting))
        words = [_SCOPE, *properties, *words]
    elif form == "slurm":
        tasks = apart.cores if apart else len(study._cores_of(enclave))
        binding = "none" if setting.policy == "deadline" else "cores"
        sharing = "--exact" if apart else "--overlap"
        words.insert(
            0, f"srun {sharing} --ntasks-per-node={tasks} --cpus-per-task=1 --cpu-bind={binding}"
        )
    return f"exec {' '.join(words)}"


def _needs(study: Experiment, setting: OnLinux, form: str) -> list[str]:
    machine, apart = study.machine, study.scheduler._partition
    needs = list(setting.needs)
    if apart:
        needs.append(
            f"The application must leave {apart.cores} of every {apart.of} cores free for it."
        )
    elif form == "systemd" and setting.policy in ("other", "idle"):
        needs.append(_IN_A_UNIT)
        needs.append(
            "One unit holds all of an enclave's threads on a node. Pin one to each of its cores."
        )
    else:
        needs += _NEEDS[setting.policy]
        if form != "slurm":
            pinned = "" if setting.policy == "deadline" else ", pinned to that core"
            needs.append(f"Start one copy for each of the enclave's cores on every node{pinned}.")
    if study.scheduler._skew is not None:
        needs += [
            f"The enclave {e.name!r}, on cores of its own, must run in step on all nodes too."
            for e in study.enclaves
            if e.memory and not study._threads_beside(e)
        ]
    if form != "slurm":
        return needs
    needs.append(
        "Run it in the background within the application's job. It needs Slurm 22.05 or later."
    )
    if setting.policy == "deadline":
        needs.append(
            "The job must have whole nodes, and Slurm must not confine its steps to some of "
            "their cores."
        )
    if machine.reserved_cores:
        needs.append(
            f"Submit the job with --core-spec={len(machine.reserved_cores)}, which needs "
            "AllowSpecResourcesUsage in slurm.conf."
        )
    elif machine.system._moves_noise:
        needs.append("Submit the job with --hint=nomultithread, which leaves the siblings idle.")
    return needs


def _comment(text: str, lead: str = "") -> Iterable[str]:
    return textwrap.wrap(
        text,
        96,
        initial_indent=f"# {lead}",
        subsequent_indent="# " + " " * len(lead),
        break_on_hyphens=False,
    )


def script(study: Experiment, form: str, summary: str) -> str:
    """For the study's scheduler, which the form can express."""
    settings = [
        (e, s)
        for e in study.enclaves
        if study._threads_beside(e)
        if (s := study.scheduler._on_linux(e.name))
    ]
    several = len(settings) > 1
    needs = dict.fromkeys(need for _, each in settings for need in _needs(study, each, form))
    lines = ["#!/bin/sh", *_comment(summary)]
    lines.append(f"# Usage: sh THIS_FILE {'ENCLAVE ' * several}COMMAND [ARGUMENT...]")
    lines += ["#", "# Preconditions:", *(line for need in needs for line in _comment(need, "- "))]
    lines.append(f'[ "$#" -gt {several:d} ] || {{ echo "Give the command to run." >&2; exit 2; }}')
    commands = {e.name: _command(study, e, setting, form) for e, setting in settings}
    if not several:
        return "\n".join([*lines, *commands.values(), ""])
    choices = f"There is no such enclave. Give one of: {', '.join(commands)}."
    lines.append('case "$1" in')
    lines += [f"    {shlex.quote(name)}) shift; {command} ;;" for name, command in commands.items()]
    lines.append(f"    *) printf '%s\\n' {shlex.quote(choices)} >&2; exit 2 ;;")
    return "\n".join([*lines, "esac", ""])
