"""A file system's figures as blocks, for pages and notebooks alike."""

import math

from detour._results.storage import Result
from detour._results.storage_shown import draining, readable_size, slowest_jobs
from detour.analysis._report.page import Block, Facts, Table, Text
from detour.analysis._report.tables import time


def share(value: float) -> str:
    return f"{value:.2%}"


def factor(value: float) -> str:
    return f"{value:,.3f}" if math.isfinite(value) else "infinite"


def storage_facts(result: Result) -> Facts:
    platform = result.platform
    rows = [
        ("Efficiency", share(result.efficiency)),
        ("Upper limit", share(result.upper_limit)),
        ("Dilation", factor(result.dilation)),
        ("Makespan", time(result.makespan)),
        ("Compute share", share(result.compute_share)),
        ("Policy", result.policy),
        ("Nodes", f"{platform.nodes:,}, of {readable_size(platform.node_bandwidth)}/s each"),
        ("File system", f"{readable_size(platform.bandwidth)}/s"),
    ]
    if platform.interference:
        rows.append(("Interference", f"{share(platform.interference)} for each further job"))
    if (buffer := platform.burst_buffer) is not None:
        intake = f", at {readable_size(buffer.bandwidth)}/s" if buffer.bandwidth else ""
        rows.append(("Burst buffer", readable_size(buffer.capacity) + intake))
    if more := draining(result):
        rows.append(("Drained", f"{time(more)} after the last job ends"))
    if result.schedule is not None:
        rows.append(("Period", time(result.schedule.period)))
    return Facts(rows)


def storage_jobs(result: Result, most_rows: int) -> list[Block]:
    slowdowns, took = result.slowdowns, result._lives
    rows = [
        (
            result.names[job],
            factor(slowdowns[job]),
            f"{result.nodes[job]:,}",
            readable_size(result.volumes[job]),
            time(took[job]),
            time(result.ideal[job]),
        )
        for job in slowest_jobs(result, most_rows)
    ]
    notes = ["A slowdown is the time a job took over its time with the file system to itself."]
    if result.schedule is not None:
        notes.append("The figures are those of one period.")
    if len(rows) < len(result.names):
        notes.append(f"Of {len(result.names):,} jobs, these are the slowest.")
    header = ("Job", "Slowdown", "Nodes", "Moved", "Took", "Alone")
    return [Table(header, rows), Text(" ".join(notes))]
