"""Writes small MPI traces in the format of `detour trace`."""


def written_trace(folder, ranks, *, heading="", name="rank-{}.txt"):
    """A rank is a list of calls, each with the microseconds of computation before it."""
    folder.mkdir(parents=True, exist_ok=True)
    for rank, calls in enumerate(ranks):
        lines, now = [f"detour-trace 1 rank {rank} of {len(ranks)}", *heading.splitlines()], 0
        for before, call in calls if "Finalize" in str(calls) else [*calls, (0, "Finalize")]:
            now += 1000 * before
            function, _, actions = call.partition(" ")
            lines.append(f"MPI_{function} {now} {now} {actions}".strip())
        (folder / name.format(rank)).write_text("\n".join([*lines, ""]))
    return folder
