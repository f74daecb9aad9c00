"""Reading long MPI traces from text, in each format."""

import json
import random
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

RANKS = 8
BYTES = 97_000_000
_EPOCH = 1_700_000_000 * 10**9


class Call(NamedTuple):
    name: str
    start: int  # nanoseconds since MPI_Init
    end: int
    peer: int
    doubles: int
    request: int


def _lammps(rank: int, ranks: int) -> Iterator[Call]:
    """The steps of a melt: six swaps forward and back, and now and then new neighbours and sums."""
    own, common, now = random.Random(rank), random.Random(ranks), 0
    peers = [rank ^ bit for bit in (1, 2, 4) if bit < ranks for _ in range(2)]

    def call(name: str, work: int, peer: int = 0, doubles: int = 1, request: int = 0) -> Call:
        nonlocal now
        start = now + own.randint(work // 2, work)
        now = start + own.randint(300, 9000)
        return Call(name, start, now, peer, doubles, request)

    while True:
        sizes = [common.randint(900, 4000) for _ in peers]
        for peer in peers:
            yield call("Sendrecv", 40_000, peer)
        for step in range(40):
            for turn, (peer, doubles) in enumerate(zip(peers, sizes, strict=True)):
                request = 0x55D0_0000_0000 + 8 * own.randrange(2**24)
                yield call("Irecv", 20_000 if turn else 2_000_000, peer, doubles, request)
                yield call("Send", 8000, peer, doubles)
                yield call("Wait", 1000, peer, doubles, request)
            if step % 10 == 9:
                yield call("Allreduce", 50_000)


def _liballprof(call: Call, rank: int, ranks: int) -> str:
    world, status = f"0,{rank},{ranks}", 140737488340112
    message = f"47912345{call.doubles:06}:{call.doubles}:11,8,8:{call.peer}:0"
    arguments: dict[str, list[object]] = {
        "Init": ["140737488343500:140737488344604"],
        "Irecv": [message, world, call.request],
        "Send": [message, world],
        "Wait": [call.request, status],
        "Sendrecv": [message, message, world, status],
        "Allreduce": ["140737488343296:140737488343304:1:11,8,8:3", world],
    }
    start, end = (f"{(_EPOCH + t) // 1000}.{t % 1000:03}000" for t in (call.start, call.end))
    return ":".join(map(str, [f"MPI_{call.name}", start, *arguments.get(call.name, []), end]))


def _liballprof2(call: Call, rank: int, ranks: int) -> str:
    if call.name == "Init":
        return f"MPI_Init:0.00:1:0x7ffc1000:0.00\n# Curren timestamp: {_EPOCH / 1000:.2f}"
    message = f"0x2b93{call.doubles:08x}:{call.doubles}:46:{call.peer}:0"
    status = f"0x7ffc2040:[{call.peer},0,0]"
    arguments: dict[str, list[object]] = {
        "Irecv": [message, 0, call.request % 1000],
        "Send": [message, 0],
        "Wait": [0, status],
        "Sendrecv": [message, message, 0, status],
        "Allreduce": ["0x7ffc2010:0x7ffc2018:1:46:3:0"],
    }
    start, end = (f"{(_EPOCH + t) // 1000}.{t % 1000 // 10:02}" for t in (call.start, call.end))
    return ":".join(map(str, [f"MPI_{call.name}", start, *arguments.get(call.name, []), end]))


def _recorded(call: Call, rank: int, ranks: int) -> str:
    if call.name == "Init":
        return f"detour-trace 2 rank {rank} of {ranks}"
    message = f"{call.peer} 0 {8 * call.doubles}"
    actions = {
        "Irecv": f" r 0 {message} {call.request}",
        "Send": f" s 0 {message} 0",
        "Wait": f" w {call.request} {message}",
        "Sendrecv": f" r 0 {message} 0 s 0 {message} 0",
        "Allreduce": " c 0 0 8 0",
    }.get(call.name, "")
    return f"MPI_{call.name} {call.start} {call.end}{actions}"


FORMATS = {"liballprof": _liballprof, "liballprof2": _liballprof2, "detour-trace": _recorded}


def write_trace(
    folder: Path, line_of: Callable[[Call, int, int], str], ranks: int = RANKS, size: int = BYTES
) -> None:
    """Of 2, 4 or 8 ranks. All have as many steps as the first needs for its share of the bytes."""
    folder.mkdir()
    steps = None
    for rank in range(ranks):
        with (folder / f"rank-{rank}.txt").open("w") as file:
            written = file.write(line_of(Call("Init", 0, 0, 0, 0, 0), rank, ranks) + "\n")
            for number, call in enumerate(_lammps(rank, ranks)):
                written += file.write(line_of(call, rank, ranks) + "\n")
                if rank == 0 and call.name == "Allreduce" and written >= size / ranks:
                    steps = number
                if number == steps:
                    break
            file.write(line_of(Call("Finalize", call.end, call.end, 0, 0, 0), rank, ranks) + "\n")


# The peak in /proc, unlike that of getrusage, is not inherited from the parent.
_MEASURING = """
import json, re, sys, time
import detour as dt

def mark():
    status = open("/proc/self/status").read()
    return time.process_time(), int(re.search(r"VmHWM:\\s*(\\d+)", status)[1]) * 1024

marks = [mark()]
app = dt.MPITrace(sys.argv[1])
ranks = app.ranks
marks.append(mark())
dt.run(dt.Experiment(dt.Machine(ranks, network=dt.LogGOPS(L="1us", o="1us", g=0, G=0)), app),
       workers=1, baseline=False)
marks.append(mark())
print(json.dumps([[b - a for a, b in zip(marks[0], later)] for later in marks[1:]]))
"""


def measure(trace: Path, python: Path | str = sys.executable) -> str:
    """CPU time, and peak memory above that of `import detour`, in a new process."""
    size = sum(file.stat().st_size for file in trace.iterdir())
    command = [python, "-W", "ignore", "-c", _MEASURING, trace]
    stages = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    read, replayed = (
        f"{seconds:.2f} s and {peak / 1e6:.0f} MB ({peak / size:.2f} times the files)"
        for seconds, peak in stages
    )
    return f"{size / 1e6:.0f} MB: read after {read}, replayed after {replayed}"


def trace_text(folder: Path) -> None:
    """From the files of a LAMMPS-like trace to its table of calls, and on to a first result."""
    for name, line_of in FORMATS.items():
        write_trace(folder / name, line_of)
        print(f"{name}, {measure(folder / name)}", flush=True)


BENCHMARKS = [trace_text]
