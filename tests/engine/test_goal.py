"""GOAL schedules: against LogGOPSim's stored times, against LogGOPSim itself, and bad ones."""

import collections
import gzip
import hashlib
import json
import random
import re
import shutil
import subprocess

import pytest
from support.command import detour
from support.schedules import PING, binary, nanoseconds, random_schedule, written
from support.studies import USUAL, study

import detour as dt


def network_of(values):
    return dt.LogGOPS(
        **{key: value if key == "S" else f"{value}ns" for key, value in values.items()}
    )


def test_every_rank_of_the_reference_files_to_the_nanosecond(data):
    expected = json.loads(data("goal-reference/expected.json").read_text())
    assert len(expected["finish_times"]) == 15
    for name, by_parameters in expected["finish_times"].items():
        for parameters, times in by_parameters.items():
            assert (
                nanoseconds(
                    data(f"goal-reference/{name}"), network_of(expected["parameters"][parameters])
                )
                == times
            )


with_peer = pytest.mark.skipif(not shutil.which("LogGOPSim"), reason="LogGOPSim is not on the PATH")


def peers_times(path, *flags):
    """It leaves txt2bin's output beside the text."""
    converted = path.with_suffix(".bin")
    subprocess.run(["txt2bin", "-i", path, "-o", converted], check=True, capture_output=True)
    printed = subprocess.check_output(["LogGOPSim", "-f", converted, *flags], text=True)
    return [int(time) for time in re.findall(r"Host \d: (\d+)", printed)]


@with_peer
@pytest.mark.parametrize(
    ("resources", "sizes"), [(1, [8, 900]), (2, [8, 900]), (1, [8, 5000]), (3, [8, 5000])]
)
def test_generated_schedules_equal_loggopsim(tmp_path, resources, sizes):
    values = {"L": 2500, "o": 700, "g": 1560, "G": 2, "O": 1, "S": 4096}
    flags = [word for key, value in values.items() for word in (f"-{key}", str(value))]
    for seed in range(40):
        path = written(tmp_path, random_schedule(random.Random(seed), resources, sizes))
        expected = peers_times(path, *flags, *["--save-mem"][: seed % 2])
        assert nanoseconds(path, network_of(values)) == expected
        assert nanoseconds(tmp_path / "a.bin", network_of(values)) == expected


@with_peer
def test_noise_that_starts_within_a_stretched_calc_counts_here_and_not_in_loggopsim(tmp_path):
    path = written(tmp_path, "num_ranks 1\nrank 0 {\ncalc 1000000\n}\n")
    (tmp_path / "noise").write_text("".join(f"{1000 * i}\t500\n" for i in range(5000)))
    flags = ["--noise-trace", tmp_path / "noise"]
    assert peers_times(path, *flags) == [pytest.approx(1.5e6, rel=0.002)]
    own = detour("loggopsim", "-f", tmp_path / "a.bin", *flags).stdout
    assert int(own.split()[-1]) == pytest.approx(2e6, rel=0.002)


DEFAULTS = network_of({"L": 2500, "o": 1500, "g": 1000, "G": 6})


@pytest.mark.parametrize(
    ("name", "times"),
    [("schedgen-anytag.goal", [653042, 468542]), ("made-long-tags.goal", [8500, 37570])],
)
def test_schedgens_and_atlahss_tags_give_loggopsims_times(data, name, times):
    assert nanoseconds(data(f"faults/goal/{name}"), DEFAULTS) == times


def tagged(sent, taken):
    return PING.replace("1 tag 3", f"1 tag {sent}").replace("0 tag 3", f"0 tag {taken}")


@pytest.mark.parametrize(
    "text",
    [
        tagged(3010002000, 3010002000),
        tagged("0000000300", 300),
        tagged(2**64 - 2**29, 2**64 - 2**29),
        tagged(2**63, 2**64 - 1),
        tagged(2**40, 2**32 - 1),
        tagged("3 cpu 0nic 0", "3cpu 0 nic 0"),
    ],
    ids=range(6),
)
def test_tags_as_generators_write_them(tmp_path, text):
    assert nanoseconds(written(tmp_path, text)) == [2500, 6500.8]


def test_a_rank_may_have_more_cpus_than_fit_a_byte(tmp_path):
    text = "num_ranks 1\nrank 0 {\ncalc 500 cpu 1\ncalc 700 cpu 257\n}\n"
    assert nanoseconds(written(tmp_path, text)) == [700]


def test_an_operation_on_another_cpu_does_not_wait_for_the_end_of_a_calc(tmp_path):
    text = "num_ranks 1\nrank 0 {\na: calc 700\nb: calc 500 cpu 1\nb requires a\n}\n"
    assert nanoseconds(written(tmp_path, text)) == [700]


BINARY_PING = binary(
    [
        [("calc", 0, 1000, 0, [1], []), ("send", 1, 9, 3, [], [2]), ("calc", 0, 50, 0, [], [])],
        [("recv", -1, 9, -1, [], [])],
    ]
)


def test_the_command_takes_txt2bins_binary(tmp_path):
    flags = ["-f", written(tmp_path, BINARY_PING), "-L", "100", "-o", "10", "-G", "1"]
    assert detour("loggopsim", *flags).stdout == "Times: \nHost 0: 1060\nHost 1: 1128\n"


def test_a_binary_that_is_cut_short_or_goes_on_is_refused(tmp_path):
    for length in (*range(12, len(BINARY_PING), 7), len(BINARY_PING) + 1):
        with pytest.raises(dt.DetourError, match=r"a.goal: .*txt2bin is damaged at byte \d+"):
            nanoseconds(written(tmp_path, (BINARY_PING + b"x")[:length]))


@pytest.mark.parametrize(
    ("operations", "message"),
    [
        ([("send", 1, 8, 0, [], [])], "a message names no rank"),
        ([("calc", 0, 2**63, 0, [], [])], "over 106 days"),
        ([("calc", 0, 1, 0, [1], [])], "a dependency names no operation"),
        ([("calc", 0, 1, 0, [1], []), ("calc", 0, 1, 0, [], [0])], "rank 0: .* a cycle"),
        ([("calc", 0, 1, 0, [], []), ("recv", 0, 1, 0, [], [])], "operation 2: rank 0 waits"),
    ],
)
def test_a_bad_binary_names_its_fault(tmp_path, operations, message):
    with pytest.raises(dt.DetourError, match=message):
        nanoseconds(written(tmp_path, binary([operations])))


@pytest.mark.parametrize(
    "content",
    [
        PING,
        PING.replace("\n", "\r\n").encode("utf-8-sig"),
        PING.replace("\n", "\r").rstrip(),
        PING.encode("utf-16"),
        gzip.compress(PING.encode(), mtime=0),
        PING.upper().replace(" ", "\t"),
        "A ping\n\n"
        + PING.replace("a: ", "/* one\ntwo */ a : ")
        .replace("3\n", "3 // why\n")
        .replace(" {", "\n{"),
        "/*" + ("x" * 999 + "\r\n") * 3000 + "*/" + PING,
    ],
    ids=range(8),
)
def test_a_schedule_reads_the_same_however_it_was_saved(tmp_path, content):
    assert nanoseconds(written(tmp_path, content)) == [2500, 6500.8]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("requires a", "requires c", r"a.goal:5: rank 0: there is no label 'c'"),
        ("to 1", "to 2", r"a.goal:4: rank 0: expected a rank from 0 to 1, but found '2'"),
        ("b requires a", "b requires a\na irequires b", r"a.goal:[56]: rank 0: .*cycle"),
        (
            "0 tag 3",
            "0 tag 4",
            r"(?s)a.goal:8: rank 1 waits for ever.*a.goal:4: rank 0 sends.*deadlocks",
        ),
        (
            "r: recv 9b from 0 tag 3",
            "",
            r"a.goal:4: rank 0 sends a message that rank 1 never receives",
        ),
        ("b: send", "a: send", r"a.goal:4: rank 0: the label 'a' is used twice"),
        ("3\n}\n", "3\n", r"rank 1: the file ends before"),
        ("calc 1000", "calc 1e3", r"a.goal:3: rank 0: expected nanoseconds"),
        ("rank 1", "rank 0", r"a.goal:7: rank 0: it has a block already"),
        ("a: calc", "/* a: calc", r"a.goal:3: this comment is never closed"),
        ("0 tag 3", f"0 tag {2**32 + 3}", r"a.goal:8: rank 1 waits .* with tag 4294967299"),
        ("0 tag 3", f"0 tag {2**64}", r"a.goal:8: rank 1: expected a tag from 0 to 2\^64 - 1"),
        ("1 tag 3", "1 tag -1", r"a.goal:4: rank 0: the tag '-1' stands for any"),
        ("num_ranks 2", "", r"num_ranks must come before"),
    ],
)
def test_a_bad_schedule_names_its_rank_and_line(tmp_path, old, new, message):
    with pytest.raises(dt.DetourError, match=message):
        nanoseconds(written(tmp_path, PING.replace(old, new)))


def test_a_deadlock_names_the_ranks_that_wait_and_for_what(tmp_path):
    """Each rank of a ring sends more than S before it receives, but rank 1 receives first."""
    blocks = (
        f"rank {r} {{\ns: send 70000b to {(r + 1) % 12} tag 5\nr: recv 8b from {(r - 1) % 12} "
        f"tag 6\n{'s requires r' if r == 1 else 'r requires s'}\n}}\n"
        for r in range(12)
    )
    path = written(tmp_path, "num_ranks 12\n" + "".join(blocks))
    with pytest.raises(dt.DetourError, match=r"deadlocks.*raise S") as raised:
        nanoseconds(path)
    lines = str(raised.value).replace(str(path), "").splitlines()
    assert lines[:3] == [
        ":3: rank 0 waits for ever for rank 1 to receive its 70000 bytes with tag 5.",
        ":9: rank 1 waits for ever for a message from rank 0 with tag 6.",
        ":13: rank 2 waits for ever for rank 3 to receive its 70000 bytes with tag 5.",
    ]
    assert lines[8] == "So do 4 more ranks: 8-11."


@pytest.fixture(scope="module")
def ring():
    """Over two megabytes, which two workers read in stretches. Its times pass 2^31 ns."""
    blocks = (
        f"rank {r} {{\nc: calc {r * 10**5}\ns: send 8b to {(r + 1) % 30_000} tag {r % 3}\n"
        f"s requires c\nrecv 8b from {(r - 1) % 30_000} tag -1\n}}\n"
        for r in range(30_000)
    )
    return "num_ranks 30000\n" + "".join(blocks)


def ring_times(tmp_path, text):
    machine = dt.Machine(30_000, network=dt.LogGOPS(L=0, o=0, g=0, G=0))
    return dt.run(dt.Experiment(machine, dt.Goal(written(tmp_path, text))), workers=2).finish_times


@pytest.mark.parametrize(
    "comment",
    ["", "/*\n" + "rank 1 {\n}\n" * 10**5 + "*/\n", ("#" * 999 + "\n") * 11_000],
    ids=["plain", "cut", "too long to hold"],
)
def test_a_large_schedule_is_read_in_stretches(tmp_path, ring, comment):
    times = ring_times(tmp_path, ring.replace("rank 15000 {", comment + "rank 15000 {"))
    assert times == pytest.approx([r * 1e-4 for r in (29_999, *range(1, 30_000))], rel=1e-12)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("calc 2900000000", "calc x", ":174003: rank 29000: expected nanoseconds"),
        ("from 28999 tag -1", "from 28999 tag 9", ":174006: rank 29000 waits for ever"),
        ("rank 29000 {", "rank 0 {", ":174002: rank 0: it has a block already"),
    ],
)
def test_a_mistake_in_a_later_stretch_names_its_line(tmp_path, ring, old, new, message):
    with pytest.raises(dt.DetourError, match=message):
        ring_times(tmp_path, ring.replace(old, new))


PIECES = ["}", "{", "\n", "\r", "-1", "9" * 17, "/*", "*/", "//", " cpu 255", " nic 9", ":", "\xff"]
PIECES += ["a requires a", "rank 1 {", "0", "7", " ", "\t", "/* c */", "\0", "é", ""]


def words_of(text):
    """All that a schedule means, by a plain reading of the language."""
    lines = re.split(r"[\r\n]", re.sub(r"//[^\r\n]*|/\*[^\r\n]*?\*/", " ", text))
    return [words for line in lines if (words := re.findall(r"[{}:]|[^ \t{}:]+", line))]


def test_a_mutated_schedule_keeps_its_times_runs_or_is_refused(tmp_path):
    original = random_schedule(random.Random(1), 2, [8, 70_000])
    times = nanoseconds(written(tmp_path, original))
    draws, outcomes = random.Random(2), collections.Counter()
    for _ in range(500):
        text = original
        for _ in range(draws.choice([1, 1, 2, 3])):
            at = draws.randrange(12, len(text))
            text = text[:at] + draws.choice(PIECES) + text[at + draws.choice([0, 0, 1, 9]) :]
        path = written(tmp_path, text)
        if words_of(text) == words_of(original) and "\0" not in text:
            assert nanoseconds(path) == times
            outcomes["same"] += 1
            continue
        try:
            assert min(nanoseconds(path)) >= 0
            outcomes["ran"] += 1
        except dt.DetourError as error:
            outcomes["named" if str(error).startswith(f"{path}:") else "refused"] += 1
    assert min(outcomes["same"], outcomes["ran"]) >= 10
    assert outcomes["named"] > 50 * outcomes["refused"]


@pytest.mark.parametrize("source", ["-1", "{}"])
def test_an_incast_of_100_000_unmatched_messages(tmp_path, source):
    """Quadratic time would take minutes."""
    count = 100_000
    receives = "".join(
        f"r{i}: recv 1b from {source.format(i)} tag 0\nr{i} requires w\n"
        for i in range(count, 0, -1)
    )
    sends = "".join(f"rank {i} {{\nsend 1b to 0 tag 0\n}}\n" for i in range(1, count + 1))
    text = (
        f"num_ranks {count + 2}\nrank 0 "
        f"{{\nw: recv 1b from {count + 1} tag 1\n{receives}}}\n{sends}"
    )
    text += f"rank {count + 1} {{\nc: calc 1000000000\ns: send 1b to 0 tag 1\ns requires c\n}}\n"
    assert nanoseconds(written(tmp_path, text))[0] == 1e9 + 5500


@pytest.mark.parametrize("sync", [dt.Allreduce(1), dt.Broadcast(1), dt.Halo(1, 2)], ids=repr)
def test_an_exported_motif_takes_the_same_time(tmp_path, sync):
    motif = study(16, "50us", 3, network=USUAL.replace(L="20us"), sync=sync)
    motif.to_file(tmp_path / "s.toml")
    detour("goal", "s.toml", "a.goal", cwd=tmp_path)
    assert max(nanoseconds(tmp_path / "a.goal", motif.machine.network)) == pytest.approx(
        dt.run(motif).runtime * 1e9, rel=0.03
    )


def test_noise_stretches_a_calc_and_the_result_keeps_a_checksum(tmp_path):
    path = written(tmp_path, "num_ranks 1\nrank 0 {\ncalc 9000000\n}")
    result = dt.run(
        study(1, app=dt.Goal(path), noise=[dt.Periodic("10us", "1us")]), tmp_path / "run.h5"
    )
    assert result.runtime == pytest.approx(0.01)
    digest = "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()
    path.unlink()
    assert dt.load(tmp_path / "run.h5").checksums == {str(path): digest}


def test_blocks_that_repeat_the_last_ones_text_read_as_if_they_did_not(tmp_path):
    """A comment that names the rank makes each block's text its own, and keeps the lines."""
    draws, ranks = random.Random(5), 120
    layouts = ["rank {r} {{#\n{ops}}}\n"] * 6 + [
        "rank {r}\n{{#\r\n{ops}}} ",
        "rank {r} {{#\n\n{ops}}}",
    ]
    blocks = []
    for r in range(ranks):
        time = draws.choice([7, 70_000, 7, 123, "0042", 2**31 - 1, 2**31 + 5, 10**10])
        source = draws.choice([(r - 1) % ranks] * 4 + [-1])
        ops = f"c: calc {time}cpu 1\ns: send {draws.choice([8] * 5 + [88])}b to {(r + 1) % ranks}\n"
        ops += f"s requires c\nrecv 8b from {source} tag 0\n"
        blocks.append(draws.choice(layouts).format(r=r, ops=ops))

    def outcome(texts):
        try:
            return nanoseconds(written(tmp_path, f"num_ranks {ranks}\n" + "".join(texts)))
        except dt.DetourError as error:
            return str(error)

    assert len(set(outcome(blocks))) > 5
    for old, new in [("", "")] + [("to ", "to 99"), ("calc ", "calc x"), ("tag 0", "tag 1")] * 20:
        changed, at = blocks.copy(), draws.randrange(ranks)
        changed[at] = changed[at].replace(old, new)
        assert outcome(changed) == outcome(b.replace("#", f"#{r}") for r, b in enumerate(changed))


@pytest.mark.parametrize("count", [30, 31, 32, 33, 100])
def test_an_operation_waits_for_the_last_of_many(tmp_path, count):
    sends = "".join(
        f"c{i}: calc 1000\ns{i}: send 1b to 1 tag {i}\ns{i} requires c{i}\n"
        + (f"c{i} requires s{i - 1}\n" if i else "")
        for i in range(count)
    )
    receives = "".join(f"r{i}: recv 1b from 0 tag {i}\nz requires r{i}\n" for i in range(count))
    text = f"num_ranks 2\nrank 0 {{\n{sends}}}\nrank 1 {{\n{receives}z: calc 5000\n}}\n"
    free = dt.LogGOPS(L=0, o=0, g=0, G=0)
    assert nanoseconds(written(tmp_path, text), free) == [1000 * count, 1000 * count + 5000]
