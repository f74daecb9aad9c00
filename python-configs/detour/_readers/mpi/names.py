"""What the name of an MPI call says about how it is modelled."""

import re
from functools import lru_cache
from typing import NamedTuple

from detour._readers.mpi.table import Kind, Mode

INIT = ("MPI_Init", "MPI_Init_thread")
COLLECTIVES = {
    "barrier": Kind.BARRIER,
    "bcast": Kind.BROADCAST,
    **dict.fromkeys(("allreduce", "scan", "exscan"), Kind.ALLREDUCE),
    "reduce": Kind.REDUCE,
    **dict.fromkeys(("scatter", "scatterv"), Kind.SCATTER),
    **dict.fromkeys(("gather", "gatherv"), Kind.GATHER),
    **dict.fromkeys(("allgather", "allgatherv"), Kind.ALLGATHER),
    **dict.fromkeys(("alltoall", "alltoallv", "alltoallw"), Kind.ALLTOALL),
    **dict.fromkeys(("reduce_scatter", "reduce_scatter_block"), Kind.ALLTOALL),
}
VARYING = {"scatterv", "gatherv", "allgatherv", "alltoallv", "alltoallw", "reduce_scatter"}
ROOTED = {Kind.BROADCAST, Kind.REDUCE, Kind.SCATTER, Kind.GATHER}

_POLLS = {"MPI_Iprobe", "MPI_Improbe", "MPI_Request_get_status", "MPI_Parrived"}
_POLLS |= {f"MPI_Test{ending}" for ending in ("", "any", "all", "some")}

_LOCAL = re.compile(
    r"""MPI_(
        (Type|Group|Info|Op|Attr|Keyval|Errhandler|Error|Add_error|Status|Pack|Unpack|T)(_.*)?
      | Get_(count|elements.*|address|version|library_version|processor_name)
      | Comm_(rank|size|group|compare|free|test_inter|remote_.*|[gs]et_.*|delete_attr|.*keyval)
      | .*_(errhandler|c2f|f2c) | (File|Win)_get_.* | Cart_(coords|get|map|rank|shift)
      | Graph_(get|map|neighbors.*) | Dist_graph_neighbors.* | (Cart|Graph)dims?_get
      | Dims_create | Topo_test | Wtime | Wtick | Address | Initialized | Finalized | Pcontrol
      | Query_thread | Is_thread_main | Alloc_mem | Free_mem | Buffer_attach | Reduce_local
      | Test_cancelled | Request_(free|get_status) | Cancel | Iprobe | Improbe
      | ([BRS]?[Ss]end|Recv)_init
    )""",
    re.VERBOSE,
)


@lru_cache(maxsize=1024)
def is_local(name: str) -> bool:
    """Whether a call neither communicates nor blocks. An unknown call is taken to do so."""
    return _LOCAL.fullmatch(name) is not None


def collective_name(name: str) -> str | None:
    """The key in COLLECTIVES of a blocking or non-blocking collective."""
    key = name.removeprefix("MPI_").lower().removeprefix("i")
    return key if key in COLLECTIVES else None


@lru_cache(maxsize=1024)
def send_mode(name: str) -> Mode:
    """A ready send is a standard one whose receive is known to be posted."""
    stem = name.removeprefix("MPI_").lower().removeprefix("i").removesuffix("_init")
    return {"ssend": Mode.SYNCHRONOUS, "bsend": Mode.BUFFERED}.get(stem, Mode.STANDARD)


def is_poll(name: str) -> bool:
    return name in _POLLS


class CallName(NamedTuple):
    """All that the readers of text need to know. They ask once for each name."""

    text: str
    is_init: bool
    is_local: bool
    is_poll: bool
    mode: Mode
    collective: Kind  # that it runs, starts or defines, or else COMPUTE
    is_rooted: bool
    is_varying: bool
    layout: str = ""  # of a collective's fields in liballprof


def described(name: str) -> CallName:
    key = collective_name(name.removesuffix("_init")) or ""
    kind = COLLECTIVES.get(key, Kind.COMPUTE)
    return CallName(
        text=name,
        is_init=name in INIT,
        is_local=is_local(name),
        is_poll=is_poll(name),
        mode=send_mode(name),
        collective=kind,
        is_rooted=kind in ROOTED,
        is_varying=key in VARYING,
    )
