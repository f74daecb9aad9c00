"""Finds the stages and workers that hold a training job up, by running it with the rest even."""

import dataclasses
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

import numpy as np

from detour._base.units import readable_time
from detour._engines.run import run_silently
from detour._model.apps import App
from detour._model.distributions import Distribution
from detour._model.experiment import Experiment
from detour._model.networks import LogGOPS
from detour._model.sources import Source
from detour._model.training import Training
from detour._model.training_trace import TrainingTrace
from detour._results.result import Result, ratio
from detour.analysis._causes.aimed_noise import MOST_TRIED, Ranks, beside_enclaves, struck_ranks
from detour.analysis._causes.standing_out import Loads, standing_out

_LEAST_SLOWDOWN = 1.01
_MOST_LISTED = 3


@dataclasses.dataclass(frozen=True, kw_only=True)
class Straggler:
    """A stage, a replica or workers that hold a training job up.

    Attributes:
        stage: That of all its ranks, or None if they are in several.
        replica: The same for the replica, which a trace calls `dp_rank`.
        load: How many times as long its own work takes as that of its peers.
        slowdown: How many times as long an even job takes once this part has its own times. For
            noisy or `Slow` workers, how many times as long the job takes as with sound ones.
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
        step: The mean step.
        even_step: The mean step if every pass took the mean time.
        stages: For each stage: how many times as long the even job takes once that stage has its
            own times.
    """

    stragglers: tuple[Straggler, ...]
    step: float
    even_step: float
    stages: tuple[float, ...]

    def _sentences(self) -> list[str]:
        said = [
            f"At fault: {each.name}, {_how(each.load)}. "
            f"That alone makes a step {each.slowdown - 1:.1%} longer."
            for each in self.stragglers
        ]
        even = f"With even work and no noise, a step takes {readable_time(self.even_step)}."
        if self.step <= _LEAST_SLOWDOWN * self.even_step:
            return [*(said or ["No stage or worker is at fault."]), even]
        uneven = f"Uneven work makes a step {self.step / self.even_step - 1:.1%} longer in all"
        return [*said, uneven + ("." if said else ", but no one stage or worker stands out."), even]


def _how(load: float) -> str:
    if load < _LEAST_SLOWDOWN:
        return "whose work is less steady than its peers'"
    return f"whose work takes {load:.2f} times as long as its peers'"


class _Job:
    """A job without noise, in which some ranks keep their own times and the others are even.

    Attributes:
        loads: By stage and rank.
        unsteady: The stages that draw times which other stages have fixed.
    """

    loads: Loads
    unsteady: frozenset[int] = frozenset()

    def __init__(self, study: Experiment, stages: int, tensor: int, workers: int | None) -> None:
        self.study, self._tensor, self._workers = study, tensor, workers
        self.grid = np.arange(study.machine.ranks).reshape(stages, -1)
        self._steps: dict[str, float] = {}

    def keeping(self, ranks: Ranks) -> App:
        raise NotImplementedError

    def _step(self, app: App, noise: Sequence[Source] = ()) -> float:
        if (key := repr((app, noise))) not in self._steps:
            study = self.study._alone().replace(app=app, noise=noise)
            result = run_silently(study, self._workers, baseline=False, progress=False)
            self._steps[key] = float(result.intervals.mean())
        return self._steps[key]

    def step(self, ranks: Iterable[int]) -> float:
        """The mean step if these ranks keep their times."""
        return self._step(self.keeping(tuple(ranks)))

    def step_under(self, noise: Sequence[Source]) -> float:
        return self._step(self.study.app, noise)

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


class _Described(_Job):
    """A law counts by its mean, except in a stage that draws where another does not."""

    def __init__(self, study: Experiment, app: Training, workers: int | None) -> None:
        super().__init__(study, app.pipeline, app.tensor, workers)
        self._app, self._own, self._even = app, {}, {}
        work = np.zeros(app.pipeline)
        counts = {"forward": app.microbatches, "backward": app.microbatches, "optimizer": 1}
        for name, count in counts.items():
            times, draws = app._times(name), count * app.iterations * self.grid.shape[1]
            means = [t._mean_of(draws) if isinstance(t, Distribution) else t for t in times]
            drawn = {stage for stage, t in enumerate(times) if isinstance(t, Distribution)}
            drawn = drawn if len(drawn) < app.pipeline else set()
            self.unsteady |= drawn
            self._own[name], self._even[name] = times if drawn else means, statistics.mean(means)
            work += count * np.array(means)
        total = np.broadcast_to((work / (work.mean() or 1))[:, None], self.grid.shape)
        self.loads = Loads(total, 0 * total, 0 * total)

    def keeping(self, ranks: Ranks) -> App:
        kept = np.isin(self.grid[:, 0], ranks)
        times = {
            name: [t if keeps else self._even[name] for t, keeps in zip(own, kept, strict=True)]
            for name, own in self._own.items()
        }
        # With fixed times, one step tells all.
        is_drawn = any(kept[stage] for stage in self.unsteady)
        return self._app.replace(**times, iterations=self._app.iterations if is_drawn else 1)

    def step_under(self, noise: Sequence[Source]) -> float:
        times = (time for name in self._own for time in self._app._times(name))
        is_fixed = not any(isinstance(time, Distribution) for time in times)
        if is_fixed and all(s._facts.permanent or not s.cpu_share for s in noise):
            return self._step(self._app.replace(iterations=1), noise)
        return super().step_under(noise)


class _Replayed(_Job):
    def __init__(self, study: Experiment, app: TrainingTrace, workers: int | None) -> None:
        # The network adds nothing to a replay, so there is no need to wait for SST.
        machine = study.machine.replace(network=LogGOPS(0, 0, 0, 0))
        super().__init__(study.replace(machine=machine), app.pipeline, 1, workers)
        self._app, job, lengths = app, app._job, app._lengths()
        alike = job.worker * (job.kind.max() + 1) + job.kind
        counts = np.bincount(alike)[alike]
        apart = lengths - np.bincount(alike, lengths)[alike] / counts
        own, even, variance = (
            np.bincount(job.worker, values).reshape(self.grid.shape)
            for values in (lengths, job.typical, apart**2 * counts / (counts - 1).clip(1))
        )
        outlier, even = np.zeros(self.grid.shape), even.clip(1e-12)
        np.maximum.at(outlier.ravel(), job.worker, apart)
        self.loads = Loads(own / even, variance / even**2, outlier / even)

    def keeping(self, ranks: Ranks) -> App:
        app = self._app
        return app.replace(even=True, keep=sorted({*ranks} & {*app.keep}) if app.even else ranks)


def _with_more_work(job: _Job) -> Iterator[Straggler]:
    """Workers are set against the usual one of their stage, and that against other stages'."""
    stages = np.arange(len(job.grid))
    usual, stands_out = map(
        np.array, zip(*(standing_out(job.loads[s]) for s in stages), strict=True)
    )
    of_stages = job.loads[stages, usual]
    peer, is_long = standing_out(of_stages)
    totals = of_stages.total.clip(1e-12)
    # A stage with no more than an even share has none to give away.
    for stage in sorted({*np.flatnonzero(is_long & (totals > 1)).tolist(), *job.unsteady}):
        sound = job.grid[stage][~stands_out[stage]].tolist()
        yield job.stage(stage, float(totals[stage] / totals[peer]), job.slowdown(sound))

    relative, peers = job.loads.total / totals[:, None], job.grid[stages, usual]
    whole = stands_out.all(axis=0)
    parts = [*job.grid.T[whole], *job.grid[stands_out & ~whole][:, None]]
    parts.sort(key=lambda ranks: -relative.flat[ranks].max())
    if len(parts) > MOST_TRIED:
        parts[MOST_TRIED - 1 :] = [np.sort(np.concatenate(parts[MOST_TRIED - 1 :]))]
    for ranks in parts:
        own, instead = tuple(ranks.tolist()), peers[np.unique(ranks // job.grid.shape[1])].tolist()
        # What its whole stage costs is not a worker's fault.
        if job.step(own) >= _LEAST_SLOWDOWN * job.step(instead):
            yield job.part(own, float(relative.flat[ranks].mean()), job.slowdown(own))


def is_training(app: App) -> bool:
    return isinstance(app, Training | TrainingTrace)


def balance_of(
    study: Experiment, workers: int | None, run_with: Callable[[int | None], Result]
) -> Balance | None:
    """None if it is no training job. `run_with` runs it with one cause, or none."""
    job: _Job
    if isinstance(study.app, Training):
        job = _Described(study, study.app, workers)
    elif isinstance(study.app, TrainingTrace):
        job = _Replayed(study, study.app, workers)
    else:
        return None
    struck = (*struck_ranks(job.study, job.step_under), *beside_enclaves(study, run_with))
    noisy = (job.part(*each) for each in struck)
    found = [s for s in (*_with_more_work(job), *noisy) if s.slowdown >= _LEAST_SLOWDOWN]
    return Balance(
        stragglers=tuple(sorted(found, key=lambda each: -each.slowdown)),
        step=job.step_under(()),
        even_step=job.step(()),
        stages=tuple(job.slowdown(ranks) for ranks in job.grid.tolist()),
    )
