"""A study of the file system alone."""

import dataclasses
from collections.abc import Sequence

from detour._document import Document, Seed
from detour.storage._model import Job, Platform, crowding
from detour.storage._policies import Policy


class Study(Document):
    """Jobs on a platform, under one policy."""

    platform: Platform
    jobs: Sequence[Job] = ()
    policy: Policy = "max-sys-eff"
    _: dataclasses.KW_ONLY
    seed: Seed = 0

    def _check(self) -> None:
        if not self._all_jobs():
            self._fail(("jobs",), "there are none. Give at least one.")
        if problem := crowding(self.platform, self._all_jobs()):
            self._fail(("jobs",), problem)

    def _all_jobs(self) -> Sequence[Job]:
        return self.jobs
