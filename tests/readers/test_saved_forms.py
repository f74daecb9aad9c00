"""Each text reader gives one result for all the forms in which people save its file."""

import bz2
import codecs
import gzip
import json
import lzma
import re
import tomllib

import pytest
from support.benchmark_files import IMB, NETGAUGE, OSU, TABLE
from support.training_jobs import HEADER, trace_rows

import detour as dt
from detour import analysis, storage, tasks
from detour._readers.netgauge import read_latencies
from detour._sweep.text import read_grid_file

STUDY = """seed = 3
[machine]
nodes = 4
network = { kind = "LogGOPS", L = "2.5us", o = "1.5us", g = "1us", G = "0.1ns" }
[app]
kind = "BSP"
compute = "1.5 ms"
iterations = 2
"""
GRID = """seeds = 2
[vary]
"machine.nodes" = [4, 8]
"""
STORAGE = """policy = "fair"
[platform]
nodes = 8
node_bandwidth = "1.5GB/s"
bandwidth = "4GB/s"
[[jobs]]
nodes = 4
compute = "2.5s"
volume = "3GB"
instances = 2
"""
GRAPH = """[[tasks]]
name = "1"
compute = "2.5ms"
[[tasks]]
name = "2"
compute = "1ms"
after = ["1"]
"""
GOAL = """num_ranks 2
rank 0 {
  work: calc 5000
  ping: send 8b to 1 tag 7
  ping requires work
}
rank 1 {
  recv 8b from 0 tag 7
}
"""
LOAD = """[JOB_ID] 1
[NID_LIST] 0-3
[MOTIF] Init
[MOTIF] Allreduce iterations=2 count=4
[MOTIF] Fini
"""
LOGGP = """1 10 4.9 10.3 50.3 2.45 0.125 0.75 -nan -nan -nan
1025 10 7.5 13.8 76.3 2.45 0.11 0.95 0.57 0.0001 -nan
2049 10 8.8 16.0 89.5 2.45 0.08 1.11 0.58 0.0001 0.02
"""
LATENCY = "1 19.25\n1 16.5\n1 93.75\n"
TRAINING = "\n".join([HEADER, *trace_rows(steps=1), ""])
LIBALLPROF = """MPI_Init:-:1:2:1.5
MPI_Bcast:3.5:5648928:12:13,1,1:0:5641280,0,1:4.0
MPI_Finalize:13.0:-
"""
RECORDED = """detour-trace 1 rank 0 of 1
MPI_Bcast 2000 2500 c 0 0 12 0
MPI_Finalize 11500 11500
"""
INTERVALS = "step,rank,time (ms)\n0,0,1.5\n0,1,2.25\n1,0,3.5\n1,1,0.5\n"
JOBS = "name,phase,nodes,compute (s),volume (GB)\n7,1,4,2.5,1.5\n7,2,4,30,20\n"
TASKS = "name,time (ms),after\n1,2.5,\n2,10,1\n3,0.25,1\n"


def as_json(toml):
    return json.dumps(tomllib.loads(toml), indent=2) + "\n"


def finish_times(path):
    machine = dt.Machine(dt.Goal(path).ranks, network=dt.LogGOPS(L="1us", o="2us", g=0, G=0))
    return dt.run(dt.Experiment(machine, dt.Goal(path)), baseline=False).finish_times.tolist()


def calls(path):
    app = dt.MPITrace(path.parent)
    app.to_goal(path.parent / "calls.goal", 2)
    return (path.parent / "calls.goal").read_text(), app.wall_times, app.counts


def graph_of_table(path):
    return sorted(tasks.read_graph(path).tasks, key=lambda task: task.name)


def benchmarks(path):
    return dt.read_benchmarks(path, nodes=2, ranks_per_node=4).to_numpy().tolist()


# The name of the file, its text, and the reader.
READERS = {
    "study.toml": (STUDY, dt.Experiment.from_file),
    "study.json": (as_json(STUDY), dt.Experiment.from_file),
    "grid.toml": (GRID, read_grid_file),
    "grid.json": (as_json(GRID), read_grid_file),
    "storage.toml": (STORAGE, storage.Study.from_file),
    "storage.json": (as_json(STORAGE), storage.Study.from_file),
    "graph.toml": (GRAPH, tasks.read_graph),
    "graph.json": (as_json(GRAPH), tasks.read_graph),
    "schedule.goal": (GOAL, finish_times),
    "jobs.load": (LOAD, dt.Ember.from_load_file),
    "loggp.out": (LOGGP, dt.LogGOPS.from_netgauge),
    "latency.out": (LATENCY, lambda path: sorted(read_latencies(path))),
    "pmpi-0.txt": (LIBALLPROF, calls),
    "rank-0.txt": (RECORDED, calls),
    "intervals.csv": (INTERVALS, lambda path: analysis.read_intervals(path).per_rank.tolist()),
    "jobs.csv": (JOBS, storage.read_jobs),
    "tasks.csv": (TASKS, graph_of_table),
    "training.csv": (TRAINING, lambda path: dt.TrainingTrace(path)._packed(4).tolist()),
    "osu.out": (OSU, benchmarks),
    "imb.out": (IMB, benchmarks),
    "netgauge.out": (NETGAUGE, benchmarks),
    "benchmarks.csv": (TABLE, benchmarks),
}


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def spaces_as(blank):
    """Those outside quotes."""
    return lambda text: re.sub(r'"[^"]*"| ', lambda m: blank if m[0] == " " else m[0], text)


def separated_by(separator, mark="."):
    def change(text):
        return text.replace("," if "," in text else " ", separator).replace(".", mark)

    return change


def reversed_rows(text):
    lines = text.splitlines(keepends=True)
    header = lines[0][0].isalpha()
    return "".join(lines[:header] + lines[header:][::-1])


def upper_keys(text):
    return re.sub(
        r'(?<![.\w])\w{2,}(?= =|":|\]+\n)|(?<=kind = )"\w+"', lambda m: m[0].upper(), text
    )


ALL = "."
ROWS = r"\.(csv|out)"
# The readers to which a form applies, and the change.
FORMS = {
    "crlf": (ALL, lambda text: text.replace("\n", "\r\n")),
    "cr": (ALL, lambda text: text.replace("\n", "\r")),
    "bom": (ALL, lambda text: text.encode("utf-8-sig")),
    "utf-16": (ALL, lambda text: text.replace("\n", "\r\n").encode("utf-16")),
    "utf-16-be": (ALL, lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be")),
    "utf-16-unmarked": (ALL, lambda text: text.encode("utf-16-le")),
    "gzip": (ALL, lambda text: gzip.compress(text.encode())),
    "utf-32": (ALL, lambda text: text.encode("utf-32")),
    "bzip2": (ALL, lambda text: bz2.compress(text.encode())),
    "xz": (ALL, lambda text: lzma.compress(text.encode())),
    "gzip-of-utf-16": (ALL, lambda text: gzip.compress(text.encode("utf-16"))),
    "no-last-newline": (ALL, str.rstrip),
    "blank-lines": (ALL, each_line(lambda line: f"\n{line}\n \t")),
    "trailing-spaces": (ALL, each_line(lambda line: line + "  ")),
    "indented": (ALL, each_line(lambda line: "    " + line)),
    "no-break-spaces": (ALL, spaces_as("\xa0")),
    "no-break-spaces-cp1252": (ALL, lambda text: spaces_as("\xa0")(text).encode("cp1252")),
    "tabs-for-spaces": (r"\.(?!csv)", spaces_as("\t")),
    "comment-lines": (r"\.(?!json)", each_line(lambda line: f"# Müller, 2.5; 3\n{line}")),
    "title": (r"\.(?!toml|json)", lambda text: "Measured on the cluster: run 2\n\n" + text),
    "tabs": (ROWS, separated_by("\t")),
    "semicolons-and-decimal-commas": (ROWS, separated_by(";", ",")),
    "decimal-commas": (r"pmpi|\.out", lambda text: text.replace(".", ",")),
    # The rows of a benchmark belong to the title above them.
    "unsorted-rows": (rf"^(?!osu|imb|netgauge).*{ROWS}", reversed_rows),
    "upper-case": (r"pmpi|\.(goal|load|out|csv)", str.upper),
    "lower-case": (r"pmpi|\.(goal|load)", str.lower),
    "upper-case-keys": (r"\.(toml|json)", upper_keys),
}


def read(tmp_path, name, content, folder="saved"):
    path = tmp_path / folder / name
    path.parent.mkdir()
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return READERS[name][1](path)


@pytest.mark.parametrize(
    ("name", "form"),
    [(name, form) for name in READERS for form in FORMS if re.search(FORMS[form][0], name)],
)
def test_a_saved_form_gives_the_plain_files_result(tmp_path, name, form):
    text = READERS[name][0]
    assert read(tmp_path, name, FORMS[form][1](text)) == read(tmp_path, name, text, "plain")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("intervals.csv", INTERVALS.replace(" (ms)", ""), "has no unit"),
        ("jobs.csv", JOBS.replace(" (s)", ""), "has no unit"),
        ("jobs.csv", JOBS.replace(" (GB)", ""), "has no unit"),
        ("tasks.csv", TASKS.replace(" (ms)", ""), "has no unit"),
        ("intervals.csv", "step;rank;time (ms)\n0;0;1,500\n", "decimals or thousands"),
        ("study.toml", STUDY.replace("1.5 ms", "1,500 ms"), "compute"),
        ("study.toml", STUDY.replace('"1.5 ms"', "1,5"), "line 7"),
        ("study.toml", STUDY.replace('"BSP"', "“BSP”"), "line 6.*straight quotes"),
        ("study.toml", "My study\n" + STUDY, "line 1.*#"),
        ("study.json", "// My study\n" + as_json(STUDY), "JSON.*line 1.*comments"),
        ("schedule.goal", GOAL.replace("5000", "5,000"), "goal:3: .*nanoseconds"),
        ("schedule.goal", GOAL.replace("5000", "5\xa0000"), "goal:3: "),
        ("latency.out", "1,19,25\n", "out:1: the row has 3 columns"),
        ("pmpi-0.txt", LIBALLPROF.replace("MPI_Bcast", "Bcast"), "line 2: .*damaged"),
    ],
)
def test_what_is_ambiguous_or_breaks_its_standard_is_refused(tmp_path, name, text, message):
    with pytest.raises(dt.DetourError, match=message):
        read(tmp_path, name, text)


def test_a_no_break_space_in_a_quoted_name_stays(tmp_path):
    text = GRID + '# the user\'s\n"app.path"\xa0= ["a\xa0b"]\n'
    assert read(tmp_path, "grid.toml", text)["vary"]["app.path"] == [f"{tmp_path}/saved/a\xa0b"]


def test_a_jobs_log_beside_a_trace_is_no_trace(tmp_path):
    expected = read(tmp_path, "pmpi-0.txt", LIBALLPROF)
    (tmp_path / "saved/slurm-0.out").write_text("Step 1\nMPI_ABORT was invoked\n")
    assert calls(tmp_path / "saved/pmpi-0.txt") == expected


@pytest.mark.parametrize("name", READERS)
def test_a_file_past_its_limit_is_refused_unread(tmp_path, name):
    path = tmp_path / name
    with path.open("wb") as sparse:
        sparse.truncate(2**32 + 1)
    with pytest.raises(dt.DetourError, match=r"it holds over [\d,]+ MiB"):
        READERS[name][1](path)


@pytest.mark.parametrize("depth", [40, 100_000])
@pytest.mark.parametrize("name", [name for name in READERS if name.endswith(("toml", "json"))])
def test_deep_nesting_is_refused(tmp_path, name, depth):
    lists = "[" * depth + "]" * depth
    with pytest.raises(dt.DetourError, match="deeper than 32"):
        read(tmp_path, name, f"tasks = {lists}" if "toml" in name else f'{{"tasks": {lists}}}')
