"""GOAL schedules that several tests share."""

import struct

import detour as dt
from support.studies import USUAL, study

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


def binary(ranks):
    """In txt2bin's layout. An operation has a kind, a peer, an amount and a tag, and then those
    that it frees by ending and by starting."""
    table, blocks = b"", b""
    for operations in ranks:
        edges = [later for *_, ended, started in operations for later in ended + started]
        free = [op for op in range(len(operations)) if op not in edges]
        block, at = struct.pack(f"<{2 + len(free)}I", len(operations), len(free), *free), 0
        for op, (kind, peer, amount, tag, ended, started) in enumerate(operations):
            code = ("send", "recv", "calc").index(kind) + 1
            block += struct.pack("<IBiQiBB", edges.count(op), code, peer, amount, tag, 0, 0)
            block += struct.pack("<4I", len(ended), at, len(started), at + len(ended))
            at += len(ended + started)
        block += struct.pack(f"<{len(edges)}I", *edges)
        begin = 6 + 16 * len(ranks) + len(blocks)
        table += struct.pack("<2Q", begin, begin + len(block))
        blocks += block
    return struct.pack("<QIBB", 4223, len(ranks), 0, 0) + table + blocks
