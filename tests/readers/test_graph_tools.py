"""Task graphs as DAGGEN, SimGrid and StarPU have them."""

import pytest

import detour as dt
from detour.tasks import Graph, Input, Task, read_graph

pytest.importorskip("pydot")

DOT = """// A generator's note; [with brackets
digraph G {
  1 [size="2000000000", alpha="0.02"]
  1 -> 2 [size ="512"]
  1 -> 3 [size ="64"]
  2 [size="5e8"; label="a;b]"; alpha="0.18"];
  3 [size="1000"]
}"""
DAGGEN = """// A generator's note
NODE_COUNT 7
NODE 0 1 ROOT 0.0 0.0
NODE 1 4,5 COMPUTATION 2000000000 0.02
NODE 4 2 TRANSFER 512 0.0
NODE 5 3 TRANSFER 64 0.0
NODE 2 6 COMPUTATION 500000000 0.18
NODE 3 6 COMPUTATION 1000 0.0
NODE 6 - END 0.0 0.0
"""
FORK = Graph([Task("1", 2), Task("2", 0.5, Input("1", 512)), Task("3", 1e-6, Input("1", 64))])
STARPU = """Name: gemm
JobId: 10
DependsOn: 9 2 4
StartTime: 12.500000
EndTime: 15.000000

Control: WontUse
SubmitTime: 3.000000

Name: potrf
JobId: 9
DependsOn: 2
StartTime: 10.100000
EndTime: 12.100000

Name: sync
JobId: 2
"""


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "graph").write_text(text)
        return read_graph(tmp_path / "graph", **options)

    return read


def runtime(graph):
    machine = dt.Machine(1, ranks_per_node=32, network=dt.LogGOPS(L=0, o=0, g=0, G=0))
    return dt.run(dt.Experiment(machine, dt.Tasks(graph))).runtime


@pytest.mark.parametrize("text", [DOT, DAGGEN])
@pytest.mark.parametrize("speed", [1e9, "1Gflop/s", "1000 MFLOPS", "1Gf"])
def test_sizes_are_flops_and_bytes(read, text, speed):
    assert read(text, speed=speed) == FORK


def test_a_study_gives_the_speed_beside_the_path(tmp_path):
    (tmp_path / "g.dot").write_text(DOT)
    assert Graph.from_dict({"path": tmp_path / "g.dot", "speed": "1Gf"}) == FORK


def test_root_and_end_enclose_the_other_tasks(read):
    text = "digraph { end [size=4]; a [size=2]; b [size=1]; root [size=8]; b -> c [size=-1] }"
    assert runtime(read(text, speed=1)) == 8 + 2 + 4


def test_starpus_records(read):
    tasks = [Task("2", 0), Task("9", "2ms", "2"), Task("10", "2.5ms", ["9", "2"])]
    assert read(STARPU) == Graph(tasks)


@pytest.mark.parametrize(
    ("text", "speed", "message"),
    [
        (DOT, None, "Give the `speed` of a core"),
        (DAGGEN, None, "Give the `speed` of a core"),
        (DOT, "1GB/s", "is no speed"),
        (DOT, 0, "speed: 0 is out of range"),
        ('digraph { a [time="1ms", size=5] }', 1, "Leave out `speed`"),
        ("name,time (s),after\na,1,", 1, "Leave out `speed`"),
        ("digraph { a [shape=box; color=red]; a -> b }", None, "has no times.*tasks.rec"),
        (DAGGEN[:-22], 1, "6 of 7 nodes"),
        (DAGGEN.replace("TRANSFER 64", "TRANSFER"), 1, "graph:6: .* is damaged"),
        (STARPU.replace("EndTime: 15.000000", ""), None, "graph:1: task '10' lacks"),
        (STARPU.replace("JobId: 9", "JobId: 1_9"), None, "2 MPI ranks"),
    ],
)
def test_what_is_missing_is_named(read, text, speed, message):
    with pytest.raises(dt.DetourError, match=message):
        read(text, speed=speed)


def test_the_shared_graphs(data):
    daggen = read_graph(data("faults/dot/daggen-20.dot"), speed="1Tflop/s")
    assert daggen.tasks[5].after == (Input("2", 536_870_912), Input("4", 209_715_200))
    # The longest path is that of the tasks 4, 6, 9, 13, 18 and 20.
    flops = 134217728000 + 1073741824000 + 782757789696 + 195970016430 + 60506796782 + 549755813888
    assert runtime(daggen) == pytest.approx(flops / 1e12, abs=1e-11)
    # The tasks 0 to 9 lie in a row, and the one named end follows them.
    simgrid = read_graph(data("faults/dot/simgrid-dag.dot"), speed="1Gflop/s")
    assert runtime(simgrid) == pytest.approx(110 + 1250e-9, abs=1e-11)
    with pytest.raises(dt.DetourError, match="has no times"):
        read_graph(data("faults/dot/starpu-taskgraph.dot"))
