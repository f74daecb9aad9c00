"""An SST configuration of plain Ember, with nothing of detour's in it.

Its argument is JSON: the topology's name, the motifs, the nodes, and the cores of each. SST's
statistics file, whose rows carry the final time in picoseconds, goes to the current folder.
"""

import json
import sys

import sst
from sst.ember import EmberMPIJob
from sst.merlin.base import PlatformDefinition, System, hr_router
from sst.merlin.interface import LinkControl
from sst.merlin.topology import topoDragonFly, topoFatTree, topoHyperX, topoTorus

with open(sys.argv[1]) as file:  # noqa: PTH123
    asked = json.load(file)
PlatformDefinition.setCurrentPlatform("firefly-defaults")
templates = {
    "Torus": topoTorus,
    "FatTree": topoFatTree,
    "HyperX": topoHyperX,
    "Dragonfly": topoDragonFly,
}
topology = templates[asked["topology"]]()
topology.addParams({**asked["shape"], "link_latency": "40ns"})
link = {"link_bw": "12.5GB/s", "input_buf_size": "16KiB", "output_buf_size": "16KiB"}
router = hr_router()
router.addParams({**link, "xbar_bw": "25GB/s", "flit_size": "32B", "num_vns": 1})
router.addParams(
    {"input_latency": "50ns", "output_latency": "50ns", "xbar_arb": "merlin.xbar_arb_lru"}
)
topology.router = router

job = EmberMPIJob(0, asked["nodes"], asked["cores"])
job.network_interface = LinkControl()
job.network_interface.addParams(link)
# As in emberLoad.py, a copy takes 344 ps for each byte.
for side in ("tx", "rx"):
    copy = {"base": "0ns", "op": "Mult", "range.0": "0-:344ps"}
    for key, value in copy.items():
        job.os._getGroupParams("ctrl")[f"{side}MemcpyModParams.{key}"] = value
for motif in ["Init", *asked["motifs"], "Fini"]:
    job.addMotif(motif)
system = System()
system.setTopology(topology)
system.allocateNodes(job, "linear")
system.build()

sst.setStatisticLoadLevel(1)
sst.setStatisticOutput("sst.statOutputCSV", {"filepath": "end.csv"})
sst.enableStatisticForComponentName("nic0", "sentPkts")
