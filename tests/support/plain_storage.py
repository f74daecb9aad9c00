"""The rules of the online policies, in plain Python. With fractions it is exact."""

import math
from fractions import Fraction


class _Job:
    def __init__(self, job, index, platform, number):
        count = job.instances or len(job.compute if type(job.compute) is tuple else job.volume)
        self.compute, self.volume = (
            [number(x) for x in (values if type(values) is tuple else [values] * count)]
            for values in (job.compute, job.volume)
        )
        self.index, self.nodes = index, job.nodes
        self.release = self.last_end = number(job.release)
        self.cap = job.nodes * number(platform.node_bandwidth)
        buffer = platform.burst_buffer
        if limit := buffer.bandwidth if buffer else platform.bandwidth:
            self.cap = min(self.cap, number(limit))
        self.done = self.work = self.ideal = self.rate = 0
        self.asks_at, self.left = self.release + self.compute[0], None

    def end_transfer(self, now):
        self.work += self.compute[self.done]
        self.ideal += self.compute[self.done] + self.volume[self.done] / self.cap
        self.done, self.last_end, self.left, self.rate = self.done + 1, now, None, 0
        if self.done < len(self.compute):
            self.asks_at = now + self.compute[self.done]


def _order(policy, job, now):
    later = policy.startswith("priority-") and job.left == job.volume[job.done]
    name = policy.removeprefix("priority-")
    if name == "round-robin":
        return later, job.last_end, job.index
    progress = job.ideal / (now - job.release)
    gamma = {"min-dilation": math.inf, "max-sys-eff": 0}.get(name)
    if progress < (Fraction(name.removeprefix("min-max-")) if gamma is None else gamma):
        return later, 0, progress, job.index
    return later, 1, -job.nodes * job.work / (now - job.release), job.index


def finish_times(platform, described, policy, number=Fraction):
    jobs = [_Job(job, index, platform, number) for index, job in enumerate(described)]
    drain, buffer = number(platform.bandwidth), platform.burst_buffer
    capacity = buffer.capacity if buffer else 0
    now = level = 0

    def takes(count):
        return drain / (1 + number(platform.interference) * max(count - 1, 0))

    def offered(count):
        return takes(count) if level == capacity else number(buffer.bandwidth or 1e30)

    while True:
        for job in jobs:
            if job.asks_at is not None and job.asks_at <= now:
                job.asks_at, job.left = None, job.volume[job.done]
            if job.left is not None and job.left <= (number is float) * 1e-9 * job.cap:
                job.end_transfer(now)
        wanting = [job for job in jobs if job.left is not None]
        if policy == "fair" and wanting:
            each = offered(len(wanting)) / sum(job.nodes for job in wanting)
            each = min(number(platform.node_bandwidth), each)
            for job in wanting:
                job.rate = job.nodes * each
        else:
            ahead = []
            for job in sorted(wanting, key=lambda job: _order(policy, job, now)):
                job.rate = max(min(job.cap, offered(len(ahead) + 1) - sum(ahead)), 0)
                ahead += [job.rate] if job.rate else []
        events = [job.asks_at - now for job in jobs if job.asks_at is not None]
        events += [job.left / job.rate for job in wanting if job.rate]
        if not events:
            return [job.last_end for job in jobs]
        rates = [job.rate for job in wanting if job.rate]
        held_back = level == capacity and len(rates) < len(wanting)
        filling = sum(rates) - takes(len(rates)) if buffer and not held_back else 0
        passed = min(events + ([(capacity - level) / filling] if filling > 0 else []))
        now, level = now + passed, max(level + filling * passed, 0)
        for job in wanting:
            job.left -= job.rate * passed
