"""Two equal jobs: alone each computes for 2 s and writes for 1 s, and together for 2 s."""

import detour as dt
from detour import storage

NAME = '_<script>document.title="x"</script><b>$\\oops$ &amp; [bold]分析'
JOB = storage.Job(4, "2s", "4GB", 1)
STUDY = storage.Study(storage.Platform(8, "1GB/s", "4GB/s"), [JOB.replace(name=NAME), JOB], "fair")
# The same, with an application in place of the second.
WRITING = dt.Experiment(
    dt.Machine(4, network=dt.LogGOPS(L=0, o=0, g=0, G=0)),
    dt.BSP("2s", 1, output=dt.Output("1GB")),
    storage=storage.FileSystem(STUDY.platform, STUDY.jobs[:1], "fair"),
)
