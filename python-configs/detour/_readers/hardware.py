"""The counts that describe a node, from hwloc's XML or from Linux's own files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from detour._base.errors import DetourError
from detour._base.files import read_text

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_REMEDY = "Write it again with: lstopo --of xml node.xml"
SYSTEM = Path("/sys/devices/system")

Cpus = frozenset[int]


def _counts(
    cores: Sequence[Cpus], sockets: int, memories: Sequence[Cpus], l3_groups: int
) -> dict[str, int]:
    """A core belongs to the nearest memory, so memories on the same cores make one domain."""
    domains = {
        min((memory for memory in memories if core <= memory), key=len, default=None)
        for core in cores
    }
    return {
        "cores": len(cores),
        "smt": min(map(len, cores)),
        "domains": len(domains),
        "sockets": max(sockets, 1),
        "numa_nodes": max(len(memories), 1),
        "l3_groups": l3_groups,
    }


def _cpuset(path: Path, element: "Element") -> Cpus:
    """hwloc writes words of 32 bits, the highest first, and leaves out those that are 0."""
    text, mask = element.get("cpuset"), 0
    try:
        for word in (text or "none").split(","):
            mask = mask << 32 | int(word or "0", 16)
    except ValueError:
        raise DetourError(
            f"{path}: a {element.get('type')} has no valid cpuset, but {text!r:.60}. {_REMEDY}"
        ) from None
    return frozenset(bit for bit, digit in enumerate(reversed(f"{mask:b}")) if digit == "1")


def _topology(path: Path) -> "Element":
    from xml.etree import ElementTree

    text = read_text(path, 2**26)
    # A job script's own lines may stand around what lstopo printed.
    begin, end = text.find("<topology"), text.rfind("</topology>")
    if begin < 0:
        raise DetourError(f"{path}: it holds no topology in hwloc's XML. {_REMEDY}")
    if end < 0:
        raise DetourError(f"{path}: it breaks off before the end of its topology. {_REMEDY}")
    if text.count("</topology>") > 1:
        raise DetourError(f"{path}: it holds several nodes' topologies. Keep one of them.")
    try:
        return ElementTree.fromstring(text[begin : end + len("</topology>")])
    except ElementTree.ParseError as error:
        line = error.position[0] + text.count("\n", 0, begin)
        cause = str(error).partition(":")[0]
        raise DetourError(f"{path}:{line}: its XML is damaged ({cause}). {_REMEDY}") from None


def read_hwloc(path: Path) -> dict[str, int]:
    """Versions 1 to 3 of the format."""
    objects: dict[str, list[Element]] = {}
    for element in _topology(path).iter("object"):
        kind = element.get("type", "").lower()
        if kind == "cache":
            kind = f"l{element.get('depth')}cache"
        objects.setdefault({"socket": "package"}.get(kind, kind), []).append(element)

    def cpusets(kind: str) -> list[Cpus]:
        return [_cpuset(path, element) for element in objects.get(kind, ())]

    machines, threads = cpusets("machine"), cpusets("pu")
    cores = cpusets("core") or threads
    if len(machines) > 1:
        raise DetourError(f"{path}: it holds several nodes' topologies. Keep one of them.")
    if not (machines and threads and all(cores)):
        raise DetourError(f"{path}: it lists no machine with cores. {_REMEDY}")
    for kind, listed in (("cores", cores), ("hardware threads", threads)):
        if sorted(cpu for cpus in listed for cpu in cpus) != sorted(machines[0]):
            raise DetourError(
                f"{path}: its {kind} do not add up to the machine's {len(machines[0])} CPUs, so a "
                f"part is missing or repeated. {_REMEDY}"
            )
    return _counts(
        cores, len(objects.get("package", ())), cpusets("numanode"), len(objects.get("l3cache", ()))
    )


def _cpu_list(path: Path) -> Cpus:
    spans = (part.split("-") for part in path.read_text().strip().split(",") if part)
    return frozenset(cpu for ends in spans for cpu in range(int(ends[0]), int(ends[-1]) + 1))


def _distinct(paths: Iterable[Path]) -> list[Cpus]:
    return list(set(map(_cpu_list, paths)))


def read_this_node(system: Path = SYSTEM) -> dict[str, int]:
    """All of its online cores, whichever of them this process may use."""
    cores = _distinct(system.glob("cpu/cpu[0-9]*/topology/thread_siblings_list"))
    if not cores:
        raise DetourError(
            f"{system}: it lists no cores, as only Linux does. Use Node.from_hwloc, or give the "
            "counts."
        )
    levels = system.glob("cpu/cpu[0-9]*/cache/index*/level")
    l3 = _distinct(f.with_name("shared_cpu_list") for f in levels if f.read_text().strip() == "3")
    sockets = _distinct(system.glob("cpu/cpu[0-9]*/topology/core_siblings_list"))
    memories = [_cpu_list(path) for path in system.glob("node/node[0-9]*/cpulist")]
    return _counts(cores, len(sockets), memories, len(l3))
