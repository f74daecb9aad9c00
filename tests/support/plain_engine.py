"""The LogGOPS rules for programs, applied rank by rank and message by message."""

from fractions import Fraction

from detour import _native
from detour._base.units import exact_picoseconds, picoseconds


class Ranks:
    def __init__(self, study):
        net = study.machine.network
        self.L, self.o, self.g = (picoseconds(value) for value in (net.L, net.o, net.g))
        self.G, self.O = (Fraction(exact_picoseconds(value)) for value in (net.G, net.O))
        self.S = net.S
        count = study.machine.ranks
        # Stepped cores, which the engine's fast paths do not use.
        self.model = study._node_model(precompute=False)
        self.cores = [_native.Core(self.model, rank) for rank in range(count)]
        self.cpu, self.send_port, self.receive_port = ([0] * count for _ in range(3))

    def per_byte(self, size):
        x = max(size - 1, 0)
        return int(x * self.G + Fraction(1, 2)), int(x * self.O + Fraction(1, 2))

    def compute(self, rank, work):
        self.cpu[rank] = self.cores[rank].finish(self.cpu[rank], self.model.stretch(work))

    def send(self, rank, size):
        """Returns when the first byte arrives."""
        wire, copy = self.per_byte(size)
        start = max(self.cpu[rank], self.send_port[rank])
        self.send_port[rank] = start + self.g + wire
        leaves = self.cores[rank].finish(start, self.o)
        self.cpu[rank] = self.cores[rank].finish(leaves, copy)
        return leaves + self.L

    def receive(self, rank, size, arrival):
        """Returns when the message is matched."""
        wire, copy = self.per_byte(size)
        start = max(self.cpu[rank], self.receive_port[rank], arrival)
        self.receive_port[rank] = start + self.g + wire
        self.cpu[rank] = self.cores[rank].finish(start, self.o + copy) + max(wire, copy) - copy
        return start

    def round(self, messages):
        arrivals = [self.send(sender, size) for sender, _, size in messages]
        matches = [
            self.receive(to, size, at) for (_, to, size), at in zip(messages, arrivals, strict=True)
        ]
        for (sender, _, size), matched in zip(messages, matches, strict=True):
            if size > self.S:
                self.cpu[sender] = max(self.cpu[sender], matched)
                self.send_port[sender] = max(self.send_port[sender], matched)


def rounds_of(program, phase):
    rounds = {}
    for k, *message in program.messages(phase).tolist():
        rounds.setdefault(k, []).append(tuple(message))
    return list(rounds.values())


def simulate(study):
    """The finish times, stolen times and iteration ends, in picoseconds."""
    ranks = Ranks(study)
    count = study.machine.ranks
    program = study.app._program(count)
    ends = []
    for iteration in range(study.app.iterations):
        for phase, line in enumerate(study.app._phases()):
            if line.startswith("compute"):
                for rank in range(count):
                    ranks.compute(rank, program.compute_time(study.seed, phase, rank, iteration))
            for messages in rounds_of(program, phase):
                ranks.round(messages)
        ends.append(max(ranks.cpu))
    stolen = [core.stolen(t) for core, t in zip(ranks.cores, ranks.cpu, strict=True)]
    return ranks.cpu, stolen, ends
