"""The rules of LogGOPS and of a Fabric, applied rank by rank and message by message."""

import functools

from detour import _native
from support.plain_fabric import Prices


class Ranks:
    def __init__(self, study):
        self.prices, self.S = Prices(study.machine), study.machine.network.S
        self.queues = self.prices.net.nic_bandwidth is not None
        count = study.machine.ranks
        # Stepped cores, which the engine's fast paths do not use.
        self.model = study._node_model(precompute=False)
        self.cores = [_native.Core(self.model, rank) for rank in range(count)]
        self.cpu, self.send_port, self.receive_port = ([0] * count for _ in range(3))

    def compute(self, rank, work):
        self.cpu[rank] = self.cores[rank].finish(self.cpu[rank], self.model.stretch(work))

    def send(self, rank, cost):
        """Returns when the first byte arrives."""
        core, port = self.cores[rank], self.send_port[rank]
        if self.queues:
            handed_over = core.finish(self.cpu[rank], cost.overhead)
            start = leaves = max(handed_over, port)
        else:
            start = max(self.cpu[rank], port)
            handed_over = leaves = core.finish(start, cost.overhead)
        self.send_port[rank] = start + cost.gap
        self.cpu[rank] = core.finish(handed_over, cost.sending)
        return leaves + cost.latency

    def receive(self, rank, cost, arrival):
        """Returns when the CPU turns to the message."""
        if self.queues:
            begins = max(self.receive_port[rank], arrival)
            start, after = max(self.cpu[rank], begins + cost.streaming), 0
        else:
            start = begins = max(self.cpu[rank], self.receive_port[rank], arrival)
            after = cost.streaming
        self.receive_port[rank] = begins + cost.gap
        self.cpu[rank] = self.cores[rank].finish(start, cost.handling) + after
        return start

    def round(self, messages, collective):
        crowd = self.prices.crowd(messages)
        price = functools.cache(lambda *kind: self.prices.cost(*kind, crowd, collective))
        costs = [price(self.prices.near(*each[:2]), *each[2:]) for each in messages]
        posted = list(self.cpu)
        arrivals = [self.send(each[0], cost) for each, cost in zip(messages, costs, strict=True)]
        for index, (_, receiver, size, _) in enumerate(messages):
            if self.queues and size > self.S:
                arrivals[index] = max(arrivals[index], posted[receiver])
        matches = [
            self.receive(each[1], cost, at)
            for each, cost, at in zip(messages, costs, arrivals, strict=True)
        ]
        for (sender, _, size, _), matched in zip(messages, matches, strict=True):
            if size > self.S:
                self.cpu[sender] = max(self.cpu[sender], matched)


def rounds_of(program, phase):
    """Each message is its sender, its receiver, its size, and whether the receiver reduces it."""
    rounds = {}
    for k, *message in program.messages(phase).tolist():
        rounds.setdefault(k, []).append(tuple(message))
    return list(rounds.values())


def simulate(study):
    """The finish times, stolen times and iteration ends, in picoseconds."""
    ranks = Ranks(study)
    count = study.machine.ranks
    program = study.app._program(count, study.machine._lowering())
    ends = []
    for iteration in range(study.app.iterations):
        for phase, line in enumerate(study.app._phases()):
            if line.startswith("compute"):
                for rank in range(count):
                    ranks.compute(rank, program.compute_time(study.seed, phase, rank, iteration))
            for messages in rounds_of(program, phase):
                ranks.round(messages, not line.startswith("halo"))
        ends.append(max(ranks.cpu))
    stolen = [core.stolen(t) for core, t in zip(ranks.cores, ranks.cpu, strict=True)]
    return ranks.cpu, stolen, ends
