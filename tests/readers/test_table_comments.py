"""Rows whose names start like a comment, in each reader of tables."""

import pytest

import detour as dt
from detour._readers.tables.table import read_table
from detour.storage import read_jobs
from detour.tasks import read_graph

# The header, what follows a name in a row, and the names that a file gives.
READERS = {
    "jobs": (
        "name,nodes,compute (s),volume (GB),instances",
        ",4,1,2,3",
        lambda path: [job.name for job in read_jobs(path)],
    ),
    "tasks": ("name,time (ms),after", ",2,", lambda path: [t.name for t in read_graph(path).tasks]),
    "intervals": ("name,time (ms)", ",2.5", lambda path: read_table(path).text(0)),
}


@pytest.fixture(params=READERS)
def names(request, tmp_path):
    header, rest, read = READERS[request.param]

    def names(*firsts):
        rows = [header, "#a note", *(first + rest for first in firsts)]
        (tmp_path / "t.csv").write_text("\n".join(rows))
        return read(tmp_path / "t.csv")

    return names


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["#1", "ocean"], ["#1", "ocean"]),
        (["ocean", "#1"], ["ocean", "#1"]),
        (["#1", "#2"], ["#1", "#2"]),
        (["7", '"#a"', '"%b"', '"//c"'], ["7", "#a", "%b", "//c"]),
        (["ocean", "# 1", "# old", "% old", "// old"], ["ocean"]),
    ],
)
def test_a_complete_row_is_no_comment(names, written, read):
    assert names(*written) == read


@pytest.mark.parametrize(
    "written",
    [["101", "#102"], *(["ocean", name] for name in ("#old", "%a", "#3dfft", "#2 is broken"))],
)
def test_a_row_that_may_be_either_is_refused(names, written):
    with pytest.raises(dt.DetourError, match=r"t\.csv:4: .* may be a row's name"):
        names(*written)


def test_a_mark_before_a_value_puts_the_row_out_of_use(tmp_path):
    (tmp_path / "t.csv").write_text("nodes,compute (s),volume (GB),instances\n4,1,1,1\n#8,1,1,1")
    assert [job.nodes for job in read_jobs(tmp_path / "t.csv")] == [4]
