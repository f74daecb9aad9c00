"""The part of a plan that sets up Ember's jobs, as Ember's own emberLoad.py would."""

from collections.abc import Mapping
from typing import Any

from detour._base.errors import DetourError
from detour._base.units import picoseconds
from detour._model.ember.app import Ember
from detour._model.ember.job import EmberJob
from detour._model.experiment import Experiment
from detour._model.merlin import Merlin

_LINK_SETTINGS = ("link_bw", "input_buf_size", "output_buf_size")


def _take(settings: dict[str, str], prefix: str) -> dict[str, str]:
    names = [name for name in settings if name.startswith(prefix)]
    return {name.removeprefix(prefix): settings.pop(name) for name in names}


def _job(job: EmberJob, settings: dict[str, str], network: Merlin) -> dict[str, Any]:
    nic = {"packetSize": f"{network.packet_size}B"} | _take(settings, "nic.")
    # Firefly needs a message's packets in order. Sorting them also lifts all back pressure.
    usual = "merlin.linkcontrol" if network.topology._keeps_order else "merlin.reorderlinkcontrol"
    calls = {f"functionSM.{k}": v for k, v in _take(settings, "os.functionsm.").items()}
    return {
        "id": job.id,
        "nodes": list(job.nodes),
        "cores": job.ranks_per_node,
        "traffic_class": job.traffic_class,
        "virtual_networks": int(nic.get("numVNs", 1)),
        "motifs": ["Init", *job.motifs, "Fini"],
        "reorders": nic.pop("module", usual) == "merlin.reorderlinkcontrol",
        "link": {name: nic.pop(name) for name in _LINK_SETTINGS if name in nic},
        "nic": nic,
        "engine": _take(settings, "ember."),
        "ctrl": _take(settings, "os.ctrl."),
        "virtual_nic": _take(settings, "os.virtNic."),
        "os": calls | _take(settings, "os."),
    }


def _router_latencies(network: Merlin) -> Mapping[str, str]:
    """Half on each side, as in Ember's platforms. The split decides which tick a packet meets."""
    latency = max(picoseconds(network.router_latency), 2)
    return {"input_latency": f"{latency - latency // 2}ps", "output_latency": f"{latency // 2}ps"}


def add_ember(plan: dict[str, Any], experiment: Experiment, app: Ember, network: Merlin) -> None:
    jobs = app._placed(experiment.machine.nodes, experiment.machine.ranks_per_node)
    if app.jobs and any(not e._source for e in experiment.enclaves):
        raise DetourError(
            "enclaves: one that communicates needs a single application on all nodes. Give Ember "
            "motifs instead of jobs, or give the enclave a source."
        )
    router: dict[str, str] = {}
    for job in jobs:
        settings = app._settings(network, job.parameters)
        router |= _take(settings, "router.")
        plan["ember_jobs"].append(_job(job, settings, network))
    networks = max(job["traffic_class"] + job["virtual_networks"] for job in plan["ember_jobs"])
    plan["router"] |= {"num_vns": networks, **_router_latencies(network), **router}
    plan["collectives"] = dict(app.collectives)
