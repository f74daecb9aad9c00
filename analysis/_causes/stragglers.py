"""Finds the stages and workers that hold a training job up, by running it with the rest even."""

import dataclasses
import functools
import statistics
from collections.abc import Iterable, Iterator
from typing import ClassVar, Literal

import numpy as np

from detour._base.units import readable_time
from detour._engines.run import run_silently
from detour._model.apps import BSP, App
from detour._model.experiment import Experiment
from detour._model.networks import LogGOPS
from detour._model.training import Length, Training
from detour._model.training_trace import TrainingTrace
from detour._results.detours import silent, slow_kinds
from detour._results.result import ratio
from detour.analysis._evt.samples import Floats

_LEAST_SLOWDOWN = 1.01
# So many standard errors set a measured worker apart from chance, even among thousands.
_ERRORS = 4
_MOST_TRIED = 16
_MOST_LISTED = 3

Ranks = tuple[int, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Straggler:
    """A stage, a replica or workers that hold a training job up.

    Attributes:
        stage: That of all its ranks, or None if they are in several.
        replica: The same for the replica, which a trace calls `dp_rank`.
        load: How many times as long its own work takes as that of its peers.
        slowdown: How many times as long an even job takes once this part has its own times. For
            `Slow` workers, how many times as long the job takes with them as without.
    """

    name: str
    kind: Literal["stage", "replica", "worker"]
    stage: int | None
    replica: int | None
    load: float
    slowdown: float
    ranks: Ranks = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Balance:
    """How a training job's work is spread. Times are seconds, without noise.

    Attributes:
        stragglers: The parts at fault, the costliest first.
        even_step: The mean step if every pass took the mean time.
        stages: For each stage: how many times as long the even job takes once that stage has its
            own times.
    """

    stragglers: tuple[Straggler, ...]
    even_step: float
    stages: tuple[float, ...]

    def _sentences(self) -> list[str]:
        said = [
            f"At fault: {each.name}, whose work takes {each.load:.2f} times as long as its peers'. "
            f"That alone makes a step {each.slowdown - 1:.1%} longer."
            for each in self.stragglers
        ] or ["No stage or worker is at fault."]
        return [
            *said,
            f"With even work and no noise, a step takes {readable_time(self.even_step)}.",
        ]


class _Job:
    """A job without noise, in which some ranks keep their own times and the others are even.

    Attributes:
        loads: By stage and rank: the time of its own work, over that of the same work made even.
        errors: Their standard errors.
        least_load: So many times as much work as its peers' makes a part a suspect.
    """

    loads: Floats
    errors: Floats
    least_load: ClassVar[float]

    def __init__(self, study: Experiment, stages: int, tensor: int, workers: int | None) -> None:
        self.study, self._tensor, self._workers = study, tensor, workers
        self.grid = np.arange(study.machine.ranks).reshape(stages, -1)
        self._steps: dict[str, float] = {}

    def keeping(self, ranks: Ranks) -> App:
        raise NotImplementedError

    def step(self, ranks: Iterable[int], source: int | None = None) -> float:
        """The mean step if these ranks keep their times, with one of the noise sources or none."""
        noise = [s if i == source else silent(s) for i, s in enumerate(self.study.noise)]
        app = self.keeping(tuple(ranks))
        if (key := repr((app, source))) not in self._steps:
            study = self.study._alone().replace(app=app, noise=() if source is None else noise)
            result = run_silently(study, self._workers, baseline=False, progress=False)
            self._steps[key] = float(result.intervals.mean())
        return self._steps[key]

    def slowdown(self, ranks: Iterable[int]) -> float:
        return ratio(self.step(ranks), self.step(())) or 1

    def stage(self, stage: int, load: float, slowdown: float) -> Straggler:
        last = " (the last)" if stage == len(self.grid) - 1 else ""
        return Straggler(
            name=f"stage {stage}{last}",
            kind="stage",
            stage=stage,
            replica=None,
            load=load,
            slowdown=slowdown,
            ranks=tuple(self.grid[stage].tolist()),
        )

    def part(self, ranks: Ranks, load: float, slowdown: float) -> Straggler:
        """Names the ranks after the largest thing that they make up."""
        count, width = self.grid.shape
        stages = {rank // width for rank in ranks}
        replicas = {rank % width // self._tensor for rank in ranks}
        stage, replica = (min(each) if len(each) == 1 else None for each in (stages, replicas))
        if stage is not None and len(ranks) == width > 1:
            return self.stage(stage, load, slowdown)
        places = (("stage", stage), ("replica", replica))
        where = ", ".join(f"{word} {number}" for word, number in places if number is not None)
        is_replica = replica is not None and count > 1 and len(ranks) == count * self._tensor
        listed = ", ".join(map(str, ranks[:_MOST_LISTED])) + ", …" * (len(ranks) > _MOST_LISTED)
        name = f"the set of {len(ranks):,} workers at ranks {listed}"
        name = f"the worker at rank {listed}" if len(ranks) == 1 else name
        return Straggler(
            name=where if is_replica else name + f" ({where})" * bool(where),
            kind="replica" if is_replica else "worker",
            stage=stage,
            replica=replica,
            load=load,
            slowdown=slowdown,
            ranks=ranks,
        )


@functools.lru_cache(maxsize=1024)
def _mean(time: Length) -> float:
    return time if isinstance(time, float) else BSP(time, 1)._program(1).typical_compute(1) / 1e12


class _Described(_Job):
    """Each time is its mean, so one step tells all."""

    least_load = 1.01

    def __init__(self, study: Experiment, app: Training, workers: int | None) -> None:
        super().__init__(study, app.pipeline, app.tensor, workers)
        names = ("forward", "backward", "optimizer")
        self._app = app.replace(iterations=1)
        self._means = {name: np.array(list(map(_mean, app._times(name)))) for name in names}
        forward, backward, optimizer = self._means.values()
        work = app.microbatches * (forward + backward) + optimizer
        self.loads = np.broadcast_to((work / (work.mean() or 1))[:, None], self.grid.shape)
        self.errors = np.zeros(self.grid.shape)

    def keeping(self, ranks: Ranks) -> App:
        kept = np.isin(self.grid[:, 0], ranks)
        times = {
            name: np.where(kept, own, statistics.mean(own.tolist()))
            for name, own in self._means.items()
        }
        return self._app.replace(**times)


class _Replayed(_Job):
    # The healthy parts of a real job differ by a few percent.
    least_load = 1.05

    def __init__(self, study: Experiment, app: TrainingTrace, workers: int | None) -> None:
        # The network adds nothing to a replay, so there is no need to wait for SST.
        machine = study.machine.replace(network=LogGOPS(0, 0, 0, 0))
        super().__init__(study.replace(machine=machine), app.pipeline, 1, workers)
        self._app, job, lengths = app, app._job, app._lengths()
        alike = job.worker * (job.kind.max() + 1) + job.kind
        means = np.bincount(alike, lengths)[alike] / np.bincount(alike)[alike]
        own, even, variance = (
            np.bincount(job.worker, values).reshape(self.grid.shape)
            for values in (lengths, job.typical, (lengths - means) ** 2)
        )
        self.loads, self.errors = own / even.clip(1e-12), np.sqrt(variance) / even.clip(1e-12)

    def keeping(self, ranks: Ranks) -> App:
        app = self._app
        return app.replace(even=True, keep=sorted({*ranks} & {*app.keep}) if app.even else ranks)


def _against_peers(loads: Floats, errors: Floats, least: float) -> tuple[Floats, np.ndarray, int]:
    """Each load over the middle one, whether it stands out, and which that middle one is."""
    middle = int(np.argsort(loads)[(len(loads) - 1) // 2])
    relative = loads / max(loads[middle], 1e-12)
    is_sure = loads - loads[middle] > _ERRORS * np.hypot(errors, errors[middle])
    return relative, is_sure & (relative >= least), middle


def _with_more_work(job: _Job) -> Iterator[Straggler]:
    """Workers are set against those of their stage, and a stage's middle worker against others'."""
    against = functools.partial(_against_peers, least=job.least_load)
    relative, stands_out, middles = map(
        np.array, zip(*map(against, job.loads, job.errors), strict=True)
    )
    stages = np.arange(len(job.grid))
    loads, is_long, _ = against(job.loads[stages, middles], job.errors[stages, middles])
    for stage in np.flatnonzero(is_long).tolist():
        usual = job.grid[stage][~stands_out[stage]].tolist()
        yield job.stage(stage, float(loads[stage]), job.slowdown(usual))
    whole = stands_out.all(axis=0)
    parts = [*job.grid.T[whole], *job.grid[stands_out & ~whole][:, None]]
    parts.sort(key=lambda ranks: -job.loads.flat[ranks].max())
    for ranks in parts[:_MOST_TRIED]:
        own = tuple(ranks.tolist())
        yield job.part(own, float(relative.flat[ranks].mean()), job.slowdown(own))


def _slow(job: _Job) -> Iterator[Straggler]:
    if (kinds := slow_kinds(job.study)) is None:
        return
    everyone = range(len(kinds))
    for index, source in enumerate(job.study.noise):
        ranks = tuple(np.flatnonzero(kinds == index).tolist())
        if ranks and source._singles_out and len(ranks) < len(kinds):
            slowdown = ratio(job.step(everyone, index), job.step(everyone)) or 1
            yield job.part(ranks, 1 / (1 - source.cpu_share), slowdown)


def is_training(app: App) -> bool:
    return isinstance(app, Training | TrainingTrace)


def balance_of(study: Experiment, workers: int | None) -> Balance | None:
    """None for an application that is no training job."""
    job: _Job
    if isinstance(study.app, Training):
        job = _Described(study, study.app, workers)
    elif isinstance(study.app, TrainingTrace):
        job = _Replayed(study, study.app, workers)
    else:
        return None
    found = [s for s in (*_with_more_work(job), *_slow(job)) if s.slowdown >= _LEAST_SLOWDOWN]
    return Balance(
        stragglers=tuple(sorted(found, key=lambda each: -each.slowdown)),
        even_step=job.step(()),
        stages=tuple(job.slowdown(ranks) for ranks in job.grid.tolist()),
    )
