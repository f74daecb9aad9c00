"""Jobs that share a file system's bandwidth, and the policies that schedule it."""

from typing import TYPE_CHECKING

from detour._base.lazy import lazy_names

if TYPE_CHECKING:
    from detour._engines.storage.periodic import periodic_schedule as periodic_schedule
    from detour._engines.storage.simulate import (
        compare as compare,
        run as run,
        simulate as simulate,
    )
    from detour._model.storage.darshan import read_darshan as read_darshan
    from detour._model.storage.file_system import FileSystem as FileSystem
    from detour._model.storage.job_table import read_jobs as read_jobs
    from detour._model.storage.mixes import Mix as Mix
    from detour._model.storage.model import (
        BurstBuffer as BurstBuffer,
        Job as Job,
        Platform as Platform,
    )
    from detour._model.storage.schedule import Schedule as Schedule
    from detour._model.storage.study import Study as Study
    from detour._model.storage.validator import validate as validate
    from detour._results.storage import Result as Result
else:
    __all__, __getattr__, __dir__ = lazy_names(__name__)
