"""Jobs that share a file system's bandwidth, and the policies that schedule it."""

from typing import TYPE_CHECKING

from detour._base.lazy import lazy_names

if TYPE_CHECKING:
    from detour._engines.storage.periodic import periodic_schedule as periodic_schedule
    from detour._engines.storage.simulate import compare as compare
    from detour._engines.storage.simulate import run as run
    from detour._engines.storage.simulate import simulate as simulate
    from detour._model.storage.darshan import read_darshan as read_darshan
    from detour._model.storage.file_system import FileSystem as FileSystem
    from detour._model.storage.job_table import read_jobs as read_jobs
    from detour._model.storage.mixes import Mix as Mix
    from detour._model.storage.model import BurstBuffer as BurstBuffer
    from detour._model.storage.model import Job as Job
    from detour._model.storage.model import Platform as Platform
    from detour._model.storage.schedule import Schedule as Schedule
    from detour._model.storage.study import Study as Study
    from detour._model.storage.validator import validate as validate
    from detour._results.storage import Result as Result
else:
    __all__, __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "_model.storage.darshan": ("read_darshan",),
            "_model.storage.file_system": ("FileSystem",),
            "_model.storage.job_table": ("read_jobs",),
            "_model.storage.mixes": ("Mix",),
            "_model.storage.model": ("BurstBuffer", "Job", "Platform"),
            "_engines.storage.periodic": ("periodic_schedule",),
            "_results.storage": ("Result",),
            "_model.storage.schedule": ("Schedule",),
            "_engines.storage.simulate": ("compare", "run", "simulate"),
            "_model.storage.study": ("Study",),
            "_model.storage.validator": ("validate",),
        },
    )
