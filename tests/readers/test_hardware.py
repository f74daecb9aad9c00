"""Nodes from hwloc's XML and from Linux's own files."""

import gzip
import shutil
import subprocess

import pytest

import detour as dt
from detour._readers.hardware import read_this_node


def xml():
    """Two packages with a memory and an L3 each, over two cores of two hardware threads."""

    def element(kind, mask, inner=""):
        return f'<object type="{kind}" cpuset="{mask:#010x}">\n{inner}</object>\n'

    def core(number):
        return element(
            "Core", 0x11 << number, element("PU", 1 << number) + element("PU", 16 << number)
        )

    def package(first):
        mask = 0x33 << first
        return element(
            "Package",
            mask,
            element("NUMANode", mask) + element("L3Cache", mask, core(first) + core(first + 1)),
        )

    head = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
    machine = element("Machine", 255, package(0) + package(2))
    return f'{head}<topology version="2.0">\n{machine}</topology>\n'


SMALL = dt.Node(4, smt=2, domains=2, sockets=2, l3_groups=2, numa_nodes=2)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("knl-snc4-flat-hwloc1", (1, 8, 4, 0, 68, 272)),
        ("coral-lassen", (2, 2, 2, 20, 40, 160)),
        ("cts1-quartz-smt1", (2, 2, 2, 2, 36, 36)),
        ("eas-tioga", (1, 4, 4, 8, 64, 128)),
        ("AMD-19h-Zen3-2xEpyc-7763", (2, 1, 1, 16, 128, 128)),
    ],
)
def test_a_real_node_has_its_counts(data, name, counts):
    node = dt.Node.from_hwloc(data(f"hwloc/{name}.xml"))
    assert (
        node.sockets,
        node.numa_nodes,
        node.domains,
        node.l3_groups,
        node.cores,
        node.cores * node.smt,
    ) == counts


@pytest.mark.parametrize(
    "saved",
    [
        xml().encode(),
        xml().replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(xml().encode()),
        f"Job 17 on node042\n\n{xml()}done\n".encode(),
        xml().replace("Package", "Socket").replace('"L3Cache"', '"Cache" depth="3"').encode(),
    ],
    ids=["plain", "utf-16", "packed", "in a job's output", "version 1"],
)
def test_a_node_is_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "node.xml").write_bytes(saved)
    assert dt.Node.from_hwloc(tmp_path / "node.xml") == SMALL
    assert dt.Node.from_hwloc(tmp_path / "node.xml", switch="5us") == SMALL.replace(switch="5us")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no topology"),
        (xml()[:400], "breaks off"),
        (xml() * 2, "several"),
        (xml().replace("</object>", "</objekt>", 1), r"node.xml:7: its XML is damaged"),
        (xml().replace("0x00000011", "0xZZ"), "Core has no valid cpuset"),
        (xml().replace('"Core"', '"Misc"', 1), "cores do not add up to the machine's 8"),
    ],
)
def test_a_damaged_file_is_refused_with_the_remedy(tmp_path, text, message):
    (tmp_path / "node.xml").write_text(text)
    with pytest.raises(dt.DetourError, match=message):
        dt.Node.from_hwloc(tmp_path / "node.xml")


def test_linuxs_files_give_the_same_node(tmp_path):
    files = {f"node/node{i}/cpulist": cpus for i, cpus in enumerate(["0-1,4-5", "2-3,6-7"])}
    for cpu in range(8):
        package = files[f"node/node{cpu % 4 // 2}/cpulist"]
        files[f"cpu/cpu{cpu}/topology/thread_siblings_list"] = f"{cpu % 4},{cpu % 4 + 4}"
        files[f"cpu/cpu{cpu}/topology/core_siblings_list"] = package
        files[f"cpu/cpu{cpu}/cache/index3/shared_cpu_list"] = package
        files[f"cpu/cpu{cpu}/cache/index3/level"] = 3
    with pytest.raises(dt.DetourError, match="no cores"):
        read_this_node(tmp_path)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert dt.Node(**read_this_node(tmp_path)) == SMALL


@pytest.mark.skipif(not shutil.which("lstopo"), reason="hwloc is not installed")
def test_this_node_is_what_hwloc_sees(tmp_path):
    subprocess.run(["lstopo", "--whole-system", "--of", "xml", tmp_path / "here.xml"], check=True)
    assert dt.Node.here() == dt.Node.from_hwloc(tmp_path / "here.xml")
