"""The parameters that Firefly, Ember and Merlin's routers read in SST 16.

SST ignores one that nothing reads, and what `sst-info` lists differs from what is read. So the
names and units here were taken from the elements' behaviour in their source.
"""

import re
from collections.abc import Iterable, Mapping

from detour._base.errors import DetourError, suggestion
from detour._model.ember import values
from detour._model.ember.values import Convert

_STEPS = ("txSetup", "rxSetup", "rxPost", "txMemcpy", "rxMemcpy", "txFini", "rxFini")
_CALLS = (
    "Init Fini Rank Size MakeProgress Barrier Allreduce Allgather Gatherv Scatterv Alltoallv Send "
    "Recv Cancel Test Testany Wait WaitAny WaitAll CommSplit CommCreate CommDestroy"
)
_SCALED = "firefly.ScaleLatMod"
_LONG_STATE_DELAY = 100_000  # nanoseconds
_MEMORY_MODEL = "nic.simpleMemoryModel."
# emberLoad.py's names for the parts, and Merlin's own.
_OTHER_NAMES = {
    "ember.hermesparams.": "os.",
    "os.ctrlmsg.": "os.ctrl.",
    "router.portcontrol.arbitration.": "router.",
    "router.portcontrol.": "router.",
}


def _under(prefix: str, kinds: Mapping[str, Convert]) -> dict[str, Convert]:
    return {prefix + name: kind for names, kind in kinds.items() for name in names.split()}


def _modules(prefix: str, names: str) -> Convert:
    return values.one_of(*(prefix + name for name in names.split()))


_VERBOSITY = {"verboseLevel": values.count, "verboseMask": values.mask}
_LINK = {"link_bw": values.bandwidth, "input_buf_size output_buf_size": values.size}
_NIC = {
    **_VERBOSITY,
    **_LINK,
    "module": _modules("merlin.", "linkcontrol reorderlinkcontrol"),
    "nic2host_lat": values.time_in_nanoseconds,
    "rxMatchDelay_ns txDelay_ns hostReadDelay_ns": values.nanoseconds,
    "packetSize": values.size,
    "packetOverhead getRespSize messageSendAlignment": values.byte_count,
    "numVNs getHdrVN getRespLargeVN getRespSmallVN numSendMachines numRecvNicUnits": values.count,
    "maxSendMachineQsize maxRecvMachineQsize maxActiveRecvStreams maxPendingRecvPkts": values.count,
    "tracedNode tracedPkt": values.mask,
    "nicAllocationPolicy": values.one_of("RoundRobin", "PerContext"),
    "dmaBW_GBs": values.gigabytes_a_second,
    "dmaContentionMult": values.real,
    "useSimpleMemoryModel useTrivialMemoryModel": values.flag,
    "printConfig": values.yes_or_no,
}
_MEMORY = {
    **_VERBOSITY,
    "memReadLat_ns memWriteLat_ns tlbMissLat_ns busLatency": values.nanoseconds,
    "memNumSlots nicNumLoadSlots nicNumStoreSlots hostNumLoadSlots hostNumStoreSlots": values.count,
    "busNumLinks hostCacheUnitSize hostCacheNumMSHR widgetSlots": values.count,
    "tlbSize numWalkers numTlbSlots": values.count,
    "DLL_bytes TLP_overhead hostCacheLineSize tlbPageSize nicToHostMTU": values.byte_count,
    "busBandwidth_Gbs": values.gigabits_a_second,
    "useHostCache useBusBridge printConfig": values.yes_or_no,
}
_COLLECTIVES = {"smallCollectiveVN": values.count, "smallCollectiveSize": values.byte_count}
_OS = {
    **_VERBOSITY,
    "nodePerf.flops nodePerf.bandwidth": values.real,
    "virtNic.latPerSend_ns": values.nanoseconds,
    "functionsm.verboseLevel virtNic.verboseLevel": values.count,
    "functionsm.defaultModule": values.one_of("firefly"),
    "functionsm.defaultEnterLatency functionsm.defaultReturnLatency": values.picoseconds,
}
_CTRL = {
    **_VERBOSITY,
    **_under("pqs.", _VERBOSITY),
    # Firefly takes these for nanoseconds, whatever their names say.
    "sendStateDelay_ps recvStateDelay_ps": values.nanoseconds,
    "waitallStateDelay_ps waitanyStateDelay_ps": values.nanoseconds,
    "matchDelay_ns sendAckDelay_ns": values.nanoseconds,
    "regRegionBaseDelay_ns regRegionPerPageDelay_ns": values.nanoseconds,
    "shortMsgLength regRegionXoverLength": values.byte_count,
    "rendezvousVN ackVN pqs.maxUnexpectedMsg": values.count,
    "pqs.maxPostedShortBuffers pqs.minPostedShortBuffers": values.count,
}
_STEP = {
    "Mod": _modules("firefly.", "LatencyMod ScaleLatMod"),
    "ModParams.base": values.fine_time,
    "ModParams.op": values.one_of("None", "Mult", "Linear"),
    "ModParams.range.#": values.size_range,
}
_EMBER: dict[str, Convert] = {
    "verbose": values.count,
    "verboseMask": values.mask,
    "motifLog mapFile rankmapper motif#.distribModule": str,
    "motif#.distribParams.constant motif#.distribParams.mean": values.real,
    "motif#.distribParams.stddev": values.real,
}
_ROUTER: dict[str, Convert] = {
    **_LINK,
    "xbar_bw": values.bandwidth,
    "flit_size cm_outstanding_threshold": values.size,
    "input_latency output_latency": values.time,
    "xbar_arb": _modules("merlin.xbar_arb_", "lru lru_infx age rand rr"),
    "output_arb": _modules("merlin.arb.output.", "basic qos.multi"),
    "num_vns cm_incast_threshold": values.count,
    "qos_settings vn_remap": values.numbers,
    "oql_track_port oql_track_remote enable_congestion_management": values.flag,
    "network_inspectors vn_remap_shm": str,
}

# A # stands for any number.
_KINDS = {
    **_under("nic.", _NIC),
    **_under(_MEMORY_MODEL, _MEMORY),
    **_under("os.", _OS),
    **_under("os.functionsm.", _COLLECTIVES),
    **_under("os.ctrl.", _CTRL),
    **_under("ember.", _EMBER),
    **_under("router.", _ROUTER),
}
for _step in _STEPS:
    _KINDS |= _under(f"os.ctrl.{_step}", _STEP)
for _call in _CALLS.split():
    _KINDS |= _under(f"os.functionsm.{_call}.", {"enterLatency returnLatency": values.picoseconds})
_SPELLINGS = {name.lower(): name for name in _KINDS}


def converted(name: str, value: str) -> tuple[str, str]:
    """A parameter under its one name here, with a value that SST reads rightly."""
    plain = name.lower()
    for other, ours in _OTHER_NAMES.items():
        if plain.startswith(other):
            plain = ours + plain.removeprefix(other)
    numbered = re.search(r"(?<=\.motif)\d+(?=\.)|(?<=\.range\.)\d+$", plain)
    if numbered:
        plain = f"{plain[: numbered.start()]}#{plain[numbered.end() :]}"
    if plain not in _SPELLINGS or "#" in name:
        part = [known for known in _KINDS if known.startswith(plain.partition(".")[0])]
        raise DetourError(f"nothing in SST reads {name!r:.80}. {suggestion(plain, part)}")
    known = _SPELLINGS[plain]
    try:
        text = _KINDS[known](value.strip())
    except DetourError as error:
        # A study's advice to give a bare number does not hold here.
        said = re.sub(r" or a number of (seconds|bytes a second)", "", str(error))
        raise DetourError(f"{name}: {said}") from None
    return known.replace("#", numbered[0]) if numbered else known, text


def _require_read(name: str, settings: Mapping[str, str]) -> None:
    """Some parameters are only read, or only read rightly, beside another."""
    step, _, key = name.partition("ModParams.")
    problem = None
    if name.startswith(_MEMORY_MODEL) and settings.get("nic.useSimpleMemoryModel") != "1":
        problem = "nothing reads it without the memory model. Also set nic.useSimpleMemoryModel=1"
    elif key and step == "os.ctrl.rxPost" and f"{step}Mod" not in settings:
        problem = f"nothing reads it without a module. Also set {step}Mod=firefly.LatencyMod"
    elif key:
        scaled = settings.get(f"{step}Mod") == _SCALED
        if scaled and not key.startswith("range"):
            problem = f"{_SCALED} does not read it. Give ranges, or set {step}Mod otherwise"
        elif scaled and not re.fullmatch(r"\d+-\d+:.+-.+", settings[name]):
            problem = f'{_SCALED} needs two sizes and two times. Write it like "0-4096:2ns-1ns"'
        elif not scaled and re.search(":.+-", settings[name]):
            problem = f"only {_SCALED} reads two times. Give one, or set {step}Mod to that"
    if problem:
        raise DetourError(f"{name}: {problem}.")


def combined(platform: Mapping[str, object], given: Iterable[tuple[str, str]]) -> dict[str, str]:
    """A platform's settings, overridden by those given, of which the last counts."""
    own = dict(converted(name, value) for name, value in given)
    settings = {name: str(value) for name, value in platform.items()} | own
    # Another module also changes how the platform's ranges are read.
    ranges = tuple(f"{name}Params.range." for name in own if name.endswith("Mod"))
    for name in settings:
        if name in own or name.startswith(ranges):
            _require_read(name, settings)
    return settings


def mistaken_delays(settings: Mapping[str, str]) -> str | None:
    """A remark on delays so long that they were probably written in picoseconds."""
    delays = {name: int(settings[name]) for name in settings if name.endswith("StateDelay_ps")}
    long = {name: delay for name, delay in delays.items() if delay >= _LONG_STATE_DELAY}
    if not long:
        return None
    meant = ", ".join(f'"{name}": "{delay / 1e6:g}us"' for name, delay in long.items())
    return (
        f"Firefly reads its StateDelay_ps settings as nanoseconds, so a step of a collective takes "
        f"up to {max(long.values()) / 1e6:g} ms, as under emberLoad.py. If picoseconds were meant, "
        f"give Ember the parameters {{{meant}}}."
    )
