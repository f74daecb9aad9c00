"""Generated task graphs against counts and closed forms, and graphs from files."""

import collections
import gzip
import itertools
import json
import math

import pytest
import tomli_w

import detour as dt
from detour import tasks
from detour.tasks import Graph, Input, Task

FREE = dt.LogGOPS(0, 0, 0, 0)
MAPPINGS = ("dynamic", "static", "bulk-synchronous")


def run(graph, nodes, workers, steps=1, network=FREE, timeline=False, **runtime):
    machine = dt.Machine(nodes, ranks_per_node=workers + 2, network=network)
    experiment = dt.Experiment(machine, dt.Tasks(graph, steps, **runtime))
    return dt.run(experiment, baseline=False, timeline=timeline)


def traffic(graph, nodes, workers, steps):
    """Messages and bytes, from what sending and receiving costs the communication cores."""

    def spent(**cost):
        result = run(graph, nodes, workers, steps, FREE.replace(**cost))
        return int(result.tasks.work[:, workers + 1].sum()) // 2

    messages = spent(o="1ps")
    return messages, spent(O="1ps") + messages


@pytest.mark.parametrize("mapping", MAPPINGS)
@pytest.mark.parametrize("pieces", [1, 3])
@pytest.mark.parametrize(
    ("make", "per_piece"),
    [
        (lambda **k: tasks.Stencil("72ms", 100, dimensions=1, **k), 1),
        (lambda **k: tasks.Stencil("72ms", 100, dimensions=2, periodic=False, **k), 1),
        (lambda **k: tasks.Stencil("72ms", 100, **k), 1),
        (lambda **k: tasks.Sweep("72ms", 100, blocks=3, **k), 24),
        (lambda **k: tasks.S3D("72ms", **k), 18),
    ],
)
def test_work_is_conserved_and_any_window_makes_progress(make, per_piece, pieces, mapping):
    for window in (1, 2, 7, 1024):
        result = run(make(pieces=pieces), 6, 5, 2, mapping=mapping, window=window)
        assert result.tasks.count == 6 * 5 * 2 * pieces * per_piece
        assert result.tasks.work[:, :5].sum() == pytest.approx(6 * 5 * 2 * 72e9, rel=1e-8)


@pytest.mark.parametrize(
    ("dimensions", "workers", "on_faces"),
    [(1, 12, 2), (2, 12, 2 * (4 + 3)), (3, 12, 2 * (4 + 6 + 6)), (3, 7, 2 * (1 + 7 + 7))],
)
def test_a_stencil_sends_its_faces(dimensions, workers, on_faces):
    nodes = 3**dimensions
    graph = tasks.Stencil("1ms", 8400, dimensions=dimensions)
    assert traffic(graph, nodes, workers, 3) == (
        2 * nodes * on_faces,
        4 * nodes * dimensions * 8400,
    )
    # Without wrapping, a row of three nodes has two borders in place of three.
    messages, _ = traffic(graph.replace(periodic=False), nodes, workers, 3)
    assert messages == 2 * nodes * on_faces * 2 // 3


def test_a_stencils_tasks_wait_for_exactly_their_neighbours_on_the_whole_grid():
    graph = tasks.Stencil(dt.Exponential("1ms"), dimensions=2, shape=(3, 2))
    result = run(graph, 6, 6, 4, timeline=True, mapping="static")
    spans = {}
    for node, _, step, number, start, end in result.tasks.timeline.tolist():
        piece = int(result.tasks.names[number].split()[1])
        spans[node % 3 * 3 + piece % 3, node // 3 * 2 + piece // 3, step] = start, end
    assert len(spans) == 9 * 4 * 4
    for x, y, step in itertools.product(range(9), range(4), range(1, 4)):
        around = ((x, y), (x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1))
        assert spans[x, y, step][0] == max(spans[i % 9, j % 4, step - 1][1] for i, j in around)


@pytest.mark.parametrize("mapping", MAPPINGS[:2])
@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (4, 3)])
def test_a_sweep_takes_its_blocks_and_the_filling_of_its_pipeline(shape, mapping):
    x, y = (side - 1 for side in shape)
    for octants, fill in ((1, x + y), (2, x + 2 * y), (4, 2 * x + 3 * y), (8, 2 * x + 3 * y)):
        graph = tasks.Sweep(f"{5 * octants}ms", blocks=5, octants=octants, shape=shape)
        result = run(graph, math.prod(shape), 3, mapping=mapping)
        assert result.runtime == pytest.approx((5 * octants + fill) * 1e-3)


def test_a_sweep_pays_the_latency_once_for_each_hop_and_sends_each_block_downwind():
    graph = tasks.Sweep("5ms", 600, blocks=5, octants=1, shape=(4, 3))
    assert run(graph, 12, 3, network=FREE.replace(L="10us")).runtime == pytest.approx(0.01005)
    crossings = 2 * 8 * 5 * (3 * 3 + 4 * 2)
    assert traffic(graph.replace(octants=8), 12, 3, 2) == (3 * crossings, 600 * crossings)


def test_s3d_exchanges_six_faces_of_all_fields_between_its_stages():
    exchanges = 27 * (2 * 6 - 1)
    face = 48 * 48 * 4 * 56 * 8
    assert traffic(tasks.S3D("1s"), 27, 8, 2) == (exchanges * 6 * 4, exchanges * 6 * face)


@pytest.mark.parametrize(("latency", "stage"), [("5ms", 10), ("6ms", 10), ("9ms", 13)])
def test_s3ds_chemistry_hides_the_exchange_for_as_long_as_it_lasts(latency, stage):
    result = run(tasks.S3D("60ms"), 8, 8, network=FREE.replace(L=latency))
    assert result.runtime == pytest.approx((10 + 5 * stage) * 1e-3)


def test_only_s3ds_chemistry_uses_the_accelerator():
    result = run(tasks.S3D("60ms"), 1, 4, accelerator=tasks.Accelerator(8), timeline=True)
    kinds = collections.defaultdict(set)
    for _, core, _, number, _, _ in result.tasks.timeline.tolist():
        kinds[core == 6].add(result.tasks.names[number].split()[0])
    assert kinds == {True: {"chemistry"}, False: {"derivatives", "update"}}
    assert result.tasks.work[0, -1] == 4 * 36e9 / 8


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: tasks.Stencil("1ms", dimensions=4), "dimensions: .* at most 3"),
        (lambda: tasks.Stencil("1ms", shape=(2, 2)), "shape: the grid has 3 dimensions, not 2"),
        (lambda: tasks.Sweep("1ms", octants=3), "Give 1, 2, 4 or 8"),
        (lambda: tasks.S3D("1ms", points=3), "ghost: it is wider"),
        (lambda: run(tasks.S3D("1ms", pieces=10**15), 1, 4), "fewer pieces"),
        (lambda: run(tasks.Sweep("1ms", blocks=10**15), 1, 4), "a step has"),
    ],
)
def test_impossible_graphs_are_refused(make, said):
    with pytest.raises(dt.DetourError, match=said):
        make()


TABLE = """name,time (ms),after,node,size (kB)
load,2.5,,0,64
left,10,load,0,
right,12,load,1,1.5
sum,1,left right,0,0
"""
DOT = """// A diamond, from its end.
digraph "one step" {
  rankdir=LR; node [time="1ms", "node"=0]
  sum [shape=box];
  subgraph cluster_apart { node [core=3]; edge [size="1MB"]; }
  load [time="2.5ms"]
  load:s -> {left "right"} [size="64kB"];
  left [Time="10ms"]; left -> sum;
  right [time="12ms" "node"=1]; right -> sum [size="1500B"];
}
"""
DIAMOND = Graph(
    [
        Task("load", "2.5ms", node=0),
        Task("left", "10ms", Input("load", "64kB"), node=0),
        Task("right", "12ms", Input("load", "64kB"), node=1),
        Task("sum", "1ms", ["left", Input("right", 1500)], node=0),
    ]
)


def read(folder, content, name="graph.csv", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tasks.read_graph(folder / name, **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.csv", TABLE),
        ("g.csv", TABLE.replace(",", ";").replace(".", ",").replace("\n", "\r\n")),
        ("g.txt", TABLE.replace(",", "\t").encode("utf-16")),
        ("g.csv.gz", gzip.compress(TABLE.encode(), mtime=0)),
        ("g.csv", "The time of each task\n\n" + TABLE.replace("left right", '"left, right"')),
        ("g.csv", TABLE.replace("name,time (ms),after", "Task,Duration_ms,Depends on")),
        ("g.csv", TABLE.replace("(kB)", "in kilobytes")),
        ("g.json", json.dumps(DIAMOND.to_dict())),
        ("g", json.dumps(DIAMOND.to_dict()["tasks"])),
        ("g.toml", tomli_w.dumps(DIAMOND.to_dict())),
        ("g", tomli_w.dumps(DIAMOND.to_dict())),
        ("g.dot", DOT),
        ("g", DOT),
    ],
    ids=lambda value: value if len(value) < 10 else "",
)
def test_every_form_gives_the_same_graph(tmp_path, name, content):
    assert read(tmp_path, content, name) == DIAMOND


@pytest.mark.parametrize("listed", ["1 2 3", "1;2;3", '"1,2,3"', "1|2|3"])
def test_numbers_serve_as_names(tmp_path, listed):
    rows = "".join(f"{n},1.500,{listed if n > 3 else ''}\n" for n in range(1, 20))
    graph = read(tmp_path, "id,time,after\n" + rows, unit="ms")
    assert graph.tasks[-1] == Task("19", "1.5ms", ["1", "2", "3"])


def test_names_may_hold_spaces(tmp_path):
    text = "name,time,after,core,gpu\nx flux,1s,,,\ny,1s,x flux,3,yes\nz,2s,x flux; y,,no\n"
    assert read(tmp_path, text).tasks[1:] == (
        Task("y", "1s", "x flux", core=3, accelerated=True),
        Task("z", "2s", ["x flux", "y"]),
    )


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (
            "g.csv",
            TABLE.replace("left right", "left rihgt"),
            ":5: 'sum' waits for 'rihgt'.*'right'",
        ),
        ("g.csv", TABLE.replace("10,load", "10,sum"), ":3: there is a cycle: .*'left'.*'sum'"),
        ("g.csv", TABLE.replace("right,12", "left,12"), ":4: two are named 'left'"),
        ("g.csv", TABLE.replace(" (ms)", ""), ":2: column 'time': it has no unit"),
        ("g.csv", TABLE.replace(" (kB)", ""), ":2: column 'size': the size '64' has no unit"),
        ("g.csv", TABLE.replace("load,1,", "load,one,"), ":4: column 'node': 'one' is no whole"),
        ("g.csv", TABLE.replace("load,1,", "load,,"), ":4: .* only one names its node"),
        ("g.csv", TABLE.replace("after", "before"), ": it has no column for the inputs"),
        ("g.csv", TABLE + "Total,25.5,,,\n", ":6: the row 'Total' sums up"),
        ("g.csv", TABLE + ",1,,0,\n", ":6: name of '': it is empty"),
        ("g.csv", "", ": it has no header"),
        ("g.csv", "name,time,after\n" + "a,1s,\n" * 1_000_001, ": it has 1,000,001 rows"),
        (
            "g.toml",
            '[[tasks]]\nname="a"\ncompute="1s"\n[[tasks]]\nname="b"\ncompute="1s"\nafter="c"',
            r":5: tasks\[1\]: 'b' waits for 'c'",
        ),
        ("g.toml", 'path = "g.toml"', ": it names another file"),
        ("g.json", "3", ": tasks: 3 is no list"),
        ("g.dot", DOT.replace("left -> sum", "left -> -> sum"), r":\d+: it is not valid DOT"),
        ("g.dot", 'digraph {\na [time="1s"]\na -> b }', ":3: task 'b': it has no time"),
        ("g.dot", "digraph {\na [time=1] }", ":2: task 'a': its time has no unit"),
        ("g.dot", 'digraph { node [time="1s"]\na -> b -> a }', ":2: there is a cycle: 'a'"),
        ("g.dot", "graph { a -- b }", ": it is not one directed graph"),
        ("g.dot", "digraph {}", ": it holds no tasks"),
        ("g.dot", "digraph " + "{" * 50 + "}" * 50, ": .* levels of braces"),
    ],
    ids=lambda value: value if len(value) < 10 else "",
)
def test_errors_name_the_file_the_line_and_the_tasks(tmp_path, name, content, said):
    with pytest.raises(dt.DetourError, match=name + said):
        read(tmp_path, content, name)


def test_a_misspelt_column_is_not_dropped_in_silence(tmp_path):
    with pytest.warns(dt.DetourWarning, match="'nodes' is left out. Did you mean 'node'"):
        read(tmp_path, TABLE.replace("node", "nodes"))


def test_a_study_names_a_graph_and_then_needs_its_file_no_more(tmp_path):
    (tmp_path / "graph.csv").write_text(TABLE.replace(" (ms)", ""))
    study = {
        "machine": dt.Machine(2, ranks_per_node=3, network=FREE).to_dict(),
        "app": {"kind": "Tasks", "graph": {"path": "graph.csv", "unit": "ms"}},
    }
    (tmp_path / "study.toml").write_text(tomli_w.dumps(study))
    experiment = dt.Experiment.from_file(tmp_path / "study.toml")
    (tmp_path / "graph.csv").unlink()
    assert dt.run(experiment, tmp_path / "out.h5").runtime == pytest.approx(15.5e-3)
    assert dt.load(tmp_path / "out.h5").experiment.app.graph == DIAMOND
    with pytest.raises(dt.DetourError, match=r"study.toml: app.graph.path: .*graph.csv: it cannot"):
        dt.Experiment.from_file(tmp_path / "study.toml")
