"""The binding of the C++ code. All times are whole picoseconds."""

import enum
from collections.abc import Callable, Sequence
from typing import Any, Final, overload

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[np.int64]

TIME_LIMIT: int

def vector_instructions() -> str: ...

class Source:
    period: Final[int]
    share: Final[float]
    rate: Final[float]
    repeats: Final[bool]
    endless: Final[bool]
    steady: Final[bool]
    permanent: Final[bool]

def make_source(
    kind: str,
    parameters: dict[str, str],
    sources: Sequence[Source],
    samples: _Array | None,
    interrupts: _Array | None,
    /,
) -> Source: ...
def trace_format(text: bytes, /) -> str: ...
def read_trace(
    text: bytes,
    name: str,
    run: int | None,
    unit: str,
    format: str,
    cpu: int | None,
    process: str,
    exclude: list[str] | None,
    frequency: int | None,
    counts_name: str,
    counts: bytes,
    /,
) -> tuple[_Array, _Array]:
    """The rows, and if it is a kernel's trace the part of each that no thread caused."""

def trace_rows(rows: _Array, unit: int, separator: str, /) -> bytes: ...

class Reservation:
    period: Final[int]
    budget: Final[int]

class Allowance:
    share: Final[float]
    slice: Final[int]
    period: Final[int]

class Partition:
    cores: Final[int]
    of: Final[int]

class Scheduler:
    skew: Final[int | None]
    immediate: Final[bool]
    listens: Final[bool]
    partition: Final[Partition | None]
    def reservation(self, enclave: str, /) -> Reservation | None: ...
    def allowance(self, enclave: str, /) -> Allowance | None: ...

def make_scheduler(kind: str, parameters: dict[str, str], /) -> Scheduler: ...

class Layout:
    cores: Final[int]
    thread_cores: Final[list[int]]
    reserved: Final[list[int]]
    def domain_of(self, core: int, /) -> int: ...

def lay_out(parameters: dict[str, str], /) -> Layout: ...

# For each enclave: the time that it ran and was observed for, and three tallies.
_Figures = list[tuple[float, float, list[tuple[float, float, int]]]]

class NodeModel:
    listens: Final[bool]
    quiet: Final[bool]
    largest_share_taken: Final[float]
    def bytes_for(self, ranks: int, /) -> float: ...
    def stretch(self, compute: int, /) -> int: ...
    def overloaded(self, enclave: int, /) -> bool: ...
    def enclave_slices(self, rank: int, begin: int, end: int, /) -> _Array: ...
    def origin(self, node: int, /) -> int: ...
    def noise_releases(
        self,
        source: int,
        rank: int,
        begin: int,
        end: int,
        /,
        thread: int = 0,
        on_sibling: bool = False,
    ) -> _Array: ...
    def slowed_by(self, source: int, rank: int, times: _Array, /) -> _Array: ...
    def slow_kinds(self, ranks: int, /) -> _Array: ...
    def enclave_origin(self, enclave: int, node: int, /) -> int: ...
    def enclave_releases(self, enclave: int, node: int, begin: int, end: int, /) -> _Array: ...
    def report(self, nodes: int, end: int, /) -> tuple[int, _Figures]: ...

def node_model(
    seed: int,
    layout: Layout,
    noise: Sequence[tuple[Source, int | None, Sequence[int], int | None]],
    enclaves: Sequence[tuple[str, Source | None, Sequence[int], float]],
    scheduler: Scheduler,
    precompute: bool,
    /,
) -> NodeModel: ...

class Core:
    def __init__(self, model: NodeModel, rank: int, /) -> None: ...
    def finish(self, start: int, work: int, /) -> int: ...
    def compute(
        self, start: int, work: int, regions: int, dynamic: bool, divided: bool, memory: float, /
    ) -> int: ...
    def stolen(self, end: int, /) -> int: ...

# A file system counts in seconds and bytes.
class IoPlatform:
    def __init__(
        self,
        node_bandwidth: float,
        bandwidth: float,
        buffer_capacity: float,
        intake: float,
        interference: float,
        /,
    ) -> None: ...

class IoJob:
    def __init__(
        self,
        nodes: int,
        compute: Sequence[float],
        volume: Sequence[float],
        instances: int,
        release: float,
        /,
    ) -> None: ...

class FileSystem:
    def __init__(
        self, platform: IoPlatform, jobs: Sequence[IoJob], policy: str, most_grants: int, /
    ) -> None: ...
    def finish(self) -> dict[str, Any]: ...

def search_periods(
    platform: IoPlatform,
    jobs: Sequence[tuple[int, float, float]],
    policy: str,
    shortest: float,
    longest: float,
    step: float,
    most_transfers: int,
    most_steps: int,
    /,
) -> dict[str, Any]: ...

_Classes = Sequence[tuple[int, int, int, int, float, float]]

class Network:
    def __init__(self) -> None: ...
    def set_between(self, classes: _Classes, /) -> None: ...
    def set_within(self, classes: _Classes, /) -> None: ...
    def set_extra_between(self, classes: _Classes, /) -> None: ...
    def set_extra_within(self, classes: _Classes, /) -> None: ...
    def message(self, size: int, near: bool, crowd: float, /) -> tuple[int, int]:
        """Its time from end to end, and that from one such message to the next."""
    nic_byte: float
    nic_message: float
    memory_byte: float
    reduction: float
    S: int
    ranks_per_node: int
    extra_latencies: list[int]

class Library:
    def __init__(self, name: str, node_aware: bool, short_allreduce: int, /) -> None: ...

class Lowering:
    ranks_per_node: int
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self, library: Library, ranks_per_node: int, chooses: bool, knows_nodes: bool, /
    ) -> None: ...

class Outline:
    def __init__(self, program: Program, ranks_per_node: int, /) -> None: ...

def estimates(outlines: Sequence[Outline], network: Network, /) -> NDArray[np.float64]: ...
def quiet_times(program: Program, network: Network, /) -> tuple[float, float]: ...
def chained_communication(program: Program, network: Network, /) -> float: ...
def choice_for(
    operation: str, size: int, ranks: int, stride: int, lowering: Lowering, /
) -> tuple[str, int]: ...

class Scripts:
    def call_by_call(self) -> Scripts: ...
    def compiled_only(self) -> Scripts: ...
    def write_goal(self, path: str, /) -> bool: ...

class Program:
    def typical_compute(self, threads: int, /) -> float: ...
    def compute_time(self, seed: int, phase: int, rank: int, iteration: int, /) -> int: ...
    def messages(self, phase: int, /) -> _Array: ...
    def scripts(self, seed: int, /) -> Scripts: ...

class TaskProgram:
    bytes: Final[float]

class Goal:
    def write_goal(self, path: str, /) -> bool: ...
    ranks: Final[int]
    cpus: Final[int]
    ops: Final[int]

def parse_program(
    ranks: int, iterations: int, phases: Sequence[str], lowering: Lowering, /
) -> Program: ...
def parse_task_program(text: str, nodes: int, names: Sequence[str], /) -> TaskProgram: ...
def packed_interconnect(network: Network, lowering: Lowering, /) -> _Array: ...
def algorithms_of(operation: str, /) -> list[str]: ...
def read_goal(read: Callable[[int], bytes], name: str, workers: int, /) -> Goal: ...
def read_binary_goal(read: Callable[[int], bytes], name: str, /) -> Goal: ...
def goals_in_series(parts: Sequence[Goal], /) -> Goal: ...
def goals_in_series_for_text(parts: Sequence[Goal], /) -> Goal: ...
def scripts_in_series(parts: Sequence[Scripts], /) -> Scripts: ...
def replay_training(packed: _Array, ranks: int, name: str, /) -> Scripts: ...
def replay(
    packed: _Array,
    files: Sequence[str],
    ranks: int,
    point_to_point: bool,
    collectives: bool,
    algorithms: dict[str, str],
    lowering: Lowering,
    /,
) -> Scripts: ...

_Report = Callable[[float], None]
# The finish times, the stolen times, the iterations' ends, the timeline's rows, and the figures of
# a scheduler that listens.
_Outcome = tuple[_Array, _Array, _Array, _Array, _Figures]

class Lags:
    def __init__(self, first: int, count: int, /) -> None: ...
    def rows(self, /) -> _Array: ...

@overload
def why_whole(scripts: Scripts, /) -> str: ...
@overload
def why_whole(program: TaskProgram, network: Network, /) -> str: ...

class ForcedShards:
    def __init__(self, count: int, most_words: int = ..., /) -> None: ...

_Workers = int | ForcedShards

class Setting:
    def __init__(self, network: Network, model: NodeModel, recorded: Sequence[int], /) -> None: ...
    def write_to(self, file_system: FileSystem, latency: int, /) -> None: ...
    def keep(self, lags: Lags, /) -> None: ...
    def bytes_for(self, program: Program, /) -> float: ...
    def run_program(self, program: Program, workers: _Workers, report: _Report, /) -> _Outcome: ...
    def run_scripts(self, scripts: Scripts, workers: _Workers, report: _Report, /) -> _Outcome: ...
    def run_tasks(
        self, program: TaskProgram, workers: _Workers, report: _Report, /
    ) -> tuple[_Outcome, int, _Array, _Array]: ...
    def run_goal(self, goal: Goal, report: _Report, /) -> _Outcome: ...

class Mistake(Exception):
    """In an MPI trace: a cause and a remedy, to which the reader adds the place."""

class Communicator:
    index: Final[int]
    size: Final[int]
    def members(self) -> list[int]: ...
    def member(self, place: int, /) -> int: ...

class TraceBuilder:
    world: Final[Communicator]
    cartesians: Final[dict[int, tuple[list[int], list[bool]]]]
    of_nodes: Final[set[int]]
    counts: Final[dict[str, int]]
    unmodelled: Final[dict[str, int]]
    unsized: Final[set[str]]
    def __init__(self, ranks: int, /) -> None: ...
    def communicator(self, members: list[int], key: str, /) -> Communicator: ...
    def communicators(self) -> list[list[int]]: ...
    def cartesian(self, on: Communicator, sides: list[int], periodic: list[int], /) -> None: ...
    def count(self, name: str, /, calls: int = 1) -> None: ...
    def count_unmodelled(self, name: str, /, calls: int = 1) -> None: ...

class RankBuilder:
    """motifs/mpi/reading/builder.hpp describes it."""

    trace: Final[TraceBuilder]
    rank: Final[int]
    finished: Final[bool]
    wall_time: Final[float]
    line: int
    def __init__(self, trace: TraceBuilder, rank: int, /) -> None: ...
    def enter(self, name: str, start: int, end: int, thread: int, /) -> None: ...
    def send(self, on: Communicator, peer: int, tag: int, size: int, mode: int, /) -> int: ...
    def receive(self, on: Communicator, peer: int, tag: int, size: int, /) -> int: ...
    def probe(self, on: Communicator | None, peer: int = -1, tag: int = -1) -> None: ...
    def poll(self) -> None: ...
    def take_matched(self) -> int: ...
    def collective(self, kind: int, on: Communicator, root: int, size: int, /) -> int: ...
    def reserve(self) -> int: ...
    def move_last(self, row: int, /) -> None: ...
    def resize(self, row: int, size: int, /) -> None: ...
    def drop(self, row: int, /) -> None: ...
    def wait(self, requests: list[int], /) -> None: ...
    def doubt(self, row: int, plain: int, in_place: int, /) -> None: ...
    def finalize(self, start: int, /) -> None: ...

def table_of(ranks: Sequence[RankBuilder], /) -> tuple[_Array, _Array, _Array]:
    """The rows, the starts and the doubts of `Calls`."""

class CallNames:
    def __init__(self, describe: Callable[[str], object], /) -> None: ...

class Splits:
    arrivals: Final[int]

class ReaderState(enum.Enum):
    READING = 0
    YIELDING = 1
    BLOCKED = 2
    DONE = 3

class TextReader:
    def advance(self) -> ReaderState: ...

def recorded_reader(
    rank: RankBuilder, text: bytes, titles: int, names: CallNames, /
) -> TextReader: ...
def liballprof1_reader(
    rank: RankBuilder, text: bytes, titles: int, names: CallNames, splits: Splits, /
) -> TextReader: ...
def liballprof2_reader(
    rank: RankBuilder, text: bytes, titles: int, names: CallNames, splits: Splits, /
) -> TextReader: ...

# Each length and its names, the symbol first.
TIME_UNITS: list[tuple[int, list[str]]]
SEPARATORS: str

def is_grouped(number: str, separator: str, /) -> bool: ...
def decimal_mark(number: str, /) -> str | None: ...
def cells_of(line: str, separator: str, /) -> list[str]: ...

class Cells:
    def __init__(self, rows: str, separator: str, width: int, /) -> None: ...
    @property
    def irregular(self) -> list[int]:
        """The rows with another number of cells, or an odd one of quotes."""
    def text(self, column: int, /) -> list[str]: ...
    def numbers(self, column: int, mark: str, per_second: float | None, /) -> NDArray[np.float64]:
        """NaN for a cell of an unusual form. With `per_second` they are times, in seconds."""
