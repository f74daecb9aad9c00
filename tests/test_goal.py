"""GOAL schedules: against LogGOPSim's stored times, against LogGOPSim itself, and bad ones."""

import contextlib
import gzip
import hashlib
import json
import random
import re
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.command import detour
from support.studies import USUAL, netgauge, study

import detour as dt

PING = """num_ranks 2
rank 0 {
a: calc 1000
b: send 9b to 1 tag 3
b requires a
}
rank 1 {
r: recv 9b from 0 tag 3
}
"""


def nanoseconds(path, network=USUAL, **more):
    app = dt.Goal(path)
    return (
        dt.run(study(app.ranks, app=app, network=network, **more))._measured.finish_times / 1000
    ).tolist()


def written(tmp_path, content):
    (tmp_path / "a.goal").write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / "a.goal"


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


def random_schedule(draws, resources, sizes):
    """Operations depend only on earlier ones, so it cannot deadlock."""
    blocks = [[] for _ in range(4)]

    def add(rank, text):
        label = f"l{sum(': ' in line for line in blocks[rank])}"
        blocks[rank].append(f"{label}: {text}")
        for earlier in draws.sample(
            range(int(label[1:])), min(int(label[1:]), draws.choice([0, 1, 1, 2]))
        ):
            blocks[rank].append(
                f"{label} {draws.choice(['requires', 'requires', 'irequires'])} l{earlier}"
            )

    for tag in range(14):
        a, b = draws.sample(range(4), 2)
        where = f"cpu {draws.randrange(resources)} nic {draws.randrange(resources)}"
        size = draws.choice(sizes)
        add(a, f"calc {draws.choice([1, 500, 4000])} cpu {draws.randrange(resources)}")
        add(a, f"send {size}b to {b} tag {tag} {where}")
        add(b, f"recv {size}b from {draws.choice([a, -1])} tag {tag} {where}")
    return "num_ranks 4\n" + "".join(
        f"rank {r} {{\n" + "\n".join([*lines, "}\n"]) for r, lines in enumerate(blocks)
    )


@pytest.mark.skipif(not shutil.which("LogGOPSim"), reason="LogGOPSim is not on the PATH")
@pytest.mark.parametrize(
    ("resources", "sizes"), [(1, [8, 900]), (2, [8, 900]), (1, [8, 5000]), (3, [8, 5000])]
)
def test_generated_schedules_equal_loggopsim(tmp_path, resources, sizes):
    values = {"L": 2500, "o": 700, "g": 1560, "G": 2, "O": 1, "S": 4096}
    flags = [word for key, value in values.items() for word in (f"-{key}", str(value))]
    for seed in range(40):
        path = written(tmp_path, random_schedule(random.Random(seed), resources, sizes))
        subprocess.run(
            ["txt2bin", "-i", path, "-o", tmp_path / "a.bin"], check=True, capture_output=True
        )
        printed = subprocess.check_output(
            ["LogGOPSim", "-f", tmp_path / "a.bin", *flags], text=True
        )
        assert nanoseconds(path, network_of(values)) == [
            int(t) for t in re.findall(r"Host \d: (\d+)", printed)
        ]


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
        ("num_ranks 2", "", r"num_ranks must come before"),
    ],
)
def test_a_bad_schedule_names_its_rank_and_line(tmp_path, old, new, message):
    with pytest.raises(dt.DetourError, match=message):
        nanoseconds(written(tmp_path, PING.replace(old, new)))


@pytest.fixture(scope="module")
def ring():
    """Over two megabytes, which two workers read in halves. Its times pass 2^31 ns."""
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
    "comment", ["", "/*\n" + "rank 1 {\n}\n" * 10**5 + "*/\n"], ids=["plain", "cut"]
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


pieces = st.sampled_from(
    [
        "}",
        "{",
        "\n",
        "\r",
        "-1",
        "9" * 17,
        "/*",
        "*/",
        "//",
        " cpu 255",
        " nic 9",
        "a requires a",
        ":",
        "\xff",
        "rank 1 {",
        "0",
    ]
)


@settings(max_examples=10 * settings.default.max_examples)
@given(
    st.lists(
        st.tuples(st.integers(0, 2000), st.integers(0, 9), pieces | st.text(max_size=3)),
        min_size=1,
        max_size=3,
    )
)
def test_a_mutated_schedule_runs_or_is_refused(tmp_path_factory, edits):
    text = random_schedule(random.Random(1), 2, [8, 70_000])
    for at, cut, piece in edits:
        text = text[: at + 12] + piece + text[at + 12 + cut :]
    path = tmp_path_factory.getbasetemp() / "fuzz.goal"
    path.write_bytes(text.encode(errors="replace"))
    with contextlib.suppress(dt.DetourError):
        assert min(nanoseconds(path)) >= 0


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


def test_the_command_takes_loggopsims_flags(tmp_path):
    path = written(tmp_path, PING)
    (tmp_path / "noise").write_text(netgauge([(0, 900), (1000, 0)]))
    flags = ["loggopsim", "-f", path, "-L", "100", "--LogGOPS_o=10", "-G", "1"]
    assert detour(*flags).stdout == "Times: \nHost 0: 1010\nHost 1: 1128\n"
    noisy = detour(*flags, "-b", "--noise-trace", tmp_path / "noise", "--noise-cosched").stdout
    assert (
        int(re.fullmatch(r"Maximum finishing time at host 1: (\d+) \(.* s\)\n", noisy)[1]) > 10_000
    )


def test_an_export_spares_the_studys_noise_trace(tmp_path):
    rows = "0 10\n1000 10\n"
    (tmp_path / "n.out").write_text(rows)
    noise = [dt.Trace(tmp_path / "n.out", unit="ns")]
    machine = dt.Machine(2, network=dt.presets.xt4())
    dt.Experiment(machine, dt.BSP("1ms", 1), noise=noise).to_file(tmp_path / "s.toml")
    done = detour("goal", "s.toml", "n.out", cwd=tmp_path, status=2)
    assert "reads this file" in done.stderr
    assert (tmp_path / "n.out").read_text() == rows
