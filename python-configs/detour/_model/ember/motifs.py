"""What is known about the stock MPI motifs of Ember in SST 16.

Ember ignores an argument that it does not read, and what `sst-info` lists differs from what the
motifs read. So the names here were taken from the motifs' behaviour in their source.
"""

import dataclasses
import math
import re
from collections.abc import Iterator

from detour._base.errors import DetourError, suggestion

_CMT = (
    "iterations elementsize variables threads processorflops processorfreq nsComputeMean "
    "nsComputeStddev"
)
_HALO3D = (
    "iterations nx ny nz pex pey pez fields_per_cell doreduce datatype_width peflops flopspercell "
    "computetime copytime"
)
_ARGUMENTS = {
    "3DAMR": "iterations blockfile filetype fieldspercell nx ny nz printmap verbose",
    "AllPingPong": "iterations messageSize computetime",
    "Allgather": "iterations count compute verify",
    "Allgatherv": "iterations count verify",
    "Allreduce": "iterations count compute doUserFunc",
    "Alltoall": "iterations bytes compute",
    "Alltoallv": "iterations count",
    "BFS": "sz threads seed nodes msg_model exec_model",
    "Barrier": "iterations compute",
    "Bcast": "iterations count compute root",
    "BiPingPong": "iterations messageSize",
    "CMT1D": f"{_CMT} nelt",
    "CMT3D": f"{_CMT} px py pz mx my mz",
    "CMTCR": f"{_CMT} px py pz mx my mz",
    "Comm": "iterations messagesize",
    "CommDouble": "pex pey pez basephase items_per_node compute_at_step",
    "DetailedRing": (
        "iterations messagesize stream_n printRank detailedCompute computeTime computeWindow"
    ),
    "FFT3D": (
        "iterations nx ny nz npRow nsPerElement fwd_fft1 fwd_fft2 fwd_fft3 bwd_fft1 bwd_fft2 "
        "bwd_fft3"
    ),
    "Halo2D": "iterations computenano computecopy messagesizex messagesizey sizex sizey",
    "Halo2DNBR": "iterations computenano messagesizex messagesizey sizex sizey",
    "Halo3D": _HALO3D,
    "Halo3D26": _HALO3D,
    "Halo3DSV": f"{_HALO3D} field_chunk",
    "HotSpots": (
        "messageSize maxMessageSize messageSizeMean messageSizeStdDev debugLevel hotSpots "
        "hotSpotsRatio stopIterations stopTimeUs delayNano"
    ),
    "Incast": "iterations messageSize incasttarget",
    "LQCD": "iterations nx ny nz nt peflops computetime",
    "MsgRate": "iterations msgSize numMsgs",
    "NASLU": "iterations pex pey nx ny nz nzblock computetime",
    "NtoM": "iterations messageSize numRecvBufs targetRankList",
    "OTF2": "tracePrefix addCompute readGlobalStringDefinitions",
    "PingPong": "iterations messageSize rank2 blockingSend blockingRecv waitall",
    "Random": "iterations messagesize",
    "Reduce": "iterations count root",
    "Ring": "iterations messagesize",
    "SIRIUSTrace": "traceprefix",
    "Scatter": "iterations count compute root",
    "Scatterv": "iterations count compute root",
    "Sendrecv": "",
    "Sweep2D": "iterations nx ny y_block computetime",
    "Sweep3D": (
        "iterations pex pey nx ny nz kba datatype_width fields_per_cell flops_per_cell nodeflops "
        "computetime"
    ),
    "Test": "",
    "Testany": "",
    "TriCount": "scale use_constant_degree constant_degree vertices_filename debug_level",
    "Unstructured": "iterations graphfile p_size fields_per_cell datatype_width computetime",
    "Waitany": "",
}
ARGUMENTS = {name: arguments.split() for name, arguments in _ARGUMENTS.items()}

UNSUPPORTED = {
    "Null": "it does nothing and never ends",
    "Stop": "it aborts the simulation",
    "TrafficGen": "in SST 16 it never ends, or stalls, even in plain Ember",
    "CMT2D": "in SST 16 it mixes up its neighbours, and stalls even in plain Ember",
    "DetailedStream": "it needs a detailed model of the processor",
}

# These read a counter that they never set. It is 0 if glibc hands out zeroed memory, which the
# perturbation byte 255 makes it do once its per-thread cache is off.
NEEDS_ZEROED_MEMORY = ("CMT1D", "CMT3D", "CMTCR")
ZEROED_MEMORY = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=255"}
# All ranks in a process draw from the C library's one generator, so partitions change the result.
SERIAL_ONLY = ("HotSpots",)

# The arguments whose product must be the rank count, and their default; None lets Ember choose.
_GRIDS: dict[str, tuple[str, int | None]] = {
    **dict.fromkeys(("Halo3D", "Halo3D26", "Halo3DSV"), ("pex pey pez", None)),
    **dict.fromkeys(("Halo2D", "Halo2DNBR"), ("sizex sizey", None)),
    **dict.fromkeys(("Sweep3D", "NASLU"), ("pex pey", 0)),
    **dict.fromkeys(("CMT3D", "CMTCR"), ("px py pz", 8)),
    "CommDouble": ("pex pey pez", 0),
}
# A length, and the argument that must divide it.
_BLOCKS = {"Sweep3D": ("nz", "kba"), "NASLU": ("nz", "nzblock"), "Sweep2D": ("ny", "y_block")}
_FRACTIONAL = {"nsComputeMean", "nsComputeStddev", "nsPerElement", "flops_per_cell"}
_FRACTIONAL |= {f"{way}_fft{n}" for way in ("fwd", "bwd") for n in (1, 2, 3)}
_WORDS = {"verify", "doUserFunc", "blockingSend", "blockingRecv", "waitall", "addCompute"}
_WORDS |= {"blockfile", "filetype", "printmap", "msg_model", "exec_model", "detailedCompute"}
_WORDS |= {"targetRankList", "tracePrefix", "traceprefix", "readGlobalStringDefinitions"}
_WORDS |= {"use_constant_degree", "vertices_filename", "graphfile"}


@dataclasses.dataclass(frozen=True)
class Motif:
    """A motif's line, such as "Allreduce iterations=10"."""

    name: str
    arguments: dict[str, str]

    def __str__(self) -> str:
        return " ".join([self.name, *map("=".join, self.arguments.items())])

    def number(self, key: str, fallback: int) -> int:
        return int(float(self.arguments.get(key, fallback)))

    def misfits(self, ranks: int) -> Iterator[str]:
        """Why the motif would crash or stall on this many ranks."""
        if self.name in _GRIDS:
            keys, usual = _GRIDS[self.name]
            sides = [self.number(key, usual or 0) for key in keys.split()]
            if math.prod(sides) != ranks and (usual is not None or any(sides)):
                given = " × ".join(map(str, sides))
                yield f"{keys.replace(' ', ' × ')} is {given}. Make that product {ranks}"
        for key in ("root", "rank2", "incasttarget"):
            if key in ARGUMENTS.get(self.name, ()) and self.number(key, key == "rank2") >= ranks:
                yield f"{key} is no rank of it. Give one below {ranks}, or more ranks"
        if self.name in ("MsgRate", "Sendrecv", "Test") and ranks != 2:
            yield "it is written for two. Run it on 2 ranks"
        if self.name == "Comm" and (ranks < 8 or ranks % 2):
            yield "it needs an even number from 8 on. Change the machine"
        if self.name == "FFT3D":
            rows, sizes = self.number("npRow", 0), {self.number(k, 100) for k in ("nx", "ny", "nz")}
            if (
                len(sizes) > 1
                or not rows
                or ranks % rows
                or min(sizes) % math.lcm(rows, ranks // rows)
            ):
                yield "it needs nx = ny = nz, divisible by npRow and by ranks / npRow. Give such"
        if self.name in _BLOCKS:
            length, block = _BLOCKS[self.name]
            if not self.number(block, 1) or self.number(length, 50) % self.number(block, 1):
                yield f"{block} does not divide {length}. Change one of them"


def split_line(line: str) -> tuple[str, list[tuple[str, str]]]:
    name, *words = re.sub(r"\s*=\s*", "=", line).split() or [""]
    if not re.fullmatch(r"(\w+\.)?\w+", name):
        raise DetourError(f'{line!r:.60} names no motif. Write it like "Allreduce iterations=10".')
    for word in words:
        if not re.fullmatch(r"[\w.]+=[^=]+", word):
            raise DetourError(f"{name}: {word!r:.60} is no argument. Write it like iterations=10.")
    stock = {known.lower(): known for known in (*ARGUMENTS, *UNSUPPORTED, "Init", "Fini")}
    name = stock.get(name.lower().removeprefix("ember.").removesuffix("motif"), name)
    spelling = {key.lower(): key for key in ARGUMENTS.get(name, ())}
    pairs = (word.split("=") for word in words)
    return name, [(spelling.get(key.lower(), key), value) for key, value in pairs]


def _largest(name: str, key: str) -> int:
    """Beyond this Ember aborts or, worse, wraps around."""
    if key in ("peflops", "nodeflops") or (key == "computetime" and name in ("Halo3D26", "LQCD")):
        return 2**63 - 1
    wider = key == "computetime" and name in ("Halo3D", "Halo3DSV", "Sweep3D")
    return 2**32 - 1 if wider else 2**31 - 1


def _checked_value(name: str, key: str, value: str) -> str:
    if key not in ARGUMENTS[name]:
        raise DetourError(f"{name} has no argument {key!r}. {suggestion(key, ARGUMENTS[name])}")
    if key in _WORDS or (key in _FRACTIONAL and re.fullmatch(r"\d{1,19}(\.\d*)?|\.\d+", value)):
        return value
    if not re.fullmatch(r"[0-9]{1,30}", value):
        raise DetourError(
            f"{name}: Ember would misread {key}={value:.40}. Give plain digits; its times are "
            "nanoseconds and its sizes bytes."
        )
    least, most = int(key == "iterations"), _largest(name, key)
    if not least <= int(value) <= most:
        raise DetourError(f"{name}: {key}={value} is out of Ember's range. Give {least} to {most}.")
    # Ember takes a leading zero for octal.
    return str(int(value))


def parse_motif(line: str) -> Motif:
    name, pairs = split_line(line)
    if name in UNSUPPORTED:
        raise DetourError(f"{name} cannot be timed: {UNSUPPORTED[name]}. Remove it.")
    if name.startswith("Shmem"):
        raise DetourError(f"{name} uses SHMEM, and detour wraps MPI alone. Use an MPI motif.")
    arguments: dict[str, str] = {}
    for key, value in pairs:
        if key in arguments:
            raise DetourError(f"{name}: {key} is given twice. Remove one.")
        arguments[key] = _checked_value(name, key, value) if name in ARGUMENTS else value
    return Motif(name, arguments)
