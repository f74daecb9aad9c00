"""Load files and the presets, against Ember's own emberLoad.py."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from support.absent import Absent
from support.on_sst import sst, statistics

import detour as dt

pytestmark = pytest.mark.sst

STATISTICS = """\
import sst
def init(path):
    sst.setStatisticLoadLevel(1)
    sst.setStatisticOutput("sst.statOutputCSV", {"filepath": path})
    sst.enableStatisticForComponentName("nic0", "sentPkts")
"""
TORUS = ["--topo=torus", "--shape=4x2x2"]
# The files for Chama and for exascale lack values that emberLoad.py needs. It gets the presets'.
BUFFERS = [
    f"--param={part}:{side}_buf_size=28KB"
    for part in ("network", "nic")
    for side in ("input", "output")
]
PRESETS = {
    "default": (dt.presets.small_cluster(16), dt.Torus((4, 2, 2)), TORUS),
    "bgq": (dt.presets.blue_gene_q(16), dt.Torus((4, 2, 2)), TORUS),
    "chamaPSM": (
        dt.presets.chama(16),
        dt.FatTree(down=(4, 4)),
        ["--shape=4,4:4", "--param=network:xbar_bw=7.7GB/s"],
    ),
    "exa": (
        dt.presets.exascale(16),
        dt.Dragonfly(groups=4, routers_per_group=2, nodes_per_router=2, global_links=1),
        ["--topo=dragonfly", "--shape=2:2:1:4", "--param=network:xbar_bw=250GB/s", *BUFFERS],
    ),
}


@pytest.fixture
def ember_load(tmp_path):
    """The picosecond at which emberLoad.py ends a load file."""
    asked = ["sst-config", "SST_ELEMENT_SOURCE", "ember"]
    source = subprocess.run(asked, capture_output=True, text=True, check=False).stdout.strip()
    script = Path(source) / "test/emberLoad.py"
    if not script.is_file():
        raise Absent("emberLoad.py is not installed, and the source of SST's elements is gone")
    (tmp_path / "last_time.py").write_text(STATISTICS)

    def run(load, *options):
        paths = {"PYTHONPATH": f"{script.parent}:{tmp_path}", "PYTHONDONTWRITEBYTECODE": "1"}
        words = [f"--loadFile={load}", "--statsModule=last_time", *options]
        sst(script, "--", *words, cwd=tmp_path, env=paths)
        return int(statistics(tmp_path / "stats.csv")[0]["SimTime"])

    return run


def load_file(folder, *motifs, more=""):
    lines = "".join(f"[MOTIF] {motif}\n" for motif in ("Init", *motifs, "Fini"))
    (folder / "load").write_text(f"[JOB_ID] 1\n[NID_LIST] 0-15\n{more}{lines}")
    return folder / "load"


def end(load, platform="default", cores=1, **changes):
    machine, topology, _ = PRESETS[platform]
    network = machine.network.replace(**{"topology": topology, **changes})
    app = dt.Ember.from_load_file(load)
    study = dt.Experiment(dt.Machine(app.nodes, ranks_per_node=cores, network=network), app)
    return int(dt.run(study, workers=1, baseline=False)._measured.finish_times.max())


@pytest.mark.filterwarnings("ignore:.*StateDelay_ps settings as nanoseconds")
@pytest.mark.parametrize("size", [12_000, 1_000_000])
@pytest.mark.parametrize("platform", PRESETS)
def test_a_preset_ends_at_the_same_picosecond(ember_load, tmp_path, platform, size):
    load = load_file(
        tmp_path,
        f"PingPong iterations=3 messageSize={size} rank2=11",
        f"Ring iterations=1 messagesize={size}",
        f"AllPingPong iterations=1 messageSize={size}",
        "Allreduce iterations=2 count=4",
        "Alltoall bytes=200",
    )
    expected = ember_load(load, f"--platform={platform}", *PRESETS[platform][2])
    assert end(load, platform) == expected


def test_blue_genes_long_steps_are_named_with_parameters_that_shorten_them():
    study = dt.Experiment(dt.presets.blue_gene_q(2), dt.Ember("Barrier"))
    with pytest.warns(dt.DetourWarning, match="up to 1.3 ms") as said:
        slow = dt.run(study)
    remedy = json.loads(re.search(r"\{.*\}", str(said[0].message))[0])
    quick = dt.run(study.replace(app=dt.Ember("Barrier", parameters=remedy)))
    assert slow.runtime > 1.3e-3 > 10 * quick.runtime


def test_ranks_that_share_a_node_copy_as_long(ember_load, tmp_path):
    load = load_file(tmp_path, "Ring iterations=1 messagesize=12000", more="[NUM_CORES] 2\n")
    assert end(load, cores=2) == ember_load(load, *TORUS)


@pytest.mark.parametrize(
    ("name", "plain", "with_unit"),
    [
        ("ember:hermesParams.ctrlMsg.shortMsgLength", "65536", "64KiB"),
        ("ember:hermesParams.ctrlMsg.matchDelay_ns", "1000", "1us"),
        ("ember:hermesParams.ctrlMsg.sendStateDelay_ps", "2000", "2us"),
        ("ember:hermesParams.ctrlMsg.txSetupModParams.range.0", "0-65536:1us", "0-64KiB:1us"),
        ("ember:hermesParams.ctrlMsg.rxSetupModParams.base", "500ns", "0.5us"),
        ("ember:hermesParams.functionSM.defaultEnterLatency", "1000000", "1us"),
        ("ember:hermesParams.functionSM.Barrier.returnLatency", "1000000", "1e6"),
        ("ember:hermesParams.virtNic.latPerSend_ns", "3000", "3us"),
        ("nic:txDelay_ns", "1000", "1us"),
        ("nic:nic2host_lat", "1us", "1000 ns"),
        ("nic:link_bw", "1GB/s", "8Gb/s"),
        ("nic:useSimpleMemoryModel", "1", "yes"),
        ("merlin:input_latency", "1us", "1000ns"),
        ("merlin:xbar_bw", "16GB/s", "16000MB/s"),
    ],
)
def test_a_parameter_arrives_with_or_without_a_unit(ember_load, tmp_path, name, plain, with_unit):
    motifs = ("PingPong iterations=2 messageSize=20000", "Barrier")
    usual = ember_load(load_file(tmp_path, *motifs), *TORUS)
    expected = ember_load(load_file(tmp_path, *motifs, more=f"[PARAM] {name}={plain}\n"), *TORUS)
    assert expected != usual
    assert end(load_file(tmp_path, *motifs, more=f"[PARAM] {name}={with_unit}\n")) == expected


def test_traffic_classes_share_the_links_alike(ember_load, tmp_path):
    job = (
        "[JOB_ID] {0}\n[NID_LIST] generateNidList=generateNidListQOS(16,{0},random,8,1)\n"
        "[PARAM] merlin:portcontrol.output_arb=merlin.arb.output.qos.multi\n"
        "[PARAM] merlin:portcontrol.arbitration.qos_settings=[80,20]\n"
        "[MOTIF] Init\n[MOTIF] Alltoall bytes=100000\n[MOTIF] Fini\n"
    )
    (tmp_path / "load").write_text(job.format(0) + job.format(1))
    assert end(tmp_path / "load") == ember_load(tmp_path / "load", *TORUS)


@pytest.mark.filterwarnings("ignore:.*does not read messagesize")
@pytest.mark.parametrize(
    ("name", "down", "shape"), [("loadfile", (4, 4), "4,4:4"), ("qos.load", (16, 32), "16,16:32")]
)
def test_real_load_files_end_at_the_same_picosecond(ember_load, data, tmp_path, name, down, shape):
    load = data(f"ember-load/{name}")
    # emberLoad.py no longer reads a value on the line after its keyword.
    (tmp_path / name).write_text(re.sub(r"(?m)^(\[\w+\]) *\n", r"\1 ", load.read_text()))
    expected = ember_load(tmp_path / name, "--topo=fattree", f"--shape={shape}")
    assert end(load, topology=dt.FatTree(down=down)) == expected
