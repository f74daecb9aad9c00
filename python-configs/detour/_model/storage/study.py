"""A study of the file system alone."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from detour._base.document import Document, Seed
from detour._base.errors import DetourError, suggestion
from detour._model.storage.job_files import expanded
from detour._model.storage.mixes import INTREPID_NODES, Mix
from detour._model.storage.model import Job, Platform, crowding, on_one_clock
from detour._model.storage.policies import Policy

_SCENARIOS: dict[str, dict[str, Any]] = {
    "6a": {"large": 10, "io_ratio": 0.2},
    "6b": {"small": 50, "large": 5, "io_ratio": 0.2},
    "6c": {"small": 50, "large": 5, "io_ratio": 0.35},
}


# Comparing policies makes several studies of one draw.
@functools.lru_cache(maxsize=2)
def _drawn(mix: Mix, platform: Platform, seed: int, free: int) -> tuple[Job, ...]:
    return tuple(mix._drawn(platform, seed, free))


class Study(Document):
    """Jobs on a platform, under one policy.

    Attributes:
        jobs: An entry like `{"path": "jobs.csv"}` is replaced by the jobs of that table or
            Darshan log.
        mix: Random jobs, drawn by `seed`, on the nodes that `jobs` leave.
    """

    platform: Platform
    jobs: Sequence[Job] = ()
    policy: Policy = "max-sys-eff"
    _: dataclasses.KW_ONLY
    mix: Mix | None = None
    seed: Seed = 0

    @classmethod
    def intrepid(cls, scenario: str, *, seed: int = 0) -> Self:
        """The mix of figure "6a", "6b" or "6c" in Gainaru and others, on Argonne's Intrepid."""
        if (fields := _SCENARIOS.get(str(scenario).lower())) is None:
            remedy = suggestion("", _SCENARIOS)
            raise DetourError(f"scenario: there is no {scenario!r:.60}. {remedy}")
        return cls(Platform(INTREPID_NODES, "12.5MB/s", "64GB/s"), mix=Mix(**fields), seed=seed)

    def _validated(self, name: str, value: Any) -> Any:
        if name == "jobs":
            value, paths = expanded(value)
            if paths:
                self._set("_paths", paths)
                self._read_from(*paths)
            return on_one_clock("Study", super()._validated(name, value))
        return super()._validated(name, value)

    def _files(self) -> list[Path]:
        return list(vars(self).get("_paths", ()))

    def _check(self) -> None:
        if not self.jobs and self.mix is None:
            self._fail(("jobs",), "there are none. Give at least one, or a mix.")
        if self.jobs and (problem := crowding(self.platform, self.jobs)):
            self._fail(("jobs",), problem)
        if self.mix is not None:
            try:
                problem = crowding(self.platform, self._all_jobs())
            except DetourError as error:
                problem = str(error)
            if problem:
                self._fail(("mix",), problem)

    def _all_jobs(self) -> Sequence[Job]:
        if self.mix is None:
            return self.jobs
        free = self.platform.nodes - sum(job.nodes for job in self.jobs)
        return (*self.jobs, *_drawn(self.mix, self.platform, self.seed, free))
