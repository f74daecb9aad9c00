"""Firefly's settings for each platform of Ember's emberLoad.py.

The figures are those of `defaultParams.py`, `bgqParams.py`, `chamaPSMParams.py` and `exaParams.py`
in `ember/test` of SST Elements 16. Those that equal Firefly's own defaults are left out.
"""

Settings = dict[str, str | int | float]


def _by_size(step: str, *ranges: str, module: str = "LatencyMod") -> Settings:
    """The time of one of Firefly's steps, for ranges of message sizes."""
    table = {f"os.ctrl.{step}ModParams.range.{i}": entry for i, entry in enumerate(ranges)}
    return {f"os.ctrl.{step}Mod": f"firefly.{module}", **table}


def _calls(picoseconds: int) -> Settings:
    return {f"os.functionsm.default{way}Latency": picoseconds for way in ("Enter", "Return")}


_DEFAULT: Settings = {
    "nic.maxRecvMachineQsize": 100,
    "nic.maxSendMachineQsize": 100,
    "nic.simpleMemoryModel.memNumSlots": 32,
    "nic.simpleMemoryModel.memWriteLat_ns": 40,
    "nic.simpleMemoryModel.hostCacheNumMSHR": 32,
    "nic.simpleMemoryModel.widgetSlots": 32,
    "nic.simpleMemoryModel.nicNumLoadSlots": 16,
    "nic.simpleMemoryModel.nicNumStoreSlots": 16,
    "nic.simpleMemoryModel.busNumLinks": 8,
    **_calls(30_000),
    "os.ctrl.shortMsgLength": 12_000,
    "os.ctrl.matchDelay_ns": 150,
    **_by_size("txSetup", "0-:130ns"),
    **_by_size("rxSetup", "0-:100ns"),
    **_by_size("txMemcpy", "0-:344ps"),
    **_by_size("rxMemcpy", "0-:344ps"),
    "os.ctrl.txMemcpyModParams.op": "Mult",
    "os.ctrl.rxMemcpyModParams.op": "Mult",
    "os.ctrl.regRegionBaseDelay_ns": 3000,
    "os.ctrl.regRegionPerPageDelay_ns": 100,
}

_BGQ: Settings = {
    **_calls(30_000),
    **{f"os.functionsm.{call}.returnLatency": 1_300_000 for call in ("Send", "Wait", "WaitAll")},
    **{f"os.ctrl.{step}StateDelay_ps": 1_300_000 for step in ("send", "recv", "waitall")},
    "os.ctrl.shortMsgLength": 4200,
    "os.ctrl.matchDelay_ns": 250,
    **_by_size("txSetup", "0-127:1100ns", "128-511:1850ns", "512-:2100ns"),
    **_by_size("rxPost", "0-:300ns"),
    **_by_size("rxSetup", "0:150ns", "1-127:530ns", "128-511:1100ns", "512-:2000ns"),
    **_by_size("txMemcpy", "0-50000:450ps-80ps", module="ScaleLatMod"),
    **_by_size("rxMemcpy", "0-50000:450ps-100ps", module="ScaleLatMod"),
    **_by_size("txFini", "0-127:400ns", "128-:900ns"),
    **_by_size("rxFini", "0:70ns", "1-127:80ns", "128-:100ns"),
}

_PSM: Settings = {
    **_calls(10_000),
    "os.ctrl.shortMsgLength": 64_000,
    "os.ctrl.matchDelay_ns": 150,
    **_by_size("rxPost", "0-:40ns"),
    **_by_size("txSetup", "0-15:110ns", "16-:140ns"),
    **_by_size("rxSetup", "0-15:120ns", "16-:260ns"),
    **_by_size("txMemcpy", "0-50000:250ps-80ps", module="ScaleLatMod"),
    **_by_size("rxMemcpy", "0-50000:250ps-100ps", module="ScaleLatMod"),
    **_by_size("txFini", "0-:100ns"),
    **_by_size("rxFini", "0-:80ns"),
    "os.ctrl.sendAckDelay_ns": 1700,
}

PLATFORMS: dict[str, Settings] = {
    "default": _DEFAULT,
    "bgq": _BGQ,
    "chamaPSM": {
        **_PSM,
        "nic.dmaBW_GBs": 4.0,
        "nic.dmaContentionMult": 0.4,
        "os.ctrl.regRegionBaseDelay_ns": 8000,
        "os.ctrl.regRegionPerPageDelay_ns": 120,
    },
    "exa": {**_PSM, "nic.nic2host_lat": "1ns"},
}

# Firefly deadlocks once messages that nobody awaits yet fill a queue. A sender that runs ahead
# while another's core is taken does that soon. The library's queue, which a real MPI would let
# grow, is widened first, and only then those of the network card.
WIDE_QUEUES: tuple[Settings, ...] = (
    {"os.ctrl.pqs.maxUnexpectedMsg": 10**6},
    {"nic.maxActiveRecvStreams": 10**6, "nic.maxPendingRecvPkts": 10**8},
)
