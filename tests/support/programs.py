"""Small MPI programs that write the trace which they would leave on any number of ranks."""

import collections
import itertools
import math
import re

import numpy as np

import detour as dt
from support.studies import USUAL, study

NOISE = [dt.Periodic("7ms", "500us")]


class Rank:
    """Writes one rank's file. Calls take no time, and computation is in microseconds."""

    def __init__(self, rank, ranks):
        self.rank, self.ranks, self.now, self.requests = rank, ranks, 0, itertools.count(1)
        self.lines = [f"detour-trace 2 rank {rank} of {ranks}"]
        self.communicators = itertools.count(1)

    def compute(self, microseconds):
        self.now += round(1000 * microseconds)

    def call(self, name, *actions):
        self.lines.append(" ".join(map(str, (f"MPI_{name}", self.now, self.now, *actions))))

    def send(self, peer, size=1024, tag=0, name="Send"):
        if peer is not None:
            self.call(name, "s", 0, peer, tag, size, 0)

    def recv(self, peer, size=1024, tag=0):
        if peer is not None:
            self.call("Recv", "r", 0, peer, tag, size, 0)

    def start(self, action, peer, size=1024, tag=0):
        if peer is None:
            return []
        request = next(self.requests)
        self.call("Isend" if action == "s" else "Irecv", action, 0, peer, tag, size, request)
        return [request]

    def wait(self, requests):
        self.call("Waitall", *(word for each in requests for word in ("w", each, -1, 0, 0)))

    def split(self, members):
        number = next(self.communicators)
        self.lines.append(" ".join(map(str, ("communicator", number, *members))))
        return number

    def collective(self, name, size=8, on=0, root=0):
        request = next(self.requests) if name.startswith("I") else 0
        self.call(name, "c", on, root, size, request)
        return [request]

    def neighbour(self, shape, offset, periodic):
        place = np.array(np.unravel_index(self.rank, shape)) + offset
        if not np.all(np.array(periodic) | ((place >= 0) & (place < shape))):
            return None
        return int(np.ravel_multi_index(place, shape, mode="wrap"))


def traced(folder, ranks, program, **options):
    folder.mkdir()
    for number in range(ranks):
        rank = Rank(number, ranks)
        program(rank)
        rank.call("Finalize")
        (folder / f"rank-{number}.txt").write_text("\n".join(rank.lines) + "\n")
    return dt.MPITrace(folder, **options)


def halo(shape, periodic=True, *, corners=False, style="isend", steps=4, work=1000, face=1024):
    offsets = [
        np.array(offset)
        for offset in itertools.product((-1, 0, 1), repeat=len(shape))
        if any(offset) and (corners or np.count_nonzero(offset) == 1)
    ]

    def program(rank):
        peers = [[rank.neighbour(shape, s * o, periodic) for s in (1, -1)] for o in offsets]
        parity = np.array(np.unravel_index(rank.rank, shape)) % 2
        for _ in range(steps):
            rank.compute(work)
            requests = []
            for way, (to, source) in enumerate(peers):
                size = face if np.count_nonzero(offsets[way]) == 1 else 8
                tags = {"isend": (way, way), "by rank": (rank.rank, source)}.get(style, (0, 0))
                if style == "even first" and parity[np.flatnonzero(offsets[way])[0]] == 0:
                    rank.send(to, size)
                    rank.recv(source, size)
                elif style == "even first":
                    rank.recv(source, size)
                    rank.send(to, size)
                else:
                    requests += rank.start("r", source, size, tags[1])
                    requests += rank.start("s", to, size, tags[0])
                if style == "sendrecv":
                    rank.wait(requests)
                    requests = []
            if style == "overlap":
                rank.compute(work)
            rank.wait(requests)

    return math.prod(shape), program


def wavefront(shape, blocks=3, size=1024):
    def program(rank):
        for _ in range(2):
            rank.compute(700)
            for signs in ((1, 1), (1, -1), (-1, 1), (-1, -1), (1, 1)):
                ways = np.diag(signs)
                for _ in range(blocks):
                    for way in ways:
                        rank.recv(rank.neighbour(shape, -way, False), size)
                    rank.compute(100)
                    for way in ways:
                        rank.send(rank.neighbour(shape, way, False), size)
            rank.compute(400)
            rank.collective("Allreduce")

    return math.prod(shape), program


def sends_of(app, machine, folder):
    """Counts the sends of its GOAL export by sender, receiver and size."""
    app.to_goal(folder / "sends.goal", machine)
    found = collections.Counter()
    for rank, text in enumerate((folder / "sends.goal").read_text().split("\nrank ")[1:]):
        sends = re.findall(r"send (\d+)b to (\d+)", text)
        found.update((rank, int(peer), int(size)) for size, peer in sends)
    return found


def finish_times(app, ranks, **more):
    return dt.run(study(ranks, app=app, network=USUAL, **more), baseline=False).finish_times


def pencils(rows, columns):
    def program(rank):
        row, column = divmod(rank.rank, columns)
        across = rank.split(range(row * columns, (row + 1) * columns))
        down = rank.split(range(column, rows * columns, columns))
        for _ in range(3):
            rank.compute(500)
            rank.collective("Alltoall", 48_000 // columns, across)
            rank.compute(500)
            rank.collective("Alltoall", 48_000 // rows, down)
            rank.collective("Bcast", 100, across, root=1)

    return rows * columns, program


def in_halves(rank):
    rank.collective("Allreduce", on=rank.split(range(rank.rank // 3 * 3, rank.rank // 3 * 3 + 3)))


def teams_of(app, machine, folder):
    """The ranks that messages join."""
    teams = {rank: {rank} for rank in range(getattr(machine, "ranks", machine))}
    for rank, peer, _ in sends_of(app, machine, folder):
        if teams[rank] is not teams[peer]:
            teams[rank] |= teams[peer]
            teams.update(dict.fromkeys(teams[rank], teams[rank]))
    return sorted(map(list, {tuple(sorted(team)) for team in teams.values()}))
