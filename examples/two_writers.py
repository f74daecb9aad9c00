"""Two jobs on one Merlin network ask one file system for bandwidth. records/ gets the grants.

sst --add-lib-path="$(detour sst-path)" two_writers.py
"""

from sst import detour
from sst.merlin.base import System, hr_router
from sst.merlin.interface import LinkControl
from sst.merlin.topology import topoSingle

link = {"link_bw": "12.5GB/s", "input_buf_size": "16KiB", "output_buf_size": "16KiB"}
topology = topoSingle()
topology.addParams({"num_ports": 16, "link_latency": "40ns"})
topology.router = hr_router()
topology.router.addParams({**link, "xbar_bw": "25GB/s", "flit_size": "32B", "num_vns": 1})
system = System()
system.setTopology(topology)

shared = detour.FileSystem(
    node_bandwidth=1e9, bandwidth=12e9, policy="min-dilation", output="records"
)
for job in (
    detour.MotifJob(0, 12, "compute time=2s; output size=2000000000", 4, file_system=shared),
    detour.MotifJob(1, 4, "compute time=3.5s; output size=3000000000", 3, file_system=shared),
):
    job.network_interface = LinkControl()
    job.network_interface.addParams(link)
    system.allocateNodes(job, "linear")
system.build()
