"""A training trace, read once for all the simulations that must agree on it."""

from typing import TYPE_CHECKING

from detour._base.checksums import Checksums, noting_checksums
from detour._readers.readings import Reading

if TYPE_CHECKING:
    from detour._readers.training.job import Job


class JobReading(Reading["Job"]):
    """Beside the job it keeps the mean step of its plain replay, once that is known."""

    replayed_step: float | None = None

    def _read(self, workers: int) -> tuple["Job", Checksums]:
        from detour._readers.training.job import read_job

        source = self.source()
        with noting_checksums() as noted:
            return read_job(source), noted
