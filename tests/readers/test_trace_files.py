import gzip

import pytest
from support.studies import FREE, netgauge

import detour as dt

ROWS = [(0, 1500.25), (10_000.5, 200), (70_000, 3000)]
CLEAN = netgauge(ROWS)


@pytest.mark.parametrize(
    ("name", "run", "span", "stolen", "longest"),
    [
        ("alps", None, 177.350944, 0.202520, 605682.06),
        ("aws-c5n-metal", None, 154.705415, 0.263089, 402361.96),
        ("azure-a", None, 44.321965, 0.158948, 346615.36),
        ("azure-b", None, 44.443463, 0.289606, 434692.36),
        ("daint", None, 94.833668, 0.654212, 105607.44),
        ("deep-est-2runs", 1, 49.821074, 0.374045, 56740.66),
        ("deep-est-2runs", 2, 49.875094, 0.380655, 51971.96),
        ("deep-est-2runs", None, 49.821074 + 49.875094, 0.374045 + 0.380655, 56740.66),
        ("gcp", None, 150.570057, 0.600779, 1861981.97),
        ("oracle", None, 24.931838, 0.166413, 31231.27),
    ],
)
def test_real_files_give_their_known_values(data, name, run, span, stolen, longest):
    trace = dt.Trace(data(f"netgauge-noise/{name}.out"), run=run)
    assert len(trace.starts) == 49_999 * (2 if "2runs" in name and run is None else 1)
    assert trace.starts[-1] + trace.durations[-1] == pytest.approx(span, abs=1e-6)
    assert trace.durations.sum() == pytest.approx(stolen, abs=1e-6)
    assert trace.durations.max() == pytest.approx(longest * 1e-9, abs=1e-15)
    assert trace.cpu_share == pytest.approx(stolen / span, rel=1e-5)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.upper().encode(),
        CLEAN.replace("\t", ",").encode(),
        CLEAN.replace("\t", ", ").encode(),
        CLEAN.replace("\t", ";").replace(".", ",").encode(),
        CLEAN.replace("\t", "   ").replace("\n", "\n\n").encode(),
        ("Noise of node 12, März\n" + CLEAN).encode("cp1252"),
        netgauge(ROWS[::-1]).encode(),
        b"duration [ns];start [us]\n1500,25;0\n200;10,0005\n3000;70",
        netgauge([(start + 5e9, duration) for start, duration in ROWS]).encode(),
        "start (µs),duration (ms)\n0,0.00150025\n10.0005,2e-4\n70,.003".encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "noise").write_bytes(content)
    rows = dt.Trace(tmp_path / "noise")._rows.tolist()
    assert rows == [[0, 1_500_250], [10_000_500, 200_000], [70_000_000, 3_000_000]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (netgauge(ROWS, footer=False), r"noise:6: .*truncated"),
        (netgauge(ROWS, footer=False)[:-9], r"noise:6: '70000.00' is not a start and a duration"),
        (netgauge(ROWS, footer=False) + CLEAN, r"noise:7: .*truncated"),
        (CLEAN.replace("200.00", "2OO"), r"noise:5: .*is not a start"),
        (CLEAN.replace("200.00", "nan"), r"noise:5: .*is not a start"),
        (CLEAN.replace("0.00\t1500", "O.00\t1500"), r"noise:4: .*is not a start"),
        (CLEAN.replace("200.00", "-200"), r"noise:5: the duration is negative"),
        (CLEAN.replace("200.00", "200\t7"), r"noise:5: .*is not a start"),
        (CLEAN.replace("selfish\n", "fwq\n", 1), r"noise:1: this is not the selfish"),
        (netgauge(ROWS + ROWS), r"noise:7: this detour starts before the one of line 4 ends"),
        (CLEAN.replace("0.00\t1500", "#REF!\t1500"), r"noise:4: .*is not a start"),
        ("t [ns];d [ns]\n0;1,500\n10,000;1,500", r"noise:2: .*decimals or thousands"),
        ("0 5\n100 5\n", r"noise:1: the file names no unit"),
        ("", r"noise: there are no detours"),
        ("\0\1\2\3\4\5\6", r"noise: it is not a text file"),
    ],
)
def test_a_bad_file_names_its_line(tmp_path, content, message):
    (tmp_path / "noise").write_text(content)
    with pytest.raises(dt.DetourError, match=message):
        dt.Trace(tmp_path / "noise")


def test_a_missing_file_a_folder_and_a_missing_run(tmp_path):
    (tmp_path / "noise").write_text(CLEAN + CLEAN)
    with pytest.raises(dt.DetourError, match=r"no run 3.*from 1 to 2"):
        dt.Trace(tmp_path / "noise", run=3)
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(dt.DetourError, match="cannot be read"):
            dt.Trace(path)


def test_traces_read_from_one_path_in_turn_keep_their_own_detours(tmp_path):
    """They are more than the engine's tables are kept for."""
    lengths, traces = range(1, 8), []
    for length in lengths:
        (tmp_path / "noise").write_text(f"0 {length}\n{100 - length} {length}\n")
        traces.append(dt.Trace(tmp_path / "noise", unit="us"))
    for length, trace in [*zip(lengths, traces, strict=True)] * 2:
        study = dt.Experiment(dt.Machine(1, network=FREE), dt.BSP("1s", 1), noise=[trace])
        assert dt.run(study).slowdown == pytest.approx(1 / (1 - 2 * length / 100), rel=1e-3)
