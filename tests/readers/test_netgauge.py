import gzip

import numpy as np
import pytest

import detour as dt
from detour._readers.netgauge import read_latencies, read_loggp

# Half a round trip is 5 us, and the gap is 2 us plus 1 ns for each further byte.
LOGGP = """# size n PRTT(1,0,s) PRTT(n,0,s) PRTT(n,PRTT(1,0,s),s) L o_s o_r g G lsqu(g,G)
1 11 10.0 30.0 115.0 5.0 0.5 1.5 -nan -nan -nan
1001 11 12.0 42.0 140.0 5.0 0.8 1.9 1.999 0.001 -nan
2001 11 14.0 54.0 165.0 5.0 1.1 2.3 1.999 0.001 0.0
"""
LATENCY = "#size\trtt\n1\t2.500000\n1\t17.000001\n#size\trtt\n1\t3.250000\n"

SAVED = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "no last line end": lambda text: text.rstrip().encode(),
    "commas": lambda text: text.replace(" ", ",").replace("\t", ",").encode(),
    "commas and spaces": lambda text: text.replace(" ", ", ").replace("\t", ", ").encode(),
    "decimal commas": lambda text: text.replace(".", ",").encode(),
    "semicolons": lambda text: text.translate(str.maketrans(" \t.", ";;,")).encode(),
    "titles": lambda text: ("Our cluster\n\n" + text.replace("#", "")).encode(),
}


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "ng.out"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_read_the_same_however_they_were_saved(file, save):
    assert read_loggp(file(save(LOGGP))) == {"L": 3e-6, "o": 1e-6, "g": 2e-6, "G": 1e-9}
    assert read_latencies(file(save(LATENCY))).tolist() == [2_500_000, 17_000_001, 3_250_000]


@pytest.mark.parametrize(
    ("name", "half_trip", "send", "receive", "gap", "per_byte"),
    [
        ("alps", 2.46, 0.128444, 0.720889, 0.572111, 0.12163),
        ("aws-c5n-metal", 19.19, 0.281222, 1.009889, 1.455889, 0.21349),
        ("azure-b", 1.75, 0.100111, 0.233556, 0.288889, 0.09352),
    ],
)
def test_real_networks(data, name, half_trip, send, receive, gap, per_byte):
    found = read_loggp(data(f"netgauge-loggp/{name}.out"))
    assert (2 * found["o"] + found["L"]) * 1e6 == pytest.approx(half_trip)
    assert found["o"] * 2e6 == pytest.approx(send + receive)
    assert found["g"] * 1e6 == pytest.approx(gap)
    assert found["G"] * 1e9 == pytest.approx(per_byte, abs=5e-6)


def test_real_latencies(data):
    small = read_latencies(data("netgauge-latency/aws-c5n-metal-latency.out"))
    assert (len(small), small.min(), small.max()) == (36_000, 16_567_500, 318_235_000)
    assert np.median(small) == pytest.approx(19.015e6, abs=500)
    with pytest.warns(dt.DetourWarning, match="breaks off"):
        large = read_latencies(data("netgauge-latency/aws-c5-18xlarge-bandwidth.out"))
    assert (len(large), large.min(), np.median(large)) == (23_081, 622_865_500, 706_589_000)


@pytest.mark.parametrize("rest", ["1", "1\t", "1\t1", "1\t18.5"])
def test_a_last_line_that_breaks_off_is_left_out(file, rest):
    with pytest.warns(dt.DetourWarning, match=r"ng.out:6: the last line breaks off"):
        assert len(read_latencies(file(LATENCY + rest))) == 3


def test_overheads_never_make_the_latency_negative(file):
    with pytest.warns(dt.DetourWarning, match="cut to fit"):
        found = read_loggp(file(LOGGP.replace("0.5 1.5", "3.0 4.0")))
    assert (found["L"], found["o"]) == (0, 2.5e-6)


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_latencies, LATENCY + "8\t4.0\n", r":6: this message has 8 bytes"),
        (read_latencies, LATENCY + "1\t-4.0\n", r":6: the time is below 0"),
        (read_latencies, LATENCY + "1\tnan\n", r":6: 'nan' is out of range"),
        (read_latencies, LATENCY + "1\tslow\n", r":6: 'slow' is no number"),
        (read_latencies, LATENCY + "Killed\n", r":6: 'Killed' is no row"),
        (read_latencies, "#size\trtt\n", "no rows"),
        (read_latencies, LOGGP, r":2: the row has 11 columns, not 2"),
        (read_loggp, LATENCY, r":2: the row has 2 columns, not 11"),
        (read_loggp, LOGGP[: LOGGP.index("1001")], "two message sizes"),
        (read_loggp, LOGGP.replace("1001 11", "1001 1"), r":3: a gap needs n of 2"),
        (read_loggp, LOGGP.replace("54.0", "15.0"), "G comes out below 0"),
    ],
)
def test_mistakes_are_named(file, read, text, message):
    with pytest.raises(dt.DetourError, match=message):
        read(file(text))


def test_the_bytes_of_the_smallest_message_are_not_charged_twice(file):
    with pytest.warns(dt.DetourWarning, match="no 1-byte row"):
        found = read_loggp(file(LOGGP.replace("\n1 11", "\n# 1 11")))
    assert 2 * found["o"] + found["L"] + 1000 * found["G"] == pytest.approx(6e-6)
    assert found["g"] == pytest.approx(2e-6)
