"""Finds who waits for whom in a training trace, and how long each operation itself takes."""

import dataclasses
from pathlib import Path

import numpy as np

from detour._base.errors import DetourError
from detour._base.units import readable_time
from detour._readers.tables.table import Floats
from detour._readers.training.rows import Rows, Wholes, read_rows

_PASSES = ("forward-compute", "backward-compute")
# For each type: the one that it pairs with, and how many stages further on that is.
_TRANSFERS = {
    "forward-send": ("forward-recv", 1),
    "forward-recv": ("forward-send", -1),
    "backward-send": ("backward-recv", -1),
    "backward-recv": ("backward-send", 1),
}
_IN_STAGE = ("params-all-gather", "grads-reduce-scatter", "grads-all-reduce")
_EMBEDDING, _CLIP = "embedding-grads-all-reduce", "optimizer-clip-main-grad"
_LOCAL = ("layernorm-grads-all-reduce",)
_OF_MESSAGES = ("send", "recv", "reduce", "gather", "scatter", "broadcast", "all-to-all")
# Clocks may disagree by this share of a step, and in any case by so many seconds.
_MOST_SKEW, _USUAL_SKEW = 0.01, 0.001
# The kinds of `WorkerStep` in motifs/training/recorded_steps.hpp.
_WORK, _ANNOUNCE, _AWAIT, _JOIN, _END_STEP = range(5)


@dataclasses.dataclass(frozen=True)
class Job:
    """A recorded job. A call is an operation, or transfers that start together. Times are seconds.

    Attributes:
        steps: Their numbers in the trace.
        worker: Of each call: `stage * replicas + replica`.
        kind: Of each call, as a number.
        own: Each call's length without its waiting.
        typical: That of its kind.
        skew: The most by which a worker's operations end before they can begin, in a mean step.
        unmodelled: The types that seem to communicate, and count as local.
    """

    replicas: int
    stages: int
    steps: tuple[int, ...]
    step_times: tuple[float, ...]
    worker: Wholes
    kind: Wholes
    own: Floats
    typical: Floats
    skew: float
    unmodelled: tuple[str, ...]
    _program: Wholes

    def packed(self, lengths: Floats) -> Wholes:
        """What the engines replay, with these lengths for the calls."""
        program = self._program.copy()
        program[program[:, 1] == _WORK, 2] = np.rint(lengths * 1e12)
        return program.ravel()


def _changes(*columns: Wholes | Floats) -> np.ndarray:
    """Whether each row differs from the one before it."""
    return np.concatenate(([True], np.any([c[1:] != c[:-1] for c in columns], axis=0)))


def _grouped(*columns: Wholes | Floats) -> Wholes:
    """A number from 0 on for each row, which equal rows share. They rise with the first column."""
    order = np.lexsort(columns[::-1])
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(_changes(*(column[order] for column in columns))) - 1
    return numbers


def _largest(values: Floats, groups: Wholes) -> Floats:
    """Of each group."""
    found = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(found, groups, values)
    return found


def _turns(groups: Wholes, times: Floats) -> Wholes:
    """How many of its group come before each row."""
    order = np.lexsort((times, groups))
    turns = np.empty_like(groups)
    turns[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return turns


class _Operations:
    def __init__(self, path: Path, rows: Rows) -> None:
        self.path, self.rows = path, rows
        self.replicas, self.stages = int(rows.replica.max()) + 1, int(rows.stage.max()) + 1
        self.workers = self.replicas * self.stages
        self.worker = rows.stage * self.replicas + rows.replica
        self.steps, self.step = np.unique(rows.step, return_inverse=True)
        self.is_transfer = self.are(*_TRANSFERS)
        self.end = rows.start + rows.duration

    def are(self, *names: str) -> np.ndarray:
        return np.array([kind in names for kind in self.rows.kinds])[self.rows.kind]

    def name(self, worker: int) -> str:
        return f"dp_rank {worker % self.replicas} and stage {worker // self.replicas}"

    def require_all_workers(self) -> None:
        def first_gap(workers: Wholes) -> int:
            found = np.unique(workers)
            return int(np.count_nonzero(found == np.arange(len(found))))

        if (missing := first_gap(self.worker)) < self.workers:
            raise DetourError(
                f"{self.path}: the worker with {self.name(missing)} is missing. A job of "
                f"{self.replicas:,} replicas and {self.stages:,} stages needs all its "
                f"{self.workers:,} workers. Add its rows, or keep only whole replicas and number "
                "them and the stages from 0."
            )
        present = np.unique(self.step * self.workers + self.worker)
        if (missing := first_gap(present)) < self.workers * len(self.steps):
            raise DetourError(
                f"{self.path}: the worker with {self.name(missing % self.workers)} is missing in "
                f"step {self.steps[missing // self.workers]}. Add its rows, or remove that step."
            )
        present = np.unique((self.step * self.workers + self.worker)[self.are(*_PASSES)])
        if (missing := first_gap(present)) < self.workers * len(self.steps):
            raise DetourError(
                f"{self.path}: the worker with {self.name(missing % self.workers)} has no "
                f"{' or '.join(_PASSES)} in step {self.steps[missing // self.workers]}. Add those "
                "rows, or remove that step."
            )

    def require_distinct(self) -> None:
        rows = self.rows
        apart = np.where(self.are(*_TRANSFERS, *_PASSES), 0, rows.start)
        same = _grouped(self.step, self.worker, rows.kind, rows.number, apart)
        if (turns := _turns(same, rows.start)).any():
            row = int(np.argmax(turns > 0))
            raise DetourError(
                f"{rows.place(row)}: the worker with {self.name(int(self.worker[row]))} has this "
                f"{rows.kinds[rows.kind[row]]} twice in step {rows.step[row]}. Remove one, and of "
                "each tensor group keep one rank."
            )

    def transfers(self) -> tuple[Wholes, Wholes]:
        """For each row that is one: its peer, and a number that it shares with its other end."""
        rows, which = self.rows, self.is_transfer
        ways = np.array([_TRANSFERS.get(kind, ("", 0))[1] for kind in rows.kinds])[rows.kind]
        # With several model chunks on each worker, the last stage sends on to the first.
        peer = (self.worker + ways * self.replicas) % self.workers
        sends = self.are("forward-send", "backward-send")
        sender = np.where(sends, self.worker, peer)
        forward = self.are("forward-send", "forward-recv").astype(np.int64)
        pair = _grouped(which.astype(np.int64), self.step, sender, forward, rows.number)
        if (alone := which & (np.bincount(pair)[pair] != 2)).any():
            row = int(np.argmax(alone))
            kind = rows.kinds[rows.kind[row]]
            other, way = _TRANSFERS[kind]
            stage = rows.stage[row] + way
            if stage < 0 or (stage == self.stages and not self._wraps()):
                remedy = f"Stage {stage} is missing. Add its workers, and number stages from 0."
            else:
                remedy = (
                    f"Add it to the worker with {self.name(int(peer[row]))}, or remove the step."
                )
            raise DetourError(
                f"{rows.place(row)}: in step {rows.step[row]}, no {other} has the seq_id "
                f"{rows.number[row]} of this {kind}. {remedy}"
            )
        return peer, pair

    def _wraps(self) -> bool:
        return bool((self.are("forward-recv") & (self.rows.stage == 0)).any())

    def collectives(self) -> tuple[Wholes, Wholes, Wholes, Wholes]:
        """For each row: its group's first worker, stride and size, and a number that they share."""
        rows, span = self.rows, (self.stages - 1) * self.replicas
        cases = [self.are(*_IN_STAGE), self.are(_EMBEDDING) & (span > 0), self.are(_CLIP)]
        first = np.select(cases, [rows.stage * self.replicas, rows.replica, 0], self.worker)
        stride = np.where(cases[1], span, 1)
        size = np.select(cases, [self.replicas, 2, self.workers], 1)
        if (stray := (self.worker - first) % stride != 0).any():
            raise DetourError(
                f"{rows.place(int(np.argmax(stray)))}: only the first and the last stage have an "
                f"{_EMBEDDING}. Remove the row, or give it another optype."
            )
        turn = _turns(_grouped(self.step, self.worker, rows.kind), rows.start)
        group = _grouped(self.step, rows.kind, first, turn)
        if (short := np.bincount(group)[group] != size).any():
            row = int(np.argmax(short))
            members = first[row] + stride[row] * np.arange(size[row])
            absent = int(np.setdiff1d(members, self.worker[group == group[row]])[0])
            raise DetourError(
                f"{rows.place(row)}: the worker with {self.name(absent)} is missing from this "
                f"{rows.kinds[rows.kind[row]]} of step {rows.step[row]}. Add its row, or remove "
                "that step."
            )
        return first, stride, size, group

    def checked_skew(self, meeting: Wholes, all_there: Floats, step: float) -> float:
        """Refuses an operation that ends well before one that it needs starts. See `Job.skew`."""
        rows = self.rows
        # A send may leave its data in a buffer.
        early = np.where(self.are("forward-send", "backward-send"), 0, all_there - self.end).clip(0)
        row = int(np.argmax(early))
        if early[row] > max(_MOST_SKEW * step, _USUAL_SKEW):
            other = int(np.argmax(np.where(meeting == meeting[row], rows.start, -np.inf)))
            own, needed = (
                f"{rows.kinds[rows.kind[each]]} of the worker with {self.name(self.worker[each])}"
                for each in (row, other)
            )
            raise DetourError(
                f"{rows.place(row)}: in step {rows.step[row]}, this {own} ends "
                f"{readable_time(early[row], 3)} before the start of the {needed}, which it waits "
                "for. Shift start_ts so that all workers share a clock. If start_ts or duration is "
                "not in seconds, name its unit, as in 'start_ts (ms)'."
            )
        return float(np.bincount(self.worker, early).max() / len(self.steps))

    def calls(self) -> Wholes:
        """Each row's call. They count through each worker's steps in the order of their starts."""
        alone = np.where(self.is_transfer, -1, np.arange(len(self.worker)))
        fused = _grouped(self.worker, self.step, self.rows.start, alone)
        end = _largest(self.end, fused)[fused]
        return _grouped(self.worker, self.step, self.rows.start, end, fused)


def _typical(rows: Rows, own: Floats) -> Floats:
    """Stragglers add to the total of the passes, which even work keeps. Others are outliers."""
    middles = [
        (np.mean if name in _PASSES else np.median)(own[rows.kind == kind])
        for kind, name in enumerate(rows.kinds)
    ]
    return np.array(middles)[rows.kind]


def read_job(path: Path) -> Job:
    rows = read_rows(path)
    if not set(_PASSES) & set(rows.kinds):
        raise DetourError(
            f"{path}: it has no operation of a pass, but such as {rows.kinds[0]!r:.60}. Give "
            f"those the optypes {' and '.join(_PASSES)}."
        )
    ops = _Operations(path, rows)
    ops.require_all_workers()
    ops.require_distinct()
    peer, pair = ops.transfers()
    first, stride, size, group = ops.collectives()
    call = ops.calls()
    meeting = np.where(ops.is_transfer, 2 * pair, 2 * group + 1)
    all_there = _largest(rows.start, meeting)[meeting]
    step_times = _largest(ops.end, ops.step) + _largest(-rows.start, ops.step)
    skew = ops.checked_skew(meeting, all_there, float(np.median(step_times)))
    # Workers' clocks differ a little, so an operation can seem to end before it can begin.
    own = (_largest(ops.end, call) - _largest(all_there, call)).clip(0)
    # Within a call the rows go by their type, so that the order of the file changes nothing.
    in_order = np.lexsort((rows.number, rows.kind, call))
    heads = in_order[_changes(call[in_order])]
    lasts = heads[np.append(_changes(ops.worker[heads], ops.step[heads])[1:], True)]

    # Both ends of a transfer announce themselves, each under a number of its own.
    sends = ops.are("forward-send", "backward-send")
    number = 2 * _grouped(rows.number, ops.are("forward-send", "forward-recv").astype(np.int64))
    moved, joined, nothing = in_order[ops.is_transfer[in_order]], np.flatnonzero(size > 1), 0 * call
    parts = [
        (_ANNOUNCE, moved, number + sends, peer),
        (_AWAIT, moved, number + ~sends, peer),
        (_JOIN, joined, size, first),
        (_WORK, heads, nothing, nothing),
        (_END_STEP, lasts, nothing, nothing),
    ]
    program = np.concatenate(
        [
            np.column_stack((ops.worker, nothing + kind, amount, other, stride, rows.step))[which]
            for kind, which, amount, other in parts
        ]
    )
    order = np.argsort(np.concatenate([call[part[1]] for part in parts]), kind="stable")
    known = {*_TRANSFERS, *_IN_STAGE, _EMBEDDING, *_LOCAL}
    return Job(
        replicas=ops.replicas,
        stages=ops.stages,
        steps=tuple(ops.steps.tolist()),
        step_times=tuple(step_times.tolist()),
        worker=ops.worker[heads],
        kind=rows.kind[heads],
        own=own,
        typical=_largest(_typical(rows, own[call]), call),
        skew=skew,
        unmodelled=tuple(
            kind for kind in rows.kinds if kind not in known if any(w in kind for w in _OF_MESSAGES)
        ),
        _program=program[order],
    )
