"""Text tables, saved in many ways."""

import csv
import gzip

import pytest
from hypothesis import given, strategies as st

import detour as dt
from detour._base.units import PICOSECONDS, parse_time
from detour._readers.tables.table import read_table

PLAIN = "step,time (ms)\n1,1.5\n2,20.25\n3,1300\n"
SECONDS = [0.0015, 0.02025, 1.3]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.strip(),
        PLAIN.upper(),
        PLAIN.replace("\n", "\r\n").encode("utf-16"),
        PLAIN.replace("\n", "\r").encode("utf-8-sig"),
        gzip.compress(PLAIN.encode(), mtime=0),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", "   "),
        PLAIN.replace(",", " , "),
        PLAIN.replace(",", "|"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", " ").replace(".", ","),
        PLAIN.replace("\n", ",,\n"),
        PLAIN.replace("\n", "\n\n,\n# a note, of 2 parts\n"),
        PLAIN.replace("2,", "step,time (ms)\n2,"),
        PLAIN.replace(" (ms)", "_ms"),
        PLAIN.replace(" (ms)", " in milliseconds"),
        PLAIN.replace(" (ms)", "\n,ms"),
        "Run of 3 May, on 512 ranks\nmachine,daint\n\n" + PLAIN,
        "# made by a script\n#" + PLAIN,
        '"step","time [µs]"\n"1","1500.0"\n"2","20,250.0"\n"3","1,300,000"\n'.encode("cp1252"),
        "step;time_us\n1;1.500,0\n2;20.250,0\n3;1.300.000,0\n",
        "step,time\n1,1.5 ms\n2,20250µs\n3,1.3 S\n",
        "step time\n---- ----\n1 1.5 ms\n2 20250 us\n3 1.3 s\n",
        "time (ms)\n1,5\n20,25\n1300\n",
        "step,time\n1,1.5 ms\n2,20250µs\n3,1.3s\n",
        "time, ms\n1,5\n20,25\n1300,0\n",
        ",time_us\n,1500\n,20250\n,1300000\n",
        "a,b,note,time_ms\n0,0,,1.5\n0,1,,20.25\n0,2,,1300\n",
        '"step time(ms)"\n"1 1.5"\n"2 20.25"\n"3 1300"\n',
        "Title\ntime (ms)\n# a note\n1.5\n2.025E+01\n+1300\n",
    ],
)
def test_every_form_gives_the_same_times(read, content):
    table = read(content)
    assert table.seconds(table.column("Time")).tolist() == SECONDS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows of numbers"),
        ("step,time (ms)\n", "no rows of numbers"),
        ("1,5\n2,25\n", r":1: .*separate columns or mark decimals"),
        ("step;time_ms\n1;1,500\n2;2,250\n", r":2: .*decimals or thousands"),
        ("step;time_ms\n1;1,5\n2;2.25\n", r":3: .*decimal mark"),
        (PLAIN.replace("1.5", "oops"), r":2: column 'time \(ms\)': 'oops'"),
        (PLAIN.replace("1.5", ""), r":2: .*empty"),
        ("time_ms\nnan\n1\n2\n", r":2: .*finite"),
        ("time_ms\n1\ninf\n2\n", r":3: .*finite"),
        ("time_ms\n1\n#DIV/0!\n2\n", r":3: .*finite"),
        (PLAIN.replace("20.25", "-1"), r":3: .*negative"),
        (PLAIN.replace("20.25", "20,25"), r":3: .*3 cells"),
        (PLAIN + "\n4", r":6: .*1 cells"),
        (PLAIN.replace("20.25", '"20'), r":3: .*quote"),
        ("step\xa0time_ms\n1\xa0250\n2\xa0300\n", r":2: .*1 cells"),
        (PLAIN + "Total,1321.75\n", r":5: .*sums up"),
        (PLAIN.replace(" (ms)", ""), "no unit"),
        (PLAIN.replace(" (ms)", "_min"), "no unit"),
    ],
)
def test_what_cannot_be_read_is_named_with_its_line(read, content, message):
    with pytest.raises(dt.DetourError, match=rf"t\.csv.*{message}"):
        read(content).seconds(1 if "step" in content else 0)


def test_a_unit_that_contradicts_the_header_is_refused(read):
    with pytest.raises(dt.DetourError, match="is in ms, not in us"):
        read(PLAIN).seconds(1, "us")


def test_a_file_past_the_limit_is_refused_even_when_packed(read):
    with pytest.raises(dt.DetourError, match="over 1 MiB"):
        read(gzip.compress(b"1\n" * 2**20), limit=2**20)


def test_a_cell_that_fills_its_own_column_is_no_unit(read):
    table = read("name time_ms note\nsea 1 a\nice 2 b\nsky 3 h\n")
    assert table.seconds(1).tolist() == [0.001, 0.002, 0.003]


def test_text_stays_as_it_was_written(read):
    table = read('name,id,nodes\n"Smith, ""J""",007,4\nNA,08,8\n=1+1,9,16\n')
    assert table.text(0) == ['Smith, "J"', "NA", "=1+1"]
    assert table.text(1) == ["007", "08", "9"]
    assert table.numbers(table.find("nodes", "procs")).tolist() == [4, 8, 16]


@pytest.mark.parametrize("note", ['"a, b"', 'key="a, b"', '5" disk', '"say ""a, b"""', "it's"])
def test_traces_and_other_tables_are_cut_into_the_same_cells(read, note):
    table = read(f"start_us,note,duration_us\n0,{note},2\n\t10,{note},3\n")
    assert table.seconds(2).tolist() == dt.Trace(table.path).durations.tolist() == [2e-6, 3e-6]


@pytest.mark.parametrize("unit", [name for name, length in PICOSECONDS.items() if length <= 10**12])
def test_a_unit_means_the_same_in_a_study_a_trace_and_a_table(read, unit):
    table = read(f"start [{unit}];duration\n0;2 {unit}\n10;2{unit}\n")
    expected = [parse_time(f"2 {unit}")] * 2
    assert table.seconds(1).tolist() == dt.Trace(table.path).durations.tolist() == expected


@given(
    st.lists(st.tuples(st.text("ab ,;'\"", max_size=6), st.floats(0, 1e9)), min_size=1),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_comes_back_exactly(tmp_path, rows, separator):
    rows = [(f"j{name}b", time) for name, time in rows]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("job", "time_s"), *rows])
    table = read_table(tmp_path / "t.csv")
    assert list(zip(table.text(0), table.seconds(1).tolist(), strict=True)) == rows


@pytest.mark.parametrize("name", ['disk (3.5)"', 'Zoll é"', '5" disk', 'a "b'])
def test_a_quote_within_a_cell_is_a_letter(tmp_path, name):
    (tmp_path / "graph.csv").write_text(f'name,time,after\n{name},1ms,\n"b, ""c""",2ms,\n')
    graph = dt.tasks.read_graph(tmp_path / "graph.csv")
    assert [task.name for task in graph.tasks] == [name, 'b, "c"']
