"""The node model's rules, applied one picosecond at a time. It shares no code with the product."""

import collections
import dataclasses
from fractions import Fraction


@dataclasses.dataclass
class Guest:
    """An enclave: its releases as {time: work}, or None if it always has work."""

    releases: dict | None
    period: int = 0
    budget: int = 0

    def __post_init__(self):
        self.pieces = collections.deque()
        self.left = 0
        self.timeline = set()
        self.ran, self.latencies, self.delays, self.backlogs = 0, [], [], []

    def ready(self):
        return self.releases is None or bool(self.pieces)


def first_come(guests, t):
    return min((g for g in guests if g.ready()), key=lambda g: g.pieces[0]["at"], default=None)


def earliest_deadline(origin):
    def pick(guests, t):
        for guest in guests:
            if (t - origin) % guest.period == 0:
                guest.left = guest.budget
        able = [g for g in guests if g.ready() and g.left > 0]
        return min(able, key=lambda g: g.period - (t - origin) % g.period, default=None)

    return pick


class Servers:
    """SCHED_DEADLINE as the kernel's manual gives it, with a tick at each multiple of `tick`."""

    def __init__(self, tick=1):
        self.tick, self.running, self.awake = tick, None, set()
        self.deadlines = collections.defaultdict(lambda: -(10**9))

    def __call__(self, guests, t):
        able = []
        for i, guest in enumerate(guests):
            if not guest.ready():
                self.awake.discard(i)
                continue
            unchecked = self.running == i and t % self.tick != 0
            if not unchecked and guest.left <= 0 and t >= self.deadlines[i]:
                while guest.left <= 0:
                    guest.left += guest.budget
                    self.deadlines[i] += guest.period
                if self.deadlines[i] < t:
                    guest.left, self.deadlines[i] = guest.budget, t + guest.period
            too_fast = guest.left * guest.period > (self.deadlines[i] - t) * guest.budget
            if i not in self.awake and too_fast:
                guest.left, self.deadlines[i] = guest.budget, t + guest.period
            self.awake.add(i)
            able += [i] if unchecked or guest.left > 0 else []
        self.running = min(able, key=self.deadlines.get, default=None)
        return None if self.running is None else guests[self.running]


class Turns:
    """Fair shares by virtual time. With `origins`, each guest has a quota from then on."""

    def __init__(self, weight, least, origins=None):
        self.weight, self.least, self.origins = weight, least, origins
        self.own, self.times = Fraction(0), collections.defaultdict(Fraction)
        self.running, self.age, self.goal, self.able = None, None, 0, []

    def _goes_on(self):
        if self.age is None:
            return False
        behind = (self.own if self.running is None else self.times[self.running]) < self.goal
        return self.age < self.least or (behind and not (self.origins and self.running is not None))

    def __call__(self, guests, t):
        before, self.able = self.able, []
        for i, guest in enumerate(guests):
            if self.origins and (t - self.origins[i]) % guest.period == 0:
                guest.left = min(guest.left + guest.budget, guest.budget)
            allowed = not self.origins or guest.left > 0 or (self.running == i and self._goes_on())
            self.able += [i] if guest.ready() and allowed else []
            if i not in before or i not in self.able:
                self.times[i] = max(self.times[i], self.own)
            if i in self.able and i not in before and self.running is None:
                self.goal = 0
        if not self.able:
            self.running, self.age = None, None
        elif not self._goes_on() or self.running not in (None, *self.able):
            next_one = min(self.able, key=self.times.get)
            self.running = next_one if self.times[next_one] <= self.own else None
            self.age, self.goal = 0, max(self.own, self.times[next_one])
        if self.age is not None:
            self.age += 1
        if self.running is None:
            self.own += Fraction(1, 1024)
            return None
        self.times[self.running] += Fraction(1, self.weight)
        return guests[self.running]


def _run(guest, t):
    guest.left -= 1
    guest.ran += t >= 0
    guest.timeline.add(t)
    if guest.releases is None:
        return
    piece = guest.pieces[0]
    if "began" not in piece:
        piece["began"] = t
        if t >= 0:
            guest.latencies.append(t - piece["at"])
    piece["left"] -= 1
    if piece["left"] == 0:
        guest.pieces.popleft()
        if t >= 0:
            guest.delays.append(t + 1 - piece["began"] - piece["work"])


def free_ticks(noise, guests, pick, begin, end, switch=0):
    """For each picosecond from 0 to `end`, whether the application may have it."""
    waiting, chosen = 0, None
    free = []
    for t in range(begin, end):
        for guest in guests:
            if work := (guest.releases or {}).get(t):
                guest.pieces.append({"at": t, "work": work, "left": work})
        last, chosen = chosen, pick(guests, t)
        if last is not None and chosen is None:
            waiting += switch
        if t >= 0:
            for guest in guests:
                backlog = sum(piece["left"] for piece in guest.pieces)
                guest.backlogs.append((backlog, backlog - (chosen is guest) / 2))
        if chosen is not None:
            _run(chosen, t)
            waiting += 1
        waiting += sum(releases.get(t, 0) for releases in noise)
        if t >= 0:
            free.append(waiting == 0)
        waiting = max(waiting - 1, 0)
    return free


def finish(free, start, work):
    """When the work ends, or None if that is beyond the ticks."""
    t = start
    while work and t < len(free):
        work -= free[t]
        t += 1
    return None if work else t


def region(frees, speeds, start, work, dynamic):
    """When threads end `work` each. `speeds(thread, t)` is in parts of 2**48."""
    threads = range(len(frees))
    ends = []
    for crew in [threads] if dynamic else [[thread] for thread in threads]:
        t, left = start, work * len(crew) * 2**48
        while left > 0:
            if t >= len(frees[0]):
                return None
            left -= sum(speeds(thread, t) for thread in crew if frees[thread][t])
            t += 1
        ends.append(t)
    return max(ends)


def halved(noise, begin, end, odd):
    """Every second picosecond in which a hardware thread works off that noise."""
    busy, lost = odd, {}
    shifted = [{t - begin: work for t, work in each.items()} for each in noise]
    for t, free in enumerate(free_ticks(shifted, [], first_come, 0, end - begin), begin):
        busy += not free
        if not free and busy % 2 == 0:
            lost[t] = 1
    return lost
